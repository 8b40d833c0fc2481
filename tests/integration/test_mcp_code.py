"""The run_code tool of `rowfence mcp`."""
import json

import pytest

from support.issuer import Key
from support.mcp import (Http, Stdio, answer_on, cancellation, listen, tool_call,
                         wait_for_no_sleep, wait_for_sleep)
from support.sandbox import needs_namespaces

pytestmark = needs_namespaces
WEAK = "--allow-weak-limits"
STUBBORN = "trap '' TERM INT ALRM; psql -c 'SELECT pg_sleep(100)'; sleep 100"


@pytest.fixture(scope="module")
def agent(module_proxy):
    return Stdio(module_proxy, "--tenant", 7, "--subject", "ada", WEAK)


def test_each_language_runs_as_the_tenant(agent, module_proxy):
    assert agent.run("print(6 * 7)", "python")["stdout"] == "42\n"
    assert agent.run("console.log(process.env.ROWFENCE_TENANT)", "node")["stdout"] == "7\n"
    ran = agent.run("cat\npsql -Atc 'SELECT id FROM tenants'\npsql -c 'DELETE FROM orders'")
    assert (ran["outcome"], ran["exit_code"], ran["stdout"]) == ("exit", 1, "7\n")
    assert "read-only" in ran["stderr"]
    records = map(json.loads, module_proxy.run("log", "--json", status=0).stdout.splitlines())
    assert {record["sub"] for record in records if record.get("run") == ran["run"]} == {"ada"}
    assert '"shell"' in agent.text("run_code", fails=True, language="cobol", code="")
    assert agent.listed()["run_code"]["annotations"]["readOnlyHint"]


def test_output_is_bounded_and_keeps_both_ends(agent):
    ran = agent.run("echo first; head -c 5000000 /dev/zero; echo last; printf '\\377' >&2")
    assert ran["stdout"].startswith("first\n") and ran["stdout"].endswith("last\n")
    assert ran["truncated"] and "left out" in ran["stdout"] and ran["stderr"] == "\ufffd"
    assert len(json.dumps(ran)) < 50_000
    assert not agent.run("seq 5000")["truncated"]


def test_the_code_inherits_nothing_of_the_servers(agent):
    assert agent.run("ls /proc/self/fd")["stdout"].split() == ["0", "1", "2", "3"]
    assert agent.run("kill -9 $$")["signal"] == 9


def test_a_limit_is_an_outcome(rowfence):
    rowfence.configure(sandbox={"timeout": "1s"})
    ran = Stdio(rowfence, "--tenant", 7, WEAK).run("echo begun; sleep 100")
    assert (ran["outcome"], ran["stdout"]) == ("timeout", "begun\n")


def test_cancelling_ends_the_run(agent, module_shop):
    call = tool_call("run_code", language="shell", code=STUBBORN)
    agent.send(call)
    wait_for_sleep(module_shop)
    agent.send(cancellation(call))
    wait_for_no_sleep(module_shop)
    assert agent.run("true")["exit_code"] == 0


def test_it_is_not_offered_where_no_sandbox_starts(rowfence):
    rowfence.configure(sandbox={"cgroup": "no/such/cgroup"})
    agent = Stdio(rowfence, "--tenant", 7)
    assert list(agent.listed()) == ["list_tables", "describe_table", "query"]
    assert agent.ask(tool_call("run_code", language="shell", code=""))["error"]["code"] == -32602
    assert "run_code is not offered" in rowfence.log


def test_a_run_has_the_rights_of_its_token_and_ends_with_it(rowfence, shop):
    key = Key()
    (rowfence.folder / "shop.pem").write_bytes(key.pem)
    rowfence.configure(issuers=[{"issuer": "shop", "audience": "rowfence", "key_file": "shop.pem"}])
    proxy = rowfence.start()
    port = listen(proxy, WEAK)
    delete = "psql -c 'DELETE FROM item_notes'"
    assert Http(port, proxy.token(9)).run(delete)["exit_code"] == 1
    token = key.sign(tenant=9, write=True, sub="--write=x", jti="stolen")
    ran = Http(port, token).run(f"{delete} && psql -Atc 'SELECT id FROM tenants'")
    assert ran["stdout"].endswith("\n9\n")
    records = map(json.loads, proxy.run("log", "--json", status=0).stdout.splitlines())
    assert {record["sub"] for record in records if record.get("run") == ran["run"]} == {"--write=x"}
    # As an option, this would read as the claim `role`.
    forged = Http(port, key.sign(**{"role=admin": ""}))
    assert "could not start" in forged.text("run_code", fails=True, language="shell", code="")

    slow = Http(port, token).send(tool_call("run_code", language="shell", code=STUBBORN))
    wait_for_sleep(shop)
    proxy.run("revoke", "--token", "stolen", status=0)
    ended = answer_on(slow).body["result"]["structuredContent"]
    assert ended["outcome"] == "aborted" and "revoked" in ended["error"]


def test_a_bearer_gets_more_than_the_database_only_when_that_is_asked_for(rowfence, tmp_path):
    rowfence.configure(sandbox={"storage_dir": "storage", "rw": [f"{tmp_path}:/out"]},
                       apis={"billing": {"url": "https://billing.example", "tenants": [7],
                                         "methods": ["GET"], "paths": ["/"]}})
    look = "ls -d /storage /out; grep -o billing.example /etc/hosts"
    plain = Http(listen(rowfence, WEAK), rowfence.token(7))
    assert plain.run(look)["stdout"] == ""
    assert plain.listed()["run_code"]["annotations"] == {
        "readOnlyHint": True, "destructiveHint": False, "idempotentHint": True,
        "openWorldHint": False}
    for full in Http(listen(rowfence, WEAK, "--full-sandbox"), plain.bearer), \
            Stdio(rowfence, "--tenant", 7, WEAK):
        assert full.run(look)["stdout"].split() == ["/out", "/storage", "billing.example"]
        hints = full.listed()["run_code"]["annotations"]
        assert hints["destructiveHint"] and hints["openWorldHint"] and not hints["readOnlyHint"]
