/*
 * Guarantees that a condition which is taken for a table's predicate is false or null for each of
 * its hidden rows. Assumes that the walk confirms the filter of every parent that one looks up.
 *
 * The operator counts as much as its operands, and so does the shape of the subquery:
 *
 *     WHERE tenant::citext = 'acme'
 *     WHERE EXISTS (SELECT count(*) FROM orders p WHERE p.id = i.order_id AND p.tenant_id = 7)
 *
 * The first lets ACME's rows through, and the second everyone's.
 */
#include "verify/filters.h"

#include <string.h>

#include "policy/ownership.h"
#include "verify/constants.h"
#include "verify/policy.h"
#include "verify/writes_values.h"

/* The scan that a condition is a test of, or NULL; and whether it admits no shared row. */
struct subject {
    struct scan *scan;
    bool is_writable;
};

static bool is_built_in_equality(const struct operator_entry *entry)
{
    return entry && entry->id < FIRST_USER_OID && strcmp(entry->name, "=") == 0;
}

/* What the server adds to make an operand fit: it keeps the value, unlike a written cast. */
struct node *without_implicit_casts(struct node *node)
{
    while (node_number(node, F_relabelformat) == COERCE_IMPLICIT_CAST ||
           (node_number(node, F_funcformat) == COERCE_IMPLICIT_CAST &&
            node_number(node, F_funcid) < FIRST_USER_OID))
        node = node_is(node, T_FUNCEXPR) ? node_argument(node, 0) : node_field(node, F_arg);
    return node;
}

static bool is_column(const struct node *var, const struct column *column)
{
    return node_is(var, T_VAR) && node_number(var, F_varattno) == column->number;
}

/* `7` or `(SELECT 7)`. Anything more could make the filter dearer than a condition that fails. */
static bool is_tenant(struct scope *scope, struct node *node)
{
    struct term term = term_unwrapped((struct term){scope, without_implicit_casts(node)});
    return constant_is_tenant(scope->verifier, term.node);
}

static bool lists_tenants(struct scope *scope, struct node *array)
{
    FOR_EACH(element, node_field(array, F_elements)) {
        if (!is_tenant(scope, element))
            return false;
    }
    return node_field(array, F_elements) && scope->verifier->request->tenant_count > 1;
}

static struct scan *subject_by_column(struct scope *scope, struct node *condition)
{
    const struct verifier *verifier = scope->verifier;
    struct node *var = without_implicit_casts(node_argument(condition, 0));
    struct scan *scan = scope_scan_of(scope, var, 0);
    const struct column *column =
        scan && scan->relation ? ownership_tenant_column(scan->relation) : NULL;
    const struct operator_entry *equals =
        catalog_operator_by_id(verifier->catalog, node_number(condition, F_opno));
    if (!column || !is_column(var, column) || !is_built_in_equality(equals) ||
        node_number(condition, F_inputcollid) != node_number(var, F_varcollid))
        return NULL;
    oid type = catalog_base_type(verifier->catalog, column->type);
    struct node *tenants = node_argument(condition, 1);
    bool is_list = node_is(condition, T_SCALARARRAYOPEXPR);
    if (equals->left != (type == TYPE_VARCHAR ? TYPE_TEXT : type) ||
        !(is_list ? lists_tenants : is_tenant)(scope, tenants))
        return NULL;
    var->marks |= MARK_POLICY;
    return scan;
}

bool filter_is_key_operator(const struct verifier *verifier, const struct node *node,
                            const struct foreign_key *key, size_t position)
{
    oid id = node_number(node, F_opno);
    return id == key->operators[position] ||
           is_built_in_equality(catalog_operator_by_id(verifier->catalog, id));
}

static bool compares_key(const struct verifier *verifier, struct node *condition,
                         const struct foreign_key *key, size_t position, struct node *sides[2])
{
    for (size_t i = 0; i < 2; i++)
        sides[i] = without_implicit_casts(node_argument(condition, i));
    return node_is(condition, T_OPEXPR) &&
           filter_is_key_operator(verifier, condition, key, position) &&
           is_column(sides[0], key->parent_columns[position]);
}

static unsigned serial_mark(const struct scan *child, const struct foreign_key *key)
{
    return key_is_serial(key) && !child->relation->ownership->conditions ? MARK_SERIAL_KEY : 0;
}

