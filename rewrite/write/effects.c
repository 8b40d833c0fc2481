/*
 * Guarantees that a write reaches no rule, and no key's action that could cross tenants, which the
 * policy has not accepted. It assumes that triggers write only where their authors meant them to.
 *
 * Looking at the statement's own table is not enough. `DELETE FROM customers` cascades to `orders`
 * as a DELETE of the server's own, which runs the rules and triggers of `orders` and cascades on.
 */
#include "rewrite/write/effects.h"

#include "policy/key_safety.h"
#include "policy/partitions.h"
#include "rewrite/text/sql.h"

/* A change to a table's rows. */
struct change {
    const struct relation *table;
    enum write_event event;
    const struct column *column;   /* of an update; see also is_move() */
    bool is_named;                 /* rules apply only to the table that a statement names */
    const struct foreign_key *key; /* whose action this is, or NULL */
    enum write_event cause;        /* of that action */
};

/* A change and all that follows from it. */
struct changes {
    struct analysis *analysis;
    LIST_OF(struct change) list;
    struct map seen;
};

static void add(struct changes *changes, struct change change)
{
    const uintptr_t id[] = {(uintptr_t)change.table,  change.event,
                            (uintptr_t)change.column, change.is_named,
                            (uintptr_t)change.key,    change.cause};
    if (!map_put(&changes->seen, id, sizeof id, changes))
        LIST_ADD(changes->analysis->arena, changes->list, change);
}

/* A row leaves its partition, because of an update of the column. */
static bool is_move(const struct change *change)
{
    return change->event == EVENT_DELETE && change->column;
}

/* A trigger can change any column, but that is its author's doing. */
static bool changes_parent_key(const struct change *change, const struct foreign_key *key)
{
    for (size_t i = 0; change->event == EVENT_UPDATE && i < key->column_count; i++) {
        if (same_column(key->parent_columns[i], change->column) ||
            key->parent_columns[i]->generated)
            return true;
    }
    return change->event == EVENT_DELETE;
}

static void add_actions(struct changes *changes, struct change change, const struct relation *table)
{
    if (is_move(&change) && !move_counts_as_delete(changes->analysis->catalog, table))
        return;
    for (size_t i = 0; i < table->referencing_keys.count; i++) {
        const struct foreign_key *key = table->referencing_keys.items[i];
        if (!key_acts_on(key, change.event) || !changes_parent_key(&change, key))
            continue;
        bool deletes = change.event == EVENT_DELETE && key->on_delete == 'c';
        for (size_t n = 0; n < key->column_count; n++)
            add(changes,
                (struct change){key->child, deletes ? EVENT_DELETE : EVENT_UPDATE,
                                deletes ? NULL : key->columns[n], true, key, change.event});
    }
    /* A key into a partitioned table also points to the rows of each partition. */
    if (table->parents.count && table->parents.items[0]->kind == 'p')
        add_actions(changes, change, table->parents.items[0]);
}

static void add_children(struct changes *changes, struct change change)
{
    for (size_t i = 0; i < change.table->children.count; i++)
        add(changes, (struct change){.table = change.table->children.items[i],
                                     .event = change.event,
                                     .column = change.column});
}

static struct changes changes_from(struct analysis *analysis, struct change first, bool with_heirs)
{
    struct changes changes = {.analysis = analysis};
    add(&changes, first);
    for (size_t i = 0; i < changes.list.count; i++) {
        struct change change = changes.list.items[i];
        add_actions(&changes, change, change.table);
        if (change.event == EVENT_UPDATE && update_moves_rows(change.table, change.column))
            add(&changes, (struct change){change.table, EVENT_DELETE, .column = change.column});
        if (change.table->kind == 'p' || (with_heirs && !change.key))
            add_children(&changes, change);
    }
    map_free(&changes.seen, NULL);
    return changes;
}

static bool runs_rule(const struct change *change, const struct rewrite_rule *rule)
{
    return change->is_named && rule->event == change->event;
}

static bool shows_row_to_code(const struct change *change)
{
    const struct relation *table = change->table;
    for (size_t i = 0; i < table->rules.count; i++) {
        if (runs_rule(change, &table->rules.items[i]))
            return true;
    }
    /* A row that moves to another partition is deleted and inserted. */
    bool may_move = change->event == EVENT_UPDATE && !change->is_named;
    return (table->trigger_events & (may_move ? ~0U : change->event)) ||
           (change->event != EVENT_DELETE && table->checks_call_functions);
}

static bool type_has_checks(const struct catalog *catalog, oid id)
{
    const struct type *type = id >= FIRST_USER_OID ? catalog_type_by_id(catalog, id) : NULL;
    if (!type)
        return false;
    const struct relation *fields = catalog_relation_by_id(catalog, type->relation);
    for (size_t i = 0; fields && i < fields->column_count; i++) {
        if (type_has_checks(catalog, fields->columns[i].type))
            return true;
    }
    return type->check_function_count ||
           type_has_checks(catalog, type->base ? type->base : type->element);
}

