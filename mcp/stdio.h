/* MCP on standard input and output: one message on each line. */
#pragma once

#include "mcp/calls.h"

/* Returns once `signals` is readable, or the input has ended and all of it is answered. */
MUST_CHECK bool stdio_serve(struct calls *calls, int signals, struct error *error);
