/* A view's columns, wherever a write through it reads them, as expressions on its table's. */
#pragma once

#include "rewrite/write/views.h"

struct expansion {
    struct simple_view view;
    const char *alias; /* of the new target, which no name in the statement can hide */
    const char *check; /* of the view's CHECK OPTION, until RETURNING has taken it; else NULL */
};

/* The view's column at this position, on the row that is called `alias`. */
NEVER_NULL const char *view_column_sql(const struct simple_view *view, size_t position,
                                       const char *alias);
/* Edits every reference to the target, and has one item of RETURNING carry the check. */
void view_edit_names(struct expansion *expansion);