/*
 * Whether the conditions tie each column of the child's key to the parent. That is `parent`, or
 * when it is NULL the only table of the subquery, one below `scope`, that holds the conditions.
 */
static bool ties_key(struct scope *scope, struct conjuncts conditions,
                     const struct foreign_key *key, const struct scan *child,
                     const struct scan *parent, unsigned columns_mark)
{
    size_t tied = 0;
    for (size_t i = 0; tied < key->column_count && i < conditions.count;) {
        struct node *sides[2];
        if (compares_key(scope->verifier, conditions.items[i], key, tied, sides) &&
            (parent ? scope_scan_of(scope, sides[0], 0) == parent
                    : node_number(sides[0], F_varlevelsup) == 0) &&
            scope_scan_of(scope, sides[1], !parent) == child &&
            is_column(sides[1], key->columns[tied])) {
            conditions.items[i]->marks |= MARK_TOTAL;
            sides[0]->marks |= columns_mark;
            sides[1]->marks |= columns_mark;
            tied++;
            i = 0;
        } else {
            i++;
        }
    }
    return tied == key->column_count;
}

/* A key points into a table itself. An inheritance child may hold that key for another tenant. */
bool filter_scans_parent(const struct node *rte, const struct foreign_key *key)
{
    return key && node_number(rte, F_rtekind) == RTE_RELATION &&
           node_number(rte, F_relid) == key->parent->id &&
           (key->role == KEY_BACKWARDS ||
            (key->parent->ownership && (key->parent->kind == 'p' || !key->parent->children.count ||
                                        !node_number(rte, F_inh))));
}

static const struct ownership *ownership_of(const struct scan *scan)
{
    return scan && scan->relation ? scan->relation->ownership : NULL;
}

static struct node *child_side(struct node *condition)
{
    return without_implicit_casts(node_argument(condition, 1));
}

static struct subject subject_of(struct scope *scope, struct node *condition);

bool filter_finds_writable(struct scope *lookup)
{
    const struct scan *scan = scope_scan(lookup, 1);
    struct conjuncts tests = node_conjuncts(lookup->verifier->arena, outline_where(lookup));
    bool finds = !ownership_shares_rows(scan->relation);
    for (size_t i = 0; !finds && i < tests.count; i++) {
        struct subject subject = subject_of(lookup, tests.items[i]);
        finds = subject.scan == scan && subject.is_writable;
    }
    return finds;
}

/* With more than the key and the parent's filter, which may come twice, it could test the key. */
static bool is_bare_lookup(struct scope *scope, const struct node *sublink,
                           struct conjuncts conditions, const struct foreign_key *key)
{
    size_t filters = conditions.count - key->column_count;
    if (node_field(node_field(sublink, F_subselect), F_targetList))
        return false;
    if (filters != 2)
        return filters == 1;
    struct scope *lookup = outline_sublink(scope, sublink);
    for (size_t i = key->column_count; i < conditions.count; i++)
        filters -= subject_of(lookup, conditions.items[i]).scan == scope_scan(lookup, 1);
    return !filters;
}

static struct subject subject_through_key(struct scope *scope, const struct node *sublink)
{
    const struct node *query = node_field(sublink, F_subselect);
    const struct node *tables = node_field(query, F_rtable);
    if (node_count(tables) != 1 || node_number(query, F_hasAggs) ||
        node_field(query, F_havingQual) || node_field(query, F_groupingSets))
        return (struct subject){0};
    struct conjuncts conditions =
        node_conjuncts(scope->verifier->arena, node_field(node_field(query, F_jointree), F_quals));
    for (size_t i = 0; i < conditions.count; i++) {
        struct scan *child = scope_scan_of(scope, child_side(conditions.items[i]), 1);
        for (size_t n = 0; ownership_of(child) && n < ownership_of(child)->links.count; n++) {
            const struct foreign_key *key = ownership_of(child)->links.items[n];
            if (filter_scans_parent(tables->first, key) &&
                ties_key(scope, conditions, key, child, NULL,
                         is_bare_lookup(scope, sublink, conditions, key)
                             ? MARK_POLICY | serial_mark(child, key)
                             : 0))
                return (struct subject){child,
                                        key->role == KEY_POINTS &&
                                            filter_finds_writable(outline_sublink(scope, sublink))};
        }
    }
    return (struct subject){0};
}

