/* The server's resolved tree of a query, read from what `debug_print_parse` prints. */
#pragma once

#include "common/arena.h"
#include "policy/catalog.h"
#include "verify/nodes.h"

enum tag {
#define X(name, fields) T_##name,
    NODES(X)
#undef X
    T_LIST,
    T_TOKEN,
    T_DATUM,
    T_NULL, /* in a list; a null field is left out */
};

enum field {
    F_NONE, /* of a list's item, and for a field that no one asks for by name */
#define X(name) F_##name,
    FIELDS(X)
#undef X
};

/* What one part of the verifier has found out, for the others. */
enum mark {
    MARK_WALKED = 1 << 0, /* a query */
    MARK_TOTAL = 1 << 1,  /* an operator that compares a foreign key with its parent's key */
    MARK_COPY = 1 << 2,   /* made only of a constraint's own code, and of values that are stored */
    MARK_PARENT = 1 << 3, /* a table in which only a key is looked up; it may be out of reach */
    MARK_ALL_ROWS = 1 << 4,    /* one in which a write looks for a conflict with any tenant's key */
    MARK_TABLES_CODE = 1 << 5, /* a default or the like, which the write may run anyway */
    MARK_POLICY = 1 << 6,      /* one of the policy's expressions, or a column that it reads */
    MARK_UNSEEN = 1 << 7, /* a value that names an object, and is checked before anyone sees it */
    MARK_SERIAL_KEY = 1 << 8, /* a column that ties a row to its owner, by a sequence's number */
    MARK_UNORDERED = 1 << 9,  /* a query that only says whether it has a row, and is not joined */
};

struct node {
    uint16_t marks;
    uint8_t tag;
    uint8_t set;   /* of a VAR: the number of a set of shown.h that holds its values, or 0 */
    uint8_t field; /* that holds it */
    uint8_t place; /* of that field among those of its node, from 1; or 0 */
    uint32_t length;
    const char *text; /* a token, or a datum's bytes; with no NUL after it */

    struct node *first; /* field or item */
    struct node *next;
};

enum {
    MAX_TREE_BYTES = 64 * 1024 * 1024,
    MAX_NODE_DEPTH = 25000, /* the rewriter and the server stop sooner */
};

/* NULL, with the reason in `*problem`, unless all of the text is understood. */
MUST_CHECK struct node *tree_read(struct arena *arena, const char *text, size_t length,
                                  const char **problem);

/* Each of these takes NULL for a node, as it would an empty one. */
struct node *node_field(const struct node *node, enum field field);
struct node *node_item(const struct node *list, size_t index);
size_t node_count(const struct node *list);
/* A token's value, with 1 for true; 0 for anything else. */
int64_t token_number(const struct node *token);

/* Of an expression that says so itself; else 0. */
oid node_type(const struct node *node);

static inline bool node_is(const struct node *node, enum tag tag)
{
    return node && node->tag == tag;
}

#define FIELD_LIST(...) ((const enum field[]){__VA_ARGS__, F_NONE})

static inline bool field_is_listed(enum field field, const enum field *list)
{
    while (*list && *list != field)
        list++;
    return *list;
}

/* Whether one of these fields holds the node. */
#define node_is_field(node, ...) field_is_listed((node)->field, FIELD_LIST(__VA_ARGS__))

static inline int64_t node_number(const struct node *node, enum field field)
{
    return token_number(node_field(node, field));
}

static inline struct node *node_argument(const struct node *node, size_t index)
{
    return node_item(node_field(node, F_args), index);
}

static inline struct node *node_first(const struct node *node)
{
    return node ? node->first : NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define FOR_EACH(item, list) \
    for (struct node *item = node_first(list); (item); (item) = (item)->next)
// NOLINTEND(bugprone-macro-parentheses)

/* `boolop` is "and", "or" or "not". */
bool node_is_connective(const struct node *node, const char *boolop);
/* The parts of a condition between its ANDs, which the planner places one by one. */
struct conjuncts {
    struct node **items;
    size_t count;
};
struct conjuncts node_conjuncts(struct arena *arena, struct node *condition);
