#include "rewrite/protect/current_of.h"

#include "rewrite/model/scope.h"

bool current_of_may_name(const struct analysis *analysis)
{
    return analysis->statement.kind == STATEMENT_DECLARE && analysis->request->may_write &&
           !(analysis->statement.flags & STATEMENT_HOLDS_CURSOR);
}

void current_of_hide_unfiltered_scans(struct analysis *analysis)
{
    if (analysis->refused || !analysis->request->may_write ||
        analysis->statement.kind == STATEMENT_COPY_FROM)
        return;
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct level *level = analysis->levels.items[i];
        for (size_t n = 0; !level->write && n < level->items.count; n++)
            level->items.items[n]->is_behind_join = level->items.items[n]->is_opaque;
    }
}

/* A fence locks each row as it is read, and the cursor then stands on the one read last. */
static bool reads_ahead_of_fence(const struct level *level, bool reads_ahead)
{
    reads_ahead |= level->sorts_rows || level->items.count > 1 || level->has_semi_join;
    for (size_t i = 0; i < level->items.count; i++) {
        const struct item *item = level->items.items[i];
        if (item->is_lockable && !item->is_opaque &&
            (item->fenced ? reads_ahead
                          : item->merged && reads_ahead_of_fence(item->merged, reads_ahead)))
            return true;
    }
    return false;
}

void current_of_check_fences(struct analysis *analysis)
{
    for (size_t i = 0; current_of_may_name(analysis) && i < analysis->levels.count; i++) {
        const struct level *level = analysis->levels.items[i];
        if (level->is_outermost && level->locks_rows && reads_ahead_of_fence(level, false))
            refusal_hint(refuse(level->text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "cursor-lock",
                                "this cursor cannot both lock its rows and sort or join them"),
                         "Read the tables by their own names and columns, not through a view or "
                         "a subquery, or leave out FOR UPDATE.");
    }
}
