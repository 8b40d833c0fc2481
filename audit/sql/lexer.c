#include "audit/sql/lexer.h"

#include <string.h>

static char peek(const struct lexer *lexer, size_t ahead)
{
    return ahead < lexer->length - lexer->at ? lexer->text[lexer->at + ahead] : '\0';
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

bool lexer_is_word_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || is_digit(byte) ||
           byte == '_' || (unsigned char)byte >= 0x80;
}

static enum lexeme_kind give_up(struct lexer *lexer)
{
    lexer->at = lexer->length;
    return LEXEME_LITERAL;
}

/* Moves past a quoted text. Returns false when it is never closed. */
static bool skip_quoted(struct lexer *lexer, bool escapes)
{
    char quote = lexer->text[lexer->at++];
    while (lexer->at < lexer->length) {
        char byte = lexer->text[lexer->at++];
        if (byte == quote && peek(lexer, 0) != quote)
            return true;
        if ((byte == quote || (escapes && byte == '\\')) && lexer->at < lexer->length)
            lexer->at++;
    }
    return false;
}

static enum lexeme_kind scan_string(struct lexer *lexer)
{
    size_t start = lexer->at;
    if (!skip_quoted(lexer, lexer->in_escape_string))
        return give_up(lexer);
    /* In 'O'Brien' and 'it\'s', the value goes on after the string, and the quotes are off by one.
     */
    bool meant_as_escape = !lexer->in_escape_string && lexer->at - start > strlen("'\\'") &&
                           lexer->text[lexer->at - 2] == '\\';
    return meant_as_escape || lexer_is_word_byte(peek(lexer, 0)) ? give_up(lexer) : LEXEME_LITERAL;
}

static enum lexeme_kind scan_dollar(struct lexer *lexer)
{
    size_t tag = 1;
    if (is_digit(peek(lexer, tag))) {
        while (is_digit(peek(lexer, tag)))
            tag++;
        lexer->at += tag;
        return LEXEME_PARAMETER;
    }
    while (lexer_is_word_byte(peek(lexer, tag)))
        tag++;
    if (peek(lexer, tag++) != '$') {
        lexer->at++;
        return LEXEME_SYMBOL;
    }
    const char *opening = lexer->text + lexer->at;
    const char *closing = memmem(opening + tag, lexer->length - lexer->at - tag, opening, tag);
    if (!closing)
        return give_up(lexer);
    lexer->at = (size_t)(closing - lexer->text) + tag;
    return LEXEME_LITERAL;
}

/* Takes in any letters too, for 1e5, 0xFF and 1_000. */
static enum lexeme_kind scan_number(struct lexer *lexer)
{
    for (char last = 0;; last = lexer->text[lexer->at++]) {
        char byte = peek(lexer, 0);
        bool exponent_sign = (byte == '+' || byte == '-') && (last == 'e' || last == 'E') &&
                             is_digit(peek(lexer, 1));
        if (!lexer_is_word_byte(byte) && byte != '.' && !exponent_sign)
            return LEXEME_LITERAL;
    }
}

static enum lexeme_kind scan_word(struct lexer *lexer)
{
    char first = peek(lexer, 0);
    size_t prefix = peek(lexer, 1) == '&' && strchr("Uu", first) ? 2 : !!strchr("EeBbXxNn", first);
    if (prefix && peek(lexer, prefix) == '\'') {
        lexer->at += prefix;
        lexer->in_escape_string = first == 'E' || first == 'e';
        return scan_string(lexer);
    }
    while (lexer_is_word_byte(peek(lexer, 0)) || peek(lexer, 0) == '$')
        lexer->at++;
    return LEXEME_WORD;
}

static enum lexeme_kind scan_block_comment(struct lexer *lexer)
{
    size_t depth = 0;
    do {
        bool opens = peek(lexer, 0) == '/' && peek(lexer, 1) == '*';
        bool closes = peek(lexer, 0) == '*' && peek(lexer, 1) == '/';
        depth = depth + opens - closes;
        lexer->at += opens || closes ? 2 : 1;
    } while (depth && lexer->at < lexer->length);
    return LEXEME_COMMENT;
}

static enum lexeme_kind scan(struct lexer *lexer)
{
    char byte = peek(lexer, 0);
    if (is_space(byte)) {
        while (is_space(peek(lexer, 0)))
            lexer->at++;
        return LEXEME_SPACE;
    }
    if (byte == '-' && peek(lexer, 1) == '-') {
        while (lexer->at < lexer->length && peek(lexer, 0) != '\n' && peek(lexer, 0) != '\r')
            lexer->at++;
        return LEXEME_COMMENT;
    }
    if (byte == '/' && peek(lexer, 1) == '*')
        return scan_block_comment(lexer);
    if (byte == '\'')
        return scan_string(lexer);

    lexer->in_escape_string = false;
    if (is_digit(byte) || (byte == '.' && is_digit(peek(lexer, 1))))
        return scan_number(lexer);
    if (lexer_is_word_byte(byte))
        return scan_word(lexer);
    if (byte == '$')
        return scan_dollar(lexer);
    if (byte == '"')
        return skip_quoted(lexer, false) ? LEXEME_QUOTED_NAME : give_up(lexer);
    lexer->at++;
    return LEXEME_SYMBOL;
}

struct lexeme lexer_next(struct lexer *lexer)
{
    struct lexeme lexeme = {.kind = LEXEME_END, .start = lexer->at};
    if (lexer->at < lexer->length)
        lexeme.kind = scan(lexer);
    lexeme.end = lexer->at;
    return lexeme;
}
