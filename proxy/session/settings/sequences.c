/*
 * Guarantees that currval() and lastval() give what their own session drew last, or fail. They
 * never give another session's value, or an older one.
 *
 * The server keeps these values in the connection, and only setval(), which moves the sequence for
 * everyone, can put them back. So they are saved when another session takes the connection, just
 * before its reset, and a statement that asks for them finds them in a setting. A session that
 * keeps its connection pays nothing.
 *
 * Only one connection at a time has unsaved values of a session. If the session went on without
 * waiting for them,
 *
 *     INSERT INTO orders ...;  INSERT INTO orders ...;  SELECT lastval()
 *
 * on three connections could have the first order's key saved last.
 */
#include "common/name_list.h"
#include "plan/settings.h"
#include "proxy/session/settings/settings.h"

/* In the place of a sequence's oid. */
#define LASTVAL "0"

static struct sequences *owner_of(const struct frontend *frontend, uint64_t ticket)
{
    return map_get(&frontend->group->unsaved_sequences, &ticket, sizeof ticket);
}

/* No connection has values that are newer than `saved`. */
static void settle(struct sequences *sequences)
{
    map_remove(&sequences->frontend->group->unsaved_sequences, &sequences->ticket,
               sizeof sequences->ticket);
    map_free(&sequences->drawn, NULL);
    sequences->ticket = 0;
    sequences->is_being_saved = false;
}

/* The setting may hold the old values until the transaction ends, so it is still to be given. */
static void forget(struct sequences *sequences)
{
    if (!sequences->saved.length)
        return;
    buf_truncate(&sequences->saved, 0);
    buf_add_text(&sequences->saved, "{}");
}

void sequences_free(struct settings *settings)
{
    sequences_finish_saving(settings, false);
    settle(&settings->sequences);
    buf_free(&settings->sequences.saved);
    map_free(&settings->sequences.ever_drawn, NULL);
}

static void note_relation(struct sequences *sequences, const struct relation *relation)
{
    if (relation->kind == 'S' &&
        !map_put(&sequences->drawn, &relation->id, sizeof relation->id, sequences))
        map_put(&sequences->ever_drawn, &relation->id, sizeof relation->id, sequences);
    for (size_t i = 0; i < relation->sequences.count; i++)
        note_relation(sequences, relation->sequences.items[i]);
    /* A domain's default, for one, changes lastval() by a sequence that is not the table's. */
    for (size_t i = 0; !sequences->drawn.count && i < relation->column_count; i++) {
        const char *value = relation->columns[i].default_sql;
        if (value && strstr(value, "nextval("))
            map_put(&sequences->drawn, &(oid){0}, sizeof(oid), sequences);
    }
}

static void note_tables(struct sequences *sequences, const char *list)
{
    const struct catalog *catalog = frontend_rules(sequences->frontend)->ruleset->catalog;
    for (; *list; list = name_list_rest(list)) {
        const struct relation *relation = catalog_relation(catalog, list, name_list_name(list));
        if (relation)
            note_relation(sequences, relation);
    }
}

void sequences_note_statement(struct settings *settings, const struct template_statement *statement)
{
    struct sequences *sequences = &settings->sequences;
    struct frontend *frontend = settings->frontend;
    if (statement->flags & STATEMENT_FORGETS_SEQUENCES)
        forget(sequences);
    if (!frontend->claims->may_write ||
        !(statement->flags & (STATEMENT_WRITES | STATEMENT_LEAVES_STATE)))
        return;
    note_tables(sequences, statement->tables);
    if (sequences->ticket ||
        (!sequences->drawn.count && !(statement->flags & STATEMENT_LEAVES_STATE)))
        return;
    sequences->ticket = settings->queue->backend->sequence_ticket = ++frontend->group->last_id;
    map_put(&frontend->group->unsaved_sequences, &sequences->ticket, sizeof sequences->ticket,
            sequences);
}

/* The client can read the setting, so it gets no value of a hidden column. Code may draw on any. */
static void add_ids(const struct sequences *sequences, const struct backend *backend,
                    struct buf *sql)
{
    const struct catalog *catalog = frontend_rules(sequences->frontend)->ruleset->catalog;
    const struct map *ids = backend->holds_state ? &sequences->ever_drawn : &sequences->drawn;
    size_t start = sql->length;
    buf_add_text(sql, catalog->conceals_sequences ? "" : LASTVAL);
    for (struct map_walk walk = {0}; map_next(ids, &walk);) {
        oid id;
        memcpy(&id, walk.key, sizeof id);
        const struct relation *sequence = catalog_relation_by_id(catalog, id);
        if (sequence && sequence->access == ACCESS_SEQUENCE)
            buf_printf(sql, "%s%u", sql->length > start ? "," : "", id);
    }
}

