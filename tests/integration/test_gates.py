"""A gate runs its subquery a second time, which must not fail where the first run did not."""
import pytest
from test_verify_conditions import FILTER, POLICY, SCHEMA, guessing, reason

from support import Client, Rowfence


@pytest.fixture(scope="module")
def large(postgres):
    """With a table so large that each scan of it starts where the last one stopped."""
    pages = "(SELECT setting::int / 3 FROM pg_settings WHERE name = 'shared_buffers')"
    database = postgres.create_database(f"""CREATE EXTENSION pg_trgm; {SCHEMA}
        CREATE INDEX ON notes (n);
        CREATE TABLE wide (id int, org int, f float8, pad char(900)) WITH (fillfactor = 10);
        INSERT INTO wide SELECT n, 7, n, '' FROM generate_series(1, {pages}) n; ANALYZE wide""")
    with Rowfence(database.url(), POLICY) as rowfence:
        yield rowfence.start()
    database.drop()


@pytest.mark.parametrize("operand", [
    "1 / (SELECT (id < 150)::int FROM wide OFFSET 100 LIMIT 1)",
    "1 / (SELECT count(*) FROM teams TABLESAMPLE bernoulli (50))",
])
def test_a_gate_does_not_vouch_for_a_subquery_that_gives_another_value_each_time(large, operand):
    """A gate's own failure comes before the first row, so one after it tells of a hidden row."""
    query = guessing("hidden", operand)
    with Client(large.token()) as client:
        for _ in range(20):
            client.must("SELECT FROM wide WHERE id = 1 LIMIT 1; BEGIN")
            if not client.send(f"DECLARE c CURSOR FOR {query}; FETCH c").sqlstate:
                assert client.must("FETCH c") == []
            client.must("ROLLBACK")


OWN = "FROM wide w WHERE w.org = 7"


@pytest.mark.parametrize("subquery, is_steady", [
    (f"SELECT w.id {OWN}", True),
    (f"SELECT max(w.id) + count(DISTINCT w.f) + avg(w.id) {OWN}", True),
    ("SELECT w.id FROM teams t, wide w WHERE w.org = 7 AND t.org = 7", True),
    (f"SELECT w.id {OWN} LIMIT 1", False),
    (f"SELECT w.id {OWN} OFFSET 1", False),
    (f"SELECT x.id FROM (SELECT w.id {OWN} LIMIT 1) x", False),
    (f"SELECT DISTINCT ON (w.org) w.id {OWN}", False),
    (f"SELECT w.f {OWN} GROUP BY 1", False),
    (f"SELECT w.f {OWN} UNION SELECT 1", False),
    (f"SELECT sum(w.f) {OWN}", False),
    (f"SELECT (array_agg(w.id))[1] {OWN}", False),
    (f"SELECT (ARRAY(SELECT w.id {OWN}))[1]", False),
    (f"SELECT first_value(w.id) OVER () {OWN}", False),
    (f"SELECT (1 IN (SELECT 1 / x.id FROM (SELECT w.id {OWN} OFFSET 0) x OFFSET 0))::int", False),
    (f"SELECT x.id FROM (SELECT w.id {OWN} OFFSET 0) x, (VALUES (1), (2)) v (n)"
     " WHERE 1 / x.id = v.n", False),
])
def test_a_gate_vouches_only_for_a_subquery_that_ignores_the_order_of_rows(large, subquery,
                                                                           is_steady):
    operand = f"1 / ({subquery})"
    query = guessing("hidden", operand)
    gated = f"{query} AND {FILTER} AND num_nulls({operand}) IS NOT NULL"
    assert (reason(large, gated) == "") == is_steady
    assert ("num_nulls(1 /" in large.run("rewrite", "--tenant", 7, query).stdout) <= is_steady


@pytest.mark.parametrize("subquery, is_steady", [
    (f"SELECT w.id {OWN} ORDER BY w.f DESC LIMIT 1", True),
    (f"SELECT DISTINCT w.id {OWN}", True),
    (f"SELECT w.id {OWN} GROUP BY w.id ORDER BY count(*) DESC LIMIT 1", True),
    (f"SELECT 1 / w.id {OWN} LIMIT 1", False),
    (f"SELECT x.id FROM (SELECT w.id {OWN} LIMIT 2) x WHERE x.id > 1", False),
    (f"SELECT w.org {OWN} GROUP BY w.org, w.f HAVING max(w.f) > 0", False),
    (f"SELECT DISTINCT lag(w.org) OVER () {OWN}", False),
    (f"SELECT w.org {OWN} GROUP BY w.org ORDER BY max(w.f) FETCH FIRST ROW WITH TIES", False),
])
def test_a_subquery_that_can_fail_only_by_its_count_of_rows_keeps_its_gate(large, subquery,
                                                                           is_steady):
    query = f"SELECT 1 FROM notes WHERE n = ({subquery})"
    gated = f"{query} AND {FILTER} AND num_nulls(({subquery})) IS NOT NULL"
    assert (reason(large, gated) == "") == is_steady
    assert ("num_nulls" in large.run("rewrite", "--tenant", 7, query).stdout) == is_steady


