/* Reads the JSON that catalog_snapshot.sql gives. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "common/buf.h"
#include "policy/catalog.h"

/* Reads one JSON array from left to right. A missing or null field gives a zero. */
struct fields {
    struct catalog *catalog;
    const json_t *array;
    size_t next;
};

static const json_t *next_value(struct fields *fields)
{
    return json_array_get(fields->array, fields->next++);
}

static json_int_t next_number(struct fields *fields)
{
    return json_integer_value(next_value(fields));
}

static bool next_flag(struct fields *fields)
{
    const json_t *value = next_value(fields);
    return json_is_true(value);
}

static char next_letter(struct fields *fields)
{
    const char *text = json_string_value(next_value(fields));
    return text ? text[0] : '\0';
}

static const char *next_optional_text(struct fields *fields)
{
    const char *text = json_string_value(next_value(fields));
    return text ? arena_strdup(&fields->catalog->arena, text) : NULL;
}

static const char *next_text(struct fields *fields)
{
    const char *text = next_optional_text(fields);
    return text ? text : "";
}

static oid *next_oids(struct fields *fields, size_t *count)
{
    const json_t *list = next_value(fields);
    *count = json_array_size(list);
    oid *oids = arena_alloc(&fields->catalog->arena, *count, sizeof *oids);
    for (size_t i = 0; i < *count; i++)
        oids[i] = (oid)json_integer_value(json_array_get(list, i));
    return oids;
}

static struct fields fields_at(struct catalog *catalog, const json_t *list, size_t index)
{
    return (struct fields){.catalog = catalog, .array = json_array_get(list, index)};
}

static struct fields next_list(struct fields *fields)
{
    return (struct fields){.catalog = fields->catalog, .array = next_value(fields)};
}

static bool has_more(const struct fields *fields)
{
    return fields->next < json_array_size(fields->array);
}

static void read_schema(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct schema *schema = ARENA_NEW(&catalog->arena, struct schema);
    schema->id = next_number(fields);
    schema->name = next_text(fields);
    LIST_ADD(&catalog->arena, catalog->schemas, schema);
    map_put_text(&catalog->schemas_by_name, schema->name, schema);
}

static void read_column(struct fields *fields, struct column *column)
{
    column->name = next_text(fields);
    column->type = next_number(fields);
    column->typmod = next_number(fields);
    column->type_sql = next_text(fields);
    column->bare_type_sql = next_text(fields);
    column->default_sql = next_optional_text(fields);
    column->identity = next_letter(fields);
    column->generated = next_letter(fields);
    column->not_null = next_flag(fields);
    column->collation = next_number(fields);
    column->loose_collation = next_flag(fields);
    column->in_primary_key = next_flag(fields);
    column->bounds_partitions = next_flag(fields);
    column->in_own_check = next_flag(fields);
    column->in_numrange_gist = next_flag(fields);
    column->set_by_trigger = next_flag(fields);
    column->collation_sql = next_optional_text(fields);
    column->number = next_number(fields);
    column->default_tree = next_optional_text(fields);
}

static void read_rule(struct fields fields, struct relation *relation)
{
    struct rewrite_rule rule = {.name = next_text(&fields)};
    rule.event = (enum write_event)next_number(&fields);
    LIST_ADD(&fields.catalog->arena, relation->rules, rule);
}

static void read_unique_key(struct fields fields, struct relation *relation)
{
    struct arena *arena = &fields.catalog->arena;
    struct unique_key key = {.name = next_text(&fields)};
    key.is_inherited = next_flag(&fields);
    key.is_exclusion = next_flag(&fields);
    key.nulls_conflict = next_flag(&fields);
    key.predicate_sql = next_optional_text(&fields);
    key.partition_sql = next_optional_text(&fields);
    for (struct fields names = next_list(&fields); has_more(&names);) {
        const struct column *column = relation_column(relation, next_text(&names));
        if (column)
            LIST_ADD(arena, key.columns, column);
    }
    for (struct fields elements = next_list(&fields); has_more(&elements);) {
        struct fields parts = next_list(&elements);
        struct index_element element = {.column = relation_column(relation, next_text(&parts))};
        element.sql = next_text(&parts);
        element.operator_sql = next_text(&parts);
        element.is_equality = next_flag(&parts);
        element.operator_id = next_number(&parts);
        LIST_ADD(arena, key.elements, element);
    }
    key.constraint = next_number(&fields);
    key.predicate_tree = next_optional_text(&fields);
    key.expression_trees = next_optional_text(&fields);
    LIST_ADD(arena, relation->unique_keys, key);
}

enum {
    RELATION_LINKS_FIELD = 16
};

