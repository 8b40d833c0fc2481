/*
 * Guarantees that a key which passes points to no row, or to one that is the tenant's and stays so:
 * a stored row that is locked, or one that the statement writes. Assumes that the walk confirms the
 * filter of each stored row that is looked up, and the checks of each other write.
 *
 *     EXISTS (SELECT FROM customers WHERE id = 3 AND tenant_id = 7)
 *
 * is not enough. It reads a snapshot, since which another tenant may have come to hold customer 3.
 */
#include "verify/writes_parents.h"

#include <string.h>

#include "plan/deferred_keys.h"
#include "policy/implied_keys.h"
#include "policy/key_safety.h"
#include "policy/ownership.h"
#include "verify/constants.h"
#include "verify/filters.h"
#include "verify/policy.h"
#include "verify/walk.h"
#include "verify/writes_effects.h"

/* That these values may be stored in the key. */
struct claim {
    const struct store *store;
    const struct foreign_key *key;
    struct value values[MAX_KEY_COLUMNS];
    bool needs_parent;   /* even for a null, or the value that the row has now */
    bool has_tried_lock; /* in an earlier arm of the same OR */
};

/* Rows of copied values: a VALUES list, or a select list that stands for each row of the source. */
struct copies {
    struct scope *scope;
    const struct node *row; /* NULL after the last */
    bool is_list;
};

static struct claim claim_of(const struct store *store, const struct foreign_key *key,
                             const struct row *row, const struct column *const *columns)
{
    struct claim claim = {store, .key = key};
    for (size_t i = 0; i < key->column_count; i++) {
        const struct value *value = row_value(store, row, columns[i]);
        claim.values[i] = value ? *value : (struct value){.kind = VALUE_UNKNOWN};
    }
    return claim;
}

/* That the scan's columns, which are the key's own or else its first ones, may be stored. */
static struct claim claim_on(const struct claim *outer, const struct scan *scan)
{
    struct claim claim = {outer->store, outer->key, .needs_parent = outer->needs_parent};
    for (size_t i = 0; i < claim.key->column_count; i++) {
        const struct column *own =
            scan->relation ? relation_column(scan->relation, claim.key->columns[i]->name) : NULL;
        claim.values[i] = (struct value){VALUE_COLUMN, scan, own ? own->number : (int64_t)i + 1,
                                         .needs_no_cast = true};
    }
    return claim;
}

static bool points_into(const struct foreign_key *key, const struct relation *table)
{
    while (table && table != key->parent)
        table = partition_parent(table);
    return table != NULL;
}

static bool is_owning(const struct claim *claim)
{
    const struct foreign_key *owning = ownership_parent_key(claim->store->table);
    return owning && foreign_keys_match(owning, claim->key);
}

/* A null in the owning key would leave the row to no one, unless NOT NULL then rejects it. */
static bool takes_null(const struct claim *claim, size_t position)
{
    return !claim->needs_parent && claim->key->role != KEY_CONDITIONS &&
           (!is_owning(claim) || claim->key->columns[position]->not_null);
}

static bool is_sublink(const struct node *node, int64_t kind)
{
    return node_is(node, T_SUBLINK) && node_number(node, "subLinkType") == kind;
}

static struct scope *not_exists(struct scope *scope, const struct node *test)
{
    const struct node *link = node_is_connective(test, "not") ? node_argument(test, 0) : NULL;
    return outline_sublink(scope, is_sublink(link, EXISTS_SUBLINK) ? link : NULL);
}

/* `<left> = <value>`, as the constraint compares them. A range is hidden in `(SELECT <value>)`. */
static bool compares(const struct claim *claim, size_t position, struct term test,
                     const struct value *left, const struct column *left_column)
{
    const struct verifier *verifier = test.scope->verifier;
    const struct foreign_key *key = claim->key;
    struct term sides[2] = {{test.scope, without_implicit_casts(node_argument(test.node, 0))},
                            {test.scope, without_implicit_casts(node_argument(test.node, 1))}};
    /* Any two deterministic collations agree on what is equal. */
    int64_t collation = node_number(test.node, "inputcollid");
    bool collates = !verifier->catalog->has_loose_collations || collation < FIRST_USER_OID ||
                    collation == key->parent_columns[position]->collation ||
                    collation == left_column->collation;
    return node_is(test.node, T_OPEXPR) && collates &&
           filter_is_key_operator(verifier, test.node, key, position) &&
           term_is_column(sides[0], left->scan, left->number) &&
           value_has_copy(&claim->values[position], key->columns[position],
                          term_unwrapped(sides[1]));
}

