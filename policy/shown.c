#include "policy/shown.h"

#include <stdlib.h>
#include <string.h>

#include "common/buf.h"
#include "common/words.h"
#include "policy/concealed.h"
#include "policy/object_functions.h"
#include "policy/ownership.h"
#include "policy/tenant_constants.h"

enum {
    OIDS_PER_BUCKET = 8
};

static const char *const set_names[] = {
    "built_in",      "pg_class",     "pg_type",         "pg_proc",           "pg_namespace",
    "pg_constraint", "pg_attrdef",   "pg_trigger",      "pg_rewrite",        "pg_operator",
    "pg_cast",       "pg_extension", "pg_am",           "pg_collation",      "pg_language",
    "pg_opclass",    "pg_opfamily",  "pg_ts_config",    "pg_ts_dict",        "pg_partitioned_table",
    "pg_authid",     "pg_database",  "view_definition", "domain_default",    "partition_bounds",
    "whole_family",  "anything",     "dumped_whole",    "dumped_with_parent"};

struct shown_set *shown_set(const struct shown *shown, const char *name)
{
    for (size_t i = 0; i < shown->sets.count; i++) {
        if (strcmp(shown->sets.items[i].name, name) == 0)
            return &shown->sets.items[i];
    }
    return shown->sets.items;
}

bool shown_has(const struct shown *shown, const char *name, oid id)
{
    const struct shown_set *set = shown_set(shown, name);
    return id < set->floor || map_get(&set->members, &id, sizeof id);
}

const struct system_query *shown_query(const struct shown *shown, oid relation)
{
    return map_get(&shown->queries, &relation, sizeof relation);
}

static void show(struct shown *shown, const char *name, oid id)
{
    struct shown_set *set = shown_set(shown, name);
    if (set->number && id >= set->floor)
        map_put(&set->members, &id, sizeof id, set);
}

static bool hide(struct shown *shown, const char *set, oid id)
{
    return map_remove(&shown_set(shown, set)->members, &id, sizeof id) != NULL;
}

static void show_schema(struct shown *shown, const char *name)
{
    const struct schema *schema = catalog_schema(shown->catalog, name);
    if (schema)
        show(shown, "pg_namespace", schema->id);
}

static bool extension_is_allowed(const struct catalog *catalog, const char *name)
{
    for (size_t i = 0; name && i < catalog->allowed_extensions.count; i++) {
        if (strcmp(catalog->allowed_extensions.items[i], name) == 0)
            return true;
    }
    return false;
}

static bool is_in_reach(const struct shown *shown, const char *kind, oid id)
{
    const struct catalog *catalog = shown->catalog;
    if (strcmp(kind, "pg_class") == 0) {
        const struct relation *relation = catalog_relation_by_id(catalog, id);
        return id < FIRST_USER_OID
                   ? shown_query(shown, id) != NULL
                   : !relation || relation->kind == 'c' || shown_has(shown, kind, id);
    }
    if (strcmp(kind, "pg_proc") == 0) {
        const struct function *function = catalog_function_by_id(catalog, id);
        return function &&
               (function->allowed || (id < FIRST_USER_OID && object_function(function->name)));
    }
    const struct operator_entry *entry =
        strcmp(kind, "pg_operator") == 0 ? catalog_operator_by_id(catalog, id) : NULL;
    const struct type *type = strcmp(kind, "pg_type") == 0 ? catalog_type_by_id(catalog, id) : NULL;
    return (!entry || entry->allowed) && (!type || type->allowed);
}

/* A view that uses what is out of reach looks as if it did not exist. */
static bool is_unusable_view(const struct shown *shown, const struct part *part)
{
    const struct relation *view = strcmp(part->kind, "view_definition") == 0
                                      ? catalog_relation_by_id(shown->catalog, part->id)
                                      : NULL;
    for (size_t i = 0; view && view->access == ACCESS_VIEW && i < part->mention_count; i++) {
        if (!is_in_reach(shown, part->mentioned_kinds[i], part->mentioned[i]))
            return true;
    }
    return false;
}

static void add_query(struct shown *shown, const struct relation *relation, bool dumps_whole)
{
    struct system_query *query = relation->access == ACCESS_SYSTEM
                                     ? system_relation_query(shown->catalog, relation, dumps_whole)
                                     : NULL;
    if (query)
        map_put(&shown->queries, &relation->id, sizeof relation->id, query);
}

