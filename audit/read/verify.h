/*
 * Checks that a chain is as it was written.
 *
 * Guarantees that a chain without a fault runs unbroken from its origin, or from a signed note of
 * expiry, and holds the checkpoint if there is one. Assumes what audit/store/seal.h does.
 *
 * Starting from the oldest record that is left would allow for expiry more simply, but then `rm
 * 000001.jsonl` would pass for expiry too.
 */
#pragma once

#include "audit/read/lines.h"
#include "audit/store/seal.h"

enum fault {
    FAULT_NONE,
    FAULT_CHANGED,
    FAULT_REMOVED,
    FAULT_REORDERED,
    FAULT_INSERTED,
    FAULT_UNREADABLE,
};

extern const char *const fault_names[FAULT_UNREADABLE + 1];

struct verification {
    int64_t records; /* that are intact */
    struct chain_link last;
    int64_t torn_lines;

    /* The first fault. Nothing after it is checked. */
    enum fault fault;
    int64_t seq;
    int64_t file;
    int64_t line;
    char message[160];
};

typedef void verify_on_torn(const char *chain, int64_t file, int64_t line, void *context);

struct verifier {
    int state;
    const struct seal_key *key;
    verify_on_torn *on_torn;
    void *context;
};

/* `checkpoint`, unless NULL, is a link that the chain once had, and must still have. */
struct verification verify_chain(const struct verifier *verifier, const char *chain,
                                 const struct chain_link *checkpoint);

/* The steps of that. The first fails when the stand-in for expired records is forged. */
MUST_CHECK bool verify_start(const struct seal_key *key, const struct lines *lines,
                             struct chain_link *last);
MUST_CHECK bool verify_step(const struct seal_key *key, const struct line *line,
                            struct chain_link *last);
