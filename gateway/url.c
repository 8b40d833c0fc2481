#include "gateway/url.h"

#include <ctype.h>
#include <string.h>

#include "common/percent.h"
#include "common/utf8.h"

enum {
    MAX_ESCAPE_LAYERS = 4
};

bool url_read_port(const char *text, size_t length, uint16_t *port)
{
    uint32_t value = 0;
    for (size_t i = 0; i < length; i++) {
        if (!isdigit((unsigned char)text[i]))
            return false;
        value = value * 10 + (uint32_t)(text[i] - '0');
        if (value > UINT16_MAX)
            return false;
    }
    *port = (uint16_t)value;
    return value != 0;
}

bool url_read_authority(const char *text, size_t length, struct url_authority *out)
{
    *out = (struct url_authority){0};
    const char *colon = memchr(text, ':', length);
    size_t host_length = colon ? (size_t)(colon - text) : length;
    if (colon && !url_read_port(colon + 1, length - host_length - 1, &out->port))
        return false;
    if (host_length && text[host_length - 1] == '.')
        host_length--;
    if (host_length == 0 || host_length > URL_MAX_HOST || text[host_length - 1] == '.')
        return false;
    for (size_t i = 0; i < host_length; i++) {
        bool empty_label = text[i] == '.' && (i == 0 || text[i - 1] == '.');
        if (!(isalnum((uint8_t)text[i]) || (text[i] && strchr("-._", text[i]))) || empty_label)
            return false;
        out->host[i] = (char)tolower(text[i]);
    }
    return true;
}

uint16_t url_default_port(bool tls)
{
    return tls ? 443 : 80;
}

void url_add_origin(struct buf *out, bool tls, const char *host, uint16_t port)
{
    buf_printf(out, "%s://%s", tls ? "https" : "http", host);
    if (port && port != url_default_port(tls))
        buf_printf(out, ":%u", port);
}

/* Unescapes unreserved characters, and writes every other escape in capitals. */
static bool normalise_escapes(const char *path, size_t length, struct buf *out)
{
    for (size_t i = 0; i < length; i++) {
        if (path[i] != '%') {
            percent_encode_byte(out, path[i], URL_SEGMENT_MARKS "/[]");
            continue;
        }
        int byte = percent_escape_at(path + i, length - i);
        if (byte < 0)
            return false;
        percent_encode_byte(out, (char)byte, "");
        i += 2;
    }
    return true;
}

static void remove_dot_segments(const char *path, struct buf *out)
{
    while (*path) {
        size_t length = 1 + strcspn(path + 1, "/");
        bool stays = length == 2 && path[1] == '.';
        bool climbs = length == 3 && path[1] == '.' && path[2] == '.';
        const char *parent = climbs ? strrchr(buf_text(out), '/') : NULL;
        if (parent)
            buf_truncate(out, (size_t)(parent - out->data));
        if (!stays && !climbs)
            buf_add(out, path, length);
        else if (!path[length])
            buf_add_byte(out, '/');
        path += length;
    }
}

/* Returns whether there was anything to unescape. */
static bool unescape_in_place(struct buf *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->length; i++) {
        int byte = percent_escape_at(text->data + i, text->length - i);
        text->data[kept++] = byte < 0 ? text->data[i] : (char)byte;
        i += byte < 0 ? 0 : 2;
    }
    bool changed = kept != text->length;
    buf_truncate(text, kept);
    return changed;
}

/* How many full stops a character becomes under Unicode's compatibility folding. */
static size_t dots_in(uint32_t c)
{
    if (c == 0x2025)
        return 2;
    return c == '.' || c == 0x2024 || c == 0xFE52 || c == 0xFF0E;
}

/* What one server or another takes for the end of a segment. */
static bool may_end_segment(uint32_t c)
{
    return c == '/' || c == '\\' || c == ';' || c == '?' || c == '#' || c == 0xFE68 ||
           c == 0xFF0F || c == 0xFF3C;
}

/*
 * Servers differ: some unescape twice, split at a backslash, drop `;parameters` or trim spaces.
 * A prefix holds under all of those readings when none of them finds a `..` segment.
 */
static bool check_every_reading(const struct buf *path, struct error *error)
{
    AUTO_BUF struct buf plain = {0};
    buf_add(&plain, path->data, path->length);
    buf_add_byte(&plain, '/');
    for (int layers = 1; unescape_in_place(&plain); layers++) {
        if (layers > MAX_ESCAPE_LAYERS)
            return error_set(error, "the path is escaped too many times over");
    }

    size_t dots = 0;
    bool only_dots = true;
    for (size_t at = 0, width; at < plain.length; at += width) {
        uint32_t c = 0;
        width = utf8_decode(plain.data + at, plain.length - at, &c);
        if (width == 0 || c < ' ' || c == 0x7F)
            return error_set(error, "the path holds a control character or is not UTF-8");
        if (!may_end_segment(c)) {
            dots += dots_in(c);
            only_dots = only_dots && (dots_in(c) || c == ' ' || c == '+');
            continue;
        }
        if (only_dots && dots >= 2)
            return error_set(error, "the path holds a disguised `..` segment");
        dots = 0;
        only_dots = true;
    }
    return true;
}

bool url_normalise_path(const char *path, size_t length, struct buf *out, struct error *error)
{
    if (length == 0 || path[0] != '/')
        return error_set(error, "the path must start with /");
    AUTO_BUF struct buf spelled = {0};
    if (!normalise_escapes(path, length, &spelled))
        return error_set(error, "the path holds a %% without two hexadecimal digits after it");
    remove_dot_segments(buf_text(&spelled), out);
    return check_every_reading(out, error);
}

bool url_path_within(const char *path, const char *prefix)
{
    size_t length = strlen(prefix);
    if (length == 0 || strncmp(path, prefix, length) != 0)
        return false;
    return prefix[length - 1] == '/' || path[length] == '/' || path[length] == '\0';
}
