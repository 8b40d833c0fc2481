/*
 * The reply queue. Guarantees that each answer of the server is matched with the request that it
 * answers, so that what the proxy asked for itself never reaches the client. It assumes that
 * whoever writes a request to queue_outbox() calls queue_expect() for it before writing the next.
 *
 * Counting messages is not enough. When the Bind fails in
 *
 *     Parse, Bind, Execute, Parse, Sync
 *
 * the server answers neither the Execute nor the second Parse, so what they changed is undone.
 *
 * To ask the server something unseen, queue it as SWALLOWED. To act on its answer before any later
 * request is sent, raise a barrier on its reply.
 */
#pragma once

#include "proxy/session/objects/objects.h"

#define FAILING_SQL "SELECT 'refused by rowfence'::pg_catalog.int4"

/* Whether a client's message was dealt with, or must be offered again when something changes. */
enum outcome {
    DONE,
    AGAIN,
};

enum delivery {
    RELAYED,
    SWALLOWED,        /* all but an error */
    INVENTED,         /* the server was not asked */
    COLUMNS,          /* a Describe made for a Query: relays a RowDescription only */
    COUNTED,          /* swallowed, but its count goes into the execution's tag */
    COMPARED,         /* a Describe that must give the statement's known shape */
    PROBING,          /* the proxy asks what a statement means, and the client gets only an error */
    RESETTING,        /* the proxy's own Query, to make a connection fit for the session */
    READING_SETTINGS, /* the proxy's own Query, to learn what the session changed */
};

/* An answer that is owed. They arrive in the order of the requests. */
struct reply {
    struct reply *next;
    char request; /* its message's type; a Query is an Execute for each step, and a Sync */
    enum delivery delivery;
    bool is_barrier;     /* what follows is held back until this is complete */
    bool essential;      /* unless it completes, the connection is not as recorded */
    bool ends_execution; /* and so owns it */
    struct execution *execution;
    struct statement_ref ref;         /* for the log, when there is no execution */
    const struct template_step *step; /* for positions */
    size_t characters_before;         /* of earlier steps in the same Query */
    struct prepared *prepared;
    uint64_t kept;           /* the number of the server's statement that it uses */
    bool keeps;              /* or makes */
    struct refusal *refusal; /* the request is meant to fail, and this is to be reported */
    struct probe *probe;     /* that it answers, with */
    struct buf answer;       /* what the server has said so far */
    uint64_t verdict_key;    /* the circumstances in which it was asked */
    uint64_t outdated_rules; /* their generation, while the probe waits for the next; else 0 */
    bool claims_code;        /* when the probe was sent, its statement had STATEMENT_LEAVES_STATE */
    bool counts_misses;      /* it answers deferral_end_sql */
    bool replaces_unnamed;
    bool saves_sequences;
    bool logged;            /* already */
    bool interrupted;       /* the proxy's own Query was cancelled */
    struct change *changes; /* made in the hope of success, and undone otherwise */
    struct buf replay;      /* the client's messages from this one on, if it may be tried again */
};

struct reply_queue {
    struct frontend *frontend;
    struct backend *backend;
    struct reply *first, *last;
    size_t count;
    unsigned syncs_owed;
    struct buf held; /* for the server, behind a barrier */
    size_t released; /* of `held` */
    bool holding;
    bool unflushed; /* the server may be sitting on replies */

    enum transaction_status status; /* as of the last batch */
    bool batch_open;                /* the server has been sent part of a batch */
    bool batch_has_run;             /* and a statement of it */
    bool skipping;                  /* after an error, until Sync */
    bool copying_in;
    bool ended;
    size_t passing; /* what is left of the rows that are being passed on */
    bool passing_is_dropped;

    int64_t clock_us;     /* when the running statement, or the idleness, began */
    int64_t timed_out_us; /* when it passed its limit, or 0 */
    unsigned cancels_sent;
};

static inline bool reply_is_own_query(const struct reply *reply)
{
    return reply->delivery == RESETTING || reply->delivery == READING_SETTINGS;
}

/* undo.c */
/* Changes a name, unless `reply` fails to complete. A NULL value removes it. */
void undo_set(struct reply *reply, struct map *map, void (*release)(void *), const char *name,
              void *value);
void undo_settle(struct reply *reply, bool completed);

/* queue.c */
bool queue_between_transactions(const struct reply_queue *queue);
bool queue_is_idle(const struct reply_queue *queue);
void queue_restart_clock(struct reply_queue *queue);
NEVER_NULL struct buf *queue_outbox(struct reply_queue *queue);
NEVER_NULL struct reply *queue_expect(struct reply_queue *queue, char request,
                                      enum delivery delivery);
/* `types` may be empty. The text is in the client's encoding. */
NEVER_NULL struct reply *queue_parse(struct reply_queue *queue, const char *name, const char *sql,
                                     struct cursor types, enum delivery delivery);
NEVER_NULL struct reply *queue_target(struct reply_queue *queue, char type, char kind,
                                      const char *name, enum delivery delivery);
void queue_close_portal(struct reply_queue *queue);
/* Puts a text into the proxy's own portal. */
void queue_bind_portal(struct reply_queue *queue, const char *sql, struct statement_ref ref,
                       const struct template_step *step);
/* The caller queues the Execute's reply, and closes the portal. */
void queue_run_portal(struct reply_queue *queue, bool describe);
/* All three, for a statement whose result no one gets. Returns the reply to its Execute. */
struct reply *queue_hidden_statement(struct reply_queue *queue, const char *sql,
                                     struct statement_ref ref);
void queue_own_query(struct reply_queue *queue, const char *sql, enum delivery delivery);
void queue_failure(struct reply_queue *queue, const struct refusal *refusal,
                   struct statement_ref ref);
void queue_flush(struct reply_queue *queue);
void queue_end_copy(struct reply_queue *queue, char type, struct cursor body);
void queue_raise_barrier(struct reply_queue *queue, struct reply *reply);
void queue_lift_barrier(struct reply_queue *queue);
/* Removes the first reply. */
void queue_finish(struct reply_queue *queue, bool completed);
/*
 * Gives up on every reply before the Sync, and on what is held back. Returns whether that included
 * the Sync, which the caller must then send anew.
 */
MUST_CHECK bool queue_abandon_batch(struct reply_queue *queue);
void queue_attach(struct reply_queue *queue, struct backend *backend);

/* batch.c */
void batch_abandon_replies(struct reply_queue *queue, const char *sqlstate, const char *reason);
void batch_end_session(struct reply_queue *queue, const struct refusal *reason);
PRINTF_LIKE(2, 3) void batch_violation(struct reply_queue *queue, const char *format, ...);
void batch_send_ready(struct reply_queue *queue);
void batch_send_refusal(struct frontend *frontend, const struct refusal *refusal,
                        const struct query_text *query);
/* Fails the transaction as a server error would, and skips to Sync. `ref` may be empty. */
enum outcome batch_refuse(struct reply_queue *queue, const struct refusal *refusal,
                          struct statement_ref ref);
enum outcome batch_refuse_malformed(struct reply_queue *queue);
void batch_sync(struct reply_queue *queue);
void batch_invent_replies(struct reply_queue *queue);
