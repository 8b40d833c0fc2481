/* What the commands that take --subject and --claim share. */
#pragma once

#include "cli/arguments.h"
#include "common/claim_list.h"

struct claim_options {
    const char *subject;
    struct argument_list claims; /* each NAME=VALUE */
};

/* The list lasts as long as the arena. */
MUST_CHECK bool claim_options_read(const struct claim_options *options, struct arena *arena,
                                   struct claim_list *list, struct error *error);