static void read_relation(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct relation *relation = ARENA_NEW(&catalog->arena, struct relation);
    relation->id = next_number(fields);
    relation->schema = next_text(fields);
    relation->name = next_text(fields);
    relation->kind = next_letter(fields);
    relation->row_type = next_number(fields);
    relation->view_sql = next_optional_text(fields);
    relation->needs_owner_for = next_optional_text(fields);
    relation->trigger_events = next_number(fields);
    relation->has_before_insert_trigger = next_flag(fields);
    relation->calls_functions = next_flag(fields);
    relation->checks_call_functions = next_flag(fields);
    relation->has_row_security = next_flag(fields);
    relation->is_partition_of_one_value = next_flag(fields);

    const json_t *columns = next_value(fields);
    relation->column_count = json_array_size(columns);
    relation->columns = arena_alloc(&catalog->arena, relation->column_count, sizeof(struct column));
    for (size_t i = 0; i < relation->column_count; i++) {
        struct fields column = fields_at(catalog, columns, i);
        read_column(&column, &relation->columns[i]);
    }
    for (struct fields rules = next_list(fields); has_more(&rules);)
        read_rule(next_list(&rules), relation);
    for (struct fields keys = next_list(fields); has_more(&keys);)
        read_unique_key(next_list(&keys), relation);

    AUTO_BUF struct buf key = {0};
    buf_add(&key, relation->schema, strlen(relation->schema) + 1);
    buf_add_text(&key, relation->name);
    map_put(&catalog->relations_by_name, key.data, key.length, relation);
    map_put(&catalog->relations_by_id, &relation->id, sizeof relation->id, relation);
    LIST_ADD(&catalog->arena, catalog->relations, relation);
}

/* NULL when one of the names is not a column. */
static const struct column **next_columns(struct fields *fields, const struct relation *relation,
                                          size_t count)
{
    const json_t *names = next_value(fields);
    const struct column **columns = arena_alloc(&fields->catalog->arena, count, sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        columns[i] = name ? relation_column(relation, name) : NULL;
        if (!columns[i])
            return NULL;
    }
    return columns;
}

static bool read_key(struct fields *fields, struct relation *child, struct foreign_key *key)
{
    struct arena *arena = &fields->catalog->arena;
    key->child = child;
    key->name = next_text(fields);
    key->parent = catalog_relation_by_id(fields->catalog, next_number(fields));
    key->column_count = json_array_size(json_array_get(fields->array, fields->next));
    if (!key->parent || !key->column_count)
        return false;
    key->columns = next_columns(fields, child, key->column_count);
    key->parent_columns = next_columns(fields, key->parent, key->column_count);
    key->enforced = next_flag(fields);
    key->on_update = next_letter(fields);
    key->on_delete = next_letter(fields);
    key->validated = next_flag(fields);
    key->deferrable = next_flag(fields);
    key->has_period = next_flag(fields);
    struct fields operators = next_list(fields);
    struct fields set_on_delete = next_list(fields);
    size_t operator_count;
    key->operators = next_oids(fields, &operator_count);
    key->operators_sql = arena_alloc(arena, key->column_count, sizeof *key->operators_sql);
    key->set_on_delete = arena_alloc(arena, key->column_count, sizeof *key->set_on_delete);
    for (size_t i = 0; i < key->column_count; i++) {
        key->operators_sql[i] = next_text(&operators);
        key->set_on_delete[i] = next_flag(&set_on_delete);
    }
    LIST_ADD(arena, key->parent->referencing_keys, key);
    return key->columns && key->parent_columns && operator_count == key->column_count;
}

/* The fields that point to other relations, read once all of them exist. */
static bool link_relation(struct fields *fields, struct relation *relation)
{
    struct catalog *catalog = fields->catalog;
    fields->next = RELATION_LINKS_FIELD;
    const json_t *keys = next_value(fields);
    relation->key_count = json_array_size(keys);
    relation->keys = arena_alloc(&catalog->arena, relation->key_count, sizeof *relation->keys);
    for (size_t i = 0; i < relation->key_count; i++) {
        struct fields key = fields_at(catalog, keys, i);
        if (!read_key(&key, relation, &relation->keys[i]))
            return false;
    }

    size_t count;
    const oid *ids = next_oids(fields, &count);
    for (size_t i = 0; i < count; i++) {
        struct relation *parent = catalog_relation_by_id(catalog, ids[i]);
        if (!parent)
            return false;
        LIST_ADD(&catalog->arena, relation->parents, parent);
        LIST_ADD(&catalog->arena, parent->children, relation);
    }
    ids = next_oids(fields, &count);
    for (size_t i = 0; i < count; i++) {
        struct relation *sequence = catalog_relation_by_id(catalog, ids[i]);
        if (sequence)
            LIST_ADD(&catalog->arena, relation->sequences, sequence);
    }
    for (struct fields names = next_list(fields); has_more(&names);)
        LIST_ADD(&catalog->arena, relation->deferrable_constraints, next_text(&names));
    return true;
}

