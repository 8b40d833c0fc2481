/* Texts and their plans. */
#include <stdlib.h>

#include "common/utf8.h"
#include "proxy/session/internal.h"

static size_t script_size(const struct script *script)
{
    return sizeof *script + script->length + (script->plan ? script->plan->size : 0);
}

struct source source_retain(struct source source)
{
    if (source.script)
        source.script->references++;
    return source;
}

void source_release(struct source *source)
{
    struct script *script = source->script;
    *source = (struct source){0};
    if (!script || --script->references)
        return;
    *script->account -= script_size(script);
    if (script->plan)
        template_release(script->plan);
    free(script);
}

static bool is_statement(struct source source)
{
    return source.script && source.script->plan &&
           source.index < source.script->plan->statement_count;
}

const struct template_statement *source_statement(struct source source)
{
    static const struct template_statement empty = {.name = "", .value = "", .tables = ""};
    return is_statement(source) ? &source.script->plan->statements[source.index] : &empty;
}

const struct template_step *source_main_step(struct source source)
{
    const struct template_statement *statement = source_statement(source);
    for (size_t i = 0; i < statement->step_count; i++) {
        if (statement->steps[i].role == STEP_MAIN)
            return &statement->steps[i];
    }
    return NULL;
}

struct cursor source_text(struct source source)
{
    const struct script *script = source.script;
    if (!script)
        return cursor_over("", 0);
    struct source before = {source.script, source.index - 1};
    size_t start = is_statement(before) ? source_statement(before)->source_end : 0;
    start += start ? strspn(script->sql + start, "; \t\r\n") : 0;
    /* A refusal is about all that follows the statements that were accepted. */
    bool is_last = !is_statement(source) ||
                   (source.index + 1 == script->plan->statement_count && !script->plan->refusal);
    size_t end = is_last ? script->length : source_statement(source)->source_end;
    return cursor_over(script->sql + start, end > start ? end - start : 0);
}

struct rewrite_request script_request(const struct session *session, const char *sql, size_t length)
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

struct template_values script_values(const struct session *session, const struct script *script,
                                     const char *prepared_name)
{
    return (struct template_values){
        .sql = script->sql,
        .tenants = session->claims->tenants,
        .tenant_count = session->claims->tenant_count,
        .prepared_name = prepared_name,
    };
}

bool script_is_current(struct session *session, const struct script *script)
{
    return script->epoch == session->epoch &&
           script->generation == session->host->generation(session->context);
}

static struct script *hold_text(struct session *session, struct script **slot, const char *sql,
                                size_t length)
{
    struct script *script = xmalloc(sizeof *script + length + 1);
    *script = (struct script){
        .references = 1,
        /* Read before planning: a change in between then costs a second plan, and no more. */
        .generation = session->host->generation(session->context),
        .epoch = session->epoch,
        .account = session->memory,
        .length = length,
    };
    memcpy(script->sql, sql, length);
    script->sql[length] = '\0';
    *session->memory += script_size(script);
    source_release(&(struct source){.script = *slot});
    *slot = script;
    return script;
}

void session_planned(struct session *session, struct template *plan)
{
    if (session->waiting == WAITS_FOR_PLAN && !template_uses_schema(plan))
        session->checked_bytes = 0;
    session->planning->plan = plan;
    session->planning = NULL;
    *session->memory += plan->size;
    session->waiting = WAITS_FOR_NOTHING;
}

static struct script *plan_into(struct session *session, struct script **slot, const char *sql,
                                size_t length)
{
    struct script *script = *slot;
    if (script && script->plan && script->length == length &&
        memcmp(script->sql, sql, length) == 0 && script_is_current(session, script))
        return script;

    script = session->planning = hold_text(session, slot, sql, length);
    struct rewrite_request request = script_request(session, script->sql, length);
    struct template *plan = session->host->plan(session->context, &request);
    if (!plan) {
        schema_note_check(session);
        session->waiting = WAITS_FOR_PLAN;
        return NULL;
    }
    session_planned(session, plan);
    return script;
}

struct script *script_plan_aside(struct session *session, const char *sql, size_t length)
{
    return plan_into(session, &session->replanned, sql, length);
}

struct script *script_plan_again(struct session *session, struct source source)
{
    struct cursor text = source_text(source);
    return script_plan_aside(session, text.next, text.left);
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

enum outcome script_from_client(struct session *session, const char *text, struct script **script)
{
    size_t length = strlen(text);
    AUTO_BUF struct buf converted = {0};
    *script = NULL;
    if (!encoding_is_ascii(text, length)) {
        struct refusal refusal;
        if (!decode(session, text, length, &converted, &refusal)) {
            struct script *unplanned =
                hold_text(session, &session->planned, converted.data, converted.length);
            return session_refuse(session, &refusal, (struct source){unplanned, 0});
        }
        text = converted.data;
        length = converted.length;
    }
    *script = plan_into(session, &session->planned, text, length);
    return *script ? DONE : AGAIN;
}

bool script_encode(const struct session *session, const char *sql, size_t length, struct buf *out,
                   struct refusal *refusal)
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
