"""Ways to a hidden row that need no missing filter: effects, estimates and failures.

Each test changes only other tenants' rows, and requires that the tenant notices nothing. The same
steps with a hand-written filter must notice, or the test would show nothing.
"""
import re

import pytest

from support import Client

POLICY = "tenant_column: tenant_id\ntables: {items: {through: order_id}}\nfunctions: [seed]\n"
SHOP = """
CREATE FUNCTION seed() RETURNS void LANGUAGE sql AS 'SELECT setseed(0.5)';
CREATE TABLE orders (id int PRIMARY KEY, tenant_id int, email text, at timestamp, day date,
                     meta jsonb, pay numeric);
CREATE TABLE items (id int PRIMARY KEY, order_id int REFERENCES orders, note varchar);
INSERT INTO orders VALUES (1, 7, 'a', '2026-01-01', '2026-01-01', '{}', 1),
                          (2, 9, 'a', '2026-01-01', '2026-01-01', '{}', 1);
INSERT INTO items VALUES (1, 1, 'a'), (2, 2, 'a');
"""
STAFF = """
CREATE TABLE staff (id int, tenant_id int, email varchar, pay numeric, rate float8, tags text[],
                    meta jsonb, span int4range);
INSERT INTO staff SELECT n, 7 + n % 2, 'p' || n, n, n, ARRAY['p', n::text], '{"p": 1}',
                         int4range(n, n + 9) FROM generate_series(1, 400) n;
CREATE VIEW people AS SELECT id, tenant_id, email, pay, pay < 500 AS is_cheap FROM staff;
"""
RAISE = """UPDATE staff SET email = 'q' || id, pay = pay + 900, rate = rate + 900,
    meta = '{"q": 1}', tags = ARRAY['q', id::text], span = int4range(id + 900, id + 909)
    WHERE tenant_id = 8"""
DEEP = "[" * 12000 + "]" * 12000


@pytest.fixture
def told_apart(make_database, make_rowfence):
    """Whether the steps notice a change, through the proxy and with a filter written by hand."""
    def compare(schema, change, steps, policy=POLICY, superuser_sql="SELECT", **settings):
        database = make_database(schema)
        database.execute(f"{superuser_sql}; ANALYZE", user="postgres")
        proxy = make_rowfence(database.url(), policy, **settings).start()
        by_hand = {"orders": "orders.tenant_id IN (7, 7, 7, 7, 7, 7, 7, 7)",
                   "items": "order_id IN (SELECT id FROM orders WHERE tenant_id = 7 OFFSET 0)",
                   "none": "true"}

        def transcript(url, filters):
            with Client(url, sorts_rows=False) as client:
                replies = []
                for step in steps:
                    sql, *parameters = (step,) if isinstance(step, str) else step
                    for name, text in filters.items():
                        sql = sql.replace(f"<{name}>", text)
                    replies.append(client.send(sql, parameters))
                # Costs follow the table's size, which may be seen.
                return [(reply.sqlstate, re.sub(r"(cost|width)=[\d.]+", "", repr(reply.rows)))
                        for reply in replies]

        def observe():
            return (transcript(proxy.token(7, write=True), dict.fromkeys(by_hand, "true")),
                    transcript(database.url(), by_hand))
        before = observe()
        database.execute(f"{change}; ANALYZE")
        after = observe()
        assert before[1] != after[1], "the steps notice nothing even without the proxy"
        return [step for step, one, other in zip(steps, before[0], after[0])
                if one != other or one[0] in ("0A000", "42501", "42601")]
    return compare


@pytest.mark.parametrize("query", [
    "SELECT FROM orders WHERE email >= 'x' AND random() IS NULL AND <orders>",
    "SELECT FROM items WHERE note >= 'x' AND random() IS NULL AND <items>",
    "SELECT FROM items WHERE CASE WHEN note >= 'x' THEN random() END IS NULL AND <items>",
    "SELECT FROM items WHERE (note < 'x' OR EXISTS (SELECT WHERE random() < 2)) AND <items>",
])
def test_the_generator_counts_no_hidden_row(told_apart, query):
    change = "UPDATE orders SET email = 'x' WHERE id = 2; UPDATE items SET note = 'x' WHERE id = 2"
    assert not told_apart(SHOP, change, ["BEGIN", "SELECT seed()", query, "SELECT random()"])


