#include "mcp/http/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "mcp/http/headers.h"
#include "mcp/protocol.h"

#define PATH "/mcp"
#define SESSION_HEADER "Mcp-Session-Id"

enum {
    MAX_HEADER_BYTES = 64 * 1024, /* a token for a thousand tenants fits */
    IDLE_S = 30,
    LAST_REPLIES_S = 5,
    ACCEPT_PAUSE_US = 10 * 1000,
    STATUS_FORBIDDEN = 403,
    STATUS_WRONG_MEDIA_TYPE = 415,
};

struct http_server {
    const struct mcp_http_options *options;
    struct calls *calls;
    struct event_base *base;
    bool is_stopping;
};

static void add_header(struct evhttp_request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

static void reply(struct evhttp_request *request, int status, const struct buf *body)
{
    if (status == CALL_TOO_MANY || status == CALL_UNAVAILABLE)
        add_header(request, "Retry-After", "1");
    if (status == CALL_UNAUTHORIZED)
        add_header(request, "WWW-Authenticate",
                   headers_bearer(request) ? "Bearer realm=\"rowfence\", error=\"invalid_token\""
                                           : "Bearer realm=\"rowfence\"");
    add_header(request, "Cache-Control", "no-store");
    if (body->length)
        add_header(request, "Content-Type", "application/json");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), buf_text(body), body->length);
    evhttp_send_reply(request, status, NULL, NULL);
}

/* The message is a literal that needs no escape. */
static bool refuse(struct evhttp_request *request, int status, const char *message)
{
    AUTO_BUF struct buf body = {0};
    buf_printf(&body, "{\"jsonrpc\":\"2.0\",\"error\":{\"code\":%d,\"message\":\"%s\"}}",
               RPC_NOT_SERVED, message);
    reply(request, status, &body);
    return false;
}

/* Nothing is kept under it. It only tells apart the request ids of clients that share a token. */
static void add_session(struct evhttp_request *request)
{
    uint8_t noise[16];
    if (getrandom(noise, sizeof noise, 0) != sizeof noise)
        abort();
    AUTO_BUF struct buf session = {0};
    buf_add_hex(&session, noise, sizeof noise);
    add_header(request, SESSION_HEADER, session.data);
}

static void send_answer(const struct http_server *server, struct call *call)
{
    struct evhttp_request *request = call->origin;
    if (call->status == CALL_ANSWERED && strcmp(call->method, "initialize") == 0)
        add_session(request);
    if (call_is_cancelled(call) && !server->is_stopping) {
        /* A cancelled request must get no response, which only a stream that ends can say. */
        add_header(request, "Content-Type", "text/event-stream");
        reply(request, HTTP_OK, &(struct buf){0});
    } else {
        reply(request, call->status, &call->answer);
    }
    call_free(call);
}

static void allow_page(struct evhttp_request *request, const char *origin)
{
    add_header(request, "Access-Control-Allow-Origin", origin);
    add_header(request, "Access-Control-Allow-Methods", "POST");
    add_header(
        request, "Access-Control-Allow-Headers",
        "Authorization, Content-Type, MCP-Protocol-Version, Mcp-Method, Mcp-Name, " SESSION_HEADER);
    add_header(request, "Access-Control-Expose-Headers", "WWW-Authenticate, " SESSION_HEADER);
}

/* Returns false when it has replied. */
static bool screen(const struct http_server *server, struct evhttp_request *request)
{
    if (!headers_host_is_ours(request, server->options))
        return refuse(request, STATUS_FORBIDDEN, "this Host is not allowed; --host adds one");
    if (!headers_origin_is_allowed(request, server->options))
        return refuse(request, STATUS_FORBIDDEN, "this Origin is not allowed; --origin adds one");
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    if (!path || (strcmp(path, PATH) != 0 && strcmp(path, "/") != 0))
        return refuse(request, HTTP_NOTFOUND, "the MCP endpoint is " PATH);

    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    const char *origin = headers_get(request, "Origin");
    if (origin)
        allow_page(request, origin);
    if (origin && method == EVHTTP_REQ_OPTIONS) {
        reply(request, HTTP_NOCONTENT, &(struct buf){0});
        return false;
    }
    if (!headers_bearer(request))
        return refuse(request, CALL_UNAUTHORIZED,
                      "send Authorization: Bearer, with a JWT or what `rowfence token` prints");
    if (method != EVHTTP_REQ_POST) {
        add_header(request, "Allow", "POST");
        return refuse(request, HTTP_BADMETHOD, "send each message with POST");
    }
    if (!headers_say_json(request))
        return refuse(request, STATUS_WRONG_MEDIA_TYPE, "send Content-Type: application/json");
    return !server->is_stopping || refuse(request, CALL_UNAVAILABLE, "the server is stopping");
}

