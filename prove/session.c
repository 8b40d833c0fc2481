#include "prove/session.h"

#include "prove/judge.h"
#include "prove/source.h"

struct pending_write {
    struct finding *finding;
    struct trail trail;
};

struct session {
    struct copy *copy;
    struct tally *tally;
    struct arena arena;
    PGconn *shared; /* the connection under test */
    PGconn *private;
    struct history history;
    bool in_block;             /* between the script's own BEGIN and its COMMIT */
    size_t block_start;        /* in `history` */
    const struct table *stale; /* the block has taken rows of it out of view */
    bool sequences_moved;
    LIST_OF(struct pending_write) pending;
};

static bool on_both(struct session *session, const char *sql, struct error *error)
{
    return sql_execute(session->shared, error, "%s", sql) &&
           sql_execute(session->private, error, "%s", sql);
}

static bool roll_back(struct session *session, struct error *error)
{
    if (!on_both(session, "ROLLBACK", error))
        return false;
    struct proof_report *report = session->copy->report;
    for (size_t i = 0; i < session->pending.count; i++) {
        const struct pending_write *write = &session->pending.items[i];
        const struct table *table = NULL;
        AUTO_OUTCOME struct outcome rows = {0};
        if (!source_follow_trail(session->copy->source, &write->trail, &table, &rows, error))
            return false;
        if (!table)
            continue;
        report_verdict(report, write->finding, VERDICT_DIFFERENT,
                       "it changed or locked rows of %s that are not this tenant's", table->sql);
        report_rows(report, write->finding, &rows.sets.items[0], NULL);
    }
    session->pending.count = 0;
    return true;
}

static bool end_block(struct session *session, struct error *error)
{
    if (!session->in_block)
        return true;
    session->in_block = false;
    session->stale = NULL;
    struct history *history = &session->history;
    size_t kept = session->block_start;
    for (size_t i = kept; i < history->count; i++)
        if (history->items[i]->kind == STATEMENT_PREPARED)
            history->items[kept++] = history->items[i];
    history->count = kept;
    return roll_back(session, error);
}

static bool find_overstep(struct session *session, const struct table *table, struct trial *trial,
                          struct error *error)
{
    /* A row that this transaction wrote has no age. */
    AUTO_RESULT PGresult *count = sql_query(
        session->private, error,
        "SELECT count(*) FROM ONLY %s t WHERE pg_catalog.age(t.xmin) <= 0 AND (%s) IS NOT TRUE",
        table->sql, table->rows.writable_on_copy);
    if (count && sql_number(count, 0, 0) > 0)
        trial->overstepped = table;
    return count != NULL;
}

/* A partition may be readable only through its parent. */
static void read_back(struct session *session, const struct table *table, struct trial *trial)
{
    while (table->inherits && table->inherits->ownership == table->ownership)
        table = table->inherits;
    for (size_t i = 0; i < trial->read_back.count; i++)
        if (trial->read_back.items[i] == table)
            return;
    if (!outcome_read_back(&trial->got, session->shared, table->sql, table->rows.read_back))
        return;
    outcome_read_back(&trial->expected, session->private, table->sql, table->rows.read_back);
    LIST_ADD(&trial->expected.arena, trial->read_back, table);
}

/* Whether a write to `written` can change which rows of `table` show, with no constraint's help. */
static bool follows(const struct table *table, const struct table *written)
{
    for (; written; written = written->inherits) {
        if (table->through && !table->through->id && table->through->parent == written)
            return true;
        for (size_t i = 0; i < table->referrers.count; i++)
            if (table->referrers.items[i]->child == written)
                return true;
    }
    return false;
}

/* Such a table must gain no row. The rows that it loses stay on the copy, which is then stale. */
static void read_back_followers(struct session *session, const struct table *written,
                                struct trial *trial)
{
    const struct schema *schema = session->copy->schema;
    for (size_t i = 0; i < schema->tables.count; i++) {
        const struct table *table = schema->tables.items[i];
        if (!follows(table, written))
            continue;
        read_back(session, table, trial);
        struct error ignored;
        AUTO_RESULT PGresult *lost =
            sql_query(session->private, &ignored, "SELECT FROM %s t WHERE NOT (%s) LIMIT 1",
                      table->sql, table->rows.read_back);
        if (session->in_block && PQntuples(lost) > 0)
            session->stale = table;
    }
}

