#include "gateway/request.h"

#include <assert.h>
#include <openssl/crypto.h>
#include <strings.h>

#include "common/cursor.h"
#include "common/percent.h"

enum {
    MAX_CHUNK_LINE = 1024,
    MAX_LENGTH_DIGITS = 15
};

void request_free(struct http_request *request)
{
    arena_free(&request->arena);
    buf_free(&request->body);
}

bool request_has_head(const struct http_request *request)
{
    return request->stage > REQUEST_AT_HEADER;
}

bool request_is_whole(const struct http_request *request)
{
    return request->stage == REQUEST_AT_END;
}

static bool malformed(struct fault *fault, const char *why)
{
    return fault_set(fault, FAULT_REQUEST, "malformed request: %s", why);
}

/* Leaves `line` NULL when the input does not hold a whole line yet. */
static bool take_line(struct http_request *request, struct cursor *input, struct buf *room,
                      const char **line, struct fault *fault)
{
    *line = NULL;
    const char *end = memchr(input->next, '\n', input->left);
    size_t length = end ? (size_t)(end - input->next) + 1 : input->left;
    bool in_head = !request_has_head(request) || request->stage == REQUEST_AT_TRAILER;
    if (in_head && length > HTTP_MAX_HEAD_BYTES - request->head_bytes)
        return fault_set(fault, FAULT_HEADER_SIZE, "the URL and headers are over %d bytes",
                         HTTP_MAX_HEAD_BYTES);
    if (!in_head && length > MAX_CHUNK_LINE)
        return malformed(fault, "a chunk's size line is too long");
    if (!end)
        return true;

    const char *bytes = cursor_bytes(input, length);
    if (length < 2 || bytes[length - 2] != '\r')
        return malformed(fault, "a line does not end in CR LF");
    if (!http_is_field_text(bytes, length - 2))
        return malformed(fault, "a line holds a control character");
    request->head_bytes += in_head ? length : 0;
    buf_truncate(room, 0);
    buf_add(room, bytes, length - 2);
    *line = buf_text(room);
    return true;
}

static bool read_request_line(struct http_request *request, const char *line, struct fault *fault)
{
    const char *first = strchr(line, ' ');
    const char *second = first ? strchr(first + 1, ' ') : NULL;
    if (!second || !http_is_token(line, (size_t)(first - line)))
        return malformed(fault, "the first line is not `METHOD /path HTTP/1.1`");
    request->method = arena_copy(&request->arena, line, (size_t)(first - line));
    request->target = arena_copy(&request->arena, first + 1, (size_t)(second - first - 1));
    request->http_1_0 = strcmp(second, " HTTP/1.0") == 0;
    if (!request->http_1_0 && strcmp(second, " HTTP/1.1") != 0)
        return malformed(fault, "only HTTP/1.1 and HTTP/1.0 are spoken");
    request->stage = REQUEST_AT_HEADER;
    return true;
}

static bool read_header(struct http_request *request, const char *line, struct fault *fault)
{
    size_t name_length = strcspn(line, ":");
    if (!line[name_length] || !http_is_token(line, name_length))
        return malformed(fault, "a header is not `Name: value` on one line");
    if (request->headers.count == HTTP_MAX_HEADERS)
        return fault_set(fault, FAULT_HEADER_SIZE, "there are over %d headers", HTTP_MAX_HEADERS);
    const char *value = line + name_length + 1;
    value += strspn(value, " \t");
    size_t value_length = strlen(value);
    while (value_length && strchr(" \t", value[value_length - 1]))
        value_length--;
    struct http_header header = {arena_copy(&request->arena, line, name_length),
                                 arena_copy(&request->arena, value, value_length)};
    LIST_ADD(&request->arena, request->headers, header);
    return true;
}

/* Fails when the header is repeated; `value` is NULL when it is absent. */
static bool find_once(const struct http_request *request, const char *name, const char **value,
                      struct fault *fault)
{
    *value = NULL;
    for (size_t i = 0; i < request->headers.count; i++) {
        if (strcasecmp(request->headers.items[i].name, name) != 0)
            continue;
        if (*value)
            return fault_set(fault, FAULT_REQUEST, "malformed request: %s is given twice", name);
        *value = request->headers.items[i].value;
    }
    return true;
}

/* Returns how many digits it read; 0 when there are none or too many. */
static size_t read_number(const char *text, int base, uint64_t *number)
{
    size_t count = 0;
    *number = 0;
    for (int digit; (digit = OPENSSL_hexchar2int((uint8_t)text[count])) >= 0 && digit < base;
         count++) {
        if (count == MAX_LENGTH_DIGITS)
            return 0;
        *number = *number * (uint64_t)base + (uint64_t)digit;
    }
    return count;
}

static bool read_framing(struct http_request *request, struct fault *fault)
{
    const char *length = NULL;
    const char *coding = NULL;
    if (!find_once(request, "Content-Length", &length, fault) ||
        !find_once(request, "Transfer-Encoding", &coding, fault))
        return false;
    if (length && coding)
        return malformed(fault, "it has both Content-Length and Transfer-Encoding");
    if (coding && (request->http_1_0 || strcasecmp(coding, "chunked") != 0))
        return malformed(fault, "Transfer-Encoding can only be `chunked`, in HTTP/1.1");
    if (length && (!*length || length[read_number(length, 10, &request->bytes_due)]))
        return malformed(fault, "Content-Length is not a plain number");
    request->has_body = length || coding;
    if (coding)
        request->stage = REQUEST_AT_CHUNK_SIZE;
    else
        request->stage = request->bytes_due ? REQUEST_AT_CONTENT : REQUEST_AT_END;
    return true;
}

