"""The rewriter processes, the following of the schema, and `rowfence rewrite`."""
import json
import os
import pty
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import BUILD, SHOP, Client, Postgres, wait_until


def rewriters_of(rowfence):
    found = []
    for task in Path(f"/proc/{rowfence.server.pid}/task").iterdir():
        for pid in (task / "children").read_text().split():
            if status_of(pid).get("Name", "").startswith("rowfence-plan"):
                found.append(int(pid))
    return found


def status_of(pid):
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def freeze(rewriter):
    """SIGSTOP reaches one thread first, and another could still answer meanwhile."""
    os.kill(rewriter, signal.SIGSTOP)
    threads = [task.name for task in Path(f"/proc/{rewriter}/task").iterdir()]
    wait_until(lambda: all(status_of(thread)["State"][0] == "T" for thread in threads),
               "the rewriter to stop")


def test_a_rewriter_is_confined_and_ends_with_the_proxy(rowfence):
    with Client(rowfence.start(env={"PGPASSWORD": "secret"}).token()) as client:
        client.must("TABLE orders")
    rewriter = rewriters_of(rowfence)[0]
    for task in Path(f"/proc/{rewriter}/task").iterdir():
        status = status_of(task.name)
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
    if os.getuid() == 0:  # no one else may look into a process that is not dumpable
        assert Path(f"/proc/{rewriter}/environ").read_bytes() == b""
        assert sorted(os.listdir(f"/proc/{rewriter}/fd")) == ["0", "1", "2"]
    scanner_text = b"unterminated dollar-quoted string"
    assert scanner_text in (BUILD / "rowfence-planner").read_bytes()
    assert scanner_text not in (BUILD / "rowfence-core").read_bytes()

    freeze(rewriter)
    rowfence.server.kill()
    wait_until(lambda: status_of(rewriter).get("State", "Z")[0] == "Z", "the rewriter to end")


def test_a_stall_refuses_one_statement_and_holds_up_no_other_tenant(proxy):
    with Client(proxy.token(7)) as stalled, Client(proxy.token(9)) as other:
        stalled.must("TABLE orders")
        for rewriter in rewriters_of(proxy):
            freeze(rewriter)
        before = set(rewriters_of(proxy))
        with ThreadPoolExecutor() as pool:
            first = pool.submit(stalled.send, "TABLE customers")
            second = pool.submit(other.send, "TABLE products")
            wait_until(lambda: first.done() or second.done())
            assert set(rewriters_of(proxy)) > before and first.done() != second.done()
            replies = sorted((first.result(), second.result()), key=lambda reply: reply.sqlstate)
        assert [reply.sqlstate for reply in replies] == ["", "54000"]
        assert "too long" in replies[1].message
        assert stalled.must("TABLE customers") and other.must("TABLE products")


def test_a_killed_rewriter_is_replaced(proxy):
    with Client(proxy.token()) as client:
        client.must("TABLE orders")
        killed = rewriters_of(proxy)
        for rewriter in killed:
            os.kill(rewriter, signal.SIGKILL)
        wait_until(lambda: not any(map(status_of, killed)), "the rewriters to be reaped")
        assert client.must("TABLE customers")


def test_text_that_strains_the_parser_costs_only_itself(module_proxy):
    with Client(module_proxy.token()) as client:
        for sql in ["SELECT " + "+ " * 5000 + "1", "SELECT " + "(" * 50000 + "1" + ")" * 50000,
                    "SET " + "a." * 32000 + "a = 1"]:
            assert client.send(sql).sqlstate in ("", "54000", "54001", "42601", "42501")
            assert client.must("SELECT 1") == [("1",)]


@pytest.mark.parametrize("sql", [
    "SELECT count(*) FROM orders JOIN (VALUES {}) v (id, note) USING (id)".format(
        ", ".join(f"({n}, 'row {n}')" for n in range(10000))),
    "SELECT count(*) FROM orders WHERE id IN ({})".format(", ".join(map(str, range(50000)))),
    "SELECT count(*) FROM orders WHERE " + " OR ".join(f"id = {n}" for n in range(1000)),
], ids=["values", "in", "or"])
def test_large_statements_work(module_proxy, private, sql):
    with module_proxy.connect() as connection:
        assert connection.execute(sql).fetchall() == private.execute(sql)


