#include "rewrite/text/layout.h"

int token_kind(const struct text *text, size_t index)
{
    bool inside = index >= text->range.first && index < text->range.end;
    return inside ? text->parsed->tokens[index].kind : TOKEN_NONE;
}

size_t token_at(const struct text *text, int32_t offset)
{
    size_t low = text->range.first;
    size_t high = text->range.end;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((int64_t)text->parsed->tokens[middle].start < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int32_t token_offset(const struct text *text, size_t index)
{
    return token_kind(text, index) ? (int32_t)text->parsed->tokens[index].start : NO_POSITION;
}

size_t token_after(const struct text *text, size_t index)
{
    int kind = token_kind(text, index);
    return (kind == '(' || kind == '[' ? text->parsed->tokens[index].partner : index) + 1;
}

size_t token_find(const struct text *text, size_t from, int kind)
{
    while (token_kind(text, from) && token_kind(text, from) != kind)
        from = token_after(text, from);
    if (!token_kind(text, from))
        refuse_not_understood(text,
                              arena_printf(text->analysis->arena, "token %d was not found", kind));
    return from;
}

bool layout_is_sound(const struct text *text, struct range range)
{
    if (range.first < range.end && range.first >= text->range.first && range.end <= text->range.end)
        return true;
    refuse_not_understood(text, "an edit lies outside the statement");
    return false;
}

struct range layout_inside(const struct text *text, size_t open)
{
    if (token_kind(text, open) != '(') {
        refuse_not_understood(text, "a parenthesis was expected");
        return (struct range){open, open};
    }
    return (struct range){open + 1, token_after(text, open) - 1};
}

struct range layout_strip_parentheses(const struct text *text, struct range range)
{
    while (token_kind(text, range.first) == '(' && token_after(text, range.first) == range.end)
        range = layout_inside(text, range.first);
    return range;
}

struct ranges layout_split_at_commas(const struct text *text, struct range range)
{
    struct ranges parts = {0};
    size_t first = range.first;
    for (size_t at = first; at <= range.end; at = token_after(text, at)) {
        if (at == range.end || token_kind(text, at) == ',') {
            LIST_ADD(text->analysis->arena, parts, (struct range){first, at});
            first = at + 1;
        }
    }
    return parts;
}

static bool starts_clause(const struct text *text, size_t at)
{
    switch (token_kind(text, at)) {
    case TOKEN(FROM): /* but not IS [NOT] DISTINCT FROM */
        return token_kind(text, at - 1) != TOKEN(DISTINCT) ||
               (token_kind(text, at - 2) != TOKEN(IS) && token_kind(text, at - 2) != TOKEN(NOT));
    case TOKEN(GROUP_P): /* but not WITHIN GROUP */
        return token_kind(text, at + 1) == TOKEN(BY);
    case TOKEN(FORMAT): /* as in JSON_ARRAY(SELECT … FORMAT JSON) */
        return token_kind(text, at + 1) == TOKEN(JSON);
    case TOKEN(FOR): /* but not COLLATION FOR (…) */
        return token_kind(text, at + 1) != '(';
    case TOKEN_NONE:
    case ')':
    case TOKEN(EXCEPT):
    case TOKEN(FETCH):
    case TOKEN(HAVING):
    case TOKEN(INTERSECT):
    case TOKEN(LIMIT):
    case TOKEN(OFFSET):
    case TOKEN(ON):
    case TOKEN(ORDER):
    case TOKEN(RETURNING):
    case TOKEN(UNION):
    case TOKEN(WHERE):
    case TOKEN(WINDOW):
        return true;
    default:
        return false;
    }
}

static bool ends_expression(const struct text *text, size_t at)
{
    switch (token_kind(text, at)) {
    case TOKEN(LEFT): /* but not the functions left() and right() */
    case TOKEN(RIGHT):
        return token_kind(text, at + 1) != '(';
    case ',':
    case TOKEN(CROSS):
    case TOKEN(DO):
    case TOKEN(FULL):
    case TOKEN(INNER_P):
    case TOKEN(JOIN):
    case TOKEN(NATURAL):
    case TOKEN(THEN):
    case TOKEN(USING):
    case TOKEN(WHEN):
        return true;
    default:
        return starts_clause(text, at);
    }
}

size_t layout_expression_end(const struct text *text, size_t first)
{
    size_t open_cases = 0;
    size_t at = first;
    for (; token_kind(text, at) && (open_cases || !ends_expression(text, at));
         at = token_after(text, at)) {
        if (token_kind(text, at) == TOKEN(CASE))
            open_cases++;
        else if (token_kind(text, at) == TOKEN(END_P) && open_cases)
            open_cases--;
    }
    return at;
}

size_t layout_select_list_end(const struct text *text, size_t first)
{
    while (!starts_clause(text, first))
        first = token_after(text, first);
    return first;
}

size_t layout_select_item_end(const struct text *text, size_t first)
{
    while (!starts_clause(text, first) && token_kind(text, first) != ',')
        first = token_after(text, first);
    return first;
}

/* The least and greatest byte offsets that a subtree's nodes carry. */
struct span {
    int32_t least;
    int32_t greatest;
};

static void widen_span(const Message *wrapped, void *context)
{
    struct span *span = context;
    const Message *message = tree_unwrap(wrapped);
    /* A subquery lies in parentheses beside its own node; entering it would be quadratic. */
    if (!message || MESSAGE_IS(message, select_stmt))
        return;
    /* No expression starts a text, so 0 is a node that the grammar made up. */
    int32_t location = tree_location(message);
    if (location > 0 && location < span->least)
        span->least = location;
    if (location > span->greatest)
        span->greatest = location;
    tree_each_child(message, widen_span, span);
}

static struct span span_of(const Node *node)
{
    struct span span = {INT32_MAX, 0};
    widen_span(&node->base, &span);
    return span;
}

static struct range checked(const struct text *text, struct range range, struct span span)
{
    if (range.first >= range.end || token_at(text, span.least) < range.first ||
        (span.greatest && token_at(text, span.greatest) >= range.end))
        refuse_not_understood(text, "an expression lies outside its tokens");
    return range;
}

struct range layout_expression(const struct text *text, size_t first, const Node *node)
{
    return checked(text, (struct range){first, layout_expression_end(text, first)}, span_of(node));
}

/* Only parentheses and prefixes stand between an AND or OR and the first node after it. */
static size_t separator_before(const struct text *text, struct span span, int separator)
{
    size_t at = token_at(text, span.least);
    while (at > text->range.first && token_kind(text, at) != separator)
        at--;
    return at;
}

/* The grammar flattens `(a AND b) AND c`, so a part may hold half of a pair of parentheses. */
static struct range balance(const struct text *text, struct range range)
{
    const struct token *tokens = text->parsed->tokens;
    while (token_kind(text, range.first) == '(' && tokens[range.first].partner >= range.end)
        range.first++;
    while (token_kind(text, range.end - 1) == ')' && tokens[range.end - 1].partner < range.first)
        range.end--;
    return range;
}

static struct ranges split_at(const struct text *text, struct range range, Node *const *nodes,
                              size_t count, int separator)
{
    struct ranges parts = {arena_alloc(text->analysis->arena, count, sizeof(struct range)), count};
    size_t end = range.end;
    for (size_t i = count; i-- > 0;) {
        struct span span = span_of(nodes[i]);
        size_t first = i ? separator_before(text, span, separator) + 1 : range.first;
        parts.items[i] = checked(text, balance(text, (struct range){first, end}), span);
        end = first - 1;
    }
    return parts;
}

struct ranges layout_boolean_parts(const struct text *text, struct range range,
                                   const PgQuery__BoolExpr *node)
{
    range = layout_strip_parentheses(text, range);
    if (node->boolop != PG_QUERY__BOOL_EXPR_TYPE__NOT_EXPR)
        return split_at(text, range, node->args, node->n_args,
                        node->boolop == PG_QUERY__BOOL_EXPR_TYPE__AND_EXPR ? TOKEN(AND)
                                                                           : TOKEN(OR));
    if (token_kind(text, range.first++) != TOKEN(NOT))
        return (struct ranges){0};
    return split_at(text, range, node->args, 1, TOKEN_NONE);
}

struct ranges layout_operands(const struct text *text, struct range range,
                              const PgQuery__AExpr *comparison)
{
    struct arena *arena = text->analysis->arena;
    range = layout_strip_parentheses(text, range);
    size_t sign = token_at(text, comparison->location);
    bool is_long =
        token_kind(text, sign) == TOKEN(NOT) || token_kind(text, sign) == TOKEN(OPERATOR);
    struct range right = {is_long ? token_after(text, sign + 1) : sign + 1, range.end};
    struct ranges operands = {0};
    LIST_ADD(arena, operands,
             checked(text, (struct range){range.first, sign}, span_of(comparison->lexpr)));

    if (!NODE_IS(comparison->rexpr, LIST)) {
        if (comparison->kind == PG_QUERY__A__EXPR__KIND__AEXPR_OP_ANY ||
            comparison->kind == PG_QUERY__A__EXPR__KIND__AEXPR_OP_ALL)
            right = layout_inside(text, right.first + 1);
        LIST_ADD(arena, operands, checked(text, right, span_of(comparison->rexpr)));
        return operands;
    }
    const PgQuery__List *list = comparison->rexpr->list;
    int modifier = token_kind(text, right.first);
    right.first += modifier == TOKEN(SYMMETRIC) || modifier == TOKEN(ASYMMETRIC);
    struct ranges parts = comparison->kind == PG_QUERY__A__EXPR__KIND__AEXPR_IN
                              ? layout_split_at_commas(text, layout_inside(text, right.first))
                              : split_at(text, right, list->items, list->n_items, TOKEN(AND));
    for (size_t i = 0; i < parts.count; i++)
        LIST_ADD(arena, operands, parts.items[i]);
    if (parts.count != list->n_items)
        refuse_not_understood(text, "a list's items and tokens disagree");
    return operands;
}

struct ranges layout_fields(const struct text *text, struct range range,
                            const PgQuery__AExpr *comparison)
{
    struct ranges rows = layout_operands(text, range, comparison);
    struct ranges fields = {0};
    for (size_t i = 0; i < rows.count; i++) {
        struct range row = layout_strip_parentheses(text, rows.items[i]);
        if (token_kind(text, row.first) == TOKEN(ROW) &&
            token_after(text, row.first + 1) == row.end)
            row = layout_inside(text, row.first + 1);
        struct ranges parts = layout_split_at_commas(text, row);
        if (parts.count != comparison->lexpr->row_expr->n_args)
            refuse_not_understood(text, "a row's fields and tokens disagree");
        for (size_t n = 0; n < parts.count; n++)
            LIST_ADD(text->analysis->arena, fields, parts.items[n]);
    }
    return fields;
}

struct range layout_cast_operand(const struct text *text, const PgQuery__TypeCast *cast)
{
    struct span span = span_of(cast->arg);
    size_t first = token_at(text, span.least);
    if (cast->location < 0)
        return (struct range){first, first + 1};
    size_t sign = token_at(text, cast->location);
    if (token_kind(text, sign) == TOKEN(CAST))
        return checked(text, (struct range){sign + 2, token_find(text, sign + 2, TOKEN(AS))}, span);
    while (token_kind(text, first - 1) == '(' && token_after(text, first - 1) <= sign)
        first--;
    return checked(text, (struct range){first, sign}, span);
}

struct range layout_table_name(const struct text *text, const PgQuery__RangeVar *table)
{
    size_t first = token_at(text, table->location);
    size_t qualifiers = (size_t)(*table->catalogname != '\0') + (*table->schemaname != '\0');
    return (struct range){first, first + 2 * qualifiers + 1};
}

struct range layout_table(const struct text *text, const PgQuery__RangeVar *table)
{
    struct range range = layout_table_name(text, table);
    if (!table->inh && token_kind(text, range.first - 1) == '(')
        return (struct range){range.first - 2, range.end + 1};
    if (!table->inh)
        range.first--;
    else if (token_kind(text, range.end) == '*')
        range.end++;
    return range;
}

size_t layout_after_alias(const struct text *text, size_t index, const PgQuery__Alias *alias)
{
    if (!alias)
        return index;
    index += 1 + (token_kind(text, index) == TOKEN(AS));
    return alias->n_colnames ? token_after(text, index) : index;
}

/*
 * Leading parentheses may be a join's, as in `((SELECT 1) a JOIN b …)`, or the subquery's, as in
 * `((SELECT 1) UNION (SELECT 2)) a`. What follows each closing one tells them apart.
 */
size_t layout_subquery_open(const struct text *text, size_t from)
{
    size_t open = from;
    while (token_kind(text, open + 1) == '(' || token_kind(text, open + 1) == TOKEN(LATERAL_P))
        open++;
    while (open > from && token_kind(text, open - 1) == '(' &&
           starts_clause(text, token_after(text, open)))
        open--;
    return open;
}

size_t layout_cte_open(const struct text *text, const PgQuery__CommonTableExpr *cte)
{
    return token_find(text, token_find(text, token_at(text, cte->location), TOKEN(AS)), '(');
}

size_t layout_after_with(const struct text *text, const PgQuery__WithClause *with)
{
    const PgQuery__CommonTableExpr *last = with->ctes[with->n_ctes - 1]->common_table_expr;
    size_t at = token_after(text, layout_cte_open(text, last));
    /* SEARCH DEPTH FIRST BY a, b SET c */
    if (last->search_clause)
        at += 5 + 2 * last->search_clause->n_search_col_list;
    return last->cycle_clause ? token_find(text, at, TOKEN(USING)) + 2 : at;
}

size_t layout_sublink_open(const struct text *text, const PgQuery__SubLink *link)
{
    size_t at = token_at(text, link->location);
    if (token_kind(text, at) == TOKEN(OPERATOR))
        at = token_after(text, at + 1);
    return token_find(text, at, '(');
}

struct range layout_argument(const struct text *text, const PgQuery__FuncCall *call, size_t index)
{
    size_t open = token_at(text, call->location) + 2 * call->n_funcname - 1;
    struct ranges arguments = layout_split_at_commas(text, layout_inside(text, open));
    if (index < arguments.count && arguments.count == call->n_args &&
        !NODE_IS(call->args[index], NAMED_ARG_EXPR) && !call->agg_distinct &&
        !call->func_variadic && !call->n_agg_order && token_kind(text, open + 1) != TOKEN(ALL))
        return arguments.items[index];
    refuse(text, call->location, SQLSTATE_NOT_SUPPORTED, "function",
           "this function takes only plain arguments, by position");
    return text->range;
}
