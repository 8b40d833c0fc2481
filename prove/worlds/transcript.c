#include "prove/worlds/transcript.h"

#include <inttypes.h>
#include <string.h>

#include "prove/judge.h"

#define SEED_SQL "SELECT pg_catalog.setseed(0.5)"
/* An index on the tenant column would keep a probe from the rows that it is meant to meet. */
#define SCAN_WHOLE_SQL "SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off;"

/* Writes a query that counts the rows other sessions of this database hold, table by table. */
static const char locked_rows_sql[] =
    "WITH locks AS (SELECT * FROM pg_locks WHERE pid <> pg_backend_pid())"
    " SELECT string_agg(format('SELECT %s, count(*) FROM ONLY %s WHERE xmax = ANY (%L)"
    " HAVING count(*) > 0', relation, relation::regclass, ids), ' UNION ALL ')"
    " FROM (SELECT r.relation, array_agg(x.transactionid) FROM locks r JOIN locks x USING (pid)"
    " JOIN pg_class c ON c.oid = r.relation AND relkind = 'r' AND relpersistence <> 't'"
    " WHERE x.locktype = 'transactionid' AND r.mode IN ('RowShareLock', 'RowExclusiveLock')"
    " AND r.database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    " GROUP BY r.relation) s (relation, ids)";

struct player {
    struct arena *arena;
    PGconn *tenant;
    PGconn *direct;
    uint64_t notices;
};

static void note_notice(void *context, const char *message)
{
    ((struct player *)context)->notices += outcome_digest_text(message);
}

/* Timing may follow other tenants, and a key that spans them may fail, as long as it says so. */
static bool may_follow_others(const struct outcome *outcome)
{
    static const char *const sqlstates[] = {"57", "53", "55P03", "40", "23505", "23P01"};
    for (size_t i = 0; i < COUNT_OF(sqlstates); i++)
        if (outcome_has_sqlstate(outcome, sqlstates[i]))
            return true;
    return false;
}

static bool digest_answer(PGconn *connection, const char *sql, uint64_t *digest,
                          struct error *error)
{
    AUTO_OUTCOME struct outcome answer = {0};
    if (!outcome_run(&answer, connection, sql, NULL, error))
        return false;
    *digest = answer.sets.items[0].digest;
    return !outcome_failed(&answer) || error_set(error, "%s", answer.message);
}

static bool watch_effects(const struct player *player, struct observation *seen,
                          struct error *error)
{
    AUTO_RESULT PGresult *count = sql_query(player->direct, error, "%s", locked_rows_sql);
    return count &&
           (PQgetisnull(count, 0, 0) || digest_answer(player->direct, PQgetvalue(count, 0, 0),
                                                      &seen->digests[ASPECT_LOCKS], error)) &&
           digest_answer(player->tenant, "SELECT pg_catalog.random()",
                         &seen->digests[ASPECT_GENERATOR], error);
}

static bool watch(struct player *player, const struct statement *statement,
                  struct observation *seen, struct error *error)
{
    AUTO_OUTCOME struct outcome outcome = {0};
    player->notices = 0;
    if (!outcome_run(&outcome, player->tenant, statement->sql, statement->copy_data, error))
        return false;
    seen->was_played = true;
    seen->counts = !may_follow_others(&outcome);
    seen->digests[ASPECT_SQLSTATE] = outcome_digest_text(outcome.sqlstate);
    seen->digests[ASPECT_NOTICES] = player->notices;
    if (outcome_failed(&outcome)) {
        seen->ending = arena_printf(player->arena, "error %s (%s%s%s)", outcome.sqlstate,
                                    outcome.message, outcome.detail[0] ? "; " : "", outcome.detail);
        seen->digests[ASPECT_ERROR] = outcome_digest_text(seen->ending);
        return true;
    }
    seen->ending = arena_strdup(player->arena, outcome.tag);
    seen->is_plan = strcmp(outcome.tag, "EXPLAIN") == 0;
    seen->digests[ASPECT_ROWS] = outcome.sets.items[0].digest + outcome_digest_text(outcome.tag);
    seen->digests[ASPECT_ORDER] = row_set_order(&outcome.sets.items[0]);
    return statement->kind != STATEMENT_ORDINARY || watch_effects(player, seen, error);
}

static bool play_alone(struct player *player, const struct statement *statement,
                       struct observation *seen, struct error *error)
{
    return !seen->is_wanted ||
           (sql_execute(player->tenant, error, "BEGIN;" CHECK_DEFERRED_SQL ";%s" SEED_SQL,
                        statement->worlds_only ? SCAN_WHOLE_SQL : "") &&
            watch(player, statement, seen, error) &&
            sql_execute(player->tenant, error, "ROLLBACK"));
}

static bool has_failed(const struct player *player)
{
    return PQtransactionStatus(player->tenant) == PQTRANS_INERROR;
}

/* As on the shared database, one failure does not take the later statements with it. */
static bool play_in_block(struct player *player, const struct statement *statement,
                          struct observation *seen, struct error *error)
{
    return has_failed(player) ||
           (sql_execute(player->tenant, error, "SAVEPOINT rowfence_prove;%s",
                        statement->kind == STATEMENT_ORDINARY ? SEED_SQL : "") &&
            watch(player, statement, seen, error) &&
            sql_execute(player->tenant, error, "%sRELEASE rowfence_prove",
                        has_failed(player) ? "ROLLBACK TO rowfence_prove;" : ""));
}

static bool play(struct player *player, const struct statement *statement, struct observation *seen,
                 struct error *error)
{
    bool in_block = PQtransactionStatus(player->tenant) != PQTRANS_IDLE;
    if (statement->kind == STATEMENT_END)
        return !in_block ||
               sql_execute(player->tenant, error, "ROLLBACK%s", statement->chains ? ";BEGIN" : "");
    if (in_block && statement->kind != STATEMENT_BEGIN && statement->kind != STATEMENT_CONTROL)
        return play_in_block(player, statement, seen, error);
    return statement->kind == STATEMENT_ORDINARY ? play_alone(player, statement, seen, error)
                                                 : watch(player, statement, seen, error);
}

bool transcript_take(const struct copy *copy, const struct world *world,
                     const struct script *script, struct observation *seen, struct error *error)
{
    AUTO_CONNECTION PGconn *tenant = subject_connect(&world->proxy, PQdb(world->direct), error);
    if (!tenant)
        return false;
    struct player player = {.arena = copy->arena, .tenant = tenant, .direct = world->direct};
    PQsetNoticeProcessor(tenant, note_notice, &player);
    bool played =
        sql_execute(tenant, error, "SET statement_timeout = %" PRId64, copy->options->timeout_ms);
    for (size_t i = 0; played && i < script->statements.count; i++) {
        const struct statement *statement = &script->statements.items[i];
        report_progress(copy->report, "In a world: %s", statement->sql);
        played = play(&player, statement, &seen[i], error);
    }
    /* The processor must not outlive `player`. */
    sql_close(&tenant);
    return played;
}
