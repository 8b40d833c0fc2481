"""The gateway's rules, byte by byte. test_gateway_sandbox.py has real clients in real sandboxes."""
import gzip
import http.client
import os
import shutil
import signal
import socket
import ssl
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from support import make_certificate, wait_until
from support.api import FILE, HOST, Api
from support.gateway import Answer, Run, records, start_gateway, write_secret

SECRET = "key/of+tenant=seven-4f9a"
OTHER_SECRET = "key-of-tenant-eight-77c1"


@pytest.fixture(scope="module")
def module_api(tmp_path_factory):
    with Api(tmp_path_factory.mktemp("api")) as server:
        yield server


@pytest.fixture
def api(module_api):
    module_api.received.clear()
    module_api.release.clear()
    yield module_api
    module_api.release.set()


@pytest.fixture
def dead_address(cleanup):
    """Bound, so that it is ours, but not listening."""
    unused = cleanup.enter_context(socket.socket())
    unused.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{unused.getsockname()[1]}"


class Scene:
    def __init__(self, rowfence, api, cleanup):
        self.rowfence, self.api, self.cleanup = rowfence, api, cleanup
        self.listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0), backlog=512))
        self.port = self.listener.getsockname()[1]
        self.gateway = self.current = None
        write_secret(rowfence, 7, SECRET)
        write_secret(rowfence, 8, OTHER_SECRET)

    def crm(self, **changes):
        settings = {"url": f"https://{HOST}:{self.port}", "tenants": [7, 8],
                    "secret": {"file": "secrets/{tenant}/crm"}} | self.api.settings | changes
        return {key: value for key, value in settings.items() if value is not None}

    def start(self, tenant=7, env=None, others=None, **changes):
        self.rowfence.configure(apis={"crm": self.crm(**changes)} | (others or {}))
        self.gateway = start_gateway(self.rowfence, env=env)
        return self.run(tenant)

    def run(self, tenant, name="gateway.sock"):
        """Runs take turns at the one listener."""
        if self.current:
            self.current.end()
        self.current = Run(self.rowfence, self.listener, tenant, name)
        self.cleanup.callback(self.current.runner.close)
        return self.current

    def secret_sent(self):
        [value] = self.api.received[-1].headers.get_all("Authorization")
        return value.removeprefix("Bearer ")

    def records(self, kind="api"):
        return records(self.rowfence, kind)


@pytest.fixture
def scene(make_rowfence, dead_address, api, cleanup):
    return Scene(make_rowfence(f"postgresql://app@{dead_address}/unused"), api, cleanup)


def test_each_tenant_gets_its_own_secret_in_place_of_what_it_sent(scene, api):
    forged = ["authorization: Bearer mine", "AUTHORIZATION: x", "Connection: Authorization"]
    assert scene.start().call(headers=forged).status == 200
    assert scene.secret_sent() == SECRET
    assert scene.run(8).call().status == 200
    assert scene.secret_sent() == OTHER_SECRET
    assert scene.run(9).call().refusal == (403, "tenant")
    assert len(api.received) == 2


def test_a_custom_header_is_replaced_under_every_spelling(scene, api):
    scene.start(header="X-Api-Key: key={secret}").call(headers=["x_api_key: a", "X-API-KEY: b"])
    assert [item for item in api.received[0].headers.items() if "key" in item[0].lower()] == [
        ("X-Api-Key", f"key={SECRET}")]


def test_requests_and_answers_pass_unchanged(scene, api):
    run = scene.start()
    body = bytes(range(256)) * 8192
    for method in ("POST", "PUT", "PATCH", "DELETE", "GET"):
        target = "/v1/a%2Fb/caf%C3%A9?q=a%20b&r[]=%2e./+"
        assert run.call(target, method, ["X-Empty:", "Accept: a/b"], body).body == body
        seen = api.received[-1]
        assert (seen.method, seen.target, seen.body) == (method, target, body)
        assert (seen.headers["X-Empty"], seen.headers.get_all("Accept")) == ("", ["a/b"])
        assert (seen.headers["Content-Type"], seen.headers["Host"]) == (None, f"{HOST}:{run.port}")
    assert run.call("/bytes?count=5", "HEAD").headers["Content-Length"] == "5"
    for code in (204, 304, 404, 500):
        answer = run.call(f"/status?code={code}")
        assert (answer.status, answer.headers["Rowfence-Rule"]) == (code, None)
    assert len({seen.client_port for seen in api.received}) == 1, "the connection was not reused"


