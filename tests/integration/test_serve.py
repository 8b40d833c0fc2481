"""Logins, TLS, reloads, faults and the end of `serve`."""
import os
import resource
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import psycopg
import pytest

from support import SHOP, Postgres, accepts_connections, make_certificate, wait_until
from support.activity import backends, wait_for_sleep
from support.audit_log import logged
from support.wire import SYNC, Wire, bind, describe, execute, parse, query, run

COUNT = "SELECT count(*) FROM orders"


def reload(proxy, outcome="reloaded", **settings):
    before = proxy.log.count(outcome)
    proxy.configure(**settings)
    proxy.reload()
    wait_until(lambda: proxy.log.count(outcome) > before, outcome)


def login_error(url):
    with Wire(url, login=False) as wire:
        return wire.login().error


def test_only_a_whole_token_logs_in(proxy):
    seven, nine = urlsplit(proxy.token(7)), urlsplit(proxy.token(9))
    for user, password in [(nine.username, seven.password), (seven.username, "guess"),
                           ("postgres", "")]:
        assert login_error(f"postgresql://{user}:{password}@127.0.0.1:{proxy.port}/x"
                           )["C"] == "28P01"
    logins = [record for record in logged(proxy) if record["type"] == "login"]
    assert [(record["verdict"], record.get("tenant")) for record in logins] == [
        ("refused", None)] * 3


def test_a_session_ends_with_its_token(proxy):
    url = proxy.token(7, ttl="2s")
    with Wire(url, login=False) as wire:
        assert "expired" in repr(wire.login() + wire.rest())
    assert "expired" in login_error(url)["M"]


def test_revoking_ends_what_a_tenant_is_running(proxy, shop):
    url = proxy.token(7)
    with Wire(url) as revoked, Wire(proxy.token(9)) as other:
        revoked.send(query("SELECT pg_sleep(600)"))
        pid = wait_for_sleep(shop)
        proxy.run("revoke", "--tenant", 7, status=0)
        assert "revoked" in login_error(url)["M"]
        assert "revoked" in revoked.rest().error["M"]
        wait_until(lambda: pid not in backends(shop), "the statement to end")
        assert other.ask(COUNT).value == "30"


def test_a_login_that_never_finishes(rowfence):
    rowfence.configure(login_timeout="200ms")
    with Wire(rowfence.start().token(), login=False) as wire:
        assert "login_timeout" in wire.send(b"\0\0\1\0\0\3").rest().error["M"]


def test_max_clients_leaves_room_to_cancel(rowfence, shop):
    rowfence.configure(max_clients=1)
    url = rowfence.start().token()
    with Wire(url) as wire:
        assert "max_clients" in login_error(url)["M"]
        wire.send(query("SELECT pg_sleep(600)"))
        wait_for_sleep(shop)
        wire.cancel()
        assert wire.until().error["C"] == "57014"


def test_tls_both_ways_and_a_unix_socket(rowfence, shop, postgres):
    certificate, key = make_certificate(rowfence.folder)
    rowfence.configure(upstream=shop.url("app_tls", postgres.password, sslmode="require"),
                       tls={"cert_file": str(certificate), "key_file": str(key)}, socket_dir=".")
    url = rowfence.start().token(7)
    big = "x" * 3_000_000
    with psycopg.connect(url, sslmode="verify-full", sslrootcert=certificate,
                         channel_binding="require") as connection:
        assert connection.execute(f"{COUNT} UNION ALL SELECT length(%s)", [big]).fetchall() == [
            (30,), (len(big),)]
        assert connection.execute("SELECT %s::text", [big]).fetchone() == (big,)
    assert "requires TLS" in login_error(url)["M"]
    with psycopg.connect(url, host=str(rowfence.folder)) as connection:
        assert connection.execute(COUNT).fetchone() == (30,)


@pytest.mark.parametrize("variable", ["PGPASSWORD", "PGPASSFILE"])
def test_the_upstream_password_comes_as_for_libpq(rowfence, shop, postgres, variable):
    file = rowfence.folder / "pgpass"
    file.write_text(f"*:*:*:app_scram:{postgres.password}\n")
    file.chmod(0o600)
    rowfence.configure(upstream=shop.url("app_scram"))
    rowfence.start(env={variable: postgres.password if variable == "PGPASSWORD" else str(file)})
    with Wire(rowfence.token()) as wire:
        assert wire.ask(COUNT).value == "30"


def test_serve_names_what_keeps_it_from_starting(rowfence, shop):
    def complaint(**settings):
        before = dict(rowfence.settings)
        rowfence.configure(**settings)
        errors = rowfence.run("serve", status=2).stderr
        rowfence.settings = before
        return errors

    assert "allow_plaintext" in complaint(listen=f"0.0.0.0:{rowfence.port}")
    assert "password authentication failed" in complaint(upstream=shop.url("app_scram", "wrong"))
    assert "No such file" in complaint(tls={"cert_file": "none.crt", "key_file": "none.key"})
    with socket.create_server(("127.0.0.1", rowfence.port)):
        assert "already in use" in complaint()


