#include "gateway/outbound.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "gateway/address.h"
#include "gateway/range.h"
#include "gateway/template.h"

/* Judging the very address that is about to be dialled leaves no gap for DNS rebinding. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    (void)purpose;
    struct outbound *outbound = context;
    if (!outbound->api->connect_to && !address_is_public(&to->addr)) {
        outbound->address_refused = true;
        return CURL_SOCKET_BAD;
    }
    outbound->address_allowed = true;
    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

/* When a reused connection dies unanswered, libcurl sends again, though the API may have acted. */
static int before_sending(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    struct outbound *outbound = context;
    if (outbound->sent && !outbound->repeatable)
        return CURL_PREREQFUNC_ABORT;
    outbound->sent = true;
    return CURL_PREREQFUNC_OK;
}

static size_t take_header_line(char *line, size_t size, size_t length, void *context)
{
    (void)size;
    struct outbound *outbound = context;
    outbound->head_bytes += length;
    if (outbound->head_bytes > HTTP_MAX_HEAD_BYTES) {
        outbound->stopped_by = FAULT_HEADER_SIZE;
        return 0;
    }
    if (outbound->head_arrived)
        return length; /* a trailer */

    char *text = arena_copy(&outbound->arena, line, length);
    text[strcspn(text, "\r\n")] = '\0';
    long status = 0;
    curl_easy_getinfo(outbound->transfer, CURLINFO_RESPONSE_CODE, &status);
    outbound->head.status = (int)status;
    outbound->head_arrived = !*text && status >= 200;
    size_t before_text = strlen("HTTP/1.1 200 ");
    if (strncmp(text, "HTTP/", strlen("HTTP/")) == 0)
        outbound->head.status_text = strlen(text) > before_text ? text + before_text : "";
    return length;
}

/* The limit counts decoded bytes, so it also stops a compression bomb. */
static size_t take_body(char *bytes, size_t size, size_t length, void *context)
{
    (void)size;
    struct outbound *outbound = context;
    if (length > outbound->api->max_response_bytes - outbound->body_bytes) {
        outbound->stopped_by = FAULT_RESPONSE_SIZE;
        return 0;
    }
    buf_add(&outbound->body, bytes, length);
    outbound->body_bytes += length;
    return length;
}

static bool append(struct curl_slist **list, const char *line)
{
    struct curl_slist *longer = curl_slist_append(*list, line);
    *list = longer ? longer : *list;
    return longer;
}

static bool is_forwarded(const struct api *api, struct http_header header)
{
    if (http_is_hop_header(header.name) || http_is_routing_header(header.name))
        return false;
    if (!api->header_name)
        return true;
    return !range_asks_for_bytes(header) && !http_same_name(header.name, api->header_name);
}

/* A part of a compressed body cannot be decoded, so such an answer has to pass as it is. */
static bool forwards_range(const struct api *api, const struct http_request *request)
{
    bool asks = false;
    for (size_t i = 0; i < request->headers.count; i++)
        asks |= range_asks_for_bytes(request->headers.items[i]);
    return asks && !api->header_name;
}

static bool list_headers(struct outbound *outbound, const struct http_request *request,
                         const char *secret)
{
    const struct api *api = outbound->api;
    /* To libcurl, `Name:` withholds a header of its own, and `Name;` sends an empty one. */
    struct curl_slist **list = &outbound->headers;
    bool listed = append(list, "Accept:") && append(list, "Content-Type:") &&
                  append(list, "Expect:") &&
                  (outbound->decodes || append(list, "Accept-Encoding: identity"));
    for (size_t i = 0; i < request->headers.count && listed; i++) {
        struct http_header header = request->headers.items[i];
        if (is_forwarded(api, header))
            listed = append(list, arena_printf(&outbound->arena, "%s%s%s", header.name,
                                               *header.value ? ": " : ";", header.value));
    }
    if (!secret || !listed)
        return listed;
    AUTO_BUF struct buf credential = {0};
    buf_printf(&credential, "%s: ", api->header_name);
    template_fill(&credential, api->header_value, API_SECRET_MARK, secret);
    return append(list, credential.data);
}

