#include "mcp/tools/catalog.h"

#include "mcp/database.h"

extern const char mcp_list_tables_sql[];
extern const char mcp_find_table_sql[];
extern const char mcp_describe_table_sql[];

enum {
    PAGE_LINES = 500 /* the queries give one more, to show that a page follows */
};

/* A comment's line breaks would pass for further tables or columns. */
static void add_line(struct buf *text, const char *line)
{
    for (; *line; line++)
        buf_add_byte(text, (uint8_t)*line < ' ' ? ' ' : *line);
    buf_add_byte(text, '\n');
}

/* Adds the lines that a query gives, from the call's `offset` on. */
static bool add_page(struct call *call, const char *sql, const char *subject,
                     const json_t *arguments, struct tool_result *result)
{
    long long offset = json_integer_value(json_object_get(arguments, "offset"));
    const char *params[] = {subject, arena_printf(&call->arena, "%lld", offset)};
    AUTO_BUF struct buf failure = {0};
    AUTO_RESULT PGresult *lines = database_run(call, sql, COUNT_OF(params), params, &failure);
    if (!lines)
        return tool_fail(result, "%s", buf_text(&failure));

    struct buf *text = &result->text;
    int shown = 0;
    while (shown < PQntuples(lines) && shown < PAGE_LINES &&
           text->length + (size_t)PQgetlength(lines, shown, 0) < MCP_MAX_RESULT_BYTES)
        add_line(text, PQgetvalue(lines, shown++, 0));
    if (shown < PQntuples(lines))
        buf_printf(text, "There is more: call again with offset %lld.\n", offset + shown);
    if (!text->length)
        buf_add_text(text, "No table fits.\n");
    return true;
}

bool catalog_list_tables(struct call *call, const json_t *arguments, struct tool_result *result)
{
    const char *search = json_string_value(json_object_get(arguments, "search"));
    return add_page(call, mcp_list_tables_sql, search ? search : "", arguments, result);
}

bool catalog_describe_table(struct call *call, const json_t *arguments, struct tool_result *result)
{
    enum {
        OID,
        NAME,
        KIND
    };
    const char *table = json_string_value(json_object_get(arguments, "table"));
    AUTO_RESULT PGresult *found = database_run(call, mcp_find_table_sql, 1, &table, &result->text);
    if (!found)
        return false;
    if (PQntuples(found) == 0)
        return tool_fail(
            result, "There is no table %.200s. list_tables gives those that you can use.", table);
    if (PQntuples(found) > 1) {
        tool_fail(result, "That name fits several tables. Give one of these:\n");
        for (int i = 0; i < PQntuples(found); i++)
            add_line(&result->text, PQgetvalue(found, i, NAME));
        return false;
    }
    buf_printf(&result->text, "%s ", PQgetvalue(found, 0, KIND));
    add_line(&result->text, PQgetvalue(found, 0, NAME));
    return add_page(call, mcp_describe_table_sql, PQgetvalue(found, 0, OID), arguments, result);
}
