/* The connection under test: rowfence's proxy, or whatever --against names. */
#pragma once

#include "prove/options.h"
#include "prove/scratch.h"

struct subject {
    const struct prove_options *options;
    const char *folder; /* holds the socket that the proxy serves for us */
    bool has_handoff;
    int handoff_socket;
    pid_t own_proxy; /* 0 when a running `serve` is used */
    int lifeline;    /* our own proxy ends when this closes */
};

/* `name` keeps its files apart from those of another that is open. */
MUST_CHECK bool subject_open(struct subject *subject, const struct prove_options *options,
                             const struct scratch *scratch, const char *name, struct error *error);
MUST_CHECK PGconn *subject_connect(const struct subject *subject, const char *database,
                                   struct error *error);
/* Harmless on a zeroed struct, and after subject_open() has failed. */
void subject_close(struct subject *subject);
