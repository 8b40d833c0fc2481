#include "rewrite/emit/shortcuts.h"

#include "rewrite/text/sql.h"

const char *emit_leaf_is_reached(const struct condition *leaf)
{
    const struct text *text = leaf->level->text;
    const char *test = NULL;
    /* The list starts with the last one, and each may rely on those before it. */
    for (const struct shortcut *at = leaf->shortcuts; at; at = at->next)
        test = sql_printf(text->analysis, "(%s) IS NOT %s%s%s", sql_copy(text, at->range),
                          at->is_in_or ? "TRUE" : "FALSE", test ? " AND " : "", test ? test : "");
    return test;
}