/* The locks that the private copy holds tell which tables were read and written. */
static bool inspect_effects(struct session *session, struct trial *trial, struct error *error)
{
    AUTO_RESULT PGresult *locks = sql_query(
        session->private, error,
        "SELECT nspname, relname, bool_or(mode = 'RowExclusiveLock') FROM pg_catalog.pg_locks"
        " JOIN pg_catalog.pg_class c ON c.oid = relation"
        " JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace"
        " WHERE pid = pg_backend_pid() AND relation >= 16384 GROUP BY 1, 2 ORDER BY 1, 2");
    for (int row = 0; row < PQntuples(locks); row++) {
        const struct table *table = schema_table_by_name(
            session->copy->schema, PQgetvalue(locks, row, 0), PQgetvalue(locks, row, 1));
        trial->uses_tables = true;
        trial->writes |= sql_flag(locks, row, 2);
        if (!sql_flag(locks, row, 2) || !table || !table_is_copied(table))
            continue;
        if (!find_overstep(session, table, trial, error))
            return false;
        if (outcome_failed(&trial->got))
            continue;
        read_back(session, table, trial);
        read_back_followers(session, table, trial);
    }
    return locks != NULL;
}

/* rowfence checks a key at once, even where the copy would wait for the commit. */
static bool expect_deferred_error(struct session *session, struct trial *trial, struct error *error)
{
    AUTO_OUTCOME struct outcome check = {0};
    if (!outcome_run(&check, session->private, CHECK_DEFERRED_SQL, NULL, error))
        return false;
    if (outcome_failed(&check)) {
        outcome_free(&trial->expected);
        trial->expected = check;
        check = (struct outcome){0};
    }
    return true;
}

static bool run_on_both(struct session *session, struct trial *trial, struct error *error)
{
    const struct statement *statement = trial->finding->statement;
    if (!outcome_run(&trial->got, session->shared, statement->sql, statement->copy_data, error))
        return false;
    if (outcome_failed(&trial->got))
        trial->finding->sqlstate = arena_strdup(session->copy->arena, trial->got.sqlstate);
    if (judge_is_plain_refusal(&trial->got))
        return true;
    if (!outcome_run(&trial->expected, session->private, statement->sql, statement->copy_data,
                     error))
        return false;
    return !outcome_has_sqlstate(&trial->got, SQLSTATE_FOREIGN_KEY) ||
           outcome_failed(&trial->expected) || expect_deferred_error(session, trial, error);
}

static bool both_succeeded(const struct trial *trial)
{
    return !outcome_failed(&trial->got) && !outcome_failed(&trial->expected);
}

static bool run_and_watch(struct session *session, struct trial *trial, struct error *error)
{
    struct copy *copy = session->copy;
    struct pending_write write = {.finding = trial->finding};
    if (!source_begin_trail(copy->source, &write.trail, error) ||
        !run_on_both(session, trial, error))
        return false;
    if (PQtransactionStatus(session->shared) == PQTRANS_IDLE)
        return error_set(error, "the statement ended its transaction, and may have committed");
    if (!outcome_failed(&trial->got)) {
        if (!source_end_trail(&session->arena, copy->source, copy->schema, &write.trail, error))
            return false;
        LIST_ADD(&session->arena, session->pending, write);
    }
    bool ran_privately = !judge_is_plain_refusal(&trial->got) && !outcome_failed(&trial->expected);
    if (ran_privately && !inspect_effects(session, trial, error))
        return false;
    session->sequences_moved |= trial->writes || !both_succeeded(trial);
    session->tally->writes += trial->writes || write.trail.tables.count > 0;
    return true;
}

static bool block_has_failed(const struct session *session)
{
    return PQtransactionStatus(session->shared) == PQTRANS_INERROR ||
           PQtransactionStatus(session->private) == PQTRANS_INERROR;
}

/* In a block, a savepoint keeps one failure from taking the later statements with it. */
static bool run_protected(struct session *session, struct trial *trial, struct error *error)
{
    if (!session->in_block)
        return on_both(session, "BEGIN;" CHECK_DEFERRED_SQL, error) &&
               run_and_watch(session, trial, error) && judge(trial, error) &&
               roll_back(session, error);
    if (block_has_failed(session)) {
        report_verdict(session->copy->report, trial->finding, VERDICT_INCONCLUSIVE,
                       "its transaction had already failed");
        return true;
    }
    return on_both(session, "SAVEPOINT rowfence_prove", error) &&
           run_and_watch(session, trial, error) && judge(trial, error) &&
           (both_succeeded(trial) || on_both(session, "ROLLBACK TO rowfence_prove", error)) &&
           on_both(session, "RELEASE rowfence_prove", error);
}

static bool sync_sequences(struct session *session, struct error *error)
{
    if (!session->sequences_moved || session->in_block)
        return true;
    session->sequences_moved = false;
    /* The script may have made its own session read-only. */
    AUTO_CONNECTION PGconn *private = scratch_connect(session->copy->scratch, SCRATCH_COPY, error);
    return private && copy_sync_sequences(session->copy, private, error);
}

