/* list_tables and describe_table. They ask the proxy, so they show just what its catalogs show. */
#pragma once

#include "mcp/call.h"
#include "mcp/tools/result.h"

MUST_CHECK bool catalog_list_tables(struct call *call, const json_t *arguments,
                                    struct tool_result *result);
MUST_CHECK bool catalog_describe_table(struct call *call, const json_t *arguments,
                                       struct tool_result *result);
