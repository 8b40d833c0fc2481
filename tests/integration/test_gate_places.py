"""A gate must be tested before its scan, wherever the planner moves the query that holds it."""
import pytest

from support import Client, Rowfence

SCHEMA = """
    CREATE TABLE teams (id int PRIMARY KEY, org int NOT NULL, zero int);
    CREATE TABLE notes (team int REFERENCES teams, body text, n int, m int, at timestamptz);
    CREATE TABLE people (id int, org int NOT NULL, body text, n int, m int, at timestamptz);
    CREATE INDEX ON notes (n); CREATE INDEX ON notes (at);
    CREATE INDEX ON people (n); CREATE INDEX ON people (body); CREATE INDEX ON people (at);
    CREATE VIEW recent AS SELECT * FROM people WHERE at > now() - interval '1 day';
    INSERT INTO teams VALUES (1, 7, 0), (2, 9, 0);
    INSERT INTO notes VALUES (1, 'own', 1, 1), (2, 'hidden', 5, 1);
    INSERT INTO notes SELECT 2, 'f' || g, g, g FROM generate_series(10, 5000) g;
    INSERT INTO people VALUES (1, 7, 'own', 1, 1), (2, 9, 'hidden', 5, 1);
    INSERT INTO people SELECT g, 7, 'f' || g % 60, 10 + g / 7 % 71, g, to_timestamp(g)
                       FROM generate_series(10, 30000) g;
    ANALYZE;
"""
POLICY = "tenant_column: org\ntables: {notes: {through: team}}"
ROWS = "(VALUES (1, 0), (5, 0)) t (id, zero)"


@pytest.fixture(scope="module")
def program(postgres):
    database = postgres.create_database(SCHEMA)
    with Rowfence(database.url(), POLICY, explain={"costs": True}) as rowfence:
        yield rowfence.start()
    database.drop()


PLACES = [
    f"SELECT FROM {ROWS} WHERE NOT EXISTS (SELECT FROM {{}} AND x.m = t.id)",
    f"SELECT FROM {ROWS} WHERE NOT EXISTS (SELECT FROM {{}} AND x.m = t.id LIMIT 1)",
    f"SELECT FROM {ROWS} WHERE EXISTS (SELECT FROM {{}} AND x.m = t.id)",
    f"SELECT FROM {ROWS} LEFT JOIN (SELECT x.m FROM {{}}) s ON s.m = t.id",
    f"SELECT FROM (SELECT x.m FROM {{}}) s RIGHT JOIN {ROWS} ON s.m = t.id",
    f"WITH s AS (SELECT x.m FROM {{}}) SELECT FROM {ROWS} LEFT JOIN s ON s.m = t.id",
    f"WITH s AS NOT MATERIALIZED (SELECT x.m FROM {{}}) SELECT FROM {ROWS}"
    " LEFT JOIN s ON s.m = t.id LEFT JOIN s r ON r.m = t.id",
    f"SELECT FROM {ROWS} LEFT JOIN (SELECT * FROM (SELECT x.m FROM {{}}) a) s ON s.m = t.id",
    f"SELECT FROM {ROWS} WHERE NOT EXISTS (SELECT FROM (SELECT x.m FROM {{}}) s WHERE s.m = t.id)",
    f"SELECT FROM {ROWS} LEFT JOIN (SELECT u.id FROM {ROWS.replace(' t ', ' u ')}"
    " WHERE NOT EXISTS (SELECT FROM {} AND x.m = u.id)) s USING (id)",
    f"SELECT FROM ({ROWS} LEFT JOIN (SELECT x.m FROM {{}}) s ON s.m = t.id) j WHERE 1 / j.id = 9",
    "DELETE FROM teams t WHERE t.id = 3 - 2 AND NOT EXISTS (SELECT FROM {} AND x.m = t.id)"
    " AND t.zero = 1",
]
GUESSES = ["notes x WHERE (x.body = 'x' OR x.body = '{0}' AND x.n > {1})",
           "people x WHERE x.body BETWEEN '{0}' AND '{0}' AND x.n = {1}"]
