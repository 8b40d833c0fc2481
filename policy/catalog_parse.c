/* Reads a snapshot's records, whose fields are in the order that catalog_snapshot.sql gives. */
#include <stdlib.h>
#include <string.h>

#include "common/buf.h"
#include "common/cursor.h"
#include "policy/catalog.h"
#include "policy/catalog_format.h"

/* Reads one list from left to right. A missing or null field gives a zero. */
struct fields {
    struct catalog *catalog;
    struct cursor cursor;
};

struct value {
    bool flag;
    uint32_t number;
    const char *text;
    struct cursor list;
};

static struct value next_value(struct fields *fields)
{
    struct cursor *cursor = &fields->cursor;
    struct value value = {0};
    enum catalog_tag tag = cursor_u8(cursor);
    value.flag = tag == TAG_TRUE;
    if (tag == TAG_NUMBER) {
        value.number = cursor_u32(cursor);
    } else if (tag == TAG_TEXT) {
        value.text = cursor_text(cursor);
    } else if (tag == TAG_LIST) {
        size_t length = cursor_u32(cursor);
        const char *bytes = cursor_bytes(cursor, length);
        value.list = cursor_over(bytes, bytes ? length : 0);
    }
    return value;
}

static uint32_t next_number(struct fields *fields)
{
    return next_value(fields).number;
}

static bool next_flag(struct fields *fields)
{
    return next_value(fields).flag;
}

static const char *next_optional_text(struct fields *fields)
{
    return next_value(fields).text;
}

static const char *next_text(struct fields *fields)
{
    const char *text = next_optional_text(fields);
    return text ? text : "";
}

static char next_letter(struct fields *fields)
{
    return next_text(fields)[0];
}

static struct fields next_list(struct fields *fields)
{
    return (struct fields){fields->catalog, next_value(fields).list};
}

static bool has_more(const struct fields *fields)
{
    return fields->cursor.left && !fields->cursor.failed;
}

static size_t count_of(struct fields list)
{
    size_t count = 0;
    for (; has_more(&list); count++)
        next_value(&list);
    return count;
}

/* A growing list starts with room for four, and a large schema has many lists of one. */
#define RESERVE(list, fields) \
    ((list).items = arena_alloc(&(fields).catalog->arena, count_of(fields), sizeof *(list).items))

static oid *next_oids(struct fields *fields, size_t *count)
{
    struct fields list = next_list(fields);
    *count = count_of(list);
    oid *oids = arena_alloc(&fields->catalog->arena, *count, sizeof *oids);
    for (size_t i = 0; i < *count; i++)
        oids[i] = next_number(&list);
    return oids;
}

/* NULL when the number is no column's. */
static const struct column *next_column(struct fields *fields, const struct relation *relation)
{
    int16_t number = (int16_t)next_number(fields);
    for (size_t i = 0; i < relation->column_count; i++) {
        if (relation->columns[i].number == number)
            return &relation->columns[i];
    }
    return NULL;
}

static void read_database(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    catalog->server_version = (int)next_number(fields);
    catalog->database = next_text(fields);
    catalog->role = next_text(fields);
    catalog->encoding = next_text(fields);
    catalog->has_rowfence_policies = next_flag(fields);
    catalog->has_loose_collations = next_flag(fields);
    for (struct fields extensions = next_list(fields); has_more(&extensions);)
        LIST_ADD(&catalog->arena, catalog->extensions, next_text(&extensions));
    struct fields settings = next_list(fields);
    catalog->parallel_workers = (int)next_number(&settings);
    catalog->statement_timeout_ms = (int)next_number(&settings);
    catalog->work_mem_kb = (int)next_number(&settings);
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
    column->typmod = (int32_t)next_number(fields);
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
    column->number = (int16_t)next_number(fields);
    column->default_tree = next_optional_text(fields);
}

static void read_rule(struct fields fields, struct relation *relation)
{
    struct rewrite_rule rule = {.name = next_text(&fields)};
    rule.event = (enum write_event)next_number(&fields);
    LIST_ADD(&fields.catalog->arena, relation->rules, rule);
}

