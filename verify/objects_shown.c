#include "verify/objects_shown.h"

#include <string.h>

#include "common/words.h"
#include "plan/shown_sql.h"
#include "verify/conditions.h"
#include "verify/constants.h"

/* The server counts bytes in its own encoding. Returns -1 where that cannot be followed. */
static int64_t offset_of(const struct verifier *verifier, const struct node *node)
{
    const char *encoding = verifier->catalog->encoding;
    const char *sql = verifier->request->sql;
    int64_t location = sql && node ? node_number(node, F_location) : -1;
    if (location < 0 || words_contain("UTF8 SQL_ASCII", encoding))
        return location;
    bool is_multibyte = strstr(encoding, "EUC") || strstr(encoding, "MULE");
    int64_t offset = 0;
    for (; location && sql[offset]; offset++) {
        if (is_multibyte && (sql[offset] & 0x80))
            return -1;
        location -= (sql[offset + 1] & 0xC0) != 0x80;
    }
    return offset;
}

/* Whether the text is there, from `lead` bytes before the node, and none of it is the client's. */
static bool is_written_at(const struct verifier *verifier, const struct node *node, size_t lead,
                          const struct buf *text)
{
    const struct verify_request *request = verifier->request;
    int64_t start = offset_of(verifier, node) - (int64_t)lead;
    if (start < 0 || strnlen(request->sql, start) < (size_t)start ||
        strncmp(request->sql + start, text->data, text->length) != 0)
        return false;
    start = node_number(node, F_location) - (int64_t)lead;
    for (size_t i = 0; i < request->literal_count; i++) {
        if (request->literals[i].token >= start &&
            request->literals[i].start < start + (int64_t)text->length)
            return false;
    }
    return true;
}

/* The relation as the subquery gives it: with only the columns that the select list names. */
static const struct relation *narrowed(const struct verifier *verifier,
                                       const struct relation *whole, const struct node *target,
                                       uint32_t *omitted)
{
    struct relation *part = ARENA_NEW(verifier->arena, struct relation);
    *part = *whole;
    part->columns = arena_alloc(verifier->arena, whole->column_count, sizeof *part->columns);
    part->column_count = part->indexed_expressions.count = 0;
    for (size_t i = 0; i < whole->column_count; i++) {
        struct column column = whole->columns[i];
        const struct node *name = node_field(target, F_resname);
        if (!name || name->length != strlen(column.name) ||
            memcmp(name->text, column.name, name->length) != 0) {
            *omitted |= shown_column_bit(i);
            continue;
        }
        column.number = (int16_t)(part->column_count + 1);
        part->columns[part->column_count++] = column;
        target = target->next;
    }
    return part;
}

const struct relation *shown_relation_of(const struct verifier *verifier, const struct node *query)
{
    const struct shown *shown = verifier->request->ruleset->shown;
    const struct node *tables = node_field(query, F_rtable);
    oid id = node_number(node_first(tables), F_relid);
    if (!id || id >= FIRST_USER_OID || !shown_query(shown, id) ||
        node_count(tables) != shown_query(shown, id)->range_table_size)
        return NULL;
    /* These can be added from outside the parentheses, and become part of the same query. */
    FOR_EACH(field, query) {
        if (node_is_field(field, F_cteList, F_sortClause, F_limitOffset, F_limitCount, F_rowMarks))
            return NULL;
    }
    const struct node *first = node_first(node_field(query, F_targetList));
    uint32_t omitted = 0;
    const struct relation *relation =
        narrowed(verifier, shown_query(shown, id)->relation, first, &omitted);
    for (int detail = SHOWN_WITHOUT_MEMBERS; detail >= SHOWN_IN_FULL; detail--) {
        AUTO_BUF struct buf text = {0};
        if (shown_add_relation(&text, shown, id, omitted, detail) &&
            is_written_at(verifier, node_field(first, F_expr), strlen("(SELECT "), &text))
            return relation;
    }
    return NULL;
}

/* The first argument, if the node calls one of these built-in functions. */
static struct node *argument_of(const struct verifier *verifier, const struct node *node,
                                const char *names)
{
    return calls_built_in(verifier, node, names) ? node_argument(node, 0) : NULL;
}

/* Whether the call is `jsonb_path_query_array(x, <the set's path>)`, and then `tail` follows. */
static bool tests_set(const struct verifier *verifier, const struct node *call,
                      const struct shown_set *set, const char *tail)
{
    for (int detail = SHOWN_WITHOUT_MEMBERS; detail >= SHOWN_IN_FULL; detail--) {
        AUTO_BUF struct buf text = {0};
        shown_add_path(&text, set, detail);
        buf_add_text(&text, tail);
        if (is_written_at(verifier, node_argument(call, 1), 0, &text))
            return true;
    }
    return false;
}

