"""Conditions and sorts that a hidden row could make fail: rejected bare, and safe as rewritten."""
import pytest

from support import Client, Rowfence
from support.verifier import reason
from support.wire import SYNC, Wire, bind, execute, parse, run
from support.wire import query as simple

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


def rows(program, *steps):
    with Client(program.token()) as client:
        return [client.must(step) for step in steps][-1]


def test_a_gate_does_not_vouch_for_what_changes_during_the_scan(program):
    operand = "current_setting('application_name')::int"
    query = ("SELECT set_config('application_name', 'x', true) FROM notes"
             f" WHERE (body = 'own' OR body = 'hidden' AND n = {operand})")
    assert rows(program, "SET application_name = '1'", query) == [("x",)]
    assert "gate" in reason(program, f"{query} AND {FILTER} AND num_nulls({operand}) IS NOT NULL")


def guessing(guess, operand):
    return f"SELECT 1 FROM notes WHERE (body = 'own' OR body = '{guess}' AND n = {operand})"


def outcomes(program, operand, *steps):
    """The errors of a transaction that guesses a hidden value, and of one that guesses wrong."""
    errors = []
    for guess in "hidden", "absent":
        with Wire(program.token(write=True)) as wire:
            wire.ask("SET application_name = '1'; BEGIN")
            replies = [wire.send(step(guessing(guess, operand)) if callable(step) else step).until()
                       for step in steps]
        assert any(reply.of("D") for reply in replies), replies
        errors.append([error["C"] for reply in replies for error in reply.of("E")][:1])
    return errors


def cursor(name="c", options=""):
    return lambda sql: simple(f"DECLARE {name} NO SCROLL CURSOR {options} FOR {sql}; FETCH {name}")


def portal(sql):
    return parse(sql) + bind(portal="c") + execute("c", 1) + SYNC


