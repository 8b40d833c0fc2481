/* SQL/JSON, and merge_action(). The parser yields these only for a server that has them. */
#pragma once

#include "rewrite/model/scope.h"

/* Returns false, having done nothing, when the message is no such expression. */
bool sql_json_expression(struct level *level, const Message *message, struct value *value);
/* What the server calls such an expression's column, or NULL. `node` may be NULL. */
const char *sql_json_column_name(const Node *node);

/* Adds the table's columns, and returns what evaluating its arguments does. */
struct value sql_json_table(struct level *level, const PgQuery__JsonTable *table,
                            struct outputs *columns);
