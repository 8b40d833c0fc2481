/*
 * The entries of a range table. Guarantees that each relation is in reach, and that what the
 * planner may merge from a subquery into the query around it counts as that query's own.
 */
#include <string.h>

#include "policy/ownership.h"
#include "verify/columns.h"
#include "verify/conditions.h"
#include "verify/constants.h"
#include "verify/index_keys.h"
#include "verify/objects.h"
#include "verify/steadiness.h"
#include "verify/walk.h"

static struct effects seen_from_outside(const struct scope *inner, struct effects value)
{
    struct arena *arena = inner->verifier->arena;
    value.reads = scans_except(arena, value.reads, scope_own(inner, value.reads));
    value.carries = scans_except(arena, value.carries, scope_own(inner, value.carries));
    value.exposes = scans_except(arena, value.exposes, scope_own(inner, value.exposes));
    return value;
}

struct effects walk_outer_effects(const struct scope *inner)
{
    struct effects all = {0};
    effects_add(inner->verifier->arena, &all, &inner->early);
    effects_add(inner->verifier->arena, &all, &inner->late);
    all.traits = VARIES | (all.traits & (FAILS | VOLATILE | READS_ROWS | UNSTEADY)) |
                 (inner->is_correlated ? NAMES_COLUMN : 0);
    all.table = NULL;
    return seen_from_outside(inner, all);
}

struct effects walk_outer_column(const struct scope *inner, size_t index, const struct scan *as)
{
    struct arena *arena = inner->verifier->arena;
    /* A recursive query has no columns yet, and has more than its select list with SEARCH. */
    if (index >= inner->columns.count)
        return effects_computed(&(struct effects){0});
    const struct effects *column = &inner->columns.items[index];
    /* The planner never puts a volatile column in the place of a reference to it. */
    if (!as || query_is_fenced(inner->query) || (column->traits & VOLATILE)) {
        struct effects value = effects_computed(column);
        value.traits &= as || (column->traits & READS_ROWS) ? ~0U : ~(unsigned)READS_ROWS;
        return value;
    }
    struct effects value = seen_from_outside(inner, *column);
    if (scope_own(inner, column->reads)) {
        value.reads = scans_add(arena, value.reads, as);
        value.carries = scans_add(arena, value.carries, as);
        value.exposes = value.traits & FAILS ? scans_add(arena, value.exposes, as) : value.exposes;
    }
    /* It does not merge every subquery, and then computes nothing from even a constant column. */
    value.traits |= VARIES;
    value.guarded = NULL;
    value.cost = 0;
    return value;
}

void walk_merge(struct scan *scan, const struct scope *inner)
{
    struct scope *scope = scan->scope;
    if (query_is_fenced(inner->query))
        return;
    for (size_t i = 0; i < inner->scans.count; i++) {
        scan->hides_rows |= inner->scans.items[i].hides_rows;
        scan->has_dear_filter |= inner->scans.items[i].has_dear_filter;
    }
    scope->filtered_late =
        scans_union(scope->verifier->arena, scope->filtered_late, inner->filtered_late);
}

static void note_merging(struct scan *scan, const struct scope *inner, bool is_alone)
{
    /* An arm of a UNION is merged only if it has no condition. */
    bool is_arm = node_field(scan->scope->query, F_setOperations);
    scan->merged = is_alone || is_arm || query_is_planned_alone(inner->query) ? NULL : inner;
    scan->is_one_scan =
        !scan->merged || (!inner->is_correlated && inner->scans.count <= 1 &&
                          (!inner->scans.count || inner->scans.items[0].is_one_scan));
    if (!is_alone)
        index_keys_merge(scan->scope, inner, scan->merged, true);
}

static void open_subquery(struct scan *scan, const struct scope *inner, bool is_materialized)
{
    struct scope *scope = scan->scope;
    struct arena *arena = scope->verifier->arena;
    size_t count = node_count(node_field(node_field(scan->rte, F_eref), F_colnames));
    for (size_t i = 0; i < count; i++) {
        struct effects column = walk_outer_column(inner, i, scan);
        LIST_ADD(arena, scan->columns, is_materialized ? effects_computed(&column) : column);
    }
    steadiness_note_source(scope, inner);
    /* Each use of a WITH query counts, so a chain of them could wrap the sum around. */
    scope->magnitude += 1 + (inner->magnitude > MOST_MAGNITUDE ? MOST_MAGNITUDE : inner->magnitude);
    struct effects early = seen_from_outside(inner, inner->early);
    early.depth =
        inner->depth + (early.depth > inner->late.depth ? early.depth : inner->late.depth);
    struct effects late = seen_from_outside(inner, inner->late);
    effects_add(arena, &scope->early, &early);
    effects_add(arena, query_only_passes_rows(scope->query) ? &scope->late : &scope->early, &late);
    if (is_materialized || query_is_fenced(inner->query))
        return;
    walk_merge(scan, inner);
    /* Its conditions may read the tables before it, and would then be tested at their scans. */
    struct effects conditions = seen_from_outside(inner, inner->conditions);
    conditions_confirm(scope, &conditions, AFTER_SCANS);
    effects_add(arena, &scope->conditions, &conditions);
}

