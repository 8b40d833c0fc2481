/*
 * Guarantees that the nodes are the ones that the server printed, whatever names the client chose.
 * Assumes that the server escapes every space, bracket and backslash in a name.
 *
 * It does not escape a colon, so fields cannot be found by searching for theirs. In
 *
 *     SELECT 1 AS ":resjunk"
 *
 * the name looks like the next field. So whatever follows a field's name is taken as its value.
 */
#include "verify/tree.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    LINE_LENGTH = 78,
    MOST_FIELDS = 64, /* of one node */
};

static const struct {
    const char *name;
    const char *fields;
} known[] = {
#define X(name, fields) {#name, fields},
    NODES(X)
#undef X
};

/* The same fields, one by one. The last of each node has no name. */
static struct known_field {
    const char *name;
    uint8_t length;
    uint8_t field;
} known_fields[COUNT_OF(known)][MOST_FIELDS];

static void split_known_fields(void)
{
    static const char *const names[] = {
#define X(name) [F_##name] = #name,
        FIELDS(X)
#undef X
    };
    for (size_t tag = 0; tag < COUNT_OF(known); tag++) {
        struct known_field *entry = known_fields[tag];
        for (const char *at = known[tag].fields; *at; at += entry++->length + 1) {
            assert(entry + 1 < known_fields[tag] + MOST_FIELDS);
            *entry = (struct known_field){at, (uint8_t)strcspn(at, " "), F_NONE};
            for (size_t i = 1; i < COUNT_OF(names); i++) {
                if (strncmp(names[i], at, entry->length) == 0 && !names[i][entry->length])
                    entry->field = (uint8_t)i;
            }
        }
    }
}

struct reader {
    struct arena *arena;
    const char *at;
    const char *problem;
};

/*
 * The server breaks its lines at a space, or else in the middle of a long name: even between a
 * backslash and the bracket that it escapes. Only the next character can tell which it did.
 */
static char *join_lines(struct arena *arena, const char *text, size_t length)
{
    char *joined = arena_alloc(arena, length + 1, 1);
    size_t kept = 0;
    size_t since_space = 0;
    bool is_escaped = false;
    for (const char *line = text, *last = text + length, *end; line < last; line = end + 1) {
        end = memchr(line, '\n', last - line) ?: last;
        const char *space = memrchr(line, ' ', end - line);
        since_space = space ? (size_t)(end - space - 1) : since_space + (end - line);
        const char *backslashes = end;
        while (backslashes > line && backslashes[-1] == '\\')
            backslashes--;
        is_escaped = (backslashes == line && is_escaped) != (end - backslashes) % 2;
        memcpy(joined + kept, line, end - line);
        kept += end - line;

        bool may_split_name = since_space >= LINE_LENGTH - 1 && end + 1 < last;
        if (may_split_name && strchr(is_escaped ? "\\ }\t\n" : ":\"<", end[1]))
            return NULL;
        bool splits_name = may_split_name && (!is_escaped || strchr("{()", end[1]));
        since_space = is_escaped && !splits_name ? since_space + 1 : 0;
        is_escaped &= splits_name;
        if (!splits_name && end < last)
            joined[kept++] = ' ';
    }
    return strlen(joined) == kept ? joined : NULL;
}

static struct node *fail(struct reader *reader, const char *problem, struct node token)
{
    if (!reader->problem)
        reader->problem = arena_printf(reader->arena, "%s \"%.*s\"", problem,
                                       token.length < 64 ? (int)token.length : 64, token.text);
    reader->at = "";
    return NULL;
}

static struct node next_token(struct reader *reader)
{
    static const bool ends_token[256] = {
        [0] = 1, [' '] = 1, ['{'] = 1, ['}'] = 1, ['('] = 1, [')'] = 1};
    const char *start = reader->at;
    while (*start == ' ')
        start++;
    const char *end = start;
    while (!ends_token[(uint8_t)*end])
        end += *end == '\\' && end[1] ? 2 : 1;
    reader->at = end == start && *end ? end + 1 : end;
    return (struct node){.tag = T_TOKEN, .text = start, .length = reader->at - start};
}

