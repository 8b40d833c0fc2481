/*
 * Runs statements as a tenant on the shared database and on a private copy of that tenant's data,
 * and compares. The copy is made from the policy and the catalogs by this module alone, so that a
 * mistake in the rewriter cannot repeat itself here.
 */
#pragma once

#include "common/error.h"
#include "prove/options.h"

/* Prints the report. Fails when no proof could be attempted; otherwise sets `passed`. */
MUST_CHECK bool prove(const struct prove_options *options, bool *passed, struct error *error);
