#include <stdlib.h>
#include <string.h>

#include "cli/config/config.h"
#include "cli/config/conninfo.h"
#include "common/map.h"

enum {
    MOST_WORKERS = 64,
    MOST_SERVERS = 10000
};

bool config_parse_address(struct arena *arena, const char *text, struct address *address)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return false;
    long port = strtol(colon + 1, NULL, 10);
    size_t length = (size_t)(colon - text);
    if (text[0] == '[' && colon[-1] == ']')
        address->host = arena_copy(arena, text + 1, length - 2);
    else if (!memchr(text, ':', length))
        address->host = arena_copy(arena, text, length);
    else
        return false;
    address->port = (uint16_t)port;
    return port >= 1 && port <= UINT16_MAX && address->host[0] && !strpbrk(address->host, "/@?# ");
}

static struct address read_address(struct config_node *node, const char *fallback,
                                   struct arena *arena)
{
    struct address address = {.host = ""};
    if (!config_parse_address(arena, config_text(node, fallback), &address) && node)
        config_fail(node, "write HOST:PORT, such as 127.0.0.1:6543 or \"[::1]:6543\"");
    return address;
}

static void read_listeners(struct config_node *root, struct config *config)
{
    struct proxy_options *options = &config->proxy;
    struct config_node *listen = config_get(root, "listen");
    options->listen = config_text(listen, "127.0.0.1:6543");
    options->listen_address = read_address(listen, options->listen, &config->arena);
    options->socket_dir = config_path(config_get(root, "socket_dir"), NULL);

    struct config_node *public_address = config_get(root, "public_address");
    options->public_address = read_address(public_address, options->listen, &config->arena);
    if (!public_address && strcmp(options->public_address.host, "0.0.0.0") == 0)
        options->public_address.host = "127.0.0.1";
    if (!public_address && strcmp(options->public_address.host, "::") == 0)
        options->public_address.host = "::1";

    struct config_node *tls = config_get(root, "tls");
    options->tls_cert_file = config_path(config_get(tls, "cert_file"), NULL);
    options->tls_key_file = config_path(config_get(tls, "key_file"), NULL);
    if (tls && (!options->tls_cert_file || !options->tls_key_file))
        config_fail(tls, "give both cert_file and key_file");
    options->allow_plaintext = config_flag(config_get(root, "allow_plaintext"), false);

    struct config_node *replicas = config_get(root, "replicas");
    options->replica_count = config_item_count(replicas);
    options->replicas = arena_alloc(&config->arena, options->replica_count, sizeof(struct address));
    for (size_t i = 0; i < options->replica_count; i++)
        options->replicas[i] = read_address(config_item(replicas, i), "", &config->arena);
}

static const char *read_upstream(struct config_node *parent)
{
    struct config_node *node = config_get(parent, "upstream");
    const char *upstream = config_text(node, "");
    if (!upstream[0])
        config_fail(node ? node : parent, "add `upstream: postgresql://USER@HOST:PORT/DATABASE`");
    else if (!conninfo_is_readable(upstream))
        config_fail(node, "libpq cannot read this; write postgresql://USER@HOST:PORT/DATABASE");
    return upstream;
}

static void read_shards(struct config_node *list, struct config *config)
{
    struct proxy_options *options = &config->proxy;
    struct map placed = {0};
    options->shard_count = config_item_count(list);
    options->shards = arena_alloc(&config->arena, options->shard_count, sizeof(struct shard));
    for (size_t i = 0; i < options->shard_count; i++) {
        struct config_node *node = config_item(list, i);
        struct config_node *tenants = config_get(node, "tenants");
        struct shard *shard = &options->shards[i];
        shard->upstream = read_upstream(node);
        shard->tenant_count = config_item_count(tenants);
        if (!shard->tenant_count)
            config_fail(node, "list this server's tenants, such as `tenants: [7, 9]`");
        shard->tenants = arena_alloc(&config->arena, shard->tenant_count, sizeof(char *));
        for (size_t j = 0; j < shard->tenant_count; j++) {
            shard->tenants[j] = config_text(config_item(tenants, j), "");
            if (map_put_text(&placed, shard->tenants[j], shard))
                config_fail(tenants, "tenant %s is listed twice; keep one", shard->tenants[j]);
        }
    }
    map_free(&placed, NULL);
}

