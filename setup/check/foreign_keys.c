/* Foreign keys: actions that cross tenants, and keys that have writes refused. */
#include <string.h>

#include "policy/key_safety.h"
#include "policy/own_through_key.h"
#include "policy/partitions.h"
#include "setup/check/checker.h"
#include "setup/check/key_sql.h"

static struct remedy binding(struct checker *checker, const struct foreign_key *key)
{
    const struct column *parents = ownership_tenant_column(key->parent);
    const char *entry = checker_accepting(checker, key->child, key->name);
    if (!key->child->ownership || !ownership_tenant_column(key->child) || !parents ||
        key->parent_columns[0] == parents || ownership_shares_rows(key->parent))
        return (struct remedy){"Remove its action, or accept the key if that is meant.",
                               key_sql_without_actions(checker->arena, key), entry};
    return (struct remedy){"Make the tenant column a part of the key, or accept the key.",
                           key_sql_with_tenant(checker->arena, checker->catalog, key), entry};
}

static void check_cascade(struct checker *checker, const struct foreign_key *key)
{
    bool runs = (key_acts_on(key, EVENT_DELETE) && relation_takes(key->parent, EVENT_DELETE)) ||
                (key_acts_on(key, EVENT_UPDATE) && relation_takes(key->parent, EVENT_UPDATE));
    if (runs && !relation_accepts(key->child, key->name))
        checker_flag(
            checker, SEVERITY_WARNING, "cascade-spans-tenants", key->child,
            checker_text(
                checker,
                "When a tenant changes %s, key \"%s\" changes the rows here that point there, %s.",
                checker_name(checker, key->parent), key->name,
                key->child->ownership ? "whoever owns them" : "though no tenant may write them"),
            binding(checker, key));
}

static bool is_inherited(const struct relation *child, const struct foreign_key *key)
{
    for (size_t i = 0; relation_is_partition(child) && i < child->parents.items[0]->key_count; i++)
        if (strcmp(child->parents.items[0]->keys[i].name, key->name) == 0)
            return true;
    return false;
}

/* Whether a tenant's write can do this to the table: itself, or through other keys' actions. */
static bool can_change(const struct relation *table, enum write_event event, struct map *seen)
{
    if (relation_is_owned(table))
        return relation_takes(table, event);
    if (map_put(seen, &table->id, sizeof table->id, seen))
        return false;
    for (size_t i = 0; i < table->key_count; i++) {
        const struct foreign_key *key = &table->keys[i];
        if ((key_acts_on(key, EVENT_DELETE) && can_change(key->parent, EVENT_DELETE, seen)) ||
            (key_acts_on(key, EVENT_UPDATE) && can_change(key->parent, EVENT_UPDATE, seen)))
            return true;
    }
    return false;
}

/* Returns whether the action has writes refused. */
static bool check_refused_action(struct checker *checker, const struct foreign_key *key,
                                 enum write_event event)
{
    const char *hazard = key_action_hazard(key, event);
    struct map seen = {0};
    bool refused = hazard && can_change(key->parent, event, &seen);
    map_free(&seen, NULL);
    if (!refused)
        return false;
    struct remedy remedy = {"Remove its action, or accept the key if that cannot happen.",
                            key_sql_without_actions(checker->arena, key),
                            checker_accepting(checker, key->child, key->name)};
    if (strstr(hazard, "NOT VALID")) {
        remedy.advice = NULL;
        remedy.sql = checker_text(checker, "ALTER TABLE %s VALIDATE CONSTRAINT %s;",
                                  spell_relation(checker->arena, key->child),
                                  spell_name(checker->arena, key->name));
    }
    checker_flag(checker, SEVERITY_WARNING, "cascade-refused", key->child,
                 checker_text(checker,
                              "Key \"%s\" %s. The writes to %s that would run it are refused.",
                              key->name, hazard, checker_name(checker, key->parent)),
                 remedy);
    return true;
}

