#include "gateway/http.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

bool http_is_token(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (!isalnum((unsigned char)text[i]) && !(text[i] && strchr("!#$%&'*+-.^_`|~", text[i])))
            return false;
    }
    return length > 0;
}

bool http_is_field_text(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (iscntrl((unsigned char)text[i]) && text[i] != '\t')
            return false;
    }
    return true;
}

static int fold(char c)
{
    return c == '_' || c == '.' ? '-' : tolower((unsigned char)c);
}

bool http_same_name(const char *a, const char *b)
{
    for (; *a && fold(*a) == fold(*b); a++)
        b++;
    return !*a && !*b;
}

const char *http_find(const http_headers *headers, const char *name)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (http_same_name(headers->items[i].name, name))
            return headers->items[i].value;
    }
    return NULL;
}

void http_remove(http_headers *headers, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < headers->count; i++) {
        if (!http_same_name(headers->items[i].name, name))
            headers->items[kept++] = headers->items[i];
    }
    headers->count = kept;
}

static bool list_holds(const char *list, const char *word)
{
    size_t wanted = strlen(word);
    while (*list) {
        size_t length = strcspn(list, ", \t");
        if (length == wanted && strncasecmp(list, word, length) == 0)
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

bool http_connection_lists(const http_headers *headers, const char *option)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (http_same_name(headers->items[i].name, "Connection") &&
            list_holds(headers->items[i].value, option))
            return true;
    }
    return false;
}

void http_remove_connection_options(http_headers *headers, struct arena *arena)
{
    http_headers kept = {0};
    for (size_t i = 0; i < headers->count; i++) {
        if (!http_connection_lists(headers, headers->items[i].name))
            LIST_ADD(arena, kept, headers->items[i]);
    }
    *headers = kept;
}

static bool is_among(const char *name, const char *const *names)
{
    for (; *names; names++) {
        if (http_same_name(name, *names))
            return true;
    }
    return false;
}

bool http_is_hop_header(const char *name)
{
    static const char *const names[] = {"Accept-Encoding",
                                        "Alt-Svc",
                                        "Connection",
                                        "Content-Length",
                                        "Expect",
                                        "Host",
                                        "HTTP2-Settings",
                                        "Keep-Alive",
                                        "Proxy",
                                        "Proxy-Authenticate",
                                        "Proxy-Authorization",
                                        "Proxy-Connection",
                                        "TE",
                                        "Trailer",
                                        "Transfer-Encoding",
                                        "Upgrade",
                                        NULL};
    return is_among(name, names);
}

bool http_is_routing_header(const char *name)
{
    static const char *const names[] = {"Forwarded",
                                        "X-Envoy-Original-Path",
                                        "X-Forwarded-Host",
                                        "X-Forwarded-Path",
                                        "X-Forwarded-Port",
                                        "X-Forwarded-Prefix",
                                        "X-Forwarded-Proto",
                                        "X-Forwarded-Server",
                                        "X-Forwarded-URI",
                                        "X-Host",
                                        "X-HTTP-Host-Override",
                                        "X-Original-Host",
                                        "X-Original-URI",
                                        "X-Original-URL",
                                        "X-Rewrite-URL",
                                        NULL};
    return is_among(name, names);
}

bool http_is_method_header(const char *name)
{
    static const char *const names[] = {"X-HTTP-Method", "X-HTTP-Method-Override",
                                        "X-Method-Override", NULL};
    return is_among(name, names);
}

bool http_is_range_header(const char *name)
{
    static const char *const names[] = {"Range", "Request-Range", "X-Ms-Range", NULL};
    return is_among(name, names);
}

bool http_is_cookie_header(const char *name)
{
    static const char *const names[] = {"Set-Cookie", "Set-Cookie2", NULL};
    return is_among(name, names);
}
