/*
 * The steps around a COPY FROM. Guarantees that staged rows are gone when their statement ends: the
 * DELETE is in the same transaction, and an error before it undoes the COPY too.
 *
 * Nothing vacuums a temporary table, so after enough rows it is truncated before its next use, and
 * dropped once the transaction is over. Dropping it any sooner would add to the transaction's
 * locks.
 */
#include "plan/staging.h"
#include "proxy/session/execution/execution.h"

enum {
    MOST_STAGED_BYTES = 128 * 1024,
    BYTES_PER_COPY = 64,
};

/* Code may have dropped it. */
bool copy_has_staging(const struct backend *backend, oid table, uint64_t generation)
{
    return backend->staged_table == table && backend->staged_generation == generation &&
           !backend->holds_state;
}

void copy_note_statement(struct backend *backend, struct statement_ref ref)
{
    const struct template_statement *statement = ref_statement(ref);
    if (statement->kind == STATEMENT_COPY_FROM) {
        backend->staged_table = staging_target(ref.query->template, statement);
        backend->staged_generation = ref.query->generation;
    } else if (statement->kind != STATEMENT_BEGIN && statement->kind != STATEMENT_COMMIT &&
               !statement->tables[0]) {
        backend->staged_table = 0; /* by ROLLBACK or DISCARD */
    }
}

void copy_add_create(struct backend *backend, const struct catalog *catalog,
                     const struct relation *table, uint64_t generation, struct buf *sql)
{
    if (!copy_has_staging(backend, table->id, generation))
        staging_add_create(sql, catalog, table, generation);
    backend->staged_bytes += BYTES_PER_COPY;
    /* While the staging table lasts, no migration could drop a type that it uses. */
    for (size_t i = 0; i < table->column_count; i++)
        backend->drops_staging |= table->columns[i].type >= FIRST_USER_OID ||
                                  table->columns[i].collation >= FIRST_USER_OID;
}

void copy_add_truncate(struct backend *backend, oid table, uint64_t generation, struct buf *sql)
{
    if (backend->staged_bytes <= MOST_STAGED_BYTES)
        return;
    buf_add_text(sql, "TRUNCATE ");
    staging_add_name(sql, table, generation);
    backend->staged_bytes = 0;
    backend->drops_staging = true;
}

void copy_add_delete(oid table, uint64_t generation, struct buf *sql)
{
    buf_add_text(sql, "DELETE FROM ");
    staging_add_name(sql, table, generation);
}

bool copy_leaves_too_much(const struct backend *backend)
{
    return backend->drops_staging || backend->staged_bytes > MOST_STAGED_BYTES;
}
