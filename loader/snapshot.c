/*
 * Guarantees that an updated snapshot equals one that is read whole, and that reading waits for no
 * table's lock. It assumes that each object's version covers its own rows, and that pg_depend leads
 * from an object to all that print its name. Reading only what has a new version is tempting, but
 *
 *     ALTER TABLE orders RENAME TO old_orders;  CREATE TABLE orders (...);
 *
 * changes the text of every view of the first table, and not one row of theirs.
 *
 * One transaction reads the versions and the records, so that they fit together. The server prints
 * definitions from its newest state whatever the transaction sees; what is newer has a new version
 * at the next update.
 */
#include "loader/snapshot.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "common/cursor.h"
#include "policy/catalog.h"
#include "policy/catalog_format.h"

extern const char locked_sql[];

enum {
    /* Printing a view keeps its locks, and the server's table of locks is small. */
    BATCH_SIZE = 400
};

/* One plan serves for one oid and for a batch, and is made without the catalogs' statistics. */
static const char by_index_sql[] =
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off;"
    "SET LOCAL enable_mergejoin = off; SET LOCAL enable_material = off;"
    "SET LOCAL enable_bitmapscan = off; SET LOCAL join_collapse_limit = 1;"
    "SET LOCAL plan_cache_mode = force_generic_plan; SAVEPOINT unlocked";

/* These have no versions. They change with the server's, which is part of object 0. */
static const char built_ins_sql[] = "SELECT oid FROM pg_class WHERE oid < 16384"
                                    " UNION ALL SELECT oid FROM pg_type WHERE oid < 16384"
                                    " UNION ALL SELECT oid FROM pg_proc WHERE oid < 16384"
                                    " UNION ALL SELECT oid FROM pg_operator WHERE oid < 16384";

typedef LIST_OF(oid) oid_list;

struct update {
    const struct snapshot_source *source;
    struct error *error;
    struct arena arena;
    oid_list stale;   /* whose records go, and are read again if the object is still there */
    oid_list changed; /* of those, the ones that were there before and are still */
    bool is_whole;    /* every record is stale */
    oid_list locked;
    bool knows_locks;
    struct buf records; /* newly read */
};

static void free_update(struct update *update)
{
    arena_free(&update->arena);
    buf_free(&update->records);
}

static void set_records(struct snapshot *snapshot, struct buf records, bool borrows)
{
    if (!snapshot->borrows_records)
        buf_free(&snapshot->records);
    snapshot->records = records;
    snapshot->borrows_records = borrows;
}

void snapshot_borrow(struct snapshot *snapshot, char *copy)
{
    set_records(snapshot, (struct buf){copy, .length = snapshot->records.length}, true);
}

void snapshot_free(struct snapshot *snapshot)
{
    set_records(snapshot, (struct buf){0}, false);
    buf_free(&snapshot->total);
    buf_free(&snapshot->versions);
    snapshot->has_unread = false;
}

static PGresult *ask(struct update *update, const char *sql, bool *met_lock)
{
    return database_ask(update->source->connection, sql, update->source->interrupt, met_lock,
                        update->error);
}

static bool run(struct update *update, const char *sql)
{
    AUTO_RESULT PGresult *result = ask(update, sql, NULL);
    return result;
}

static oid oid_in_row(const PGresult *result, int row)
{
    return (oid)strtoul(PQgetvalue(result, row, 0), NULL, 10);
}

static bool ask_for_oids(struct update *update, const char *sql, oid_list *list)
{
    AUTO_RESULT PGresult *result = ask(update, sql, NULL);
    for (int row = 0; result && row < PQntuples(result); row++)
        LIST_ADD(&update->arena, *list, oid_in_row(result, row));
    return result;
}

static void add_array(struct buf *sql, const oid *ids, size_t count)
{
    buf_add_text(sql, "'{");
    for (size_t i = 0; i < count; i++)
        buf_printf(sql, "%s%u", i ? "," : "", ids[i]);
    buf_add_text(sql, "}'");
}

static int compare_oids(const void *left, const void *right)
{
    return (*(const oid *)left > *(const oid *)right) - (*(const oid *)left < *(const oid *)right);
}

static void sort_distinct(oid_list *list)
{
    if (!list->count)
        return;
    qsort(list->items, list->count, sizeof(oid), compare_oids);
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (i == 0 || list->items[i] != list->items[count - 1])
            list->items[count++] = list->items[i];
    }
    list->count = count;
}

