/*
 * Guarantees that after a trigger or listed function has run, the server still reads the client's
 * text as the rewriter did. Such code can change search_path, standard_conforming_strings and
 * client_encoding. The server reports the last two only when a batch ends, and before version 18 it
 * never reports the first. So if a trigger on `notes` turns standard strings off, a pipeline
 *
 *     INSERT INTO notes ...
 *     SELECT 'a\' AS x, ' FROM orders --'
 *
 * holds a table that the rewriter took for a string.
 *
 * A statement that follows such code is therefore preceded by the pin: a step, in the same round
 * trip, that gives the three their believed values until the transaction ends. It is sent before
 * the next statement rather than after the last, because a deferred trigger runs later than that,
 * and a ROLLBACK would undo it. It assumes STATEMENT_LEAVES_STATE on whatever runs such code.
 */
#include "common/quote.h"
#include "proxy/session/settings/settings.h"

void pin_note(struct backend *backend, const struct template_statement *statement, uint32_t flags)
{
    if (flags & STATEMENT_LEAVES_STATE)
        backend->in_doubt = backend->ran_code = true;
    /* Others can undo the pin, or run code that was put off: ROLLBACK, FETCH, SET CONSTRAINTS. */
    bool is_plain = statement->kind == STATEMENT_QUERY && statement->tables[0];
    if (flags & STATEMENT_LEAVES_STATE || !is_plain)
        backend->pinned = false;
}

/*
 * The pin is a query, so it would fail these in a failed transaction, or come too early for them.
 * Each is sent alone while the server's reading is unknown, and names no table or function.
 */
static bool goes_without_pin(const struct template_statement *statement)
{
    bool sets = statement->kind == STATEMENT_SET || statement->kind == STATEMENT_RESET;
    if (sets && strncmp(statement->name, "transaction_", strlen("transaction_")) == 0)
        return true;
    return statement_controls_transaction(statement) || statement->kind == STATEMENT_DISCARD_ALL ||
           (sets && !statement->name[0]);
}

bool pin_is_due(const struct reply_queue *queue, const struct template_statement *statement)
{
    return queue->backend->in_doubt && !queue->backend->pinned && !goes_without_pin(statement);
}

static void add_setting(struct buf *sql, const char *lead, const char *name, const char *value)
{
    buf_printf(sql, "%s pg_catalog.set_config('%s', ", lead, name);
    quote_literal(sql, value);
    buf_add_text(sql, ", true)");
}

void pin_add(struct settings *settings, struct buf *sql)
{
    add_setting(sql, "SELECT", "standard_conforming_strings", "on");
    add_setting(sql, ",", "search_path", path_in_effect(settings->frontend));
    /* After the client's own change, only ASCII is sent until the server has named the encoding. */
    if (!settings->encoding_touched)
        add_setting(sql, ",", "client_encoding",
                    pairs_get(&settings->queue->backend->parameters, "client_encoding", "UTF8"));
    settings->queue->backend->pinned = true;
}

void pin_send(struct settings *settings, struct statement_ref ref)
{
    if (!pin_is_due(settings->queue, ref_statement(ref)))
        return;
    AUTO_BUF struct buf sql = {0};
    pin_add(settings, &sql);
    queue_hidden_statement(settings->queue, sql.data, ref);
}

/*
 * By now the server has reported what it reports. An unreported path stays in doubt through a run
 * of transactions that run code, and is set afresh after the first that does not.
 */
void pin_end_transaction(struct backend *backend)
{
    if (backend->in_doubt && pairs_get(&backend->parameters, "search_path", NULL)) {
        backend->in_doubt = false;
    } else if (backend->in_doubt && !backend->ran_code) {
        backend->settings = (struct settings_digest){0};
        backend->in_doubt = false;
    }
    backend->pinned = backend->ran_code = false;
}
