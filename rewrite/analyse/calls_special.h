/* The built-ins that name a setting or a type, allowed by what they are given. */
#pragma once

#include "rewrite/model/scope.h"

/* Returns whether `name` is one of them, having checked the call. */
bool calls_check_special(struct level *level, const PgQuery__FuncCall *call, const char *name);
