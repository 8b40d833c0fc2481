#include "rewrite/protect/current_of.h"

#include "rewrite/model/scope.h"
#include "rewrite/text/qualified_name.h"

bool current_of_may_name(const struct analysis *analysis)
{
    return analysis->statement.kind == STATEMENT_DECLARE && analysis->request->may_write &&
           !(analysis->statement.flags & STATEMENT_HOLDS_CURSOR);
}

static bool may_be_inlined(const struct analysis *analysis, const PgQuery__FuncCall *call)
{
    const char *name = qualified_name_of(call->funcname, call->n_funcname).name;
    for (const struct function *function = catalog_functions(analysis->catalog, name); function;
         function = function->next_of_name) {
        if (function->id >= FIRST_USER_OID && function->may_be_inlined && function->returns_set &&
            function->volatility != 'v')
            return true;
    }
    return false;
}

static bool may_inline_a_call(const struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->texts.count; i++) {
        const struct text *text = analysis->texts.items[i];
        for (size_t n = 0; n < text->to_analyse.count; n++) {
            const Message *message = text->to_analyse.items[n];
            if (MESSAGE_IS(message, func_call) &&
                may_be_inlined(analysis, (const PgQuery__FuncCall *)message))
                return true;
        }
    }
    return false;
}

void current_of_hide_unfiltered_scans(struct analysis *analysis)
{
    if (analysis->refused || !analysis->request->may_write ||
        analysis->statement.kind == STATEMENT_COPY_FROM)
        return;
    bool hides_functions = may_inline_a_call(analysis);
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct level *level = analysis->levels.items[i];
        for (size_t n = 0; !level->write && n < level->items.count; n++) {
            struct item *item = level->items.items[n];
            item->is_behind_join =
                item->is_opaque || (hides_functions && item->kind == ITEM_FUNCTION);
        }
    }
}
