/* Constraints that the server enforces over all tenants at once, and rows that already cross. */
#include <jansson.h>
#include <string.h>

#include "loader/database.h"
#include "policy/key_safety.h"
#include "setup/check/checker.h"

extern const char setup_unique_keys_sql[];

static bool lists_all(const json_t *names, const struct column *const *columns, size_t count)
{
    size_t found = 0;
    for (size_t c = 0; c < count; c++) {
        bool listed = false;
        for (size_t i = 0; i < json_array_size(names); i++)
            listed |= strcmp(json_string_value(json_array_get(names, i)), columns[c]->name) == 0;
        found += listed;
    }
    return found == count;
}

/* Rows that agree on a whole foreign key have one parent, and the proxy keeps that the tenant's. */
static bool clashes_within_tenant(const struct relation *table, const json_t *equal_columns)
{
    if (lists_all(equal_columns, table->ownership->columns, table->ownership->column_count))
        return true;
    for (size_t i = 0; i < table->key_count; i++) {
        const struct foreign_key *key = &table->keys[i];
        if (key->parent->ownership && lists_all(equal_columns, key->columns, key->column_count))
            return true;
    }
    return false;
}

/* A serial number or a random UUID says little about the row that has it. */
static bool has_made_up_column(const struct relation *table, const json_t *equal_columns)
{
    for (size_t i = 0; i < json_array_size(equal_columns); i++) {
        const struct column *column =
            relation_column(table, json_string_value(json_array_get(equal_columns, i)));
        if (column && (column->type == TYPE_UUID ||
                       (column->default_sql && strstr(column->default_sql, "nextval("))))
            return true;
    }
    return false;
}

/* A key that gains a column which is unique by itself, as in the table of tenants, is void. */
static const char *narrowing_advice(struct checker *checker, const struct relation *table,
                                    struct row row, const char *owner)
{
    json_auto_t *unique_columns = json_loads(row_text(row, "unique_columns"), 0, NULL);
    if (table->ownership->column_count == 1 &&
        lists_all(unique_columns, table->ownership->columns, 1))
        return checker_text(checker,
                            "Each row has its own %s, so the key cannot be narrowed. Keep tenants "
                            "from writing this table, or accept it with --skip.",
                            owner);
    return checker_text(
        checker, "Replace it by a key on (%s, %s)%s.", owner, row_text(row, "definition"),
        table->ownership->parent_key ? ", which holds only within one parent row" : "");
}

static void check_unique_key(struct checker *checker, struct row row)
{
    const struct relation *table = checker_relation(checker, row);
    json_auto_t *equal_columns = json_loads(row_text(row, "equal_columns"), 0, NULL);
    if (!table || !relation_is_owned(table) || table->kind == 'm' ||
        clashes_within_tenant(table, equal_columns))
        return;

    const char *name = row_text(row, "name");
    const char *definition = row_text(row, "definition");
    const char *owner =
        spell_columns(checker->arena, table->ownership->columns, table->ownership->column_count);
    if (row_flag(row, "is_exclusion"))
        checker_flag(
            checker, SEVERITY_WARNING, "exclusion-spans-tenants", table,
            checker_text(
                checker,
                "Constraint \"%s\" (%s) holds across tenants: one can block another's rows, "
                "and learn of them from the error.",
                name, definition),
            checker_text(checker,
                         "Add %s to it, compared WITH = (the extension btree_gist allows that).",
                         owner));
    else if (has_made_up_column(table, equal_columns))
        checker_flag(
            checker, SEVERITY_NOTE, "id-spans-tenants", table,
            checker_text(
                checker,
                "By inserting a chosen (%s), a writer can learn whether it is taken, or take it.",
                definition),
            checker_text(checker, "If that matters, make \"%s\" unique on (%s, %s).", name, owner,
                         definition));
    else
        checker_flag(
            checker, SEVERITY_WARNING, "unique-spans-tenants", table,
            checker_text(checker,
                         "Key \"%s\" (%s) is unique across tenants: a writer can learn whether "
                         "another tenant has a value, or take it first.",
                         name, definition),
            narrowing_advice(checker, table, row, owner));
}

