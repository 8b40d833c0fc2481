/* What the files of a session share. */
#pragma once

#include "plan/render.h"
#include "proxy/session/driver/session.h"
#include "proxy/session/handlers/keys.h"
#include "proxy/wire/pairs.h"
#include "proxy/wire/report.h"

enum {
    NAME_SIZE = 64 /* PostgreSQL cuts names to 63 bytes */
};

/* Whether a client's message was dealt with, or must be offered again when something changes. */
enum outcome {
    DONE,
    AGAIN,
};

/* A client's text, in UTF-8, and its template. */
struct query_text {
    unsigned references;
    struct template *template;
    uint64_t generation;    /* the rewriter pool's */
    uint64_t epoch;         /* the session's */
    atomic_size_t *account; /* where its size is counted */
    size_t length;
    char sql[];
};

/* One statement of a query text. An index past the last stands for the refusal, or the empty text.
 */
struct statement_ref {
    struct query_text *query;
    size_t index;
};

/* A statement that the client prepared, by Parse or by PREPARE. */
struct prepared {
    unsigned references;
    uint64_t id;
    char name[NAME_SIZE];
    struct statement_ref ref;
    bool by_sql;
    bool shareable;      /* the server's copy may serve other statements with the same text */
    bool repeated;       /* unnamed, but seen before */
    uint64_t shape;      /* a checksum of the columns that the client was told of, or 0 */
    bool check_shape;    /* it was rewritten again since */
    bool half_described; /* the client has its parameters' types, and waits for its columns */
    uint64_t target;     /* the server's number for what an EXECUTE in `text` names */
    struct buf text;     /* for the server, in UTF-8; empty until first needed */
    size_t types_size;   /* the end of the client's Parse: a count, and the parameters' types */
    char types[];
};

struct portal {
    unsigned references;
    struct prepared *prepared;
    struct statement_ref ref;    /* as it was when bound */
    struct statement_ref target; /* what an EXECUTE runs */
    uint64_t target_number;
    bool started;
    int64_t rows, bytes; /* returned so far */
    struct buf bind;     /* its formats and values, when they are logged */
    atomic_size_t *account;
};

/* One run of a client's statement, from sending to its audit record. */
struct execution {
    struct statement_ref ref;
    struct statement_ref target;
    struct portal *portal;
    uint32_t flags;
    bool gated;     /* nothing can commit it before the proxy has seen it end */
    bool announced; /* the log says that it was sent */
    int64_t started_us;
    int64_t rows, bytes; /* returned so far */
    int64_t count;       /* from a tag, or -1 */
    const char *tag;     /* to give in place of the server's */
    char ending;         /* the main step's last message, held back until the last step ends */
    char ending_tag[64];
    uint64_t lookup;         /* its checksum, if it is one */
    struct refusal *overrun; /* the limit that it went over */
};

enum delivery {
    RELAYED,
    SWALLOWED,        /* all but an error */
    INVENTED,         /* the server was not asked */
    COLUMNS,          /* a Describe made for a Query: relays a RowDescription only */
    COUNTED,          /* swallowed, but its count goes into the execution's tag */
    COMPARED,         /* a Describe that must give the statement's known shape */
    RESETTING,        /* the proxy's own Query, to make a connection fit for the session */
    READING_SETTINGS, /* the proxy's own Query, to learn what the session changed */
};

/* An answer that is owed. They arrive in the order of the requests. */
struct reply {
    struct reply *next;
    char request; /* its message's type; a Query is an Execute for each step, and a Sync */
    enum delivery delivery;
    bool gate;           /* what follows is held back until this is complete */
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
    bool replaces_unnamed;
    bool logged;            /* already */
    bool interrupted;       /* the proxy's own Query was cancelled */
    struct change *changes; /* made in the hope of success, and undone otherwise */
    struct buf replay;      /* the client's messages from this one on, if it may be tried again */
};

