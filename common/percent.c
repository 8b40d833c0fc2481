#include "common/percent.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void percent_encode_byte(struct buf *out, char byte, const char *kept)
{
    if (isalnum((uint8_t)byte) || (byte && (strchr("-._~", byte) || strchr(kept, byte))))
        buf_add_byte(out, byte);
    else
        buf_printf(out, "%%%02X", (uint8_t)byte);
}

void percent_encode(struct buf *out, const char *text, const char *kept)
{
    for (; *text; text++)
        percent_encode_byte(out, *text, kept);
}

int percent_escape_at(const char *text, size_t length)
{
    if (length < 3 || text[0] != '%' || !isxdigit((uint8_t)text[1]) || !isxdigit((uint8_t)text[2]))
        return -1;
    return (int)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
}

bool percent_decode(struct buf *out, const char *text)
{
    for (; *text; text += *text == '%' ? 3 : 1) {
        int byte = *text == '%' ? percent_escape_at(text, strnlen(text, 3)) : (uint8_t)*text;
        if (byte <= 0)
            return false;
        buf_add_byte(out, (char)byte);
    }
    return true;
}
