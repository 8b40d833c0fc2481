/*
 * How the values that the tenant may not see differ from one world to the next: those of other
 * rows, of hidden columns, and under masks. What decides who sees a row never does, nor a mask's
 * result.
 */
#pragma once

#include "prove/schema.h"

enum change {
    CHANGE_NOTHING,
    /*
     * Moves each text and number that occurs once to another place in its column's order. It keeps
     * what a plan may follow: how many rows and distinct values there are, the common values, the
     * dates, and the length of a text.
     */
    CHANGE_RARE_VALUES,
    /* Gives every value one at the edge of its type, or one that many functions fail on. */
    CHANGE_TO_EXTREMES,
};

bool values_are_numbers(const struct table_column *column);
bool values_may_change(const struct table *table, const struct table_column *column);
/* A column whose constraints refuse the new values keeps its own. Rows keep their order. */
MUST_CHECK bool values_change(struct arena *arena, PGconn *world, const struct schema *schema,
                              enum change change, struct error *error);