static void show_relations(struct shown *shown)
{
    struct catalog *catalog = shown->catalog;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const struct relation *relation = catalog->relations.items[i];
        if (relation->access == ACCESS_NONE)
            continue;
        show(shown, "pg_class", relation->id);
        for (size_t n = 0; n < relation->sequences.count; n++) {
            if (catalog_allows_schema(catalog, relation->sequences.items[n]->schema) &&
                !relation->sequences.items[n]->conceals_sequence)
                show(shown, "pg_class", relation->sequences.items[n]->id);
        }
        add_query(shown, relation, false);
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < catalog->parts.count; i++) {
            const struct part *part = &catalog->parts.items[i];
            changed |= is_unusable_view(shown, part) && hide(shown, "pg_class", part->id);
        }
    }
}

/* A driver looks up each type that it meets, and the types and the schema that this leads to. */
static void show_type(struct shown *shown, oid id)
{
    const struct type *type = catalog_type_by_id(shown->catalog, id);
    if (!type || shown_has(shown, "pg_type", id))
        return;
    show(shown, "pg_type", id);
    show_schema(shown, type->schema);
    show_type(shown, type->array);
    show_type(shown, type->element);
    show_type(shown, type->base);
    const struct relation *fields = catalog_relation_by_id(shown->catalog, type->relation);
    if (fields && fields->kind == 'c')
        show(shown, "pg_class", fields->id);
    for (size_t i = 0; fields && i < fields->column_count; i++)
        show_type(shown, fields->columns[i].is_hidden ? 0 : fields->columns[i].type);
}

/* Whether a type is shown for its own sake, whatever the views turn out to be. */
static bool stands_alone(const struct catalog *catalog, const struct type *type)
{
    const struct relation *relation = catalog_relation_by_id(catalog, type->relation);
    if (relation && relation->kind != 'c')
        return relation->access != ACCESS_NONE && relation->access != ACCESS_VIEW;
    return !(type->element && type->kind == 'b') &&
           (catalog_allows_schema(catalog, type->schema) ||
            extension_is_allowed(catalog, type->extension));
}

static void show_code(struct shown *shown)
{
    const struct catalog *catalog = shown->catalog;
    for (size_t i = 0; i < catalog->types.count; i++) {
        const struct type *type = catalog->types.items[i];
        if (type->allowed && (stands_alone(catalog, type) ||
                              (type->relation && shown_has(shown, "pg_class", type->relation))))
            show_type(shown, type->id);
    }
    for (size_t i = 0; i < catalog->functions.count; i++) {
        const struct function *function = catalog->functions.items[i];
        if (function->allowed) {
            show(shown, "pg_proc", function->id);
            show_schema(shown, function->schema);
        }
    }
    for (size_t i = 0; i < catalog->operators.count; i++) {
        const struct operator_entry *entry = catalog->operators.items[i];
        const struct schema *schema = catalog_schema(catalog, entry->schema);
        if (entry->allowed && schema && schema->searchable)
            show(shown, "pg_operator", entry->id);
    }
}

/*
 * With a generated column's expression, anyone could compute the stored value. A constant default
 * is the stored value of every row that is older than the column. One such as now() tells nothing,
 * and an ORM leaves the column out of an INSERT if it sees a default.
 */
static bool fills_masked_column(const struct catalog *catalog, const struct part *part)
{
    const struct column *filled = NULL;
    for (size_t i = 0; strcmp(part->kind, "pg_attrdef") == 0 && i < part->mention_count; i++) {
        const struct column *column = part_column(catalog, part, i);
        if (column && (!filled || column->generated))
            filled = column;
    }
    return filled && filled->mask &&
           (filled->generated || !filled->default_tree || strstr(filled->default_tree, "{CONST"));
}

static bool mentions_hidden(struct shown *shown, const struct part *part)
{
    for (size_t i = 0; i < part->mention_count; i++) {
        const char *kind = part->mentioned_kinds[i];
        if (!shown_has(shown, strcmp(kind, "pg_views") == 0 ? "view_definition" : kind,
                       part->mentioned[i]))
            return true;
    }
    return part_mentions_hidden_column(shown->catalog, part) ||
           fills_masked_column(shown->catalog, part);
}

static void hide_with_children(struct shown *shown, const struct relation *relation)
{
    const struct type *row = catalog_type_by_id(shown->catalog, relation->row_type);
    hide(shown, "pg_class", relation->id);
    hide(shown, "pg_type", relation->row_type);
    hide(shown, "pg_type", row ? row->array : 0);
    for (size_t i = 0; i < relation->children.count; i++)
        hide_with_children(shown, relation->children.items[i]);
}

