/*
 * Guarantees that each table gives the private copy's rows, and that no hidden row leaves its scan
 * while anything above the scan could fail on it, or sort it by what it holds.
 *
 * A filter in WHERE would be wrong for a table in an outer join. In
 *
 *     SELECT * FROM customers c LEFT JOIN orders o ON true WHERE o.tenant_id = 7
 *
 * a customer without orders is lost. So such a table, and one that WHERE cannot name, is first
 * joined to an empty row, on its filter, which the planner folds away.
 */
#include "rewrite/emit/filters.h"

#include "rewrite/emit/edits.h"
#include "rewrite/model/filter.h"
#include "rewrite/model/write.h"
#include "rewrite/protect/current_of.h"
#include "rewrite/text/layout.h"

/*
 * The planner makes a plain EXISTS a join, which it may put after other joins and sorts. Under
 * IS TRUE it stays a test on the scan, so that no other tenant's row ever leaves it.
 */
static const char *on_the_scan(struct analysis *analysis, const char *filter)
{
    return sql_printf(analysis, "%s IS TRUE", filter);
}

void emit_filter_behind_alias(const struct item *item, const PgQuery__RangeVar *name)
{
    struct text *text = item->level->text;
    struct analysis *analysis = text->analysis;
    const char *inner = text_new_name(text, 't');
    const char *filter = filter_for_alias(text, item->relation, inner);
    struct range table = layout_table(text, name);
    struct range alias = {table.end, layout_after_alias(text, table.end, name->alias)};
    edit_replace(text, alias, inner);
    edit_wrap(text, item->range, "(",
              sql_printf(analysis, " JOIN (SELECT) %s ON %s) %s", text_new_name(text, 'f'),
                         item->relation->ownership->stays_on_scan ? filter
                                                                  : on_the_scan(analysis, filter),
                         sql_copy(text, alias)));
}

static bool may_position_a_write(const struct analysis *analysis)
{
    return current_of_may_name(analysis) && !analysis->request->several_tenants;
}

/* Whether hidden rows may go as far as the join to their parents. Nothing may fail on the way. */
static bool may_be_late(const struct item *item)
{
    const struct level *level = item->level;
    const struct analysis *analysis = level->text->analysis;
    return filter_may_be_late(item->relation->ownership) && !item->is_examined &&
           level->is_outermost && !level->write && !level->nearest && !level->has_join_alias &&
           analysis->early_failures == item->guarded_failures && !analysis->has_shared_view;
}

/* The filter that goes on a scan, as strong as the statement needs it; or NULL for none. */
static const char *filter_for_scan(const struct item *item)
{
    struct level *level = item->level;
    struct analysis *analysis = level->text->analysis;
    const struct ownership *ownership = item->relation->ownership;
    /* WHERE CURRENT OF needs its cursor's plan to be a bare scan. */
    bool is_bare = level->is_updatable_cursor && (ownership->conditions || level->items.count == 1);
    bool merges =
        ownership->conditions && NODE_IS(level->write ? level->write->node : NULL, MERGE_STMT);
    /* The client's own join to the parent does what the planner would make of the EXISTS. */
    const char *joinable =
        is_bare || merges || item->joined_parent ? NULL : filter_joinable_part(item);
    if (may_be_late(item) && !is_bare)
        return joinable;
    /* WHERE CURRENT OF looks for every partition in its cursor's plan, so none may be pruned. */
    bool keeps_partitions = ownership->stays_on_scan && item->relation->children.count &&
                            may_position_a_write(analysis);
    const char *filter =
        !joinable && !item->joined_parent && (keeps_partitions || item->hides_tenant)
            ? filter_with_unseen_tenant(item)
            : filter_for_item(item);
    if (keeps_partitions && item->is_filtered_first)
        return sql_printf(analysis, "%s AND %s", filter, on_the_scan(analysis, filter));
    filter = ownership->stays_on_scan ? filter : on_the_scan(analysis, filter);
    /* The join is kept too, since it lets the planner start from the tenant's parent rows. */
    return joinable ? sql_printf(analysis, "%s AND %s", joinable, filter) : filter;
}

/* An EXISTS stays beside its table, since a long list of joins is planned in parts. */
static bool takes_filter_in_where(const struct item *item)
{
    const struct level *level = item->level;
    bool merges = level->write && NODE_IS(level->write->node, MERGE_STMT);
    return !level->site.unavailable &&
           (!item->in_join || (item->relation->ownership->stays_on_scan && !item->nullable_since &&
                               !level->has_join_alias && !merges));
}

void emit_filters(const struct level *level, const char *gates)
{
    struct text *text = level->text;
    struct analysis *analysis = text->analysis;
    struct buf filters = {0};
    for (size_t i = 0; i < level->items.count; i++) {
        const struct item *item = level->items.items[i];
        const char *filter = item_is_filtered_table(item) ? filter_for_scan(item) : NULL;
        if (!filter)
            continue;
        if (takes_filter_in_where(item))
            buf_printf(&filters, "%s%s", filters.length ? " AND " : "", filter);
        else if (!item->is_target)
            /* This is right in any position of any outer join, and keeps the table itself. */
            edit_wrap(
                text, item->range, "(",
                sql_printf(analysis, " JOIN (SELECT) %s ON %s)", text_new_name(text, 'f'), filter));
    }
    /* Gates come last, so that a parameter gets its type where the client wrote it. */
    const char *first = sql_take(analysis, &filters);
    if (!*first && !*gates)
        return;
    if (level->site.has_condition)
        edit_wrap(text, level->site.range,
                  sql_printf(analysis, "%s%s(", first, *first ? " AND " : ""),
                  sql_printf(analysis, ")%s", gates));
    else
        edit_wrap(text, level->site.range, "",
                  sql_printf(analysis, " WHERE %s%s", *first ? first : "true", gates));
}
