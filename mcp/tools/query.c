#include "mcp/tools/query.h"

#include "audit/json.h"
#include "common/lexer.h"
#include "mcp/database.h"
#include "mcp/tools/values.h"

enum {
    MAX_ROWS = 1000,
    MAX_PARAMETERS = 65535,
};

struct query {
    struct call *call;
    struct buf *failure;
    const char *sql;
    bool may_write; /* the caller may, and the text looks as if it does */

    struct buf columns;
    struct buf rows;
    size_t row_count;
    bool is_cut;
    const char *command; /* NULL unless the statement ran to its end */
};

#define NO_TRANSACTIONS                                                                            \
    "Each call is a transaction of its own, and ends with it, so this would have no effect. Join " \
    "steps in one WITH statement."
#define NO_SETTINGS                                                                             \
    "No setting lasts until the next call. Say it in the statement, as with AT TIME ZONE or a " \
    "schema's name."
#define NO_CURSORS                                                                                \
    "No cursor or prepared statement lasts until the next call. Send the statement itself, with " \
    "params, and page with ORDER BY, LIMIT and OFFSET."

/* These would succeed and do nothing. After a BEGIN, a model would count on a ROLLBACK. */
static const struct {
    const char *word;
    const char *advice;
} useless[] = {
    {"begin", NO_TRANSACTIONS},     {"start", NO_TRANSACTIONS},
    {"commit", NO_TRANSACTIONS},    {"end", NO_TRANSACTIONS},
    {"rollback", NO_TRANSACTIONS},  {"abort", NO_TRANSACTIONS},
    {"savepoint", NO_TRANSACTIONS}, {"release", NO_TRANSACTIONS},
    {"set", NO_SETTINGS},           {"reset", NO_SETTINGS},
    {"discard", NO_SETTINGS},       {"declare", NO_CURSORS},
    {"prepare", NO_CURSORS},        {"copy", "COPY cannot be used here. Use SELECT or INSERT."},
};

static const char *advice_against(struct lexeme first)
{
    for (size_t i = 0; i < COUNT_OF(useless); i++) {
        if (lexeme_is(first, useless[i].word))
            return useless[i].advice;
    }
    return NULL;
}

static bool is_write(struct lexeme previous, struct lexeme word)
{
    if (lexeme_is(word, "update"))
        return !lexeme_is(previous, "for") && !lexeme_is(previous, "key");
    return lexeme_is(word, "insert") || lexeme_is(word, "delete") || lexeme_is(word, "merge");
}

/* Returns why the text is not worth sending, or NULL. */
static const char *skim(struct query *query)
{
    struct lexer lexer = lexer_over(query->sql, strlen(query->sql));
    struct lexeme previous = {"", 0, LEXEME_END};
    bool has_ended = false;
    for (struct lexeme next; (next = lexer_next(&lexer)).kind != LEXEME_END;) {
        bool is_first = previous.kind == LEXEME_END;
        if (next.kind == LEXEME_COMMENT)
            continue;
        if (lexeme_is(next, ";")) {
            has_ended = !is_first;
            continue;
        }
        if (has_ended)
            return "Nothing was run: send one statement in each call, or join them with WITH.";
        if (is_first && advice_against(next))
            return advice_against(next);
        query->may_write |= query->call->rights.may_write && is_write(previous, next);
        previous = next;
    }
    return previous.kind == LEXEME_END ? "There is no statement in sql." : NULL;
}

static bool run_plain(const struct query *query, const char *sql)
{
    AUTO_RESULT PGresult *done = database_run(query->call, sql, 0, NULL, query->failure);
    return done;
}

static PGresult *describe(const struct query *query)
{
    struct call *call = query->call;
    AUTO_RESULT PGresult *prepared = database_finish(
        call, PQsendPrepare(call->database, "", query->sql, 0, NULL), query->failure);
    return prepared
               ? database_finish(call, PQsendDescribePrepared(call->database, ""), query->failure)
               : NULL;
}

