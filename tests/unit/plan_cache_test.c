#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "plan/render.h"
#include "proxy/rewriters/cache.h"
#include "proxy/rewriters/shape.h"

/* NULL when the text has no shape. */
static char *shape_text(const char *sql)
{
    AUTO_BUF struct buf shape = {0};
    struct literals literals = {0};
    bool has_shape = shape_of(sql, strlen(sql), &shape, &literals);
    free(literals.items);
    return has_shape ? buf_take(&shape) : NULL;
}

static bool same_shape(const char *first, const char *second)
{
    AUTO_FREE char *a = shape_text(first);
    AUTO_FREE char *b = shape_text(second);
    cr_assert(a && b, "%s / %s", first, second);
    return strcmp(a, b) == 0;
}

Test(shape, masks_literals_by_kind_and_nothing_else)
{
    cr_assert(same_shape("f(1, 'a', 1.5, $1)", "f(2147483647, 'it''s; -- \\', 0.0, $1)"));
    cr_assert(same_shape("2147483649", "9223372036854775807"));
    cr_assert(same_shape("9223372036854775809", "1.5"));
    cr_assert(same_shape("000000000000000000007", "7"));
    cr_assert_not(same_shape("2147483647", "2147483649"));
    cr_assert_not(same_shape("-2147483648", "-2147483649"));
    cr_assert_not(same_shape("1", "'1'"));
    cr_assert_not(same_shape("t_2023", "t_2024"));
    cr_assert_not(same_shape("\"t 1 'a'\"", "\"t 2 'b'\""));
    cr_assert_not(same_shape("$1", "$2"));
    cr_assert_not(same_shape("a$1", "a$2"));
}

Test(shape, gives_up_on_anything_unusual)
{
    static const char *const texts[] = {
        "E'a'",  "x'1F'",   "U&'a'",  "U&\"a\"",   "'a'\n'b'",   "'a", "\"a",
        "$$a$$", "$a$ $a$", "-- 'a",  "/* 'a */",  "1e5",        "1.", ".5",
        "1.5.5", "0x10",    "1_000",  "1a",        "$1a",        "\1", "\"\1\"",
        "a\\b",  "{a}",     "'\xFF'", "FLOAT(25)", "'a'--\n'b'", "",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_FREE char *shape = shape_text(texts[i]);
        cr_assert_null(shape, "%s", texts[i]);
    }
}

static struct rewrite_request request_for(const char *sql)
{
    return (struct rewrite_request){.sql = sql, .length = strlen(sql)};
}

/* Caches a plan that puts "<>" into the text at an offset. */
static void put(struct template_cache *cache, struct rewrite_request request, uint32_t at,
                bool depends)
{
    uint32_t length = (uint32_t)request.length;
    struct piece pieces[] = {
        {PIECE_SOURCE, 0, at}, {PIECE_ADDED, 0, 2}, {PIECE_SOURCE, at, length - at}};
    struct template_statement statement = {.source_end = length,
                                           .name = "",
                                           .value = "",
                                           .tables = "",
                                           .step_count = 1,
                                           .steps = {{STEP_MAIN, 0, 3}}};
    struct template *plan = template_copy(
        &(struct template){&statement, 1, pieces, 3, "<>", 2, .depends_on_literals = depends});
    template_cache_put(cache, &request, plan);
    template_release(plan);
}

static bool gives(struct template_cache *cache, struct rewrite_request request, const char *wanted)
{
    struct template *plan = template_cache_get(cache, &request);
    if (!plan)
        return !wanted;
    AUTO_BUF struct buf out = {0};
    struct refusal refusal;
    cr_assert(render_step(plan, &plan->statements[0].steps[0],
                          &(struct template_values){.sql = request.sql}, &out, &refusal));
    cr_assert_eq(plan->statements[0].source_end, request.length);
    template_release(plan);
    return wanted && strcmp(out.data, wanted) == 0;
}

Test(template_cache, moves_a_plan_to_other_literals_only_when_it_may)
{
    struct template_cache *cache = template_cache_new(1 << 20);
    put(cache, request_for("a 1 'x' 2"), 3, false);
    cr_assert(gives(cache, request_for("a 1000 '' 22"), "a 1000<> '' 22"));
    cr_assert(gives(cache, request_for("a \2 \1 \2"), NULL));

    put(cache, request_for("b 1"), 1, true);
    cr_assert(gives(cache, request_for("b 1"), "b<> 1"));
    cr_assert(gives(cache, request_for("b 2"), NULL));

    put(cache, request_for("c 'split'"), 5, false);
    cr_assert(gives(cache, request_for("c 'other'"), NULL));
    template_cache_free(cache);
}

Test(template_cache, every_setting_is_part_of_the_key)
{
    struct template_cache *cache = template_cache_new(1 << 20);
    put(cache, request_for("a 1"), 1, false);
    const struct rewrite_request others[] = {
        {"a 1", 3, .may_write = true},
        {"a 1", 3, .several_tenants = true},
        {"a 1", 3, .search_path = ""},
        {"a 1", 3, .lock_timeout_ms = 1},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_assert(gives(cache, others[i], NULL));
    template_cache_clear(cache);
    cr_assert(gives(cache, request_for("a 1"), NULL));
    template_cache_free(cache);
}

Test(template_cache, drops_the_least_recently_used_when_full)
{
    struct template_cache *cache = template_cache_new(32768);
    put(cache, request_for("hot"), 0, false);
    put(cache, request_for("cold"), 0, false);
    for (int i = 0; i < 1000; i++) {
        AUTO_FREE char *sql = xasprintf("t%d", i);
        put(cache, request_for(sql), 0, false);
        cr_assert(gives(cache, request_for("hot"), "<>hot"));
    }
    cr_assert(gives(cache, request_for("cold"), NULL));
    cr_assert(gives(cache, request_for("t999"), "<>t999"));
    template_cache_free(cache);
}
