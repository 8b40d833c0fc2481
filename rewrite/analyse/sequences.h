/* Calls of nextval(), currval() and lastval(). */
#pragma once

#include "rewrite/model/scope.h"

/* Returns whether `name` is one of them, having checked the call and added to `whole`'s traits. */
bool sequences_call(struct text *text, const PgQuery__FuncCall *call, const char *name,
                    const struct value *arguments, struct value *whole);
