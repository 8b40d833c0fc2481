#include "common/utf8.h"

static bool continues(char byte)
{
    return ((uint8_t)byte & 0xC0) == 0x80;
}

size_t utf8_decode(const char *text, size_t length, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code_point = 0;
    if (!length)
        return 0;
    uint8_t lead = (uint8_t)text[0];
    if (lead < 0x80) {
        *code_point = lead;
        return 1;
    }
    size_t size = lead >= 0xF8 ? 0 : lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC0 ? 2 : 0;
    if (!size || size > length)
        return 0;
    uint32_t value = lead & (0x7FU >> size);
    for (size_t i = 1; i < size; i++) {
        if (!continues(text[i]))
            return 0;
        value = value << 6 | ((uint8_t)text[i] & 0x3F);
    }
    if (value < smallest[size] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF))
        return 0;
    *code_point = value;
    return size;
}

size_t utf8_valid_prefix(const char *text, size_t length)
{
    size_t at = 0;
    while (at < length) {
        uint32_t ignored;
        size_t size = (uint8_t)text[at] < 0x80 ? 1 : utf8_decode(text + at, length - at, &ignored);
        if (!size)
            break;
        at += size;
    }
    return at;
}

size_t utf8_count(const char *text, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += !continues(text[i]);
    return count;
}

size_t utf8_offset(const char *text, size_t length, size_t index)
{
    for (size_t at = 0; at < length; at++) {
        if (!continues(text[at]) && index-- == 0)
            return at;
    }
    return length;
}
