/*
 * Guarantees that pg_prepared_statements and pg_cursors show a client only what it made itself, as
 * it wrote it. The server's own rows are those of every client that has used the connection, with
 * their filters, and
 *
 *     SELECT statement FROM pg_cursors
 *
 * would also show what a trigger has opened. So the client's names and texts go into a setting, and
 * the views are joined to that (policy/system_relations.c).
 */
#include <jansson.h>
#include <stdlib.h>

#include "common/quote.h"
#include "policy/system_relations.h"
#include "proxy/session/prepared/prepared.h"

/* `kept` is the server's name for it. A name that is not UTF-8 is left out. */
static void add_row(json_t *rows, const char *name, const char *kept, struct statement_ref ref,
                    const struct prepared *prepared)
{
    json_array_append_new(rows, json_pack("{ss ss ss* sI sb}", "name", name, "kept", kept,
                                          "statement", ref.query ? ref.query->sql : NULL, "made_us",
                                          (json_int_t)(prepared ? prepared->made_us : 0),
                                          "from_sql", prepared && prepared->by_sql));
}

/* Only the server knows a statement's types, so it gets as many as it can keep at once. */
static json_t *statement_rows(struct names *names)
{
    json_t *rows = json_array();
    /* The listing itself is one, and an EXECUTE of it another. */
    int64_t room = names->frontend->group->pool.prepared_statements - 2;
    for (struct map_walk walk = {0}; map_next(&names->statements, &walk);) {
        struct prepared *prepared = walk.value;
        if (!prepared->name[0])
            continue;
        uint64_t number = 0;
        uint32_t kind = ref_statement(prepared->ref)->kind;
        if ((kind == STATEMENT_QUERY || prepared->by_sql) &&
            query_text_is_current(names->frontend, prepared->ref.query) && room-- > 0)
            (void)!prepared_send(names, prepared, false, &number, &(struct refusal){0});
        add_row(rows, prepared->name, backend_statement_name(number).text, prepared->ref, prepared);
    }
    return rows;
}

static json_t *cursor_rows(const struct names *names)
{
    json_t *rows = json_array();
    for (struct map_walk walk = {0}; map_next(&names->cursors, &walk);) {
        const struct declared_cursor *cursor = walk.value;
        if (!portal_find(names, walk.key))
            add_row(rows, walk.key, walk.key, cursor->ref, NULL);
    }
    for (struct map_walk walk = {0}; map_next(&names->portals, &walk);) {
        const struct portal *portal = walk.value;
        add_row(rows, walk.key, walk.key, portal->prepared->ref, NULL);
    }
    return rows;
}

void listing_add(struct names *names, uint32_t flags, struct buf *sql)
{
    json_t *views = json_object();
    if (flags & STATEMENT_LISTS_PREPARED)
        json_object_set_new(views, "pg_prepared_statements", statement_rows(names));
    if (flags & STATEMENT_LISTS_CURSORS)
        json_object_set_new(views, "pg_cursors", cursor_rows(names));
    AUTO_FREE char *text = json_dumps(views, JSON_COMPACT);
    json_decref(views);
    buf_add_text(sql, "SELECT pg_catalog.set_config('" OWN_ROWS_SETTING "', ");
    quote_literal(sql, text ? text : "{}");
    buf_add_text(sql, ", true) IS NULL");
}
