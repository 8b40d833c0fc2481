#include "common/lexer.h"

#include <assert.h>

enum {
    LONGEST_OPERATOR = 63 /* NAMEDATALEN - 1 */
};

// clang-format off
const uint8_t byte_classes[256] = {
    [' '] = BYTE_SPACE, ['\t' ... '\r'] = BYTE_SPACE,
    ['a' ... 'z'] = BYTE_LETTER, ['A' ... 'Z'] = BYTE_LETTER,
    ['_'] = BYTE_LETTER, [0x80 ... 0xFF] = BYTE_LETTER,
    ['0' ... '9'] = BYTE_DIGIT,
    ['$'] = BYTE_DOLLAR,
    ['*' ... '+'] = BYTE_OF_STANDARD_OPERATOR, ['-'] = BYTE_OF_STANDARD_OPERATOR,
    ['/'] = BYTE_OF_STANDARD_OPERATOR, ['<' ... '>'] = BYTE_OF_STANDARD_OPERATOR,
    ['~'] = BYTE_OF_OTHER_OPERATOR, ['!'] = BYTE_OF_OTHER_OPERATOR, ['@'] = BYTE_OF_OTHER_OPERATOR,
    ['#'] = BYTE_OF_OTHER_OPERATOR, ['^'] = BYTE_OF_OTHER_OPERATOR, ['&'] = BYTE_OF_OTHER_OPERATOR,
    ['|'] = BYTE_OF_OTHER_OPERATOR, ['`'] = BYTE_OF_OTHER_OPERATOR, ['?'] = BYTE_OF_OTHER_OPERATOR,
    ['%'] = BYTE_OF_OTHER_OPERATOR,
    ['('] = BYTE_SEPARATOR, [')'] = BYTE_SEPARATOR, ['['] = BYTE_SEPARATOR, [']'] = BYTE_SEPARATOR,
    [','] = BYTE_SEPARATOR, [';'] = BYTE_SEPARATOR,
};
// clang-format on

/* How a quote is written inside its own quotes. */
enum quoting {
    NOT_AT_ALL,
    DOUBLED,
    DOUBLED_OR_ESCAPED,
};

/* Past the end of the text there are NULs, which belong to no class. */
static char peek(const struct lexer *lexer, const char *at, ptrdiff_t ahead)
{
    return lexer->end - at > ahead ? at[ahead] : '\0';
}

static bool is_pair(const struct lexer *lexer, const char *at, const char pair[static 2])
{
    return peek(lexer, at, 0) == pair[0] && peek(lexer, at, 1) == pair[1];
}

static const char *skip(const struct lexer *lexer, const char *at, unsigned class)
{
    while (at < lexer->end && byte_is(*at, class))
        at++;
    return at;
}

static const char *skip_line(const struct lexer *lexer, const char *at)
{
    while (at < lexer->end && *at != '\n' && *at != '\r')
        at++;
    return at;
}

/* Ends the token that began at `start`. Without an end, it was never closed. */
static struct lexeme cut(struct lexer *lexer, const char *start, const char *end,
                         enum lexeme_kind kind)
{
    lexer->next = end ? end : lexer->end;
    return (struct lexeme){start, (uint32_t)(lexer->next - start), end ? kind : LEXEME_UNCLOSED};
}

static const char *skip_quoted(const struct lexer *lexer, const char *quote, enum quoting quoting)
{
    for (const char *at = quote + 1; at < lexer->end; at++) {
        if (quoting != DOUBLED_OR_ESCAPED && !(at = memchr(at, *quote, (size_t)(lexer->end - at))))
            return NULL;
        if (*at == *quote && (quoting == NOT_AT_ALL || peek(lexer, at, 1) != *quote))
            return at + 1;
        if ((*at == *quote || *at == '\\') && at + 1 < lexer->end)
            at++;
    }
    return NULL;
}

/* The quote that continues a string: one after white space and line comments with a line break. */
static const char *find_continuation(const struct lexer *lexer, const char *at)
{
    bool has_line_break = false;
    while (at < lexer->end) {
        if (byte_is(*at, BYTE_SPACE)) {
            has_line_break |= *at == '\n' || *at == '\r';
            at++;
        } else if (is_pair(lexer, at, "--")) {
            at = skip_line(lexer, at);
        } else {
            return has_line_break && *at == '\'' ? at : NULL;
        }
    }
    return NULL;
}

