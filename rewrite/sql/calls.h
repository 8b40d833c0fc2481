/* Function calls. A call is allowed only if everything that it could resolve to is. */
#pragma once

#include "rewrite/sql/qualified_name.h"
#include "rewrite/sql/scope.h"

/* What a call gives when it stands in FROM. */
struct call_result {
    struct outputs columns;
    bool is_scalar;  /* one column, which takes the alias's name */
    bool may_inline; /* the planner may put the function's own query in its place */
};

/* The function's name, as the server's own grammar would give it. */
struct qualified_name calls_name(const struct job *job, const PgQuery__FuncCall *node);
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
unsigned calls_traits(struct job *job, const struct function *function);
/* Gives a call its declared result type; a polymorphic one follows the first argument, if any. */
void calls_set_result(struct job *job, struct value *value, oid declared,
                      const struct value *first);

/*
 * The built-ins that are allowed only with certain arguments. Returns whether `name` is one of
 * them, having checked the call.
 */
bool calls_check_special(struct level *level, const PgQuery__FuncCall *call, const char *name);
/* The tokens of one argument of a call in the ordinary syntax. */
struct range calls_argument_range(const struct text *text, const PgQuery__FuncCall *call,
                                  size_t index);
