#include "policy/catalog.h"

#include <string.h>

#include "common/buf.h"

bool schema_is_system(const char *schema)
{
    return strcmp(schema, "pg_catalog") == 0 || strcmp(schema, "information_schema") == 0;
}

struct schema *catalog_schema(const struct catalog *catalog, const char *name)
{
    return map_get_text(&catalog->schemas_by_name, name);
}

bool catalog_allows_schema(const struct catalog *catalog, const char *name)
{
    const struct schema *schema = catalog_schema(catalog, name);
    return schema && schema->allowed;
}

struct relation *catalog_relation(const struct catalog *catalog, const char *schema,
                                  const char *name)
{
    AUTO_BUF struct buf key = {0};
    buf_add(&key, schema, strlen(schema) + 1);
    buf_add_text(&key, name);
    return map_get(&catalog->relations_by_name, key.data, key.length);
}

struct relation *catalog_relation_by_id(const struct catalog *catalog, oid id)
{
    return map_get(&catalog->relations_by_id, &id, sizeof id);
}

struct type *catalog_type_by_id(const struct catalog *catalog, oid id)
{
    return map_get(&catalog->types_by_id, &id, sizeof id);
}

const struct operator_entry *catalog_operator_by_id(const struct catalog *catalog, oid id)
{
    return map_get(&catalog->operators_by_id, &id, sizeof id);
}

struct function *catalog_function_by_id(const struct catalog *catalog, oid id)
{
    return map_get(&catalog->functions_by_id, &id, sizeof id);
}

const struct cast *catalog_cast(const struct catalog *catalog, oid source, oid target)
{
    const oid key[] = {source, target};
    return map_get(&catalog->casts_by_types, key, sizeof key);
}

const struct column *relation_column(const struct relation *relation, const char *name)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        if (strcmp(relation->columns[i].name, name) == 0)
            return &relation->columns[i];
    }
    return NULL;
}

bool relation_has_foreign_rows(const struct relation *relation)
{
    bool has = relation->kind == 'f';
    for (size_t i = 0; !has && i < relation->children.count; i++)
        has = relation_has_foreign_rows(relation->children.items[i]);
    return has;
}

bool relation_shows_deleted_rows(const struct relation *relation)
{
    bool shows = relation->has_before_delete_trigger;
    for (size_t i = 0; !shows && i < relation->children.count; i++)
        shows = relation_shows_deleted_rows(relation->children.items[i]);
    return shows;
}

bool column_list_has(const struct column *const *columns, size_t count, const struct column *column)
{
    for (size_t i = 0; i < count; i++) {
        if (columns[i] == column)
            return true;
    }
    return false;
}

bool columns_in_unordered_index(const struct column *const *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (columns[i]->in_unordered_index)
            return true;
    }
    return false;
}

bool foreign_keys_match(const struct foreign_key *left, const struct foreign_key *right)
{
    bool same = left->parent == right->parent && left->role == right->role &&
                left->column_count == right->column_count;
    for (size_t i = 0; same && i < left->column_count; i++)
        same = strcmp(left->columns[i]->name, right->columns[i]->name) == 0 &&
               left->parent_columns[i] == right->parent_columns[i];
    return same;
}

bool key_is_serial(const struct foreign_key *key)
{
    static const char call[] = "nextval(";
    const struct column *column =
        *(key->role == KEY_BACKWARDS ? key->columns : key->parent_columns);
    return key->column_count == 1 &&
           (column->identity ||
            (column->default_sql && strncmp(column->default_sql, call, strlen(call)) == 0));
}

bool relation_accepts(const struct relation *relation, const char *name)
{
    for (size_t i = 0; i < relation->accepted.count; i++) {
        if (strcmp(relation->accepted.items[i], name) == 0)
            return true;
    }
    for (size_t i = 0; i < relation->parents.count; i++) {
        if (relation_accepts(relation->parents.items[i], name))
            return true;
    }
    return false;
}

struct type *catalog_types(const struct catalog *catalog, const char *name)
{
    return map_get_text(&catalog->types_by_name, name);
}

struct function *catalog_functions(const struct catalog *catalog, const char *name)
{
    return map_get_text(&catalog->functions_by_name, name);
}

struct operator_entry *catalog_operators(const struct catalog *catalog, const char *name)
{
    return map_get_text(&catalog->operators_by_name, name);
}

oid catalog_base_type(const struct catalog *catalog, oid type)
{
    const struct type *entry;
    while ((entry = catalog_type_by_id(catalog, type)) && entry->kind == 'd')
        type = entry->base;
    return type;
}

const struct type *catalog_base_entry(const struct catalog *catalog, oid type)
{
    return catalog_type_by_id(catalog, catalog_base_type(catalog, type));
}

const struct relation *catalog_fields(const struct catalog *catalog, oid type)
{
    const struct type *entry = catalog_base_entry(catalog, type);
    return entry ? catalog_relation_by_id(catalog, entry->relation) : NULL;
}

bool catalog_type_names_objects(const struct catalog *catalog, oid type)
{
    const struct type *entry = catalog_base_entry(catalog, type);
    if (!entry)
        return false;
    if (entry->element || entry->base)
        return catalog_type_names_objects(catalog, entry->element ? entry->element : entry->base);
    const struct relation *fields = catalog_relation_by_id(catalog, entry->relation);
    for (size_t i = 0; fields && i < fields->column_count; i++) {
        if (catalog_type_names_objects(catalog, fields->columns[i].type))
            return true;
    }
    if (entry->id >= FIRST_USER_OID || entry->kind != 'b')
        return false;
    /* Text search needs these two, and what they name holds no data. */
    if (strcmp(entry->name, "regconfig") == 0 || strcmp(entry->name, "regdictionary") == 0)
        return false;
    return strncmp(entry->name, "reg", 3) == 0 || strcmp(entry->name, "aclitem") == 0;
}

const struct function *catalog_denied_domain_check(const struct catalog *catalog, oid type)
{
    const struct type *entry = type >= FIRST_USER_OID ? catalog_type_by_id(catalog, type) : NULL;
    if (!entry)
        return NULL;
    for (size_t i = 0; i < entry->check_function_count; i++) {
        const struct function *check = catalog_function_by_id(catalog, entry->check_functions[i]);
        if (check && !check->allowed)
            return check;
    }
    const struct function *denied =
        catalog_denied_domain_check(catalog, entry->base ? entry->base : entry->element);
    const struct relation *fields = catalog_relation_by_id(catalog, entry->relation);
    for (size_t i = 0; !denied && fields && i < fields->column_count; i++)
        denied = catalog_denied_domain_check(catalog, fields->columns[i].type);
    return denied;
}
