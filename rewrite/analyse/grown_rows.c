/*
 * The server prints a view with the column names that its functions had when it was made. After
 * ALTER TABLE users ADD note, the definition
 *
 *     SELECT n FROM all_users() WITH ORDINALITY u (id, n)
 *
 * would call the new column `n`. So each new column is given a name of its own, in its place.
 */
#include "rewrite/analyse/grown_rows.h"

#include "rewrite/model/facts.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

static Node *name_node(struct analysis *analysis, const char *name)
{
    Node *node = ARENA_NEW(analysis->arena, Node);
    node->node_case = NODE(STRING);
    node->string = ARENA_NEW(analysis->arena, PgQuery__String);
    node->string->sval = arena_strdup(analysis->arena, name);
    return node;
}

/* How many columns each row has gained, or 0 where the text does not tell which type has grown. */
static size_t growth_of_each(const struct function_columns *functions, size_t count, size_t surplus)
{
    oid type = 0;
    size_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        if (!functions[i].row_type)
            continue;
        if (rows++ && functions[i].row_type != type)
            return 0;
        type = functions[i].row_type;
    }
    return rows && surplus % rows == 0 ? surplus / rows : 0;
}

const PgQuery__Alias *grown_rows_alias(const struct item *item, const PgQuery__RangeFunction *node,
                                       const struct function_columns *functions,
                                       struct outputs columns)
{
    struct text *text = item->level->text;
    struct analysis *analysis = text->analysis;
    const PgQuery__Alias *alias = node->alias;
    if (!text->view || !alias || !alias->n_colnames || alias->n_colnames >= columns.count ||
        columns.open || (node->n_functions == 1 && !node->ordinality))
        return alias;
    size_t growth = growth_of_each(functions, node->n_functions, columns.count - alias->n_colnames);
    if (!growth) {
        refuse_not_understood(text, "a row type in its ROWS FROM has grown; create the view again");
        return alias;
    }

    PgQuery__Alias *full = ARENA_NEW(analysis->arena, PgQuery__Alias);
    *full = *alias;
    full->n_colnames = columns.count;
    full->colnames = arena_alloc(analysis->arena, columns.count, sizeof(Node *));
    struct buf list = {0};
    for (size_t i = 0, function = 0, old = 0; i < columns.count; i++) {
        while (function < node->n_functions && functions[function].end <= i)
            function++;
        bool is_new = old == alias->n_colnames ||
                      (function < node->n_functions && functions[function].row_type &&
                       i + growth >= functions[function].end);
        full->colnames[i] =
            is_new ? name_node(analysis, sql_printf(analysis, "%sn%zu", text->name_prefix, i))
                   : alias->colnames[old++];
        buf_printf(&list, "%s%s", i ? ", " : "",
                   sql_name(analysis, tree_string(full->colnames[i])));
    }
    size_t open = text->parsed->tokens[item->range.end - 1].partner;
    FACT(text, REPLACED, layout_inside(text, open), .name = sql_take(analysis, &list));
    return full;
}
