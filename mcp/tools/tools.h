/* The tools. tools.json describes them, and arguments are checked against the same schemas. */
#pragma once

#include "mcp/call.h"
#include "mcp/tools/result.h"

/* The tools that the call's rights allow, annotated with what they can do under those rights. */
MUST_CHECK json_t *tools_for(const struct call *call);
/* False when the caller has no such tool. `arguments` may be NULL. */
MUST_CHECK bool tools_call(struct call *call, const char *name, json_t *arguments,
                           struct tool_result *result);
