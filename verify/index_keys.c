#include "verify/index_keys.h"

#include <string.h>

#include "common/words.h"
#include "verify/filters.h"
#include "verify/references.h"

unsigned index_keys_traits(const char *name, const struct effects operands[2])
{
    bool equates = words_contain("= <>", name); /* NOT makes the one of the other */
    unsigned traits =
        equates && (operands[0].traits & operands[1].traits & NAMES_COLUMN) ? EQUATES : 0;
    for (size_t i = 0; i < 2; i++) {
        const struct effects *key = &operands[i];
        if (!(operands[1 - i].traits & FAILS) || key->is_sealed)
            continue;
        traits |= key->reads && !(key->traits & FAILS) ? SKIPPABLE : 0;
        traits |= equates && (key->traits & NAMES_COLUMN) ? CARRIED : 0;
    }
    return traits;
}

/* `(a AND b) = true` is folded to two conditions. */
static bool is_one_equality(const struct scope *scope, const struct node *condition)
{
    const struct operator_entry *entry =
        catalog_operator_by_id(scope->verifier->catalog, node_number(condition, F_opno));
    return node_is(condition, T_OPEXPR) && entry && strcmp(entry->name, "=") == 0 &&
           entry->left != TYPE_BOOL;
}

static const struct column *stored_column(struct equated side)
{
    for (size_t i = 0; side.scan->relation && i < side.scan->relation->column_count; i++) {
        const struct column *column = &side.scan->relation->columns[i];
        if (column->number == side.number && column->generated != 'v')
            return column;
    }
    return NULL;
}

/* With the number 0, unless the operand is a column of one of the query's own tables or fences. */
static struct equated column_of(struct scope *scope, struct node *operand)
{
    const struct node *var = without_implicit_casts(operand);
    struct equated side = {scope_scan_of(scope, var, 0), node_number(var, F_varattno), operand};
    bool is_plain =
        side.scan && side.scan->scope == scope && side.scan->is_one_scan &&
        (stored_column(side) || query_is_fenced(node_field(side.scan->rte, F_subquery)));
    return is_plain ? side : (struct equated){0};
}

static void note_equated(struct scope *scope, struct node *part)
{
    struct arena *arena = scope->verifier->arena;
    struct equated plain = column_of(scope, part);
    if (plain.number)
        LIST_ADD(arena, scope->keys.equated, plain);
    for (const struct scans *at = plain.number ? NULL : references_of(scope, part).own; at;
         at = at->next)
        LIST_ADD(arena, scope->keys.equated, (struct equated){at->scan, 0, part});
}

/* An index that gives one row is not intersected with another, unless both plans seem as dear. */
static bool is_unskippable(struct equated key, const struct node *condition, bool is_skippable)
{
    const struct node *var =
        node_is(key.node, T_RELABELTYPE) ? node_field(key.node, F_arg) : key.node;
    return key.number &&
           (key.scan->hides_rows
                ? stored_column(key)->is_unique && node_is(var, T_VAR) &&
                      node_number(condition, F_inputcollid) == node_number(var, F_varcollid)
                : !is_skippable);
}

static void limit_equalities(size_t *limit, size_t count)
{
    if (count && (!*limit || count < *limit))
        *limit = count;
}

static void note_outer_key(struct scope *scope, const struct scope *outer)
{
    const struct scope *nearest = scope->parent;
    while (nearest && nearest != outer && nearest != scope->keys.outer)
        nearest = nearest->parent;
    scope->keys.outer = nearest;
}

void index_keys_note_condition(struct scope *scope, struct node *condition,
                               const struct effects *effects, bool may_be_join)
{
    struct index_keys *keys = &scope->keys;
    bool equates = may_be_join || (effects->traits & EQUATES);
    bool is_plain = is_one_equality(scope, condition);
    keys->equalities += equates;
    keys->has_dear_test |= (effects->traits & DEAR) != 0;
    for (size_t i = 0; equates && i <= is_plain; i++)
        note_equated(scope, is_plain ? node_argument(condition, i) : condition);
    if (!(effects->traits & (SKIPPABLE | CARRIED)))
        return;

    /* An outer query's column is a constant here, unless this one is merged into it. */
    struct references references = references_of(scope, condition);
    if (!references.own && !may_be_join) {
        note_outer_key(scope, scope_above(scope, references.levels_up));
        return;
    }
    size_t too_many = is_plain && equates ? 2 : 1;
    for (size_t i = 0; is_plain && i < 2; i++) {
        struct equated key = column_of(scope, node_argument(condition, i));
        if (is_unskippable(key, condition, effects->traits & SKIPPABLE)) {
            LIST_ADD(scope->verifier->arena, keys->lone, key);
            keys->has_unique_key |= key.scan && key.scan->hides_rows;
            limit_equalities(&keys->outer_limit, too_many);
            return;
        }
    }
    keys->has_skippable |= (effects->traits & SKIPPABLE) != 0;
    limit_equalities(&keys->limit, too_many);
}

void index_keys_merge(struct scope *scope, const struct scope *inner, bool is_merged,
                      bool has_columns)
{
    struct index_keys *keys = &scope->keys;
    if (!is_merged && (!inner->keys.hides_rows || query_is_fenced(inner->query)))
        return;
    if (is_merged)
        note_outer_key(scope, inner->keys.outer);
    keys->hides_rows |= inner->keys.hides_rows;
    keys->has_unique_key |= inner->keys.has_unique_key;
    keys->has_dear_test |= inner->keys.has_dear_test || (inner->late.traits & DEAR);
    keys->has_skippable |= inner->keys.has_skippable || (is_merged && inner->keys.outer == scope);
    /* Only whether there are two matters, and WITH queries can double the count at each step. */
    keys->equalities += inner->keys.equalities > 2 ? 2 : inner->keys.equalities;
    limit_equalities(&keys->limit, inner->keys.limit);
    limit_equalities(&keys->limit, has_columns ? inner->keys.outer_limit : 0);
}

/* A join's own column, as of USING, may be any table's. */
static bool is_lone(const struct scope *scope, struct equated key)
{
    for (size_t i = 0; i < scope->keys.equated.count; i++) {
        struct equated other = scope->keys.equated.items[i];
        int64_t kind = other.scan ? node_number(other.scan->rte, F_rtekind) : RTE_JOIN;
        if (other.node != key.node &&
            (kind == RTE_JOIN || kind == RTE_GROUP ||
             (other.scan == key.scan && (!other.number || other.number == key.number))))
            return false;
    }
    return true;
}

void index_keys_confirm(struct scope *scope)
{
    struct index_keys *keys = &scope->keys;
    for (size_t i = 0; i < scope->scans.count; i++) {
        const struct scan *scan = &scope->scans.items[i];
        keys->hides_rows |= scan->hides_rows;
        if (keys->lone.count && node_field(scan->rte, F_subquery))
            note_equated(scope, scan->rte);
    }
    bool is_carried = keys->limit && keys->equalities >= keys->limit;
    for (size_t i = 0; i < keys->lone.count; i++)
        is_carried |= !is_lone(scope, keys->lone.items[i]);
    keys->has_skippable |= is_carried || (keys->has_unique_key && keys->has_dear_test);
    if (keys->hides_rows && keys->has_skippable)
        reject(scope->verifier, "a hidden row can decide whether an index's key is computed");
}
