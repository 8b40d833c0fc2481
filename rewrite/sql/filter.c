#include "rewrite/sql/filter.h"

#include <string.h>

#include "rewrite/sql/current_of.h"
#include "rewrite/sql/edits.h"
#include "rewrite/sql/equals.h"
#include "rewrite/sql/layout.h"

bool filter_applies(const struct relation *relation)
{
    return relation->tenant_column || relation->through;
}

unsigned filter_holdings(const struct job *job, const struct relation *relation)
{
    if (!filter_applies(relation))
        return HOLDS_SHARED;
    bool costly = relation->through || job->request->several_tenants;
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
    struct job *job = subject->text->job;
    const char *name = subject->columns
                           ? subject->columns->items[column - subject->relation->columns].name
                           : column->name;
    return job_printf(job, "%s.%s", subject->name, sql_name(job, name));
}

const char *filter_parent_name(struct job *job, const struct foreign_key *key)
{
    /* A key points into a table itself, never into its inheritance children. */
    bool has_heirs = key->parent->kind != 'p' && key->parent->children.count;
    return job_printf(job, "%s%s", has_heirs ? "ONLY " : "", sql_relation(job, key->parent));
}

static const char *filter_for(const struct subject *subject)
{
    struct job *job = subject->text->job;
    const struct relation *relation = subject->relation;
    if (!relation->through) {
        const char *column = column_sql(subject, relation->tenant_column);
        const char *equals = equals_for_column(job, relation->tenant_column);
        if (!job->request->several_tenants)
            return job_printf(job, "%s %s %s", column, equals, sql_tenants(job, relation));
        return job_printf(job, "%s %s ANY (ARRAY[%s])", column, equals, sql_tenants(job, relation));
    }
    const struct foreign_key *key = relation->through;
    const struct subject parent = {subject->text, key->parent, text_new_name(subject->text, 'p'),
                                   NULL};
    struct buf sql = {0};
    buf_printf(&sql, "EXISTS (SELECT FROM %s %s WHERE ", filter_parent_name(job, key), parent.name);
    for (size_t i = 0; i < key->column_count; i++)
        buf_printf(&sql, "%s %s %s AND ", column_sql(&parent, key->parent_columns[i]),
                   equals_for_key(job, key, i), column_sql(subject, key->columns[i]));
    buf_printf(&sql, "%s)", filter_for(&parent));
    return job_take(job, &sql);
}

const char *filter_for_alias(struct text *text, const struct relation *relation, const char *alias)
{
    return filter_for(&(struct subject){text, relation, alias, NULL});
}

const char *filter_item_name(const struct item *item)
{
    struct job *job = item->level->text->job;
    return item_shares_name(item) ? sql_relation(job, item->relation) : sql_name(job, item->name);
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
    return job_printf(text->job, "%s %s %s", column_sql(&parent, key->parent_columns[0]),
                      equals_for_key(text->job, key, 0), column_sql(&child, key->columns[0]));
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

/*
 * The planner makes a plain EXISTS a join, which it may put after other joins and sorts. Under
 * IS TRUE it stays a test on the scan, so that no other tenant's row ever leaves it.
 */
static const char *on_the_scan(struct job *job, const char *filter)
{
    return job_printf(job, "%s IS TRUE", filter);
}

void filter_behind_alias(struct item *item, const PgQuery__RangeVar *name)
{
    struct text *text = item->level->text;
    struct job *job = text->job;
    const char *inner = text_new_name(text, 't');
    const char *filter = filter_for_alias(text, item->relation, inner);
    struct range table = layout_table(text, name);
    struct range alias = {table.end, layout_after_alias(text, table.end, name->alias)};
    edit_replace(text, alias, inner);
    edit_wrap(text, item->range, "(",
              job_printf(job, " JOIN (SELECT) %s ON %s) %s", text_new_name(text, 'f'),
                         item->relation->through ? on_the_scan(job, filter) : filter,
                         sql_copy(text, alias)));
    item->kind = ITEM_DERIVED;
}

static bool may_position_a_write(const struct job *job)
{
    return current_of_may_name(job) && !job->request->several_tenants;
}

/*
 * WHERE CURRENT OF looks for every partition in its cursor's plan. With the tenant in a subquery
 * they stay there, and are skipped only at run time.
 */
static const char *keeping_partitions(const struct item *item)
{
    struct text *text = item->level->text;
    const struct relation *relation = item->relation;
    const struct subject subject = {text, relation, filter_item_name(item), &item->columns};
    return job_printf(text->job, "%s %s (SELECT %s)", column_sql(&subject, relation->tenant_column),
                      equals_for_column(text->job, relation->tenant_column),
                      sql_tenants(text->job, relation));
}

/* The filter that goes on a scan, as strong as the statement needs it. */
static const char *filter_for_scan(const struct item *item)
{
    struct level *level = item->level;
    struct job *job = level->text->job;
    if (!item->relation->through)
        return item->relation->children.count && may_position_a_write(job)
                   ? keeping_partitions(item)
                   : filter_for_item(item);
    /* WHERE CURRENT OF needs its cursor's plan to be a bare scan. */
    if (level->is_updatable_cursor && level->items.count == 1)
        return on_the_scan(job, filter_for_item(item));
    if (job->early_failures == item->guarded_failures && !job->has_shared_view)
        return filter_for_item(item);
    /* The join is kept too, since it lets the planner start from the tenant's parent rows. */
    return job_printf(job, "%s AND %s", filter_for_item(item),
                      on_the_scan(job, filter_for_item(item)));
}

void filter_level(struct level *level)
{
    struct text *text = level->text;
    struct job *job = text->job;
    struct buf filters = {0};
    for (size_t i = 0; i < level->items.count; i++) {
        const struct item *item = level->items.items[i];
        if (item->kind != ITEM_TABLE || item->fenced || !(item->holds & HOLDS_SECRETS))
            continue;
        if (!item->in_join && !level->site.unavailable)
            buf_printf(&filters, "%s%s", filters.length ? " AND " : "", filter_for_scan(item));
        else if (!item->is_target)
            /* This is right in any position of any outer join, and keeps the table itself. */
            edit_wrap(text, item->range, "(",
                      job_printf(job, " JOIN (SELECT) %s ON %s)", text_new_name(text, 'f'),
                                 filter_for_scan(item)));
    }
    /* Gates come last, so that a parameter gets its type where the client wrote it. */
    struct buf gates = {0};
    for (size_t i = 0; i < level->gates.count; i++)
        buf_printf(&gates, " AND %s", level->gates.items[i]);
    const char *first = job_take(job, &filters);
    const char *last = job_take(job, &gates);
    if (!*first && !*last)
        return;
    if (level->site.has_condition)
        edit_wrap(text, level->site.range, job_printf(job, "%s%s(", first, *first ? " AND " : ""),
                  job_printf(job, ")%s", last));
    else
        edit_wrap(text, level->site.range, "",
                  job_printf(job, " WHERE %s%s", *first ? first : "true", last));
}
