#include "rewrite/rewrite.h"

#include <stdlib.h>
#include <string.h>

#include "common/utf8.h"
#include "rewrite/sql/casts.h"
#include "rewrite/sql/discovery.h"
#include "rewrite/sql/edits.h"
#include "rewrite/sql/newer.h"
#include "rewrite/sql/protect.h"
#include "rewrite/sql/statement.h"
#include "rewrite/sql/verify.h"

struct rewriter *rewriter_new(const struct ruleset *ruleset)
{
    struct rewriter *rewriter = xcalloc(1, sizeof *rewriter);
    rewriter->ruleset = ruleset;
    rewriter->discovery = discovery_new(rewriter);
    return rewriter;
}

void rewriter_free(struct rewriter *rewriter)
{
    if (!rewriter)
        return;
    discovery_free(rewriter->discovery);
    map_free(&rewriter->parsed_queries, NULL);
    map_free(&rewriter->usable_views, NULL);
    arena_free(&rewriter->arena);
    free(rewriter);
}

static const char *table_list(struct job *job)
{
    struct buf list = {0};
    for (size_t i = 0; i < job->relations.count; i++)
        buf_printf(&list, "%s%s.%s", i ? "\n" : "", job->relations.items[i]->schema,
                   job->relations.items[i]->name);
    return job_take(job, &list);
}

static void rewrite_statement(struct text *text, const Node *statement, struct draft *draft)
{
    struct job *job = text->job;
    newer_check_numbers(text);
    struct steps steps = statement_analyse(text, statement);
    casts_check_statement(text);
    statement_check_explain(text);
    for (size_t i = 0; i < job->texts.count; i++)
        text_check_analysed(job->texts.items[i]);
    if (!job->refused)
        protect_statement(job);

    if (!steps.count)
        steps = (struct steps){{{STEP_MAIN, sql_text(text), false}}, 1};
    for (size_t i = 0; i < steps.count && !job->refused; i++) {
        AUTO_BUF struct buf plain = {0};
        draft_add_step(draft, job, steps.items[i].role, steps.items[i].sql, &plain);
        if (!steps.items[i].is_own && !job->refused)
            verify_sql(text, buf_text(&plain));
    }
    if (job->refused)
        return;
    job->statement.source_start = text->parsed->tokens[text->range.first].start;
    job->statement.source_end = text->parsed->tokens[text->range.end - 1].end;
    job->statement.tables = table_list(job);
    LIST_ADD(job->arena, draft->statements, job->statement);
}

static struct plan *plan_statements(struct rewriter *rewriter, const struct plan_request *request,
                                    struct arena *arena, const struct parsed *parsed)
{
    struct search_path path;
    if (!search_path_parse(
            arena, request->search_path ? request->search_path : rewriter->ruleset->search_path,
            &path))
        path = (struct search_path){0};
    size_t count = parsed->tree->n_stmts;
    struct job *jobs = arena_alloc(arena, count, sizeof *jobs);

    /* DDL anywhere refuses the whole text, as a syntax error does. */
    for (size_t i = 0; i < count; i++) {
        jobs[i] = (struct job){.rewriter = rewriter,
                               .catalog = rewriter->ruleset->catalog,
                               .request = request,
                               .arena = arena,
                               .search_path = &path,
                               .statement = {.name = "", .value = ""}};
        statement_check_kind(text_new(&jobs[i], parsed, parsed->tree->stmts[i]),
                             parsed->tree->stmts[i]->stmt);
        if (jobs[i].refused)
            return plan_of_refusal(&jobs[i].refusal);
    }

    struct draft draft = {0};
    struct plan plan = {0};
    for (size_t i = 0; i < count && !plan.refusal; i++) {
        struct job *job = &jobs[i];
        rewrite_statement(job->texts.items[0], parsed->tree->stmts[i]->stmt, &draft);
        plan.refusal = job->refused ? &job->refusal : NULL;
        plan.depends_on_literals |= job->depends_on_literals || job->refused;
        if (job->next_search_path && !search_path_parse(arena, job->next_search_path, &path))
            path = (struct search_path){0};
    }
    plan.statements = draft.statements.items;
    plan.statement_count = draft.statements.count;
    plan.pieces = draft.pieces.items;
    plan.piece_count = draft.pieces.count;
    plan.added = draft.added.data;
    plan.added_length = draft.added.length;
    struct plan *copy = plan_copy(&plan);
    buf_free(&draft.added);
    return copy;
}

static bool check_text(const struct plan_request *request, struct refusal *refusal)
{
    if (request->length > PLAN_MAX_SQL_BYTES) {
        refusal_set(refusal, SQLSTATE_OVER_LIMIT, "too-long", "the SQL text is longer than %d MB",
                    PLAN_MAX_SQL_BYTES >> 20);
        return refusal_hint(refusal, "Send values as parameters, or use COPY.");
    }
    size_t valid = utf8_valid_prefix(request->sql, strnlen(request->sql, request->length));
    if (valid < request->length)
        return refusal_set(refusal, "22021", "encoding",
                           "invalid byte sequence for encoding \"UTF8\": 0x%02x",
                           (uint8_t)request->sql[valid]);
    return true;
}

struct plan *rewriter_plan(struct rewriter *rewriter, const struct plan_request *request)
{
    struct refusal refusal;
    if (!check_text(request, &refusal))
        return plan_of_refusal(&refusal);

    AUTO_ARENA struct arena arena = {0};
    struct parsed parsed;
    struct parse_error error;
    if (parser_parse(&arena, arena_copy(&arena, request->sql, request->length), &parsed, &error))
        return plan_statements(rewriter, request, &arena, &parsed);

    refusal_set(&refusal, SQLSTATE_SYNTAX, "syntax", "%s", error.message);
    refusal.offset = error.offset;
    if (rewriter->ruleset->catalog->server_version / 10000 > parser_version() / 10000)
        refusal_hint(&refusal,
                     "rowfence reads SQL as PostgreSQL %d does, so newer syntax is refused.",
                     parser_version() / 10000);
    return plan_of_refusal(&refusal);
}
