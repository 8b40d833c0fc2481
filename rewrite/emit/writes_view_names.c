#include "rewrite/emit/writes_view_names.h"

#include <string.h>

#include "common/words.h"
#include "rewrite/analyse/labels.h"
#include "rewrite/analyse/references.h"
#include "rewrite/emit/edits.h"
#include "rewrite/text/layout.h"

enum {
    OLD_AND_NEW_SINCE = 180000
};

struct walk {
    struct expansion *expansion;
    struct write *write;
    struct map references; /* by their nodes */
};

const char *view_column_sql(const struct simple_view *view, size_t position, const char *alias)
{
    const struct view_column *column = &view->columns[position];
    const char *sql = view_expression(view, column->range, alias);
    return column->base ? sql : sql_printf(view->write->analysis, "(%s)", sql);
}

static const char *alias_of_item(const struct walk *walk, const struct item *item)
{
    if (item && item == walk->write->excluded)
        return "excluded";
    return item == walk->write->target ? walk->expansion->alias : NULL;
}

/* What the new text calls the row of the view that this reads; NULL if it reads something else. */
static const char *alias_of(const struct walk *walk, const struct reference *reference)
{
    const char *qualifier = tree_string(reference->node->fields[0]);
    bool is_version = !reference->item && qualifier && words_contain("old new", qualifier) &&
                      walk->write->analysis->catalog->server_version >= OLD_AND_NEW_SINCE;
    return is_version ? qualifier : alias_of_item(walk, reference->item);
}

static void refuse_unclear(const struct walk *walk, const struct reference *reference)
{
    refusal_hint(refuse(walk->write->text, reference->node->location, SQLSTATE_NOT_SUPPORTED,
                        "hidden-name", "this name cannot be used in a write to view \"%s\"",
                        walk->write->relation->name),
                 "Name each column, with its table's alias in front.");
}

/* The row that `old` or `new` stands for may be missing, and only its plain columns show that. */
static const char *column_sql(const struct walk *walk, const struct reference *reference,
                              size_t position, const char *alias)
{
    if (words_contain("old new", alias) && !walk->expansion->view.columns[position].base)
        refuse_unclear(walk, reference);
    return view_column_sql(&walk->expansion->view, position, alias);
}

static const char *row_sql(const struct walk *walk, const struct reference *reference,
                           const char *alias)
{
    const struct relation *view = walk->write->relation;
    AUTO_BUF struct buf columns = {0};
    if (!reference->item)
        refuse_unclear(walk, reference);
    for (size_t i = 0; i < view->column_count; i++)
        buf_printf(&columns, "%s%s", i ? ", " : "", column_sql(walk, reference, i, alias));
    return sql_printf(walk->write->analysis, "(CAST(ROW(%s) AS %s))", buf_text(&columns),
                      sql_relation(walk->write->analysis, view));
}

/* A column of a join without an alias goes by the item that it comes from, if by any. */
static const char *other_column_sql(const struct item *item, const char *name)
{
    struct analysis *analysis = item->level->text->analysis;
    const struct output *output = outputs_find(item->columns, name);
    item = !item->name && output && output->value.item ? output->value.item : item;
    return item->name ? sql_printf(analysis, "%s.%s", sql_name(analysis, item->name),
                                   sql_name(analysis, name))
                      : sql_name(analysis, name);
}

/* With the value in both arms, the result keeps its type's modifier. */
static const char *take_check(const struct walk *walk, const char *value)
{
    const char *check = walk->expansion->check;
    walk->expansion->check = NULL;
    return sql_printf(walk->write->analysis, "CASE WHEN %s THEN %s ELSE", check, value);
}

static void add_columns(const struct walk *walk, const struct reference *star,
                        const struct item *item, bool labels, bool carries, struct buf *list)
{
    struct analysis *analysis = walk->write->analysis;
    const char *alias = item ? alias_of_item(walk, item) : alias_of(walk, star);
    item = item ? item : walk->write->target;
    if (!alias && item->name && !(carries && walk->expansion->check)) {
        buf_printf(list, "%s%s.*", list->length ? ", " : "", sql_name(analysis, item->name));
        return;
    }
    if (item->columns.open)
        refuse_unclear(walk, star);
    for (size_t i = 0; i < item->columns.count; i++) {
        const struct output *column = &item->columns.items[i];
        const char *sql =
            alias ? column_sql(walk, star, i, alias)
                  : other_column_sql(item->name || !column->value.item ? item : column->value.item,
                                     column->name);
        if (carries && walk->expansion->check)
            sql = sql_printf(analysis, "%s %s END", take_check(walk, sql), sql);
        buf_printf(list, "%s%s%s%s", list->length ? ", " : "", sql, labels ? " AS " : "",
                   labels ? sql_name(analysis, column->name) : "");
    }
}

static void edit_star(const struct walk *walk, const struct reference *star, bool labels,
                      bool carries)
{
    bool changes = alias_of(walk, star) || (carries && walk->expansion->check);
    for (size_t i = 0; i < star->starred.count; i++)
        changes |= star->starred.items[i] == walk->write->target;
    struct buf list = {0};
    for (size_t i = 0; changes && i < star->starred.count; i++)
        add_columns(walk, star, star->starred.items[i], labels, carries, &list);
    if (!star->starred.count && alias_of(walk, star))
        add_columns(walk, star, star->item, labels, carries, &list);
    if (list.length)
        edit_replace(walk->write->text, star->range, sql_take(walk->write->analysis, &list));
}

