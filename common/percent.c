#include "common/percent.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void percent_encode(struct buf *out, const char *text)
{
    for (; *text; text++) {
        uint8_t byte = (uint8_t)*text;
        if (byte < 0x80 && (isalnum(byte) || strchr("-._~", byte)))
            buf_add_byte(out, *text);
        else
            buf_printf(out, "%%%02X", byte);
    }
}

bool percent_decode(struct buf *out, const char *text)
{
    for (; *text; text++) {
        char byte = *text;
        if (byte == '%') {
            if (!isxdigit((uint8_t)text[1]) || !isxdigit((uint8_t)text[2]))
                return false;
            byte = (char)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        if (!byte)
            return false;
        buf_add_byte(out, byte);
    }
    return true;
}
