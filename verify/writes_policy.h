/* The checks of keys that the policy implies, and that the schema does not declare. */
#pragma once

#include "verify/writes_claims.h"

/* `EXISTS (SELECT FROM <copies> WHERE <shared_when> IS NOT TRUE AND <visible_when>)` */
bool claim_meets_conditions(const struct claim *claim, struct term test);
/*
 * `NOT EXISTS (SELECT FROM <holder> WHERE <it has the value>) AND ...` for each holder. These see
 * only a snapshot, and through row security, which is enough for a value that no client chooses.
 */
bool claim_is_unheld(const struct claim *claim, struct term test);
