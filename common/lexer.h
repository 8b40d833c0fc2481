/*
 * SQL text to tokens, without allocating, in time that is linear in the text.
 *
 * Guarantees: each token starts and ends where PostgreSQL's scanner (scan.l, 16 and later) puts it.
 * Any bytes can be read, and only white space lies between tokens. What is inside a token is not
 * checked: a bad escape or bad UTF-8 is for the server to refuse.
 *
 * Assumes standard_conforming_strings, and an encoding in which no character holds an ASCII byte.
 * Servers before 16 cut 0x1F and 1_000 in two, so a caller that must agree with them too refuses
 * LEXEME_SPECIAL_NUMBER and LEXEME_MALFORMED.
 *
 * Pairing up quotes is not enough. Here the second line continues the first, escapes included, so
 * this is one string, and there is no table in it:
 *
 *     SELECT E'a'
 *     '\' FROM orders --'
 */
#pragma once

#include <string.h>
#include <strings.h>

#include "common/base.h"

enum lexeme_kind {
    LEXEME_END,
    LEXEME_COMMENT,
    LEXEME_WORD,           /* a keyword or a name; also the N of N'a' */
    LEXEME_QUOTED_NAME,    /* "a" or U&"a" */
    LEXEME_PARAMETER,      /* $1 */
    LEXEME_INTEGER,        /* decimal digits alone, however many */
    LEXEME_DECIMAL,        /* digits, a point, and digits */
    LEXEME_SPECIAL_NUMBER, /* 1. .5 1e5 0x1F 1_000 */
    LEXEME_STRING,         /* 'a' or 'it''s', in one piece */
    LEXEME_SPECIAL_STRING, /* E'a' B'1' X'F' U&'a' $$a$$, or continued on another line */
    LEXEME_OPERATOR,
    LEXEME_PUNCTUATION, /* ( ) [ ] , ; . : .. :: := */
    LEXEME_STRAY,       /* a byte that no statement holds, such as a backslash */
    LEXEME_MALFORMED,   /* 1a, $1a, "", or an operator longer than a name */
    LEXEME_UNCLOSED,    /* a quote or a comment that runs to the end of the text */
};

struct lexeme {
    const char *text;
    uint32_t length;
    enum lexeme_kind kind;
};

/* A copy reads ahead without moving the original. */
struct lexer {
    const char *next;
    const char *end;
    const char *signs_end; /* up to here, each + and - is known to be a token by itself */
};

/* `length` is below 4 GB. */
struct lexer lexer_over(const char *text, size_t length);

enum byte_class {
    BYTE_SPACE = 1 << 0,
    BYTE_LETTER = 1 << 1, /* also an underscore, and any part of a character beyond ASCII */
    BYTE_DIGIT = 1 << 2,
    BYTE_DOLLAR = 1 << 3,
    BYTE_OF_STANDARD_OPERATOR = 1 << 4, /* one that the SQL standard has */
    BYTE_OF_OTHER_OPERATOR = 1 << 5,
    BYTE_SEPARATOR = 1 << 6,

    BYTE_OF_NAME = BYTE_LETTER | BYTE_DIGIT | BYTE_DOLLAR,
    BYTE_OF_OPERATOR = BYTE_OF_STANDARD_OPERATOR | BYTE_OF_OTHER_OPERATOR,
};

static inline bool byte_is(char byte, unsigned classes)
{
    extern const uint8_t byte_classes[256];
    return byte_classes[(uint8_t)byte] & classes;
}

/* The part of lexer_next() that is not worth inlining. */
struct lexeme lexer_scan_other(struct lexer *lexer, const char *start);

/* Every query passes through here, and a call for each word would add half to the time. */
static inline struct lexeme lexer_next(struct lexer *lexer)
{
    const char *start = lexer->next;
    while (start < lexer->end && byte_is(*start, BYTE_SPACE))
        start++;
    if (start == lexer->end)
        return (struct lexeme){lexer->next = start, 0, LEXEME_END};

    const char *end = start + 1;
    enum lexeme_kind kind = LEXEME_WORD;
    if (byte_is(*start, BYTE_LETTER)) {
        while (end < lexer->end && byte_is(*end, BYTE_OF_NAME))
            end++;
        if (end == start + 1 && end < lexer->end && (*end == '\'' || *end == '&'))
            return lexer_scan_other(lexer, start);
    } else if (byte_is(*start, BYTE_SEPARATOR) ||
               (*start == '.' && end < lexer->end && byte_is(*end, BYTE_LETTER))) {
        kind = LEXEME_PUNCTUATION;
    } else {
        return lexer_scan_other(lexer, start);
    }
    lexer->next = end;
    return (struct lexeme){start, (uint32_t)(end - start), kind};
}

/* Whether it is this keyword, in any case, or this symbol. */
static inline bool lexeme_is(struct lexeme lexeme, const char *spelling)
{
    return lexeme.length == strlen(spelling) &&
           strncasecmp(lexeme.text, spelling, lexeme.length) == 0;
}

static inline bool lexeme_is_literal(struct lexeme lexeme)
{
    return lexeme.kind >= LEXEME_INTEGER && lexeme.kind <= LEXEME_SPECIAL_STRING;
}