static bool read_target(struct http_request *request, struct fault *fault)
{
    if (request->target[0] != '/')
        return malformed(fault, "the target is not a path; call the API directly, not as a proxy");
    if (strpbrk(request->target, "#\t"))
        return malformed(fault, "the target holds a # or a tab");
    size_t path_length = strcspn(request->target, "?");
    AUTO_BUF struct buf part = {0};
    struct error error;
    if (!url_normalise_path(request->target, path_length, &part, &error))
        return fault_set(fault, FAULT_PATH, "%s", error.message);
    request->path = arena_strdup(&request->arena, buf_text(&part));

    buf_truncate(&part, 0);
    percent_encode(&part, request->target + path_length, URL_SEGMENT_MARKS "%/?[]{}|^`\\\"<>");
    request->query = arena_strdup(&request->arena, buf_text(&part));
    return true;
}

static bool finish_head(struct http_request *request, struct fault *fault)
{
    const char *host = NULL;
    if (!find_once(request, "Host", &host, fault))
        return false;
    struct url_authority authority;
    if (!host || !url_read_authority(host, strlen(host), &authority))
        return malformed(fault, "Host is missing, or is not a name with an optional port");
    request->authority = authority;

    const char *expect = http_find(&request->headers, "Expect");
    request->wants_close = request->http_1_0 || http_connection_lists(&request->headers, "close");
    request->expects_continue =
        !request->http_1_0 && expect && strcasecmp(expect, "100-continue") == 0;
    if (!read_target(request, fault) || !read_framing(request, fault))
        return false;
    /* Before the call is judged, or a body could be judged by a Content-Type that is never sent. */
    http_remove_connection_options(&request->headers, &request->arena);
    return true;
}

static bool read_chunk_size(struct http_request *request, const char *line, struct fault *fault)
{
    size_t digits = read_number(line, 16, &request->bytes_due);
    if (digits == 0 || (line[digits] && line[digits] != ';'))
        return malformed(fault, "a chunk's size is not a hexadecimal number");
    request->stage = request->bytes_due ? REQUEST_AT_CHUNK : REQUEST_AT_TRAILER;
    return true;
}

static bool read_line(struct http_request *request, const char *line, struct fault *fault)
{
    switch (request->stage) {
    case REQUEST_AT_START:
        return read_request_line(request, line, fault);
    case REQUEST_AT_HEADER:
        return *line ? read_header(request, line, fault) : finish_head(request, fault);
    case REQUEST_AT_CHUNK_SIZE:
        return read_chunk_size(request, line, fault);
    case REQUEST_AT_CHUNK_END:
        request->stage = REQUEST_AT_CHUNK_SIZE;
        return !*line || malformed(fault, "a chunk is longer than its size says");
    default:
        assert(request->stage == REQUEST_AT_TRAILER);
        request->stage = *line ? REQUEST_AT_TRAILER : REQUEST_AT_END; /* trailers are dropped */
        return true;
    }
}

static bool take_content(struct http_request *request, struct cursor *input, size_t limit,
                         struct fault *fault)
{
    if (request->bytes_due > limit - request->body.length)
        return fault_set(fault, FAULT_REQUEST_SIZE, "the request's body is over %zu bytes", limit);
    size_t length = request->bytes_due < input->left ? (size_t)request->bytes_due : input->left;
    buf_add(&request->body, cursor_bytes(input, length), length);
    request->bytes_due -= length;
    if (request->bytes_due == 0)
        request->stage = request->stage == REQUEST_AT_CHUNK ? REQUEST_AT_CHUNK_END : REQUEST_AT_END;
    return true;
}

static bool read_until(bool (*reached)(const struct http_request *), struct http_request *request,
                       struct buf *input, size_t limit, struct fault *fault)
{
    struct cursor cursor = cursor_over(buf_text(input), input->length);
    AUTO_BUF struct buf room = {0};
    bool good = true;
    for (size_t before = SIZE_MAX; good && !reached(request) && cursor.left != before;) {
        before = cursor.left;
        const char *line = NULL;
        if (request->stage == REQUEST_AT_CONTENT || request->stage == REQUEST_AT_CHUNK)
            good = take_content(request, &cursor, limit, fault);
        else
            good = take_line(request, &cursor, &room, &line, fault) &&
                   (!line || read_line(request, line, fault));
    }
    buf_drop_front(input, input->length - cursor.left);
    return good;
}

bool request_read_head(struct http_request *request, struct buf *input, struct fault *fault)
{
    return read_until(request_has_head, request, input, 0, fault);
}

bool request_read_body(struct http_request *request, struct buf *input, size_t limit,
                       struct fault *fault)
{
    assert(request_has_head(request));
    return read_until(request_is_whole, request, input, limit, fault);
}
