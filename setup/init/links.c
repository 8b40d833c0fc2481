#include "setup/init/links.h"

#include <stdlib.h>
#include <string.h>

#include "common/words.h"
#include "setup/names.h"
#include "setup/relations.h"
#include "setup/sensitive.h"

struct finder {
    struct arena *arena;
    const struct catalog *catalog;
    struct map by_id;
    struct map by_name; /* the schema, a dot, and name_joined() */
};

static struct draft_table *table_called(const struct finder *finder, const char *schema,
                                        const char *singular)
{
    static const char *const plurals[][2] = {{"", "s"},
                                             {"", ""},
                                             {"", "es"},
                                             {"y", "ies"},
                                             {"is", "es"},
                                             {"person", "people"},
                                             {"child", "children"}};
    size_t length = strlen(singular);
    for (size_t i = 0; i < COUNT_OF(plurals); i++) {
        size_t cut = strlen(plurals[i][0]);
        if (cut > length || strcmp(singular + length - cut, plurals[i][0]) != 0)
            continue;
        struct draft_table *table = map_get_text(
            &finder->by_name, arena_printf(finder->arena, "%s.%.*s%s", schema, (int)(length - cut),
                                           singular, plurals[i][1]));
        if (table)
            return table;
    }
    return NULL;
}

/* Rails and Django leave a module's prefix out: in `shop_items`, `order_id` is `shop_orders`. */
static struct draft_table *table_named_by(const struct finder *finder, const struct relation *from,
                                          const struct column *column)
{
    struct arena *arena = finder->arena;
    const char *stem = name_key_stem(arena, column->name);
    if (!stem)
        return NULL;
    struct draft_table *table = table_called(finder, from->schema, stem);
    const char *words = name_words(arena, from->name);
    for (const char *end = words; !table && (end = strchr(end, ' ')); end++) {
        const char *prefix = name_joined(arena, arena_copy(arena, words, (size_t)(end - words)));
        table = table_called(finder, from->schema, arena_printf(arena, "%s%s", prefix, stem));
    }
    return table;
}

static oid type_family(const struct catalog *catalog, const struct column *column)
{
    oid type = catalog_base_type(catalog, column->type);
    if (type == TYPE_INT2 || type == TYPE_INT4)
        return TYPE_INT8;
    return type == TYPE_VARCHAR ? TYPE_TEXT : type;
}

/* The unique column of the same name, or of the name's last word, or else the primary key. */
static const struct column *key_named_by(const struct finder *finder, const struct relation *parent,
                                         const struct column *column)
{
    const char *words = name_words(finder->arena, column->name);
    const struct column *best = NULL;
    int best_rank = 0;
    for (size_t i = 0; i < parent->column_count; i++) {
        const struct column *key = &parent->columns[i];
        const char *key_words = name_words(finder->arena, key->name);
        int rank = 4 * (strcmp(key_words, words) == 0) +
                   2 * (!strchr(key_words, ' ') && name_ends_with(words, key_words)) +
                   key->in_primary_key;
        if (key->is_unique && rank > best_rank &&
            type_family(finder->catalog, key) == type_family(finder->catalog, column)) {
            best = key;
            best_rank = rank;
        }
    }
    return best;
}

/* As `owner_id` is beside `owner_type`. */
static bool has_type_column(struct arena *arena, const struct relation *table, const char *stem)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = name_joined(arena, table->columns[i].name);
        if (!table->columns[i].in_primary_key && strncmp(name, stem, strlen(stem)) == 0 &&
            words_contain("type kind table class model", name + strlen(stem)))
            return true;
    }
    return false;
}

static void link_by_name(const struct finder *finder, struct draft_table *table,
                         const struct column *column)
{
    const struct relation *relation = table->relation;
    const char *stem = name_key_stem(finder->arena, column->name);
    struct draft_table *parent = table_named_by(finder, relation, column);
    if (!stem || parent == table || column_is_foreign(relation, column))
        return;
    if (has_type_column(finder->arena, relation, stem) ||
        (!parent && words_contain("entity resource object target subject record", stem))) {
        table->polymorphic_key = column;
        return;
    }
    const struct column *key = parent ? key_named_by(finder, parent->relation, column) : NULL;
    if (key)
        LIST_ADD(finder->arena, table->links,
                 (struct link){parent, column, key, .is_named_for_parent = true});
}

static void link_table(const struct finder *finder, struct draft_table *table)
{
    const struct relation *relation = table->relation;
    for (size_t i = 0; i < relation->key_count; i++) {
        const struct foreign_key *key = &relation->keys[i];
        struct draft_table *parent = map_get(&finder->by_id, &key->parent->id, sizeof(oid));
        if (parent && key->enforced && !key->has_period)
            LIST_ADD(finder->arena, table->links,
                     (struct link){parent, key->columns[0], key->parent_columns[0], key,
                                   table_named_by(finder, relation, key->columns[0]) == parent});
    }
    for (size_t i = 0; strchr("rp", relation->kind) && i < relation->column_count; i++)
        link_by_name(finder, table, &relation->columns[i]);
}

static bool has_several_schemas(const struct catalog *catalog)
{
    size_t count = 0;
    for (size_t i = 0; i < catalog->schemas.count; i++)
        count += catalog->schemas.items[i]->allowed;
    return count > 1;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct draft_table *)left)->name,
                  ((const struct draft_table *)right)->name);
}

struct draft_tables links_find(struct arena *arena, const struct catalog *catalog)
{
    struct draft_tables tables = {.arena = arena, .catalog = catalog};
    bool qualifies = has_several_schemas(catalog);
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const struct relation *relation = catalog->relations.items[i];
        if (!catalog_allows_schema(catalog, relation->schema) || !strchr("rpmfv", relation->kind) ||
            relation_is_partition(relation))
            continue;
        LIST_ADD(arena, tables,
                 (struct draft_table){
                     .relation = relation,
                     .name = qualifies
                                 ? arena_printf(arena, "%s.%s", relation->schema, relation->name)
                                 : relation->name,
                     .holds_people = table_looks_like_people(relation),
                     .holds_credentials = table_looks_like_credentials(catalog, relation)});
    }
    if (tables.count)
        qsort(tables.items, tables.count, sizeof *tables.items, by_name);

    struct finder finder = {.arena = arena, .catalog = catalog};
    for (struct draft_table *table = tables.items; table < tables.items + tables.count; table++) {
        const struct relation *relation = table->relation;
        map_put(&finder.by_id, &relation->id, sizeof relation->id, table);
        if (strchr("rp", relation->kind))
            map_put_text(
                &finder.by_name,
                arena_printf(arena, "%s.%s", relation->schema, name_joined(arena, relation->name)),
                table);
    }
    for (size_t i = 0; i < tables.count; i++)
        link_table(&finder, &tables.items[i]);
    map_free(&finder.by_id, NULL);
    map_free(&finder.by_name, NULL);
    return tables;
}
