"""The wire protocol, message by message, against a private copy of the tenant's data."""
import random
import struct

import pytest

from support import SHOP
from support.activity import backends
from support.wire import (COPY_DONE, FLUSH, GSS_REQUEST, SYNC, TLS_REQUEST, Wire, bind, close,
                          describe, execute, message, parse, query, run, startup)

ORDERS = "SELECT id FROM orders WHERE id > $1 ORDER BY id"
EVENT = message("d", b"7\t2026-03-01\tcopied\n")
COPY_EVENTS = "COPY events FROM STDIN"


@pytest.fixture(scope="module")
def private_url(postgres):
    database = SHOP.private(postgres)
    yield database.url()
    database.drop()


@pytest.fixture(scope="module")
def url(module_proxy):
    return module_proxy.token(7, write=True)


@pytest.fixture
def wire(url):
    with Wire(url) as connection:
        yield connection


@pytest.fixture
def both(wire, private_url):
    """Sends to the proxy and to the private copy, and returns the replies once they agree."""
    with Wire(private_url) as direct:
        def send(*messages, until="Z", times=1):
            got, wanted = (side.send(*messages).until(until, times) for side in (wire, direct))
            assert got.comparable() == wanted.comparable(), (got, wanted)
            return got
        yield send


def test_parse_and_describe_are_answered_without_a_sync(both):
    assert both(parse(ORDERS, "s"), describe("S", "s"), FLUSH, until="TE").kinds == "1tT"
    assert both(bind("s", [70]), execute(rows=2), FLUSH, until="sE").kinds == "2DDs"
    both(execute(), FLUSH, until="CE")
    both(SYNC)


def test_several_syncs_with_a_refusal_in_the_middle(wire):
    replies = wire.send(run("SELECT 1"), SYNC, run("SELECT 2"), run("DROP TABLE orders"),
                        run("SELECT 3"), SYNC, run("SELECT 4"), SYNC).until(times=3)
    assert replies.kinds == "12DCZ" "12DCEZ" "12DCZ"
    assert replies.of("D") == [["1"], ["2"], ["4"]]


def test_a_pipeline_that_ends_in_describe(both):
    assert both(run("SELECT 1"), parse(ORDERS, "s"), describe("S", "s"), SYNC).kinds == "12DC1tTZ"


@pytest.mark.parametrize("batch", [
    query("DELETE FROM events; SELECT * FROM orderz; SELECT 1"),
    run("DELETE FROM events") + run("SELECT * FROM orderz") + run("SELECT 1") + SYNC,
], ids=["simple", "extended"])
def test_a_refusal_undoes_the_implicit_transaction(both, batch):
    assert both(batch).error["C"] == "42P01"
    assert both(query("SELECT count(*) FROM events")).value != "0"


def test_a_refusal_in_a_failed_transaction_is_25p02(wire):
    wire.ask("BEGIN")
    assert wire.ask("DROP TABLE orders").of("Z") == ["E"]
    assert wire.ask("DROP TABLE orders").error["C"] == "25P02"
    assert wire.ask("SELEC").error["C"] == "42601"
    assert wire.ask("COMMIT").of("C") == ["ROLLBACK"]


def test_a_hidden_table_is_a_missing_one(wire):
    wire.ask("BEGIN; SAVEPOINT s")
    hidden = wire.ask("SELECT 1; SELECT * FROM api_keys")
    wire.ask("ROLLBACK TO s")
    missing = wire.ask("SELECT 1; SELECT * FROM api_keyz")
    assert repr(hidden) == repr(missing).replace("api_keyz", "api_keys")


def test_error_positions_are_the_clients(both):
    sql = "SELECT 'žluť' FROM orders; SELECT o.id, o.nope FROM orders o JOIN customers c ON true"
    assert both(query(sql)).error["P"] == str(sql.index("o.nope") + 1)
    both(run("SELECT 'žluť' FROM orders WHERE nope"), SYNC)


