/* Reads a snapshot's records, whose fields are in the order that catalog_snapshot.sql gives. */
#include <stdlib.h>

#include "policy/catalog.h"
#include "policy/catalog_fields.h"
#include "policy/catalog_format.h"
#include "policy/catalog_relations.h"

static void read_database(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    catalog->server_version = (int)fields_number(fields);
    catalog->database = fields_text(fields);
    catalog->role = fields_text(fields);
    catalog->encoding = fields_text(fields);
    catalog->has_rowfence_policies = fields_flag(fields);
    catalog->has_loose_collations = fields_flag(fields);
    for (struct fields extensions = fields_list(fields); fields_remain(&extensions);)
        LIST_ADD(&catalog->arena, catalog->extensions, fields_text(&extensions));
    struct fields settings = fields_list(fields);
    catalog->parallel_workers = (int)fields_number(&settings);
    catalog->statement_timeout_ms = (int)fields_number(&settings);
    catalog->work_mem_kb = (int)fields_number(&settings);
}

static void read_schema(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct schema *schema = ARENA_NEW(&catalog->arena, struct schema);
    schema->id = fields_number(fields);
    schema->name = fields_text(fields);
    LIST_ADD(&catalog->arena, catalog->schemas, schema);
    map_put_text(&catalog->schemas_by_name, schema->name, schema);
}

static void read_type(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct type *type = ARENA_NEW(&catalog->arena, struct type);
    type->id = fields_number(fields);
    type->schema = fields_text(fields);
    type->name = fields_text(fields);
    type->extension = fields_optional_text(fields);
    type->kind = fields_letter(fields);
    type->category = fields_letter(fields);
    type->element = fields_number(fields);
    type->array = fields_number(fields);
    type->base = fields_number(fields);
    type->base_typmod = (int32_t)fields_number(fields);
    type->multirange = fields_number(fields);
    type->collation = fields_number(fields);
    type->relation = fields_number(fields);
    type->check_functions = fields_oids(fields, &type->check_function_count);
    type->next_of_name = map_put_text(&catalog->types_by_name, type->name, type);
    map_put(&catalog->types_by_id, &type->id, sizeof type->id, type);
    LIST_ADD(&catalog->arena, catalog->types, type);
}

static void read_function(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct function *function = ARENA_NEW(&catalog->arena, struct function);
    function->id = fields_number(fields);
    function->schema = fields_text(fields);
    function->name = fields_text(fields);
    function->extension = fields_optional_text(fields);
    function->kind = fields_letter(fields);
    function->volatility = fields_letter(fields);
    function->constructs_range = fields_flag(fields);
    function->may_be_inlined = fields_flag(fields);
    function->returns_set = fields_flag(fields);
    function->variadic = fields_flag(fields);
    function->result = fields_number(fields);
    function->arguments = fields_oids(fields, &function->argument_count);
    function->default_count = fields_number(fields);

    struct fields outputs = fields_list(fields);
    size_t count = function->output_count = fields_count(outputs);
    function->output_names = arena_alloc(&catalog->arena, count, sizeof(const char *));
    function->output_types = arena_alloc(&catalog->arena, count, sizeof(oid));
    for (size_t i = 0; i < count; i++) {
        struct fields output = fields_list(&outputs);
        function->output_names[i] = fields_text(&output);
        function->output_types[i] = fields_number(&output);
    }
    function->next_of_name = map_put_text(&catalog->functions_by_name, function->name, function);
    map_put(&catalog->functions_by_id, &function->id, sizeof function->id, function);
    LIST_ADD(&catalog->arena, catalog->functions, function);
}

static void read_operator(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct operator_entry *entry = ARENA_NEW(&catalog->arena, struct operator_entry);
    entry->id = fields_number(fields);
    entry->schema = fields_text(fields);
    entry->name = fields_text(fields);
    entry->extension = fields_optional_text(fields);
    entry->left = fields_number(fields);
    entry->right = fields_number(fields);
    entry->result = fields_number(fields);
    entry->function = catalog_function_by_id(catalog, fields_number(fields));
    entry->orders_index = fields_flag(fields);
    entry->next_of_name = map_put_text(&catalog->operators_by_name, entry->name, entry);
    map_put(&catalog->operators_by_id, &entry->id, sizeof entry->id, entry);
    LIST_ADD(&catalog->arena, catalog->operators, entry);
}

