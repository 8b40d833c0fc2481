#include "rewrite/model/filter.h"

#include <assert.h>

#include "policy/own_with_conditions.h"
#include "rewrite/text/sql.h"

unsigned filter_holdings(const struct analysis *analysis, const struct relation *relation)
{
    if (!relation->ownership)
        return HOLDS_SHARED;
    bool costly = !relation->ownership->is_cheap || analysis->request->several_tenants;
    bool lockable = relation_may_be_locked(relation) && !relation->ownership->shares_rows;
    return HOLDS_SECRETS | (costly ? HOLDS_COSTLY_FILTER : 0) | (lockable ? 0 : HOLDS_SHARED);
}

static const char *quoted(const struct dialect *dialect, const char *name)
{
    const struct text *text = dialect->context;
    return sql_name(text->analysis, name);
}

static const char *new_alias(const struct dialect *dialect)
{
    return text_new_name(dialect->context, 'p');
}

static const char *tenants(const struct dialect *dialect, const struct ownership *ownership)
{
    struct analysis *analysis = ((const struct text *)dialect->context)->analysis;
    const char *list = sql_tenants(analysis, ownership->relation);
    return analysis->request->several_tenants ? sql_printf(analysis, "ANY (ARRAY[%s])", list)
                                              : list;
}

static const char *tenant_in_subquery(const struct dialect *dialect,
                                      const struct ownership *ownership)
{
    return arena_printf(dialect->arena, "(SELECT %s)", tenants(dialect, ownership));
}

static const char *claim(const struct dialect *dialect, const char *name)
{
    return sql_claim(((const struct text *)dialect->context)->analysis, name);
}

static void note_call(const struct dialect *dialect)
{
    ((const struct text *)dialect->context)->analysis->statement.flags |= STATEMENT_LEAVES_STATE;
}

struct dialect filter_dialect(struct text *text)
{
    return (struct dialect){
        text->analysis->arena, text->analysis->catalog, text, quoted, new_alias, .tenants = tenants,
        .claim = claim,        .note_call = note_call};
}

const char *filter_parent_name(struct text *text, const struct foreign_key *key)
{
    struct dialect dialect = filter_dialect(text);
    return predicate_parent_table(&dialect, key);
}

static const char *on_alias(struct text *text, const struct ownership *ownership,
                            predicate_function *predicate, const char *alias)
{
    struct dialect dialect = filter_dialect(text);
    return predicate(
        &dialect, ownership,
        predicate_columns(&dialect, alias, ownership->columns, ownership->column_count));
}

bool filter_may_be_late(const struct ownership *ownership)
{
    /* Under an outer join or a grouping set, a virtual column is computed at the scan. */
    for (size_t i = 0; i < ownership->relation->column_count; i++) {
        if (ownership->relation->columns[i].generated == 'v')
            return false;
    }
    if (ownership->stays_on_scan || !key_is_serial(ownership->links.items[0]))
        return false;
    const struct ownership *above = ownership->links.items[0]->parent->ownership;
    return !above || above->stays_on_scan || filter_may_be_late(above);
}

const char *filter_for_alias(struct text *text, const struct relation *relation, const char *alias)
{
    return on_alias(text, relation->ownership, relation->ownership->methods->read, alias);
}

const char *filter_on_scan_of_alias(struct text *text, const struct relation *relation,
                                    const char *alias, bool is_locked)
{
    const struct ownership *ownership = relation->ownership;
    predicate_function *predicate =
        is_locked ? ownership->methods->write : ownership->methods->read;
    const char *filter = on_alias(text, ownership, predicate, alias);
    if (ownership->stays_on_scan)
        return filter;
    struct dialect dialect = filter_dialect(text);
    dialect.filters_parents_twice = !filter_may_be_late(ownership);
    const char **values =
        predicate_columns(&dialect, alias, ownership->columns, ownership->column_count);
    return sql_printf(text->analysis, "%s AND %s IS TRUE", predicate(&dialect, ownership, values),
                      filter);
}