struct settings {
    struct buf startup;  /* pairs, all of them: as the client asked when it connected */
    struct buf changes;  /* as it has set them since */
    struct buf defaults; /* what RESET returns to */
    struct buf current;
    struct buf reported;
    struct buf custom; /* the names, unknown to pg_settings, that it has set */
    struct settings_digest digest;
    char *search_path;  /* NULL for the ruleset's */
    char *lasting_path; /* what a commit would leave, while there are marks */
    struct path_mark *path_marks;
    uint64_t generation;
    bool stale;            /* the limits have changed */
    bool touched;          /* in this transaction, so the server's may differ from `current` */
    bool encoding_touched; /* likewise */
    bool changed;          /* beyond the transaction */
};

struct session {
    struct session_group *group;
    const struct session_host *host;
    void *context;
    struct stream *client;
    const struct claims *claims;
    struct limits limits;
    uint64_t id;
    uint64_t cancel_key;

    struct settings settings;
    const struct encoding *encoding;
    uint64_t parameters_checksum; /* of those that the client was told */
    uint64_t epoch;               /* grows when something changes that templates depend on */

    struct map statements; /* of struct prepared */
    struct map portals;
    atomic_size_t *memory;
    /* For the message that waits: its own text, and the last other one that it needed.
     */
    struct query_text *planned, *aside;
    struct query_text *rewriting; /* whichever of them the rewriter pool has */
    struct refusal *rejection;
    enum {
        WAITS_FOR_NOTHING,
        WAITS_FOR_TEMPLATE,
        WAITS_FOR_SCHEMA,
        WAITS_FOR_BACKEND
    } waiting;
    size_t checked_bytes; /* of the unread input, that came before the last check for new code */

    struct backend *backend;
    struct reply *first_reply, *last_reply;
    size_t reply_count;
    unsigned syncs_owed;
    struct buf held; /* for the server, behind a gate */
    bool holding;
    bool unflushed; /* the server may be sitting on replies */

    enum transaction_status status; /* as of the last batch */
    bool greeted, ended;
    bool batch_open;     /* the server has been sent part of a batch */
    bool batch_has_run;  /* and a statement of it */
    bool batch_has_work; /* which could take long */
    bool batch_finished; /* and the connection has not yet been offered back */
    bool skipping;       /* after an error, until Sync */
    bool copying_in;
    bool holds_cursor, cursors_changed;
    unsigned interruptions; /* of the proxy's own queries, in a row */

    size_t reserved; /* in `memory`, for the long message that is arriving */
    size_t incoming; /* what is left of a client's message that is not kept whole */
    bool incoming_is_copied;
    size_t passing; /* and of the server's rows */
    bool passing_is_dropped;

    int64_t clock_us;     /* when the running statement, or the idleness, began */
    int64_t timed_out_us; /* when it passed its limit, or 0 */
    unsigned cancels_sent;

    struct unlogged {
        bool any;       /* records are buffered that the client's output must wait for */
        size_t from;    /* where that output starts */
        bool committed; /* so it is too late to report a failure */
        unsigned batches;
    } unlogged;
};

/* session.c */
/* False while the message must wait. */
MUST_CHECK bool session_has_backend(struct session *session);
bool session_is_between_transactions(const struct session *session);
void session_sync(struct session *session);
/* Fails the transaction as a server error would, and skips to Sync. `ref` may be empty. */
enum outcome session_refuse(struct session *session, const struct refusal *refusal,
                            struct statement_ref ref);
PRINTF_LIKE(2, 3) void session_violation(struct session *session, const char *format, ...);
void session_send_ready(struct session *session);
void session_send_refusal(struct session *session, const struct refusal *refusal,
                          const struct query_text *query);
NEVER_NULL struct refusal *refusal_copy(const struct refusal *refusal);

/* dispatch.c */
/* Takes what it can of the client's next message. Returns whether anything happened. */
bool dispatch_next(struct session *session);
void dispatch_end_copy(struct session *session, char type, struct cursor body);
void dispatch_forget_message(struct session *session);

