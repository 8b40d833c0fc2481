"""Syntax from PostgreSQL 16 and 17, which rowfence has to read as the server behind it does."""
import re

import psycopg
import pytest

from support import SHOP, Rowfence
from support.cases import CASES, Case, Unprotected, find_fault, read_cases
from support.stage import Stage

NEWER_CASES = [pytest.param(int(path.stem[-2:]), case, id=case.name)
               for path in sorted(CASES.glob("newer-*.cases")) for case in read_cases(path)]

# Each of these is syntax from that release on, and before it a call of the schema's function.
LOOKALIKES = [
    (16, "json_array", "1"),
    (16, "JSON_ArrayAgg", "1"),
    (16, "json_object", ""),
    (16, "json_object", "1"),
    (16, "json_objectagg", "1, 2"),
    (16, "system_user", ""),
    (17, "json", "1"),
    (17, "json_exists", "1, 2"),
    (17, "json_query", "1, 2"),
    (17, "json_scalar", "1"),
    (17, "json_serialize", "1"),
    (17, "json_table", "1, 2"),
    (17, "json_value", "1, 2"),
    (17, "merge_action", ""),
]

# Each {} is the place of an alias that is left out.
WITHOUT_ALIAS = [
    "SELECT count(*), sum(total) FROM (SELECT * FROM orders){}",
    "SELECT * FROM (SELECT id FROM customers){}, (SELECT max(qty) FROM order_items){} ORDER BY 1",
    "SELECT * FROM ((SELECT id FROM customers) UNION (SELECT id FROM orders)){} ORDER BY 1",
    "SELECT * FROM (VALUES (3), (4)){} JOIN customers ON id = column1",
    "SELECT * FROM ((SELECT id FROM customers){} FULL JOIN (SELECT customer_id FROM orders){}"
    " ON id = customer_id) ORDER BY 1, 2",
    "SELECT * FROM (((SELECT id FROM customers)){} JOIN orders USING (id)) ORDER BY 1",
    "SELECT c.id, n FROM customers c,"
    " LATERAL (SELECT count(*) n FROM orders WHERE customer_id = c.id){} ORDER BY 1",
    "SELECT j.id FROM (customers JOIN (SELECT 1 one){} ON true) j ORDER BY 1",
    "SELECT * FROM (SELECT * FROM (TABLE tenants){}){}",
    "SELECT id + (SELECT 1 FROM (SELECT){0}) FROM customers"
    " GROUP BY id + (SELECT 1 FROM (SELECT){0}) ORDER BY 1",
    "SELECT id FROM customers WHERE id / 1 IN (SELECT * FROM (SELECT id FROM orders){}) ORDER BY 1",
    "SELECT id FROM (SELECT id, email FROM customers){}"
    " WHERE id BETWEEN 3 AND 3 AND date_part(email, timestamp '2020-01-01') IS NULL",
    "SELECT * FROM (SELECT id, 1 / (id - 3) AS n FROM order_items){} WHERE id = 3 AND n = 1",
    "SELECT n FROM order_items i, LATERAL (SELECT 1 n WHERE 1 / (i.id - 3) = 1){} ORDER BY 1",
    "SELECT * FROM (SELECT id, country_code FROM customers){} JOIN countries ON code = country_code"
    " WHERE 12 / id > 0 ORDER BY id FOR UPDATE",
    "UPDATE orders SET total = top FROM (SELECT max(price) top FROM order_items){} WHERE id = 4"
    " RETURNING id, top",
    "DELETE FROM item_notes USING (SELECT id item FROM order_items){} WHERE item_id = item"
    " AND id < 5 RETURNING item",
    "INSERT INTO events (at, kind) SELECT * FROM (SELECT at, kind FROM events"
    " ORDER BY 1, 2 LIMIT 1){} RETURNING at, kind",
]


@pytest.fixture(scope="module")
def staged(postgres):
    with Stage(postgres, SHOP) as stage, Rowfence(stage.shared.database.url()) as proxy:
        yield stage, proxy.start(), proxy.token(SHOP.tenant, write=True)


@pytest.fixture(scope="module")
def unprotected(postgres):
    with Unprotected(postgres) as player:
        yield player


def check(staged, case):
    stage, proxy, url = staged
    fault = find_fault(stage, url, case)
    proxy.check_sanitizers()
    if fault:
        pytest.fail(fault, pytrace=False)


def outcome(url, sql):
    """The column names and rows, or None after an error. Nothing is kept."""
    with psycopg.connect(url) as connection:
        try:
            cursor = connection.execute(sql)
            return [column.name for column in cursor.description or ()], (
                cursor.fetchall() if cursor.description else cursor.rowcount)
        except psycopg.DatabaseError as error:
            assert error.sqlstate, error
            return None
        finally:
            connection.rollback()


@pytest.mark.parametrize("since, case", NEWER_CASES)
def test_case(staged, unprotected, postgres, since, case):
    if postgres.version < since:
        # No step may succeed but with the private copy's result, and most are errors there.
        stage, _, url = staged
        for step in case.steps:
            if got := outcome(url, step):
                assert got == outcome(stage.private.database.url(), step), step
        return
    check(staged, case)
    if case.claims_protection:
        assert unprotected.why_it_proves_nothing(case) == ""


