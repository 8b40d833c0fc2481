/*
 * Guarantees that a client runs only its own statements, though server connections and what is
 * prepared on them are shared. It assumes that a rendered text names its tenants.
 *
 * Passing on the client's names is tempting, but after one tenant's Parse "s1", another's
 *
 *     Bind "s1", Execute
 *
 * would run with the first one's filter. So statements live here, and a connection prepares each
 * when it first needs to, under a key of all that gives it its meaning: text, types, settings and
 * rules.
 */
#include <arpa/inet.h>
#include <assert.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/lexer.h"
#include "plan/parameters.h"
#include "proxy/session/prepared/prepared.h"

enum {
    MAX_STATEMENTS = 50000,
    MAX_REPEATED_BYTES = 8 * 1024
};

static bool mentions_the_present(const char *text)
{
    return strcasestr(text, "now") || strcasestr(text, "today") || strcasestr(text, "tomorrow") ||
           strcasestr(text, "yesterday") || strchr(text, '\\');
}

/* The server fixes the value of 'now', 'now()' and their like when it parses. */
static bool may_name_the_present(const char *sql)
{
    if (!strpbrk(sql, "'$") || !mentions_the_present(sql))
        return false;
    struct lexer lexer = lexer_over(sql, strlen(sql));
    AUTO_BUF struct buf literals = {0};
    for (struct lexeme lexeme; (lexeme = lexer_next(&lexer)).kind != LEXEME_END;) {
        if (lexeme_is_literal(lexeme))
            buf_add(&literals, lexeme.text, lexeme.length);
    }
    return mentions_the_present(buf_text(&literals));
}

static bool was_seen_lately(struct frontend *frontend, const struct query_text *query)
{
    uint64_t checksum = wire_checksum(query->sql, query->length, 0);
    uint64_t *slot = frontend_recent_slot(frontend, checksum);
    bool seen = *slot == checksum;
    *slot = checksum;
    return seen;
}

struct prepared *prepared_new(struct frontend *frontend, const char *name, struct statement_ref ref,
                              struct cursor types)
{
    struct prepared *prepared = xmalloc(sizeof *prepared + types.left);
    *prepared = (struct prepared){
        .references = 1,
        .id = ++frontend->group->last_id,
        .ref = ref_retain(ref),
        .made_us = name[0] ? clock_wall_us() : 0,
        .by_sql = !types.left,
        .types_size = types.left,
    };
    memcpy(prepared->name, name, name_length(name));
    if (prepared->by_sql)
        return prepared;
    memcpy(prepared->types, types.next, types.left);
    char *next = prepared->types + sizeof(uint16_t);
    for (unsigned count = cursor_u16(&types); count; count--, next += sizeof(oid))
        memcpy(next, &(oid){htonl(parameter_type_to_send(cursor_u32(&types)))}, sizeof(oid));
    prepared->shareable = !may_name_the_present(ref.query->sql);
    prepared->repeated = !name[0] && frontend->group->pool.prepare_repeated &&
                         ref.query->length <= MAX_REPEATED_BYTES &&
                         was_seen_lately(frontend, ref.query);
    return prepared;
}

bool prepared_may_be_added(const struct names *names, const char *name, struct refusal *refusal)
{
    if (name[0] && prepared_find(names, name))
        return refusal_set(refusal, SQLSTATE_DUPLICATE_STATEMENT, NO_RULE,
                           "prepared statement \"%s\" already exists", name);
    if (name[0] && names->statements.count >= MAX_STATEMENTS) {
        refusal_set(refusal, SQLSTATE_OVER_LIMIT, "prepared-statements",
                    "a session may keep %d prepared statements", MAX_STATEMENTS);
        return refusal_hint(refusal, "DEALLOCATE those that are no longer needed.");
    }
    return !name[0] || frontend_admit_memory(names->frontend, 0, refusal);
}

bool prepared_is_missing(const char *name, struct refusal *refusal)
{
    if (!name[0])
        return refusal_set(refusal, SQLSTATE_NO_SUCH_STATEMENT, NO_RULE,
                           "unnamed prepared statement does not exist");
    return refusal_set(refusal, SQLSTATE_NO_SUCH_STATEMENT, NO_RULE,
                       "prepared statement \"%s\" does not exist", name);
}

static bool refresh_one(struct frontend *frontend, struct prepared *prepared)
{
    if (query_text_is_current(frontend, prepared->ref.query))
        return true;
    struct query_text *query = query_text_rewrite_again(frontend, prepared->ref);
    if (!query)
        return false;
    struct statement_ref renewed = ref_retain((struct statement_ref){query, 0});
    ref_release(&prepared->ref);
    prepared->ref = renewed;
    prepared->id = ++frontend->group->last_id;
    prepared->check_shape = prepared->shape != 0;
    buf_free(&prepared->text);
    return true;
}