def test_one_connection_carries_chunked_expecting_and_pipelined_requests(scene, api):
    run = scene.start()
    with run.connect() as connection:
        connection.sendall(run.head("/a", "POST", ["Transfer-Encoding: chunked",
                                                   "Expect: 100-continue"]))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"2\r\nab\r\n1;x=y\r\nc\r\n0\r\nAuthorization: late\r\n\r\n")
        assert Answer.read(connection).body == b"abc"
        connection.sendall(run.head("/b") + run.head("/c", headers=["Connection: close"]))
        assert connection.makefile("rb").read().count(b"HTTP/1.1 200") == 2
    assert [seen.target for seen in api.received] == ["/a", "/b", "/c"]


def test_plain_http_works_only_where_it_is_configured(scene, cleanup):
    plain = cleanup.enter_context(Api())
    run = scene.start(others={"old": {"url": f"http://old.example:{scene.port}", "tenants": "*",
                                      **plain.settings}})
    assert run.call(host="old.example", tls=False, headers=["Authorization: own"]).status == 200
    assert plain.received[0].headers["Authorization"] == "own"
    assert run.call(host="old.example").refusal == (403, "host")
    assert run.call(tls=False).refusal == (403, "host")


def test_an_api_may_be_named_by_its_address(scene):
    assert scene.start(url=f"https://127.0.0.1:{scene.port}").call(host="127.0.0.1").status == 200


def test_the_allowlist_applies_to_the_normalised_request(scene, api):
    run = scene.start(methods=["GET"], paths=["/v1/contacts", "POST /v1/notes/", "/own/{tenant}"])
    for target in ("/admin", "/v1/contactsX", "/v1/contacts/../../admin", "/own/8", "/own/70",
                   "/v1/contacts/%2e%2E/x", "/v1/contacts/..%2fx", "/v1/contacts/%252e%252e/x",
                   "/v1/contacts/..;/x", "/v1/contacts/..\\x", "//v1/contacts", "/own/7/../8",
                   "/admin?/v1/contacts", "/v1/contacts%2Fx", "/v1/contacts/%00"):
        assert run.call(target).refusal == (403, "path"), target
    for method in ("POST", "DELETE", "TRACE", "get"):
        assert run.call("/v1/contacts", method).refusal == (403, "method")
    assert run.call("/v1/notes/1").refusal == (403, "method")
    override = ["X-HTTP-Method-Override: GET", "x_http_method_override: DELETE"]
    assert run.call("/v1/contacts", headers=override).refusal == (403, "method")
    assert not api.received

    run.call("/admin/../v1/./%63ontacts/1", headers=["X-Original-URL: /admin", "Forwarded: host=a"])
    run.call("/v1/notes/", "POST", body=b"")
    run.call("/own/7/x")
    assert [seen.target for seen in api.received] == ["/v1/contacts/1", "/v1/notes/", "/own/7/x"]
    assert not {"X-Original-URL", "Forwarded"} & set(api.received[0].headers)


def test_the_host_header_cannot_redirect_a_call(scene, api):
    run = scene.start(others={"hr": scene.crm(url=f"https://hr.example:{scene.port}")})
    assert run.call(host="elsewhere.example").refusal == (403, "host")
    assert run.exchange(run.head(host="hr.example")).refusal == (403, "host")
    assert run.exchange(f"GET / HTTP/1.1\r\nHost: {HOST}:1\r\n\r\n".encode()).refusal[1] == "host"
    for head in (run.head(headers=["Host: hr.example"]), run.head(host=f"{HOST}@hr.example"),
                 run.head("https://hr.example/"), run.head("hr.example:443", "CONNECT")):
        assert run.exchange(head).refusal == (400, "request"), head
    assert not api.received
    assert run.exchange(run.head(host=HOST.upper() + ".")).status == 200


