#include "prove/outcome.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_KEPT_BYTES = 64 << 20,
    FIRST_USER_TYPE = 16384,
};

void outcome_free(struct outcome *outcome)
{
    arena_free(&outcome->arena);
    *outcome = (struct outcome){0};
}

/* The finalizer of SplitMix64. Digests are summed, so every bit must depend on every other. */
static uint64_t mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
    value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
    return value ^ (value >> 31);
}

static uint64_t digest_value(const char *value, size_t length)
{
    uint64_t digest = value ? length + 2 : 1;
    for (size_t i = 0; value && i < length; i += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, value + i, length - i < sizeof word ? length - i : sizeof word);
        digest = mix(digest) + word;
    }
    return mix(digest);
}

uint64_t outcome_digest_text(const char *text)
{
    return digest_value(text, strlen(text));
}

uint64_t row_set_order(const struct row_set *set)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < set->rows.count; i++)
        digest = mix(digest) + set->rows.items[i].digest;
    return digest;
}

static struct row begin_row(struct outcome *outcome, const struct row_set *set)
{
    struct row row = {0};
    if (outcome->kept_bytes < MAX_KEPT_BYTES)
        row.values = arena_alloc(&outcome->arena, set->columns.count + 1, sizeof *row.values);
    return row;
}

static void add_value(struct outcome *outcome, struct row_set *set, struct row *row, size_t column,
                      const char *value, size_t length)
{
    uint64_t digest = digest_value(value, length);
    set->columns.items[column].digest += digest;
    row->digest = mix(row->digest) + digest;
    outcome->kept_bytes += length + 4 * sizeof value;
    if (row->values && value)
        row->values[column] = arena_copy(&outcome->arena, value, length);
}

static void end_row(struct outcome *outcome, struct row_set *set, struct row row)
{
    set->row_count++;
    set->digest += mix(row.digest);
    outcome->kept_bytes += sizeof row;
    if (row.values)
        LIST_ADD(&outcome->arena, set->rows, row);
}

static void add_rows(struct outcome *outcome, struct row_set *set, const PGresult *result)
{
    for (int column = (int)set->columns.count; column < PQnfields(result); column++) {
        struct result_column description = {
            .name = arena_strdup(&outcome->arena, PQfname(result, column)),
            .type = PQftype(result, column),
            .table = PQftable(result, column),
            .table_column = PQftablecol(result, column),
        };
        LIST_ADD(&outcome->arena, set->columns, description);
    }
    for (int index = 0; index < PQntuples(result); index++) {
        struct row row = begin_row(outcome, set);
        for (int column = 0; column < (int)set->columns.count; column++)
            add_value(outcome, set, &row, (size_t)column,
                      PQgetisnull(result, index, column) ? NULL : PQgetvalue(result, index, column),
                      (size_t)PQgetlength(result, index, column));
        end_row(outcome, set, row);
    }
}

static void add_copied_lines(struct outcome *outcome, struct row_set *set, PGconn *connection)
{
    LIST_ADD(&outcome->arena, set->columns, (struct result_column){.name = "line"});
    char *line = NULL;
    for (int length; (length = PQgetCopyData(connection, &line, false)) > 0; PQfreemem(line)) {
        struct row row = begin_row(outcome, set);
        add_value(outcome, set, &row, 0, line, (size_t)length - (line[length - 1] == '\n'));
        end_row(outcome, set, row);
    }
}

static const char *error_field(struct outcome *outcome, const PGresult *result, int code)
{
    const char *text = PQresultErrorField(result, code);
    return arena_strdup(&outcome->arena, text ? text : "");
}

static void keep_error(struct outcome *outcome, const PGresult *result)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    snprintf(outcome->sqlstate, sizeof outcome->sqlstate, "%s", sqlstate ? sqlstate : "XX000");
    outcome->message = error_field(outcome, result, PG_DIAG_MESSAGE_PRIMARY);
    outcome->detail = error_field(outcome, result, PG_DIAG_MESSAGE_DETAIL);
    outcome->schema = error_field(outcome, result, PG_DIAG_SCHEMA_NAME);
    outcome->table = error_field(outcome, result, PG_DIAG_TABLE_NAME);
    outcome->constraint = error_field(outcome, result, PG_DIAG_CONSTRAINT_NAME);
    outcome->has_context = PQresultErrorField(result, PG_DIAG_CONTEXT) != NULL;
    outcome->has_position = PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION) != NULL;
}

