#include "gateway/call.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "common/clock.h"
#include "gateway/allowlist.h"
#include "gateway/guest.h"
#include "gateway/outbound.h"
#include "gateway/range.h"
#include "gateway/rate.h"

enum {
    CLIENT_PATIENCE_MS = 120 * 1000, /* for a request's head, and for an answer to be taken */
    MAX_LOGGED_URL = 4 * 1024,
    MAX_LOGGED_BODY = 64 * 1024,
    /* Past this many, a run's refusals are slowed down, so that they cannot flood the log. */
    PROMPT_REFUSALS = 1000,
    LATE_REFUSAL_MS = 1000,
};

struct call {
    struct service *service;
    struct caller *caller;
    struct guest *guest;
    struct snapshot *snapshot;
    CURLM *turn;

    int64_t started_us;
    struct http_request request;
    struct buf url; /* for the log */
    const struct api *api;
    struct scrubber scrubber;
    struct outbound outbound;
    struct buf answer; /* the scrubbed body; of a stream, only as much as the log takes */
    struct fault fault;
    bool attempted; /* the API may have seen the request */
    bool streaming; /* the client has the head of the API's answer */
};

static void call_free(struct call *call)
{
    outbound_free(&call->outbound);
    if (call->turn)
        caller_end_turn(call->caller, call->turn);
    service_release_snapshot(call->snapshot);
    request_free(&call->request);
    scrubber_free(&call->scrubber);
    buf_free(&call->url);
    buf_free(&call->answer);
}

static struct deadline within(const struct call *call, int64_t milliseconds)
{
    return deadline_in(milliseconds, call->caller->ended);
}

static bool send_to_client(struct call *call, const struct buf *bytes)
{
    struct deadline deadline = within(call, CLIENT_PATIENCE_MS);
    return guest_send(call->guest, bytes, &deadline);
}

/* A crowded run's connections are not kept idle, because others may be waiting for their place. */
static bool is_last_on_connection(const struct call *call)
{
    return !request_is_whole(&call->request) || call->request.wants_close ||
           call->caller->connections > CALLER_MAX_CONNECTIONS / 2;
}

static bool receive_more(struct call *call, const struct deadline *deadline)
{
    if (guest_receive(call->guest, deadline))
        return true;
    if (deadline_left_ms(deadline) == 0)
        return fault_set(&call->fault, FAULT_REQUEST_TIMEOUT,
                         "the request took too long to arrive");
    return fault_set(&call->fault, FAULT_REQUEST, "the connection closed in mid-request");
}

static bool read_head(struct call *call)
{
    struct deadline deadline = within(call, CLIENT_PATIENCE_MS);
    while (request_read_head(&call->request, &call->guest->input, &call->fault)) {
        if (request_has_head(&call->request))
            return true;
        if (!receive_more(call, &deadline))
            break;
    }
    return false;
}

static bool read_body(struct call *call)
{
    struct http_request *request = &call->request;
    struct deadline deadline = within(call, call->api->timeout_ms);
    AUTO_BUF struct buf invitation = {0};
    if (request->expects_continue)
        buf_add_text(&invitation, "HTTP/1.1 100 Continue\r\n\r\n");
    while (request_read_body(request, &call->guest->input, call->api->max_request_bytes,
                             &call->fault)) {
        if (request_is_whole(request))
            return true;
        if (!send_to_client(call, &invitation))
            return fault_set(&call->fault, FAULT_ENDED, "the client left");
        buf_truncate(&invitation, 0);
        if (!receive_more(call, &deadline))
            break;
    }
    return false;
}

static void note_url(struct call *call)
{
    const struct http_request *request = &call->request;
    if (request->authority.host[0])
        url_add_origin(&call->url, call->guest->tls, request->authority.host,
                       call->guest->asked.port);
    if (request->path)
        buf_printf(&call->url, "%s%s", request->path, request->query);
    else if (request->target)
        buf_add_text(&call->url, request->target);
    if (call->url.length > MAX_LOGGED_URL)
        buf_truncate(&call->url, MAX_LOGGED_URL);
}

static bool is_allowed(struct call *call)
{
    const struct guest *guest = call->guest;
    const struct arrival arrival = {.tenant = call->caller->tenant,
                                    .port = guest->asked.port,
                                    .tls = guest->tls,
                                    .server_name = guest->asked.host[0] ? guest->asked.host : NULL};
    return allowlist_admits(call->snapshot->settings.gateway, &arrival, &call->request, &call->api,
                            &call->fault);
}

static bool admit(struct call *call)
{
    call->snapshot = service_hold_snapshot(call->service);
    if (!is_allowed(call))
        return false;
    call->turn = caller_take_turn(call->caller);
    return call->turn || fault_set(&call->fault, FAULT_UPSTREAM, "the call could not be set up");
}