FAILING = ["(SELECT 1 / zero FROM teams)", "(SELECT 1 / (now() IS NULL)::int)",
           "1 / (SELECT max(zero) FROM teams)", "current_setting('application_name')::int"]


def assert_tells_nothing(program, query_for):
    """With the plans that the planner likes, and with intersections of indexes."""
    with Client(program.token(write=True)) as client:
        for setting in "on", "off":
            client.must(f"SET enable_seqscan = {setting}; SET enable_indexscan = {setting}")
            right, wrong = (client.send(query_for(guess)) for guess in ("hidden", "absent"))
            assert right == wrong and right.sqlstate != "42501", query_for("hidden")


@pytest.mark.parametrize("place", PLACES)
def test_no_outer_join_lets_a_hidden_row_decide_a_failure(program, place):
    for guess in GUESSES:
        for operand in FAILING:
            assert_tells_nothing(program, lambda value: place.format(guess.format(value, operand)))


@pytest.mark.parametrize("query", [
    f"SELECT FROM {ROWS} LEFT JOIN LATERAL (SELECT x.m FROM notes x JOIN teams p ON p.id = x.team"
    " WHERE x.n = t.id AND x.body = '{0}' AND x.m > 1 / t.zero) s ON true",
    f"SELECT s.m FROM {ROWS} LEFT JOIN LATERAL (SELECT x.m FROM people x"
    " WHERE x.body BETWEEN '{0}' AND '{0}' AND x.n = 1 / t.zero) s ON true",
    f"SELECT FROM {ROWS} LEFT JOIN (people x JOIN (VALUES (1), (5)) v (m) ON x.m = v.m AND x.body"
    f" BETWEEN '{{0}}' AND '{{0}}' AND x.n = {FAILING[1]}) ON x.m = t.id",
    f"SELECT FROM {ROWS} LEFT JOIN teams p ON p.id = t.id JOIN people x"
    " ON x.body BETWEEN '{0}' AND '{0}' AND x.n = 1 / p.zero",
    "SELECT FROM teams p FULL JOIN people x ON x.n = 1 / p.zero"
    " WHERE p.id = 1 AND x.body BETWEEN '{0}' AND '{0}'",
    "SELECT FROM (teams p FULL JOIN notes x ON x.m = 1 / p.zero AND x.tableoid <> 0) j"
    " WHERE j.id = 1 AND j.body = '{0}'",
    "SELECT FROM teams p FULL JOIN people x ON (x.n, x.m) = (1 / p.zero, p.id)"
    " WHERE p.id = 1 AND x.body BETWEEN '{0}' AND '{0}'",
])
def test_nor_does_an_operand_that_reads_other_rows(program, query):
    assert_tells_nothing(program, query.format)


CARRIED = [
    "teams t WHERE (t.id, {X}) IN (SELECT m, n FROM people x WHERE {G})",
    "people x WHERE CASE WHEN true THEN x.n END = {X} AND {G}",
    "people x WHERE CASE WHEN true THEN x.n END >= {X} AND {G}",
    "people x WHERE x.m = {X} AND x.m = x.n AND {G}",
    "people x WHERE NOT x.m <> {X} AND NOT x.m <> x.n AND {G}",
    "(SELECT *, m = n AS same FROM people x WHERE x.m = {X}) x WHERE same AND {G}",
    "(SELECT body, n FROM people x WHERE {G} UNION ALL SELECT 'a', 1) s WHERE s.n = {X}",
    "{R}, people x WHERE t.id = {X} AND t.id = x.n AND {G}",
    "{R}, generate_series(0, 1) g, people x WHERE t.id = 1 / g AND t.id = x.n AND {G}",
    "{R}, generate_series(0, 1) g, people x WHERE -t.id = 1 / g AND -t.id = x.n AND {G}",
    "{R}, (SELECT p.id FROM teams p, people x WHERE x.n = p.id AND {G}) v WHERE v.id = 1 / t.zero",
    "{R}, teams p WHERE p.id = 1 / t.zero AND p.id IN (SELECT n FROM people x WHERE {G})",
]


