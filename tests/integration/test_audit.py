"""What `serve` writes to the audit log, also when it is killed and when the disk is full."""
import itertools
import os
import shutil
import threading
from pathlib import Path

import psycopg
import pytest

from support import wait_until
from support.audit_log import logged
from support.monitor import Metrics


def statements(rowfence, *filters):
    return logged(rowfence, "--type", "statement", *filters)


def test_a_record_says_who_sent_what_and_what_ran(proxy):
    sql = "SELECT id FROM orders WHERE id > 0 -- é"
    with proxy.connect(7) as connection:
        rows = connection.execute(sql).fetchall()
        for bad in ("SELECT secret FROM api_keys", "SELECT 1 / (id - id) FROM orders"):
            with pytest.raises(psycopg.Error):
                connection.execute(bad)
        login, ran, refused, failed = logged(proxy, "--tenant", 7)

    assert (login["type"], login["verdict"]) == ("login", "ok")
    assert ran["token"] == login["token"] and ran["client"].startswith("127.0.0.1:")
    assert (ran["sql"], ran["verdict"], ran["rows"]) == (sql, "ok", len(rows))
    assert ran["tables"] == ["public.orders"] and ran["duration_us"] >= 0
    added = "".join(ran["rewritten"].encode()[start:start + length].decode()
                    for start, length in ran["added"])
    assert "tenant_id" in added and "id > 0" not in added
    assert (refused["verdict"], refused["rewritten"]) == ("refused", None)
    assert refused["rule"] and "api_keys" in refused["reason"]
    assert (failed["verdict"], failed["sqlstate"]) == ("failed", "22012")
    assert "intact" in proxy.run("log", "--verify", status=0).stdout


def test_a_table_is_one_entry_whatever_its_name_holds(make_database, make_rowfence):
    name = 'a\npublic.b"'
    database = make_database('CREATE TABLE "a\npublic.b""" (id serial, org int)')
    proxy = make_rowfence(database.url(), "tenant_column: org").start()
    with proxy.connect(7, write=True) as connection:
        connection.execute('INSERT INTO "a\npublic.b""" DEFAULT VALUES')
    assert statements(proxy)[-1]["tables"] == [f"public.{name}"]


def test_filters_give_the_same_without_the_key_that_spares_them_parsing(proxy):
    with proxy.connect(7) as connection:
        connection.execute(
            """SELECT ',"verdict":"refused","tables":["public.orders"]' FROM customers""")
        connection.execute("TABLE orders")
        with pytest.raises(psycopg.Error):
            connection.execute("TABLE api_keys")
    proxy.stop()
    filters = [("--verdict", "refused"), ("--table", "orders"), ("--rule", "unknown"),
               ("--type", "login", "--type", "statement"), ("--tenant", 7, "--until", "1h")]
    found = [logged(proxy, *words) for words in filters]
    assert [len(records) for records in found] == [1, 1, 0, 4, 0]
    (proxy.state_dir / "audit.key").unlink()
    assert [logged(proxy, *words) for words in filters] == found


def test_a_write_is_recorded_before_it_runs(proxy, shop):
    with shop.connect() as holder, proxy.connect(7, write=True) as connection:
        holder.execute("BEGIN; LOCK orders")
        writer = threading.Thread(target=connection.execute, args=["UPDATE orders SET total = 1"])
        writer.start()
        wait_until(lambda: shop.value("SELECT count(*) FROM pg_locks WHERE NOT granted"), "a wait")
        assert [record["verdict"] for record in statements(proxy)] == ["sent"]
        holder.execute("COMMIT")
        writer.join()
    assert [record["verdict"] for record in statements(proxy)] == ["sent", "ok"]


def test_parameters_are_logged_only_on_request(proxy):
    def parameters():
        connection.execute("SELECT %t::text, %b::bytea, %s::int", ["é\n", b"\0\xff", None])
        return statements(proxy)[-1].get("parameters")

    with proxy.connect(7) as connection:
        assert parameters() is None
        proxy.configure(audit={"parameters": True})
        proxy.reload()
        assert wait_until(parameters, "the reload") == ["é\n", {"hex": "00ff"}, None]
    assert wait_until(lambda: logged(proxy, "--type", "reload"), "its record")


def test_redaction_leaves_no_literal_in_any_file(rowfence):
    rowfence.configure(audit={"redact_literals": True})
    with rowfence.start().connect(7, write=True) as connection:
        for sql in ("SELECT id FROM customers WHERE email = 'hush' AND id <> 5550123 /* hush */",
                    "SELECT id FROM customers WHERE email LIKE $$%hush$$ AND name = E'\\'hush'",
                    "SELECT 'hush'::int", "SELECT 1 'hush'", "SELECT 'O'hush", "SELECT 'hush",
                    "SELECT set_config('hush', 'hush', false)", "SELECT nextval('hush')",
                    "CREATE ROLE r PASSWORD 'hush'", "SET search_path = 'hush'",
                    "INSERT INTO customers (tenant_id, name) VALUES (5550123, 'hush')"):
            try:
                connection.execute(sql)
            except psycopg.Error:
                pass
    rowfence.run("run", "--tenant", 7, "--", "echo", "SELECT 'hush'", status=0)
    records = statements(rowfence)
    assert records[0]["sql"] == "SELECT id FROM customers WHERE email = ? AND id <> ? /**/"
    assert len(records) >= 11
    stored = "".join(path.read_text() for path in rowfence.state_dir.rglob("*.jsonl"))
    assert "hush" not in stored and "5550123" not in stored


