#include "verify/references.h"

static void find_references(struct scope *scope, const struct node *node, int nesting,
                            struct references *found)
{
    int64_t levels_up = node_is(node, T_VAR) ? node_number(node, F_varlevelsup) - nesting : -1;
    if (!levels_up)
        found->own =
            scans_add(scope->verifier->arena, found->own, scope_scan_of(scope, node, nesting));
    else if (levels_up > 0 && (!found->levels_up || levels_up < found->levels_up))
        found->levels_up = levels_up;
    found->has_cte |= node_is(node, T_RANGETBLENTRY) && node_number(node, F_rtekind) == RTE_CTE;
    FOR_EACH(child, node)
        find_references(scope, child, nesting + node_is(node, T_QUERY), found);
}

struct references references_of(struct scope *scope, const struct node *expression)
{
    struct references found = {0};
    find_references(scope, expression, 0, &found);
    return found;
}
