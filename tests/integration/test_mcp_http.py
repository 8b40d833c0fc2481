"""`rowfence mcp --listen`: who is served, and as whom."""
import json
import ssl
from select import select
from urllib.parse import urlsplit

import pytest

from support import free_port, make_certificate, wait_until
from support.issuer import Key
from support.mcp import (META, STATELESS, Http, answer_on, busy, cancellation, listen, request,
                         tool_call, wait_for_no_sleep, wait_for_sleep)

PING = request("ping")


@pytest.fixture(scope="module")
def port(module_proxy):
    return listen(module_proxy, "--host", "mcp.example", "--origin", "https://app.example")


@pytest.fixture(scope="module")
def seven(module_proxy, port):
    return Http(port, module_proxy.token(7))


def stateless(message):
    message["params"]["_meta"] = META
    headers = {"MCP-Protocol-Version": STATELESS, "Mcp-Method": message["method"]}
    if "name" in message["params"]:
        headers["Mcp-Name"] = message["params"]["name"]
    return message, headers


def test_each_bearer_is_its_own_tenant_with_its_own_rights(module_proxy, port, seven):
    nine = urlsplit(module_proxy.token(9, write=True))
    clients = [(seven, [[7]]), (Http(port, f"{nine.username}:{nine.password}"), [[9]]),
               (Http(port, module_proxy.token(7, 9)), [[7], [9]])]
    sent = [(client.send(tool_call("query", sql="SELECT id FROM tenants ORDER BY 1")), rows)
            for client, rows in clients * 8]
    for connection, rows in sent:
        assert answer_on(connection).body["result"]["structuredContent"]["rows"] == rows
    assert [client.listed()["query"]["annotations"]["readOnlyHint"] for client, _ in clients] == [
        True, False, True]
    assert "run_code" not in clients[2][0].listed()
    assert "25006" in seven.refusal("DELETE FROM orders")


def test_every_request_needs_a_whole_bearer(module_proxy, port, seven):
    url = urlsplit(seven.bearer)
    other = urlsplit(module_proxy.token(9))
    wrong = [None, "", "a.b.c", url.username, f"{url.username}:", f":{url.password}",
             f"{other.username}:{url.password}", f"postgresql://{url.username}@127.0.0.1", "x://[",
             "\xff:\xff", "\xff", "x" * 60_000, "x" * 60_000 + ":x"]
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    for bearer in wrong:
        for message in request("initialize", protocolVersion="2025-11-25"), notice, b"{":
            answer = Http(port, bearer).post(message)
            assert answer.status == 401, (bearer and bearer[:40], answer.body)
            assert answer.headers["WWW-Authenticate"].startswith("Bearer ")
    assert (seven.post(notice).status, seven.post(b"{").status) == (202, 400)
    logs = module_proxy.log + module_proxy.run("log", "--json", status=0).stdout
    assert url.password not in logs and url.username not in logs


def test_expiry_and_revocation_end_a_call_and_bar_the_next(rowfence, shop):
    port = listen(rowfence)
    brief = Http(port, rowfence.token(7, ttl="1s"))
    assert "expired" in json.dumps(brief.post(tool_call("query", sql="SELECT pg_sleep(20)")).body)
    assert brief.post(PING).status == 401
    wait_for_no_sleep(shop)

    seven, nine = Http(port, rowfence.token(7)), Http(port, rowfence.token(9))
    slow = seven.send(tool_call("query", sql="SELECT pg_sleep(20)"))
    wait_for_sleep(shop)
    rowfence.run("revoke", "--tenant", 7, status=0)
    assert "revoked" in answer_on(slow).body["result"]["content"][0]["text"]
    assert (seven.post(PING).status, nine.post(PING).status) == (401, 200)


def test_a_jwt_is_a_bearer(rowfence):
    key = Key()
    (rowfence.folder / "shop.pem").write_bytes(key.pem)
    rowfence.configure(issuers=[{"issuer": "shop", "audience": "rowfence", "key_file": "shop.pem"}])
    port = listen(rowfence)
    reader = Http(port, key.sign(tenant=9, jti="stolen"))
    assert reader.rows("SELECT id FROM tenants") == [[9]]
    assert "25006" in reader.refusal("DELETE FROM item_notes")
    assert Http(port, key.sign(write=True)).query("DELETE FROM item_notes")["command"] != "DELETE 0"
    rowfence.run("revoke", "--token", "stolen", status=0)
    for bearer in reader.bearer, Key().sign(), key.sign(exp=1), key.sign(aud="other"):
        assert Http(port, bearer).post(PING).status == 401
    assert "eyJ" not in rowfence.log + rowfence.run("log", "--json", status=0).stdout


