#include "rewrite/analyse/concealed.h"

#include <string.h>

#include "rewrite/model/facts.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

static struct range range_of(const struct text *text, const PgQuery__ColumnRef *reference)
{
    size_t first = token_at(text, reference->location);
    return (struct range){first, first + 2 * reference->n_fields - 1};
}

/* Whether `item.column`, written in this level, would lead to the item. */
static bool can_name(const struct level *level, const struct item *item)
{
    for (; level && item->name; level = level->parent) {
        bool is_taken = false;
        for (size_t i = 0; i < level->visible.count; i++) {
            const struct item *other = level->visible.items[i];
            if (other == item)
                return item->name_visible;
            is_taken |= other->name_visible && strcmp(other->name, item->name) == 0;
        }
        if (is_taken && level != item->level)
            return false;
    }
    return false;
}

/* The fact replaces the whole reference, so a fence has no schema to take out of it. */
static void note(struct text *text, const PgQuery__ColumnRef *reference, struct fact fact)
{
    fact.range = range_of(text, reference);
    struct item *item = fact.item;
    if (item && item->schemas.count &&
        item->schemas.items[item->schemas.count - 1].first == fact.range.first)
        item->schemas.count--;
    fact_note(text, fact);
}

/* Such a name is left as it is, for the server to object to. */
static bool is_ambiguous(const struct level *level, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < level->visible.count; i++) {
        const struct item *item = level->visible.items[i];
        for (size_t n = 0; item->columns_visible && n < item->columns.count; n++)
            count += strcmp(item->columns.items[n].name, name) == 0;
    }
    return count > 1;
}

void concealed_note_column(struct level *level, const PgQuery__ColumnRef *reference,
                           struct value *value)
{
    struct item *item = value->item;
    const struct column *column = concealed_stored_column(item, value->output);
    if (!column || !column->mask || item->is_projected ||
        (reference->n_fields == 1 && is_ambiguous(item->level, column->name)))
        return;
    if (!can_name(level, item)) {
        concealed_project(item);
        return;
    }
    /* From a subquery, the server matches only a column with GROUP BY or an outer aggregate. */
    item->prefers_projection |= level != item->level;
    item->shows_masks = true;
    note(level->text, reference,
         (struct fact){FACT_SHOWN_COLUMN, .item = item, .name = column->name});
    value->traits |= TRAIT_RENAMED;
    value->item = NULL;
    value->output = NULL;
}

/* Returns whether a table that hides columns has stayed in the name's way. */
static bool clear_way(const struct level *level, const char *name, bool *is_in_way)
{
    bool stays = false;
    for (size_t i = 0; i < level->items.count; i++) {
        struct item *item = level->items.items[i];
        if (!item->concealing || !item->concealing->hides_columns)
            continue;
        if (!concealed_can_project(item)) {
            stays = true;
            *is_in_way |= concealed_hides(item, name);
        } else if (concealed_hides(item, name)) {
            concealed_project(item);
        }
    }
    return stays;
}

void concealed_note_bare_name(struct level *level, const PgQuery__ColumnRef *reference,
                              const struct level *found_at, const struct value *value)
{
    const char *name = tree_string(reference->fields[0]);
    bool stays = false;
    bool is_in_way = false;
    for (const struct level *at = level; at; at = at == found_at ? NULL : at->parent)
        stays |= clear_way(at, name, &is_in_way);
    /* A hidden column and a mistake must get the same answer. */
    if (stays && !value)
        refuse(level->text, reference->location, "42703", "unknown-column",
               "column \"%s\" does not exist", name);
    else if (is_in_way && found_at && value->output && can_name(level, value->item) &&
             !is_ambiguous(found_at, name)) {
        const struct column *column = concealed_stored_column(value->item, value->output);
        if (!column || !column->mask || value->item->is_projected)
            note(level->text, reference,
                 (struct fact){FACT_SHOWN_COLUMN, .item = value->item, .name = name});
    }
}

static bool is_only_column(const struct level *level, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < level->visible.count; i++) {
        const struct item *item = level->visible.items[i];
        count += concealed_hides(item, name) ||
                 (item->columns_visible && outputs_have(item->columns, name));
    }
    return count == 1;
}

