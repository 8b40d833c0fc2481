/* The two halves of ruleset_new(). */
#pragma once

#include "policy/ruleset.h"

PRINTF_LIKE(4, 5)
void ruleset_add_problem(struct ruleset *ruleset, const struct policy *policy, int line,
                         const char *format, ...);

/* `name` may be NULL. */
bool policy_lists(const struct policy_names *names, const char *name);

/* Fills in each relation's `access`, and who owns its rows. */
void rules_classify_relations(struct ruleset *ruleset, const struct policy *policy);
/* Fills in `allowed` for functions, operators, casts and types. Relations come first. */
void rules_classify_code(struct ruleset *ruleset, const struct policy *policy);