def test_a_picked_row_may_not_choose_the_branch_that_fails(large):
    operand = f"CASE WHEN (SELECT w.id {OWN} LIMIT 1) > 1 THEN (SELECT w.id {OWN}) END"
    query = f"SELECT 1 FROM notes WHERE n = {operand}"
    assert reason(large, f"{query} AND {FILTER} AND num_nulls({operand}) IS NOT NULL")


SUBQUERIES = [
    "SELECT id FROM teams ORDER BY name LIMIT 1", "SELECT DISTINCT n FROM notes",
    "SELECT max(n) FROM notes", "SELECT max(n) + 1 FROM notes", "SELECT sum(rate)::int FROM notes",
    "SELECT n FROM notes WHERE rate > 1 / n LIMIT 1", "SELECT n FROM notes WHERE 1 / n = 1",
    "SELECT id FROM teams WHERE 1 / id = 1", "SELECT id FROM spots WHERE 1 / id = 1",
    "SELECT n FROM notes WHERE body ~ lower('OWN')",
    "SELECT id FROM teams WHERE name LIKE 'a' || id",
    "SELECT id FROM teams WHERE name ILIKE upper('a')",
    "SELECT id FROM teams WHERE id > 0 OFFSET 0",
    "SELECT t.id FROM teams t JOIN notes ON team = t.id AND body = 'own'",
    "SELECT id FROM teams WHERE id IN (SELECT team FROM notes WHERE 1 / n = 1)",
    "SELECT id FROM teams WHERE id = (SELECT team FROM notes LIMIT 1)",
    "SELECT n FROM notes GROUP BY n ORDER BY count(*) LIMIT 1", "VALUES (1) LIMIT 1",
    "WITH w AS (SELECT n FROM notes LIMIT 1) SELECT n FROM w", "SELECT 1 UNION SELECT n FROM notes",
]
USES = [
    "notes WHERE n = {}", "notes WHERE n = {}::bigint", "notes WHERE n = {}::text::int",
    "notes WHERE n = {}::int", "notes WHERE n > {} - 1", "notes WHERE n IN ({}, 2)",
    "notes WHERE n = coalesce({}, 2)", "notes WHERE n = ANY (ARRAY[{}])", "notes WHERE n = +{}",
    "notes WHERE n BETWEEN 0 AND {}", "notes WHERE body = 'own' OR n = {}",
    "notes WHERE (n, team) >= ({}, 0)", "notes WHERE (n, team) = ({}, 1)",
    "notes WHERE body LIKE {}::text", "notes WHERE n = CASE WHEN true THEN {} END",
    "(SELECT {} AS k) s, notes WHERE n = s.k + 0", "(SELECT {} AS k) s, notes WHERE n = s.k",
    "teams LEFT JOIN notes ON team = id AND n = {}", "notes WHERE {0} = 1 OR n = {0}",
    "notes WHERE now() IS NULL OR n = {}", "notes WHERE now() IS NULL OR 1 = 1 AND n < {}",
]


@pytest.mark.parametrize("subquery", SUBQUERIES)
def test_the_rewriter_gates_no_subquery_that_the_verifier_doubts(large, subquery):
    with Client(large.token()) as client:
        for use in USES:
            query = "SELECT count(*) FROM " + use.format(f"({subquery})")
            assert not client.send(query).sqlstate, query


FAILS = "now()::text::int = 1"
REPEATED = f"now() IS NULL AND {FAILS} OR current_date IS NULL AND {FAILS}"


@pytest.mark.parametrize("test", [
    f"NOT NOT ({REPEATED})", f"({REPEATED}) = true", f"CASE WHEN true THEN {REPEATED} END",
    f"coalesce({REPEATED})", f"(n > 0 OR true) = ({REPEATED})",
    f"NOT ((now() IS NOT NULL OR {FAILS}) AND (current_date IS NOT NULL OR {FAILS}))",
])
def test_the_planner_does_not_reach_what_a_gate_has_skipped(large, test):
    """It takes the part that each arm repeats out of an OR, and tests that first."""
    query = "SELECT 1 FROM notes WHERE (body = 'own' OR body = '{}' AND {})"
    with Client(large.token()) as client:
        for guess in "hidden", "absent":
            assert client.must(query.format(guess, test)) == [("1",)]
    gated = REPEATED if test.startswith("(n") else test
    assert reason(large, f"{query.format('hidden', test)} AND {FILTER}"
                         f" AND num_nulls({gated}) IS NOT NULL")


def test_an_and_in_an_argument_keeps_its_gate(large):
    past = "now() - interval '1 day' < now()"
    with Client(large.token()) as client:
        assert client.must("SELECT body FROM notes WHERE n = ANY ("
                           f"array_positions(ARRAY[{past} AND {past}], true))") == [("own",)]