/* query.c and extended.c: one function for each of the client's messages */
enum outcome take_query(struct session *session, struct cursor body);
enum outcome take_parse(struct session *session, struct cursor body);
enum outcome take_bind(struct session *session, struct cursor body);
enum outcome take_describe(struct session *session, struct cursor body);
enum outcome take_execute(struct session *session, struct cursor body);
enum outcome take_close(struct session *session, struct cursor body);
enum outcome take_malformed(struct session *session);

/* lookup.c */
struct lookup {
    uint64_t checksum;        /* of its shape, or 0 when the Query is no lookup */
    struct query_text *query; /* with $n for its keys, when it is to run prepared */
    struct buf *shape;
    struct keys keys;
};

enum outcome lookup_consider(struct session *session, const struct query_text *query,
                             struct lookup *lookup);
void lookup_send(struct session *session, struct query_text *query, const struct lookup *lookup);
void lookup_note_success(struct session *session, uint64_t checksum);

/* replay.c */
/* Whether a statement may run from the server's copy, though the client did not prepare it. */
bool replay_covers(const struct session *session, const char *sql);
/* Call for each message that was taken. */
void replay_note(struct session *session, const struct message *message, bool opened_transaction);
/* For a first reply that failed on a stale statement. Returns whether it will be tried again. */
MUST_CHECK bool replay_batch(struct session *session);

/* query text.c */
struct statement_ref ref_retain(struct statement_ref ref);
void ref_release(struct statement_ref *ref);
/* An empty statement when there is none. */
NEVER_NULL const struct template_statement *ref_statement(struct statement_ref ref);
const struct template_step *ref_main_step(struct statement_ref ref);
/* With the comments around it. By itself it is the same one statement. */
struct cursor ref_text(struct statement_ref ref);
struct rewrite_request query_text_request(const struct session *session, const char *sql,
                                          size_t length);
/* Rewrites a text as the client sent it. On DONE without a query text, it has been refused. */
enum outcome query_text_from_client(struct session *session, const char *text,
                                    struct query_text **query);
/* NULL while the rewriter pool works. The query text lasts until the next call, unless it is
 * retained. */
struct query_text *query_text_rewrite_aside(struct session *session, const char *sql,
                                            size_t length);
struct query_text *query_text_rewrite_again(struct session *session, struct statement_ref ref);
bool query_text_is_current(struct session *session, const struct query_text *query);
struct template_values query_text_values(const struct session *session,
                                         const struct query_text *query, const char *prepared_name);
/* Appends UTF-8 text in the encoding that the server will read it in. */
MUST_CHECK bool query_text_encode(const struct session *session, const char *sql, size_t length,
                                  struct buf *out, struct refusal *refusal);

/* prepared.c */
NEVER_NULL struct prepared *prepared_new(struct session *session, const char *name,
                                         struct statement_ref ref, struct cursor types);
struct prepared *prepared_retain(struct prepared *prepared);
void prepared_release(void *pointer);
struct prepared *prepared_find(const struct session *session, const char *name);
/* What an EXECUTE or DEALLOCATE names. */
struct prepared *prepared_named_by(const struct session *session, struct statement_ref ref);
MUST_CHECK bool prepared_may_be_added(const struct session *session, const char *name,
                                      struct refusal *refusal);
bool prepared_is_missing(const char *name, struct refusal *refusal);
/* Rewrites it, and what it executes, again if need be. False while the rewriter pool works. */
MUST_CHECK bool prepared_refresh(struct session *session, struct prepared *prepared);
/* Sees that the server has it, and gives its number there. `announce` answers a Parse. */
MUST_CHECK bool prepared_send(struct session *session, struct prepared *prepared, bool announce,
                              uint64_t *number, struct refusal *refusal);
/* The same for the target of an EXECUTE, which must have a name there. */
MUST_CHECK bool prepared_send_target(struct session *session, struct prepared *target,
                                     uint64_t *number, struct refusal *refusal);