/* Whose the row is, before `visible_when`. An OR has an arm for each referrer, or `shared_when`. */
static struct subject subject_by_owner(struct scope *scope, struct node *test)
{
    if (node_is(test, T_SUBLINK) && node_number(test, F_subLinkType) == EXISTS_SUBLINK)
        return subject_through_key(scope, test);
    if (node_is(test, T_OPEXPR) || node_is(test, T_SCALARARRAYOPEXPR))
        return (struct subject){subject_by_column(scope, test), true};
    if (node_is(test, T_NULLTEST)) { /* any test would do for a shared table */
        struct node *var = node_field(node_field(test, F_arg), F_arg);
        struct scan *scan = scope_scan_of(scope, var, 0);
        if (!ownership_of(scan) || ownership_of(scan)->kind != OWNED_BY_ALL ||
            !node_is(node_field(test, F_arg), T_NULLTEST) ||
            node_number(test, F_nulltesttype) != IS_NOT_NULL)
            return (struct subject){0};
        var->marks |= MARK_POLICY;
        return (struct subject){scan, false};
    }
    struct node *arm = node_is_connective(test, "or") ? node_argument(test, 0) : NULL;
    struct scan *scan = arm ? subject_by_owner(scope, arm).scan : NULL;
    if (!scan || ownership_of(scan)->is_cheap)
        return (struct subject){0};
    while ((arm = arm->next) &&
           (subject_by_owner(scope, arm).scan == scan ||
            policy_matches_on(scope, arm, ownership_of(scan)->shared_when, scan)))
        continue;
    return (struct subject){arm ? NULL : scan, false};
}

bool filter_tests_owner(struct scope *scope, struct node *condition)
{
    return subject_by_owner(scope, condition).scan != NULL;
}

/* One that can fail must stand in `CASE WHEN <the owner's test> THEN ... END`. */
static bool is_visible_when(struct scope *scope, struct node *test, const struct scan *scan)
{
    const struct policy_expression *condition = ownership_of(scan)->visible_when;
    if (condition->is_plain)
        return policy_matches_on(scope, test, condition, scan);
    const struct node *when = node_is(test, T_CASEEXPR) ? node_argument(test, 0) : NULL;
    return when && !when->next && !node_field(test, F_arg) &&
           constant_is_null(node_field(test, F_defresult)) &&
           subject_by_owner(scope, node_field(when, F_expr)).scan == scan &&
           policy_matches_on(scope, node_field(when, F_result), condition, scan);
}

/* `<owner>`, or `<owner> [AND <shared_when> IS NOT TRUE] [AND <visible_when>] OR false`. */
static struct subject subject_of(struct scope *scope, struct node *condition)
{
    if (node_is(condition, T_BOOLEANTEST) && node_number(condition, F_booltesttype) == IS_TRUE)
        condition = node_field(condition, F_arg);
    const struct node *all = node_argument(condition, 0);
    bool is_joint = node_is_connective(condition, "or") && node_is_connective(all, "and") &&
                    is_false(scope->verifier, all->next) && !all->next->next;
    struct node *test = is_joint ? node_argument(all, 0) : condition;
    struct subject subject = subject_by_owner(scope, test);
    const struct ownership *ownership = ownership_of(subject.scan);
    if (!ownership)
        return subject;
    test = is_joint ? test->next : NULL;
    if (test && node_number(test, F_booltesttype) == IS_NOT_TRUE &&
        policy_matches_on(scope, node_field(test, F_arg), ownership->shared_when, subject.scan))
        test = test->next;
    else
        subject.is_writable &= !ownership->shared_when;
    bool holds = ownership->visible_when
                     ? test && !test->next && is_visible_when(scope, test, subject.scan)
                     : !test;
    return holds ? subject : (struct subject){0};
}

/* FOR KEY SHARE is the lock that any key into the row takes. */
static bool must_be_writable(const struct scan *scan)
{
    const struct node *query = scan->scope->query;
    bool must = scope_scan(scan->scope, node_number(query, F_resultRelation)) == scan;
    FOR_EACH(lock, node_field(query, F_rowMarks))
        must |= scope_scan(scan->scope, node_number(lock, F_rti)) == scan &&
                node_number(lock, F_strength) != LOCK_KEY_SHARE;
    return must;
}

