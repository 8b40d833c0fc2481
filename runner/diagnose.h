/* What on this host would keep a sandbox from starting, found by trying. */
#pragma once

#include "common/error.h"
#include "runner/options.h"

enum {
    DIAGNOSIS_MAX_FINDINGS = 8
};

struct host_finding {
    const char *rule;     /* a stable name, such as "sandbox-cgroup" */
    bool stops_runs;      /* otherwise runs start, with weaker limits */
    struct error problem; /* what is wrong */
    const char *remedy;   /* what to do about it */
};

struct diagnosis {
    struct host_finding findings[DIAGNOSIS_MAX_FINDINGS];
    size_t count; /* 0 when sandboxes start with every limit on */
};

/* Forks, so call it while the process has one thread. Leaves nothing behind. */
void runner_diagnose(const struct runner_options *options, struct diagnosis *diagnosis);
