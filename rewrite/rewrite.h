/*
 * SQL to a plan. This runs the parser, which hostile text can crash or stall, so it belongs in a
 * confined process, on a stack of at least REWRITE_STACK_BYTES. It does no I/O.
 */
#pragma once

#include "plan/template.h"
#include "policy/ruleset.h"

enum {
    REWRITE_STACK_BYTES = 256 * 1024 * 1024
};

struct rewriter;

/* The ruleset must outlive it. */
NEVER_NULL struct rewriter *rewriter_new(const struct ruleset *ruleset);
void rewriter_free(struct rewriter *rewriter);

NEVER_NULL struct template *rewriter_rewrite(struct rewriter *rewriter,
                                             const struct rewrite_request *request);