static void encode(struct buf *out, const json_t *value)
{
    if (json_is_integer(value)) {
        buf_add_byte(out, TAG_NUMBER);
        buf_add_u32(out, (uint32_t)json_integer_value(value));
    } else if (json_is_string(value)) {
        buf_add_byte(out, TAG_TEXT);
        buf_add(out, json_string_value(value), json_string_length(value) + 1);
    } else if (json_array_size(value)) {
        AUTO_BUF struct buf items = {0};
        for (size_t i = 0; i < json_array_size(value); i++)
            encode(&items, json_array_get(value, i));
        buf_add_byte(out, TAG_LIST);
        buf_add_u32(out, (uint32_t)items.length);
        buf_add(out, items.data, items.length);
    } else {
        buf_add_byte(out, json_is_true(value) ? TAG_TRUE : TAG_NOTHING);
    }
}

static bool add_records(struct update *update, const PGresult *rows)
{
    for (int row = 0; row < PQntuples(rows); row++) {
        json_error_t problem;
        json_t *fields = json_loads(PQgetvalue(rows, row, 2), 0, &problem);
        if (!fields)
            return error_set(update->error, "the catalog snapshot is not JSON: %s", problem.text);
        buf_add_u32(&update->records, oid_in_row(rows, row));
        buf_add_byte(&update->records, *PQgetvalue(rows, row, 1));
        encode(&update->records, fields);
        json_decref(fields);
    }
    return true;
}

static bool learn_locks(struct update *update)
{
    update->knows_locks = true;
    return ask_for_oids(update, locked_sql, &update->locked);
}

static bool is_among(const oid_list *list, oid id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i] == id)
            return true;
    }
    return false;
}

static bool read_batch(struct update *update, const oid *ids, size_t count)
{
    AUTO_BUF struct buf sql = {0};
    buf_add_text(&sql, "SET LOCAL lock_timeout = '5ms'; EXECUTE snapshot(");
    add_array(&sql, ids, count);
    buf_add_text(&sql, ", ");
    add_array(&sql, update->locked.items, update->locked.count);
    buf_add_text(&sql, ")");

    bool met_lock = false;
    AUTO_RESULT PGresult *rows = ask(update, sql.data, &met_lock);
    if ((!rows && !met_lock) || !run(update, "ROLLBACK TO unlocked"))
        return false;
    if (rows)
        return add_records(update, rows);
    if (!update->knows_locks)
        return learn_locks(update) && read_batch(update, ids, count);

    /* The lock is newer than the list, or is on something that the list does not lead from. */
    if (count > 1)
        return read_batch(update, ids, count / 2) &&
               read_batch(update, ids + count / 2, count - count / 2);
    if (is_among(&update->locked, *ids))
        return false;
    LIST_ADD(&update->arena, update->locked, *ids);
    return read_batch(update, ids, count);
}

/* A line of catalog_version.sql. Past the last, `id` is above every oid. */
struct version {
    uint64_t id;
    const char *line;
    size_t length;
    const char *rest;
};

static struct version version_at(const char *line)
{
    size_t length = strcspn(line, "\n");
    return (struct version){length ? strtoul(line, NULL, 10) : UINT64_MAX, line, length,
                            line + length + (line[length] != '\0')};
}

static void compare_versions(struct update *update, const char *before, const char *after)
{
    struct version old = version_at(before);
    struct version new = version_at(after);
    while (old.length || new.length) {
        uint64_t id = old.id < new.id ? old.id : new.id;
        bool stays = old.id == new.id;
        if (!stays || old.length != new.length || memcmp(old.line, new.line, new.length) != 0) {
            LIST_ADD(&update->arena, update->stale, (oid)id);
            /* Nothing that is unchanged can name an object that has just come, or gone. */
            if (stays)
                LIST_ADD(&update->arena, update->changed, (oid)id);
            update->is_whole |= stays && new.line[new.length - 1] == '1';
        }
        old = old.id == id ? version_at(old.rest) : old;
        new = new.id == id ? version_at(new.rest) : new;
    }
}

struct record {
    uint64_t id; /* past the last, above every oid */
    char section;
    const char *bytes;
    size_t length;
};

static struct record next_record(struct cursor *records)
{
    if (!records->left)
        return (struct record){.id = UINT64_MAX};
    struct record record = {.bytes = records->next};
    record.id = cursor_u32(records);
    record.section = (char)cursor_u8(records);
    if (cursor_u8(records) == TAG_LIST)
        cursor_bytes(records, cursor_u32(records));
    record.length = (size_t)(records->next - record.bytes);
    return record;
}

static void add_unread(struct update *update, const struct buf *records)
{
    struct cursor cursor = cursor_over(records->data, records->length);
    for (struct record record; (record = next_record(&cursor)).length;) {
        if (record.section == SECTION_UNREAD)
            LIST_ADD(&update->arena, update->stale, (oid)record.id);
    }
}

