#include "rewrite/analyse/query.h"

#include <string.h>

#include "rewrite/analyse/conditions.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/from.h"
#include "rewrite/analyse/nearest.h"
#include "rewrite/analyse/operators.h"
#include "rewrite/analyse/write.h"
#include "rewrite/model/facts.h"
#include "rewrite/model/safety.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

static struct query analyse(struct level *level, const PgQuery__SelectStmt *select, size_t *cursor);

static const char *bare_name(const Node *node)
{
    if (NODE_IS(node, SORT_BY) && !node->sort_by->n_use_op)
        node = node->sort_by->node;
    return NODE_IS(node, COLUMN_REF) && node->column_ref->n_fields == 1
               ? tree_string(node->column_ref->fields[0])
               : NULL;
}

/* Sorting and hashing call the type's comparison, which fails on a row that holds json, say. */
static void sorts_on(struct level *level, struct value key)
{
    if (!safety_of_compared(level->text->analysis, &key, &key))
        value_may_fail(&key);
    clause_evaluates(level, &key, key.is_aggregate && level->is_outermost ? LATE : MAYBE_EARLY);
}

/*
 * The keys of ORDER BY, DISTINCT ON or GROUP BY. A parallel plan may compute and sort them before
 * the last join. A number is a position; since a plan serves any number there, it may be any.
 */
static void analyse_keys(struct level *level, Node *const *keys, size_t count,
                         struct outputs outputs, bool groups)
{
    for (size_t i = 0; i < count; i++) {
        const Node *key = keys[i];
        const Node *inner = NODE_IS(key, SORT_BY) ? key->sort_by->node : key;
        if (NODE_IS(key, GROUPING_SET)) {
            level->has_grouping_sets = true;
            analyse_keys(level, key->grouping_set->content, key->grouping_set->n_content, outputs,
                         groups);
            continue;
        }
        if (groups && NODE_IS(key, ROW_EXPR)) {
            analyse_keys(level, key->row_expr->args, key->row_expr->n_args, outputs, groups);
            continue;
        }
        const char *name = bare_name(key);
        bool is_output = outputs_have(outputs, name);
        bool any_output = NODE_IS(inner, A_CONST) || !tree_unwrap(&inner->base);
        for (size_t n = 0; (is_output || any_output) && n < outputs.count; n++) {
            const struct value *output = &outputs.items[n].value;
            if (!any_output && strcmp(outputs.items[n].name, name) != 0)
                continue;
            sorts_on(level, *output);
            if (groups && output->is_key)
                output->item->needs_identity = true;
        }
        /* ORDER BY prefers an output's name to a column's; GROUP BY the other way round. */
        if (is_output && !groups) {
            text_mark_analysed(level->text, tree_unwrap(&key->base));
            text_mark_analysed(level->text, tree_unwrap(&inner->base));
            continue;
        }
        struct value value = expression(level, key);
        if (value.item || !(is_output || any_output))
            sorts_on(level, value);
        if (groups && value.item && value.is_key)
            value.item->needs_identity = true;
    }
}

/* A negative count is an error, raised only when the first row is wanted. */
static void analyse_limit(struct level *level, const Node *node)
{
    struct value value = expression(level, node);
    bool is_number =
        NODE_IS(node, A_CONST) &&
        (value.is_null || node->a_const->location < 0 ||
         token_kind(level->text, token_at(level->text, node->a_const->location)) == TOKEN(ICONST));
    if (node && !is_number)
        value_may_fail(&value);
    clause_evaluates(level, &value, level->is_outermost ? LATE : MAYBE_EARLY);
}

/* One column of several rows or arms. */
static struct output merge_column(const struct text *text, const struct outputs *rows, size_t count,
                                  size_t index)
{
    struct value *branches = arena_alloc(text->analysis->arena, count, sizeof *branches);
    for (size_t i = 0; i < count; i++) {
        branches[i] = rows[i].items[index].value;
        /* The planner can push a condition into one arm, whatever the others are. */
        if (branches[i].is_aggregate)
            branches[i].traits &= ~(unsigned)TRAIT_FAILS;
        /* After an oid, a regclass or the like becomes one too, and prints no name. */
        const struct type *type = catalog_type_by_id(text->analysis->catalog, branches[i].type);
        if (branches[0].type == TYPE_OID && type && type->category == 'N' &&
            catalog_type_names_objects(text->analysis->catalog, type->id))
            value_set_type(text->analysis, &branches[i], TYPE_OID, -1);
    }
    return (struct output){rows[0].items[index].name, value_of_branches(text, branches, count)};
}