/* A malformed message keeps its answer, which is sent once the bearer has been accepted. */
static void read_message(const struct http_server *server, struct call *call)
{
    struct evhttp_request *request = call->origin;
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    size_t length = evbuffer_get_length(body);
    const char *text = length ? (const char *)evbuffer_pullup(body, -1) : "";
    if (!protocol_read(call, text, length) || !headers_match_message(request, call))
        return;
    const char *session = headers_get(request, SESSION_HEADER);
    call->session = arena_strdup(&call->arena, session ? session : "");
    calls_heed(server->calls, call);
    /* Before 2026-07-28, hanging up does not cancel. libevent would not notice until the reply. */
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    if (call->is_stateless)
        call->hangup = fcntl(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)),
                             F_DUPFD_CLOEXEC, 0);
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct http_server *server = context;
    struct credential credential;
    if (!screen(server, request))
        return;
    if (!credential_from_bearer(&credential, headers_bearer(request))) {
        refuse(request, CALL_UNAUTHORIZED, "the bearer is neither a JWT nor a rowfence token");
        return;
    }
    struct call *call = call_new(server->calls->server);
    call->origin = request;
    call->credential = credential;
    read_message(server, call);
    if (!calls_start(server->calls, call))
        send_answer(server, call);
}

static void stop_if_done(const struct http_server *server)
{
    if (server->is_stopping && !server->calls->running.count)
        event_base_loopbreak(server->base);
}

static void on_finished(evutil_socket_t pipe, short events, void *context)
{
    (void)pipe, (void)events;
    struct http_server *server = context;
    for (struct call *call; (call = calls_take(server->calls));)
        send_answer(server, call);
    stop_if_done(server);
}

static void on_signal(evutil_socket_t signals, short events, void *context)
{
    (void)signals, (void)events;
    struct http_server *server = context;
    server->is_stopping = true;
    calls_cancel_all(server->calls);
    stop_if_done(server);
}

static struct bufferevent *open_tls(struct event_base *base, void *context)
{
    SSL *tls = SSL_new(context);
    struct bufferevent *stream =
        tls ? bufferevent_openssl_socket_new(base, -1, tls, BUFFEREVENT_SSL_ACCEPTING,
                                             BEV_OPT_CLOSE_ON_FREE)
            : NULL;
    if (!stream)
        abort(); /* given NULL, libevent would speak plain HTTP */
    return stream;
}

/* Out of descriptors, accept() fails at once and for ever; do not spin on it. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    (void)listener, (void)context;
    usleep(ACCEPT_PAUSE_US);
}

static bool configure(struct http_server *server, struct evhttp *http)
{
    const struct mcp_http_options *options = server->options;
    evhttp_set_allowed_methods(http, UINT16_MAX); /* or libevent would answer 501 for 405 */
    evhttp_set_default_content_type(http, NULL);
    evhttp_set_timeout(http, IDLE_S);
    evhttp_set_max_headers_size(http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(http, MCP_MAX_MESSAGE_BYTES);
    evhttp_set_flags(http, EVHTTP_SERVER_LINGERING_CLOSE); /* so that the sender sees the 413 */
    evhttp_set_gencb(http, on_request, server);
    if (options->tls)
        evhttp_set_bevcb(http, open_tls, options->tls);
    for (size_t i = 0; i < options->listener_count; i++) {
        struct evconnlistener *listener = evconnlistener_new(
            server->base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, options->listeners[i]);
        if (!listener || !evhttp_bind_listener(http, listener))
            return false;
        evconnlistener_set_error_cb(listener, on_accept_error);
    }
    return true;
}

/* Runs until nothing can be done without waiting. The limit is for a flood of new requests. */
static void send_last_replies(struct event_base *base)
{
    event_base_loopexit(base, &(struct timeval){.tv_sec = LAST_REPLIES_S});
    event_base_loop(base, EVLOOP_NONBLOCK);
}

bool http_serve(struct calls *calls, int signals, struct error *error)
{
    struct http_server server = {calls->server->options->http, calls, .base = event_base_new()};
    if (!server.base)
        return error_errno(error, "cannot set up the event loop");
    struct evhttp *http = evhttp_new(server.base);
    struct event *finished =
        event_new(server.base, calls->finished[0], EV_READ | EV_PERSIST, on_finished, &server);
    if (!http || !finished)
        abort();
    bool ready = configure(&server, http) && event_add(finished, NULL) == 0 &&
                 event_base_once(server.base, signals, EV_READ, on_signal, &server, NULL) == 0;
    if (ready) {
        fprintf(stderr, "rowfence: listening on %s://%s" PATH "\n",
                server.options->tls ? "https" : "http", server.options->listen);
        event_base_dispatch(server.base);
        send_last_replies(server.base);
    }
    event_free(finished);
    evhttp_free(http);
    event_base_free(server.base);
    return ready || error_set(error, "cannot set up the HTTP server");
}