/* Returns false if a column has no name that leads to it. */
static bool spell_out(struct level *level, const struct item *item, struct star *star)
{
    struct arena *arena = level->text->analysis->arena;
    if (item->kind != ITEM_JOIN && (!item->concealing || item->is_projected)) {
        LIST_ADD(arena, *star, (struct star_part){item, NULL});
        return can_name(level, item);
    }
    bool is_named = !item->columns.open && item->columns.count;
    for (size_t i = 0; i < item->columns.count; i++) {
        const struct output *column = &item->columns.items[i];
        struct item *owner = column->value.output ? column->value.item : NULL;
        if (owner) {
            owner->shows_masks = true;
            is_named &= can_name(level, owner) && outputs_find(owner->columns, column->name);
        } else {
            is_named &= item->columns_visible && is_only_column(level, column->name) &&
                        outputs_find(item->columns, column->name);
        }
        LIST_ADD(arena, *star, (struct star_part){owner, column->name});
    }
    return is_named;
}

void concealed_note_row(struct level *level, struct item *item, const PgQuery__ColumnRef *reference,
                        struct value *value)
{
    bool hides = item->concealing->hides_columns;
    bool is_call =
        reference->n_fields > 1 && tree_string(reference->fields[reference->n_fields - 1]);
    struct star *fields = ARENA_NEW(level->text->analysis->arena, struct star);
    value->type = hides || item->is_projected ? 0 : item->concealing->row_type;
    bool is_spelled = !item->is_projected && !is_call;
    if (is_spelled && reference != level->star_in_row) {
        item->shows_masks = true;
        /* Only a subquery's row has fields that the server can find, as in `(u).name`. */
        item->prefers_projection |= hides;
        note(level->text, reference, (struct fact){FACT_SHOWN_ROW, .item = item});
        value->traits |= TRAIT_RENAMED | (hides ? TRAIT_SUBQUERY : 0);
    } else if (is_spelled && spell_out(level, item, fields)) {
        note(level->text, reference, (struct fact){FACT_SHOWN_STAR, .item = item, .star = fields});
    } else {
        concealed_project(item);
    }
}

/* The tables, still in place, whose concealed columns the server would give for the star. */
static struct item_list concealing_among(const struct level *level, struct item_set items)
{
    struct item_list found = {0};
    for (size_t i = 0; i < items.count; i++) {
        bool is_join = items.items[i]->kind == ITEM_JOIN && items.items[i]->columns_visible;
        const struct item_list *all = &items.items[i]->level->items;
        for (size_t n = 0; n < all->count; n++) {
            struct item *item = all->items[n];
            if ((item == items.items[i] || (is_join && item->in_join)) && item->concealing &&
                !item->is_projected)
                LIST_ADD(level->text->analysis->arena, found, item);
        }
    }
    return found;
}

void concealed_note_star(struct level *level, const PgQuery__ColumnRef *star, struct item_set items,
                         bool is_listed)
{
    struct analysis *analysis = level->text->analysis;
    struct item_list tables = concealing_among(level, items);
    if (!tables.count)
        return;
    struct star *parts = ARENA_NEW(analysis->arena, struct star);
    parts->has_labels = true;
    bool is_spelled = is_listed && star->location >= 0; /* TABLE has no token for it */
    for (size_t i = 0; is_spelled && i < items.count; i++)
        is_spelled = spell_out(level, items.items[i], parts);
    if (is_spelled)
        note(level->text, star,
             (struct fact){FACT_SHOWN_STAR, .item = items.items[0], .star = parts});
    for (size_t i = 0; !is_spelled && i < tables.count; i++) {
        /* A write spells out the star in `SET (a, b) = ROW(excluded.*)` by itself. */
        if (is_listed || concealed_can_project(tables.items[i]) ||
            concealed_has_mask(tables.items[i]))
            concealed_project(tables.items[i]);
    }
}

/* Whether the join would compare this column of one of its items with another's. */
static bool joins_on(struct item_set items, const PgQuery__JoinExpr *join, const struct item *item,
                     const char *name)
{
    bool joins = false;
    for (size_t i = 0; i < join->n_using_clause; i++)
        joins |= strcmp(tree_string(join->using_clause[i]), name) == 0;
    for (size_t i = 0; join->is_natural && i < items.count; i++) {
        const struct item *other = items.items[i];
        joins |= other != item && (other->columns.open || outputs_have(other->columns, name) ||
                                   (other->concealing && relation_column(other->concealing, name)));
    }
    return joins;
}

