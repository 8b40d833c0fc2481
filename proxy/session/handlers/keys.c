#include "proxy/session/handlers/keys.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define SPACE " \t\r\n"
#define DIGITS "0123456789"

enum {
    MAX_KEY_DIGITS = 9 /* so the literal is an integer, never a bigint */
};

/* A token of punctuation has its own character for a kind. */
enum {
    END = '\0',
    WORD = 'w', /* a keyword or a name, quoted or not */
    INTEGER = '0',
    STRING = '\'',
    UNUSUAL = '?',
};

struct token {
    char kind;
    const char *start;
    size_t length;
};

enum clause {
    NO_KEYS,
    ASSIGNMENTS, /* of an UPDATE */
    ROWS,        /* of an INSERT */
    CONDITION,   /* and all that follows it */
};

struct reader {
    struct token first, before_previous, previous;
    enum clause clause;
    unsigned depth;
};

static bool is_word(struct token token, const char *keyword)
{
    return token.length == strlen(keyword) && strncasecmp(token.start, keyword, token.length) == 0;
}

static bool is_one_of(char kind, const char *kinds)
{
    return kind && strchr(kinds, kind);
}

static struct token token_after(struct token previous)
{
    const char *at = previous.start + previous.length;
    at += strspn(at, SPACE);
    if (*at == '"' || *at == '\'') {
        const char *closing = strchr(at + 1, *at);
        if (!closing)
            return (struct token){UNUSUAL, at, 0};
        return (struct token){*at == '"' ? WORD : STRING, at, (size_t)(closing + 1 - at)};
    }
    bool negative = at[0] == '-' && isdigit((uint8_t)at[1]) && is_one_of(previous.kind, "=+(,");
    size_t length = negative;
    while (isalnum((uint8_t)at[length]) || at[length] == '_')
        length++;
    if (length && strspn(at + negative, DIGITS) == length - negative)
        return (struct token){INTEGER, at, length};
    if (length)
        return (struct token){isdigit((uint8_t)at[negative]) ? UNUSUAL : WORD, at, length};
    if (*at && (!is_one_of(*at, "=+-*.,();") || strncmp(at, "--", 2) == 0))
        return (struct token){UNUSUAL, at, 0};
    return (struct token){*at, at, 1};
}

/* Returns false when the statement is not simple. */
static bool follow_word(struct reader *reader, struct token word)
{
    /* These compare expressions as written, or evaluate constants when they are planned. */
    if (is_word(word, "group") || is_word(word, "distinct") || is_word(word, "case"))
        return false;
    /* A Query describes these columns only if the write succeeds, and a portal beforehand. */
    if (is_word(word, "returning"))
        return false;
    /* An INSERT's WHERE may be the predicate that picks a partial index, which needs constants. */
    if (!is_word(reader->first, "insert") && is_word(word, "where"))
        reader->clause = CONDITION;
    if (reader->depth || reader->clause == CONDITION)
        return true;

    if (reader->clause == ROWS) {
        reader->clause = NO_KEYS;
        return is_word(word, "on");
    }
    if (is_word(reader->first, "insert") && is_word(word, "values"))
        reader->clause = ROWS;
    else if (is_word(reader->first, "update") && is_word(word, "set"))
        reader->clause = ASSIGNMENTS;
    return true;
}

/* Whether an integer is a whole operand, in a place where the server treats a parameter alike. */
static bool is_key(const struct reader *reader, struct token integer)
{
    char before = reader->previous.kind;
    char after = token_after(integer).kind;
    bool ends = after == END || after == WORD || is_one_of(after, ",);");
    if (!ends || integer.length - (*integer.start == '-') > MAX_KEY_DIGITS)
        return false;
    switch (reader->clause) {
    case ASSIGNMENTS:
        return !reader->depth && reader->before_previous.kind == WORD && is_one_of(before, "+-");
    case ROWS:
        return reader->depth == 1 && is_one_of(before, "(,") && is_one_of(after, ",)");
    case CONDITION:
        return reader->before_previous.kind != INTEGER && before == '=';
    default:
        return false;
    }
}

static bool begins_simply(struct token first)
{
    return is_word(first, "select") || is_word(first, "insert") || is_word(first, "update") ||
           is_word(first, "delete");
}

bool keys_find(const char *sql, struct buf *shape, struct keys *keys)
{
    struct reader reader = {.first = token_after((struct token){.start = sql})};
    keys->count = 0;
    if (!begins_simply(reader.first) || strchr(sql, '\\'))
        return false;

    const char *copied = sql;
    for (struct token token = reader.first; token.kind != END; token = token_after(token)) {
        if (token.kind == UNUSUAL || (token.kind == WORD && !follow_word(&reader, token)))
            return false;
        if (token.kind == INTEGER && is_key(&reader, token)) {
            if (keys->count == COUNT_OF(keys->items))
                return false;
            const char parameter[] = {'$', (char)('1' + keys->count)};
            buf_add(shape, copied, (size_t)(token.start - copied));
            buf_add(shape, parameter, sizeof parameter);
            keys->items[keys->count++] = cursor_over(token.start, token.length);
            copied = token.start + token.length;
        }
        reader.depth += (unsigned)((token.kind == '(') - (token.kind == ')'));
        reader.before_previous = reader.previous;
        reader.previous = token;
    }
    buf_add_text(shape, copied);
    return keys->count > 0;
}
