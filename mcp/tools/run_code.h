/*
 * The run_code tool, which starts `rowfence run`.
 *
 * Guarantees that a run has the tenant, claims and right to write that the proxy found in the
 * caller's credential, and ends when that credential does. Assumes that the proxy closes a session
 * whose credential has expired or been revoked.
 *
 * Checking the credential only at the start is tempting, but a sandbox's connections need none. A
 * token with a second to live would buy a whole run, which `revoke --token` could not stop. So the
 * call's own session stays open beside the run, and the run ends with it.
 */
#pragma once

#include "mcp/call.h"
#include "mcp/tools/result.h"

/* A bit for each language that can be run here, or 0. It forks, so call it before any thread
 * starts. */
unsigned run_code_find_languages(const struct runner_options *sandbox);
MUST_CHECK json_t *run_code_name_languages(unsigned found);

MUST_CHECK bool run_code(struct call *call, const json_t *arguments, struct tool_result *result);
