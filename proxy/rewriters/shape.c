#include "proxy/rewriters/shape.h"

#include <string.h>

#include "common/lexer.h"
#include "common/utf8.h"

/* Control characters, which a text that has a shape holds nowhere but in its strings. */
enum mark {
    MARK_NONE,
    MARK_STRING,
    MARK_INT32,
    MARK_INT64,
    MARK_NUMERIC,
};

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

static bool has_control_character(struct lexeme name)
{
    for (uint32_t i = 0; i < name.length; i++)
        if ((uint8_t)name.text[i] < ' ')
            return true;
    return false;
}

/* False when a text with this token has no shape. Sets `mark` only for a literal. */
static bool classify(struct lexeme token, enum mark *mark)
{
    /* The grammar itself picks the type of FLOAT(n) by the value of n. */
    if (token.kind == LEXEME_WORD)
        return (*token.text | 0x20) != 'f' || token.length != 5 || !lexeme_is(token, "float");
    switch (token.kind) {
    case LEXEME_PUNCTUATION:
    case LEXEME_OPERATOR:
    case LEXEME_PARAMETER:
        return true;
    case LEXEME_QUOTED_NAME:
        return *token.text == '"' && !has_control_character(token);
    case LEXEME_INTEGER:
        *mark = integer_mark(token.text, token.length);
        return true;
    case LEXEME_DECIMAL:
        *mark = MARK_NUMERIC;
        return true;
    case LEXEME_STRING:
        /* The parser never sees this string, so it is checked here as the parser would check it. */
        *mark = MARK_STRING;
        return !memchr(token.text, '\0', token.length) &&
               utf8_valid_prefix(token.text, token.length) == token.length;
    default:
        return false;
    }
}

static void add_literal(struct literals *literals, struct source_span literal)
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
    struct lexer lexer = lexer_over(sql, length);
    char *const shape = buf_reserve(out, length); /* no mark is longer than its literal */
    char *next = shape;
    const char *copied = sql;
    for (struct lexeme token; (token = lexer_next(&lexer)).kind != LEXEME_END;) {
        enum mark mark = MARK_NONE;
        if (!classify(token, &mark)) {
            buf_commit(out, 0);
            return false;
        }
        if (mark != MARK_NONE) {
            uint32_t start = (uint32_t)(token.text - sql);
            add_literal(literals, (struct source_span){start, start + token.length});
            next = mempcpy(next, copied, (size_t)(token.text - copied));
            *next++ = (char)mark;
            copied = token.text + token.length;
        }
    }
    next = mempcpy(next, copied, (size_t)(lexer.end - copied));
    buf_commit(out, (size_t)(next - shape));
    return true;
}
