/*
 * A table with hidden or masked columns, as an item. Its `columns` are those of the private copy.
 *
 * The table stays in place where it can, so it keeps its guards, system columns and primary key.
 * Each star, whole row and masked name is then spelled out. Where names cannot do it, as in
 *
 *     SELECT * FROM users JOIN invitations USING (email)
 *
 * the table is projected: `(SELECT <its shown columns> FROM users WHERE <filter>)` takes its place.
 */
#pragma once

#include "policy/concealed.h"
#include "rewrite/model/scope.h"

/* What a star stands for: one column of an item, all of them, or a column that USING has merged. */
struct star_part {
    const struct item *item; /* NULL for a merged column */
    const char *name;        /* NULL for all */
};

struct star {
    struct star_part *items;
    size_t count;
    bool has_labels; /* it is in a select list */
};

/* The table's column behind one of the item's own, or NULL for an item that conceals nothing. */
const struct column *concealed_stored_column(const struct item *item, const struct output *output);
/* A column's place among those that are not hidden. */
size_t concealed_position(const struct relation *relation, const struct column *column);
bool concealed_hides(const struct item *item, const char *name);
bool concealed_has_mask(const struct item *item);

/* A write's target cannot be replaced, and nor can `excluded`, `old` and `new`. */
bool concealed_can_project(const struct item *item);
/* Does nothing for an item that conceals nothing, and refuses for one that cannot be projected. */
void concealed_project(struct item *item);
/* A mask may hold a salt, so EXPLAIN is refused where it would print one. */
void concealed_hide_masks_from_explain(struct analysis *analysis);
/* Once analysis is over, and again once the fences are chosen. */
void concealed_choose_projections(struct analysis *analysis);
