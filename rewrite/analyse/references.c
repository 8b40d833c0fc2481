/* Notes which FROM item each name means, so that a view's columns can be spelled as its table's. */
#include "rewrite/analyse/references.h"

#include <string.h>

#include "common/words.h"
#include "rewrite/model/write.h"
#include "rewrite/text/layout.h"

bool references_is_system_column(const char *name)
{
    return words_contain("ctid tableoid xmin xmax cmin cmax", name);
}

static bool has_column(const struct item *item, const char *name)
{
    return outputs_have(item->columns, name) ||
           (item->kind == ITEM_TABLE && item->relation->kind != 'v' &&
            references_is_system_column(name));
}

static void find_column(const struct level *level, struct reference *reference)
{
    for (; level && !reference->item; level = level->parent) {
        bool is_open = false;
        for (size_t i = 0; i < level->visible.count; i++) {
            const struct item *item = level->visible.items[i];
            is_open |= item->columns_visible && item->columns.open;
            if (!item->columns_visible || !has_column(item, reference->name))
                continue;
            reference->is_ambiguous = reference->item != NULL;
            reference->item = item;
        }
        reference->is_doubtful |= is_open && !reference->item;
    }
}

static const struct item *find_item(const struct level *level, const char *name)
{
    for (; level; level = level->parent) {
        for (size_t i = 0; i < level->visible.count; i++) {
            const struct item *item = level->visible.items[i];
            if (item->name_visible && strcmp(item->name, name) == 0)
                return item;
        }
    }
    return NULL;
}

static const struct write *view_write_in_sight(const struct level *level)
{
    for (; level; level = level->parent) {
        for (size_t i = 0; level->write && i < level->visible.count; i++) {
            if (level->visible.items[i]->is_target && level->write->relation->kind == 'v')
                return level->write;
        }
    }
    return NULL;
}

void references_note(const struct level *level, const PgQuery__ColumnRef *node, bool lists)
{
    struct text *text = level->text;
    struct analysis *analysis = text->analysis;
    if (!analysis->view_writes.count)
        return;
    size_t count = node->n_fields;
    size_t first = token_at(text, node->location);
    struct reference found = {text,
                              node,
                              {first, first + 2 * count - 1},
                              tree_string(node->fields[count - 1]),
                              .write = view_write_in_sight(level)};
    if (count > 1) {
        found.item = find_item(level, tree_string(node->fields[count - 2]));
        found.is_row = !found.name && !lists;
    } else if (found.name) {
        find_column(level, &found);
        found.is_row = !found.item && find_item(level, found.name);
        found.item = found.is_row ? find_item(level, found.name) : found.item;
    }
    if (lists && found.item)
        LIST_ADD(analysis->arena, found.starred, (struct item *)found.item);
    for (size_t i = 0; lists && count == 1 && i < level->visible.count; i++) {
        if (level->visible.items[i]->columns_visible)
            LIST_ADD(analysis->arena, found.starred, level->visible.items[i]);
    }
    LIST_ADD(analysis->arena, analysis->references, found);
}
