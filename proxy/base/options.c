#include "proxy/base/options.h"

#include <stdlib.h>
#include <string.h>

/* Also orders struct tenant_limits, which starts with its tenant. */
static int compare_tenants(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

void proxy_options_sort(struct proxy_options *options)
{
    for (struct shard *shard = options->shards; shard < options->shards + options->shard_count;
         shard++)
        qsort((void *)shard->tenants, shard->tenant_count, sizeof *shard->tenants, compare_tenants);
    qsort(options->tenant_limits, options->tenant_limit_count, sizeof *options->tenant_limits,
          compare_tenants);
}

const char *proxy_upstream_of(const struct proxy_options *options, const char *tenant)
{
    for (size_t i = 0; i < options->shard_count; i++) {
        const struct shard *shard = &options->shards[i];
        if (bsearch(&tenant, shard->tenants, shard->tenant_count, sizeof tenant, compare_tenants))
            return shard->upstream;
    }
    return options->upstream;
}

static const struct limits *limits_of_one(const struct proxy_options *options, const char *tenant)
{
    if (!options->tenant_limit_count)
        return &options->limits;
    const struct tenant_limits *own = bsearch(
        &tenant, options->tenant_limits, options->tenant_limit_count, sizeof *own, compare_tenants);
    return own ? &own->limits : &options->limits;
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

bool proxy_uses_upstream(const struct proxy_options *options, const char *url)
{
    for (size_t i = 0; i < options->shard_count; i++) {
        if (strcmp(options->shards[i].upstream, url) == 0)
            return true;
    }
    return strcmp(options->upstream, url) == 0;
}
