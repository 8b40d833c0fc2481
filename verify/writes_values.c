/*
 * Guarantees that an expression which is taken for a stored value gives that very value, and that
 * the conditions which are noted for a row have held before it is stored. Assumes that the server
 * computes the columns of a query with an OFFSET, or of a materialized one, once for each row.
 *
 * That two expressions look alike is not enough. Neither of these stores what it has tested:
 *
 *     CASE WHEN <3 * random() is a parent> THEN 3 * random() WHEN <an error> THEN NULL END
 *     CASE WHEN <1.4 is a parent> THEN 1.4 WHEN <an error> THEN NULL END      into a numeric(2, 0)
 */
#include "verify/writes_values.h"

#include <string.h>

#include "verify/constants.h"
#include "verify/walk.h"

struct scope *outline_query(struct verifier *verifier, struct scope *parent, struct node *query)
{
    struct scope *scope = ARENA_NEW(verifier->arena, struct scope);
    *scope = (struct scope){verifier, parent, .query = query};
    FOR_EACH(rte, node_field(query, F_rtable))
        LIST_ADD(verifier->arena, scope->scans,
                 (struct scan){scope, rte,
                               .relation = catalog_relation_by_id(verifier->catalog,
                                                                  node_number(rte, F_relid))});
    return scope;
}

struct scope *outline_sublink(struct scope *scope, const struct node *sublink)
{
    return outline_query(scope->verifier, scope, node_field(sublink, F_subselect));
}

/* The walk rejects a name that two of them have. */
static const struct node *cte_of(const struct scan *scan, struct scope **owner)
{
    struct likeness likeness = {.verifier = scan->scope->verifier};
    *owner = scope_above(scan->scope, node_number(scan->rte, F_ctelevelsup));
    FOR_EACH(cte, *owner ? node_field((*owner)->query, F_cteList) : NULL) {
        if (nodes_are_alike(&likeness, node_field(cte, F_ctename),
                            node_field(scan->rte, F_ctename)))
            return cte;
    }
    return NULL;
}

struct scope *outline_scan(struct scan *scan)
{
    if (!scan->outline) {
        struct scope *owner;
        const struct node *cte = cte_of(scan, &owner);
        scan->outline =
            outline_query(scan->scope->verifier, owner,
                          cte ? node_field(cte, F_ctequery) : node_field(scan->rte, F_subquery));
        scan->outline->is_materialized =
            cte && (node_number(cte, F_ctematerialized) == CTE_MATERIALIZED ||
                    node_number(scan->outline->query, F_commandType) != CMD_SELECT);
    }
    return scan->outline;
}

struct scan *outline_sole_scan(const struct scope *scope)
{
    const struct node *item =
        node_first(node_field(node_field(scope->query, F_jointree), F_fromlist));
    return node_is(item, T_RANGETBLREF) && !item->next
               ? scope_scan(scope, node_number(item, F_rtindex))
               : NULL;
}

bool outline_keeps_to(const struct scope *scope, const enum field *clauses)
{
    FOR_EACH(field, scope->query) {
        bool is_clause = field->tag != T_TOKEN ||
                         (token_number(field) &&
                          node_is_field(field, F_hasAggs, F_hasTargetSRFs, F_hasDistinctOn));
        int64_t offset = 1;
        if (node_is_field(field, F_limitOffset) &&
            constant_integer(scope->verifier, node_argument(field, 0), &offset) && offset == 0 &&
            node_number(field, F_funcformat) == COERCE_IMPLICIT_CAST)
            continue;
        if (is_clause &&
            !node_is_field(field, F_rtable, F_rteperminfos, F_jointree, F_targetList) &&
            !field_is_listed(field->field, clauses))
            return false;
    }
    return node_number(scope->query, F_commandType) == CMD_SELECT;
}

static bool is_null_test(const struct node *node, int64_t kind)
{
    return node_is(node, T_NULLTEST) && node_number(node, F_nulltesttype) == kind;
}

