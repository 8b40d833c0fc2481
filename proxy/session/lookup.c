/*
 * A lookup is a simple Query such as `SELECT name FROM customers WHERE id = 42`. Parsing and
 * planning are half of what it costs the server, so once its shape has succeeded it runs as a
 * prepared statement, with its keys as parameters. The text with $n goes through the rewriter like
 * any other, so isolation does not rest on the little lexer here. Only sameness does, and for that
 * it accepts very little.
 */
#include <ctype.h>

#include "proxy/session/internal.h"

enum {
    MAX_LOOKUP_BYTES = 2048,
    MAX_KEY_DIGITS = 9, /* so the literal is an integer, never a bigint */
    INTEGER_TYPE = 23
};

#define SPACE " \t\r\n"

static bool is_word(const char *word, size_t length, const char *keyword)
{
    return length == strlen(keyword) && strncasecmp(word, keyword, length) == 0;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((uint8_t)text[length]) || text[length] == '_')
        length++;
    return length;
}

/* Digits that are a whole operand. */
static bool is_key(const char *word, size_t length)
{
    char next = word[length + strspn(word + length, SPACE)];
    return length <= MAX_KEY_DIGITS && strspn(word, "0123456789") == length &&
           (!next || next == ')' || next == ';' || isalpha((uint8_t)next));
}

static void add_key(struct lookup *lookup, const char *digits, size_t length)
{
    const char parameter[] = {'$', (char)('1' + lookup->key_count)};
    buf_add(lookup->shape, parameter, sizeof parameter);
    lookup->keys[lookup->key_count++] = cursor_over(digits, length);
}

/* There are no strings, comments or operators but `=` in what this accepts. */
static bool read_shape(const char *sql, struct lookup *lookup)
{
    const char *copied = sql;
    bool in_condition = false;
    char previous = 0;
    for (const char *at = sql; *(at += strspn(at, SPACE));) {
        size_t length = word_length(at);
        const char *quote = *at == '"' ? strchr(at + 1, '"') : NULL;
        /* These compare expressions as written, or evaluate constants when they are planned. */
        if (is_word(at, length, "group") || is_word(at, length, "distinct") ||
            is_word(at, length, "case") || (!length && !quote && !strchr("=.,*();", *at)))
            return false;
        in_condition = in_condition || is_word(at, length, "where");
        if (length && in_condition && previous == '=' && is_key(at, length)) {
            if (lookup->key_count == COUNT_OF(lookup->keys))
                return false;
            buf_add(lookup->shape, copied, (size_t)(at - copied));
            add_key(lookup, at, length);
            copied = at + length;
        }
        previous = *at;
        at = quote ? quote + 1 : at + (length ? length : 1);
    }
    buf_add_text(lookup->shape, copied);
    return lookup->key_count > 0;
}

static bool is_plain_read(const struct plan *plan)
{
    return plan->statement_count == 1 && !plan->refusal &&
           plan->statements[0].kind == STATEMENT_QUERY && plan->statements[0].step_count == 1 &&
           !(plan->statements[0].flags & ~STATEMENT_COMPARES_BIGINT_PARAMETER);
}

static uint64_t *slot_of(struct session *session, uint64_t checksum)
{
    uint64_t *slots = session->group->recently_parsed;
    return &slots[checksum % COUNT_OF(session->group->recently_parsed)];
}

enum outcome lookup_consider(struct session *session, const struct script *script,
                             struct lookup *lookup)
{
    *lookup = (struct lookup){.shape = &session->group->shape};
    buf_truncate(lookup->shape, 0);
    const char *start = script->sql + strspn(script->sql, SPACE);
    if (!session->group->pool.prepare_repeated || script->length > MAX_LOOKUP_BYTES ||
        !is_plain_read(script->plan) || !is_word(start, word_length(start), "select") ||
        session->status == STATUS_FAILED || session->settings.touched ||
        call_needs_gate(session, script->plan->statements, 0) || !read_shape(script->sql, lookup))
        return DONE;

    const struct settings_digest *settings = &session->settings.digest;
    lookup->checksum = wire_checksum(lookup->shape->data, lookup->shape->length,
                                     wire_checksum(settings, sizeof *settings, script->generation));
    if (*slot_of(session, lookup->checksum) != lookup->checksum)
        return DONE;
    struct script *shaped = script_plan_aside(session, lookup->shape->data, lookup->shape->length);
    if (shaped && is_plain_read(shaped->plan))
        lookup->script = shaped;
    return shaped ? DONE : AGAIN;
}

/* A text that fails is never prepared, since its errors' positions would not be the client's. */
void lookup_note_success(struct session *session, uint64_t checksum)
{
    if (checksum)
        *slot_of(session, checksum) = checksum;
}

static bool prepare(struct session *session, const struct lookup *lookup, uint64_t *number,
                    struct refusal *refusal)
{
    uint8_t types[2 + 4 * COUNT_OF(lookup->keys)] = {0, (uint8_t)lookup->key_count};
    for (size_t i = 0; i < lookup->key_count; i++)
        types[2 + 4 * i + 3] = INTEGER_TYPE;
    struct prepared *prepared = prepared_new(session, "", (struct source){lookup->script, 0},
                                             cursor_over(types, 2 + 4 * lookup->key_count));
    prepared->repeated = true;
    bool sent = prepared_send(session, prepared, false, number, refusal);
    prepared_release(prepared);
    return sent;
}

static void bind_keys(struct session *session, const struct lookup *lookup, uint64_t number,
                      struct source source)
{
    struct buf *out = request_outbox(session);
    size_t mark = wire_begin(out, WIRE_BIND);
    wire_add_text(out, "");
    wire_add_text(out, backend_statement_name(number).text);
    buf_add_u32(out, (uint32_t)lookup->key_count); /* after a count of no formats */
    for (size_t i = 0; i < lookup->key_count; i++) {
        buf_add_u32(out, (uint32_t)lookup->keys[i].left);
        buf_add(out, lookup->keys[i].next, lookup->keys[i].left);
    }
    buf_add_u16(out, 0);
    wire_end(out, mark);
    struct reply *reply = request_expect(session, WIRE_BIND, SWALLOWED);
    reply->source = source_retain(source);
    names_set_portal(session, reply, "", NULL);
}

void lookup_send(struct session *session, struct script *script, const struct lookup *lookup)
{
    struct source source = {script, 0};
    struct steps steps;
    struct refusal refusal;
    uint64_t number;
    struct call *call = call_begin(session, source, NULL, &steps, &refusal);
    if (!call || !prepare(session, lookup, &number, &refusal)) {
        if (call)
            call_free(call);
        session_refuse(session, &refusal, source);
        return;
    }
    bind_keys(session, lookup, number, source);
    request_target(session, WIRE_DESCRIBE, WIRE_PORTAL, "", COLUMNS);
    static const char all_rows[5] = {0};
    call_send(
        session, call, &steps,
        &(struct message){WIRE_EXECUTE, sizeof all_rows, cursor_over(all_rows, sizeof all_rows)});
}
