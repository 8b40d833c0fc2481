/* A search for the nearest vectors: `ORDER BY embedding <=> $1 LIMIT 10`. */
#pragma once

#include "rewrite/model/scope.h"

struct nearest {
    const struct item *item; /* whose vectors are searched */
    size_t stored;           /* the operand that reads them */
    struct range distance;
    struct range operands[2];
    struct range limit;
    struct range offset; /* empty if there is none */
};