@pytest.mark.parametrize("source", CARRIED)
def test_what_fails_reaches_no_index_by_way_of_other_conditions(program, source):
    assert_tells_nothing(program, lambda guess: "SELECT FROM " + source.format(
        X=FAILING[0], R=ROWS, G=f"x.body BETWEEN '{guess}' AND '{guess}'"))
    bare = source.format(X=f"(SELECT {OPERAND})", R=ROWS, G="x.org = 7")
    for old, new in [("teams t", "generate_series(1, 2) t (id)"),
                     ("teams p", "(teams p JOIN (SELECT) f ON p.org = 7)"),
                     ("x WHERE x.m = (", "x WHERE x.org = 7 AND x.m = (")]:
        bare = bare.replace(old, new)
    assert "hidden row" in program.run("verify", "--tenant", 7, f"SELECT FROM {bare}").stdout


def test_no_dearer_test_takes_the_place_of_a_filter(program):
    query = ("SELECT FROM teams t, people x WHERE x.org = 6 + (now() IS NOT NULL)::int::float8::int"
             f" AND x.body = '{{}}' AND x.m > {FAILING[0]}")
    assert_tells_nothing(program, query.format)
    form = ("SELECT FROM people WHERE {} AND CASE WHEN (SELECT true) THEN m END"
            f" > CASE WHEN now() IS NOT NULL THEN (SELECT {OPERAND}) END")
    assert [program.run("verify", "--tenant", 7, form.format(test)).returncode for test in (
        "org = 7", "org = (SELECT 7)", "org = (SELECT 7) IS TRUE")] == [0, 1, 0]


SINCE = "x.at > now() - interval '1 day'"


@pytest.mark.parametrize("query", [
    f"SELECT FROM teams t WHERE NOT EXISTS (SELECT FROM people x WHERE x.m = t.id AND {SINCE})",
    "SELECT count(x.m) FROM teams t LEFT JOIN recent x ON x.m = t.id",
    f"SELECT count(x.m) FROM teams t LEFT JOIN (people x JOIN teams p ON p.id = x.m AND {SINCE})"
    " ON x.m = t.id",
])
def test_a_recent_time_keeps_its_index_under_an_outer_join(program, query):
    with Client(program.token()) as client:
        assert "people_at_idx" in str(client.must(f"EXPLAIN {query}"))


def test_a_join_on_a_calculated_range_keeps_its_index(program):
    query = ("SELECT count(x.m) FROM generate_series(now() - interval '3 days', now(), '1 day') d"
             " LEFT JOIN people x ON x.at >= d AND x.at < d + interval '1 day'")
    with Client(program.token()) as client:
        assert "at < " in "".join(row for row, in client.must(f"EXPLAIN {query}") if "Index" in row)
    by_rows = "SELECT FROM notes a JOIN people x ON x.at BETWEEN a.at - '1h'::interval AND a.at"
    both_ends = "SELECT x.id FROM people x JOIN teams t ON x.n BETWEEN t.id - 1 AND t.id + 1"
    for url in program.token(), program.token(7, 8):
        with Client(url) as client:
            assert client.must(by_rows) == []
            assert client.must(both_ends) == [("1",)]


def test_an_exists_on_a_calculated_key_is_still_hashed(program):
    with Client(program.token()) as client:
        plan = client.must("EXPLAIN SELECT FROM people a WHERE a.id = 1"
                           " OR EXISTS (SELECT FROM people x WHERE x.m = a.id + 1)")
    assert "hashed SubPlan" in str(plan)


