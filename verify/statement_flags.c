/*
 * The proxy logs a write before it is sent, and resets a connection on which code has run, by a
 * statement's flags. A rewriter that left one out would switch that off, so they are found again
 * here from the tree.
 */
#include "verify/statement_flags.h"

#include <string.h>
#include <strings.h>

#include "common/words.h"
#include "verify/constants.h"

static bool has_checks(const struct catalog *catalog, oid id)
{
    const struct type *type = id >= FIRST_USER_OID ? catalog_type_by_id(catalog, id) : NULL;
    const struct relation *fields = type ? catalog_relation_by_id(catalog, type->relation) : NULL;
    for (size_t i = 0; fields && i < fields->column_count; i++) {
        if (has_checks(catalog, fields->columns[i].type))
            return true;
    }
    return type && (type->check_function_count ||
                    has_checks(catalog, type->base ? type->base : type->element));
}

struct change {
    const struct relation *table;
    uintptr_t event;
};

static bool assigns(const struct node *targets, const struct foreign_key *key)
{
    FOR_EACH(target, targets) {
        for (size_t i = 0; i < key->column_count; i++) {
            if (node_number(target, "resno") == key->parent_columns[i]->number)
                return true;
        }
    }
    return !targets;
}

/* `targets` are the columns that an UPDATE sets, or NULL when it may be any. */
static bool runs_code(const struct catalog *catalog, struct map *seen, struct change change,
                      const struct node *targets)
{
    const struct relation *table = change.table;
    if (!table || map_put(seen, &change, sizeof change, seen))
        return false;
    bool moves_rows = change.event == EVENT_UPDATE && table->parents.count && !targets;
    bool runs =
        (table->trigger_events & (moves_rows ? ~0U : change.event)) ||
        (change.event != EVENT_DELETE && (table->calls_functions || table->checks_call_functions ||
                                          has_checks(catalog, table->row_type)));
    for (size_t i = 0; i < table->rules.count; i++)
        runs |= table->rules.items[i].event == change.event;
    for (size_t i = 0; i < table->children.count; i++)
        runs |=
            runs_code(catalog, seen, (struct change){table->children.items[i], change.event}, NULL);
    for (size_t i = 0; change.event != EVENT_INSERT && i < table->referencing_keys.count; i++) {
        const struct foreign_key *key = table->referencing_keys.items[i];
        bool deletes = change.event == EVENT_DELETE;
        int action = deletes ? key->on_delete : assigns(targets, key) ? key->on_update : 'a';
        struct change next = {key->child, deletes && action == 'c' ? EVENT_DELETE : EVENT_UPDATE};
        runs |= action != 'a' && action != 'r' && runs_code(catalog, seen, next, NULL);
    }
    return runs;
}

static uint32_t of_change(const struct catalog *catalog, const struct relation *table,
                          int64_t command, const struct node *targets)
{
    struct change change = {table, command == CMD_INSERT   ? EVENT_INSERT
                                   : command == CMD_UPDATE ? EVENT_UPDATE
                                                           : EVENT_DELETE};
    struct map seen = {0};
    bool runs = command >= CMD_UPDATE && command <= CMD_DELETE &&
                runs_code(catalog, &seen, change, targets);
    map_free(&seen, NULL);
    return runs ? STATEMENT_LEAVES_STATE : 0;
}

static uint32_t of_query(const struct catalog *catalog, const struct node *query)
{
    int64_t command = node_number(query, "commandType");
    uint32_t flags = node_number(query, "hasModifyingCTE") ? STATEMENT_WRITES_IN_WITH : 0;
    if (command == CMD_SELECT)
        return flags;
    const struct node *target =
        node_item(node_field(query, "rtable"), (size_t)node_number(query, "resultRelation") - 1);
    const struct relation *table = catalog_relation_by_id(catalog, node_number(target, "relid"));
    const struct node *upsert = node_field(node_field(query, "onConflict"), "onConflictSet");
    flags |= of_change(catalog, table, command, node_field(query, "targetList"));
    flags |= upsert ? of_change(catalog, table, CMD_UPDATE, upsert) : 0;
    FOR_EACH(action, node_field(query, "mergeActionList"))
        flags |= of_change(catalog, table, node_number(action, "commandType"),
                           node_field(action, "targetList"));
    return flags | STATEMENT_WRITES;
}

static uint32_t of_built_in(struct verifier *verifier, const struct node *call, const char *name)
{
    if (strcmp(name, "set_config") == 0) {
        const char *setting = constant_text(verifier, constant_in(node_argument(call, 0)));
        bool is_path = !setting || strcasecmp(setting, "search_path") == 0;
        return STATEMENT_CHANGES_SETTINGS | (is_path ? STATEMENT_MOVES_PATH : 0);
    }
    if (strstr(name, "advisory_lock") || words_contain("random random_normal", name))
        return STATEMENT_LEAVES_STATE;
    if (words_contain("array_sample array_shuffle", name))
        return STATEMENT_SHUFFLES;
    return words_contain("nextval setval", name) ? STATEMENT_WRITES : 0;
}

static uint32_t of_call(struct verifier *verifier, const struct node *call,
                        const struct function *function)
{
    if (!function || function->constructs_range)
        return 0;
    if (function->id < FIRST_USER_OID)
        return of_built_in(verifier, call, function->name);
    uint32_t flags =
        !function->extension || function->volatility == 'v' ? STATEMENT_LEAVES_STATE : 0;
    if (!node_is(call, T_FUNCEXPR) || node_number(call, "funcformat"))
        return flags;
    /* An overload that needs no cast would take the call over. */
    FOR_EACH(argument, node_field(call, "args")) {
        if (node_number(argument, "funcformat") == COERCE_IMPLICIT_CAST)
            flags |= STATEMENT_NEEDS_CURRENT_CODE;
    }
    return flags |
           (!function->extension && function->may_be_inlined ? STATEMENT_HIDES_DEFINITIONS : 0);
}

/* A cast that was created since would be used in the place of one by way of text. */
static bool is_open_to_new_cast(const struct node *cast)
{
    return node_number(cast, "resulttype") >= FIRST_USER_OID ||
           node_number(node_field(cast, "arg"), "vartype") >= FIRST_USER_OID;
}

static uint32_t of_node(struct verifier *verifier, const struct node *node)
{
    const struct catalog *catalog = verifier->catalog;
    const struct relation *relation;
    switch (node->tag) {
    case T_QUERY:
        return of_query(catalog, node);
    case T_RANGETBLENTRY:
        relation = catalog_relation_by_id(catalog, node_number(node, "relid"));
        return relation && relation->kind == 'v' && relation->access == ACCESS_SHARED
                   ? STATEMENT_HIDES_DEFINITIONS | STATEMENT_LEAVES_STATE
                   : 0;
    case T_TABLESAMPLECLAUSE:
        return node_field(node, "repeatable") ? 0 : STATEMENT_SHUFFLES;
    case T_COERCEVIAIO:
        return is_open_to_new_cast(node) ? STATEMENT_NEEDS_CURRENT_CODE : 0;
    default:
        FOR_EACH(field, node->tag < T_LIST ? node : NULL) {
            if (node_is_field(field, "funcid opfuncid aggfnoid winfnoid"))
                return of_call(verifier, node,
                               catalog_function_by_id(catalog, token_number(field)));
        }
        return 0;
    }
}

uint32_t statement_flags_of(struct verifier *verifier, const struct node *query)
{
    uint32_t flags = query ? of_node(verifier, query) : 0;
    FOR_EACH(child, query)
        flags |= child->tag <= T_LIST ? statement_flags_of(verifier, child) : 0;
    return flags;
}
