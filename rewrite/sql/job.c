#include "rewrite/sql/job.h"

#include <string.h>

void refuse_as(const struct text *text, int32_t offset, const struct refusal *refusal)
{
    struct job *job = text->job;
    if (job->refused)
        return;
    job->refused = true;
    job->refusal = *refusal;
    job->refusal.offset = text->view ? text->view_offset : offset;
}

struct refusal *refuse(const struct text *text, int32_t offset, const char *sqlstate,
                       const char *rule, const char *format, ...)
{
    struct job *job = text->job;
    struct refusal *refusal = ARENA_NEW(job->arena, struct refusal);
    if (job->refused)
        return refusal;
    va_list arguments;
    va_start(arguments, format);
    refusal_set(refusal, sqlstate, rule, "%s", arena_vprintf(job->arena, format, arguments));
    va_end(arguments);
    refuse_as(text, offset, refusal);
    return &job->refusal;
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
    const struct plan_request *request = text->job->request;
    if (request->may_write && !request->several_tenants)
        return true;
    return refusal_hint(refuse(text, offset, SQLSTATE_READ_ONLY, "read-only",
                               "cannot execute %s with a read-only token", action),
                        "Ask for a token made with --write, for one tenant.");
}

const char *job_printf(struct job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(job->arena, format, arguments);
    va_end(arguments);
    return text;
}

const char *job_take(struct job *job, struct buf *buf)
{
    const char *text = arena_copy(job->arena, buf->data, buf->length);
    buf_free(buf);
    return text;
}

const struct parsed *job_parse_query(struct job *job, const char *sql)
{
    struct rewriter *rewriter = job->rewriter;
    struct parsed *parsed = map_get_text(&rewriter->parsed_queries, sql);
    if (!parsed) {
        struct parse_error unused;
        parsed = ARENA_NEW(&rewriter->arena, struct parsed);
        if (!parser_parse(&rewriter->arena, arena_strdup(&rewriter->arena, sql), parsed, &unused))
            parsed->tree = NULL;
        map_put_text(&rewriter->parsed_queries, sql, parsed);
    }
    bool is_select = parsed->tree && parsed->tree->n_stmts == 1 &&
                     NODE_IS(parsed->tree->stmts[0]->stmt, SELECT_STMT);
    return is_select ? parsed : NULL;
}

void job_note_relation(struct job *job, const struct relation *relation)
{
    for (size_t i = 0; i < job->relations.count; i++) {
        if (job->relations.items[i] == relation)
            return;
    }
    LIST_ADD(job->arena, job->relations, relation);
}

bool job_has_type(const struct job *job, oid type)
{
    if (type < FIRST_USER_OID)
        return true;
    for (size_t i = 0; i < job->user_types.count; i++) {
        if (job->user_types.items[i] == type)
            return true;
    }
    return false;
}

void job_note_type(struct job *job, oid type)
{
    const struct type *entry =
        job_has_type(job, type) ? NULL : catalog_type_by_id(job->catalog, type);
    if (!entry)
        return;
    LIST_ADD(job->arena, job->user_types, type);
    /* Built-in functions and subscripts lead from a type to all of these. */
    job_note_type(job, entry->array);
    job_note_type(job, entry->element);
    job_note_type(job, entry->base);
    job_note_type(job, entry->multirange);
    const struct relation *fields = catalog_relation_by_id(job->catalog, entry->relation);
    for (size_t i = 0; fields && i < fields->column_count; i++)
        job_note_type(job, fields->columns[i].type);
}