@pytest.mark.parametrize("sql, prepared", [
    ("SELECT * FROM orders WHERE id = {}", True),
    ('SELECT o.id = 4, "c"."name" FROM orders o JOIN customers c ON c.id = o.customer_id'
     " WHERE (o.id={0} OR o.total = {0}) ORDER BY 2, 1 LIMIT 5;", False),
    ("SELECT c.name FROM orders o LEFT JOIN customers c ON c.id = o.customer_id WHERE o.id = {}",
     True),
    ("SELECT c.name FROM orders o LEFT JOIN customers c ON c.id = o.customer_id AND o.id = {}"
     " ORDER BY 1", False),
    ("SELECT name FROM products WHERE id = {}", True),
    ("SELECT id FROM orders WHERE customer_id = {} ORDER BY id", False),
    ("SELECT id = {0} FROM orders WHERE id = {0} GROUP BY id = {0}", False),
    ("SELECT id FROM orders WHERE id = {}.0", False),
    ("SELECT id FROM orders WHERE id = {}0000000000", False),
    ("SELECT id, 'it''s id = {0}' FROM orders WHERE id = {0}", False),
    ("SELECT id, 'it''s id = 1' FROM orders WHERE status = 'open' AND id = {}", True),
    ("SELECT id, E'\\' WHERE id = {}' FROM orders", False),
    ("SELECT id FROM orders WHERE id = 1 -- AND id = {}", False),
    ("SELECT id FROM orders WHERE id = {} AND nope", False),
    ("UPDATE orders SET total = total + -{0}, meta = NULL WHERE id = {0}", True),
    ("UPDATE order_items SET qty = qty - {0} WHERE id = {0}", True),
    ("UPDATE orders SET customer_id = customer_id + {} WHERE id = 4", True),
    ("UPDATE products SET price = {}0000000 WHERE id = 0", False),
    ("DELETE FROM order_items WHERE order_id = {}", False),
    ("DELETE FROM item_notes WHERE id = {}", True),
    ("INSERT INTO orders (id, customer_id, total) VALUES (50{0}, {0}, -{0})", True),
    ("INSERT INTO orders (id, customer_id) VALUES (50{0}, {0}) RETURNING *", False),
    ("INSERT INTO item_notes VALUES (50{0}, {0}, CAST(1 AS numeric(3, 1))), (60{0}, 1, 'b')", True),
    ("INSERT INTO products (id, sku, name, price) VALUES ({0}, 'a', 'b', {0})"
     " ON CONFLICT (tenant_id, id) DO UPDATE SET price = 1 WHERE products.id = 2", True),
    ("INSERT INTO item_notes (id, item_id) VALUES (50{0}, {0}) LIMIT 1", False),
])
def test_a_repeated_lookup_runs_prepared_and_gives_the_same(both, module_shop, sql, prepared):
    running = []
    begin = "SELECT" if sql.startswith("SELECT") else "BEGIN"
    both(query(begin))
    since = module_shop.value("SELECT now()")
    for key in (1, 2, 4, 3, 88, 7, 10, 13, 16, 5, 6):
        if "E" in both(query(sql.format(key))).kinds:
            both(query(f"ROLLBACK; {begin}"))
        else:
            running = backends(module_shop, f"query_start > '{since}' AND query LIKE '%$1%'")
    assert bool(running) == prepared
    for table in ("orders", "order_items", "item_notes", "products"):
        both(query(f"SELECT * FROM {table} ORDER BY id"))
    both(query("ROLLBACK"))


def test_a_repeated_write_that_fails_at_its_commit_gets_no_tag(make_database, make_rowfence):
    database = make_database("CREATE TABLE t (tenant_id int, id int UNIQUE INITIALLY DEFERRED)")
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id").start()
    with Wire(proxy.token(7, write=True)) as wire:
        kinds = [wire.ask(f"INSERT INTO t (id) VALUES ({key})").kinds for key in (1, 2, 3, 1)]
    assert kinds == ["CZ", "CZ", "CZ", "EZ"]


