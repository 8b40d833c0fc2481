/*
 * The built-in code that cannot fail and has no effect, whatever values it is given. Each entry's
 * source was read. Anything else is taken to fail.
 *
 * Failing only on absurd values is failing. A tenant can store the first day of 4714 BC, on which
 * date_trunc() fails, and another could then ask which rows hold it.
 */
#pragma once

#include "verify/scope.h"

struct call {
    struct scope *scope;
    oid collation;
    size_t count;
    unsigned cost;
    bool has_opaque_argument;
    /* The first two arguments. A node is NULL where the argument is one element of it. */
    struct node *nodes[2];
    struct effects arguments[2];
};

/* Each fills in what it knows of the result: its digits, and whether it is short. */
bool total_operator(struct call *call, const struct operator_entry *entry, struct effects *result);
bool total_function(const struct call *call, const struct function *function,
                    struct effects *result);

bool total_comparison(const struct catalog *catalog, oid type, bool has_collation);
/* A cast that goes by way of the value's text. */
bool total_output(const struct catalog *catalog, oid from, oid to);
/* Whether any number of these fit in one array or row. */
bool total_packing(const struct catalog *catalog, const struct effects *value);
uint32_t total_digits(const struct catalog *catalog, oid id, int32_t typmod);