#define SET(option, value) (curl_easy_setopt(outbound->transfer, option, value) == CURLE_OK)

/* Scheme, host and port come from the configuration, and never from the request. */
static bool set_destination(struct outbound *outbound, const struct http_request *request)
{
    const struct api *api = outbound->api;
    AUTO_BUF struct buf url = {0};
    url_add_origin(&url, api->tls, api->host, api->port);
    buf_printf(&url, "%s%s", request->path, request->query);
    if (api->connect_to &&
        !append(&outbound->connect_to, arena_printf(&outbound->arena, "::%s", api->connect_to)))
        return false;
    if (api->ca_file && !(SET(CURLOPT_CAINFO, api->ca_file) && SET(CURLOPT_CAPATH, NULL)))
        return false;
    return SET(CURLOPT_URL, url.data) && SET(CURLOPT_PATH_AS_IS, 1L) &&
           SET(CURLOPT_CONNECT_TO, outbound->connect_to) && SET(CURLOPT_PROXY, "") &&
           SET(CURLOPT_FOLLOWLOCATION, 0L) && SET(CURLOPT_SSL_VERIFYPEER, 1L) &&
           SET(CURLOPT_SSL_VERIFYHOST, 2L) &&
           SET(CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           SET(CURLOPT_OPENSOCKETFUNCTION, open_socket) && SET(CURLOPT_OPENSOCKETDATA, outbound);
}

static bool set_message(struct outbound *outbound, const struct http_request *request)
{
    if (!SET(CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1) ||
        !SET(CURLOPT_HTTPHEADER, outbound->headers))
        return false;
    if (strcmp(request->method, "HEAD") == 0)
        return SET(CURLOPT_NOBODY, 1L);
    if (request->has_body && !(SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length) &&
                               SET(CURLOPT_POSTFIELDS, buf_text(&request->body))))
        return false;
    /* With this, libcurl decodes each compression that it knows, and fails on any other. */
    return SET(CURLOPT_CUSTOMREQUEST, request->method) &&
           (!outbound->decodes || SET(CURLOPT_ACCEPT_ENCODING, ""));
}

static bool set_receivers(struct outbound *outbound)
{
    return SET(CURLOPT_NOSIGNAL, 1L) && SET(CURLOPT_PREREQFUNCTION, before_sending) &&
           SET(CURLOPT_PREREQDATA, outbound) && SET(CURLOPT_ERRORBUFFER, outbound->curl_error) &&
           SET(CURLOPT_HEADERFUNCTION, take_header_line) && SET(CURLOPT_HEADERDATA, outbound) &&
           SET(CURLOPT_WRITEFUNCTION, take_body) && SET(CURLOPT_WRITEDATA, outbound);
}

bool outbound_start(struct outbound *outbound, CURLM *connections, const struct api *api,
                    const struct http_request *request, const char *secret, struct fault *fault)
{
    outbound->api = api;
    outbound->connections = connections;
    outbound->head.status_text = "";
    outbound->decodes = !forwards_range(api, request);
    outbound->repeatable =
        strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0;
    outbound->transfer = curl_easy_init();
    if (connections && outbound->transfer && list_headers(outbound, request, secret) &&
        set_destination(outbound, request) && set_message(outbound, request) &&
        set_receivers(outbound) &&
        curl_multi_add_handle(connections, outbound->transfer) == CURLM_OK)
        return true;
    return fault_set(fault, FAULT_UPSTREAM, "the call to %s could not be set up", api->host);
}

