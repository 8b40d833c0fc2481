/* The configuration's `issuers`: whose JWTs are believed. */
#pragma once

#include "common/arena.h"

/* rowfence's name for a claim, and where an issuer's tokens have it. */
struct claim_mapping {
    const char *name;
    LIST_OF(const char *) path; /* a name for each level of nesting */
};

struct issuer_options {
    const char *name;
    LIST_OF(const char *) audiences;
    const char *key_file; /* exactly one of these two is set */
    const char *jwks_url;
    const char *ca_file; /* NULL for the system's authorities */
    LIST_OF(struct claim_mapping) mappings;
};
