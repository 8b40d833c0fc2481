/* WITH clauses. A name that is wrongly taken for a WITH query's would reach a table unfiltered. */
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/operators.h"
#include "rewrite/analyse/query.h"
#include "rewrite/text/layout.h"

static void add_search_and_cycle_columns(struct cte *cte)
{
    struct text *text = cte->level->text;
    const PgQuery__CTESearchClause *search = cte->node->search_clause;
    const PgQuery__CTECycleClause *cycle = cte->node->cycle_clause;
    struct value derived = {0};
    for (size_t i = 0; i < cte->columns.count; i++)
        derived.traits |= cte->columns.items[i].value.traits & TRAIT_NAMES_OBJECTS;
    if (search)
        LIST_ADD(text->analysis->arena, cte->columns,
                 (struct output){search->search_seq_column, derived});
    if (!cycle)
        return;
    struct value marks[] = {expression(cte->level, cycle->cycle_mark_value),
                            expression(cte->level, cycle->cycle_mark_default)};
    struct value mark = value_of_branches(text, marks, COUNT_OF(marks));
    operators_compare(text, "<>", &mark, &mark, cycle->location);
    /* Looking for a cycle compares rows, whose fields may have no equality. */
    cte->effect.traits |= TRAIT_FAILS;
    text->analysis->early_failures++;
    LIST_ADD(text->analysis->arena, cte->columns, (struct output){cycle->cycle_mark_column, mark});
    LIST_ADD(text->analysis->arena, cte->columns,
             (struct output){cycle->cycle_path_column, derived});
}

void with_require(struct cte *cte)
{
    if (cte->state == CTE_STARTED)
        cte->is_recursive = true;
    if (cte->state != CTE_WAITING)
        return;
    struct text *text = cte->level->text;
    const PgQuery__CommonTableExpr *node = cte->node;
    cte->state = CTE_STARTED;
    cte->columns.open = true;
    if (!NODE_IS(node->ctequery, SELECT_STMT))
        text->analysis->statement.flags |= STATEMENT_WRITES_IN_WITH;

    struct level *body = cte->body = level_new(text, cte->level);
    body->defines = cte;
    size_t magnitude = text->analysis->magnitude;
    struct query query =
        query_statement(body, node->ctequery, layout_inside(text, layout_cte_open(text, node)));
    cte->columns =
        outputs_renamed(text->analysis, query.columns, node->aliascolnames, node->n_aliascolnames);
    cte->effect = query.effect;
    magnitude = text->analysis->magnitude - magnitude;
    cte->magnitude = magnitude > VAST_MAGNITUDE ? VAST_MAGNITUDE : magnitude;
    /* A write runs when a row first needs it, or else last, and the order can be seen. */
    if (!NODE_IS(node->ctequery, SELECT_STMT)) {
        cte->effect.traits |= TRAIT_FAILS | TRAIT_LOCKS;
        text->analysis->early_failures++;
    }
    cte->holds = query.holds;
    cte->merged = query_merged_level(&query);
    add_search_and_cycle_columns(cte);
    cte->state = CTE_DONE;
}

size_t with_analyse(struct level *level, const PgQuery__WithClause *with, size_t first)
{
    if (!with)
        return first;
    struct text *text = level->text;
    level->ctes = arena_alloc(text->analysis->arena, with->n_ctes, sizeof *level->ctes);
    for (size_t i = 0; i < with->n_ctes; i++) {
        const PgQuery__CommonTableExpr *node = with->ctes[i]->common_table_expr;
        level->ctes[i] = (struct cte){.node = node, .level = level};
    }
    /* With RECURSIVE every query sees them all; without, only those before it. */
    for (size_t i = 0; i < with->n_ctes; i++) {
        level->visible_cte_count = with->recursive ? with->n_ctes : i;
        with_require(&level->ctes[i]);
        /* Even one that is never used makes the planner take its query for a correlated one. */
        level_evaluates(level, &(struct value){.reads = level->ctes[i].effect.reads});
    }
    level->visible_cte_count = with->n_ctes;
    return layout_after_with(text, with);
}