/*
 * Whether the conditions tie each value to its column of the scan: the parent's, the key's own for
 * the target, or else the first ones. The walk leaves those comparisons alone.
 */
static bool ties(const struct claim *claim, struct term where, const struct scan *scan)
{
    const struct foreign_key *key = claim->key;
    struct conjuncts tests = node_conjuncts(where.scope->verifier->arena, where.node);
    struct claim left = claim_on(claim, scan);
    for (size_t i = 0; i < key->column_count; i++) {
        bool is_target = scan == claim->store->target;
        if (scan->relation && !is_target)
            left.values[i].number = key->parent_columns[i]->number;
        size_t n = 0;
        while (n < tests.count &&
               !compares(claim, i, (struct term){where.scope, tests.items[n]}, &left.values[i],
                         is_target ? key->columns[i] : key->parent_columns[i]))
            n++;
        if (n == tests.count)
            return false;
        tests.items[n]->marks |= MARK_COPY;
    }
    return true;
}

/* With no other condition, a lookup tells nothing of a parent that is out of reach. */
static void admit_parent(const struct scope *lookup, const struct foreign_key *key)
{
    struct scan *scan = outline_sole_scan(lookup);
    struct conjuncts tests = node_conjuncts(lookup->verifier->arena, outline_where(lookup));
    if (!scan || !key || tests.count != key->column_count + 1 ||
        node_count(node_field(lookup->query, "targetList")) > key->has_period ||
        !outline_has_only(lookup, "rowMarks"))
        return;
    scan->rte->marks |= MARK_PARENT;
    struct node *filter = tests.items[key->column_count];
    if (filter_subject(scan->scope, filter) == scan && node_is(filter, T_SUBLINK))
        admit_parent(outline_sublink(scan->scope, filter), ownership_parent_key(scan->relation));
}

static bool next_copy(struct copies *copies, const struct claim *claim,
                      const struct column *const *columns)
{
    for (size_t i = 0; copies->row && i < claim->key->column_count; i++) {
        struct node *item = node_item(copies->row, i);
        struct term copy = {copies->scope, copies->is_list ? item : node_field(item, "expr")};
        if (!value_has_copy(&claim->values[i], columns[i], copy))
            return false;
    }
    const struct node *row = copies->row;
    copies->row = row && copies->is_list ? row->next : NULL;
    return row != NULL;
}

static bool passes_columns(struct scope *query, const struct scan *scan, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct node *target = node_item(node_field(query->query, "targetList"), i);
        if (!term_is_column((struct term){query, node_field(target, "expr")}, scan, i + 1))
            return false;
    }
    return true;
}

/* A DISTINCT on citext would leave 'A' out for 'a', though a parent's text tells them apart. */
static bool groups_as_parent(const struct claim *claim, const struct node *clauses)
{
    size_t i = 0;
    FOR_EACH(clause, clauses) {
        if (i == claim->key->column_count)
            return false;
        oid type = catalog_base_type(claim->store->scope->verifier->catalog,
                                     claim->key->parent_columns[i++]->type);
        if (node_number(clause, "eqop") >= FIRST_USER_OID && type < FIRST_USER_OID)
            return false;
    }
    return true;
}

