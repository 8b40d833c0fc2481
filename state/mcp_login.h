/*
 * What the proxy does for a client that logs in under this application_name. Any client may: it
 * learns only its own claims, and gets a lower limit.
 */
#pragma once

#define MCP_LOGIN_APPLICATION "rowfence-mcp"

/* Its bytes_returned, at most. libpq cannot be kept from taking in a whole row, of up to 1 GB. */
#define MCP_LOGIN_MAX_BYTES (16 * 1024 * 1024)

/* ParameterStatus messages say what its credential proved, so that only the proxy judges one. */
#define MCP_LOGIN_TENANT "rowfence.tenant"   /* the first */
#define MCP_LOGIN_SEVERAL "rowfence.several" /* "on" when there are more tenants, or "off" */
#define MCP_LOGIN_WRITE "rowfence.write"     /* "on" or "off" */
/* The named claims, numbered from 0. */
#define MCP_LOGIN_NAME "rowfence.claim_name.%zu"
#define MCP_LOGIN_VALUE "rowfence.claim_value.%zu"
