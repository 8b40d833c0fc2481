#include "rewrite/analyse/from.h"

#include <string.h>

#include "rewrite/analyse/calls.h"
#include "rewrite/analyse/casts.h"
#include "rewrite/analyse/concealed.h"
#include "rewrite/analyse/conditions.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/grown_rows.h"
#include "rewrite/analyse/labels.h"
#include "rewrite/analyse/operators.h"
#include "rewrite/analyse/query.h"
#include "rewrite/analyse/sql_json.h"
#include "rewrite/analyse/tables.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

enum {
    OPTIONAL_ALIAS_SINCE = 160000
};

/*
 * While a FROM clause is analysed, the level's visible list holds the items so far. Only LATERAL
 * items may see them, and a join's condition only its own, so the list is swapped for those.
 */
static struct item_list swap_visible(struct level *level, struct item_list list)
{
    struct item_list previous = level->visible;
    level->visible = list;
    return previous;
}

static struct item *analyse_item(struct level *level, const Node *node, size_t first);

/* Notes that an item evaluates something on the values of the items before it. */
static void reads_laterally(struct item *item, const struct value *value)
{
    struct item_set siblings = level_own_items(item->level, value->reads);
    item->lateral_reads = set_union(item->level->text->analysis, item->lateral_reads, siblings);
    clause_evaluates(item->level, value, MAYBE_EARLY);
}

static unsigned lateral_secrets(const struct item *item)
{
    unsigned holds = 0;
    for (size_t i = 0; i < item->lateral_reads.count; i++)
        holds |= item->lateral_reads.items[i]->holds & ~(unsigned)HOLDS_SHARED;
    return holds;
}

/* Named by its place, so that a subquery that GROUP BY repeats comes out the same both times. */
static void name_subquery(struct item *item)
{
    struct text *text = item->level->text;
    item->name = sql_printf(text->analysis, "%su%zu", text->name_prefix, item->level->items.count);
    FACT(text, ITEM_NAME, item->range, .name = item->name);
}

static struct item *analyse_subquery(struct level *level, const PgQuery__RangeSubselect *node,
                                     size_t first)
{
    struct text *text = level->text;
    size_t open = layout_subquery_open(text, first);
    struct item_list visible =
        swap_visible(level, node->lateral ? level->visible : (struct item_list){0});
    struct query query = query_select(level_new(text, level), node->subquery->select_stmt, open);
    swap_visible(level, visible);

    struct item *item = item_new(level, ITEM_DERIVED, node->alias ? node->alias->aliasname : NULL);
    item->range = (struct range){open - node->lateral,
                                 layout_after_alias(text, token_after(text, open), node->alias)};
    if (!node->alias && text->analysis->catalog->server_version < OPTIONAL_ALIAS_SINCE)
        name_subquery(item);
    item->is_lockable = true;
    item_take_columns(item, query.columns, node->alias);
    reads_laterally(item, &query.effect);
    /* Pulled up, its conditions and gates would join those of the tables that it reads. */
    item->holds = query.holds | lateral_secrets(item);
    item->merged = item->lateral_reads.count ? NULL : query_merged_level(&query);
    item->fenced = item->lateral_reads.count && (item->holds & HOLDS_SECRETS) &&
                   value_has(&query.effect, TRAIT_FAILS);
    query_become_item(query.level, item);
    return item;
}

static void add_defined_columns(struct level *level, Node *const *definitions, size_t count,
                                struct outputs *columns)
{
    for (size_t i = 0; i < count; i++) {
        const PgQuery__ColumnDef *definition = definitions[i]->column_def;
        struct output column = {.name = definition->colname};
        value_set_type(level->text->analysis, &column.value,
                       casts_named_type(level, definition->type_name), -1);
        if (definition->coll_clause)
            column.value.traits |= casts_collate(level, definition->coll_clause).traits;
        LIST_ADD(level->text->analysis->arena, *columns, column);
    }
}

