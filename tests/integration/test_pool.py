"""Clients that share server connections, and must not notice."""
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import wait_until
from support.activity import backends, wait_for_sleep
from support.wire import SYNC, Wire, bind, describe, execute, message, parse, query, run


@pytest.fixture
def one(rowfence):
    """A proxy with a single server connection."""
    rowfence.configure(pool={"size": 1})
    return rowfence.start()


@pytest.fixture
def pair(one):
    with Wire(one.token(7, write=True)) as seven, Wire(one.token(9, write=True)) as nine:
        yield seven, nine


def test_many_clients_share_few_connections(rowfence, shop):
    rowfence.configure(pool={"size": 4}, workers=2)
    urls = {tenant: rowfence.token(tenant) for tenant in (3, 7, 9)}
    rowfence.start()

    def work(tenant):
        with Wire(urls[tenant]) as wire:
            wire.send(parse("SELECT DISTINCT tenant_id FROM orders", "s"), SYNC).until()
            return {row[0] for _ in range(30) for row in wire.send(
                run("BEGIN"), bind("s"), execute(), SYNC, query("COMMIT")).until(times=2).of("D")}

    tenants = [3, 7, 9] * 8
    with ThreadPoolExecutor(len(tenants)) as threads:
        assert list(threads.map(work, tenants)) == [{str(tenant)} for tenant in tenants]
    assert 2 <= len(backends(shop)) <= 4


def test_settings_follow_their_client(pair):
    seven, nine = pair
    seven.ask("SET timezone = 'Asia/Tokyo'; SET statement_timeout = '9s'")
    seven.send(run("SELECT set_config('extra_float_digits', $1, false)", 0), SYNC).until()
    seven.ask("BEGIN; SET datestyle = German; SAVEPOINT s; SET bytea_output = escape;"
              "ROLLBACK TO s; SET LOCAL intervalstyle = iso_8601; COMMIT")
    show = ("SHOW timezone; SHOW statement_timeout; SHOW extra_float_digits; SHOW datestyle;"
            "SHOW bytea_output; SHOW intervalstyle")
    for _ in range(2):
        assert sum(nine.ask(show).of("D"), []) == ["UTC", "30s", "1", "ISO, MDY", "hex",
                                                   "postgres"]
        replies = seven.ask(show)
        assert sum(replies.of("D"), []) == ["Asia/Tokyo", "9s", "0", "German, DMY", "hex",
                                            "postgres"]
        assert not replies.of("S")


def test_prepared_statements_follow_their_client_alone(pair):
    seven, nine = pair
    for wire in pair:
        wire.send(parse("SELECT min(tenant_id) FROM orders", "s"), SYNC).until()
    seven.send(query("PREPARE p AS SELECT name FROM tenants"), parse("SELECT 'unnamed'"), SYNC)
    seven.until(times=2)
    assert nine.send(bind("s"), execute(), SYNC).until().value == "9"
    for guess in ["p", "", "rowfence_trial"] + [f"rowfence_{letter}" for letter in "abcde"]:
        assert nine.send(bind(guess), execute(), SYNC).until().error["C"] == "26000"
        assert nine.send(describe("S", guess), SYNC).until().error["C"] == "26000"
        assert not guess or nine.ask(f"EXECUTE {guess}").error["C"] == "26000"
    nine.ask("DISCARD ALL")
    assert seven.send(bind(), execute(), SYNC).until().value == "unnamed"
    assert seven.send(bind("s"), execute(), SYNC).until().value == "7"
    assert seven.ask("EXECUTE p").value == "Seven Ltd"


def test_a_kept_statement_does_not_keep_an_old_constant(pair):
    seven, nine = pair
    epoch = "SELECT extract(epoch FROM timestamptz '1970-01-02 00:00')::int"
    nine.ask("SET timezone = 'Asia/Tokyo'")
    for _ in range(3):
        assert [wire.send(run(epoch), SYNC).until().value for wire in pair] == ["86400", "54000"]
    for present in ("'now'::timestamptz", "'now()'::timestamptz", "$${now()}$$::timestamptz[]"):
        times = {seven.send(run(f"SELECT {present}"), SYNC).until().value for _ in range(4)}
        assert len(times) == 4


def test_a_sequences_last_value_stays_with_its_client(pair):
    seven, nine = pair
    made = seven.ask("INSERT INTO orders (total) VALUES (1) RETURNING id").value
    assert made not in repr(nine.ask("SELECT lastval()").of("D"))
    assert made not in repr(nine.ask("SELECT currval('orders_id_seq')").of("D"))


def test_a_held_cursor_keeps_its_connection(pair):
    seven, nine = pair
    seven.ask("DECLARE c CURSOR WITH HOLD FOR SELECT id FROM orders ORDER BY id")
    nine.send(query("FETCH c"))
    assert [seven.ask("FETCH c").value for _ in range(2)] == ["1", "4"]
    seven.ask("CLOSE c")
    assert nine.until().error["C"] == "34000"


