"""WHERE CURRENT OF fails on a row that is no longer the tenant's, and works on one that is."""
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Client, Rowfence

SCHEMA = """
    CREATE TYPE pair AS (a int, b int);
    CREATE TABLE t (id int PRIMARY KEY, org int NOT NULL, v varchar(9), n int CHECK (n > 0),
                    day date DEFAULT '2020-01-01', p pair, list int[]);
    CREATE TABLE child (id int PRIMARY KEY, t int NOT NULL REFERENCES t ON DELETE CASCADE, v text);
    CREATE TABLE shown (id int PRIMARY KEY, org int NOT NULL, v text, live bool);
    CREATE TABLE watched (id int, org int NOT NULL, v text) PARTITION BY LIST (id);
    CREATE TABLE part PARTITION OF watched DEFAULT;
    CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''%'', OLD; END';
    CREATE TRIGGER tell BEFORE DELETE OR UPDATE OF id ON part FOR EACH ROW EXECUTE FUNCTION tell();
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE NOTICE ''%'', OLD; RETURN NULL; END';
    CREATE TRIGGER note AFTER DELETE ON shown FOR EACH ROW EXECUTE FUNCTION note();
    CREATE TABLE ruled (id int, org int NOT NULL, v text);
    CREATE RULE keep AS ON UPDATE TO ruled DO INSTEAD NOTHING;
"""
RESET = """
    TRUNCATE t, child, shown, watched, ruled;
    INSERT INTO t VALUES (1, 7, '1');
    INSERT INTO child VALUES (1, 1, '1');
    INSERT INTO shown VALUES (1, 7, '1', true);
    INSERT INTO watched VALUES (1, 7, '1');
    INSERT INTO ruled VALUES (1, 7, '1');
"""
POLICY = """
    schemas: [public]
    tenant_column: org
    tables:
      child: {through: t}
      shown: {tenant_column: org, visible_when: live}
      ruled: {tenant_column: org, accept: [keep]}
"""
TAKE_AWAY = """
    UPDATE t SET org = 9, v = 'SECRET';
    UPDATE child SET v = 'SECRET';
    UPDATE shown SET live = false, v = 'SECRET';
    UPDATE watched SET org = 9, v = 'SECRET';
"""
AT = "WHERE CURRENT OF k"
WRITES = [(table, sql.format(table)) for table in ("t", "child", "shown") for sql in (
    f"UPDATE {{}} SET v = v || '!' {AT} RETURNING *",
    f"UPDATE {{}} SET v = NULL {AT}",
    f"UPDATE {{}} SET v = v::int + 1 {AT}",
    f"DELETE FROM {{}} {AT}",
    f"DELETE FROM {{}} {AT} RETURNING *",
    f"DELETE FROM {{}} x {AT} RETURNING x.*, v::int",
    f"DELETE FROM {{}} {AT} RETURNING v::int AS number, *",
    f"WITH gone AS (DELETE FROM {{}} {AT}) SELECT 1",
    f"WITH gone AS (DELETE FROM {{}} {AT} RETURNING id, v) SELECT v FROM gone",
)] + [
    ("t", f"UPDATE t SET org = 7 {AT} RETURNING v"),
    ("t", f"UPDATE t SET day = DEFAULT, v = 'x' {AT}"),
    ("t", f"UPDATE t SET n = -1 {AT}"),
    ("t", f"UPDATE t SET v = repeat(v, 10) {AT}"),
    ("t", f"UPDATE t SET (day, p, list) = ('2021-02-03', ROW(1, 2), '{{1}}') {AT}"),
    ("t", f"UPDATE t SET n = g FROM generate_series(2, 2) g {AT}"),
    ("t", f"DELETE FROM t USING generate_series(2, 2) g {AT} RETURNING 'a', *"),
    ("t", f"DELETE FROM t {AT} RETURNING v label"),
    ("t", f"DELETE FROM t {AT} RETURNING (SELECT v::int), (p).*"),
    ("t", f"DELETE FROM t {AT} RETURNING t"),
    ("t", f"PREPARE d AS DELETE FROM t {AT}; EXECUTE d; DEALLOCATE d"),
    ("child", f"UPDATE child SET t = id, v = 'x' {AT}"),
    ("watched", f"UPDATE watched SET id = 2 {AT}"),
]