/*
 * The set that keeps the oid x, in this form, or NULL. The unused oid may stand in place of null.
 *
 *     jsonb_array_element_text(jsonb_concat(jsonb_path_query_array(x::text::jsonb, <path>),
 * 'null'), 0)
 */
static const struct shown_set *set_keeping(const struct verifier *verifier, const struct node *node,
                                           struct node **tested)
{
    const struct shown *shown = verifier->request->ruleset->shown;
    const struct node *list = argument_of(verifier, node, "jsonb_array_element_text");
    const struct node *call = argument_of(verifier, list, "jsonb_concat");
    const struct node *json = argument_of(verifier, call, "jsonb_path_query_array");
    const struct node *digits = node_field(json, F_arg);
    const struct node *path = constant_datum(verifier, node_argument(call, 1));
    *tested = node_field(digits, F_arg);
    if (!path || !node_is(json, T_COERCEVIAIO) || !node_is(digits, T_COERCEVIAIO))
        return NULL;
    const char *unused = arena_printf(verifier->arena, "), '%d'), 0)", UNUSED_OID);
    for (size_t i = 0; i < shown->sets.count; i++) {
        const struct shown_set *set = &shown->sets.items[i];
        if (memmem(path->text, path->length, set->name, strlen(set->name)) &&
            (tests_set(verifier, call, set, "), 'null'), 0)") ||
             tests_set(verifier, call, set, unused)))
            return set;
    }
    return NULL;
}

struct node *shown_tested_oid(const struct verifier *verifier, const struct node *call)
{
    struct node *tested;
    return set_keeping(verifier, call, &tested) && node_type(tested) == TYPE_OID ? tested : NULL;
}

static bool is_subset(const char *part, const char *whole)
{
    return strcmp(part, whole) == 0 || strcmp(whole, "anything") == 0 ||
           (strcmp(part, "whole_family") == 0 && strcmp(whole, "pg_class") == 0);
}

static bool holds_constant(const struct verifier *verifier, const struct node *node,
                           const char *set)
{
    const struct type *type = catalog_type_by_id(verifier->catalog, node_number(node, F_consttype));
    const struct node *datum = constant_datum(verifier, node);
    oid id;
    if (!set || !type || !datum || datum->length < sizeof id || type->id >= FIRST_USER_OID ||
        (type->id != TYPE_OID && strncmp(type->name, "reg", 3) != 0))
        return constant_is_null(node);
    memcpy(&id, datum->text, sizeof id);
    return id == UNUSED_OID || shown_has(verifier->request->ruleset->shown, set, id);
}

static bool holds_all(const struct verifier *verifier, const struct node *list, const char *set)
{
    FOR_EACH(item, list) {
        if (!shown_holds_value(verifier, item, set))
            return false;
    }
    return true;
}

bool shown_holds_value(const struct verifier *verifier, const struct node *value, const char *set)
{
    struct node *unused;
    const struct shown_set *keeping;
    switch (value ? value->tag : T_NULL) {
    case T_CONST:
        return holds_constant(verifier, value, set);
    case T_VAR:
        keeping = &verifier->request->ruleset->shown->sets.items[value->set];
        return set && value->set && is_subset(keeping->name, set);
    case T_COERCEVIAIO:
        keeping = set_keeping(verifier, node_field(value, F_arg), &unused);
        return set && keeping && node_type(value) == TYPE_OID && is_subset(keeping->name, set);
    case T_RELABELTYPE:
        return shown_holds_value(verifier, node_field(value, F_arg), set);
    case T_CASEWHEN:
        return shown_holds_value(verifier, node_field(value, F_result), set);
    case T_CASEEXPR:
        return holds_all(verifier, node_field(value, F_args), set) &&
               shown_holds_value(verifier, node_field(value, F_defresult), set);
    case T_COALESCEEXPR:
        return holds_all(verifier, node_field(value, F_args), set);
    case T_SUBLINK:
        value = node_first(node_field(node_field(value, F_subselect), F_targetList));
        return shown_holds_value(verifier, node_field(value, F_expr), set);
    default:
        return argument_of(verifier, value, "array_cat")
                   ? holds_all(verifier, node_field(value, F_args), set)
                   : value && shown_holds_value(
                                  verifier, argument_of(verifier, value, "array_fill array_remove"),
                                  set);
    }
}