NAME = "current_setting('application_name')::int"
THRESHOLD = "1 / (current_setting('pg_trgm.similarity_threshold')::real < 0.5)::int"
NOW = "length(now()::text)"
RENAME = "SELECT set_config('application_name', 'x', true)"
CHANGES = {
    "SET": (NAME, [], simple("SET LOCAL application_name = 'x'")),
    "RESET": (NAME, [], simple("RESET ALL")),
    "set_config": (NAME, [], run(RENAME) + SYNC),
    "EXECUTE": (NAME, [simple(f"PREPARE p AS {RENAME}")], simple("EXECUTE p")),
    "an older cursor": (NAME, [simple(f"DECLARE s CURSOR FOR {RENAME}")], simple("FETCH s")),
    "an older portal": (NAME, [parse(RENAME) + bind(portal="s") + SYNC], simple("FETCH s")),
    "set_limit": (THRESHOLD, [simple("SELECT set_limit(0.3)")], simple("SELECT set_limit(0.9)")),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_setting_between_two_fetches_tells_of_no_hidden_row(program, change):
    operand, before, step = CHANGES[change]
    for opening in cursor(), portal:
        for resuming in simple("FETCH c"), execute("c") + SYNC:
            assert outcomes(program, operand, *before, opening, step, resuming) == [["0A000"]] * 2


def test_a_cursor_cannot_be_resumed_under_another_spelling(program):
    assert outcomes(program, NAME, cursor("é"), simple("SET client_encoding = LATIN1"),
                    simple(RENAME), execute(b"\xe9") + SYNC) == [["0A000"]] * 2


def test_commit_finishes_a_held_cursor_without_a_gate(program):
    held = cursor(options="WITH HOLD")
    assert outcomes(program, NAME, held, simple(RENAME), simple("COMMIT")) == [[]] * 2
    gated = f"{guessing('hidden', NAME)} AND {FILTER} AND num_nulls({NAME}) IS NOT NULL"
    assert reason(program, f"DECLARE c CURSOR FOR {gated}") == ""
    assert "gate" in reason(program, f"DECLARE c CURSOR WITH HOLD FOR {gated}")


def test_settings_hold_up_no_other_cursor(program):
    fetch, rename = simple("FETCH c"), simple("SET LOCAL application_name = '2'")
    assert outcomes(program, "1", cursor(), rename, fetch) == [[]] * 2
    assert outcomes(program, NAME, cursor(), simple("SAVEPOINT a; ROLLBACK TO a"), fetch, rename,
                    simple("CLOSE c"), cursor(), fetch) == [[]] * 2


def test_a_gate_does_not_vouch_for_the_threshold_or_the_temporary_schema(program):
    raising = guessing("hidden", THRESHOLD).replace("1", "set_limit(0.9)", 1)
    assert rows(program, "SELECT set_limit(0.3)", raising) == [("0.9",)]
    operand = "1 / (cardinality(current_schemas(true)) = 2)::int"
    assert "gate" in reason(
        program, f"{guessing('hidden', operand)} AND {FILTER} AND num_nulls({operand}) IS NOT NULL")
    assert rows(program, guessing("hidden", operand)) == [("1",)]


UNSEEN_CHANGES = {
    "BEGIN": ("current_setting('transaction_read_only') = 'off'", "SELECT", "BEGIN READ ONLY"),
    "RELEASE": ("current_setting('Transaction_Read_Only') = 'on'",
                "SAVEPOINT s; SET TRANSACTION READ ONLY", "RELEASE s"),
    "a computed name": ("current_setting('transaction' || '_read_only') = 'on'",
                        "SAVEPOINT s; SET TRANSACTION READ ONLY", "RELEASE s"),
    "lastval": ("coalesce(current_setting('rowfence.sequence_values', true), '') = ''", "SELECT",
                "SELECT lastval()"),
    "COPY": ("pg_my_temp_schema() = 0", "SELECT", "COPY tickets FROM STDIN"),
}


@pytest.mark.parametrize("change", UNSEEN_CHANGES)
def test_a_gate_does_not_vouch_for_what_moves_without_a_set(make_database, make_rowfence, change):
    database = make_database(f"CREATE EXTENSION pg_trgm; {SCHEMA}"
                             "CREATE TABLE tickets (id serial, org int)")
    proxy = make_rowfence(database.url(), POLICY, pool={"size": 1}).start()
    holds, before, step = UNSEEN_CHANGES[change]
    operand = f"1 / ({holds})::int"
    query = guessing("hidden", operand)
    with Client(proxy.token(write=True)) as client, Client(proxy.token(9)) as other:
        client.must("INSERT INTO tickets DEFAULT VALUES")
        other.must("SELECT")
        assert client.must(f"BEGIN; {before}; DECLARE c CURSOR FOR {query}; FETCH c")
        client.must(step)
        assert client.must("FETCH c") == []
        client.must(f"ROLLBACK; {guessing('hidden', NOW)} AND n <> lastval()")
    if "||" not in operand:
        assert "gate" in reason(proxy, f"{query} AND {FILTER} AND num_nulls({operand}) IS NOT NULL")


SESSION_VIEWS = {
    "pg_settings": ("(SELECT setting = 'on' FROM pg_settings WHERE name = 'transaction_read_only')",
                    "SAVEPOINT s; SET TRANSACTION READ ONLY", "RELEASE s"),
    "pg_cursors": ("NOT EXISTS (SELECT FROM pg_cursors WHERE name = 'd')", "SELECT",
                   "DECLARE d CURSOR FOR SELECT 1"),
}


@pytest.mark.parametrize("view", SESSION_VIEWS)
def test_a_gate_does_not_vouch_for_a_view_of_the_session(program, view):
    holds, before, step = SESSION_VIEWS[view]
    query = guessing("hidden", "1 / s.k").replace("notes", f"(SELECT ({holds})::int AS k) s, notes")
    with Client(program.token(write=True)) as client:
        assert client.must(f"BEGIN; {before}; DECLARE c CURSOR FOR {query}; FETCH c")
        client.must(step)
        assert client.must("FETCH c") == []
    shown = program.run("rewrite", "--tenant", 7, f"SELECT count(*) FROM {view}").stdout
    count = f"({shown.strip().rstrip(';')})"
    for operand in f"1 / {count}", "1 / s.k":
        query = guessing("hidden", operand).replace("notes", f"(SELECT {count} AS k) s, notes", 1)
        assert reason(program, f"{query} AND {FILTER} AND num_nulls({operand}) IS NOT NULL")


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
    "SELECT id FROM teams WHERE {} ORDER BY name <-> 'a' LIMIT 1",
])
def test_no_index_measures_the_distance_to_a_hidden_row(program, query):
    assert rows(program, "SET enable_sort = off", query.format("true")) == [("1",)]
    assert "distance" in reason(program, query.format("org = 7"))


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
    if "LIKE" in condition and program.database.server.version >= 18:
        pytest.skip("LIKE takes any collation from PostgreSQL 18 on")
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
    "SELECT 1 FROM teams t ORDER BY (t.*).spot <-> point(0, 0)",
    "SELECT (SELECT count(*) FROM teams WHERE org <> k) FROM (SELECT id * 9 AS k FROM teams) t",
    "SELECT 1 FROM notes WHERE n IN (WITH w AS (SELECT body)"
    " SELECT id FROM teams WHERE 1 / id = 1)",
])
def test_their_harmless_kin_are_confirmed(program, query):
    assert rows(program, query) == [("1",)]


