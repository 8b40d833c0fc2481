/*
 * Guarantees that an expression's effects hold all that it can do, in whatever form the planner
 * leaves it. A node that is not known to be total can fail.
 *
 * The planner puts a subquery's column in the place of a reference to it, so in
 *
 *     SELECT FROM (SELECT email::int AS n FROM people WHERE tenant_id = 7) s WHERE n = 1
 *
 * it is the outer condition that casts every tenant's address.
 */
#include <string.h>

#include "verify/calls.h"
#include "verify/columns.h"
#include "verify/constants.h"
#include "verify/filters.h"
#include "verify/gates.h"
#include "verify/index_keys.h"
#include "verify/objects.h"
#include "verify/steadiness.h"
#include "verify/total.h"
#include "verify/walk.h"

static struct effects of_children(struct scope *scope, const struct node *node)
{
    struct effects whole = {0};
    FOR_EACH(child, node) {
        struct effects part = walk_expression(scope, child);
        effects_add(scope->verifier->arena, &whole, &part);
    }
    return whole;
}

static struct effects of_stored_column(struct verifier *verifier, struct scan *scan, int64_t number)
{
    const struct scans *own = scan->hides_rows ? scans_add(verifier->arena, NULL, scan) : NULL;
    struct effects value = {.traits = VARIES | READS_ROWS | (own ? SAMPLED : 0),
                            .reads = own,
                            .carries = own,
                            .table = scan,
                            .is_opaque = true};
    for (size_t i = 0; i < scan->relation->column_count; i++) {
        const struct column *column = &scan->relation->columns[i];
        if (column->generated == 'v' && (column->number == number || !number)) {
            effects_fail(verifier->arena, &value);
            scan->computes_column = true;
        }
        if (own && column->in_unordered_index && (column->number == number || !number))
            value.traits |= UNORDERED_KEY;
        if (column->number != number)
            continue;
        value.column = column;
        value.digits = total_digits(verifier->catalog, column->type, column->typmod);
        value.is_short = column->typmod > 0 || column->indexing.is_short;
        return value;
    }
    if (number > 0)
        reject_as_unknown(verifier, "a column");
    /* A lock or a write changes xmax, cmin and cmax in place, whatever the snapshot. */
    if (number < 0 && number != CTID_COLUMN && number != TABLEOID_COLUMN)
        value.traits |= UNSTEADY;
    return value;
}

static struct effects of_variable(struct scope *scope, const struct node *var)
{
    struct scan *scan = scope_scan_of(scope, var, 0);
    int64_t number = node_number(var, F_varattno);
    for (struct scope *inner = scope; scan && inner != scan->scope; inner = inner->parent)
        inner->is_correlated = true;
    if (scan && scan->relation)
        return of_stored_column(scope->verifier, scan, number);
    if (scan && !scope->lists_join)
        scan->computes_column = true; /* if it is a function that is like a view */
    if (scan && number > 0 && (size_t)number <= scan->columns.count)
        return scan->columns.items[number - 1];
    struct effects row = {.traits = VARIES | READS_ROWS};
    if (!scan || number)
        reject(scope->verifier, "a column belongs to no table");
    for (size_t i = 0; scan && i < scan->columns.count; i++)
        effects_add(scope->verifier->arena, &row, &scan->columns.items[i]);
    return row;
}

/* Computed from a query's finished rows or groups, which no condition can be moved ahead of. */
static struct effects after_scans(struct scope *scope, struct effects value)
{
    effects_add(scope->verifier->arena, &scope->late, &value);
    return (struct effects){.traits = VARIES | READS_ROWS,
                            .type = value.type,
                            .digits = value.digits,
                            .is_opaque = true};
}

static bool may_become_sort(const struct scope *owner, const struct node *call)
{
    return node_is(call, T_AGGREF) && node_count(node_field(call, F_args)) == 1 &&
           !node_field(call, F_aggfilter) && !node_field(call, F_aggorder) &&
           (node_number(call, F_aggfnoid) >= FIRST_USER_OID ||
            calls_built_in(owner->verifier, call, "min max bool_and bool_or every"));
}

