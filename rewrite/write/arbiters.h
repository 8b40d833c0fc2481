/* The unique keys and exclusion constraints on which ON CONFLICT DO NOTHING would skip a row. */
#pragma once

#include "rewrite/text/analysis.h"

struct arbiter {
    const struct relation *table; /* the one that is written, or a partition of it */
    const struct unique_key *key;
    bool spans_tenants;
    bool is_foreseen; /* the values that it compares are known before the row is inserted */
};

struct arbiters {
    struct arbiter *items;
    size_t count;
    bool are_blind; /* another tenant's conflicting row cannot be looked up beforehand */
};

struct write;
/* None unless the write is a DO NOTHING, and one of its arbiters spans tenants. */
struct arbiters arbiters_of(const struct write *write);