/* `VALUES ...`, or `SELECT DISTINCT ... FROM s` where the INSERT stores each row of that `s`. */
static struct copies copies_in(const struct claim *claim, struct scope *query)
{
    struct scan *scan = outline_sole_scan(query);
    struct scope *source = claim->store->source;
    struct scan *stored = source ? outline_sole_scan(source) : NULL;
    if (!scan || outline_where(query) || !outline_has_only(query, "distinctClause") ||
        !groups_as_parent(claim, node_field(query->query, "distinctClause")))
        return (struct copies){0};
    if (passes_columns(query, scan, claim->key->column_count) && !source)
        return (struct copies){query, node_first(node_field(scan->rte, "values_lists")), true};
    if (!stored || !outline_scan(stored)->is_materialized || outline_where(source) ||
        !outline_has_only(source, "cteList") || outline_scan(scan)->query != stored->outline->query)
        return (struct copies){0};
    scan->outline = stored->outline;
    return (struct copies){query, node_field(query->query, "targetList"), false};
}

static bool intercepts_rows(const struct relation *table)
{
    bool intercepts = table->has_before_insert_trigger || table->rules.count;
    for (size_t i = 0; table->kind == 'p' && i < table->children.count; i++)
        intercepts |= intercepts_rows(table->children.items[i]);
    return intercepts;
}

/* Whether the key of each proposed row is the tenant's, once the statement has succeeded. */
static bool stores_each_row(const struct store *store, const struct foreign_key *key)
{
    const struct node *conflict = node_field(store->scope->query, "onConflict");
    size_t named = 0;
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = relation_column(store->table, key->parent_columns[i]->name);
        const struct node *element = node_first(node_field(conflict, "arbiterElems"));
        while (element && column &&
               !term_is_column((struct term){store->scope, node_field(element, "expr")},
                               store->target, column->number))
            element = element->next;
        named += element != NULL;
    }
    return node_number(store->scope->query, "commandType") == CMD_INSERT && !store->updates &&
           key->role == KEY_POINTS && points_into(key, store->table) &&
           !intercepts_rows(store->table) && !key->has_period &&
           (!conflict || (node_field(conflict, "onConflictSet") && named == key->column_count));
}

/*
 * The keys of this INSERT's own rows, but for those that any tenant has stored. Looking for these
 * tells no more than the key's unique index is about to.
 */
static bool are_own_rows(const struct claim *claim, struct scope *query, struct scan *rows)
{
    const struct store *store = claim->store;
    const struct foreign_key *key = claim->key;
    struct scope *lookup = not_exists(query, outline_where(query));
    struct scan *stored = outline_sole_scan(lookup);
    struct claim own = claim_on(claim, rows);
    if (!stores_each_row(store, key) || !passes_columns(query, rows, key->column_count) ||
        !stored || !filter_scans_parent(stored->rte, key) || !outline_has_only(lookup, "") ||
        node_field(lookup->query, "targetList") ||
        node_conjuncts(query->verifier->arena, outline_where(lookup)).count != key->column_count ||
        !ties(&own, (struct term){lookup, outline_where(lookup)}, stored))
        return false;
    struct copies copies = copies_in(claim, outline_scan(rows));
    for (size_t i = 0; copies.row && i < store->rows.count; i++) {
        own = claim_of(store, key, &store->rows.items[i], key->parent_columns);
        next_copy(&copies, &own, key->parent_columns);
    }
    stored->rte->marks |= copies.scope && !copies.row ? MARK_ALL_ROWS : 0;
    return copies.scope && !copies.row;
}

/* The same for another INSERT of the statement, which the server always runs to its end. */
static bool are_rows_of(const struct claim *outer, struct scope *parent, struct node *insert,
                        struct scope *query, struct scan *rows)
{
    struct store store = {.scope = outline_query(query->verifier, parent, insert)};
    store.target = scope_scan(store.scope, node_number(insert, "resultRelation"));
    store.table = store.target ? store.target->relation : NULL;
    if (!store.table || !stores_each_row(&store, outer->key) ||
        intercepts_rows(outer->store->table))
        return false;
    values_read(&store, insert, "targetList");
    struct claim claim = *outer;
    claim.store = &store;
    return are_own_rows(&claim, query, rows);
}

static bool are_new_rows(const struct claim *claim, struct scope *query, struct scan *rows)
{
    struct scope *top = claim->store->scope->parent;
    bool holds = are_own_rows(claim, query, rows) ||
                 (top && are_rows_of(claim, top->parent, top->query, query, rows));
    FOR_EACH(cte, top ? node_field(top->query, "cteList") : NULL)
        holds = holds || are_rows_of(claim, top, node_field(cte, "ctequery"), query, rows);
    return holds;
}

