/*
 * Guarantees that a foreign key which has been let wait (plan/deferred_keys.h) is checked before
 * anything acts on it: COMMIT, SET CONSTRAINTS ... IMMEDIATE, or code that rowfence has not read.
 * It assumes that the verifier has confirmed each statement's kind, and that only COMMIT commits a
 * transaction block. Outside a block no key waits.
 *
 * The server's own check must never come first, since it accepts any tenant's parent:
 *
 *     INSERT INTO invoices (customer_id) VALUES (3);
 *     SET CONSTRAINTS ALL IMMEDIATE  -- would succeed exactly if someone has customer 3
 *
 * Most writes find their parents at once. A step after each asks whether it did, and if all have,
 * there is nothing to check.
 */
#include <inttypes.h>
#include <string.h>

#include "common/quote.h"
#include "plan/deferred_keys.h"
#include "proxy/session/settings/settings.h"

/* Takes the grant back, and gives a row if a key has used it. */
const char deferral_end_sql[] =
    "SELECT WHERE pg_catalog.textne(pg_catalog.set_config('" DEFERRED_KEYS "', '', true),"
    " pg_catalog.current_setting('" MISSED_KEYS "'))";

void deferral_reset(struct deferral *deferral)
{
    buf_free(&deferral->modes);
    buf_free(&deferral->checks);
    *deferral = (struct deferral){.status = STATUS_IDLE};
}

/* What the client has asked for. A rollback to a savepoint may have undone it. */
static bool is_deferred(const struct deferral *deferral, const struct foreign_key *key)
{
    const char *declared = key->initially_deferred ? MODE_DEFERRED : MODE_IMMEDIATE;
    const char *mode =
        pairs_get(&deferral->modes, key->name, pairs_get(&deferral->modes, "", declared));
    return strcmp(mode, MODE_DEFERRED) == 0;
}

/* Returns false if there can be none. */
static bool keep_check(struct settings *settings, struct arena *arena, const char *label,
                       const struct foreign_key *key)
{
    struct buf *checks = &settings->deferral.checks;
    const char *name =
        arena_printf(arena, "%" PRIu64 "%s\n%s\n", frontend_rules(settings->frontend)->generation,
                     label, key->name);
    if (pairs_get(checks, name, NULL))
        return true;
    const char *sql =
        deferred_key_check(arena, frontend_rules(settings->frontend)->ruleset->catalog, key,
                           settings->frontend->claims->tenants[0]);
    if (sql)
        pairs_add(checks, name, sql);
    return sql != NULL;
}

bool deferral_grant(struct settings *settings, const char *labels, uint32_t flags,
                    struct buf *constraints, struct buf *grant)
{
    struct deferral *deferral = &settings->deferral;
    if (!*labels || deferral->status != STATUS_IN_TRANSACTION || !(flags & STATEMENT_WRITES) ||
        flags & STATEMENT_LEAVES_STATE)
        return false;
    const struct catalog *catalog = frontend_rules(settings->frontend)->ruleset->catalog;
    AUTO_ARENA struct arena arena = {0};
    const char *granted = "";
    for (const struct foreign_key *key; (key = deferred_key_next(catalog, &labels));) {
        const char *label = deferred_key_label(&arena, key);
        if (strstr(granted, label) || !is_deferred(deferral, key) ||
            !keep_check(settings, &arena, label, key))
            continue;
        granted = arena_printf(&arena, "%s%s", granted, label);
        /* Were the server to check at once, only another tenant's parent would pass. */
        if (deferral->modes_are_unsure || settings->queue->backend->ran_code) {
            buf_add_text(constraints, constraints->length ? ", " : "SET CONSTRAINTS ");
            quote_identifier(constraints, key->child->schema);
            buf_add_byte(constraints, '.');
            quote_identifier(constraints, key->name);
        }
    }
    if (!*granted)
        return false;
    if (constraints->length)
        buf_add_text(constraints, " DEFERRED");
    buf_printf(grant,
               "SELECT pg_catalog.set_config('" DEFERRED_KEYS "', '%s', true),"
               " pg_catalog.set_config('" MISSED_KEYS "', '', true)",
               granted);
    deferral->possible_misses++;
    deferral->is_checked = false;
    return true;
}

