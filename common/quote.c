#include "common/quote.h"

#include <string.h>

#include "common/utf8.h"

void quote_identifier(struct buf *out, const char *name)
{
    buf_add_byte(out, '"');
    for (; *name; name++) {
        if (*name == '"')
            buf_add_byte(out, '"');
        buf_add_byte(out, *name);
    }
    buf_add_byte(out, '"');
}

static bool is_plain(uint32_t character)
{
    return character >= ' ' && character <= '~' && character != '\\';
}

void quote_literal(struct buf *out, const char *text)
{
    size_t length = strlen(text);
    size_t plain = 0;
    while (plain < length && is_plain((uint8_t)text[plain]))
        plain++;
    buf_add_text(out, plain == length ? "'" : "E'");

    for (size_t at = 0; at < length;) {
        uint32_t character;
        size_t size = utf8_decode(text + at, length - at, &character);
        if (!size) /* passed on as a byte, for the server to reject */
            buf_printf(out, "\\x%02X", (uint8_t)text[at]);
        else if (character == '\'')
            buf_add_text(out, "''");
        else if (is_plain(character))
            buf_add_byte(out, (char)character);
        else
            buf_printf(out, character > 0xFFFF ? "\\U%08X" : "\\u%04X", character);
        at += size ? size : 1;
    }
    buf_add_byte(out, '\'');
}
