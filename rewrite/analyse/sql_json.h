/*
 * Syntax from PostgreSQL 16 and 17: SQL/JSON, merge_action() and new ways to write a number.
 *
 * To an older server json_value(a, b) is a call of whatever function has that name, which analysis
 * has not checked. So each form is refused unless the server reads it as the parser did.
 */
#pragma once

#include "rewrite/model/scope.h"

/* Returns false, having done nothing, when the message is no such expression. */
bool sql_json_expression(struct level *level, const Message *message, struct value *value);

struct json_table {
    struct value arguments;
    struct outputs columns;
    const PgQuery__Alias *alias;
};
/* Returns false, having done nothing, when the message is not JSON_TABLE. */
bool sql_json_table(struct level *level, const Message *message, struct json_table *table);

/* The parser takes json_object(a) for the built-in. This makes an older server do so too. */
void sql_json_qualify_call(struct text *text, const PgQuery__FuncCall *call);
void newer_check_numbers(const struct text *text);
