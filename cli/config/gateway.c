/* The `apis` section. */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/config/config.h"
#include "common/units.h"
#include "gateway/http.h"
#include "gateway/template.h"
#include "gateway/url.h"

enum {
    DEFAULT_TIMEOUT_MS = 30 * 1000,
    DEFAULT_BODY_BYTES = 10 * 1024 * 1024,
    MAX_BODY_BYTES = 1024 * 1024 * 1024,
    MAX_RATE_CALLS = 10 * 1000 * 1000,
};

#define DAY_MS (INT64_C(24) * 60 * 60 * 1000)

typedef LIST_OF(const char *) texts;

static texts read_texts(struct arena *arena, struct config_node *node)
{
    texts list = {0};
    for (size_t i = 0; i < config_item_count(node); i++)
        LIST_ADD(arena, list, config_text(config_item(node, i), ""));
    if (node && list.count == 0)
        config_fail(node, "the list is empty; add to it, or remove the key");
    return list;
}

/* A misspelt mark would otherwise be sent, or looked for, as it stands. */
static void check_marks(struct config_node *node, const char *text, const char *mark)
{
    AUTO_BUF struct buf rest = {0};
    template_fill(&rest, text, mark, "");
    if (strchr(buf_text(&rest), '{'))
        config_fail(node, "only %s can be filled in here", mark);
}

/* Returns the normal form, in which API_TENANT_MARK is kept. */
static const char *read_prefix(struct arena *arena, struct config_node *node, const char *text)
{
    check_marks(node, text, API_TENANT_MARK);
    if (strpbrk(text, "?#*"))
        config_fail(node, "give a plain path such as /v1/contacts, which covers all below it");
    AUTO_BUF struct buf normal = {0};
    AUTO_BUF struct buf prefix = {0};
    struct error error;
    if (!url_normalise_path(text, strlen(text), &normal, &error))
        config_fail(node, "%s", error.message);
    template_fill(&prefix, buf_text(&normal), "%7Btenant%7D", API_TENANT_MARK);
    return arena_strdup(arena, buf_text(&prefix));
}

/* Returns the URL's path. */
static const char *read_url(struct arena *arena, struct config_node *entry, struct api *api)
{
    struct config_node *node = config_get(entry, "url");
    const char *text = config_text(node, "");
    api->host = "";
    api->tls = strncasecmp(text, "https://", strlen("https://")) == 0;
    bool has_scheme = api->tls || strncasecmp(text, "http://", strlen("http://")) == 0;
    const char *rest = has_scheme ? strstr(text, "//") + 2 : "";
    const char *path = rest + strcspn(rest, "/");
    struct url_authority authority;
    if (!url_read_authority(rest, (size_t)(path - rest), &authority)) {
        config_fail(node ? node : entry,
                    "give a url such as https://api.example.com, with an "
                    "optional port and path; an IPv6 address goes in connect_to");
        return "/";
    }
    api->host = arena_strdup(arena, authority.host);
    api->port = authority.port ? authority.port : url_default_port(api->tls);
    return *path ? read_prefix(arena, node, path) : "/";
}

static bool is_address(const char *text)
{
    const char *colon = strrchr(text, ':');
    uint16_t port;
    if (!colon || !url_read_port(colon + 1, strlen(colon + 1), &port))
        return false;
    struct url_authority authority;
    if (text[0] != '[' || colon[-1] != ']')
        return url_read_authority(text, strlen(text), &authority);
    AUTO_FREE char *host = xstrndup(text + 1, (size_t)(colon - text) - 2);
    struct in6_addr address;
    return inet_pton(AF_INET6, host, &address) == 1;
}

static void read_connection(struct config_node *entry, struct api *api)
{
    struct config_node *node = config_get(entry, "connect_to");
    api->connect_to = config_text(node, NULL);
    if (api->connect_to && !is_address(api->connect_to))
        config_fail(node, "expected HOST:PORT, such as 10.0.0.5:8443 or [fd00::5]:8443");
    api->ca_file = config_path(config_get(entry, "ca_file"), NULL);
}