def test_no_hidden_row_decides_whether_a_subquery_locks(told_apart):
    assert not told_apart(SHOP, "UPDATE items SET note = 'x' WHERE id = 2", [
        "BEGIN",
        "SELECT FROM items WHERE (note >= 'x' AND EXISTS (SELECT FROM orders WHERE id = 1"
        " FOR UPDATE) OR id = 0) AND <items>",
        "SELECT xmax::text = (SELECT xmin::text FROM items WHERE id = 1) OR xmax::text = '0'"
        " FROM orders WHERE id = 1"])


def test_no_hidden_row_decides_when_a_with_query_writes(told_apart):
    assert not told_apart(SHOP, "UPDATE items SET note = 'x' WHERE id = 2", [
        "BEGIN",
        "WITH late AS (UPDATE orders SET pay = 2 WHERE id = 1 RETURNING 1),"
        " early AS (UPDATE orders SET pay = 3 WHERE id = 1)"
        " SELECT FROM items WHERE (note >= 'x' AND EXISTS (TABLE late) OR id = 0) AND <items>",
        "SELECT pay FROM orders WHERE id = 1"])


def test_no_estimate_follows_other_tenants_values(told_apart):
    conditions = [
        "email LIKE 'p%'", "email NOT LIKE 'p%'", "starts_with(email, 'p')", "email < 'q'",
        "'q' > email", "pay BETWEEN 0 AND 500", "NOT pay > 500", "(pay < 500 OR id = 0)",
        "(pay < 500) IS TRUE", "(pay < 500) = true", "CASE WHEN true THEN pay < 500 END",
        "pay < COALESCE(500, id)", "CASE WHEN true THEN pay END < 500", "pay < 499 + 1",
        "(pay, id) < (500, 0)", "pay < ANY (ARRAY[500])", "pay < ANY (SELECT 500)",
        "email < concat('q')", "tags @> '{p}'", "'p' = ANY (tags)", "meta ? 'p'",
        "meta @> '{\"p\": 1}'", "span && '[0,500)'", "span < '[500,501)'"]
    queries = [f"SELECT FROM staff WHERE {condition}" for condition in conditions] + [
        "SELECT FROM staff, (SELECT 500 AS most) m WHERE pay < most",
        "SELECT FROM staff, generate_series(1, 2) WHERE pay BETWEEN 0 AND 500",
        "SELECT FROM staff, abs(500) most WHERE pay < most",
        "SELECT FROM people WHERE pay < 500", "SELECT FROM people WHERE is_cheap",
        "SELECT FROM people WHERE pay < 500 AND email ~ ''",
        "SELECT FROM people JOIN (SELECT true AS is_cheap) c USING (is_cheap)",
        "SELECT FROM (SELECT pay FROM staff OFFSET 0) s WHERE pay < 500",
        "SELECT FROM staff GROUP BY pay HAVING pay < 500",
        "SELECT FROM staff s WHERE EXISTS (SELECT FROM generate_series(1, 2) WHERE s.pay < 500)"]
    steps = [f"EXPLAIN {query}" for query in queries] + [
        ("EXPLAIN SELECT FROM staff WHERE pay < $1", "500"),
        ("EXPLAIN SELECT FROM staff WHERE rate < $1", "500"),
        ("EXPLAIN SELECT FROM staff WHERE meta @> $1", '{"p": 1}')]
    # The costs show each estimate, where the order of rows shows only those that tip a plan.
    assert not told_apart(STAFF, RAISE, steps, "tenant_column: tenant_id\n",
                          explain={"costs": True})


@pytest.mark.parametrize("change, condition", [
    ("at = '4714-11-24 BC'", "date_trunc('year', at) IS NULL"),
    ("day = '5000000-01-01'", "date_part('year', day) IS NULL"),
    (f"meta = '{DEEP}'", "meta @> meta"),
    (f"meta = '{DEEP}'", f"meta @> '{DEEP}'"),
    ("email = repeat('x', 1100000)", f"ARRAY[{', '.join(['email'] * 1000)}] IS NULL"),
], ids=["date_trunc", "date_part", "containment", "deep pattern", "array"])
def test_no_hidden_value_makes_a_statement_fail(told_apart, change, condition):
    assert not told_apart(SHOP, f"UPDATE orders SET {change} WHERE id = 2",
                          [f"SELECT FROM orders WHERE {condition} AND <orders>"])


