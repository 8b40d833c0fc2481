#include "proxy/rewriters/shape.h"

#include <string.h>
#include <strings.h>

#include "common/utf8.h"

/* Control characters, which a text that has a shape holds nowhere but in its strings. */
enum mark {
    MARK_NONE,
    MARK_STRING,
    MARK_INT32,
    MARK_INT64,
    MARK_NUMERIC,
};

enum character_class {
    UNUSUAL,
    PLAIN, /* white space, punctuation and operators that start nothing longer */
    LETTER,
    DIGIT,
    STRING_QUOTE,
    NAME_QUOTE,
    DOLLAR,
    DASH,
    SLASH,
};

// clang-format off
static const uint8_t classes[256] = {
    [' '] = PLAIN, ['\t'] = PLAIN, ['\n'] = PLAIN, ['\r'] = PLAIN,
    ['('] = PLAIN, [')'] = PLAIN, ['['] = PLAIN, [']'] = PLAIN, [','] = PLAIN, [';'] = PLAIN,
    ['.'] = PLAIN, [':'] = PLAIN, ['='] = PLAIN, ['<'] = PLAIN, ['>'] = PLAIN, ['!'] = PLAIN,
    ['+'] = PLAIN, ['*'] = PLAIN, ['%'] = PLAIN, ['^'] = PLAIN, ['|'] = PLAIN, ['&'] = PLAIN,
    ['~'] = PLAIN, ['@'] = PLAIN, ['#'] = PLAIN, ['?'] = PLAIN,
    ['a' ... 'z'] = LETTER, ['A' ... 'Z'] = LETTER, ['_'] = LETTER, [0x80 ... 0xFF] = LETTER,
    ['0' ... '9'] = DIGIT,
    ['\''] = STRING_QUOTE, ['"'] = NAME_QUOTE, ['$'] = DOLLAR, ['-'] = DASH, ['/'] = SLASH,
};
// clang-format on

struct lexer {
    const char *start;
    const char *end;
};

/* Past either end of the text there is white space. */
static uint8_t byte_at(const struct lexer *lexer, const char *at, int distance)
{
    bool inside = distance < 0 ? at - lexer->start >= -distance : lexer->end - at > distance;
    return inside ? (uint8_t)at[distance] : ' ';
}

static bool is_in_word(uint8_t byte)
{
    return classes[byte] == LETTER || classes[byte] == DIGIT;
}

static const char *skip_digits(const struct lexer *lexer, const char *at)
{
    while (at < lexer->end && classes[(uint8_t)*at] == DIGIT)
        at++;
    return at;
}

/* Each of these returns where its token ends, or NULL when the token is unusual. */

static const char *scan_word(const struct lexer *lexer, const char *word)
{
    const char *at = word + 1;
    while (at < lexer->end && is_in_word((uint8_t)*at))
        at++;
    /* The grammar itself picks the type of FLOAT(n) by the value of n. */
    return at - word == 5 && (*word | 0x20) == 'f' && strncasecmp(word, "float", 5) == 0 ? NULL
                                                                                         : at;
}

/* As in E'\n', x'1F' and U&"d\0061t". */
static bool has_prefix(const struct lexer *lexer, const char *quote)
{
    return is_in_word(byte_at(lexer, quote, -1)) || byte_at(lexer, quote, -1) == '&';
}

static const char *scan_quoted_name(const struct lexer *lexer, const char *quote)
{
    if (has_prefix(lexer, quote))
        return NULL;
    for (const char *at = quote + 1; at < lexer->end && (uint8_t)*at >= ' '; at++)
        if (*at == '"')
            return at + 1;
    return NULL;
}

static const char *scan_string(const struct lexer *lexer, const char *quote)
{
    const char *at = quote;
    do {
        at = memchr(at + 1, '\'', (size_t)(lexer->end - at - 1));
        if (!at)
            return NULL;
        at++;
    } while (byte_at(lexer, at, 0) == '\'');

    /* Two strings with a line break between them are one. */
    const char *next = at;
    while (next < lexer->end && (uint8_t)*next <= ' ')
        next++;
    /* The parser never sees this string, so it is checked here as the parser would check it. */
    size_t length = (size_t)(at - quote);
    bool usual = !has_prefix(lexer, quote) && byte_at(lexer, next, 0) != '\'' &&
                 !memchr(quote, '\0', length) && utf8_valid_prefix(quote, length) == length;
    return usual ? at : NULL;
}