/* A subquery without a row would give a null, and leave its checks out. */
static bool gives_a_row(const struct scope *scope)
{
    const struct node *where = outline_where(scope);
    const struct node *item =
        node_first(node_field(node_field(scope->query, F_jointree), F_fromlist));
    bool is_left_join = node_number(item, F_jointype) == JOIN_LEFT;
    struct scan *scan =
        scope_scan(scope, node_number(is_left_join ? node_field(item, F_larg) : item, F_rtindex));
    return outline_has_only(scope, F_NONE) &&
           (!where || (is_null_test(where, IS_NOT_NULL) &&
                       is_null_test(node_field(where, F_arg), IS_NULL))) &&
           (!item || (scan && !item->next && node_number(scan->rte, F_rtekind) == RTE_SUBQUERY &&
                      gives_a_row(outline_scan(scan))));
}

bool is_false(const struct verifier *verifier, const struct node *node)
{
    const struct node *datum = constant_datum(verifier, node);
    return datum && datum->length && node_number(node, F_consttype) == TYPE_BOOL && !datum->text[0];
}

struct node *stored_tree(const struct verifier *verifier, const char *text)
{
    const char *problem;
    return text ? tree_read(verifier->arena, text, strlen(text), &problem) : NULL;
}

static bool is_any_column(struct likeness *likeness, const struct node *left,
                          const struct node *right)
{
    (void)likeness, (void)left, (void)right;
    return true;
}

bool is_like_stored(const struct verifier *verifier, const struct node *node,
                    const struct node *tree)
{
    return nodes_are_alike(&(struct likeness){verifier, .same_column = is_any_column}, node, tree);
}

struct term term_unwrapped(struct term term)
{
    if (node_number(term.node, F_subLinkType) != EXPR_SUBLINK)
        return term;
    struct scope *inner = outline_sublink(term.scope, term.node);
    if (inner->scans.count || outline_where(inner) || !outline_has_only(inner, F_NONE))
        return term;
    return (struct term){inner,
                         node_field(node_first(node_field(inner->query, F_targetList)), F_expr)};
}

bool term_is_column(struct term term, const struct scan *scan, int64_t number)
{
    return scan && scope_scan_of(term.scope, term.node, 0) == scan &&
           node_number(term.node, F_varattno) == number;
}

/* What a subquery's column is, for each of its rows; or no node. */
static struct term column_of(struct scope *inner, int64_t number)
{
    bool is_plain = node_number(inner->query, F_commandType) == CMD_SELECT && number > 0 &&
                    !node_field(inner->query, F_setOperations) &&
                    !node_field(inner->query, F_groupingSets);
    const struct node *target = node_item(node_field(inner->query, F_targetList), number - 1);
    return (struct term){inner, is_plain ? node_field(target, F_expr) : NULL};
}

/* The planner may put a subquery's expression in the place of each reference to its column. */
static bool is_computed_once(struct term var)
{
    struct scan *scan = scope_scan_of(var.scope, var.node, 0);
    int64_t number = node_number(var.node, F_varattno);
    if (!scan)
        return false;
    const struct node *joined = node_field(scan->rte, F_joinaliasvars);
    if (joined)
        return number > 0 &&
               term_is_repeatable((struct term){scan->scope, node_item(joined, number - 1)});
    struct scope *inner = outline_scan(scan);
    if (!inner->query || inner->is_materialized || query_is_fenced(inner->query))
        return node_count(node_field(scan->rte, F_values_lists)) != 1;
    struct term column = column_of(inner, number);
    return node_is(column.node, T_CONST) || is_computed_once(column);
}

bool term_is_repeatable(struct term term)
{
    const struct catalog *catalog = term.scope->verifier->catalog;
    if (node_is(term.node, T_VAR))
        return is_computed_once(term);
    FOR_EACH(child, term.node) {
        const struct function *function = node_is_field(child, F_funcid, F_opfuncid)
                                              ? catalog_function_by_id(catalog, token_number(child))
                                              : NULL;
        if ((function && (function->volatility == 'v' || function->returns_set)) ||
            !term_is_repeatable((struct term){term.scope, child}))
            return false;
    }
    return term.node && !node_is(term.node, T_SUBLINK) && !node_is(term.node, T_SETTODEFAULT) &&
           node_number(term.node, F_paramkind) == 0;
}