static struct outputs merge_rows(struct level *level, const struct outputs *rows, size_t count)
{
    struct analysis *analysis = level->text->analysis;
    struct outputs merged = {0};
    for (size_t i = 0; i < count; i++)
        merged.open |= rows[i].open || rows[i].count != rows[0].count;
    for (size_t n = 0; !merged.open && n < rows[0].count; n++)
        LIST_ADD(analysis->arena, merged, merge_column(level->text, rows, count, n));
    if (merged.open) {
        LIST_OF(struct value) all = {0};
        for (size_t i = 0; i < count; i++) {
            for (size_t n = 0; n < rows[i].count; n++)
                LIST_ADD(analysis->arena, all, rows[i].items[n].value);
        }
        struct value any = value_of_branches(level->text, all.items, all.count);
        any.type = 0;
        value_may_fail(&any);
        LIST_ADD(analysis->arena, merged, (struct output){"", any});
    }
    for (size_t n = 0; n < merged.count; n++)
        clause_evaluates(level, &merged.items[n].value, MAYBE_EARLY);
    return merged;
}

static struct outputs analyse_values(struct level *level, const PgQuery__SelectStmt *select)
{
    struct analysis *analysis = level->text->analysis;
    struct outputs *rows = arena_alloc(analysis->arena, select->n_values_lists, sizeof *rows);
    for (size_t i = 0; i < select->n_values_lists; i++) {
        const PgQuery__List *row = select->values_lists[i]->list;
        for (size_t n = 0; n < row->n_items; n++) {
            if (tree_is_star(row->items[n]))
                expression_expand_star(level, row->items[n], &rows[i]);
            else
                LIST_ADD(analysis->arena, rows[i],
                         (struct output){"", expression(level, row->items[n])});
        }
    }
    struct outputs columns = merge_rows(level, rows, select->n_values_lists);
    for (size_t n = 0; !columns.open && n < columns.count; n++)
        columns.items[n].name = sql_printf(analysis, "column%zu", n + 1);
    return columns;
}

/* The ORDER BY of VALUES sees its rows under this name. */
static void show_values(struct level *level, struct outputs columns)
{
    struct item *item = item_new(level, ITEM_DERIVED, "*VALUES*");
    item_take_columns(item, columns, NULL);
    level_show(level, item);
}

static struct query analyse_set_operation(struct level *level, const PgQuery__SelectStmt *select,
                                          size_t *cursor)
{
    struct text *text = level->text;
    struct query left = analyse(level_new(text, level), select->larg, cursor);
    /* A recursive query's columns are those of its first arm. */
    if (level->defines)
        level->defines->columns = left.columns;
    while (token_kind(text, *cursor) && token_kind(text, *cursor) != TOKEN(UNION) &&
           token_kind(text, *cursor) != TOKEN(INTERSECT) &&
           token_kind(text, *cursor) != TOKEN(EXCEPT))
        *cursor = token_after(text, *cursor);
    int quantifier = token_kind(text, ++*cursor);
    *cursor += quantifier == TOKEN(ALL) || quantifier == TOKEN(DISTINCT);
    struct query right = analyse(level_new(text, level), select->rarg, cursor);

    level_evaluates(level, &left.effect);
    level_evaluates(level, &right.effect);
    const struct outputs arms[] = {left.columns, right.columns};
    struct query query = {.columns = merge_rows(level, arms, COUNT_OF(arms)),
                          .holds = left.holds | right.holds,
                          .first_token = left.first_token};
    bool compares = !select->all || select->op != PG_QUERY__SET_OPERATION__SETOP_UNION;
    for (size_t n = 0; compares && n < query.columns.count; n++)
        sorts_on(level, query.columns.items[n].value);
    return query;
}