def test_copy_from_over_the_extended_protocol(both):
    both(query("BEGIN"))
    both(parse(COPY_EVENTS), bind(), describe("P"), execute(), SYNC, until="GE")
    replies = both(EVENT, SYNC, FLUSH, message("d", b"7\t2026-"), message("d", b"03-02\tsplit\n"),
                   COPY_DONE, SYNC)
    assert replies == [("C", "COPY 2"), ("Z", "T")]
    assert both(query("SELECT count(*) FROM events WHERE at >= '2026-03-01'")).value == "2"


@pytest.mark.parametrize("start, finish", [(query(COPY_EVENTS), b""),
                                           (run(COPY_EVENTS) + SYNC, SYNC)],
                         ids=["simple", "extended"])
def test_a_copy_that_fails_while_the_client_is_sending(both, start, finish):
    both(start, until="GE")
    assert both(EVENT, message("d", b"7\tnot a date\tx\n"), EVENT * 5000, until="E").kinds == "E"
    both(EVENT * 5000, COPY_DONE, finish)
    both(start, until="GE")
    assert both(EVENT, message("f", b"changed my mind\0"), finish).error["C"] == "57014"
    assert both(query("SELECT count(*) FROM events WHERE kind = 'copied'")).value == "0"


def test_two_copies_in_one_query(both):
    both(query(f"BEGIN; {COPY_EVENTS}; SELECT 1; {COPY_EVENTS}; ROLLBACK"), until="GE")
    both(EVENT, COPY_DONE, until="GE")
    assert both(EVENT, EVENT, COPY_DONE).of("C") == ["COPY 2", "ROLLBACK"]


def test_copy_to(both):
    assert "HddcC" in both(query("COPY (SELECT id FROM orders ORDER BY 1 LIMIT 2) TO STDOUT")).kinds
    both(run("COPY (SELECT id FROM customers ORDER BY 1) TO STDOUT (FORMAT binary)"), SYNC)


def test_sql_and_the_protocol_share_statement_names(both):
    both(parse(ORDERS, "s", [23]), SYNC)
    assert both(query("EXECUTE s (80)")).of("D")
    assert both(query("PREPARE s AS SELECT 1")).error["C"] == "42P05"
    assert both(query("DEALLOCATE s")).of("C") == ["DEALLOCATE"]
    assert both(bind("s", [80]), SYNC).error["C"] == "26000"

    both(query(f"PREPARE p (int) AS {ORDERS}"))
    assert both(describe("S", "p"), bind("p", [80]), execute(), SYNC).of("D")
    assert both(parse("SELECT 1", "p"), SYNC).error["C"] == "42P05"
    assert '"p"' in both(bind("p"), SYNC).error["M"]
    assert '"p"' in both(run("EXECUTE p (1, 2)"), SYNC).error["M"]
    both(close("S", "p"), SYNC)
    assert both(query("EXECUTE p (80)")).error["C"] == "26000"


def test_sql_and_the_protocol_share_portal_names(both):
    both(query("BEGIN"))
    both(parse(ORDERS), bind("", [0], "portal"), execute("portal", 1), SYNC)
    assert both(query("MOVE 3 IN portal")).of("C") == ["MOVE 3"]
    both(execute("portal", 1), SYNC)
    both(query("CLOSE portal"))
    both(query("DECLARE portal CURSOR FOR SELECT id FROM customers ORDER BY id"))
    assert both(describe("P", "portal"), execute("portal", 2), close("P", "portal"), SYNC).of("D")
    assert both(query("FETCH portal")).error["C"] == "34000"


def test_fetch_cannot_start_a_write_unlogged(wire):
    wire.send(query("BEGIN"), parse("DELETE FROM events RETURNING kind"), bind(portal="w"), SYNC)
    wire.until(times=2)
    assert wire.ask("FETCH ALL FROM w").error["C"] == "0A000"


def test_a_bind_with_65535_parameters(wire):
    sql = f"SELECT count(*) FROM orders WHERE id IN ({','.join(f'${n + 1}' for n in range(65535))})"
    assert wire.send(parse(sql, "", [23] * 65535), bind("", range(65535)), execute(), SYNC
                     ).until().value == "30"


