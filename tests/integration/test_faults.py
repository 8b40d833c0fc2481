"""One tenant's trouble, or one server's, stays its own."""
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import wait_until
from support.activity import backends, wait_for_sleep
from support.forwarder import Forwarder
from support.monitor import Metrics
from support.wire import SYNC, TLS_REQUEST, Wire, query, run

NOTES = """CREATE TABLE notes (id int PRIMARY KEY, tenant_id int, body text);
           INSERT INTO notes SELECT n, n, 'of ' || n FROM generate_series(1, 20) n;
           CREATE TABLE secrets AS SELECT 'CANARY' AS secret"""
POLICY = "tenant_column: tenant_id\n"
SHARING = POLICY + "tables: {secrets: {shared: true}}"
READ = "SELECT body FROM notes"
CURSOR = f"DECLARE kept CURSOR WITH HOLD FOR {READ}"


@pytest.fixture
def notes(make_database):
    return make_database(NOTES)


@pytest.fixture
def network(postgres):
    with Forwarder(postgres.port) as forwarder:
        yield forwarder


def by_way_of(network, url):
    return url.replace(f":{network.target}/", f":{network.port}/")


def answer(url, sql=READ):
    """The statement's value, or the SQLSTATE at which it or the login failed."""
    with Wire(url, login=False) as wire:
        replies = wire.login()
        replies = replies if "E" in replies.kinds else wire.ask(sql)
    return replies.error["C"] if "E" in replies.kinds else replies.value


def reload(proxy, outcome="reloaded", **settings):
    before = proxy.log.count(outcome)
    proxy.configure(**settings)
    proxy.reload()
    wait_until(lambda: proxy.log.count(outcome) > before, outcome)


def pin_all(cleanup, url, sql):
    """Sessions that each keep a server connection, as many as the tenant can get."""
    wires = []
    while "E" not in (wire := cleanup.enter_context(Wire(url))).ask(sql).kinds:
        wires.append(wire)
    return wires


@pytest.mark.parametrize("sql", [CURSOR, "BEGIN"], ids=["cursors", "transactions"])
def test_two_tenants_leave_connections_for_others(notes, make_rowfence, cleanup, sql):
    proxy = make_rowfence(notes.url(), POLICY, pool={"size": 16, "wait_timeout": "500ms"}).start()
    held = [pin_all(cleanup, proxy.token(tenant), sql) for tenant in (1, 2)]
    assert [len(wires) for wires in held] == [12, 3]
    assert answer(proxy.token(7)) == "of 7"
    assert all(wire.ask("SELECT 1").value == "1" for wires in held for wire in wires)


@pytest.mark.parametrize("sql, busy", [(CURSOR, False), ("BEGIN", False), ("BEGIN", True)],
                         ids=["cursors", "transactions", "statements"])
def test_a_full_pool_is_reclaimed_from_the_tenant_with_most(notes, make_rowfence, cleanup, sql,
                                                            busy):
    proxy = make_rowfence(notes.url(), POLICY, pool={"size": 4, "wait_timeout": "2s"}).start()
    *greedy, modest = (cleanup.enter_context(Wire(proxy.token(each))) for each in (1, 1, 1, 2))
    for wire in (*greedy, modest):
        assert "E" not in wire.ask(sql).kinds
    for wire in greedy * busy:
        wire.send(query("SELECT pg_sleep(600)"))
    assert answer(proxy.token(7)) == "of 7"
    assert modest.ask("SELECT 1").value == "1"
    assert "others need" in greedy[0].rest().error["M"]
    assert busy or greedy[1].ask("SELECT 1").value == "1"


def test_a_tenants_only_transaction_is_not_reclaimed_but_its_idle_cursor_is(notes, make_rowfence):
    proxy = make_rowfence(notes.url(), POLICY, pool={"size": 1, "wait_timeout": "1s"}).start()
    with Wire(proxy.token(1)) as holder:
        holder.ask(f"BEGIN; {CURSOR}")
        assert answer(proxy.token(7)) == "53300"
        assert holder.ask("COMMIT").of("C") == ["COMMIT"]
        assert answer(proxy.token(7)) == "of 7"