static void check_sealed(struct checker *checker, const struct foreign_key *key)
{
    if (relation_takes(key->child, EVENT_INSERT | EVENT_UPDATE) && key_is_sealed(key))
        checker_flag(
            checker, SEVERITY_WARNING, "key-out-of-reach", key->child,
            checker_text(checker,
                         "Key \"%s\" points into %s, which is out of reach, so a write can "
                         "only leave it NULL, at its default or unchanged.",
                         key->name, checker_name(checker, key->parent)),
            (struct remedy){"Give that table a rule, or let writers point to any row of it.",
                            .entry = checker_accepting(checker, key->child, key->name)});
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
            (struct remedy){"Accept it if they find the parent by the whole key.",
                            .entry = checker_accepting(checker, key->child, key->name)});
}

/* Under row security the proxy cannot see other tenants' orphans, so it assumes some exist. */
static void check_implied(struct checker *checker, const struct relation *child,
                          const struct foreign_key *key)
{
    struct arena *arena = checker->arena;
    if (!key->is_implied || through_key_binds(child, key) || relation_accepts(child, key->name) ||
        !relation_takes(key->parent, EVENT_INSERT | EVENT_UPDATE))
        return;
    const char *column = spell_columns(arena, key->parent_columns, 1);
    struct remedy remedy = {"Delete any orphans and add the constraint, or accept the key if no "
                            "one can guess one's id.",
                            .entry = checker_accepting(checker, child, key->name)};
    if (strchr("rp", child->kind) && strchr("rp", key->parent->kind) && !child->children.count)
        remedy.sql =
            checker_text(checker, "ALTER TABLE %s ADD FOREIGN KEY (%s) REFERENCES %s (%s);",
                         spell_relation(arena, child), spell_columns(arena, key->columns, 1),
                         spell_relation(arena, key->parent), column);
    checker_flag(
        checker, child->has_row_security ? SEVERITY_WARNING : SEVERITY_NOTE,
        "key-without-constraint", child,
        checker_text(
            checker,
            "Its rows can outlive their row of %s, so a writer cannot choose a new %s there%s.",
            checker_name(checker, key->parent), column,
            child->has_row_security ? ": row security hides which are free"
                                    : " that such rows hold"),
        remedy);
}

static void check_key(struct checker *checker, const struct foreign_key *key)
{
    const struct relation *child = key->child;
    bool both_have_owners = child->ownership && key->parent->ownership;
    if (is_inherited(child, key))
        return;
    check_sealed(checker, key);
    check_deferred(checker, key);
    bool refused = check_refused_action(checker, key, EVENT_DELETE) ||
                   check_refused_action(checker, key, EVENT_UPDATE);
    if (both_have_owners && key_stays_in_tenant(child, key))
        return;
    if (!refused)
        check_cascade(checker, key);
    if (both_have_owners && (relation_is_owned(child) || relation_is_owned(key->parent)))
        check_crossing_rows(checker, key);
}

static void check_partitions(struct checker *checker, const struct relation *table)
{
    bool moves = false;
    for (size_t i = 0; i < table->column_count; i++)
        moves |= update_moves_rows(table, &table->columns[i]);
    const struct foreign_key *key =
        moves && relation_takes(table, EVENT_UPDATE) ? move_meets_new_key(table) : NULL;
    if (key)
        checker_flag(
            checker, SEVERITY_WARNING, "key-in-some-partitions", table,
            checker_text(checker,
                         "Key \"%s\" of %s is missing from another partition, so an UPDATE "
                         "of the partition key is refused.",
                         key->name, checker_name(checker, key->child)),
            (struct remedy){"Add the key to the whole table, or accept it if no row can "
                            "point to another tenant's.",
                            .entry = checker_accepting(checker, table, key->name)});
}

bool check_foreign_keys(struct checker *checker, struct error *error)
{
    for (size_t i = 0; i < checker->catalog->relations.count; i++) {
        const struct relation *child = checker->catalog->relations.items[i];
        for (size_t k = 0; k < child->key_count; k++)
            check_key(checker, &child->keys[k]);
        check_partitions(checker, child);
        if (relation_is_owned(child) && child->ownership->parent_key &&
            !relation_is_partition(child))
            check_implied(checker, child, child->ownership->parent_key);
    }
    return PQstatus(checker->connection) == CONNECTION_OK ||
           error_set(error, "the connection to the upstream server was lost");
}