/* Returns the token after FROM's list, or after the select list when there is no FROM. */
static size_t analyse_from(struct level *level, const PgQuery__SelectStmt *select, size_t first)
{
    struct text *text = level->text;
    size_t at = first;
    if (token_kind(text, first) == TOKEN(TABLE)) {
        FACT(text, TABLE_COMMAND, range_at(first));
    } else {
        bool distinct_on = token_kind(text, first + 1) == TOKEN(DISTINCT) &&
                           token_kind(text, first + 2) == TOKEN(ON);
        at = layout_select_list_end(text, first + (distinct_on ? 3 : 1));
    }
    level->from_token = at;
    return select->n_from_clause
               ? from_analyse(level, select->from_clause, select->n_from_clause, at + 1)
               : at;
}

/* A join may stop at its first match, before or after the row on which a condition fails. */
static bool has_join(const struct level *level)
{
    const struct item *sole = level->items.count == 1 ? level->items.items[0] : NULL;
    return level->has_semi_join || level->items.count > 1 ||
           (sole && (sole->kind != ITEM_TABLE || sole->holds & HOLDS_COSTLY_FILTER));
}

static bool picks_rows(const PgQuery__SelectStmt *select)
{
    return select->limit_count || select->limit_offset || select->n_sort_clause ||
           select->n_distinct_clause || select->n_group_clause || select->having_clause ||
           select->larg;
}

/* Whichever rows it picks, it gives as many, and nothing in it fails. */
static bool has_steady_count(const struct level *level, const PgQuery__SelectStmt *select)
{
    return !value_has(&level->effect, TRAIT_FAILS | TRAIT_UNSTEADY) && !level->has_window &&
           !level->has_set_function && !select->larg && !select->having_clause &&
           !(select->n_distinct_clause && select->n_group_clause) &&
           select->limit_option != PG_QUERY__LIMIT_OPTION__LIMIT_OPTION_WITH_TIES;
}

static struct query analyse_simple(struct level *level, const PgQuery__SelectStmt *select,
                                   size_t *cursor)
{
    struct text *text = level->text;
    struct query query = {.first_token = *cursor};
    if (select->n_values_lists) {
        query.columns = analyse_values(level, select);
        query.has_one_row = select->n_values_lists == 1;
        if (select->n_sort_clause || select->limit_count || select->limit_offset)
            show_values(level, query.columns);
        return query;
    }
    size_t from_end = analyse_from(level, select, *cursor);
    level->has_set_function = false;
    query.columns = clause_outputs(level, select->target_list, select->n_target_list);
    unsigned of_from = level->effect.traits;
    for (size_t i = 0; i < query.columns.count; i++)
        clause_evaluates(level, &query.columns.items[i].value,
                         level->is_outermost ? LATE : MAYBE_EARLY);
    unsigned with_outputs = level->effect.traits;
    level->effect.traits = of_from;
    *cursor = conditions_where(level, select->where_clause, (struct range){*cursor + 1, from_end});
    if (value_has(&level->effect, TRAIT_FAILS) && has_join(level))
        level->effect.traits |= TRAIT_UNSTEADY;
    level->effect.traits |= with_outputs;

    analyse_keys(level, select->group_clause, select->n_group_clause, query.columns, true);
    if (select->having_clause)
        *cursor = conditions_having(level, select->having_clause,
                                    token_find(text, *cursor, TOKEN(HAVING)) + 1);
    for (size_t i = 0; i < select->n_window_clause; i++)
        clause_expression(level, select->window_clause[i], MAYBE_EARLY);
    analyse_keys(level, select->distinct_clause, select->n_distinct_clause, query.columns, false);

    for (size_t i = 0; i < level->items.count; i++)
        query.holds |= level->items.items[i]->holds;
    query.is_plain = !select->n_distinct_clause && !select->n_sort_clause &&
                     !select->n_group_clause && !select->having_clause && !level->has_aggregate &&
                     !level->has_window && !level->has_set_function;
    query.has_one_row = (level->has_aggregate || !select->n_from_clause) &&
                        !select->n_group_clause && !level->has_set_function;
    return query;
}

/* `*cursor` is at or before the statement's first token, and moves on to within its last clause. */
static struct query analyse(struct level *level, const PgQuery__SelectStmt *select, size_t *cursor)
{
    struct text *text = level->text;
    if (text->analysis->refused)
        return (struct query){0};
    text_mark_analysed(text, &select->base);
    if (select->into_clause)
        refusal_hint(refuse(text, select->into_clause->rel->location, SQLSTATE_NOT_ALLOWED, "ddl",
                            "SELECT INTO makes a table, which is not allowed"),
                     "Use a WITH query for intermediate results.");
    *cursor = with_analyse(level, select->with_clause, *cursor);

