/* The proxy's part of the configuration. */
#pragma once

#include "common/base.h"
#include "state/jwt/options.h"

/* What one tenant may use. 0 means no limit. */
struct limits {
    int64_t statement_timeout_ms;
    int64_t idle_in_transaction_timeout_ms;
    int64_t lock_timeout_ms;
    int64_t rows_returned;
    int64_t bytes_returned;
    int64_t rows_changed;
    int64_t connections;
    int64_t statements_per_second;
};

struct tenant_limits {
    const char *tenant;
    struct limits limits; /* complete: what the tenant does not override is the default */
};

struct address {
    const char *host; /* an IPv6 address has no brackets */
    uint16_t port;
};

/* A server that holds some tenants in place of `upstream`. */
struct shard {
    const char *upstream;
    const char **tenants;
    size_t tenant_count;
};

struct pool_options {
    int64_t size;       /* for each upstream server, over all workers */
    int64_t per_tenant; /* how many of them one tenant may hold at once */
    int64_t wait_timeout_ms;
    int64_t idle_timeout_ms;
    int64_t prepared_statements; /* kept on each server connection */
    bool prepare_repeated;
};

struct proxy_options {
    const char *listen;   /* HOST:PORT */
    const char *upstream; /* as libpq reads it */
    struct address listen_address;
    struct address public_address; /* what a token's URL names */
    const char *socket_dir;        /* NULL for no Unix socket */

    const char *tls_cert_file; /* NULL when TLS is off */
    const char *tls_key_file;
    bool allow_plaintext;
    struct issuer_options *issuers;
    size_t issuer_count;

    struct shard *shards;
    size_t shard_count;
    struct address *replicas;
    size_t replica_count;

    int64_t workers;
    int64_t max_clients;
    int64_t login_timeout_ms;
    int64_t drain_timeout_ms;
    struct pool_options pool;

    struct limits limits;
    struct tenant_limits *tenant_limits;
    size_t tenant_limit_count;
};

/* Must come before the two below. */
void proxy_options_sort(struct proxy_options *options);
/* The server that holds a tenant. */
const char *proxy_upstream_of(const struct proxy_options *options, const char *tenant);
bool proxy_uses_upstream(const struct proxy_options *options, const char *url);
/* Each limit at its strictest among the tenants. */
struct limits proxy_limits_of(const struct proxy_options *options, const char *const *tenants,
                              size_t tenant_count);