bool prepared_refresh(struct names *names, struct prepared *prepared)
{
    if (!refresh_one(names->frontend, prepared))
        return false;
    struct prepared *target = prepared_named_by(names, prepared->ref);
    return !target || refresh_one(names->frontend, target);
}

static bool is_still_allowed(struct prepared *prepared, struct refusal *refusal)
{
    struct query_text *query = prepared->ref.query;
    if (query->template->statement_count || !query->template->refusal)
        return true;
    *refusal = *query->template->refusal;
    refusal->offset = NO_POSITION;
    query->epoch = 0; /* the cause may pass, so the next use asks again */
    return false;
}

static bool check_types(struct frontend *frontend, const struct prepared *prepared,
                        struct refusal *refusal)
{
    struct parameter_check check = {.catalog = frontend_rules(frontend)->ruleset->catalog,
                                    .statement = ref_statement(prepared->ref)};
    struct cursor types = cursor_over(prepared->types, prepared->types_size);
    for (unsigned count = cursor_u16(&types); count; count--) {
        if (!parameter_check_next(&check, cursor_u32(&types), refusal))
            return false;
    }
    return true;
}

/* A text that names another statement holds that one's number, so it is never kept. */
static bool render(struct names *names, struct prepared *prepared, struct refusal *refusal)
{
    struct statement_ref ref = prepared->ref;
    if (ref_statement(ref)->kind == STATEMENT_EXECUTE) {
        struct prepared *named = prepared_named_by(names, ref);
        prepared->target = 0;
        if (named && !prepared_send_target(names, named, &prepared->target, refusal))
            return false;
        buf_truncate(&prepared->text, 0);
    }
    if (prepared->text.length ||
        (check_types(names->frontend, prepared, refusal) &&
         ref_render_main(names->frontend, ref, prepared->target, &prepared->text, refusal)))
        return true;
    buf_free(&prepared->text);
    return false;
}

static void make_own_key(const struct prepared *prepared, struct buf *key)
{
    buf_truncate(key, 0);
    buf_add(key, &prepared->id, sizeof prepared->id);
}

/*  Constants mean what the settings say when they are parsed. */
static void make_shared_key(const struct settings *settings, uint64_t generation,
                            struct cursor types, struct cursor text, struct buf *key)
{
    buf_truncate(key, 0);
    buf_add(key, &settings->digest, sizeof settings->digest);
    buf_add(key, &generation, sizeof generation);
    buf_add(key, types.next, types.left);
    buf_add(key, text.next, text.left);
    assert(key->length > sizeof(uint64_t)); /* and so is no statement's own */
}

static void make_room(struct reply_queue *queue)
{
    size_t most = (size_t)queue->frontend->group->pool.prepared_statements;
    for (uint64_t number; (number = backend_evict_statement(queue->backend, most));) {
        struct statement_name name = backend_statement_name(number);
        queue_target(queue, WIRE_CLOSE, WIRE_STATEMENT, name.text, SWALLOWED)->essential = true;
    }
}

static bool parse_on_server(struct settings *settings, struct prepared *prepared, uint64_t number,
                            enum delivery delivery, struct refusal *refusal)
{
    AUTO_BUF struct buf converted = {0};
    const char *sql = buf_text(&prepared->text);
    if (!encoding_is_ascii(sql, prepared->text.length)) {
        if (!settings_encode(settings, sql, prepared->text.length, &converted, refusal))
            return false;
        sql = converted.data;
    }
    struct reply *reply = queue_parse(settings->queue, backend_statement_name(number).text, sql,
                                      cursor_over(prepared->types, prepared->types_size), delivery);
    reply->ref = ref_retain(prepared->ref);
    reply->step = ref_main_step(prepared->ref);
    reply->kept = number;
    reply->keeps = number != 0;
    return true;
}

static bool prepare_on_server(struct settings *settings, struct prepared *prepared, uint64_t number,
                              struct refusal *refusal)
{
    AUTO_BUF struct buf sql = {0};
    AUTO_BUF struct buf converted = {0};
    if (!ref_render_main(settings->frontend, prepared->ref, number, &sql, refusal) ||
        !settings_encode(settings, sql.data, sql.length, &converted, refusal))
        return false;
    struct reply *reply = queue_hidden_statement(settings->queue, converted.data, prepared->ref);
    reply->kept = number;
    reply->keeps = true;
    return true;
}

/* One whose Parse opens this very batch cannot be stale. */
static bool may_run_unasked(const struct reply_queue *queue, const struct prepared *prepared)
{
    const struct reply *first = queue->first;
    return (first && first->keeps && first->ref.query == prepared->ref.query) ||
           replay_covers(queue, ref_statement(prepared->ref));
}

