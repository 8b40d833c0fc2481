/* Holds a policy against one server, and reports what the proxy cannot put right by itself. */
#pragma once

#include "setup/check/findings.h"
#include "setup/rewriter.h"

/* Changes nothing. Fails only when the server cannot be read. */
MUST_CHECK bool check_server(const char *upstream, const struct policy *policy,
                             const struct setup_rewriter *rewriter, int64_t pool_size,
                             struct findings *report, struct error *error);
