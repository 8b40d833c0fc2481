/*
 * An MCP server that is an ordinary client of the proxy.
 *
 * Guarantees that each call logs in to the proxy anew, with its caller's credential, and closes
 * that connection when it ends. So the proxy alone decides who may see what, and nothing passes
 * from one call to the next. Assumes that state_dir is private.
 *
 * Keeping a connection for each caller would save a login, but after
 *
 *     query: SELECT set_config('TimeZone', 'Asia/Tokyo', false)
 *
 * another conversation that holds the same token would be shown other times.
 *
 *   stdio.c, http/  the transports, on the main thread
 *   calls.c         a thread for each call
 *   protocol.c      JSON-RPC, and the revisions of MCP
 *   tools/          what a call can do
 *   database.c      a call's connection to the proxy, which proxy_link.c finds
 */
#pragma once

#include "mcp/options.h"

/* Serves until SIGINT, SIGTERM or the end of input. Call it while the process has one thread. */
MUST_CHECK bool mcp_serve(struct mcp_options *options, struct error *error);