static struct lexeme scan_string(struct lexer *lexer, const char *start, const char *quote,
                                 enum quoting quoting)
{
    const char *end = skip_quoted(lexer, quote, quoting);
    for (const char *more; end && (more = find_continuation(lexer, end));) {
        quote = more;
        end = skip_quoted(lexer, quote, quoting);
    }
    return cut(lexer, start, end, quote == start ? LEXEME_STRING : LEXEME_SPECIAL_STRING);
}

static struct lexeme scan_quoted_name(struct lexer *lexer, const char *start, const char *quote)
{
    const char *end = skip_quoted(lexer, quote, DOUBLED);
    return cut(lexer, start, end, end && end - quote == 2 ? LEXEME_MALFORMED : LEXEME_QUOTED_NAME);
}

/* A word of one letter may be the prefix of something quoted. */
static struct lexeme scan_letter(struct lexer *lexer, const char *start)
{
    int letter = *start | 0x20;
    bool before_quote = peek(lexer, start, 1) == '\'';
    if (before_quote && letter == 'e')
        return scan_string(lexer, start, start + 1, DOUBLED_OR_ESCAPED);
    if (before_quote && (letter == 'b' || letter == 'x'))
        return scan_string(lexer, start, start + 1, NOT_AT_ALL);
    if (letter == 'u' && is_pair(lexer, start + 1, "&'"))
        return scan_string(lexer, start, start + 2, DOUBLED);
    if (letter == 'u' && is_pair(lexer, start + 1, "&\""))
        return scan_quoted_name(lexer, start, start + 2);
    return cut(lexer, start, start + 1, LEXEME_WORD);
}

static struct lexeme scan_dollar(struct lexer *lexer, const char *start)
{
    const char *end = skip(lexer, start + 1, BYTE_DIGIT);
    if (end > start + 1)
        return byte_is(peek(lexer, end, 0), BYTE_LETTER)
                   ? cut(lexer, start, skip(lexer, end, BYTE_OF_NAME), LEXEME_MALFORMED)
                   : cut(lexer, start, end, LEXEME_PARAMETER);

    end = skip(lexer, end, BYTE_LETTER | BYTE_DIGIT);
    if (peek(lexer, end, 0) != '$')
        return cut(lexer, start, start + 1, LEXEME_STRAY);
    size_t tag = (size_t)(++end - start);
    const char *closing = memmem(end, (size_t)(lexer->end - end), start, tag);
    return cut(lexer, start, closing ? closing + tag : NULL, LEXEME_SPECIAL_STRING);
}

static bool is_digit_of(int base, char byte)
{
    int letter = byte | 0x20;
    return byte_is(byte, BYTE_DIGIT) ? byte - '0' < base
                                     : base == 16 && letter >= 'a' && letter <= 'f';
}

/* An underscore may come before each digit. */
static const char *skip_digits(const struct lexer *lexer, const char *at, int base)
{
    for (;;) {
        int underscore = peek(lexer, at, 0) == '_';
        if (!is_digit_of(base, peek(lexer, at, underscore)))
            return at;
        at += underscore + 1;
    }
}

static const char *skip_number(const struct lexer *lexer, const char *start)
{
    int letter = *start == '0' ? peek(lexer, start, 1) | 0x20 : 0;
    int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    if (base != 10) {
        const char *end = skip_digits(lexer, start + 2, base);
        return end > start + 2 ? end : start + 1;
    }
    const char *at = skip_digits(lexer, start, base);
    if (peek(lexer, at, 0) == '.' && peek(lexer, at, 1) != '.')
        at = byte_is(peek(lexer, at, 1), BYTE_DIGIT) ? skip_digits(lexer, at + 1, base) : at + 1;
    int sign = peek(lexer, at, 1) == '+' || peek(lexer, at, 1) == '-';
    bool has_exponent =
        (peek(lexer, at, 0) | 0x20) == 'e' && byte_is(peek(lexer, at, 1 + sign), BYTE_DIGIT);
    return has_exponent ? skip_digits(lexer, at + 1 + sign, base) : at;
}