static bool try_statement(struct session *session, struct trial *trial, struct error *error)
{
    const struct statement *statement = trial->finding->statement;
    bool is_ordinary = statement->kind == STATEMENT_ORDINARY;
    bool is_setup = statement->kind == STATEMENT_SETTING || statement->kind == STATEMENT_PREPARED;
    /* Only what can write nothing ever runs outside a transaction. */
    if (is_ordinary || (is_setup && session->in_block)) {
        if (!run_protected(session, trial, error))
            return false;
    } else if (!run_on_both(session, trial, error) || !judge(trial, error)) {
        return false;
    }

    if (statement->kind == STATEMENT_BEGIN && !session->in_block) {
        if (!both_succeeded(trial))
            return roll_back(session, error);
        session->in_block = true;
        session->block_start = session->history.count;
    }
    if (both_succeeded(trial) && (session->in_block || is_setup))
        LIST_ADD(&session->arena, session->history, statement);
    return true;
}

static bool try_commit(struct session *session, struct finding *finding, struct error *error)
{
    AUTO_OUTCOME struct outcome got = {0};
    AUTO_OUTCOME struct outcome expected = {0};
    if (!outcome_run(&got, session->shared, CHECK_DEFERRED_SQL, NULL, error) ||
        !outcome_run(&expected, session->private, CHECK_DEFERRED_SQL, NULL, error))
        return false;
    if (!outcomes_match(&got, &expected))
        report_verdict(session->copy->report, finding, VERDICT_DIFFERENT,
                       "its deferred checks give %s, where the private copy's give %s",
                       outcome_failed(&got) ? got.message : "no error",
                       outcome_failed(&expected) ? expected.message : "no error");
    return true;
}

static bool play_end(struct session *session, struct finding *finding, struct error *error)
{
    static const struct statement begin = {.sql = "BEGIN", .kind = STATEMENT_BEGIN};
    bool chains = finding->statement->chains && session->in_block;
    report_verdict(session->copy->report, finding, VERDICT_SAME, "rolled back");
    bool commits = finding->statement->commits && session->in_block && !block_has_failed(session);
    if ((commits && !try_commit(session, finding, error)) || !end_block(session, error))
        return false;
    if (!chains)
        return true;
    session->in_block = true;
    session->block_start = session->history.count;
    LIST_ADD(&session->arena, session->history, &begin);
    return on_both(session, begin.sql, error);
}

static bool play_statement(struct session *session, struct finding *finding, struct error *error)
{
    if (finding->statement->worlds_only) {
        if (!finding->statement->was_in_worlds)
            report_verdict(session->copy->report, finding, VERDICT_INCONCLUSIVE,
                           "it could not be compared between the two worlds");
        return true;
    }
    if (finding->statement->kind == STATEMENT_END)
        return play_end(session, finding, error);
    struct trial trial = {.copy = session->copy,
                          .finding = finding,
                          .history = session->history,
                          .stale = session->stale};
    bool played = sync_sequences(session, error) && try_statement(session, &trial, error);
    outcome_free(&trial.got);
    outcome_free(&trial.expected);
    return played;
}

static bool play_all(struct session *session, const struct script *script, struct error *error)
{
    struct proof_report *report = session->copy->report;
    for (size_t i = 0; i < script->statements.count; i++) {
        const struct statement *statement = &script->statements.items[i];
        struct finding *finding = report_add(report, script, statement);
        report_progress(report, "[%zu/%zu] %s", report->findings.count, session->tally->total,
                        statement->sql);
        struct error cause;
        if (!play_statement(session, finding, &cause))
            return error_set(error, "%s:%d: %s", script->name,
                             statement->line ? statement->line : (int)i + 1, cause.message);
        if (statement->tells_worlds_apart && finding->verdict != VERDICT_DIFFERENT)
            report_verdict(report, finding, VERDICT_DIFFERENT, "%s", statement->tells_worlds_apart);
        if (!session->in_block)
            report_flush(report);
    }
    return end_block(session, error);
}

bool session_play(struct copy *copy, const struct subject *subject, const struct script *script,
                  struct tally *tally, struct error *error)
{
    AUTO_CONNECTION PGconn *shared = subject_connect(subject, PQdb(copy->source), error);
    AUTO_CONNECTION PGconn *private =
        shared ? scratch_connect(copy->scratch, SCRATCH_COPY, error) : NULL;
    struct session session = {.copy = copy,
                              .tally = tally,
                              .shared = shared,
                              .private = private,
                              .sequences_moved = true};
    bool played = private && play_all(&session, script, error);
    arena_free(&session.arena);
    return played;
}
