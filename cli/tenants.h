/* What the commands that take --tenant share. */
#pragma once

#include "cli/arguments.h"

/* Drops repeats, and fails unless at least one remains, each is valid, and a writer is alone. */
MUST_CHECK bool tenants_check(struct argument_list *tenants, bool may_write, struct error *error);
/* The server that holds them all, or NULL. */
MUST_CHECK const char *tenants_upstream(const struct argument_list *tenants,
                                        const struct config *config, struct error *error);