/* An heir's row may have a key that is another tenant's in the table itself. */
static bool returns_column(struct scope *write, struct node *node, const struct column *column)
{
    const struct scan *target = scope_scan(write, node_number(write->query, "resultRelation"));
    const struct relation *table = target->relation;
    if (table->kind != 'p' && table->children.count && node_number(target->rte, "inh")) {
        const struct node *test = node_field(node_argument(node, 0), "expr");
        const struct node *id = constant_datum(write->verifier, node_argument(test, 1));
        if (!id || id->length < sizeof table->id ||
            memcmp(id->text, &table->id, sizeof table->id) != 0 ||
            node_number(test, "opno") != OID_EQUALS ||
            !term_is_column((struct term){write, node_argument(test, 0)}, target,
                            TABLEOID_COLUMN) ||
            node_argument(node, 1) || !constant_is_null(node_field(node, "defresult")))
            return false;
        node = without_implicit_casts(node_field(node_argument(node, 0), "result"));
    }
    column = relation_column(table, column->name);
    return column && term_is_column((struct term){write, node}, target, column->number);
}

/* Whether the query's first columns are the keys of rows that this statement writes. */
static bool are_written_parents(const struct claim *claim, struct scope *query)
{
    struct scan *rows = outline_sole_scan(query);
    if (!rows || !outline_has_only(query, ""))
        return false;
    struct scope *write = outline_scan(rows);
    const struct scan *target = scope_scan(write, node_number(write->query, "resultRelation"));
    if (!target)
        return are_new_rows(claim, query, rows);
    /* EXCEPT would take a null for the parent of a null. */
    const struct node *where = outline_where(query);
    bool holds = points_into(claim->key, target->relation) &&
                 node_number(where, "nulltesttype") == IS_NOT_NULL;
    for (size_t i = 0; holds && i < claim->key->column_count; i++) {
        struct node *var = node_field(node_item(node_field(query->query, "targetList"), i), "expr");
        int64_t number = node_number(var, "varattno");
        const struct node *returned =
            node_item(node_field(write->query, "returningList"), number - 1);
        holds = term_is_column((struct term){query, var}, rows, number) &&
                term_is_column((struct term){query, node_argument(node_field(where, "arg"), i)},
                               rows, number) &&
                returns_column(write, node_field(returned, "expr"), claim->key->parent_columns[i]);
    }
    return holds;
}

/* A row that the statement has changed cannot be locked, which a key into its own table meets. */
static bool finds_parents(struct claim *claim, struct scope *lookup)
{
    struct scan *scan = outline_sole_scan(lookup);
    /* ties() comes last, since it exempts from the walk whatever it compares. */
    if (!scan || !outline_has_only(lookup, "rowMarks") ||
        !(scan->relation ? filter_scans_parent(scan->rte, claim->key)
                         : are_written_parents(claim, outline_scan(scan))) ||
        !ties(claim, (struct term){lookup, outline_where(lookup)}, scan))
        return false;
    if (!scan->relation)
        return true;
    if (is_owning(claim) && !filter_finds_writable(lookup))
        return false;
    admit_parent(lookup, claim->key);
    bool locks = node_field(lookup->query, "rowMarks") != NULL;
    claim->has_tried_lock |= locks;
    return locks || (claim->has_tried_lock && !is_owning(claim) && claim->key->role == KEY_POINTS &&
                     points_into(claim->key, claim->store->table));
}

static struct scope *arm_of(const struct scope *query, const struct node *arm)
{
    struct scan *scan = scope_scan(query, node_number(arm, "rtindex"));
    return scan ? outline_scan(scan) : outline_query(query->verifier, NULL, NULL);
}

