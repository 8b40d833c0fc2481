/* Our small lexers, for the plan cache, lookups and the audit log, held against PostgreSQL's own.
 */
#include <pg_query.h>
#include <pg_query/pg_query.pb-c.h>

#include "audit/sql/lexer.h"
#include "audit/sql/redact.h"
#include "audit/sql/shape.h"
#include "common/utf8.h"
#include "parser/capture.h"
#include "proxy/rewriters/shape.h"
#include "proxy/session/handlers/keys.h"
#include "tests/fuzz/fuzz.h"

/* NULL when the text has a lexical error. */
static const PgQuery__ScanResult *scan_with_postgresql(struct arena *arena, const char *sql)
{
    capture_start(arena);
    PgQueryScanResult result = pg_query_scan(sql);
    const Message *tokens = capture_finish();
    bool failed = result.error;
    pg_query_free_scan_result(result);
    return failed ? NULL : (const PgQuery__ScanResult *)tokens;
}

static bool is_literal(const PgQuery__ScanToken *token)
{
    switch (token->token) {
    case PG_QUERY__TOKEN__SCONST:
    case PG_QUERY__TOKEN__USCONST:
    case PG_QUERY__TOKEN__BCONST:
    case PG_QUERY__TOKEN__XCONST:
    case PG_QUERY__TOKEN__ICONST:
    case PG_QUERY__TOKEN__FCONST:
        return true;
    default:
        return false;
    }
}

/* A plan is reused for other literals, so the two must agree exactly on where those are. */
static void check_cache_lexer(const char *sql, const PgQuery__ScanResult *scan)
{
    AUTO_BUF struct buf shape = {0};
    struct literals literals = {0};
    if (shape_of(sql, strlen(sql), &shape, &literals) && scan) {
        size_t next = 0;
        for (size_t i = 0; i < scan->n_tokens; i++) {
            const PgQuery__ScanToken *token = scan->tokens[i];
            if (!is_literal(token))
                continue;
            /* One whose type depends on its sign stays in the shape as it is. */
            if (next == literals.count || literals.items[next].start != (uint32_t)token->start) {
                size_t length = (size_t)(token->end - token->start);
                assert(memmem(shape.data, shape.length, sql + token->start, length));
                continue;
            }
            assert(literals.items[next].end == (uint32_t)token->end);
            next++;
        }
        assert(next == literals.count);
    }
    free_at(&literals.items);
}

/* The shape must be the same tokens, but for a parameter in place of each key and its sign. */
static void check_keys(struct arena *arena, const char *sql, const PgQuery__ScanResult *scan)
{
    AUTO_BUF struct buf shape = {0};
    struct keys keys;
    if (!keys_find(sql, &shape, &keys) || !scan)
        return;
    const PgQuery__ScanResult *shaped = scan_with_postgresql(arena, shape.data);
    assert(shaped);
    size_t next = 0;
    const struct cursor *key = keys.items;
    for (size_t i = 0; i < shaped->n_tokens; i++, next++) {
        assert(next < scan->n_tokens);
        if (shaped->tokens[i]->token != PG_QUERY__TOKEN__PARAM) {
            assert(shaped->tokens[i]->token == scan->tokens[next]->token);
            continue;
        }
        assert(key < keys.items + keys.count && sql + scan->tokens[next]->start == key->next);
        next += *key->next == '-';
        assert(scan->tokens[next]->token == PG_QUERY__TOKEN__ICONST);
        assert(sql + scan->tokens[next]->end == key->next + key->left);
        key++;
    }
    assert(next == scan->n_tokens && key == keys.items + keys.count);
}

/* Redaction may hide more than the literals, but never less. */
static void check_audit_lexer(const char *sql, const PgQuery__ScanResult *scan)
{
    struct lexer lexer = {.text = sql, .length = strlen(sql)};
    size_t next = 0;
    for (struct lexeme lexeme; (lexeme = lexer_next(&lexer)).kind != LEXEME_END;) {
        assert(lexeme.start < lexeme.end && lexeme.end <= lexer.length);
        if (lexeme.kind == LEXEME_LITERAL || lexeme.kind == LEXEME_COMMENT ||
            lexeme.kind == LEXEME_SPACE)
            continue;
        while (next < scan->n_tokens && (size_t)scan->tokens[next]->end <= lexeme.start)
            next++;
        for (size_t i = next; i < scan->n_tokens && (size_t)scan->tokens[i]->start < lexeme.end;
             i++)
            assert(!is_literal(scan->tokens[i]) || (size_t)scan->tokens[i]->end <= lexeme.start);
    }
}

static void check_redaction(const char *bytes, size_t size)
{
    AUTO_BUF struct buf redacted = {0};
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf key = {0};
    struct audit_span spans[] = {{size / 4, size / 4}, {size / 2, size - size / 2}};
    redact_sql(bytes, size, spans, COUNT_OF(spans), &redacted);
    assert(spans[0].offset + spans[0].length <= spans[1].offset);
    assert(spans[1].offset + spans[1].length == redacted.length);

    AUTO_FREE char *reason = xstrndup(bytes, size < 64 ? size : 64);
    redact_reason(reason, bytes, size, &redacted, &text);
    shape_for_grouping(bytes, size, &key, &text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_redaction((const char *)data, size);
    AUTO_FREE char *sql = xstrndup((const char *)data, size);
    if (utf8_valid_prefix(sql, strlen(sql)) < strlen(sql))
        return 0;

    AUTO_ARENA struct arena arena = {0};
    const PgQuery__ScanResult *scan = scan_with_postgresql(&arena, sql);
    check_keys(&arena, sql, scan);
    check_cache_lexer(sql, scan);
    if (scan)
        check_audit_lexer(sql, scan);
    return 0;
}