static const char *binding_advice(struct checker *checker, const struct relation *child,
                                  const struct foreign_key *key)
{
    struct arena *arena = checker->arena;
    if (!ownership_tenant_column(child) || !ownership_tenant_column(key->parent))
        return "Give both tables the tenant column, and make it part of this foreign key.";
    if (key->parent_columns[0] == ownership_tenant_column(key->parent))
        return "Make sure that it is meant to name another tenant.";
    return checker_text(checker, "Replace the key by FOREIGN KEY (%s, %s) REFERENCES %s (%s, %s).",
                        spell_name(arena, ownership_tenant_column(child)->name),
                        spell_columns(arena, key->columns, key->column_count),
                        spell_relation(arena, key->parent),
                        spell_name(arena, ownership_tenant_column(key->parent)->name),
                        spell_columns(arena, key->parent_columns, key->column_count));
}

static void check_cascade(struct checker *checker, const struct relation *child,
                          const struct foreign_key *key)
{
    if (!relation_is_owned(key->parent) ||
        (!strchr("cnd", key->on_delete) && !strchr("cnd", key->on_update)))
        return;
    bool has_owners = child->ownership;
    checker_flag(
        checker, SEVERITY_WARNING, "cascade-spans-tenants", child,
        checker_text(
            checker,
            "When a tenant changes %s, key \"%s\" changes the rows here that point there, %s.",
            checker_name(checker, key->parent), key->name,
            has_owners ? "whoever owns them" : "though no tenant may write them"),
        has_owners ? binding_advice(checker, child, key)
                   : "Unless that is meant, change the key's action to RESTRICT.");
}

static void join_parent(struct checker *checker, struct buf *from, const struct foreign_key *key,
                        const char *child, const char *parent)
{
    struct dialect dialect = spell_dialect(checker->arena, checker->catalog);
    const char **values = predicate_columns(&dialect, child, key->columns, key->column_count);
    buf_printf(from, " JOIN %s %s ON %s", predicate_parent_table(&dialect, key), parent,
               predicate_key_match(&dialect, key, parent, values));
}

/* Joins up to the table that has the tenant column, and returns that column as text. */
static const char *join_owner(struct checker *checker, struct buf *from,
                              const struct relation *table, const char *alias)
{
    for (const struct foreign_key *key; (key = ownership_parent_key(table)); table = key->parent) {
        const char *parent = checker_text(checker, "%s_", alias);
        join_parent(checker, from, key, alias, parent);
        alias = parent;
    }
    return checker_text(checker, "%s.%s::text COLLATE \"C\"", alias,
                        spell_name(checker->arena, ownership_tenant_column(table)->name));
}

static void check_rows(struct checker *checker, const struct relation *child,
                       const struct foreign_key *key)
{
    static const char rule[] = "cross-tenant-rows";
    if (findings_skips(checker->report, rule, checker_name(checker, child)))
        return;
    AUTO_BUF struct buf from = {0};
    buf_printf(&from, "%s%s c", child->kind == 'p' ? "" : "ONLY ",
               spell_relation(checker->arena, child));
    join_parent(checker, &from, key, "c", "p");
    const char *child_owner = join_owner(checker, &from, child, "c");
    const char *parent_owner = join_owner(checker, &from, key->parent, "p");
    const char *rows =
        checker_text(checker, "FROM %s WHERE %s <> %s", from.data, child_owner, parent_owner);

    /* With row_security off, a policy that would hide rows from the count is an error instead. */
    struct error error;
    AUTO_RESULT PGresult *result = database_query(
        checker->connection,
        checker_text(checker, "SET LOCAL row_security = off; SELECT count(*) %s", rows), &error);
    if (!result)
        checker_flag(checker, SEVERITY_NOTE, "rows-not-checked", child,
                     checker_text(checker,
                                  "Key \"%s\" was not searched for rows that cross tenants: %s.",
                                  key->name, error.message),
                     checker_text(checker, "As the owner, run: SELECT c.* %s;", rows));
    else if (strcmp(PQgetvalue(result, 0, 0), "0") != 0)
        checker_flag(
            checker, SEVERITY_ERROR, rule, child,
            checker_text(checker,
                         "Rows that point through \"%s\" at another tenant's row of %s: %s.",
                         key->name, checker_name(checker, key->parent), PQgetvalue(result, 0, 0)),
            checker_text(checker, "Correct the rows of: SELECT c.* %s;", rows));
}

