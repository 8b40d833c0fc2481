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
    if (function->extension && strcmp(function->name, "set_limit") == 0)
        flags |= STATEMENT_CHANGES_SETTINGS;
    if (!node_is(call, T_FUNCEXPR) || node_number(call, F_funcformat))
        return flags;
    /* An overload that needs no cast would take the call over. */
    FOR_EACH(argument, node_field(call, F_args)) {
        if (node_number(argument, F_funcformat) == COERCE_IMPLICIT_CAST)
            flags |= STATEMENT_NEEDS_CURRENT_CODE;
    }
    return flags |
           (!function->extension && function->may_be_inlined ? STATEMENT_HIDES_DEFINITIONS : 0);
}

/* A cast that was created since would be used in the place of one by way of text. */
static bool is_open_to_new_cast(const struct node *cast)
{
    return node_number(cast, F_resulttype) >= FIRST_USER_OID ||
           node_number(node_field(cast, F_arg), F_vartype) >= FIRST_USER_OID;
}

static uint32_t of_node(struct verifier *verifier, const struct node *node)
{
    const struct catalog *catalog = verifier->catalog;
    const struct relation *relation;
    switch (node->tag) {
    case T_QUERY:
        return node_number(node, F_hasModifyingCTE) ? STATEMENT_WRITES_IN_WITH : 0;
    case T_RANGETBLENTRY:
        relation = catalog_relation_by_id(catalog, node_number(node, F_relid));
        return relation && relation->kind == 'v' && relation->access == ACCESS_SHARED
                   ? STATEMENT_HIDES_DEFINITIONS | STATEMENT_LEAVES_STATE
                   : 0;
    case T_TABLESAMPLECLAUSE:
        return node_field(node, F_repeatable) ? 0 : STATEMENT_SHUFFLES;
    case T_COERCEVIAIO:
        return is_open_to_new_cast(node) ? STATEMENT_NEEDS_CURRENT_CODE : 0;
    default:
        FOR_EACH(field, node->tag < T_LIST ? node : NULL) {
            if (node_is_field(field, F_funcid, F_opfuncid, F_aggfnoid, F_winfnoid))
                return of_call(verifier, node,
                               catalog_function_by_id(catalog, token_number(field)));
        }
        return 0;
    }
}

static uint32_t of_tree(struct verifier *verifier, const struct node *root)
{
    uint32_t flags = of_node(verifier, root);
    FOR_EACH(child, root)
        flags |= child->tag <= T_LIST && !(child->marks & MARK_COPY) ? of_tree(verifier, child) : 0;
    /* What the policy itself calls is in a plan only where the policy's own text is. */
    return root->marks & MARK_POLICY ? flags & ~(uint32_t)STATEMENT_HIDES_DEFINITIONS : flags;
}

uint32_t statement_flags_of(struct verifier *verifier, const struct node *query)
{
    return of_tree(verifier, query) | (verifier->verdict.writes ? STATEMENT_WRITES : 0) |
           (verifier->verdict.runs_code ? STATEMENT_LEAVES_STATE : 0) |
           (verifier->relies_on_gate ? STATEMENT_HAS_GATE : 0) |
           (verifier->reads_unordered_key ? STATEMENT_NO_INDEX_SCANS : 0);
}
