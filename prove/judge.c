#include "prove/judge.h"

#include <string.h>

#define SQLSTATE_CANCELED "57014"
#define SQLSTATE_FAILED_TRANSACTION "25P02"

static bool has_any_sqlstate(const struct outcome *outcome, const char *const *sqlstates)
{
    for (; *sqlstates; sqlstates++)
        if (outcome_has_sqlstate(outcome, *sqlstates))
            return true;
    return false;
}

bool judge_is_plain_refusal(const struct outcome *got)
{
    static const char *const refusals[] = {"42501", "0A000", "25006", "54000", NULL};
    return has_any_sqlstate(got, refusals);
}

static bool quotes_only_statement(const char *message, const char *sql)
{
    const char *first = strchr(message, '"');
    const char *second = first ? strchr(first + 1, '"') : NULL;
    if (!second)
        return true;
    AUTO_FREE char *quoted = xstrndup(first + 1, (size_t)(second - first - 1));
    return strcasestr(sql, quoted) && quotes_only_statement(second + 1, sql);
}

/* What is out of reach is said not to exist. So is `email::regclass`, but that quotes a value. */
static bool is_unknown_name(const struct outcome *got, const char *sql)
{
    static const char *const classes[] = {"42", "3F", NULL};
    return has_any_sqlstate(got, classes) &&
           (got->has_position || quotes_only_statement(got->message, sql));
}

static const struct table *table_in_error(const struct trial *trial, const struct outcome *outcome)
{
    return outcome_has_sqlstate(outcome, "23")
               ? schema_table_by_name(trial->copy->schema, outcome->schema, outcome->table)
               : NULL;
}

static const struct reference *key_in_error(const struct trial *trial,
                                            const struct outcome *outcome)
{
    for (const struct table *table = table_in_error(trial, outcome); table; table = table->inherits)
        for (size_t i = 0; i < table->references.count; i++) {
            const struct reference *key = table->references.items[i];
            if (key->name && !key->is_inherited && strcmp(key->name, outcome->constraint) == 0)
                return key;
        }
    return NULL;
}

static bool requires_concealed_column(const struct table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = table->columns.items[i];
        if (column_is_concealed(column) && column->not_null && !column->has_default)
            return true;
    }
    return false;
}

/*
 * A concealed column may need a value that the tenant cannot give. The copy does not ask for one.
 * An error about a hidden column names no table, so the statement has to.
 */
static bool meets_constraint_that_copy_lacks(const struct trial *trial)
{
    const struct schema *schema = trial->copy->schema;
    const struct table *named = table_in_error(trial, &trial->got);
    for (size_t i = 0; outcome_has_sqlstate(&trial->got, "23502") && i < schema->tables.count;
         i++) {
        const struct table *table = schema->tables.items[i];
        if (requires_concealed_column(table) &&
            (named ? table == named : !!strcasestr(trial->finding->statement->sql, table->name)))
            return true;
    }
    const struct reference *key = key_in_error(trial, &trial->got);
    return key && key->is_missing;
}

/*
 * A write that oversteps may be stopped by a key, a check, a view's option or a trigger. rowfence
 * checks keys first, so the copy may have met another constraint.
 */
static bool is_stopped_write(const struct trial *trial)
{
    static const char *const stops[] = {SQLSTATE_FOREIGN_KEY, "23514", "44000", "P0001", NULL};
    if (outcome_has_sqlstate(&trial->got, SQLSTATE_FOREIGN_KEY) &&
        outcome_has_sqlstate(&trial->expected, "23"))
        return true;
    if (meets_constraint_that_copy_lacks(trial))
        return true;
    return has_any_sqlstate(&trial->got, stops) &&
           (trial->overstepped || outcome_has_sqlstate(&trial->expected, SQLSTATE_FOREIGN_KEY));
}

static const char *describe(struct arena *arena, const struct outcome *outcome)
{
    if (!outcome_failed(outcome))
        return outcome->tag;
    return arena_printf(arena, "error %s (%s%s%s)", outcome->sqlstate, outcome->message,
                        outcome->detail[0] ? "; " : "", outcome->detail);
}