/* names.c: each change is undone unless `reply` completes. A NULL value removes the name. */
void portal_release(void *pointer);
struct portal *portal_find(const struct session *session, const char *name);
size_t name_length(const char *name);
void names_set_statement(struct session *session, struct reply *reply, const char *name,
                         struct prepared *prepared);
void names_set_portal(struct session *session, struct reply *reply, const char *name,
                      struct portal *portal);
void names_clear_statements(struct session *session, struct reply *reply);
void names_forget_unnamed(struct session *session);
void names_settle(struct reply *reply, bool completed);

/* call.c */
/*
 * PREPARE is tried under this name and dropped again, so that its errors come when they should.
 * The statement is prepared for good where it is first executed.
 */
#define TRIAL_NAME "rowfence_trial"
#define FAILING_SQL "SELECT 'refused by rowfence'::pg_catalog.int4"

struct step {
    const struct template_step *planned; /* NULL for one that the proxy adds */
    enum step_role role;
    bool essential;
    size_t offset, length;
};

/* All that is sent for one statement, in the client's encoding. Each text ends in a NUL. */
struct steps {
    struct buf *text;
    uint64_t target; /* the number on the server of what an EXECUTE runs */
    struct step items[MAX_STEPS + 6];
    size_t count;
};

/* Appends the text that stands for the statement itself, in UTF-8. */
MUST_CHECK bool execution_render_main(struct session *session, struct statement_ref ref,
                                      uint64_t target, struct buf *out, struct refusal *refusal);
/* Checks the statement, gives its steps, and logs a write. With a portal, the main step is bound.
 */
MUST_CHECK struct execution *execution_begin(struct session *session, struct statement_ref ref,
                                             struct portal *portal, struct steps *steps,
                                             struct refusal *refusal);
/* Queues the reply to one step, whose request the caller sends. */
NEVER_NULL struct reply *execution_expect(struct session *session, struct execution *execution,
                                          const struct steps *steps, size_t index);
/* Sends the steps by the extended protocol. `execute` is the client's own message, if any. */
void execution_send(struct session *session, struct execution *execution, const struct steps *steps,
                    const struct message *execute);
void execution_note_effects(struct session *session, const struct template_statement *statement,
                            uint32_t flags);
bool execution_needs_gate(const struct session *session, const struct template_statement *statement,
                          uint32_t flags);
void execution_free(struct execution *execution);

/* requests.c */
NEVER_NULL struct buf *queue_outbox(struct session *session);
NEVER_NULL struct reply *queue_expect(struct session *session, char request,
                                      enum delivery delivery);
/* `types` may be empty. The text is in the client's encoding. */
NEVER_NULL struct reply *queue_parse(struct session *session, const char *name, const char *sql,
                                     struct cursor types, enum delivery delivery);
NEVER_NULL struct reply *queue_target(struct session *session, char type, char kind,
                                      const char *name, enum delivery delivery);
/* Binds the proxy's own portal to a text; the caller queues the Execute's reply in between. */
void queue_open_portal(struct session *session, const char *sql, struct statement_ref ref,
                       const struct template_step *step, bool describe);
void queue_run_portal(struct session *session);
void queue_close_portal(struct session *session);
void queue_own_query(struct session *session, const char *sql, enum delivery delivery);
void queue_failure(struct session *session, const struct refusal *refusal,
                   struct statement_ref ref);
void queue_flush(struct session *session);
void queue_close_gate(struct session *session, struct reply *reply);
void queue_open_gate(struct session *session);
/* Removes the first reply. */
void queue_finish(struct session *session, bool completed);
/*
 * Gives up on every reply before the Sync, and on what is held back. Returns whether that included
 * the Sync, which the caller must then send anew.
 */
MUST_CHECK bool queue_abandon_batch(struct session *session);

/* replies.c and errors.c */
void replies_take(struct session *session);
void replies_invent(struct session *session);
void errors_take(struct session *session, const struct message *message);

