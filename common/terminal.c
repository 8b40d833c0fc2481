#include "common/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/utf8.h"

bool terminal_has_color(FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");
    const char *term = getenv("TERM");
    return isatty(fileno(stream)) && !(no_color && no_color[0]) &&
           !(term && strcmp(term, "dumb") == 0);
}

static bool is_harmless(uint32_t character)
{
    if (character < 0xA0)
        return (character >= ' ' && character < 0x7F) || character == '\n' || character == '\t';
    return !(character >= 0x2028 && character <= 0x202E) &&
           !(character >= 0x2066 && character <= 0x2069);
}

void terminal_add_text(struct buf *out, const char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        uint32_t character;
        size_t size = utf8_decode(text + at, length - at, &character);
        bool starts_crlf = text[at] == '\r' && at + 1 < length && text[at + 1] == '\n';
        if (size && is_harmless(character))
            buf_add(out, text + at, size);
        else if (size > 1)
            buf_printf(out, "\\u%04X", character);
        else if (!starts_crlf)
            buf_printf(out, "\\x%02X", (uint8_t)text[at]);
        at += size ? size : 1;
    }
}