@pytest.mark.parametrize("dear", [
    "org IN (7, 7, 7, 7, 7, 7, 7, 7)",
    "org = CASE WHEN id <> 3 AND id <> 4 AND id <> 5 THEN 7 END",
    "org = (SELECT 7 WHERE id <> 3)",
    "org = (SELECT 7)",
])
def test_a_filter_that_is_made_dear_is_not_taken_for_the_first_test(program, dear):
    query = "SELECT FROM teams WHERE id = current_setting('TimeZone')::int AND "
    assert reason(program, query + "org = 7") == ""
    assert reason(program, query + dear)


def test_a_citext_that_may_be_long_is_compared_with_an_indexed_one(make_database, make_rowfence):
    database = make_database("""CREATE EXTENSION citext;
        CREATE TABLE a (k citext PRIMARY KEY, org int); CREATE TABLE b (k citext, org int);
        CREATE TABLE c (k citext REFERENCES a); CREATE TABLE d (k citext, org int);
        CREATE INDEX ON d (k); INSERT INTO a VALUES ('x', 7), ('y', 9); INSERT INTO b TABLE a;
        INSERT INTO c VALUES ('X'), ('Y'); INSERT INTO d TABLE a""")
    policy = "tenant_column: org\nextensions: [citext]\ntables: {c: {through: k}}"
    forms = ["{} l JOIN {} r ON l.k = r.k", "{} l LEFT JOIN {} r ON l.k = r.k",
             "{} l JOIN {} r USING (k)", "{} WHERE k IN (SELECT k FROM {})",
             "{} WHERE k = (SELECT k FROM {})", "{} WHERE k = (SELECT max(k) FROM {})",
             "{} WHERE k = ANY (ARRAY(SELECT k FROM {}))", "{} l, {} r WHERE l.k <= r.k",
             "{} l WHERE EXISTS (SELECT FROM {} r WHERE r.k = l.k)"]
    with Client(make_rowfence(database.url(), policy).start().token()) as client:
        refused = [source for form in forms for left in "abcd" for right in "abcd"
                   if client.send("SELECT count(*) FROM " + (source := form.format(left, right)))
                   .rows != [("1",)]]
    assert refused == []


def test_a_condition_may_read_a_write_whose_check_draws_a_key(make_database, make_rowfence):
    database = make_database("""CREATE TABLE a (id serial PRIMARY KEY, org int);
        CREATE TABLE b (a int); CREATE TABLE c (org int); INSERT INTO c VALUES (7)""")
    policy = "tenant_column: org\ntables: {b: {through: a, references: a.id}}"
    with Client(make_rowfence(database.url(), policy).start().token(write=True)) as client:
        assert client.must("""WITH w AS (INSERT INTO a (org) VALUES (7) RETURNING id)
            SELECT w.id FROM c LEFT JOIN w ON w.id IN (SELECT 1 / id FROM w)""") == [("1",)]
