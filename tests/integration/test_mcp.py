"""`rowfence mcp` on standard input and output: the protocol, and the database's tools."""
import json
import re
from pathlib import Path

import pytest

from support import Rowfence, make_certificate, wait_until
from support.mcp import (META, STATELESS, Stdio, busy, cancellation, request, tool_call,
                         wait_for_no_sleep, wait_for_sleep)
from support.sandbox import NO_DATABASE, processes_naming


@pytest.fixture(scope="module")
def agent(module_proxy):
    return Stdio(module_proxy, "--tenant", 7)


@pytest.fixture
def writer(rowfence):
    return Stdio(rowfence, "--tenant", 7, "--write")


def test_each_revision_is_spoken(agent):
    for asked, given in [("2025-11-25", "2025-11-25"), ("2024-11-05", "2024-11-05"),
                         ("1999-01-01", "2025-11-25"), (STATELESS, "2025-11-25")]:
        result = agent.ask(request("initialize", protocolVersion=asked))["result"]
        assert (result["protocolVersion"], result["capabilities"]) == (given, {"tools": {}})
    assert agent.ask(request("ping"))["result"] == {}

    found = agent.ask(request("server/discover", _meta=META))["result"]
    assert found["supportedVersions"][:2] == [STATELESS, "2025-11-25"]
    tools = agent.ask(request("tools/list", _meta=META))["result"]
    assert (tools["resultType"], tools["cacheScope"]) == ("complete", "private")
    later = META | {"io.modelcontextprotocol/protocolVersion": "2999-01-01"}
    error = agent.ask(request("tools/list", _meta=later))["error"]
    assert (error["code"], error["data"]["supported"]) == (-32022, found["supportedVersions"])
    assert agent.ask(request("server/discover"))["error"]["code"] == -32602


@pytest.mark.parametrize("line, code, number", [
    (b"{", -32700, None),
    (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}', -32700, None),
    (b"[" * 100_000, -32700, None),
    (b'[{"jsonrpc":"2.0","id":1,"method":"ping"}]', -32600, None),
    (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600, None),
    (b'{"id":"a","method":"ping"}', -32600, "a"),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}', -32600, 1),
    (b'{"jsonrpc":"2.0","id":1,"method":"resources/list"}', -32601, 1),
    (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"drop"}}', -32602, 1),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":"\\u0000"}}', -32602, 1),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":99999999999999999999}}', -32602, 1),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":"%s"}}' % (b"x" * 3_000_000),
     -32600, None),
], ids=range(12))
def test_a_bad_message_gets_one_error_and_the_server_goes_on(agent, line, code, number):
    answer = agent.ask(line)
    assert (answer["error"]["code"], answer.get("id")) == (code, number)
    assert agent.ask(request("ping"))["result"] == {}


def test_a_file_of_requests_is_answered_in_full(module_proxy, tmp_path):
    calls = [tool_call("query", sql="SELECT $1::int", params=[n]) for n in range(70)]
    path = tmp_path / "requests"
    path.write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, calls))).encode())
    with path.open() as requests:
        lines = module_proxy.run("mcp", "--tenant", 7, stdin=requests, status=0).stdout.splitlines()
    got = {answer["id"]: answer["result"]["structuredContent"]["rows"]
           for answer in map(json.loads, lines)}
    assert got == {call["id"]: [[n]] for n, call in enumerate(calls)}


def test_wrong_arguments_are_tool_errors_that_say_what_is_right(agent):
    assert '"sql" is required' in agent.text("query", fails=True)
    assert "sql params" in agent.text("query", fails=True, query="SELECT 1")
    assert "JSON array" in agent.text("query", fails=True, sql="SELECT $1", params="a")
    assert "0 or more" in agent.text("list_tables", fails=True, offset=-1)
    assert agent.text("query", sql="SELECT 1", params=None)


def test_only_what_the_tenant_may_use_is_listed_and_described(agent):
    assert agent.text("list_tables").splitlines() == [
        '"Legacy Notes"', "countries", "country_revenue (view)", "customer_names (view)",
        "customers -- People who order", "events", "item_notes", "order_items",
        "order_totals (view)", "orders", "products", "ranked_orders (view)", "tenants"]
    assert agent.text("list_tables", search="SKU") == "products\n"
    missing = agent.text("describe_table", fails=True, table="nothing")
    for hidden in "api_keys", "internal.payroll", "all_names", "'; --\"":
        said = agent.text("describe_table", fails=True, table=hidden)
        assert said == missing.replace("nothing", hidden)


