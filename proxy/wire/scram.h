/* The server's side of SCRAM-SHA-256 (RFC 5802 and 7677), with tls-server-end-point binding. */
#pragma once

#include "common/buf.h"

#define SCRAM_MECHANISM "SCRAM-SHA-256"
#define SCRAM_BOUND_MECHANISM "SCRAM-SHA-256-PLUS"

enum {
    SCRAM_KEY_BYTES = 32
};

struct scram_secret {
    uint8_t salt[16];
    uint8_t stored_key[SCRAM_KEY_BYTES];
    uint8_t server_key[SCRAM_KEY_BYTES];
};

/* Takes milliseconds, and always gives the same secret for one user, so it is worth keeping. */
void scram_derive(const char *user, const char *password, struct scram_secret *secret);

struct scram {
    struct scram_secret secret;
    struct buf certificate_hash; /* empty when binding is not on offer */
    struct buf expected;         /* the client's last message, up to its proof */
    struct buf transcript;
};

void scram_free(struct scram *scram);

/* Each takes one of the client's messages, and appends the answer when it is acceptable. */
MUST_CHECK bool scram_first(struct scram *scram, const char *mechanism, const char *message,
                            struct buf *answer);
MUST_CHECK bool scram_last(struct scram *scram, const char *message, struct buf *answer);
