/*
 * The reviewed list of what cannot fail, whatever values it meets. Only these may see a row before
 * its filter does. Anything that is not here is taken to fail, which costs speed and never safety.
 */
#pragma once

#include "rewrite/sql/value.h"

/* A bound on the digits of a value of this type, or 0. */
uint32_t safety_digits(const struct catalog *catalog, oid type, int32_t typmod);
/* The type that two are brought to, or 0 when that is not known or the cast can fail. */
oid safety_common_type(oid left, oid right);

bool safety_is_comparison(const char *operator_name);
/* Whether a built-in comparison, with its implicit casts, is safe on `side`'s values. */
bool safety_of_compared(struct job *job, const struct value *side, const struct value *other);
/* Whether what meets `other` may be cast to a type too small for it: a float or an oid. */
bool safety_may_narrow(const struct job *job, const struct value *other);
bool safety_of_cast(const struct catalog *catalog, const struct value *from, oid to);

/* IN casts its items to the type that they share with its left side, before it compares any. */
struct list_type {
    oid type; /* as safety_common_type() gives it, leaving out the parameters */
    bool has_parameter;
};
struct list_type safety_list_type(struct job *job, const struct value *items, size_t count);
bool safety_of_listed(struct job *job, struct list_type list, const struct value *item,
                      const Node *node);

/* For built-ins that are known to be the ones called. Each may add to the `result`. */
bool safety_of_operator(struct job *job, const char *name, const struct value *left,
                        const struct value *right, const Node *right_node, struct value *result);
bool safety_of_function(struct job *job, const char *name, const struct value *arguments,
                        Node *const *nodes, size_t count, struct value *result);
