#include "runner/relay/opening.h"

#include <ctype.h>

#include "common/cursor.h"

enum {
    CODE_CANCEL = 80877102,
    CODE_TLS = 80877103,
    CODE_GSS = 80877104,
    PROTOCOL_MAJOR = 3,
};

static void add_escaped(struct buf *options, const char *text)
{
    for (; *text; text++) {
        if (*text == '\\' || isspace((unsigned char)*text))
            buf_add_byte(options, '\\');
        buf_add_byte(options, *text);
    }
}

/* The user and the database are dropped: the token alone says who this is. */
static void take_setting(struct opening *opening, const char *name, const char *value)
{
    if (strcmp(name, "application_name") == 0) {
        opening->application = value;
    } else if (strcmp(name, "client_encoding") == 0) {
        opening->encoding = value;
    } else if (strcmp(name, "options") == 0) {
        buf_printf(&opening->options, " %s", value);
    } else if (strncmp(name, "_pq_.", strlen("_pq_.")) == 0) {
        opening->wants_newer_protocol = true;
    } else if (strcmp(name, "user") != 0 && strcmp(name, "database") != 0) {
        buf_add_text(&opening->options, " -c ");
        add_escaped(&opening->options, name);
        buf_add_byte(&opening->options, '=');
        add_escaped(&opening->options, value);
    }
}

struct opening opening_read(const void *body, size_t length)
{
    struct opening opening = {0};
    struct cursor cursor = cursor_over(body, length);
    uint32_t code = cursor_u32(&cursor);
    if (code == CODE_TLS || code == CODE_GSS) {
        opening.kind = OPENING_ENCRYPTION;
    } else if (code == CODE_CANCEL) {
        opening.kind = OPENING_CANCEL;
        opening.cancel_key = cursor_u32(&cursor);
        cursor_u32(&cursor);
    } else if (code >> 16 == PROTOCOL_MAJOR) {
        opening.kind = OPENING_SESSION;
        opening.wants_newer_protocol = (uint16_t)code != 0;
        for (const char *name; (name = cursor_text(&cursor))[0];)
            take_setting(&opening, name, cursor_text(&cursor));
    }
    if (!cursor_done(&cursor))
        opening.kind = OPENING_MALFORMED;
    return opening;
}
