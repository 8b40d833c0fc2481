"""The proxy runs nothing that the verifier has not confirmed, and its asking cannot be seen."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import SHOP, Postgres
from support.activity import backends
from support.audit_log import logged
from support.client import Client
from support.monitor import Metrics
from support.program import WithRewriter
from support.wait import wait_until

# As in plan/template.h.
QUERY, COPY_TO, COPY_FROM, BEGIN, SET, EXECUTE, DECLARE = 0, 1, 2, 3, 9, 13, 15
WRITES, CHANGES_SETTINGS = 1, 4

OWN = "SELECT name FROM public.customers c WHERE c.tenant_id = @"
EVENT = "INSERT INTO public.events (tenant_id, at) SELECT"


def forged(*steps, kind=QUERY, flags=0, name="", value="", rest=""):
    """A text for which tests/tools/hostile_rewriter.c returns this template."""
    return '"' + "|".join([str(kind), str(flags), name, value, *steps]) + f'" {rest}'


FORGERIES = {
    "no filter": forged("SELECT name FROM public.customers"),
    "the first tenant to ask": forged(OWN.replace("@", "7") + " AND @ > 0"),
    "a second statement": forged(f"{OWN}; TABLE public.api_keys"),
    "a second step": forged(OWN, "DELETE FROM public.events"),
    "a hole in a string": forged("SELECT ' ~ '"),
    "a hole in a comment": forged("SELECT 1 /* ~ */"),
    "a hole that continues a string": forged("SELECT E'a'\n~"),
    "a comment that runs on": forged("SELECT 1 --"),
    "a write called a read": forged("DELETE FROM public.events e WHERE e.tenant_id = @"),
    "a write in WITH called a plain one": forged(
        "WITH d AS (DELETE FROM public.events e WHERE e.tenant_id = @) SELECT 1", flags=WRITES),
    "an unflagged set_config": forged("SELECT set_config('TimeZone', 'CET', false)"),
    "a query called BEGIN": forged("TABLE public.api_keys", kind=BEGIN),
    "a SET called a query": forged("SET TimeZone = 'CET'"),
    "SET role": forged("SET role = app", kind=SET, flags=CHANGES_SETTINGS, name="role"),
    "another value": forged("SET client_encoding = 'LATIN1'", kind=SET, flags=CHANGES_SETTINGS,
                            name="client_encoding", value="UTF8"),
    "a path for the proxy to set": forged("SELECT 1", flags=CHANGES_SETTINGS, name="search_path",
                                          value="internal"),
    "a held cursor": forged(f"DECLARE c CURSOR WITH HOLD FOR {OWN}", kind=DECLARE, name="c"),
    "a gate that the proxy is not told of": forged(
        f"{OWN} AND id = 1 / pg_backend_pid() AND num_nulls(1 / pg_backend_pid()) IS NOT NULL"),
    "another's statement": forged("EXECUTE rowfence_b", kind=EXECUTE, name="p"),
    "COPY to a file": forged(f"COPY ({OWN}) TO 'stolen'", kind=COPY_TO),
    "COPY into the table": forged("COPY public.events FROM STDIN", "SELECT 1", kind=COPY_FROM,
                                  flags=WRITES),
    "unchecked staged rows": forged("COPY ^{events} (at) FROM STDIN",
                                    f"{EVENT} tenant_id, at FROM &{{events}} s",
                                    kind=COPY_FROM, flags=WRITES),
    "the last of many rows": forged(
        "INSERT INTO public.events (tenant_id, at) VALUES #", flags=WRITES,
        rest="(7, '2026-01-01'), " * 50 + "(9, '2026-01-01')"),
}


@pytest.fixture(scope="module")
def hostile(module_shop):
    with WithRewriter("hostile", module_shop.url("postgres")) as instance:
        instance.metrics = Metrics()
        instance.configure(metrics=instance.metrics.settings)
        yield instance.start()


def is_rejected(reply):
    return reply.sqlstate == "42501" and "could not confirm" in reply.message and not reply.rows


def test_an_honest_template_runs_however_it_was_made(hostile, private):
    with Client(hostile.token()) as client:
        assert client.must(forged(OWN)) == sorted(private.execute("SELECT name FROM customers"))


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forged_template_is_refused(hostile, module_shop, name):
    sql = FORGERIES[name].format(events=module_shop.value("SELECT 'events'::regclass::oid"))
    before = module_shop.execute("TABLE events")
    with Client(hostile.token(write=True)) as client:
        for extended in (False, True):
            assert is_rejected(client.send(sql, extended=extended))
            client.must("BEGIN")
            assert is_rejected(client.send(sql, extended=extended))
            assert client.send("COMMIT").tags == ["ROLLBACK"]
        assert client.send("SELECT 1 AS unseen").message == ""
    assert module_shop.execute("TABLE events") == before


def test_a_rejection_is_logged_counted_and_raises_an_alert(hostile):
    with Client(hostile.token(9)) as client:
        counted = hostile.metrics.values().get('refusals_total{rule="verifier"}', 0)
        assert "api_keys" not in client.send(forged("TABLE public.api_keys")).message
    wait_until(lambda: hostile.metrics.values().get('refusals_total{rule="verifier"}', 0) > counted)
    wait_until(lambda: "rejected_rewrites" in str(logged(hostile, "--tenant", 9)), "the alert")
    assert [record["reason"] for record in logged(hostile, "--tenant", 9)
            if record.get("rule") == "verifier"] == ["public.api_keys is out of reach"]


@pytest.mark.parametrize("step, harmless, harmful", [
    ("SELECT $$ # $$", "'a'", "'$$, secret FROM public.api_keys WHERE secret <> $$'"),
    (OWN.replace("@", "@ AND c.email LIKE #"), "'a%'", "'%a\\'"),
    ("SELECT current_setting(#)", "'TimeZone'", "'data_directory'"),
], ids=["in-a-string", "pattern", "name"])
def test_a_verdict_that_read_a_literal_serves_no_other(hostile, step, harmless, harmful):
    with Client(hostile.token()) as client:
        client.send(forged(step, rest=harmless))
        assert is_rejected(client.send(forged(step, rest=harmful)))


def test_a_verdict_serves_no_other_position(hostile):
    """A key that fails would be computed on hidden children, before their parents are found."""
    step = ("SELECT now(), i.qty / 0 FROM public.order_items i WHERE EXISTS (SELECT FROM"
            " public.orders p WHERE p.id = i.order_id AND p.tenant_id = @) ORDER BY #")
    with Client(hostile.token()) as client:
        assert client.send(forged(step, rest="1")).sqlstate == "22012"
        assert is_rejected(client.send(forged(step, rest="2")))


def test_a_verdict_serves_no_other_types_or_kind_of_tenant(hostile):
    with Client(hostile.token()) as client:
        sql = forged("SELECT upper($1)")
        assert client.send(sql, ["3"], types=[25]).rows == [("3",)]
        assert is_rejected(client.send(sql, ["3"], types=[23]))
        assert client.must(forged(OWN.replace("@", "~")))
    with Client(hostile.token("07")) as client:
        assert not client.send(forged(OWN.replace("@", "~"))).rows


def test_a_verdict_serves_no_other_search_path(make_database, cleanup):
    database = make_database("""
        CREATE SCHEMA other; CREATE TABLE other.t (tenant_id int); CREATE TABLE t (n int);
        INSERT INTO other.t VALUES (9)""")
    policy = ("schemas: [public, other]\ntenant_column: tenant_id\n"
              "tables: {public.t: {shared: true}}")
    hostile = cleanup.enter_context(WithRewriter("hostile", database.url(), policy)).start()
    with Client(hostile.token()) as client:
        client.must("BEGIN")
        assert client.must(forged("TABLE t")) == []
        client.must(forged("SELECT set_config('search_path', 'other', true)",
                           flags=CHANGES_SETTINGS))
        assert is_rejected(client.send(forged("TABLE t")))


def test_a_long_list_is_confirmed_without_its_tree(proxy, private):
    rows = ", ".join(f"({n}, 1, {n % 7}.5)" for n in range(1000, 21000))
    ids = ", ".join(map(str, range(100_000)))
    with Client(proxy.token(write=True)) as client, Client(private.url()) as direct:
        for sql in (f"INSERT INTO orders (id, customer_id, total) VALUES {rows}",
                    f"SELECT count(*) FROM orders WHERE id IN ({ids})"):
            assert client.send(sql).tags in (["INSERT 0 20000"], ["SELECT 1"])
        marks = ", ".join(f"${n}" for n in range(1, 201))
        sql = f"SELECT name FROM customers WHERE id IN ({marks})"
        values = list(map(str, range(200)))
        assert client.send(sql, values) == direct.send(sql, values)


@pytest.mark.parametrize("steps", [
    ["SELECT 'é', id FROM orders WHERE total = 'x'"],
    ["EXPLAIN SELECT 'é' FROM orders, customers WHERE id = 1"],
    ["SELECT 1 AS first; SELECT id + true FROM orders"],
    ["DECLARE c CURSOR FOR SELECT id FROM orders; FETCH ALL c"],
    ["SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT max(id) FROM orders"],
    ["DECLARE outside CURSOR FOR SELECT 1"],
    ["BEGIN", "SELECT 1 / 0", "SELECT 2 AS failed", "ROLLBACK; SELECT 3 AS recovered"],
    ["BEGIN", "SET client_min_messages = error", "SELECT 4 AS quiet", "SHOW client_min_messages"],
    ["BEGIN", "SAVEPOINT s", "SELECT id::date FROM orders", "ROLLBACK TO s", "SELECT 5 AS on"],
    ["PREPARE p (text) AS SELECT id FROM orders WHERE id = $1"],
], ids=lambda steps: steps[-1][:30])
def test_a_new_statement_behaves_as_on_a_private_copy(module_proxy, private, steps):
    for _ in ("new", "confirmed"):
        with Client(module_proxy.token()) as client, Client(private.url()) as direct:
            for sql in steps:
                got, expected = client.send(sql), direct.send(sql)
                assert (got, got.message) == (expected, expected.message)


def test_a_tree_may_name_what_the_clients_encoding_cannot(make_database, make_rowfence):
    database = make_database('CREATE TABLE t (tenant_id int, "名" text); INSERT INTO t VALUES (7)')
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id").start()
    with proxy.connect(client_encoding="LATIN1") as connection, connection.transaction():
        assert connection.execute("SELECT 'é' FROM t").fetchall() == [("é",)]
        with pytest.raises(Exception, match='integer: "é"'):
            connection.execute("SELECT 'é'::int FROM t")


def test_a_new_statement_waits_for_the_rules_to_know_a_new_column(proxy, shop):
    with Client(proxy.token()) as client:
        shop.execute("ALTER TABLE products ADD added int DEFAULT 5")
        assert client.must("SELECT * FROM products")[0][-1] == "5"


def test_a_lock_delays_only_statements_on_its_table(proxy, shop):
    with ThreadPoolExecutor() as threads, proxy.connect(7) as waiting, proxy.connect(9) as other:
        with shop.connect(autocommit=False) as migration:
            migration.execute("LOCK products")
            delayed = threads.submit(waiting.execute, "SELECT count(*) FROM products")
            wait_until(lambda: backends(shop, "wait_event_type = 'Lock'"), "the wait")
            assert other.execute("SELECT count(*) FROM customers").fetchall()
        assert delayed.result().fetchall()


def test_harden_keeps_trees_out_of_the_log_and_a_standby_serves(make_rowfence):
    with Postgres() as server:
        shop = SHOP.shared(server)
        rowfence = make_rowfence(shop.url())
        shop.execute(rowfence.run("harden", "--role", "fence", status=0).stdout, user="postgres")
        server.stop()
        (server.data / "standby.signal").touch()
        server.start()
        rowfence.configure(upstream=shop.url("fence"))
        assert shop.value("SELECT pg_is_in_recovery()")
        with rowfence.start().connect() as connection:
            assert connection.execute("SELECT count(*) FROM orders").fetchall()
        rowfence.stop()
        is_logged = server.version < 15
        assert ("parse tree:" in server.log_path.read_text()) == is_logged
        findings = rowfence.run("check", "--json", "--no-host").stdout
        assert ("parse-trees-logged" in findings) == is_logged


@pytest.mark.parametrize("sql", [
    "SELECT id FROM orders WHERE total > {}",
    "SELECT id, total::numeric(9, 2) FROM orders WHERE total > {} ORDER BY 1",
    "SELECT round(total, 0) FROM orders WHERE total > {} GROUP BY round(total, 0)",
], ids=["plain", "position-and-type", "repeated-expression"])
def test_a_known_shape_is_not_asked_about_again(shop, postgres, make_rowfence, sql):
    role = f"plain_{shop.name}"
    shop.execute(f"CREATE ROLE {role} LOGIN; GRANT SELECT ON orders TO {role}", user="postgres")
    rowfence = make_rowfence(shop.url(role))
    assert "parse-trees-logged" in rowfence.run("check", "--json", "--no-host").stdout
    rowfence.configure(workers=1)
    rowfence.start()
    before = postgres.log_path.read_text().count("parse tree:")
    for tenant in (7, 9):
        with rowfence.connect(tenant) as connection:
            for least in (4, 55, 666):
                connection.execute(sql.format(least))
    assert postgres.log_path.read_text().count("parse tree:") == before + 1
