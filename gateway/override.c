#include "gateway/override.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

#include "common/percent.h"

enum {
    LONGEST_WORD = 32 /* more than any method, or the name of any parameter that gives one */
};

/* Allowed nowhere, so that what cannot be judged is refused. */
#define UNREADABLE_METHOD "an unreadable _method"

struct search {
    struct arena *arena;
    method_list *methods;
};

/* A name or a value as servers compare it: in upper case, without spaces, up to a NUL. */
struct word {
    char text[LONGEST_WORD + 1];
};

static struct word read_word(const char *text, const char *end, bool is_escaped)
{
    struct word word = {0};
    for (size_t length = 0; text < end && length < LONGEST_WORD; text++) {
        int byte = is_escaped && *text == '+' ? ' ' : (unsigned char)*text;
        int escape = is_escaped ? percent_escape_at(text, (size_t)(end - text)) : -1;
        if (escape >= 0) {
            byte = escape;
            text += 2;
        }
        if (!byte)
            break;
        if (!isspace(byte))
            word.text[length++] = (char)(isgraph(byte) ? toupper(byte) : '?');
    }
    return word;
}

static bool names_method(struct word word)
{
    /* `_method[]` is a list whose first item some servers take, and `[_method]` is `_method`. */
    char *name = word.text + strspn(word.text, "[]");
    name[strcspn(name, "[]")] = '\0';
    return http_same_name(name, "_method") || http_same_name(name, "_HttpMethod") ||
           http_same_name(name, "$httpMethod") || http_is_method_header(name);
}

static void add_method(const struct search *search, struct word method)
{
    for (size_t i = 0; i < search->methods->count; i++)
        if (strcmp(search->methods->items[i], method.text) == 0)
            return;
    /* No API allows this many, so the request is refused whatever the rest are. */
    if (method.text[0] && search->methods->count < HTTP_MAX_HEADERS * 2)
        LIST_ADD(search->arena, *search->methods, arena_strdup(search->arena, method.text));
}

/* The first of the bytes in `marks`, or `end`. */
static const char *find_mark(const char *text, const char *end, const char *marks)
{
    while (text < end && !(*text && strchr(marks, *text)))
        text++;
    return text;
}

static void search_form(const struct search *search, const char *text, const char *end)
{
    while (text < end) {
        const char *stop = find_mark(text, end, "&;");
        const char *equals = find_mark(text, stop, "=");
        if (equals < stop && names_method(read_word(text, equals, true)))
            add_method(search, read_word(equals + 1, stop, true));
        text = stop + (stop < end);
    }
}

/* Whether a part's headers have `name=_method`, however it is quoted, or `name*=UTF-8''_method`. */
static bool part_names_method(const char *head, const char *end)
{
    while (head < end) {
        const char *stop = find_mark(head, end, "=\"';\r\n");
        if (names_method(read_word(head, stop, true)))
            return true;
        head = stop + (stop < end);
    }
    return false;
}

static const char *find_blank_line(const char *text, const char *end)
{
    while ((text = find_mark(text, end, "\n")) < end && ++text < end)
        if (*text == '\n' || (*text == '\r' && end - text > 1 && text[1] == '\n'))
            return text + (*text == '\r') + 1;
    return end;
}

static void search_parts(const struct search *search, const char *text, const char *end)
{
    static const char header[] = "Content-Disposition";
    for (; end - text >= (ptrdiff_t)sizeof header; text++) {
        if (tolower((unsigned char)*text) != 'c' ||
            strncasecmp(text, header, sizeof header - 1) != 0)
            continue;
        const char *value = find_blank_line(text, end);
        if (part_names_method(text, value))
            add_method(search, read_word(value, find_mark(value, end, "\r\n"), false));
        text = value - 1;
    }
}

/* Steps from string to string, since a tree of a large body would take many times its size. */
static void search_json(const struct search *search, const char *text, const char *end)
{
    struct word last = {0};
    bool is_method_next = false;
    for (long depth = 0; text < end; text++) {
        depth += (*text == '{' || *text == '[') - (*text == '}' || *text == ']');
        if (is_method_next && (*text == '[' || *text == '{'))
            add_method(search, (struct word){UNREADABLE_METHOD});
        if (*text != '"') {
            if (!isspace((unsigned char)*text))
                is_method_next = *text == ':' && depth == 1 && names_method(last);
            continue;
        }
        const char *start = text++;
        while ((text = find_mark(text, end, "\"\\")) < end - 1 && *text == '\\')
            text += 2;
        if (text >= end)
            return;
        if (depth != 1)
            continue;
        json_t *string = json_loadb(start, (size_t)(text + 1 - start), JSON_DECODE_ANY, NULL);
        const char *value = string ? json_string_value(string) : "?";
        last = read_word(value, value + strlen(value), false);
        json_decref(string);
        if (is_method_next)
            add_method(search, last);
        is_method_next = false;
    }
}

/* Servers differ on which Content-Type counts when there are several, so each one does here. */
static bool has_type(const struct http_request *request, const char *part)
{
    for (size_t i = 0; i < request->headers.count; i++) {
        struct http_header header = request->headers.items[i];
        if (http_same_name(header.name, "Content-Type") && strcasestr(header.value, part))
            return true;
    }
    return false;
}

static void search_body(const struct search *search, const struct http_request *request)
{
    const char *body = buf_text(&request->body);
    const char *end = body + request->body.length;
    if (has_type(request, "urlencoded") || !has_type(request, "/") ||
        (has_type(request, "multipart/") && !has_type(request, "boundary=")))
        search_form(search, body, end);
    if (has_type(request, "multipart/"))
        search_parts(search, body, end);
    if (has_type(request, "json"))
        search_json(search, body, end);
}

void override_find_methods(const struct http_request *request, struct arena *arena,
                           method_list *methods)
{
    for (size_t i = 0; i < request->headers.count; i++)
        if (http_is_method_header(request->headers.items[i].name))
            LIST_ADD(arena, *methods, request->headers.items[i].value);
    const struct search search = {arena, methods};
    if (request->query[0])
        search_form(&search, request->query + 1, request->query + strlen(request->query));
    if (request_is_whole(request) && strcmp(request->method, "POST") == 0)
        search_body(&search, request);
}