def test_only_known_hosts_and_origins_are_served(port, seven):
    def status(**headers):
        return seven.post(PING, headers).status
    for host in f"localhost:{port}", f"[::1]:{port}", "MCP.example":
        assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 200
    for host in "evil.example", f"localhost.evil.example:{port}", "", "[", "[]":
        assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 403
    for origin in "null", "", "http://localhost:1", "https://app.example.evil.example":
        assert status(Origin=origin) == 403
    asked = Http(port).post(b"", {"Origin": "https://app.example"}, method="OPTIONS")
    assert asked.status == 204
    assert asked.headers["Access-Control-Allow-Origin"] == "https://app.example"


def test_what_is_no_mcp_request_is_turned_away(seven):
    assert [seven.post(b"", method=method).status for method in ("GET", "DELETE")] == [405, 405]
    assert seven.post(PING, path="/other").status == 404
    assert seven.post(PING, {"Content-Type": "text/plain"}).status == 415
    assert seven.post(PING, {"MCP-Protocol-Version": "1999-01-01"}).status == 400
    assert seven.post(request("ping", text="x" * 1_100_000)).status == 413
    assert seven.post(request("ping", text="x" * 1_000_000)).status == 200


def test_a_stateless_request_must_agree_with_its_headers(seven):
    message, headers = stateless(tool_call("query", sql="SELECT 1"))
    assert seven.post(message, headers).body["result"]["resultType"] == "complete"
    assert seven.post(message, headers | {"Mcp-Name": "=?base64?cXVlcnk=?="}).status == 200
    for name, other in zip(headers, ["2025-11-25", "tools/list", "list_tables"]):
        for changed in headers | {name: other}, {k: v for k, v in headers.items() if k != name}:
            answer = seven.post(message, changed)
            assert (answer.status, answer.body["error"]["code"]) == (400, -32020)
    assert seven.post(*stateless(request("ping"))).status == 404
    assert seven.post(request("nothing")).status == 200


def test_only_its_own_caller_can_cancel_a_call(module_proxy, module_shop, port, seven):
    started = seven.post(request("initialize", protocolVersion="2025-11-25"))
    session = {"Mcp-Session-Id": started.headers["Mcp-Session-Id"]}
    call = tool_call("query", sql="SELECT pg_sleep(100)")
    slow = seven.send(call, session)
    wait_for_sleep(module_shop)
    assert Http(port, module_proxy.token(9)).post(cancellation(call), session).status == 202
    assert seven.post(cancellation(call), {"Mcp-Session-Id": "another"}).status == 202
    assert seven.rows("SELECT 1 FROM pg_sleep(0.3)") and busy(module_shop)
    seven.post(cancellation(call), session)
    assert answer_on(slow).body == b""
    wait_for_no_sleep(module_shop)


def test_hanging_up_cancels_a_stateless_call(module_shop, seven):
    slow = seven.send(*stateless(tool_call("query", sql="SELECT pg_sleep(100)")))
    wait_for_sleep(module_shop)
    slow.close()
    wait_for_no_sleep(module_shop)
    assert seven.rows("SELECT 1") == [[1]]


def test_one_tenant_cannot_take_every_call_and_stopping_answers_all(rowfence):
    rowfence.configure(pool={"size": 4})
    port = listen(rowfence)
    server = rowfence.processes[-1]
    seven, nine = Http(port, rowfence.token(7)), Http(port, rowfence.token(9))
    calls = [seven.send(tool_call("query", sql="SELECT pg_sleep(100)")) for _ in range(64 + 1)]
    refused, = wait_until(lambda: [call for call in calls if select([call.sock], [], [], 0)[0]])
    calls.remove(refused)
    assert answer_on(refused).status == 429
    assert nine.rows("SELECT 1") == [[1]]
    server.terminate()
    assert all(answer_on(call).body["result"]["isError"] for call in calls)
    assert server.wait(20) == 0


def test_a_bearer_leaves_the_host_only_over_tls(rowfence, tmp_path):
    rowfence.configure(allow_plaintext=True)
    assert "needs TLS" in rowfence.run("mcp", "--listen", f"0.0.0.0:{free_port()}", status=2).stderr

    certificate, key = make_certificate(tmp_path, "mcp.example")
    rowfence.configure(tls={"cert_file": str(certificate), "key_file": str(key)})
    port = listen(rowfence)
    with pytest.raises(ConnectionError):
        Http(port, "none").post(PING)
    client = Http(port, rowfence.token(7), ssl.create_default_context(cafile=certificate))
    assert client.rows("SELECT id FROM tenants") == [[7]]
    assert [client.post(PING, {"Host": host}).status
            for host in ("mcp.example", "evil.example", ".example")] == [200, 403, 403]
