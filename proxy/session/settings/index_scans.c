/*
 * Guarantees that no rows come in the order of a GiST, SP-GiST or hash index. Every tenant's values
 * shape that order, so a tenant that stores ranges and then asks
 *
 *     SELECT id FROM bookings WHERE during && '(,)'
 *
 * would see where the others' ranges lie. A bitmap scan uses the same index and gives the rows in
 * the order of the table. No SQL asks for one, so plain index scans are turned off for as long as
 * the statement is planned. It assumes STATEMENT_NO_INDEX_SCANS on whatever could use such an
 * index.
 */
#include "proxy/session/settings/settings.h"

#define SWITCH_NAME "rowfence scans"

enum {
    ROWS_TO_DISABLE = 2
};

/* Its first rows change the settings, and the rest put back what they were when it started. */
static const char switch_sql[] =
    "SELECT pg_catalog.set_config(n, v, true) FROM ROWS FROM (pg_catalog.unnest(ARRAY["
    "'enable_indexscan', 'enable_bitmapscan', 'enable_indexscan', 'enable_bitmapscan']), "
    "pg_catalog.unnest(ARRAY['off', 'on', pg_catalog.current_setting('enable_indexscan'), "
    "pg_catalog.current_setting('enable_bitmapscan')])) s (n, v)";

static void run_switch(struct reply_queue *queue, uint32_t rows, struct statement_ref ref)
{
    wire_execute(queue_outbox(queue), SWITCH_NAME, rows);
    queue_expect(queue, WIRE_EXECUTE, SWALLOWED)->ref = ref_retain(ref);
}

void index_scans_disable(struct reply_queue *queue, struct statement_ref ref)
{
    /* An error may have left the portal open. The unnamed statement may be the client's. */
    queue_target(queue, WIRE_CLOSE, WIRE_PORTAL, SWITCH_NAME, SWALLOWED);
    queue_target(queue, WIRE_CLOSE, WIRE_STATEMENT, SWITCH_NAME, SWALLOWED);
    queue_parse(queue, SWITCH_NAME, switch_sql, (struct cursor){0}, SWALLOWED)->ref =
        ref_retain(ref);
    wire_bind(queue_outbox(queue), SWITCH_NAME, SWITCH_NAME, NULL, 0);
    queue_expect(queue, WIRE_BIND, SWALLOWED)->ref = ref_retain(ref);
    run_switch(queue, ROWS_TO_DISABLE, ref);
}

void index_scans_restore(struct reply_queue *queue, struct statement_ref ref)
{
    run_switch(queue, 0, ref);
    queue_target(queue, WIRE_CLOSE, WIRE_PORTAL, SWITCH_NAME, SWALLOWED);
}