static struct effects of_call(struct scope *scope, struct node *node)
{
    struct call call = {.scope = scope, .collation = node_number(node, F_inputcollid)};
    struct effects value = {0};
    FOR_EACH(field, node) {
        struct effects part =
            node_is_field(field, F_args) ? (struct effects){0} : walk_expression(scope, field);
        effects_add(scope->verifier->arena, &value, &part);
    }
    FOR_EACH(argument, node_field(node, F_args)) {
        struct effects part = walk_expression(scope, argument);
        calls_add_argument(&call, &value, argument, &part);
    }
    struct scope *owner = scope_above(scope, node_number(node, F_agglevelsup));
    /* The rows may be sorted for such an aggregate before the last join. */
    if (owner && (node_field(node, F_aggorder) || node_field(node, F_aggdistinct)))
        effects_add(scope->verifier->arena, &owner->early, &value);
    /* The planner makes `WHERE x IS NOT NULL ORDER BY x LIMIT 1` of min(x). */
    if (owner && (value.traits & FAILS) && scope_own(owner, value.reads) &&
        may_become_sort(owner, node))
        reject(scope->verifier, "an aggregate's argument could be tested on a hidden row");
    calls_apply(&call, node, &value);
    value.is_sealed =
        call.arguments[0].is_sealed && node_number(node, F_funcformat) == COERCE_IMPLICIT_CAST;
    if (!owner || !(node_is(node, T_AGGREF) || node_is(node, T_WINDOWFUNC)))
        return value;
    steadiness_note_aggregate(owner, node, &call);
    return after_scans(owner, value);
}

static struct effects of_row_comparison(struct scope *scope, const struct node *node)
{
    struct effects whole = {0};
    struct node *sides[] = {node_first(node_field(node, F_largs)),
                            node_first(node_field(node, F_rargs))};
    const struct node *collation = node_first(node_field(node, F_inputcollids));
    FOR_EACH(id, node_field(node, F_opnos)) {
        struct call call = {.scope = scope, .collation = token_number(collation)};
        struct effects pair = {.traits = VARIES}; /* the planner folds no comparison of rows */
        for (size_t i = 0; i < 2 && sides[i]; sides[i] = sides[i]->next, i++) {
            struct effects part = walk_expression(scope, sides[i]);
            calls_add_argument(&call, &pair, sides[i], &part);
        }
        calls_apply_operator(&call, token_number(id), &pair);
        effects_add(scope->verifier->arena, &whole, &pair);
        collation = collation ? collation->next : NULL;
    }
    return whole;
}

/* The operand of `<operand> IS NOT NULL`, which no folding decides unless it is a constant. */
static const struct node *tested_for_null(const struct node *test)
{
    return node_is(test, T_NULLTEST) ? node_field(test, F_arg) : NULL;
}

static bool fails_steadily(const struct node *node, const struct effects *value)
{
    return !(value->traits & UNSTEADY) ||
           (value->fails_steadily && (node_is(node, T_SUBLINK) || node_is(node, T_CASEEXPR)));
}

