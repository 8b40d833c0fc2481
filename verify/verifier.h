/* What the parts of the verifier share. */
#pragma once

#include "verify/request.h"
#include "verify/tree.h"

struct verifier {
    const struct verify_request *request;
    const struct catalog *catalog;
    struct arena *arena;
    struct verdict verdict;
    const struct node *root;
    unsigned policy_depth; /* how many nodes with MARK_POLICY the walk is inside */
    bool relies_on_gate;
    bool reads_unordered_key; /* in a condition */
    LIST_OF(const struct relation *) written;
};

/* The first reason is kept. Returns false. */
PRINTF_LIKE(2, 3) bool reject(struct verifier *verifier, const char *format, ...);

/* For what a migration may have made since the snapshot was read. */
void reject_as_unknown(struct verifier *verifier, const char *what);

static inline bool is_rejected(const struct verifier *verifier)
{
    return !verifier->verdict.is_confirmed;
}
