#include "proxy/wire/encoding.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>

#include "common/utf8.h"

struct encoding {
    const char *name; /* as PostgreSQL compares names: letters and digits, in lower case */
    const char *alias;
    const char *iconv_name;
};

static const struct encoding encodings[] = {
    {"utf8", "unicode", "UTF-8"},           {"sqlascii", "", "UTF-8"},
    {"latin1", "iso88591", "ISO-8859-1"},   {"latin2", "iso88592", "ISO-8859-2"},
    {"latin3", "iso88593", "ISO-8859-3"},   {"latin4", "iso88594", "ISO-8859-4"},
    {"latin5", "iso88599", "ISO-8859-9"},   {"latin6", "iso885910", "ISO-8859-10"},
    {"latin7", "iso885913", "ISO-8859-13"}, {"latin8", "iso885914", "ISO-8859-14"},
    {"latin9", "iso885915", "ISO-8859-15"}, {"latin10", "iso885916", "ISO-8859-16"},
    {"win866", "windows866", "CP866"},      {"win874", "windows874", "CP874"},
    {"win1250", "windows1250", "CP1250"},   {"win1251", "windows1251", "CP1251"},
    {"win1252", "windows1252", "CP1252"},   {"win1253", "windows1253", "CP1253"},
    {"win1254", "windows1254", "CP1254"},   {"win1255", "windows1255", "CP1255"},
    {"win1256", "windows1256", "CP1256"},   {"win1257", "windows1257", "CP1257"},
    {"win1258", "windows1258", "CP1258"},
};

const struct encoding *const encoding_utf8 = &encodings[0];
static const struct encoding *const sql_ascii = &encodings[1];

const struct encoding *encoding_find(const char *name)
{
    char clean[16] = "";
    for (size_t length = 0; *name && length < sizeof clean - 1; name++) {
        if (isalnum((uint8_t)*name))
            clean[length++] = (char)tolower((uint8_t)*name);
    }
    for (size_t i = 0; clean[0] && i < COUNT_OF(encodings); i++) {
        if (strcmp(clean, encodings[i].name) == 0 || strcmp(clean, encodings[i].alias) == 0)
            return &encodings[i];
    }
    return NULL;
}

const struct encoding *encoding_in_effect(const char *client, const char *server)
{
    const struct encoding *encoding = encoding_find(client);
    if (encoding == sql_ascii) /* which turns conversion off */
        encoding = encoding_find(server);
    return encoding == sql_ascii ? encoding_utf8 : encoding;
}

bool encoding_is_ascii(const char *text, size_t length)
{
    uint64_t all = 0;
    size_t at = 0;
    for (uint64_t word; length - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        all |= word;
    }
    for (; at < length; at++)
        all |= (uint8_t)text[at];
    return !(all & UINT64_MAX / 0xff * 0x80);
}

/* Each character goes alone, or iconv would merge a letter with the accent after it. */
static bool convert_character(iconv_t converter, const char *character, size_t length,
                              struct buf *out)
{
    char result[8];
    char *from = (char *)character;
    char *to = result;
    size_t room = sizeof result;
    bool converted = iconv(converter, &from, &length, &to, &room) == 0;
    converted = iconv(converter, NULL, NULL, &to, &room) == 0 && converted && to > result;
    if (converted)
        buf_add(out, result, sizeof result - room);
    return converted;
}

static bool convert(const struct encoding *from, const struct encoding *to, const char *text,
                    size_t length, struct buf *out)
{
    if (from == to ? utf8_valid_prefix(text, length) == length : encoding_is_ascii(text, length)) {
        buf_add(out, text, length);
        return true;
    }
    iconv_t converter = iconv_open(to->iconv_name, from->iconv_name);
    bool opened = (intptr_t)converter != -1;
    bool complete = true;
    for (size_t at = 0; at < length;) {
        uint32_t ignored;
        size_t size = from == encoding_utf8 ? utf8_decode(text + at, length - at, &ignored) : 1;
        if ((uint8_t)text[at] < 0x80) {
            buf_add_byte(out, text[at]);
        } else if (!size || !opened || !convert_character(converter, text + at, size, out)) {
            buf_add_byte(out, '?');
            complete = false;
        }
        at += size ? size : 1;
    }
    if (opened)
        iconv_close(converter);
    return complete;
}

bool encoding_to_utf8(const struct encoding *from, const char *text, size_t length, struct buf *out)
{
    return convert(from, encoding_utf8, text, length, out);
}

bool encoding_from_utf8(const struct encoding *to, const char *text, size_t length, struct buf *out)
{
    return convert(encoding_utf8, to, text, length, out);
}