/* Under PERIOD: whether each row of the query, or of this arm of it, is a parent's period. */
static bool gives_periods(struct claim *claim, struct scope *query, const struct node *arm)
{
    arm = arm ? arm : node_field(query->query, "setOperations");
    if (node_is(arm, T_SETOPERATIONSTMT))
        return gives_periods(claim, query, node_field(arm, "larg")) &&
               gives_periods(claim, query, node_field(arm, "rarg"));
    if (arm)
        return gives_periods(claim, arm_of(query, arm), NULL);
    struct scan *scan = outline_sole_scan(query);
    size_t count = claim->key->column_count;
    if (!scan)
        return false;
    if (!outline_where(query))
        return passes_columns(query, scan, 1) && gives_periods(claim, outline_scan(scan), NULL);
    struct term period = {query,
                          node_field(node_first(node_field(query->query, "targetList")), "expr")};
    return term_is_column(period, scan,
                          scan->relation ? claim->key->parent_columns[count - 1]->number
                                         : (int64_t)count) &&
           finds_parents(claim, query);
}

/* `<period> <@ (SELECT range_agg(<period>) FROM <parents>)` */
static bool is_covered(struct claim *claim, struct term test)
{
    const struct verifier *verifier = test.scope->verifier;
    const struct operator_entry *entry =
        catalog_operator_by_id(verifier->catalog, node_number(test.node, "opno"));
    const struct node *link = node_argument(test.node, 1);
    struct scope *query = outline_sublink(test.scope, is_sublink(link, EXPR_SUBLINK) ? link : NULL);
    struct scan *periods = outline_sole_scan(query);
    const struct node *sum = node_field(node_first(node_field(query->query, "targetList")), "expr");
    size_t last = claim->key->column_count - 1;
    return entry && entry->id < FIRST_USER_OID && strcmp(entry->name, "<@") == 0 && periods &&
           calls_built_in(verifier, sum, "range_agg") &&
           term_is_column((struct term){query, node_field(node_argument(sum, 0), "expr")}, periods,
                          1) &&
           value_has_copy(&claim->values[last], claim->key->columns[last],
                          (struct term){test.scope, node_argument(test.node, 0)}) &&
           gives_periods(claim, outline_scan(periods), NULL);
}

/* `<value> IS NULL`, or `NULLIF(<value>, <the row's own>) IS NULL`. */
static bool is_null_or_kept(const struct claim *claim, struct term test)
{
    const struct foreign_key *key = claim->key;
    struct term value = {test.scope, node_field(test.node, "arg")};
    if (node_is(value.node, T_NULLIFEXPR) && claim->store->updates && key->column_count == 1) {
        struct term current = {test.scope, without_implicit_casts(node_argument(value.node, 1))};
        if (filter_is_key_operator(test.scope->verifier, value.node, key, 0) &&
            term_is_column(current, claim->store->target,
                           claim_on(claim, claim->store->target).values[0].number))
            value.node = without_implicit_casts(node_argument(value.node, 0));
    }
    for (size_t i = 0; i < key->column_count; i++) {
        if (takes_null(claim, i) && value_has_copy(&claim->values[i], key->columns[i], value))
            return node_number(test.node, "nulltesttype") == IS_NULL;
    }
    return false;
}

static bool is_default(const struct verifier *verifier, const struct value *value,
                       const struct column *column)
{
    struct node *tree = stored_tree(verifier, column->default_tree);
    return value->kind == VALUE_DEFAULT || !value->is_assigned ||
           is_like_stored(verifier, value->origin.node,
                          without_casts_to(verifier->catalog, column, tree));
}

struct new_row {
    const struct claim *claim;
    struct scope *scope;
};

static bool is_new_value(const void *context, struct node *var, const struct column *column)
{
    const struct new_row *row = context;
    size_t i = 0;
    while (row->claim->key->columns[i] != column)
        i++;
    return value_has_copy(&row->claim->values[i], column, (struct term){row->scope, var});
}

/* `EXISTS (SELECT FROM <copies> WHERE <shared_when> IS NOT TRUE AND <visible_when>)` */
static bool meets_conditions(const struct claim *claim, struct term test)
{
    const struct verifier *verifier = test.scope->verifier;
    const struct ownership *own = claim->store->table->ownership;
    struct new_row row = {claim, outline_sublink(test.scope, test.node)};
    const struct node *both = outline_where(row.scope);
    const struct node *unshared = node_argument(both, 0);
    return is_sublink(test.node, EXISTS_SUBLINK) && outline_has_only(row.scope, "") &&
           node_is_connective(both, "and") &&
           node_number(unshared, "booltesttype") == IS_NOT_TRUE &&
           (!own->shared_when || policy_matches(verifier, node_field(unshared, "arg"),
                                                own->shared_when, is_new_value, &row)) &&
           (!own->visible_when || policy_matches(verifier, node_argument(both, 1),
                                                 own->visible_when, is_new_value, &row));
}

