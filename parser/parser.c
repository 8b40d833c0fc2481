#include "parser/parser.h"

#include <ctype.h>
#include <pg_query.h>
#include <stdio.h>
#include <string.h>

#include "common/utf8.h"
#include "common/words.h"
#include "parser/capture.h"
#include "parser/keywords.h"

static bool report(const PgQueryError *cause, const struct parsed *parsed,
                   struct parse_error *error)
{
    snprintf(error->message, sizeof error->message, "%s",
             cause ? cause->message : "the parser's output is malformed");
    error->message[utf8_valid_prefix(error->message, strlen(error->message))] = '\0';
    error->offset = cause && cause->cursorpos > 0
                        ? (int32_t)utf8_offset(parsed->sql, parsed->length, cause->cursorpos - 1)
                        : -1;
    return false;
}

bool parser_parse_tree(struct arena *arena, int server_version, const char *sql,
                       struct parsed *parsed, struct parse_error *error)
{
    *parsed = (struct parsed){.sql = sql, .length = strlen(sql)};
    keywords_limit_to(server_version);
    capture_start(arena);
    PgQueryProtobufParseResult result = pg_query_parse_protobuf(sql);
    const Message *tree = capture_finish();
    parsed->tree = result.error ? NULL : (const PgQuery__ParseResult *)tree;
    bool parsed_well = parsed->tree || report(result.error, parsed, error);
    pg_query_free_protobuf_parse_result(result);
    return parsed_well;
}

/* The keywords that start a clause, and that can only be a label after AS. */
static bool is_label_after_as(int kind)
{
    static const int kinds[] = {
        TOKEN(AS),     TOKEN(EXCEPT),    TOKEN(FETCH), TOKEN(FOR),   TOKEN(FROM),   TOKEN(GROUP_P),
        TOKEN(HAVING), TOKEN(INTERSECT), TOKEN(INTO),  TOKEN(LIMIT), TOKEN(OFFSET), TOKEN(ON),
        TOKEN(ORDER),  TOKEN(RETURNING), TOKEN(UNION), TOKEN(WHERE), TOKEN(WINDOW),
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i] == kind)
            return true;
    }
    return false;
}

/* The scanner's end is wrong for U&"…" and U&'…', so measure back from the next token. */
static uint32_t true_end(const struct parsed *parsed, const PgQuery__ScanResult *scan, size_t index)
{
    const PgQuery__ScanToken *token = scan->tokens[index];
    if (token->token != TOKEN(UIDENT) && token->token != TOKEN(USCONST))
        return token->end;
    size_t end =
        index + 1 < scan->n_tokens ? (size_t)scan->tokens[index + 1]->start : parsed->length;
    while (isspace((unsigned char)parsed->sql[end - 1]))
        end--;
    return end;
}

static void collect_tokens(struct arena *arena, const PgQuery__ScanResult *scan,
                           struct parsed *parsed)
{
    struct token *tokens = arena_alloc(arena, scan->n_tokens, sizeof *tokens);
    uint32_t *open = arena_alloc(arena, scan->n_tokens, sizeof *open);
    size_t count = 0;
    size_t depth = 0;
    bool in_uescape = false;
    for (size_t i = 0; i < scan->n_tokens; i++) {
        const PgQuery__ScanToken *scanned = scan->tokens[i];
        struct token token = {scanned->token, scanned->start, true_end(parsed, scan, i), count};
        int previous = count ? tokens[count - 1].kind : TOKEN_NONE;
        if (token.kind == TOKEN(SQL_COMMENT) || token.kind == TOKEN(C_COMMENT))
            continue;
        /* UESCAPE and its string belong to the name or string before them. */
        if (in_uescape || (token.kind == TOKEN(UESCAPE) &&
                           (previous == TOKEN(UIDENT) || previous == TOKEN(USCONST)))) {
            tokens[count - 1].end = token.end;
            in_uescape = !in_uescape;
            continue;
        }
        if ((previous == '.' && scanned->keyword_kind != PG_QUERY__KEYWORD_KIND__NO_KEYWORD) ||
            (previous == TOKEN(AS) && is_label_after_as(token.kind)))
            token.kind = TOKEN(IDENT);
        if (token.kind == '(' || token.kind == '[') {
            open[depth++] = count;
        } else if ((token.kind == ')' || token.kind == ']') && depth) {
            token.partner = open[--depth];
            tokens[token.partner].partner = count;
        }
        tokens[count++] = token;
    }
    parsed->tokens = tokens;
    parsed->token_count = count;
}

bool parser_parse(struct arena *arena, int server_version, const char *sql, struct parsed *parsed,
                  struct parse_error *error)
{
    if (!parser_parse_tree(arena, server_version, sql, parsed, error))
        return false;
    AUTO_ARENA struct arena scratch = {0};
    capture_start(&scratch);
    PgQueryScanResult result = pg_query_scan(sql);
    const Message *tokens = capture_finish();
    const PgQuery__ScanResult *scan = result.error ? NULL : (const PgQuery__ScanResult *)tokens;
    if (scan)
        collect_tokens(arena, scan, parsed);
    else
        report(result.error, parsed, error);
    pg_query_free_scan_result(result);
    return scan;
}

int parser_version(void)
{
    return PG_VERSION_NUM;
}

bool parser_word_is_reserved(const char *word)
{
    return words_contain(
        "all analyse analyze and any array as asc asymmetric authorization binary both case cast "
        "check collate collation column concurrently constraint create cross current_catalog "
        "current_date current_role current_schema current_time current_timestamp current_user "
        "default deferrable desc distinct do else end except false fetch for foreign freeze from "
        "full grant group having ilike in initially inner intersect into is isnull join lateral "
        "leading left like limit localtime localtimestamp natural not notnull null offset on only "
        "or order outer overlaps placing primary references returning right select session_user "
        "similar some symmetric system_user table tablesample then to trailing true union unique "
        "user using variadic verbose when where window with",
        word);
}