static void hide_tenant_constants(struct shown *shown)
{
    const struct catalog *catalog = shown->catalog;
    struct tenant_columns columns = tenant_columns_find(catalog);
    for (size_t i = 0; i < catalog->parts.count; i++) {
        const struct part *part = &catalog->parts.items[i];
        const char *holder = constant_holder(part);
        if (!holder || !constant_may_name_tenant(&columns, part))
            continue;
        const struct relation *child =
            strcmp(holder, "pg_class") == 0 ? catalog_relation_by_id(catalog, part->id) : NULL;
        if (child)
            hide_with_children(shown, child);
        else
            hide(shown, holder, part->id);
    }
    tenant_columns_free(&columns);
}

/* A constraint and its index mention each other, so all start as shown, and are then struck off. */
static void show_parts(struct shown *shown)
{
    const struct catalog *catalog = shown->catalog;
    for (size_t i = 0; i < catalog->parts.count; i++) {
        const struct part *part = &catalog->parts.items[i];
        if (strcmp(part->kind, "pg_authid") == 0 && strcmp(part->name, catalog->role) == 0)
            shown->role = part->id;
        if (strcmp(part->kind, "pg_extension") == 0
                ? extension_is_allowed(catalog, part->name)
                : !words_contain("pg_proc pg_operator", part->kind) && !constant_holder(part))
            show(shown, part->kind, part->id);
    }
    hide_tenant_constants(shown);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < catalog->parts.count; i++) {
            const struct part *part = &catalog->parts.items[i];
            if (mentions_hidden(shown, part) && hide(shown, part->kind, part->id))
                changed = true;
        }
    }
}

static bool is_partitioned_by_owner(const struct relation *table)
{
    for (size_t i = 0; table->ownership && i < table->ownership->column_count; i++) {
        if (table->ownership->columns[i]->bounds_partitions)
            return true;
    }
    return false;
}

static bool bounds_are_shown(struct shown *shown, const struct relation *partition)
{
    for (size_t i = 0; i < partition->parents.count; i++) {
        const struct relation *parent = partition->parents.items[i];
        if (!shown_has(shown, "pg_partitioned_table", parent->id) ||
            is_partitioned_by_owner(parent) || !bounds_are_shown(shown, parent))
            return false;
    }
    return true;
}

static bool line_is_shown(struct shown *shown, const struct relation *relation, bool upward)
{
    struct relation *const *next = upward ? relation->parents.items : relation->children.items;
    for (size_t i = 0; i < (upward ? relation->parents.count : relation->children.count); i++) {
        if (!line_is_shown(shown, next[i], upward))
            return false;
    }
    return shown_has(shown, "pg_class", relation->id);
}

static void show_families(struct shown *shown)
{
    for (size_t i = 0; i < shown->catalog->relations.count; i++) {
        const struct relation *relation = shown->catalog->relations.items[i];
        if (relation->parents.count && shown_has(shown, "pg_class", relation->id) &&
            bounds_are_shown(shown, relation))
            show(shown, "partition_bounds", relation->id);
        if (line_is_shown(shown, relation, true) && line_is_shown(shown, relation, false))
            show(shown, "whole_family", relation->id);
    }
}

/* Whether what is shown of a relation's definition would not give the rows that tenants see. */
static bool is_dumped_whole(const struct shown *shown, const struct relation *relation)
{
    if (relation->kind == 'v')
        return relation->access == ACCESS_SHARED ||
               !shown_has(shown, "view_definition", relation->id);
    bool is_whole =
        relation->kind == 'm' || relation->kind == 'f' ||
        (relation->kind == 'p' && !shown_has(shown, "pg_partitioned_table", relation->id));
    for (size_t i = 0; i < relation->children.count; i++)
        is_whole |= !shown_has(shown, relation->kind == 'p' ? "partition_bounds" : "pg_class",
                               relation->children.items[i]->id);
    return is_whole;
}

static void dump_with_parent(struct shown *shown, const struct relation *parent)
{
    for (size_t i = 0; i < parent->children.count; i++) {
        if (shown_has(shown, "pg_class", parent->children.items[i]->id))
            show(shown, "dumped_with_parent", parent->children.items[i]->id);
        dump_with_parent(shown, parent->children.items[i]);
    }
}

