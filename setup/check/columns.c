/* Tenant columns, columns that should be hidden, and what hiding one costs. */
#include <string.h>

#include "policy/concealed.h"
#include "setup/check/checker.h"
#include "setup/sensitive.h"

static void check_tenant_column(struct checker *checker, const struct relation *table,
                                const struct column *column)
{
    const char *alter =
        checker_text(checker, "ALTER TABLE %s ALTER %s", spell_relation(checker->arena, table),
                     spell_name(checker->arena, column->name));
    if (column->loose_collation)
        checker_flag(checker, SEVERITY_ERROR, "loose-tenant-collation", table,
                     "Its tenant column's collation takes different texts as equal, so two tenants "
                     "could share rows.",
                     (struct remedy){.sql = checker_text(checker, "%s TYPE %s COLLATE \"default\";",
                                                         alter, column->type_sql)});
    if (!column->not_null && strchr("rp", table->kind) && !table->ownership->shared_when)
        checker_flag(checker, SEVERITY_NOTE, "nullable-tenant-column", table,
                     "No tenant sees a row whose tenant column is NULL.",
                     (struct remedy){"Show such rows to all with `shared_when`, or forbid them:",
                                     .sql = checker_text(checker, "%s SET NOT NULL;", alter)});
}

static bool is_inherited(const struct relation *table, const struct column *column)
{
    for (size_t i = 0; i < table->parents.count; i++)
        if (table->parents.items[i]->access != ACCESS_NONE &&
            relation_column(table->parents.items[i], column->name))
            return true;
    return false;
}

static void check_secrets(struct checker *checker, const struct relation *table)
{
    struct entry entry = checker_entry(checker, table);
    LIST_OF(const struct column *) secrets = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (column_is_concealed(column) || relation_accepts(table, column->name) ||
            column == ownership_tenant_column(table) || is_inherited(table, column) ||
            !column_looks_secret(checker->catalog, table, column))
            continue;
        LIST_ADD(checker->arena, secrets, column);
        LIST_ADD(checker->arena, entry.rule.hidden, (struct policy_name){.name = column->name});
    }
    if (secrets.count)
        checker_flag(checker, SEVERITY_WARNING, "secret-in-reach", table,
                     checker_text(checker, "Tenants can read %s.",
                                  spell_columns(checker->arena, secrets.items, secrets.count)),
                     (struct remedy){"Put what is no secret under `accept`, and hide the rest.",
                                     .entry = checker_entry_text(checker, entry)});
}

static void check_required(struct checker *checker, const struct relation *table,
                           const struct column *column)
{
    if (!column_blocks_inserts(table, column) || !relation_takes(table, EVENT_INSERT))
        return;
    struct entry entry = checker_entry(checker, table);
    entry.rule.forbidden_writes |= EVENT_INSERT;
    checker_flag(checker, SEVERITY_NOTE, "concealed-column-blocks-writes", table,
                 checker_text(checker, "Every INSERT fails: %s is NOT NULL and has no default.",
                              spell_name(checker->arena, column->name)),
                 (struct remedy){"Give it a default, or allow no INSERT.",
                                 .entry = checker_entry_text(checker, entry)});
}

static void check_tied(struct checker *checker, const struct relation *table,
                       const struct column *column)
{
    if (column->tied_by && !column_is_concealed(column) &&
        relation_takes(table, column->tied_events))
        checker_flag(checker, SEVERITY_NOTE, "concealed-column-blocks-writes", table,
                     checker_text(checker,
                                  "Writes to %s are refused: \"%s\" would test a guess at a "
                                  "hidden or masked value.",
                                  spell_name(checker->arena, column->name), column->tied_by),
                     (struct remedy){"Accept it if that tells nothing of use.",
                                     .entry = checker_accepting(checker, table, column->tied_by)});
}

static void check_tied_deletes(struct checker *checker, const struct relation *table)
{
    if (table->deletes_tied_by && relation_takes(table, EVENT_DELETE))
        checker_flag(checker, SEVERITY_NOTE, "concealed-column-blocks-writes", table,
                     checker_text(checker,
                                  "DELETE is refused: it would tell where the hidden or masked "
                                  "key \"%s\" points.",
                                  table->deletes_tied_by),
                     advise("If that tells nothing of use, accept the key under its own table."));
}

void check_columns(struct checker *checker)
{
    for (size_t i = 0; i < checker->catalog->relations.count; i++) {
        const struct relation *table = checker->catalog->relations.items[i];
        if (!relation_is_owned(table) && table->access != ACCESS_SHARED)
            continue;
        check_secrets(checker, table);
        if (relation_is_partition(table))
            continue;
        if (ownership_tenant_column(table))
            check_tenant_column(checker, table, ownership_tenant_column(table));
        check_tied_deletes(checker, table);
        for (size_t n = 0; n < table->column_count; n++) {
            check_required(checker, table, &table->columns[n]);
            check_tied(checker, table, &table->columns[n]);
        }
    }
}