@pytest.fixture(scope="module")
def served(postgres):
    database = postgres.create_database(SCHEMA)
    with Rowfence(database.url(), POLICY) as rowfence:
        rowfence.start()
        yield database, rowfence.token(7, write=True)
    database.drop()


@pytest.fixture
def application(served):
    with Client(served[0].url()) as client:
        client.must(RESET)
        yield client


@pytest.fixture
def tenant(served, application):
    with Client(served[1]) as client:
        yield client


def open_cursor(client, table):
    client.must(f"BEGIN; DECLARE k CURSOR FOR SELECT * FROM {table}; FETCH k")


def contents(client):
    return [client.send(f"TABLE {table}").rows for table in ("t", "child", "shown", "watched")]


@pytest.mark.parametrize("table, sql", WRITES)
def test_a_row_that_was_taken_away_is_neither_written_nor_shown(application, tenant, table, sql):
    open_cursor(tenant, table)
    application.must(TAKE_AWAY)
    before = contents(application)
    reply = tenant.send(sql)
    tenant.send("COMMIT")
    assert "SECRET" not in repr(reply)
    assert contents(application) == before
    assert reply.sqlstate == "42501" and "no longer write" in reply.message


@pytest.mark.parametrize("table, sql", WRITES)
def test_an_own_row_is_written_as_without_the_proxy(application, tenant, table, sql):
    outcomes = []
    for client in application, tenant:
        application.must(RESET)
        open_cursor(client, table)
        reply = client.send(sql)
        client.send("COMMIT")
        outcomes.append((reply.sqlstate, reply.tags, reply.columns, reply.rows,
                         contents(application)))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("sql", [f"UPDATE t SET n = 5 {AT} RETURNING v", f"DELETE FROM t {AT}"])
def test_a_row_that_is_taken_away_while_the_write_waits(application, tenant, sql):
    open_cursor(tenant, "t")
    application.must("BEGIN;" + TAKE_AWAY)
    before = contents(application)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(tenant.send, sql)
        while not waiting.done() and not application.send(
                "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))").rows:
            time.sleep(0.01)
        application.must("COMMIT")
        reply = waiting.result()
    tenant.send("COMMIT")
    assert "SECRET" not in repr(reply)
    assert contents(application) == before


@pytest.mark.parametrize("table, sql", [
    ("t", f"UPDATE t SET v = DEFAULT {AT}"),
    ("t", f"UPDATE t SET list[v::int] = 1 {AT}"),
    ("t", f"UPDATE t SET day = NULL, (n, v) = (SELECT v::int, 'x') {AT}"),
    ("t", f"DELETE FROM t USING generate_series(1, 1) {AT} RETURNING *"),
    ("t", f"DELETE FROM t {AT} RETURNING (p).*"),
    ("t", f"DELETE FROM t USING (SELECT) s {AT} RETURNING s.*, id"),
    ("watched", f"DELETE FROM watched {AT}"),
    ("ruled", f"UPDATE ruled SET v = 'x' {AT}"),
])
def test_a_form_that_cannot_be_checked_is_refused(tenant, table, sql):
    open_cursor(tenant, table)
    reply = tenant.send(sql)
    assert reply.sqlstate == "0A000" and "WHERE CURRENT OF on" in reply.message


def test_copy_of_a_delete_needs_its_own_returning(tenant):
    open_cursor(tenant, "t")
    assert "must have a RETURNING" in tenant.send(f"COPY (DELETE FROM t {AT}) TO STDOUT").message