def test_a_new_table_works_at_once_and_a_changed_one_soon(proxy, shop):
    with Client(proxy.token()) as client:
        for n in range(3):
            assert client.send(f"TABLE t{n}").sqlstate == "42P01"
            shop.execute(f"CREATE TABLE t{n} AS SELECT 7 AS tenant_id UNION SELECT 8")
            assert client.must(f"TABLE t{n}") == [("7",)]

        assert client.must("TABLE customer_names")
        shop.execute("CREATE OR REPLACE VIEW customer_names AS SELECT 1 AS id, 'new' AS name")
        wait_until(lambda: client.must("TABLE customer_names") == [("1", "new")], "the new view")


def test_the_schema_is_followed_across_a_restart(make_rowfence):
    with Postgres() as server:
        database = SHOP.shared(server)
        rowfence = make_rowfence(database.url()).start()
        server.stop()
        wait_until(lambda: "until the schema can be read" in rowfence.log, "a complaint")
        server.start()
        database.execute("CREATE TABLE later AS SELECT 7 AS tenant_id")
        with Client(rowfence.token()) as client:
            wait_until(lambda: client.send("TABLE later").rows == [("7",)], "the new table")
        rowfence.stop()


@pytest.mark.parametrize("reply, rule", [
    (b"\0\0\0\5hello", "planner-crash"),
    (b"\xff\xff\xff\xff", "planner-crash"),
    (b"", "planner-crash"),
    (None, "planner-unavailable"),
], ids=["garbage", "endless", "crash", "no-start"])
def test_a_rewriters_reply_is_not_trusted(rowfence, tmp_path, reply, rule):
    program = shutil.copy(BUILD / "rowfence-core", tmp_path)
    fake = tmp_path / "rowfence-planner"
    fake.write_text(f"""#!/usr/bin/python3
import os, sys
for reply in (bytes(4), {reply!r}) if {reply!r} is not None else ():
    sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(4), "big"))
    os.write(0, reply)
""")
    fake.chmod(0o755)
    command = [program, *rowfence.command("rewrite", "--tenant", 7, "--json", "TABLE orders")[1:]]
    done = subprocess.run(command, capture_output=True, check=False, env=rowfence.environment())
    report = json.loads(done.stdout)
    assert (done.returncode, report["statements"], report["refusal"]["rule"]) == (1, [], rule)


def test_rewrite_prints_sql_that_runs(module_proxy, module_shop, private):
    sql = "-- all of them\r\nSELECT name FROM customers ORDER BY 1 -- last"
    for arguments, text in [([sql], ""), ([], sql), (["-"], "\ufeff" + sql)]:
        done = module_proxy.run("rewrite", "--tenant", 7, *arguments, input=text, status=0)
        assert module_shop.execute(done.stdout) == private.execute(sql)
        assert "\x1b" not in done.stdout


def test_rewrite_is_read_only_as_a_token_is(module_proxy):
    sql = "TABLE countries; DELETE FROM orders"
    refused = json.loads(module_proxy.run("rewrite", "--tenant", 7, "--json", sql, status=1).stdout)
    assert refused["refusal"]["sqlstate"] == "25006"
    allowed = json.loads(module_proxy.run("rewrite", "--tenant", 7, "--write", "--json", sql,
                                          status=0).stdout)
    assert [(each["tables"], each["writes"]) for each in allowed["statements"]] == [
        (["public.countries"], False), (["public.orders"], True)]
    assert "does not fit" in module_proxy.run("rewrite", "--tenant", "acme", "TABLE orders",
                                              status=1).stderr


def test_rewrite_points_at_the_cause(module_proxy):
    sql = "SELECT 1\r\nFROM\t(SELECT '" + "é" * 100 + "') s, api_keys\r\nLIMIT 1"
    lines = module_proxy.run("rewrite", "--tenant", 7, sql, status=1).stderr.splitlines()
    assert lines[1].startswith("LINE 2: ") and lines[1].index("api_keys") == lines[2].index("^")


def test_rewrite_highlights_only_its_own_text_on_a_terminal(module_proxy):
    ours, theirs = pty.openpty()
    module_proxy.run("rewrite", "--tenant", 7, "SELECT '\x1b[2J' FROM orders", status=0,
                     capture_output=False, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": ""})
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert shown.startswith("SELECT '\\x1B[2J' FROM ") and "\x1b[1;32m7\x1b[0m" in shown
