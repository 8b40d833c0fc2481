/* Tables and views that are out of reach, though no rule denies them. */
#include <string.h>

#include "setup/check/checker.h"

/* Under `only_listed`, leaving a table out is how the operator says no. */
static void check_table(struct checker *checker, const struct relation *table)
{
    if (table->access != ACCESS_NONE || relation_is_partition(table) ||
        (table->parents.count && table->ownership))
        return;
    bool is_left_out = checker->policy->only_listed && !table->is_listed;
    checker_flag(
        checker, is_left_out ? SEVERITY_NOTE : SEVERITY_WARNING, "unclassified-table", table,
        checker_text(checker, "Tenants cannot reach it: %s.", table->why_not),
        (struct remedy){"Give it a rule, or deny it.", .entry = checker_denying(checker, table)});
}

static void check_view(struct checker *checker, const struct relation *view)
{
    const char *why = view->why_not;
    if (view->access == ACCESS_VIEW && checker->can_plan)
        why = rewriter_refuses_view(checker->rewriter, checker->arena, view);
    else if (view->access != ACCESS_NONE)
        return;
    if (!why || (checker->policy->only_listed && !view->is_listed))
        return;
    struct remedy remedy = {"Allow what it uses, or deny it.",
                            .entry = checker_denying(checker, view)};
    if (view->needs_owner_for && !relation_accepts(view, view->needs_owner_for))
        remedy = (struct remedy){"Have it read with the upstream role's rights.",
                                 .entry = checker_accepting(checker, view, view->needs_owner_for)};
    checker_flag(checker, SEVERITY_WARNING, "refused-view", view,
                 checker_text(checker, "Reading it is refused: %s.", why), remedy);
}

void check_tables(struct checker *checker)
{
    for (size_t i = 0; i < checker->catalog->relations.count; i++) {
        const struct relation *relation = checker->catalog->relations.items[i];
        if (!catalog_allows_schema(checker->catalog, relation->schema) || relation->denied_by_rule)
            continue;
        if (relation->kind == 'v')
            check_view(checker, relation);
        else if (strchr("rpmf", relation->kind))
            check_table(checker, relation);
    }
}