static bool collect_head(struct outbound *outbound, struct fault *fault)
{
    struct arena *arena = &outbound->arena;
    for (struct curl_header *field = NULL;
         (field = curl_easy_nextheader(outbound->transfer, CURLH_HEADER, -1, field));) {
        struct http_header header = {arena_strdup(arena, field->name),
                                     arena_strdup(arena, field->value)};
        /* A coding that is left undone would carry a secret past the scrubber. */
        if (http_same_name(header.name, "Transfer-Encoding") &&
            strcasecmp(header.value, "chunked") != 0)
            return fault_set(fault, FAULT_UPSTREAM, "%s used an unsupported Transfer-Encoding",
                             outbound->api->host);
        /* A session that the secret has opened is as good as the secret. */
        if (!outbound->api->header_name || !http_is_cookie_header(header.name))
            LIST_ADD(arena, outbound->head.headers, header);
    }
    /* Some servers take a range from the query, or from a Range that names no unit. */
    if (outbound->api->header_name && range_is_partial(&outbound->head))
        return fault_set(fault, FAULT_UPSTREAM,
                         "%s sent a part of its answer, which cannot be searched for the secret; "
                         "ask for parts with `Range: bytes=`",
                         outbound->api->host);
    http_remove_connection_options(&outbound->head.headers, arena);
    if (outbound->decodes)
        http_remove(&outbound->head.headers, "Content-Encoding");
    outbound->has_head = true;
    return true;
}

static bool explain_failure(struct outbound *outbound, CURLcode code, struct fault *fault)
{
    const struct api *api = outbound->api;
    if (outbound->stopped_by == FAULT_RESPONSE_SIZE)
        return fault_set(fault, FAULT_RESPONSE_SIZE, "the answer from %s is over %zu bytes",
                         api->host, api->max_response_bytes);
    if (outbound->stopped_by == FAULT_HEADER_SIZE)
        return fault_set(fault, FAULT_RESPONSE_SIZE, "the headers from %s are over %d bytes",
                         api->host, HTTP_MAX_HEAD_BYTES);
    if (outbound->address_refused && !outbound->address_allowed)
        return fault_set(fault, FAULT_ADDRESS,
                         "%s resolves to a loopback, private or link-local address, which only "
                         "connect_to can allow",
                         api->host);
    if (code == CURLE_ABORTED_BY_CALLBACK)
        code = CURLE_GOT_NOTHING;
    /* Once the request is out, libcurl's own text may quote the answer, and so the secret. */
    if (!outbound->sent)
        error_set(&fault->detail, "%s", outbound->curl_error);
    return fault_set(fault, FAULT_UPSTREAM, "the call to %s failed: %s", api->host,
                     curl_easy_strerror(code));
}

static bool drive(struct outbound *outbound, struct fault *fault)
{
    int count = 0;
    if (curl_multi_perform(outbound->connections, &count) != CURLM_OK)
        return explain_failure(outbound, CURLE_FAILED_INIT, fault);
    const CURLMsg *message = curl_multi_info_read(outbound->connections, &count);
    outbound->done = message != NULL;
    if (message && message->data.result != CURLE_OK)
        return explain_failure(outbound, message->data.result, fault);
    if (message && !outbound->head_arrived)
        return explain_failure(outbound, CURLE_WEIRD_SERVER_REPLY, fault);
    return true;
}

bool outbound_advance(struct outbound *outbound, const struct deadline *deadline,
                      struct fault *fault)
{
    size_t before = outbound->body_bytes;
    struct curl_waitfd ended = {.fd = deadline->ended, .events = CURL_WAIT_POLLIN};
    while (deadline_left_ms(deadline) > 0) {
        if (!drive(outbound, fault))
            return false;
        if (outbound->head_arrived && !outbound->has_head)
            return collect_head(outbound, fault);
        if (outbound->done || outbound->body_bytes > before)
            return true;
        curl_multi_poll(outbound->connections, &ended, 1, deadline_left_ms(deadline), NULL);
    }
    return fault_set(fault, FAULT_TIMEOUT, "%s did not finish answering within %" PRId64 " ms",
                     outbound->api->host, outbound->api->timeout_ms);
}

void outbound_free(struct outbound *outbound)
{
    if (outbound->connections && outbound->transfer)
        curl_multi_remove_handle(outbound->connections, outbound->transfer);
    curl_easy_cleanup(outbound->transfer);
    curl_slist_free_all(outbound->headers);
    curl_slist_free_all(outbound->connect_to);
    buf_free(&outbound->body);
    arena_free(&outbound->arena);
}