static bool send_statement(const struct query *query, const json_t *params)
{
    struct call *call = query->call;
    int count = (int)json_array_size(params);
    const char **texts = arena_alloc(&call->arena, (size_t)count + 1, sizeof *texts);
    AUTO_RESULT PGresult *described = NULL;
    for (int i = 0; i < count; i++) {
        json_t *value = json_array_get(params, (size_t)i);
        if (json_is_array(value) && !described && !(described = describe(query)))
            return false;
        Oid type = i < PQnparams(described) ? PQparamtype(described, i) : InvalidOid;
        texts[i] = values_parameter(&call->arena, value, type);
    }
    if (PQsendQueryParams(call->database, query->sql, count, NULL, texts, NULL, NULL, 0) &&
        PQsetSingleRowMode(call->database))
        return true;
    buf_add_text(query->failure, "the connection to the database was lost");
    return false;
}

/* A row is given whole or not at all, so that no value is ever wrong. */
static void keep_row(struct query *query, const PGresult *row)
{
    size_t before = query->rows.length;
    json_next_item(&query->rows);
    values_add_row(&query->rows, row);
    query->is_cut = query->row_count == MAX_ROWS || query->rows.length > MCP_MAX_RESULT_BYTES;
    if (query->is_cut)
        buf_truncate(&query->rows, before);
    else
        query->row_count++;
}

static bool read_rows(struct query *query)
{
    AUTO_RESULT PGresult *next = NULL;
    while (!query->is_cut || query->may_write) {
        if (!database_next(query->call, &next, query->failure))
            return false;
        if (!query->columns.length)
            values_add_columns(&query->columns, next);
        if (PQresultStatus(next) != PGRES_SINGLE_TUPLE) {
            query->command = arena_strdup(&query->call->arena, PQcmdStatus(next));
            break;
        }
        if (!query->is_cut)
            keep_row(query, next);
    }
    return true;
}

static bool commit(const struct query *query)
{
    if (run_plain(query, "COMMIT"))
        return true;
    /* The server says so itself when a commit fails, as on a deferred constraint. */
    if (strncmp(query->failure->data, "ERROR 23", strlen("ERROR 23")) != 0 &&
        strncmp(query->failure->data, "ERROR 40", strlen("ERROR 40")) != 0)
        buf_add_text(query->failure, "\nThis was during the commit. Check whether the change was "
                                     "made before you repeat it.");
    return false;
}

static const char *note_on_cut(const struct query *query)
{
    struct arena *arena = &query->call->arena;
    const char *reason =
        query->row_count == 0
            ? arena_printf(arena,
                           "The first row is over %d KB. Select fewer columns, or parts of long "
                           "values with left() or substr().",
                           MCP_MAX_RESULT_BYTES / 1024)
            : arena_printf(arena,
                           "Only the first %zu rows fit in the limit of %d rows or %d KB. Narrow "
                           "the result with WHERE, fewer columns or an aggregate, or page with "
                           "ORDER BY, LIMIT and OFFSET.",
                           query->row_count, MAX_ROWS, MCP_MAX_RESULT_BYTES / 1024);
    const char *effect = "";
    if (query->call->rights.may_write)
        effect = query->command ? " The whole statement ran and was committed, so do not repeat it."
                                : " The statement was stopped there, and changed nothing.";
    return arena_printf(arena, "%s%s", reason, effect);
}

static void add_answer(struct buf *out, const struct query *query)
{
    buf_printf(out, "{\"columns\":%s,\"rows\":[%s],\"row_count\":%zu",
               query->columns.length ? query->columns.data : "[]", buf_text(&query->rows),
               query->row_count);
    json_member_text(out, "command", query->command);
    json_member_flag(out, "truncated", query->is_cut);
    json_member_text(out, "note", query->is_cut ? note_on_cut(query) : NULL);
    buf_add_byte(out, '}');
}

bool query_run(struct call *call, const json_t *arguments, struct tool_result *result)
{
    const json_t *params = json_object_get(arguments, "params");
    struct query query = {call, &result->text,
                          .sql = json_string_value(json_object_get(arguments, "sql"))};
    const char *advice = skim(&query);
    if (advice)
        return tool_fail(result, "%s", advice);
    if (json_array_size(params) > MAX_PARAMETERS)
        return tool_fail(result, "A statement takes at most %d params. Pass a list as one.",
                         MAX_PARAMETERS);

    bool is_writer = call->rights.may_write;
    bool succeeded = (!is_writer || run_plain(&query, "BEGIN")) && send_statement(&query, params) &&
                     read_rows(&query) && (!is_writer || !query.command || commit(&query));
    if (succeeded)
        add_answer(&result->structured, &query);
    buf_free(&query.columns);
    buf_free(&query.rows);
    return succeeded;
}
