/* Header fields, and which of them cross the gateway. No I/O. */
#pragma once

#include "common/arena.h"

enum {
    HTTP_MAX_HEAD_BYTES = 64 * 1024,
    HTTP_MAX_HEADERS = 256
};

struct http_header {
    const char *name;
    const char *value;
};

typedef LIST_OF(struct http_header) http_headers;

bool http_is_token(const char *text, size_t length);
/* Whether a header can carry this text: it has no control character but a tab. */
bool http_is_field_text(const char *text, size_t length);
/* Ignores case, and takes `_` and `.` for `-`, as servers that make variables of headers do. */
bool http_same_name(const char *a, const char *b);
/* The value of the first header of this name, or NULL. */
const char *http_find(const http_headers *headers, const char *name);
/* Takes out every header of this name. */
void http_remove(http_headers *headers, const char *name);

/* Whether a Connection header lists this option, which is `close` or the name of a header. */
bool http_connection_lists(const http_headers *headers, const char *option);
/* Takes out the headers that Connection names, which are meant for the next hop alone. */
void http_remove_connection_options(http_headers *headers, struct arena *arena);

/* Describes one connection or one message's framing, so each side of the gateway has its own. */
bool http_is_hop_header(const char *name);
/* Asks a server to act on another host or path than the request line's. */
bool http_is_routing_header(const char *name);
/* Asks a server to act on another method than the request line's. */
bool http_is_method_header(const char *name);
/* Asks for a part of the answer. */
bool http_is_range_header(const char *name);
/* Gives the client a cookie. */
bool http_is_cookie_header(const char *name);
