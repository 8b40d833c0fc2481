/* What a session is made of. Nothing in this layer sends a message. */
#pragma once

#include "plan/render.h"
#include "proxy/rewriters/shape.h"
#include "proxy/session/objects/host.h"
#include "proxy/wire/pairs.h"
#include "proxy/wire/report.h"

/*
 * PREPARE is tried under this name and dropped again, so that its errors come when they should.
 * The statement is prepared for good where it is first executed.
 */
#define TRIAL_NAME "rowfence_trial"
#define NO_STATEMENT ((struct statement_ref){0})

enum {
    NAME_SIZE = 64 /* PostgreSQL cuts names to 63 bytes */
};

/* A client's text, in UTF-8, and its template. */
struct query_text {
    unsigned references;
    struct template *template;
    uint64_t generation;      /* the rewriter pool's */
    uint64_t epoch;           /* the session's */
    atomic_size_t *account;   /* where its size is counted */
    struct literals literals; /* these two are found when confirm.c needs them */
    uint64_t hash;
    size_t length;
    char sql[];
};

/* One statement of a text. An index past the last stands for the refusal, or the empty text. */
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
    int64_t made_us; /* since the Unix epoch */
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
    uint64_t settings_version; /* when it was bound */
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
    bool has_barrier; /* nothing can commit it before the proxy has seen it end */
    bool announced;   /* the log says that it was sent */
    int64_t started_us;
    int64_t rows, bytes; /* returned so far */
    int64_t count;       /* from a tag, or -1 */
    const char *tag;     /* to give in place of the server's */
    char ending;         /* the main step's last message, held back until the last step ends */
    char ending_tag[64];
    uint64_t lookup;         /* its checksum, if it is one */
    struct refusal *overrun; /* the limit that it went over */
};

enum waiting {
    WAITS_FOR_NOTHING,
    WAITS_FOR_TEMPLATE,
    WAITS_FOR_SCHEMA,
    WAITS_FOR_BACKEND
};

/* The client: who it is, how its text is read, and what its next message waits for. */
struct frontend {
    struct session_group *group;
    const struct session_host *host;
    void *context;
    struct stream *client;
    const struct claims *claims;
    struct limits limits;
    uint64_t id;
    atomic_size_t *memory;

    const struct encoding *encoding;
    char *search_path; /* NULL for the ruleset's */
    uint64_t epoch;    /* grows when something changes that templates depend on */
    uint64_t circumstances, circumstances_epoch; /* for confirm.c */
    int64_t paused_until_us;

    enum waiting waiting;
    struct query_text *own, *aside; /* that message's text, and the last other one that it needed */
    struct query_text *rewriting;   /* whichever of them the rewriter has */
    size_t checked_bytes; /* of the unread input, that came before the last check for new code */

    struct unlogged {
        bool any;       /* records are buffered that the client's output must wait for */
        size_t from;    /* where that output starts */
        bool committed; /* so it is too late to report a failure */
        unsigned batches;
    } unlogged;
};

static inline const struct rules *frontend_rules(const struct frontend *frontend)
{
    return frontend->host->rules(frontend->context);
}

static inline void frontend_cancel(const struct frontend *frontend)
{
    frontend->host->cancel(frontend->context);
}

static inline size_t name_length(const char *name)
{
    return strnlen(name, NAME_SIZE - 1);
}

/* objects.c */
NEVER_NULL struct refusal *refusal_copy(const struct refusal *refusal);
MUST_CHECK bool frontend_admit_memory(const struct frontend *frontend, size_t more,
                                      struct refusal *refusal);
struct prepared *prepared_retain(struct prepared *prepared);
void prepared_release(void *pointer);
void portal_release(void *pointer);
/* Those of its statement, and of what that executes. */
uint32_t portal_flags(const struct portal *portal);
void execution_free(struct execution *execution);
/* Call on asking for a check. If it fails, `checked_bytes` must return to 0. */
void frontend_await_check(struct frontend *frontend, enum waiting waiting);
/* Where the thread remembers that it saw a text with this checksum. */
uint64_t *frontend_recent_slot(struct frontend *frontend, uint64_t checksum);

/* query_text.c */
struct statement_ref ref_retain(struct statement_ref ref);
void query_text_release(struct query_text **slot);
void ref_release(struct statement_ref *ref);
/* An empty statement when there is none. */
NEVER_NULL const struct template_statement *ref_statement(struct statement_ref ref);
const struct template_step *ref_main_step(struct statement_ref ref);
/* With the comments around it. By itself it is the same one statement. */
struct cursor ref_text(struct statement_ref ref);
struct rewrite_request query_text_request(const struct frontend *frontend, const char *sql,
                                          size_t length);
struct template_values query_text_values(const struct frontend *frontend,
                                         const struct query_text *query, const char *prepared_name);
bool query_text_is_current(struct frontend *frontend, const struct query_text *query);
/* Puts a text that has no template yet into `slot`. */
struct query_text *query_text_hold(struct frontend *frontend, struct query_text **slot,
                                   const char *sql, size_t length);
/* Every template, cached or new, enters the session here. */
void query_text_take_template(struct frontend *frontend, struct template *template);
/* Gives `slot` the text and its template. NULL while the rewriter works. */
struct query_text *query_text_rewrite(struct frontend *frontend, struct query_text **slot,
                                      const char *sql, size_t length);
/* Into `aside`, so the result lasts until the next call, unless it is retained. */
struct query_text *query_text_rewrite_again(struct frontend *frontend, struct statement_ref ref);
/* Appends the text that stands for the statement itself, in UTF-8. */
MUST_CHECK bool ref_render_main(struct frontend *frontend, struct statement_ref ref,
                                uint64_t target, struct buf *out, struct refusal *refusal);

/* record.c */
void record_execution(struct frontend *frontend, const struct execution *execution,
                      enum audit_verdict verdict, const char *sqlstate, const char *reason);
/* A key that spans tenants tells that someone holds a value, so its violation is always noted. */
void record_key_violation(struct frontend *frontend, const struct execution *execution,
                          const struct wire_report *report);
void record_refusal(struct frontend *frontend, const struct execution *execution,
                    const struct refusal *refusal);