static bool is_inherited(const struct relation *child, const struct foreign_key *key)
{
    for (size_t i = 0; relation_is_partition(child) && i < child->parents.items[0]->key_count; i++)
        if (strcmp(child->parents.items[0]->keys[i].name, key->name) == 0)
            return true;
    return false;
}

/* Whether a tenant's write can reach the table: itself, or through other keys' actions. */
static bool can_change(const struct relation *table, struct map *seen)
{
    if (map_put(seen, &table->id, sizeof table->id, seen))
        return false;
    for (size_t i = 0; !relation_is_owned(table) && i < table->key_count; i++) {
        const struct foreign_key *key = &table->keys[i];
        if ((key_acts_on(key, EVENT_DELETE) || key_acts_on(key, EVENT_UPDATE)) &&
            can_change(key->parent, seen))
            return true;
    }
    return relation_is_owned(table);
}

/* Returns whether the action has writes refused. */
static bool check_refused_action(struct checker *checker, const struct foreign_key *key)
{
    const char *hazard = key_action_hazard(key, EVENT_DELETE);
    hazard = hazard ? hazard : key_action_hazard(key, EVENT_UPDATE);
    struct map seen = {0};
    bool refused = hazard && can_change(key->parent, &seen);
    map_free(&seen, NULL);
    if (refused)
        checker_flag(checker, SEVERITY_WARNING, "cascade-spans-tenants", key->child,
                     checker_text(checker,
                                  "Key \"%s\" %s. The writes to %s that would run it are refused.",
                                  key->name, hazard, checker_name(checker, key->parent)),
                     checker_text(checker, "%s; or, if that cannot happen, %s.",
                                  key->validated ? "Change its action to RESTRICT"
                                                 : "Run VALIDATE CONSTRAINT",
                                  checker_accept_advice(checker, key->child, key->name)));
    return refused;
}

static void check_sealed(struct checker *checker, const struct foreign_key *key)
{
    if (relation_is_owned(key->child) && key_is_sealed(key))
        checker_flag(
            checker, SEVERITY_WARNING, "key-out-of-reach", key->child,
            checker_text(checker,
                         "Key \"%s\" points into %s, which is out of reach, so a write can only "
                         "leave it NULL, at its default or unchanged.",
                         key->name, checker_name(checker, key->parent)),
            checker_text(checker,
                         "Give that table a rule; or, to let writers point to any row of it, %s.",
                         checker_accept_advice(checker, key->child, key->name)));
}

static void check_deferred(struct checker *checker, const struct foreign_key *key)
{
    if (relation_is_owned(key->child) && key->deferrable && key->child->trigger_events &&
        key->column_count > 1 && key_pairs_tenants(key) && !relation_accepts(key->child, key->name))
        checker_flag(
            checker, SEVERITY_NOTE, "key-checked-early", key->child,
            checker_text(checker,
                         "Key \"%s\" is deferrable, but is checked at once because triggers "
                         "would see it first.",
                         key->name),
            checker_text(checker, "If they find the parent by the whole key, %s.",
                         checker_accept_advice(checker, key->child, key->name)));
}

static void check_foreign_key(struct checker *checker, const struct relation *child,
                              const struct foreign_key *key)
{
    bool both_have_owners = child->ownership && key->parent->ownership &&
                            !ownership_shares_rows(child) && !ownership_shares_rows(key->parent);
    if (is_inherited(child, key))
        return;
    check_sealed(checker, key);
    check_deferred(checker, key);
    bool refused = check_refused_action(checker, key);
    if (both_have_owners && key_stays_in_tenant(child, key))
        return;
    if (!refused)
        check_cascade(checker, child, key);
    if (both_have_owners && (relation_is_owned(child) || relation_is_owned(key->parent)))
        check_rows(checker, child, key);
}

bool check_keys(struct checker *checker, struct error *error)
{
    if (!checker_each_row(checker, setup_unique_keys_sql, check_unique_key, error))
        return false;
    for (size_t i = 0; i < checker->catalog->relations.count; i++) {
        const struct relation *child = checker->catalog->relations.items[i];
        for (size_t k = 0; k < child->key_count; k++)
            check_foreign_key(checker, child, &child->keys[k]);
    }
    return PQstatus(checker->connection) == CONNECTION_OK ||
           error_set(error, "the connection to the upstream server was lost");
}
