/* Our two small lexers, the plan cache's and the audit log's, held against PostgreSQL's own. */
#include <pg_query.h>
#include <pg_query/pg_query.pb-c.h>

#include "audit/sql/lexer.h"
#include "audit/sql/redact.h"
#include "audit/sql/shape.h"
#include "common/utf8.h"
#include "fuzz/fuzz.h"
#include "parser/capture.h"
#include "proxy/planner/shape.h"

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
    capture_start(&arena);
    PgQueryScanResult result = pg_query_scan(sql);
    const Message *tokens = capture_finish();
    const PgQuery__ScanResult *scan = result.error ? NULL : (const PgQuery__ScanResult *)tokens;
    check_cache_lexer(sql, scan);
    if (scan)
        check_audit_lexer(sql, scan);
    pg_query_free_scan_result(result);
    return 0;
}