const char *filter_for_parent(struct text *text, const struct relation *child,
                              const struct foreign_key *key, const char *alias)
{
    const struct ownership *above = key->parent->ownership;
    bool is_owning = key == ownership_parent_key(child);
    return on_alias(text, above, is_owning ? above->methods->write : above->methods->read, alias);
}

const char *filter_for_stored_row(struct text *text, const struct relation *relation,
                                  const char *alias)
{
    return on_alias(text, relation->ownership, conditions_of_stored_row, alias);
}

const char *filter_expression(struct text *text, const struct policy_expression *expression,
                              const char *alias)
{
    struct dialect dialect = filter_dialect(text);
    return expression_sql(
        &dialect, expression,
        predicate_columns(&dialect, alias, expression->columns.items, expression->columns.count));
}

const char *filter_item_name(const struct item *item)
{
    struct analysis *analysis = item->level->text->analysis;
    return item_shares_name(item) ? sql_relation(analysis, item->relation)
                                  : sql_name(analysis, item->name);
}

static const char *alias_of(const struct item *item, const struct column *column)
{
    /* A table that conceals columns is projected if an alias renames them. */
    if (item->concealing)
        return column->name;
    size_t position = (size_t)(column - item->relation->columns);
    assert(position < item->columns.count);
    return item->columns.items[position].name;
}

static const char *column_sql(const struct item *item, const struct column *column)
{
    struct analysis *analysis = item->level->text->analysis;
    return sql_printf(analysis, "%s.%s", filter_item_name(item),
                      sql_name(analysis, alias_of(item, column)));
}

static const char *filter_in(struct dialect dialect, const struct item *item,
                             const struct ownership *ownership)
{
    assert(ownership);
    const char **values = arena_alloc(dialect.arena, ownership->column_count, sizeof *values);
    for (size_t i = 0; i < ownership->column_count; i++)
        values[i] = column_sql(item, ownership->columns[i]);
    const struct ownership_methods *methods = ownership->methods;
    return (item->is_target || item->is_locked ? methods->write : methods->read)(&dialect,
                                                                                 ownership, values);
}

const char *filter_for_item(const struct item *item)
{
    return filter_in(filter_dialect(item->level->text), item, item->relation->ownership);
}

const char *filter_with_unseen_tenant(const struct item *item)
{
    struct dialect dialect = filter_dialect(item->level->text);
    dialect.tenants = tenant_in_subquery;
    return filter_in(dialect, item, item->relation->ownership);
}

const char *filter_joinable_part(const struct item *item)
{
    const struct ownership *ownership = item->relation->ownership;
    if (ownership->links.count != 1 || ownership->shared_when)
        return NULL;
    struct dialect dialect = filter_dialect(item->level->text);
    dialect.tenants = item->hides_tenant && !ownership->conditions ? tenant_in_subquery : tenants;
    dialect.filters_parents_twice = !filter_may_be_late(ownership);
    return filter_in(dialect, item, ownership->conditions ? ownership->unconditional : ownership);
}

const char *filter_by_joined_parent(const struct item *item)
{
    struct analysis *analysis = item->level->text->analysis;
    const struct foreign_key *key = ownership_parent_key(item->relation);
    assert(key && key->column_count == 1);
    return sql_printf(analysis, "%s %s %s", column_sql(item->joined_parent, key->parent_columns[0]),
                      predicate_key_equals(analysis->catalog, key, 0),
                      column_sql(item, key->columns[0]));
}

bool filter_can_name_columns(const struct item *item)
{
    const struct ownership *ownership = item->relation->ownership;
    for (size_t i = 0; ownership && i < ownership->column_count; i++) {
        if (!outputs_find(item->columns, alias_of(item, ownership->columns[i])))
            return false;
    }
    return !ownership || !outputs_have(item->columns, "tableoid");
}