def test_a_login_stops_waiting_once_its_tenants_share_is_taken(notes, network, make_rowfence):
    metrics = Metrics()
    proxy = make_rowfence(by_way_of(network, notes.url()), POLICY, metrics=metrics.settings,
                          pool={"size": 2, "per_tenant": 1}).start()
    metrics.wait_for('server_connections{state="idle"}', 1)
    network.mode = "swallow"  # so the pool's second connection stays on its way
    with Wire(proxy.token(9)) as other, Wire(proxy.token(7)) as first, \
            ThreadPoolExecutor() as threads:
        other.ask("BEGIN")
        first.send(query("BEGIN"))
        metrics.wait_for("clients_waiting", 1)
        login = threads.submit(Wire, proxy.token(7))
        metrics.wait_for("clients_waiting", 2)
        other.ask("COMMIT")
        login.result().close()
        assert first.until().kinds == "CZ"


def test_a_hung_host_is_left_for_the_next(notes, network, make_rowfence, postgres):
    metrics = Metrics()
    hosts = f"127.0.0.1:{network.port},127.0.0.1:{postgres.port}"
    proxy = make_rowfence(f"postgresql://app@{hosts}/{notes.name}", POLICY,
                          metrics=metrics.settings).start()
    with Wire(proxy.token(7)) as idle, Wire(proxy.token(7)) as busy:
        busy.ask("BEGIN")
        assert idle.ask(READ).value == "of 7"
        network.mode = "hang"
        busy.send(query(READ))
        wait_until(lambda: metrics.get("/healthz")[0] == 503, "ill health")
        assert busy.rest().error["C"] == "08006"
        assert "has stopped answering" in proxy.log
        assert idle.ask(READ).value == "of 7"
        wait_until(lambda: metrics.get("/healthz")[0] == 200, "good health")


def test_a_connection_that_is_cut_off_ends_but_a_busy_one_does_not(notes, network, make_rowfence):
    url = make_rowfence(by_way_of(network, notes.url()), POLICY).start().token(7)
    with Wire(url) as sending, Wire(url) as silent, Wire(url) as busy:
        for wire in sending, silent:
            wire.ask("BEGIN")
        for port, in notes.execute("SELECT client_port FROM pg_stat_activity WHERE datname = %s"
                                   " AND state = 'idle in transaction'", [notes.name]):
            network.lose_packets(port)
        sending.send(query(READ))
        # The server reads nothing while it sleeps, so the rest has nowhere to go.
        busy.send(run("SELECT pg_sleep(13)"), run("SELECT length($1)", "x" * (30 << 20)), SYNC)
        assert busy.until().value == str(30 << 20)
        assert [wire.rest().error["C"] for wire in (sending, silent)] == ["08006"] * 2


@pytest.mark.parametrize("attempt", [
    query("SELECT"), query("SET statement_timeout = 0"), query("RESET ALL"),
    run("SELECT set_config('statement_timeout', $1, false)", "1h") + SYNC],
    ids=["plain", "set", "reset", "parameter"])
def test_the_server_keeps_the_time_limit_without_the_proxy(notes, make_rowfence, attempt):
    proxy = make_rowfence(notes.url(), POLICY, limits={"statement_timeout": "1s"}).start()
    with Wire(proxy.token(7)) as wire:
        assert "E" not in wire.send(attempt).until().kinds
        wire.send(query("SELECT pg_sleep(600)"))
        pid = wait_for_sleep(notes)
        proxy.server.kill()
    wait_until(lambda: pid not in backends(notes), "the statement to end")


def test_a_reload_changes_the_time_limit_of_open_sessions(notes, make_rowfence):
    proxy = make_rowfence(notes.url(), POLICY).start()
    with Wire(proxy.token(7)) as wire:
        wire.ask("SET timezone = 'Asia/Tokyo'")
        for limit in "2min", "5s", "0":
            reload(proxy, limits={"statement_timeout": limit})
            assert wire.ask("SHOW statement_timeout").value == limit


def test_the_roles_own_settings_bound_a_clients(notes, make_rowfence):
    notes.execute(";".join(f"ALTER DATABASE {notes.name} SET {setting}" for setting in (
        "work_mem = '8MB'", "max_parallel_workers_per_gather = 1", "statement_timeout = '9s'")))
    url = make_rowfence(notes.url(), POLICY).start().token(7)
    assert answer(url, "SHOW statement_timeout") == "9s"
    assert answer(url, "SET hash_mem_multiplier = 1000") == "42501"
    for name, asked, given in [("work_mem", "200MB", "8MB"), ("work_mem", "1TB", "8MB"),
                               ("work_mem", "1MB", "1MB"),
                               ("max_parallel_workers_per_gather", "64", "1"),
                               ("max_parallel_workers_per_gather", "0", "0")]:
        for sql in f"SET {name} = '{asked}'", f"SELECT set_config('{name}', '{asked}', false)":
            assert answer(url, f"{sql}; SHOW {name}") == given
        with Wire(url, **{name: asked}) as wire:
            assert wire.ask(f"RESET ALL; SHOW {name}").value == given
        assert answer(url, f"SELECT set_config('{name}', lower('{asked}'), false)") == "42501"


