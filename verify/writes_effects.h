/* What the server does by itself on a write: triggers, rules, and the actions of keys. */
#pragma once

#include "verify/scope.h"

/* Rejects what the policy has not accepted, and notes code that runs. An update names a column. */
void effects_confirm(const struct scan *target, enum write_event event,
                     const struct column *column);
/* Whether a trigger, a rule or a constraint's function would get the row, or one that follows. */
bool effects_show_row(struct verifier *verifier, const struct relation *table,
                      enum write_event event, const struct column *column);
/* The partitioned table that this one is a partition of, or NULL. */
const struct relation *partition_parent(const struct relation *table);
