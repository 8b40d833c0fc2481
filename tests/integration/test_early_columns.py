"""The planner computes some columns and sort keys at a scan, below a filter that comes later."""
import pytest

from support import Client, Rowfence

PEOPLE = """
    CREATE TABLE people (id serial PRIMARY KEY, org int NOT NULL);
    INSERT INTO people VALUES (1, 7), (2, 9);
"""
DOCS = ("SELECT d.id, coalesce(d.body::int, 0) AS c, d.k"
        " FROM public.docs d JOIN public.published p ON p.id = d.id")


@pytest.fixture(scope="module")
def published(postgres):
    database = postgres.create_database(f"""{PEOPLE}
        CREATE TABLE docs (id int PRIMARY KEY, body text, k int);
        CREATE TABLE published (id int PRIMARY KEY);
        INSERT INTO docs VALUES (1, 'CANARY', 1);
        INSERT INTO docs SELECT g, '1', 1 FROM generate_series(2, 20) g;
        INSERT INTO published SELECT generate_series(2, 20);
        CREATE VIEW shown AS {DOCS};
        CREATE FUNCTION listed() RETURNS TABLE (id int, c int, k int) STABLE LANGUAGE sql
            AS $${DOCS}$$;
        ANALYZE""")
    policy = "{tenant_column: org, functions: [listed], tables: {shown: {shared: true}}}"
    with Rowfence(database.url(), policy) as rowfence:
        yield rowfence.start()
    database.drop()


@pytest.mark.parametrize("source", ["shown", "listed()"])
@pytest.mark.parametrize("query", [
    "SELECT sum(c) FROM {} v GROUP BY ROLLUP (k) LIMIT 1",
    "SELECT sum(v.c) FROM people p LEFT JOIN {} v ON v.k = p.id",
    "SELECT count(v) FROM people p LEFT JOIN {} v ON true",
])
def test_a_views_column_is_not_computed_for_a_row_that_it_leaves_out(published, source, query):
    with Client(published.token()) as client:
        assert client.must(query.format(source)) == [("19",)]


@pytest.mark.parametrize("query", [
    "SELECT sum(c) FROM public.listed() v GROUP BY ROLLUP (k)",
    "SELECT sum(x) FROM (SELECT 1 / k AS x FROM shown) s GROUP BY GROUPING SETS ((), ())",
])
def test_the_verifier_expects_that_under_a_grouping_set(published, query):
    assert "hidden row" in published.run("verify", "--tenant", 7, query).stdout


@pytest.mark.parametrize("query, rows", [
    ("SELECT sum(v) FROM notes GROUP BY GROUPING SETS ((), ())", [("1",), ("1",)]),
    ("SELECT n.v FROM people p LEFT JOIN notes n ON n.person = p.id", [("1",)]),
    ("SELECT count(n) FROM people p LEFT JOIN notes n ON true", [("1",)]),
    ("SELECT count(*) FROM people p LEFT JOIN notes n ON n.person = p.id"
     " WHERE n.v IS DISTINCT FROM 5", [("1",)]),
])
def test_a_virtual_column_is_not_computed_for_a_hidden_row(postgres, make_database, make_rowfence,
                                                           query, rows):
    if postgres.version < 18:
        pytest.skip("needs PostgreSQL 18")
    database = make_database(f"""{PEOPLE}
        CREATE TABLE notes (person int NOT NULL REFERENCES people, body text,
                            v int GENERATED ALWAYS AS (coalesce(body::int, 0)) VIRTUAL);
        INSERT INTO notes VALUES (1, '1'), (2, 'CANARY')""")
    proxy = make_rowfence(database.url(), "tenant_column: org",
                          tables={"notes": {"through": "person"}})
    with Client(proxy.start().token()) as client:
        assert client.must(query) == rows
    late = ("SELECT sum(v) FROM notes n WHERE EXISTS"
            " (SELECT FROM people p WHERE p.id = n.person AND p.org = 7)")
    assert "could be computed" in proxy.run("verify", "--tenant", 7, late).stdout


def test_no_other_server_sorts_or_tests_a_hidden_row(postgres, make_database, make_rowfence):
    database = make_database("""
        CREATE DOMAIN org_id AS int; CREATE SCHEMA far; CREATE TABLE far.t (org int, n int);
        INSERT INTO far.t VALUES (7, 1), (9, 0);
        CREATE TABLE split (org int, n int) PARTITION BY RANGE (n)""")
    far = "SERVER far OPTIONS (schema_name 'far', table_name 't')"
    database.execute(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '127.0.0.1', port '{postgres.port}', dbname '{database.name}');
        CREATE USER MAPPING FOR app SERVER far OPTIONS (user 'app', password_required 'false');
        GRANT USAGE ON FOREIGN SERVER far TO app; SET ROLE app;
        CREATE FOREIGN TABLE plain (org int, n int) {far};
        CREATE FOREIGN TABLE typed (org org_id, n int) {far};
        CREATE FOREIGN TABLE rest PARTITION OF split DEFAULT {far};
        CREATE INDEX ON split ((1 / n))""", user="postgres")
    proxy = make_rowfence(database.url(), """{tenant_column: org, tables: {
        plain: {tenant_column: org}, typed: {tenant_column: org}}}""")
    with Client(proxy.start().token()) as client:
        assert client.must("SELECT n FROM plain ORDER BY 1 / n LIMIT 1") == [("1",)]
        assert client.send("SELECT n FROM typed ORDER BY 1 / n LIMIT 1").sqlstate == "42P01"
        assert client.must("SELECT n FROM split WHERE 1 / n = 1") == [("1",)]
    unguarded = "SELECT n FROM split WHERE org = 7 AND 1 / n = 1"
    assert "hidden row" in proxy.run("verify", "--tenant", 7, unguarded).stdout
