#include "setup/rights.h"

#include "common/buf.h"
#include "policy/concealed.h"
#include "policy/expression.h"
#include "setup/relations.h"
#include "setup/spell.h"

const char *const privilege_names[] = {"SELECT", "INSERT", "UPDATE", "DELETE", "REFERENCES"};

enum {
    SELECT = 1 << PRIVILEGE_SELECT,
    INSERT = 1 << PRIVILEGE_INSERT,
    UPDATE = 1 << PRIVILEGE_UPDATE,
    DELETE = 1 << PRIVILEGE_DELETE,
    REFERENCES = 1 << PRIVILEGE_REFERENCES,
};

bool relation_takes(const struct relation *relation, unsigned events)
{
    return relation_is_owned(relation) && relation->kind != 'm' &&
           (events & ~relation->forbidden_writes);
}

void needs_free(struct needs *needs)
{
    map_free(&needs->by_relation, NULL);
}

const struct rights *needs_on(const struct needs *needs, const struct relation *relation)
{
    return map_get(&needs->by_relation, &relation->id, sizeof relation->id);
}

static struct rights *rights_on(struct needs *needs, const struct relation *relation)
{
    struct rights *rights = map_get(&needs->by_relation, &relation->id, sizeof relation->id);
    if (!rights) {
        rights = ARENA_NEW(needs->arena, struct rights);
        rights->relation = relation;
        rights->on_columns =
            arena_alloc(needs->arena, relation->column_count + 1, sizeof *rights->on_columns);
        map_put(&needs->by_relation, &relation->id, sizeof relation->id, rights);
    }
    return rights;
}

/* By name, since a descendant has its ancestors' keys. */
static void need(struct needs *needs, const struct relation *table, unsigned privileges,
                 const struct column *const *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct column *column = relation_column(table, columns[i]->name);
        if (column)
            rights_on(needs, table)->on_columns[column - table->columns] |= privileges;
    }
}

static void need_parent(struct needs *needs, const struct foreign_key *key);

static void need_filter(struct needs *needs, const struct relation *table)
{
    const struct ownership *ownership = table->ownership;
    if (ownership)
        need(needs, table, SELECT, ownership->columns, ownership->column_count);
    for (size_t i = 0; ownership && i < ownership->links.count; i++)
        need_parent(needs, ownership->links.items[i]);
}

/* The proxy finds the owner of the row that a key points to, even in a table out of reach. */
static void need_parent(struct needs *needs, const struct foreign_key *key)
{
    need(needs, key->parent, SELECT, key->parent_columns, key->column_count);
    need_filter(needs, key->parent);
}

/* A checked column is named in every INSERT, with its default if need be. */
static void need_key_check(struct needs *needs, const struct relation *table, unsigned inserts,
                           const struct foreign_key *key)
{
    if (key->parent->access == ACCESS_SHARED)
        return;
    need(needs, table, SELECT | inserts, key->columns, key->column_count);
    for (size_t i = 0; i < key->holders.count; i++)
        need_parent(needs, key->holders.items[i]);
    if (!key->parent->ownership)
        return;
    need_parent(needs, key);
    /* Locking a row takes UPDATE on some column. */
    rights_on(needs, key->parent)->is_locked = true;
}

static void need_checks(struct needs *needs, const struct relation *table, unsigned inserts,
                        const struct relation *keyed)
{
    for (size_t i = 0; i < keyed->key_count; i++)
        need_key_check(needs, table, inserts, &keyed->keys[i]);
    for (size_t i = 0; i < keyed->policy_keys.count; i++)
        need_key_check(needs, table, inserts, keyed->policy_keys.items[i]);
    /* ON CONFLICT DO NOTHING looks each new row up. */
    bool stores_new_rows = inserts;
    for (size_t i = 0; i < table->column_count; i++)
        stores_new_rows &= !column_blocks_inserts(table, &table->columns[i]);
    for (size_t i = 0; stores_new_rows && i < keyed->unique_keys.count; i++) {
        const struct unique_key *key = &keyed->unique_keys.items[i];
        need(needs, table, SELECT | inserts, key->columns.items, key->columns.count);
        /* Where it cannot, it becomes a DO UPDATE of this column that changes no row. */
        need(needs, table, UPDATE, table->ownership->columns, 1);
    }
    for (size_t i = 0; i < keyed->children.count; i++)
        need_checks(needs, table, inserts, keyed->children.items[i]);
}

