/*
 * Guarantees that nothing which can fail becomes a key that an index may leave uncomputed. A plan
 * that intersects two indexes computes the second key only if the first found an entry, and the
 * planner makes keys of more than is written. Each of these gives an index on n the key 1/0:
 *
 *     WHERE email = 'guess' AND CASE WHEN true THEN n END = (SELECT 1/0)
 *     WHERE email = 'guess' AND m = (SELECT 1/0) AND m = n
 *
 * So whatever can fail beside a column needs a gate or a guard, unless the column is unique
 * or has no hidden rows, and is in no other equality. That it has no index would not do: one can be
 * made at any time.
 */
#pragma once

#include "verify/scope.h"

/* SKIPPABLE, EQUATES and CARRIED, for one comparison. */
unsigned index_keys_traits(const char *name, const struct effects operands[2]);
void index_keys_note_condition(struct scope *scope, struct node *condition,
                               const struct effects *effects, bool may_be_join);
/* The planner may merge `inner` into the query, or else move conditions into it. */
void index_keys_merge(struct scope *scope, const struct scope *inner, bool is_merged,
                      bool has_columns);
/* Call once the query has been walked. */
void index_keys_confirm(struct scope *scope);