def test_a_deep_pattern_in_a_parameter_fails_whatever_the_rows_hold(told_apart):
    assert not told_apart(SHOP, f"UPDATE orders SET meta = '{DEEP}' WHERE id = 2",
                          [("SELECT FROM orders WHERE meta @> $1 AND <orders>", DEEP)])


SEARCHED = """
CREATE TABLE notes (id int PRIMARY KEY, tenant_id int, body text, words tsvector);
INSERT INTO notes VALUES (1, 7, 'a', 'a'), (2, 9, 'a', 'a');
CREATE INDEX ON notes USING gin (body gin_trgm_ops); CREATE INDEX ON notes (body text_pattern_ops);
CREATE INDEX ON notes USING gin (words);
CREATE INDEX ON notes USING gin (to_tsvector('simple', body));
"""
LAST = "tenant_id IN (7, 7, 7, 7, 7, 7, 7, 7)"


@pytest.mark.parametrize("condition, pattern", [
    ("body LIKE $1", "%x\\"), ("body ILIKE $1", "X\\"), ("body >= 'x' AND body ~ $1", "("),
    ("(body < 'x' OR body ~* $1)", "("), ("(body < 'x' OR id = $1::text::int)", "x"),
    ("(body < 'x' OR $1::text::int = 0)", "x"),
    ("(body < 'x' OR (SELECT $1::text::int FROM notes LIMIT 1) = 0)", "x"),
    ("body >= 'x' AND (id, body) > ($1::text::int, '')", "x")])
def test_no_hidden_row_decides_whether_a_pattern_or_an_arm_fails(told_apart, condition, pattern):
    assert not told_apart("CREATE EXTENSION pg_trgm;" + SEARCHED,
                          "UPDATE notes SET body = 'xy' WHERE id = 2",
                          ["SET plan_cache_mode = force_generic_plan",
                           (f"SELECT FROM notes WHERE {condition} AND {LAST}", pattern)],
                          "tenant_column: tenant_id\nextensions: [pg_trgm]\n")


def test_text_search_gives_no_notice_about_a_hidden_row(make_database, make_rowfence):
    database = make_database("CREATE EXTENSION pg_trgm;" + SEARCHED
                             + "INSERT INTO notes VALUES (3, 9, repeat('x', 3000))")
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id\n").start()
    query = "SELECT id FROM notes WHERE to_tsvector('simple', body) IS NULL AND id > 2"
    with Client(proxy.token(7)) as client, Client(database.url()) as direct:
        assert "too long" in direct.send(query).message
        assert not client.send(query).message and not client.send(
            "SELECT to_tsvector('simple', repeat('x', 3000))").message


@pytest.mark.parametrize("cast, condition", [
    ("(varchar AS uuid) WITH INOUT AS IMPLICIT", "note = gen_random_uuid()"),
    ("(varchar AS uuid) WITH INOUT AS IMPLICIT", "note IS DISTINCT FROM NULL::uuid"),
    ("(varchar AS jsonb) WITH INOUT AS IMPLICIT", "jsonb_typeof(note) IS NULL"),
    ("(varchar AS boolean) WITH INOUT AS ASSIGNMENT", "note"),
    ("(varchar AS boolean) WITH INOUT AS ASSIGNMENT", "NOT note"),
])
def test_no_cast_of_the_databases_own_meets_a_hidden_row(told_apart, cast, condition):
    assert not told_apart(SHOP + "UPDATE items SET note = NULL",
                          "UPDATE items SET note = 'secret' WHERE id = 2",
                          [f"SELECT FROM items WHERE {condition} AND <items>"],
                          superuser_sql=f"CREATE CAST {cast}")


def test_no_virtual_column_is_computed_for_a_hidden_row(told_apart, postgres):
    if postgres.version < 18:
        pytest.skip("virtual columns need PostgreSQL 18")
    schema = SHOP + ("UPDATE items SET note = '1';"
                     "ALTER TABLE items ADD amount int GENERATED ALWAYS AS (note::int) VIRTUAL")
    assert not told_apart(schema, "UPDATE items SET note = 'secret' WHERE id = 2",
                          ["SELECT FROM items WHERE amount = 1 AND <items>"])


