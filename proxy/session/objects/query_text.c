/* Texts and their templates. */
#include <assert.h>
#include <stdlib.h>

#include "proxy/session/objects/objects.h"

/* Does nothing, but fails in a failed transaction as DEALLOCATE would. */
#define HARMLESS_SQL "UNLISTEN rowfence"

static size_t query_text_size(const struct query_text *query)
{
    return sizeof *query + query->length + (query->template ? query->template->size : 0);
}

struct statement_ref ref_retain(struct statement_ref ref)
{
    if (ref.query)
        ref.query->references++;
    return ref;
}

void query_text_release(struct query_text **slot)
{
    struct query_text *query = *slot;
    *slot = NULL;
    if (!query || --query->references)
        return;
    *query->account -= query_text_size(query);
    if (query->template)
        template_release(query->template);
    free(query->literals.items);
    free(query);
}

void ref_release(struct statement_ref *ref)
{
    query_text_release(&ref->query);
}

static bool is_statement(struct statement_ref ref)
{
    return ref.query && ref.query->template && ref.index < ref.query->template->statement_count;
}

const struct template_statement *ref_statement(struct statement_ref ref)
{
    static const struct template_statement empty = {.name = "", .value = "", .tables = ""};
    return is_statement(ref) ? &ref.query->template->statements[ref.index] : &empty;
}

const struct template_step *ref_main_step(struct statement_ref ref)
{
    const struct template_statement *statement = ref_statement(ref);
    for (size_t i = 0; i < statement->step_count; i++) {
        if (statement->steps[i].role == STEP_MAIN)
            return &statement->steps[i];
    }
    return NULL;
}

struct cursor ref_text(struct statement_ref ref)
{
    const struct query_text *query = ref.query;
    if (!query)
        return cursor_over("", 0);
    struct statement_ref before = {ref.query, ref.index - 1};
    size_t start = is_statement(before) ? ref_statement(before)->source_end : 0;
    start += start ? strspn(query->sql + start, "; \t\r\n") : 0;
    /* A refusal is about all that follows the statements that were accepted. */
    bool is_last = !is_statement(ref) ||
                   (ref.index + 1 == query->template->statement_count && !query->template->refusal);
    size_t end = is_last ? query->length : ref_statement(ref)->source_end;
    return cursor_over(query->sql + start, end > start ? end - start : 0);
}

struct rewrite_request query_text_request(const struct frontend *frontend, const char *sql,
                                          size_t length)
{
    return (struct rewrite_request){
        .sql = sql,
        .length = length,
        .search_path = frontend->search_path,
        .may_write = frontend->claims->may_write,
        .several_tenants = frontend->claims->tenant_count > 1,
        .statement_timeout_ms = (uint32_t)frontend->limits.statement_timeout_ms,
        .lock_timeout_ms = (uint32_t)frontend->limits.lock_timeout_ms,
    };
}

struct template_values query_text_values(const struct frontend *frontend,
                                         const struct query_text *query, const char *prepared_name)
{
    return (struct template_values){
        .sql = query->sql,
        .tenants = frontend->claims->tenants,
        .tenant_count = frontend->claims->tenant_count,
        .claims = frontend->claims->named,
        .prepared_name = prepared_name,
        .generation = query->generation,
        .shown = frontend_rules(frontend)->ruleset->shown,
    };
}

bool query_text_is_current(struct frontend *frontend, const struct query_text *query)
{
    return query->epoch == frontend->epoch &&
           query->generation == frontend_rules(frontend)->generation;
}

struct query_text *query_text_hold(struct frontend *frontend, struct query_text **slot,
                                   const char *sql, size_t length)
{
    struct query_text *query = xmalloc(sizeof *query + length + 1);
    *query = (struct query_text){
        .references = 1,
        /* Read before planning: a change in between then costs a second template, and no more. */
        .generation = frontend_rules(frontend)->generation,
        .epoch = frontend->epoch,
        .account = frontend->memory,
        .length = length,
    };
    memcpy(query->sql, sql, length);
    query->sql[length] = '\0';
    *frontend->memory += query_text_size(query);
    query_text_release(slot);
    *slot = query;
    return query;
}

void query_text_take_template(struct frontend *frontend, struct template *template)
{
    assert(frontend->rewriting && !frontend->rewriting->template);
    if (frontend->waiting == WAITS_FOR_TEMPLATE && !template_uses_schema(template))
        frontend->checked_bytes = 0;
    frontend->rewriting->template = template;
    frontend->rewriting = NULL;
    *frontend->memory += template->size;
    frontend->waiting = WAITS_FOR_NOTHING;
}

struct query_text *query_text_rewrite(struct frontend *frontend, struct query_text **slot,
                                      const char *sql, size_t length)
{
    struct query_text *query = *slot;
    if (query && query->template && query->length == length &&
        memcmp(query->sql, sql, length) == 0 && query_text_is_current(frontend, query))
        return query;

    query = frontend->rewriting = query_text_hold(frontend, slot, sql, length);
    struct rewrite_request request = query_text_request(frontend, query->sql, length);
    struct template *template = frontend->host->rewrite(frontend->context, &request);
    if (!template) {
        frontend_await_check(frontend, WAITS_FOR_TEMPLATE);
        return NULL;
    }
    query_text_take_template(frontend, template);
    return query;
}

struct query_text *query_text_rewrite_again(struct frontend *frontend, struct statement_ref ref)
{
    struct cursor text = ref_text(ref);
    return query_text_rewrite(frontend, &frontend->aside, text.next, text.left);
}

bool ref_render_main(struct frontend *frontend, struct statement_ref ref, uint64_t target,
                     struct buf *out, struct refusal *refusal)
{
    const struct template_step *step = ref_main_step(ref);
    if (!step)
        return true;
    if (ref_statement(ref)->kind == STATEMENT_DEALLOCATE) {
        buf_add_text(out, HARMLESS_SQL);
        return true;
    }
    struct statement_name name = backend_statement_name(target);
    struct template_values values =
        query_text_values(frontend, ref.query, target ? name.text : TRIAL_NAME);
    return render_step(ref.query->template, step, &values, out, refusal);
}