/* The operand, if the node is a cast; then also the modifier that it applies, or -1. */
static struct node *cast_operand(const struct node *node, int64_t *typmod)
{
    int64_t format = node_number(node, F_funcformat);
    const struct node *datum = node_field(node_argument(node, 1), F_constvalue);
    int32_t given = -1;
    if (datum && datum->length >= sizeof given)
        memcpy(&given, datum->text, sizeof given);
    *typmod = node_field(node, F_resulttypmod) ? node_number(node, F_resulttypmod) : given;
    if (format == COERCE_EXPLICIT_CAST || format == COERCE_IMPLICIT_CAST)
        return node_argument(node, 0);
    return node_is(node, T_RELABELTYPE) || node_is(node, T_COERCEVIAIO) ||
                   node_is(node, T_COERCETODOMAIN) || node_is(node, T_ARRAYCOERCEEXPR)
               ? node_field(node, F_arg)
               : NULL;
}

/* Only those that storing it would make anyway. */
struct node *without_casts_to(const struct catalog *catalog, const struct column *column,
                              struct node *node)
{
    int64_t typmod;
    struct node *operand = cast_operand(node, &typmod);
    bool is_own = node_type(node) == column->type && (typmod < 0 || typmod == column->typmod);
    for (const struct type *domain = catalog_type_by_id(catalog, column->type);
         domain && domain->kind == 'd'; domain = catalog_type_by_id(catalog, domain->base))
        is_own |= node_type(node) == domain->base && (typmod < 0 || typmod == domain->base_typmod);
    if (node_is(node, T_COLLATEEXPR))
        return without_casts_to(catalog, column, node_field(node, F_arg));
    return operand && is_own ? without_casts_to(catalog, column, operand) : node;
}

/* Whether it has the column's type and modifier, so that storing it changes nothing. */
static bool fits(const struct column *column, const struct node *node)
{
    int64_t typmod;
    cast_operand(node, &typmod);
    FOR_EACH(field, node) {
        if (node_is_field(field, F_vartypmod, F_consttypmod, F_reftypmod, F_typmod))
            typmod = token_number(field);
    }
    return node_type(node) == column->type && (column->typmod < 0 || typmod == column->typmod);
}

/* In `CASE WHEN <test> THEN <value> WHEN <an error> THEN NULL END`, the first WHEN; or NULL. */
static const struct node *check_in(const struct verifier *verifier, const struct node *node)
{
    return node_is(node, T_CASEEXPR) && !node_field(node, F_arg) &&
                   is_failure(verifier, node_field(node_argument(node, 1), F_expr))
               ? node_argument(node, 0)
               : NULL;
}

struct trace {
    const struct column *column;
    struct row *row;     /* that takes the checks on the way, or NULL */
    bool follows_checks; /* and sublinks */
    bool has_been_cast;  /* to the column's type, or has had it */
};

/* In a fenced query's column it runs once, so each reference to it meets the same scans. */
static struct scope *traced_sublink(struct term sublink)
{
    struct scope *scope = sublink.scope;
    for (size_t i = 0; i < scope->sublinks.count; i++) {
        if (scope->sublinks.items[i]->query == node_field(sublink.node, F_subselect))
            return scope->sublinks.items[i];
    }
    struct scope *inner = outline_sublink(scope, sublink.node);
    if (query_is_fenced(scope->query))
        LIST_ADD(scope->verifier->arena, scope->sublinks, inner);
    return inner;
}

static struct value trace_value(struct trace *trace, struct term term);