/*
 * Puts the saved values in the setting, with the connection's own in their place where it has any.
 * No function tells whether it has, except by failing.
 */
static void add_gathering(const struct sequences *sequences, const struct backend *backend,
                          struct buf *sql)
{
    buf_printf(sql,
               "DO $$DECLARE known pg_catalog.jsonb := '%s'; id pg_catalog.text; BEGIN"
               " FOREACH id IN ARRAY '{",
               sequences->saved.length ? sequences->saved.data : "{}");
    add_ids(sequences, backend, sql);
    buf_add_text(sql,
                 "}'::pg_catalog.text[]"
                 " LOOP BEGIN known := pg_catalog.jsonb_set(known, ARRAY[id],"
                 " pg_catalog.to_jsonb(CASE WHEN pg_catalog.texteq(id, '" LASTVAL "')"
                 " THEN pg_catalog.lastval() ELSE pg_catalog.currval(id::pg_catalog.oid) END));"
                 " EXCEPTION WHEN object_not_in_prerequisite_state THEN NULL;"
                 " WHEN OTHERS THEN known := pg_catalog.jsonb_delete(known, id); END; END LOOP;"
                 " PERFORM pg_catalog.set_config('" SEQUENCE_VALUES_SETTING "',"
                 " known::pg_catalog.text, true); END$$");
}

void sequences_add_values(const struct settings *settings, struct buf *sql)
{
    const struct sequences *sequences = &settings->sequences;
    if (sequences->saved.length && sequences->ticket)
        add_gathering(sequences, settings->queue->backend, sql);
    else if (sequences->saved.length)
        buf_printf(sql, "SELECT pg_catalog.set_config('" SEQUENCE_VALUES_SETTING "', '%s', true)",
                   sequences->saved.data);
}

static void save_for_last_session(struct settings *settings)
{
    struct backend *backend = settings->queue->backend;
    struct sequences *owner = owner_of(settings->frontend, backend->sequence_ticket);
    backend->sequence_ticket = backend->last_session = 0;
    if (!owner)
        return;

    /* The last session's settings are still in force, and a migration may hold a sequence. */
    AUTO_BUF struct buf sql = {0};
    buf_add_text(&sql, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
                       "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '10ms';");
    add_gathering(owner, backend, &sql);
    buf_add_text(&sql, ";SELECT pg_catalog.current_setting('" SEQUENCE_VALUES_SETTING "')");
    queue_own_query(settings->queue, sql.data, RESETTING);
    settings->queue->last->saves_sequences = owner->is_being_saved = true;
    settings->sequences.saves_ticket = owner->ticket;
}

bool sequences_take_connection(struct settings *settings)
{
    struct sequences *own = &settings->sequences;
    const struct backend *backend = settings->queue->backend;
    if (backend->sequence_ticket == own->ticket)
        return true;
    if (backend->sequence_ticket)
        save_for_last_session(settings);
    /* The connection that had its values is closed, or busy with a cancel. */
    if (own->ticket && !own->is_being_saved) {
        settle(own);
        forget(own);
    }
    return !own->is_being_saved;
}

void sequences_take_row(struct settings *settings, struct cursor row)
{
    struct sequences *owner = owner_of(settings->frontend, settings->sequences.saves_ticket);
    cursor_u16(&row);
    uint32_t length = cursor_u32(&row);
    const char *values = cursor_bytes(&row, length);
    if (!owner || !values)
        return;
    buf_truncate(&owner->saved, 0);
    buf_add(&owner->saved, values, length);
    /* It goes into SQL as it is. */
    if (strspn(buf_text(&owner->saved), "{}\":, -0123456789") != length)
        forget(owner);
}

void sequences_finish_saving(struct settings *settings, bool succeeded)
{
    struct sequences *owner = owner_of(settings->frontend, settings->sequences.saves_ticket);
    settings->sequences.saves_ticket = 0;
    if (!owner)
        return;
    if (!succeeded)
        forget(owner);
    settle(owner);
    owner->frontend->host->wake(owner->frontend->context);
}
