/* Recognises the conditions that hold only for rows that the tenant may see. */
#pragma once

#include "verify/scope.h"

/* The scan whose ownership predicate this condition is, or NULL. */
struct scan *filter_subject(struct scope *scope, struct node *condition);
/* Whether such a condition is sure to be tested at that scan. */
bool filter_stays_on_scan(const struct scan *scan, const struct node *condition);
/* The scans whose rows, where the test of a CASE holds, are visible or made up by an outer join. */
const struct scans *filter_guarded_scans(struct scope *scope, struct node *test);

/* Whether it is one of the tenants, or null. */
bool filter_is_tenant(const struct verifier *verifier, struct node *node);
/* Whether it is the constraint's `parent = child` for one column; then gives the two sides. */
bool filter_compares_key(const struct verifier *verifier, struct node *condition,
                         const struct foreign_key *key, size_t position, struct node *sides[2]);