    struct query query;
    if (select->larg) {
        query = analyse_set_operation(level, select, cursor);
    } else {
        while (token_kind(text, *cursor) == '(')
            ++*cursor;
        query = analyse_simple(level, select, cursor);
    }
    analyse_keys(level, select->sort_clause, select->n_sort_clause, query.columns, false);
    analyse_limit(level, select->limit_count);
    analyse_limit(level, select->limit_offset);
    locking_analyse(level, select, *cursor);
    nearest_note_search(level, select);
    query.has_one_row &= !level->has_set_function;
    query.is_plain &= !select->limit_count && !select->limit_offset && !select->with_clause &&
                      !select->n_locking_clause;
    level->is_planned_alone =
        picks_rows(select) || select->with_clause || level->has_aggregate || level->has_window;
    query.has_steady_count = has_steady_count(level, select);
    level->effect.traits |= picks_rows(select) || level->has_window ? TRAIT_UNSTEADY : 0;
    query.effect = level->effect;
    query.level = level;
    return query;
}

struct query query_select(struct level *level, const PgQuery__SelectStmt *select, size_t first)
{
    return analyse(level, select, &first);
}

void query_become_item(struct level *level, struct item *item)
{
    item->query = level;
    if (level)
        level->as_item = item;
}

struct level *query_merged_level(const struct query *query)
{
    return query->is_plain ? query->level : NULL;
}

struct query query_statement(struct level *level, const Node *statement, struct range range)
{
    if (NODE_IS(statement, SELECT_STMT))
        return query_select(level, statement->select_stmt, range.first);
    return write_statement(level, statement, range);
}

/* The comparison of IN, ANY or ALL. Returns whether anything in the subquery's columns can fail. */
static bool compare_with_rows(struct level *level, const PgQuery__SubLink *link,
                              struct outputs columns, struct value *whole)
{
    struct text *text = level->text;
    bool by_field = NODE_IS(link->testexpr, ROW_EXPR);
    size_t count = by_field ? link->testexpr->row_expr->n_args : 1;
    struct value *lefts = by_field ? expression_fields(level, link->testexpr->row_expr)
                                   : expression_list(level, &link->testexpr, 1);
    bool inner_fails = false;
    for (size_t i = 0; i < count; i++) {
        bool known = !columns.open && columns.count == count;
        struct value right = known ? columns.items[i].value : (struct value){0};
        for (size_t n = 0; !known && n < columns.count; n++)
            value_absorb(text->analysis, &right, &columns.items[n].value);
        bool is_cast_safely = safety_of_compared(text->analysis, &right, &lefts[i]);
        right = (struct value){.type = right.type == TYPE_UNKNOWN ? 0 : right.type,
                               .digits = right.digits,
                               .collation = value_outer_collation(&right),
                               .traits = right.traits | TRAIT_VARIES};
        struct value pair = link->n_oper_name
                                ? operators_apply(text, link->oper_name, link->n_oper_name,
                                                  &lefts[i], &right, link->location)
                                : operators_compare(text, "=", &lefts[i], &right, link->location);
        /* A column that can fail gets a fence. The rest could be tested at either side's scan. */
        pair.traits &= ~(unsigned)TRAIT_CARRIED;
        if (value_has(&lefts[i], TRAIT_FAILS) || !is_cast_safely) {
            value_may_fail(&pair);
            pair.traits |= TRAIT_CARRIED;
        }
        /* As a join, either side can become a constant beside the other's table. */
        if (link->n_oper_name &&
            strcmp(tree_string(link->oper_name[link->n_oper_name - 1]), "=") != 0)
            pair.traits |= TRAIT_BOUND;
        value_absorb(text->analysis, whole, &pair);
        inner_fails |= value_has(&right, TRAIT_FAILS);
    }
    return inner_fails;
}

