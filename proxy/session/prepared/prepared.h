/* The client's prepared statements and portals, and their copies on the server. */
#pragma once

#include "proxy/session/prepared/confirm.h"

struct names {
    struct frontend *frontend;
    struct reply_queue *queue;
    struct settings *settings;
    struct map statements; /* of struct prepared */
    struct map portals;
    struct map cursors;        /* of struct declared_cursor; the server may have closed some */
    uint64_t settings_version; /* grows with each statement that may change a setting */
};

struct declared_cursor {
    struct statement_ref ref;
    uint64_t settings_version; /* when it was declared */
};

/* names.c */
struct prepared *prepared_find(const struct names *names, const char *name);
/* What an EXECUTE or DEALLOCATE names. */
struct prepared *prepared_named_by(const struct names *names, struct statement_ref ref);
struct portal *portal_find(const struct names *names, const char *name);
void names_forget_unnamed(struct names *names);
void names_set_statement(struct names *names, struct reply *reply, const char *name,
                         struct prepared *prepared);
void names_set_portal(struct names *names, struct reply *reply, const char *name,
                      struct portal *portal);
void names_clear_statements(struct names *names, struct reply *reply);

/* cursors.c */
void cursors_declare(struct names *names, struct reply *reply, struct statement_ref ref);
void cursors_close(struct names *names, struct reply *reply, const char *name);
void cursors_forget(struct names *names);
/* Call for each statement that is run. */
void cursors_note_effects(struct names *names, uint32_t flags);
/* Call before each FETCH or Execute, with its name and what portal_find() gave for that. */
MUST_CHECK bool cursors_resume(struct names *names, const char *name, const struct portal *portal,
                               struct refusal *refusal);

/* listing.c */
/* Appends the step that must precede a statement with these flags, if it reads either view. */
void listing_add(struct names *names, uint32_t flags, struct buf *sql);

/* replay.c */
/* Whether a statement may run from the server's copy, though the client did not prepare it. */
bool replay_covers(const struct reply_queue *queue, const struct template_statement *statement);
/* Whether the next message has to wait for the first reply. */
bool replay_is_full(const struct reply_queue *queue);
/* Call for each message that was taken. */
void replay_note(struct reply_queue *queue, const struct message *message, bool opened_transaction,
                 bool was_rejected);
/* For a first reply that failed on a stale statement. Returns whether it will be tried again. */
MUST_CHECK bool replay_batch(struct reply_queue *queue);

/* prepared.c */
NEVER_NULL struct prepared *prepared_new(struct frontend *frontend, const char *name,
                                         struct statement_ref ref, struct cursor types);
MUST_CHECK bool prepared_may_be_added(const struct names *names, const char *name,
                                      struct refusal *refusal);
bool prepared_is_missing(const char *name, struct refusal *refusal);
/* Rewrites it, and what it executes, again if need be. False while the rewriter works. */
MUST_CHECK bool prepared_refresh(struct names *names, struct prepared *prepared);
/* Sees that the server has it, and gives its number there. `announce` answers a Parse. */
MUST_CHECK bool prepared_send(struct names *names, struct prepared *prepared, bool announce,
                              uint64_t *number, struct refusal *refusal);
/* The same for a step with no result, in the client's encoding. 0 if it is not to be kept. */
uint64_t prepared_keep_step(struct settings *settings, struct statement_ref ref, const char *sql);
/* The same for the target of an EXECUTE, which must have a name there. */
MUST_CHECK bool prepared_send_target(struct names *names, struct prepared *target, uint64_t *number,
                                     struct refusal *refusal);
