#include "loader/mask_settings.h"

#include <string.h>

#include "common/words.h"
#include "loader/trees.h"
#include "policy/tree_text.h"

/* No setting changes how it is read or printed, or what it is equal to. */
static bool is_steady_type(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_base_entry(catalog, id);
    if (!type || type->element)
        return type && is_steady_type(catalog, type->element);
    return strchr("BEISX", type->category) || type_is_integer(type->id) ||
           words_contain("numeric uuid json jsonb", type->name);
}

/* Or 0. In some nodes the field holds a small number that says what kind they are. */
static oid type_of(const char *node)
{
    oid type = tree_text_number(node, tree_text_is(node, "CASETESTEXPR") ? ":typeId" : "type");
    return type >= TYPE_BOOL ? type : 0;
}

static bool has_steady_arguments(const struct catalog *catalog, const char *node)
{
    const char *end = tree_text_end(node);
    for (const char *at = node + 1; (at = tree_text_next(at)) && at < end;) {
        oid type = tree_text_is(at, "NULLTEST") ? TYPE_BOOL : type_of(at);
        if (type && !is_steady_type(catalog, type))
            return false;
        at = type ? tree_text_end(at) : at + 1;
    }
    return true;
}

/* Being STABLE is not enough: so is concat(), which follows a setting only to print a date. */
static bool follows_setting(const struct catalog *catalog, const char *node,
                            const struct function *function)
{
    oid result = type_of(node);
    if (tree_text_is(node, "SQLVALUEFUNCTION"))
        return result != TYPE_TIMESTAMPTZ && result != TYPE_NAME;
    if (function ? function->volatility == 'i' || !function->argument_count
                 : !tree_text_is(node, "COERCEVIAIO ROWCOMPAREEXPR XMLEXPR JSONCONSTRUCTOREXPR"))
        return false;
    if (function && function->id >= FIRST_USER_OID)
        return !has_steady_arguments(catalog, node);
    /* The third argument names the zone. It is marked immutable from PostgreSQL 16 on. */
    if (function && strcmp(function->name, "date_trunc") == 0 && function->argument_count == 3)
        return false;
    const struct type *type = catalog_base_entry(catalog, result);
    return (function && strcmp(function->name, "current_setting") == 0) ||
           !has_steady_arguments(catalog, node) ||
           (type && !is_steady_type(catalog, result) &&
            !words_contain("bytea float4 float8", type->name));
}

/* The last step may place a time in the client's zone, since that drops nothing. */
static const char *below_last_cast(const struct catalog *catalog, const char *node)
{
    for (; node; node = tree_text_next(node + 1)) {
        oid format = tree_text_number(node, ":funcformat");
        bool is_cast = format == EXPLICIT_CAST || format == IMPLICIT_CAST ||
                       tree_text_is(node, "COERCETODOMAIN");
        if (!is_cast || catalog_base_type(catalog, type_of(node)) != TYPE_TIMESTAMPTZ)
            break;
    }
    return node;
}

/* Between them, they differ from any server's own in all that decides how a constant is read. */
static const char *const other_settings[] = {
    "SET TimeZone = 'UTC+13:37'; SET DateStyle = DMY; SET IntervalStyle = sql_standard",
    "SET DateStyle = MDY; SET IntervalStyle = postgres"};

/* The server reads '2020-01-01 14:00' anew under each client's time zone. */
static bool has_unsteady_constant(PGconn *connection, const char *query, const char *tree)
{
    bool differs = false;
    for (size_t i = 0; i < COUNT_OF(other_settings); i++) {
        AUTO_BUF struct buf other = {0};
        AUTO_RESULT PGresult *set = PQexec(connection, other_settings[i]);
        AUTO_RESULT PGresult *parsed = trees_parse(connection, query, NULL, 0, &other);
        differs |= PQresultStatus(set) != PGRES_COMMAND_OK || strcmp(buf_text(&other), tree) != 0;
    }
    PQclear(PQexec(connection, "RESET TimeZone; RESET DateStyle; RESET IntervalStyle"));
    return differs;
}

const char *mask_settings_problem(struct catalog *catalog, PGconn *connection, const char *query,
                                  const char *tree)
{
    const char *test = strstr(tree, "{NULLTEST");
    const char *at = test ? below_last_cast(catalog, tree_text_next(test + 1)) : NULL;
    for (; at; at = tree_text_next(at + 1)) {
        const struct function *function =
            catalog_function_by_id(catalog, tree_text_number(at, "funcid"));
        if (follows_setting(catalog, at, function))
            return arena_printf(
                &catalog->arena,
                "%s%s follows a setting such as TimeZone or DateStyle, which a client could vary "
                "to undo the mask; use IMMUTABLE steps, as in date_trunc('day', seen AT TIME ZONE "
                "'UTC') AT TIME ZONE 'UTC' for a timestamptz, or date_trunc('year', "
                "born::timestamp) for a date",
                function                               ? function->name
                : tree_text_is(at, "SQLVALUEFUNCTION") ? "the current date or local time"
                                                       : "a conversion",
                function ? "()" : "");
    }
    return has_unsteady_constant(connection, query, tree)
               ? "a constant in it follows a setting such as TimeZone or DateStyle, which a client "
                 "could vary to undo the mask; write dates as ISO 8601, times with their offset, "
                 "as in '2020-01-31 00:00+00', and a sign on each part of an interval"
               : NULL;
}
