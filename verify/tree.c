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

#include <stdlib.h>
#include <string.h>

enum {
    LINE_LENGTH = 78
};

static const struct {
    const char *name;
    const char *fields;
} known[] = {
#define X(name, fields) {#name, fields},
    NODES(X)
#undef X
};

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
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\n' && since_space >= LINE_LENGTH - 1 && i + 1 < length) {
            if (strchr(is_escaped ? "\\ }\t\n" : ":\"<", text[i + 1]))
                return NULL;
            if (!is_escaped || strchr("{()", text[i + 1])) {
                since_space = 0;
                continue;
            }
        }
        since_space = text[i] == ' ' || (text[i] == '\n' && !is_escaped) ? 0 : since_space + 1;
        is_escaped = !is_escaped && text[i] == '\\';
        joined[kept++] = text[i] == '\n' ? ' ' : text[i];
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

static const char *find_word(const char *words, const char *word, size_t length)
{
    for (const char *at = words; length && (at = strchr(at, word[0])); at++) {
        if ((at == words || at[-1] == ' ') && strncmp(at, word, length) == 0 &&
            (at[length] == ' ' || !at[length]))
            return at;
    }
    return NULL;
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
    const char *fields = known[node->tag].fields;
    const char *later = fields; /* they mostly come in the order in which they are listed */
    for (struct node token; token = next_token(reader), !spells(&token, "}");) {
        size_t length = token.text[0] == ':' ? token.length - 1 : 0;
        const char *name = find_word(later, token.text + 1, length);
        name = name ? name : find_word(fields, token.text + 1, length);
        struct node *value = name ? read_value(reader, next_token(reader), depth)
                                  : fail(reader, "unknown field", token);
        if (!value)
            return;
        later = name + length + 1;
        if (value->tag == T_NULL)
            continue;
        if (spells(&token, ":constvalue"))
            read_datum(reader, value);
        value->name = name;
        value->name_length = (uint8_t)length;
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
    if (!token.length || strchr(")}", token.text[0]) || depth > MAX_NODE_DEPTH)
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

struct node *node_field(const struct node *node, const char *name)
{
    size_t length = strlen(name);
    FOR_EACH(field, node) {
        if (field->name_length == length && memcmp(field->name, name, length) == 0)
            return field;
    }
    return NULL;
}

bool node_is_field(const struct node *node, const char *names)
{
    return find_word(names, node->name, node->name_length) != NULL;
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
    return node_is(node, T_BOOLEXPR) && spells(node_field(node, "boolop"), boolop);
}

static void add_conjuncts(struct arena *arena, struct node *node, struct conjuncts *all)
{
    if (node_is_connective(node, "and")) {
        FOR_EACH(part, node_field(node, "args"))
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
        if (node_is_field(field,
                          "vartype consttype paramtype funcresulttype opresulttype resulttype "
                          "aggtype wintype casetype coalescetype minmaxtype array_typeid "
                          "row_typeid refrestype typeId msftype") ||
            (node_is(node, T_SQLVALUEFUNCTION) && node_is_field(field, "type")))
            return token_number(field);
    }
    if (node_is(node, T_SUBLINK) && node_number(node, "subLinkType") == EXPR_SUBLINK)
        return node_type(node_field(
            node_first(node_field(node_field(node, "subselect"), "targetList")), "expr"));
    /* PostgreSQL 13 does not say. A slice or an assignment gives a whole array. */
    if (node_is(node, T_SUBSCRIPTINGREF))
        return node_number(node,
                           node_field(node, "reflowerindexpr") || node_field(node, "refassgnexpr")
                               ? "refcontainertype"
                               : "refelemtype");
    if (node_is(node, T_GROUPINGFUNC))
        return TYPE_INT4;
    return node_is(node, T_BOOLEXPR) || node_is(node, T_NULLTEST) || node_is(node, T_BOOLEANTEST) ||
                   node_is(node, T_ROWCOMPAREEXPR) || node_is(node, T_SCALARARRAYOPEXPR)
               ? TYPE_BOOL
               : 0;
}
