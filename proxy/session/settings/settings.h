/* Keeps the state of the server connection as the session believes it to be. */
#pragma once

#include "proxy/session/queue/queue.h"

/* The foreign keys that wait for the end of this transaction. */
struct deferral {
    enum transaction_status status; /* once all that has been sent has succeeded */
    struct buf modes;               /* pairs, as SET CONSTRAINTS gave them; "" stands for ALL */
    bool modes_are_unsure;          /* the server's may differ from these */
    struct buf checks;              /* pairs, with the SQL for each key that has been let wait */
    size_t possible_misses;         /* writes that are not known to have found every parent */
    bool is_checked;
    bool ends_with_batch; /* a COMMIT is on its way, so a failure must roll back too */
};

/* What currval() and lastval() give. */
struct sequences {
    struct frontend *frontend;
    struct buf saved; /* as in SEQUENCE_VALUES_SETTING; empty if there never were any */
    uint64_t ticket;  /* shared with the connection that has newer values; or 0 */
    struct map drawn; /* the oids of the sequences that those may be of */
    struct map ever_drawn;
    bool is_being_saved;   /* by the session that has that connection now */
    uint64_t saves_ticket; /* of the session for which this one is doing so */
};

struct settings {
    struct frontend *frontend;
    struct reply_queue *queue;
    struct buf startup;  /* pairs, all of them: as the client asked when it connected */
    struct buf changes;  /* as it has set them since */
    struct buf defaults; /* what RESET returns to */
    struct buf current;
    struct buf reported;
    struct buf custom; /* the names, unknown to pg_settings, that it has set */
    struct settings_digest digest;
    char *lasting_path; /* what a commit would leave, while there are marks */
    struct path_mark *path_marks;
    bool path_is_guessed; /* until the transaction ends, the server may have another */
    uint64_t generation;
    bool stale;            /* the limits have changed */
    bool touched;          /* in this transaction, so the server's may differ from `current` */
    bool encoding_touched; /* likewise */
    bool changed;          /* beyond the transaction */
    uint64_t parameters_checksum; /* of those that the client was told */
    bool holds_cursor, cursors_changed;
    bool timeout_is_limit; /* `current` has the limit as its statement_timeout */
    struct deferral deferral;
    struct sequences sequences;
};

/* deferral.c */
/* Between transactions. */
void deferral_reset(struct deferral *deferral);
void deferral_note_statement(struct deferral *deferral, const struct template_statement *statement);
/*
 * Returns whether any of a write's keys may wait. If so, `constraints`, unless it stays empty, and
 * `grant` must be sent before the write, and `deferral_end_sql` after it.
 */
MUST_CHECK bool deferral_grant(struct settings *settings, const char *labels, uint32_t flags,
                               struct buf *constraints, struct buf *grant);
extern const char deferral_end_sql[];
bool deferral_is_pending(const struct deferral *deferral);
/* Gives the check that the caller must send before it runs the statement, if one is due. */
void deferral_add_check(struct settings *settings, const struct template_statement *statement,
                        uint32_t flags, struct buf *sql);
/* Sends it ahead of a Parse or a Bind, since planning a statement can already run its code. */
MUST_CHECK bool deferral_send_check(struct settings *settings, struct statement_ref ref,
                                    struct refusal *refusal);

/* path.c */
void path_use(struct frontend *frontend, const char *path);
const char *path_in_effect(const struct frontend *frontend);
void path_forget(struct settings *settings);
void path_change(struct settings *settings, const char *path, bool local);
void path_note_statement(struct settings *settings, const struct template_statement *statement);
/* Returns to the path that the last reading of the settings found. Another follows if it may have
 * changed. */
void path_end_transaction(struct settings *settings);

/* index_scans.c: these go around whatever plans a statement with STATEMENT_NO_INDEX_SCANS. */
void index_scans_disable(struct reply_queue *queue, struct statement_ref ref);
void index_scans_restore(struct reply_queue *queue, struct statement_ref ref);

/* pin.c */
void pin_note(struct backend *backend, const struct template_statement *statement, uint32_t flags);
bool pin_is_due(const struct reply_queue *queue, const struct template_statement *statement);
/* Appends the pin, which the caller must send next. */
void pin_add(struct settings *settings, struct buf *sql);
/* Sends it by the extended protocol, if it is due. */
void pin_send(struct settings *settings, struct statement_ref ref);
void pin_end_transaction(struct backend *backend);

/* reset.c */
/* Before the server gets a statement with these flags. */
void reset_note(struct backend *backend, uint32_t flags);
/* Between transactions, and before settings_reset_connection(): clears what another session has
 * left. */
void reset_for_session(struct settings *settings);
/* For a connection whose reset or settings were interrupted. */
void reset_again(struct backend *backend);

/* sequences.c */
void sequences_free(struct settings *settings);
/* Before the server runs it. */
void sequences_note_statement(struct settings *settings,
                              const struct template_statement *statement);
/* Appends the step, if any, that must precede a statement with STATEMENT_READS_SEQUENCES. */
void sequences_add_values(const struct settings *settings, struct buf *sql);
/*
 * As soon as the session has a connection: saves the values that its last session has left on it.
 * False while the session's own are being saved elsewhere.
 */
MUST_CHECK bool sequences_take_connection(struct settings *settings);
void sequences_take_row(struct settings *settings, struct cursor row);
void sequences_finish_saving(struct settings *settings, bool succeeded);

/* settings.c */
void settings_free(struct settings *settings);
MUST_CHECK bool settings_compute(struct settings *settings, struct refusal *refusal);
/* Between transactions: follows a change of the policy or the limits. */
void settings_refresh(struct settings *settings);
void settings_note_statement(struct settings *settings, const struct template_statement *statement);
/* Appends the SQL that must follow a RESET or DISCARD ALL, if any. */
void settings_add_restore(const struct settings *settings,
                          const struct template_statement *statement, struct buf *sql);
/* After such a statement, restore the signature of `harden --rls` by the extended protocol. */
bool settings_lose_signature(const struct settings *settings,
                             const struct template_statement *statement);
void settings_restore_signature(struct settings *settings);
/* Returns whether it had to send anything. */
bool settings_reset_connection(struct settings *settings);
void settings_read(struct settings *settings);
void settings_take_row(struct settings *settings, struct cursor row);
void settings_finish_reading(struct settings *settings);
void settings_announce_one(struct frontend *frontend, const char *name, const char *value);
void settings_announce(struct frontend *frontend, const struct buf *parameters);
/* Ends the session if the server would now read text otherwise than the parser. */
void settings_follow_parameters(struct settings *settings);
/* Appends UTF-8 text in the encoding that the server will read it in. */
MUST_CHECK bool settings_encode(const struct settings *settings, const char *sql, size_t length,
                                struct buf *out, struct refusal *refusal);
