#include "rewrite/emit/emit.h"

#include "rewrite/catalogs/columns.h"
#include "rewrite/emit/concealed.h"
#include "rewrite/emit/edits.h"
#include "rewrite/emit/fences.h"
#include "rewrite/emit/filters.h"
#include "rewrite/emit/guards.h"
#include "rewrite/emit/nearest.h"
#include "rewrite/emit/objects.h"
#include "rewrite/emit/session.h"
#include "rewrite/emit/writes.h"
#include "rewrite/model/filter.h"
#include "rewrite/protect/gate_place.h"

static void substitute(struct text *text, const struct fact *fact, const char *subquery)
{
    struct analysis *analysis = text->analysis;
    edit_replace(text, fact->range,
                 fact->item->has_alias ? subquery
                                       : sql_printf(analysis, "%s AS %s", subquery,
                                                    sql_name(analysis, fact->item->name)));
}

/* A catalog's first column is null only in a row that an outer join made up. */
static void supply_tableoid(struct text *text, struct range reference, const struct item *item)
{
    struct analysis *analysis = text->analysis;
    const char *column = sql_name(analysis, item->columns.items[0].name);
    edit_replace(text, range_at(reference.end - 1),
                 reference.first + 1 == reference.end
                     ? sql_printf(analysis, "%s.%s", sql_name(analysis, item->name), column)
                     : column);
    edit_wrap(
        text, reference, "CASE WHEN ",
        sql_printf(analysis, " IS NOT NULL THEN '%u'::pg_catalog.oid END", item->relation->id));
}

static const char *own_lockable_items(const struct level *level)
{
    struct analysis *analysis = level->text->analysis;
    struct buf names = {0};
    for (size_t i = 0; i < level->items.count; i++) {
        const struct item *item = level->items.items[i];
        if (item->is_lockable && !(item->holds & HOLDS_SHARED))
            buf_printf(&names, "%s%s", names.length ? ", " : " OF ",
                       sql_name(analysis, item->name));
    }
    return sql_take(analysis, &names);
}

static void emit_fact(struct text *text, const struct fact *fact, struct steps *steps)
{
    struct analysis *analysis = text->analysis;
    struct range range = fact->range;
    switch (fact->kind) {
    case FACT_FUNCTION_SCHEMA:
    case FACT_TABLE_SCHEMA:
        edit_respell(text, range, sql_printf(analysis, "%s.", sql_name(analysis, fact->name)), "");
        break;
    case FACT_FAILING_EXTREME:
        edit_respell(text, range, "", " FILTER (WHERE true)");
        break;
    case FACT_BUILT_IN_OPERATOR:
        edit_respell(text, range, "OPERATOR(pg_catalog.", ")");
        break;
    case FACT_TABLE_COMMAND:
        edit_replace(text, range, "SELECT * FROM");
        break;
    case FACT_VIEW:
        substitute(text, fact, sql_printf(analysis, "(%s)", sql_text(fact->definition)));
        break;
    case FACT_CATALOG:
        substitute(
            text, fact,
            sql_catalog(analysis, fact->item->relation, catalogs_unused_columns(fact->item)));
        break;
    case FACT_RENAMED_COLUMNS:
        emit_filter_behind_alias(fact->item, fact->table);
        break;
    case FACT_COLUMN_NAME:
    case FACT_ITEM_NAME:
        edit_wrap(text, range, "", sql_printf(analysis, " AS %s", sql_name(analysis, fact->name)));
        break;
    case FACT_COLUMNS_OF:
        edit_wrap(text, range, sql_printf(analysis, "%s ", sql_name(analysis, fact->name)), "");
        break;
    case FACT_LOST_SCHEMA:
        edit_replace(text, range, "");
        break;
    case FACT_VIEW_ROW:
        edit_wrap(text, range, "CAST(",
                  sql_printf(analysis, " AS %s)", sql_relation(analysis, fact->item->relation)));
        break;
    case FACT_NULLABLE_ROW:
        /* The cast to the view's type would turn a missing row into a row of nulls. */
        edit_wrap(text, range,
                  sql_printf(analysis, "CASE WHEN %s IS NOT DISTINCT FROM NULL THEN NULL ELSE ",
                             sql_copy(text, range)),
                  " END");
        break;
    case FACT_CATALOG_OID:
        supply_tableoid(text, range, fact->item);
        break;
    case FACT_MEASURED_COLUMN:
        emit_measured_column(text, range);
        break;
    case FACT_FAILING_ROWS:
        edit_wrap(text, range, "(SELECT * FROM ",
                  sql_printf(analysis, " AS %ss OFFSET 0)", text->name_prefix));
        break;
    case FACT_OWN_ROWS_LOCKED:
        edit_wrap(text, range, "", own_lockable_items(fact->item->level));
        break;
    case FACT_SHOWN_COLUMN:
    case FACT_SHOWN_ROW:
    case FACT_SHOWN_STAR:
        emit_shown(text, fact);
        break;
    case FACT_WRITE:
        if (fact->write->target)
            emit_write(fact->write);
        else
            *steps = emit_copy_from(fact->write);
        break;
    case FACT_INPUT_TYPE:
        edit_wrap(text, range, "CAST(", sql_printf(analysis, " AS %s)", fact->name));
        break;
    case FACT_MASKED:
        edit_wrap(text, range,
                  sql_printf(analysis, "CASE WHEN %s THEN (", filter_for_item(fact->item)),
                  ") END");
        break;
    case FACT_BARE_WHEN:
        edit_wrap(
            text, range, "",
            sql_printf(analysis, " AND CASE WHEN %s THEN true END", filter_for_item(fact->item)));
        break;
    case FACT_COPIED_TABLE:
        emit_copy_to(text, range, fact->relation, fact->name);
        break;
    case FACT_LAST_VALUE:
        emit_last_value(text, range, fact->relation);
        break;
    case FACT_OBJECT:
        emit_object(text, range, fact->object);
        break;
    default:
        emit_session_fact(text, fact);
    }
}

