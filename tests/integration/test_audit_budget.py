"""One tenant cannot fill the log's disk, and a full disk does not stop a revocation."""
import base64
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from support import Client, wait_until
from support.audit_log import logged

KB = 1024


def log_size(rowfence):
    return sum(path.stat().st_size for path in (rowfence.state_dir / "audit").rglob("*.jsonl"))


def test_the_tenant_that_uses_up_its_budget_waits_and_no_other(rowfence):
    rowfence.configure(audit={"budget": "1MB"})
    with ThreadPoolExecutor() as threads, Client(rowfence.start().token(7)) as flooder:
        def flood():
            for _ in range(30):
                flooder.must(f"SELECT length('{'x' * 100 * KB}')")

        flooding = threads.submit(flood)
        wait_until(lambda: "tenant 7 has used up" in rowfence.log, "the budget to run out")
        run = subprocess.Popen(rowfence.command("run", "--tenant", "7", "--", "true"),
                               env=rowfence.environment(), stderr=subprocess.PIPE, text=True)
        try:
            assert "tenant 7 has used up" in run.stderr.readline()
            with rowfence.connect(9) as other:
                assert other.execute("SELECT 1").fetchall() == [(1,)]
            assert not flooding.done() and run.poll() is None and log_size(rowfence) < 1300 * KB
            assert logged(rowfence, "--type", "run") == []
        finally:
            run.terminate()
            run.communicate()
            rowfence.configure(audit={"budget": "1GB"})
            rowfence.reload()
        flooding.result()
    assert len(logged(rowfence, "--tenant", 7, "--type", "statement")) == 30


def test_a_tenant_far_over_its_budget_cannot_log_in(rowfence):
    rowfence.configure(audit={"budget": "1MB"}, workers=1)
    with Client(rowfence.start().token(7)) as flooder:
        flooder.must(f"SELECT length('{'x' * 2048 * KB}')")
        with pytest.raises(psycopg.OperationalError, match="budget"):
            rowfence.connect(7)


@pytest.mark.parametrize("filler", ["x", "é", "\x01", '"'])
def test_a_long_statement_is_stored_whole_but_once(module_proxy, filler):
    sql = f"UPDATE orders /*{filler * 100 * KB}*/ SET total = total"
    with Client(module_proxy.token(7, write=True)) as client:
        before = log_size(module_proxy)
        client.must(sql)
    assert log_size(module_proxy) - before < 1.5 * len(sql.encode())
    sent, outcome = logged(module_proxy, "--type", "statement")[-2:]
    encoded = sent.get("sql_base64url")
    assert (base64.urlsafe_b64decode(encoded + "==").decode() if encoded else sent["sql"]) == sql
    assert outcome["abridged"] and outcome["sql"].endswith("SET total = total")
    assert "\ufffd" not in outcome["sql"] + outcome["rewritten"]
    added = [outcome["rewritten"].encode()[start:start + length]
             for start, length in outcome["added"]]
    assert b"tenant_id = 7" in b"".join(added)


def test_a_full_disk_has_room_for_revocations_and_alerts(rowfence, monkeypatch):
    rowfence.configure(alerts={"failed_logins": 1})
    rowfence.state_dir.mkdir(mode=0o700)
    plain = rowfence.command
    monkeypatch.setattr(rowfence, "command", lambda *words: [
        "unshare", "--map-root-user", "--mount", "sh", "-c",
        'mount -t tmpfs -o size=12m,mode=700 state "$0" && exec "$@"', str(rowfence.state_dir),
        *plain(*words)])
    pid = rowfence.start().server.pid
    monkeypatch.setattr(rowfence, "command", lambda *words: [
        "nsenter", "--target", str(pid), "--user", "--mount", "--preserve-credentials",
        f"--wd={rowfence.folder}", *plain(*words)])
    url = rowfence.token(7)
    with pytest.raises(OSError, match="No space"):
        Path(f"/proc/{pid}/root{rowfence.state_dir}/filler").write_bytes(bytes(12 * KB * KB))
    with Client(url) as client:
        assert client.send("SELECT 1").sqlstate == "58030"

    rowfence.run("revoke", "--tenant", 7, status=0)
    with pytest.raises(psycopg.OperationalError, match="revoked"):
        psycopg.connect(url)
    wait_until(lambda: logged(rowfence, "--type", "alert"), "the alert's record")
    assert len(logged(rowfence, "--type", "revocation")) == 1
