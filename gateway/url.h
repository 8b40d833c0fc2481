/* Brings the parts of a URL to the one spelling that rules are held against. No I/O. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

enum {
    URL_MAX_HOST = 253
};

struct url_authority {
    char host[URL_MAX_HOST + 1]; /* in lower case, without a final dot */
    uint16_t port;               /* 0 when none is given */
};

/* Reads `name` or `name:port`, and nothing else: no user, no escapes, no brackets. */
MUST_CHECK bool url_read_authority(const char *text, size_t length, struct url_authority *out);
/* Reads a port from 1 to 65535. */
MUST_CHECK bool url_read_port(const char *text, size_t length, uint16_t *port);
uint16_t url_default_port(bool tls);
/* Appends `scheme://host`, and the port unless it is the scheme's own. */
void url_add_origin(struct buf *out, bool tls, const char *host, uint16_t port);

/*
 * Writes the normal form of a path (RFC 3986, section 6.2.2) to the empty `out`. Fails for one that
 * a lenient server could still read as climbing, such as `/a/..%2fb` or `/a/..;/b`.
 */
MUST_CHECK bool url_normalise_path(const char *path, size_t length, struct buf *out,
                                   struct error *error);
/* Whether `path` is `prefix` or lies below it: `/v1` covers `/v1/x` but not `/v10`. */
bool url_path_within(const char *path, const char *prefix);

/* What a path segment may hold unescaped, beside the unreserved characters. */
#define URL_SEGMENT_MARKS "!$&'()*+,;=:@"
