"""A scan tests its cheapest conditions first, but before them any whose cost has overflowed."""
import pytest

from support import Client, Rowfence
from support.verifier import reason

SCHEMA = """
    CREATE TABLE people (id int PRIMARY KEY, org int NOT NULL, email text, n int);
    CREATE TABLE teams (id int, org int NOT NULL, n int);
    INSERT INTO people VALUES (1, 7, 'own', 1), (2, 9, 'hidden', 2);
    INSERT INTO teams VALUES (1, 7, 1)
"""
SERIES = "generate_series(1, 2000000000)"
WITH = (f"WITH a AS MATERIALIZED (SELECT x FROM {SERIES} x, {SERIES} y, {SERIES} z),"
        " b AS MATERIALIZED (SELECT a.x FROM a, a a2, a a3, a a4) ")


def nested(source, depth, inner="1"):
    for level in range(depth, 0, -1):
        test = f"WHERE t{level}.x <> t{level - 1}.x" if level > 1 else ""
        inner = f"(SELECT max(t{level}.x + {inner}) FROM {source} t{level} {test})"
    return inner


# Each is planned at an infinite cost, and never run.
ENDLESS = {
    "with": nested("b", 4),
    "from": nested(f"(SELECT x FROM {SERIES} x, {SERIES} y, {SERIES} z, {SERIES} w)", 9),
    "select list": nested(f"(SELECT {SERIES} AS x FROM (SELECT {SERIES}) s OFFSET 0)", 18),
}
FAILS = "(SELECT now()::text)::int"
FORMS = {
    "range": "FROM people WHERE id <> 0 AND n > {fails} AND email > {guess}"
             " AND email < {above}",
    "lone key": "FROM people WHERE id = {fails} AND email > {guess} AND email < {above}",
    "exists": "FROM people p WHERE id <> 0 AND EXISTS (SELECT FROM (VALUES (1), (2)) u (x)"
              " LEFT JOIN (VALUES (1), (2)) v (x) ON p.email = {plain} AND u.x = v.x"
              " WHERE coalesce(v.x, 0) = 1 AND CASE WHEN v.x = 1 THEN {fails} END = 1)",
    "column": "FROM (SELECT n, email, {nothing} AS zero FROM people WHERE id <> 0) s"
              f" WHERE n + zero > {FAILS} AND email > {{guess}} AND email < {{above}}",
}


@pytest.fixture(scope="module")
def program(postgres):
    database = postgres.create_database(SCHEMA)
    with Rowfence(database.url(), "tenant_column: org") as rowfence:
        rowfence.database = database
        yield rowfence.start()
    database.drop()


def statement(form, endless, guess):
    def dear(value, type_name):
        never = f"(1 > ALL {endless})::int::{type_name}"
        return f"CASE WHEN now() IS NULL THEN {never} ELSE {value} END"

    return f"{WITH}SELECT 1 " + form.format(
        fails=dear(FAILS, "int"), nothing=dear(0, "int"), plain=f"'{guess}'",
        guess=dear(f"'{guess[:-1]}'", "text"), above=dear(f"'{guess}z'", "text"))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("endless", ENDLESS)
def test_a_hidden_row_does_not_decide_whether_it_fails(program, form, endless):
    with Client(program.token()) as client:
        right, wrong = (client.send(statement(FORMS[form], ENDLESS[endless], guess))
                        for guess in ("hidden", "absent"))
    assert right.sqlstate == wrong.sqlstate and right.sqlstate in ("", "22P02"), right.message


@pytest.mark.parametrize("endless", [*ENDLESS, None])
def test_the_verifier_counts_on_no_cost_that_may_overflow(program, endless):
    subquery = ENDLESS.get(endless, "(SELECT 1)")
    query = (f"{WITH}SELECT FROM people p WHERE p.org = 7 AND EXISTS ("
             f"SELECT FROM (VALUES (0), (1)) v (x) LEFT JOIN (SELECT) s ON p.n = 1"
             f" WHERE 1 / v.x > ALL {subquery})")
    assert ("can decide whether" in reason(program, query)) == bool(endless)


@pytest.mark.parametrize("tables", [3, 11, 12, 13, 19, 25])
def test_a_subquery_of_many_tables_still_runs(program, tables):
    joins = " ".join(f"JOIN teams t{n} USING (id)" for n in range(1, tables))
    inner = f"FROM teams t {joins} WHERE 1 / t.n = 1"
    with Client(program.token()) as client:
        for test in (f"EXISTS (SELECT {inner} AND t.id = p.id)", f"p.id IN (SELECT id {inner})",
                     f"p.id = (SELECT id {inner})", f"p.n >= ALL (SELECT id {inner})",
                     f"p.n = 5 OR p.id = (SELECT id {inner} AND t.n = p.n)"):
            assert client.must(f"SELECT email FROM people p WHERE {test}") == [("own",)], test


def test_the_rows_of_a_recursive_query_count_too(program):
    def query(guess):
        inner = statement(FORMS["range"], nested("w", 4), guess).removeprefix(WITH)
        return (WITH.replace("WITH", "WITH RECURSIVE").replace("a a4", "a a4 WHERE now() IS NULL")
                + ", r (x) AS (SELECT x FROM b UNION ALL"
                f" (WITH w AS MATERIALIZED (SELECT x FROM r) {inner})) SELECT * FROM r LIMIT 1")

    with Client(program.token()) as client:
        client.must("SET jit = off")
        assert [client.send(query(guess)).sqlstate for guess in ("hidden", "absent")] == ["", ""]
