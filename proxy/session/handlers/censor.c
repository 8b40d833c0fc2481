/*
 * Guarantees that the server's errors and notices name no table that is out of reach and no hidden
 * column, quote no row that has a concealed one, and carry nothing from code that ran unfiltered
 * but the words that its author chose to RAISE.
 *
 * Dropping DETAIL is not enough. A trigger that casts another tenant's value fails with
 *
 *     invalid input syntax for type integer: "<that value>"
 *
 * and a key from a hidden table names that table in its message. The SQLSTATE is always kept. It
 * assumes that the server's CONTEXT tells when code ran, and goes by a report's fields rather than
 * its words, which lc_messages translates.
 */
#include <assert.h>

#include "common/words.h"
#include "policy/concealed.h"
#include "proxy/session/handlers/handlers.h"

static bool starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The field in UTF-8, or "". */
static const char *read_field(const struct frontend *frontend, const struct wire_report *report,
                              enum report_field field, struct buf *text)
{
    const char *value = report->fields[field];
    return value && encoding_to_utf8(frontend->encoding, value, strlen(value), text)
               ? buf_text(text)
               : "";
}

static const struct relation *table_named(const struct frontend *frontend,
                                          const struct wire_report *report)
{
    AUTO_BUF struct buf schema = {0};
    AUTO_BUF struct buf table = {0};
    return catalog_relation(frontend_rules(frontend)->ruleset->catalog,
                            read_field(frontend, report, FIELD_SCHEMA, &schema),
                            read_field(frontend, report, FIELD_TABLE, &table));
}

static bool is_in_reach(const struct relation *table)
{
    return table && table->access != ACCESS_NONE;
}

/*
 * The partition that the client's own row went to is no secret, even if it cannot be named, unless
 * a concealed value chose it.
 */
static bool belongs_to_table_in_reach(const struct relation *table)
{
    while (table && !is_in_reach(table) && !table->has_concealed_bounds && table->parents.count &&
           table->parents.items[0]->kind == 'p')
        table = table->parents.items[0];
    return is_in_reach(table);
}

/* Whether the error is about a foreign key whose other end may not be named. */
static bool points_out_of_reach(const struct frontend *frontend, const struct wire_report *report,
                                const struct relation *table)
{
    if (strcmp(report->fields[FIELD_SQLSTATE], SQLSTATE_FOREIGN_KEY) != 0)
        return false;
    AUTO_BUF struct buf text = {0};
    const char *name = read_field(frontend, report, FIELD_CONSTRAINT, &text);
    for (size_t i = 0; i < table->key_count; i++) {
        if (strcmp(table->keys[i].name, name) == 0)
            return !is_in_reach(table->keys[i].parent);
    }
    return true;
}

static bool was_raised(const struct wire_report *report)
{
    return starts_with(report->fields[FIELD_ROUTINE], "exec_stmt_raise") ||
           starts_with(report->fields[FIELD_ROUTINE], "exec_stmt_assert");
}

/* Timeouts, transaction states, conflicts, shortages, division by zero and counts of rows. */
static bool has_fixed_words(const struct wire_report *report)
{
    static const char *const prefixes[] = {"25", "40", "53", "22012", "21000", "P0002", "P0003"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (starts_with(report->fields[FIELD_SQLSTATE], prefixes[i]))
            return true;
    }
    return starts_with(report->fields[FIELD_ROUTINE], "ProcessInterrupts");
}

static void drop_names(struct wire_report *report)
{
    const char **fields = report->fields;
    fields[FIELD_SCHEMA] = fields[FIELD_TABLE] = fields[FIELD_COLUMN] = NULL;
    fields[FIELD_TYPE] = fields[FIELD_CONSTRAINT] = NULL;
}

static void withhold(struct wire_report *report, const char *message)
{
    drop_names(report);
    report->fields[FIELD_MESSAGE] = message;
    report->fields[FIELD_DETAIL] = NULL;
    report->fields[FIELD_HINT] = "Whoever runs the database finds the whole error in its log.";
}

static bool has_concealed(const struct column *const *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (column_is_concealed(columns[i]))
            return true;
    }
    return false;
}

