/*
 * Guarantees that what code leaves on a server connection never reaches the next client. Triggers,
 * listed functions, defaults, constraints and shared views all run code that rowfence has not read.
 *
 * It assumes that such code runs only in a statement that writes or is flagged (plan/template.h).
 * The connection is marked before the statement is sent, so an error, a rollback or a trigger that
 * waits for COMMIT changes nothing. It is reset only when another client gets it.
 *
 * DISCARD ALL is not enough. It leaves the random generator as it was, and a few results of
 *
 *     SELECT random()
 *
 * give away the generator's state: with it the next client's numbers, and afterwards how many that
 * client drew. Since every client that may have drawn is followed by a new seed, each one starts
 * from a state that no other has seen.
 */
#include <inttypes.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "proxy/session/settings/settings.h"

/*
 * What DISCARD ALL does, but for the settings, which settings_reset_connection() resets next, and
 * the prepared statements. The last client's isolation level could make the rest wait, so it goes
 * first.
 */
static const char reset_sql[] =
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0;"
    "CLOSE ALL; RESET SESSION AUTHORIZATION; RESET ROLE; UNLISTEN *; DISCARD TEMP;"
    "DISCARD SEQUENCES; SELECT pg_catalog.pg_advisory_unlock_all(), ";

void reset_note(struct backend *backend, uint32_t flags)
{
    if (flags & (STATEMENT_WRITES | STATEMENT_HIDES_DEFINITIONS))
        backend->used_sequences = true;
    if (flags & STATEMENT_LEAVES_STATE)
        backend->holds_state = true;
    if (flags & STATEMENT_SHUFFLES)
        backend->spoiled = true;
}

/* setseed() keeps 52 bits of a number up to 1, and 16 decimal places cover them. */
static void add_new_seed(struct buf *sql)
{
    uint64_t random;
    if (RAND_bytes((uint8_t *)&random, sizeof random) != 1)
        abort();
    buf_printf(sql, "pg_catalog.setseed('0.%016" PRIu64 "')", random % UINT64_C(10000000000000000));
}

void reset_for_session(struct settings *settings)
{
    struct reply_queue *queue = settings->queue;
    struct backend *backend = queue->backend;
    if (backend->last_session == queue->frontend->id)
        return;
    backend->last_session = queue->frontend->id;
    if (!backend->used_sequences && !backend->holds_state)
        return;

    AUTO_BUF struct buf sql = {0};
    buf_add_text(&sql, reset_sql);
    add_new_seed(&sql);
    /* Preparing everything again is too dear to follow every plain write. */
    if (backend->holds_state) {
        buf_add_text(&sql, "; DEALLOCATE ALL; DISCARD PLANS");
        backend_forget_statements(backend);
    }
    queue_own_query(queue, sql.data, RESETTING);
    queue->last->essential = true;
    backend->settings = (struct settings_digest){0};
    backend->staged_table = 0;
    backend->used_sequences = backend->holds_state = backend->in_doubt = false;
}

void reset_again(struct backend *backend)
{
    backend->settings = (struct settings_digest){0};
    backend->last_session = 0;
    backend->holds_state = true;
}