static bool keep_to_rate(struct call *call)
{
    const struct api *api = call->api;
    struct fault *fault = &call->fault;
    int64_t wait_us = 0;
    if (!rate_take(call->service->state_dir, api, call->caller->tenant, clock_wall_us, &wait_us,
                   &fault->detail))
        return fault_set(fault, FAULT_STATE, "the call cannot be counted; the log has the cause");
    fault->retry_after_s = (wait_us + 999999) / 1000000;
    return wait_us == 0 ||
           fault_set(fault, FAULT_RATE,
                     "this tenant may call %s %" PRId64 " times in %g s; retry in %" PRId64 " s",
                     api->name, api->rate_calls, (double)api->rate_window_ms / 1000,
                     fault->retry_after_s);
}

static bool refuse_unrecorded(struct call *call)
{
    return fault_set(&call->fault, FAULT_AUDIT, "the audit log cannot be written, so %s",
                     call->attempted ? "the answer is withheld; the call was made"
                                     : "no calls are made");
}

static bool record_secret(struct call *call, bool fetched)
{
    static const char *const sources[] = {
        [API_SECRET_FILE] = "file", [API_SECRET_ENV] = "env", [API_SECRET_COMMAND] = "command"};
    const struct audit_field fields[] = {
        AUDIT_TEXT("run", call->caller->run),
        AUDIT_TEXT("sub", call->caller->subject),
        AUDIT_TEXT("api", call->api->name),
        AUDIT_TEXT("from", sources[call->api->secret.source]),
        AUDIT_TEXT("method", call->request.method),
        AUDIT_TEXT("url", call->url.data),
        AUDIT_TEXT("verdict", fetched ? "ok" : "failed"),
        AUDIT_TEXT("reason", fetched ? NULL : call->fault.detail.message),
    };
    return service_record(call->service, call->caller->tenant, "secret", fields, COUNT_OF(fields));
}

/* The use of a secret is on record before the secret leaves. */
static bool start_outbound(struct call *call, const struct deadline *deadline)
{
    const struct api *api = call->api;
    AUTO_FREE char *secret = NULL;
    if (!service_log_is_written(call->service))
        return refuse_unrecorded(call);
    if (api->header_name) {
        secret = secrets_get(&call->snapshot->secrets, api, call->caller->tenant, deadline,
                             &call->scrubber, &call->fault.detail);
        if (!record_secret(call, secret))
            return refuse_unrecorded(call);
        if (!secret)
            return fault_set(&call->fault, FAULT_SECRET,
                             "this tenant's secret for %s is not available; the log has the cause",
                             api->name);
    }
    call->attempted = true;
    return outbound_start(&call->outbound, call->turn, api, &call->request, secret, &call->fault);
}

/* Passes on the lines that have come; `held` keeps the one that is not finished yet. */
static bool relay_lines(struct call *call, struct buf *held)
{
    struct outbound *outbound = &call->outbound;
    AUTO_BUF struct buf lines = {0};
    scrubber_pass_lines(&call->scrubber, held, outbound->body.data, outbound->body.length, &lines);
    buf_truncate(&outbound->body, 0);
    if (outbound->done)
        scrubber_copy(&call->scrubber, buf_text(held), held->length, &lines);
    if (call->answer.length < MAX_LOGGED_BODY)
        buf_add(&call->answer, lines.data, lines.length);

    AUTO_BUF struct buf out = {0};
    if (!call->streaming)
        reply_add_stream_head(&out, &outbound->head, &call->scrubber, is_last_on_connection(call));
    call->streaming = true;
    if (lines.length)
        reply_add_chunk(&out, lines.data, lines.length);
    return send_to_client(call, &out) || fault_set(&call->fault, FAULT_ENDED, "the client left");
}

static bool call_api(struct call *call)
{
    struct outbound *outbound = &call->outbound;
    struct deadline deadline = within(call, call->api->timeout_ms);
    if (!start_outbound(call, &deadline))
        return false;
    AUTO_BUF struct buf held = {0};
    while (!outbound->done) {
        if (!outbound_advance(outbound, &deadline, &call->fault))
            return false;
        if (reply_is_stream(&call->request, &outbound->head) && !relay_lines(call, &held))
            return false;
    }
    if (outbound->head.status == 401 || outbound->head.status == 403)
        secrets_expire(&call->snapshot->secrets, call->api, call->caller->tenant);
    scrubber_copy(&call->scrubber, buf_text(&outbound->body), outbound->body.length, &call->answer);
    buf_free(&outbound->body);
    if (call->api->header_name && !call->streaming)
        range_cut(&call->request, &outbound->head, &call->answer, &outbound->arena);
    return true;
}

static struct audit_field logged_body(const struct call *call, const char *key,
                                      const struct buf *body)
{
    bool wanted = call->api && call->api->log_bodies && body->length;
    int64_t length = body->length < MAX_LOGGED_BODY ? (int64_t)body->length : MAX_LOGGED_BODY;
    return AUDIT_BYTES(key, wanted ? body->data : NULL, length);
}