struct scan *filter_subject(struct scope *scope, struct node *condition)
{
    struct subject subject = subject_of(scope, condition);
    return subject.scan && (subject.is_writable || !must_be_writable(subject.scan)) ? subject.scan
                                                                                    : NULL;
}

struct scan *filter_joined_child(struct scope *scope, struct node *condition,
                                 const struct scans *governed)
{
    bool selects = node_number(scope->query, F_commandType) == CMD_SELECT;
    for (size_t i = 0; selects && node_is(condition, T_OPEXPR) && i < 2; i++) {
        struct node *own = without_implicit_casts(node_argument(condition, i));
        struct node *other = without_implicit_casts(node_argument(condition, 1 - i));
        struct scan *child = scope_scan_of(scope, own, 0);
        const struct scan *parent = scope_scan_of(scope, other, 0);
        const struct ownership *ownership = ownership_of(child);
        const struct foreign_key *key = ownership ? ownership->parent_key : NULL;
        if (key && ownership->follows_join && scans_have(governed, child) && parent &&
            parent->scope == scope && parent->hides_rows && !(parent->rte->marks & MARK_ALL_ROWS) &&
            filter_scans_parent(parent->rte, key) && is_column(own, key->columns[0]) &&
            is_column(other, key->parent_columns[0]) &&
            filter_is_key_operator(scope->verifier, condition, key, 0)) {
            own->marks |= serial_mark(child, key);
            other->marks |= serial_mark(child, key);
            return child;
        }
    }
    return NULL;
}

/* The planner may make a join of a bare EXISTS, and put it after other joins. */
bool filter_stays_on_scan(const struct node *condition)
{
    return !node_is(condition, T_SUBLINK);
}

/* Of `tenant_id = (SELECT 7) AND tenant_id = f()` the planner tests only the second at the scan. */
bool filter_is_fixed(const struct node *condition)
{
    return !node_is(condition, T_OPEXPR) ||
           node_is(without_implicit_casts(node_argument(condition, 1)), T_CONST);
}

/* `t.tableoid IS NULL OR <t's predicate>`, or the predicate alone. */
static const struct scan *guarded_scan(struct scope *scope, struct node *condition)
{
    const struct node *test = node_argument(condition, 0);
    const struct node *var = node_field(test, F_arg);
    if (!node_is_connective(condition, "or") || !node_is(var, T_VAR))
        return filter_subject(scope, condition);
    const struct scan *scan = filter_subject(scope, node_argument(condition, 1));
    bool is_made_up = node_is(test, T_NULLTEST) && node_number(test, F_nulltesttype) == IS_NULL &&
                      scope_scan_of(scope, var, 0) == scan &&
                      node_number(var, F_varattno) == TABLEOID_COLUMN;
    return is_made_up && !node_argument(condition, 2) ? scan : NULL;
}

const struct scans *filter_guarded_scans(struct scope *scope, struct node *test)
{
    struct arena *arena = scope->verifier->arena;
    struct conjuncts conditions = node_conjuncts(arena, test);
    const struct scans *guarded = NULL;
    for (size_t i = 0; i < conditions.count; i++) {
        const struct scan *scan = guarded_scan(scope, conditions.items[i]);
        guarded = scan ? scans_add(arena, guarded, scan) : guarded;
    }
    /* A child that is tied to a visible parent is visible, and may be a parent in turn. */
    for (const struct scans *before = NULL; before != guarded;) {
        before = guarded;
        for (size_t i = 0; i < conditions.count; i++) {
            struct node *parent_side =
                without_implicit_casts(node_argument(conditions.items[i], 0));
            const struct scan *parent = scope_scan_of(scope, parent_side, 0);
            const struct scan *child = scope_scan_of(scope, child_side(conditions.items[i]), 0);
            const struct ownership *own = ownership_of(child);
            if (scans_have(guarded, parent) && own && !own->visible_when &&
                filter_scans_parent(parent->rte, own->parent_key) &&
                ties_key(scope, conditions, own->parent_key, child, parent, 0))
                guarded = scans_add(arena, guarded, child);
        }
    }
    return guarded;
}