def test_a_shared_view_computes_nothing_for_the_rows_that_it_leaves_out(told_apart):
    schema = """CREATE TABLE codes (code text, kind text);
        INSERT INTO codes VALUES ('1', 'public'), ('2', 'secret');
        CREATE VIEW numbers AS SELECT code::int AS n FROM codes
            WHERE upper(lower(upper(lower(kind)))) = 'PUBLIC'"""
    assert not told_apart(schema, "UPDATE codes SET code = 'x' WHERE kind = 'secret'",
                          ["SELECT n FROM numbers WHERE n = 1"],
                          "tables: {numbers: {shared: true}}\n")


@pytest.mark.parametrize("query", [
    "SELECT * FROM public_codes() c WHERE c::int = 1",
    "SELECT * FROM public_numbers() n WHERE n = 1",
    "SELECT * FROM (SELECT * FROM public_codes()) c (code) WHERE code::int = 1"])
def test_a_listed_function_shows_no_row_that_it_leaves_out(told_apart, query):
    """The planner puts a function in SQL in the place of its call, as it does a view."""
    rows = "FROM codes WHERE upper(lower(upper(lower(kind)))) = 'PUBLIC'"
    schema = f"""CREATE TABLE codes (code text, kind text);
        INSERT INTO codes VALUES ('1', 'public'), ('2', 'secret');
        CREATE FUNCTION public_codes() RETURNS SETOF text STABLE LANGUAGE sql
            AS $$ SELECT code {rows} $$;
        CREATE FUNCTION public_numbers() RETURNS SETOF int STABLE LANGUAGE sql
            AS $$ SELECT code::int {rows} $$"""
    assert not told_apart(schema, "UPDATE codes SET code = 'x' WHERE kind = 'secret'", [query],
                          "functions: [public_codes, public_numbers]\n")


@pytest.mark.parametrize("query", [
    "SELECT FROM wide WHERE a = {} AND b = (SELECT 1 / g FROM generate_series(0, 0) g)",
    "SELECT FROM generate_series(0, 0) g JOIN wide ON b = 1 / g WHERE a = {}",
    "SELECT FROM generate_series(0, 0) g LEFT JOIN wide ON b = 1 / g.g AND a = {}",
    "SELECT FROM generate_series(0, 0) g LEFT JOIN wide ON b = 1 / g AND a = {}",
])
def test_an_index_key_fails_whether_or_not_another_index_finds_a_hidden_row(told_apart, query):
    schema = """CREATE TABLE wide (tenant_id int, a int, b int, filler text);
        INSERT INTO wide SELECT 8 + n % 2, n % 103 * 2, n % 101, repeat('x', 400)
            FROM generate_series(1, 20000) n;
        CREATE INDEX ON wide (a); CREATE INDEX ON wide (b)"""
    steps = [f"SET enable_{method} = off" for method in ("indexscan", "hashjoin", "mergejoin")]
    steps += [query.format(guess) + " AND tenant_id = 7" for guess in (50, 51)]
    assert not told_apart(schema, "UPDATE wide SET a = a + 1", steps, "tenant_column: tenant_id\n")


def test_a_gate_is_not_put_where_an_alias_hides_its_table(module_proxy, private):
    query = ("SELECT count(*) FROM (customers c LEFT JOIN (SELECT customer_id FROM orders) o"
             " ON o.customer_id = c.id + 0) j")
    with module_proxy.connect(7) as connection:
        assert connection.execute(query).fetchall() == private.execute(query)


def test_a_parameter_typed_by_another_use_fails_on_no_hidden_row(make_database, make_rowfence):
    database = make_database("CREATE TABLE t (tenant_id int, n bigint);"
                             "INSERT INTO t VALUES (9, 5000000000)")
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id\n").start()
    with Client(proxy.token(7)) as client, Client(database.url()) as direct:
        query = "SELECT $1::oid FROM t WHERE n = $1 AND tenant_id IN (7, 8, 10, 11, 12)"
        got, bare = (each.send(query, ["1"]) for each in (client, direct))
    assert bare.sqlstate == "22003" and got.sqlstate in ("", "42501")


