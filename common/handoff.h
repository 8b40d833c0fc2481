/*
 * How a runner hands the listeners that it bound inside a sandbox to the proxy or the gateway.
 *
 * The receiver listens on a SOCK_SEQPACKET socket in state_dir, whose mode keeps everyone else out.
 * The runner connects and sends one message. The receiver then serves whoever connects to those
 * listeners as the tenant, asking for no credential, until the runner's connection closes. It
 * sends nothing back unless it refuses or stops serving: then one line of text, and it closes.
 *
 * `rowfence mcp` hands the proxy a listener with no tenant. Whoever connects to that must log in.
 */
#pragma once

#include "common/claim_list.h"

#define HANDOFF_PROXY_SOCKET "proxy.sock"
#define HANDOFF_GATEWAY_SOCKET "gateway.sock"

/* Starts the run id of `rowfence prove`. Only a holder of state_dir can choose a run id. */
#define HANDOFF_PROOF_RUN "prove-"

enum {
    HANDOFF_MAX_LISTENERS = 64
};

struct handoff {
    char tenant[256];
    char run[40];
    bool may_write;
    int64_t started_us; /* wall clock; a later revocation ends the service */
    int listeners[HANDOFF_MAX_LISTENERS];
    size_t listener_count;
    size_t claims_length;
    char claims[CLAIM_LIST_MAX_BYTES];
};

/* The list must have passed claim_list_check(). */
void handoff_set_claims(struct handoff *handoff, struct claim_list claims);
struct claim_list handoff_claims(const struct handoff *handoff);

/* Non-blocking. Replaces a stale socket; fails with EADDRINUSE when another process is serving. */
MUST_CHECK int handoff_listen(const char *state_dir, const char *name, struct error *error);
/* Returns the connection, or -1 when nothing is serving. */
MUST_CHECK int handoff_connect(const char *state_dir, const char *name, struct error *error);
MUST_CHECK bool handoff_send(int connection, const struct handoff *handoff, struct error *error);
/* Call when the connection is readable. The caller then owns the listeners. */
MUST_CHECK bool handoff_receive(int connection, struct handoff *handoff, struct error *error);