def test_a_malformed_request_costs_only_its_connection(scene, api):
    run = scene.start()
    hidden = run.head("/smuggled")
    for headers in (["Content-Length: 5", "Transfer-Encoding: chunked"],
                    ["Content-Length: 0", "Content-Length: 5"], ["Transfer-Encoding : chunked"]):
        with run.connect() as connection:
            connection.sendall(run.head("/a", "POST", headers) + b"0\r\n\r\n" + hidden)
            assert Answer.read(connection).refusal == (400, "request")
            assert connection.recv(1) == b""
    assert run.exchange(b"\x00\xff\r\n", tls=False).refusal == (400, "request")
    assert run.call(headers=["X: " + "y" * 70000]).refusal == (431, "header_size")
    with run.connect(tls=False) as connection:
        connection.sendall(b"\x16" + b"not a handshake")
    assert not api.received
    assert run.call().status == 200


def test_redirects_are_returned_and_not_followed(scene, api):
    answer = scene.start().call("/status?code=307")
    assert (answer.status, answer.headers["Location"]) == (307, f"https://{HOST}/v1/moved")
    assert len(api.received) == 1


def test_the_real_certificate_is_verified(scene, api, tmp_path):
    stranger, _ = make_certificate(tmp_path, HOST)
    misnamed = scene.crm(url=f"https://hr.example:{scene.port}")
    by_default = scene.crm(url=f"https://{HOST}:{scene.port}/system", ca_file=None)
    run = scene.start(ca_file=str(stranger), paths=["/v1"],
                      others={"hr": misnamed, "system": by_default})
    for answer in (run.call(), run.call(host="hr.example"), run.call("/system")):
        assert answer.refusal == (502, "upstream") and b"certificate" in answer.body
    assert not api.received
    assert "self-signed" in scene.records()[0]["reason"]


def test_only_sandboxes_trust_the_authority(scene):
    run = scene.start()
    assert (scene.rowfence.state_dir / "gateway-ca.key").stat().st_mode & 0o077 == 0
    assert "PRIVATE" not in (scene.rowfence.state_dir / "gateway-ca.pem").read_text()
    run.context = ssl.create_default_context()
    with pytest.raises(ssl.SSLCertVerificationError):
        run.connect()


def test_proxy_variables_do_not_divert_a_call(scene, dead_address):
    proxies = {name: f"http://{dead_address}" for name in ("https_proxy", "ALL_PROXY")}
    assert scene.start(env=proxies | {"no_proxy": "", "NO_PROXY": ""}).call().status == 200


def test_an_echoed_secret_reaches_neither_the_client_nor_the_log(scene, api):
    run = scene.start(log_bodies=True)
    for how in ("plain", "gzip", "deflate", "twice", "chunks", "stream"):
        answer = run.call(f"/echo?how={how}", headers=["Accept-Encoding: br, compress"])
        assert answer.body == b"before [redacted] after", how
        assert SECRET not in answer.reason + str(answer.headers)
        assert "Content-Encoding" not in answer.headers
    assert run.call("/echo").headers["X-Seen"] == "[redacted]"
    for how in ("unknown", "transfer"):
        answer = run.call(f"/echo?how={how}")
        assert answer.refusal == (502, "upstream") and SECRET.encode() not in answer.body

    encoded = run.call("/encoded").body
    assert encoded.count(b"[redacted]") == 3 and b"seven" not in encoded
    assert b64encode(f"Bearer {SECRET}".encode())[12:24] not in encoded
    run.call("/echo", headers=["Range: bytes=7-12"])
    assert "Range" not in api.received[-1].headers

    assert scene.records()[0]["response_body"] == "before [redacted] after"
    for path in [scene.rowfence.log_path, *scene.rowfence.state_dir.rglob("*")]:
        assert not path.is_file() or SECRET.encode() not in path.read_bytes(), path


