/*
 * The tenant's filter: a table's ownership predicate, in the names of one query.
 *
 * Guarantees that each name in it means the intended column. Assumes that analysis has resolved the
 * item as the server will. The stored names would not do: in
 *
 *     SELECT * FROM orders o (tenant_id, owner)
 *
 * `o.tenant_id` is the first column, whatever that holds.
 */
#pragma once

#include "policy/predicate.h"
#include "rewrite/model/scope.h"

unsigned filter_holdings(const struct analysis *analysis, const struct relation *relation);
/* Whether hidden rows that are sorted by their keys, all the way up, tell only of their number. */
bool filter_may_be_late(const struct ownership *ownership);
/* For the policy's SQL in this text. */
struct dialect filter_dialect(struct text *text);

/* For a table under an alias of our own, with its real column names. */
NEVER_NULL const char *filter_for_alias(struct text *text, const struct relation *relation,
                                        const char *alias);
/* The same, sure to be tested at the scan. For a table that is locked, the write predicate. */
NEVER_NULL const char *filter_on_scan_of_alias(struct text *text, const struct relation *relation,
                                               const char *alias, bool is_locked);
/* One of the policy's expressions, likewise. */
NEVER_NULL const char *
filter_expression(struct text *text, const struct policy_expression *expression, const char *alias);
/* What the row that a key points to must be. A shared parent would share its children too. */
NEVER_NULL const char *filter_for_parent(struct text *text, const struct relation *child,
                                         const struct foreign_key *key, const char *alias);
/* What the table's conditions ask of a new row, which has only the columns that they read. */
NEVER_NULL const char *filter_for_stored_row(struct text *text, const struct relation *relation,
                                             const char *alias);
/* The write predicate for an item that is written or locked, and else the read predicate. */
NEVER_NULL const char *filter_for_item(const struct item *item);
/* The same with the tenant in a subquery, whose value the planner does not see. */
NEVER_NULL const char *filter_with_unseen_tenant(const struct item *item);
/* The EXISTS in its filter, for the planner to make a join of; or NULL. */
const char *filter_joinable_part(const struct item *item);
/* That a `through` table's row belongs to the row of its `joined_parent`. */
NEVER_NULL const char *filter_by_joined_parent(const struct item *item);
/* How a condition at the item's level names it. */
NEVER_NULL const char *filter_item_name(const struct item *item);
/* The table that a foreign key points into, as FROM has to name it. */
NEVER_NULL const char *filter_parent_name(struct text *text, const struct foreign_key *key);

/* A column alias list can make the columns that a filter or a guard needs ambiguous. */
bool filter_can_name_columns(const struct item *item);
