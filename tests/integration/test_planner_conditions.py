"""The planner makes conditions, keys and deep plans that no one wrote."""
import pytest

from support import Client, Rowfence
from support.verifier import reason

SCHEMA = """
    CREATE TABLE people (id int PRIMARY KEY, org int NOT NULL, email text, n int);
    CREATE INDEX ON people (email);
    CREATE TABLE notes (person int REFERENCES people, body text);
    INSERT INTO people VALUES (1, 7, 'UTC', 1), (2, 9, 'hidden', 2);
    INSERT INTO people SELECT g, 9, 'a' || g % 100, g FROM generate_series(3, 3000) g;
    INSERT INTO notes VALUES (1, '1'), (2, 'hidden');
    ANALYZE
"""
SORTED = "UNION ALL (SELECT {} FROM generate_series(1, 1000) g ORDER BY 1)"


@pytest.fixture(scope="module")
def program(postgres):
    database = postgres.create_database(SCHEMA)
    policy = "{tenant_column: org, tables: {notes: {through: person}}}"
    with Rowfence(database.url(), policy) as rowfence:
        yield rowfence.start()
    database.drop()


def outcomes(program, query, *settings):
    with Client(program.token()) as client:
        client.must("; ".join(["SET jit = off", *settings]))
        return [client.send(query.format(f"email >= '{guess}' AND email <= '{guess}z'")).sqlstate
                for guess in ("hidde", "bbsen")]


@pytest.mark.parametrize("query, answer", [
    ("SELECT min(x) < '2000-01-01' FROM (SELECT timezone(email, timestamp '2020-01-01') x"
     f" FROM people WHERE id > 1 {SORTED.format('to_timestamp(g)')}) s", "t"),
    (f"SELECT min(x) FROM (SELECT body::int x FROM notes {SORTED.format('g')}) s", "1"),
    ("SELECT pg_catalog.min(DISTINCT x) FROM (SELECT body::int x FROM notes"
     f" {SORTED.format('g')}) s ORDER BY pg_catalog.min(DISTINCT x)", "1"),
    (f"SELECT every(x) FROM (SELECT body::int > 0 x FROM notes {SORTED.format('g > 0')}) s", "t"),
])
def test_the_argument_of_min_meets_no_hidden_row(program, query, answer):
    with Client(program.token()) as client:
        assert client.must(query) == [(answer,)]


def test_the_verifier_takes_the_argument_of_min_for_a_condition(program):
    query = "SELECT max(email::int) {} FROM people WHERE org = 7"
    assert "aggregate" in reason(program, query.format(""))
    assert not reason(program, query.format("FILTER (WHERE true)"))


KEY = "(SELECT now()::text)::int" + " + 1" * 400
PEOPLE = ", ".join(f"people p{n}" for n in range(9))
DEAR = f"CASE WHEN now() IS NULL AND 1 > ALL (SELECT p0.n FROM {PEOPLE}) THEN 1 ELSE {{}} END"


@pytest.mark.parametrize("query", [
    f"SELECT FROM people WHERE {{}} AND id = {KEY} AND n = {DEAR.format(0)}",
    f"SELECT FROM people WHERE {{}} AND id = {DEAR.format(KEY)}",
    f"SELECT FROM (SELECT * FROM people WHERE id = {KEY}) s WHERE {{}} AND n = {DEAR.format(0)}",
], ids=["beside", "within", "outside"])
def test_a_unique_key_is_computed_though_its_index_is_intersected(program, query):
    right, wrong = outcomes(program, query, "SET enable_indexscan = off")
    assert right == wrong and right in ("", "22P02")


def test_the_verifier_counts_on_a_unique_key_only_beside_cheap_conditions(program):
    query = (f"SELECT FROM people WHERE org = 7 AND id = CASE WHEN now() IS NOT NULL THEN {KEY} END"
             " AND n > ALL (SELECT 1 {})")
    assert not reason(program, query.format(""))
    assert "index's key" in reason(
        program, query.format("FROM people a, people b WHERE a.org = 7 AND b.org = 7"))


def chain(length):
    def link(source):
        for _ in range(20):
            source = f"(SELECT max(x) x FROM {source}) s"
        return f"AS MATERIALIZED (SELECT x FROM {source})"

    links = "".join(f", c{n + 1} {link(f'c{n}')}" for n in range(length))
    return (f"WITH c0 AS MATERIALIZED (SELECT 1 x){links}"
            f" SELECT FROM people WHERE {{}} AND n > (SELECT max(x) FROM c{length})")


def test_no_plan_is_deep_enough_to_fill_the_stack(program):
    assert outcomes(program, chain(10)) == ["", ""]
    assert outcomes(program, chain(600)) == ["42501", "42501"]
    assert outcomes(program, " UNION ALL ".join(["SELECT"] * 1200)) == ["", ""]


SEALED = "CASE WHEN (SELECT true) THEN n END"


@pytest.mark.parametrize("source, test", [
    ("", f"{SEALED} > (SELECT now()::text::int WHERE true OR p.id = 1)"),
    ("", f"{SEALED} > ANY (SELECT (SELECT now()::text::int))"),
    ("", "CASE WHEN ((SELECT 1) + NULL::int)::text::bool THEN false ELSE email >= 'g' END"),
    (", coalesce('g', current_user::text COLLATE \"default\") g", "email >= g"),
    ("", "email >= ANY (VALUES ('g'), ('g'))"),
])
def test_the_verifier_foresees_what_the_planner_folds(program, source, test):
    assert reason(program, f"SELECT FROM people p {source} WHERE p.org = 7 AND {test}")
    with Client(program.token()) as client:
        assert client.send(f"SELECT FROM people p {source} WHERE {test}").sqlstate in ("", "22P02")


def test_a_listed_aggregate_of_many_arguments_runs(make_database, make_rowfence):
    database = make_database("""
        CREATE TABLE t (org int, n int); INSERT INTO t VALUES (7, 2), (9, 0);
        CREATE FUNCTION cat(int[], VARIADIC int[]) RETURNS int[] LANGUAGE sql AS 'SELECT $1 || $2';
        CREATE AGGREGATE gather (VARIADIC int[]) (SFUNC = cat, STYPE = int[])""")
    proxy = make_rowfence(database.url(), "{tenant_column: org, functions: [gather]}").start()
    with Client(proxy.token()) as client:
        assert client.must("SELECT gather(n, 2 / n) FROM t") == [("{2,1}",)]