static struct effects of_case(struct scope *scope, struct node *node)
{
    struct arena *arena = scope->verifier->arena;
    const struct effects *outer_value = scope->case_value;
    struct effects subject = walk_expression(scope, node_field(node, F_arg));
    struct effects whole = {.fails_steadily = !(subject.traits & UNSTEADY)};
    struct effects first_test = {0};
    unsigned first_cost = 0;
    FOR_EACH(when, node_field(node, F_args)) {
        scope->case_value = node_field(node, F_arg) ? &subject : outer_value;
        const struct scans *guarded = filter_guarded_scans(scope, node_field(when, F_expr));
        struct effects test = walk_expression(scope, node_field(when, F_expr));
        scope->case_value = outer_value;
        struct effects result = walk_expression(scope, node_field(when, F_result));
        result.carries = scans_except(arena, result.carries, guarded);
        result.exposes = scans_except(arena, result.exposes, guarded);
        result.guarded = scans_union(arena, result.guarded, guarded);
        if (when == node_argument(node, 0)) {
            first_test = test;
            first_test.is_opaque |= guarded != NULL;
            first_test.cost += guarded != NULL;
            first_cost = result.traits & READS_ROWS ? result.cost : 0;
        }
        test.traits &= ~(unsigned)REORDERED; /* no folding makes it the value */
        test.traits &= guarded ? ~(unsigned)DEAR : ~0U;
        /* A guard's own answer is the same for every hidden row. */
        test.carries = scans_except(arena, test.carries, guarded);
        effects_add_branch(arena, &whole, &result);
        effects_add(arena, &whole, &test);
        whole.fails_steadily &=
            !(test.traits & UNSTEADY) && fails_steadily(node_field(when, F_result), &result);
    }
    struct node *otherwise = node_field(node, F_defresult);
    struct effects last = walk_expression(scope, otherwise);
    whole.fails_steadily &= fails_steadily(otherwise, &last);
    if (!constant_is_null(otherwise))
        effects_add_branch(arena, &whole, &last);
    effects_add(arena, &whole, &subject);

    /* While the first test stays, so does the CASE, and the planner does not look into it. */
    const struct node *tested = tested_for_null(node_field(node_argument(node, 0), F_expr));
    if (node_is(tested, T_AGGREF) && !node_number(tested, F_agglevelsup))
        return after_scans(scope, whole);
    bool is_stable_call = node_is(tested, T_FUNCEXPR) && !node_argument(tested, 0) &&
                          node_number(tested, F_funcid) < FIRST_USER_OID;
    if (first_test.is_opaque || (is_stable_call && (first_test.traits & VARIES))) {
        whole.traits &= ~(unsigned)(SAMPLED | AS_CONDITION);
        whole.is_sealed = node_is(node_field(node_argument(node, 0), F_expr), T_SUBLINK);
        whole.cost =
            (whole.traits & FAILS ? whole.cost : first_cost) + (first_test.cost || is_stable_call);
        whole.is_opaque |= first_test.is_opaque;
    }
    return whole;
}

static struct effects of_branches(struct scope *scope, const struct node *node)
{
    struct effects whole = {0};
    FOR_EACH(argument, node_field(node, F_args)) {
        struct effects branch = walk_expression(scope, argument);
        /* COALESCE(<condition>, false) stays, and has no estimate. */
        if (node_is(node, T_COALESCEEXPR) && node_is(argument->next, T_CONST) &&
            !constant_is_null(argument->next) && argument == node_argument(node, 0))
            branch.traits &= ~(unsigned)AS_CONDITION;
        if (!constant_is_null(argument))
            effects_add_branch(scope->verifier->arena, &whole, &branch);
    }
    if (node_is(node, T_MINMAXEXPR) &&
        !total_comparison(scope->verifier->catalog, whole.type, node_number(node, F_inputcollid)))
        effects_fail(scope->verifier->arena, &whole);
    return whole;
}

/* An array or a row holds 1 GB, and arrays of different lengths do not stack. */
static struct effects of_container(struct scope *scope, const struct node *node, enum field list)
{
    struct effects whole = {0};
    bool fits = !node_number(node, F_multidims);
    FOR_EACH(item, node_field(node, list)) {
        struct effects part = walk_expression(scope, item);
        fits &= total_packing(scope->verifier->catalog, &part);
        effects_add_branch(scope->verifier->arena, &whole, &part);
    }
    if (!fits && (whole.traits & VARIES))
        effects_fail(scope->verifier->arena, &whole);
    return whole;
}