static bool runs_code(const struct catalog *catalog, const struct change *change)
{
    return shows_row_to_code(change) ||
           (change->event != EVENT_DELETE &&
            (change->table->calls_functions || type_has_checks(catalog, change->table->row_type)));
}

/* The client is not told the names in a table that is out of reach. */
static void refuse_unaccepted(const struct write *write, const struct relation *table,
                              const char *kind, const char *name, const char *hazard)
{
    struct text *text = write->text;
    const char *cause =
        sql_printf(text->analysis, "%s \"%s\" of table \"%s\" %s", kind, name, table->name, hazard);
    struct refusal *refusal = refuse(
        text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "not-accepted", "cannot write to \"%s\": %s",
        write->relation->name,
        table->access == ACCESS_NONE ? sql_printf(text->analysis, "a %s %s", kind, hazard) : cause);
    refusal_hint(refusal,
                 "If the %s keeps to one tenant, the operator can name it under its table's "
                 "`accept` in the policy. `rowfence check` shows how.",
                 kind);
    refusal_reason(refusal, "%s", cause);
}

static void check_move(const struct write *write, const struct change *change)
{
    bool moves = change->event == EVENT_UPDATE && update_moves_rows(change->table, change->column);
    const struct foreign_key *key = moves ? move_meets_new_key(change->table) : NULL;
    if (key)
        refuse_unaccepted(write, key->child, "foreign key", key->name,
                          "is missing from another partition, so a row could move in unchecked");
    const char *tie =
        is_move(change) ? move_tied_by(write->analysis->catalog, change->table) : NULL;
    if (tie) {
        struct refusal *refusal =
            refuse(write->text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "not-accepted",
                   "rows cannot move to another partition, because that would tell of a value "
                   "that is not shown");
        refusal_hint(refusal, "The audit log names the key. The operator can put it under its "
                              "table's `accept` in the policy.");
        refusal_reason(refusal, "%s reads a hidden or masked column", tie);
    }
}

static void check_change(const struct write *write, const struct change *change)
{
    const struct relation *table = change->table;
    for (size_t i = 0; i < table->rules.count; i++) {
        const struct rewrite_rule *rule = &table->rules.items[i];
        if (runs_rule(change, rule) && !relation_accepts(table, rule->name))
            refuse_unaccepted(write, table, "rule", rule->name, "would run with no filter");
    }
    const char *hazard = change->key ? key_action_hazard(change->key, change->cause) : NULL;
    if (hazard)
        refuse_unaccepted(write, table, "foreign key", change->key->name, hazard);
    if (change->event != EVENT_DELETE && !change->is_named && descendant_generates_unchecked(table))
        REFUSE_UNCHECKED(write->text, NO_POSITION,
                         "The operator can make it an ordinary column there.",
                         "cannot write to \"%s\": a partition or an inheritance child generates a "
                         "column that has to be checked",
                         write->relation->name);
    check_move(write, change);
}

void effects_check(const struct write *write, enum write_event event, const struct column *column)
{
    struct analysis *analysis = write->analysis;
    struct change first = {
        .table = write->relation, .event = event, .column = column, .is_named = true};
    if (write->relation->forbidden_writes & event)
        write_refuse_forbidden(write, NO_POSITION);
    struct changes changes = changes_from(analysis, first, write->reaches_heirs);
    for (size_t i = 0; i < changes.list.count; i++) {
        check_change(write, &changes.list.items[i]);
        if (runs_code(analysis->catalog, &changes.list.items[i]))
            analysis->statement.flags |= STATEMENT_LEAVES_STATE;
    }
}

static bool leads_to_code(struct analysis *analysis, const struct relation *table,
                          enum write_event event, const struct column *column)
{
    struct change first = {.table = table, .event = event, .column = column, .is_named = true};
    struct changes changes = changes_from(analysis, first, true);
    for (size_t i = 0; i < changes.list.count; i++) {
        if (shows_row_to_code(&changes.list.items[i]))
            return true;
    }
    return false;
}

bool effects_see_key(struct analysis *analysis, const struct relation *table,
                     const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        if (key->columns[i] != ownership_tenant_column(key->child) &&
            leads_to_code(analysis, table, EVENT_UPDATE, key->columns[i]))
            return true;
    }
    /* A deferred key stays unchecked for later statements too, and a deleted row never is. */
    return leads_to_code(analysis, table, EVENT_INSERT, NULL) ||
           (key->deferrable && leads_to_code(analysis, table, EVENT_DELETE, NULL));
}