def test_a_description_has_what_a_statement_needs(agent):
    assert agent.text("describe_table", table="orders").splitlines() == [
        "TABLE orders",
        "id integer NOT NULL DEFAULT nextval('orders_id_seq'::regclass)",
        "tenant_id integer NOT NULL",
        "customer_id integer",
        "status order_status NOT NULL DEFAULT 'open'::order_status",
        "total numeric(12,2) NOT NULL DEFAULT 0",
        "placed_at timestamp with time zone NOT NULL DEFAULT "
        "'2026-06-01 00:00:00+00'::timestamp with time zone",
        "tags text[]",
        "meta jsonb",
        "PRIMARY KEY (id)",
        "FOREIGN KEY (customer_id) REFERENCES customers(id) ON DELETE CASCADE",
        "FOREIGN KEY (tenant_id) REFERENCES tenants(id)",
        "INDEX (customer_id)",
        "REFERENCED BY order_items (order_id)",
        "ENUM order_status: 'open', 'paid', 'shipped', 'cancelled'"]
    for name in '"Legacy Notes"', "Legacy Notes", 'public."Legacy Notes"', "legacy notes":
        assert agent.text("describe_table", table=name).startswith(
            'TABLE "Legacy Notes"\n"Id" integer NOT NULL\n')


def all_pages(agent, tool, **arguments):
    pages = [agent.text(tool, **arguments)]
    while more := re.search(r"call again with offset (\d+)\.\n\Z", pages[-1]):
        pages[-1] = pages[-1][:pages[-1].rindex("There is more")]
        pages.append(agent.text(tool, offset=int(more[1]), **arguments))
    assert len(pages) > 1 and max(map(len, pages)) < 50_000
    return "".join(pages)


def test_large_and_awkward_schemas(make_database, make_rowfence):
    labels = ", ".join(f"'label {n}'" for n in range(120))
    many = "".join(f"COMMENT ON COLUMN wide.c{n} IS '{'x' * 300}';" for n in range(300))
    many += "".join(f"CREATE TABLE t{n:03} (tenant_id int);" for n in range(520))
    database = make_database(f"""
        CREATE SCHEMA a; CREATE SCHEMA b; CREATE TYPE mood AS ENUM ({labels});
        CREATE DOMAIN moods AS mood[] CHECK (cardinality(VALUE) < 3);
        CREATE TYPE pair AS (x int, y text);
        CREATE TABLE a.twin (tenant_id int, felt moods, p pair, doc jsonb,
                             twice int GENERATED ALWAYS AS (length(doc ->> 'a') * 2) STORED);
        CREATE INDEX ON a.twin USING gin (doc); CREATE UNIQUE INDEX ON a.twin (twice);
        COMMENT ON COLUMN a.twin.doc IS E'one\\ntwo'; CREATE TABLE b.twin (tenant_id int);
        CREATE TABLE "Odd" (tenant_id int); CREATE TABLE "oDD" (tenant_id int);
        CREATE TABLE wide (tenant_id int, {", ".join(f"c{n} int" for n in range(300))});
        {many}""")
    policy = "schemas: [public, a, b]\ntenant_column: tenant_id"
    agent = Stdio(make_rowfence(database.url(), policy), "--tenant", 7)
    assert all_pages(agent, "list_tables").split() == [
        "twin", '"Odd"', '"oDD"', *(f"t{n:03}" for n in range(520)), "wide", "b.twin"]
    assert re.findall(r"^c(\d+) ", all_pages(agent, "describe_table", table="wide"), re.M) == [
        str(n) for n in range(300)]
    assert agent.text("describe_table", fails=True, table="odd").endswith('"Odd"\n"oDD"\n')
    assert agent.text("describe_table", table="b.twin") == "TABLE b.twin\ntenant_id integer\n"
    twin = agent.text("describe_table", table="twin")
    assert ", ".join(re.findall("ENUM mood: (.*)", twin)) == labels
    for line in ("doc jsonb -- one two", "INDEX gin (doc)", "UNIQUE INDEX (twice)",
                 "DOMAIN moods AS mood[] CHECK (cardinality(VALUE) < 3)",
                 "TYPE pair AS (x integer, y text)", "twice integer GENERATED ALWAYS AS length("):
        assert f"\n{line}" in twin


def test_rows_are_those_of_a_private_copy(agent, private):
    sql = "SELECT c.name, count(*) FROM customers c JOIN orders o ON o.customer_id = c.id" \
          " GROUP BY 1 ORDER BY 1"
    got = agent.query(sql)
    assert got["rows"] == [list(row) for row in private.execute(sql)] != []
    assert got["columns"] == [{"name": "name", "type": "text"}, {"name": "count", "type": "bigint"}]
    assert agent.query("SELECT 1 AS a, ARRAY[2] AS a WHERE false") == {
        "columns": [{"name": "a", "type": "integer"}, {"name": "a", "type": "integer[]"}],
        "rows": [], "row_count": 0, "command": "SELECT 0", "truncated": False}