static const char *end_of_digits(const struct lexer *lexer, const char *at)
{
    uint8_t next = byte_at(lexer, at, 0);
    return classes[next] == LETTER || next == '.' || next == '$' ? NULL : at;
}

static const char *scan_parameter(const struct lexer *lexer, const char *dollar)
{
    const char *at = skip_digits(lexer, dollar + 1);
    return at == dollar + 1 || has_prefix(lexer, dollar) ? NULL : end_of_digits(lexer, at);
}

static int compare_number(const char *digits, size_t length, const char *other)
{
    size_t other_length = strlen(other);
    return length == other_length ? memcmp(digits, other, length) : length < other_length ? -1 : 1;
}

/* The two numbers whose kind changes under a minus sign stay in the shape as they are. */
static enum mark integer_mark(const char *digits, size_t length)
{
    for (; length > 1 && *digits == '0'; length--)
        digits++;
    int against_32 = compare_number(digits, length, "2147483648");
    if (against_32 <= 0)
        return against_32 < 0 ? MARK_INT32 : MARK_NONE;
    int against_64 = compare_number(digits, length, "9223372036854775808");
    return against_64 < 0 ? MARK_INT64 : against_64 > 0 ? MARK_NUMERIC : MARK_NONE;
}

static const char *scan_number(const struct lexer *lexer, const char *first, enum mark *mark)
{
    const char *at = skip_digits(lexer, first);
    if (byte_at(lexer, at, 0) == '.' && classes[byte_at(lexer, at, 1)] == DIGIT) {
        at = skip_digits(lexer, at + 1);
        *mark = MARK_NUMERIC;
    } else {
        *mark = integer_mark(first, (size_t)(at - first));
    }
    return byte_at(lexer, first, -1) == '.' ? NULL : end_of_digits(lexer, at);
}

static const char *scan_token(const struct lexer *lexer, const char *at, enum mark *mark)
{
    switch (classes[(uint8_t)*at]) {
    case PLAIN:
        return at + 1;
    case LETTER:
        return scan_word(lexer, at);
    case DIGIT:
        return scan_number(lexer, at, mark);
    case STRING_QUOTE:
        *mark = MARK_STRING;
        return scan_string(lexer, at);
    case NAME_QUOTE:
        return scan_quoted_name(lexer, at);
    case DOLLAR:
        return scan_parameter(lexer, at);
    case DASH:
        return byte_at(lexer, at, 1) == '-' ? NULL : at + 1;
    case SLASH:
        return byte_at(lexer, at, 1) == '*' ? NULL : at + 1;
    default:
        return NULL;
    }
}

static void add_literal(struct literals *literals, struct literal literal)
{
    if (literals->count == literals->capacity) {
        literals->capacity = literals->capacity ? 2 * literals->capacity : 16;
        literals->items = xrealloc(literals->items, literals->capacity * sizeof literal);
    }
    literals->items[literals->count++] = literal;
}

bool shape_of(const char *sql, size_t length, struct buf *out, struct literals *literals)
{
    literals->count = 0;
    if (length == 0 || length > SHAPE_MAX_BYTES)
        return false;
    const struct lexer lexer = {sql, sql + length};
    char *const shape = buf_reserve(out, length); /* no mark is longer than its literal */
    char *next = shape;
    const char *copied = sql;
    for (const char *at = sql; at < lexer.end;) {
        enum mark mark = MARK_NONE;
        const char *end = scan_token(&lexer, at, &mark);
        if (!end) {
            buf_commit(out, 0);
            return false;
        }
        if (mark != MARK_NONE) {
            add_literal(literals, (struct literal){(uint32_t)(at - sql), (uint32_t)(end - sql)});
            next = mempcpy(next, copied, (size_t)(at - copied));
            *next++ = (char)mark;
            copied = end;
        }
        at = end;
    }
    next = mempcpy(next, copied, (size_t)(lexer.end - copied));
    buf_commit(out, (size_t)(next - shape));
    return true;
}
