/*
 * How a client learns what its credential proved. The proxy tells one that logs in under this
 * application_name, in ParameterStatus messages. So the proxy alone ever judges a credential.
 */
#pragma once

#define CLAIM_REPORT_APPLICATION "rowfence-mcp"

#define CLAIM_REPORT_TENANT "rowfence.tenant"   /* the first */
#define CLAIM_REPORT_SEVERAL "rowfence.several" /* "on" when there are more tenants, or "off" */
#define CLAIM_REPORT_WRITE "rowfence.write"     /* "on" or "off" */
/* The named claims, numbered from 0. */
#define CLAIM_REPORT_NAME "rowfence.claim_name.%zu"
#define CLAIM_REPORT_VALUE "rowfence.claim_value.%zu"
