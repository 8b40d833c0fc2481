/* A rewriter's reply. A rewriter that the parser has let someone take over can send anything. */
#include "plan/render.h"
#include "plan/template.h"
#include "tests/fuzz/fuzz.h"

static const char sql[] = "SELECT 'é', id FROM orders; EXECUTE p";

static void render_all(const struct template *plan)
{
    static const char *const tenants[] = {"7", "8"};
    const struct template_values values = {sql, tenants, COUNT_OF(tenants),
                                           .prepared_name = "name"};
    for (size_t i = 0; i < plan->statement_count; i++) {
        const struct template_statement *statement = &plan->statements[i];
        assert(statement->kind < STATEMENT_KIND_COUNT && statement->source_end <= strlen(sql));
        assert(statement->source_start <= statement->source_end);
        for (size_t j = 0; j < statement->step_count; j++) {
            AUTO_BUF struct buf text = {0};
            struct refusal refusal;
            if (!render_step(plan, &statement->steps[j], &values, &text, &refusal))
                continue;
            /* A NUL would end the text early in the server's message. */
            assert(strlen(buf_text(&text)) == text.length);
            for (size_t position = 0; position <= text.length + 1; position += position / 2 + 1)
                assert(render_source_position(plan, &statement->steps[j], &values, position) <=
                       sizeof sql);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct template *plan = template_decode(data, size, strlen(sql));
    if (!plan)
        return 0;
    render_all(plan);

    AUTO_BUF struct buf once = {0};
    AUTO_BUF struct buf twice = {0};
    template_encode(plan, &once);
    struct template *again = template_decode(once.data, once.length, strlen(sql));
    assert(again);
    template_encode(again, &twice);
    assert(fuzz_same_bytes(&once, &twice));
    template_release(again);
    template_release(plan);
    return 0;
}