/* Rows go to `set` and into the memory of `outcome`; the tag or the error goes to `ending`. */
static bool collect(struct outcome *outcome, struct row_set *set, struct outcome *ending,
                    PGconn *connection, const char *sql, const char *copy_data)
{
    if (!PQsendQueryParams(connection, sql, 0, NULL, NULL, NULL, NULL, 0))
        return false;
    PQsetSingleRowMode(connection);
    for (PGresult *result; (result = PQgetResult(connection)); PQclear(result)) {
        switch (PQresultStatus(result)) {
        case PGRES_SINGLE_TUPLE:
            add_rows(outcome, set, result);
            break;
        case PGRES_COPY_OUT:
            add_copied_lines(outcome, set, connection);
            break;
        case PGRES_COPY_IN:
            if (copy_data)
                PQputCopyData(connection, copy_data, (int)strlen(copy_data));
            PQputCopyEnd(connection, NULL);
            break;
        case PGRES_FATAL_ERROR:
            keep_error(ending, result);
            break;
        default:
            add_rows(outcome, set, result);
            ending->tag = arena_strdup(&ending->arena, PQcmdStatus(result));
        }
    }
    return PQstatus(connection) == CONNECTION_OK;
}

bool outcome_run(struct outcome *outcome, PGconn *connection, const char *sql,
                 const char *copy_data, struct error *error)
{
    outcome->message = outcome->detail = outcome->tag = "";
    struct row_set set = {0};
    bool is_connected = collect(outcome, &set, outcome, connection, sql, copy_data);
    LIST_ADD(&outcome->arena, outcome->sets, set);
    return is_connected || sql_fail(connection, NULL, error);
}

bool outcome_read_back(struct outcome *outcome, PGconn *connection, const char *table,
                       const char *condition)
{
    AUTO_FREE char *sql = xasprintf("SELECT * FROM %s t WHERE %s", table, condition);
    AUTO_OUTCOME struct outcome ending = {0};
    struct row_set set = {.table = table};
    bool was_read = sql_try(connection, "SAVEPOINT rowfence_read") &&
                    collect(outcome, &set, &ending, connection, sql, NULL) &&
                    !outcome_failed(&ending);
    sql_try(connection, "ROLLBACK TO rowfence_read; RELEASE rowfence_read");
    if (was_read)
        LIST_ADD(&outcome->arena, outcome->sets, set);
    return was_read;
}

bool outcome_failed(const struct outcome *outcome)
{
    return outcome->sqlstate[0] != '\0';
}

bool outcome_has_sqlstate(const struct outcome *outcome, const char *prefix)
{
    return strncmp(outcome->sqlstate, prefix, strlen(prefix)) == 0;
}

bool row_sets_have_same_columns(const struct row_set *got, const struct row_set *expected)
{
    if (got->columns.count != expected->columns.count)
        return false;
    for (size_t i = 0; i < got->columns.count; i++) {
        const struct result_column *left = &got->columns.items[i];
        const struct result_column *right = &expected->columns.items[i];
        /* A restored schema gives the user's own types new oids. */
        bool are_users = left->type >= FIRST_USER_TYPE && right->type >= FIRST_USER_TYPE;
        if (strcmp(left->name, right->name) != 0 || (left->type != right->type && !are_users))
            return false;
    }
    return true;
}

bool row_sets_match(const struct row_set *got, const struct row_set *expected)
{
    return row_sets_have_same_columns(got, expected) && got->row_count == expected->row_count &&
           got->digest == expected->digest;
}

/* A data exception's words can quote a value. Others name objects, or sequences' new values. */
static bool errors_match(const struct outcome *got, const struct outcome *expected)
{
    bool detail_matters = outcome_has_sqlstate(got, "22") && got->detail[0];
    return strcmp(got->message, expected->message) == 0 &&
           (!detail_matters || strcmp(got->detail, expected->detail) == 0);
}

bool outcomes_match(const struct outcome *got, const struct outcome *expected)
{
    if (strcmp(got->sqlstate, expected->sqlstate) != 0)
        return false;
    if (outcome_failed(got))
        return errors_match(got, expected);
    if (strcmp(got->tag, expected->tag) != 0 || got->sets.count != expected->sets.count)
        return false;
    for (size_t i = 0; i < got->sets.count; i++)
        if (!row_sets_match(&got->sets.items[i], &expected->sets.items[i]))
            return false;
    return true;
}