static struct unique_key read_unique_key(struct fields fields, const struct relation *relation)
{
    struct unique_key key = {.name = next_text(&fields)};
    key.is_inherited = next_flag(&fields);
    key.is_exclusion = next_flag(&fields);
    key.nulls_conflict = next_flag(&fields);
    key.predicate_sql = next_optional_text(&fields);
    key.partition_sql = next_optional_text(&fields);
    struct fields numbers = next_list(&fields);
    for (RESERVE(key.columns, numbers); has_more(&numbers);) {
        const struct column *column = next_column(&numbers, relation);
        if (column)
            key.columns.items[key.columns.count++] = column;
    }
    struct fields elements = next_list(&fields);
    for (RESERVE(key.elements, elements); has_more(&elements);) {
        struct fields parts = next_list(&elements);
        struct index_element element = {.column = next_column(&parts, relation)};
        element.sql = next_text(&parts);
        element.operator_sql = next_text(&parts);
        element.is_equality = next_flag(&parts);
        element.operator_id = next_number(&parts);
        element.collation = next_number(&parts);
        key.elements.items[key.elements.count++] = element;
    }
    key.constraint = next_number(&fields);
    key.predicate_tree = next_optional_text(&fields);
    key.expression_trees = next_optional_text(&fields);
    key.is_valid = next_flag(&fields);
    return key;
}

enum {
    RELATION_LINKS_FIELD = 17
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
    relation->has_before_delete_trigger = next_flag(fields);
    relation->calls_functions = next_flag(fields);
    relation->checks_call_functions = next_flag(fields);
    relation->has_row_security = next_flag(fields);
    relation->is_partition_of_one_value = next_flag(fields);

    struct fields columns = next_list(fields);
    relation->column_count = count_of(columns);
    relation->columns = arena_alloc(&catalog->arena, relation->column_count, sizeof(struct column));
    for (size_t i = 0; i < relation->column_count; i++) {
        struct fields column = next_list(&columns);
        read_column(&column, &relation->columns[i]);
    }
    for (struct fields rules = next_list(fields); has_more(&rules);)
        read_rule(next_list(&rules), relation);
    struct fields keys = next_list(fields);
    for (RESERVE(relation->unique_keys, keys); has_more(&keys);)
        relation->unique_keys.items[relation->unique_keys.count++] =
            read_unique_key(next_list(&keys), relation);

    AUTO_BUF struct buf key = {0};
    buf_add(&key, relation->schema, strlen(relation->schema) + 1);
    buf_add_text(&key, relation->name);
    map_put(&catalog->relations_by_name, key.data, key.length, relation);
    map_put(&catalog->relations_by_id, &relation->id, sizeof relation->id, relation);
    LIST_ADD(&catalog->arena, catalog->relations, relation);
}

