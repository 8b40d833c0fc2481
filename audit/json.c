#include "audit/json.h"

#include <string.h>

#include "common/utf8.h"

/* Controls, and the characters that hide or reorder their neighbours. */
static bool is_invisible(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200b || c == 0x200e ||
           c == 0x200f || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2060 && c <= 0x2069) ||
           c == 0xfeff;
}

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

/* is_plain() for eight bytes: each term sets a byte's top bit when some byte is of its kind. */
static bool all_plain(const char *bytes)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    uint64_t high = word | (word + ones);
    uint64_t control = word - ones * ' ';
    uint64_t quote = (word ^ ones * '"') - ones;
    uint64_t backslash = (word ^ ones * '\\') - ones;
    return !((high | control | quote | backslash) & ones * 0x80);
}

size_t json_plain_prefix(const char *bytes, size_t length)
{
    size_t at = 0;
    while (length - at >= sizeof(uint64_t) && all_plain(bytes + at))
        at += sizeof(uint64_t);
    while (at < length && is_plain((unsigned char)bytes[at]))
        at++;
    return at;
}

/* A tenant can send megabytes of these, and every other waits while they are written. */
static void add_code_point(struct buf *out, uint32_t c)
{
    static const char hex[] = "0123456789abcdef";
    const char escape[] = {'\\',       'u', hex[c >> 12], hex[c >> 8 & 15], hex[c >> 4 & 15],
                           hex[c & 15]};
    buf_add(out, escape, sizeof escape);
}

/* Returns how many bytes it took. */
static size_t add_special(struct buf *out, const char *bytes, size_t length)
{
    static const char letters[] = {
        ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    unsigned char first = (unsigned char)bytes[0];
    if (first < sizeof letters && letters[first]) {
        const char escape[] = {'\\', letters[first]};
        buf_add(out, escape, sizeof escape);
        return 1;
    }
    uint32_t code_point = 0;
    size_t size = first ? utf8_decode(bytes, length, &code_point) : 1;
    if (!size)
        BUF_ADD_LITERAL(out, "\\ufffd");
    else if (is_invisible(code_point))
        add_code_point(out, code_point);
    else
        buf_add(out, bytes, size);
    return size ? size : 1;
}

void json_add_escaped(struct buf *out, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        size_t plain = json_plain_prefix(bytes + at, length - at);
        buf_add(out, bytes + at, plain);
        at += plain;
        while (at < length && !is_plain((unsigned char)bytes[at]))
            at += add_special(out, bytes + at, length - at);
    }
}

void json_add_string(struct buf *out, const char *bytes, size_t length)
{
    buf_add_byte(out, '"');
    json_add_escaped(out, bytes, length);
    buf_add_byte(out, '"');
}

void json_add_integer(struct buf *out, int64_t number)
{
    char digits[20];
    size_t at = sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do {
        digits[--at] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0)
        digits[--at] = '-';
    buf_add(out, digits + at, sizeof digits - at);
}

static bool needs_comma(const struct buf *out)
{
    return out->length && out->data[out->length - 1] != '{' && out->data[out->length - 1] != '[';
}

void json_next_item(struct buf *out)
{
    if (needs_comma(out))
        buf_add_byte(out, ',');
}

void json_add_key(struct buf *out, const char *key)
{
    size_t length = strlen(key);
    char *room = buf_reserve(out, length + 4);
    char *next = room;
    if (needs_comma(out))
        *next++ = ',';
    *next++ = '"';
    next = mempcpy(next, key, length);
    *next++ = '"';
    *next++ = ':';
    buf_commit(out, (size_t)(next - room));
}

void json_member_bytes(struct buf *out, const char *key, const char *bytes, size_t length)
{
    if (!bytes)
        return;
    json_add_key(out, key);
    json_add_string(out, bytes, length);
}

void json_member_text(struct buf *out, const char *key, const char *text)
{
    json_member_bytes(out, key, text, text ? strlen(text) : 0);
}

void json_member_integer(struct buf *out, const char *key, int64_t number)
{
    json_add_key(out, key);
    json_add_integer(out, number);
}

void json_member_flag(struct buf *out, const char *key, bool flag)
{
    json_add_key(out, key);
    buf_add_text(out, flag ? "true" : "false");
}
