/* The lexer, and its uses for the cache, lookups and the audit log, held against PostgreSQL's. */
#include "audit/sql/redact.h"
#include "audit/sql/shape.h"
#include "common/utf8.h"
#include "proxy/rewriters/shape.h"
#include "proxy/session/handlers/keys.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/server_scanner.h"

/* A plan is reused for other literals, so the two must agree exactly on where those are. */
static void check_cache_lexer(const char *sql, const PgQuery__ScanResult *scan)
{
    AUTO_BUF struct buf shape = {0};
    struct literals literals = {0};
    if (shape_of(sql, strlen(sql), &shape, &literals) && scan) {
        size_t next = 0;
        for (size_t i = 0; i < scan->n_tokens; i++) {
            const PgQuery__ScanToken *token = scan->tokens[i];
            if (!server_token_is_literal(token))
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
    const PgQuery__ScanResult *shaped = server_scan(arena, shape.data);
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
static void check_nothing_shows(const char *sql)
{
    struct lexer exact = lexer_over(sql, strlen(sql));
    struct lexer redacting = exact;
    for (struct lexeme shown; (shown = redact_next(&redacting)).kind != LEXEME_END;) {
        struct lexeme lexeme = lexer_next(&exact);
        assert(shown.length && shown.text == lexeme.text);
        assert(shown.kind == LEXEME_STRING || !lexeme_is_literal(lexeme));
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
    const PgQuery__ScanResult *scan = server_scan(&arena, sql);
    check_keys(&arena, sql, scan);
    check_cache_lexer(sql, scan);
    check_nothing_shows(sql);
    assert(server_agrees_with_lexer(sql));
    return 0;
}
