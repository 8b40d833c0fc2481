/* The columns and rows of an INSERT, or of the one in MERGE. */
#include <string.h>

#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/write.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"
#include "rewrite/text/sql.h"

/* What a run of subscripts picks. One slice among them makes all of them slices. */
static const struct column *subscripted(struct analysis *analysis, const struct column *whole,
                                        bool is_slice)
{
    const struct type *type = catalog_base_entry(analysis->catalog, whole->type);
    if (type && type->element && !is_slice)
        type = catalog_type_by_id(analysis->catalog, type->element);
    else if (type && type->extension && strcmp(type->name, "hstore") == 0)
        type = catalog_type_by_id(analysis->catalog, TYPE_TEXT);
    if (!type)
        return NULL;
    struct column *part = ARENA_NEW(analysis->arena, struct column);
    *part = (struct column){.type = type->id, .bare_type_sql = sql_type(analysis, type)};
    return part;
}

/* Follows `address.lines[1:2]` from the column. Where that leads nowhere, the server says why. */
static const struct column *part_of(struct analysis *analysis, const struct column *column,
                                    const PgQuery__ResTarget *target)
{
    bool is_slice = false;
    for (size_t i = 0; column && i < target->n_indirection; i++) {
        const Node *step = target->indirection[i];
        if (!NODE_IS(step, A_INDICES)) {
            const struct relation *fields = catalog_fields(analysis->catalog, column->type);
            column =
                fields && tree_string(step) ? relation_column(fields, tree_string(step)) : NULL;
            is_slice = false;
            continue;
        }
        is_slice |= step->a_indices->is_slice;
        if (i + 1 == target->n_indirection || !NODE_IS(target->indirection[i + 1], A_INDICES))
            column = subscripted(analysis, column, is_slice);
    }
    return column;
}

/* The columns that the statement names or implies. */
static struct row columns_of(const struct write *write, const struct store *store,
                             size_t implied_count)
{
    const struct relation *relation = write->relation;
    struct row row = {0};
    for (size_t i = 0; i < store->name_count; i++) {
        const PgQuery__ResTarget *target = store->names[i]->res_target;
        const struct column *column = relation_column(relation, target->name);
        LIST_ADD(write->analysis->arena, row,
                 (struct assigned_value){.column = column,
                                         .is_partial = target->n_indirection,
                                         .part = part_of(write->analysis, column, target)});
    }
    for (size_t i = 0;
         !store->name_count && row.count < implied_count && i < relation->column_count; i++) {
        if (!relation->columns[i].is_hidden)
            LIST_ADD(write->analysis->arena, row,
                     (struct assigned_value){.column = &relation->columns[i]});
    }
    return row;
}

/* Values added after a wrong number of them would land in the wrong columns. */
static void check_width(const struct text *text, const struct store *store, size_t values,
                        int32_t surplus_offset)
{
    if (values > store->columns.count)
        refuse(text, surplus_offset, SQLSTATE_SYNTAX, "syntax",
               "INSERT has more expressions than target columns");
    else if (values < store->columns.count)
        refuse(text, store->names[values]->res_target->location, SQLSTATE_SYNTAX, "syntax",
               "INSERT has more target columns than expressions");
}

static void add_row(struct write *write, struct store *store, Node *const *nodes, size_t count,
                    size_t open)
{
    struct text *text = write->text;
    struct row row = {0};
    if (!row_analyse(write->level, nodes, count, open, &row))
        REFUSE_UNCHECKED(text, token_offset(text, open),
                         "Name each column, or use INSERT ... SELECT.",
                         "the columns of this * cannot be checked");
    if (!store->values.count)
        store->columns = columns_of(write, store, row.count);
    else if (row.count != store->columns.count)
        refuse(text, token_offset(text, open + 1), SQLSTATE_SYNTAX, "syntax",
               "VALUES lists must all be the same length");
    if (write->analysis->refused)
        return;
    struct range surplus =
        row.items[row.count > store->columns.count ? store->columns.count : 0].range;
    check_width(text, store, row.count, token_offset(text, surplus.first));
    for (size_t i = 0; i < row.count && i < store->columns.count; i++) {
        row.items[i].column = store->columns.items[i].column;
        row.items[i].is_partial = store->columns.items[i].is_partial;
        row.items[i].part = store->columns.items[i].part;
    }
    LIST_ADD(write->analysis->arena, store->values, row);
}

static void add_values(struct write *write, struct store *store, const PgQuery__SelectStmt *select)
{
    text_mark_analysed(write->text, &select->base);
    size_t open = store->range.first;
    while (token_kind(write->text, open) == '(')
        open++;
    for (size_t i = 0; i < select->n_values_lists && !write->analysis->refused; i++) {
        const PgQuery__List *list = select->values_lists[i]->list;
        add_row(write, store, list->items, list->n_items, open + 1);
        open = token_after(write->text, open + 1);
    }
}

