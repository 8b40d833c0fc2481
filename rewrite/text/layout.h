/*
 * Where the parts of a statement lie among its tokens. The tree gives a position for some nodes and
 * an extent for none, so extents are found by reading the tokens with the tree as a guide.
 */
#pragma once

#include "rewrite/text/analysis.h"

struct ranges {
    struct range *items;
    size_t count;
};

/* TOKEN_NONE outside the statement. */
int token_kind(const struct text *text, size_t index);
/* The first token that starts at or after a byte offset. */
size_t token_at(const struct text *text, int32_t offset);
int32_t token_offset(const struct text *text, size_t index);
/* The next token at the same depth: a group in parentheses or brackets counts as one. */
size_t token_after(const struct text *text, size_t index);
/* The next token of this kind that is not inside a later group. Refuses when there is none. */
size_t token_find(const struct text *text, size_t from, int kind);

/* Refuses unless the range holds some of the statement's tokens, and no others. */
bool layout_is_sound(const struct text *text, struct range range);
/* Between the parenthesis at `open` and its partner. */
struct range layout_inside(const struct text *text, size_t open);
struct range layout_strip_parentheses(const struct text *text, struct range range);
struct ranges layout_split_at_commas(const struct text *text, struct range range);

/* The end of the expression, or the function in FROM, that starts here. Not for a select list. */
size_t layout_expression_end(const struct text *text, size_t first);
/* The end of the select list that starts here. */
size_t layout_select_list_end(const struct text *text, size_t first);
/* The end of the item of a select list that starts here. */
size_t layout_select_item_end(const struct text *text, size_t first);
/* The expression that starts here, having checked that the range holds the node. */
struct range layout_expression(const struct text *text, size_t first, const Node *node);

/* The parts of `a AND b AND …`, of `a OR b OR …` or of `NOT a`. None for `a NOT IN (SELECT …)`. */
struct ranges layout_boolean_parts(const struct text *text, struct range range,
                                   const PgQuery__BoolExpr *node);
/* The left operand of a comparison, IN or BETWEEN, and then each one on its right. */
struct ranges layout_operands(const struct text *text, struct range range,
                              const PgQuery__AExpr *comparison);
/* The fields of the left row of `(a, b) = (c, d)`, and then those of the right. */
struct ranges layout_fields(const struct text *text, struct range range,
                            const PgQuery__AExpr *comparison);

/* What a cast converts, in any of the three ways to write one. */
struct range layout_cast_operand(const struct text *text, const PgQuery__TypeCast *cast);

/* The name alone, and with ONLY, its parentheses and a trailing star. */
struct range layout_table_name(const struct text *text, const PgQuery__RangeVar *table);
struct range layout_table(const struct text *text, const PgQuery__RangeVar *table);
/* Past the alias, if there is one, that starts here. */
size_t layout_after_alias(const struct text *text, size_t index, const PgQuery__Alias *alias);
/* The parenthesis that opens the subquery in FROM that starts at or after `from`. */
size_t layout_subquery_open(const struct text *text, size_t from);
/* The parenthesis that opens a WITH query's body, and the token after the whole clause. */
size_t layout_cte_open(const struct text *text, const PgQuery__CommonTableExpr *cte);
size_t layout_after_with(const struct text *text, const PgQuery__WithClause *with);
/* The parenthesis that opens the subquery of EXISTS, IN and the like. */
size_t layout_sublink_open(const struct text *text, const PgQuery__SubLink *link);
/* The tokens of one argument of a call in the ordinary syntax. */
struct range layout_argument(const struct text *text, const PgQuery__FuncCall *call, size_t index);
