/*
 * JSON-RPC, and MCP's methods. From revision 2026-07-28 on, each request names its revision.
 * Earlier ones begin with `initialize`, but nothing that this server does depends on what that
 * said, so it keeps no state for either kind.
 */
#pragma once

#include "mcp/call.h"

#define PROTOCOL_STATELESS_VERSION "2026-07-28"

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
    RPC_NOT_SERVED = 1, /* this server's own: the credential, a limit or the proxy is in the way */
};

/* Each of these that returns false has given the call its answer. */
MUST_CHECK bool protocol_read(struct call *call, const char *text, size_t length);
MUST_CHECK bool protocol_check_version(struct call *call, const char *version);
/* Checks what a stateless request must say about itself. */
MUST_CHECK bool protocol_check_meta(struct call *call);
PRINTF_LIKE(4, 5)
bool protocol_fail(struct call *call, enum call_status status, enum rpc_error code,
                   const char *format, ...);

/* The revision that a request names, or NULL. */
const char *protocol_version_of(const struct call *call);
/* The id of the request that this message cancels, or NULL. */
const json_t *protocol_cancelled_id(const struct call *call);
bool protocol_is_tool_call(const struct call *call);

/* The call's rights must be known, and for a tool call its connection open. */
void protocol_answer(struct call *call);
/* For a call that cannot be served. On standard output, a tool call gets a tool error. */
void protocol_refuse(struct call *call, enum call_status status, const char *reason);