static void refuse_missing(const struct walk *walk, const struct reference *reference)
{
    refuse(walk->write->text, reference->node->location, "42703", "unknown-column",
           "column \"%s\" does not exist", reference->name);
}

/* The table has columns that the view leaves out, which must not take over any name. */
static void keep_meaning(const struct walk *walk, const struct reference *reference)
{
    const struct item *item = reference->item;
    if (reference->node->n_fields > 1 || (item && item->level != walk->write->level) ||
        !(relation_column(walk->expansion->view.base->relation, reference->name) ||
          references_is_system_column(reference->name)))
        return;
    if (reference->is_row || reference->is_doubtful)
        refuse_unclear(walk, reference);
    else if (item)
        edit_replace(walk->write->text, reference->range, other_column_sql(item, reference->name));
    else
        refuse_missing(walk, reference);
}

static void edit_reference(const struct walk *walk, const struct reference *reference)
{
    struct text *text = walk->write->text;
    const struct relation *view = walk->write->relation;
    const char *alias = alias_of(walk, reference);
    const struct column *column = reference->name ? relation_column(view, reference->name) : NULL;
    if (reference->is_ambiguous && reference->item->level == walk->write->level)
        refuse(text, reference->node->location, "42702", "syntax",
               "column reference \"%s\" is ambiguous", reference->name);
    else if (!reference->name && !reference->is_row)
        edit_star(walk, reference, false, false);
    else if (!alias)
        keep_meaning(walk, reference);
    else if (reference->is_doubtful)
        refuse_unclear(walk, reference);
    else if (reference->is_row)
        edit_replace(text, reference->range, row_sql(walk, reference, alias));
    else if (column)
        edit_replace(text, reference->range,
                     column_sql(walk, reference, (size_t)(column - view->columns), alias));
    else if (references_is_system_column(reference->name))
        refuse_missing(walk, reference);
    else /* `v.f` calls f(v) */
        edit_replace(text, reference->range,
                     sql_printf(text->analysis, "%s.%s", row_sql(walk, reference, alias),
                                sql_name(text->analysis, reference->name)));
}

static const struct reference *reference_of(const struct walk *walk, const Message *message)
{
    uintptr_t address = (uintptr_t)message;
    return map_get(&walk->references, &address, sizeof address);
}

static bool is_returned(const struct walk *walk, const PgQuery__ResTarget *target)
{
    for (size_t i = 0; i < walk->write->returned_count; i++) {
        if (walk->write->returned[i]->res_target == target)
            return true;
    }
    return false;
}

static void visit(const Message *wrapped, void *context);

/* An item of a select list or of RETURNING keeps the name that the client's text gave it. */
static void visit_item(struct walk *walk, const PgQuery__ResTarget *target)
{
    struct text *text = walk->write->text;
    bool carries = walk->expansion->check && is_returned(walk, target);
    const struct reference *star = reference_of(walk, tree_unwrap(&target->val->base));
    if (star && !star->name) {
        edit_star(walk, star, true, carries);
        return;
    }
    size_t edits = text->edits.count;
    tree_each_child(&target->base, visit, walk);
    if (tree_is_star(target->val) || (!carries && (*target->name || edits == text->edits.count)))
        return;
    size_t first = token_at(text, target->location);
    struct range item = {first, layout_select_item_end(text, first)};
    struct range with_comma = {first - 1, item.end};
    if (*target->name)
        with_comma.end -= 1 + (token_kind(text, item.end - 2) == TOKEN(AS));
    if (carries) {
        const char *value = sql_edited(text, (struct range){first, with_comma.end});
        edit_wrap(text, range_at(first - 1), "",
                  sql_printf(text->analysis, " %s ", take_check(walk, value)));
        edit_wrap(text, with_comma, "", " END ");
    }
    const char *name = *target->name ? "" : expression_name(text, target->val);
    if (*name)
        edit_wrap(text, carries ? with_comma : item, "",
                  sql_printf(text->analysis, " AS %s", sql_name(text->analysis, name)));
}

/* In ROW(v.*) the star lists columns. */
static void visit_row(struct walk *walk, const PgQuery__RowExpr *row)
{
    for (size_t i = 0; i < row->n_args; i++) {
        const struct reference *star = reference_of(walk, tree_unwrap(&row->args[i]->base));
        if (star && !star->name)
            edit_star(walk, star, false, false);
        else
            visit(&row->args[i]->base, walk);
    }
}

static void visit(const Message *wrapped, void *context)
{
    struct walk *walk = context;
    const Message *message = tree_unwrap(wrapped);
    if (!message || walk->write->analysis->refused)
        return;
    const PgQuery__ResTarget *target = (const PgQuery__ResTarget *)message;
    const struct reference *reference = reference_of(walk, message);
    if (reference)
        edit_reference(walk, reference);
    else if (MESSAGE_IS(message, res_target) && target->val)
        visit_item(walk, target);
    else if (MESSAGE_IS(message, row_expr))
        visit_row(walk, (const PgQuery__RowExpr *)message);
    else
        tree_each_child(message, visit, walk);
}

void view_edit_names(struct expansion *expansion)
{
    struct write *write = expansion->view.write;
    struct walk walk = {.expansion = expansion, .write = write};
    for (size_t i = 0; i < write->analysis->references.count; i++) {
        struct reference *reference = &write->analysis->references.items[i];
        uintptr_t address = (uintptr_t)reference->node;
        if (reference->write == write)
            map_put(&walk.references, &address, sizeof address, reference);
    }
    visit(&write->node->base, &walk);
    map_free(&walk.references, NULL);
}
