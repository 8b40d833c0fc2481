/* A simple view, which the server would update by itself, as a write through it needs it. */
#pragma once

#include "rewrite/model/reference.h"
#include "rewrite/model/write.h"

struct view_column {
    struct range range;        /* of its expression in the definition */
    const struct column *base; /* NULL when it is computed, and so cannot be written */
};

struct simple_view {
    struct write *write;
    const struct text *definition;
    const struct item *base; /* the table or view in its FROM */
    bool reads_only_base;    /* FROM ONLY */
    struct range condition;  /* its WHERE, or empty */
    struct view_column *columns;
    const struct reference **base_references; /* by the token that each starts at; else NULL */
};

/* Returns false after refusing, as the server would, a view that cannot take this write. */
MUST_CHECK bool view_open(struct write *write, struct simple_view *view);
/* The column that storing in this one of the view's would set; NULL after refusing. */
const struct column *view_base_column(const struct simple_view *view, const struct column *column,
                                      bool updates);
/* An expression of the definition, on the row that is called `alias`. */
NEVER_NULL const char *view_expression(const struct simple_view *view, struct range range,
                                       const char *alias);