static void take_first_column(struct analysis *analysis, struct value *value,
                              struct outputs columns, bool as_array)
{
    for (size_t i = 0; i < columns.count; i++)
        value->traits |=
            columns.items[i].value.traits & (TRAIT_NAMES_OBJECTS | TRAIT_LOOSE_COLLATION);
    if (columns.open || columns.count != 1 || columns.items[0].value.is_parameter)
        return;
    const struct value *column = &columns.items[0].value;
    value->type = column->type == TYPE_UNKNOWN ? TYPE_TEXT : column->type;
    value->digits = as_array ? 0 : column->digits;
    value->collation = value_outer_collation(column);
    value->is_row = column->is_row;
    if (safety_is_long_citext(analysis, column)) {
        value_may_fail(value);
        value->traits |= TRAIT_IN_PLACE;
    }
    const struct type *type = catalog_type_by_id(analysis->catalog, value->type);
    if (as_array)
        value->type = type ? (type->element ? type->id : type->array) : 0;
}

struct value query_sublink(struct level *level, const PgQuery__SubLink *link)
{
    struct text *text = level->text;
    size_t open = layout_sublink_open(text, link);
    size_t magnitude = text->analysis->magnitude;
    struct query query = query_select(level_new(text, level), link->subselect->select_stmt, open);
    struct value value = {.type = TYPE_BOOL,
                          .traits = TRAIT_VARIES | TRAIT_SUBQUERY | TRAIT_COSTLESS,
                          .rows = query.level};
    value_absorb(text->analysis, &value, &query.effect);
    magnitude = text->analysis->magnitude - magnitude;
    bool may_run_for_each_row = link->testexpr || value.reads.count;
    value.traits |= may_run_for_each_row && magnitude > VAST_MAGNITUDE ? TRAIT_VAST : 0;
    text->analysis->has_dear_subquery |=
        may_run_for_each_row &&
        (magnitude > MAGNITUDE_OF_ITEM + 1 || (query.holds & HOLDS_COSTLY_FILTER));

    switch (link->sub_link_type) {
    case PG_QUERY__SUB_LINK_TYPE__EXISTS_SUBLINK:
        value.is_semi_join = true;
        break;
    case PG_QUERY__SUB_LINK_TYPE__ANY_SUBLINK:
    case PG_QUERY__SUB_LINK_TYPE__ALL_SUBLINK:
        /* As a join, the comparison would be pushed down to the subquery's own scans. */
        if (compare_with_rows(level, link, query.columns, &value))
            FACT(text, FAILING_ROWS, ((struct range){open, token_after(text, open)}));
        value.is_semi_join = !link->n_oper_name &&
                             link->sub_link_type == PG_QUERY__SUB_LINK_TYPE__ANY_SUBLINK &&
                             !query.effect.reads.count;
        value.is_surely_joined = value.is_semi_join && !value_has(&value, TRAIT_VOLATILE);
        break;
    case PG_QUERY__SUB_LINK_TYPE__EXPR_SUBLINK:
    case PG_QUERY__SUB_LINK_TYPE__ARRAY_SUBLINK:
        value.type = 0;
        value.is_subquery = true;
        value.fails_steadily =
            query.has_steady_count && link->sub_link_type == PG_QUERY__SUB_LINK_TYPE__EXPR_SUBLINK;
        take_first_column(text->analysis, &value, query.columns,
                          link->sub_link_type == PG_QUERY__SUB_LINK_TYPE__ARRAY_SUBLINK);
        /* ARRAY fails on arrays that are null or do not stack. */
        if (!query.has_one_row || link->sub_link_type == PG_QUERY__SUB_LINK_TYPE__ARRAY_SUBLINK)
            value_may_fail(&value);
        break;
    default:
        refuse_not_understood(text, "an unknown kind of subquery");
    }
    if (query.level)
        query.level->is_tested = !link->testexpr;
    level->has_semi_join |= !value.is_subquery;
    text->analysis->equalities += !value.is_subquery;
    /* EXISTS, ALL and ANY stop at the first row that decides them. ARRAY keeps the rows' order. */
    if (link->sub_link_type != PG_QUERY__SUB_LINK_TYPE__EXPR_SUBLINK &&
        value_has(&value, TRAIT_FAILS))
        value.traits |= TRAIT_UNSTEADY;
    /* Unless it can become a join, whatever fails in it does so on behalf of the rows it reads. */
    if (value_has(&value, TRAIT_FAILS) &&
        !(value.is_semi_join && (query.is_plain || link->testexpr)))
        value_may_fail(&value);
    return value;
}
