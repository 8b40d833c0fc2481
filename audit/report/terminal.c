#include "audit/report/terminal.h"

#include <string.h>

#include "audit/json.h"
#include "audit/timestamp.h"
#include "common/utf8.h"

void terminal_free(struct terminal *terminal)
{
    buf_free(&terminal->out);
    buf_free(&terminal->scratch);
}

void terminal_style(struct terminal *terminal, enum style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m",  [STYLE_DIM] = "\033[2m",     [STYLE_BOLD] = "\033[1m",
        [STYLE_RED] = "\033[1;31m", [STYLE_YELLOW] = "\033[33m", [STYLE_ADDED] = "\033[1;32m",
    };
    if (terminal->colour)
        buf_add_text(&terminal->out, codes[style]);
}

void terminal_label(struct terminal *terminal, enum style style, const char *text)
{
    terminal_style(terminal, style);
    buf_add_text(&terminal->out, text);
    terminal_style(terminal, STYLE_PLAIN);
}

void terminal_text(struct terminal *terminal, const char *text, size_t length, const char *newline)
{
    struct buf *out = &terminal->out;
    for (size_t at = 0; at < length;) {
        size_t size = json_plain_prefix(text + at, length - at);
        uint32_t code_point = ' ';
        if (!size)
            size = utf8_decode(text + at, length - at, &code_point);

        if (!size)
            buf_printf(out, "\\x%02x", (unsigned char)text[at++]);
        else if (code_point == '\n')
            buf_add_text(out, newline ? newline : "\\n");
        else if (code_point == '\t')
            buf_add_text(out, newline ? "    " : "\\t");
        else if (json_is_invisible(code_point))
            buf_printf(out, code_point < 0x80 ? "\\x%02x" : "\\u%04x", code_point);
        else
            buf_add(out, text + at, size);
        at += size;
    }
}

void terminal_excerpt(struct terminal *terminal, const char *text, size_t most)
{
    size_t length = strlen(text);
    size_t end = utf8_offset(text, length, most);
    terminal_text(terminal, text, end, " ");
    if (end < length)
        buf_add_text(&terminal->out, "...");
}

void terminal_name(struct terminal *terminal, const char *name, size_t length)
{
    if (length && json_plain_prefix(name, length) == length && !memchr(name, ' ', length))
        buf_add(&terminal->out, name, length);
    else
        json_add_string(&terminal->out, name, length);
}

void terminal_duration(struct terminal *terminal, int64_t microseconds, int width)
{
    bool in_seconds = microseconds >= SECOND_US;
    int64_t hundredths = microseconds / (in_seconds ? 10000 : 10);
    const char *unit = in_seconds ? " s" : " ms";
    int digits = width - 3 - (int)strlen(unit);
    buf_printf(&terminal->out, "%*lld.%02d%s", digits > 0 ? digits : 0,
               (long long)(hundredths / 100), (int)(hundredths % 100), unit);
}

void terminal_time(struct terminal *terminal, int64_t wall_us, bool precise)
{
    struct timestamp timestamp = {0};
    buf_add(&terminal->out, timestamp_format(&timestamp, wall_us),
            strlen("2026-01-31T09:30:00") + (precise ? strlen(".000") : 0));
    buf_add_byte(&terminal->out, 'Z');
}
