#include "mcp/http/headers.h"

#include <event2/keyvalq_struct.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "mcp/protocol.h"

const char *headers_get(struct evhttp_request *request, const char *name)
{
    const char *value = NULL;
    const struct evkeyval *header = evhttp_request_get_input_headers(request)->tqh_first;
    for (; header; header = header->next.tqe_next) {
        if (strcasecmp(header->key, name) == 0)
            value = value ? "" : header->value;
    }
    return value;
}

static bool is_listed(const char *text, const char *const *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(text, items[i]) == 0)
            return true;
    }
    return false;
}

bool headers_host_is_ours(struct evhttp_request *request, const struct mcp_http_options *options)
{
    static const char *const loopback[] = {"localhost", "127.0.0.1", "::1"};
    const char *header = headers_get(request, "Host");
    const char *host = evhttp_request_get_host(request); /* without its port */
    if (!header || !header[0] || !host || !host[0])
        return false;
    size_t brackets = host[0] == '[' && host[strlen(host) - 1] == ']';
    AUTO_FREE char *name = xstrndup(host + brackets, strlen(host) - 2 * brackets);
    X509 *certificate = options->tls ? SSL_CTX_get0_certificate(options->tls) : NULL;
    return is_listed(name, loopback, COUNT_OF(loopback)) ||
           is_listed(name, options->hosts.items, options->hosts.count) ||
           (certificate && name[0] != '.' &&
            (X509_check_host(certificate, name, 0, 0, NULL) == 1 ||
             X509_check_ip_asc(certificate, name, 0) == 1));
}

bool headers_origin_is_allowed(struct evhttp_request *request,
                               const struct mcp_http_options *options)
{
    const char *origin = headers_get(request, "Origin");
    const char *host = headers_get(request, "Host");
    AUTO_FREE char *own = xasprintf("%s://%s", options->tls ? "https" : "http", host ? host : "");
    return !origin || strcasecmp(origin, own) == 0 ||
           is_listed(origin, options->origins.items, options->origins.count);
}

bool headers_say_json(struct evhttp_request *request)
{
    static const char json[] = "application/json";
    const char *type = headers_get(request, "Content-Type");
    return type && strcspn(type, "; \t") == strlen(json) &&
           strncasecmp(type, json, strlen(json)) == 0;
}

const char *headers_bearer(struct evhttp_request *request)
{
    static const char scheme[] = "Bearer ";
    const char *value = headers_get(request, "Authorization");
    if (!value || strncasecmp(value, scheme, strlen(scheme)) != 0)
        return NULL;
    value += strlen(scheme);
    return value + strspn(value, " ");
}

static const char *in_base64(struct arena *arena, const char *text)
{
    size_t length = strlen(text);
    unsigned char *encoded = arena_alloc(arena, length / 3 + 2, 4);
    EVP_EncodeBlock(encoded, (const unsigned char *)text, (int)length);
    return arena_printf(arena, "=?base64?%s?=", encoded);
}

/* `other` is a second spelling of what is expected. */
static bool mirrors(struct evhttp_request *request, struct call *call, const char *name,
                    const char *expected, const char *other)
{
    const char *value = headers_get(request, name);
    return (value && (strcmp(value, expected) == 0 || strcmp(value, other) == 0)) ||
           protocol_fail(call, CALL_MALFORMED, RPC_HEADER_MISMATCH,
                         "the header %s is missing, or differs from the message", name);
}

bool headers_match_message(struct evhttp_request *request, struct call *call)
{
    const char *header = headers_get(request, "MCP-Protocol-Version");
    const char *version = protocol_version_of(call);
    if (call->id && version && !mirrors(request, call, "MCP-Protocol-Version", version, version))
        return false;
    if (header && !protocol_check_version(call, header))
        return false;
    call->is_stateless |= header && strcmp(header, PROTOCOL_STATELESS_VERSION) == 0;
    if (!call->is_stateless || !call->id)
        return true;
    const char *name = json_string_value(json_object_get(call->params, "name"));
    return protocol_check_meta(call) &&
           mirrors(request, call, "Mcp-Method", call->method, call->method) &&
           (!protocol_is_tool_call(call) || !name ||
            mirrors(request, call, "Mcp-Name", name, in_base64(&call->arena, name)));
}
