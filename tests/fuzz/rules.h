/* The rules of fixtures/, from the snapshot that scripts/fuzz stores beside the programs. */
#pragma once

#include "rewrite/rewrite.h"

NEVER_NULL const struct ruleset *fuzz_ruleset(void);
/* For the caller to release. It has been through the rewriters' encoding, as in the proxy. */
NEVER_NULL struct template *fuzz_plan(const struct rewrite_request *request);