static struct effects of_array_cast(struct scope *scope, const struct node *node)
{
    const struct effects *outer_value = scope->case_value;
    struct effects element = walk_expression(scope, node_field(node, F_arg));
    const struct type *array = catalog_base_entry(scope->verifier->catalog, element.type);
    element.type = array ? array->element : 0;
    scope->case_value = &element;
    struct effects value = walk_expression(scope, node_field(node, F_elemexpr));
    scope->case_value = outer_value;
    effects_add(scope->verifier->arena, &value, &element);
    return value;
}

static bool gives_one_row(const struct node *query)
{
    const struct node *tables = node_field(query, F_rtable);
    bool is_one_value =
        node_count(tables) == 1 && node_count(node_field(tables->first, F_values_lists)) == 1;
    return !node_number(query, F_hasTargetSRFs) && !node_field(query, F_groupClause) &&
           !node_field(query, F_groupingSets) &&
           (!tables || is_one_value || node_number(query, F_hasAggs));
}

static struct effects of_sublink(struct scope *scope, const struct node *node)
{
    struct arena *arena = scope->verifier->arena;
    int64_t kind = node_number(node, F_subLinkType);
    struct node *query = node_field(node, F_subselect);
    bool may_join = node == scope->link;
    if (kind == EXISTS_SUBLINK && query && (!may_join || scope->query->marks & MARK_UNORDERED))
        query->marks |= MARK_UNORDERED;
    const struct scope *inner = walk_query(scope->verifier, scope, query);
    /* Of an EXISTS the planner drops what does not matter to it, such as LIMIT 1. */
    bool is_merged = kind == EXISTS_SUBLINK
                         ? !node_number(query, F_hasAggs) && !node_field(query, F_limitOffset)
                         : !query_is_planned_alone(query);
    if (may_join && is_merged)
        gates_merge(scope, inner, scope->is_in_outer_join || scope->is_anti_join);
    if (may_join && !scope->is_filter)
        index_keys_merge(scope, inner, is_merged, kind != EXISTS_SUBLINK);
    struct effects value = walk_outer_effects(inner);
    if (kind == ARRAY_SUBLINK || (kind > ANY_SUBLINK && !gives_one_row(inner->query)))
        effects_fail(arena, &value);
    /* It may run only once, which costs nothing for each row. */
    value.cost = 0;

    struct scan *joined = may_join && !scope->is_filter ? ARENA_NEW(arena, struct scan) : NULL;
    if (joined) {
        joined->scope = scope;
        scope->magnitude += inner->magnitude;
        scope->is_surely_joined = kind == ANY_SUBLINK && !inner->is_correlated;
        walk_merge(joined, inner);
        steadiness_note_source(scope, inner);
    }
    const struct scope *outer_rows = scope->compared_rows;
    const struct scan *outer_scan = scope->compared_scan;
    scope->compared_rows = inner;
    scope->compared_scan = joined;
    struct effects test = walk_expression(scope, node_field(node, F_testexpr));
    scope->compared_rows = outer_rows;
    scope->compared_scan = outer_scan;
    test.traits &= joined ? ~0U : ~(unsigned)(AS_CONDITION | SAMPLED);
    /* The join may be with a constant, and then is a condition of a scan. */
    if (joined)
        conditions_confirm(scope, &test, AT_ANY_SCAN);
    effects_add(arena, &value, &test);
    value.magnitude += inner->magnitude;
    value.depth += inner->depth;
    bool is_subplan = inner->is_correlated || node_field(node, F_testexpr);
    value.traits |= is_subplan && value.magnitude >= MAGNITUDE_OF_SERIES ? DEAR : 0;
    value.traits |= is_subplan && value.magnitude > MOST_MAGNITUDE ? VAST : 0;
    /* EXISTS, ALL and ANY stop at the first row that decides them. */
    if (kind == ARRAY_SUBLINK ? inner->reads_table : kind <= ANY_SUBLINK && (value.traits & FAILS))
        value.traits |= UNSTEADY;
    value.fails_steadily = kind == EXPR_SUBLINK && inner->has_steady_count;