static void need_shown_columns(struct needs *needs, const struct relation *table,
                               unsigned privileges)
{
    struct rights *rights = rights_on(needs, table);
    rights->on_table |= table->conceals_columns ? privileges & DELETE : privileges;
    for (size_t i = 0; table->conceals_columns && i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!column_is_concealed(column))
            rights->on_columns[i] |= privileges & ~DELETE;
        if (!column->mask)
            continue;
        rights->on_columns[i] |= REFERENCES; /* which only keeps it in information_schema */
        need(needs, table, SELECT, column->mask->columns.items, column->mask->columns.count);
    }
}

static void need_table(struct needs *needs, const struct relation *table)
{
    unsigned writes = needs->read_only ? 0
                                       : (relation_takes(table, EVENT_INSERT) ? INSERT : 0) |
                                             (relation_takes(table, EVENT_UPDATE) ? UPDATE : 0) |
                                             (relation_takes(table, EVENT_DELETE) ? DELETE : 0);
    need_shown_columns(needs, table, SELECT | writes);
    need_filter(needs, table);
    if (!(writes & (INSERT | UPDATE)))
        return;
    const struct ownership *ownership = table->ownership;
    need(needs, table, writes & INSERT, ownership->columns, ownership->column_count);
    if (ownership->parent_key)
        need_key_check(needs, table, writes & INSERT, ownership->parent_key);
    need_checks(needs, table, writes & INSERT, table);
    for (const struct relation *above = table; above->parents.count;) {
        above = above->parents.items[0];
        for (size_t i = 0; i < above->policy_keys.count; i++)
            need_key_check(needs, table, writes & INSERT, above->policy_keys.items[i]);
    }
}

/* Adds what a lock takes, and drops each column's privileges that the whole table has. */
static void settle(struct rights *rights, bool may_lock)
{
    const struct relation *table = rights->relation;
    unsigned all = rights->on_table;
    unsigned *first_read = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        all |= rights->on_columns[i];
        first_read =
            !first_read && rights->on_columns[i] & SELECT ? &rights->on_columns[i] : first_read;
    }
    if (may_lock && (rights->is_locked || all & DELETE) && !(all & UPDATE) && first_read)
        *first_read |= UPDATE;
    for (size_t i = 0; i < table->column_count; i++)
        rights->on_columns[i] &= ~rights->on_table;
}

struct needs needs_find(struct arena *arena, const struct catalog *catalog, bool read_only)
{
    struct needs needs = {.arena = arena, .read_only = read_only};
    for (size_t i = 0; i < catalog->relations.count; i++) {
        const struct relation *relation = catalog->relations.items[i];
        if (relation_is_owned(relation) || relation->access == ACCESS_SHARED)
            need_table(&needs, relation);
        /* The proxy reads a view's tables. SELECT on the view would read them as its owner. */
        if (relation->access == ACCESS_VIEW)
            rights_on(&needs, relation)->on_table |= REFERENCES;
    }
    for (size_t i = 0; i < catalog->relations.count; i++)
        if (needs_on(&needs, catalog->relations.items[i]))
            settle(rights_on(&needs, catalog->relations.items[i]), !read_only);
    return needs;
}

const char *rights_sql(struct arena *arena, const struct rights *rights)
{
    const struct relation *relation = rights->relation;
    AUTO_BUF struct buf sql = {0};
    for (enum privilege privilege = 0; privilege < PRIVILEGE_COUNT; privilege++) {
        AUTO_BUF struct buf columns = {0};
        for (size_t i = 0; i < relation->column_count; i++)
            if (rights->on_columns[i] & 1 << privilege)
                buf_printf(&columns, "%s%s", columns.length ? ", " : "",
                           spell_name(arena, relation->columns[i].name));
        if (columns.length && relation->kind != 'v')
            buf_add_text(&columns, privilege == PRIVILEGE_SELECT
                                       ? ", tableoid, ctid, xmin, xmax, cmin, cmax"
                                       : ", tableoid");
        if (columns.length || rights->on_table & 1 << privilege)
            buf_printf(&sql, "%s%s", sql.length ? ", " : "", privilege_names[privilege]);
        if (columns.length)
            buf_printf(&sql, " (%s)", columns.data);
    }
    return sql.length ? arena_strdup(arena, sql.data) : NULL;
}