def test_no_value_changes_on_the_way(agent):
    assert agent.rows("""SELECT 9007199254740991, 9007199254740993, -9223372036854775808, 1.10,
        0.1::float8, 1e300::float8, 'NaN'::float8, '-inf'::real, true, NULL, '{"a": 1.10}'::jsonb,
        E'é\\n"😀'""") == [[
        9007199254740991, "9007199254740993", "-9223372036854775808", "1.10", 0.1,
        1e300, "NaN", "-Infinity", True, None, '{"a": 1.10}', 'é\n"😀']]
    hostile = "'); DROP TABLE orders; -- \\\"{,}"
    assert agent.rows("SELECT $1::text, $2::numeric, $3::bigint, $4::bool, $5::int, $6::int",
                      hostile, 0.1, 2 ** 63 - 1, False, None, 3.0) == [
        [hostile, "0.1", str(2 ** 63 - 1), False, None, 3]]
    assert agent.rows("SELECT unnest($1::text[])", [hostile, None, "NULL", ""]) == [
        [hostile], [None], ["NULL"], [""]]
    assert agent.rows("SELECT $1::jsonb, $2::jsonb, $3::int[]", [0.1, "a"], {"a": {"b": [0.3]}},
                      [[1], [2]]) == [['[0.1, "a"]', '{"a": {"b": [0.3]}}', "{{1},{2}}"]]
    assert agent.rows("SELECT id FROM tenants WHERE id = ANY($1)", [7, 9]) == [[7]]


def peak_memory(process):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def test_a_large_result_is_cut_and_not_read_to_its_end(agent, module_shop):
    assert not agent.query("SELECT generate_series(1, 1000)")["truncated"]
    endless = agent.query("SELECT generate_series(1, 100000000000)")
    assert endless["rows"] == [[n] for n in range(1, 1001)]
    assert endless["truncated"] and "LIMIT" in endless["note"] and "command" not in endless
    wait_until(lambda: not busy(module_shop, "state = 'active' AND query LIKE '%generate_series%'"),
               "its end", timeout=10)

    wide = agent.query("SELECT repeat('x', 10000) FROM generate_series(1, 100)")
    assert (wide["row_count"], wide["truncated"]) == (4, True)
    before = peak_memory(agent.process)
    long = agent.query("SELECT repeat('x', 100000)")
    assert long["rows"] == [] and "left()" in long["note"]
    assert "select less" in agent.refusal("SELECT repeat('x', 60000000)")
    for size in 100_000, 20_000_000:
        said = agent.refusal(f"SELECT repeat('x', {size})::int")
        assert said.startswith("ERROR 22P02") and len(said) < 3000
    assert peak_memory(agent.process) - before < 30_000


def test_a_refusal_is_a_tool_error_with_its_remedy(agent):
    assert re.match(r"ERROR 25006: .*--write", agent.refusal("DELETE FROM orders"), re.S)
    assert re.match(r"ERROR 42501: .*WITH query", agent.refusal("DROP TABLE orders"), re.S)
    assert "list_tables" in agent.refusal("SELECT * FROM api_keys")
    assert "At character 8" in agent.refusal("SELECT nope FROM orders")
    assert "22012" in agent.refusal("SELECT 1 / (3 - n) FROM generate_series(1, 5) n")
    assert "one statement" in agent.refusal("SELECT 1; SELECT 2")
    assert "no statement" in agent.refusal("; -- nothing")
    assert agent.rows("; SELECT ';' AS begin; ; -- the end") == [[";"]]


def test_nothing_is_left_for_the_next_call(agent):
    for sql in "/* a */ BEGIN", "rollback", "SET TimeZone = 'Asia/Tokyo'", "COPY orders TO STDOUT":
        assert not agent.refusal(sql).startswith("ERROR")
    assert agent.rows("SELECT set_config('TimeZone', 'Asia/Tokyo', false)") == [["Asia/Tokyo"]]
    assert agent.rows("SHOW TimeZone") != [["Asia/Tokyo"]]


def test_a_write_is_made_whole_or_not_at_all(writer, shop):
    def count():
        return shop.value("SELECT count(*) FROM events WHERE kind = 'new' AND tenant_id = 7")
    insert = "INSERT INTO events (at, kind) SELECT '2026-01-02', $1 FROM generate_series(1, 3000)"
    done = writer.query(insert + " RETURNING kind", "new")
    assert (done["command"], done["row_count"], count()) == ("INSERT 0 3000", 1000, 3000)
    assert "was committed" in done["note"]
    writer.query(f"WITH made AS ({insert} RETURNING kind) SELECT * FROM made", "new")
    assert count() == 6000
    assert "54000" in writer.refusal(
        "WITH gone AS (DELETE FROM events RETURNING 1) SELECT repeat('x', 30000000)")
    assert "42501" in writer.refusal("UPDATE events SET tenant_id = 9")
    assert "changed nothing" in writer.query("SELECT generate_series(1, 100000000000)")["note"]
    assert count() == 6000


