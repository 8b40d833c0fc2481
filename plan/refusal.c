#include "plan/refusal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/utf8.h"

/* Cuts at a character's boundary, since a client rejects an error that is not valid UTF-8. */
PRINTF_LIKE(3, 0) static void fill(char *field, size_t size, const char *format, va_list arguments)
{
    vsnprintf(field, size, format, arguments);
    field[utf8_valid_prefix(field, strlen(field))] = '\0';
}

/*
 * How to repair a statement, for the refusals that have nothing more particular to say. A hidden
 * column gets none, since it is often the server that reports a missing one.
 */
static const char *usual_hint(const char *rule)
{
    static const char *const hints[][2] = {
        {RULE_NAME_UNKNOWN_TABLE, "information_schema.tables lists the tables that you can use."},
        {"unknown-schema", "information_schema.schemata lists the schemas that you can use."},
        {"unknown-function", "pg_proc lists the functions that you can call."},
        {"unknown-operator", "pg_operator lists the operators that you can use."},
        {"unknown-type", "pg_type lists the types that you can use."},
        {"unknown-constraint", "Use SET CONSTRAINTS ALL, or a name from pg_constraint."},
        {"unknown-object", "The catalogs list the objects that you can use."},
        {"other-database", "Only the database that you are connected to can be named."},
        {"unchecked-value", "Give the column its value directly, or leave it out."},
        {"not-supported", "Write it in a more common form."},
        {"tablesample", "Use WHERE random() < 0.1, or sample the table itself."},
        {"too-many-views", "Split it into several statements."},
        {"reserved-name", "Use another name."},
        {"newer-syntax", "Write it as your server's version does."},
        {"function", "Pass its arguments in order, without names or VARIADIC."},
        {"explain", "Explain the statement without it."},
        {"copy", "Use COPY with the options for text, CSV or binary data, on an existing table."},
        {"fetch", "Send Execute for it."},
        {"portal-name", "Use another name."},
        {"portals", "Close those that are no longer needed."},
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        if (strcmp(hints[i][0], rule) == 0)
            return hints[i][1];
    }
    return "";
}

bool refusal_set(struct refusal *refusal, const char *sqlstate, const char *rule,
                 const char *format, ...)
{
    *refusal = (struct refusal){.offset = NO_POSITION};
    snprintf(refusal->sqlstate, sizeof refusal->sqlstate, "%s", sqlstate);
    snprintf(refusal->rule, sizeof refusal->rule, "%s", rule);
    snprintf(refusal->hint, sizeof refusal->hint, "%s", usual_hint(rule));
    va_list arguments;
    va_start(arguments, format);
    fill(refusal->message, sizeof refusal->message, format, arguments);
    va_end(arguments);
    return false;
}

bool refusal_hint(struct refusal *refusal, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fill(refusal->hint, sizeof refusal->hint, format, arguments);
    va_end(arguments);
    return false;
}

bool refusal_reason(struct refusal *refusal, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fill(refusal->reason, sizeof refusal->reason, format, arguments);
    va_end(arguments);
    return false;
}

bool refusal_of_unknown(struct refusal *refusal, const char *noun, const char *name)
{
    static const struct {
        const char *noun;
        const char *sqlstate;
        const char *rule;
    } kinds[] = {
        {"relation", "42P01", RULE_NAME_UNKNOWN_TABLE},
        {"schema", "3F000", "unknown-schema"},
        {"function", "42883", "unknown-function"},
        {"operator", "42883", "unknown-operator"},
        {"type", "42704", "unknown-type"},
        {"database", "3D000", "other-database"},
        {NULL, "42704", "unknown-object"},
    };
    size_t kind = 0;
    while (kinds[kind].noun && strcmp(kinds[kind].noun, noun) != 0)
        kind++;
    return refusal_set(refusal, kinds[kind].sqlstate, kinds[kind].rule, "%s \"%s\" does not exist",
                       noun, name);
}

enum {
    NAME_SIZE = 64
};

/* A marker carries names as `LENGTH:NAME`, because the server puts its own words around it. */
static const char *read_name(const char *text, char name[NAME_SIZE])
{
    char *end;
    unsigned long length = strtoul(text, &end, 10);
    name[0] = '\0';
    if (*end != ':' || length >= NAME_SIZE || strnlen(end + 1, length) < length)
        return "";
    memcpy(name, end + 1, length);
    name[utf8_valid_prefix(name, length)] = '\0';
    return end + 1 + length;
}

static bool read_marker(const char *message, const char *marker, char first[NAME_SIZE],
                        char second[NAME_SIZE])
{
    const char *found = strstr(message, marker);
    if (found)
        read_name(read_name(found + strlen(marker), first), second);
    return found;
}