/* Leaves in `key` the one to keep it under, or nothing if it is to be the unnamed statement. */
static uint64_t find_kept(struct settings *settings, const struct prepared *prepared,
                          struct buf *key)
{
    bool named = prepared->name[0];
    bool may_share = prepared->shareable && !settings->touched;
    buf_truncate(key, 0);
    if (ref_statement(prepared->ref)->kind == STATEMENT_EXECUTE)
        return 0;
    if (may_share && (named || (prepared->repeated && may_run_unasked(settings->queue, prepared))))
        make_shared_key(settings, prepared->ref.query->generation,
                        cursor_over(prepared->types, prepared->types_size),
                        cursor_over(prepared->text.data, prepared->text.length), key);
    else if (named)
        make_own_key(prepared, key);
    return key->length ? backend_find_statement(settings->queue->backend, key) : 0;
}

bool prepared_send(struct names *names, struct prepared *prepared, bool announce, uint64_t *number,
                   struct refusal *refusal)
{
    struct backend *backend = names->queue->backend;
    struct buf *key = &names->frontend->group->key;
    assert(backend);
    *number = 0;
    if (!is_still_allowed(prepared, refusal) ||
        !deferral_send_check(names->settings, prepared->ref, refusal))
        return false;
    /* Reading a literal can already run a domain's constraints. */
    reset_note(backend, ref_statement(prepared->ref)->flags);
    pin_send(names->settings, prepared->ref);
    if ((backend->unnamed != prepared->id && !prepared->by_sql &&
         !render(names, prepared, refusal)) ||
        !confirm_statement(names->settings, prepared->ref,
                           cursor_over(prepared->types, prepared->types_size), refusal))
        return false;
    if (backend->unnamed == prepared->id)
        return true;

    /* In a failed transaction it is for the server to say whether a Parse succeeds. */
    if (announce && names->queue->status == STATUS_FAILED)
        buf_truncate(key, 0);
    else if ((*number = find_kept(names->settings, prepared, key))) {
        if (announce)
            queue_expect(names->queue, WIRE_PARSE, INVENTED);
        return true;
    }

    if (key->length) {
        size_t bytes = prepared->by_sql ? ref_text(prepared->ref).left : prepared->text.length;
        *number = backend_keep_statement(backend, key, bytes);
        make_room(names->queue);
    }
    bool sent = prepared->by_sql ? prepare_on_server(names->settings, prepared, *number, refusal)
                                 : parse_on_server(names->settings, prepared, *number,
                                                   announce ? RELAYED : SWALLOWED, refusal);
    if (!sent)
        backend_forget_statement(backend, *number);
    else if (!prepared->name[0] && !*number &&
             ref_statement(prepared->ref)->kind != STATEMENT_EXECUTE)
        backend->unnamed = prepared->id;
    return sent;
}

uint64_t prepared_keep_step(struct settings *settings, struct statement_ref ref, const char *sql)
{
    struct reply_queue *queue = settings->queue;
    struct buf *key = &settings->frontend->group->key;
    if (!settings->frontend->group->pool.prepare_repeated || settings->touched ||
        may_name_the_present(ref.query->sql))
        return 0;
    static const char no_types[2];
    make_shared_key(settings, ref.query->generation, cursor_over(no_types, sizeof no_types),
                    cursor_over(sql, strlen(sql)), key);
    uint64_t number = backend_find_statement(queue->backend, key);
    if (number)
        return number;
    number = backend_keep_statement(queue->backend, key, strlen(sql));
    make_room(queue);
    struct reply *reply =
        queue_parse(queue, backend_statement_name(number).text, sql, (struct cursor){0}, SWALLOWED);
    reply->ref = ref_retain(ref);
    reply->kept = number;
    reply->keeps = true;
    /* After an error here the server would skip a Query, and never answer it. */
    queue_raise_barrier(queue, reply);
    return number;
}

bool prepared_send_target(struct names *names, struct prepared *target, uint64_t *number,
                          struct refusal *refusal)
{
    /* The proxy follows what other kinds do, and would miss it behind an EXECUTE. */
    if (!target->by_sql && ref_statement(target->ref)->kind != STATEMENT_QUERY) {
        refusal_set(refusal, SQLSTATE_NOT_SUPPORTED, "execute",
                    "EXECUTE can run only a query or a write, and \"%s\" is neither", target->name);
        return refusal_hint(refusal, "Send the statement itself.");
    }
    if (!prepared_send(names, target, false, number, refusal))
        return false;
    /* To the server, one that has been rewritten since a migration is a new statement. */
    if (!target->shape || target->check_shape) {
        struct reply *reply = queue_target(names->queue, WIRE_DESCRIBE, WIRE_STATEMENT,
                                           backend_statement_name(*number).text,
                                           target->shape ? COMPARED : SWALLOWED);
        reply->prepared = prepared_retain(target);
        reply->ref = ref_retain(target->ref);
        reply->kept = *number;
        if (target->shape)
            queue_raise_barrier(names->queue, reply);
    }
    return true;
}
