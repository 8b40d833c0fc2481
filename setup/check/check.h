/* Holds a policy against one server, and reports what the proxy cannot put right by itself. */
#pragma once

#include "common/error.h"
#include "plan/template.h"
#include "policy/policy.h"
#include "policy/ruleset.h"
#include "setup/check/findings.h"

/* The rewriter that would serve the server. `rewrite` gives a template for the caller to release.
 */
struct check_rewriter {
    const struct ruleset *ruleset;
    struct template *(*rewrite)(void *context, const char *sql);
    void *context;
};

/* Changes nothing. Fails only when the server cannot be read. */
MUST_CHECK bool check_server(const char *upstream, const struct policy *policy,
                             const struct check_rewriter *rewriter, int64_t pool_size,
                             struct findings *report, struct error *error);
