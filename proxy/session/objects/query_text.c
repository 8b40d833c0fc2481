/* Texts and their templates. */
#include <stdlib.h>

#include "common/utf8.h"
#include "proxy/session/internal.h"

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

void ref_release(struct statement_ref *ref)
{
    struct query_text *query = ref->query;
    *ref = (struct statement_ref){0};
    if (!query || --query->references)
        return;
    *query->account -= query_text_size(query);
    if (query->template)
        template_release(query->template);
    free(query);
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

struct rewrite_request query_text_request(const struct session *session, const char *sql,
                                          size_t length)
{
    return (struct rewrite_request){
        .sql = sql,
        .length = length,
        .search_path = session->settings.search_path,
        .may_write = session->claims->may_write,
        .several_tenants = session->claims->tenant_count > 1,
        .lock_timeout_ms = (uint32_t)session->limits.lock_timeout_ms,
    };
}

struct template_values query_text_values(const struct session *session,
                                         const struct query_text *query, const char *prepared_name)
{
    return (struct template_values){
        .sql = query->sql,
        .tenants = session->claims->tenants,
        .tenant_count = session->claims->tenant_count,
        .prepared_name = prepared_name,
    };
}

bool query_text_is_current(struct session *session, const struct query_text *query)
{
    return query->epoch == session->epoch &&
           query->generation == session->host->generation(session->context);
}

static struct query_text *hold_text(struct session *session, struct query_text **slot,
                                    const char *sql, size_t length)
{
    struct query_text *query = xmalloc(sizeof *query + length + 1);
    *query = (struct query_text){
        .references = 1,
        /* Read before planning: a change in between then costs a second template, and no more. */
        .generation = session->host->generation(session->context),
        .epoch = session->epoch,
        .account = session->memory,
        .length = length,
    };
    memcpy(query->sql, sql, length);
    query->sql[length] = '\0';
    *session->memory += query_text_size(query);
    ref_release(&(struct statement_ref){.query = *slot});
    *slot = query;
    return query;
}

void session_rewritten(struct session *session, struct template *template)
{
    if (session->waiting == WAITS_FOR_TEMPLATE && !template_uses_schema(template))
        session->checked_bytes = 0;
    session->rewriting->template = template;
    session->rewriting = NULL;
    *session->memory += template->size;
    session->waiting = WAITS_FOR_NOTHING;
}

static struct query_text *rewrite_into(struct session *session, struct query_text **slot,
                                       const char *sql, size_t length)
{
    struct query_text *query = *slot;
    if (query && query->template && query->length == length &&
        memcmp(query->sql, sql, length) == 0 && query_text_is_current(session, query))
        return query;

    query = session->rewriting = hold_text(session, slot, sql, length);
    struct rewrite_request request = query_text_request(session, query->sql, length);
    struct template *template = session->host->rewrite(session->context, &request);
    if (!template) {
        schema_note_check(session);
        session->waiting = WAITS_FOR_TEMPLATE;
        return NULL;
    }
    session_rewritten(session, template);
    return query;
}

struct query_text *query_text_rewrite_aside(struct session *session, const char *sql, size_t length)
{
    return rewrite_into(session, &session->aside, sql, length);
}

struct query_text *query_text_rewrite_again(struct session *session, struct statement_ref ref)
{
    struct cursor text = ref_text(ref);
    return query_text_rewrite_aside(session, text.next, text.left);
}

static bool decode(struct session *session, const char *text, size_t length, struct buf *sql,
                   struct refusal *refusal)
{
    bool valid = encoding_to_utf8(session->encoding, text, length, sql);
    if (!valid && session->encoding == encoding_utf8)
        return refusal_set(refusal, SQLSTATE_BAD_ENCODING, "encoding",
                           "invalid byte sequence for encoding \"UTF8\": 0x%02x",
                           (uint8_t)text[utf8_valid_prefix(text, length)]);
    if (!valid)
        return refusal_set(refusal, SQLSTATE_UNTRANSLATABLE, "encoding",
                           "the statement holds a byte that is no character in client_encoding");
    return true;
}

enum outcome query_text_from_client(struct session *session, const char *text,
                                    struct query_text **query)
{
    size_t length = strlen(text);
    AUTO_BUF struct buf converted = {0};
    *query = NULL;
    if (!encoding_is_ascii(text, length)) {
        struct refusal refusal;
        if (!decode(session, text, length, &converted, &refusal)) {
            struct query_text *undecoded =
                hold_text(session, &session->planned, converted.data, converted.length);
            return session_refuse(session, &refusal, (struct statement_ref){undecoded, 0});
        }
        text = converted.data;
        length = converted.length;
    }
    *query = rewrite_into(session, &session->planned, text, length);
    return *query ? DONE : AGAIN;
}

bool query_text_encode(const struct session *session, const char *sql, size_t length,
                       struct buf *out, struct refusal *refusal)
{
    if (encoding_is_ascii(sql, length)) {
        buf_add(out, sql, length);
        return true;
    }
    /* The server reports a new encoding only when the batch ends. */
    if (session->settings.encoding_touched && session->batch_has_run) {
        refusal_set(refusal, SQLSTATE_NOT_SUPPORTED, "encoding",
                    "text that is not ASCII cannot be sent together with a change of "
                    "client_encoding");
        return refusal_hint(refusal, "Change client_encoding by itself, outside a transaction.");
    }
    return encoding_from_utf8(session->encoding, sql, length, out) ||
           refusal_set(refusal, SQLSTATE_UNTRANSLATABLE, "encoding",
                       "the statement needs a character that client_encoding does not have");
}
