/*
 * now(), random(), a LIMIT without an order, or an error that any of several rows can raise: such a
 * statement has more than one right answer. Whatever does not vary must still match, so that a
 * now() in the select list excuses no leak beside it.
 */
#include <string.h>

#include "prove/judge.h"

enum {
    MAX_VALUES_TRACED = 1000
};

static const char *const plans[] = {
    "",
    "SET enable_seqscan = off",
    "SET enable_indexscan = off; SET enable_bitmapscan = off; SET enable_indexonlyscan = off",
    "SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_hashagg = off",
    "SET enable_nestloop = off; SET enable_mergejoin = off; SET enable_sort = off",
    "SET enable_nestloop = off; SET enable_hashjoin = off; SET enable_seqscan = off",
    "SET join_collapse_limit = 1; SET from_collapse_limit = 1",
};

static bool replay(PGconn *mirror, struct history history, struct error *error)
{
    for (size_t i = 0; i < history.count; i++) {
        AUTO_OUTCOME struct outcome ignored = {0};
        if (!outcome_run(&ignored, mirror, history.items[i]->sql, history.items[i]->copy_data,
                         error))
            return false;
    }
    return PQtransactionStatus(mirror) != PQTRANS_IDLE ||
           sql_execute(mirror, error, "BEGIN;" CHECK_DEFERRED_SQL);
}

static bool run_again(const struct trial *trial, const char *plan, struct outcome *outcome,
                      struct error *error)
{
    const struct statement *statement = trial->finding->statement;
    PGconn *mirror = copy_mirror(trial->copy, error);
    if (!mirror || !sql_execute(mirror, error, "%s", plan) ||
        !replay(mirror, trial->history, error) ||
        !outcome_run(outcome, mirror, statement->sql, statement->copy_data, error))
        return false;
    for (size_t i = 0; !outcome_failed(outcome) && i < trial->read_back.count; i++)
        outcome_read_back(outcome, mirror, trial->read_back.items[i]->sql,
                          trial->read_back.items[i]->rows.read_back);
    return true;
}

static void mark_variation(struct outcome *baseline, const struct outcome *other)
{
    for (size_t i = 0; i < baseline->sets.count && i < other->sets.count; i++) {
        struct row_set *set = &baseline->sets.items[i];
        const struct row_set *again = &other->sets.items[i];
        set->count_varies |= set->row_count != again->row_count;
        for (size_t k = 0; k < set->columns.count && k < again->columns.count; k++)
            set->columns.items[k].varies |=
                set->columns.items[k].digest != again->columns.items[k].digest;
    }
}

static bool names_session(const struct result_column *column)
{
    static const char *const functions[] = {"current_user", "session_user",     "current_role",
                                            "user",         "current_database", "current_catalog",
                                            "version"};
    for (size_t i = 0; column->table == InvalidOid && i < COUNT_OF(functions); i++)
        if (strcmp(column->name, functions[i]) == 0)
            return true;
    return false;
}

/* Lists in `excused` the columns that differ, provided that all of them vary. */
static bool differs_only_where_it_varies(const struct outcome *got, const struct outcome *baseline,
                                         struct buf *excused)
{
    for (size_t i = 0; i < got->sets.count && i < baseline->sets.count; i++) {
        const struct row_set *left = &got->sets.items[i];
        const struct row_set *right = &baseline->sets.items[i];
        if (!row_sets_have_same_columns(left, right) ||
            (left->row_count != right->row_count && !right->count_varies))
            return false;
        for (size_t k = 0; k < left->columns.count; k++) {
            const struct result_column *column = &right->columns.items[k];
            if (left->columns.items[k].digest == column->digest)
                continue;
            if (!column->varies && !names_session(column))
                return false;
            buf_printf(excused, "%s%s%s%s", excused->length ? ", " : "",
                       right->table ? right->table : "", right->table ? "." : "", column->name);
        }
    }
    return excused->length > 0;
}

/* Whichever rows a read picks, a column that comes straight from a table holds its values. */
static bool trace_column(const struct trial *trial, PGconn *mirror, size_t index, bool *is_own,
                         struct error *error)
{
    const struct row_set *set = &trial->got.sets.items[0];
    const struct result_column *result = &set->columns.items[index];
    const struct table *table = schema_table(trial->copy->schema, result->table);
    const struct table_column *column =
        table && table->kind != 'v' ? table_column_by_number(table, result->table_column) : NULL;
    if (!column)
        return true;

