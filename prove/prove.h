/*
 * Runs statements as a tenant on the shared database and on a private copy of that tenant's data,
 * and compares. The copy is made from the policy and the catalogs by this module alone, so that a
 * mistake in the rewriter cannot repeat itself here.
 */
#pragma once

#include "common/error.h"
#include "policy/policy.h"

struct prove_options {
    const struct policy *policy;
    const char *config_path;
    const char *state_dir;
    const char *tenant;
    const char *source;  /* a connection that sees every tenant's rows */
    const char *against; /* NULL to test rowfence */
    const char *scratch; /* NULL to start a server */
    const char **files;  /* with none, probes are generated */
    size_t file_count;
    int64_t timeout_ms;
    bool strict;
    bool json;
    const char *junit_path;
};

/* Prints the report. Fails when no proof could be attempted; otherwise sets `passed`. */
MUST_CHECK bool prove(const struct prove_options *options, bool *passed, struct error *error);