def test_prepared_statements_obey_the_policy_in_force(proxy):
    with Wire(proxy.token(7)) as wire:
        count = "SELECT count(*) FROM products"
        wire.ask(f"PREPARE p AS {count}; BEGIN")
        wire.send(parse(count, "s"), bind("s", portal="bound"), parse("SELECT 1", "one"),
                  bind("one", portal="harmless"), SYNC, query("SAVEPOINT s")).until(times=2)
        reload(proxy, policy=SHOP.policy + "  products: {deny: true}\n")
        wait_until(lambda: "E" in wire.send(query(count), query("ROLLBACK TO s")
                                            ).until(times=2).kinds, "the new policy")
        assert wire.send(execute("harmless"), SYNC).until().value == "1"
        for attempt in (execute("bound") + SYNC, bind("s") + execute() + SYNC, query("EXECUTE p")):
            replies = wire.send(attempt).until()
            assert replies.error["C"] in ("42501", "42P01") and "D" not in replies.kinds
            wire.ask("ROLLBACK TO s")
        wire.ask("ROLLBACK")
        reload(proxy, policy=SHOP.policy)
        wait_until(lambda: wire.ask("EXECUTE p").of("D") == [["5"]], "the old policy")


def test_a_prepared_statement_does_not_change_its_columns_unnoticed(proxy, shop):
    with Wire(proxy.token(7)) as wire:
        wire.send(parse("SELECT * FROM tenants", "all"), describe("S", "all"),
                  parse("SELECT name FROM tenants", "one"), describe("S", "one"), SYNC).until()
        shop.execute("ALTER TABLE tenants ADD plan text; CREATE TABLE fresh (tenant_id int)")
        wait_until(lambda: "E" not in wire.ask("TABLE fresh").kinds, "the new schema")
        assert wire.send(bind("one"), execute(), SYNC).until().value == "Seven Ltd"
        error = wire.send(bind("all"), execute(), SYNC).until().error
        assert (error["C"], error["R"]) == ("0A000", "RevalidateCachedQuery")


def test_a_reload_names_what_needs_a_restart(proxy):
    reload(proxy, workers=3, metrics={"listen": f"127.0.0.1:{proxy.port}"})
    for key in ("workers", "metrics.listen"):
        assert f"the new `{key}` takes effect at the next start" in proxy.log


def test_a_bad_reload_keeps_the_old_configuration(proxy):
    with Wire(proxy.token(7)) as wire:
        reload(proxy, "old configuration stays", tenant_colum="x", limits={"rows_returned": 1})
        assert "tenant_colum" in proxy.log
        reload(proxy, "old configuration stays", tenant_colum=None,
               tables={"orders": {"tenant_column": "nope"}})
        assert "nope" in proxy.log
        assert len(wire.ask("SELECT id FROM orders").of("D")) == 30
        del proxy.settings["tables"]
        reload(proxy)
        assert "rows_returned" in wire.ask("SELECT id FROM orders").error["M"]
    assert [record["verdict"] for record in logged(proxy) if record["type"] == "reload"] == [
        "failed", "failed", "ok"]


def test_row_level_security_knows_the_tenant_after_a_reset(rowfence, shop):
    """A policy that fails without the setting, and hides every row with a wrong one."""
    shop.execute("""
        ALTER TABLE products ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY rowfence ON products
            USING (tenant_id = ANY (current_setting('rowfence.tenants')::int[]))""")
    rowfence.configure(pool={"size": 1})
    rowfence.start()
    with Wire(rowfence.token(7)) as seven, Wire(rowfence.token(3, 9)) as analyst:
        for reset in ("SELECT 1", "RESET ALL", "DISCARD ALL"):
            for wire, count in ((seven, "5"), (analyst, "10")):
                assert wire.send(run(reset), run("SELECT count(*) FROM products"), SYNC
                                 ).until().value == count
                assert wire.ask("SELECT count(*) FROM products").value == count