    AUTO_ARENA struct arena arena = {0};
    AUTO_BUF struct buf values = {0};
    for (size_t row = 0; row < set->rows.count && row < MAX_VALUES_TRACED; row++)
        if (set->rows.items[row].values[index])
            buf_printf(&values, "%s%s", values.length ? "," : "",
                       sql_quoted(&arena, set->rows.items[row].values[index]));
    AUTO_RESULT PGresult *strangers = sql_query(
        mirror, error,
        "SELECT unnest(ARRAY[%s]::text[]) EXCEPT SELECT format('%%s', %s) COLLATE \"C\" FROM %s",
        buf_text(&values), column->sql, table->sql);
    *is_own = PQntuples(strangers) == 0;
    return strangers != NULL;
}

static bool holds_only_own_values(const struct trial *trial, bool *is_own, struct error *error)
{
    *is_own = true;
    if (trial->writes)
        return true;
    PGconn *mirror = copy_mirror(trial->copy, error);
    if (!mirror || !replay(mirror, trial->history, error))
        return false;
    for (size_t i = 0; *is_own && i < trial->got.sets.items[0].columns.count; i++)
        if (!trace_column(trial, mirror, i, is_own, error))
            return false;
    return true;
}

static bool quotes_own_value(const struct trial *trial, bool *is_own, struct error *error)
{
    const char *first = strchr(trial->got.message, '"');
    const char *last = strrchr(trial->got.message, '"');
    *is_own = false;
    if (first == last || trial->got.detail[0])
        return true;
    PGconn *mirror = copy_mirror(trial->copy, error);
    AUTO_ARENA struct arena arena = {0};
    const char *value = sql_quoted(&arena, arena_copy(&arena, first + 1, last - first - 1));
    const struct schema *schema = trial->copy->schema;
    for (size_t i = 0; mirror && !*is_own && i < schema->tables.count; i++) {
        if (!table_is_copied(schema->tables.items[i]))
            continue;
        AUTO_RESULT PGresult *found =
            sql_query(mirror, error,
                      "SELECT FROM %s t, jsonb_each_text(to_jsonb(t.*)) field"
                      " WHERE lower(field.value) = lower(%s) LIMIT 1",
                      schema->tables.items[i]->sql, value);
        if (!found)
            return false;
        *is_own = PQntuples(found) > 0;
    }
    return mirror != NULL;
}

static void excuse(const struct trial *trial, const char *reason, const char *columns)
{
    report_verdict(trial->copy->report, trial->finding, VERDICT_INCONCLUSIVE,
                   "not deterministic: %s%s", reason, columns);
    trial->finding->only_shared = trial->finding->only_private = (struct extra_rows){0};
}

/* `baseline` ended with the same SQLSTATE as the connection under test, or like it with none. */
static bool weigh(const struct trial *trial, const struct outcome *baseline, struct error *error)
{
    bool is_own = false;
    if (outcome_failed(&trial->got)) {
        if (!quotes_own_value(trial, &is_own, error))
            return false;
        if (is_own)
            excuse(trial, "it fails on both sides, on different rows of the tenant's own", "");
        return true;
    }
    AUTO_BUF struct buf columns = {0};
    if (!differs_only_where_it_varies(&trial->got, baseline, &columns))
        return true;
    if (!holds_only_own_values(trial, &is_own, error))
        return false;
    if (is_own)
        excuse(trial,
               "all is the same but what also varies on the private copy: ", buf_text(&columns));
    return true;
}

bool judge_variation(struct trial *trial, struct error *error)
{
    PGconn *mirror = copy_mirror(trial->copy, error);
    if (!mirror || !copy_sync_sequences(trial->copy, mirror, error))
        return false;

    AUTO_OUTCOME struct outcome first_alike = {0};
    struct outcome *baseline = NULL;
    if (strcmp(trial->got.sqlstate, trial->expected.sqlstate) == 0)
        baseline = &trial->expected;

    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        AUTO_OUTCOME struct outcome again = {0};
        if (!run_again(trial, plans[i], &again, error))
            return false;
        if (outcomes_match(&trial->got, &again)) {
            excuse(trial, "the private copy gives this too, under another plan or row order", "");
            return true;
        }
        if (strcmp(trial->got.sqlstate, again.sqlstate) != 0)
            continue;
        if (baseline) {
            mark_variation(baseline, &again);
        } else {
            first_alike = again;
            again = (struct outcome){0};
            baseline = &first_alike;
        }
    }
    return !baseline || weigh(trial, baseline, error);
}
