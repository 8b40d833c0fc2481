/* Recognises the conditions that hold only for rows that the tenant may see. */
#pragma once

#include "verify/scope.h"

/* The scan whose ownership predicate this condition is, or NULL. For one that is written or
 * locked, that is the write predicate. */
struct scan *filter_subject(struct scope *scope, struct node *condition);
/* One of `governed` that this condition joins to its parent, which has a filter; or NULL. */
struct scan *filter_joined_child(struct scope *scope, struct node *condition,
                                 const struct scans *governed);
/* Whether it is such a predicate but for `visible_when`, which the planner can make a join of. */
bool filter_tests_owner(struct scope *scope, struct node *condition);
/* Whether such a condition is sure to be tested at that scan. */
bool filter_stays_on_scan(const struct node *condition);
/* Whether such a condition is sure to be tested as it is written. */
bool filter_is_fixed(const struct node *condition);
/* Whether a query on one table, found in the snapshot, leaves out its shared rows. */
bool filter_finds_writable(struct scope *lookup);
/* The scans whose rows, where the test of a CASE holds, are visible or made up by an outer join. */
const struct scans *filter_guarded_scans(struct scope *scope, struct node *test);

/* Whether the node's operator compares one column of the key as the constraint does. */
bool filter_is_key_operator(const struct verifier *verifier, const struct node *node,
                            const struct foreign_key *key, size_t position);
/* Whether the entry is the table that the key points into, and none of its heirs. */
bool filter_scans_parent(const struct node *rte, const struct foreign_key *key);
struct node *without_implicit_casts(struct node *node);