def test_without_a_secret_a_range_is_the_apis_to_answer(scene):
    run = scene.start(secret=None, max_response="1KB")
    part = run.call("/file", headers=["Range: bytes=100-199", "Accept-Encoding: gzip"])
    assert (part.status, part.body, part.headers["Content-Encoding"]) == (206, FILE[100:200], None)
    assert part.headers["Content-Range"] == f"bytes 100-199/{len(FILE)}"
    part = run.call("/file?stored=1", headers=["Range: bytes=20-39"])
    assert (part.status, part.headers["Content-Encoding"]) == (206, "gzip")
    assert part.body == gzip.compress(FILE, mtime=0)[20:40]


def test_with_a_secret_a_range_is_cut_from_the_scrubbed_answer(scene, api):
    run = scene.start()
    whole = FILE + b"[redacted]"
    size = len(whole)

    def get(*headers, method="GET"):
        answer = run.call("/file", method, headers)
        return answer.status, answer.headers["Content-Range"], answer.body

    for asked, first, last in [("100-199", 100, 199), ("0-0", 0, 0), ("7-", 7, size - 1),
                               ("-4", size - 4, size - 1), ("-99999", 0, size - 1),
                               ("5-" + "9" * 30, 5, size - 1),
                               (f"{size - 10}-{size - 7}", size - 10, size - 7)]:
        assert get(f"Range: bytes={asked}") == (
            206, f"bytes {first}-{last}/{size}", whole[first:last + 1])
    assert get("x-ms-range: bytes=1-2") == get("Range: BYTES=1-2", 'If-Range: "1"') == (
        206, f"bytes 1-2/{size}", whole[1:3])
    for asked in (f"{size}-", "-0", "9" * 30 + "-"):
        assert get(f"Range: bytes={asked}") == (416, f"bytes */{size}", b"")
    for asked in ("0-1,5-6", "9-1", "-", "", "1", "+1-2", "1-2x"):
        assert get(f"Range: bytes={asked}") == (200, None, whole)
    for tag in ('"0"', 'W/"1"', "Mon, 01 Jan 2024 00:00:00 GMT"):
        assert get("Range: bytes=1-2", f"If-Range: {tag}") == (200, None, whole)
    assert get("Range: bytes=1-2", method="POST") == (200, None, whole)
    assert not any("Range" in seen.headers or "x-ms-range" in seen.headers for seen in api.received)


def test_a_part_that_the_api_cut_is_withheld_unless_it_is_of_items(scene, api):
    run = scene.start()

    def answer_with(header):
        text = f"HTTP/1.1 206 Part\r\n{header}\r\nContent-Length: 3\r\n\r\nkey"
        return run.call("/raw?text=" + quote(text), headers=["Range: 0-2"])

    for header in ("Content-Range: bytes 0-2/24", "Content-Type: multipart/byteranges; boundary=a",
                   "Content-Range: bytes 0-2/24\r\nConnection: Content-Range"):
        assert answer_with(header).refusal == (502, "upstream")
    assert answer_with("Content-Range: 0-2/24").body == b"key"
    assert api.received[-1].headers["Range"] == "0-2"


def test_headers_that_connection_names_go_no_further(scene, api):
    text = ("HTTP/1.1 200 OK\r\nX-A: 1\r\nConnection: close,x-a\r\nConnection: X-B\r\nX-B: 1\r\n"
            "X-AB: 1\r\nContent-Length: 2\r\n\r\nok")
    answer = scene.start().call("/raw?text=" + quote(text), "POST", body=b"hello", headers=[
        "X-A: 1", "Connection: Connection, x-a ,Authorization", "Connection: X-B,\tContent-Length",
        "X-B: 1", "X-B: 2", "X-AB: 1"])
    for headers in (api.received[-1].headers, answer.headers):
        assert (headers["X-A"], headers["X-B"], headers["X-AB"]) == (None, None, "1")
    assert (scene.secret_sent(), api.received[-1].body, answer.body) == (SECRET, b"hello", b"ok")


def test_a_call_is_judged_without_the_headers_that_connection_names(scene):
    """Rack reads a POST that has no type as a form."""
    run = scene.start(methods=["POST"])
    typed, body = ["Content-Type: image/png"], b"_method=DELETE"
    assert run.call(method="POST", headers=typed, body=body).status == 200
    untyped = run.call(method="POST", headers=[*typed, "Connection: Content-Type"], body=body)
    assert untyped.refusal == (403, "method")


