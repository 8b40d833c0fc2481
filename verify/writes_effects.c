/*
 * Guarantees that a write reaches no rule, and no key's action that could cross tenants, which the
 * policy has not accepted. The tree shows neither: it is printed before rules are applied, and
 *
 *     DELETE FROM customers WHERE tenant_id = 7
 *
 * cascades to `orders` as a statement of the server's own, which runs the rules of `orders`.
 */
#include "verify/writes_effects.h"

#include <string.h>

#include "policy/key_safety.h"
#include "policy/partitions.h"

struct cascade {
    struct verifier *verifier;
    struct map seen;
    const char *unaccepted;
    bool shows_row;
    bool calls_functions;
};

const struct relation *partition_parent(const struct relation *table)
{
    return table->parents.count && table->parents.items[0]->kind == 'p' ? table->parents.items[0]
                                                                        : NULL;
}

static bool acts(const struct foreign_key *key, enum write_event event, const struct column *column)
{
    bool is_changed = event == EVENT_DELETE;
    for (size_t i = 0; column && i < key->column_count; i++)
        is_changed |= key->parent_columns[i]->generated ||
                      strcmp(key->parent_columns[i]->name, column->name) == 0;
    return is_changed && key_acts_on(key, event);
}

/*
 * Only a table that a statement names runs its rules. In any other, a row may change partitions.
 * A DELETE that has a column is such a move, which an update of that column causes.
 */
static void follow(struct cascade *cascade, const struct relation *table, enum write_event event,
                   const struct column *column, bool is_named, bool with_heirs)
{
    const struct catalog *catalog = cascade->verifier->catalog;
    bool is_move = event == EVENT_DELETE && column;
    const uintptr_t id[] = {(uintptr_t)table, event, (uintptr_t)column, is_named, with_heirs};
    if (map_put(&cascade->seen, id, sizeof id, cascade))
        return;
    for (size_t i = 0; is_named && i < table->rules.count; i++) {
        const struct rewrite_rule *rule = &table->rules.items[i];
        cascade->shows_row |= rule->event == event;
        if (rule->event == event && !relation_accepts(table, rule->name))
            cascade->unaccepted = rule->name;
    }
    cascade->shows_row |=
        (table->trigger_events & (event == EVENT_UPDATE && !is_named ? ~0U : event)) ||
        (event != EVENT_DELETE && table->checks_call_functions);
    cascade->calls_functions |= event != EVENT_DELETE && table->calls_functions;
    if (event != EVENT_DELETE && !is_named && descendant_generates_unchecked(table))
        cascade->unaccepted = "a descendant's generated column";
    if (event == EVENT_UPDATE && update_moves_rows(table, column)) {
        const struct foreign_key *key = move_meets_new_key(table);
        cascade->unaccepted = key ? key->name : cascade->unaccepted;
        follow(cascade, table, EVENT_DELETE, column, false, false);
    }
    if (is_move && move_tied_by(catalog, table))
        cascade->unaccepted = "a key on a concealed column";
    for (const struct relation *whole = table; whole; whole = partition_parent(whole)) {
        if (is_move && !move_counts_as_delete(catalog, whole))
            break;
        for (size_t i = 0; i < whole->referencing_keys.count; i++) {
            const struct foreign_key *key = whole->referencing_keys.items[i];
            if (!acts(key, event, column))
                continue;
            if (key_action_hazard(key, event))
                cascade->unaccepted = key->name;
            bool deletes = event == EVENT_DELETE && key->on_delete == 'c';
            for (size_t n = 0; n < key->column_count; n++)
                follow(cascade, key->child, deletes ? EVENT_DELETE : EVENT_UPDATE,
                       deletes ? NULL : key->columns[n], true, false);
        }
    }
    for (size_t i = 0; (with_heirs || table->kind == 'p') && i < table->children.count; i++)
        follow(cascade, table->children.items[i], event, column, false, with_heirs);
}

void effects_confirm(const struct scan *target, enum write_event event, const struct column *column)
{
    struct cascade cascade = {.verifier = target->scope->verifier};
    follow(&cascade, target->relation, event, column, true, node_number(target->rte, F_inh));
    map_free(&cascade.seen, NULL);
    cascade.verifier->verdict.runs_code |= cascade.shows_row || cascade.calls_functions;
    if (target->relation->forbidden_writes & event)
        reject(cascade.verifier, "%s takes no such write", scan_name(target));
    if (cascade.unaccepted)
        reject(cascade.verifier, "writing %s sets off %s, which the policy does not accept",
               scan_name(target), cascade.unaccepted);
}

bool effects_show_row(struct verifier *verifier, const struct relation *table,
                      enum write_event event, const struct column *column)
{
    struct cascade cascade = {.verifier = verifier};
    follow(&cascade, table, event, column, true, true);
    map_free(&cascade.seen, NULL);
    return cascade.shows_row;
}
