/* Takes one statement from the client's text to the server, within the limits. */
#pragma once

#include "proxy/session/prepared/prepared.h"

struct executor {
    struct frontend *frontend;
    struct reply_queue *queue;
    struct settings *settings;
    struct names *names;
    bool batch_has_work; /* a statement of this batch could take long */
};

struct step {
    const struct template_step *origin; /* NULL for one that the proxy adds */
    enum step_role role;
    bool essential;
    bool counts_misses;
    size_t offset, length;
};

/* All that is sent for one statement, in the client's encoding. Each text ends in a NUL. */
struct steps {
    struct buf *text;
    uint64_t target; /* the number on the server of what an EXECUTE runs */
    struct step items[MAX_STEPS + 14];
    size_t count;
};

/* ready.c */
/* Rewrites a text as the client sent it. On DONE without a query text, it has been refused. */
enum outcome ready_text(struct reply_queue *queue, const char *text, struct query_text **query);
/* False while the message must wait. `target` is what an EXECUTE runs, and may be empty. */
MUST_CHECK bool schema_admits(struct frontend *frontend, struct statement_ref ref,
                              struct statement_ref target);
/* False while the rewriter or a check of the schema has yet to answer. */
MUST_CHECK bool ready_statement(struct names *names, struct statement_ref ref);
/* False until the session has a server connection that is reset and has its settings. */
MUST_CHECK bool ready_connection(struct settings *settings);

/* copy_from.c */
/* Whether the connection is known to have the staging table already. */
bool copy_has_staging(const struct backend *backend, oid table, uint64_t generation);
/* Call for each statement that is sent. */
void copy_note_statement(struct backend *backend, struct statement_ref ref);
/* Each appends one statement, and the first two may append none. */
void copy_add_create(struct backend *backend, const struct catalog *catalog,
                     const struct relation *table, uint64_t generation, struct buf *sql);
void copy_add_truncate(struct backend *backend, oid table, uint64_t generation, struct buf *sql);
void copy_add_delete(oid table, uint64_t generation, struct buf *sql);
/* Whether the connection must drop its staging tables before it waits in the pool. */
bool copy_leaves_too_much(const struct backend *backend);

/* limits.c */
/* How many bytes at the start of the server's input are rows that the execution may return. */
size_t limits_admit_rows(struct reply_queue *queue, struct execution *execution);
void limits_check_count(struct frontend *frontend, struct execution *execution);
void limits_add_count_start(struct buf *sql);
void limits_add_count_check(const struct frontend *frontend, struct buf *sql);
bool limits_recognize_error(const struct frontend *frontend, const char *message,
                            struct refusal *refusal);
/* Whether the error with which the server has cancelled a statement is owed to its limit. */
bool limits_caused_cancel(const struct settings *settings, const char *message);
void limits_explain_timeout(const struct frontend *frontend, struct refusal *refusal);
void limits_check_time(struct reply_queue *queue);

/* execution.c */
void execution_note_effects(struct settings *settings, const struct template_statement *statement,
                            uint32_t flags);
bool execution_needs_barrier(const struct frontend *frontend,
                             const struct template_statement *statement, uint32_t flags);
/* Checks the statement, gives its steps, and logs a write. A portal has its main step bound. */
MUST_CHECK struct execution *execution_begin(struct names *names, struct statement_ref ref,
                                             struct portal *portal, struct steps *steps,
                                             struct refusal *refusal);
/* Queues the reply to one step, whose request the caller sends. */
NEVER_NULL struct reply *execution_expect(struct executor *executor, struct execution *execution,
                                          const struct steps *steps, size_t index);
/* Sends the steps by the extended protocol. `execute` is the client's own message, if any. */
void execution_send(struct executor *executor, struct execution *execution,
                    const struct steps *steps, const struct message *execute);
