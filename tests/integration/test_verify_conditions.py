"""Conditions and sorts that a hidden row could make fail: rejected bare, and safe as rewritten."""
import json

import pytest

from support import Client, Rowfence

SCHEMA = """
    CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE COLLATION plain (provider = icu, locale = 'und');
    CREATE TYPE address AS (city text COLLATE ci);
    CREATE TABLE teams (id int PRIMARY KEY, org int NOT NULL, spot point, name text COLLATE plain);
    CREATE INDEX ON teams USING gist (spot);
    CREATE VIEW spots AS SELECT id, org, spot FROM teams;
    CREATE TABLE notes (team int REFERENCES teams, body text, n int, home address, rate float8,
                        c text COLLATE "C", posix text COLLATE "POSIX");
    INSERT INTO teams VALUES (1, 7, '(1, 1)'), (2, 9, '(1.7e308, 1.7e308)');
    INSERT INTO notes VALUES (1, 'own', 1), (2, 'hidden', 1);
    UPDATE notes SET home = ROW('a'), c = 'a', posix = 'b' WHERE team = 2;
"""
POLICY = "tenant_column: org\nextensions: [pg_trgm]\ntables: {notes: {through: team}}"
FILTER = "EXISTS (SELECT FROM teams t WHERE t.id = notes.team AND t.org = 7) IS TRUE"


@pytest.fixture(scope="module")
def program(postgres):
    database = postgres.create_database("CREATE EXTENSION pg_trgm;" + SCHEMA)
    with Rowfence(database.url(), POLICY) as rowfence:
        rowfence.database = database
        yield rowfence.start()
    database.drop()


def reason(program, sql):
    verdict = json.loads(program.run("verify", "--tenant", 7, "--json", sql).stdout)
    assert not verdict["sqlstate"], verdict
    return verdict["reason"] or ""


def rows(program, *steps):
    with Client(program.token()) as client:
        return [client.must(step) for step in steps][-1]


def test_a_gate_does_not_vouch_for_what_changes_during_the_scan(program):
    operand = "current_setting('application_name')::int"
    query = ("SELECT set_config('application_name', 'x', true) FROM notes"
             f" WHERE (body = 'own' OR body = 'hidden' AND n = {operand})")
    assert rows(program, "SET application_name = '1'", query) == [("x",)]
    assert "gate" in reason(program, f"{query} AND {FILTER} AND num_nulls({operand}) IS NOT NULL")


def test_a_gate_does_not_vouch_for_the_clock_between_two_fetches(program):
    operand = "1 / (statement_timestamp() < now() + '0.5 s')::int"
    query = f"SELECT 1 FROM notes WHERE (body = 'own' OR body = 'hidden' AND n = {operand})"
    assert rows(program, "BEGIN", f"DECLARE c CURSOR FOR {query}", "FETCH c",
                "SELECT pg_sleep(0.6)", "FETCH c") == []
    assert "gate" in reason(program, f"{query} AND {FILTER} AND num_nulls({operand}) IS NOT NULL")


@pytest.mark.parametrize("query", [
    "SELECT id FROM teams WHERE {} ORDER BY spot <-> point(0, 0) LIMIT 1",
    "SELECT id FROM (SELECT id, point(0, 0) <-> spot AS far FROM teams WHERE {}) s ORDER BY far",
    "SELECT id FROM (SELECT id, spot FROM teams WHERE {}) s ORDER BY spot <-> '(0, 0)'::point",
])
def test_no_index_measures_the_distance_to_a_hidden_row(program, query):
    assert rows(program, "SET enable_sort = off", query.format("true")) == [("1",)]
    assert "distance" in reason(program, query.format("org = 7"))


def test_a_trigram_distance_keeps_its_index(program):
    sql = "SELECT id FROM teams ORDER BY name <-> 'a' LIMIT 1"
    assert "CASE" not in program.run("rewrite", "--tenant", 7, sql, status=0).stdout
    assert rows(program, sql) == [("1",)]


UNCOLLATED = "(SELECT c AS x UNION ALL SELECT posix) s"


@pytest.mark.parametrize("condition", [
    "n = (SELECT count(*) OVER (ROWS -1 PRECEDING))",
    "n = (SELECT count(*) OVER (ROWS BETWEEN CURRENT ROW AND NULL FOLLOWING))",
    "n = (SELECT count(*) FROM (SELECT ROW('1'::json) UNION SELECT ROW('1'::json)) s)",
    "greatest(c, posix) IS NULL",
    f"(SELECT max(x) FROM {UNCOLLATED}) IS NULL",
    f"n = (SELECT count(DISTINCT x) FROM {UNCOLLATED})",
    f"n = (SELECT count(*) FROM (SELECT x FROM {UNCOLLATED} ORDER BY x) t)",
    f"n = (SELECT count(*) FROM (SELECT FROM {UNCOLLATED} ORDER BY (SELECT x)) t)",
    "(home).city LIKE (SELECT 'a%')",
    "n = (SELECT max(1 / z) FROM (SELECT DISTINCT 0 AS z) s)",
    "n = (SELECT max(1 / z) FROM (SELECT) t LEFT JOIN (SELECT 0 AS z) s ON n = 1)",
])
def test_what_only_the_executor_finds_wrong_meets_no_hidden_row(program, condition):
    query = f"SELECT body FROM notes WHERE (body = 'own' OR body = 'hidden' AND {condition})"
    with Client(program.database.url()) as direct:
        assert direct.send(query).sqlstate[:2] in ("22", "42", "0A")
    assert "hidden row" in reason(program, f"{query} AND {FILTER}")
    assert rows(program, query) == [("own",)]


@pytest.mark.parametrize("query", [
    "SELECT 1 FROM teams WHERE name LIKE 'a%' OR id = 1",
    "SELECT 1 FROM notes, (SELECT 1.5 AS most) m WHERE rate < most OR n < most",
    "SELECT 1 FROM notes, (SELECT 1.5 AS most) m WHERE rate IS DISTINCT FROM most",
    "SELECT 1 FROM notes, (VALUES (2)) m (most) WHERE n = most - 1",
    "WITH m AS (SELECT date '2026-01-01' AS d) SELECT 1 FROM notes, m WHERE d + 1 > d AND n = 1",
    "SELECT 1 FROM notes JOIN (SELECT sum(id) OVER (ROWS 1 PRECEDING) FROM teams) s ON n = sum",
    "SELECT 1 FROM notes JOIN (SELECT 1 n, ROW(1) UNION SELECT 2, ROW(2)) s USING (n)",
    "SELECT 1 FROM (SELECT ARRAY[spot] AS every FROM teams) t ORDER BY every[1] <-> point(0, 0)",
    "SELECT 1 FROM spots a, spots b WHERE a.spot <-> b.spot < 1 GROUP BY a.spot <-> b.spot",
])
def test_their_harmless_kin_are_confirmed(program, query):
    assert rows(program, query) == [("1",)]


@pytest.mark.parametrize("dear", [
    "org IN (7, 7, 7, 7, 7, 7, 7, 7)",
    "org = CASE WHEN id <> 3 AND id <> 4 AND id <> 5 THEN 7 END",
    "org = (SELECT 7 WHERE id <> 3)",
])
def test_a_filter_that_is_made_dear_is_not_taken_for_the_first_test(program, dear):
    query = "SELECT FROM teams WHERE id = current_setting('TimeZone')::int AND "
    assert reason(program, query + "org = (SELECT 7)") == ""
    assert reason(program, query + dear)
