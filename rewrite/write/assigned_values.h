/* The values that a write gives its columns, and the edits that put checks around them. */
#pragma once

#include "rewrite/model/scope.h"

/* The value that one row gives one column. */
struct cell {
    const struct column *column;
    struct value value;
    struct range range; /* the client's tokens, which the cells of a star share; or empty */
    const char *sql;    /* in place of the tokens, or NULL */
    bool is_default;
    bool was_default; /* before it was spelled out */
    bool is_partial;  /* it assigns to an element or a field */
    bool is_current;  /* an UPDATE leaves it alone, so it cannot carry a check */
    bool gives_set;

    /* The checks' results: what goes around the value, and the value again for other checks. */
    const char *before;
    const char *after;
    const char *copy;
};

struct row {
    struct cell *items;
    size_t count;
};

/* Analyses a value. The cell has no column yet. */
struct cell cell_analyse(struct level *level, const Node *node, struct range range);
/*
 * The same for a list in parentheses, with a cell for each column of a star. Returns false when
 * those are not known, and the row is then incomplete.
 */
MUST_CHECK bool row_analyse(struct level *level, Node *const *nodes, size_t count, size_t open,
                            struct row *row);
/* The column that a write names, or NULL after refusing. */
const struct column *cell_find_column(const struct text *text, const struct relation *relation,
                                      const char *name, int32_t offset);
struct cell *row_find(struct row row, const struct column *column);

void cell_surround(struct analysis *analysis, struct cell *cell, const char *before,
                   const char *after);
/* The type to give an untyped value, such that storing it then does what storing it would have. */
NEVER_NULL const char *cell_input_type(struct analysis *analysis, const struct column *column);
/* For where a literal or a parameter would become text. */
void cell_give_type(struct analysis *analysis, struct cell *cell);

/* The names, or the checked values, of the cells from `first` on; a comma before all but cell 0. */
NEVER_NULL const char *row_names(struct analysis *analysis, struct row row, size_t first);
NEVER_NULL const char *row_values(struct analysis *analysis, struct row row, size_t first);
/* Puts the checks in place in the client's text. */
void row_edit(struct text *text, struct row row);
