/* MCP's Streamable HTTP transport. Every answer is one JSON object, never an event stream. */
#pragma once

#include "mcp/calls.h"

/* Returns once `signals` is readable, and the calls that were then in progress have stopped. */
MUST_CHECK bool http_serve(struct calls *calls, int signals, struct error *error);