static void read_cast(struct fields *fields)
{
    struct cast cast = {0};
    cast.id = fields_number(fields);
    cast.source = fields_number(fields);
    cast.target = fields_number(fields);
    cast.context = fields_letter(fields);
    cast.function = catalog_function_by_id(fields->catalog, fields_number(fields));
    LIST_ADD(&fields->catalog->arena, fields->catalog->casts, cast);
}

static void read_part(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct part part = {0};
    part.kind = fields_text(fields);
    part.id = fields_number(fields);
    part.name = fields_optional_text(fields);
    struct fields kinds = fields_list(fields);
    part.mentioned = fields_oids(fields, &part.mention_count);
    size_t column_count;
    part.mentioned_columns = fields_oids(fields, &column_count);
    if (column_count < part.mention_count)
        part.mention_count = column_count;
    part.mentioned_kinds = arena_alloc(&catalog->arena, part.mention_count, sizeof(const char *));
    for (size_t i = 0; i < part.mention_count; i++)
        part.mentioned_kinds[i] = fields_text(&kinds);
    catalog->parts.items[catalog->parts.count++] = part;
}

/* Moves on to the section's next record, if there is one. */
static bool next_record(struct fields *records, enum catalog_section section, struct fields *record)
{
    while (fields_remain(records)) {
        cursor_u32(&records->cursor);
        bool is_wanted = cursor_u8(&records->cursor) == section;
        *record = fields_list(records);
        if (is_wanted)
            return true;
    }
    return false;
}

static size_t count_records(struct fields records, enum catalog_section section)
{
    size_t count = 0;
    for (struct fields record; next_record(&records, section, &record);)
        count++;
    return count;
}

static bool read_each(struct fields records, enum catalog_section section,
                      void (*read)(struct fields *))
{
    for (struct fields record; next_record(&records, section, &record);)
        read(&record);
    return cursor_done(&records.cursor);
}

static bool read_catalog(struct catalog *catalog, struct fields records)
{
    if (!read_each(records, SECTION_DATABASE, read_database))
        return false;
    read_each(records, SECTION_SCHEMA, read_schema);
    read_each(records, SECTION_RELATION, catalog_read_relation);
    read_each(records, SECTION_TYPE, read_type);
    read_each(records, SECTION_FUNCTION, read_function);
    read_each(records, SECTION_OPERATOR, read_operator);
    read_each(records, SECTION_CAST, read_cast);
    catalog->parts.items =
        arena_alloc(&catalog->arena, count_records(records, SECTION_PART), sizeof(struct part));
    read_each(records, SECTION_PART, read_part);

    for (size_t i = 0; i < catalog->casts.count; i++) {
        struct cast *cast = &catalog->casts.items[i];
        const oid key[] = {cast->source, cast->target};
        map_put(&catalog->casts_by_types, key, sizeof key, cast);
    }
    struct fields relations = records;
    for (size_t i = 0; i < catalog->relations.count; i++) {
        struct fields fields;
        if (!next_record(&relations, SECTION_RELATION, &fields) ||
            !catalog_link_relation(&fields, catalog->relations.items[i]))
            return false;
    }
    read_each(records, SECTION_INDEX_KEYS, catalog_read_index_keys);
    read_each(records, SECTION_UNREAD, catalog_read_unread);
    return catalog->server_version && catalog->types.count && catalog->functions.count;
}

struct catalog *catalog_parse(const char *snapshot, size_t length, struct error *error)
{
    struct catalog *catalog = xcalloc(1, sizeof *catalog);
    if (!read_catalog(catalog, (struct fields){catalog, cursor_over(snapshot, length)})) {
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