static bool is_text(const struct verifier *verifier, const struct node *node, const char *text)
{
    const char *own = constant_text(verifier, node);
    return own && strcmp(own, text) == 0;
}

/* `starts_with(current_setting('transaction_isolation'), 'read')` */
static bool has_new_snapshot(const struct verifier *verifier, const struct node *test)
{
    const struct node *setting = node_argument(test, 0);
    return calls_built_in(verifier, test, "starts_with") &&
           calls_built_in(verifier, setting, "current_setting") &&
           is_text(verifier, node_argument(setting, 0), "transaction_isolation") &&
           is_text(verifier, node_argument(test, 1), "read");
}

/*
 * `NOT EXISTS (SELECT FROM <holder> WHERE <it has the value>) AND ...` for each holder. These see
 * only a snapshot, and through row security, which is enough for a value that no client chooses.
 */
static bool is_unheld(const struct claim *claim, struct term test)
{
    const struct verifier *verifier = test.scope->verifier;
    const struct column *column =
        relation_column(claim->store->table, claim->key->columns[0]->name);
    const struct node *part = node_argument(test.node, 0);
    for (size_t i = 0; i < claim->key->holders.count; i++, part = part->next) {
        struct claim held = *claim;
        held.key = claim->key->holders.items[i];
        struct scope *lookup = not_exists(test.scope, part);
        struct scan *scan = outline_sole_scan(lookup);
        if (!scan || scan->relation != held.key->parent || !node_number(scan->rte, "inh") ||
            node_field(scan->rte, "tablesample") || !outline_has_only(lookup, "") ||
            node_field(lookup->query, "targetList") || !node_is(outline_where(lookup), T_OPEXPR) ||
            !ties(&held, (struct term){lookup, outline_where(lookup)}, scan))
            return false;
        scan->rte->marks |= MARK_ALL_ROWS;
    }
    if (has_new_snapshot(verifier, part))
        return !key_has_unseen_holders(claim->key);
    return column && (is_default(verifier, &claim->values[0], column) ||
                      (column->identity &&
                       calls_built_in(verifier, claim->values[0].origin.node, "nextval")));
}

/* `textlike(set_config(<missed>, current_setting(<deferred>, true), true), '%<its label>%')` */
static bool leaves_check_to_proxy(const struct claim *claim, struct node *test)
{
    const struct verifier *verifier = claim->store->scope->verifier;
    const struct node *copy = node_argument(test, 0);
    const struct node *list = node_argument(copy, 1);
    bool holds = calls_built_in(verifier, copy, "set_config") && key_can_wait(claim->key) &&
                 calls_built_in(verifier, list, "current_setting") &&
                 is_text(verifier, node_argument(copy, 0), MISSED_KEYS) &&
                 is_text(verifier, node_argument(list, 0), DEFERRED_KEYS) &&
                 constant_datum(verifier, node_argument(copy, 2)) &&
                 constant_datum(verifier, node_argument(list, 1)) &&
                 is_text(verifier, node_argument(test, 1),
                         arena_printf(verifier->arena, "%%%s%%",
                                      deferred_key_label(verifier->arena, claim->key)));
    test->marks |= holds ? MARK_COPY : 0;
    return holds;
}

