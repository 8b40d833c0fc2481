#include "prove/dump.h"

#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "prove/process.h"
#include "prove/tailoring.h"

enum {
    MAX_CONTENTS_BYTES = 256 << 20,
    /* The oids of system catalogs, which no version changes. */
    PG_CLASS = 1259,
    PG_CONSTRAINT = 2606,
};

/* A line of `pg_restore --list`: "215; 1259 16400 TABLE public orders app". */
struct entry {
    const char *line;
    unsigned long catalog;
    Oid id;
    const char *description;
};

/* pg_dump locks each table, which a least-privilege role may not do to those out of reach. */
static bool is_excluded(const struct table *table)
{
    return !table->is_readable && (table->kind == 'r' || table->kind == 'p');
}

bool dump_schema(const struct dump *dump, struct error *error)
{
    const struct scratch *scratch = dump->scratch;
    const char *archive = scratch_path(scratch, "work/schema");
    const char *fixed[] = {scratch_program(scratch, "pg_dump"),
                           "--schema-only",
                           "--format=custom",
                           "--no-password",
                           "--no-privileges",
                           "--no-comments",
                           "--no-publications",
                           "--no-subscriptions",
                           "--no-security-labels",
                           "--file",
                           archive};
    LIST_OF(const char *) arguments = {0};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        LIST_ADD(dump->arena, arguments, fixed[i]);
    for (size_t i = 0; i < dump->schema->tables.count; i++) {
        const struct table *table = dump->schema->tables.items[i];
        if (is_excluded(table))
            LIST_ADD(dump->arena, arguments,
                     arena_printf(dump->arena, "--exclude-table=%s", table->sql));
    }
    LIST_ADD(dump->arena, arguments, NULL);

    const char *list[] = {scratch_program(scratch, "pg_restore"), "--list", archive, NULL};
    struct process dumping = {.arguments = arguments.items,
                              .log_path = scratch_path(scratch, "work/log"),
                              .connects_like = dump->source};
    struct process listing = {.arguments = list,
                              .log_path = scratch_path(scratch, "work/contents")};
    return file_make_private_folder(scratch_path(scratch, "work"), error) &&
           process_run(&dumping, error) && process_run(&listing, error);
}

static bool next_entry(char **rest, struct entry *entry)
{
    while (*rest) {
        char *line = strsep(rest, "\n");
        char *at = strchr(line, ';');
        if (!at || at == line)
            continue;
        entry->line = line;
        entry->catalog = strtoul(at + 1, &at, 10);
        entry->id = (Oid)strtoul(at, &at, 10);
        entry->description = at + strspn(at, " ");
        return true;
    }
    return false;
}

static bool may_dangle(const struct schema *schema, Oid id)
{
    for (size_t i = 0; i < schema->tables.count; i++) {
        const struct table *table = schema->tables.items[i];
        for (size_t k = 0; k < table->references.count; k++)
            if (table->references.items[k]->id == id)
                return reference_may_dangle(table->references.items[k]);
    }
    return false;
}

static bool describes(const struct entry *entry, const char *kind)
{
    return strncmp(entry->description, kind, strlen(kind)) == 0;
}

/* The copy has no row security and reaches no other server. Keys that may dangle come later. */
static bool is_left_out(const struct schema *schema, const struct entry *entry)
{
    return describes(entry, "POLICY ") || describes(entry, "ROW SECURITY ") ||
           describes(entry, "USER MAPPING ") || describes(entry, "EVENT TRIGGER ") ||
           (entry->catalog == PG_CONSTRAINT && may_dangle(schema, entry->id));
}

/* Restores the listed entries of one section. What fails is reported, and the rest carries on. */
static bool restore(const struct dump *dump, PGconn *target, const char *section,
                    struct buf *entries, struct error *error)
{
    if (entries->length == 0)
        return true;
    const struct scratch *scratch = dump->scratch;
    const char *list = scratch_path(scratch, "work/list");
    if (!file_write(list, 0600, entries, error))
        return false;
    buf_truncate(entries, 0);

