#include "rewrite/sql/current_of.h"

#include "rewrite/sql/edits.h"
#include "rewrite/sql/qualified_name.h"
#include "rewrite/sql/scope.h"

bool current_of_may_name(const struct job *job)
{
    return job->statement.kind == STATEMENT_DECLARE && job->request->may_write &&
           !(job->statement.flags & STATEMENT_HOLDS_CURSOR);
}

static bool may_be_inlined(const struct job *job, const PgQuery__FuncCall *call)
{
    const char *name = qualified_name_of(call->funcname, call->n_funcname).name;
    for (const struct function *function = catalog_functions(job->catalog, name); function;
         function = function->next_of_name) {
        if (function->id >= FIRST_USER_OID && function->may_be_inlined && function->returns_set &&
            function->volatility != 'v')
            return true;
    }
    return false;
}

static bool may_inline_a_call(const struct job *job)
{
    for (size_t i = 0; i < job->texts.count; i++) {
        const struct text *text = job->texts.items[i];
        for (size_t n = 0; n < text->to_analyse.count; n++) {
            const Message *message = text->to_analyse.items[n];
            if (MESSAGE_IS(message, func_call) &&
                may_be_inlined(job, (const PgQuery__FuncCall *)message))
                return true;
        }
    }
    return false;
}

/* The server looks for no scan beneath a join, and OFFSET keeps the planner from removing it. */
static void hide_behind_join(const struct item *item, size_t position)
{
    struct text *text = item->level->text;
    edit_wrap(text, item->range, "(",
              job_printf(text->job, " JOIN (SELECT OFFSET 0) %sj%zu ON true)", text->name_prefix,
                         position));
}

void current_of_hide_unfiltered_scans(struct job *job)
{
    if (job->refused || !job->request->may_write || job->statement.kind == STATEMENT_COPY_FROM)
        return;
    bool hides_functions = may_inline_a_call(job);
    for (size_t i = 0; i < job->levels.count; i++) {
        const struct level *level = job->levels.items[i];
        for (size_t n = 0; !level->write && n < level->items.count; n++) {
            const struct item *item = level->items.items[n];
            if (item->is_opaque || (hides_functions && item->kind == ITEM_FUNCTION))
                hide_behind_join(item, n);
        }
    }
}
