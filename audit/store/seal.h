/*
 * The keyed hash that chains records. A stored line ends in `,"seq":N,"hash":"H"}`, where H covers
 * the previous record's H and everything in this line before `,"hash"`.
 *
 * Guarantees that a record cannot be changed, inserted, moved or taken from the middle of a chain
 * unnoticed. Assumes that whoever edits the log cannot read audit.key. A chain whose end was cut
 * off is still a chain: only a checkpoint shows that.
 *
 * With a plain SHA-256, an editor could change a line and compute every later hash again. With one
 * origin for all chains, a quiet tenant's files could be copied over another's, and would verify.
 */
#pragma once

#include <nettle/sha2.h>

#include "common/buf.h"
#include "common/error.h"

#define SEAL_KEY_FILE "audit.key"

enum {
    SEAL_LENGTH = 32,     /* hex digits */
    SEAL_MAX_TRAILER = 80 /* from `,"seq"` to the end of the line */
};

struct seal {
    char hex[SEAL_LENGTH];
};

/* A place in a chain: the record's number, from 1, and its hash. */
struct chain_link {
    int64_t seq;
    struct seal seal;
};

/* HMAC-SHA-256, with its key set. It stays on one thread. */
struct seal_key {
    struct hmac_sha256_ctx *hmac;
};

/* `state` is state_dir, opened. Only a writer should `create` a key that is missing. */
MUST_CHECK bool seal_key_load(int state, bool create, struct seal_key *key, struct error *error);
void seal_key_prepare(struct seal_key *key, const unsigned char secret[SHA256_DIGEST_SIZE]);
/* Takes a zeroed struct too. */
void seal_key_free(struct seal_key *key);
#define AUTO_SEAL_KEY CLEANUP(seal_key_free)

struct seal seal_compute(const struct seal_key *key, const struct seal *previous, const char *bytes,
                         size_t length);
/* Needs no key. */
struct seal seal_digest(const char *bytes, size_t length);

/* What a chain's first record follows. It binds the records to the chain's path. */
struct chain_link seal_origin(const struct seal_key *key, const char *chain);

/* `record` is a JSON object without its closing brace. Adds it as the line after `last`. */
void seal_add_line(const struct seal_key *key, struct chain_link *last, const char *record,
                   size_t length, struct buf *out);
/* These take a line without its newline. */
MUST_CHECK bool seal_read_link(const char *line, size_t length, struct chain_link *link);
MUST_CHECK bool seal_follows(const struct seal_key *key, const struct seal *previous,
                             const char *line, size_t length);

/* The line that stands in for a chain's expired records, of which `last` was the newest. */
void seal_add_expiry(const struct seal_key *key, const char *chain, const struct chain_link *last,
                     struct buf *out);