def test_no_gate_casts_a_key_that_another_join_leaves_out(make_database, make_rowfence):
    database = make_database("""
        CREATE TABLE kinds (id int PRIMARY KEY, org int, name text);
        CREATE TABLE posts (id int PRIMARY KEY, org int, kind int);
        CREATE TABLE logs (org int, kind int, target text);
        INSERT INTO kinds VALUES (1, 7, 'post'); INSERT INTO posts VALUES (12, 7, 1);
        INSERT INTO logs VALUES (7, 1, '12'), (7, 2, 'doc-1')""")
    with Client(make_rowfence(database.url(), "tenant_column: org").start().token()) as client:
        assert client.must("SET join_collapse_limit = 1; SELECT p.id FROM logs l"
                           " JOIN kinds k ON k.id = l.kind JOIN posts p ON p.id = l.target::int"
                           " JOIN kinds own ON own.id = p.kind") == [("12",)]


def test_nothing_rests_on_a_column_having_no_index(make_database, make_rowfence):
    """The planner takes an index on a cast for one on the column, and one can come at any time."""
    database = make_database("""
        CREATE TABLE t (org int, body text, code varchar);
        CREATE INDEX ON t (body); CREATE INDEX ON t ((code::text));
        INSERT INTO t SELECT 7, g % 60, g / 7 % 71 FROM generate_series(1, 30000) g;
        ANALYZE; INSERT INTO t VALUES (9, 'hidden')""")
    proxy = make_rowfence(database.url(), "tenant_column: org").start()
    assert_tells_nothing(proxy, ("SELECT FROM t WHERE body BETWEEN '{0}' AND '{0}'"
                                 f" AND code = (SELECT {OPERAND}::text)").format)


def test_a_join_whose_key_can_have_no_gate_is_still_hashed(program):
    with Client(program.token()) as client:
        plan = client.must("EXPLAIN SELECT FROM people a LEFT JOIN people b ON b.id = a.m"
                           " JOIN people c ON c.n = b.m + 1")
    assert "Nested Loop" not in str(plan)


OPERAND = "(1 / (now() IS NULL)::int)"
GATE = f"num_nulls({OPERAND}) IS NOT NULL"
INNER = f"SELECT x.m FROM people x WHERE x.org = 7 AND x.n = {OPERAND} AND {GATE}"
BY_ROW = "x.org = 7 AND x.n = 1 / t.zero AND num_nulls(1 / t.zero) IS NOT NULL"


def test_a_gate_of_two_operands_counts_for_neither(program):
    """It is tested only where both can be computed, which may be after a scan that uses one."""
    query = (f"SELECT FROM {ROWS}, generate_series(1, 2) g, people x"
             " WHERE x.org = 7 AND x.n BETWEEN 1 / t.zero AND 9 / g AND num_nulls({}) IS NOT NULL")
    assert [program.run("verify", "--tenant", 7, query.format(operands)).returncode for operands in
            ("1 / t.zero, 9 / g", "1 / t.zero) IS NOT NULL AND num_nulls(9 / g")] == [1, 0]


