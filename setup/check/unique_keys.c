/* Unique keys and exclusion constraints, which the server enforces over all tenants at once. */
#include <jansson.h>
#include <string.h>

#include "policy/concealed.h"
#include "setup/check/checker.h"

extern const char setup_unique_keys_sql[];

struct key {
    const struct relation *table;
    struct row row;
    const char *name;
    const char *owner;                    /* the columns that would keep it to one tenant */
    LIST_OF(const struct column *) equal; /* that two rows must agree on to clash */
};

static bool covers(const struct key *key, const struct column *const *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!column_list_has(key->equal.items, key->equal.count, columns[i]))
            return false;
    return true;
}

/* Rows that agree on a whole foreign key have one parent, and the proxy keeps that the tenant's. */
static bool clashes_within_tenant(const struct key *key)
{
    const struct relation *table = key->table;
    if (covers(key, table->ownership->columns, table->ownership->owner_column_count))
        return true;
    for (size_t i = 0; i < table->key_count; i++) {
        const struct foreign_key *foreign = &table->keys[i];
        if (foreign->parent->ownership && !ownership_shares_rows(foreign->parent) &&
            covers(key, foreign->columns, foreign->column_count))
            return true;
    }
    return false;
}

/* A serial number or a random id says little about the row that has it. */
static bool has_made_up_column(const struct key *key)
{
    for (size_t i = 0; i < key->equal.count; i++) {
        const struct column *column = key->equal.items[i];
        if ((column->type == TYPE_UUID && !column_is_foreign(key->table, column)) ||
            (column->in_primary_key && strcasecmp(column->name, "id") == 0) ||
            (column->default_sql && strstr(column->default_sql, "nextval(")))
            return true;
    }
    return false;
}

/* No writer can choose the value, so none can try one. */
static bool has_concealed_column(const struct key *key)
{
    for (size_t i = 0; i < key->equal.count; i++)
        if (column_is_concealed(key->equal.items[i]))
            return true;
    return false;
}

static bool is_needed_by_policy(const struct key *key)
{
    for (size_t i = 0; key->equal.count == 1 && i < key->table->policy_keys.count; i++) {
        const struct foreign_key *guard = key->table->policy_keys.items[i];
        if (guard->role == KEY_UNHELD && guard->columns[0] == key->equal.items[0])
            return true;
    }
    return false;
}

static const char *narrowing_sql(struct checker *checker, const struct key *key, const char *first)
{
    struct arena *arena = checker->arena;
    const char *name = spell_name(arena, key->name);
    const char *definition = checker_text(checker, "%s%s, %s", row_text(key->row, "before_columns"),
                                          first, row_text(key->row, "from_columns"));
    if (!row_flag(key->row, "is_constraint"))
        return checker_text(checker, "DROP INDEX %s.%s; %s;", spell_name(arena, key->table->schema),
                            name, definition);
    return checker_text(checker, "ALTER TABLE %s DROP CONSTRAINT %s, ADD CONSTRAINT %s %s;",
                        spell_relation(arena, key->table), name, name, definition);
}

/* A key that gains a column which is unique by itself, as in the table of tenants, is void. */
static struct remedy narrowing(struct checker *checker, const struct key *key)
{
    const struct ownership *ownership = key->table->ownership;
    if (ownership->owner_column_count == 1 && ownership->columns[0]->is_unique) {
        struct entry entry = checker_entry(checker, key->table);
        entry.rule.forbidden_writes |= EVENT_INSERT | EVENT_UPDATE;
        return (struct remedy){
            checker_text(checker, "Each row has its own %s, so the key cannot be narrowed.",
                         key->owner),
            .entry = checker_entry_text(checker, entry)};
    }
    const char *advice = checker_text(
        checker, "Unless the application relies on it, make it hold within one %s, on (%s, %s).",
        ownership->parent_key ? "parent row" : "tenant", key->owner,
        row_text(key->row, "definition"));
    if (!ownership->columns[0]->not_null)
        advice = checker_text(checker, "%s It then ignores the rows that have no owner.", advice);
    if (row_flag(key->row, "has_dependents") || is_needed_by_policy(key))
        return advise(checker_text(checker, "%s First change what refers to it.", advice));
    return (struct remedy){advice, .sql = narrowing_sql(checker, key, key->owner)};
}

static struct remedy narrowing_exclusion(struct checker *checker, const struct key *key)
{
    const struct ownership *ownership = key->table->ownership;
    const char *method = row_text(key->row, "method");
    bool is_gist = strcmp(method, "gist") == 0;
    if (!is_gist && strcmp(method, "btree") != 0)
        return advise(checker_text(checker, "Make it anew with GiST, and with %s compared WITH =.",
                                   key->owner));
    const char *first = "";
    for (size_t i = 0; i < ownership->owner_column_count; i++)
        first = checker_text(checker, "%s%s%s WITH =", first, i ? ", " : "",
                             spell_name(checker->arena, ownership->columns[i]->name));
    return (struct remedy){
        .sql = checker_text(checker, "%s%s",
                            is_gist ? "CREATE EXTENSION IF NOT EXISTS btree_gist; " : "",
                            narrowing_sql(checker, key, first))};
}

static void check_within_tenant(struct checker *checker, const struct key *key)
{
    const struct ownership *ownership = key->table->ownership;
    if (ownership->visible_when && !has_made_up_column(key) &&
        !covers(key, ownership->columns, ownership->column_count))
        checker_flag(checker, SEVERITY_NOTE, "unique-spans-hidden-rows", key->table,
                     checker_text(checker,
                                  "By key \"%s\" a writer can learn what a row holds that "
                                  "`visible_when` hides.",
                                  key->name),
                     advise("If that matters, add the condition's columns to the key."));
}

static void check_across_tenants(struct checker *checker, const struct key *key)
{
    const char *definition = row_text(key->row, "definition");
    const char *problem = checker_text(checker,
                                       "Key \"%s\" (%s) holds across tenants: a writer can learn "
                                       "whether another tenant has a value, or take it first.",
                                       key->name, definition);
    if (row_flag(key->row, "is_exclusion"))
        checker_flag(checker, SEVERITY_WARNING, "exclusion-spans-tenants", key->table, problem,
                     narrowing_exclusion(checker, key));
    else if (has_made_up_column(key))
        checker_flag(checker, SEVERITY_NOTE, "id-spans-tenants", key->table, problem,
                     advise(checker_text(checker, "If that matters, make it unique on (%s, %s).",
                                         key->owner, definition)));
    else
        checker_flag(checker, SEVERITY_WARNING, "unique-spans-tenants", key->table, problem,
                     narrowing(checker, key));
}

static void check_key(struct checker *checker, struct row row)
{
    struct key key = {checker_relation(checker, row), row, .name = row_text(row, "name")};
    if (!key.table || !relation_takes(key.table, EVENT_INSERT | EVENT_UPDATE))
        return;
    json_auto_t *names = json_loads(row_text(row, "equal_columns"), 0, NULL);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct column *column =
            relation_column(key.table, json_string_value(json_array_get(names, i)));
        if (column)
            LIST_ADD(checker->arena, key.equal, column);
    }
    const struct ownership *ownership = key.table->ownership;
    key.owner = spell_columns(checker->arena, ownership->columns, ownership->owner_column_count);
    if (!has_concealed_column(&key))
        (clashes_within_tenant(&key) ? check_within_tenant : check_across_tenants)(checker, &key);
}

bool check_unique_keys(struct checker *checker, struct error *error)
{
    return checker_each_row(checker, setup_unique_keys_sql, check_key, error);
}
