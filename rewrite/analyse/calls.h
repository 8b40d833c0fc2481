/* Function calls. A call is allowed only if everything that it could resolve to is. */
#pragma once

#include "rewrite/model/scope.h"
#include "rewrite/text/qualified_name.h"

/* What a call gives when it stands in FROM. */
struct call_result {
    struct outputs columns;
    bool is_scalar;  /* one column, which takes the alias's name */
    bool may_inline; /* the planner may put the function's own query in its place */
};

/* The function's name, as the server's own grammar would give it. */
struct qualified_name calls_name(const struct analysis *analysis, const PgQuery__FuncCall *node);
/* `result` may be NULL. */
struct value calls_expression(struct level *level, const PgQuery__FuncCall *node,
                              struct call_result *result);
/*
 * `x.f` calls f(x) when x has no field f. Refuses unless that is allowed; returns its traits.
 * `missing` is the server's error for that, or NULL when x may have such a field.
 */
unsigned calls_check_field(const struct text *text, const char *name, int32_t location,
                           const char *missing);

struct value calls_window(struct level *level, const PgQuery__WindowDef *over);
/* Notes that a value, whose parts are in it, is an aggregate's or a window function's. */
void calls_note_aggregate(struct level *level, struct value *value, bool has_window);

/* The traits that calling a function adds, which may be NULL. Notes its effects on the session. */
unsigned calls_traits(struct analysis *analysis, const struct function *function);
/* Gives a call its declared result type; a polymorphic one follows the first argument, if any. */
void calls_set_result(struct analysis *analysis, struct value *value, oid declared,
                      const struct value *first);
