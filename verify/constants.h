/*
 * The only way to a constant's value. A verdict is used again for texts that differ in their
 * literals, so those have no value here. Otherwise the verdict on
 *
 *     SELECT FROM people WHERE tenant_id = 7 AND email LIKE 'a%'
 *
 * would serve for 'a\', which fails on a hidden row that starts with an a.
 */
#pragma once

#include "verify/verifier.h"

/* The constant that an expression is, unless it is null; or NULL. */
struct node *constant_in(struct node *node);
bool constant_is_null(const struct node *node);

/* These take any node, and fail on what is not a constant of the type with a value to read. */
const struct node *constant_datum(const struct verifier *verifier, const struct node *node);
MUST_CHECK bool constant_integer(const struct verifier *verifier, const struct node *node,
                                 int64_t *value);
const char *constant_text(const struct verifier *verifier, const struct node *node);
bool constant_is_tenant(const struct verifier *verifier, const struct node *node);
/* Whether a LIMIT or OFFSET is null or not negative, whatever its digits are. */
bool constant_is_count(const struct verifier *verifier, const struct node *node);

/* The client's literals that became no constant, and so may have changed something else. */
uint64_t constants_missing_literals(const struct verifier *verifier, const struct node *root);

/* Whether two expressions must give the same. Unless it is NULL, `same_column` judges columns. */
struct likeness {
    const struct verifier *verifier;
    bool (*same_column)(struct likeness *likeness, const struct node *left,
                        const struct node *right);
    void *context;
    bool in_one_text; /* though there is a `same_column`, the right one is not from the catalogs */
};
bool nodes_are_alike(struct likeness *likeness, const struct node *left, const struct node *right);
