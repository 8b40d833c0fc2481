/* What `rowfence mcp` is asked to do. Nothing changes it once the server has started. */
#pragma once

#include <openssl/types.h>

#include "runner/options.h"
#include "state/claims.h"

enum {
    MCP_MAX_MESSAGE_BYTES = 1024 * 1024,
    MCP_MAX_RESULT_BYTES = 48 * 1024, /* what a client can still put before a model */
};

struct mcp_http_options {
    const char *listen; /* HOST:PORT */
    const int *listeners;
    size_t listener_count;
    SSL_CTX *tls; /* NULL only when no other host can reach a listener */
    LIST_OF(const char *) hosts;
    LIST_OF(const char *) origins;
};

struct mcp_options {
    const char *config_path;
    const char *state_dir;
    int64_t timeout_us; /* for one call */

    const struct runner_options *sandbox;
    bool runs_reach_apis;
    bool runs_keep_files; /* in /storage or a writable share */

    /* Exactly one is set. */
    const struct claims *own_claims;
    const struct mcp_http_options *http;

    char *const *environment; /* for child processes */
};
