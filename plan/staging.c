/*
 * A staging table is kept from one COPY to the next. Making and dropping one each time takes longer
 * than a small COPY does, and holds eight more locks until the transaction ends.
 *
 * The server fills gaps in a table that is not new, so its order is not that of the input, in which
 * a serial column must count. Each row therefore notes how many were inserted before it. A sequence
 * would do that too, but would change what lastval() gives.
 */
#include "plan/staging.h"

#include <inttypes.h>

#include "common/quote.h"

#define LINE_COLUMN "\"rowfence line\""

oid staging_target(const struct template *template, const struct template_statement *statement)
{
    const struct template_step *step = statement->steps;
    for (size_t i = 0; statement->kind == STATEMENT_COPY_FROM && i < step->piece_count; i++) {
        if (template->pieces[step->first_piece + i].kind == PIECE_STAGING_TABLE)
            return template->pieces[step->first_piece + i].offset;
    }
    return 0;
}

void staging_add_name(struct buf *out, oid table, uint64_t generation)
{
    buf_printf(out, "pg_temp." STAGING_PREFIX "%" PRIu32 "_%" PRIu64, table, generation);
}

static void add_type(struct buf *out, const struct column *column)
{
    buf_add_text(out, column->type_sql);
    if (column->collation && column->collation_sql)
        buf_printf(out, " COLLATE %s", column->collation_sql);
}

void staging_add_create(struct buf *out, const struct catalog *catalog,
                        const struct relation *table, uint64_t generation)
{
    buf_add_text(out, "CREATE TEMPORARY TABLE IF NOT EXISTS ");
    staging_add_name(out, table->id, generation);
    buf_add_text(out, " (");
    for (size_t i = 0; i < table->column_count; i++) {
        quote_identifier(out, table->columns[i].name);
        buf_add_byte(out, ' ');
        add_type(out, &table->columns[i]);
        /* A domain's default must run only in the INSERT. A plain NULL could fail its checks. */
        const struct type *type = catalog_type_by_id(catalog, table->columns[i].type);
        if (type && type->kind == 'd')
            buf_printf(out, " DEFAULT (NULL::%s[])[1]", table->columns[i].type_sql);
        buf_add_text(out, ", ");
    }
    buf_add_text(out, LINE_COLUMN " bigint DEFAULT pg_catalog.pg_stat_get_xact_tuples_inserted('");
    staging_add_name(out, table->id, generation);
    buf_add_text(out, "'::pg_catalog.regclass::pg_catalog.oid))");
}

void staging_add_rows(struct buf *out, oid table, uint64_t generation)
{
    buf_add_text(out, "(SELECT * FROM ");
    staging_add_name(out, table, generation);
    buf_add_text(out, " ORDER BY " LINE_COLUMN ", ctid OFFSET 0)");
}

void staging_add_stand_in(struct buf *out, const struct relation *table)
{
    buf_add_text(out, "(SELECT ");
    for (size_t i = 0; i < table->column_count; i++) {
        buf_printf(out, "$%zu::", i + 1);
        add_type(out, &table->columns[i]);
        buf_add_text(out, " AS ");
        quote_identifier(out, table->columns[i].name);
        buf_add_text(out, ", ");
    }
    buf_printf(out,
               "n AS " LINE_COLUMN " FROM pg_catalog.generate_series(1, $%zu::bigint) n OFFSET 0)",
               table->column_count + 1);
}