const struct scope *walk_cte(struct scope *owner, const struct node *cte, size_t index)
{
    static const struct scope unfinished = {0};
    if (owner->ctes.items[index])
        return owner->ctes.items[index];
    owner->ctes.items[index] = (struct scope *)&unfinished;
    struct scope *inner = walk_query(owner->verifier, owner, node_field(cte, F_ctequery));
    walk_into(inner, &inner->late, node_field(cte, F_cycle_clause));
    /* A write runs once, however many conditions read what it returns. */
    if (node_number(inner->query, F_commandType) != CMD_SELECT) {
        inner->early.traits &= ~(unsigned)VOLATILE;
        inner->late.traits &= ~(unsigned)VOLATILE;
    }
    return owner->ctes.items[index] = inner;
}

static void open_cte(struct scan *scan)
{
    struct scope *owner = scope_above(scan->scope, node_number(scan->rte, F_ctelevelsup));
    struct likeness likeness = {.verifier = scan->scope->verifier};
    const struct node *found = NULL;
    const struct scope *inner = NULL;
    size_t index = 0;
    FOR_EACH(cte, owner ? node_field(owner->query, F_cteList) : NULL) {
        if (nodes_are_alike(&likeness, node_field(cte, F_ctename),
                            node_field(scan->rte, F_ctename))) {
            if (found)
                reject(scan->scope->verifier, "two WITH queries have names that print alike");
            found = cte;
            inner = walk_cte(owner, cte, index);
        }
        index++;
    }
    if (!inner) {
        reject(scan->scope->verifier, "a WITH query cannot be found");
        return;
    }
    int64_t materialized = node_number(found, F_ctematerialized);
    bool is_materialized = materialized == CTE_MATERIALIZED || node_number(found, F_cterecursive) ||
                           node_number(inner->query, F_commandType) != CMD_SELECT;
    /* A recursive query's own rows are estimated by its first arm, with no cap before 14. */
    struct scope earlier_round = {.verifier = owner->verifier,
                                  .magnitude = owner->verifier->catalog->server_version < 140000
                                                   ? MOST_MAGNITUDE
                                                   : MAGNITUDE_OF_ANY_SET};
    open_subquery(scan, inner->query ? inner : &earlier_round, is_materialized);
    note_merging(scan, inner,
                 is_materialized || (!materialized && node_number(found, F_cterefcount) > 1));
}

static void read_index_expressions(struct scan *scan)
{
    struct arena *arena = scan->scope->verifier->arena;
    for (size_t i = 0; i < scan->relation->indexed_expressions.count; i++) {
        const struct indexed_expression *key = &scan->relation->indexed_expressions.items[i];
        const char *problem;
        const struct node *trees = tree_read(arena, key->trees, strlen(key->trees), &problem);
        LIST_ADD(arena, scan->index_expressions, node_item(trees, key->position));
    }
}

static void open_relation(struct scan *scan)
{
    struct scope *scope = scan->scope;
    struct verifier *verifier = scope->verifier;
    const struct relation *relation =
        catalog_relation_by_id(verifier->catalog, node_number(scan->rte, F_relid));
    scan->relation = relation;
    if (!relation) {
        reject_as_unknown(verifier, "a relation");
        return;
    }
    scan->is_one_scan = relation->kind != 'v';
    read_index_expressions(scan);
    columns_open(scan);
    struct effects sample = walk_expression(scope, node_field(scan->rte, F_tablesample));
    sample.guarded =
        scans_add(verifier->arena, NULL, scan); /* it is set up before any row is read */
    effects_add(verifier->arena, &scope->early, &sample);
    if (relation_is_owned(relation) ||
        (relation->ownership && (scan->rte->marks & (MARK_PARENT | MARK_ALL_ROWS)))) {
        scan->hides_rows = true;
        scan->needs_filter = scan->is_filtered_late = !(scan->rte->marks & MARK_ALL_ROWS);
        scan->has_dear_filter =
            !relation->ownership->is_cheap || verifier->request->tenant_count > 1;
    } else if (relation->access == ACCESS_SHARED) {
        /* A view's own conditions may be all that keeps the rows of its tables hidden. */
        scan->hides_rows = scan->has_dear_filter = scan->is_filtered_late = relation->kind == 'v';
        verifier->reads_unordered_key |= scan->hides_rows && relation->has_unordered_index;
    } else {
        reject(verifier, "%s.%s is out of reach", relation->schema, relation->name);
    }
}