/* A subquery that GROUP BY or DISTINCT repeats must come out the same, with the same aliases. */
static void restart_names(struct analysis *analysis)
{
    analysis->names_made = 0;
}

static void emit_level(struct analysis *analysis, const struct level *level, const char *gates)
{
    restart_names(analysis);
    for (size_t i = 0; i < level->items.count; i++) {
        struct item *item = level->items.items[i];
        if (item->is_projected)
            emit_projection(item);
        else if (item->is_behind_join)
            emit_join_against_cursors(item, i);
        if (item->fenced)
            emit_fence(analysis, item);
    }
    /* A search adds to WHERE, so there has to be one, with the client's part in parentheses. */
    emit_filters(level, gates ? gates : level->nearest ? " AND true" : "");
    if (level->nearest)
        emit_nearest(level);
}

/* `by_level` has those for the WHERE of each query. */
static void place_gates(const struct condition *condition, const char *gates, const char **by_level)
{
    struct analysis *analysis = condition->level->text->analysis;
    bool is_needed = condition_moves_gate(condition);
    for (const struct level *level = condition->level; *gates && level;
         level = gate_host(level, &is_needed)) {
        const char **own = &by_level[level->number];
        if (is_needed)
            *own = sql_printf(analysis, "%s%s", *own ? *own : "", gates);
    }
}

/* Of two wraps of the same tokens the later is the outer, which fixes the order here. */
struct steps emit_statement(struct analysis *analysis)
{
    struct steps steps = {{{STEP_MAIN, sql_text(analysis->texts.items[0])}}, 1};
    for (size_t i = 0; i < analysis->texts.count; i++) {
        struct text *text = analysis->texts.items[i];
        for (size_t n = 0; n < text->facts.count && !analysis->refused; n++)
            emit_fact(text, &text->facts.items[n], &steps);
    }
    const char **gates = arena_alloc(analysis->arena, analysis->levels.count, sizeof *gates);
    for (size_t i = 0; i < analysis->conditions.count && !analysis->refused; i++) {
        const struct condition *condition = analysis->conditions.items[i];
        restart_names(analysis);
        place_gates(condition, emit_condition(condition), gates);
    }
    /* Inner levels come later in the list. */
    for (size_t i = analysis->levels.count; i-- > 0 && !analysis->refused;)
        emit_level(analysis, analysis->levels.items[i], gates[i]);
    return steps;
}