static inline bool spells(const struct node *token, const char *word)
{
    return node_is(token, T_TOKEN) && token->length == strlen(word) &&
           memcmp(token->text, word, strlen(word)) == 0;
}

/* Before PostgreSQL 15 some nodes had shorter names. */
static size_t find_tag(struct node token)
{
    if (spells(&token, "RTE") || spells(&token, "WHEN"))
        return token.text[0] == 'R' ? T_RANGETBLENTRY : T_CASEWHEN;
    size_t tag = 0;
    while (tag < COUNT_OF(known) &&
           (known[tag].name[0] != token.text[0] ||
            strncmp(known[tag].name, token.text, token.length) != 0 ||
            (known[tag].name[token.length] && strcmp(known[tag].name + token.length, "EXPR") != 0)))
        tag++;
    return tag;
}

/* Fields mostly come in the order in which they are listed, so the search starts at `from`. */
static const struct known_field *find_field(enum tag tag, const struct known_field *from,
                                            struct node token)
{
    for (const struct known_field *entry = from; entry->name; entry++) {
        if (entry->length + 1U == token.length && token.text[0] == ':' &&
            memcmp(entry->name, token.text + 1, entry->length) == 0)
            return entry;
    }
    return from == known_fields[tag] ? NULL : find_field(tag, known_fields[tag], token);
}

/* After its size: `[ 1 0 -128 0 ]`. */
static void read_datum(struct reader *reader, struct node *datum)
{
    struct node token = next_token(reader);
    char *bytes = arena_alloc(reader->arena, strcspn(reader->at, "]") + 1, 1);
    *datum = (struct node){.tag = T_DATUM, .text = bytes};
    if (!spells(&token, "["))
        fail(reader, "a constant starts with", token);
    while (token = next_token(reader), token.length && strchr("-0123456789", token.text[0]) &&
                                           !memchr(token.text, ']', token.length))
        bytes[datum->length++] = (char)token_number(&token);
    if (!spells(&token, "]"))
        fail(reader, "a constant holds", token);
}

static struct node *read_value(struct reader *reader, struct node token, size_t depth);

static void read_fields(struct reader *reader, struct node *node, size_t depth)
{
    struct node **end = &node->first;
    const struct known_field *entry = known_fields[node->tag];
    for (struct node token; token = next_token(reader), !spells(&token, "}"); entry++) {
        entry = find_field(node->tag, entry, token);
        if (!entry) {
            fail(reader, "unknown field", token);
            return;
        }
        struct node *value = read_value(reader, next_token(reader), depth);
        if (!value)
            return;
        if (value->tag == T_NULL)
            continue;
        if (entry->field == F_constvalue)
            read_datum(reader, value);
        value->field = entry->field;
        value->place = (uint8_t)(entry - known_fields[node->tag] + 1);
        *end = value;
        end = &value->next;
    }
}

/* A list of numbers starts with a letter for their type. */
static void read_items(struct reader *reader, struct node *list, size_t depth)
{
    struct node token = next_token(reader);
    if (token.length == 1 && strchr("bio", token.text[0]))
        token = next_token(reader);
    for (struct node **end = &list->first; !spells(&token, ")"); token = next_token(reader)) {
        *end = read_value(reader, token, depth);
        if (!*end)
            return;
        end = &(*end)->next;
    }
}

