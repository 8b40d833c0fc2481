#include "rewrite/catalogs/shown.h"

#include <stdlib.h>
#include <string.h>

#include "common/words.h"
#include "policy/ownership.h"
#include "rewrite/catalogs/constants.h"

enum {
    TOAST_SCHEMA = 99,
    OIDS_PER_BUCKET = 8
};

struct set {
    struct map members; /* an oid to the set itself */
    bool has_built_ins;
    const char *bounds_sql;
    const char *path_sql;
};

struct catalogs {
    struct rewriter *rewriter;
    const struct catalog *catalog;
    view_test *is_usable;
    /* Settling analyses the views, and a view that reads the catalogs leads back here. */
    enum {
        UNSETTLED,
        SETTLING,
        SETTLED
    } state;
    struct map sets;
    struct map parts_by_name;
};

struct catalogs *catalogs_new(struct rewriter *rewriter, view_test *is_usable)
{
    struct catalogs *catalogs = xcalloc(1, sizeof *catalogs);
    *catalogs = (struct catalogs){rewriter, rewriter->ruleset->catalog, .is_usable = is_usable};
    return catalogs;
}

static void free_set(void *set)
{
    map_free(&((struct set *)set)->members, NULL);
    free(set);
}

void catalogs_free(struct catalogs *catalogs)
{
    map_free(&catalogs->sets, free_set);
    map_free(&catalogs->parts_by_name, NULL);
    free(catalogs);
}

static struct set *set_named(struct catalogs *catalogs, const char *name)
{
    struct set *set = map_get_text(&catalogs->sets, name);
    if (!set) {
        set = xcalloc(1, sizeof *set);
        /* initdb also makes the schema public, a superuser and three databases. */
        set->has_built_ins = !words_contain("pg_namespace pg_authid pg_database", name);
        map_put_text(&catalogs->sets, name, set);
    }
    return set;
}

static bool set_has(const struct set *set, oid id)
{
    return !id || (set->has_built_ins && id < FIRST_USER_OID) ||
           map_get(&set->members, &id, sizeof id);
}

static bool has(struct catalogs *catalogs, const char *set, oid id)
{
    return set_has(set_named(catalogs, set), id);
}

static void set_add(struct set *set, oid id)
{
    if (!set_has(set, id))
        map_put(&set->members, &id, sizeof id, set);
}

static void show(struct catalogs *catalogs, const char *set, oid id)
{
    set_add(set_named(catalogs, set), id);
}

static void show_schema(struct catalogs *catalogs, const char *name)
{
    const struct schema *schema = catalog_schema(catalogs->catalog, name);
    if (schema)
        show(catalogs, "pg_namespace", schema->id);
}

static bool extension_is_allowed(const struct catalog *catalog, const char *name)
{
    for (size_t i = 0; name && i < catalog->allowed_extensions.count; i++) {
        if (strcmp(catalog->allowed_extensions.items[i], name) == 0)
            return true;
    }
    return false;
}

static void show_relations(struct catalogs *catalogs)
{
    const struct catalog *catalog = catalogs->catalog;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const struct relation *relation = catalog->relations.items[i];
        if (relation->access == ACCESS_NONE ||
            (relation->access == ACCESS_VIEW && !catalogs->is_usable(catalogs->rewriter, relation)))
            continue;
        show(catalogs, "pg_class", relation->id);
        for (size_t n = 0; n < relation->sequences.count; n++) {
            if (catalog_allows_schema(catalog, relation->sequences.items[n]->schema))
                show(catalogs, "pg_class", relation->sequences.items[n]->id);
        }
    }
}