@pytest.fixture
def open_stream(scene, api, cleanup):
    """Returns a stream whose first event came before the API sent the second."""
    def start(**changes):
        run = scene.start(**changes)
        connection = cleanup.enter_context(run.connect())
        connection.sendall(run.head("/events"))
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert response.readline() == b"data: first\n"
        api.release.set()
        return response
    return start


def test_events_arrive_while_the_stream_is_open(open_stream):
    assert open_stream().read() == b"\ndata: second\n\n"


def test_a_stream_that_is_cut_short_does_not_look_complete(scene, open_stream):
    response = open_stream(max_response=20)
    with pytest.raises((http.client.IncompleteRead, ssl.SSLError)):
        response.read()
    assert scene.records()[0]["rule"] == "response_size"


@pytest.mark.parametrize("source", [{"file": "secrets/{tenant}/crm"},
                                    {"command": "cat secrets/{tenant}/crm | head -1"},
                                    {"command": ["cat", "secrets/{tenant}/crm"]}])
def test_a_rotated_secret_takes_effect_at_once(scene, source):
    run = scene.start(secret=source)
    run.call()
    assert scene.secret_sent() == SECRET
    write_secret(scene.rowfence, 7, "the-rotated-key")
    assert run.call("/history").body == b"Bearer [redacted] Bearer [redacted]"
    assert scene.secret_sent() == "the-rotated-key"


def test_a_cached_secret_is_kept_until_the_api_rejects_it(scene):
    run = scene.start(secret={"command": "cat secrets/{tenant}/crm", "cache": "1h"})
    run.call()
    write_secret(scene.rowfence, 7, "the-rotated-key")
    run.call("/status?code=401")
    assert scene.secret_sent() == SECRET
    run.call()
    assert scene.secret_sent() == "the-rotated-key"
    scene.run(8).call()
    assert scene.secret_sent() == OTHER_SECRET


def test_a_secret_from_the_environment(scene):
    scene.start(secret={"env": "CRM_KEY_{tenant}"}, env={"CRM_KEY_7": "from-env"}).call()
    assert scene.secret_sent() == "from-env"
    assert scene.run(8).call().refusal == (503, "secret")
    assert "CRM_KEY_8 is not set" in scene.records()[-1]["reason"]


def test_a_missing_or_unfit_secret_costs_only_that_call(scene, api):
    run = scene.start()
    path = scene.rowfence.folder / "secrets/7/crm"
    for spoil, cause in ((path.unlink, "No such file"), (lambda: path.write_text("\n"), "empty"),
                         (lambda: path.write_text("hidden\r\nX-Evil: 1"), "one line")):
        spoil()
        answer = run.call()
        assert answer.refusal == (503, "secret") and b"secrets/" not in answer.body
        assert cause in scene.records()[-1]["reason"]
    assert not api.received and "hidden" not in str(scene.records("secret"))
    write_secret(scene.rowfence, 7, SECRET)
    assert run.call().status == 200


@pytest.mark.parametrize("command, timeout, cause", [
    ("echo hidden; echo hidden >&2; exit 3", "30s", "exited with 3"),
    ("yes hidden", "30s", "printed over"), ("echo hidden; sleep 60", "200ms", "did not finish"),
    (["./absent"], "30s", "cannot run")])
def test_a_failing_command_is_explained_without_its_output(scene, command, timeout, cause):
    run = scene.start(secret={"command": command}, timeout=timeout)
    assert run.call().refusal == (503, "secret")
    [record] = scene.records("secret")
    assert record["verdict"] == "failed" and cause in record["reason"]
    assert "hidden" not in str(scene.records()) + scene.rowfence.log


def test_a_tenant_cannot_steer_the_path_or_the_command(scene, api):
    scene.start(tenants="*", secret={"command": "touch ran; cat secrets/{tenant}/crm"})
    for tenant in ("7/../8", "..", "7; true", "$(true)", "-n", "*"):
        assert scene.run(tenant).call().refusal == (503, "secret"), tenant
    assert not api.received and not (scene.rowfence.folder / "ran").exists()