static struct node *read_value(struct reader *reader, struct node token, size_t depth)
{
    if (!token.length || *token.text == ')' || *token.text == '}' || depth > MAX_NODE_DEPTH)
        return fail(reader, depth > MAX_NODE_DEPTH ? "too deep at" : "no value at", token);
    struct node *node = ARENA_NEW(reader->arena, struct node);
    if (spells(&token, "{")) {
        token = next_token(reader);
        node->tag = find_tag(token);
        if (node->tag == COUNT_OF(known))
            return fail(reader, "unknown node", token);
        read_fields(reader, node, depth + 1);
    } else if (spells(&token, "(")) {
        node->tag = T_LIST;
        read_items(reader, node, depth + 1);
    } else {
        *node = spells(&token, "<>") ? (struct node){.tag = T_NULL} : token;
    }
    return reader->problem ? NULL : node;
}

struct node *tree_read(struct arena *arena, const char *text, size_t length, const char **problem)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, split_known_fields);
    struct reader reader = {
        arena, length <= MAX_TREE_BYTES ? join_lines(arena, text, length) : NULL, NULL};
    if (!reader.at) {
        *problem = "it is too long, or a line breaks where a name could end";
        return NULL;
    }
    struct node *root = read_value(&reader, next_token(&reader), 0);
    struct node rest = next_token(&reader);
    if (rest.length)
        root = fail(&reader, "it goes on with", rest);
    *problem = reader.problem;
    return root;
}

struct node *node_field(const struct node *node, enum field field)
{
    struct node *value = node_first(node);
    while (value && value->field != field)
        value = value->next;
    return value;
}

struct node *node_item(const struct node *list, size_t index)
{
    struct node *item = node_first(list);
    for (; item && index; index--)
        item = item->next;
    return item;
}

size_t node_count(const struct node *list)
{
    size_t count = 0;
    FOR_EACH(item, list)
        count++;
    return count;
}

int64_t token_number(const struct node *token)
{
    return !node_is(token, T_TOKEN) ? 0
           : spells(token, "true")  ? 1
                                    : strtoll(token->text, NULL, 10);
}

bool node_is_connective(const struct node *node, const char *boolop)
{
    return node_is(node, T_BOOLEXPR) && spells(node_field(node, F_boolop), boolop);
}

static void add_conjuncts(struct arena *arena, struct node *node, struct conjuncts *all)
{
    if (node_is_connective(node, "and")) {
        FOR_EACH(part, node_field(node, F_args))
            add_conjuncts(arena, part, all);
    } else if (node) {
        LIST_ADD(arena, *all, node);
    }
}

struct conjuncts node_conjuncts(struct arena *arena, struct node *condition)
{
    struct conjuncts all = {0};
    add_conjuncts(arena, condition, &all);
    return all;
}

oid node_type(const struct node *node)
{
    FOR_EACH(field, node) {
        if (node_is_field(field, F_vartype, F_consttype, F_paramtype, F_funcresulttype,
                          F_opresulttype, F_resulttype, F_aggtype, F_wintype, F_casetype,
                          F_coalescetype, F_minmaxtype, F_array_typeid, F_row_typeid, F_refrestype,
                          F_typeId, F_msftype) ||
            (node_is(node, T_SQLVALUEFUNCTION) && node_is_field(field, F_type)))
            return token_number(field);
    }
    if (node_is(node, T_SUBLINK) && node_number(node, F_subLinkType) == EXPR_SUBLINK)
        return node_type(node_field(
            node_first(node_field(node_field(node, F_subselect), F_targetList)), F_expr));
    /* PostgreSQL 13 does not say. A slice or an assignment gives a whole array. */
    if (node_is(node, T_SUBSCRIPTINGREF))
        return node_number(node,
                           node_field(node, F_reflowerindexpr) || node_field(node, F_refassgnexpr)
                               ? F_refcontainertype
                               : F_refelemtype);
    if (node_is(node, T_GROUPINGFUNC))
        return TYPE_INT4;
    return node_is(node, T_BOOLEXPR) || node_is(node, T_NULLTEST) || node_is(node, T_BOOLEANTEST) ||
                   node_is(node, T_ROWCOMPAREEXPR) || node_is(node, T_SCALARARRAYOPEXPR)
               ? TYPE_BOOL
               : 0;
}