static void read_tenants(struct arena *arena, struct config_node *entry, struct api *api)
{
    struct config_node *node = config_get(entry, "tenants");
    if (!node)
        config_fail(entry, "say who may call it, as in tenants: [7], or tenants: \"*\" for all");
    texts tenants = {0};
    if (config_item_count(node) > 0)
        tenants = read_texts(arena, node);
    api->every_tenant = tenants.count == 1 && strcmp(tenants.items[0], "*") == 0;
    api->tenants = tenants.items;
    api->tenant_count = tenants.count;
}

static const char *read_method(struct arena *arena, struct config_node *node, const char *text,
                               size_t length)
{
    char *method = arena_copy(arena, text, length);
    for (char *c = method; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    if (length == 0 || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")])
        config_fail(node, "expected a method such as GET, not \"%s\"", method);
    if (strcmp(method, "CONNECT") == 0 || strcmp(method, "TRACE") == 0 ||
        strcmp(method, "TRACK") == 0)
        config_fail(node, "%s would expose the secret or the network; remove it", method);
    return method;
}

static texts read_methods(struct arena *arena, struct config_node *entry)
{
    static const char *usual[] = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"};
    struct config_node *node = config_get(entry, "methods");
    texts methods = read_texts(arena, node);
    for (size_t i = 0; i < methods.count; i++)
        methods.items[i] = read_method(arena, node, methods.items[i], strlen(methods.items[i]));
    return node ? methods : (texts){usual, COUNT_OF(usual)};
}

static void add_route(struct arena *arena, struct api *api, const char *method, const char *prefix)
{
    api->routes = arena_grow(arena, api->routes, api->route_count, sizeof *api->routes);
    api->routes[api->route_count++] = (struct api_route){method, prefix};
}

/* Each of `paths` is `/prefix`, for all of `methods`, or `METHOD /prefix`. */
static void read_routes(struct arena *arena, struct config_node *entry, const char *base,
                        struct api *api)
{
    texts methods = read_methods(arena, entry);
    struct config_node *node = config_get(entry, "paths");
    texts paths = node ? read_texts(arena, node) : (texts){&base, 1};
    for (size_t i = 0; i < paths.count; i++) {
        struct config_node *item = config_item(node, i);
        const char *text = paths.items[i];
        const char *space = text[0] == '/' ? NULL : strchr(text, ' ');
        const char *prefix = read_prefix(arena, item, space ? space + strspn(space, " ") : text);
        if (!url_path_within(prefix, base))
            config_fail(item, "write the whole path, which must lie within the url's %s", base);
        if (space)
            add_route(arena, api, read_method(arena, item, text, (size_t)(space - text)), prefix);
        for (size_t m = 0; m < methods.count && !space; m++)
            add_route(arena, api, methods.items[m], prefix);
    }
}

static void read_header(struct arena *arena, struct config_node *node, struct api *api)
{
    const char *text = config_text(node, "Authorization: Bearer " API_SECRET_MARK);
    size_t length = strcspn(text, ":");
    api->header_name = arena_copy(arena, text, length);
    api->header_value = text + length + strspn(text + length, ": ");
    if (!http_is_token(text, length) || !http_is_field_text(text, strlen(text)) ||
        !strstr(api->header_value, API_SECRET_MARK))
        config_fail(node,
                    "expected one line such as \"Authorization: Bearer " API_SECRET_MARK "\"");
    if (http_is_hop_header(api->header_name))
        config_fail(node, "%s cannot carry a secret; use the API's own header", api->header_name);
}

static int64_t read_duration(struct config_node *node, int64_t least_ms, int64_t fallback)
{
    int64_t milliseconds = config_duration_ms(node, fallback);
    if (milliseconds < least_ms || milliseconds > DAY_MS)
        config_fail(node, "expected a time from %dms to 1d", (int)least_ms);
    return milliseconds;
}

static void read_secret(struct arena *arena, struct config_node *node, struct api_secret *secret)
{
    /* The value is not quoted in the message: it may be the secret itself. */
    static const char usage[] = "give one of {file: PATH}, {env: NAME} and {command: COMMAND}";
    if (!config_is_mapping(node))
        config_fail(node, usage);
    struct config_node *file = config_get(node, "file");
    struct config_node *env = config_get(node, "env");
    struct config_node *command = config_get(node, "command");
    if (!!file + !!env + !!command != 1)
        config_fail(node, usage);

    texts words = {0};
    if (file) {
        secret->source = API_SECRET_FILE;
        check_marks(file, config_text(file, ""), API_TENANT_MARK);
        LIST_ADD(arena, words, config_path(file, ""));
    } else if (env) {
        secret->source = API_SECRET_ENV;
        check_marks(env, config_text(env, ""), API_TENANT_MARK);
        LIST_ADD(arena, words, config_text(env, ""));
    } else {
        secret->source = API_SECRET_COMMAND;
        if (config_item(command, 0) == command) { /* one text, not a list */
            LIST_ADD(arena, words, "/bin/sh");
            LIST_ADD(arena, words, "-c");
        }
        texts given = read_texts(arena, command);
        for (size_t i = 0; i < given.count; i++)
            LIST_ADD(arena, words, given.items[i]);
    }
    LIST_ADD(arena, words, NULL);
    secret->words = words.items;
    secret->folder = config_resolve(node, ".");
    secret->cache_ms = read_duration(config_get(node, "cache"), 0, 0);
}

static void read_credential(struct arena *arena, struct config_node *entry, struct api *api)
{
    struct config_node *header = config_get(entry, "header");
    struct config_node *secret = config_get(entry, "secret");
    if (!secret) {
        config_fail(header, "needs a secret, such as secret: {file: \"secrets/{tenant}/key\"}");
        return;
    }
    read_header(arena, header, api);
    read_secret(arena, secret, &api->secret);
}

/* `60/min`, or `5/10s`. */
static void read_rate(struct config_node *node, struct api *api)
{
    const char *text = config_text(node, NULL);
    if (!text)
        return;
    char *end;
    api->rate_calls = strtoll(text, &end, 10);
    const char *period = *end == '/' ? end + 1 : "";
    AUTO_FREE char *window = xasprintf("%s%s", isdigit((unsigned char)*period) ? "" : "1", period);
    if (api->rate_calls < 1 || api->rate_calls > MAX_RATE_CALLS ||
        !units_duration_ms(window, &api->rate_window_ms) || api->rate_window_ms == 0 ||
        api->rate_window_ms > 366 * DAY_MS)
        config_fail(node,
                    "expected 1 to %d calls in a period, such as 10/s, 60/min, 1000/h or "
                    "5/10s, not \"%s\"",
                    MAX_RATE_CALLS, text);
}

static size_t read_body_limit(struct config_node *node)
{
    int64_t bytes = config_size(node, DEFAULT_BODY_BYTES);
    if (bytes > MAX_BODY_BYTES)
        config_fail(node, "bodies are held in memory, so the most is 1GB");
    return (size_t)bytes;
}

void config_read_gateway(struct config_node *root, struct config *config)
{
    struct arena *arena = &config->arena;
    struct config_node *section = config_get(root, "apis");
    struct gateway_options *options = &config->gateway;
    options->api_count = config_entry_count(section);
    options->apis = arena_alloc(arena, options->api_count, sizeof *options->apis);
    for (size_t i = 0; i < options->api_count; i++) {
        struct api *api = &options->apis[i];
        struct config_node *entry = config_entry(section, i, &api->name);
        read_routes(arena, entry, read_url(arena, entry, api), api);
        read_connection(entry, api);
        read_tenants(arena, entry, api);
        read_credential(arena, entry, api);
        read_rate(config_get(entry, "rate"), api);
        api->timeout_ms = read_duration(config_get(entry, "timeout"), 1, DEFAULT_TIMEOUT_MS);
        api->max_request_bytes = read_body_limit(config_get(entry, "max_request"));
        api->max_response_bytes = read_body_limit(config_get(entry, "max_response"));
        api->log_bodies = config_flag(config_get(entry, "log_bodies"), false);
    }
}
