#include "policy/catalog_relations.h"

#include <string.h>

#include "common/buf.h"

/* A growing list starts with room for four, and a large schema has many lists of one. */
#define RESERVE(list, fields) \
    ((list).items =           \
         arena_alloc(&(fields).catalog->arena, fields_count(fields), sizeof *(list).items))

/* NULL when the number is no column's. */
static const struct column *next_column(struct fields *fields, const struct relation *relation)
{
    int16_t number = (int16_t)fields_number(fields);
    for (size_t i = 0; i < relation->column_count; i++) {
        if (relation->columns[i].number == number)
            return &relation->columns[i];
    }
    return NULL;
}

static void read_column(struct fields *fields, struct column *column)
{
    column->name = fields_text(fields);
    column->type = fields_number(fields);
    column->typmod = (int32_t)fields_number(fields);
    column->type_sql = fields_text(fields);
    column->bare_type_sql = fields_text(fields);
    column->default_sql = fields_optional_text(fields);
    column->identity = fields_letter(fields);
    column->generated = fields_letter(fields);
    column->not_null = fields_flag(fields);
    column->collation = fields_number(fields);
    column->loose_collation = fields_flag(fields);
    column->in_primary_key = fields_flag(fields);
    column->bounds_partitions = fields_flag(fields);
    column->in_own_check = fields_flag(fields);
    column->in_numrange_gist = fields_flag(fields);
    column->set_by_trigger = fields_flag(fields);
    column->collation_sql = fields_optional_text(fields);
    column->number = (int16_t)fields_number(fields);
    column->default_tree = fields_optional_text(fields);
}

static void read_rule(struct fields fields, struct relation *relation)
{
    struct rewrite_rule rule = {.name = fields_text(&fields)};
    rule.event = (enum write_event)fields_number(&fields);
    LIST_ADD(&fields.catalog->arena, relation->rules, rule);
}

static struct unique_key read_unique_key(struct fields fields, const struct relation *relation)
{
    struct unique_key key = {.name = fields_text(&fields)};
    key.is_inherited = fields_flag(&fields);
    key.is_exclusion = fields_flag(&fields);
    key.nulls_conflict = fields_flag(&fields);
    key.predicate_sql = fields_optional_text(&fields);
    key.partition_sql = fields_optional_text(&fields);
    struct fields numbers = fields_list(&fields);
    for (RESERVE(key.columns, numbers); fields_remain(&numbers);) {
        const struct column *column = next_column(&numbers, relation);
        if (column)
            key.columns.items[key.columns.count++] = column;
    }
    struct fields elements = fields_list(&fields);
    for (RESERVE(key.elements, elements); fields_remain(&elements);) {
        struct fields parts = fields_list(&elements);
        struct index_element element = {.column = next_column(&parts, relation)};
        element.sql = fields_text(&parts);
        element.operator_sql = fields_text(&parts);
        element.is_equality = fields_flag(&parts);
        element.operator_id = fields_number(&parts);
        element.collation = fields_number(&parts);
        key.elements.items[key.elements.count++] = element;
    }
    key.constraint = fields_number(&fields);
    key.predicate_tree = fields_optional_text(&fields);
    key.expression_trees = fields_optional_text(&fields);
    key.is_valid = fields_flag(&fields);
    return key;
}

enum {
    RELATION_LINKS_FIELD = 17
};

void catalog_read_relation(struct fields *fields)
{
    struct catalog *catalog = fields->catalog;
    struct relation *relation = ARENA_NEW(&catalog->arena, struct relation);
    relation->id = fields_number(fields);
    relation->schema = fields_text(fields);
    relation->name = fields_text(fields);
    relation->kind = fields_letter(fields);
    relation->row_type = fields_number(fields);
    relation->view_sql = fields_optional_text(fields);
    relation->needs_owner_for = fields_optional_text(fields);
    relation->trigger_events = fields_number(fields);
    relation->has_before_insert_trigger = fields_flag(fields);
    relation->has_before_delete_trigger = fields_flag(fields);
    relation->calls_functions = fields_flag(fields);
    relation->checks_call_functions = fields_flag(fields);
    relation->has_row_security = fields_flag(fields);
    relation->is_partition_of_one_value = fields_flag(fields);

    struct fields columns = fields_list(fields);
    relation->column_count = fields_count(columns);
    relation->columns = arena_alloc(&catalog->arena, relation->column_count, sizeof(struct column));
    for (size_t i = 0; i < relation->column_count; i++) {
        struct fields column = fields_list(&columns);
        read_column(&column, &relation->columns[i]);
    }
    for (struct fields rules = fields_list(fields); fields_remain(&rules);)
        read_rule(fields_list(&rules), relation);
    struct fields keys = fields_list(fields);
    for (RESERVE(relation->unique_keys, keys); fields_remain(&keys);)
        relation->unique_keys.items[relation->unique_keys.count++] =
            read_unique_key(fields_list(&keys), relation);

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
    struct fields numbers = fields_list(fields);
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
    key->name = fields_text(fields);
    key->parent = catalog_relation_by_id(fields->catalog, fields_number(fields));
    struct fields ahead = *fields;
    key->column_count = fields_count(fields_list(&ahead));
    if (!key->parent || !key->column_count)
        return false;
    key->columns = next_columns(fields, child, key->column_count);
    key->parent_columns = next_columns(fields, key->parent, key->column_count);
    key->enforced = fields_flag(fields);
    key->on_update = fields_letter(fields);
    key->on_delete = fields_letter(fields);
    key->validated = fields_flag(fields);
    key->deferrable = fields_flag(fields);
    key->initially_deferred = fields_flag(fields);
    key->has_period = fields_flag(fields);
    struct fields operators = fields_list(fields);
    struct fields set_on_delete = fields_list(fields);
    size_t operator_count;
    key->operators = fields_oids(fields, &operator_count);
    key->operators_sql = arena_alloc(arena, key->column_count, sizeof *key->operators_sql);
    key->set_on_delete = arena_alloc(arena, key->column_count, sizeof *key->set_on_delete);
    for (size_t i = 0; i < key->column_count; i++) {
        key->operators_sql[i] = fields_text(&operators);
        key->set_on_delete[i] = fields_flag(&set_on_delete);
    }
    LIST_ADD(arena, key->parent->referencing_keys, key);
    return key->columns && key->parent_columns && operator_count == key->column_count;
}