/* A key's DETAIL quotes its own columns, and ORMs read it. Any other may quote the stored row. */
static bool may_quote_concealed(const struct frontend *frontend, const struct wire_report *report,
                                const struct relation *table)
{
    AUTO_BUF struct buf text = {0};
    const char *name = read_field(frontend, report, FIELD_CONSTRAINT, &text);
    const char *sqlstate = report->fields[FIELD_SQLSTATE];
    for (size_t i = 0; strcmp(sqlstate, "23505") == 0 && i < table->unique_keys.count; i++) {
        const struct unique_key *key = &table->unique_keys.items[i];
        if (strcmp(key->name, name) == 0)
            return has_concealed(key->columns.items, key->columns.count);
    }
    bool is_foreign_key = words_contain("23001 " SQLSTATE_FOREIGN_KEY, sqlstate);
    for (size_t i = 0; is_foreign_key && i < table->key_count; i++) {
        const struct foreign_key *key = &table->keys[i];
        if (strcmp(key->name, name) == 0)
            return has_concealed(key->columns, key->column_count) ||
                   has_concealed(key->parent_columns, key->column_count);
    }
    return table->conceals_columns || is_foreign_key;
}

static bool is_about_hidden_column(const struct frontend *frontend,
                                   const struct wire_report *report, const struct relation *table)
{
    AUTO_BUF struct buf name = {0};
    AUTO_BUF struct buf constraint = {0};
    const struct column *column =
        relation_column(table, read_field(frontend, report, FIELD_COLUMN, &name));
    return (column && column->is_hidden) ||
           relation_hides_constraint(table,
                                     read_field(frontend, report, FIELD_CONSTRAINT, &constraint));
}

/* For a column that it cannot find, the server suggests the nearest of all that are stored. */
static void drop_hidden_suggestion(const struct frontend *frontend, struct wire_report *report,
                                   enum report_field field)
{
    const struct catalog *catalog = frontend_rules(frontend)->ruleset->catalog;
    AUTO_BUF struct buf text = {0};
    const char *words = read_field(frontend, report, field, &text);
    for (size_t i = 0; catalog->conceals_columns && *words && i < catalog->relations.count; i++) {
        const struct relation *table = catalog->relations.items[i];
        for (size_t n = 0; table->hides_columns && n < table->column_count; n++) {
            if (table->columns[n].is_hidden && strstr(words, table->columns[n].name))
                report->fields[field] = NULL;
        }
    }
}

bool censor_report(const struct frontend *frontend, char type, struct wire_report *report)
{
    const char **fields = report->fields;
    assert(fields[FIELD_SQLSTATE] && fields[FIELD_MESSAGE]);
    bool from_code = server_error_comes_from_code(fields[FIELD_CONTEXT]);
    const struct relation *table = fields[FIELD_TABLE] ? table_named(frontend, report) : NULL;
    bool may_name = from_code ? is_in_reach(table) : belongs_to_table_in_reach(table);
    report_censor(report);
    if (strcmp(fields[FIELD_SQLSTATE], "42703") == 0) {
        drop_hidden_suggestion(frontend, report, FIELD_HINT);
        drop_hidden_suggestion(frontend, report, FIELD_DETAIL);
    }

    if (was_raised(report)) {
        if (fields[FIELD_TABLE] && !may_name)
            drop_names(report);
    } else if (type == WIRE_NOTICE) {
        return !from_code;
    } else if (may_name && is_about_hidden_column(frontend, report, table)) {
        withhold(report, "the statement violates a constraint on a column that is out of reach");
    } else if (may_name) {
        /* A constraint's message holds names alone; values and the other table are in DETAIL. */
        if (points_out_of_reach(frontend, report, table) ||
            may_quote_concealed(frontend, report, table))
            fields[FIELD_DETAIL] = NULL;
    } else if (fields[FIELD_TABLE]) {
        withhold(report, "the statement violates a constraint of a table that is out of reach");
    } else if (from_code && !has_fixed_words(report)) {
        withhold(report, "a trigger, a function or a foreign key's action failed");
    }
    return true;
}
