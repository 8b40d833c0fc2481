#include "rewrite/model/concealed.h"

#include "rewrite/text/layout.h"

const struct column *concealed_stored_column(const struct item *item, const struct output *output)
{
    const struct relation *table = item && output ? item->concealing : NULL;
    for (size_t i = 0, position = 0; table && i < table->column_count; i++) {
        if (!table->columns[i].is_hidden && output == &item->columns.items[position++])
            return &table->columns[i];
    }
    return NULL;
}

size_t concealed_position(const struct relation *relation, const struct column *column)
{
    size_t position = 0;
    for (const struct column *before = relation->columns; before < column; before++)
        position += !before->is_hidden;
    return position;
}

bool concealed_hides(const struct item *item, const char *name)
{
    const struct column *column = item->concealing ? relation_column(item->concealing, name) : NULL;
    return column && column->is_hidden;
}

bool concealed_has_mask(const struct item *item)
{
    for (size_t i = 0; item->concealing && i < item->concealing->column_count; i++) {
        if (item->concealing->columns[i].mask)
            return true;
    }
    return false;
}

bool concealed_can_project(const struct item *item)
{
    return item->written_as && !item->is_target;
}

void concealed_project(struct item *item)
{
    struct text *text = item->level->text;
    if (!item->concealing || item->is_projected)
        return;
    if (!concealed_can_project(item)) {
        refusal_hint(refuse(text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "hidden-name",
                            "the columns of \"%s\" cannot be used in this way while it is written",
                            item->name),
                     "Give each table an alias of its own, and name each column after it.");
        return;
    }
    item->is_projected = true;
    /* A mask can fail, and is now in the select list of a subquery. */
    if (concealed_has_mask(item)) {
        item->shows_masks = true;
        level_evaluates(item->level, &(struct value){.traits = TRAIT_FAILS});
        text->analysis->early_failures++;
    }
}

/* Without VERBOSE, a plan prints only conditions and keys. A mask in one is an early failure. */
void concealed_hide_masks_from_explain(struct analysis *analysis)
{
    for (size_t i = 0; analysis->catalog->conceals_columns && i < analysis->levels.count; i++) {
        const struct level *level = analysis->levels.items[i];
        bool has_keys =
            analysis->early_failures || level->has_aggregate || level->has_window || level->write;
        for (size_t n = 0; has_keys && n < level->items.count; n++) {
            if (level->items.items[n]->shows_masks && concealed_has_mask(level->items.items[n]))
                analysis->statement.flags |= STATEMENT_HIDES_DEFINITIONS;
        }
    }
}

void concealed_choose_projections(struct analysis *analysis)
{
    for (size_t i = 0; analysis->catalog->conceals_columns && i < analysis->levels.count; i++) {
        const struct item_list *items = &analysis->levels.items[i]->items;
        for (size_t n = 0; n < items->count; n++) {
            struct item *item = items->items[n];
            if (!item->concealing || !concealed_can_project(item))
                continue;
            /* Above the grouping, a set could null the input that keeps a mask on. */
            if ((item->prefers_projection && !item->needs_identity) ||
                (item->level->has_grouping_sets && item->shows_masks && concealed_has_mask(item)))
                concealed_project(item);
            if (item->is_projected && item->uses_system_column)
                refusal_hint(
                    refuse(item->level->text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "hidden-name",
                           "the system columns of \"%s\" cannot be used in this query", item->name),
                    "Name its other columns one by one, and join it by ON with no alias "
                    "for the join.");
            /* A fence selects every column. */
            item->is_projected |= item->fenced;
            item->kind = item->is_projected ? ITEM_DERIVED : item->kind;
        }
    }
}