/* The server takes the longest match, so a name that starts inside a number and outruns it wins. */
static bool runs_into_name(const struct lexer *lexer, const char *start, const char *end)
{
    if (!byte_is(peek(lexer, end, 0), BYTE_OF_NAME))
        return false;
    while (end > start && !byte_is(*end, BYTE_LETTER) && byte_is(end[-1], BYTE_OF_NAME))
        end--;
    return byte_is(*end, BYTE_LETTER);
}

static struct lexeme scan_number(struct lexer *lexer, const char *start)
{
    const char *point = skip(lexer, start, BYTE_DIGIT);
    char after = peek(lexer, point, 0);
    if (after != '.' && !byte_is(after, BYTE_LETTER))
        return cut(lexer, start, point, LEXEME_INTEGER);

    const char *end = skip_number(lexer, start);
    if (runs_into_name(lexer, start, end))
        return cut(lexer, start, skip(lexer, end, BYTE_OF_NAME), LEXEME_MALFORMED);
    if (end == point) /* as in 1..2 */
        return cut(lexer, start, end, LEXEME_INTEGER);
    bool is_plain = after == '.' && point > start && end > point + 1 &&
                    end == skip(lexer, point + 1, BYTE_DIGIT);
    return cut(lexer, start, end, is_plain ? LEXEME_DECIMAL : LEXEME_SPECIAL_NUMBER);
}

static const char *skip_block_comment(const struct lexer *lexer, const char *at)
{
    size_t depth = 0;
    do {
        bool opens = is_pair(lexer, at, "/*");
        bool closes = is_pair(lexer, at, "*/");
        depth = depth + opens - closes;
        at += opens || closes ? 2 : 1;
    } while (depth && at < lexer->end);
    return depth ? NULL : at;
}

static struct lexeme scan_operator_or_comment(struct lexer *lexer, const char *start)
{
    if (start < lexer->signs_end)
        return cut(lexer, start, start + 1, LEXEME_OPERATOR);
    const char *end = start;
    bool is_standard = true;
    while (byte_is(peek(lexer, end, 0), BYTE_OF_OPERATOR) && !is_pair(lexer, end, "--") &&
           !is_pair(lexer, end, "/*"))
        is_standard &= byte_is(*end++, BYTE_OF_STANDARD_OPERATOR);
    if (end == start)
        return cut(lexer, start,
                   *start == '-' ? skip_line(lexer, start) : skip_block_comment(lexer, start),
                   LEXEME_COMMENT);

    /* a=-1 compares with -1, but ?- is one operator. Reading the signs again would be quadratic. */
    lexer->signs_end = end;
    while (is_standard && end > start + 1 && (end[-1] == '+' || end[-1] == '-'))
        end--;
    return cut(lexer, start, end,
               end - start > LONGEST_OPERATOR ? LEXEME_MALFORMED : LEXEME_OPERATOR);
}

struct lexeme lexer_scan_other(struct lexer *lexer, const char *start)
{
    char second = peek(lexer, start, 1);
    if (byte_is(*start, BYTE_LETTER))
        return scan_letter(lexer, start);
    if (byte_is(*start, BYTE_DIGIT) || (*start == '.' && byte_is(second, BYTE_DIGIT)))
        return scan_number(lexer, start);
    if (byte_is(*start, BYTE_OF_OPERATOR))
        return byte_is(second, BYTE_OF_OPERATOR) ? scan_operator_or_comment(lexer, start)
                                                 : cut(lexer, start, start + 1, LEXEME_OPERATOR);
    switch (*start) {
    case '\'':
        return scan_string(lexer, start, start, DOUBLED);
    case '"':
        return scan_quoted_name(lexer, start, start);
    case '$':
        return scan_dollar(lexer, start);
    case '.':
        return cut(lexer, start, start + 1 + (second == '.'), LEXEME_PUNCTUATION);
    case ':':
        return cut(lexer, start, start + 1 + (second == ':' || second == '='), LEXEME_PUNCTUATION);
    default:
        return cut(lexer, start, start + 1, LEXEME_STRAY);
    }
}

struct lexer lexer_over(const char *text, size_t length)
{
    assert(length <= UINT32_MAX);
    text = length ? text : "";
    return (struct lexer){.next = text, .end = text + length, .signs_end = text};
}