bool catalog_link_relation(struct fields *fields, struct relation *relation)
{
    struct catalog *catalog = fields->catalog;
    for (int i = 0; i < RELATION_LINKS_FIELD; i++)
        fields_skip(fields);
    struct fields keys = fields_list(fields);
    relation->key_count = fields_count(keys);
    relation->keys = arena_alloc(&catalog->arena, relation->key_count, sizeof *relation->keys);
    for (size_t i = 0; i < relation->key_count; i++) {
        struct fields key = fields_list(&keys);
        if (!read_key(&key, relation, &relation->keys[i]))
            return false;
    }

    size_t count;
    const oid *ids = fields_oids(fields, &count);
    for (size_t i = 0; i < count; i++) {
        struct relation *parent = catalog_relation_by_id(catalog, ids[i]);
        if (!parent)
            return false;
        LIST_ADD(&catalog->arena, relation->parents, parent);
        LIST_ADD(&catalog->arena, parent->children, relation);
    }
    ids = fields_oids(fields, &count);
    for (size_t i = 0; i < count; i++) {
        struct relation *sequence = catalog_relation_by_id(catalog, ids[i]);
        if (sequence)
            LIST_ADD(&catalog->arena, relation->sequences, sequence);
    }
    for (struct fields names = fields_list(fields); fields_remain(&names);)
        LIST_ADD(&catalog->arena, relation->deferrable_constraints, fields_text(&names));
    relation->check_option = fields_letter(fields);
    relation->is_barrier = fields_flag(fields);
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
    indexing->is_short |= fields_flag(fields) && is_complete;
    indexing->is_searchable |= fields_flag(fields);
    char order = fields_letter(fields);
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
    while (fields_remain(&numbers)) {
        int64_t number = fields_number(&numbers);
        for (size_t i = 0; i < table->column_count; i++)
            table->columns[i].in_index_predicate |= !number || table->columns[i].number == number;
    }
}

static void read_index_key(struct fields *fields)
{
    struct relation *table = catalog_relation_by_id(fields->catalog, fields_number(fields));
    const char *name = fields_optional_text(fields);
    struct indexed_expression expression = {.sql = fields_optional_text(fields)};
    expression.trees = fields_optional_text(fields);
    expression.position = fields_number(fields);
    if (!table)
        return;
    mark_indexed(table, name);
    bool is_complete =
        fields_flag(fields) &&
        (table->kind == 'p' ? !relation_has_foreign_rows(table) : !table->children.count);
    bool is_unique = fields_flag(fields) && is_complete;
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
    read_predicate_columns(fields_list(fields), table);
    for (struct fields names = fields_list(fields); fields_remain(&names);)
        mark_unordered(table, fields_text(&names));
    struct computing_index index = {.name = fields_text(fields)};
    index.trees = fields_optional_text(fields);
    if (index.trees)
        LIST_ADD(&fields->catalog->arena, table->computing_indexes, index);
}

void catalog_read_index_keys(struct fields *fields)
{
    while (fields_remain(fields)) {
        struct fields key = fields_list(fields);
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

void catalog_read_unread(struct fields *fields)
{
    struct relation *relation = catalog_relation_by_id(fields->catalog, fields_number(fields));
    if (!relation)
        return;
    bool has_own_key = false;
    for (size_t i = 0; i < relation->unique_keys.count; i++)
        has_own_key |= !relation->unique_keys.items[i].is_inherited;
    mark_unread(relation, has_own_key);
}