static void mark_indexed(struct relation *table, const char *name)
{
    struct column *column = name ? (struct column *)relation_column(table, name) : NULL;
    if (column)
        column->is_indexed = true;
    table->has_expression_index |= !name;
    for (size_t i = 0; i < table->parents.count; i++)
        mark_indexed(table->parents.items[i], name);
}

static void read_index_key(struct fields *fields)
{
    struct relation *table = catalog_relation_by_id(fields->catalog, next_number(fields));
    const char *name = next_optional_text(fields);
    const char *expression = next_optional_text(fields);
    const char *tree = next_optional_text(fields);
    if (!table)
        return;
    mark_indexed(table, name);
    bool is_complete = next_flag(fields) && (table->kind == 'p' || !table->children.count);
    if (is_complete && expression && tree) {
        LIST_ADD(&fields->catalog->arena, table->indexed_expressions, expression);
        LIST_ADD(&fields->catalog->arena, table->index_trees, tree);
    }
    struct column *column = name ? (struct column *)relation_column(table, name) : NULL;
    if (!column)
        return;
    column->is_unique |= next_flag(fields) && is_complete;
    column->is_short |= next_flag(fields) && is_complete;
    char order = next_letter(fields);
    column->byte_order = order ? (enum byte_order)order : column->byte_order;
}

static void read_type(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct type *type = ARENA_NEW(&catalog->arena, struct type);
    type->id = next_number(fields);
    type->schema = next_text(fields);
    type->name = next_text(fields);
    type->extension = next_optional_text(fields);
    type->kind = next_letter(fields);
    type->category = next_letter(fields);
    type->element = next_number(fields);
    type->array = next_number(fields);
    type->base = next_number(fields);
    type->base_typmod = next_number(fields);
    type->multirange = next_number(fields);
    type->collation = next_number(fields);
    type->relation = next_number(fields);
    type->check_functions = next_oids(fields, &type->check_function_count);
    type->next_of_name = map_put_text(&catalog->types_by_name, type->name, type);
    map_put(&catalog->types_by_id, &type->id, sizeof type->id, type);
    LIST_ADD(&catalog->arena, catalog->types, type);
}

static void read_function(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct function *function = ARENA_NEW(&catalog->arena, struct function);
    function->id = next_number(fields);
    function->schema = next_text(fields);
    function->name = next_text(fields);
    function->extension = next_optional_text(fields);
    function->kind = next_letter(fields);
    function->volatility = next_letter(fields);
    function->constructs_range = next_flag(fields);
    function->may_be_inlined = next_flag(fields);
    function->returns_set = next_flag(fields);
    function->variadic = next_flag(fields);
    function->result = next_number(fields);
    function->arguments = next_oids(fields, &function->argument_count);
    function->default_count = next_number(fields);

    const json_t *outputs = next_value(fields);
    size_t count = function->output_count = json_array_size(outputs);
    function->output_names = arena_alloc(&catalog->arena, count, sizeof(const char *));
    function->output_types = arena_alloc(&catalog->arena, count, sizeof(oid));
    for (size_t i = 0; i < count; i++) {
        struct fields output = fields_at(catalog, outputs, i);
        function->output_names[i] = next_text(&output);
        function->output_types[i] = next_number(&output);
    }
    function->next_of_name = map_put_text(&catalog->functions_by_name, function->name, function);
    map_put(&catalog->functions_by_id, &function->id, sizeof function->id, function);
    LIST_ADD(&catalog->arena, catalog->functions, function);
}

static void read_operator(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct operator_entry *entry = ARENA_NEW(&catalog->arena, struct operator_entry);
    entry->id = next_number(fields);
    entry->schema = next_text(fields);
    entry->name = next_text(fields);
    entry->extension = next_optional_text(fields);
    entry->left = next_number(fields);
    entry->right = next_number(fields);
    entry->result = next_number(fields);
    entry->function = catalog_function_by_id(catalog, next_number(fields));
    entry->next_of_name = map_put_text(&catalog->operators_by_name, entry->name, entry);
    map_put(&catalog->operators_by_id, &entry->id, sizeof entry->id, entry);
    LIST_ADD(&catalog->arena, catalog->operators, entry);
}