static void read_count(struct config_node *parent, const char *key, int64_t *count)
{
    *count = config_integer(config_get(parent, key), 0, INT64_MAX, *count);
}

static void read_timeout(struct config_node *parent, const char *key, int64_t *milliseconds)
{
    struct config_node *node = config_get(parent, key);
    *milliseconds = config_duration_ms(node, *milliseconds);
    if (*milliseconds > INT32_MAX)
        config_fail(node, "use at most 24d, or 0 for no limit");
}

static struct limits read_limits(struct config_node *node, struct limits limits)
{
    read_timeout(node, "statement_timeout", &limits.statement_timeout_ms);
    read_timeout(node, "idle_in_transaction_timeout", &limits.idle_in_transaction_timeout_ms);
    read_timeout(node, "lock_timeout", &limits.lock_timeout_ms);
    read_count(node, "rows_returned", &limits.rows_returned);
    limits.bytes_returned = config_size(config_get(node, "bytes_returned"), limits.bytes_returned);
    read_count(node, "rows_changed", &limits.rows_changed);
    read_count(node, "connections", &limits.connections);
    read_count(node, "statements_per_second", &limits.statements_per_second);
    return limits;
}

static void read_all_limits(struct config_node *node, struct config *config)
{
    struct proxy_options *options = &config->proxy;
    const struct limits defaults = {.statement_timeout_ms = 30000,
                                    .idle_in_transaction_timeout_ms = 60000,
                                    .lock_timeout_ms = 10000,
                                    .connections = 5000};
    options->limits = read_limits(node, defaults);

    struct config_node *tenants = config_get(node, "tenants");
    options->tenant_limit_count = config_entry_count(tenants);
    options->tenant_limits =
        arena_alloc(&config->arena, options->tenant_limit_count, sizeof(struct tenant_limits));
    for (size_t i = 0; i < options->tenant_limit_count; i++) {
        struct tenant_limits *own = &options->tenant_limits[i];
        own->tenant = "";
        own->limits = read_limits(config_entry(tenants, i, &own->tenant), options->limits);
    }
}

static void read_pool(struct config_node *node, struct proxy_options *options)
{
    struct pool_options *pool = &options->pool;
    *pool = (struct pool_options){.wait_timeout_ms = 30000, .idle_timeout_ms = 600000};
    struct config_node *size = config_get(node, "size");
    pool->size =
        config_integer(size, 1, MOST_SERVERS, options->workers > 16 ? 2 * options->workers : 32);
    if (pool->size < options->workers)
        config_fail(size, "each worker needs a connection; raise it, or lower `workers`");
    int64_t three_quarters = pool->size > 1 ? pool->size * 3 / 4 : 1;
    pool->per_tenant =
        config_integer(config_get(node, "per_tenant"), 1, pool->size, three_quarters);
    read_timeout(node, "wait_timeout", &pool->wait_timeout_ms);
    read_timeout(node, "idle_timeout", &pool->idle_timeout_ms);
    pool->prepared_statements =
        config_integer(config_get(node, "prepared_statements"), 2, 100000, 500);
    pool->prepare_repeated = config_flag(config_get(node, "prepare_repeated"), true);
}

void config_read_proxy(struct config_node *root, struct config *config)
{
    struct proxy_options *options = &config->proxy;
    read_listeners(root, config);
    options->upstream = read_upstream(root);
    read_shards(config_get(root, "shards"), config);

    options->workers = config_integer(config_get(root, "workers"), 1, MOST_WORKERS, 1);
    options->max_clients = config_integer(config_get(root, "max_clients"), 1, 1000000, 20000);
    options->login_timeout_ms = 10000;
    read_timeout(root, "login_timeout", &options->login_timeout_ms);
    options->drain_timeout_ms = 10000;
    read_timeout(root, "drain_timeout", &options->drain_timeout_ms);
    read_pool(config_get(root, "pool"), options);
    read_all_limits(config_get(root, "limits"), config);
    proxy_options_sort(options);
}
