#include "verify/verify.h"

#include "verify/code.h"
#include "verify/constants.h"
#include "verify/statement_flags.h"
#include "verify/walk.h"

enum {
    OLDEST_SERVER = 13,
    NEWEST_SERVER = 18,
};

/* A query in a place that the walk does not know of would have its tables go unchecked. */
static void confirm_all_walked(struct verifier *verifier, const struct node *node)
{
    if (node && (node->marks & MARK_COPY))
        return;
    if (node_is(node, T_QUERY) && !(node->marks & MARK_WALKED))
        reject(verifier, "a subquery is in an unknown place");
    FOR_EACH(child, node)
        confirm_all_walked(verifier, child);
}

struct verdict verify_tree(const struct verify_request *request, const char *tree, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    struct verifier verifier = {request, request->ruleset->catalog, &arena,
                                .verdict.is_confirmed = true};
    int version = verifier.catalog->server_version / 10000;
    const char *problem;
    struct node *query = tree_read(&arena, tree, length, &problem);
    if (version < OLDEST_SERVER || version > NEWEST_SERVER)
        reject(&verifier, "the trees of PostgreSQL %d are not known", version);
    else if (!query)
        reject(&verifier, "the server's tree cannot be read: %s", problem);
    walk_query(&verifier, NULL, query);
    confirm_all_walked(&verifier, query);
    code_confirm(&verifier, query);
    verifier.verdict.fixed_literals = constants_missing_literals(&verifier, query);
    if (!is_rejected(&verifier))
        verifier.verdict.flags = statement_flags_of(&verifier, query);
    return verifier.verdict;
}