    value.type = TYPE_BOOL;
    value.is_opaque = true;
    if (kind == EXPR_SUBLINK || kind == ARRAY_SUBLINK) {
        struct effects column = walk_outer_column(inner, 0, NULL);
        const struct type *type = catalog_type_by_id(scope->verifier->catalog, column.type);
        value.type = kind == ARRAY_SUBLINK && type && type->array ? type->array : column.type;
        value.digits = column.digits;
        value.is_short = column.is_short;
    }
    return value;
}

static struct effects of_node(struct scope *scope, struct node *node)
{
    struct effects value;
    switch (node->tag) {
    case T_VAR:
        value = of_variable(scope, node);
        value.traits |= NAMES_COLUMN;
        value.carries = node->marks & MARK_SERIAL_KEY ? NULL : value.carries;
        columns_confirm_read(scope, node, &value);
        objects_note_column(scope->verifier, node, &value);
        return value;
    case T_PARAM:
        if (node_number(node, F_paramkind) != PARAM_SUBLINK || !scope->compared_rows)
            return (struct effects){.traits = VARIES};
        value = walk_outer_column(scope->compared_rows, node_number(node, F_paramid) - 1,
                                  scope->compared_scan);
        value.traits |= scope->compared_scan ? NAMES_COLUMN : 0;
        return value;
    case T_CASETESTEXPR:
        return scope->case_value ? *scope->case_value : (struct effects){.traits = VARIES};
    case T_FUNCEXPR:
    case T_OPEXPR:
    case T_DISTINCTEXPR:
    case T_NULLIFEXPR:
    case T_SCALARARRAYOPEXPR:
    case T_AGGREF:
    case T_WINDOWFUNC:
        return of_call(scope, node);
    case T_ROWCOMPAREEXPR:
        return of_row_comparison(scope, node);
    case T_CASEEXPR:
        return of_case(scope, node);
    case T_COALESCEEXPR:
    case T_MINMAXEXPR:
        return of_branches(scope, node);
    case T_ARRAYEXPR:
    case T_ROWEXPR:
        return of_container(scope, node, node->tag == T_ROWEXPR ? F_args : F_elements);
    case T_ARRAYCOERCEEXPR:
        return of_array_cast(scope, node);
    case T_SUBLINK:
        return of_sublink(scope, node);
    case T_TARGETENTRY:
        return walk_expression(scope, node_field(node, F_expr));
    case T_RELABELTYPE:
    case T_NAMEDARGEXPR:
    case T_COLLATEEXPR:
    case T_COERCEVIAIO:
        value = walk_expression(scope, node_field(node, F_arg));
        if (node->tag == T_COERCEVIAIO)
            calls_convert_by_text(scope->verifier, node, &value);
        return value;
    case T_SQLVALUEFUNCTION:
    case T_GROUPINGFUNC:
    case T_MERGESUPPORTFUNC:
    case T_CURRENTOFEXPR:
        value = of_children(scope, node);
        value.traits |= VARIES;
        return value;
    case T_NULLTEST:
        /* The planner computes no test of a row, and makes an AND of it. */
        value = of_children(scope, node);
        value.traits |= node_number(node, F_argisrow) ? VARIES | REORDERED : 0;
        return value;
    case T_BOOLEXPR:
        value = of_children(scope, node);
        value.traits |= node_is_connective(node, "not") ? 0 : REORDERED;
        return value;
    case T_CONST:
    case T_BOOLEANTEST:
    case T_FIELDSELECT:
    case T_LIST:
    case T_SORTGROUPCLAUSE:
    case T_GROUPINGSET:
        return of_children(scope, node);
    default:
        value = of_children(scope, node);
        effects_fail(scope->verifier->arena, &value);
        return value;
    }
}

/* A gate has computed it on the same rows, so by now it has failed or it never will. */
static bool is_gated(struct scope *scope, const struct node *node, const struct effects *value)
{
    return scope->gates && !(value->traits & VOLATILE) && fails_steadily(node, value) &&
           !scans_except(scope->verifier->arena, scope_own(scope, value->reads), value->guarded) &&
           gates_vouch(scope, node, false);
}

