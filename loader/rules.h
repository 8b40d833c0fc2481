/* The rules as a rewriter process gets them: an encoded policy followed by a catalog snapshot. */
#pragma once

#include "common/buf.h"
#include "policy/ruleset.h"

void rules_encode_policy(struct buf *out, const struct policy *policy);
/* The bytes must outlive the ruleset. */
MUST_CHECK struct ruleset *rules_decode(const struct buf *rules, struct error *error);
/* Fails, naming them, when any rules do not fit the database. */
MUST_CHECK bool rules_fit(const struct ruleset *ruleset, struct error *error);
