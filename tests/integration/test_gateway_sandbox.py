"""Real clients in real sandboxes, calling an HTTPS API of the test's own by its real URL."""
import json
import os
import signal
import socket
import struct
import subprocess

import pytest

from support import wait_until
from support.api import HOST, Api
from support.gateway import records, write_secret

SECRETS = {7: "key-of-tenant-seven-4f9a", 8: "key-of-tenant-eight-77c1"}
PYTHON = "/usr/bin/python3"

# Each posts "hello" to the URL that follows, and prints the answer.
CLIENTS = {
    "curl": ["curl", "-sS", "--compressed", "-d", "hello"],
    "urllib": [PYTHON, "-c", "import sys, urllib.request as u;"
               "print(u.urlopen(sys.argv[1], b'hello').read().decode())"],
    "requests": [PYTHON, "-c", "import sys, requests;"
                 "print(requests.post(sys.argv[1], 'hello').text)"],
    "fetch": ["node", "-e", "fetch(process.argv[1], {method: 'POST', body: 'hello'})"
              ".then(answer => answer.text()).then(console.log)"],
}

# Prints all that the code can learn: the API's echoes, and the files and processes that it sees.
SEARCH = f"""
for how in plain gzip chunks; do curl -sSiv "https://{HOST}/v1/echo?how=$how"; done
env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
find /etc /tmp /run /var /home "$1" -type f -size -64k -exec cat {{}} +
cat "$1/secrets/7/crm" "$1/state/gateway-ca.key"; true
"""


@pytest.fixture
def api(tmp_path):
    with Api(tmp_path) as server:
        yield server


@pytest.fixture
def crm(module_shop, make_rowfence, api):
    """Configured, and not serving: each run then has a private gateway."""
    rowfence = make_rowfence(module_shop.url(), apis={"crm": {
        "url": f"https://{HOST}", "tenants": [7, 8], "methods": ["GET", "POST"], "paths": ["/v1"],
        "header": "Authorization: Bearer {secret}", "secret": {"file": "secrets/{tenant}/crm"},
        **api.settings}}, sandbox={"allow_weak_limits": True, "timeout": "100s"})
    for tenant, secret in SECRETS.items():
        write_secret(rowfence, tenant, secret)
    return rowfence


def sandboxed(rowfence, tenant, *command, status=0):
    return rowfence.run("run", "--tenant", tenant, "--", *command, status=status, errors="replace")


def change_api(rowfence, **changes):
    rowfence.configure(apis={"crm": rowfence.settings["apis"]["crm"] | changes})


def test_every_record_of_a_run_has_its_subject(crm):
    code = ("import psycopg, socket, urllib.request as u; psycopg.connect().execute('SELECT 1');"
            f"u.urlopen('https://{HOST}/v1/echo?how=gzip');"
            "socket.socket().connect_ex(('127.0.0.1', 9))")
    crm.run("run", "--tenant", 7, "--subject", "ann", "--claim", "a=" + "x" * 16000, "--",
            PYTHON, "-c", code, status=0)
    logged = [json.loads(line) for line in crm.run("log", "--json").stdout.splitlines()]
    assert {record["type"] for record in logged} >= {"run", "login", "statement", "secret", "api"}
    assert {record.get("sub") for record in logged} == {"ann"}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_works_unchanged_with_its_tenants_secret(crm, api, client):
    for tenant, secret in SECRETS.items():
        if tenant == 8:
            crm.start()  # so that both a private gateway and that of `serve` are used
        done = sandboxed(crm, tenant, *CLIENTS[client], f"https://{HOST}/v1/echo?how=gzip")
        assert done.stdout.strip() == "before [redacted] after"
        seen = api.received[-1]
        assert (seen.headers["Authorization"], seen.headers["Host"], seen.body) == (
            f"Bearer {secret}", HOST, b"hello")
    calls = records(crm, "api")
    assert [(call["tenant"], call["status"]) for call in calls] == [("7", 200), ("8", 200)]
    assert {call["run"] for call in calls} == {run["run"] for run in records(crm, "run")}


def test_java_trusts_the_gateway(crm, api):
    (crm.folder / "Get.java").write_text("""
import java.net.URI;
import java.net.http.*;
class Get { public static void main(String[] words) throws Exception {
    URI url = URI.create(words[0]);
    System.out.println(new String(url.toURL().openStream().readAllBytes()));
    System.out.println(HttpClient.newHttpClient().send(
        HttpRequest.newBuilder(url).build(), HttpResponse.BodyHandlers.ofString()).body());
    var store = new java.io.File(System.getProperty("javax.net.ssl.trustStore"));
    System.out.println(java.security.KeyStore.getInstance(store, "changeit".toCharArray()).size());
} }""")
    done = sandboxed(crm, 7, "java", "Get.java", f"https://{HOST}/v1/echo?how=gzip")
    assert done.stdout == "before [redacted] after\n" * 2 + "1\n"
    assert not records(crm, "blocked")


def test_headless_chromium_needs_no_flag_of_its_own_and_trusts_the_gateway(crm):
    done = crm.run("run", "--tenant", 7, "--tasks", 256, "--", "chromium", "--headless",
                   "--dump-dom", f"https://{HOST}/v1/echo?how=gzip", status=0)
    assert "before [redacted] after" in done.stdout


