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