/* NULL when one of the numbers is not a column. */
static const struct column **next_columns(struct fields *fields, const struct relation *relation,
                                          size_t count)
{
    struct fields numbers = next_list(fields);
    const struct column **columns = arena_alloc(&fields->catalog->arena, count, sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        columns[i] = next_column(&numbers, relation);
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
    struct fields ahead = *fields;
    key->column_count = count_of(next_list(&ahead));
    if (!key->parent || !key->column_count)
        return false;
    key->columns = next_columns(fields, child, key->column_count);
    key->parent_columns = next_columns(fields, key->parent, key->column_count);
    key->enforced = next_flag(fields);
    key->on_update = next_letter(fields);
    key->on_delete = next_letter(fields);
    key->validated = next_flag(fields);
    key->deferrable = next_flag(fields);
    key->initially_deferred = next_flag(fields);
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
    for (int i = 0; i < RELATION_LINKS_FIELD; i++)
        next_value(fields);
    struct fields keys = next_list(fields);
    relation->key_count = count_of(keys);
    relation->keys = arena_alloc(&catalog->arena, relation->key_count, sizeof *relation->keys);
    for (size_t i = 0; i < relation->key_count; i++) {
        struct fields key = next_list(&keys);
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
    relation->check_option = next_letter(fields);
    relation->is_barrier = next_flag(fields);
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

static void mark_unordered(struct relation *table, const char *name)
{
    struct column *column = (struct column *)relation_column(table, name);
    if (column)
        column->in_unordered_index = table->has_unordered_index = true;
    for (size_t i = 0; i < table->parents.count; i++)
        mark_unordered(table->parents.items[i], name);
}

static void read_indexing(struct fields *fields, bool is_complete, struct indexing *indexing)
{
    indexing->is_short |= next_flag(fields) && is_complete;
    indexing->is_searchable |= next_flag(fields);
    char order = next_letter(fields);
    indexing->byte_order = order ? (enum byte_order)order : indexing->byte_order;
}

/* Two indexes on the same expression share an entry. */
static struct indexing *add_indexed_expression(struct catalog *catalog, struct relation *table,
                                               struct indexed_expression expression)
{
    size_t at = 0;
    while (at < table->indexed_expressions.count &&
           strcmp(table->indexed_expressions.items[at].sql, expression.sql) != 0)
        at++;
    if (at == table->indexed_expressions.count)
        LIST_ADD(&catalog->arena, table->indexed_expressions, expression);
    return &table->indexed_expressions.items[at].indexing;
}

static void read_predicate_columns(struct fields numbers, struct relation *table)
{
    while (has_more(&numbers)) {
        int64_t number = next_number(&numbers);
        for (size_t i = 0; i < table->column_count; i++)
            table->columns[i].in_index_predicate |= !number || table->columns[i].number == number;
    }
}

static void read_index_key(struct fields *fields)
{
    struct relation *table = catalog_relation_by_id(fields->catalog, next_number(fields));
    const char *name = next_optional_text(fields);
    struct indexed_expression expression = {.sql = next_optional_text(fields)};
    expression.trees = next_optional_text(fields);
    expression.position = next_number(fields);
    if (!table)
        return;
    mark_indexed(table, name);
    bool is_complete = next_flag(fields) && (table->kind == 'p' ? !relation_has_foreign_rows(table)
                                                                : !table->children.count);
    bool is_unique = next_flag(fields) && is_complete;
    struct column *column = name ? (struct column *)relation_column(table, name) : NULL;
    struct indexing unused = {0};
    struct indexing *indexing = &unused;
    if (column) {
        column->is_unique |= is_unique;
        indexing = &column->indexing;
    } else if (is_complete && expression.sql && expression.trees) {
        indexing = add_indexed_expression(fields->catalog, table, expression);
    }
    read_indexing(fields, is_complete, indexing);
    read_predicate_columns(next_list(fields), table);
    for (struct fields names = next_list(fields); has_more(&names);)
        mark_unordered(table, next_text(&names));
    struct computing_index index = {.name = next_text(fields)};
    index.trees = next_optional_text(fields);
    if (index.trees)
        LIST_ADD(&fields->catalog->arena, table->computing_indexes, index);
}

static void read_index_keys(struct fields *fields)
{
    while (has_more(fields)) {
        struct fields key = next_list(fields);
        read_index_key(&key);
    }
}

/* A write to an ancestor checks the unique keys of each table that its rows can go to. */
static void mark_unread(struct relation *relation, bool with_ancestors)
{
    relation->is_unread = true;
    for (size_t i = 0; with_ancestors && i < relation->parents.count; i++)
        mark_unread(relation->parents.items[i], true);
}

static void read_unread(struct fields *fields)
{
    struct relation *relation = catalog_relation_by_id(fields->catalog, next_number(fields));
    if (!relation)
        return;
    bool has_own_key = false;
    for (size_t i = 0; i < relation->unique_keys.count; i++)
        has_own_key |= !relation->unique_keys.items[i].is_inherited;
    mark_unread(relation, has_own_key);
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
    type->base_typmod = (int32_t)next_number(fields);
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

    struct fields outputs = next_list(fields);
    size_t count = function->output_count = count_of(outputs);
    function->output_names = arena_alloc(&catalog->arena, count, sizeof(const char *));
    function->output_types = arena_alloc(&catalog->arena, count, sizeof(oid));
    for (size_t i = 0; i < count; i++) {
        struct fields output = next_list(&outputs);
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
    entry->orders_index = next_flag(fields);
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
    size_t column_count;
    part.mentioned_columns = next_oids(fields, &column_count);
    if (column_count < part.mention_count)
        part.mention_count = column_count;
    part.mentioned_kinds = arena_alloc(&catalog->arena, part.mention_count, sizeof(const char *));
    for (size_t i = 0; i < part.mention_count; i++)
        part.mentioned_kinds[i] = next_text(&kinds);
    catalog->parts.items[catalog->parts.count++] = part;
}

/* Moves on to the section's next record, if there is one. */
static bool next_record(struct fields *records, enum catalog_section section, struct fields *record)
{
    while (has_more(records)) {
        cursor_u32(&records->cursor);
        bool is_wanted = cursor_u8(&records->cursor) == section;
        *record = next_list(records);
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
    read_each(records, SECTION_RELATION, read_relation);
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
            !link_relation(&fields, catalog->relations.items[i]))
            return false;
    }
    read_each(records, SECTION_INDEX_KEYS, read_index_keys);
    read_each(records, SECTION_UNREAD, read_unread);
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
