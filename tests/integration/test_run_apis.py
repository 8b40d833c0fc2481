"""How a sandbox is told of its tenant's APIs. test_gateway_sandbox.py has the usual clients."""
import pytest

from support.api import HOST, Api
from support.sandbox import needs_namespaces
from support.sandbox import sandbox_without_database  # noqa: F401 (a fixture)

pytestmark = needs_namespaces


def serve_api(sandbox, cleanup, url=f"http://{HOST}"):
    api = cleanup.enter_context(Api())
    for tenant in (3, 7):
        (sandbox.folder / f"secret-{tenant}").write_text(f"CANARY-of-tenant-{tenant}\n")
    sandbox.rowfence.configure(apis={"crm": api.settings | {
        "url": url, "tenants": [3, 7], "header": "Authorization: Bearer {secret}",
        "secret": {"file": "secret-{tenant}"}}})
    return api


def test_secrets_beside_the_script_stay_hidden_when_its_folder_is_shared(sandbox, cleanup):
    api = serve_api(sandbox, cleanup)
    (sandbox.folder / "job.sh").write_text(f"curl -so /dev/null {HOST}; cat secret-*; echo end")
    assert sandbox.run("sh", "job.sh", flags=("--ro", ".")).out == "end\n"
    assert api.received[0].headers["Authorization"] == "Bearer CANARY-of-tenant-7"


def test_another_tenants_api_does_not_even_resolve(sandbox, cleanup):
    api = serve_api(sandbox, cleanup)
    assert sandbox.run("curl", HOST, tenant=9, status=6).blocked == {("dns", HOST)}
    assert not api.received


@pytest.mark.parametrize("url", [f"http://{HOST}:8080", "http://192.0.2.7"])
def test_plain_http_by_name_or_by_address(sandbox, cleanup, url):
    api = serve_api(sandbox, cleanup, url)
    ran = sandbox.sh(f"curl -sS {url}/v1/x; ! curl -s http://192.0.2.8")
    assert ran.out == '{"ok": true}' and len(api.received) == 1
    assert ran.blocked == {("connect", "192.0.2.8:80")}


def test_a_resolver_that_asks_dns_itself_finds_the_tenants_apis_and_nothing_else(sandbox, cleanup):
    serve_api(sandbox, cleanup)
    code = f"""
import dns.resolver
for name, kind in [('{HOST.upper()}.', 'A'), ('{HOST}', 'AAAA'), ('{HOST}', 'TXT'),
                   ('localhost', 'A'), ('x.{HOST}', 'A'), ('crm.example', 'A')]:
    try:
        print(*dns.resolver.resolve(name, kind, lifetime=60))
    except dns.exception.DNSException as error:
        print(type(error).__name__)
"""
    ran = sandbox.python(code)
    assert ran.out.split() == ["127.0.0.1", "NoAnswer", "NoAnswer", "127.0.0.1", *["NXDOMAIN"] * 2]
    assert ran.blocked == {("dns", f"x.{HOST}"), ("dns", "crm.example")}
    assert sandbox.python(code, tenant=9).out.split()[:3] == ["NXDOMAIN"] * 3

    ran = sandbox.run("node", "-e", f"dns.promises.resolve4('{HOST}').then(console.log)")
    assert ran.out == "[ '127.0.0.1' ]\n" and not ran.blocked