def test_a_declared_type_cannot_look_up_names(wire):
    regclass = 2205
    errors = [wire.send(parse("SELECT $1", "", [regclass]), bind("", [name]), execute(), SYNC
                        ).until().error for name in ("api_keys", "api_keyz")]
    assert errors[0] == errors[1]


def test_settings_in_the_startup_packet(url):
    options = r"-c statement_timeout=5000 --extra-float-digits=2 -capplication_name=a\ b"
    with Wire(url, options=options, TimeZone="Asia/Tokyo", client_encoding="'utf-8'") as wire:
        assert {("TimeZone", "Asia/Tokyo"), ("application_name", "a b"),
                ("client_encoding", "UTF8")} <= set(wire.greeting.of("S"))
        for reset in ("RESET ALL", "DISCARD ALL", "RESET timezone; RESET statement_timeout"):
            wire.ask("SET timezone = 'UTC'; SET statement_timeout = '7s'")
            assert wire.ask(reset).of("S") == [("TimeZone", "Asia/Tokyo")]
            assert wire.ask("SHOW timezone; SHOW statement_timeout; SHOW extra_float_digits"
                            ).of("D") == [["Asia/Tokyo"], ["5s"], ["2"]]


@pytest.mark.parametrize("parameters, sqlstate", [
    ({"role": "postgres"}, "42501"),
    ({"options": "-c standard_conforming_strings=off"}, "42501"),
    ({"options": "-c rowfence.tenants={9}"}, "42501"),
    ({"options": "-P"}, "42501"),
    ({"client_encoding": "SJIS"}, "42501"),
    ({"TimeZone": "Mars/Olympus"}, "22023"),
    ({"replication": "database"}, "0A000"),
    ({"version": 2 << 16}, "0A000"),
])
def test_a_login_is_refused_for(url, parameters, sqlstate):
    with Wire(url, login=False) as wire:
        error = wire.login(**parameters).error
        assert (error["S"], error["C"]) == ("FATAL", sqlstate)


def test_a_newer_protocol_is_negotiated_down(url):
    with Wire(url, version=(3 << 16) + 2, **{"_pq_.future": "on"}) as wire:
        assert wire.greeting.of("v") == [struct.pack("!ii", 3 << 16, 1) + b"_pq_.future\0"]
        assert wire.ask("SELECT 1").value == "1"


def test_encryption_is_declined_and_the_login_goes_on(url):
    with Wire(url, login=False) as wire:
        assert wire.send(GSS_REQUEST).input.read(1) == b"N"
        assert wire.send(TLS_REQUEST).input.read(1) == b"N"
        assert wire.login().kinds.endswith("Z")


def test_plaintext_behind_a_tls_request_is_rejected(url):
    with Wire(url, login=False) as wire:
        assert "unencrypted" in wire.send(TLS_REQUEST, startup(user="x")).rest().error["M"]


def test_function_call_is_refused(wire):
    version_function = struct.pack("!IHHH", 89, 0, 0, 0)
    assert wire.send(message("F", version_function)).until().error["C"] == "0A000"
    assert wire.ask("SELECT 1").value == "1"


@pytest.mark.parametrize("reset", [
    query("DISCARD ALL"), run("DISCARD ALL") + SYNC,
    query("SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL"),
], ids=["simple", "extended", "asyncpg"])
def test_a_pools_reset(both, reset):
    both(query("SET datestyle = German; PREPARE p AS SELECT 1"))
    both(query("DECLARE c CURSOR WITH HOLD FOR SELECT 1"))
    assert "E" not in both(reset).kinds
    both(query("SELECT placed_at FROM orders WHERE id = 1"))
    both(query("EXECUTE p"))
    assert both(query("FETCH c")).error["C"] == "34000"


def test_latin1_text_reaches_the_server_as_the_parser_read_it(both):
    both(query("SET client_encoding = LATIN1"))
    sql = 'SELECT length(\'é\') AS "Ü", \'é\' FROM orders "ñ" WHERE "ñ".id = 1'.encode("latin-1")
    assert both(query(sql)).of("D") == [["1", "é"]]
    both(run(sql), SYNC)
    both(query("SELECT 'é' FROM orders; SELECT nope FROM orders".encode("latin-1")))