void concealed_note_join(struct item_set items, const PgQuery__JoinExpr *join)
{
    for (size_t i = 0; i < items.count; i++) {
        struct item *item = items.items[i];
        for (size_t n = 0; item->concealing && n < item->concealing->column_count; n++) {
            const struct column *column = &item->concealing->columns[n];
            if (join->alias ||
                (column_is_concealed(column) && joins_on(items, join, item, column->name)))
                concealed_project(item);
        }
    }
}

/* The server assigns no collations in there, so a mask would not be the one that the policy has. */
void concealed_note_json_table(struct item_set items)
{
    for (size_t i = 0; i < items.count; i++)
        items.items[i]->prefers_projection |= items.items[i]->shows_masks;
}

static void refuse_tied(const struct write *write, const char *what, const char *constraint)
{
    struct refusal *refusal =
        refuse(write->text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "not-accepted",
               "%s, because that would tell of a value that is not shown", what);
    refusal_hint(refusal,
                 "The audit log names the cause. The operator can put a constraint or a mask "
                 "under its table's `accept` in the policy.");
    refusal_reason(refusal, "%s reads a hidden or masked column", constraint);
}

static void check_assigned(const struct write *write, const struct assigned_value *assigned,
                           enum write_event event)
{
    const struct column *column = assigned->column;
    if (!column || (assigned->is_default && event == EVENT_INSERT))
        return;
    if (column->mask) {
        refusal_hint(refuse(write->text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "masked-column",
                            "permission denied for column \"%s\" of table %s", column->name,
                            write->relation->name),
                     "It is masked, so it can only be read. Name the other columns.");
    } else if ((column->tied_events & event) &&
               !(event == EVENT_INSERT && assigned->value.is_null)) {
        refuse_tied(write,
                    sql_printf(write->analysis, "column \"%s\" cannot be written", column->name),
                    column->tied_by);
    }
}

static void check_conflict_target(const struct write *write, const PgQuery__InferClause *infer)
{
    const struct relation *table = write->relation;
    if (relation_hides_constraint(table, infer->conname))
        refuse(write->text, NO_POSITION, "42704", "unknown-column",
               "constraint \"%s\" for table \"%s\" does not exist", infer->conname, table->name);
    for (size_t i = 0; i < infer->n_index_elems; i++) {
        const char *name = infer->index_elems[i]->index_elem->name;
        const struct column *column = relation_column(table, name);
        if (*name && (!column || column->is_hidden))
            refuse(write->text, infer->location, "42703", "unknown-column",
                   "column \"%s\" does not exist", name);
        else if (column && column->mask)
            refuse(write->text, NO_POSITION, "42P10", "masked-column",
                   "there is no unique or exclusion constraint matching the ON CONFLICT "
                   "specification");
    }
}

void concealed_check_write(const struct write *write)
{
    if (!write->analysis->catalog->conceals_columns || write->analysis->refused)
        return;
    for (size_t i = 0; i < write->stores.count; i++) {
        const struct store *store = &write->stores.items[i];
        size_t count = store->source == SOURCE_VALUES ? store->values.count : 1;
        for (size_t n = 0; n < count; n++) {
            struct row row =
                store->source == SOURCE_VALUES ? store->values.items[n] : store->columns;
            for (size_t k = 0; k < row.count; k++)
                check_assigned(write, &row.items[k], store->updates ? EVENT_UPDATE : EVENT_INSERT);
        }
    }
    if (write->deletes && write->relation->deletes_tied_by)
        refuse_tied(write, "these rows cannot be deleted", write->relation->deletes_tied_by);
    if (write->relation->conceals_columns && write->conflict && write->conflict->infer)
        check_conflict_target(write, write->conflict->infer);
}

void concealed_show_old_and_new(const struct write *write)
{
    static const char *const names[] = {"old", "new"};
    struct level *level = write->level;
    if (!write->relation->conceals_columns || write->analysis->catalog->server_version < 180000)
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool is_taken = false;
        for (size_t n = 0; n < level->visible.count; n++)
            is_taken |= level->visible.items[n]->name_visible &&
                        strcmp(level->visible.items[n]->name, names[i]) == 0;
        if (is_taken)
            continue;
        struct item *row = item_new(level, ITEM_FUNCTION, names[i]);
        item_take_table_columns(row, write->relation, NULL);
        row->columns_visible = false;
        row->nullable_since = ++write->analysis->clock; /* an INSERT has no old row */
        level_show(level, row);
    }
}
