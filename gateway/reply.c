#include "gateway/reply.h"

#include <assert.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <strings.h>

/* Marks the gateway's own answers, so an API cannot send it. */
#define RULE_HEADER "Rowfence-Rule"

static bool asks_for_head(const struct http_request *request)
{
    return request->method && strcmp(request->method, "HEAD") == 0;
}

static bool may_have_body(int status)
{
    return status != 204 && status != 304;
}

bool reply_is_stream(const struct http_request *request, const struct reply_head *head)
{
    static const char *const types[] = {"text/event-stream", "application/x-ndjson",
                                        "application/jsonl"};
    const char *type = http_find(&head->headers, "Content-Type");
    if (!type || request->http_1_0 || asks_for_head(request) || !may_have_body(head->status))
        return false;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strncasecmp(type, types[i], strlen(types[i])) == 0)
            return true;
    }
    return false;
}

static void add_scrubbed(struct buf *out, const struct scrubber *scrubber, const char *text)
{
    scrubber_copy(scrubber, text, strlen(text), out);
}

static void add_header(struct buf *out, const struct scrubber *scrubber, struct http_header header)
{
    AUTO_BUF struct buf line = {0};
    AUTO_BUF struct buf scrubbed = {0};
    buf_printf(&line, "%s: %s", header.name, header.value);
    add_scrubbed(&scrubbed, scrubber, line.data);
    if (http_is_token(scrubbed.data, strcspn(scrubbed.data, ":")) &&
        http_is_field_text(scrubbed.data, scrubbed.length))
        buf_printf(out, "%s\r\n", scrubbed.data);
}

/* Everything but the framing. */
static void add_head(struct buf *out, const struct reply_head *head,
                     const struct scrubber *scrubber)
{
    buf_printf(out, "HTTP/1.1 %d ", head->status);
    if (http_is_field_text(head->status_text, strlen(head->status_text)))
        add_scrubbed(out, scrubber, head->status_text);
    buf_add_text(out, "\r\n");
    for (size_t i = 0; i < head->headers.count; i++) {
        const char *name = head->headers.items[i].name;
        if (!http_is_hop_header(name) && !http_same_name(name, RULE_HEADER))
            add_header(out, scrubber, head->headers.items[i]);
    }
}

static void end_head(struct buf *out, bool last)
{
    buf_add_text(out, last ? "Connection: close\r\n\r\n" : "\r\n");
}

void reply_add_whole(struct buf *out, const struct http_request *request,
                     const struct reply_head *head, const struct scrubber *scrubber,
                     const struct buf *body, bool last)
{
    add_head(out, head, scrubber);
    bool has_body = !asks_for_head(request) && may_have_body(head->status);
    const char *length = http_find(&head->headers, "Content-Length");
    if (has_body)
        buf_printf(out, "Content-Length: %zu\r\n", body->length);
    else if (length && asks_for_head(request))
        add_header(out, scrubber, (struct http_header){"Content-Length", length});
    end_head(out, last);
    if (has_body)
        buf_add(out, body->data, body->length);
}

void reply_add_stream_head(struct buf *out, const struct reply_head *head,
                           const struct scrubber *scrubber, bool last)
{
    add_head(out, head, scrubber);
    buf_add_text(out, "Transfer-Encoding: chunked\r\n");
    end_head(out, last);
}

void reply_add_chunk(struct buf *out, const char *bytes, size_t length)
{
    buf_printf(out, "%zx\r\n", length);
    buf_add(out, bytes, length);
    buf_add_text(out, "\r\n");
}

void reply_add_fault(struct buf *out, const struct http_request *request, const struct fault *fault,
                     bool last)
{
    const struct fault_kind *kind = fault_kind(fault->rule);
    json_t *object =
        json_pack("{s:s+, s:s}", "error", "rowfence: ", fault->message, "rule", kind->name);
    AUTO_FREE char *body = json_dumps(object, 0);
    json_decref(object);
    assert(body);

    buf_printf(
        out,
        "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n" RULE_HEADER
        ": %s\r\n",
        kind->status, kind->status_text, strlen(body) + 1, kind->name);
    if (fault->retry_after_s)
        buf_printf(out, "Retry-After: %" PRId64 "\r\n", fault->retry_after_s);
    end_head(out, last);
    if (!asks_for_head(request))
        buf_printf(out, "%s\n", body);
}