static void read_cast(struct fields *fields)
{
    struct cast cast = {0};
    cast.id = next_number(fields);
    cast.source = next_number(fields);
    cast.target = next_number(fields);
    cast.context = next_letter(fields);
    cast.function = catalog_function_by_id(fields->catalog, next_number(fields));
    LIST_ADD(&fields->catalog->arena, fields->catalog->casts, cast);
}

static void read_part(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct part part = {0};
    part.kind = next_text(fields);
    part.id = next_number(fields);
    part.name = next_optional_text(fields);
    struct fields kinds = next_list(fields);
    part.mentioned = next_oids(fields, &part.mention_count);
    part.mentioned_kinds = arena_alloc(&catalog->arena, part.mention_count, sizeof(const char *));
    for (size_t i = 0; i < part.mention_count; i++)
        part.mentioned_kinds[i] = next_text(&kinds);
    LIST_ADD(&catalog->arena, catalog->parts, part);
}

static void read_each(struct catalog *catalog, const json_t *list, void (*read)(struct fields *))
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct fields fields = fields_at(catalog, list, i);
        read(&fields);
    }
}

static const char *text_member(struct catalog *catalog, const json_t *root, const char *key)
{
    const char *text = json_string_value(json_object_get(root, key));
    return arena_strdup(&catalog->arena, text ? text : "");
}

static bool read_catalog(struct catalog *catalog, const json_t *root)
{
    catalog->server_version = (int)json_integer_value(json_object_get(root, "server_version"));
    catalog->database = text_member(catalog, root, "database");
    catalog->role = text_member(catalog, root, "role");
    catalog->encoding = text_member(catalog, root, "encoding");
    catalog->has_rowfence_policies = json_is_true(json_object_get(root, "has_rowfence_policies"));
    const json_t *settings = json_object_get(root, "settings");
    catalog->work_mem_kb = (int)json_integer_value(json_object_get(settings, "work_mem"));
    catalog->parallel_workers =
        (int)json_integer_value(json_object_get(settings, "max_parallel_workers_per_gather"));
    catalog->statement_timeout_ms =
        (int)json_integer_value(json_object_get(settings, "statement_timeout"));
    catalog->has_loose_collations = json_is_true(json_object_get(root, "has_loose_collations"));

    struct fields extensions = {.catalog = catalog, .array = json_object_get(root, "extensions")};
    while (has_more(&extensions))
        LIST_ADD(&catalog->arena, catalog->extensions, next_text(&extensions));

    const json_t *relations = json_object_get(root, "relations");
    read_each(catalog, json_object_get(root, "schemas"), read_schema);
    read_each(catalog, relations, read_relation);
    read_each(catalog, json_object_get(root, "types"), read_type);
    read_each(catalog, json_object_get(root, "functions"), read_function);
    read_each(catalog, json_object_get(root, "operators"), read_operator);
    read_each(catalog, json_object_get(root, "casts"), read_cast);
    read_each(catalog, json_object_get(root, "parts"), read_part);

    for (size_t i = 0; i < catalog->casts.count; i++) {
        struct cast *cast = &catalog->casts.items[i];
        const oid key[] = {cast->source, cast->target};
        map_put(&catalog->casts_by_types, key, sizeof key, cast);
    }
    for (size_t i = 0; i < catalog->relations.count; i++) {
        struct fields fields = fields_at(catalog, relations, i);
        if (!link_relation(&fields, catalog->relations.items[i]))
            return false;
    }
    read_each(catalog, json_object_get(root, "index_keys"), read_index_key);
    return catalog->server_version && catalog->types.count && catalog->functions.count;
}

struct catalog *catalog_parse(const char *snapshot, size_t length, struct error *error)
{
    json_error_t problem;
    json_t *root = json_loadb(snapshot, length, 0, &problem);
    if (!root) {
        error_set(error, "the catalog snapshot is not JSON: %s", problem.text);
        return NULL;
    }
    struct catalog *catalog = xcalloc(1, sizeof *catalog);
    bool complete = read_catalog(catalog, root);
    json_decref(root);
    if (!complete) {
        error_set(error, "the catalog snapshot is incomplete");
        catalog_free(catalog);
        return NULL;
    }
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    struct map *maps[] = {
        &catalog->relations_by_name, &catalog->relations_by_id,   &catalog->types_by_name,
        &catalog->types_by_id,       &catalog->functions_by_name, &catalog->functions_by_id,
        &catalog->operators_by_name, &catalog->operators_by_id,   &catalog->schemas_by_name,
        &catalog->casts_by_types,
    };
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i], NULL);
    arena_free(&catalog->arena);
    free(catalog);
}
