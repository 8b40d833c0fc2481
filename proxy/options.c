#include "proxy/options.h"

#include <string.h>

const char *proxy_upstream_of(const struct proxy_options *options, const char *tenant)
{
    for (size_t i = 0; i < options->shard_count; i++) {
        const struct shard *shard = &options->shards[i];
        for (size_t j = 0; j < shard->tenant_count; j++) {
            if (strcmp(shard->tenants[j], tenant) == 0)
                return shard->upstream;
        }
    }
    return options->upstream;
}

static const struct limits *limits_of_one(const struct proxy_options *options, const char *tenant)
{
    for (size_t i = 0; i < options->tenant_limit_count; i++) {
        if (strcmp(options->tenant_limits[i].tenant, tenant) == 0)
            return &options->tenant_limits[i].limits;
    }
    return &options->limits;
}

static void tighten(int64_t *limit, int64_t other)
{
    if (other && (!*limit || other < *limit))
        *limit = other;
}

struct limits proxy_limits_of(const struct proxy_options *options, const char *const *tenants,
                              size_t tenant_count)
{
    struct limits all = {0};
    for (size_t i = 0; i < tenant_count; i++) {
        const struct limits *one = limits_of_one(options, tenants[i]);
        tighten(&all.statement_timeout_ms, one->statement_timeout_ms);
        tighten(&all.idle_in_transaction_timeout_ms, one->idle_in_transaction_timeout_ms);
        tighten(&all.lock_timeout_ms, one->lock_timeout_ms);
        tighten(&all.rows_returned, one->rows_returned);
        tighten(&all.bytes_returned, one->bytes_returned);
        tighten(&all.rows_changed, one->rows_changed);
        tighten(&all.connections, one->connections);
        tighten(&all.statements_per_second, one->statements_per_second);
    }
    return all;
}
