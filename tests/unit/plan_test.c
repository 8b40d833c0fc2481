#include <criterion/criterion.h>
#include <string.h>

#include "plan/render.h"
#include "policy/search_path.h"

static const char source[] = "SELECT 'é' FROM t WHERE x";
static const char added[] = "id =  AND (";

/* SELECT 'é' FROM t WHERE id = <tenant> AND (x */
static struct piece pieces[] = {
    {PIECE_SOURCE, 0, 25}, {PIECE_ADDED, 0, 5},   {PIECE_TENANT, TENANT_INT, 0},
    {PIECE_ADDED, 5, 6},   {PIECE_SOURCE, 25, 1},
};
static struct template_statement statement = {
    .source_end = sizeof source - 1,
    .name = "",
    .value = "",
    .tables = "public\0t\0",
    .step_count = 1,
    .steps = {{STEP_MAIN, 0, COUNT_OF(pieces)}},
};
static const struct template plan = {.statements = &statement,
                                     .statement_count = 1,
                                     .pieces = pieces,
                                     .piece_count = COUNT_OF(pieces),
                                     .added = added,
                                     .added_length = sizeof added - 1};
static const char *const tenants[] = {"1234"};
static const struct template_values values = {.sql = source, .tenants = tenants, .tenant_count = 1};

Test(plan, renders_the_same_after_encoding)
{
    AUTO_BUF struct buf bytes = {0};
    AUTO_BUF struct buf sql = {0};
    struct refusal refusal;
    template_encode(&plan, &bytes);
    struct template *decoded = template_decode(bytes.data, bytes.length, strlen(source));
    cr_assert(render_step(decoded, decoded->statements[0].steps, &values, &sql, &refusal));
    cr_assert_str_eq(sql.data, "SELECT 'é' FROM t WHERE id = 1234 AND (x");
    cr_assert_arr_eq(decoded->statements[0].tables, "public\0t\0", sizeof "public\0t\0");
    template_release(decoded);
}

Test(plan, is_rejected_when_cut_short_or_when_it_overruns_the_text)
{
    AUTO_BUF struct buf bytes = {0};
    template_encode(&plan, &bytes);
    for (size_t length = 0; length < bytes.length; length++)
        cr_assert_null(template_decode(bytes.data, length, strlen(source)));
    cr_assert_null(template_decode(bytes.data, bytes.length, strlen(source) - 1));
}

Test(plan, maps_positions_in_characters)
{
    const struct template_step *step = statement.steps;
    cr_assert_eq(render_source_position(&plan, step, &values, 17), 17); /* t */
    cr_assert_eq(render_source_position(&plan, step, &values, 31), 25); /* within the tenant */
    cr_assert_eq(render_source_position(&plan, step, &values, 40), 25); /* x */
    cr_assert_eq(render_source_position(&plan, step, &values, 41), 26); /* the end */
}

Test(refusal, is_read_from_a_marker_in_any_language)
{
    struct refusal refusal;
    const char *message = "ungültige Eingabe: »" MARKER_FOREIGN_KEY "3:a:b4:fk_1«";
    cr_assert(refusal_from_server_error("22P02", message, &refusal));
    cr_assert_str_eq(refusal.sqlstate, "23503");
    cr_assert_str_eq(refusal.table, "a:b");
    cr_assert_str_eq(refusal.constraint, "fk_1");
    cr_assert_not(refusal_from_server_error("22P02", "invalid input", &refusal));
    cr_assert(refusal_from_server_error("22P02", MARKER_OTHER_TENANT "60:a", &refusal));
}

Test(refusal, drops_details_that_come_from_unfiltered_code)
{
    cr_assert_not(server_error_may_quote_others("23505", NULL));
    cr_assert_not(server_error_may_quote_others("22P02", "COPY t, line 1"));
    cr_assert(server_error_may_quote_others("23P01", NULL));
    cr_assert(server_error_may_quote_others("23502", "SQL statement \"UPDATE ONLY t\""));
    cr_assert(server_error_may_quote_others("23505", "COPY t, line 1\nPL/pgSQL function f()"));
}

Test(search_path, splits_as_the_server_does)
{
    AUTO_ARENA struct arena arena = {0};
    struct search_path path;
    cr_assert(search_path_parse(&arena, " Public , \"A,\"\"b\"", &path));
    cr_assert_eq(path.count, 2);
    cr_assert_str_eq(path.items[0], "public");
    cr_assert_str_eq(path.items[1], "A,\"b");
    cr_assert_not(search_path_parse(&arena, "a,", &path));
    cr_assert_not(search_path_parse(&arena, "a b", &path));
    cr_assert_not(search_path_parse(&arena, "\"a", &path));
}
