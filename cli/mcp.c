#include "mcp/mcp.h"

#include <string.h>

#include "cli/claims.h"
#include "cli/tenants.h"
#include "common/units.h"
#include "proxy/io/sockets.h"
#include "proxy/io/tls.h"

#define LONGEST_TIMEOUT_MS (365LL * 24 * 3600 * 1000)

struct choices {
    struct argument_list tenants;
    bool may_write;
    struct claim_options claims;
    const char *listen;
    struct argument_list hosts;
    struct argument_list origins;
    bool full_sandbox;
    bool allow_weak_limits;
    const char *timeout;
};

static bool serve_stdio(struct choices *choices, struct config *config, struct mcp_options options,
                        struct error *error)
{
    if (choices->hosts.count || choices->origins.count || choices->full_sandbox)
        return error_set(error, "--host, --origin and --full-sandbox go with --listen");
    if (!choices->tenants.count)
        return error_set(error, "name the tenant with --tenant, or serve HTTP with --listen");
    if (!tenants_check(&choices->tenants, choices->may_write, error) ||
        !tenants_upstream(&choices->tenants, config, error))
        return false;
    struct claims claims = {.may_write = choices->may_write,
                            .tenant_count = choices->tenants.count,
                            .tenants = choices->tenants.items};
    options.own_claims = &claims;
    return claim_options_read(&choices->claims, &config->arena, &claims.named, error) &&
           mcp_serve(&options, error);
}

static bool read_names(const struct choices *choices, struct arena *arena,
                       struct mcp_http_options *http, struct error *error)
{
    for (size_t i = 0; i < choices->hosts.count; i++) {
        const char *host = choices->hosts.items[i];
        const char *colon = strchr(host, ':');
        if (!host[0] || strpbrk(host, "/*[") || (colon && colon == strrchr(host, ':')))
            return error_set(error, "--host takes a name without a port, such as mcp.example.com");
        LIST_ADD(arena, http->hosts, host);
    }
    for (size_t i = 0; i < choices->origins.count; i++) {
        const char *origin = choices->origins.items[i];
        const char *host = strstr(origin, "://");
        if (!host || !host[3] || strpbrk(host + 3, "/*"))
            return error_set(error,
                             "--origin takes a scheme and a host, such as https://app.example.com");
        LIST_ADD(arena, http->origins, origin);
    }
    return true;
}

/* `allow_plaintext` does not count here: unlike a SCRAM login, a bearer can be replayed. */
static bool bind_listeners(const char *listen, struct config *config, struct listeners *listeners,
                           struct mcp_http_options *http, struct error *error)
{
    const struct proxy_options *proxy = &config->proxy;
    struct proxy_options own = {.listen = listen, .tls_cert_file = proxy->tls_cert_file};
    if (!config_parse_address(&config->arena, listen, &own.listen_address))
        return error_set(error, "--listen takes HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080");
    if (!listeners_bind(listeners, &own, error))
        return listeners->is_public && !own.tls_cert_file &&
               error_set(error,
                         "other hosts can reach %s, so it needs TLS; add `tls: {cert_file: ..., "
                         "key_file: ...}`, or listen on 127.0.0.1",
                         listen);
    http->listen = listen;
    http->listeners = listeners->sockets;
    http->listener_count = listeners->count;
    LIST_ADD(&config->arena, http->hosts, own.listen_address.host);
    return !proxy->tls_cert_file ||
           (http->tls = tls_context_new(proxy->tls_cert_file, proxy->tls_key_file, error));
}

static bool serve_http(const struct choices *choices, struct config *config,
                       struct mcp_options options, struct error *error)
{
    if (choices->tenants.count || choices->may_write || choices->claims.subject ||
        choices->claims.claims.count)
        return error_set(error, "with --listen, each request's bearer names its tenant and rights; "
                                "drop --tenant, --write, --subject and --claim");
    struct listeners listeners = {0};
    struct mcp_http_options http = {0};
    options.http = &http;
    /* A token grants the database, and nothing else that a tenant's sandbox may have. */
    options.runs_reach_apis &= choices->full_sandbox;
    options.runs_keep_files &= choices->full_sandbox;
    bool served = read_names(choices, &config->arena, &http, error) &&
                  bind_listeners(choices->listen, config, &listeners, &http, error) &&
                  mcp_serve(&options, error);
    SSL_CTX_free(http.tls);
    listeners_close(&listeners);
    return served;
}

static bool serve(struct choices *choices, struct config *config, struct error *error)
{
    int64_t timeout_ms;
    if (!units_duration_ms(choices->timeout ? choices->timeout : "5min", &timeout_ms) ||
        timeout_ms == 0 || timeout_ms > LONGEST_TIMEOUT_MS)
        return error_set(error, "--timeout takes a time such as 90s or 15min, at most 365d");
    config->sandbox.allow_weak_limits |= choices->allow_weak_limits;
    struct mcp_options options = {.config_path = config->path,
                                  .state_dir = config->state_dir,
                                  .timeout_us = timeout_ms * 1000,
                                  .sandbox = &config->sandbox,
                                  .runs_reach_apis = config->gateway.api_count,
                                  .runs_keep_files = config->sandbox.storage_dir};
    for (size_t i = 0; i < config->sandbox.shares.count; i++)
        options.runs_keep_files |= config->sandbox.shares.items[i].writable;
    return choices->listen ? serve_http(choices, config, options, error)
                           : serve_stdio(choices, config, options, error);
}

int command_mcp(int argc, char **argv)
{
    struct choices choices = {0};
    const struct command_option options[] = {
        {"tenant", "T", "the tenant; repeat it to read several", .list = &choices.tenants},
        {"write", NULL, "allow writes (one tenant only)", .flag = &choices.may_write},
        {"subject", "S", "who it acts for; the log records it", .text = &choices.claims.subject},
        {"claim", "NAME=VALUE", "a text for the policy's claim(); may repeat",
         .list = &choices.claims.claims},
        {"listen", "HOST:PORT", "serve Streamable HTTP at /mcp", .text = &choices.listen},
        {"host", "NAME", "another name that clients reach it by; may repeat",
         .list = &choices.hosts},
        {"origin", "URL", "a web origin whose pages may call it; may repeat",
         .list = &choices.origins},
        {"full-sandbox", NULL,
         "give a bearer's code the tenant's APIs, storage and writable shares",
         .flag = &choices.full_sandbox},
        {"allow-weak-limits", NULL, "offer run_code even where no cgroup enforces its limits",
         .flag = &choices.allow_weak_limits},
        {"timeout", "TIME", "the longest that a call may take (default 5min)",
         .text = &choices.timeout},
    };
    const struct command_usage usage = {
        "mcp --tenant T [--write]\n"
        "       rowfence mcp --listen HOST:PORT",
        "Gives an agent the tools list_tables, describe_table, query and run_code. It speaks MCP "
        "on\n"
        "standard input and output, as one tenant; or over HTTP, where each request's bearer is a\n"
        "token or a JWT. It needs no running `rowfence serve`.",
        options, COUNT_OF(options), .most_operands = 0};
    AUTO_ARGUMENTS struct arguments arguments;
    arguments_parse(&arguments, &usage, argc, argv);
    struct error error;
    return serve(&choices, arguments_config(&arguments), &error)
               ? EXIT_OK
               : command_fail(EXIT_USAGE, "%s", error.message);
}