@pytest.mark.parametrize("query, holds", [
    (f"FROM {ROWS} WHERE EXISTS ({INNER} AND x.m = t.id)", True),
    (f"FROM {ROWS} WHERE NOT EXISTS ({INNER} AND x.m = t.id)", False),
    (f"FROM {ROWS} WHERE NOT EXISTS ({INNER} AND x.m = t.id LIMIT 1)", False),
    (f"FROM {ROWS} WHERE NOT EXISTS ({INNER} AND x.m = t.id OFFSET 0)", True),
    (f"FROM {ROWS} WHERE NOT EXISTS ({INNER} AND x.m = t.id) AND {GATE}", True),
    (f"FROM {ROWS} LEFT JOIN ({INNER}) s ON true", False),
    (f"FROM {ROWS} FULL JOIN (SELECT * FROM ({INNER}) a) s ON s.m = t.id", False),
    (f"FROM {ROWS} LEFT JOIN ({INNER} GROUP BY 1) s ON true", True),
    (f"FROM {ROWS} LEFT JOIN ({INNER}) s ON true WHERE {GATE}", True),
    (f"FROM {ROWS} LEFT JOIN (SELECT) s ON t.id IN ({INNER})", False),
    (f"FROM {ROWS} LEFT JOIN (people x JOIN (SELECT) f ON x.org = 7 AND x.n = {OPERAND}"
     f" AND {GATE}) ON true", False),
    (f"FROM {ROWS}, people x WHERE {BY_ROW}", True),
    (f"FROM {ROWS}, LATERAL (SELECT FROM people x WHERE {BY_ROW}) s", False),
    (f"FROM {ROWS}, LATERAL (SELECT FROM people x WHERE {BY_ROW} OFFSET 0) s", True),
    (f"FROM (SELECT) a LEFT JOIN {ROWS} ON true, people x WHERE {BY_ROW}", False),
    ("FROM (SELECT a + b AS zero FROM generate_series(0, 1) a, generate_series(0, 1) b) t,"
     f" people x WHERE {BY_ROW}", False),
    (f"FROM {ROWS}, generate_series(0, 1) b, people x WHERE "
     + BY_ROW.replace("t.zero", "(t.zero + b)"), False),
])
def test_the_verifier_counts_a_gate_only_where_it_comes_first(program, query, holds):
    verdict = program.run("verify", "--tenant", 7, f"SELECT {query}").stdout
    assert ("confirmed" if holds else "gate" if "gate" in verdict else "hidden row") in verdict


@pytest.mark.parametrize("query, holds", [
    ("{} WHERE x.m IS NULL OR t.id IS NULL", True), ("{} WHERE COALESCE(x.m = 1, false)", True),
    ("{} WHERE x.m = 1", False), ("{} GROUP BY x.m HAVING x.m = 1", False),
    ("{} JOIN (SELECT) s ON t.id = 1", False), ("{}, LATERAL (SELECT WHERE t.id = 1) s", False),
    ("{} WHERE EXISTS (SELECT FROM generate_series(1, 2) g WHERE g = t.id)", False),
    ("SELECT FROM ({}) s WHERE m = 1", False)])
def test_a_full_join_counts_as_one_only_if_nothing_can_reduce_it(program, query, holds):
    join = (f"SELECT x.m FROM {ROWS} FULL JOIN (people x JOIN (SELECT) f ON x.org = 7)"
            " ON x.n = 1 / t.zero")
    verdict = program.run("verify", "--tenant", 7, query.format(join)).stdout
    assert ("confirmed" if holds else "hidden row") in verdict


def test_a_system_column_can_change_between_two_runs(program):
    operand = "1 / (SELECT (xmax = '0')::int FROM teams WHERE org = 7)"
    query = ("SELECT (SELECT 1 FROM teams t WHERE t.id = notes.team FOR UPDATE) FROM notes"
             f" WHERE body = 'own' OR body = 'hidden' AND n = {operand}")
    with Client(program.token(write=True)) as client:
        client.must("UPDATE teams SET zero = 0")
        assert client.must(query) == [("1",)]


@pytest.mark.parametrize("operand", [
    "1 / (SELECT (xmax = '0')::int FROM teams WHERE org = 7)",
    "1 / (SELECT count(*) FROM (SELECT FROM teams WHERE org = 7 FOR UPDATE) s)"])
def test_no_gate_vouches_for_what_a_lock_can_change(program, operand):
    query = (f"SELECT FROM people WHERE org = 7 AND n = {operand}"
             f" AND num_nulls({operand}) IS NOT NULL")
    assert "hidden row" in program.run("verify", "--tenant", 7, "--write", query).stdout
