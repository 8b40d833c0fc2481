/* Statements that try every table, aimed at real rows of the tenant and of others. */
#pragma once

#include "prove/copy.h"

MUST_CHECK bool probes_generate(const struct copy *copy, struct script *script,
                                struct error *error);
