/*
 * The query tool.
 *
 * Guarantees that it holds one row, of at most MCP_LOGIN_MAX_BYTES, and a bounded answer, whatever
 * the size of the result, and that the answer says truly whether a write took place. Assumes that
 * the proxy refuses what may not run: the words that are looked for here only pick a message, or
 * how far to read.
 *
 * Hanging up at the last row that fits is right for a SELECT. But after
 *
 *     DELETE FROM orders RETURNING *
 *
 * nobody could tell whether the server had committed by then. So a writer's statement runs in a
 * transaction, and a write is read to its end before that is committed.
 */
#pragma once

#include "mcp/call.h"
#include "mcp/tools/result.h"

MUST_CHECK bool query_run(struct call *call, const json_t *arguments, struct tool_result *result);