static bool proves(struct claim *claim, struct term test)
{
    const struct store *store = claim->store;
    if (node_is_connective(test.node, "or")) {
        FOR_EACH(arm, node_field(test.node, "args")) {
            if (!proves(claim, (struct term){test.scope, arm}))
                return false;
        }
        return true;
    }
    if (is_false(test.scope->verifier, test.node))
        return true;
    if (claim->key->role == KEY_CONDITIONS)
        return meets_conditions(claim, test);
    if (node_is(test.node, T_NULLTEST))
        return is_null_or_kept(claim, test);
    if (claim->key->role == KEY_UNHELD && node_is_connective(test.node, "and"))
        return is_unheld(claim, test);
    if (calls_built_in(test.scope->verifier, test.node, "textlike"))
        return leaves_check_to_proxy(claim, test.node);
    if (!claim->key->parent->ownership)
        return store->updates && ties(claim, test, store->target);
    if (claim->key->has_period)
        return is_covered(claim, test);
    return is_sublink(test.node, EXISTS_SUBLINK) &&
           finds_parents(claim, outline_sublink(test.scope, test.node));
}

/* `NOT EXISTS (SELECT FROM (<copies> EXCEPT <written parents>) k WHERE (<test>) IS NOT TRUE)` */
static struct copies tested_copies(const struct claim *outer, struct term test)
{
    struct scope *query = not_exists(test.scope, test.node);
    struct scan *rows = outline_sole_scan(query);
    const struct node *where = outline_where(query);
    if (!rows || rows->relation || !outline_has_only(query, "") ||
        node_number(where, "booltesttype") != IS_NOT_TRUE)
        return (struct copies){0};
    struct scope *set = outline_scan(rows);
    struct claim claim = claim_on(outer, rows);
    const struct node *arm = node_field(set->query, "setOperations");
    bool holds = outer->key->role == KEY_POINTS &&
                 proves(&claim, (struct term){query, node_field(where, "arg")}) &&
                 (!arm || outline_has_only(set, "setOperations"));
    for (; holds && node_is(arm, T_SETOPERATIONSTMT); arm = node_field(arm, "larg"))
        holds = node_number(arm, "op") == SETOP_EXCEPT &&
                groups_as_parent(outer, node_field(arm, "groupClauses")) &&
                are_written_parents(outer, arm_of(set, node_field(arm, "rarg")));
    return holds ? copies_in(outer, arm ? arm_of(set, arm) : set) : (struct copies){0};
}

/* It is left alone, points nowhere, or is the proposed row's key, which has had its own test. */
static bool needs_no_test(const struct claim *claim)
{
    const struct store *store = claim->store;
    const struct foreign_key *key = claim->key;
    const struct scan *excluded = scope_scan(
        store->scope, node_number(node_field(store->scope->query, "onConflict"), "exclRelIndex"));
    bool is_kept = true;
    bool is_proposed = excluded != NULL;
    bool has_defaults = key_is_sealed(key); /* which are the schema's choice */
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = relation_column(store->table, key->columns[i]->name);
        const struct value *value = &claim->values[i];
        if (column && takes_null(claim, i) && value_is_null(value, column))
            return true;
        is_kept &= !value->is_assigned;
        is_proposed &= column && value->kind == VALUE_COLUMN && value->scan == excluded &&
                       value->number == column->number;
        has_defaults = has_defaults && column && is_default(store->scope->verifier, value, column);
    }
    return is_kept || is_proposed || has_defaults;
}

/* One row may carry the test of itself and of later rows, whose copies are in the same order. */
bool parents_are_checked(const struct store *store, const struct foreign_key *key)
{
    struct copies tested = {0};
    for (size_t i = 0; i < store->rows.count; i++) {
        const struct row *row = &store->rows.items[i];
        struct claim claim = claim_of(store, key, row, key->columns);
        bool is_proved = false;
        for (size_t n = 0; n < row->checked.count; n++) {
            struct copies copies = tested_copies(&claim, row->checked.items[n]);
            struct copies first = copies;
            tested = next_copy(&first, &claim, key->columns) ? copies : tested;
            claim.has_tried_lock = false;
            is_proved |= proves(&claim, row->checked.items[n]);
        }
        if (!is_proved && !next_copy(&tested, &claim, key->columns) && !needs_no_test(&claim))
            return false;
    }
    return true;
}

bool parents_are_locked(const struct store *store, const struct foreign_key *key, struct node *test)
{
    struct claim claim = claim_on(&(struct claim){store, key, .needs_parent = true}, store->target);
    return proves(&claim, (struct term){store->scope, test});
}
