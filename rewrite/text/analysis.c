#include "rewrite/text/analysis.h"

#include <string.h>

#include "rewrite/text/view_text.h"

const struct origin *analysis_origin(const struct analysis *analysis, size_t offset)
{
    size_t first = 0;
    for (size_t end = analysis->origins.count; first + 1 < end;) {
        size_t middle = first + (end - first) / 2;
        *(analysis->origins.items[middle].start <= offset ? &first : &end) = middle;
    }
    return &analysis->origins.items[first];
}

static int32_t client_offset(const struct analysis *analysis, int32_t offset)
{
    if (!analysis->origins.count || offset == NO_POSITION)
        return offset;
    const struct origin *origin = analysis_origin(analysis, (size_t)offset);
    return origin->piece.kind == PIECE_SOURCE
               ? (int32_t)(origin->piece.offset + (size_t)offset - origin->start)
               : NO_POSITION;
}

void refuse_as(const struct text *text, int32_t offset, const struct refusal *refusal)
{
    struct analysis *analysis = text->analysis;
    if (analysis->refused)
        return;
    analysis->refused = true;
    analysis->refusal = *refusal;
    analysis->refusal.offset = client_offset(analysis, text->view ? text->view_offset : offset);
}

struct refusal *refuse(const struct text *text, int32_t offset, const char *sqlstate,
                       const char *rule, const char *format, ...)
{
    struct analysis *analysis = text->analysis;
    struct refusal *refusal = ARENA_NEW(analysis->arena, struct refusal);
    if (analysis->refused)
        return refusal;
    va_list arguments;
    va_start(arguments, format);
    refusal_set(refusal, sqlstate, rule, "%s", arena_vprintf(analysis->arena, format, arguments));
    va_end(arguments);
    refuse_as(text, offset, refusal);
    return &analysis->refusal;
}

void refuse_not_understood(const struct text *text, const char *what)
{
    struct refusal *refusal = refuse(text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "not-understood",
                                     "this statement could not be rewritten safely");
    refusal_hint(refusal, "Write it in a simpler form, and report it as a fault of rowfence.");
    refusal_reason(refusal, "%s", what);
}

bool require_write(const struct text *text, int32_t offset, const char *action)
{
    const struct rewrite_request *request = text->analysis->request;
    if (request->may_write && !request->several_tenants)
        return true;
    return refusal_hint(refuse(text, offset, SQLSTATE_READ_ONLY, "read-only",
                               "cannot execute %s with a read-only token", action),
                        "Ask for a token made with --write, for one tenant.");
}

const struct parsed *analysis_parse_query(struct analysis *analysis, const char *sql)
{
    struct rewriter *rewriter = analysis->rewriter;
    struct parsed *parsed = map_get_text(&rewriter->parsed_queries, sql);
    if (!parsed) {
        struct parse_error unused;
        parsed = ARENA_NEW(&rewriter->arena, struct parsed);
        if (!parser_parse(&rewriter->arena, rewriter->ruleset->catalog->server_version,
                          view_text_mend(&rewriter->arena, sql), parsed, &unused))
            parsed->tree = NULL;
        map_put_text(&rewriter->parsed_queries, sql, parsed);
    }
    bool is_select = parsed->tree && parsed->tree->n_stmts == 1 &&
                     NODE_IS(parsed->tree->stmts[0]->stmt, SELECT_STMT);
    return is_select ? parsed : NULL;
}

void analysis_note_relation(struct analysis *analysis, const struct relation *relation)
{
    for (size_t i = 0; i < analysis->relations.count; i++) {
        if (analysis->relations.items[i] == relation)
            return;
    }
    LIST_ADD(analysis->arena, analysis->relations, relation);
}

bool analysis_has_type(const struct analysis *analysis, oid type)
{
    if (type < FIRST_USER_OID)
        return true;
    for (size_t i = 0; i < analysis->user_types.count; i++) {
        if (analysis->user_types.items[i] == type)
            return true;
    }
    return false;
}

void analysis_note_type(struct analysis *analysis, oid type)
{
    const struct type *entry =
        analysis_has_type(analysis, type) ? NULL : catalog_type_by_id(analysis->catalog, type);
    if (!entry)
        return;
    LIST_ADD(analysis->arena, analysis->user_types, type);
    /* Built-in functions and subscripts lead from a type to all of these. */
    analysis_note_type(analysis, entry->array);
    analysis_note_type(analysis, entry->element);
    analysis_note_type(analysis, entry->base);
    analysis_note_type(analysis, entry->multirange);
    const struct relation *fields = catalog_relation_by_id(analysis->catalog, entry->relation);
    for (size_t i = 0; fields && i < fields->column_count; i++)
        analysis_note_type(analysis, fields->columns[i].type);
}