static bool record_call(struct call *call)
{
    /* While the log is failing, only calls that were made may add to what waits in memory. */
    if (!call->attempted && !service_log_is_written(call->service))
        return false;
    const struct fault *fault = &call->fault;
    const struct fault_kind *kind = fault_kind(fault->rule);
    const char *verdict = kind->refusal ? "refused" : "failed";
    bool answered = !fault->rule || call->streaming;
    AUTO_FREE char *reason = xasprintf("%s%s%s", fault->message, *fault->detail.message ? ": " : "",
                                       fault->detail.message);
    const struct audit_field fields[] = {
        AUDIT_TEXT("run", call->caller->run),
        AUDIT_TEXT("sub", call->caller->subject),
        AUDIT_TEXT("api", call->api ? call->api->name : NULL),
        AUDIT_TEXT("method", call->request.method),
        AUDIT_TEXT("url", call->url.data),
        AUDIT_NUMBER("status", answered ? call->outbound.head.status : kind->status),
        AUDIT_TEXT("verdict", fault->rule ? verdict : "ok"),
        AUDIT_TEXT("rule", kind->name),
        AUDIT_TEXT("reason", fault->rule ? reason : NULL),
        AUDIT_NUMBER("request_bytes", (int64_t)call->request.body.length),
        AUDIT_NUMBER("response_bytes", (int64_t)call->outbound.body_bytes),
        AUDIT_NUMBER("duration_us", clock_steady_us() - call->started_us),
        logged_body(call, "request_body", &call->request.body),
        logged_body(call, "response_body", &call->answer),
    };
    return service_record(call->service, call->caller->tenant, "api", fields, COUNT_OF(fields));
}

/* Even a call that is refused leaves a record, so this comes before the request is read. */
static void await_log_budget(struct call *call)
{
    struct deadline pause = within(call, LATE_REFUSAL_MS);
    while (!service_log_has_budget(call->service, call->caller->tenant) &&
           !deadline_run_ended(&pause))
        poll(&(struct pollfd){.fd = pause.ended, .events = POLLIN}, 1, LATE_REFUSAL_MS);
    call->started_us = clock_steady_us();
}

static bool make_call(struct call *call)
{
    await_log_budget(call);
    bool has_head = read_head(call);
    note_url(call);
    if (has_head && admit(call) && read_body(call) && is_allowed(call) && keep_to_rate(call) &&
        call_api(call))
        return true;
    struct deadline pause = within(call, LATE_REFUSAL_MS);
    if (!fault_kind(call->fault.rule)->refusal && deadline_run_ended(&pause))
        return fault_set(&call->fault, FAULT_ENDED, "the run ended before the call did");
    if (!call->attempted && call->caller->refusals++ >= PROMPT_REFUSALS)
        poll(&(struct pollfd){.fd = pause.ended, .events = POLLIN}, 1, LATE_REFUSAL_MS);
    return false;
}

enum next_step {
    NEXT_CALL,
    NEXT_LINGER,
    NEXT_DROP
};

static enum next_step serve_call(struct service *service, struct caller *caller,
                                 struct guest *guest)
{
    CLEANUP(call_free)
    struct call call = {
        .service = service, .caller = caller, .guest = guest, .started_us = clock_steady_us()};
    bool good = make_call(&call);
    if (!record_call(&call) && good)
        good = refuse_unrecorded(&call);

    bool last = is_last_on_connection(&call);
    AUTO_BUF struct buf out = {0};
    if (call.streaming && !good)
        return NEXT_DROP; /* the missing last chunk tells the client that the stream broke */
    if (call.streaming)
        reply_add_chunk(&out, "", 0);
    else if (good)
        reply_add_whole(&out, &call.request, &call.outbound.head, &call.scrubber, &call.answer,
                        last);
    else
        reply_add_fault(&out, &call.request, &call.fault, last);
    if (!send_to_client(&call, &out))
        return NEXT_DROP;
    return last ? NEXT_LINGER : NEXT_CALL;
}

/* Whether another request has begun. Some clients send an empty line after a body. */
static bool await_request(struct guest *guest, const struct deadline *deadline)
{
    do
        buf_drop_front(&guest->input, strspn(buf_text(&guest->input), "\r\n"));
    while (guest->input.length == 0 && guest_receive(guest, deadline));
    return guest->input.length > 0 && !deadline_run_ended(deadline);
}

void call_serve_connection(struct service *service, struct caller *caller, int socket)
{
    struct guest guest;
    struct deadline deadline = deadline_in(CLIENT_PATIENCE_MS, caller->ended);
    bool open = guest_open(&guest, socket, authority_tls_server(service->authority), &deadline);
    enum next_step next = open ? NEXT_CALL : NEXT_DROP;
    while (next == NEXT_CALL && await_request(&guest, &deadline)) {
        next = serve_call(service, caller, &guest);
        deadline = deadline_in(CLIENT_PATIENCE_MS, caller->ended);
    }
    if (next == NEXT_LINGER)
        guest_linger(&guest, &deadline);
    guest_close(&guest);
}
