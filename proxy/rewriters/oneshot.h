/* Rewriting for commands that run once: the same confined rewriter, behind calls that block. */
#pragma once

#include "proxy/rewriters/rewriter_pool.h"

struct oneshot;

/* Succeeds even when rules do not fit; the ruleset lists them. */
MUST_CHECK struct oneshot *oneshot_open(const char *upstream, const struct policy *policy,
                                        struct error *error);
void oneshot_close_at(struct oneshot **oneshot);
#define AUTO_ONESHOT CLEANUP(oneshot_close_at)

const struct ruleset *oneshot_ruleset(const struct oneshot *oneshot);
/* For the caller to release. */
NEVER_NULL struct template *oneshot_rewrite(struct oneshot *oneshot,
                                            const struct rewrite_request *request);
