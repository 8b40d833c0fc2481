/* What a column reference means. Noted only in a statement that writes through a view. */
#pragma once

#include "rewrite/model/scope.h"

struct reference {
    const struct text *text;
    const PgQuery__ColumnRef *node;
    struct range range;
    const char *name;          /* its last field; NULL for a star */
    const struct item *item;   /* NULL when it names none */
    const struct write *write; /* the write to a view whose target was in sight, or NULL */
    struct item_list starred;  /* the items whose columns a star lists */
    bool is_row;               /* the item's whole row */
    bool is_ambiguous;
    bool is_doubtful; /* a nearer item has columns that are not known */
};