def test_the_rate_holds_across_runs_and_gateways_but_not_tenants(scene, api):
    run = scene.start(rate="10/h", methods=["GET"])
    assert run.call(method="POST").refusal == (403, "method")
    assert [run.call().status for _ in range(4)] == [200] * 4
    start_gateway(scene.rowfence, "private.sock")
    run = scene.run(7, "private.sock")
    with ThreadPoolExecutor(8) as pool:
        statuses = sorted(pool.map(lambda _: run.call().status, range(16)))
    assert statuses == [200] * 6 + [429] * 10
    answer = scene.run(7).call()
    assert answer.refusal == (429, "rate") and 3000 < int(answer.headers["Retry-After"]) <= 3600
    assert scene.run(8).call().status == 200
    assert len(api.received) == 11


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write to another user's state")
def test_what_root_stores_belongs_to_the_state_folders_owner(scene):
    state = scene.rowfence.state_dir
    state.mkdir(0o700)
    os.chown(state, 65534, 65534)
    assert scene.start(rate="1/s").call().status == 200
    made = [*state.glob("gateway-ca.*"), state / "rates", *state.glob("rates/*")]
    assert [path.stat().st_uid for path in made] == [65534] * 4


def test_bodies_are_limited(scene, api):
    run = scene.start(max_request="1KB", max_response="2KB")
    assert run.call(method="POST", body=b"x" * 1024).status == 200
    assert len(run.call("/bytes?count=2048").body) == 2048
    for size in (1025, 20 << 20):
        assert run.call(method="POST", body=b"x" * size).refusal == (413, "request_size")
    chunked = run.head("/", "POST", ["Transfer-Encoding: chunked"]) + b"1\r\nx\r\n" * 1025
    assert run.exchange(chunked).refusal == (413, "request_size")
    assert len(api.received) == 2
    for query in ("count=2049", "count=1000000&compress=1"):
        assert run.call(f"/bytes?{query}").refusal == (502, "response_size")


def test_a_slow_dead_or_garbled_api_costs_only_that_call(scene, api, dead_address):
    origin = f"https://{HOST}:{scene.port}"
    run = scene.start(url=f"{origin}/slow", timeout="200ms", others={
        "dead": scene.crm(url=f"{origin}/dead", connect_to=dead_address), "rest": scene.crm()})
    assert run.call("/slow").refusal == (504, "timeout")
    unfinished = run.head("/slow", "POST", ["Content-Length: 9"])
    assert run.exchange(unfinished).refusal == (408, "request_timeout")
    assert run.call("/dead").refusal == (502, "upstream")
    for text in ("nonsense", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort",
                 "HTTP/1.1 200 OK\r\nX: unfinished", "HTTP/1.1 101 Switching\r\n\r\n"):
        assert run.call(f"/raw?text={quote(text)}").refusal == (502, "upstream"), text
    hinted = "HTTP/1.1 103 Hints\r\nA: 1\r\n\r\nHTTP/1.1 200 OK\r\nRowfence-Rule: x\r\n\r\nall"
    answer = run.call(f"/raw?text={quote(hinted)}")
    assert (answer.status, answer.body, answer.headers.keys()) == (200, b"all", ["Content-Length"])


def test_a_write_is_never_sent_twice(scene, api):
    run = scene.start()
    assert run.call().status == 200  # leaves a connection to reuse
    assert run.call("/raw", "POST", body=b"pay").refusal == (502, "upstream")
    assert [seen.body for seen in api.received] == [b"", b"pay"]


def test_calls_over_the_limit_wait_their_turn_and_leave_nothing_open(scene, api):
    run = scene.start()
    with ThreadPoolExecutor(40) as pool:
        answers = [pool.submit(run.call, "/slow") for _ in range(40)]
        wait_until(lambda: len(api.received) >= 32)
        assert len(api.received) == 32
        api.release.set()
        assert [answer.result().body for answer in answers] == [b"late"] * 40
    run.end()
    main_and_a_sanitizers = 2
    wait_until(lambda: len(os.listdir(f"/proc/{scene.gateway.pid}/task")) <= main_and_a_sanitizers)