def test_annotations_follow_the_rights(agent, writer):
    def changing(client):
        return {name for name, tool in client.listed().items() if name != "run_code" and (
            tool["annotations"]["destructiveHint"] or not tool["annotations"]["readOnlyHint"])}
    assert (changing(agent), changing(writer)) == (set(), {"query"})


def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(writer, shop):
    slow = tool_call("query", sql="UPDATE customers SET name = 'new' RETURNING pg_sleep(100)")
    writer.send(slow)
    wait_for_sleep(shop)
    assert writer.rows("SELECT 1") == [[1]]
    writer.send(cancellation(slow))
    wait_for_no_sleep(shop)
    assert writer.rows("SELECT count(*) FROM customers WHERE name = 'new'") == [[0]]


def test_a_call_has_a_time_limit(module_proxy):
    agent = Stdio(module_proxy, "--tenant", 7, "--timeout", "500ms")
    assert "longer than its 0.5 s" in agent.refusal("SELECT pg_sleep(100)")


def test_the_proxys_time_limit_is_named(rowfence):
    rowfence.configure(limits={"statement_timeout": "300ms"})
    for rights in [], ["--write"]:
        assert "timeout" in Stdio(rowfence, "--tenant", 7, *rights).refusal("SELECT pg_sleep(100)")


def test_it_moves_between_a_private_proxy_and_serve(rowfence):
    # These describe the upstream server, so they must not steer the way to the proxy.
    agent = Stdio(rowfence, "--tenant", 7, env={"PGTZ": "Asia/Tokyo", "PGHOSTADDR": "127.0.0.1"})
    assert agent.rows("SELECT id FROM tenants") == [[7]]
    rowfence.configure(limits={"rows_returned": 1})
    rowfence.start()
    assert "rows_returned" in agent.refusal("SELECT generate_series(1, 2)")
    assert agent.rows("SHOW TimeZone") != [["Asia/Tokyo"]]
    rowfence.stop()
    assert agent.rows("SELECT id FROM tenants") == [[7]]
    agent.process.kill()
    wait_until(lambda: not processes_naming(rowfence.config), "the private proxy to end")


def test_it_reaches_a_remote_proxy(shop, make_rowfence, tmp_path):
    certificate, key = make_certificate(tmp_path)
    remote = make_rowfence(shop.url(), tls={"cert_file": str(certificate), "key_file": str(key)})
    remote.start()
    for authority, works in (certificate, True), (make_certificate(tmp_path, "other")[0], False):
        with Rowfence(NO_DATABASE, state_dir=str(remote.state_dir), sandbox={"remote_proxy": {
                "host": "127.0.0.1", "port": remote.port, "ca_file": str(authority)}}) as near:
            assert Stdio(near, "--tenant", 7).call("query", sql="SELECT 1")["isError"] != works


def test_it_outlasts_a_key_but_not_a_revocation(rowfence):
    agent = Stdio(rowfence, "--tenant", 7, "--subject", "ada")
    assert agent.rows("SELECT 41") == [[41]]
    rowfence.run("token", "--rotate-key", "--overlap", 0, status=0)
    assert agent.rows("SELECT 42") == [[42]]
    rowfence.run("revoke", "--tenant", 7, status=0)
    assert "revoked" in agent.refusal("SELECT 1")
    rowfence.run("token", "--rotate-key", "--overlap", 0, status=0)
    assert agent.refusal("SELECT 1")
    records = map(json.loads, rowfence.run("log", "--json", status=0).stdout.splitlines())
    assert [record["sub"] for record in records if record.get("sql") == "SELECT 42"] == ["ada"]


@pytest.mark.parametrize("arguments, said", [
    ([], "--tenant"), (["--tenant", 7, "--tenant", 9, "--write"], "read-only"),
    (["--tenant", 7, "--origin", "https://a.example"], "--listen"),
    (["--tenant", 7, "--timeout", "soon"], "--timeout"),
    (["--listen", "127.0.0.1:1", "--tenant", 7], "bearer"), (["--listen", "8080"], "HOST:PORT"),
    (["--listen", "127.0.0.1:1", "--origin", "*"], "scheme"),
])
def test_bad_usage_names_its_cause(module_proxy, arguments, said):
    assert said in module_proxy.run("mcp", *arguments, status=2).stderr