def test_a_damaged_certificate_is_named(crm):
    sandboxed(crm, 7, "true")
    (crm.state_dir / "gateway-ca.pem").write_text("-----BEGIN CERTIFICATE-----\n?===\n")
    assert "gateway-ca.pem is damaged" in sandboxed(crm, 7, "true", status=125).stderr
    (crm.state_dir / "gateway-ca.pem").unlink()
    sandboxed(crm, 7, "true")


@pytest.mark.parametrize("source", [{"file": "secrets/{tenant}/crm"}, {"env": "CRM_{tenant}"}])
def test_the_code_cannot_find_the_secret(crm, api, source):
    change_api(crm, secret=source)
    done = crm.run("run", "--tenant", 7, "--", "sh", "-c", SEARCH, "sh", f"{crm.folder}/",
                   env={"CRM_7": SECRETS[7]}, status=0, errors="replace")
    assert [seen.headers["Authorization"] for seen in api.received] == [f"Bearer {SECRETS[7]}"] * 3
    assert done.stdout.count("before [redacted] after") == 3
    for hidden in (*SECRETS.values(), "PRIVATE KEY"):
        assert hidden not in done.stdout + done.stderr


def test_each_rule_refuses_from_inside(crm, api):
    change_api(crm, max_request="4", max_response="20")
    attempts = {
        "path": f"--path-as-is https://{HOST}/v1/../admin",
        "method": f"-X DELETE https://{HOST}/v1/x",
        "host": f"-H 'Host: hr.example' https://{HOST}/v1/x",
        "request": f"-H 'Transfer-Encoding: chunked' -H 'Content-Length: 1' -d x https://{HOST}/v1",
        "request_size": f"-d hello https://{HOST}/v1/x",
        "response_size": f"https://{HOST}/v1/bytes?count=21",
    }
    script = "; ".join(f"curl -sS {words}" for words in attempts.values())
    answers = sandboxed(crm, 7, "sh", "-c", script).stdout.splitlines()
    assert [json.loads(answer)["rule"] for answer in answers] == list(attempts)
    assert [seen.target for seen in api.received] == ["/v1/bytes?count=21"]


def test_other_ports_and_tenants_have_no_way_to_the_api(crm, api):
    could_not_resolve, could_not_connect = 6, 7
    sandboxed(crm, 9, "curl", "-sS", f"https://{HOST}/v1/x", status=could_not_resolve)
    sandboxed(crm, 7, "curl", "-sS", f"https://{HOST}:{api.server_port}/v1/x",
              status=could_not_connect)
    assert not api.received


def test_plain_http_works_when_it_is_configured(crm, cleanup):
    plain = cleanup.enter_context(Api())
    change_api(crm, url=f"http://{HOST}:8080", **plain.settings)
    assert sandboxed(crm, 7, *CLIENTS["curl"], f"http://{HOST}:8080/v1/x").stdout == "hello"
    assert plain.received[0].headers["Authorization"] == f"Bearer {SECRETS[7]}"


def test_private_gateways_share_the_rate_and_leave_nothing_behind(crm):
    change_api(crm, rate="2/h")
    call = ["curl", "-sS", "-o", "/dev/null", "-w", "%{http_code}", f"https://{HOST}/v1/x"]
    assert [sandboxed(crm, 7, *call).stdout for _ in range(3)] == ["200", "200", "429"]
    wait_until(lambda: not any(path.is_socket() for path in crm.state_dir.iterdir()))


def gateway_pid(rowfence):
    """Of whichever process serves the gateway's socket; None when none does."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as probe:
        if probe.connect_ex(str(rowfence.state_dir / "gateway.sock")) != 0:
            return None
        return struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def test_serve_keeps_a_gateway_running_apart_from_itself_and_takes_it_along(crm):
    server = crm.start().server
    first = wait_until(lambda: gateway_pid(crm))
    assert first != server.pid
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: gateway_pid(crm) not in (None, first), "a new gateway")
    assert sandboxed(crm, 7, *CLIENTS["curl"], f"https://{HOST}/v1/x").stdout == "hello"
    server.kill()
    wait_until(lambda: not (crm.state_dir / "gateway.sock").exists(), "the gateway to end")


def test_a_call_outlasts_a_takeover(crm, api):
    old = crm.start(ready=lambda: "listening" in crm.log).server
    run = crm.spawn("run", "--tenant", 7, "--", "curl", "-fsS", f"https://{HOST}/v1/slow",
                    stdout=subprocess.PIPE)
    wait_until(lambda: api.received)
    crm.start(ready=lambda: crm.log.count("listening") == 2)
    assert sandboxed(crm, 7, *CLIENTS["curl"], f"https://{HOST}/v1/x").stdout == "hello"
    api.release.set()
    assert run.wait(20) == 0 and old.wait(20) == 0
    assert (crm.state_dir / "gateway.sock").is_socket()


@pytest.mark.parametrize("serving", [True, False])
def test_revoking_ends_a_tenants_run_and_its_call(crm, api, serving):
    if serving:
        crm.start()
    runs = {tenant: crm.spawn("run", "--tenant", tenant, "--", "curl", "-fsS",
                              f"https://{HOST}/v1/slow", stdout=subprocess.PIPE)
            for tenant in SECRETS}
    wait_until(lambda: len(api.received) == 2)
    crm.run("revoke", "--tenant", 7, status=0)
    assert runs[7].communicate(timeout=20)[0] == "" and runs[7].returncode != 0
    wait_until(lambda: [call["rule"] for call in records(crm, "api")] == ["ended"])
    api.release.set()
    assert runs[8].communicate(timeout=20)[0] == "late"
