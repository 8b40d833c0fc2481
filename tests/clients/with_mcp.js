// node with_mcp.js SDK (URL BEARER | COMMAND...): uses each tool through an official MCP client.
const [sdk, ...target] = process.argv.slice(2);
const me = { name: "rowfence-tests", version: "1" };

const { Client, StreamableHTTPClientTransport, StdioClientTransport } = sdk === "v1"
  ? { ...await import("@modelcontextprotocol/sdk/client/index.js"),
      ...await import("@modelcontextprotocol/sdk/client/streamableHttp.js"),
      ...await import("@modelcontextprotocol/sdk/client/stdio.js") }
  : { ...await import("@modelcontextprotocol/client"),
      ...await import("@modelcontextprotocol/client/stdio") };

const client = new Client(me, sdk === "v1" ? {} : { versionNegotiation: { mode: { pin: sdk } } });
const errors = [];
client.onerror = (error) => errors.push(String(error));
await client.connect(target[0].startsWith("http:")
  ? new StreamableHTTPClientTransport(new URL(target[0]),
    { requestInit: { headers: { Authorization: `Bearer ${target[1]}` } } })
  : new StdioClientTransport({ command: target[0], args: target.slice(1), env: process.env }));

function call(name, args, options) {
  const params = { name, arguments: args };
  return sdk === "v1" ? client.callTool(params, undefined, options) : client.callTool(params, options);
}

// Once it has listed the tools, the client holds each result against its output schema.
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const cancelled = await call("query", { sql: "SELECT pg_sleep(100)" }, { timeout: 500 })
  .then(() => false, () => true);
const seen = {
  cancelled,
  tables: (await call("list_tables", {})).content[0].text,
  described: (await call("describe_table", { table: "customers" })).content[0].text,
  rows: (await call("query", { sql: "SELECT id FROM tenants WHERE id > $1", params: [0] }))
    .structuredContent.rows,
  cut: (await call("query", { sql: "SELECT generate_series(1, 5000)" })).structuredContent.truncated,
  refused: (await call("query", { sql: "DROP TABLE orders" })).isError,
  printed: tools.includes("run_code")
    ? (await call("run_code", { language: "shell", code: "echo 7; exit 3" })).structuredContent.stdout
    : null,
  errors,
};
console.log(JSON.stringify(seen));
await client.close();
