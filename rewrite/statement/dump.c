/*
 * Each of these statements gets a query that stands in for it. That query is analysed as a view's
 * definition is, so it reads only what the tenant could read by itself.
 *
 * A sequence's real position would tell how much everyone has written. A dump needs only a position
 * beyond its own keys, so
 *
 *     SELECT last_value, is_called FROM orders_id_seq
 *
 * gives the greatest key that the tenant sees. Nothing else reads a sequence.
 */
#include "rewrite/statement/dump.h"

#include <string.h>

#include "plan/settings.h"
#include "rewrite/analyse/query.h"
#include "rewrite/catalogs/shown.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"
#include "rewrite/text/sql.h"

static bool stand_in(struct text *text, struct range range, bool is_subquery, const char *sql)
{
    static const struct relation no_view = {.schema = "", .name = ""};
    struct analysis *analysis = text->analysis;
    struct parsed *parsed = ARENA_NEW(analysis->arena, struct parsed);
    if (!parser_parse(analysis->arena, analysis->catalog->server_version, sql, parsed,
                      &(struct parse_error){0}))
        return false;
    struct text *query = text_new(analysis, parsed, parsed->tree->stmts[0]);
    query->view = &no_view;
    query->view_offset = NO_POSITION;
    struct level *level = level_new(query, NULL);
    level->is_outermost = true;
    query_select(level, parsed->tree->stmts[0]->stmt->select_stmt, query->range.first);
    FACT(text, REPLACED, range,
         .name = is_subquery ? sql_printf(analysis, "(%s)", sql_text(query)) : sql_text(query));
    text->to_analyse.count = 0;
    analysis->depends_on_literals = true;
    return true;
}

/* Whether the tokens from `at` on start with these, in which a space parts one from the next. */
static bool tokens_are(const struct text *text, size_t at, const char *words)
{
    for (size_t length; (length = strcspn(words, " ")); words += length + !!words[length], at++) {
        const struct token *token = token_kind(text, at) ? &text->parsed->tokens[at] : NULL;
        if (!token || token->end - token->start != length ||
            strncmp(text->parsed->sql + token->start, words, length) != 0)
            return false;
    }
    return true;
}

static const char *source_of(const struct text *text, struct range range)
{
    const struct token *tokens = text->parsed->tokens;
    return range.first < range.end
               ? arena_copy(text->analysis->arena, text->parsed->sql + tokens[range.first].start,
                            tokens[range.end - 1].end - tokens[range.first].start)
               : "";
}

/* pg_dump gives every name its schema. NULL unless the catalogs show the relation. */
static const struct relation *shown_by_name(struct analysis *analysis,
                                            const PgQuery__RangeVar *name)
{
    const struct relation *relation =
        name && !*name->catalogname
            ? catalog_relation(analysis->catalog, name->schemaname, name->relname)
            : NULL;
    return relation && shown_contains(analysis, "pg_class", relation->id) ? relation : NULL;
}

static const PgQuery__RangeVar *only_table(const PgQuery__SelectStmt *select)
{
    return select->n_from_clause == 1 && NODE_IS(select->from_clause[0], RANGE_VAR)
               ? select->from_clause[0]->range_var
               : NULL;
}

/* If one sequence's name is part of another's, its position only comes out further on. */
static bool draws_keys(const struct analysis *analysis, const struct relation *table,
                       const struct column *column, const struct relation *sequence)
{
    oid type = catalog_base_type(analysis->catalog, column->type);
    return (type == TYPE_INT2 || type == TYPE_INT4 || type == TYPE_INT8) && !column->is_hidden &&
           !column->mask && column->default_sql && strstr(column->default_sql, "nextval(") &&
           (table->sequences.count == 1 || strstr(column->default_sql, sequence->name));
}

static void add_key_ranges(struct analysis *analysis, const struct relation *table,
                           const struct relation *sequence, struct buf *rows)
{
    const char *from = sql_relation(analysis, table);
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = sql_name(analysis, table->columns[i].name);
        if (draws_keys(analysis, table, &table->columns[i], sequence))
            buf_printf(rows, ", ('%u', (SELECT min(%s) FROM %s), (SELECT max(%s) FROM %s))",
                       sequence->id, name, from, name, from);
    }
}

/* A subquery of pg_sequence with `last_value` and `is_called`, for one sequence or for all. */
static const char *positions_sql(struct analysis *analysis, const struct relation *only)
{
    struct buf rows = {0};
    for (size_t i = 0; i < analysis->catalog->relations.count; i++) {
        const struct relation *table = analysis->catalog->relations.items[i];
        bool is_read = (table->access == ACCESS_OWNED || table->access == ACCESS_SHARED) &&
                       shown_contains(analysis, "pg_class", table->id);
        for (size_t n = 0; is_read && n < table->sequences.count; n++) {
            const struct relation *sequence = table->sequences.items[n];
            if ((!only || only == sequence) && shown_contains(analysis, "pg_class", sequence->id))
                add_key_ranges(analysis, table, sequence, &rows);
        }
    }
    return sql_printf(
        analysis,
        "(SELECT *, COALESCE(reached, seqstart) AS last_value, reached IS NOT NULL AS is_called"
        " FROM (SELECT s.*, CASE WHEN seqincrement > 0 AND high >= seqstart THEN LEAST(high, "
        "seqmax)"
        " WHEN seqincrement < 0 AND low <= seqstart THEN GREATEST(low, seqmin) END AS reached"
        " FROM pg_catalog.pg_sequence s LEFT JOIN (SELECT id, min(low) AS low, max(high) AS high"
        " FROM (VALUES (NULL::oid, NULL::int8, NULL::int8)%s) k (id, low, high) GROUP BY id) k"
        " ON id = seqrelid) s) pg_sequence",
        sql_take(analysis, &rows));
}