struct index_match {
    struct scope *scope;
    const struct scan *table;
    const struct scan *named; /* the table, or the subquery through which the expression reads it */
};

static bool is_index_column(struct likeness *likeness, const struct node *var,
                            const struct node *stored)
{
    struct index_match *match = likeness->context;
    struct effects value = of_variable(match->scope, var);
    const struct scan *named = scope_scan_of(match->scope, var, 0);
    match->named = match->named ? match->named : named;
    return named == match->named && value.table == match->table && value.column &&
           value.column->number == node_number(stored, F_varattno);
}

/* Every stored row has been through an index's expression, so none fails in it. */
static void note_index(struct scope *scope, const struct node *node, struct effects *value)
{
    const struct scan *table = value->column ? NULL : value->table;
    for (size_t i = 0; table && i < table->index_expressions.count; i++) {
        struct index_match match = {scope, table, NULL};
        struct likeness likeness = {scope->verifier, is_index_column, .context = &match};
        if (nodes_are_alike(&likeness, node, table->index_expressions.items[i])) {
            value->is_indexed = true;
            value->is_short |= table->relation->indexed_expressions.items[i].indexing.is_short;
        }
    }
}

/* It tells of the rows that it reads as any condition would, but the operator vouches for it. */
static struct effects of_policy(struct scope *scope, struct node *node)
{
    struct effects whole = {.traits = VARIES};
    if (node_is(node, T_VAR))
        return walk_expression(scope, node);
    FOR_EACH(child, node) {
        struct effects part = of_policy(scope, child);
        effects_add(scope->verifier->arena, &whole, &part);
    }
    return (struct effects){.traits =
                                whole.traits & (VARIES | READS_ROWS | SAMPLED | UNORDERED_KEY),
                            .reads = whole.reads,
                            .carries = whole.carries,
                            .type = node_type(node)};
}

struct effects walk_expression(struct scope *scope, struct node *node)
{
    if (!node || node->tag > T_LIST || is_rejected(scope->verifier))
        return (struct effects){0};
    if (node->marks & MARK_COPY)
        return (struct effects){.traits = VARIES | READS_ROWS, .type = node_type(node)};
    /* A mask is also MARK_TABLES_CODE, and needs a guard if it can fail. */
    if ((node->marks & (MARK_POLICY | MARK_TABLES_CODE)) == MARK_POLICY && !node_is(node, T_VAR))
        return of_policy(scope, node);
    const struct catalog *catalog = scope->verifier->catalog;
    if (catalog->conceals_columns)
        columns_find_mask(scope, node);
    bool is_policy = node->marks & MARK_POLICY;
    scope->verifier->policy_depth += is_policy;
    struct effects value = of_node(scope, node);
    scope->verifier->policy_depth -= is_policy;
    oid type = node_type(node);
    value.type = type ? type : value.type;
    value.digits = value.digits ? value.digits : total_digits(catalog, value.type, -1);
    note_index(scope, node, &value);
    /* No folding makes a condition of a number or a text. */
    const struct type *entry =
        value.traits & AS_CONDITION ? catalog_base_entry(catalog, type) : NULL;
    if (entry && !strchr("ABCP", entry->category))
        value.traits &= ~(unsigned)AS_CONDITION;
    /* A gate computes `a AND f OR b AND f` as written, but a scan tests `f AND (a OR b)`. */
    if ((value.traits & (FAILS | REORDERED)) == FAILS &&
        (value.is_indexed || is_gated(scope, node, &value))) {
        value.traits &= ~(unsigned)(FAILS | SKIPPABLE | CARRIED);
        value.exposes = value.is_indexed ? NULL : value.exposes;
    }
    return value;
}

void walk_into(struct scope *scope, struct effects *when, struct node *node)
{
    struct effects value = walk_expression(scope, node);
    effects_add(scope->verifier->arena, when, &value);
}
