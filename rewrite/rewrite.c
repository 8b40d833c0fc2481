#include "rewrite/rewrite.h"

#include <stdlib.h>
#include <string.h>

#include "common/utf8.h"
#include "rewrite/analyse/casts.h"
#include "rewrite/analyse/tables.h"
#include "rewrite/emit/edits.h"
#include "rewrite/emit/emit.h"
#include "rewrite/emit/writes_view.h"
#include "rewrite/model/concealed.h"
#include "rewrite/protect/protect.h"
#include "rewrite/statement/explain.h"
#include "rewrite/statement/index_scans.h"
#include "rewrite/statement/lookup.h"
#include "rewrite/statement/statement.h"
#include "rewrite/text/coverage.h"

struct rewriter *rewriter_new(const struct ruleset *ruleset)
{
    struct rewriter *rewriter = xcalloc(1, sizeof *rewriter);
    rewriter->ruleset = ruleset;
    return rewriter;
}

void rewriter_free(struct rewriter *rewriter)
{
    if (!rewriter)
        return;
    map_free(&rewriter->parts_by_name, NULL);
    map_free(&rewriter->parsed_queries, NULL);
    map_free(&rewriter->usable_views, NULL);
    arena_free(&rewriter->arena);
    free(rewriter);
}

static const char *table_list(struct analysis *analysis)
{
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < analysis->relations.count; i++)
        buf_printf(&list, "%s%c%s%c", analysis->relations.items[i]->schema, '\0',
                   analysis->relations.items[i]->name, '\0');
    return arena_copy(analysis->arena, list.data, list.length);
}

/* Returns the statement that is left once each write through a view is one to a table. */
static const Node *analyse_through_views(struct analysis *analysis, const Node *statement)
{
    struct analysis blank = *analysis;
    blank.texts.items = NULL;
    blank.texts.count = 0;
    statement_analyse(analysis->texts.items[0], statement);
    while (analysis->view_writes.count && !analysis->refused) {
        const Node *expanded = views_expand(analysis, &blank);
        if (expanded)
            statement_analyse(analysis->texts.items[0], statement = expanded);
    }
    return statement;
}

static void rewrite_statement(struct text *source, const Node *statement, struct draft *draft)
{
    struct analysis *analysis = source->analysis;
    statement = analyse_through_views(analysis, statement);
    struct text *text = analysis->texts.items[0];
    tables_check_written(text);
    casts_check_statement(text);
    concealed_choose_projections(analysis);
    concealed_hide_masks_from_explain(analysis);
    explain_check(text);
    lookup_classify(analysis, statement);
    for (size_t i = 0; i < analysis->texts.count; i++)
        text_check_analysed(analysis->texts.items[i]);
    if (!analysis->refused)
        protect_statement(analysis);
    concealed_choose_projections(analysis);
    index_scans_classify(analysis);
    struct steps steps = emit_statement(analysis);
    for (size_t i = 0; i < steps.count && !analysis->refused; i++)
        draft_add_step(draft, analysis, steps.items[i].role, steps.items[i].sql);
    if (analysis->refused)
        return;
    analysis->statement.source_start = source->parsed->tokens[source->range.first].start;
    analysis->statement.source_end = source->parsed->tokens[source->range.end - 1].end;
    analysis->statement.tables = table_list(analysis);
    LIST_ADD(analysis->arena, draft->statements, analysis->statement);
}

static struct template *rewrite_statements(struct rewriter *rewriter,
                                           const struct rewrite_request *request,
                                           struct arena *arena, const struct parsed *parsed)
{
    struct search_path path;
    if (!search_path_parse(
            arena, request->search_path ? request->search_path : rewriter->ruleset->search_path,
            &path))
        path = (struct search_path){0};
    size_t count = parsed->tree->n_stmts;
    struct analysis *analyses = arena_alloc(arena, count, sizeof *analyses);

    /* DDL anywhere refuses the whole text, as a syntax error does. */
    for (size_t i = 0; i < count; i++) {
        analyses[i] = (struct analysis){.rewriter = rewriter,
                                        .catalog = rewriter->ruleset->catalog,
                                        .request = request,
                                        .arena = arena,
                                        .search_path = &path,
                                        .statement = {.name = "", .value = ""}};
        statement_check_kind(text_new(&analyses[i], parsed, parsed->tree->stmts[i]),
                             parsed->tree->stmts[i]->stmt);
        if (analyses[i].refused)
            return template_of_refusal(&analyses[i].refusal);
    }

    struct draft draft = {0};
    struct template template = {0};
    for (size_t i = 0; i < count && !template.refusal; i++) {
        struct analysis *analysis = &analyses[i];
        rewrite_statement(analysis->texts.items[0], parsed->tree->stmts[i]->stmt, &draft);
        template.refusal = analysis->refused ? &analysis->refusal : NULL;
        template.depends_on_literals |= analysis->depends_on_literals || analysis->refused;
        if (analysis->next_search_path &&
            !search_path_parse(arena, analysis->next_search_path, &path))
            path = (struct search_path){0};
    }
    template.statements = draft.statements.items;
    template.statement_count = draft.statements.count;
    template.pieces = draft.pieces.items;
    template.piece_count = draft.pieces.count;
    template.added = draft.added.data;
    template.added_length = draft.added.length;
    struct template *copy = template_copy(&template);
    buf_free(&draft.added);
    return copy;
}

static bool check_text(const struct rewrite_request *request, struct refusal *refusal)
{
    if (request->length > MAX_SQL_BYTES) {
        refusal_set(refusal, SQLSTATE_OVER_LIMIT, "too-long", "the SQL text is longer than %d MB",
                    MAX_SQL_BYTES >> 20);
        return refusal_hint(refusal, "Send values as parameters, or use COPY.");
    }
    size_t valid = utf8_valid_prefix(request->sql, strnlen(request->sql, request->length));
    if (valid < request->length)
        return refusal_set(refusal, "22021", "encoding",
                           "invalid byte sequence for encoding \"UTF8\": 0x%02x",
                           (uint8_t)request->sql[valid]);
    return true;
}

struct template *rewriter_rewrite(struct rewriter *rewriter, const struct rewrite_request *request)
{
    struct refusal refusal;
    if (!check_text(request, &refusal))
        return template_of_refusal(&refusal);

    AUTO_ARENA struct arena arena = {0};
    struct parsed parsed;
    struct parse_error error;
    int server_version = rewriter->ruleset->catalog->server_version;
    if (parser_parse(&arena, server_version, arena_copy(&arena, request->sql, request->length),
                     &parsed, &error))
        return rewrite_statements(rewriter, request, &arena, &parsed);

    refusal_set(&refusal, SQLSTATE_SYNTAX, "syntax", "%s", error.message);
    refusal.offset = error.offset;
    if (server_version / 10000 > parser_version() / 10000)
        refusal_hint(&refusal,
                     "rowfence reads SQL as PostgreSQL %d does, so newer syntax is refused.",
                     parser_version() / 10000);
    return template_of_refusal(&refusal);
}