/* In FROM, unnest(a, b) is short for ROWS FROM (unnest(a), unnest(b)). */
static bool is_unnest_of_many(const Node *node)
{
    return NODE_IS(node, FUNC_CALL) && node->func_call->n_funcname == 1 &&
           node->func_call->n_args > 1 &&
           strcmp(tree_string(node->func_call->funcname[0]), "unnest") == 0 &&
           !node->func_call->func_variadic && !node->func_call->n_agg_order &&
           !node->func_call->agg_filter && !node->func_call->over && !node->func_call->agg_distinct;
}

static void add_unnested_columns(struct item *item, const PgQuery__FuncCall *call,
                                 struct outputs *columns)
{
    struct level *level = item->level;
    struct analysis *analysis = level->text->analysis;
    text_mark_analysed(level->text, &call->base);
    analysis->early_failures++; /* as any other call that returns a set */
    for (size_t i = 0; i < call->n_args; i++) {
        struct value array = expression(level, call->args[i]);
        const struct type *type = catalog_type_by_id(analysis->catalog, array.type);
        const struct type *element =
            type ? catalog_type_by_id(analysis->catalog, type->element) : NULL;
        struct output column = {
            "unnest",
            {.collation = array.collation,
             .traits = array.traits & (TRAIT_NAMES_OBJECTS | TRAIT_LOOSE_COLLATION)}};
        value_set_type(analysis, &column.value, element ? element->id : 0, -1);
        columns->open |= !element || element->category == 'C' || element->kind == 'p';
        LIST_ADD(analysis->arena, *columns, column);
        reads_laterally(item, &array);
    }
}

/* Returns whether the function is one that the planner may replace by its own query. */
static bool add_function_columns(struct item *item, const PgQuery__RangeFunction *node,
                                 size_t index, struct outputs *columns, oid *row_type)
{
    struct level *level = item->level;
    struct analysis *analysis = level->text->analysis;
    const PgQuery__List *pair = node->functions[index]->list;
    const Node *function = pair->items[0];
    const PgQuery__List *own_definitions =
        NODE_IS(pair->items[1], LIST) ? pair->items[1]->list : NULL;
    if (is_unnest_of_many(function) && !own_definitions) {
        add_unnested_columns(item, function->func_call, columns);
        return false;
    }
    struct call_result result = {0};
    struct value value;
    if (NODE_IS(function, FUNC_CALL)) {
        value = calls_expression(level, function->func_call, &result);
    } else {
        value = expression(level, function);
        result.columns.open = true;
        LIST_ADD(analysis->arena, result.columns, (struct output){"", {.traits = value.traits}});
    }
    reads_laterally(item, &value);

    if (own_definitions) {
        add_defined_columns(level, own_definitions->items, own_definitions->n_items, columns);
    } else if (node->n_coldeflist) {
        add_defined_columns(level, node->coldeflist, node->n_coldeflist, columns);
    } else {
        if (result.is_scalar && node->alias && node->n_functions == 1)
            result.columns.items[0].name = node->alias->aliasname;
        for (size_t i = 0; i < result.columns.count; i++)
            LIST_ADD(analysis->arena, *columns, result.columns.items[i]);
        columns->open |= result.columns.open;
        *row_type = catalog_fields(analysis->catalog, value.type) ? value.type : 0;
    }
    return result.may_inline;
}

/* The tokens of an item that is a call, or looks like one, with its alias. */
static struct range call_range(const struct text *text, size_t first)
{
    while (token_kind(text, first) == '(')
        first++;
    return (struct range){first, layout_expression_end(text, token_find(text, first, '('))};
}

/* The server would name it after its expression, which edits change and a star can hide. */
static void add_alias(const struct item *item, const PgQuery__RangeFunction *node)
{
    struct text *text = item->level->text;
    struct analysis *analysis = text->analysis;
    if (!*item->name)
        refusal_hint(refuse(text, token_offset(text, item->range.first), SQLSTATE_NOT_SUPPORTED,
                            "hidden-name", "this FROM item takes its name from a star"),
                     "Give it an alias.");
    if (analysis->refused)
        return;

    size_t end = item->range.end;
    if (node->n_coldeflist)
        FACT(text, COLUMNS_OF, ((struct range){text->parsed->tokens[end - 1].partner, end}),
             .name = item->name);
    else
        FACT(text, ITEM_NAME, item->range, .name = item->name);
}

