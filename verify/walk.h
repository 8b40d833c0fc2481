/* The walk over a query and its expressions, whose parts call each other. */
#pragma once

#include "verify/conditions.h"

/* query.c */
NEVER_NULL struct scope *walk_query(struct verifier *verifier, struct scope *parent,
                                    struct node *query);

/* range_table.c */
void walk_scan(struct scan *scan);
const struct scope *walk_cte(struct scope *owner, const struct node *cte, size_t index);
/* All that a query evaluates, or one of its columns, as the query around it sees them. */
struct effects walk_outer_effects(const struct scope *inner);
struct effects walk_outer_column(const struct scope *inner, size_t index, const struct scan *as);
/* Takes a subquery as a scan of the query around it, into which the planner may merge it. */
void walk_merge(struct scan *scan, const struct scope *inner);

/* joins.c */
/* The scans under one node of the join tree that can meet hidden rows. */
struct joined {
    const struct scans *all;
    const struct scans *governed; /* by a condition on that node */
};

struct joined walk_joins(struct scope *scope, struct node *node, const struct node *above);
void walk_conditions(struct scope *scope, struct node *clause, struct joined below,
                     enum placement placement);

/* expression.c */
struct effects walk_expression(struct scope *scope, struct node *node);
/* Adds its effects to `when`. */
void walk_into(struct scope *scope, struct effects *when, struct node *node);