/* A driver looks up each type that it meets, and the types and the schema that this leads to. */
static void show_type(struct catalogs *catalogs, oid id)
{
    const struct type *type = catalog_type_by_id(catalogs->catalog, id);
    if (!type || has(catalogs, "pg_type", id))
        return;
    show(catalogs, "pg_type", id);
    show_schema(catalogs, type->schema);
    show_type(catalogs, type->array);
    show_type(catalogs, type->element);
    show_type(catalogs, type->base);
    const struct relation *fields = catalog_relation_by_id(catalogs->catalog, type->relation);
    if (fields && fields->kind == 'c')
        show(catalogs, "pg_class", fields->id);
    for (size_t i = 0; fields && i < fields->column_count; i++)
        show_type(catalogs, fields->columns[i].type);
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

static void show_code(struct catalogs *catalogs)
{
    const struct catalog *catalog = catalogs->catalog;
    for (size_t i = 0; i < catalog->types.count; i++) {
        const struct type *type = catalog->types.items[i];
        if (type->allowed && (stands_alone(catalog, type) ||
                              (type->relation && has(catalogs, "pg_class", type->relation))))
            show_type(catalogs, type->id);
    }
    for (size_t i = 0; i < catalog->functions.count; i++) {
        const struct function *function = catalog->functions.items[i];
        if (function->allowed) {
            show(catalogs, "pg_proc", function->id);
            show_schema(catalogs, function->schema);
        }
    }
    for (size_t i = 0; i < catalog->operators.count; i++) {
        const struct operator_entry *entry = catalog->operators.items[i];
        const struct schema *schema = catalog_schema(catalog, entry->schema);
        if (entry->allowed && schema && schema->searchable)
            show(catalogs, "pg_operator", entry->id);
    }
}

static bool mentions_hidden(struct catalogs *catalogs, const struct part *part)
{
    for (size_t i = 0; i < part->mention_count; i++) {
        const char *kind = part->mentioned_kinds[i];
        if (!has(catalogs, strcmp(kind, "pg_views") == 0 ? "view_definition" : kind,
                 part->mentioned[i]))
            return true;
    }
    return false;
}

static bool hide(struct catalogs *catalogs, const char *set, oid id)
{
    return map_remove(&set_named(catalogs, set)->members, &id, sizeof id) != NULL;
}

static void hide_with_children(struct catalogs *catalogs, const struct relation *relation)
{
    const struct type *row = catalog_type_by_id(catalogs->catalog, relation->row_type);
    hide(catalogs, "pg_class", relation->id);
    hide(catalogs, "pg_type", relation->row_type);
    hide(catalogs, "pg_type", row ? row->array : 0);
    for (size_t i = 0; i < relation->children.count; i++)
        hide_with_children(catalogs, relation->children.items[i]);
}

static void hide_tenant_constants(struct catalogs *catalogs)
{
    const struct catalog *catalog = catalogs->catalog;
    struct tenant_columns columns = tenant_columns_find(catalog);
    for (size_t i = 0; i < catalog->parts.count; i++) {
        const struct part *part = &catalog->parts.items[i];
        const char *holder = constant_holder(part);
        if (!holder || !constant_may_name_tenant(&columns, part))
            continue;
        const struct relation *child =
            strcmp(holder, "pg_class") == 0 ? catalog_relation_by_id(catalog, part->id) : NULL;
        if (child)
            hide_with_children(catalogs, child);
        else
            hide(catalogs, holder, part->id);
    }
    tenant_columns_free(&columns);
}

/* A constraint and its index mention each other, so all start as shown, and are then struck off. */
static void show_parts(struct catalogs *catalogs)
{
    const struct catalog *catalog = catalogs->catalog;
    for (size_t i = 0; i < catalog->parts.count; i++) {
        const struct part *part = &catalog->parts.items[i];
        if (strcmp(part->kind, "pg_extension") == 0
                ? extension_is_allowed(catalog, part->name)
                : !words_contain("pg_proc pg_operator", part->kind) && !constant_holder(part))
            show(catalogs, part->kind, part->id);
    }
    hide_tenant_constants(catalogs);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < catalog->parts.count; i++) {
            const struct part *part = &catalog->parts.items[i];
            if (mentions_hidden(catalogs, part) && hide(catalogs, part->kind, part->id))
                changed = true;
        }
    }
}

static bool bounds_are_shown(struct catalogs *catalogs, const struct relation *partition)
{
    for (size_t i = 0; i < partition->parents.count; i++) {
        const struct relation *parent = partition->parents.items[i];
        if (!has(catalogs, "pg_partitioned_table", parent->id) ||
            (parent->ownership && parent->ownership->columns[0]->bounds_partitions) ||
            !bounds_are_shown(catalogs, parent))
            return false;
    }
    return true;
}

