#include "rewrite/catalogs/shown.h"

#include <string.h>

#include "policy/ownership.h"

bool shown_contains(struct analysis *analysis, const char *set, oid id)
{
    return shown_has(analysis->rewriter->ruleset->shown, set, id);
}

/* An allowed type is still hidden when only a view that cannot be used leads to it. */
bool catalogs_shows_type(struct analysis *analysis, const struct type *type)
{
    const struct relation *table = catalog_relation_by_id(analysis->catalog, type->relation);
    return shown_contains(analysis, "pg_type", type->id) ||
           (type->allowed && table && relation_is_owned(table));
}

/* `place` is an index's schema, or the kind of something that has none. */
static void add_name_key(struct buf *key, const char *place, const char *name)
{
    buf_add(key, place, strlen(place) + 1);
    buf_add_text(key, name);
}

static void index_names(struct analysis *analysis, struct map *parts_by_name)
{
    const struct catalog *catalog = analysis->catalog;
    for (size_t i = 0; i < catalog->parts.count; i++) {
        struct part *part = &catalog->parts.items[i];
        if (!part->name || strcmp(part->kind, "pg_constraint") == 0 ||
            !shown_contains(analysis, part->kind, part->id))
            continue;
        const struct relation *table = NULL;
        for (size_t n = 0; !table && n < part->mention_count; n++) {
            if (strcmp(part->mentioned_kinds[n], "pg_class") == 0)
                table = catalog_relation_by_id(catalog, part->mentioned[n]);
        }
        AUTO_BUF struct buf key = {0};
        add_name_key(&key, table ? table->schema : part->kind, part->name);
        map_put(parts_by_name, key.data, key.length, part);
    }
}

static const struct part *find_part(struct analysis *analysis, const char *place, const char *name)
{
    struct map *parts_by_name = &analysis->rewriter->parts_by_name;
    if (!parts_by_name->count)
        index_names(analysis, parts_by_name);
    AUTO_BUF struct buf key = {0};
    add_name_key(&key, place, name);
    return map_get(parts_by_name, key.data, key.length);
}

oid shown_relation(struct analysis *analysis, const char *schema, const char *name)
{
    const struct relation *relation = catalog_relation(analysis->catalog, schema, name);
    if (!relation) {
        const struct part *index = find_part(analysis, schema, name);
        return index && strcmp(index->kind, "pg_class") == 0 ? index->id : 0;
    }
    return shown_contains(analysis, "pg_class", relation->id) ? relation->id : 0;
}

oid shown_schema(struct analysis *analysis, const char *name)
{
    const struct schema *schema = catalog_schema(analysis->catalog, name);
    if (!schema)
        return strcmp(name, "pg_toast") == 0 ? TOAST_SCHEMA : 0;
    return shown_contains(analysis, "pg_namespace", schema->id) ? schema->id : 0;
}

oid shown_global(struct analysis *analysis, const char *set, const char *name)
{
    const struct part *part = find_part(analysis, set, name);
    return part ? part->id : 0;
}