static bool read_one_position(struct text *text, const PgQuery__SelectStmt *select)
{
    struct analysis *analysis = text->analysis;
    if (!tokens_are(text, text->range.first, "SELECT last_value , is_called FROM"))
        return false;
    const struct relation *sequence = shown_by_name(analysis, only_table(select));
    return sequence && sequence->kind == 'S' &&
           layout_table_name(text, only_table(select)).end == text->range.end &&
           stand_in(text, text->range, false,
                    sql_printf(analysis, "SELECT last_value, is_called FROM %s WHERE seqrelid = %u",
                               positions_sql(analysis, sequence), sequence->id));
}

/* From version 18 on. */
static bool read_all_positions(struct text *text, const PgQuery__SelectStmt *select)
{
    enum {
        TOKEN_COUNT = 8
    };
    if (select->n_from_clause != 2 || !NODE_IS(select->from_clause[0], RANGE_VAR))
        return false;
    size_t first = token_at(text, select->from_clause[0]->range_var->location);
    return tokens_are(text, first,
                      "pg_catalog . pg_sequence , pg_get_sequence_data ( seqrelid )") &&
           stand_in(
               text, text->range, false,
               sql_printf(text->analysis, "%s %s %s",
                          source_of(text, (struct range){text->range.first, first}),
                          positions_sql(text->analysis, NULL),
                          source_of(text, (struct range){first + TOKEN_COUNT, text->range.end})));
}

/* It changes a setting only if the server has it, and a tenant's has only the readable ones. */
static bool set_if_present(struct text *text, const PgQuery__SelectStmt *select)
{
    const Node *where = select->where_clause;
    if (!tokens_are(text, text->range.first, "SELECT set_config ( name ,") ||
        select->n_target_list != 1 || !NODE_IS(where, A_EXPR) || text->range.end < 6 ||
        !tokens_are(text, text->range.end - 6, "FROM pg_settings WHERE name ="))
        return false;
    const char *name = literal_string(text, where->a_expr->rexpr);
    return name && !setting_is_readable(name) &&
           stand_in(text, text->range, false, "SELECT NULL::text AS set_config WHERE false");
}

/* The rows of a relation that the catalogs show to pg_dump as one plain table (policy/shown.h). */
static bool is_dumped_whole(struct analysis *analysis, const struct relation *relation)
{
    return relation && !analysis->search_path->count &&
           shown_contains(analysis, "dumped_whole", relation->id);
}

static bool copy_whole(struct text *text, const PgQuery__CopyStmt *copy)
{
    struct analysis *analysis = text->analysis;
    const struct relation *relation = shown_by_name(analysis, copy->relation);
    if (!is_dumped_whole(analysis, relation) || !copy->n_attlist)
        return false;
    struct range table = layout_table_name(text, copy->relation);
    struct range columns = layout_inside(text, table.end);
    table.end = columns.end + 1;
    if (!tokens_are(text, table.end, "TO stdout") || table.end + 2 != text->range.end)
        return false;
    analysis->statement.kind = STATEMENT_COPY_TO;
    return stand_in(text, table, true,
                    sql_printf(analysis, "SELECT %s FROM %s", source_of(text, columns),
                               sql_relation(analysis, relation)));
}

/* With --inserts it reads each table with ONLY, through a cursor. */
static bool declare_whole(struct text *text, const PgQuery__DeclareCursorStmt *cursor)
{
    struct analysis *analysis = text->analysis;
    const PgQuery__RangeVar *name =
        NODE_IS(cursor->query, SELECT_STMT) ? only_table(cursor->query->select_stmt) : NULL;
    if (!tokens_are(text, text->range.first, "DECLARE _pg_dump_cursor CURSOR FOR") ||
        !is_dumped_whole(analysis, shown_by_name(analysis, name)))
        return false;
    struct range query = {text->range.first + 4, text->range.end};
    size_t only = token_at(text, name->location) - 1;
    if (token_kind(text, only) != TOKEN(ONLY))
        return false;
    analysis->statement.kind = STATEMENT_DECLARE;
    analysis->statement.name = cursor->portalname;
    return stand_in(text, query, false,
                    sql_printf(analysis, "%s %s",
                               source_of(text, (struct range){query.first, only}),
                               source_of(text, (struct range){only + 1, query.end})));
}

bool dump_analyse(struct text *text, const Node *statement)
{
    if (NODE_IS(statement, COPY_STMT))
        return copy_whole(text, statement->copy_stmt);
    if (NODE_IS(statement, DECLARE_CURSOR_STMT))
        return declare_whole(text, statement->declare_cursor_stmt);
    return NODE_IS(statement, SELECT_STMT) && (read_one_position(text, statement->select_stmt) ||
                                               read_all_positions(text, statement->select_stmt) ||
                                               set_if_present(text, statement->select_stmt));
}
