/*
 * Just enough of PostgreSQL's lexer to tell values from the rest. It reads any bytes, since refused
 * statements are logged too, and where it is unsure it calls the remainder a literal.
 */
#pragma once

#include "common/base.h"

enum lexeme_kind {
    LEXEME_END,
    LEXEME_SPACE,
    LEXEME_COMMENT,
    LEXEME_WORD,
    LEXEME_QUOTED_NAME,
    LEXEME_PARAMETER,
    LEXEME_LITERAL,
    LEXEME_SYMBOL, /* any other single byte */
};

struct lexeme {
    enum lexeme_kind kind;
    size_t start;
    size_t end;
};

/* Set `text` and `length`, and zero the rest. */
struct lexer {
    const char *text;
    size_t length;
    size_t at;
    bool in_escape_string; /* an E'' string goes on in a string that follows it */
};

struct lexeme lexer_next(struct lexer *lexer);
bool lexer_is_word_byte(char byte);
