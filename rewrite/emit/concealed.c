#include "rewrite/emit/concealed.h"

#include "rewrite/emit/edits.h"
#include "rewrite/emit/fences.h"
#include "rewrite/model/concealed.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"

/* How a table's columns are listed. */
struct listing {
    struct text *text;
    const char *alias;
    bool is_nullable; /* an outer join can leave it without a row, and a mask is then null too */
    bool has_labels;
    bool lacks_masks;
};

static const char *if_present(const struct listing *listing, const char *sql)
{
    return listing->is_nullable
               ? sql_printf(listing->text->analysis,
                            "CASE WHEN %s.tableoid IS NOT NULL THEN %s END", listing->alias, sql)
               : sql;
}

static const char *column_sql(const struct listing *listing, const struct column *column)
{
    struct analysis *analysis = listing->text->analysis;
    const char *name = sql_name(analysis, column->name);
    if (!column->mask)
        return sql_printf(analysis, "%s.%s", listing->alias, name);
    const char *mask =
        if_present(listing, filter_expression(listing->text, column->mask, listing->alias));
    return listing->has_labels ? sql_printf(analysis, "%s AS %s", mask, name)
                               : sql_printf(analysis, "(%s)", mask);
}

static const char *list_columns(const struct listing *listing, const struct relation *table)
{
    struct buf list = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!column->is_hidden && !(column->mask && listing->lacks_masks))
            buf_printf(&list, "%s%s", list.length ? ", " : "", column_sql(listing, column));
    }
    return sql_take(listing->text->analysis, &list);
}

const char *shown_columns_sql(struct text *text, const struct relation *table, const char *alias)
{
    return list_columns(&(struct listing){text, alias, .has_labels = true}, table);
}

static const char *name_of(const struct item *item)
{
    return item->kind == ITEM_TABLE ? filter_item_name(item)
                                    : sql_name(item->level->text->analysis, item->name);
}

static const char *item_column_sql(const struct item *item, const char *name, bool has_label)
{
    struct text *text = item->level->text;
    const struct column *column =
        item->is_projected ? NULL
                           : concealed_stored_column(item, outputs_find(item->columns, name));
    if (!column || !column->mask)
        return sql_printf(text->analysis, "%s.%s", name_of(item), sql_name(text->analysis, name));
    return column_sql(
        &(struct listing){text, name_of(item), item->nullable_since, .has_labels = has_label},
        column);
}

/* With a hidden column the row no longer has the table's type, and a subquery names its fields. */
static const char *row_sql(struct text *text, const struct item *item)
{
    struct analysis *analysis = text->analysis;
    const struct relation *table = item->concealing;
    struct listing listing = {text, name_of(item), .has_labels = table->hides_columns};
    const char *columns = list_columns(&listing, table);
    const char *row =
        table->hides_columns
            ? sql_printf(analysis, "(SELECT %sw FROM (SELECT %s) %sw)", text->name_prefix, columns,
                         text->name_prefix)
            : sql_printf(analysis, "CAST(ROW(%s) AS %s)", columns, sql_relation(analysis, table));
    listing.is_nullable = item->nullable_since;
    return sql_printf(analysis, "(%s)", if_present(&listing, row));
}

static const char *star_sql(struct analysis *analysis, const struct star *star)
{
    struct buf list = {0};
    for (size_t i = 0; i < star->count; i++) {
        struct star_part part = star->items[i];
        buf_add_text(&list, i ? ", " : "");
        if (!part.item)
            buf_add_text(&list, sql_name(analysis, part.name));
        else if (part.name)
            buf_add_text(&list, item_column_sql(part.item, part.name, star->has_labels));
        else
            buf_printf(&list, "%s.*", name_of(part.item));
    }
    return sql_take(analysis, &list);
}

void emit_shown(struct text *text, const struct fact *fact)
{
    const struct item *item = fact->item;
    if (fact->kind == FACT_SHOWN_STAR)
        edit_replace(text, fact->range, star_sql(text->analysis, fact->star));
    else if (fact->kind == FACT_SHOWN_COLUMN)
        edit_replace(text, fact->range, item_column_sql(item, fact->name, false));
    else if (!item->is_projected)
        edit_replace(text, fact->range, row_sql(text, item));
    else if (fact->range.end > fact->range.first + 1)
        edit_replace(text, fact->range, sql_printf(text->analysis, "%s.*", name_of(item)));
}

/* The planner merges it into the query, so indexes and row locks work as on the table. */
void emit_projection(struct item *item)
{
    struct text *text = item->level->text;
    struct analysis *analysis = text->analysis;
    const struct relation *table = item->concealing;
    const struct listing listing = {text, text_new_name(text, 't'), .has_labels = true,
                                    .lacks_masks = !item->shows_masks};
    const char *where = "";
    if (table->ownership)
        where = sql_printf(analysis, " WHERE %s",
                           filter_on_scan_of_alias(text, table, listing.alias, item->is_locked));

    struct range name = layout_table(text, item->written_as);
    struct range alias = {name.end, layout_after_alias(text, name.end, item->written_as->alias)};
    if (item->has_alias)
        edit_replace(text, alias, listing.alias);
    else
        edit_wrap(text, name, "", sql_printf(analysis, " %s", listing.alias));
    /* Inside, since the server looks for a cursor's scan through a subquery. */
    if (item->is_behind_join)
        emit_join_against_cursors(item, 0);
    edit_wrap(text, item->range,
              sql_printf(analysis, "(SELECT %s FROM ", list_columns(&listing, table)),
              sql_printf(analysis, "%s) %s", where,
                         item->has_alias ? sql_copy(text, alias) : sql_name(analysis, item->name)));
    for (size_t i = 0; i < item->schemas.count; i++)
        edit_drop(text, item->schemas.items[i]);
    item->schemas.count = 0;
}
