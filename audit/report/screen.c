#include "audit/report/screen.h"

#include <string.h>

#include "audit/json.h"
#include "audit/timestamp.h"
#include "common/terminal.h"
#include "common/utf8.h"

void screen_free(struct screen *screen)
{
    buf_free(&screen->out);
    buf_free(&screen->scratch);
}

void screen_style(struct screen *screen, enum style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m",  [STYLE_DIM] = "\033[2m",     [STYLE_BOLD] = "\033[1m",
        [STYLE_RED] = "\033[1;31m", [STYLE_YELLOW] = "\033[33m", [STYLE_ADDED] = "\033[1;32m",
    };
    if (screen->colour)
        buf_add_text(&screen->out, codes[style]);
}

void screen_label(struct screen *screen, enum style style, const char *text)
{
    screen_style(screen, style);
    buf_add_text(&screen->out, text);
    screen_style(screen, STYLE_PLAIN);
}

void screen_text(struct screen *screen, const char *text, size_t length, const char *newline)
{
    for (const char *end = text + length; text < end;) {
        const char *line_end = memchr(text, '\n', (size_t)(end - text));
        size_t size = (size_t)((line_end ? line_end + 1 : end) - text);
        size_t plain = json_plain_prefix(text, size);
        buf_add(&screen->out, text, plain);
        terminal_add_text(&screen->out, text + plain, size - plain);
        if (line_end) {
            buf_truncate(&screen->out, screen->out.length - 1);
            buf_add_text(&screen->out, newline ? newline : "\\n");
        }
        text += size;
    }
}

void screen_excerpt(struct screen *screen, const char *text, size_t most)
{
    size_t length = strlen(text);
    size_t end = utf8_offset(text, length, most);
    screen_text(screen, text, end, " ");
    if (end < length)
        buf_add_text(&screen->out, "...");
}

void screen_name(struct screen *screen, const char *name, size_t length)
{
    if (length && json_plain_prefix(name, length) == length && !memchr(name, ' ', length))
        buf_add(&screen->out, name, length);
    else
        json_add_string(&screen->out, name, length);
}

void screen_duration(struct screen *screen, int64_t microseconds, int width)
{
    bool in_seconds = microseconds >= SECOND_US;
    int64_t hundredths = (microseconds / (in_seconds ? 5000 : 5) + 1) / 2;
    const char *unit = in_seconds ? " s" : " ms";
    int digits = width - 3 - (int)strlen(unit);
    buf_printf(&screen->out, "%*lld.%02d%s", digits > 0 ? digits : 0, (long long)(hundredths / 100),
               (int)(hundredths % 100), unit);
}

void screen_time(struct screen *screen, int64_t wall_us, bool precise)
{
    struct timestamp timestamp = {0};
    buf_add(&screen->out, timestamp_format(&timestamp, wall_us),
            strlen("2026-01-31T09:30:00") + (precise ? strlen(".000") : 0));
    buf_add_byte(&screen->out, 'Z');
}