def test_calls_and_secrets_are_recorded_before_the_answer(scene):
    run = scene.start(methods=["POST"])
    run.call("/v1/./x?y=1", "POST", body=b"hello")
    run.call("/v1/x")
    made, refused = scene.records()
    assert made.pop("duration_us") > 0 and "request_body" not in made
    assert made.items() >= {
        "tenant": "7", "run": "run-1", "api": "crm", "method": "POST", "status": 200,
        "url": f"https://{HOST}:{run.port}/v1/x?y=1", "verdict": "ok", "request_bytes": 5,
        "response_bytes": 5}.items()
    assert refused.items() >= {"verdict": "refused", "rule": "method", "status": 403}.items()
    [use] = scene.records("secret")
    assert use.items() >= {"tenant": "7", "run": "run-1", "api": "crm", "from": "file"}.items()


def test_no_call_is_made_while_the_log_cannot_be_written(scene, api):
    run = scene.start()
    folder = scene.rowfence.state_dir / "audit"
    shutil.rmtree(folder, ignore_errors=True)
    folder.touch()
    assert [run.call().refusal for _ in range(2)] == [(503, "audit")] * 2
    assert not api.received
    folder.unlink()
    folder.mkdir()
    wait_until(lambda: run.call().status == 200)


def test_a_reload_applies_to_open_connections_and_a_bad_one_changes_nothing(scene):
    run = scene.start()
    with run.connect() as connection:
        def status():
            connection.sendall(run.head())
            return Answer.read(connection).status

        scene.rowfence.configure(apis={"crm": scene.crm(tenants=[8], rate="fast")})
        scene.gateway.send_signal(signal.SIGHUP)
        wait_until(lambda: "keeps its old settings" in scene.rowfence.log)
        assert status() == 200
        scene.rowfence.configure(apis={"crm": scene.crm(tenants=[8])})
        scene.gateway.send_signal(signal.SIGHUP)
        wait_until(lambda: status() == 403)


def test_stopping_ends_calls_records_them_and_removes_the_socket(scene, api):
    run = scene.start()
    with run.connect() as connection:
        connection.sendall(run.head("/slow"))
        wait_until(lambda: api.received)
        scene.gateway.terminate()
        assert scene.gateway.wait(30) == 0
    assert b"stopping" in run.runner.recv(100)
    assert scene.records()[0]["rule"] == "ended"
    assert not (scene.rowfence.state_dir / "gateway.sock").exists()


def test_revoking_ends_calls_in_progress_and_outlasts_a_restart(scene, api):
    run = scene.start()
    with run.connect() as busy, run.connect() as idle:
        busy.sendall(run.head("/slow"))
        wait_until(lambda: api.received)
        scene.rowfence.run("revoke", "--tenant", 7, "--block", status=0)
        assert b"revoked" in run.runner.recv(100)
        assert Answer.read(busy).refusal == (503, "ended")
        assert idle.recv(1) == b""
    scene.gateway.terminate()
    scene.gateway.wait(30)
    assert b"revoked" in scene.start().runner.recv(100)
    assert scene.run(8).call().status == 200
    scene.rowfence.run("revoke", "--tenant", 7, "--unblock", status=0)
    assert scene.run(7).call().status == 200


@pytest.mark.parametrize("changes, words", [
    ({"url": None}, "give a url"), ({"url": "ftp://a.example"}, "give a url"),
    ({"url": "https://me:hidden@a.example"}, "give a url"),
    ({"url": "https://[::1]"}, "connect_to"), ({"tenants": None}, "who may call"),
    ({"methods": ["TRACE"]}, "expose"), ({"methods": []}, "empty"),
    ({"paths": ["v1"]}, "start with /"), ({"paths": ["/v1/*"]}, "plain path"),
    ({"url": "https://a.example/v2", "paths": ["/v1"]}, "within"),
    ({"header": "Authorization: Bearer hidden"}, "{secret}"),
    ({"header": "A: {secret}", "secret": None}, "needs a secret"),
    ({"secret": "hidden"}, "give one of"), ({"secret": {"file": "a", "env": "B"}}, "give one of"),
    ({"secret": {"file": "{tennant}"}}, "only {tenant}"), ({"rate": "60"}, "60/min"),
    ({"rate": "0/s"}, "60/min"), ({"connect_to": "nowhere"}, "HOST:PORT"),
    ({"timeout": "0"}, "from 1ms"), ({"max_response": "2GB"}, "1GB")])