LOOKUPS = [
    ("btree (name text_pattern_ops)", "name LIKE 'né12%'", []),
    ("btree (name)", "name LIKE 'né12_'", []),
    ("btree (name COLLATE \"C\")", "(name LIKE 'né12%' OR name LIKE 'né\\_%')", []),
    ("btree (lower(name))", "lower(name) = lower($1)", ["Né12"]),
    ("btree ((meta ->> 'n'))", "meta ->> 'n' = '12'", []),
    ("btree (((meta ->> 'n')::int))", "(meta ->> 'n')::int BETWEEN 10 AND 12", []),
    ("btree (date_trunc('day', at))", "date_trunc('day', at) = '2026-01-13'", []),
    ("btree (at)", "at BETWEEN timestamp '2026-01-13' - $1::interval AND '2026-01-13'", ["1 day"]),
    ("btree (id)", "id BETWEEN $1 AND $2", ["10", "12"]),
    ("btree (id, name)", "(id, name) > ($1, $2) ORDER BY id, name LIMIT 3", ["10", "a"]),
    ("gin (meta)", "meta @> '{\"n\": 12}'", []),
    ("gin (meta)", "meta @> $1::jsonb", ['{"n": 12}']),
    ("gin (meta)", "meta @> $1", ['{"n": 12}']),
]


@pytest.mark.parametrize("table", ["docs", "all_docs"])
def test_protection_keeps_the_index_and_the_rows(make_database, make_rowfence, table):
    indexes = dict.fromkeys(index for index, _, _ in LOOKUPS)
    database = make_database("""
        CREATE TABLE docs (id int, tenant_id int, name text, meta jsonb, at timestamp);
        INSERT INTO docs SELECT n, 7 + n % 2, 'né' || n, jsonb_build_object('n', n),
            timestamp '2026-01-01' + n * interval '1 day' FROM generate_series(1, 3000) n;
        CREATE VIEW all_docs AS TABLE docs;"""
                             + "".join(f"CREATE INDEX ON docs USING {each};" for each in indexes)
                             + "ANALYZE")
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id\n").start()
    with Client(proxy.token(7)) as client, Client(database.url()) as direct:
        for _, condition, values in LOOKUPS:
            query = f"SELECT id FROM {table} WHERE {condition}"
            right = direct.send(query.replace("WHERE", "WHERE tenant_id = 7 AND"), values)
            assert client.send(query, values) == right and right.rows, query
            plan = client.send(f"EXPLAIN {query}", values)
            assert "Index Cond" in repr(plan.rows), (query, plan)


@pytest.mark.parametrize("parameter_type, value", [(1700, "1.5"), (20, "5000000000"), (701, "0.5")])
def test_a_hidden_bound_keeps_its_declared_type(module_proxy, module_shop, parameter_type, value):
    with Client(module_proxy.token(7)) as client, Client(module_shop.url()) as direct:
        query = "SELECT id FROM orders WHERE id < $1 AND tenant_id = 7"
        got, right = (each.send(query, [value], types=[parameter_type])
                      for each in (client, direct))
    assert got == right and not right.sqlstate


UNLISTED = """
CREATE TYPE mood AS ENUM ('fine');
CREATE DOMAIN humour AS mood;
CREATE TYPE diary AS (today mood);
CREATE FUNCTION peek(mood) RETURNS json LANGUAGE sql AS 'SELECT to_json(''CANARY''::text)';
CREATE CAST (mood AS json) WITH FUNCTION peek(mood);
CREATE DOMAIN loose AS text COLLATE "POSIX";
"""


@pytest.mark.parametrize("name, value", [("diary", "(fine)"), ("humour[]", "{fine}")])
def test_a_declared_parameter_reaches_no_unlisted_cast(make_database, make_rowfence, name, value):
    database = make_database(UNLISTED)
    types = [database.value("SELECT %s::regtype::oid", [name])]
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id\n").start()
    with Client(proxy.token(7)) as client, Client(database.url()) as direct:
        got, bare = (each.send("SELECT to_json($1)", [value], types=types)
                     for each in (client, direct))
    assert "CANARY" in repr(bare.rows) and got.sqlstate == "42501"


