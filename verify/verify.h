/*
 * The verifier judges what the server made of a rewritten query. It trusts the server's resolved
 * tree, the policy and the catalog snapshot, and nothing that the rewriter says.
 *
 * It confirms that
 *
 *   1. each relation is in reach, and each owned one is under its predicate (joins.c, filters.c);
 *   2. each function, operator, cast and type is allowed (code.c, objects.c);
 *   3. whatever can meet a hidden row is total and has no effect (conditions.c, total.c);
 *   4. whatever is written stays the tenant's (writes.c).
 */
#pragma once

#include "verify/request.h"

enum {
    VERIFY_STACK_BYTES = 64 * 1024 * 1024
};

/* `tree` is what the server printed for the query. Needs a stack of VERIFY_STACK_BYTES. */
MUST_CHECK struct verdict verify_tree(const struct verify_request *request, const char *tree,
                                      size_t length);