static bool line_is_shown(struct catalogs *catalogs, const struct relation *relation, bool upward)
{
    struct relation *const *next = upward ? relation->parents.items : relation->children.items;
    for (size_t i = 0; i < (upward ? relation->parents.count : relation->children.count); i++) {
        if (!line_is_shown(catalogs, next[i], upward))
            return false;
    }
    return has(catalogs, "pg_class", relation->id);
}

static void show_families(struct catalogs *catalogs)
{
    for (size_t i = 0; i < catalogs->catalog->relations.count; i++) {
        const struct relation *relation = catalogs->catalog->relations.items[i];
        if (relation->parents.count && has(catalogs, "pg_class", relation->id) &&
            bounds_are_shown(catalogs, relation))
            show(catalogs, "partition_bounds", relation->id);
        if (line_is_shown(catalogs, relation, true) && line_is_shown(catalogs, relation, false))
            show(catalogs, "whole_family", relation->id);
    }
}

static oid oid_at(const struct map_walk *walk)
{
    oid id;
    memcpy(&id, walk->key, sizeof id);
    return id;
}

static void show_anything(struct catalogs *catalogs)
{
    struct set *anything = set_named(catalogs, "anything");
    for (struct map_walk sets = {0}; map_next(&catalogs->sets, &sets);) {
        const struct set *set = sets.value;
        for (struct map_walk walk = {0};
             strncmp(sets.key, "pg_", 3) == 0 && map_next(&set->members, &walk);)
            set_add(anything, oid_at(&walk));
    }
}

/* `place` is an index's schema, or the kind of something that has none. */
static void add_name_key(struct buf *key, const char *place, const char *name)
{
    buf_add(key, place, strlen(place) + 1);
    buf_add_text(key, name);
}

static void index_names(struct catalogs *catalogs)
{
    for (size_t i = 0; i < catalogs->catalog->parts.count; i++) {
        struct part *part = &catalogs->catalog->parts.items[i];
        if (!part->name || !has(catalogs, part->kind, part->id))
            continue;
        const struct relation *table = NULL;
        for (size_t n = 0; !table && n < part->mention_count; n++) {
            if (strcmp(part->mentioned_kinds[n], "pg_class") == 0)
                table = catalog_relation_by_id(catalogs->catalog, part->mentioned[n]);
        }
        AUTO_BUF struct buf key = {0};
        add_name_key(&key, table ? table->schema : part->kind, part->name);
        map_put(&catalogs->parts_by_name, key.data, key.length, part);
    }
}

/* NULL while a view is being tried for the sake of settling, whose SQL is never sent. */
static struct catalogs *settled(struct analysis *analysis)
{
    struct catalogs *catalogs = analysis->rewriter->catalogs;
    if (catalogs->state != UNSETTLED)
        return catalogs->state == SETTLED ? catalogs : NULL;
    catalogs->state = SETTLING;
    show(catalogs, "pg_namespace", TOAST_SCHEMA);
    for (size_t i = 0; i < catalogs->catalog->schemas.count; i++) {
        if (catalogs->catalog->schemas.items[i]->searchable)
            show(catalogs, "pg_namespace", catalogs->catalog->schemas.items[i]->id);
    }
    show_relations(catalogs);
    show_code(catalogs);
    show_parts(catalogs);
    show_families(catalogs);
    show_anything(catalogs);
    index_names(catalogs);
    set_named(catalogs, "built_in");
    catalogs->state = SETTLED;
    return catalogs;
}

/* The name may be a client's, so it makes no new set. */
static struct set *find_set(struct catalogs *catalogs, const char *name)
{
    struct set *set = map_get_text(&catalogs->sets, name);
    return set ? set : set_named(catalogs, "built_in");
}

bool shown_contains(struct analysis *analysis, const char *set, oid id)
{
    struct catalogs *catalogs = settled(analysis);
    return !catalogs || set_has(find_set(catalogs, set), id);
}

bool catalogs_shows_type(struct analysis *analysis, const struct type *type)
{
    return type->id < FIRST_USER_OID ||
           (type->allowed && (stands_alone(analysis->catalog, type) ||
                              shown_contains(analysis, "pg_type", type->id)));
}

static const struct part *find_part(struct analysis *analysis, const char *place, const char *name)
{
    const struct catalogs *catalogs = settled(analysis);
    AUTO_BUF struct buf key = {0};
    add_name_key(&key, place, name);
    return catalogs ? map_get(&catalogs->parts_by_name, key.data, key.length) : NULL;
}

