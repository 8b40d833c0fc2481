/* What `rowfence prove` is asked to do. */
#pragma once

#include "common/claim_list.h"
#include "policy/policy.h"

struct prove_options {
    const struct policy *policy;
    const char *config_path;
    const char *state_dir;
    const char *tenant;
    struct claim_list claims;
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