/* Its own conditions may be all that keeps rows hidden, and its columns may be computed. */
static void treat_as_shared_view(struct item *item)
{
    item->holds |= HOLDS_SECRETS | HOLDS_COSTLY_FILTER;
    item->is_opaque = true;
    item->guarded_failures = 1; /* the call itself */
    item->fenced = lateral_secrets(item);
    for (size_t i = 0; i < item->columns.count; i++)
        value_may_fail(&item->columns.items[i].value);
}

static struct item *analyse_function(struct level *level, const PgQuery__RangeFunction *node,
                                     size_t first)
{
    struct text *text = level->text;
    const Node *function = node->functions[0]->list->items[0];
    struct item *item =
        item_new(level, ITEM_FUNCTION,
                 node->alias ? node->alias->aliasname : expression_name(text, function));
    struct outputs columns = {0};
    bool may_inline = false;
    struct function_columns *functions =
        arena_alloc(text->analysis->arena, node->n_functions, sizeof *functions);
    for (size_t i = 0; i < node->n_functions; i++) {
        may_inline |= add_function_columns(item, node, i, &columns, &functions[i].row_type);
        functions[i].end = columns.count;
    }
    if (node->ordinality)
        LIST_ADD(text->analysis->arena, columns,
                 (struct output){"ordinality", {.type = TYPE_INT8}});

    while (token_kind(text, first) == '(')
        first++;
    /* CURRENT_DATE and its kin have no parentheses. */
    item->range = NODE_IS(function, SQLVALUE_FUNCTION) && !node->is_rowsfrom
                      ? (struct range){first, layout_expression_end(text, first)}
                      : call_range(text, first);
    item_take_columns(item, columns, grown_rows_alias(item, node, functions, columns));
    if (may_inline && node->n_functions == 1 && !node->ordinality)
        treat_as_shared_view(item);
    if (!node->alias)
        add_alias(item, node);
    return item;
}

static struct item *analyse_xml_table(struct level *level, const PgQuery__RangeTableFunc *node,
                                      size_t first)
{
    struct analysis *analysis = level->text->analysis;
    struct value value = expression_parts(level, &node->base);
    struct item *item =
        item_new(level, ITEM_FUNCTION, node->alias ? node->alias->aliasname : "xmltable");
    value_may_fail(&value);
    reads_laterally(item, &value);
    struct outputs columns = {0};
    for (size_t i = 0; i < node->n_columns; i++)
        LIST_ADD(analysis->arena, columns,
                 (struct output){.name = node->columns[i]->range_table_func_col->colname});
    item_take_columns(item, columns, node->alias);
    item->range = call_range(level->text, first);
    return item;
}

static struct item *analyse_json_table(struct level *level, const PgQuery__JsonTable *node,
                                       size_t first)
{
    struct outputs columns = {0};
    struct value arguments = sql_json_table(level, node, &columns);
    concealed_note_json_table(arguments.reads);
    struct item *item =
        item_new(level, ITEM_FUNCTION, node->alias ? node->alias->aliasname : "json_table");
    reads_laterally(item, &arguments);
    item_take_columns(item, columns, node->alias);
    item->range = call_range(level->text, first);
    return item;
}

/* A side's column for USING, or all that it holds when that is not known. */
static struct value using_column(struct item *side, const char *name)
{
    const struct output *column = outputs_find(side->columns, name);
    if (column)
        return column->value;
    struct analysis *analysis = side->level->text->analysis;
    struct value any = {.traits = TRAIT_VARIES};
    any.reads = side->kind == ITEM_JOIN ? level_visible_items(side->level) : set_of(analysis, side);
    for (size_t i = 0; i < side->columns.count; i++)
        any.traits |=
            side->columns.items[i].value.traits & (TRAIT_NAMES_OBJECTS | TRAIT_UNORDERED_KEY);
    return any;
}