    const char *arguments[] = {scratch_program(scratch, "pg_restore"),
                               "--no-password",
                               "--no-owner",
                               "--no-tablespaces",
                               "--section",
                               section,
                               "--use-list",
                               list,
                               "--dbname",
                               PQdb(target),
                               scratch_path(scratch, "work/schema"),
                               NULL};
    struct process process = {.arguments = arguments,
                              .log_path = scratch_path(scratch, "work/log"),
                              .connects_like = target};
    struct error cause;
    if (!process_run(&process, &cause) && dump->report)
        report_note(dump->report, "The private copy lacks part of the schema: %.*s",
                    (int)strcspn(cause.message, "\n"), cause.message);
    return true;
}

static bool create_stand_in(PGconn *target, const struct table *table, struct error *error)
{
    AUTO_BUF struct buf columns = {0};
    for (size_t i = 0; i < table->columns.count; i++)
        buf_printf(&columns, "%s%s %s%s", i ? ", " : "", table->columns.items[i]->sql,
                   table->columns.items[i]->type,
                   table->columns.items[i]->not_null ? " NOT NULL" : "");
    return sql_execute(target, error, "CREATE TABLE %s (%s)", table->sql, buf_text(&columns));
}

static bool replace_excluded(const struct dump *dump, PGconn *target, struct error *error)
{
    for (size_t i = 0; i < dump->schema->tables.count; i++) {
        const struct table *table = dump->schema->tables.items[i];
        if (is_excluded(table) && !create_stand_in(target, table, error))
            return false;
    }
    return true;
}

static bool read_contents(const struct dump *dump, struct buf *contents, struct error *error)
{
    return file_read(scratch_path(dump->scratch, "work/contents"), MAX_CONTENTS_BYTES, contents,
                     error);
}

static const struct table *replaced_table(const struct schema *schema, const struct entry *entry)
{
    const struct table *table = entry->catalog == PG_CLASS ? schema_table(schema, entry->id) : NULL;
    return table && table_needs_stand_in(table) ? table : NULL;
}

/* Each stand-in is made in its turn: after the types that it uses, and before the views on it. */
bool dump_restore_tables(const struct dump *dump, PGconn *target, struct error *error)
{
    AUTO_BUF struct buf contents = {0};
    AUTO_BUF struct buf entries = {0};
    if (!read_contents(dump, &contents, error))
        return false;

    bool lacks_excluded = false;
    for (size_t i = 0; i < dump->schema->tables.count; i++)
        lacks_excluded |= is_excluded(dump->schema->tables.items[i]);
    struct entry entry;
    for (char *rest = contents.data; next_entry(&rest, &entry);) {
        const struct table *table = replaced_table(dump->schema, &entry);
        bool excluded_are_due = lacks_excluded && describes(&entry, "VIEW ");
        if ((table || excluded_are_due) && !restore(dump, target, "pre-data", &entries, error))
            return false;
        if (excluded_are_due && !replace_excluded(dump, target, error))
            return false;
        lacks_excluded &= !excluded_are_due;
        if (table && !create_stand_in(target, table, error))
            return false;
        if (!table && !is_left_out(dump->schema, &entry))
            buf_printf(&entries, "%s\n", entry.line);
    }
    return restore(dump, target, "pre-data", &entries, error) &&
           (!lacks_excluded || replace_excluded(dump, target, error));
}

static bool is_unmet(const struct schema *schema, const struct entry *entry)
{
    for (size_t i = 0; i < schema->unmet.count; i++)
        if (schema->unmet.items[i].catalog == entry->catalog &&
            schema->unmet.items[i].id == entry->id)
            return true;
    return false;
}

bool dump_restore_rest(const struct dump *dump, PGconn *target, bool is_masked, struct error *error)
{
    AUTO_BUF struct buf contents = {0};
    AUTO_BUF struct buf entries = {0};
    if (!read_contents(dump, &contents, error))
        return false;
    struct entry entry;
    for (char *rest = contents.data; next_entry(&rest, &entry);)
        if (!is_left_out(dump->schema, &entry) && !(is_masked && is_unmet(dump->schema, &entry)))
            buf_printf(&entries, "%s\n", entry.line);
    if (!restore(dump, target, "post-data", &entries, error))
        return false;
    for (size_t i = 0; i < dump->schema->tables.count; i++)
        tailor_add_keys(target, dump->schema->tables.items[i]);
    return true;
}
