#include "gateway/range.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define UNIT "bytes"

/* `end` is one past the last byte. It is empty when the body has none of the bytes asked for. */
struct range {
    size_t start;
    size_t end;
};

bool range_asks_for_bytes(struct http_header header)
{
    return http_is_range_header(header.name) && strcasestr(header.value, UNIT);
}

bool range_is_partial(const struct reply_head *head)
{
    const char *range = http_find(&head->headers, "Content-Range");
    const char *type = http_find(&head->headers, "Content-Type");
    return head->status == 206 &&
           ((range && strcasestr(range, UNIT)) || (type && strcasestr(type, "byteranges")));
}

/* A number that is too large becomes the largest, which lies beyond any body too. */
static bool read_position(const char **text, size_t *position)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *position = strtoul(*text, &end, 10);
    *text = end;
    return true;
}

/* Reads `bytes=FIRST-LAST`, `bytes=FIRST-` or `bytes=-COUNT`. */
static bool read_range(const char *text, size_t length, struct range *range)
{
    if (strncasecmp(text, UNIT "=", strlen(UNIT "=")) != 0)
        return false;
    text += strlen(UNIT "=");
    size_t first = 0;
    size_t last = SIZE_MAX;
    bool has_first = read_position(&text, &first);
    if (*text++ != '-')
        return false;
    bool has_last = read_position(&text, &last);
    if (has_first)
        *range = (struct range){first, last < length ? last + 1 : length};
    else
        *range = (struct range){last < length ? length - last : 0, length};
    return !*text && (has_first || has_last) && first <= last;
}

/* If-Range asks for the whole once the resource has changed. A weak tag never matches. */
static bool is_unchanged(const struct http_request *request, const struct reply_head *head)
{
    const char *known = http_find(&request->headers, "If-Range");
    if (!known)
        return true;
    const char *current = http_find(&head->headers, known[0] == '"' ? "ETag" : "Last-Modified");
    return current && strcmp(known, current) == 0;
}

static void describe_part(struct reply_head *head, const char *part, struct arena *arena)
{
    static const char *const of_the_whole[] = {"Content-Range", "Content-MD5", "Content-Digest"};
    for (size_t i = 0; i < COUNT_OF(of_the_whole); i++)
        http_remove(&head->headers, of_the_whole[i]);
    LIST_ADD(arena, head->headers, (struct http_header){"Content-Range", part});
}

void range_cut(const struct http_request *request, struct reply_head *head, struct buf *body,
               struct arena *arena)
{
    const char *azure = http_find(&request->headers, "X-Ms-Range");
    const char *asked = azure ? azure : http_find(&request->headers, "Range");
    size_t length = body->length;
    struct range range;
    if (!asked || strcmp(request->method, "GET") != 0 || head->status != 200 || length == 0 ||
        !read_range(asked, length, &range) || !is_unchanged(request, head))
        return;

    if (range.start >= range.end) {
        *head = (struct reply_head){416, "Range Not Satisfiable", head->headers};
        describe_part(head, arena_printf(arena, UNIT " */%zu", length), arena);
        buf_truncate(body, 0);
        return;
    }
    *head = (struct reply_head){206, "Partial Content", head->headers};
    describe_part(
        head, arena_printf(arena, UNIT " %zu-%zu/%zu", range.start, range.end - 1, length), arena);
    buf_truncate(body, range.end);
    buf_drop_front(body, range.start);
}