static void merge_column(struct level *level, const struct join *join, const char *name,
                         struct outputs *merged)
{
    struct value sides[] = {using_column(join->left, name), using_column(join->right, name)};
    struct value column = value_of_branches(level->text, sides, COUNT_OF(sides));
    column.traits |= TRAIT_IN_PLACE;
    /* It may stand for either side's column in GROUP BY, and so for a primary key. */
    bool is_right =
        join->type == PG_QUERY__JOIN_TYPE__JOIN_RIGHT ||
        (join->type == PG_QUERY__JOIN_TYPE__JOIN_INNER && !sides[0].is_key && sides[1].is_key);
    column.item = sides[is_right].item;
    column.is_key = sides[is_right].is_key;
    conditions_using(level, join, sides);
    LIST_ADD(level->text->analysis->arena, *merged, (struct output){name, column});
}

/* The columns of USING or NATURAL, which come first and only once. */
static struct outputs merge_columns(struct level *level, const PgQuery__JoinExpr *node,
                                    const struct join *join)
{
    struct outputs merged = {0};
    for (size_t i = 0; i < node->n_using_clause; i++)
        merge_column(level, join, tree_string(node->using_clause[i]), &merged);
    for (size_t i = 0; node->is_natural && i < join->left->columns.count; i++) {
        const char *name = join->left->columns.items[i].name;
        if (*name && outputs_have(join->right->columns, name))
            merge_column(level, join, name, &merged);
    }
    if (node->is_natural && (join->left->columns.open || join->right->columns.open))
        merge_column(level, join, "", &merged);
    return merged;
}

static struct outputs join_columns(struct analysis *analysis, const struct join *join,
                                   struct outputs merged)
{
    struct outputs columns = outputs_renamed(analysis, merged, NULL, 0);
    const struct item *sides[] = {join->left, join->right};
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        columns.open |= sides[side]->columns.open;
        for (size_t i = 0; i < sides[side]->columns.count; i++) {
            const struct output *column = &sides[side]->columns.items[i];
            if (!*column->name || !outputs_have(merged, column->name))
                LIST_ADD(analysis->arena, columns, *column);
        }
    }
    return columns;
}

static void mark_nullable(struct level *level, size_t first, size_t end)
{
    unsigned now = ++level->text->analysis->clock;
    level->has_outer_join = true;
    for (size_t i = first; i < end; i++) {
        if (!level->items.items[i]->nullable_since)
            level->items.items[i]->nullable_since = now;
    }
}

/* Analyses ON or USING, which see only the join's own items. Returns the token after them. */
static size_t analyse_join_condition(struct level *level, const PgQuery__JoinExpr *node,
                                     const struct join *join, size_t first_visible,
                                     struct outputs *merged)
{
    struct text *text = level->text;
    struct item_list own = {level->visible.items + first_visible,
                            level->visible.count - first_visible};
    struct item_list visible = swap_visible(level, own);
    size_t end = join->right->range.end;
    *merged = merge_columns(level, node, join);
    if (node->quals)
        end = conditions_on(level, join, node->quals, end + 1);
    else if (node->n_using_clause)
        end = layout_after_alias(text, token_after(text, end + 1), node->join_using_alias);
    swap_visible(level, visible);
    return end;
}

/* A join with an alias hides the names inside it, so it counts as a subquery does. */
static void hide_behind_alias(struct item *item, const struct join *join, struct outputs columns,
                              const PgQuery__Alias *alias)
{
    struct level *level = item->level;
    struct analysis *analysis = level->text->analysis;
    struct item_set inside = {level->items.items + join->first_item,
                              join->end_item - join->first_item};
    for (size_t i = 0; i < inside.count; i++) {
        item->holds |= inside.items[i]->holds;
        struct item_set reads = inside.items[i]->lateral_reads;
        for (size_t n = 0; n < reads.count; n++) {
            if (!set_contains(inside, reads.items[n]))
                item->lateral_reads =
                    set_union(analysis, item->lateral_reads, set_of(analysis, reads.items[n]));
        }
    }
    item_take_columns(item, columns, alias);
}