def test_what_a_connection_keeps_prepared_is_bounded_in_bytes(notes, make_rowfence):
    with Wire(make_rowfence(notes.url(), POLICY).start().token(7)) as wire:
        for number in range(400):
            sql = f"{READ} WHERE id = 7 AND id + {number} IN ({'1,' * 3500} {7 + number})"
            assert wire.send((run(sql) + SYNC) * 2).until(times=2).value == "of 7"
    pid, = backends(notes)
    with open(f"/proc/{pid}/status") as status:
        assert int(status.read().split("RssAnon:")[1].split()[0]) < 128 << 10


def test_a_cancel_that_hangs_gives_up_its_slot(notes, network, make_rowfence):
    proxy = make_rowfence(by_way_of(network, notes.url()), POLICY,
                          pool={"per_tenant": 1, "wait_timeout": "15s"}).start()
    with Wire(proxy.token(7)) as wire:
        wire.send(query("SELECT pg_sleep(600)"))
        pid = wait_for_sleep(notes)
        network.mode, before = "swallow", len(network.sockets)
    wait_until(lambda: len(network.sockets) > before, "the cancel request")
    network.mode = "pass"
    assert answer(proxy.token(7)) == "of 7"
    notes.execute("SELECT pg_terminate_backend(%s)", [pid])


def test_a_cancel_uses_tls_where_the_connection_does(notes, network, make_rowfence, postgres):
    notes.execute("GRANT SELECT ON notes TO app_tls")
    url = notes.url("app_tls", postgres.password, sslmode="require")
    with Wire(make_rowfence(by_way_of(network, url), POLICY).start().token(7)) as wire:
        wire.send(query("SELECT pg_sleep(600)"))
        pid = wait_for_sleep(notes)
        wire.cancel()
        assert "user request" in wire.until().error["M"]
        assert wire.ask(READ).value == "of 7" and pid in backends(notes)
    assert set(network.openings) == {TLS_REQUEST}


def test_a_shard_that_is_down_holds_up_no_start_and_no_reload(notes, network, make_rowfence):
    network.mode = "drop"
    shards = [{"upstream": by_way_of(network, notes.url()), "tenants": [9]}]
    proxy = make_rowfence(notes.url(), SHARING, shards=shards).start()
    seven, nine = proxy.token(7), proxy.token(9)
    assert (answer(seven), answer(nine)) == ("of 7", "08006")
    network.mode = "pass"
    wait_until(lambda: answer(nine, "TABLE secrets") == "CANARY", "the shard")

    with Wire(nine) as stayer:
        assert stayer.ask("TABLE secrets").value == "CANARY"
        network.mode = "drop"
        reload(proxy, policy=POLICY)
        assert answer(seven, "TABLE secrets") == "42P01"
        network.mode = "pass"
        assert "D" not in stayer.ask("TABLE secrets").kinds
    wait_until(lambda: answer(nine) == "of 9", "the shard again")


def test_a_reload_that_fails_on_one_shard_is_never_in_force(notes, make_database, make_rowfence):
    lacking, added = make_database(NOTES + "; DROP TABLE secrets"), make_database(NOTES)
    shards = [{"upstream": lacking.url(), "tenants": [9]}]
    proxy = make_rowfence(notes.url(), POLICY, shards=shards).start()
    seen, over = set(), threading.Event()
    with Wire(proxy.token(7)) as wire:
        def watch():
            while not over.is_set():
                seen.add(wire.ask("TABLE secrets").kinds)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            for _ in range(3):
                reload(proxy, "old configuration stays", policy=SHARING,
                       shards=shards + [{"upstream": added.url(), "tenants": [3]}])
        finally:
            over.set()
            watcher.join()
    assert seen == {"EZ"}
    wait_until(lambda: not notes.value("SELECT count(*) FROM pg_stat_activity WHERE datname = %s",
                                       [added.name]), "the server that it named to be left alone")