/* An outer join could put a null in the place of a subquery's column, and so skip its checks. */
static struct value trace_column(struct trace *trace, struct term var)
{
    struct scan *scan = scope_scan_of(var.scope, var.node, 0);
    struct value value = {.scan = scan, .number = node_number(var.node, F_varattno), .origin = var};
    if (!scan)
        return value;
    struct term column = column_of(outline_scan(scan), value.number);
    if (column.node && (scan == outline_sole_scan(scan->scope))) {
        trace->follows_checks = true;
        struct value inner = trace_value(trace, column);
        if (inner.kind != VALUE_UNKNOWN)
            return inner;
        value.origin = inner.origin;
    }
    value.kind = is_computed_once(var) ? VALUE_COLUMN : VALUE_UNKNOWN;
    return value;
}

static struct value trace_value(struct trace *trace, struct term term)
{
    struct verifier *verifier = term.scope->verifier;
    const struct node *check = check_in(verifier, term.node);
    int64_t typmod;
    struct node *operand = cast_operand(term.node, &typmod);
    trace->has_been_cast |= fits(trace->column, term.node);
    struct node *bare = without_casts_to(verifier->catalog, trace->column, term.node);
    if (bare != term.node)
        return trace_value(
            trace, (struct term){term.scope, operand ? operand : node_field(term.node, F_arg)});
    /* A copy may be made a text, to be compared as its parent is, or to shed its collation. */
    if (calls_built_in(verifier, term.node, "textin") &&
        calls_built_in(verifier, node_argument(term.node, 0), "textout")) {
        trace->has_been_cast = false;
        return trace_value(
            trace, (struct term){term.scope, node_argument(node_argument(term.node, 0), 0)});
    }
    if (operand && !trace->has_been_cast && node_type(term.node) == TYPE_TEXT)
        return trace_value(trace, (struct term){term.scope, operand});
    if (check && trace->follows_checks) {
        if (trace->row)
            LIST_ADD(verifier->arena, trace->row->checked,
                     (struct term){term.scope, node_field(check, F_expr)});
        return trace_value(trace, (struct term){term.scope, node_field(check, F_result)});
    }
    if (node_number(term.node, F_subLinkType) == EXPR_SUBLINK && trace->follows_checks) {
        struct scope *inner = traced_sublink(term);
        if (gives_a_row(inner))
            return trace_value(trace, column_of(inner, 1));
    }
    if (node_is(term.node, T_VAR))
        return trace_column(trace, term);
    if (node_is(term.node, T_SETTODEFAULT))
        return (struct value){.kind = VALUE_DEFAULT};
    return (struct value){term_is_repeatable(term) ? VALUE_EXPRESSION : VALUE_UNKNOWN,
                          .origin = term};
}

struct value value_of_copy(struct term copy, const struct column *column)
{
    struct trace trace = {.column = column};
    struct value value = trace_value(&trace, copy);
    return trace.has_been_cast ? value : (struct value){.kind = VALUE_UNKNOWN};
}

/* Two scans of one WITH query have the same outline only where a check covers all of its rows. */
static bool are_same_scan(const struct scan *left, const struct scan *right)
{
    return left && right && (left == right || (left->outline && left->outline == right->outline));
}

static bool is_same_column(struct likeness *likeness, const struct node *left,
                           const struct node *right)
{
    struct scope *const *scopes = likeness->context;
    return are_same_scan(scope_scan_of(scopes[0], left, 0), scope_scan_of(scopes[1], right, 0)) &&
           node_number(left, F_varattno) == node_number(right, F_varattno);
}

bool value_has_copy(const struct value *value, const struct column *column, struct term copy)
{
    if (value->needs_no_cast && term_is_column(copy, value->scan, value->number))
        return true;
    /* With a cast or a collation, it would be compared otherwise than it was made distinct. */
    if (value->needs_no_cast && !value->scan->relation)
        return false;
    struct value other = value_of_copy(copy, column);
    if (value_is_null(value, column))
        return other.kind == VALUE_EXPRESSION && constant_is_null(other.origin.node);
    if (value->kind != other.kind)
        return false;
    if (value->kind == VALUE_COLUMN)
        return are_same_scan(value->scan, other.scan) && value->number == other.number;
    struct scope *scopes[] = {value->origin.scope, other.origin.scope};
    struct likeness likeness = {copy.scope->verifier, is_same_column, scopes, .in_one_text = true};
    return value->kind == VALUE_EXPRESSION &&
           nodes_are_alike(&likeness, value->origin.node, other.origin.node);
}