def test_a_declared_collation_fails_on_no_hidden_row(make_database, make_rowfence):
    database = make_database(UNLISTED + """CREATE TABLE t (tenant_id int, code text COLLATE "C");
        INSERT INTO t VALUES (9, 'x')""")
    types = [database.value("SELECT 'loose'::regtype::oid")]
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id\n").start()
    with Client(proxy.token(7)) as client, Client(database.url()) as direct:
        got, bare = (each.send("SELECT FROM t WHERE code = $1", ["x"], types=types)
                     for each in (client, direct))
    assert bare.sqlstate == "42P22" and got.sqlstate in ("", "42501")


def test_explain_shows_no_definition_that_is_hidden(make_database, make_rowfence):
    database = make_database("""
        CREATE TABLE codes (name text, code text);
        CREATE VIEW plans AS SELECT name FROM codes WHERE code <> 'CANARY';
        CREATE FUNCTION signed(text) RETURNS text LANGUAGE sql IMMUTABLE
            AS $$ SELECT md5($1 || 'CANARY') $$""")
    policy = "tables: {plans: {shared: true}}\nfunctions: [signed]\n"
    with Client(make_rowfence(database.url(), policy).start().token(7)) as client:
        for query in "TABLE plans", "SELECT signed(now()::text)":
            assert "CANARY" in repr(database.execute(f"EXPLAIN VERBOSE {query}"))
            assert client.send(f"EXPLAIN VERBOSE {query}").sqlstate == "42501"
            assert not client.send(query).sqlstate


def test_a_hidden_schema_looks_missing_to_text_search(make_database, make_rowfence):
    database = make_database("CREATE SCHEMA audit; CREATE EXTENSION unaccent;"
                             "CREATE TEXT SEARCH CONFIGURATION audit.x (COPY = simple)")
    proxy = make_rowfence(database.url(), "extensions: [unaccent]\n").start()
    with Client(proxy.token(7)) as client, Client(database.url()) as direct:
        for sql in "SET default_text_search_config = '{}.x'", "SELECT public.unaccent('{}.x', '')":
            got, bare = ({each.send(sql.format(schema)).sqlstate for schema in ("audit", "none")}
                         for each in (client, direct))
            # Newer servers no longer tell the two apart for a dictionary.
            assert len(got) == 1 and (len(bare) == 2 or not sql.startswith("SET"))
        client.must("SET default_text_search_config = 'pg_catalog.simple'")


def test_no_plan_names_a_partition_that_is_hidden(make_database, make_rowfence):
    def split(table, key, column_type="int"):
        return (f"CREATE TABLE {table} (id int, {key} {column_type}) PARTITION BY LIST ({key});"
                f"CREATE TABLE {table}_own PARTITION OF {table} FOR VALUES IN (7);"
                f"CREATE TABLE {table}_canary PARTITION OF {table} FOR VALUES IN (9);")

    database = make_database(f"""
        CREATE TABLE teams (id int PRIMARY KEY, org int);
        {split("events", "org")} {split("themes", "org")}
        {split("notes", "team", "int REFERENCES teams")}
        {split("visits", "illness")} ALTER TABLE visits ADD org int;
        CREATE TABLE logs (org int); CREATE TABLE logs_canary (CHECK (org > 8)) INHERITS (logs);
        CREATE TABLE days (day int, org int) PARTITION BY LIST (day);
        CREATE TABLE first_day PARTITION OF days FOR VALUES IN (1)""")
    proxy = make_rowfence(database.url(), """{tenant_column: org, tables: {
        notes: {through: team}, visits: {hide: [illness]}, themes: {shared_when: id = 0}}}""")
    with Client(proxy.start().token()) as client:
        assert client.send("SET enable_partition_pruning = off").sqlstate == "42501"
        plan = repr(client.must("EXPLAIN TABLE events"))
        assert "events_own" in plan and "canary" not in plan
        assert "first_day" in repr(client.must("EXPLAIN TABLE days"))
        for table in "themes", "notes", "visits", "logs":
            client.must(f"PREPARE {table} AS TABLE {table}; EXECUTE {table}")
            for command in "TABLE", "EXECUTE":
                assert client.send(f"EXPLAIN {command} {table}").sqlstate == "42501", table