def test_every_statement_has_a_record_before_its_reply(rowfence):
    rowfence.configure(audit={"parameters": True})
    with Wire(rowfence.start().token(7, write=True)) as wire:
        wire.ask(f"{COUNT}; SELECT 1 / 0; SELECT 'never run'")
        wire.send(run("DELETE FROM events WHERE kind = $1", "own event"), SYNC).until()
        wire.ask("DROP TABLE orders")
        wire.send(run("SELECT nope FROM orders"), SYNC).until()
        rowfence.server.kill()
    login, *records = logged(rowfence, "--tenant", 7)
    assert (login["type"], login["verdict"]) == ("login", "ok")
    assert [(each["sql"].split()[0], each["verdict"], each.get("sqlstate"), each.get("rows"))
            for each in records] == [
        ("SELECT", "ok", None, 1), ("SELECT", "failed", "22012", None),
        ("DELETE", "sent", None, None), ("DELETE", "ok", None, 14),
        ("DROP", "refused", "42501", None), ("SELECT", "failed", "42703", None)]
    assert "tenant_id" in records[0]["rewritten"] and records[0]["token"] == login["token"]
    assert records[3]["parameters"] == ["own event"]


@pytest.mark.parametrize("first", [COUNT, "DELETE FROM events"])
def test_statements_are_refused_while_the_log_cannot_be_written(rowfence, shop, first):
    server = rowfence.start().server
    with Wire(rowfence.token(7, write=True)) as wire:
        wire.ask(COUNT)
        _, most = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1, most))
        for sql in (first, COUNT, "DELETE FROM events"):
            replies = wire.ask(sql)
            assert "audit log" in replies.error["M"] and "C" not in replies.kinds
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (most, most))
        assert wire.ask("SELECT count(*) FROM events").value == "14"


def test_a_killed_backend_costs_its_client_alone(proxy, shop):
    url = proxy.token(7, write=True)
    with Wire(url) as victim, Wire(url) as other:
        victim.send(query("DELETE FROM events; SELECT pg_sleep(600)"))
        shop.execute("SELECT pg_terminate_backend(%s)", [wait_for_sleep(shop)])
        error = victim.rest().error
        assert (error["S"], error["C"]) == ("FATAL", "57P01")
        assert other.ask("SELECT count(*) FROM events").value == "14"


def test_it_recovers_from_a_restart_and_replays_nothing(make_rowfence):
    with Postgres() as server:
        database = server.create_database("CREATE TABLE notes (tenant_id int)")
        proxy = make_rowfence(database.url(), "tenant_column: tenant_id").start()
        url = proxy.token(7, write=True)
        with Wire(url) as busy, Wire(url) as idle:
            idle.send(parse("SELECT count(*) FROM notes", "s"), SYNC).until()
            busy.send(query("INSERT INTO notes VALUES (7); SELECT pg_sleep(600)"))
            wait_for_sleep(database)
            server.stop("immediate")
            assert busy.rest().error["C"] == "08006"
            assert "Connection refused" in login_error(url)["M"]
            assert "Connection refused" in idle.ask("INSERT INTO notes VALUES (7)").error["M"]
            server.start()
            assert idle.send(bind("s"), execute(), SYNC).until().value == "0"


def test_sigterm_lets_transactions_finish(proxy, shop):
    url = proxy.token(7, write=True)
    with Wire(url) as busy, Wire(url) as idle:
        busy.ask("BEGIN; DELETE FROM events")
        proxy.server.terminate()
        assert idle.rest().error["C"] == "57P01"
        wait_until(lambda: not accepts_connections(proxy.port), "the port to close")
        assert busy.ask("COMMIT").of("C") == ["COMMIT"]
        assert proxy.server.wait(30) == 0
    assert shop.value("SELECT count(*) FROM events WHERE tenant_id = 7") == 0


def test_draining_has_a_deadline(rowfence, shop):
    rowfence.configure(drain_timeout="100ms")
    with Wire(rowfence.start().token(7)) as wire:
        wire.send(query("SELECT pg_sleep(600)"))
        wait_for_sleep(shop)
        rowfence.server.terminate()
        assert wire.rest().error["C"] == "57P01"
        assert rowfence.server.wait(30) == 0
    wait_until(lambda: not backends(shop), "the statement to end")


def test_a_private_proxy_lasts_as_long_as_its_input(rowfence):
    private = rowfence.spawn("serve", "--private", "own.sock", stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE)
    assert private.stdout.readline() == "ready\n"
    assert (rowfence.state_dir / "own.sock").is_socket() and not accepts_connections(rowfence.port)
    private.stdin.close()
    assert private.wait(30) == 0
    assert not (rowfence.state_dir / "own.sock").exists()


def test_a_gateway_that_dies_is_started_again(rowfence):
    rowfence.configure(apis={"crm": {"url": "https://api.crm.example", "tenants": [7]}})
    pid = rowfence.start().server.pid

    def gateway():
        with open(f"/proc/{pid}/task/{pid}/children") as children:
            return set(children.read().split())

    first, = wait_until(gateway, "the gateway")
    wait_until(lambda: "listening" in rowfence.log, "the start to finish")
    os.kill(int(first), signal.SIGKILL)
    wait_until(lambda: gateway() - {first}, "another gateway")