def test_the_log_can_be_turned_off_and_metrics_stay(rowfence):
    metrics = Metrics()
    rowfence.configure(audit={"enabled": False}, metrics=metrics.settings)
    with rowfence.start().connect(7) as connection:
        connection.execute("SELECT 1")
    metrics.wait_for('statements_total{verdict="ok"}', 1)
    assert logged(rowfence) == []


def test_after_kill_9_every_answered_statement_and_every_write_is_there(rowfence, shop):
    rowfence.configure(audit={"rotate_size": "16KB"})
    url = rowfence.start().token(7, write=True)
    answered = []

    def work(name):
        try:
            with psycopg.connect(url, autocommit=True) as connection:
                for index in itertools.count():
                    for sql in (f"INSERT INTO customers (name) VALUES ('w{name}-{index}')",
                                f"SELECT 'r{name}-{index}'"):
                        connection.execute(sql)
                        answered.append(sql)
        except psycopg.OperationalError:
            pass

    workers = [threading.Thread(target=work, args=[name]) for name in range(4)]
    for worker in workers:
        worker.start()
    wait_until(lambda: len(answered) > 300, "some statements")
    rowfence.server.kill()
    rowfence.server.wait()
    for worker in workers:
        worker.join()

    assert set(answered) <= {record["sql"] for record in statements(rowfence, "--verdict", "ok")}
    written = {f"INSERT INTO customers (name) VALUES ('{name}')"
               for name, in shop.execute("SELECT name FROM customers WHERE name ~ '^w[0-3]-'")}
    assert written <= {record["sql"] for record in statements(rowfence, "--verdict", "sent")}

    # A kill rarely lands inside a write, so make what it would leave.
    for chain in rowfence.state_dir.glob("audit/tenants/7/*"):
        newest = max(chain.glob("*.jsonl"))
        newest.chmod(0o600)
        with newest.open("a") as log:
            log.write('{"v":1,"time":"20')
    with rowfence.start().connect(7) as connection:
        connection.execute("SELECT 'again'")
    assert statements(rowfence)[-1]["sql"] == "SELECT 'again'"
    assert "torn" in rowfence.run("log", "--verify", status=0).stdout


def start_with_small_disk(rowfence, monkeypatch):
    """Gives the log a file system of its own, and returns where that can be seen from here."""
    folder = rowfence.state_dir / "audit"
    rowfence.state_dir.mkdir(mode=0o700)
    folder.mkdir()
    plain = rowfence.command
    with monkeypatch.context() as patch:
        patch.setattr(rowfence, "command", lambda *words: [
            "unshare", "--map-root-user", "--mount", "sh", "-c",
            'mount -t tmpfs -o size=256k log "$0" && exec "$@"', str(folder), *plain(*words)])
        rowfence.start()
    return Path(f"/proc/{rowfence.server.pid}/root{folder}")


def test_on_a_full_disk_statements_are_refused_until_there_is_room(rowfence, shop, monkeypatch):
    metrics = Metrics()
    rowfence.configure(metrics=metrics.settings, alerts={"refusals": 2, "block": ["refusals"]})
    disk = start_with_small_disk(rowfence, monkeypatch)
    url = rowfence.token(7, write=True)
    padding = f" AS _{'x' * 8192}"  # more than the last page of a file has room for

    def runs(sql):
        try:
            return connection.execute(sql + padding)
        except psycopg.Error as error:
            assert error.sqlstate == "58030" and "audit log" in str(error)
            return None

    with psycopg.connect(url, autocommit=True) as connection:
        assert runs("SELECT 'before'")
        with (disk / "filler").open("wb", buffering=0) as filler, pytest.raises(OSError):
            while True:
                filler.write(os.urandom(4096))

        for _ in range(3):
            assert not runs("INSERT INTO customers (name) VALUES ('unlogged') RETURNING id")
            assert not runs("SELECT count(*) FROM customers")
        assert shop.value("SELECT count(*) FROM customers WHERE name = 'unlogged'") == 0
        metrics.wait_for("audit_log_writable", 0)
        assert metrics.get("/healthz") == (503, "the audit log cannot be written\n")

        (disk / "filler").unlink()
        wait_until(lambda: metrics.get("/healthz")[0] == 200, "recovery without any traffic")
        assert runs("SELECT 'after'")

    shutil.copytree(disk, rowfence.state_dir / "audit", dirs_exist_ok=True)
    assert "torn" not in rowfence.run("log", "--verify", status=0).stdout
    assert statements(rowfence)[-1]["sql"].startswith("SELECT 'after'")
    assert logged(rowfence, "--type", "alert") == []


def test_old_files_expire_while_serving(rowfence):
    rowfence.configure(audit={"keep": "1s", "rotate_size": "4KB"})
    with rowfence.start().connect(7) as connection:
        for index in range(60):
            connection.execute(f"SELECT {index}")
        wait_until(lambda: "SELECT 0" not in [record["sql"] for record in statements(rowfence)],
                   "the oldest file to go")
        connection.execute("SELECT 'new'")
        rowfence.run("log", "--verify", status=0)
    assert list(rowfence.state_dir.glob("audit/tenants/7/*/*.expired"))