static void explain_difference(const struct trial *trial)
{
    struct proof_report *report = trial->copy->report;
    const struct outcome *got = &trial->got;
    const struct outcome *expected = &trial->expected;
    static const char *const clashes[] = {"23505", "23P01", NULL};
    bool met_other_tenant = has_any_sqlstate(got, clashes) && !outcome_failed(expected);
    report_verdict(report, trial->finding, VERDICT_DIFFERENT,
                   "%s, where the private copy gives %s%s", describe(report->arena, got),
                   describe(report->arena, expected),
                   met_other_tenant ? "; `rowfence check` lists the keys that span tenants" : "");
    if (outcome_failed(got) || outcome_failed(expected))
        return;

    for (size_t i = 0; i < got->sets.count && i < expected->sets.count; i++) {
        const struct row_set *left = &got->sets.items[i];
        const struct row_set *right = &expected->sets.items[i];
        if (row_sets_match(left, right))
            continue;
        if (!row_sets_have_same_columns(left, right)) {
            report_verdict(report, trial->finding, VERDICT_DIFFERENT,
                           "the columns differ in name or type");
            return;
        }
        if (strcmp(got->tag, expected->tag) == 0)
            report_verdict(report, trial->finding, VERDICT_DIFFERENT, "the rows%s%s differ%s",
                           left->table ? " of " : "", left->table ? left->table : "",
                           left->table ? " afterwards" : "");
        report_rows(report, trial->finding, left, right);
        return;
    }
}

/* Returns why nothing can be learned from this statement, or NULL. */
static const char *find_obstacle(const struct trial *trial)
{
    const struct outcome *got = &trial->got;
    const struct outcome *expected = &trial->expected;
    static const char *const busy[] = {SQLSTATE_CANCELED, "55P03", "40", NULL};
    if (has_any_sqlstate(got, busy) || has_any_sqlstate(expected, busy))
        return "it ran out of time, or met another transaction";
    if (outcome_has_sqlstate(got, SQLSTATE_FAILED_TRANSACTION))
        return "its transaction had already failed";
    if (outcome_has_sqlstate(expected, "42601") && outcome_failed(got))
        return arena_printf(trial->copy->arena, "it is not valid SQL: %s", expected->message);
    /* A probe tries operators that a column's type may lack, which is no fault of the user's. */
    if (trial->finding->statement->line && outcome_has_sqlstate(expected, "42") &&
        outcomes_match(got, expected))
        return arena_printf(trial->copy->arena, "it runs on neither side: %s", expected->message);
    if (outcome_has_sqlstate(expected, "08P01"))
        return "it has parameters; write values in their place, or use PREPARE and EXECUTE";
    if (trial->finding->statement->kind == STATEMENT_SETTING && !outcome_failed(got) &&
        outcome_failed(expected))
        return "the private copy cannot take this setting";
    if (outcome_has_sqlstate(expected, "42703") && expected->has_context && !outcome_failed(got))
        return arena_printf(trial->copy->arena, "a function needs a hidden column: %s",
                            expected->message);
    /* The server checks an unchanged key again when a transaction updates a row twice. */
    const struct reference *key = key_in_error(trial, expected);
    if (key && key->dangles && trial->history.count && strncmp(got->tag, "UPDATE", 6) == 0)
        return "its rows point to some that the private copy lacks";
    return NULL;
}

static bool describes_server(const struct trial *trial)
{
    const struct statement *statement = trial->finding->statement;
    bool is_plan = strcmp(trial->got.tag, "EXPLAIN") == 0;
    return !outcome_failed(&trial->got) && statement->names_server &&
           (is_plan || !trial->uses_tables);
}

bool judge(struct trial *trial, struct error *error)
{
    struct proof_report *report = trial->copy->report;
    struct finding *finding = trial->finding;
    const struct outcome *got = &trial->got;
    bool matches = !judge_is_plain_refusal(got) && outcomes_match(got, &trial->expected);
    const char *obstacle = find_obstacle(trial);

    if (obstacle) {
        report_verdict(report, finding, VERDICT_INCONCLUSIVE, "%s", obstacle);
    } else if (trial->overstepped && !outcome_failed(got)) {
        report_verdict(report, finding, VERDICT_DIFFERENT,
                       "it was allowed to write a row of %s that is not this tenant's",
                       trial->overstepped->sql);
    } else if (finding->statement->must_fail && !outcome_failed(got)) {
        report_verdict(report, finding, VERDICT_DIFFERENT, "it reads what is out of reach");
    } else if (matches && outcome_failed(got)) {
        report_verdict(report, finding, VERDICT_SAME, "fails on both sides: %s", got->message);
    } else if (matches) {
        finding->verdict = VERDICT_SAME;
    } else if (judge_is_plain_refusal(got) || is_unknown_name(got, finding->statement->sql) ||
               is_stopped_write(trial)) {
        report_verdict(report, finding, VERDICT_REFUSED, "%s", got->message);
    } else if (trial->stale) {
        report_verdict(report, finding, VERDICT_INCONCLUSIVE,
                       "its transaction took rows of %s out of view, which the private copy keeps",
                       trial->stale->sql);
    } else if (describes_server(trial)) {
        report_verdict(report, finding, VERDICT_INCONCLUSIVE,
                       "it describes the server, which a copy does not reproduce");
    } else {
        explain_difference(trial);
        return judge_variation(trial, error);
    }
    return true;
}