static struct item *analyse_join(struct level *level, const PgQuery__JoinExpr *node, size_t first)
{
    struct text *text = level->text;
    size_t first_visible = level->visible.count;
    struct join *join = ARENA_NEW(text->analysis->arena, struct join);
    join->type = node->jointype;
    join->first_item = level->items.count;
    join->left = analyse_item(level, node->larg, first);
    join->first_right_item = level->items.count;
    join->right =
        analyse_item(level, node->rarg, token_find(text, join->left->range.end, TOKEN(JOIN)) + 1);
    join->end_item = level->items.count;
    join->left->in_join = join->right->in_join = true;
    concealed_note_join(
        (struct item_set){level->items.items + join->first_item, join->end_item - join->first_item},
        node);

    struct outputs merged;
    struct range range = {join->left->range.first,
                          analyse_join_condition(level, node, join, first_visible, &merged)};
    while (range.first > first && token_kind(text, range.first - 1) == '(' &&
           token_kind(text, range.end) == ')')
        range = (struct range){range.first - 1, range.end + 1};
    if (join->type == PG_QUERY__JOIN_TYPE__JOIN_RIGHT ||
        join->type == PG_QUERY__JOIN_TYPE__JOIN_FULL)
        mark_nullable(level, join->first_item, join->first_right_item);
    if (join->type == PG_QUERY__JOIN_TYPE__JOIN_LEFT ||
        join->type == PG_QUERY__JOIN_TYPE__JOIN_FULL)
        mark_nullable(level, join->first_right_item, join->end_item);

    for (size_t i = first_visible; i < level->visible.count; i++)
        level->visible.items[i]->columns_visible = false;
    if (node->join_using_alias) {
        struct item *named = item_new(level, ITEM_JOIN, node->join_using_alias->aliasname);
        named->columns = merged;
        named->columns_visible = false;
        level_show(level, named);
    }
    struct item *item = item_new(level, node->alias ? ITEM_DERIVED : ITEM_JOIN,
                                 node->alias ? node->alias->aliasname : NULL);
    item->range = (struct range){range.first, layout_after_alias(text, range.end, node->alias)};
    item->columns = join_columns(text->analysis, join, merged);
    if (node->alias) {
        level->has_join_alias = true;
        level->visible.count = first_visible;
        hide_behind_alias(item, join, item->columns, node->alias);
    }
    return item;
}

/* `first` is the item's first token, or a parenthesis of a join that it starts. */
static struct item *analyse_item(struct level *level, const Node *node, size_t first)
{
    struct item *item = NULL;
    switch (level->text->analysis->refused ? NODE(_NOT_SET) : node->node_case) {
    case NODE(RANGE_VAR):
        item = tables_reference(level, node->range_var, NULL);
        break;
    case NODE(RANGE_TABLE_SAMPLE): {
        struct item_list visible = swap_visible(level, (struct item_list){0});
        item = tables_reference(level, node->range_table_sample->relation->range_var,
                                node->range_table_sample);
        swap_visible(level, visible);
        break;
    }
    case NODE(RANGE_SUBSELECT):
        item = analyse_subquery(level, node->range_subselect, first);
        break;
    case NODE(RANGE_FUNCTION):
        item = analyse_function(level, node->range_function, first);
        break;
    case NODE(RANGE_TABLE_FUNC):
        item = analyse_xml_table(level, node->range_table_func, first);
        break;
    case NODE(JOIN_EXPR):
        item = analyse_join(level, node->join_expr, first);
        break;
    case NODE(JSON_TABLE):
        item = analyse_json_table(level, node->json_table, first);
        break;
    default:
        refuse(level->text, token_offset(level->text, first), SQLSTATE_NOT_SUPPORTED,
               "not-supported", "this kind of FROM item is not supported");
        item = item_new(level, ITEM_DERIVED, NULL);
    }
    level_show(level, item);
    return item;
}

size_t from_analyse(struct level *level, Node *const *nodes, size_t count, size_t first)
{
    size_t end = first;
    for (size_t i = 0; i < count; i++) {
        if (i && token_kind(level->text, end) != ',')
            refuse_not_understood(level->text, "a comma was expected in FROM");
        end = analyse_item(level, nodes[i], i ? end + 1 : first)->range.end;
    }
    return end;
}
