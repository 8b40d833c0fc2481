/* The rewriter that would serve a policy. It lies above this folder, so a command passes it in. */
#pragma once

#include "plan/template.h"
#include "policy/ruleset.h"

struct setup_rewriter {
    const struct ruleset *ruleset;
    struct template *(*rewrite)(void *context, const char *sql); /* for the caller to release */
    void *context;
};

/* For a policy that the command does not know yet. */
struct rewriter_source {
    bool (*open)(const char *upstream, const struct policy *policy, struct setup_rewriter *rewriter,
                 struct error *error);
    void (*close)(struct setup_rewriter *rewriter);
};

/* Why reading the view is refused, or NULL. */
const char *rewriter_refuses_view(const struct setup_rewriter *rewriter, struct arena *arena,
                                  const struct relation *view);