bool deferral_is_pending(const struct deferral *deferral)
{
    return deferral->possible_misses && !deferral->is_checked &&
           deferral->status == STATUS_IN_TRANSACTION;
}

/* A cursor runs the code of its query, and a portal without a statement is a cursor. */
static bool acts_on_keys(const struct settings *settings,
                         const struct template_statement *statement, uint32_t flags)
{
    if (statement->kind == STATEMENT_SET_CONSTRAINTS)
        return strcmp(statement->name, MODE_DEFERRED) != 0;
    return statement->kind == STATEMENT_COMMIT || flags & STATEMENT_LEAVES_STATE ||
           (settings->queue->backend->ran_code &&
            (statement->kind == STATEMENT_FETCH || !statement->step_count));
}

void deferral_add_check(struct settings *settings, const struct template_statement *statement,
                        uint32_t flags, struct buf *sql)
{
    struct deferral *deferral = &settings->deferral;
    if (!deferral_is_pending(deferral) || !acts_on_keys(settings, statement, flags))
        return;
    /* Once code has run, a name may be that of a trigger which has been put off. */
    bool names_keys = statement->kind == STATEMENT_SET_CONSTRAINTS && statement->value[0] &&
                      !settings->queue->backend->ran_code;
    for (struct pair check = {0}; pairs_next(&deferral->checks, &check);) {
        if (!names_keys || strstr(statement->value, strchr(check.name, '\n')))
            buf_printf(sql, "%s%s", sql->length ? " UNION ALL " : "", check.value);
    }
    deferral->is_checked = !names_keys;
}

bool deferral_send_check(struct settings *settings, struct statement_ref ref,
                         struct refusal *refusal)
{
    const struct template_statement *statement = ref_statement(ref);
    AUTO_BUF struct buf sql = {0};
    AUTO_BUF struct buf encoded = {0};
    if (statement->flags & STATEMENT_LEAVES_STATE)
        deferral_add_check(settings, statement, statement->flags, &sql);
    if (!sql.length)
        return true;
    if (!settings_encode(settings, sql.data, sql.length, &encoded, refusal)) {
        /* The transaction may go on: a listing of statements passes over a refusal. */
        settings->deferral.is_checked = false;
        return false;
    }
    queue_hidden_statement(settings->queue, buf_text(&encoded), ref);
    return true;
}

static void note_modes(struct deferral *deferral, const struct template_statement *statement)
{
    deferral->modes_are_unsure = true;
    if (!statement->value[0]) {
        buf_truncate(&deferral->modes, 0);
        pairs_add(&deferral->modes, "", statement->name);
    }
    AUTO_FREE char *names = xstrdup(statement->value);
    for (char *rest = names, *name; (name = strsep(&rest, "\n"));) {
        if (*name)
            pairs_put(&deferral->modes, name, statement->name);
    }
}

/* If the statement fails, so does all that follows until the server has given its status. */
void deferral_note_statement(struct deferral *deferral, const struct template_statement *statement)
{
    switch (statement->kind) {
    case STATEMENT_ROLLBACK_TO:
        deferral->is_checked = false; /* it may take a parent away */
        __attribute__((fallthrough));
    case STATEMENT_BEGIN:
        deferral->status = STATUS_IN_TRANSACTION;
        break;
    case STATEMENT_COMMIT:
    case STATEMENT_ROLLBACK:
        deferral->status = STATUS_IDLE;
        deferral->is_checked = true;
        buf_truncate(&deferral->modes, 0);
        break;
    case STATEMENT_SET_CONSTRAINTS:
        note_modes(deferral, statement);
        break;
    default:
        break;
    }
}
