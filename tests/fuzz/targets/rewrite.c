/* Any SQL, through the rewriter and the plan cache. Input: a byte of options, then the text. */
#include <pg_query.h>

#include "common/utf8.h"
#include "plan/render.h"
#include "proxy/rewriters/cache.h"
#include "proxy/rewriters/shape.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/rules.h"

enum option {
    MAY_WRITE = 1 << 0,
    SEVERAL_TENANTS = 1 << 1,
    EMPTY_SEARCH_PATH = 1 << 2,
};

static void check_parses(const char *sql)
{
    PgQuerySplitResult result = pg_query_split_with_parser(sql);
    assert(!result.error && result.n_stmts == 1);
    pg_query_free_split_result(result);
}

/* All that the plan would send, and whether it ends in a refusal. */
static void describe(const struct template *plan, const struct rewrite_request *request,
                     struct buf *out)
{
    static const char *const tenants[] = {"7", "8"};
    const struct template_values values = {.sql = request->sql,
                                           .tenants = tenants,
                                           .tenant_count = 1U + request->several_tenants,
                                           .prepared_name = "p1",
                                           .shown = fuzz_ruleset()->shown,
                                           .detail = SHOWN_WITHOUT_MEMBERS};
    for (size_t i = 0; i < plan->statement_count; i++) {
        const struct template_statement *statement = &plan->statements[i];
        assert(request->may_write || !(statement->flags & STATEMENT_WRITES));
        /* The fixtures' hidden tables. */
        assert(!strstr(statement->tables, "public.api_keys") &&
               !strstr(statement->tables, "internal."));
        buf_printf(out, "%u %u %s %s %s\n", statement->kind, statement->flags, statement->name,
                   statement->value, statement->tables);
        for (size_t j = 0; j < statement->step_count; j++) {
            size_t start = out->length;
            struct refusal refusal;
            assert(render_step(plan, &statement->steps[j], &values, out, &refusal));
            check_parses(buf_text(out) + start);
            buf_add_byte(out, '\n');
        }
    }
    buf_add_text(out, plan->refusal ? plan->refusal->rule : "");
}

/* The same shape, with other values. */
static void vary_literals(const char *sql, const struct literals *literals, struct buf *out)
{
    size_t done = 0;
    for (size_t i = 0; i < literals->count; i++) {
        const struct source_span *literal = &literals->items[i];
        bool is_string = sql[literal->start] == '\'';
        buf_add(out, sql + done, literal->start - done);
        buf_add_text(out, is_string ? "'api_keys'" : "2");
        done = is_string || literal->end - literal->start == 1 ? literal->end : literal->start + 1;
    }
    buf_add_text(out, sql + done);
}

/* A plan that the cache gives for another text must be the plan which that text would get. */
static void check_cache(const struct rewrite_request *request, struct template *plan)
{
    AUTO_BUF struct buf shape = {0};
    AUTO_BUF struct buf sql = {0};
    struct literals literals = {0};
    if (shape_of(request->sql, request->length, &shape, &literals) && literals.count)
        vary_literals(request->sql, &literals, &sql);
    free_at(&literals.items);
    if (!sql.length)
        return;

    struct rewrite_request varied = *request;
    varied.sql = sql.data;
    varied.length = sql.length;
    struct template_cache *cache = template_cache_new(16 * 1024 * 1024);
    template_cache_put(cache, request, plan);
    struct template *cached = template_cache_get(cache, &varied);
    template_cache_free(cache);
    if (!cached)
        return;

    struct template *fresh = fuzz_plan(&varied);
    AUTO_BUF struct buf from_cache = {0};
    AUTO_BUF struct buf from_rewriter = {0};
    describe(cached, &varied, &from_cache);
    describe(fresh, &varied, &from_rewriter);
    /* A value can make a text a syntax error, which the server then reports itself. */
    bool is_syntax_error = fresh->refusal && !strcmp(fresh->refusal->sqlstate, SQLSTATE_SYNTAX);
    assert(is_syntax_error || fuzz_same_bytes(&from_cache, &from_rewriter));
    template_release(cached);
    template_release(fresh);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    AUTO_FREE char *sql = xstrndup((const char *)data + 1, size - 1);
    const struct rewrite_request request = {
        .sql = sql,
        .length = strlen(sql),
        .search_path = data[0] & EMPTY_SEARCH_PATH ? "" : NULL,
        .may_write = (data[0] & (MAY_WRITE | SEVERAL_TENANTS)) == MAY_WRITE,
        .several_tenants = data[0] & SEVERAL_TENANTS,
        .lock_timeout_ms = 1000,
    };
    if (utf8_valid_prefix(sql, request.length) < request.length)
        return 0; /* the session refuses it first */

    struct template *plan = fuzz_plan(&request);
    AUTO_BUF struct buf description = {0};
    describe(plan, &request, &description);
    check_cache(&request, plan);
    template_release(plan);
    return 0;
}
