#include "audit/read/record.h"

#include <ctype.h>
#include <stdlib.h>

#include "audit/json.h"
#include "audit/timestamp.h"
#include "common/utf8.h"

enum {
    DEEPEST_NESTING = 16
};

static char peek(const struct cursor *cursor)
{
    return cursor->left && !cursor->failed ? *cursor->next : '\0';
}

static bool take(struct cursor *cursor, char byte)
{
    return peek(cursor) == byte && cursor_bytes(cursor, 1);
}

/* The writer adds no spaces, but a tool that a log has passed through may. */
static bool take_mark(struct cursor *cursor, char mark)
{
    while (take(cursor, ' ')) {
    }
    bool taken = take(cursor, mark);
    while (take(cursor, ' ')) {
    }
    return taken;
}

static uint32_t read_hex4(struct cursor *cursor)
{
    char digits[5] = "";
    for (size_t i = 0; i < 4; i++) {
        digits[i] = (char)cursor_u8(cursor);
        cursor->failed |= !isxdigit((unsigned char)digits[i]);
    }
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* Reads what follows a backslash. */
static uint32_t read_escape(struct cursor *cursor)
{
    static const char meanings[] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    uint8_t letter = cursor_u8(cursor);
    if (letter != 'u') {
        cursor->failed |= letter >= sizeof meanings || !meanings[letter];
        return cursor->failed ? 0 : (uint32_t)meanings[letter];
    }
    uint32_t unit = read_hex4(cursor);
    if (unit < 0xd800 || unit > 0xdfff)
        return unit;
    struct cursor ahead = *cursor;
    uint32_t low = take(&ahead, '\\') && take(&ahead, 'u') ? read_hex4(&ahead) : 0;
    if (unit >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
        return 0xfffd;
    *cursor = ahead;
    return 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
}

static bool skip_string(struct cursor *cursor)
{
    if (!take(cursor, '"'))
        return false;
    while (cursor_bytes(cursor, json_plain_prefix(cursor->next, cursor->left)) && cursor->left) {
        if (take(cursor, '"'))
            return true;
        if (take(cursor, '\\')) {
            read_escape(cursor);
            continue;
        }
        uint32_t code_point = 0;
        size_t size = utf8_decode(cursor->next, cursor->left, &code_point);
        if (!size || code_point < 0xa0)
            return false;
        cursor_bytes(cursor, size);
    }
    return false;
}

static bool skip_digits(struct cursor *cursor)
{
    size_t count = 0;
    while (count < cursor->left && cursor->next[count] >= '0' && cursor->next[count] <= '9')
        count++;
    return count && cursor_bytes(cursor, count);
}

static bool skip_number(struct cursor *cursor)
{
    take(cursor, '-');
    if ((!take(cursor, '0') && !skip_digits(cursor)) || (take(cursor, '.') && !skip_digits(cursor)))
        return false;
    if (!take(cursor, 'e') && !take(cursor, 'E'))
        return true;
    if (!take(cursor, '+'))
        take(cursor, '-');
    return skip_digits(cursor);
}

static bool skip_word(struct cursor *cursor, const char *word)
{
    const char *text = cursor_bytes(cursor, strlen(word));
    return text && memcmp(text, word, strlen(word)) == 0;
}

static bool skip_value(struct cursor *cursor, int depth);

static bool skip_items(struct cursor *cursor, char closing, int depth)
{
    cursor_bytes(cursor, 1);
    if (take_mark(cursor, closing))
        return true;
    do {
        if (closing == '}' && !(skip_string(cursor) && take_mark(cursor, ':')))
            return false;
        if (depth > DEEPEST_NESTING || !skip_value(cursor, depth + 1))
            return false;
    } while (take_mark(cursor, ','));
    return take(cursor, closing);
}

static bool skip_value(struct cursor *cursor, int depth)
{
    switch (peek(cursor)) {
    case '"':
        return skip_string(cursor);
    case '[':
        return skip_items(cursor, ']', depth);
    case '{':
        return skip_items(cursor, '}', depth);
    case 't':
        return skip_word(cursor, "true");
    case 'f':
        return skip_word(cursor, "false");
    case 'n':
        return skip_word(cursor, "null");
    default:
        return skip_number(cursor);
    }
}

static bool read_value(struct cursor *cursor, struct value *value)
{
    value->text = cursor->next;
    bool ok = skip_value(cursor, 0);
    value->length = (size_t)(cursor->next - value->text);
    return ok;
}

static bool read_member(struct cursor *cursor, struct value *key, struct value *value)
{
    return peek(cursor) == '"' && read_value(cursor, key) && take_mark(cursor, ':') &&
           read_value(cursor, value);
}

struct cursor value_items(struct value array_or_object)
{
    struct cursor items = cursor_over(array_or_object.text, array_or_object.length);
    items.failed = !take_mark(&items, '[') && !take_mark(&items, '{');
    return items;
}

bool value_next_item(struct cursor *items, struct value *item)
{
    take_mark(items, ',');
    return !items->failed && read_value(items, item);
}

bool value_next_member(struct cursor *items, struct value *key, struct value *value)
{
    take_mark(items, ',');
    return read_member(items, key, value);
}

#define MEMBER(name)                                                      \
    {                                                                     \
        "\"" #name "\"", sizeof(#name) + 1, offsetof(struct record, name) \
    }

static struct value *find_member(struct record *record, struct value key)
{
    static const struct {
        const char *key;
        size_t length;
        size_t offset;
    } members[] = {
        MEMBER(time),
        MEMBER(type),
        MEMBER(tenant),
        MEMBER(token),
        MEMBER(run),
        MEMBER(client),
        MEMBER(verdict),
        MEMBER(rule),
        MEMBER(reason),
        MEMBER(sqlstate),
        MEMBER(rows),
        MEMBER(duration_us),
        MEMBER(tables),
        MEMBER(sql),
        MEMBER(rewritten),
        MEMBER(added),
        MEMBER(blocked_attempts),
        MEMBER(parameters),
        MEMBER(event),
        MEMBER(url),
        MEMBER(message),
    };
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (members[i].length == key.length && members[i].key[1] == key.text[1] &&
            memcmp(members[i].key, key.text, key.length) == 0)
            return (struct value *)((char *)record + members[i].offset);
    }
    return NULL;
}

bool record_parse(const char *line, size_t length, struct record *record)
{
    *record = (struct record){.line = {line, length}};
    struct cursor cursor = cursor_over(line, length);
    if (!take_mark(&cursor, '{'))
        return false;
    do {
        struct value key;
        struct value value;
        if (!read_member(&cursor, &key, &value))
            return false;
        struct value *member = find_member(record, key);
        if (member)
            *member = value;
        else if (value_is(key, "v"))
            record->version = value_count(value, 0);
    } while (take_mark(&cursor, ','));
    return take_mark(&cursor, '}') && cursor_done(&cursor) && record->version &&
           value_is_string(record->type) && value_is_string(record->time) &&
           timestamp_parse(record->time.text + 1, record->time.length - 2, &record->time_us);
}

bool value_is_string(struct value value)
{
    return value.length && value.text[0] == '"';
}

bool value_is(struct value value, const char *word)
{
    return value_is_string(value) && value.length == strlen(word) + 2 &&
           memcmp(value.text + 1, word, value.length - 2) == 0;
}

static void add_utf8(struct buf *out, uint32_t code_point)
{
    static const uint8_t first_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buf_add_byte(out, (char)(first_bits[more] | code_point >> 6 * more));
    while (more--)
        buf_add_byte(out, (char)(0x80 | (code_point >> 6 * more & 0x3f)));
}

const char *value_text(struct value value, struct buf *out)
{
    buf_truncate(out, 0);
    if (!value_is_string(value))
        return "";
    struct cursor cursor = cursor_over(value.text + 1, value.length - 2);
    while (cursor.left && !cursor.failed) {
        const char *backslash = memchr(cursor.next, '\\', cursor.left);
        size_t plain = backslash ? (size_t)(backslash - cursor.next) : cursor.left;
        buf_add(out, cursor_bytes(&cursor, plain), plain);
        if (take(&cursor, '\\'))
            add_utf8(out, read_escape(&cursor));
    }
    return buf_text(out);
}

int64_t value_count(struct value value, int64_t fallback)
{
    if (!value.length || value.length > 18)
        return fallback;
    int64_t count = 0;
    for (size_t i = 0; i < value.length; i++) {
        if (value.text[i] < '0' || value.text[i] > '9')
            return fallback;
        count = count * 10 + (value.text[i] - '0');
    }
    return count;
}
