#include "proxy/session/handlers/keys.h"

#include <string.h>

#include "common/lexer.h"

enum {
    MAX_KEY_DIGITS = 9 /* so the literal is an integer, never a bigint */
};

enum clause {
    NO_KEYS,
    ASSIGNMENTS, /* of an UPDATE */
    ROWS,        /* of an INSERT */
    CONDITION,   /* and all that follows it */
};

struct reader {
    struct lexer lexer;
    struct lexeme first, before_previous, previous;
    enum clause clause;
    unsigned depth;
};

/* Whether it is a keyword or a name, quoted or not. */
static bool is_name(struct lexeme token)
{
    return token.kind == LEXEME_WORD || token.kind == LEXEME_QUOTED_NAME;
}

static bool is_one_of(struct lexeme token, const char *symbols)
{
    return token.length == 1 && strchr(symbols, *token.text);
}

static bool is_usual(struct lexeme token)
{
    return is_name(token) || token.kind == LEXEME_INTEGER || token.kind == LEXEME_DECIMAL ||
           token.kind == LEXEME_STRING || is_one_of(token, "=+-*.,();");
}

/* A minus sign that can only negate the integer after it becomes part of that integer. */
static struct lexeme next_token(struct reader *reader)
{
    struct lexeme token = lexer_next(&reader->lexer);
    if (!is_one_of(token, "-") || !is_one_of(reader->previous, "=+(,"))
        return token;
    struct lexer ahead = reader->lexer;
    struct lexeme digits = lexer_next(&ahead);
    if (digits.kind != LEXEME_INTEGER || digits.text != token.text + 1)
        return token;
    reader->lexer = ahead;
    return (struct lexeme){token.text, digits.length + 1, LEXEME_INTEGER};
}

/* Returns false when the statement is not simple. */
static bool follow_word(struct reader *reader, struct lexeme word)
{
    /* These compare expressions as written, or evaluate constants when they are planned. */
    if (lexeme_is(word, "group") || lexeme_is(word, "distinct") || lexeme_is(word, "case"))
        return false;
    /* A Query describes these columns only if the write succeeds, and a portal beforehand. */
    if (lexeme_is(word, "returning"))
        return false;
    /* An INSERT's WHERE may be the predicate that picks a partial index, which needs constants. */
    if (!lexeme_is(reader->first, "insert") && lexeme_is(word, "where"))
        reader->clause = CONDITION;
    if (reader->depth || reader->clause == CONDITION)
        return true;

    if (reader->clause == ROWS) {
        reader->clause = NO_KEYS;
        return lexeme_is(word, "on");
    }
    if (lexeme_is(reader->first, "insert") && lexeme_is(word, "values"))
        reader->clause = ROWS;
    else if (lexeme_is(reader->first, "update") && lexeme_is(word, "set"))
        reader->clause = ASSIGNMENTS;
    return true;
}

/* Whether an integer is a whole operand, in a place where the server treats a parameter alike. */
static bool is_key(const struct reader *reader, struct lexeme integer)
{
    struct lexer ahead = reader->lexer;
    struct lexeme before = reader->previous;
    struct lexeme after = lexer_next(&ahead);
    bool ends = after.kind == LEXEME_END || is_name(after) || is_one_of(after, ",);");
    if (!ends || integer.length - (*integer.text == '-') > MAX_KEY_DIGITS)
        return false;
    switch (reader->clause) {
    case ASSIGNMENTS:
        return !reader->depth && is_name(reader->before_previous) && is_one_of(before, "+-");
    case ROWS:
        return reader->depth == 1 && is_one_of(before, "(,") && is_one_of(after, ",)");
    case CONDITION:
        return reader->before_previous.kind != LEXEME_INTEGER &&
               reader->before_previous.kind != LEXEME_DECIMAL && is_one_of(before, "=");
    default:
        return false;
    }
}

static bool begins_simply(struct lexeme first)
{
    return lexeme_is(first, "select") || lexeme_is(first, "insert") || lexeme_is(first, "update") ||
           lexeme_is(first, "delete");
}

bool keys_find(const char *sql, struct buf *shape, struct keys *keys)
{
    struct reader reader = {.lexer = lexer_over(sql, strlen(sql))};
    reader.first = next_token(&reader);
    keys->count = 0;
    if (!begins_simply(reader.first) || strchr(sql, '\\'))
        return false;

    const char *copied = sql;
    for (struct lexeme token = reader.first; token.kind != LEXEME_END;
         token = next_token(&reader)) {
        if (!is_usual(token) || (is_name(token) && !follow_word(&reader, token)))
            return false;
        if (token.kind == LEXEME_INTEGER && is_key(&reader, token)) {
            if (keys->count == COUNT_OF(keys->items))
                return false;
            const char parameter[] = {'$', (char)('1' + keys->count)};
            buf_add(shape, copied, (size_t)(token.text - copied));
            buf_add(shape, parameter, sizeof parameter);
            keys->items[keys->count++] = cursor_over(token.text, token.length);
            copied = token.text + token.length;
        }
        reader.depth += (unsigned)(is_one_of(token, "(") - is_one_of(token, ")"));
        reader.before_previous = reader.previous;
        reader.previous = token;
    }
    buf_add_text(shape, copied);
    return keys->count > 0;
}