/* The planner merges a catalog's filter into the query, as it would a table's own. */
static void open_query(struct scan *scan)
{
    struct scope *scope = scan->scope;
    struct node *query = node_field(scan->rte, F_subquery);
    scan->relation = objects_open_catalog(scope->verifier, query);
    if (!scan->relation) {
        const struct scope *inner = walk_query(scope->verifier, scope, query);
        open_subquery(scan, inner, false);
        note_merging(scan, inner, false);
        return;
    }
    scan->hides_rows = scan->has_dear_filter = true;
    scan->is_filtered_late = scan->relation->kind == 'v';
}

static void open_values(struct scan *scan)
{
    struct scope *scope = scan->scope;
    struct arena *arena = scope->verifier->arena;
    const struct node *rows = node_field(scan->rte, F_values_lists);
    FOR_EACH(row, rows) {
        size_t index = 0;
        FOR_EACH(item, row) {
            struct effects value = walk_expression(scope, item);
            effects_add(arena, query_only_passes_rows(scope->query) ? &scope->late : &scope->early,
                        &value);
            if (index == scan->columns.count)
                LIST_ADD(arena, scan->columns, (struct effects){0});
            effects_add_branch(arena, &scan->columns.items[index++], &value);
        }
    }
    /* The planner merges one row into the query. It scans any more, or under ANY makes an array. */
    bool is_compared =
        scope->parent && node_field(scope->parent->link, F_subselect) == scope->query;
    for (size_t i = 0; node_item(rows, 1) && i < scan->columns.count; i++) {
        scan->columns.items[i] = effects_computed(&scan->columns.items[i]);
        scan->columns.items[i].is_opaque = !is_compared;
    }
}

static void open_functions(struct scan *scan)
{
    struct scope *scope = scan->scope;
    struct arena *arena = scope->verifier->arena;
    struct effects calls = walk_expression(scope, node_field(scan->rte, F_tablefunc));
    FOR_EACH(function, node_field(scan->rte, F_functions)) {
        walk_into(scope, &calls, node_field(function, F_funcexpr));
        /* One of the database's own may give the rows of a table, in the order of its scan. */
        scope->reads_table |=
            node_number(node_field(function, F_funcexpr), F_funcid) >= FIRST_USER_OID;
    }
    /* The planner puts a function that it can compute in the place of its column. */
    struct effects column = effects_computed(&(struct effects){.traits = calls.traits & ~SAMPLED});
    const struct node *first = node_first(node_field(scan->rte, F_functions));
    const struct function *function = catalog_function_by_id(
        scope->verifier->catalog, node_number(node_field(first, F_funcexpr), F_funcid));
    column.is_opaque = !first || (function && function->returns_set);
    if (function && function_is_like_a_view(function) && !first->next &&
        !node_number(scan->rte, F_funcordinality)) {
        scan->hides_rows = scan->has_dear_filter = scan->is_filtered_late = true;
        calls.guarded = column.reads = column.carries = scans_add(arena, NULL, scan);
        column.traits |= SAMPLED;
        effects_fail(arena, &column);
        /* Its arguments may become part of its conditions. */
        conditions_confirm(scope, &calls, AFTER_SCANS);
        effects_add(arena, &scope->conditions, &calls);
    }
    effects_add(arena, &scope->early, &calls);
    FOR_EACH(name, node_field(node_field(scan->rte, F_eref), F_colnames))
        LIST_ADD(arena, scan->columns, column);
}

void walk_scan(struct scan *scan)
{
    struct scope *scope = scan->scope;
    int64_t kind = node_number(scan->rte, F_rtekind);
    if (kind == RTE_RELATION)
        open_relation(scan);
    else if (kind == RTE_SUBQUERY)
        open_query(scan);
    else if (kind == RTE_CTE)
        open_cte(scan);
    else if (kind == RTE_VALUES)
        open_values(scan);
    else if (kind == RTE_FUNCTION || kind == RTE_TABLEFUNC)
        open_functions(scan);
    else if (kind != RTE_JOIN && kind != RTE_GROUP)
        reject(scope->verifier, "an unknown kind of FROM item");
    bool is_computed = kind == RTE_VALUES || kind == RTE_FUNCTION || kind == RTE_TABLEFUNC;
    scan->is_one_scan |= is_computed && !scan->hides_rows;
    scope->reads_table |= scan->relation != NULL;
    scope->source_count += scan->relation || is_computed;
    if (scan->relation || (is_computed && kind != RTE_FUNCTION) || kind == RTE_CTE)
        scope->magnitude += MAGNITUDE_OF_TABLE;
    scope->lists_join = kind == RTE_JOIN;
    FOR_EACH(item, node_field(scan->rte, kind == RTE_JOIN ? F_joinaliasvars : F_groupexprs)) {
        struct effects column = walk_expression(scope, item);
        LIST_ADD(scope->verifier->arena, scan->columns, column);
    }
    scope->lists_join = false;
}
