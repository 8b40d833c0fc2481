#include "rewrite/statement/copy.h"

#include "common/words.h"
#include "rewrite/analyse/concealed.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/tables.h"
#include "rewrite/analyse/write.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/layout.h"

/* The columns that are named, or else all that can be written. */
static struct row columns_of(const struct text *text, const PgQuery__CopyStmt *copy,
                             const struct relation *relation)
{
    struct arena *arena = text->analysis->arena;
    struct row row = {0};
    for (size_t i = 0; i < copy->n_attlist; i++) {
        const char *name = tree_string(copy->attlist[i]);
        const struct column *column = write_find_column(text, relation, name, NO_POSITION);
        if (!column)
            break;
        if (column->generated)
            refuse(text, NO_POSITION, "42P10", "syntax", "column \"%s\" is a generated column",
                   name);
        else if (row_find(row, column))
            refuse(text, NO_POSITION, "42701", "syntax", "column \"%s\" specified more than once",
                   name);
        else
            LIST_ADD(arena, row, (struct assigned_value){.column = column});
    }
    for (size_t i = 0; !copy->n_attlist && i < relation->column_count; i++) {
        if (!relation->columns[i].generated && !relation->columns[i].is_hidden)
            LIST_ADD(arena, row, (struct assigned_value){.column = &relation->columns[i]});
    }
    return row;
}

static void copy_table_out(struct text *text, const PgQuery__CopyStmt *copy)
{
    struct analysis *analysis = text->analysis;
    const struct relation *relation = tables_find(text, copy->relation);
    if (!relation)
        return;
    if (relation->access == ACCESS_VIEW && !tables_view_is_usable(analysis->rewriter, relation))
        tables_refuse_unknown(text, copy->relation, "it is a view that cannot be used");
    /* The server copies only plain tables too. */
    if (relation->kind != 'r' || relation->access == ACCESS_SYSTEM)
        refusal_hint(refuse(text, NO_POSITION, "42809", "syntax",
                            "cannot copy from \"%s\", which is not a plain table", relation->name),
                     "Try the COPY (SELECT ...) TO variant.");
    struct row row = columns_of(text, copy, relation);
    if (analysis->refused)
        return;
    struct range table = layout_table_name(text, copy->relation);
    if (copy->n_attlist)
        table.end = token_after(text, table.end);
    FACT(text, COPIED_TABLE, table, .relation = relation, .name = row_names(analysis, row, 0));
}

/* A default that the condition reads is stored from there, so that it is computed only once. */
static void add_columns_of_condition(struct text *text, const struct relation *table,
                                     struct row *columns)
{
    for (size_t i = 0; i < text->to_analyse.count; i++) {
        const Message *message = text->to_analyse.items[i];
        if (MESSAGE_IS(message, sub_link))
            refuse(text, ((const PgQuery__SubLink *)message)->location, SQLSTATE_NOT_SUPPORTED,
                   "syntax", "cannot use subquery in COPY FROM WHERE condition");
        if (!MESSAGE_IS(message, column_ref))
            continue;
        const PgQuery__ColumnRef *reference = (const PgQuery__ColumnRef *)message;
        const char *name = tree_string(reference->fields[reference->n_fields - 1]);
        const struct column *column = name ? relation_column(table, name) : NULL;
        if (column && !column->generated && !column->is_hidden && !row_find(*columns, column))
            LIST_ADD(text->analysis->arena, *columns, (struct assigned_value){.column = column});
    }
}

static void copy_in(struct text *text, const PgQuery__CopyStmt *copy)
{
    struct write *write =
        write_new(level_new(text, NULL), NULL, layout_table_name(text, copy->relation));
    write->inserts = true;
    if (!write_open(write, copy->relation, "COPY FROM"))
        return;
    struct row columns = columns_of(text, copy, write->relation);
    write->copied_count = columns.count;
    if (copy->where_clause) {
        write->copy_condition =
            (struct range){token_find(text, write->range.end, TOKEN(WHERE)) + 1, text->range.end};
        add_columns_of_condition(text, write->relation, &columns);
    }
    LIST_ADD(write->analysis->arena, write->stores,
             (struct store){.source = SOURCE_QUERY, .columns = columns});
    concealed_check_write(write);

    /* The condition meets only the client's own input. */
    struct level *input = level_new(text, NULL);
    struct item *item = item_new(input, ITEM_FUNCTION, write->relation->name);
    item_take_table_columns(item, write->relation, NULL);
    level_show(input, item);
    clause_expression(input, copy->where_clause, LATE);
    FACT(text, WRITE, write->range, .write = write);
}

void copy_analyse(struct text *text, const PgQuery__CopyStmt *copy)
{
    struct analysis *analysis = text->analysis;
    analysis->statement.kind = copy->is_from ? STATEMENT_COPY_FROM : STATEMENT_COPY_TO;
    /* An empty file name looks like STDIN in the tree, so the token decides. */
    size_t direction = token_find(text, text->range.first, copy->is_from ? TOKEN(FROM) : TOKEN(TO));
    int place = token_kind(text, direction + 1);
    if (copy->is_program || (place != TOKEN(STDIN) && place != TOKEN(STDOUT)))
        refusal_hint(refuse(text, token_offset(text, direction + 1), SQLSTATE_NOT_ALLOWED, "copy",
                            "COPY cannot use the server's files or programs"),
                     "Use STDIN or STDOUT, or psql's \\copy.");
    for (size_t i = 0; i < copy->n_options; i++) {
        const PgQuery__DefElem *option = copy->options[i]->def_elem;
        if (!words_contain(
                "format freeze delimiter null header quote escape force_quote force_not_null "
                "force_null encoding on_error reject_limit log_verbosity",
                option->defname))
            refuse(text, option->location, SQLSTATE_NOT_SUPPORTED, "copy",
                   "COPY option \"%s\" is not supported", option->defname);
    }

    if (copy->is_from) {
        copy_in(text, copy);
    } else if (copy->relation) {
        copy_table_out(text, copy);
    } else {
        struct level *level = level_new(text, NULL);
        level->is_outermost = true;
        query_statement(level, copy->query, layout_inside(text, text->range.first + 1));
        /* COPY's tag counts the rows sent, and only if all are fetched. */
        if (!NODE_IS(copy->query, SELECT_STMT))
            analysis->statement.flags |= STATEMENT_WRITES_IN_WITH;
    }
}
