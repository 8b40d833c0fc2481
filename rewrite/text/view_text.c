#include "rewrite/text/view_text.h"

#include "common/buf.h"
#include "common/lexer.h"

/* Copies a mark of CYCLE, up to the word after it, with `'Y'::text` turned into `text 'Y'`. */
static void copy_mark(struct lexer *lexer, const char *next_word, struct buf *out)
{
    struct lexer ahead = *lexer;
    struct lexeme value = lexer_next(&ahead);
    bool is_cast = lexeme_is(lexer_next(&ahead), "::");
    const char *type = ahead.next;
    const char *start = lexer->next;
    struct lexeme token;
    while ((token = lexer_next(lexer)).length && !lexeme_is(token, next_word))
        continue;
    if (is_cast && token.text > type) {
        int type_length = lexeme_is(value, "NULL") ? 0 : (int)(token.text - type);
        buf_printf(out, " %.*s%.*s ", type_length, type, (int)value.length, value.text);
        start = token.text;
    }
    buf_add(out, start, (size_t)(lexer->next - start));
}

const char *view_text_mend(struct arena *arena, const char *sql)
{
    AUTO_BUF struct buf out = {0};
    struct lexer lexer = lexer_over(sql, strlen(sql));
    const char *copied = sql;
    for (struct lexeme token; (token = lexer_next(&lexer)).kind != LEXEME_END;) {
        /* In a query, only CYCLE has `SET name TO`. */
        struct lexer ahead = lexer;
        if (!lexeme_is(token, "SET") || !lexer_next(&ahead).length ||
            !lexeme_is(lexer_next(&ahead), "TO"))
            continue;
        lexer = ahead;
        buf_add(&out, copied, (size_t)(lexer.next - copied));
        copy_mark(&lexer, "DEFAULT", &out);
        copy_mark(&lexer, "USING", &out);
        copied = lexer.next;
    }
    buf_add_text(&out, copied);
    return arena_strdup(arena, buf_text(&out));
}
