#include "rewrite/model/filter.h"

#include <string.h>

#include "rewrite/model/equals.h"
#include "rewrite/text/sql.h"

bool filter_applies(const struct relation *relation)
{
    return relation->tenant_column || relation->through;
}

unsigned filter_holdings(const struct analysis *analysis, const struct relation *relation)
{
    if (!filter_applies(relation))
        return HOLDS_SHARED;
    bool costly = relation->through || analysis->request->several_tenants;
    return HOLDS_SECRETS | (costly ? HOLDS_COSTLY_FILTER : 0);
}

/* A table as one condition sees it. */
struct subject {
    struct text *text;
    const struct relation *relation;
    const char *name;
    const struct outputs *columns; /* under their aliases; NULL for the real names */
};

static const char *column_sql(const struct subject *subject, const struct column *column)
{
    struct analysis *analysis = subject->text->analysis;
    const char *name = subject->columns
                           ? subject->columns->items[column - subject->relation->columns].name
                           : column->name;
    return sql_printf(analysis, "%s.%s", subject->name, sql_name(analysis, name));
}

const char *filter_parent_name(struct analysis *analysis, const struct foreign_key *key)
{
    /* A key points into a table itself, never into its inheritance children. */
    bool has_heirs = key->parent->kind != 'p' && key->parent->children.count;
    return sql_printf(analysis, "%s%s", has_heirs ? "ONLY " : "",
                      sql_relation(analysis, key->parent));
}

static const char *filter_for(const struct subject *subject)
{
    struct analysis *analysis = subject->text->analysis;
    const struct relation *relation = subject->relation;
    if (!relation->through) {
        const char *column = column_sql(subject, relation->tenant_column);
        const char *equals = equals_for_column(analysis, relation->tenant_column);
        if (!analysis->request->several_tenants)
            return sql_printf(analysis, "%s %s %s", column, equals,
                              sql_tenants(analysis, relation));
        return sql_printf(analysis, "%s %s ANY (ARRAY[%s])", column, equals,
                          sql_tenants(analysis, relation));
    }
    const struct foreign_key *key = relation->through;
    const struct subject parent = {subject->text, key->parent, text_new_name(subject->text, 'p'),
                                   NULL};
    struct buf sql = {0};
    buf_printf(&sql, "EXISTS (SELECT FROM %s %s WHERE ", filter_parent_name(analysis, key),
               parent.name);
    for (size_t i = 0; i < key->column_count; i++)
        buf_printf(&sql, "%s %s %s AND ", column_sql(&parent, key->parent_columns[i]),
                   equals_for_key(analysis, key, i), column_sql(subject, key->columns[i]));
    buf_printf(&sql, "%s)", filter_for(&parent));
    return sql_take(analysis, &sql);
}

const char *filter_for_alias(struct text *text, const struct relation *relation, const char *alias)
{
    return filter_for(&(struct subject){text, relation, alias, NULL});
}

const char *filter_item_name(const struct item *item)
{
    struct analysis *analysis = item->level->text->analysis;
    return item_shares_name(item) ? sql_relation(analysis, item->relation)
                                  : sql_name(analysis, item->name);
}

const char *filter_for_item(const struct item *item)
{
    return filter_for(&(struct subject){item->level->text, item->relation, filter_item_name(item),
                                        &item->columns});
}

const char *filter_by_joined_parent(const struct item *item)
{
    struct text *text = item->level->text;
    const struct item *owner = item->joined_parent;
    const struct foreign_key *key = item->relation->through;
    const struct subject child = {text, item->relation, filter_item_name(item), &item->columns};
    const struct subject parent = {text, owner->relation, filter_item_name(owner), &owner->columns};
    return sql_printf(text->analysis, "%s %s %s", column_sql(&parent, key->parent_columns[0]),
                      equals_for_key(text->analysis, key, 0), column_sql(&child, key->columns[0]));
}

static bool can_name(const struct item *item, const struct column *column)
{
    return outputs_find(item->columns, item->columns.items[column - item->relation->columns].name);
}

bool filter_can_name_columns(const struct item *item)
{
    const struct relation *relation = item->relation;
    if (!filter_applies(relation))
        return true;
    for (size_t i = 0; i < item->columns.count; i++) {
        if (strcmp(item->columns.items[i].name, "tableoid") == 0)
            return false;
    }
    for (size_t i = 0; relation->through && i < relation->through->column_count; i++) {
        if (!can_name(item, relation->through->columns[i]))
            return false;
    }
    return relation->through || can_name(item, relation->tenant_column);
}

const char *filter_keeping_partitions(const struct item *item)
{
    struct text *text = item->level->text;
    const struct relation *relation = item->relation;
    const struct subject subject = {text, relation, filter_item_name(item), &item->columns};
    return sql_printf(text->analysis, "%s %s (SELECT %s)",
                      column_sql(&subject, relation->tenant_column),
                      equals_for_column(text->analysis, relation->tenant_column),
                      sql_tenants(text->analysis, relation));
}