static void show_dump(struct shown *shown)
{
    const struct catalog *catalog = shown->catalog;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const struct relation *relation = catalog->relations.items[i];
        if (relation->id < FIRST_USER_OID || !shown_has(shown, "pg_class", relation->id) ||
            !is_dumped_whole(shown, relation))
            continue;
        show(shown, "dumped_whole", relation->id);
        dump_with_parent(shown, relation);
    }
    if (shown_set(shown, "dumped_whole")->members.count) {
        add_query(shown, catalog_relation(catalog, "pg_catalog", "pg_class"), true);
        add_query(shown, catalog_relation(catalog, "pg_catalog", "pg_rewrite"), true);
    }
}

static oid oid_at(const struct map_walk *walk)
{
    oid id;
    memcpy(&id, walk->key, sizeof id);
    return id;
}

static void show_anything(struct shown *shown)
{
    for (size_t i = 0; i < shown->sets.count; i++) {
        const struct shown_set *set = &shown->sets.items[i];
        for (struct map_walk walk = {0};
             strncmp(set->name, "pg_", 3) == 0 && map_next(&set->members, &walk);)
            show(shown, "anything", oid_at(&walk));
    }
}

static int compare_oids(const void *left, const void *right)
{
    return (*(const oid *)left > *(const oid *)right) - (*(const oid *)left < *(const oid *)right);
}

static void write_runs(struct arena *arena, struct shown_set *set, const oid *ids)
{
    AUTO_BUF struct buf runs = {0};
    buf_add_byte(&runs, '0');
    oid end = set->floor;
    for (size_t i = 0; i < set->members.count; end = ids[i++] + 1) {
        if (ids[i] != end)
            buf_printf(&runs, ",%u,%u", end, ids[i]);
    }
    if (end) /* a run that reaches the greatest oid has none */
        buf_printf(&runs, ",%u", end);
    set->runs = arena_strdup(arena, buf_text(&runs));
}

static void write_table(struct arena *arena, struct shown_set *set, const oid *ids)
{
    size_t count = set->bucket_count = (set->members.count / OIDS_PER_BUCKET) | 1;
    AUTO_FREE struct buf *buckets = xcalloc(count, sizeof *buckets);
    for (size_t i = 0; i < set->members.count; i++) {
        struct buf *bucket = &buckets[ids[i] % count];
        buf_printf(bucket, "%s%u", bucket->length ? "," : "", ids[i]);
    }
    AUTO_BUF struct buf table = {0};
    for (size_t i = 0; i < count; i++) {
        buf_printf(&table, "%s[%s]", i ? "," : "", buf_text(&buckets[i]));
        buf_free(&buckets[i]);
    }
    set->table = arena_printf(arena, "[%s]", buf_text(&table));
}

/* In order, so that every process writes the same text for one snapshot. */
static void write_set(struct arena *arena, struct shown_set *set)
{
    AUTO_FREE oid *ids = xcalloc(set->members.count + 1, sizeof *ids);
    size_t count = 0;
    for (struct map_walk walk = {0}; map_next(&set->members, &walk);)
        ids[count++] = oid_at(&walk);
    qsort(ids, count, sizeof *ids, compare_oids);
    write_runs(arena, set, ids);
    write_table(arena, set, ids);
}

struct shown *shown_new(struct catalog *catalog)
{
    struct shown *shown = ARENA_NEW(&catalog->arena, struct shown);
    shown->catalog = catalog;
    for (uint32_t i = 0; i < COUNT_OF(set_names); i++) {
        /* initdb also makes the schema public, a superuser and three databases. */
        bool is_listed = words_contain(
            "pg_namespace pg_authid pg_database dumped_whole dumped_with_parent", set_names[i]);
        LIST_ADD(&catalog->arena, shown->sets,
                 (struct shown_set){set_names[i], i, .floor = is_listed ? 1 : FIRST_USER_OID});
    }
    show(shown, "pg_namespace", TOAST_SCHEMA);
    for (size_t i = 0; i < catalog->schemas.count; i++) {
        if (catalog->schemas.items[i]->searchable)
            show(shown, "pg_namespace", catalog->schemas.items[i]->id);
    }
    show_relations(shown);
    show_code(shown);
    show_parts(shown);
    show_families(shown);
    show_anything(shown);
    show_dump(shown);
    for (size_t i = 0; i < shown->sets.count; i++)
        write_set(&catalog->arena, &shown->sets.items[i]);
    return shown;
}

void shown_free(struct shown *shown)
{
    for (size_t i = 0; i < shown->sets.count; i++)
        map_free(&shown->sets.items[i].members, NULL);
    map_free(&shown->queries, NULL);
}