static bool find_stale(struct update *update, const struct snapshot *snapshot, const char *versions)
{
    update->is_whole = !snapshot->records.length;
    compare_versions(update, buf_text(&snapshot->versions), versions);
    if (update->is_whole) {
        compare_versions(update, "", versions);
        return ask_for_oids(update, built_ins_sql, &update->stale);
    }
    LIST_ADD(&update->arena, update->stale, 0);
    if (snapshot->has_unread)
        add_unread(update, &snapshot->records);
    AUTO_BUF struct buf sql = {0};
    buf_add_text(&sql, "EXECUTE dependents(");
    add_array(&sql, update->changed.items, update->changed.count);
    buf_add_text(&sql, ")");
    return ask_for_oids(update, sql.data, &update->stale);
}

static bool read_stale(struct update *update)
{
    sort_distinct(&update->stale);
    for (size_t done = 0; done < update->stale.count; done += BATCH_SIZE) {
        size_t left = update->stale.count - done;
        if (!read_batch(update, update->stale.items + done, left < BATCH_SIZE ? left : BATCH_SIZE))
            return false;
    }
    return true;
}

static bool is_stale(const struct update *update, oid id)
{
    return update->is_whole ||
           bsearch(&id, update->stale.items, update->stale.count, sizeof id, compare_oids);
}

static void replace_records(struct snapshot *snapshot, const struct update *update)
{
    struct cursor olds = cursor_over(snapshot->records.data, snapshot->records.length);
    struct cursor news = cursor_over(update->records.data, update->records.length);
    struct record old = next_record(&olds);
    struct record new = next_record(&news);
    struct buf merged = {0};
    buf_reserve(&merged,
                (update->is_whole ? 0 : snapshot->records.length) + update->records.length);
    snapshot->has_unread = false;
    while (old.length || new.length) {
        if (new.id <= old.id) {
            buf_add(&merged, new.bytes, new.length);
            snapshot->has_unread |= new.section == SECTION_UNREAD;
            new = next_record(&news);
        } else {
            if (!is_stale(update, (oid)old.id))
                buf_add(&merged, old.bytes, old.length);
            old = next_record(&olds);
        }
    }
    set_records(snapshot, merged, false);
}

static void set_text(struct buf *buf, const char *text)
{
    buf_truncate(buf, 0);
    buf_add_text(buf, text);
}

bool snapshot_update(struct snapshot *snapshot, const struct snapshot_source *source,
                     struct error *error)
{
    CLEANUP(free_update) struct update update = {source, .error = error};
    /* The total is digits and signs. */
    AUTO_FREE char *begin = xasprintf("BEGIN ISOLATION LEVEL REPEATABLE READ;"
                                      "SET LOCAL plan_cache_mode = force_generic_plan;"
                                      "SET LOCAL work_mem = '64MB'; EXECUTE version('%s')",
                                      buf_text(&snapshot->total));
    AUTO_RESULT PGresult *version = ask(&update, begin, NULL);
    if (!version)
        return false;
    bool differs = !PQgetisnull(version, 0, 1);
    if (!differs && !snapshot->has_unread)
        return run(&update, "ROLLBACK");
    if (differs && source->outdated)
        source->outdated(source->context);

    const char *versions = differs ? PQgetvalue(version, 0, 1) : buf_text(&snapshot->versions);
    /* To run into the same lock each time would fill the server's log. */
    if (!run(&update, by_index_sql) || (snapshot->has_unread && !learn_locks(&update)) ||
        !find_stale(&update, snapshot, versions) || !read_stale(&update) ||
        !run(&update, "ROLLBACK"))
        return false;
    replace_records(snapshot, &update);
    if (differs) {
        set_text(&snapshot->total, PQgetvalue(version, 0, 0));
        set_text(&snapshot->versions, versions);
    }
    return true;
}

bool snapshot_prepare(PGconn *connection, struct error *error)
{
    AUTO_FREE char *sql =
        xasprintf("PREPARE version (text) AS %s; PREPARE dependents (oid[]) AS %s;"
                  "PREPARE snapshot (oid[], oid[]) AS %s",
                  catalog_version_sql, catalog_dependents_sql, catalog_snapshot_sql);
    AUTO_RESULT PGresult *prepared = database_ask(connection, sql, -1, NULL, error);
    return prepared;
}

bool snapshot_read(PGconn *connection, struct buf *records, struct error *error)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    if (!snapshot_prepare(connection, error) ||
        !snapshot_update(&snapshot, &(struct snapshot_source){connection, .interrupt = -1}, error))
        return false;
    buf_add(records, snapshot.records.data, snapshot.records.length);
    return true;
}
