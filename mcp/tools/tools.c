#include "mcp/tools/tools.h"

#include <assert.h>
#include <string.h>

#include "mcp/tools/catalog.h"
#include "mcp/tools/query.h"
#include "mcp/tools/run_code.h"

extern const char mcp_tools_json[];

enum tool {
    LIST_TABLES,
    DESCRIBE_TABLE,
    QUERY,
    RUN_CODE,
};

/* In the order of tools.json. Each returns false for a tool error. */
static bool (*const handlers[])(struct call *call, const json_t *arguments,
                                struct tool_result *result) = {
    [LIST_TABLES] = catalog_list_tables,
    [DESCRIBE_TABLE] = catalog_describe_table,
    [QUERY] = query_run,
    [RUN_CODE] = run_code,
};

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static json_t *properties_of(const json_t *tool)
{
    return json_object_get(json_object_get(tool, "inputSchema"), "properties");
}

static void annotate(json_t *tool, bool changes, bool reaches_out, const char *remark)
{
    json_object_set_new(tool, "annotations",
                        json_pack("{sb sb sb sb}", "readOnlyHint", !changes, "destructiveHint",
                                  changes, "idempotentHint", !changes, "openWorldHint",
                                  reaches_out));
    json_object_set_new(tool, "description",
                        json_sprintf("%s%s", text_at(tool, "description"), remark));
}

json_t *tools_for(const struct call *call)
{
    const struct mcp_options *options = call->server->options;
    json_t *tools = json_loads(mcp_tools_json, 0, NULL);
    assert(json_array_size(tools) == COUNT_OF(handlers));
    bool writes = call->rights.may_write;
    annotate(json_array_get(tools, LIST_TABLES), false, false, "");
    annotate(json_array_get(tools, DESCRIBE_TABLE), false, false, "");
    annotate(json_array_get(tools, QUERY), writes, false,
             writes ? " INSERT, UPDATE, DELETE and MERGE commit at once; join steps that must "
                      "succeed together in one WITH statement."
                    : " The database is read-only.");

    json_t *run = json_array_get(tools, RUN_CODE);
    AUTO_FREE char *remark = xasprintf(
        " It can %s the database, and reaches %s. %s A run lasts at most %g s.",
        writes ? "read and change" : "only read",
        options->runs_reach_apis ? "only the APIs that your organisation is allowed" : "no network",
        options->runs_keep_files ? "Only files in /storage or a shared folder outlast it."
                                 : "No file outlasts it.",
        (double)options->sandbox->limits[LIMIT_TIMEOUT] / 1000);
    annotate(run, writes || options->runs_reach_apis || options->runs_keep_files,
             options->runs_reach_apis, remark);
    json_object_set_new(json_object_get(properties_of(run), "language"), "enum",
                        run_code_name_languages(call->server->languages));
    /* A sandbox has exactly one tenant. */
    if (!call->server->languages || call->rights.has_several)
        json_array_remove(tools, RUN_CODE);
    return tools;
}

/* tools.json uses no other types, and no integer in it may be negative. */
static bool has_type(const json_t *value, const char *type)
{
    if (strcmp(type, "integer") == 0)
        return json_is_integer(value) && json_integer_value(value) >= 0;
    return strcmp(type, "array") == 0 ? json_is_array(value) : json_is_string(value);
}

static bool refuse_argument(const json_t *tool, const char *name, struct tool_result *result)
{
    tool_fail(result, "There is no argument \"%.100s\". This tool takes:", name);
    const char *known;
    const json_t *schema;
    json_object_foreach(properties_of(tool), known, schema) tool_fail(result, " %s", known);
    return false;
}

/* Null counts as left out, since some clients send every optional argument. */
static bool check_arguments(const json_t *tool, json_t *arguments, struct tool_result *result)
{
    const char *name;
    const json_t *value;
    json_object_foreach(arguments, name, value)
    {
        const char *type = text_at(json_object_get(properties_of(tool), name), "type");
        if (!type)
            return refuse_argument(tool, name, result);
        if (!json_is_null(value) && !has_type(value, type))
            return tool_fail(result, "The argument \"%s\" must be a JSON %s%s.", name, type,
                             strcmp(type, "integer") == 0 ? ", 0 or more" : "");
    }
    const json_t *required = json_object_get(json_object_get(tool, "inputSchema"), "required");
    for (size_t i = 0; i < json_array_size(required); i++) {
        name = json_string_value(json_array_get(required, i));
        value = json_object_get(arguments, name);
        if (!value || json_is_null(value))
            return tool_fail(result, "The argument \"%s\" is required.", name);
    }
    return true;
}

bool tools_call(struct call *call, const char *name, json_t *arguments, struct tool_result *result)
{
    json_auto_t *tools = tools_for(call);
    for (size_t i = 0; i < COUNT_OF(handlers) && i < json_array_size(tools); i++) {
        const json_t *tool = json_array_get(tools, i);
        if (strcmp(name, text_at(tool, "name")) != 0)
            continue;
        result->is_error =
            !check_arguments(tool, arguments, result) || !handlers[i](call, arguments, result);
        return true;
    }
    return false;
}
