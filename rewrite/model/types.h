/* The families of built-in types, and the casts within one that cannot fail. */
#pragma once

#include "policy/catalog.h"

enum {
    INTEGER_DIGITS = 19
};

bool type_is_exact_number(oid type);
bool type_is_float(oid type);
bool type_is_string(oid type);
bool type_is_timestamp(oid type);

/* A bound on the digits of a value of this type, or 0. */
uint32_t type_digits(const struct catalog *catalog, oid type, int32_t typmod);
/* The type that two are brought to, or 0 when that is not known or the cast can fail. */
oid type_in_common(oid left, oid right);