def test_text_cannot_race_a_change_of_encoding(wire):
    replies = wire.send(run("SET client_encoding = LATIN1"), run("SELECT 'é'"), SYNC).until()
    assert replies.error["C"] == "0A000"


@pytest.mark.parametrize("bad, sqlstate", [
    (query(b"SELECT '\xff'"), "22021"),
    (query(b"SELECT '\xc0\xa7'"), "22021"),
    (message("Q", b"SELECT 1"), "08P01"),
    (message("Q", b"SELECT 1\0; DROP TABLE orders\0"), "08P01"),
    (message("P", b"\0SELECT 1\0\0\5") + SYNC, "08P01"),
    (parse("SELECT $1") + message("B", b"\0\0\0\0\0\1\0\0\0\x09") + SYNC, "08P01"),
    (describe("X") + SYNC, "08P01"),
    (parse("SELECT 1; SELECT 2") + SYNC, "42601"),
    (query("SELECT 1" + " " * (17 << 20)), "54000"),
], ids=range(9))
def test_a_bad_message_costs_one_statement(wire, bad, sqlstate):
    assert wire.send(bad).until().error["C"] == sqlstate
    assert wire.ask("SELECT 1").value == "1"


@pytest.mark.parametrize("bad", [b"Q\0\0\0\3", b"Q\x7f\xff\xff\xff", message("?"), message("p"),
                                 message("S", b"x"), b"\xff\0\0\0\4"], ids=repr)
def test_broken_framing_costs_one_connection(wire, url, bad):
    assert wire.send(bad).rest().error["C"] == "08P01"
    with Wire(url) as other:
        assert other.ask("SELECT 1").value == "1"


@pytest.mark.parametrize("bad", [b"GET / HTTP/1.1\r\n\r\n", b"\0\0\0\4", b"\0\0\0\x0c\0\3\0\0user"])
def test_a_broken_startup_packet(url, bad):
    with Wire(url, login=False) as wire:
        assert wire.send(bad).rest().error["C"] == "08P01"


def test_messages_that_come_a_byte_at_a_time(wire):
    for byte in run(ORDERS, 85) + SYNC:
        wire.send(bytes([byte]))
    assert wire.until().of("D") == [["88"]]


def random_batch(chance):
    name, portal = chance.choice(["", "a", "b"]), chance.choice(["", "c"])

    def sql():
        named = chance.choice("ab")
        return chance.choice([
            "SELECT id FROM customers ORDER BY id LIMIT 3", "SELECT 1 / (id - 1) FROM customers",
            "SELECT placed_at FROM orders WHERE id = 4", "SELECT * FROM orderz", "SELECT nope", "",
            "BEGIN", "BEGIN", "COMMIT", "ROLLBACK", "ROLLBACK", "SAVEPOINT s", "ROLLBACK TO s",
            "SET timezone = 'Asia/Tokyo'", "SET datestyle = German", "RESET ALL", "CLOSE ALL",
            f"PREPARE {named} AS SELECT count(*) FROM orders", f"DEALLOCATE {named}",
            "DEALLOCATE ALL", "UPDATE orders SET total = total WHERE id < 9"])

    if chance.random() < 0.3:
        return query("; ".join(sql() for _ in range(chance.randint(1, 3))))
    return b"".join(chance.choice([
        run(sql()), run(sql()), parse(sql(), name), bind(name, [], portal) + execute(portal, 2),
        bind(name) + describe("P") + execute(), describe("S", name), close("S", name), FLUSH,
        close("P", portal)]) for _ in range(chance.randint(0, 4))) + SYNC


