#include "prove/tailoring.h"

#include <inttypes.h>

bool tailor_find_unmet(struct arena *arena, PGconn *source, struct schema *schema,
                       struct error *error)
{
    AUTO_BUF struct buf masked = {0};
    for (size_t i = 0; i < schema->tables.count; i++) {
        const struct table *table = schema->tables.items[i];
        for (size_t k = 0; k < table->columns.count; k++)
            if (table->columns.items[k]->mask)
                buf_printf(&masked, ", (%u, %d)", table->id, table->columns.items[k]->number);
    }
    AUTO_RESULT PGresult *found = sql_query(
        source, error,
        "SELECT classid::oid, objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass"
        " AND (refobjid::bigint, refobjsubid) IN (VALUES (0, 0)%s)"
        " AND (classid = 'pg_constraint'::regclass OR classid = refclassid AND objid IN"
        " (SELECT indexrelid FROM pg_index WHERE indisunique OR indexprs IS NOT NULL))",
        buf_text(&masked));
    for (int row = 0; row < PQntuples(found); row++)
        LIST_ADD(arena, schema->unmet,
                 (struct object){(Oid)sql_number(found, row, 0), (Oid)sql_number(found, row, 1)});
    return found != NULL;
}

static bool drop_checks(PGconn *target, const struct table *table,
                        const struct table_column *column, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_RESULT PGresult *sql = sql_query(
        target, error,
        "SELECT string_agg(format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass,"
        " conname), ';') FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid"
        " AND attnum = ANY (conkey) WHERE contype = 'c' AND conrelid = %s::regclass"
        " AND attname = %s",
        sql_quoted(&arena, table->sql), sql_quoted(&arena, column->name));
    return sql && sql_execute(target, error, "%s", PQgetvalue(sql, 0, 0));
}

/* What a table has inherited can be changed only from above, so its ancestors come first. */
bool tailor_for_masks(PGconn *target, const struct table *table, struct error *error)
{
    if (table->conceals && table->inherits && !tailor_for_masks(target, table->inherits, error))
        return false;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = table->columns.items[i];
        if (!column->mask && !(column->is_hidden && column->is_generated))
            continue;
        if (!drop_checks(target, table, column, error))
            return false;
        /* If one of these was needed and fails, so does the loading, which says why. */
        sql_try(target, "ALTER TABLE %s ALTER %s DROP EXPRESSION", table->sql, column->sql);
        sql_try(target, "ALTER TABLE %s ALTER %s DROP NOT NULL", table->sql, column->sql);
    }
    return true;
}

bool tailor_drop_hidden(PGconn *target, const struct table *table, struct error *error)
{
    if (table->conceals && table->inherits && !tailor_drop_hidden(target, table->inherits, error))
        return false;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = table->columns.items[i];
        struct error cause;
        if (column->is_hidden &&
            !sql_execute(target, &cause, "ALTER TABLE %s DROP IF EXISTS %s CASCADE", table->sql,
                         column->sql))
            return error_set(error, "cannot make a copy of %s without %s: %s", table->sql,
                             column->sql, cause.message);
    }
    return true;
}

static bool is_narrowed(const struct table *table)
{
    return table->visible_when || table->ownership == OWNED_BY_REFERRERS ||
           (table->through && is_narrowed(table->through->parent));
}

bool reference_may_dangle(const struct reference *reference)
{
    return reference->parent->ownership == OWNED_BY_NO_ONE || is_narrowed(reference->parent) ||
           table_has_shared_rows(reference->child) ||
           reference->child->ownership == OWNED_BY_REFERRERS;
}

/* NULL for a key that binds no write. */
static const char *key_definition(struct arena *arena, const struct reference *key)
{
    if (key->is_accepted && key->parent->ownership == OWNED_BY_NO_ONE)
        return NULL;
    if (key->definition)
        return key->definition;
    /* A constraint would also stop a parent's DELETE, but no one may delete one of these. */
    if (key->parent->ownership == OWNED_BY_REFERRERS)
        return arena_printf(arena, "FOREIGN KEY (%s) REFERENCES %s (%s)",
                            columns_sql(arena, key->columns), key->parent->sql,
                            columns_sql(arena, key->parent_columns));
    return NULL;
}

void tailor_add_keys(PGconn *target, const struct table *table)
{
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < table->references.count; i++) {
        struct reference *key = table->references.items[i];
        const char *definition = key_definition(&arena, key);
        if (!definition || !reference_may_dangle(key) || key->is_inherited)
            continue;
        const char *add = arena_printf(&arena, "ALTER TABLE %s ADD %s", table->sql, definition);
        if (sql_try(target, "%s", add))
            continue;
        /* A partitioned table takes no such key before PostgreSQL 18. */
        key->dangles = true;
        key->is_missing = !sql_try(target, "%s NOT VALID", add);
    }
}

static const char limiter_sql[] =
    "CREATE SCHEMA IF NOT EXISTS rowfence_prove;"
    "CREATE OR REPLACE FUNCTION rowfence_prove.stop() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
    " IF TG_NARGS = 0 THEN RETURN NULL; END IF;"
    " RAISE insufficient_privilege USING MESSAGE ="
    " format('the policy allows no %s of %s', TG_OP, TG_TABLE_NAME); END $$";

/* Triggers fire in the order of their names, and these come before the user's. */
bool tailor_limit_writes(PGconn *target, const struct table *table, int64_t read_only_xid,
                         struct error *error)
{
    AUTO_BUF struct buf sql = {0};
    static const struct {
        enum write_event event;
        const char *word;
    } events[] = {{EVENT_INSERT, "INSERT"}, {EVENT_UPDATE, "UPDATE"}, {EVENT_DELETE, "DELETE"}};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (table->forbidden_writes & events[i].event)
            buf_printf(&sql,
                       "CREATE TRIGGER \"!no %s\" BEFORE %s ON %s FOR EACH ROW WHEN"
                       " (pg_trigger_depth() = 0) EXECUTE FUNCTION rowfence_prove.stop(loudly);",
                       events[i].word, events[i].word, table->sql);
    if (read_only_xid)
        buf_printf(&sql,
                   "CREATE TRIGGER \"!shared\" BEFORE UPDATE OR DELETE ON %s FOR EACH ROW WHEN"
                   " (OLD.xmin = '%" PRId64 "' AND pg_trigger_depth() = 0)"
                   " EXECUTE FUNCTION rowfence_prove.stop()",
                   table->sql, read_only_xid);
    return sql.length == 0 || sql_execute(target, error, "%s; %s", limiter_sql, buf_text(&sql));
}
