/*
 * Guarantees that each table gives the private copy's rows, and that no hidden row leaves its scan
 * while anything above the scan could fail on it.
 *
 * A filter in WHERE would be wrong for a table in an outer join. In
 *
 *     SELECT * FROM customers c LEFT JOIN orders o ON true WHERE o.tenant_id = 7
 *
 * a customer without orders is lost. So a table in a join is first joined to an empty row, on its
 * filter, which the planner folds away.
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

/* The filter that goes on a scan, as strong as the statement needs it. */
static const char *filter_for_scan(const struct item *item)
{
    struct level *level = item->level;
    struct analysis *analysis = level->text->analysis;
    const char *joinable =
        level->is_updatable_cursor || NODE_IS(level->write ? level->write->node : NULL, MERGE_STMT)
            ? NULL
            : filter_joinable_part(item);
    if (joinable)
        return sql_printf(analysis, "%s AND %s", joinable, filter_for_item(item));
    /* WHERE CURRENT OF looks for every partition in its cursor's plan, so none may be pruned. */
    bool keeps_partitions = item->relation->ownership->stays_on_scan &&
                            item->relation->children.count && may_position_a_write(analysis);
    const char *filter = keeps_partitions || item->hides_tenant ? filter_with_unseen_tenant(item)
                                                                : filter_for_item(item);
    if (item->relation->ownership->stays_on_scan)
        return filter;
    /* WHERE CURRENT OF needs its cursor's plan to be a bare scan. */
    if (level->is_updatable_cursor && level->items.count == 1)
        return on_the_scan(analysis, filter);
    if (analysis->early_failures == item->guarded_failures && !analysis->has_shared_view)
        return filter;
    /* The join is kept too, since it lets the planner start from the tenant's parent rows. */
    return sql_printf(analysis, "%s AND %s", filter, on_the_scan(analysis, filter_for_item(item)));
}

void emit_filters(const struct level *level, const char *gates)
{
    struct text *text = level->text;
    struct analysis *analysis = text->analysis;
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
                      sql_printf(analysis, " JOIN (SELECT) %s ON %s)", text_new_name(text, 'f'),
                                 filter_for_scan(item)));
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
