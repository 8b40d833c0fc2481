/* A sandbox's HTTP request, and an API's answer that holds a secret. */
#include "gateway/request.h"
#include "gateway/reply.h"
#include "gateway/scrubber.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "s3cr/t+KEY"

enum {
    BODY_LIMIT = 300
};

static bool read_more(struct http_request *request, struct buf *input, struct fault *fault)
{
    return (request_has_head(request) || request_read_head(request, input, fault)) &&
           (!request_has_head(request) || request_is_whole(request) ||
            request_read_body(request, input, BODY_LIMIT, fault));
}

static void check_path(const char *path)
{
    assert(path);
    AUTO_FREE char *closed = xasprintf("%s/", path);
    assert(path[0] == '/' && fuzz_is_plain(path, strlen(path)) && !strpbrk(path, " ?#\\"));
    assert(!strstr(closed, "/../") && !strstr(closed, "/./") && !strcasestr(path, "%2e"));

    AUTO_BUF struct buf again = {0};
    struct error error;
    assert(url_normalise_path(path, strlen(path), &again, &error) && !strcmp(again.data, path));
}

static void describe(const struct http_request *request, struct buf *out)
{
    check_path(request->path);
    assert(http_is_token(request->method, strlen(request->method)));
    assert(fuzz_is_plain(request->query, strlen(request->query)) && !strchr(request->query, ' '));
    assert(request->body.length <= BODY_LIMIT);
    buf_printf(out, "%s %s:%u %s%s\n", request->method, request->authority.host,
               request->authority.port, request->path, request->query);
    for (size_t i = 0; i < request->headers.count; i++) {
        const struct http_header *header = &request->headers.items[i];
        assert(http_is_token(header->name, strlen(header->name)) &&
               !strpbrk(header->value, "\r\n"));
        buf_printf(out, "%s: %s\n", header->name, header->value);
    }
    buf_add(out, request->body.data, request->body.length);
}

/* Leaves `out` empty unless the bytes start with a whole, acceptable request. */
static void read_in_steps(struct cursor bytes, size_t step, struct buf *out)
{
    struct http_request request = {0};
    struct fault fault = {0};
    AUTO_BUF struct buf input = {0};
    bool acceptable = true;
    while (acceptable && bytes.left && !request_is_whole(&request)) {
        size_t length = step < bytes.left ? step : bytes.left;
        buf_add(&input, cursor_bytes(&bytes, length), length);
        acceptable = read_more(&request, &input, &fault);
    }
    if (!acceptable) {
        reply_add_fault(&input, &request, &fault, true);
    } else if (request_is_whole(&request)) {
        describe(&request, out);
        buf_printf(out, "and %zu bytes of the next", input.length + bytes.left);
    }
    request_free(&request);
}

static void check_scrubbing(struct cursor bytes, size_t step)
{
    static struct scrubber scrubber;
    if (!scrubber.forms.count)
        scrubber_learn(&scrubber, SECRET);
    AUTO_BUF struct buf held = {0};
    AUTO_BUF struct buf out = {0};
    while (bytes.left) {
        size_t length = step < bytes.left ? step : bytes.left;
        scrubber_pass_lines(&scrubber, &held, cursor_bytes(&bytes, length), length, &out);
    }
    scrubber_copy(&scrubber, buf_text(&held), held.length, &out);
    assert(!memmem(buf_text(&out), out.length, SECRET, strlen(SECRET)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor bytes = cursor_over(data, size);
    size_t step = cursor_u8(&bytes) + 1U;
    if (bytes.failed)
        return 0;
    AUTO_BUF struct buf at_once = {0};
    AUTO_BUF struct buf in_steps = {0};
    read_in_steps(bytes, size, &at_once);
    read_in_steps(bytes, step, &in_steps);
    assert(fuzz_same_bytes(&at_once, &in_steps));
    check_scrubbing(bytes, step);
    return 0;
}