def test_a_bad_setting_is_explained(scene, changes, words):
    scene.rowfence.configure(apis={"crm": scene.crm(**changes)})
    message = scene.rowfence.run("token", "--tenant", 7, status=2).stderr
    assert words in message and "rowfence.yaml:" in message and "hidden" not in message


FORM, JSON = "application/x-www-form-urlencoded", "application/json"
PARTS = "multipart/form-data; boundary=b"


def part(name, value):
    return f"--b\r\ncontent-disposition: form-data; {name}\r\n\r\n{value}\r\n--b--\r\n"


def test_a_method_named_in_the_query_or_the_body_must_be_allowed_too(scene, api):
    run = scene.start(methods=["POST", "PATCH"])

    def post(query, kind, body):
        return run.call(f"/a{query}", "POST", [f"Content-Type: {kind}"] if kind else [],
                        body.encode())

    for query in ("_method=DELETE", "a=1&%5fmethod=%64elete", "a;+.method=put", "_method[]=PUT",
                  "_method=PATCH&_method=PUT", "_HttpMethod=PUT", "%24httpMethod=PUT",
                  "x-http-method-override=PUT", "_method%00x=PUT", "_method=%ff"):
        assert post(f"?{query}", None, "").refusal == (403, "method"), query
        assert post("", FORM, query).refusal == (403, "method"), query
    for kind, body in [(None, "_method=PUT"), (PARTS, part('name="_method"', "PUT")),
                       (PARTS, part("\r\n name=_method", "put")),
                       (JSON, '{"a": ["\\"", {}], "\\u005fmethod" : "PUT"}'),
                       (JSON, '{"_method": ["PUT"]}')]:
        assert post("", kind, body).refusal == (403, "method"), body
    assert not api.received

    for query, kind, body in [
            ("?_method=patch&payment_method=card&method=x&_method=", FORM, "q=_method%3DPUT"),
            ("", JSON, '{"a": {"_method": "PUT"}, "b": "_method", "c": "&_method=PUT"}'),
            ("", JSON, '{"_method": null, "a": "\\'), ("", "text/plain", "_method=PUT"),
            ("", PARTS, part('name="page"', '<input name="_method">\r\n\r\nPUT&_method=PUT'))]:
        assert post(query, kind, body).body == body.encode()


def test_a_cookie_that_the_secret_earned_stays_outside(scene):
    answer = "HTTP/1.1 200 OK\r\nset-cookie: session=1\r\nX-Kept: 1\r\nContent-Length: 0\r\n\r\n"
    run = scene.start(paths=["/closed"], others={"open": scene.crm(secret=None, paths=["/open"])})
    for path, cookie in (("closed", None), ("open", "session=1")):
        headers = run.call(f"/{path}/raw?text={quote(answer)}").headers
        assert (headers["Set-Cookie"], headers["X-Kept"]) == (cookie, "1")


def test_calls_wait_for_the_budget_of_log_bytes(scene):
    scene.rowfence.configure(audit={"budget": "1MB"})
    run = scene.start()

    def flood():
        return {run.call("/?" + "x" * 4000).status for _ in range(200)}

    with ThreadPoolExecutor() as threads:
        flooding = threads.submit(flood)
        wait_until(lambda: "tenant 7 has used up" in scene.rowfence.log, "the budget to run out")
        made = len(scene.api.received)
        with pytest.raises(TimeoutError):
            flooding.result(timeout=1)
        assert len(scene.api.received) <= made + 1 < 200
        scene.rowfence.configure(audit={"budget": "unlimited"})
        scene.gateway.send_signal(signal.SIGHUP)
        assert flooding.result() == {200}
