#include "rewrite/model/scope.h"

#include <string.h>

struct level *level_new(struct text *text, struct level *parent)
{
    struct level *level = ARENA_NEW(text->analysis->arena, struct level);
    *level =
        (struct level){.text = text, .parent = parent, .depth = parent ? parent->depth + 1 : 0};
    level->number = text->analysis->levels.count;
    text->analysis->magnitude++;
    LIST_ADD(text->analysis->arena, text->analysis->levels, level);
    return level;
}

struct item *item_new(struct level *level, enum item_kind kind, const char *name)
{
    struct arena *arena = level->text->analysis->arena;
    struct item *item = ARENA_NEW(arena, struct item);
    *item = (struct item){.kind = kind, .level = level, .name = name};
    item->name_visible = name != NULL;
    item->columns_visible = true;
    LIST_ADD(arena, level->items, item);
    level->text->analysis->magnitude += MAGNITUDE_OF_ITEM;
    return item;
}

void level_show(struct level *level, struct item *item)
{
    LIST_ADD(level->text->analysis->arena, level->visible, item);
}

bool item_shares_name(const struct item *item)
{
    for (size_t i = 0; !item->has_alias && i < item->level->items.count; i++) {
        const struct item *other = item->level->items.items[i];
        if (other != item && other->name && strcmp(other->name, item->name) == 0)
            return true;
    }
    return false;
}

static struct item_set select_items(const struct level *level, struct item_set set, bool own)
{
    struct item_list chosen = {0};
    for (size_t i = 0; i < set.count; i++) {
        const struct level *home = set.items[i]->level;
        if (own ? home == level : home->depth < level->depth)
            LIST_ADD(level->text->analysis->arena, chosen, set.items[i]);
    }
    return (struct item_set){chosen.items, chosen.count};
}

struct item_set level_outer_items(const struct level *level, struct item_set set)
{
    return select_items(level, set, false);
}

struct item_set level_own_items(const struct level *level, struct item_set set)
{
    return select_items(level, set, true);
}

struct item_set level_visible_items(const struct level *level)
{
    struct item_list chosen = {0};
    for (size_t i = 0; i < level->visible.count; i++) {
        if (level->visible.items[i]->kind != ITEM_JOIN)
            LIST_ADD(level->text->analysis->arena, chosen, level->visible.items[i]);
    }
    return (struct item_set){chosen.items, chosen.count};
}

unsigned items_holdings(struct item_set items)
{
    unsigned holds = 0;
    for (size_t i = 0; i < items.count; i++)
        holds |= items.items[i]->holds;
    return holds;
}

void level_evaluates(struct level *level, const struct value *value)
{
    const struct value outside = {
        .traits = value->traits & (TRAIT_FAILS | TRAIT_VOLATILE | TRAIT_LOCKS | TRAIT_UNSTEADY),
        .reads = level_outer_items(level, value->reads),
        .feeds = level_outer_items(level, value->feeds),
    };
    value_absorb(level->text->analysis, &level->effect, &outside);
}

struct cte *level_find_cte(const struct level *level, const char *name)
{
    for (; level; level = level->parent) {
        for (size_t i = 0; i < level->visible_cte_count; i++) {
            if (strcmp(level->ctes[i].node->ctename, name) == 0)
                return &level->ctes[i];
        }
    }
    return NULL;
}

struct outputs outputs_renamed(struct analysis *analysis, struct outputs columns,
                               Node *const *names, size_t count)
{
    /* Where positions are not known, neither is which columns lose their names. */
    if (count && columns.open) {
        struct value any = {0};
        for (size_t i = 0; i < columns.count; i++)
            value_absorb(analysis, &any, &columns.items[i].value);
        struct outputs named = {.open = true};
        for (size_t i = 0; i < count; i++)
            LIST_ADD(analysis->arena, named, (struct output){tree_string(names[i]), any});
        return named;
    }
    struct outputs renamed = {.open = columns.open};
    for (size_t i = 0; i < columns.count; i++) {
        LIST_ADD(analysis->arena, renamed, columns.items[i]);
        if (i < count)
            renamed.items[i].name = tree_string(names[i]);
    }
    return renamed;
}

void item_take_columns(struct item *item, struct outputs columns, const PgQuery__Alias *alias)
{
    struct analysis *analysis = item->level->text->analysis;
    struct item_set itself = set_of(analysis, item);
    item->has_alias = alias != NULL;
    item->columns = outputs_renamed(analysis, columns, alias ? alias->colnames : NULL,
                                    alias ? alias->n_colnames : 0);
    for (size_t i = 0; i < item->columns.count; i++) {
        struct value *value = &item->columns.items[i].value;
        /*
         * The planner may put a column's expression in place of a reference to it, so one that can
         * fail still can. An aggregate's stays behind, in the query that groups.
         */
        unsigned traits =
            value->traits & (TRAIT_NAMES_OBJECTS | TRAIT_LOOSE_COLLATION | TRAIT_UNORDERED_KEY);
        if (!value->is_aggregate)
            traits |= value->traits & (TRAIT_FAILS | TRAIT_BOUND | TRAIT_UNSTEADY | TRAIT_CARRIED |
                                       TRAIT_EQUATES | TRAIT_VAST);
        if (traits & TRAIT_FAILS)
            traits |= value->traits & TRAIT_COSTLESS;
        struct item_set reads =
            set_union(analysis, itself, level_outer_items(item->level, value->reads));
        *value = (struct value){
            .type = value->type != TYPE_UNKNOWN ? value->type
                    : value->is_parameter       ? 0
                                                : TYPE_TEXT,
            .digits = value->digits,
            .collation = value_outer_collation(value),
            .traits = traits | TRAIT_VARIES,
            .reads = reads,
            .feeds = traits & TRAIT_FAILS ? reads : (struct item_set){0},
            .is_row = value->is_row,
            .is_key = item->kind == ITEM_TABLE && value->column && value->column->in_primary_key,
            .item = item,
            .output = &item->columns.items[i],
            .passes = value->item ? value->output : NULL,
            .column = item->kind == ITEM_TABLE ? value->column : NULL,
        };
    }
}

void item_take_table_columns(struct item *item, const struct relation *relation,
                             const PgQuery__Alias *alias)
{
    struct analysis *analysis = item->level->text->analysis;
    struct outputs columns = {
        arena_alloc(analysis->arena, relation->column_count, sizeof(struct output)), 0, false};
    item->concealing = relation->conceals_columns ? relation : NULL;
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        struct value value = {.column = column->mask ? NULL : column};
        value_set_column_type(analysis, &value, column);
        /* The server puts a virtual column's expression in place of each use of it. */
        if (column->generated == 'v' || column->mask)
            value.traits |= TRAIT_FAILS | TRAIT_COSTLESS;
        if (relation->ownership &&
            (column->mask ? relation->has_unordered_index : column->in_unordered_index))
            value.traits |= TRAIT_UNORDERED_KEY;
        if (!column->is_hidden)
            columns.items[columns.count++] = (struct output){column->name, value};
    }
    item_take_columns(item, columns, alias);
}

const struct output *outputs_find(struct outputs columns, const char *name)
{
    const struct output *found = NULL;
    for (size_t i = 0; i < columns.count; i++) {
        if (strcmp(columns.items[i].name, name) != 0)
            continue;
        if (found)
            return NULL;
        found = &columns.items[i];
    }
    return found;
}

bool outputs_have(struct outputs columns, const char *name)
{
    for (size_t i = 0; name && i < columns.count; i++) {
        if (strcmp(columns.items[i].name, name) == 0)
            return true;
    }
    return false;
}
