#include "setup/init/fit.h"

#include "loader/rules.h"

static void list_rules(const struct draft_tables *tables, struct policy *policy)
{
    LIST_OF(struct table_rule) rules = {0};
    for (size_t i = 0; i < tables->count; i++)
        if (tables->items[i].verdict == VERDICT_LISTED)
            LIST_ADD(tables->arena, rules, tables->items[i].rule);
    policy->tables = rules.items;
    policy->table_count = rules.count;
}

static void deny(struct draft_table *table, enum verdict verdict, const char *why)
{
    table->verdict = verdict;
    table->rule = (struct table_rule){.table = table->name, .kind = RULE_DENY};
    table->why = why;
}

/* Such a column keeps `serve` from starting until its table is denied, even if it is not listed. */
static void deny_loose_tenant_columns(struct draft_tables *tables)
{
    for (size_t i = 0; tables->tenant_column && i < tables->count; i++) {
        const struct relation *relation = tables->items[i].relation;
        const struct column *column = relation_column(relation, tables->tenant_column);
        if (column && column->loose_collation && relation->kind != 'v')
            deny(&tables->items[i], VERDICT_LISTED,
                 "its tenant column's collation takes different tenants as equal");
    }
}

/* Returns whether there were any. */
static bool drop_misfits(struct draft_tables *tables, const struct catalog *classified)
{
    bool found = false;
    for (struct draft_table *table = tables->items; table < tables->items + tables->count;
         table++) {
        const struct relation *relation = catalog_relation_by_id(classified, table->relation->id);
        if (table->verdict != VERDICT_LISTED || table->rule.kind == RULE_DENY ||
            relation->access != ACCESS_NONE)
            continue;
        deny(table, VERDICT_UNSURE, arena_strdup(tables->arena, relation->why_not));
        found = true;
    }
    return found;
}

static bool fit_tables(struct draft_tables *tables, struct policy *policy,
                       const struct buf *snapshot, struct error *error)
{
    for (;;) {
        list_rules(tables, policy);
        struct ruleset *ruleset = ruleset_new(policy, snapshot->data, snapshot->length, error);
        if (!ruleset)
            return false;
        bool changed = drop_misfits(tables, ruleset->catalog);
        bool fits = rules_fit(ruleset, error);
        ruleset_free(ruleset);
        if (!changed)
            return fits;
    }
}

static bool is_listed_view(const struct draft_table *table)
{
    return table->verdict == VERDICT_LISTED && table->relation->kind == 'v';
}

bool fit_draft(struct draft_tables *tables, struct policy policy, const struct buf *snapshot,
               const char *upstream, struct rewriter_source rewriters, struct error *error)
{
    deny_loose_tenant_columns(tables);
    if (!fit_tables(tables, &policy, snapshot, error))
        return false;
    struct setup_rewriter rewriter = {0};
    for (struct draft_table *view = tables->items; view < tables->items + tables->count; view++) {
        if (!is_listed_view(view))
            continue;
        if (!rewriter.context && !rewriters.open(upstream, &policy, &rewriter, error))
            return false;
        view->why = rewriter_refuses_view(&rewriter, tables->arena, view->relation);
        if (view->why)
            view->verdict = VERDICT_UNSURE;
    }
    if (rewriter.context)
        rewriters.close(&rewriter);
    return true;
}
