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
/* Whether what is compared with `other` may be cast to a type too small for it: a float or an oid.
 */
bool safety_may_narrow(const struct job *job, const struct value *other);
bool safety_of_cast(const struct catalog *catalog, const struct value *from, oid to);

/* For built-ins that are known to be the ones called. Each may set the result's `digits`. */
bool safety_of_operator(struct job *job, const char *name, const struct value *left,
                        const struct value *right, const Node *right_node, struct value *result);
bool safety_of_function(struct job *job, const char *name, const struct value *arguments,
                        Node *const *nodes, size_t count, struct value *result);