@pytest.mark.parametrize("limits", [{}, {"rows_returned": 1000}], ids=["plain", "gated"])
def test_random_conversations_on_a_shared_connection(module_shop, make_rowfence, private_url,
                                                     limits):
    """Two clients take turns on one server connection that keeps few statements."""
    proxy = make_rowfence(module_shop.url(), pool={"size": 1, "prepared_statements": 2},
                          limits=limits).start()
    token = proxy.token(7, write=True)
    chance = random.Random(1)
    with Wire(token) as a, Wire(token) as b, Wire(private_url) as a2, Wire(private_url) as b2:
        status, history = "I", []
        for _ in range(600):
            if status == "I":
                pair = chance.choice([(a, a2), (b, b2)])
            batch = random_batch(chance)
            history.append((pair[0] is a, batch))
            got, wanted = (side.send(batch).until() for side in pair)
            assert got.comparable() == wanted.comparable(), history[-5:]
            status, = got.of("Z")


def test_a_portal_cannot_be_run_under_another_spelling(url, module_shop):
    with Wire(url, client_encoding="LATIN1") as wire:
        wire.ask("BEGIN")
        bound = wire.send(parse("UPDATE orders SET total = -1 RETURNING id"),
                          message("B", b"\xe9" + bytes(8)), SYNC).until()
        wire.ask(b'FETCH ALL FROM "\xe9"')
        wire.ask("COMMIT")
    assert module_shop.value("SELECT count(*) FROM orders WHERE total = -1") == 0
    assert "ASCII" in bound.error["M"]


BY_KEY = "SELECT * FROM t WHERE id = 1"


@pytest.fixture
def migrating(make_database, make_rowfence):
    """A client of the proxy, a direct one, and a function that changes the columns."""
    database = make_database("CREATE TABLE t (tenant_id int, id int UNIQUE, name varchar(9));"
                             "INSERT INTO t VALUES (7, 1, 'Ana')")
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id").start()
    widths = iter(range(10, 99))
    with Wire(proxy.token(7, write=True)) as wire, Wire(database.url()) as direct:
        yield wire, direct, lambda: database.execute(
            "ALTER TABLE t ADD c{0} int, ALTER name TYPE varchar({0})".format(next(widths)))


@pytest.mark.parametrize("ask", [
    query("SELECT * FROM t WHERE id = 1"),
    run("SELECT * FROM t WHERE id = $1", 1) + SYNC,
    parse(BY_KEY) + describe("S") + bind() + execute() + SYNC,
    run(BY_KEY) + run("UPDATE t SET id = id + 0 RETURNING *") + SYNC,
    run(BY_KEY) * 1200 + SYNC,
    run("BEGIN") + run(BY_KEY) + run("COMMIT") + SYNC,
    query("BEGIN") + query("SELECT name FROM t WHERE id = 1") + query("COMMIT"),
    query("BEGIN") + run("UPDATE t SET id = 1 WHERE id = 1 RETURNING name") + SYNC + query("END"),
], ids=["lookup", "unnamed", "described", "pipeline", "long", "block", "later", "returning"])
def test_a_migration_does_not_fail_what_the_client_never_prepared(migrating, ask):
    wire, direct, migrate = migrating
    batches = 3 if ask.startswith(query("BEGIN")) else 1
    for _ in range(4):
        for _ in range(3):
            assert (wire.send(ask).until(times=batches).comparable()
                    == direct.send(ask).until(times=batches).comparable())
        migrate()


def test_nor_when_the_client_waits_for_the_answer_before_it_syncs(migrating):
    wire, direct, migrate = migrating
    for _ in range(4):
        for _ in range(3):
            assert (wire.send(run(BY_KEY), FLUSH).until("CE").comparable()
                    == direct.send(run(BY_KEY), FLUSH).until("CE").comparable())
            assert wire.send(SYNC).until() == direct.send(SYNC).until()
        migrate()


def test_rows_never_differ_from_the_columns_that_were_described(make_database, make_rowfence):
    database = make_database("CREATE TABLE t AS SELECT 7 AS tenant_id")
    with Wire(make_rowfence(database.url(), "tenant_column: tenant_id").start().token(7)) as wire:
        for _ in range(3):
            wire.send(parse("SELECT * FROM t"), describe("S"), SYNC).until()
        database.execute("ALTER TABLE t ADD more int")
        assert wire.send(bind(), execute(), SYNC).until().error["C"] == "0A000"
