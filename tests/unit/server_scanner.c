#include "tests/unit/server_scanner.h"

#include <pg_query.h>
#include <string.h>

#include "common/lexer.h"
#include "parser/capture.h"

const PgQuery__ScanResult *server_scan(struct arena *arena, const char *sql)
{
    capture_start(arena);
    PgQueryScanResult result = pg_query_scan(sql);
    const Message *tokens = capture_finish();
    bool failed = result.error;
    pg_query_free_scan_result(result);
    return failed ? NULL : (const PgQuery__ScanResult *)tokens;
}

static bool is_of_kind(const PgQuery__ScanToken *token, enum lexeme_kind kind)
{
    switch (token->token) {
    case PG_QUERY__TOKEN__SCONST:
        return kind == LEXEME_STRING || kind == LEXEME_SPECIAL_STRING;
    case PG_QUERY__TOKEN__USCONST:
    case PG_QUERY__TOKEN__BCONST:
    case PG_QUERY__TOKEN__XCONST:
        return kind == LEXEME_SPECIAL_STRING;
    case PG_QUERY__TOKEN__ICONST:
        return kind == LEXEME_INTEGER || kind == LEXEME_SPECIAL_NUMBER;
    case PG_QUERY__TOKEN__FCONST:
        return kind == LEXEME_INTEGER || kind == LEXEME_DECIMAL || kind == LEXEME_SPECIAL_NUMBER;
    case PG_QUERY__TOKEN__PARAM:
        return kind == LEXEME_PARAMETER;
    case PG_QUERY__TOKEN__SQL_COMMENT:
    case PG_QUERY__TOKEN__C_COMMENT:
        return kind == LEXEME_COMMENT;
    case PG_QUERY__TOKEN__IDENT:
    case PG_QUERY__TOKEN__UIDENT:
        return kind == LEXEME_WORD || kind == LEXEME_QUOTED_NAME;
    default:
        return token->keyword_kind
                   ? kind == LEXEME_WORD
                   : kind == LEXEME_OPERATOR || kind == LEXEME_PUNCTUATION || kind == LEXEME_STRAY;
    }
}

bool server_token_is_literal(const PgQuery__ScanToken *token)
{
    return is_of_kind(token, LEXEME_SPECIAL_STRING) || is_of_kind(token, LEXEME_INTEGER);
}

static bool has_fault(struct lexer lexer)
{
    for (struct lexeme lexeme; (lexeme = lexer_next(&lexer)).kind != LEXEME_END;) {
        /* The scanner also judges what an escape stands for. */
        bool has_escape = lexeme.kind == LEXEME_SPECIAL_STRING && (*lexeme.text | 0x20) == 'e' &&
                          memchr(lexeme.text, '\\', lexeme.length);
        if (has_escape || lexeme.kind == LEXEME_MALFORMED || lexeme.kind == LEXEME_UNCLOSED)
            return true;
    }
    return false;
}

/*
 * libpg_query patches the scanner in two ways that PostgreSQL does not share: it lets a name follow
 * a parameter, and no comment continues a string.
 */
static bool meets_patch(struct lexer lexer)
{
    for (struct lexeme lexeme; (lexeme = lexer_next(&lexer)).kind != LEXEME_END;) {
        bool is_quoted = lexeme.kind == LEXEME_SPECIAL_STRING || lexeme.kind == LEXEME_UNCLOSED;
        if ((lexeme.kind == LEXEME_MALFORMED && *lexeme.text == '$') ||
            (is_quoted && memchr(lexeme.text, '\'', lexeme.length) &&
             memmem(lexeme.text, lexeme.length, "--", 2)))
            return true;
    }
    return false;
}

bool server_agrees_with_lexer(const char *sql)
{
    AUTO_ARENA struct arena arena = {0};
    const PgQuery__ScanResult *scan = server_scan(&arena, sql);
    struct lexer lexer = lexer_over(sql, strlen(sql));
    if (meets_patch(lexer))
        return true;
    if (!scan)
        return has_fault(lexer);
    for (size_t i = 0; i < scan->n_tokens; i++) {
        const PgQuery__ScanToken *token = scan->tokens[i];
        struct lexeme lexeme = lexer_next(&lexer);
        if (lexeme.text != sql + token->start || !is_of_kind(token, lexeme.kind) ||
            lexer.next != sql + token->end)
            return false;
    }
    return lexer_next(&lexer).kind == LEXEME_END;
}
