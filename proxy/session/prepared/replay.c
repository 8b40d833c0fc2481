/*
 * The proxy keeps statements prepared that the client never asked it to. When a migration changes
 * the columns of one, the server fails it, and such a client has no reason to expect that. If the
 * statement opened its transaction nothing has happened yet, so the batch is simply taken again.
 * Later in a transaction, a statement that a new column would change is not kept.
 */
#include "proxy/session/internal.h"

enum {
    MAX_REPLAY_BYTES = 64 * 1024
};

static bool uses_unasked_statement(const struct reply *reply)
{
    return (reply->request == WIRE_BIND || reply->request == WIRE_DESCRIBE) && reply->kept &&
           !(reply->prepared && reply->prepared->name[0]);
}

bool replay_covers(const struct session *session, const char *sql)
{
    if (session_is_between_transactions(session))
        return true;
    for (const char *star = sql; (star = strchr(star, '*')); star++) {
        if (star == sql || star[-1] != '(')
            return false;
    }
    return strncasecmp(sql + strspn(sql, "( \t\r\n"), "table", strlen("table")) != 0;
}

void replay_note(struct session *session, const struct message *message, bool opened_transaction)
{
    struct reply *first = session->first_reply;
    if (!first || !(opened_transaction ? uses_unasked_statement(first) : first->replay.length))
        return;
    if (session->rejection || session->skipping ||
        first->replay.length + message->length > MAX_REPLAY_BYTES)
        buf_free(&first->replay);
    else
        wire_message(&first->replay, message->type, message->body.next, message->length);
}

bool replay_batch(struct session *session)
{
    struct reply *failed = session->first_reply;
    if (!failed->replay.length || !session->syncs_owed || session->holding)
        return false;
    backend_forget_statement(session->backend, failed->kept);
    struct prepared *prepared = failed->prepared;
    if (prepared) {
        /* A client that was told the old columns gets the error, as it would from PostgreSQL. */
        prepared->check_shape = prepared->shape != 0;
        prepared->half_described = failed->request == WIRE_DESCRIBE;
    }
    stream_put_back(session->client, &failed->replay);
    (void)!queue_abandon_batch(session); /* no Sync is held back */
    session->first_reply->delivery = SWALLOWED;
    return true;
}