@pytest.mark.parametrize("last_words, until", [
    (query("BEGIN; SET timezone = 'Asia/Tokyo'; DELETE FROM events"), "Z"),
    (query("DECLARE c CURSOR WITH HOLD FOR SELECT name FROM customers"), "Z"),
    (query("COPY events FROM STDIN") + message("d", b"7\t2026-03-01\thalf\n7\t20")[:-1], "G"),
    (run("DELETE FROM events"), "C"),
    (query("SELECT repeat(name, 9999) FROM customers, generate_series(1, 9999)"), "D"),
    (run("SELECT 1") + run("SELECT pg_sleep(600)") + SYNC, "C"),
], ids=["transaction", "cursor", "copy", "no sync", "result", "running"])
def test_nothing_outlives_a_disconnect(pair, shop, last_words, until):
    seven, nine = pair
    seven.send(last_words).until(until)
    seven.close()
    assert nine.ask("SHOW timezone; SELECT DISTINCT tenant_id FROM events") == nine.ask(
        "SHOW timezone; SELECT DISTINCT tenant_id FROM events")
    assert nine.ask("SHOW timezone").value == "UTC"
    assert nine.ask("FETCH c").error["C"] == "34000"
    assert shop.value("SELECT count(*) FROM events WHERE tenant_id = 7") == 14
    wait_until(lambda: len(backends(shop)) == 1, "the old connection to end")


def test_clients_that_vanish_use_up_no_other_tenants_connection(rowfence, shop):
    rowfence.configure(workers=1)  # each worker's pool learns of vanishing clients for itself
    proxy = rowfence.start()

    def vanish():
        with Wire(proxy.token(7)) as wire:
            wire.ask("BEGIN; SELECT 1")
        wait_until(lambda: not backends(shop, "state = 'idle in transaction'"), "its end")

    vanish()
    with Wire(proxy.token(9)) as quiet:
        quiet.ask("SELECT 'quiet'")
        own = backends(shop, "query LIKE '%quiet%'")
        vanish()
        vanish()
        assert own and backends(shop, "query LIKE '%quiet%'") == own


def test_tenants_take_turns(one, cleanup):
    busy_url = one.token(7)
    holder, *crowd = (cleanup.enter_context(Wire(busy_url)) for _ in range(9))
    quiet = cleanup.enter_context(Wire(one.token(9)))
    clock = "SELECT extract(epoch FROM clock_timestamp())"
    holder.ask("BEGIN; " + clock)
    quiet_first = holder.ask(clock)  # now the plan is cached, so the order of arrival is kept
    for wire in crowd + [quiet]:
        wire.send(query(clock))
    holder.ask(clock)
    holder.ask("COMMIT")
    served = float(quiet.until().value)
    assert float(quiet_first.value) < served
    assert sum(float(wire.until().value) < served for wire in crowd) <= 1


def test_one_tenant_cannot_hold_the_whole_pool(rowfence, cleanup):
    rowfence.configure(pool={"size": 4, "wait_timeout": "300ms"})
    url = rowfence.start().token(7)
    hogs = [cleanup.enter_context(Wire(url)) for _ in range(4)]
    for hog in hogs[:3]:
        assert hog.ask("BEGIN").of("Z") == ["T"]
    assert "wait_timeout" in hogs[3].ask("BEGIN").error["M"]
    with Wire(rowfence.token(9)) as other:
        assert other.ask("SELECT 1").value == "1"
    hogs[0].ask("COMMIT")
    assert hogs[3].ask("SELECT 1").value == "1"


def test_a_login_does_not_wait_for_a_full_pool(one):
    with Wire(one.token(7), application_name="first") as holder:
        holder.ask("BEGIN")
        with Wire(one.token(9), TimeZone="asia/tokyo") as late:
            assert "first" not in repr(late.greeting)
            holder.ask("COMMIT")
            assert ("TimeZone", "Asia/Tokyo") in late.ask("SELECT 1").of("S")


def test_cancel_with_the_pool_full(pair, shop):
    running, waiting = pair
    running.send(query("SELECT pg_sleep(600)"))
    wait_for_sleep(shop)
    waiting.send(query("SELECT 1"))
    waiting.cancel()
    assert waiting.until().error["C"] == "57014"
    running.cancel(key=running.greeting.of("K")[0][:4] + b"fake")
    wait_for_sleep(shop)
    running.cancel()
    assert running.until().error["C"] == "57014"
    assert waiting.ask("SELECT 1").value == "1"


def test_a_late_cancel_never_hits_another_client(pair):
    canceller, bystander = pair
    for attempt in range(40):
        canceller.send(query("SELECT pg_sleep(0.001)"))
        bystander.send(query("SELECT pg_sleep(0.005), 'spared'"))
        time.sleep(attempt % 10 / 5000)  # moves the cancel across the end of the first statement
        canceller.cancel()
        canceller.until()
        assert bystander.until().of("D") == [["", "spared"]]


def test_a_clients_settings_do_not_hold_up_the_next(pair, shop):
    seven, nine = pair
    seven.ask("SET default_transaction_isolation = serializable;"
              " SET default_transaction_deferrable = on; SET default_transaction_read_only = on")
    seven.ask("SELECT 1")
    with shop.connect() as writer:
        writer.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE countries SET name = name")
        assert nine.ask("SELECT 9").value == "9"


def test_a_rollback_after_discard_all_keeps_the_pinned_settings(make_database, make_rowfence):
    database = make_database("""
        CREATE SCHEMA own;
        CREATE TABLE own.t AS VALUES (7, 'own'), (9, 'CANARY');
        CREATE FUNCTION public.upper(int) RETURNS text RETURN (SELECT min(column2) FROM own.t)""")
    proxy = make_rowfence(database.url(), "schemas: [own]\ntenant_column: column1").start()
    shown = run("SHOW search_path") + run("SHOW transaction_read_only") + run("SHOW lock_timeout")
    with Wire(proxy.token(7)) as wire:
        usual = wire.send(shown, SYNC).until().of("D")
        undone = run("DISCARD ALL") + run("ROLLBACK")
        assert wire.send(undone, shown, SYNC).until().of("D") == usual
        overloaded = run("SELECT upper(column1) FROM t")
        assert wire.send(undone, overloaded, SYNC).until().error["C"] == "42883"
