#include "rewrite/text/coverage.h"

#include <stdlib.h>
#include <string.h>

#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

#define NAME_PREFIX "_rf"
enum {
    MAX_PREFIX_PADDING = 32
};

struct walk {
    struct text *text;
    size_t depth;
    size_t padding; /* underscores that the prefix needs to differ from every name */
};

static bool matters(const Message *message)
{
    return MESSAGE_IS(message, range_var) || MESSAGE_IS(message, column_ref) ||
           MESSAGE_IS(message, func_call) || MESSAGE_IS(message, a__expr) ||
           MESSAGE_IS(message, a__indirection) || MESSAGE_IS(message, type_name) ||
           MESSAGE_IS(message, sub_link) || MESSAGE_IS(message, collate_clause) ||
           MESSAGE_IS(message, sort_by) || MESSAGE_IS(message, select_stmt) ||
           MESSAGE_IS(message, insert_stmt) || MESSAGE_IS(message, update_stmt) ||
           MESSAGE_IS(message, delete_stmt) || MESSAGE_IS(message, merge_stmt);
}

static const char *name_in(const Message *message)
{
    if (MESSAGE_IS(message, string))
        return ((const PgQuery__String *)message)->sval;
    if (MESSAGE_IS(message, alias))
        return ((const PgQuery__Alias *)message)->aliasname;
    if (MESSAGE_IS(message, range_var))
        return ((const PgQuery__RangeVar *)message)->relname;
    if (MESSAGE_IS(message, common_table_expr))
        return ((const PgQuery__CommonTableExpr *)message)->ctename;
    return "";
}

static const PgQuery__RangeVar *table_modified_by(const Message *message)
{
    if (MESSAGE_IS(message, update_stmt))
        return ((const PgQuery__UpdateStmt *)message)->relation;
    if (MESSAGE_IS(message, delete_stmt))
        return ((const PgQuery__DeleteStmt *)message)->relation;
    if (MESSAGE_IS(message, merge_stmt))
        return ((const PgQuery__MergeStmt *)message)->relation;
    const PgQuery__InsertStmt *insert =
        MESSAGE_IS(message, insert_stmt) ? (const PgQuery__InsertStmt *)message : NULL;
    bool upserts =
        insert && insert->on_conflict_clause && insert->on_conflict_clause->n_target_list;
    return upserts ? insert->relation : NULL;
}

static void list_nodes(const Message *wrapped, void *context)
{
    struct walk *walk = context;
    struct text *text = walk->text;
    const Message *message = tree_unwrap(wrapped);
    if (!message || text->analysis->refused || MESSAGE_IS(message, a__const))
        return;
    /* Each column of SET (a, b) = (…) repeats the whole right side. */
    if (MESSAGE_IS(message, multi_assign_ref) &&
        ((const PgQuery__MultiAssignRef *)message)->colno > 1)
        return;
    if (walk->depth == MAX_TREE_DEPTH) {
        refusal_hint(refuse(text, tree_location(message), SQLSTATE_OVER_LIMIT, "too-deep",
                            "the statement is nested more than %d levels deep", MAX_TREE_DEPTH),
                     "Use a list, such as IN or VALUES, in place of a long chain.");
        return;
    }

    if (matters(message))
        LIST_ADD(text->analysis->arena, text->to_analyse, message);
    const PgQuery__RangeVar *modified = table_modified_by(message);
    if (modified)
        LIST_ADD(text->analysis->arena, text->modified_tables, modified->relname);
    const char *name = name_in(message);
    if (strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) == 0) {
        size_t padding = strspn(name + strlen(NAME_PREFIX), "_") + 1;
        walk->padding = padding > walk->padding ? padding : walk->padding;
    }
    walk->depth++;
    tree_each_child(message, list_nodes, walk);
    walk->depth--;
}

struct text *text_new(struct analysis *analysis, const struct parsed *parsed,
                      const PgQuery__RawStmt *statement)
{
    struct text *text = ARENA_NEW(analysis->arena, struct text);
    *text =
        (struct text){.analysis = analysis, .parsed = parsed, .range = {0, parsed->token_count}};
    size_t first = token_at(text, statement->stmt_location);
    size_t end = statement->stmt_len
                     ? token_at(text, statement->stmt_location + statement->stmt_len)
                     : parsed->token_count;
    text->range = (struct range){first, end};
    text->number = analysis->texts.count;
    LIST_ADD(analysis->arena, analysis->texts, text);

    struct walk walk = {.text = text};
    list_nodes(&statement->stmt->base, &walk);
    if (walk.padding > MAX_PREFIX_PADDING)
        refuse(text, NO_POSITION, SQLSTATE_OVER_LIMIT, "reserved-name",
               "a name cannot start with " NAME_PREFIX " and %d underscores", MAX_PREFIX_PADDING);
    char *prefix = arena_alloc(analysis->arena, sizeof NAME_PREFIX + walk.padding, 1);
    memset(stpcpy(prefix, NAME_PREFIX), '_', walk.padding);
    text->name_prefix = prefix;
    return text;
}

void text_mark_analysed(struct text *text, const Message *message)
{
    if (matters(message))
        LIST_ADD(text->analysis->arena, text->analysed, message);
}

static int compare_addresses(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t) * (const Message *const *)left;
    uintptr_t b = (uintptr_t) * (const Message *const *)right;
    return (a > b) - (a < b);
}

void text_check_analysed(struct text *text)
{
    size_t count = text->analysed.count;
    if (count)
        qsort(text->analysed.items, count, sizeof(const Message *), compare_addresses);
    for (size_t i = 0; i < text->to_analyse.count && !text->analysis->refused; i++) {
        const Message *const *needed = &text->to_analyse.items[i];
        if (!count ||
            !bsearch(needed, text->analysed.items, count, sizeof *needed, compare_addresses))
            refuse_not_understood(text, sql_printf(text->analysis, "a %s node was not analysed",
                                                   (*needed)->descriptor->short_name));
    }
}
