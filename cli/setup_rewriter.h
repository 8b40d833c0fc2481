/* Gives `init` and `check` the confined rewriter. */
#pragma once

#include "setup/rewriter.h"

MUST_CHECK bool setup_rewriter_open(const char *upstream, const struct policy *policy,
                                    struct setup_rewriter *rewriter, struct error *error);
/* It may be zeroed. */
void setup_rewriter_close(struct setup_rewriter *rewriter);
