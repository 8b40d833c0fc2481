#include "rewrite/write/cte_writes.h"

#include "rewrite/emit/edits.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"

/* The write that is this level, if it is a WITH query that later ones can read. */
static struct write *earlier_write(const struct level *level)
{
    bool is_done = level->write && level->defines && level->defines->state == CTE_DONE;
    return is_done && level->write->target && !level->write->returning.open ? level->write : NULL;
}

/*
 * `w AS (… RETURNING a)` becomes `_rfw1 (column1) AS (… RETURNING a), w AS (SELECT column1 AS a
 * FROM _rfw1)`. The write can then return more than the client sees.
 */
static void rename_query(struct write *write)
{
    struct text *text = write->level->text;
    struct analysis *analysis = text->analysis;
    const PgQuery__CommonTableExpr *node = write->level->defines->node;
    struct buf numbered = {0};
    struct buf labelled = {0};
    for (size_t i = 0; i < write->returning.count; i++) {
        buf_printf(&numbered, "%scolumn%zu", i ? ", " : " (", i + 1);
        buf_printf(&labelled, "%s column%zu AS %s", i ? "," : "", i + 1,
                   sql_name(analysis, write->returning.items[i].name));
    }
    buf_add_text(&numbered, numbered.length ? ")" : "");

    struct range name = {token_at(text, node->location), 0};
    name.end = token_find(text, name.first, TOKEN(AS));
    write->rows_name = text_new_name(text, 'w');
    edit_replace(text, name,
                 sql_printf(analysis, "%s%s", write->rows_name, sql_take(analysis, &numbered)));
    edit_wrap(text, (struct range){write->range.first - 1, write->range.end + 1}, "",
              sql_printf(analysis, ", %s AS (SELECT%s FROM %s)", sql_copy(text, name),
                         sql_take(analysis, &labelled), write->rows_name));
}

/* Returns the label that the value has in `rows_name`. */
static const char *return_also(struct write *write, const char *sql)
{
    struct text *text = write->level->text;
    if (!write->rows_name)
        rename_query(write);
    const char *label = text_new_name(text, 'c');
    edit_wrap(text, write->range, "",
              sql_printf(text->analysis, "%s %s AS %s",
                         write->returns_something ? "," : " RETURNING", sql, label));
    write->returns_something = true;
    return label;
}

/* An heir's row may have a key that is another tenant's in the table itself. */
static const char *return_column(struct write *write, const struct column *column)
{
    struct analysis *analysis = write->level->text->analysis;
    const char *table = filter_item_name(write->target);
    const char *sql = sql_printf(analysis, "%s.%s", table, sql_name(analysis, column->name));
    if (write->reaches_heirs)
        sql = sql_printf(analysis, "CASE WHEN %s.tableoid = '%u' THEN %s END", table,
                         write->relation->id, sql);
    return return_also(write, sql);
}

bool siblings_write_parents(const struct write *write, const struct foreign_key *key)
{
    const struct analysis *analysis = write->level->text->analysis;
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct write *earlier = earlier_write(analysis->levels.items[i]);
        if (earlier && keys_points_into(key, earlier->relation))
            return true;
    }
    return false;
}

/* A deleted row counts too, since no one else can take its key until the transaction ends. */
void siblings_add_parents(const struct write *write, const struct foreign_key *key,
                          struct queries *queries)
{
    struct analysis *analysis = write->level->text->analysis;
    for (size_t i = 0; i < analysis->levels.count; i++) {
        struct write *earlier = earlier_write(analysis->levels.items[i]);
        if (!earlier || !keys_points_into(key, earlier->relation))
            continue;
        struct buf labels = {0};
        for (size_t n = 0; n < key->column_count; n++)
            buf_printf(&labels, "%s%s", n ? ", " : "",
                       return_column(earlier, key->parent_columns[n]));
        const char *list = sql_take(analysis, &labels);
        /* EXCEPT would take a null for the parent of a null. */
        LIST_ADD(analysis->arena, *queries,
                 sql_printf(analysis, "SELECT %s FROM %s WHERE ROW(%s) IS NOT NULL", list,
                            earlier->rows_name, list));
    }
}

static bool locks_rows_of(const struct write *write, const struct relation *relation)
{
    for (size_t i = 0; i < write->locks_parents_of.count; i++) {
        if (keys_points_into(write->locks_parents_of.items[i], relation))
            return true;
    }
    return false;
}

const char *siblings_wait_for_children(const struct write *write)
{
    struct analysis *analysis = write->level->text->analysis;
    struct buf waits = {0};
    for (size_t i = 0; i < analysis->levels.count; i++) {
        struct write *earlier = earlier_write(analysis->levels.items[i]);
        if (!earlier || !locks_rows_of(earlier, write->relation))
            continue;
        const char *label = return_also(earlier, "true");
        buf_printf(&waits, "%s(SELECT pg_catalog.count(%s) FROM %s) IS NOT NULL",
                   waits.length ? " AND " : "", label, earlier->rows_name);
    }
    return waits.length ? sql_take(analysis, &waits) : NULL;
}

static bool returns_nothing(const struct cte *cte)
{
    return !NODE_IS(cte->node->ctequery, SELECT_STMT) && !cte->columns.count && !cte->columns.open;
}

void siblings_check_readers(const struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct level *level = analysis->levels.items[i];
        for (size_t n = 0; n < level->items.count; n++) {
            const struct item *item = level->items.items[n];
            if (item->cte && returns_nothing(item->cte))
                refuse(level->text, token_offset(level->text, item->range.first),
                       SQLSTATE_NOT_SUPPORTED, "syntax",
                       "WITH query \"%s\" does not have a RETURNING clause",
                       item->cte->node->ctename);
        }
    }
}
