"""Limits hold whatever a client sets, and going over one is an error that names it."""
import pytest

from support import Rowfence, wait_until
from support.activity import backends, wait_for_sleep
from support.memory import peak_memory
from support.wire import COPY_DONE, SYNC, Wire, bind, execute, message, parse, query, run

PROTOCOLS = pytest.mark.parametrize("send", [query, lambda sql: run(sql) + SYNC],
                                    ids=["simple", "extended"])


@pytest.fixture(scope="module")
def limited(module_shop):
    """Each tenant has limits of its own."""
    limits = {"lock_timeout": "200ms", "tenants": {
        3: {"statement_timeout": "300ms"},
        7: {"rows_returned": 10, "bytes_returned": "10KB", "rows_changed": 5},
        9: {"statements_per_second": 3},
        11: {"connections": 2},
        12: {"idle_in_transaction_timeout": "200ms"},
        13: {"statement_timeout": "2s"}}}
    with Rowfence(module_shop.url(), limits=limits, workers=2) as proxy:
        yield proxy.start()


@pytest.fixture
def connect(limited, cleanup):
    return lambda *tenants, write=True, **parameters: cleanup.enter_context(
        Wire(limited.token(*tenants, write=write), **parameters))


def assert_over(replies, limit, sqlstate="54000"):
    assert replies.error["C"] == sqlstate and limit in replies.error["M"], replies
    assert "C" not in replies.kinds


def test_statement_time_cannot_be_raised(connect):
    wire = connect(3, options="-c statement_timeout=1h")
    assert wire.ask("SET statement_timeout = 0").of("C") == ["SET"]
    assert_over(wire.ask("SELECT pg_sleep(600)"), "statement_timeout", "57014")
    assert_over(wire.ask("COPY events FROM STDIN"), "statement_timeout", "57014")
    assert wire.ask("SELECT 1").value == "1"


def test_statement_time_can_be_lowered(connect):
    wire = connect(5)
    wire.ask("SET statement_timeout = '100ms'")
    assert wire.ask("SELECT pg_sleep(20)").error["C"] == "57014"


def test_each_statement_of_a_pipeline_has_its_own_time(connect):
    assert connect(13).send(run("SELECT pg_sleep(0.3)") * 8, SYNC).until().kinds == "12DC" * 8 + "Z"


@pytest.mark.parametrize("opening", [query("BEGIN"), run("SELECT 1")], ids=["begin", "no sync"])
def test_idle_time_in_a_transaction(connect, opening):
    wire = connect(12)
    wire.ask("SET idle_in_transaction_session_timeout = 0")
    error = wire.send(opening).rest().error
    assert error["C"] == "25P03" and "idle_in_transaction_timeout" in error["M"]


def test_lock_wait(connect, module_shop):
    wire = connect(7, lock_timeout="1h")
    with module_shop.connect() as holder:
        holder.execute("BEGIN; SELECT FROM orders FOR UPDATE")
        for attempt in ("SET lock_timeout = 0", "RESET ALL"):
            assert "E" not in wire.ask(attempt).kinds
            assert_over(wire.ask("UPDATE orders SET total = 1 WHERE id = 1"), "lock", "55P03")


@PROTOCOLS
def test_rows_and_bytes_returned(connect, send):
    wire = connect(7)
    for sql, limit in [("SELECT id FROM orders LIMIT 11", "rows_returned"),
                       ("COPY (SELECT id FROM orders LIMIT 11) TO STDOUT", "rows_returned"),
                       ("SELECT generate_series(1, 1e12::int8)", "rows_returned"),
                       ("SELECT repeat('x', 11000)", "bytes_returned")]:
        assert_over(wire.send(send(sql)).until(), limit)
    assert wire.send(send("SELECT id FROM orders LIMIT 10")).until().of("C") == ["SELECT 10"]
    assert wire.send(send("COPY (SELECT id FROM orders LIMIT 10) TO STDOUT (FORMAT csv, HEADER)")
                     ).until().of("C") == ["COPY 10"]


def test_fetching_a_portal_in_parts_is_one_statement(connect):
    replies = connect(7).send(parse("SELECT id FROM orders"), bind(), execute(rows=6) * 2, SYNC)
    assert_over(replies.until(), "rows_returned")


@PROTOCOLS
@pytest.mark.parametrize("sql, limit", [
    ("DELETE FROM events", "rows_changed"),
    ("WITH gone AS (DELETE FROM events RETURNING 1) SELECT 1", "rows_changed"),
    ("DELETE FROM events WHERE at = '2025-12-16' RETURNING repeat(kind, 9999)", "bytes_returned"),
])
def test_a_write_over_a_limit_is_undone(connect, module_shop, send, sql, limit):
    wire = connect(7)
    assert_over(wire.send(send(sql)).until(), limit)
    wire.ask("BEGIN")
    replies = wire.send(send(sql), query("COMMIT")).until(times=2)
    assert replies.of("Z") == ["E", "I"] and replies.of("C") == ["ROLLBACK"]
    assert wire.ask(f"BEGIN; {sql}; COMMIT").of("Z") == ["E"]
    assert module_shop.value("SELECT count(*) FROM events WHERE tenant_id = 7") == 14


