"""`rowfence mcp` under the official TypeScript clients, and the official conformance suite."""
import http.server
import json
import subprocess
import threading
from pathlib import Path

import pytest

from support.mcp import STATELESS, Http, listen, wait_for_no_sleep
from support.sandbox import has_namespaces

HERE = Path(__file__).parent
# The suite's other scenarios call tools of its own sample server, or use capabilities that this
# server does not declare.
SCENARIOS = ["server-initialize", "ping", "tools-list", "server-sse-multiple-streams",
             "dns-rebinding-protection"]


def node(*arguments, **options):
    done = subprocess.run(["node", *arguments], capture_output=True, text=True, timeout=120,
                          **{"cwd": HERE} | options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def port(module_proxy):
    if int(node("-p", "parseInt(process.versions.node)")) < 20:
        pytest.skip("the MCP packages need Node.js 20")
    return listen(module_proxy, "--allow-weak-limits")


@pytest.mark.parametrize("sdk", ["v1", STATELESS])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_official_client(module_proxy, module_shop, port, sdk, transport):
    target = ([f"http://127.0.0.1:{port}/mcp", module_proxy.token(7)] if transport == "http" else
              module_proxy.command("mcp", "--tenant", 7, "--allow-weak-limits"))
    seen = json.loads(node("with_mcp.js", sdk, *target, env=module_proxy.environment()))
    assert "customers -- People who order\n" in seen.pop("tables")
    assert "PRIMARY KEY (id)\n" in seen.pop("described")
    assert seen == {"cancelled": True, "rows": [[7]], "cut": True, "refused": True, "errors": [],
                    "printed": "7\n" if has_namespaces() else None}
    wait_for_no_sleep(module_shop)


@pytest.fixture(scope="module")
def url_with_bearer(module_proxy, port):
    """The suite cannot send a bearer, so this adds one. It leaves Host and Origin as they are."""
    client = Http(port, module_proxy.token(7))

    class Forwarder(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.title(): value for name, value in self.headers.items()}
            with client.send(body, headers, self.command, self.path).getresponse() as response:
                self.send_response_only(response.status)
                for name, value in response.getheaders():
                    self.send_header(name, value)
                self.send_header("Connection", "close")
                self.end_headers()
                self.wfile.write(response.read())
        do_GET = do_DELETE = do_POST

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/mcp"
        server.shutdown()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(url_with_bearer, scenario, tmp_path):
    suite = HERE / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
    said = node(suite, "server", "--url", url_with_bearer, "--scenario", scenario, cwd=tmp_path)
    assert "0 failed, 0 warnings" in said and "Passed: 0/" not in said, said