/* limits.c */
/* How many of the bytes at the start of the server's input are rows that the execution may return.
 */
size_t limits_admit_rows(struct session *session, struct execution *execution);
void limits_check_count(struct session *session, struct execution *execution);
void limits_explain_timeout(const struct session *session, struct refusal *refusal);
void limits_add_count_start(struct buf *sql);
void limits_add_count_check(const struct session *session, struct buf *sql);
bool limits_recognize_error(const struct session *session, const char *message,
                            struct refusal *refusal);
MUST_CHECK bool limits_admit_memory(const struct session *session, size_t more,
                                    struct refusal *refusal);
void limits_restart_clock(struct session *session);

/* settings.c */
MUST_CHECK bool settings_compute(struct session *session, struct refusal *refusal);
/* Between transactions: follows a change of the policy or the limits. */
void settings_refresh(struct session *session);
void settings_note_statement(struct session *session, const struct template_statement *statement);
/* After such a statement, restore the signature of `harden --rls` by the extended protocol. */
bool settings_lose_signature(const struct session *session,
                             const struct template_statement *statement);
void settings_restore_signature(struct session *session);
/* Appends the SQL that must follow a RESET or DISCARD ALL, if any. */
void settings_add_restore(const struct session *session, const struct template_statement *statement,
                          struct buf *sql);
/* Returns whether it had to send anything. */
bool settings_reset_connection(struct session *session);
void settings_read(struct session *session);
void settings_take_row(struct session *session, struct cursor row);
void settings_finish_reading(struct session *session);
void settings_announce_one(struct session *session, const char *name, const char *value);
void settings_announce(struct session *session, const struct buf *parameters);
/* Ends the session if the server would now read text otherwise than the parser. */
void settings_follow_parameters(struct session *session);
void settings_free(struct settings *settings);

/* schema.c */
/* False while the message must wait. `target` is what an EXECUTE runs, and may be empty. */
MUST_CHECK bool schema_admits(struct session *session, struct statement_ref ref,
                              struct statement_ref target);
MUST_CHECK bool schema_admits_ref(struct session *session, struct statement_ref ref);
/* Call on asking for a check. If it fails, `checked_bytes` must return to 0. */
void schema_note_check(struct session *session);

/* reset.c */
/* Before the server gets a statement with these flags. */
void reset_note(struct backend *backend, uint32_t flags);
/* Between transactions, and before settings_reset_connection(): clears what another session has
 * left. */
void reset_for_session(struct session *session);
/* For a connection whose reset or settings were interrupted. */
void reset_again(struct backend *backend);

/* pin.c */
void pin_note(struct backend *backend, const struct template_statement *statement, uint32_t flags);
bool pin_is_due(const struct session *session, const struct template_statement *statement);
/* Appends the pin, which the caller must send next. */
void pin_add(struct session *session, struct buf *sql);
/* Sends it by the extended protocol, if it is due. */
void pin_send(struct session *session, struct statement_ref ref);
void pin_end_transaction(struct backend *backend);

/* censor.c */
/* Takes out what the client may not learn. False when it is to get nothing of a notice. */
MUST_CHECK bool censor_report(const struct session *session, char type, struct wire_report *report);

/* path.c */
const char *path_in_effect(const struct session *session);
void path_use(struct session *session, const char *path);
void path_change(struct session *session, const char *path, bool local);
void path_note_statement(struct session *session, const struct template_statement *statement);
/* Returns to the path that the last reading of the settings found. Another follows if it may have
 * changed. */
void path_end_transaction(struct session *session);
void path_forget(struct settings *settings);

/* record.c */
void record_execution(struct session *session, const struct execution *execution,
                      enum audit_verdict verdict, const char *sqlstate, const char *reason);
/* A key that spans tenants tells that someone holds a value, so its violation is always noted. */
void record_key_violation(struct session *session, const struct execution *execution,
                          const struct wire_report *report);
void record_refusal(struct session *session, const struct execution *execution,
                    const struct refusal *refusal);
