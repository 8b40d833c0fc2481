/* What is known of the state of one server connection, which sessions use in turn. */
#pragma once

#include "common/chain.h"
#include "common/map.h"
#include "proxy/wire/wire.h"

/* Stands for a whole set of settings. All zeroes stands for an unknown one. */
struct settings_digest {
    uint8_t bytes[16];
};

/* Zero it, then set `stream` and give it its parameters. */
struct backend {
    struct stream *stream;
    struct buf parameters; /* pairs, as the server last reported them */
    uint64_t parameters_checksum;
    struct settings_digest settings;

    uint64_t last_session;
    /* For reset.c: what the last session may have left. */
    bool used_sequences; /* or ran anything else that a default, a constraint or a view can */
    bool holds_state;    /* perhaps even among the prepared statements */
    bool spoiled;        /* no longer as recorded here, so it must not return to the pool */
    bool silences_log;   /* so the trees that confirm.c asks for are not written there */
    unsigned cancels_in_flight;

    uint64_t sequence_ticket; /* for sequences.c: whose unsaved values it has, or 0 */

    /* For pin.c. */
    bool in_doubt; /* code may have changed how the server reads text */
    bool pinned;   /* but that has been put right for now */
    bool ran_code; /* in this transaction */

    /* For copy_from.c. */
    uint32_t staged_table; /* of the last COPY; 0 if its staging table may be gone */
    uint64_t staged_generation;
    size_t staged_bytes; /* since a staging table was last emptied for good */
    bool drops_staging;  /* when the transaction ends */

    /* The statements prepared on it. Clients never learn or choose these names. */
    struct map kept_by_key;
    struct chain kept; /* the least recently used first */
    size_t kept_bytes;
    uint64_t last_number;
    uint64_t unnamed; /* the id of the client's statement that is its unnamed one, or 0 */
    bool has_switch;  /* the one of confirm.c */
};

void backend_free(struct backend *backend);
void backend_set_parameter(struct backend *backend, const char *name, const char *value);

/* A prepared statement's number, or 0 when there is none with this key. */
uint64_t backend_find_statement(struct backend *backend, const struct buf *key);
/* `bytes` is the length of its text. */
uint64_t backend_keep_statement(struct backend *backend, const struct buf *key, size_t bytes);
/* Forgets a statement that is over the limits and returns its number, or returns 0. */
uint64_t backend_evict_statement(struct backend *backend, size_t most);
void backend_forget_statement(struct backend *backend, uint64_t number);
void backend_forget_statements(struct backend *backend);

struct statement_name {
    char text[32];
};

/* Number 0 is the unnamed statement. */
struct statement_name backend_statement_name(uint64_t number);