def test_merge_into_a_view(postgres):
    *cases, newer = read_cases(CASES / "views/merge.cases")
    dataset = newer.dataset
    with Stage(postgres, dataset) as stage, \
            Rowfence(stage.shared.database.url(), dataset.policy) as proxy:
        url = proxy.start().token(dataset.tenant, write=True)
        for case in cases + [newer] * (postgres.version >= 17):
            check((stage, proxy, url), case)


@pytest.mark.parametrize("sql", WITHOUT_ALIAS)
def test_a_subquery_needs_no_alias_on_any_server(staged, sql):
    stage, _, url = staged
    want = outcome(stage.private.database.url(), sql.format(" AS a", " AS b"))
    assert want and outcome(url, sql.format("", "")) == want


def test_every_keyword_is_a_name_wherever_the_server_takes_it_for_one(staged):
    newest = ("absent conditional empty error format indent json json_array json_arrayagg "
              "json_exists json_object json_objectagg json_query json_scalar json_serialize "
              "json_table json_value keep keys merge_action nested omit path plan quotes scalar "
              "source string system_user target unconditional").split()
    stage, _, url = staged
    for word in newest:
        sql = (f"WITH {word} ({word}) AS (SELECT id FROM tenants)"
               f" SELECT {word}, {word}.{word} FROM {word} WHERE {word} > 0")
        assert outcome(url, sql) == outcome(stage.private.database.url(), sql), sql


def test_a_table_and_its_column_may_be_called_system_user(make_database, make_rowfence, postgres):
    name = "system_user" if postgres.version < 16 else '"system_user"'
    database = make_database(f"""
        CREATE TABLE {name} (tenant_id int, {name} text);
        INSERT INTO {name} VALUES (7, 'own'), (3, 'CANARY');
        CREATE VIEW logins AS SELECT {name} FROM {name}""")
    with make_rowfence(database.url(), "tenant_column: tenant_id").start().connect(7) as connection:
        for source in (name, "logins"):
            assert connection.execute(f"SELECT {name} FROM {source}").fetchall() == [("own",)]


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_function_named_like_newer_syntax_is_judged_as_a_call(postgres, make_database,
                                                                make_rowfence, is_listed):
    database = make_database("CREATE TABLE t (tenant_id int)")
    for _, name, arguments in LOOKALIKES:
        types = re.sub(r"\d", "int", arguments)
        database.execute(f'CREATE FUNCTION "{name.lower()}"({types}) RETURNS text'
                         " LANGUAGE sql AS $$SELECT 'called'$$")
    listed = sorted({f"public.{name.lower()}" for _, name, _ in LOOKALIKES if is_listed})
    proxy = make_rowfence(database.url(), f"tenant_column: tenant_id\nfunctions: {listed}").start()
    url = proxy.token(7)
    for since, name, arguments in LOOKALIKES:
        sql = f"SELECT ({name}({arguments}))::text AS result"
        called = (["result"], [("called",)])
        assert (outcome(database.url(), sql) == called) == (postgres.version < since), sql
        # To PostgreSQL 16 alone, json is both a keyword and the name of a function.
        is_call = postgres.version < since and (name, postgres.version) != ("json", 16)
        assert (outcome(url, sql) == called) == (is_call and is_listed), sql
    assert outcome(url, "SELECT json_object('{a,b}'::text[])")[1] == [({"a": "b"},)]


def test_the_type_json_is_never_one_that_was_not_checked(make_database, make_rowfence):
    database = make_database("CREATE TABLE t (tenant_id int); CREATE TABLE json (secret text)")
    url = make_rowfence(database.url(), "tenant_column: tenant_id").start().token(7)
    with psycopg.connect(url, autocommit=True) as connection:
        assert connection.execute("SELECT '1'::json, json '2'").fetchall() == [(1, 2)]
        connection.execute("SET search_path = public, pg_catalog")
        # The grammar says pg_catalog.json, and PostgreSQL 16 whichever json is first in the path.
        with pytest.raises(psycopg.errors.InvalidTextRepresentation):
            connection.execute("SELECT to_jsonb('(1)'::json)")


@pytest.mark.parametrize("number", ["0x1F", "0o7", "0b1", "1_000", "1.0_0"])
def test_a_newer_number_means_what_it_does_to_the_server(staged, number):
    stage, _, url = staged
    assert outcome(url, f"SELECT {number}") == outcome(stage.private.database.url(),
                                                       f"SELECT {number}")


def test_nothing_is_decided_on_an_escape_that_the_server_reads_otherwise(staged):
    stage, _, url = staged
    check(staged, Case(SHOP, "same", "", "", [r"SELECT E'a\vb'"]))
    # This names orders to PostgreSQL 17, and vorders to an older server.
    sql = r"SELECT E'\vorders'::regclass::text"
    assert outcome(url, sql) == outcome(stage.private.database.url(), sql)
