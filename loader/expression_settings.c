#include "loader/expression_settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/lexer.h"
#include "common/words.h"
#include "loader/trees.h"
#include "policy/tree_text.h"

enum {
    MAX_ABBREVIATION = 10 /* of a time zone in a constant; the server's TOKMAXLEN */
};

/* From PostgreSQL 18 on, `SET TimeZone = '<UTC>+13:37'` changes what 'UTC' means, or any name. */
static bool clients_define_zones(const struct catalog *catalog)
{
    return catalog->server_version >= 180000;
}

static bool takes_zone_name(const struct function *function)
{
    return function->id < FIRST_USER_OID &&
           (function->argument_count == 3
                ? words_contain("date_trunc date_add date_subtract", function->name)
                : strcmp(function->name, "timezone") == 0 && function->arguments[0] == TYPE_TEXT);
}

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

/*
 * The length of a day follows the client's zone, whose summer time can be days ahead, but that of
 * an hour does not. An interval is printed as its bytes: eight of time, and eight of days and
 * months.
 */
static bool shifts_by_hours(const char *node, const struct function *function)
{
    if (function->id >= FIRST_USER_OID ||
        !words_contain("timestamptz_pl_interval timestamptz_mi_interval", function->name))
        return false;
    const char *moment = tree_text_next(node + 1);
    const char *interval = moment ? tree_text_next(tree_text_end(moment)) : NULL;
    char *at = interval && tree_text_is(interval, "CONST") ? strpbrk(interval, "[}") : NULL;
    if (!at || *at++ != '[')
        return false;
    for (size_t i = 0; i < 2 * sizeof(int64_t); i++) {
        if (strtol(at, &at, 10) != 0 && i >= sizeof(int64_t))
            return false;
    }
    return true;
}

/* Only how these are printed may follow a setting. */
static bool is_read_steadily(const struct type *type)
{
    return words_contain("bytea float4 float8", type->name) ||
           (type->id >= FIRST_USER_OID && type->kind == 'b' && !type->element);
}

/* Being STABLE is not enough: so is concat(), which follows a setting only to print a date. */
static bool follows_setting(const struct catalog *catalog, const char *node,
                            const struct function *function)
{
    oid result = type_of(node);
    if (tree_text_is(node, "SQLVALUEFUNCTION"))
        return result != TYPE_TIMESTAMPTZ && result != TYPE_NAME;
    if (function && takes_zone_name(function))
        return clients_define_zones(catalog);
    if (function ? function->volatility == 'i' || !function->argument_count ||
                       shifts_by_hours(node, function)
                 : !tree_text_is(node, "COERCEVIAIO ROWCOMPAREEXPR XMLEXPR JSONCONSTRUCTOREXPR"))
        return false;
    if (function && function->id >= FIRST_USER_OID)
        return !has_steady_arguments(catalog, node);
    const struct type *type = catalog_base_entry(catalog, result);
    return (function && strcmp(function->name, "current_setting") == 0) ||
           !has_steady_arguments(catalog, node) ||
           (type && !is_steady_type(catalog, result) && !is_read_steadily(type));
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

static bool differs_under(PGconn *connection, const char *settings, const char *query,
                          const char *tree)
{
    AUTO_BUF struct buf other = {0};
    AUTO_RESULT PGresult *set = PQexec(connection, settings);
    PQclear(trees_parse(connection, query, NULL, 0, &other));
    PQclear(PQexec(connection, "RESET TimeZone; RESET DateStyle; RESET IntervalStyle"));
    return PQresultStatus(set) != PGRES_COMMAND_OK || strcmp(buf_text(&other), tree) != 0;
}

/* Any word of a constant may be a zone, as in '2020-01-01T14:00Z'. */
static bool has_zone_name(struct arena *arena, PGconn *connection, const char *query,
                          const char *tree)
{
    struct lexer lexer = lexer_over(query, strlen(query));
    for (struct lexeme token; (token = lexer_next(&lexer)).kind != LEXEME_END;) {
        bool is_string = token.kind == LEXEME_STRING || token.kind == LEXEME_SPECIAL_STRING;
        for (size_t at = 0, length; is_string && at < token.length; at += length + 1) {
            for (length = 0;
                 at + length < token.length && isalpha((uint8_t)token.text[at + length]);)
                length++;
            if (length && length <= MAX_ABBREVIATION &&
                differs_under(connection,
                              arena_printf(arena, "SET TimeZone = '<%.*s>+13:37'", (int)length,
                                           token.text + at),
                              query, tree))
                return true;
        }
    }
    return false;
}

/*
 * The server reads '2020-01-01 14:00' anew under each client's settings. One of these two differs
 * from any server's own in each.
 */
static bool has_unsteady_constant(struct catalog *catalog, PGconn *connection, const char *query,
                                  const char *tree)
{
    return differs_under(connection,
                         "SET TimeZone = 'UTC+13:37'; SET DateStyle = DMY; "
                         "SET IntervalStyle = sql_standard",
                         query, tree) ||
           differs_under(connection, "SET DateStyle = MDY; SET IntervalStyle = postgres", query,
                         tree) ||
           (clients_define_zones(catalog) &&
            has_zone_name(&catalog->arena, connection, query, tree));
}

static const char mask_repair[] =
    "undo the mask; use IMMUTABLE steps and give a zone as an offset, as in "
    "date_trunc('day', seen AT TIME ZONE INTERVAL '0') AT TIME ZONE INTERVAL '0' for a "
    "timestamptz, or date_trunc('year', born::timestamp) for a date";
static const char condition_repair[] =
    "reach other rows; use IMMUTABLE steps, and compare a timestamptz with now(), a timestamp with "
    "now() AT TIME ZONE INTERVAL '0', and a date with (now() AT TIME ZONE INTERVAL '0')::date; "
    "give an interval in hours, as in now() - interval '720 hours'";

const char *expression_settings_problem(struct catalog *catalog, PGconn *connection,
                                        const char *query, const char *tree, bool is_mask)
{
    const char *at = strstr(tree, is_mask ? "{NULLTEST" : "{FROMEXPR");
    if (at && is_mask)
        at = below_last_cast(catalog, tree_text_next(at + 1));
    for (; at; at = tree_text_next(at + 1)) {
        const struct function *function =
            catalog_function_by_id(catalog, tree_text_number(at, "funcid"));
        if (follows_setting(catalog, at, function))
            return arena_printf(
                &catalog->arena,
                "%s%s follows a setting such as TimeZone or DateStyle, which a client could vary "
                "to %s",
                function                               ? function->name
                : tree_text_is(at, "SQLVALUEFUNCTION") ? "the current date or local time"
                                                       : "a conversion",
                function ? "()" : "", is_mask ? mask_repair : condition_repair);
    }
    if (!has_unsteady_constant(catalog, connection, query, tree))
        return NULL;
    return arena_printf(
        &catalog->arena,
        "a constant in it follows a setting such as TimeZone or DateStyle, which a "
        "client could vary to %s; write dates as ISO 8601, times with a numeric "
        "offset, as in '2020-01-31 00:00+00', and a sign on each part of an interval",
        is_mask ? "undo the mask" : "reach other rows");
}
