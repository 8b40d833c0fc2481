/*
 * Guarantees that COPY reads through the filter and writes through the checks of INSERT. It assumes
 * that the client cannot name the staging table. The rows land there first, so the server alone
 * parses them: a proxy that read `\067` in a text row would have to know that it is tenant 7.
 */
#include "rewrite/emit/edits.h"
#include "rewrite/emit/writes.h"
#include "rewrite/emit/writes_query.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"

#define STAGING "pg_temp." COPY_STAGING_TABLE

void emit_copy_to(struct text *text, struct range table, const struct relation *relation,
                  const char *columns)
{
    struct analysis *analysis = text->analysis;
    const char *alias = text_new_name(text, 't');
    const char *filter = relation->ownership ? sql_printf(analysis, " WHERE %s",
                                                          filter_for_alias(text, relation, alias))
                                             : "";
    /* COPY BINARY t is an old spelling that only a table can have. */
    if (token_kind(text, table.first - 1) == TOKEN(BINARY)) {
        table.first--;
        edit_wrap(text, text->range, "", " BINARY");
    }
    edit_replace(text, table,
                 sql_printf(analysis, "(SELECT %s FROM ONLY %s %s%s)", columns,
                            sql_relation(analysis, relation), alias, filter));
}

struct steps emit_copy_from(struct write *write)
{
    struct analysis *analysis = write->analysis;
    const struct store *store = &write->stores.items[0];
    edit_replace(write->text, write->range, STAGING);
    const char *table = sql_relation(analysis, write->relation);
    const char *create = sql_printf(
        analysis, "CREATE TEMPORARY TABLE " COPY_STAGING_TABLE " AS SELECT %s FROM %s WITH NO DATA",
        row_names(analysis, store->columns, 0), table);
    struct wrapping wrapping = wrap_query(write, store);
    const char *insert = sql_printf(
        analysis, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE %sTABLE " STAGING "%s", table,
        row_names(analysis, store->checked.items[0], 0), wrapping.before, wrapping.after);
    return (struct steps){{{STEP_HIDDEN, create, true},
                           {STEP_MAIN, sql_text(write->text), false},
                           {STEP_COUNTED, insert, false},
                           {STEP_HIDDEN, "DROP TABLE " STAGING, true}},
                          MAX_STEPS};
}