def test_rows_changed_counts_each_statement(connect):
    wire = connect(7)
    five = "UPDATE orders SET total = 0 WHERE id <= 13"
    replies = wire.ask(f"BEGIN; {five}; WITH u AS ({five} RETURNING 1) SELECT 1; {five}; ROLLBACK")
    assert replies.of("C") == ["BEGIN", "UPDATE 5", "SELECT 1", "UPDATE 5", "ROLLBACK"]
    wire.ask("PREPARE wipe AS DELETE FROM events")
    assert_over(wire.ask("EXECUTE wipe"), "rows_changed")
    wire.send(query("COPY events FROM STDIN"), message("d", b"7\t2026-03-01\tx\n" * 6), COPY_DONE)
    assert_over(wire.until(), "rows_changed")


def test_statements_per_second_count_across_connections(connect):
    wires = [connect(9), connect(9)]
    for wire in wires:
        wire.send(query("SELECT 1") * 100)
    errors = [error for wire in wires for error in wire.until(times=100).of("E")]
    assert len(errors) > 100 and all("statements_per_second" in error["M"] for error in errors)
    wait_until(lambda: "E" not in wires[0].ask("SELECT 1").kinds, "the allowance to return")


def test_connections(connect, limited):
    first, _ = connect(11), connect(11)
    url = limited.token(11)

    def attempt():
        with Wire(url, login=False) as wire:
            return wire.login()

    assert_over(attempt(), "connections", "53300")
    first.close()
    wait_until(lambda: "Z" in attempt().kinds, "the connection to count no more")


def test_a_token_for_several_tenants_has_the_strictest_limits(connect):
    wire = connect(5, 7, write=False)
    assert wire.ask("SELECT count(*) FROM orders").value == "30"
    assert_over(wire.ask("SELECT id FROM orders"), "rows_returned")
    assert wire.ask("DELETE FROM events").error["C"] == "25006"


def test_the_server_backs_a_read_only_token(make_database, make_rowfence):
    """The rewriter cannot see what an allowed function does, so only the server can stop it."""
    database = make_database("""
        CREATE TABLE notes (tenant_id int);
        CREATE FUNCTION scribble() RETURNS int LANGUAGE sql
            AS 'INSERT INTO public.notes VALUES (7) RETURNING 1'""")
    proxy = make_rowfence(database.url(), "{tenant_column: tenant_id, functions: [scribble]}",
                          pool={"size": 1}).start()
    with Wire(proxy.token(7)) as reader, Wire(proxy.token(7, write=True)) as writer:
        for attempt in ["SELECT 1", "RESET ALL", "DISCARD ALL", "BEGIN READ WRITE",
                        "RESET default_transaction_read_only", "BEGIN; RESET transaction_read_only",
                        "SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE",
                        "SELECT set_config('default_transaction_read_only', 'off', false)"]:
            reader.ask(attempt)
            assert reader.ask("SELECT scribble()").error["C"] in ("25006", "25P02"), attempt
            reader.ask("ROLLBACK")
            assert "E" in reader.ask(f"{attempt}; COMMIT; SELECT scribble()").kinds
            reader.ask("ROLLBACK")
            assert writer.ask("BEGIN; SELECT scribble(); ROLLBACK").value == "1"
    assert database.value("SELECT count(*) FROM notes") == 0


def test_a_million_rows_stream_in_and_out_in_constant_memory(make_database, make_rowfence):
    database = make_database("CREATE UNLOGGED TABLE notes (tenant_id int, body text)")
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id",
                          limits={"statement_timeout": 0}).start()
    with Wire(proxy.token(7, write=True)) as wire:
        wire.ask("SELECT 1")
        before = peak_memory(proxy.server.pid)
        # One message of 64 MB, which the proxy must not wait for whole.
        wire.send(query("COPY notes (body) FROM STDIN"), message("d", (b"x" * 63 + b"\n") * 10**6),
                  COPY_DONE)
        assert wire.until().of("C") == ["COPY 1000000"]

        wire.send(query("SELECT string_agg(body, '') FROM notes"))
        wait_until(lambda: backends(database, "wait_event = 'ClientWrite'"), "back-pressure")
        assert len(wire.until().value) == 63 * 10**6
        assert peak_memory(proxy.server.pid) - before < 24 << 20


def test_leaving_does_not_escape_the_time_limit(connect, module_shop):
    wire = connect(5)
    wire.send(query("SELECT pg_sleep(600); SELECT pg_sleep(600)"))
    pid = wait_for_sleep(module_shop)
    wire.close()
    wait_until(lambda: pid not in backends(module_shop), "the statement to be cancelled")
