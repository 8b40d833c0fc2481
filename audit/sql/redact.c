#include "audit/sql/redact.h"

#include <string.h>

enum {
    /* Each word of a reason is searched for in the SQL, which must not hold up other clients. */
    LONGEST_SEARCHED_SQL = 64 * 1024
};

/* Walks the starts and ends of the spans, in order. */
struct span_mover {
    struct audit_span *spans;
    size_t count;
    size_t next;
    bool inside;
    uint32_t new_start;
};

static bool is_word_byte(char byte)
{
    return byte_is(byte, BYTE_LETTER | BYTE_DIGIT);
}

/* In 'O'Brien' and 'it\'s', the value goes on after the string, and the quotes are off by one. */
static bool ends_too_early(const struct lexer *lexer, struct lexeme literal)
{
    if (lexer->next[-1] != '\'')
        return false;
    bool meant_as_escape =
        (*literal.text | 0x20) != 'e' && literal.length > strlen("'\\'") && lexer->next[-2] == '\\';
    return meant_as_escape || (lexer->next < lexer->end && is_word_byte(*lexer->next));
}

struct lexeme redact_next(struct lexer *lexer)
{
    struct lexeme lexeme = lexer_next(lexer);
    if (lexeme_is_literal(lexeme) && ends_too_early(lexer, lexeme)) {
        lexer->next = lexer->end;
        lexeme.length = (uint32_t)(lexer->end - lexeme.text);
    }
    if (lexeme.kind == LEXEME_UNCLOSED)
        lexeme.kind = *lexeme.text == '/' ? LEXEME_COMMENT : LEXEME_STRING;
    else if (lexeme_is_literal(lexeme) || lexeme.kind == LEXEME_MALFORMED)
        lexeme.kind = LEXEME_STRING;
    return lexeme;
}

/* Moves the boundaries that lie before `end`. The text from `start` on now starts at `at`. */
static void move_spans(struct span_mover *mover, size_t start, size_t end, bool kept, size_t at)
{
    while (mover->next < mover->count) {
        struct audit_span *span = &mover->spans[mover->next];
        size_t boundary = (size_t)span->offset + (mover->inside ? span->length : 0);
        if (boundary >= end)
            return;
        size_t within = kept && boundary > start ? boundary - start : 0;
        uint32_t moved = (uint32_t)(at + within);
        if (mover->inside) {
            *span = (struct audit_span){mover->new_start,
                                        moved > mover->new_start ? moved - mover->new_start : 0};
            mover->next++;
        }
        mover->new_start = moved;
        mover->inside = !mover->inside;
    }
}

void redact_sql(const char *sql, size_t length, struct audit_span *spans, size_t span_count,
                struct buf *out)
{
    struct lexer lexer = lexer_over(sql, length);
    struct span_mover mover = {.spans = spans, .count = span_count};
    const char *const text = lexer.next;
    buf_truncate(out, 0);
    for (size_t copied = 0;;) {
        struct lexeme lexeme = redact_next(&lexer);
        if (lexeme.kind != LEXEME_STRING && lexeme.kind != LEXEME_COMMENT &&
            lexeme.kind != LEXEME_END)
            continue;
        size_t start = (size_t)(lexeme.text - text);
        move_spans(&mover, copied, start, true, out->length);
        buf_add(out, text + copied, start - copied);
        copied = lexeme.kind == LEXEME_END ? SIZE_MAX : start + lexeme.length;
        move_spans(&mover, start, copied, false, out->length);
        if (lexeme.kind == LEXEME_END)
            return;
        buf_add_text(out, lexeme.kind == LEXEME_STRING ? "?" : "/**/");
    }
}

static bool has_word(const char *text, size_t length, const char *word, size_t size)
{
    for (size_t at = 0; at < length; at++) {
        size_t start = at;
        while (at < length && is_word_byte(text[at]))
            at++;
        if (at - start == size && strncasecmp(text + start, word, size) == 0)
            return true;
    }
    return false;
}

static bool opens_quote(const char *reason, size_t at)
{
    bool apostrophe = at && is_word_byte(reason[at - 1]);
    return reason[at] == '"' || (reason[at] == '\'' && !apostrophe);
}

/*
 * A value can hold quotes, and a long one is cut off before its closing quote, so everything after
 * the first quote may be part of one. There, only words that the redacted SQL shows are kept.
 */
void redact_reason(const char *reason, const char *sql, size_t sql_length,
                   const struct buf *redacted_sql, struct buf *out)
{
    buf_truncate(out, 0);
    if (sql_length > LONGEST_SEARCHED_SQL) {
        buf_add_byte(out, '?');
        return;
    }
    bool quoted = false;
    for (size_t at = 0, size; reason[at]; at += size) {
        const char *word = reason + at;
        for (size = 0; is_word_byte(word[size]);)
            size++;
        if (!size) {
            quoted |= opens_quote(reason, at);
            buf_add(out, word, ++size);
            continue;
        }
        bool suspect =
            quoted || (*word >= '0' && *word <= '9') || has_word(sql, sql_length, word, size);
        if (!suspect || has_word(redacted_sql->data, redacted_sql->length, word, size))
            buf_add(out, word, size);
        else if (out->length >= 2 && strcmp(out->data + out->length - 2, "? ") == 0)
            buf_truncate(out, out->length - 1);
        else
            buf_add_byte(out, '?');
    }
}