bool refusal_from_server_error(const char *sqlstate, const char *message, struct refusal *refusal)
{
    if (strcmp(sqlstate, "22P02") != 0)
        return false;
    char table[NAME_SIZE];
    char name[NAME_SIZE];
    if (read_marker(message, MARKER_OTHER_TENANT, table, name)) {
        refusal_set(refusal, SQLSTATE_NOT_ALLOWED, RULE_NAME_CROSS_TENANT,
                    "a row of \"%s\" must belong to your tenant", table);
        refusal_hint(refusal, "Give \"%s\" a value of your own. A tenant column may be left out.",
                     name);
        return true;
    }
    if (read_marker(message, MARKER_CONFLICT, table, name)) {
        refusal_set(refusal, SQLSTATE_NOT_ALLOWED, RULE_NAME_CROSS_TENANT,
                    "the key is taken by a row of \"%s\" that you cannot update", table);
        refusal_hint(refusal, "Use another key, or let the database generate one.");
        return true;
    }
    if (read_marker(message, MARKER_CURRENT_ROW, table, name)) {
        refusal_set(refusal, SQLSTATE_NOT_ALLOWED, RULE_NAME_CROSS_TENANT,
                    "the cursor is on a row of \"%s\" that you can no longer write", table);
        refusal_hint(refusal, "The row has changed since the cursor was opened. Open a new one.");
        return true;
    }
    if (read_marker(message, MARKER_CONDITIONS, table, name)) {
        refusal_set(refusal, SQLSTATE_NOT_ALLOWED, "row-condition",
                    "new row violates the policy for table \"%s\"", table);
        refusal_hint(refusal, "A row that you write must stay visible to you, and must not be one "
                              "that all tenants share.");
        return true;
    }
    if (read_marker(message, MARKER_HELD_KEY, table, name)) {
        refusal_set(refusal, SQLSTATE_NOT_ALLOWED, RULE_NAME_CROSS_TENANT,
                    "this value of \"%s\" in \"%s\" is taken, or cannot be shown to be free", name,
                    table);
        refusal_hint(refusal, "Rows of a deleted parent may still point to it. Let the database "
                              "generate the key, or choose another under READ COMMITTED.");
        return true;
    }
    if (read_marker(message, MARKER_FOREIGN_KEY, table, name)) {
        /* What a private copy says, whether the parent is missing or is someone else's. */
        refusal_set(refusal, "23503", "foreign-key",
                    "insert or update on table \"%s\" violates foreign key constraint \"%s\"",
                    table, name);
        refusal_hint(refusal,
                     "It points to none of your rows. Not every deferred key can wait for COMMIT, "
                     "so insert parents first, or insert NULL and set the key afterwards.");
        memcpy(refusal->table, table, NAME_SIZE);
        memcpy(refusal->constraint, name, NAME_SIZE);
        return true;
    }
    if (read_marker(message, MARKER_CHECK_OPTION, table, name)) {
        refusal_set(refusal, "44000", "check-option",
                    "new row violates check option for view \"%s\"", table);
        return true;
    }
    char noun[NAME_SIZE];
    if (read_marker(message, MARKER_UNKNOWN_NAME, noun, name)) {
        refusal_of_unknown(refusal, noun, name);
        return true;
    }
    return false;
}

bool server_error_comes_from_code(const char *context)
{
    static const char *const about_own_statement[] = {
        "COPY ", "JSON data, line ", "unnamed portal ", "portal \"", "parallel worker"};
    for (const char *line = context; line && *line;
         line += strcspn(line, "\n"), line += *line != 0) {
        /* The client's COPY is outermost, so any further lines are of the row that it quotes. */
        if (strncmp(line, "COPY " STAGING_PREFIX, strlen("COPY " STAGING_PREFIX)) == 0)
            return false;
        bool own = false;
        for (size_t i = 0; i < COUNT_OF(about_own_statement); i++)
            own |= strncmp(line, about_own_statement[i], strlen(about_own_statement[i])) == 0;
        if (!own)
            return true;
    }
    return false;
}

bool server_error_may_quote_others(const char *sqlstate, const char *context)
{
    /* An exclusion violation quotes the other row; a deadlock names the other session. */
    return strcmp(sqlstate, "23P01") == 0 || strcmp(sqlstate, "40P01") == 0 ||
           server_error_comes_from_code(context);
}

void refusal_of_unreachable(struct refusal *refusal, const char *libpq_message)
{
    const char *cause = strstr(libpq_message, "failed: ");
    refusal_set(refusal, "08006", "", "rowfence cannot connect to the database server: %s",
                cause ? cause + strlen("failed: ") : "see its log for the cause");
}
