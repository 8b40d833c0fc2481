/*
 * The reviewed list of what is total and has no effect, whatever values it meets. Only these may
 * see a row before its filter does. Anything else is taken to fail, which costs speed and never
 * safety.
 *
 * "Fails only on absurd values" is failing: date_trunc() fails on the first day of 4714 BC, and
 * whoever stores that day can be asked about. An effect counts as a failure: in
 *
 *     SELECT FROM orders WHERE email >= 'm' AND random() IS NULL
 *
 * the generator would count the hidden rows that pass the first test.
 */
#pragma once

#include "rewrite/model/value.h"

/* Containment recurses as deep as its pattern is nested. */
#define JSON_PATTERN_DEPTH 200

/* Built in, or of an extension whose source was read. */
bool safety_is_reviewed(const struct operator_entry *entry);
bool safety_is_comparison(const char *operator_name);
/* Whether a built-in comparison, with its implicit casts, is safe on `side`'s values. */
bool safety_of_compared(struct analysis *analysis, const struct value *side,
                        const struct value *other);
/* A stored one, of which a comparison may be unable to make a copy in lower case. */
bool safety_is_long_citext(const struct analysis *analysis, const struct value *value);
/* Whether what meets `other` may go through a cast that fails, such as to a float. */
bool safety_may_narrow(const struct analysis *analysis, const struct value *other);
bool safety_of_cast(const struct catalog *catalog, const struct value *from, oid to);

/* IN casts its items to the type that they share with its left side, before it compares any. */
struct list_type {
    oid type; /* as type_in_common() gives it, leaving out the parameters */
    bool has_parameter;
};
struct list_type safety_list_type(struct analysis *analysis, const struct value *items,
                                  size_t count);
bool safety_of_listed(struct analysis *analysis, struct list_type list, const struct value *item,
                      const Node *node);

/* Whether it is a boolean without a cast of the database's own. */
bool safety_of_truth(const struct analysis *analysis, const struct value *value);
/* Whether these fit in one array or row, which can hold 1 GB. */
bool safety_of_packing(const struct analysis *analysis, const struct value *values, size_t count);

/* For built-ins that are known to be the ones called. An operator may mark its right operand. */
bool safety_of_operator(const struct text *text, const char *name, const struct value *left,
                        struct value *right, const Node *right_node, uint32_t *digits);
bool safety_of_function(const struct text *text, const char *name, const struct value *arguments,
                        Node *const *nodes, size_t count, struct value *result);