static bool is_untyped(const Node *node)
{
    return NODE_IS(node, PARAM_REF) || literal_is_string(node) ||
           (NODE_IS(node, A_CONST) && node->a_const->isnull);
}

static bool has_star(Node *const *targets, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (tree_is_star(targets[i]->res_target->val))
            return true;
    }
    return false;
}

/* The column of an untyped item, which is `least` or a later one; `width` when it is not known. */
static size_t position_of(const PgQuery__SelectStmt *select, struct outputs columns, size_t item,
                          size_t least, size_t width)
{
    size_t from_end = select->n_target_list - item;
    if (!has_star(select->target_list, item))
        return item;
    if (!has_star(select->target_list + item, from_end))
        return from_end <= width ? width - from_end : width;
    /* No column of a star is untyped. */
    while (!columns.open && least < width && columns.items[least].value.type != TYPE_UNKNOWN)
        least++;
    return columns.open ? width : least;
}

/* INSERT gives an untyped literal or parameter its column's type; a subquery would make it text. */
static void type_select_list(struct text *text, const PgQuery__SelectStmt *select,
                             const struct query *query, struct row row)
{
    if (!select->n_target_list || token_kind(text, query->first_token) != TOKEN(SELECT))
        return;
    size_t first = token_at(text, select->target_list[0]->res_target->location);
    struct ranges ranges =
        layout_split_at_commas(text, (struct range){first, layout_select_list_end(text, first)});
    for (size_t i = 0, next = 0; i < select->n_target_list && i < ranges.count; i++) {
        const PgQuery__ResTarget *target = select->target_list[i]->res_target;
        if (!is_untyped(target->val))
            continue;
        size_t position = position_of(select, query->columns, i, next, row.count);
        next = position + 1;
        if (position >= row.count || !assigned_destination(&row.items[position]))
            continue;
        struct range range = ranges.items[i];
        if (*target->name)
            range.end -= 1 + (token_kind(text, range.end - 2) == TOKEN(AS));
        FACT(text, INPUT_TYPE, range,
             .name = column_input_type(text->analysis, assigned_destination(&row.items[position])));
        /* The cast would name the column after its type, which ORDER BY could then mean. */
        if (!*target->name)
            FACT(text, COLUMN_NAME, range, .name = "?column?");
    }
}

static void add_query(struct write *write, struct store *store, const PgQuery__SelectStmt *select)
{
    struct text *text = write->text;
    struct level *source = level_new(text, write->level);
    source->feeds_insert = true;
    struct query query = query_select(source, select, store->range.first);
    level_evaluates(write->level, &query.effect);
    store->source = SOURCE_QUERY;
    store->is_open = query.columns.open;
    store->columns = columns_of(write, store, query.columns.count);
    if (write->level->defines && write->level->defines->is_recursive)
        refuse(text, write->level->defines->node->location, "42P19", "syntax",
               "recursive query \"%s\" must not contain data-modifying statements",
               write->level->defines->node->ctename);
    else if (!store->is_open)
        check_width(text, store, query.columns.count, NO_POSITION);
    else if (!store->name_count)
        REFUSE_UNCHECKED(text, token_offset(text, store->range.first),
                         "Name the columns after the table: INSERT INTO t (a, b) ...",
                         "the columns of this query are not known, so they cannot be checked");
    if (!write->analysis->refused)
        type_select_list(text, select, &query, store->columns);
}

static bool is_bare_values(const PgQuery__SelectStmt *select)
{
    return select->n_values_lists && !select->n_sort_clause && !select->limit_count &&
           !select->limit_offset && !select->n_locking_clause && !select->with_clause;
}

void insert_analyse(struct write *write, struct store store, const PgQuery__SelectStmt *select,
                    Node *const *values, size_t value_count)
{
    struct text *text = write->text;
    store.range = store.clause;
    if (store.name_count)
        store.range.first = token_after(text, store.range.first);
    if (token_kind(text, store.range.first) == TOKEN(OVERRIDING))
        store.range.first += 3;
    for (size_t i = 0; i < store.name_count; i++) {
        const PgQuery__ResTarget *target = store.names[i]->res_target;
        clause_expression(write->level, store.names[i], LATE);
        write_find_column(text, write->relation, target->name, target->location);
    }
    if (write->analysis->refused)
        return;
    if (select && is_bare_values(select))
        add_values(write, &store, select);
    else if (select)
        add_query(write, &store, select);
    else if (value_count)
        add_row(write, &store, values, value_count, store.range.first + 1);
    else
        LIST_ADD(write->analysis->arena, store.values, (struct row){0});
    LIST_ADD(write->analysis->arena, write->stores, store);
}