bool value_is_null(const struct value *value, const struct column *column)
{
    return value->kind == VALUE_DEFAULT
               ? !column->default_sql
               : value->kind == VALUE_EXPRESSION && constant_is_null(value->origin.node);
}

const struct value *row_value(const struct store *store, const struct row *row,
                              const struct column *column)
{
    const struct column *own = relation_column(store->table, column->name);
    return own ? &row->values[own - store->table->columns] : NULL;
}

/* For SET (a, b) = (SELECT ...), whose columns are parameters, and whose query comes last. */
static struct term assigned_column(const struct store *store, const struct node *targets,
                                   struct term term, const struct column *column,
                                   struct scope **queries)
{
    const struct node *parameter =
        without_casts_to(store->scope->verifier->catalog, column, term.node);
    int64_t id = node_number(parameter, F_paramid);
    size_t index = 0;
    FOR_EACH(target, node_number(parameter, F_paramkind) == PARAM_MULTIEXPR ? targets : NULL) {
        const struct node *link = node_field(target, F_expr);
        if (node_number(link, F_subLinkId) == id >> 16) {
            queries[index] = queries[index] ? queries[index] : outline_sublink(store->scope, link);
            return gives_a_row(queries[index]) ? column_of(queries[index], id & 0xFFFF) : term;
        }
        index++;
    }
    return term;
}

static void read_row(struct store *store, const struct node *targets, const struct node *values)
{
    struct arena *arena = store->scope->verifier->arena;
    const struct relation *table = store->table;
    struct row row = {.values = arena_alloc(arena, table->column_count + 1, sizeof *row.values)};
    struct scope **queries =
        store->updates ? arena_alloc(arena, node_count(targets) + 1, sizeof *queries) : NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        const struct node *target = node_first(targets);
        while (target &&
               (node_number(target, F_resno) != column->number || node_number(target, F_resjunk)))
            target = target->next;
        struct term term = {store->scope, node_field(target, F_expr)};
        if (values && node_is(term.node, T_VAR))
            term.node = node_item(values, node_number(term.node, F_varattno) - 1);
        if (queries)
            term = assigned_column(store, targets, term, column, queries);
        struct trace trace = {column, &row, true, true};
        if (column->generated)
            row.values[i].kind = VALUE_UNKNOWN;
        else if (!target && store->updates)
            row.values[i] =
                (struct value){VALUE_COLUMN, store->target, column->number, .needs_no_cast = true};
        else if (!target || (column->identity && store->redraws_identities))
            row.values[i].kind = VALUE_DEFAULT;
        else
            row.values[i] = trace_value(&trace, term);
        row.values[i].kind = trace.has_been_cast ? row.values[i].kind : VALUE_UNKNOWN;
        /* A generated column changes with whatever it is computed from. */
        row.values[i].is_assigned = target || !store->updates || column->generated;
    }
    LIST_ADD(arena, store->rows, row);
}

void values_read(struct store *store, const struct node *owner, enum field list)
{
    struct scan *from =
        store->updates || owner != store->scope->query ? NULL : outline_sole_scan(store->scope);
    const struct node *rows = from ? node_field(from->rte, F_values_lists) : NULL;
    store->source = from && !rows ? outline_scan(from) : NULL;
    store->redraws_identities = node_number(owner, F_override) == OVERRIDING_USER_VALUE;
    FOR_EACH(values, rows)
        read_row(store, node_field(owner, list), values);
    if (!rows)
        read_row(store, node_field(owner, list), NULL);
}
