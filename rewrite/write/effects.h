/* What the server does by itself on a write: triggers, rules, functions, and keys' actions. */
#pragma once

#include "rewrite/model/write.h"

/*
 * Refuses a write that would run a rule, or a key's action that could reach another tenant, unless
 * the policy accepts it. Marks one that runs code as leaving state. An update names its column.
 */
void effects_check(const struct write *write, enum write_event event, const struct column *column);

/* Whether code could see this key's columns before the server has checked the key. */
bool effects_see_key(struct analysis *analysis, const struct relation *table,
                     const struct foreign_key *key);
