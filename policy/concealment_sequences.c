#include "policy/concealment_sequences.h"

#include <ctype.h>
#include <string.h>

#include "policy/concealed.h"
#include "policy/ownership.h"

/* In `nextval('app."it''s"'::regclass)` quotes are doubled, and in `'IDS'::text` case is folded. */
static bool names_sequence(const char *sql, const char *name)
{
    while ((sql = strpbrk(sql, "'.\""))) {
        const char *at = ++sql;
        const char *rest = name;
        for (; *rest && (*at == *rest || tolower((uint8_t)*at) == *rest); rest++)
            at += strchr("'\"", *rest) && at[1] == *rest ? 2 : 1;
        if (!*rest && (*at == '\'' || *at == '"'))
            return true;
    }
    return false;
}

/* Returns whether the column's default names any of them. */
static bool hide_named(struct catalog *catalog, struct relation *table, const struct column *column,
                       struct relation *const *candidates, size_t count)
{
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        struct relation *sequence = candidates[i];
        if (sequence->kind != 'S' || !names_sequence(column->default_sql, sequence->name))
            continue;
        found = true;
        if (relation_accepts(table, sequence->name))
            continue;
        relation_reject(sequence, "it feeds a hidden or masked column");
        sequence->conceals_sequence = table->conceals_sequence = catalog->conceals_sequences = true;
    }
    return found;
}

/* A function that is not an extension's could draw on any sequence. */
static bool calls_own_function(const struct catalog *catalog, const char *sql)
{
    for (size_t i = 0; i < catalog->functions.count; i++) {
        const struct function *function = catalog->functions.items[i];
        if (function->id >= FIRST_USER_OID && !function->extension && strstr(sql, function->name))
            return true;
    }
    return false;
}

/* From PostgreSQL 17 on, a partition draws on the sequence of its parent's identity column. */
static bool holds_owned_table(const struct relation *table)
{
    bool holds = relation_is_owned(table);
    for (size_t i = 0; !holds && i < table->children.count; i++)
        holds = holds_owned_table(table->children.items[i]);
    return holds;
}

void concealment_hide_sequences(struct classifier *classifier, struct relation *table)
{
    struct catalog *catalog = classifier->catalog;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!column_is_secret(table, column) || !column->default_sql || !holds_owned_table(table))
            continue;
        bool draws_on_unknown =
            !hide_named(catalog, table, column, table->sequences.items, table->sequences.count) &&
            strstr(column->default_sql, "nextval(") &&
            !hide_named(catalog, table, column, catalog->relations.items, catalog->relations.count);
        if (draws_on_unknown || calls_own_function(catalog, column->default_sql))
            catalog->conceals_sequences = true;
    }
}
