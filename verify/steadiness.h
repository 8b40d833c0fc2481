/*
 * Guarantees that two copies of a subquery which is not UNSTEADY give the same value, or both fail.
 * Assumes that a stable function does so. One snapshot is not enough, since
 *
 *     SELECT id FROM events LIMIT 1
 *
 * starts, on a large table, wherever the last scan stopped. Parallel workers shuffle rows too.
 */
#pragma once

#include "verify/scope.h"
#include "verify/total.h"

/* The query takes the rows of this subquery, or may be joined to it. */
void steadiness_note_source(struct scope *scope, const struct scope *inner);
void steadiness_note_aggregate(struct scope *owner, const struct node *node,
                               const struct call *call);
/* Call once the query has been walked. */
void steadiness_settle(struct scope *scope);