oid shown_relation(struct analysis *analysis, const char *schema, const char *name)
{
    const struct relation *relation = catalog_relation(analysis->catalog, schema, name);
    if (!relation) {
        const struct part *index = find_part(analysis, schema, name);
        return index && strcmp(index->kind, "pg_class") == 0 ? index->id : 0;
    }
    if (relation->access != ACCESS_NONE && relation->access != ACCESS_VIEW)
        return relation->id;
    struct catalogs *catalogs = settled(analysis);
    bool is_shown =
        catalogs ? has(catalogs, "pg_class", relation->id) : relation->access == ACCESS_VIEW;
    return is_shown ? relation->id : 0;
}

oid shown_schema(struct analysis *analysis, const char *name)
{
    const struct schema *schema = catalog_schema(analysis->catalog, name);
    if (!schema)
        return strcmp(name, "pg_toast") == 0 ? TOAST_SCHEMA : 0;
    return schema->searchable || shown_contains(analysis, "pg_namespace", schema->id) ? schema->id
                                                                                      : 0;
}

oid shown_global(struct analysis *analysis, const char *set, const char *name)
{
    const struct part *part = find_part(analysis, set, name);
    return part ? part->id : 0;
}

static int compare_oids(const void *left, const void *right)
{
    return (*(const oid *)left > *(const oid *)right) - (*(const oid *)left < *(const oid *)right);
}

/* The least oid above those that a set holds without listing them. */
static oid floor_of(const struct set *set)
{
    return set->has_built_ins ? FIRST_USER_OID : 1;
}

/* A binary search among the ends of runs costs the planner nothing, unlike `= ANY` of a long list.
 */
static void write_bounds(struct buf *sql, const struct set *set)
{
    AUTO_FREE oid *ids = xcalloc(set->members.count + 1, sizeof *ids);
    size_t count = 0;
    for (struct map_walk walk = {0}; map_next(&set->members, &walk);)
        ids[count++] = oid_at(&walk);
    qsort(ids, count, sizeof *ids, compare_oids);

    buf_add_text(sql, "'{0");
    oid end = floor_of(set);
    for (size_t i = 0; i < count; end = ids[i++] + 1) {
        if (ids[i] != end)
            buf_printf(sql, ",%u,%u", end, ids[i]);
    }
    if (end) /* a run that reaches the greatest oid has none */
        buf_printf(sql, ",%u", end);
    buf_add_text(sql, "}'::pg_catalog.oid[]");
}

/* A hash table, in which a path can test its input and return it, having been given it only once.
 */
static void write_path(struct buf *sql, const struct set *set)
{
    size_t count = (set->members.count / OIDS_PER_BUCKET) | 1;
    AUTO_FREE struct buf *buckets = xcalloc(count, sizeof *buckets);
    for (struct map_walk walk = {0}; map_next(&set->members, &walk);) {
        struct buf *bucket = &buckets[oid_at(&walk) % count];
        buf_printf(bucket, "%s%u", bucket->length ? "," : "", oid_at(&walk));
    }
    buf_printf(sql, "'$ ? (@ < %u || @ == $shown[@ %% %zu][*])', '{\"shown\":[", floor_of(set),
               count);
    for (size_t i = 0; i < count; i++) {
        buf_printf(sql, "%s[%s]", i ? "," : "", buf_text(&buckets[i]));
        buf_free(&buckets[i]);
    }
    buf_add_text(sql, "]}'");
}

static const char *written_once(struct analysis *analysis, const char *name, bool as_path)
{
    struct catalogs *catalogs = settled(analysis);
    if (!catalogs)
        return "NULL";
    struct set *set = find_set(catalogs, name);
    const char **kept = as_path ? &set->path_sql : &set->bounds_sql;
    if (!*kept) {
        AUTO_BUF struct buf sql = {0};
        (as_path ? write_path : write_bounds)(&sql, set);
        *kept = arena_strdup(&catalogs->rewriter->arena, buf_text(&sql));
    }
    return *kept;
}

const char *shown_bounds_sql(struct analysis *analysis, const char *set)
{
    return written_once(analysis, set, false);
}

const char *shown_path_sql(struct analysis *analysis, const char *set)
{
    return written_once(analysis, set, true);
}
