/* Decides whether the planner may place a condition where it likes. */
#pragma once

#include "verify/scope.h"

/*
 * A query's magnitude bounds the planner's estimate of its cost, as a power of ten. Past 308 that
 * is infinite, the cost for each row is then NaN, and a scan tests such a condition before any
 * other.
 */
enum {
    MAGNITUDE_OF_TABLE = 12,
    MAGNITUDE_OF_SERIES = 20,
    MAGNITUDE_OF_ANY_SET = 100, /* the planner's own cap on a number of rows */
    MOST_MAGNITUDE = 240, /* the rest is for the cost of one row, and the policy's subqueries */
};

/*
 * In a plan that nearly fills the server's stack, any step can fail. WITH queries that read each
 * other make one deeper than the server could parse. Each join, window and query counts as one.
 */
enum {
    MOST_DEPTH = 1000
};

enum placement {
    AT_ANY_SCAN,
    /* An EXISTS or IN in WHERE: a join, or else a test that is dearer than a plain filter. */
    AS_JOIN_OR_SUBPLAN,
    AFTER_SCANS, /* the condition of a full join, or an IN that is sure to become a join */
};

void conditions_confirm(struct scope *scope, const struct effects *condition,
                        enum placement placement);
/* What hidden rows may meet if they pass through joins before they are left out. */
void conditions_confirm_joins(const struct scope *scope);
/* Call once the query has been walked, and its filters are known. */
void conditions_confirm_costs(struct scope *scope);

/* What the planner's estimators would do with one comparison of two operands. */
unsigned conditions_estimate_traits(const struct catalog *catalog, const char *name, bool is_total,
                                    const struct effects operands[2]);
bool calls_built_in(const struct verifier *verifier, const struct node *node, const char *names);
/* Whether it always raises an error. */
bool is_failure(const struct verifier *verifier, const struct node *node);
