"""A query does about the work that it does with a hand-written filter, and gives the same reply.

Work is counted in rows, by the server, and never by the clock.
"""
import json

import pytest

from differential.mutants import rewrite_all, verify_all
from support import Client, Rowfence

POLICY = """
tenant_column: tenant_id
tables: {pages: {through: book_id}}
functions: [rows_read]
extensions: [pg_trgm, ltree]
"""
ROWS = 6000
COLUMNS = """id int PRIMARY KEY, code text, name varchar, body text, words tsvector, tags text[],
    path ltree, span int4range, meta jsonb, at timestamptz, label text COLLATE "POSIX" """
VALUES = """n, md5(n::text), 'né_' || n, 'word' || n, to_tsvector('simple', 'all word' || n),
    ARRAY['all', 'tag' || n], ('top.n' || n || '.leaf')::ltree, int4range(n, n + 2),
    jsonb_build_object('n', n), to_timestamp(n), md5(n::text)"""
INDEXES = [
    "gin (code gin_trgm_ops)", "gin (label gin_trgm_ops)", "btree (name varchar_pattern_ops)",
    "btree (lower(name) text_pattern_ops)", "gin (upper(code) gin_trgm_ops)", "btree (body)",
    "gin (to_tsvector('simple', body))", "gin (to_tsvector('simple', COALESCE(name, '')))",
    "gin (words)", "gin (tags)", "gist (path)", "gist (span)", "gin (meta)", "btree (at, id)"]
SCHEMA = f"""
CREATE FUNCTION rows_read() RETURNS bigint LANGUAGE sql AS $$
    SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_fetched(oid))::int8
    FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i') $$;
CREATE TABLE books (id int PRIMARY KEY, tenant_id int);
CREATE TABLE docs ({COLUMNS}, tenant_id int, filler text DEFAULT repeat('x', 400));
CREATE TABLE pages ({COLUMNS}, book_id int REFERENCES books, filler text DEFAULT repeat('x', 400));
INSERT INTO books VALUES (0, 7), (1, 8);
INSERT INTO docs SELECT {VALUES}, 7 + n % 2 FROM generate_series(1, {ROWS}) n;
INSERT INTO pages SELECT {VALUES}, n % 2 FROM generate_series(1, {ROWS}) n;
CREATE VIEW all_docs AS TABLE docs;
CREATE VIEW halves AS SELECT *, id / 2 AS half FROM docs;
""" + "".join(f"CREATE INDEX ON {table} USING {index};"
              for table in ("docs", "pages") for index in INDEXES)
FILTERS = {"docs": "tenant_id = 7", "all_docs": "tenant_id = 7", "pages": "book_id = 0"}
CODE = "fe7ecc4de28b2c83c016b5c6c2acd826"  # of row 4242

LOOKUPS = [
    ("words @@ 'word4242'",),
    ("words @@ $1", "word4242 & all"),
    ("to_tsquery('simple', $1) @@ words", "word4242"),
    ("words @@ plainto_tsquery($1)", "word4242"),
    ("words @@ plainto_tsquery($1::regconfig, $2)", "simple", "word4242"),
    ("to_tsvector('simple', body) @@ websearch_to_tsquery('simple', $1)", "word4242"),
    ("to_tsvector('simple'::regconfig, COALESCE(name, ''))"
     " @@ plainto_tsquery('simple'::regconfig, '4242')",),
    ("name LIKE $1", "né\\_424%"),
    ("name LIKE $1 || '%' ESCAPE '/'", "né/_424"),
    ("name::text LIKE $1", "né\\_4242"),
    ("lower(name) LIKE lower($1)", "Né\\_424%"),
    ("lower(name) LIKE 'né\\_424%'",),
    ("body LIKE $1", "word424_"),
    ("code ILIKE '%' || $1 || '%'", "4DE28B2C"),
    ("code LIKE concat('%', $1::text, '%')", "4de28b2c"),
    ("upper(code) LIKE upper($1)", "%4de28b2c%"),
    ("upper(code) ILIKE '%4de28b2c%'",),
    ("code ~ '4de28b2[a-f]'",),
    ("code ~* $1", "^FE7ECC4D"),
    ("label ~ $1", "4de28b2c"),
    ("code % $1", CODE[:20]),
    (f"'{CODE[:20]}' % code",),
    ("tags @> $1", "{tag4242}"),
    ("$1 <@ tags", "{tag4242}"),
    ("tags && ARRAY[$1]", "tag4242"),
    ("tags @> $1::text[]", "{tag4242}"),
    ("path <@ 'top.n4242'",),
    ("path <@ $1", "top.n4242"),
    ("path = $1", "top.n4242.leaf"),
    ("path ~ $1", "top.n4242.*"),
    ("span && int4range($1, $2)", "4242", "4243"),
    ("span && $1", "[4242,4243)"),
    ("span @> 4242",),
    ("span @> $1::int", "4242"),
    ("meta @> jsonb_build_object('n', $1::int)", "4242"),
    ("meta @> '{\"n\": 4242" + " " * 5000 + "}'",),
    ("(at, id) > ($1::timestamptz, $2::int) ORDER BY at, id LIMIT 5", "1970-01-01 1:10:40Z", "0"),
    ("(id = 2 OR body = lower($1))", "WORD4242"),
    ("($1::text IS NULL OR body = lower($1))", "WORD4242"),
    ("($1 = '' OR id = $1::int)", "4242"),
    ("(id = $1::int OR meta @> $2)", "2", '{"n": 4242}'),
]
# These need a guard, which a view's tables cannot get from outside it.
LOOKUPS_IN_TABLES = [
    ("(code ILIKE $1 OR words @@ to_tsquery('simple', $2))", "%4DE28B2C%", "word2"),
    ("($1::text = '' OR code ILIKE '%' || $1 || '%')", "4DE28B2C"),
    ("(id = 2 OR id = 4242 AND length(body) / 2 = 4)",),
]


@pytest.fixture(scope="module")
def database(postgres):
    made = postgres.create_database()
    made.execute("CREATE EXTENSION pg_trgm; CREATE EXTENSION ltree", user="postgres")
    made.execute(SCHEMA)
    made.execute("VACUUM ANALYZE")
    yield made
    made.drop()


@pytest.fixture(scope="module")
def clients(database):
    with Rowfence(database.url(), POLICY, explain={"analyze": True, "costs": True}) as proxy, \
            Client(proxy.start().token(7)) as tenant, Client(database.url()) as direct:
        yield tenant, direct


def metered(client, query, parameters=()):
    """The reply, and how many rows and index entries the server read for it."""
    client.must("BEGIN")
    before = int(client.must("SELECT rows_read()")[0][0])
    reply = client.send(query, parameters)
    after = 0 if reply.sqlstate else int(client.must("SELECT rows_read()")[0][0])
    client.must("ROLLBACK")
    assert not reply.sqlstate, reply.message
    return reply, after - before


@pytest.mark.parametrize("table, lookup", [
    (table, lookup) for table in FILTERS
    for lookup in LOOKUPS + LOOKUPS_IN_TABLES * (table != "all_docs")], ids=lambda x: str(x)[:50])
def test_a_lookup_reads_few_rows(clients, table, lookup):
    tenant, direct = clients
    condition, *parameters = lookup
    right, _ = metered(direct, f"SELECT id FROM {table} WHERE {FILTERS[table]} AND {condition}",
                       parameters)
    reply, read = metered(tenant, f"SELECT id FROM {table} WHERE {condition}", parameters)
    assert reply == right and ("4242",) in right.rows
    assert read < ROWS / 20


@pytest.mark.parametrize("query, parameter", [
    ("SELECT id FROM docs, to_tsquery('simple', $1) q WHERE q @@ words", "word4242"),
    ("SELECT id FROM docs, plainto_tsquery($1) q WHERE words @@ q", "word4242"),
    ("WITH s AS (SELECT to_tsquery('simple', $1) q) SELECT id FROM docs, s WHERE words @@ q",
     "word4242"),
    ("SELECT half * 2 FROM halves WHERE code ILIKE $1", "%4DE28B2C%"),
    ("SELECT d.id FROM books b LEFT JOIN docs d ON d.code ILIKE $1", "%4DE28B2C%"),
    ("SELECT 4242 WHERE EXISTS (SELECT FROM docs WHERE name LIKE $1)", "né\\_4242"),
])
def test_a_search_keeps_its_index_in_any_place(clients, query, parameter):
    reply, read = metered(clients[0], query, [parameter])
    assert reply.rows == [("4242",)] and read < ROWS / 20


@pytest.mark.parametrize("condition, patterns", [
    ("name LIKE $1", ["", "%", "_é%", "né\\", "né\\\\", "%2\\", "\\né%", "\U0010ffff%", "\ud7ff%",
                      "né" + "%" * 300 + "42", None]),
    ("code ILIKE $1", ["%", "FE7\\", "%" * 300 + "826", None]),
    ("code ~ $1", ["(", "(.)\\1\\1\\1", "fe(?=7)", "(?i)FE7E", "x|" * 200 + "fe7e", None]),
    ("code % $1", ["", None]),
    ("words @@ $1", ["", "!word2", "word424:*", " | ".join(f"word{n}" for n in range(300)), None]),
    ("to_tsvector('simple', body) @@ $1", [" | ".join(f"word{n}" for n in range(300)), None]),
    ("path ~ $1", ["*.n42@", "*{0}." * 60 + "top.n42.*"]),
    ("(id = 2 OR NOT name LIKE $1)", ["né%", None]),
    ("($1 = '' OR id = $1::int)", ["", "2", "x"]),
])
def test_an_odd_pattern_gives_the_private_copys_reply(clients, condition, patterns):
    tenant, direct = clients
    for pattern in patterns:
        right = direct.send("SELECT id FROM (SELECT * FROM docs WHERE tenant_id = 7 OFFSET 0) d"
                            f" WHERE {condition}", [pattern])
        reply = tenant.send(f"SELECT id FROM docs WHERE {condition}", [pattern])
        # A B-tree leaves out the rows on which a pattern that ends in its escape would fail.
        assert reply == right or (right.sqlstate, reply.rows) == ("22025", []), pattern


@pytest.mark.parametrize("type_oid, value", [(0, "[4242,4243)"), (23, "4242")])
def test_a_parameter_beside_a_range_keeps_its_declared_type(clients, type_oid, value):
    got, right = (client.send("SELECT id FROM docs WHERE span @> $1 AND tenant_id = 7", [value],
                              types=[type_oid]) for client in clients)
    assert got == right and right.rows


def plan_of(client, query):
    return json.loads(client.must(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}")[0][0])[0]["Plan"]


def rows_handled(node):
    own = node["Actual Rows"] + sum(n for key, n in node.items() if key.startswith("Rows Removed"))
    return own * node["Actual Loops"] + sum(map(rows_handled, node.get("Plans", [])))


@pytest.mark.parametrize("arm", ["a.id <= 100 + 10", "a.at < now() - interval '1 day'",
                                 "a.id / 2 < length(b.body)"])
def test_a_join_key_in_each_arm_of_an_or_is_still_a_join_key(clients, arm):
    query = (f"SELECT count(*) FROM docs a, docs b WHERE (a.id = b.id AND b.id < 300 AND {arm}"
             f" OR a.id = b.id AND b.id > 5900 AND {arm})")
    filtered = query + " AND a.tenant_id = 7 AND b.tenant_id = 7"
    tenant, direct = clients
    assert tenant.must(query) == direct.must(filtered) != [("0",)]
    assert rows_handled(plan_of(tenant, query)) < 5 * ROWS


@pytest.mark.parametrize("join", [
    "(SELECT id > 100 AS big FROM docs WHERE id < 200 {0}) a"
    " FULL JOIN (SELECT id < 9 AS big FROM docs WHERE id < 20 {0}) b ON a.big = b.big",
    "(SELECT * FROM docs WHERE true {0}) a FULL JOIN (SELECT * FROM docs WHERE true {0}) b"
    " ON CASE WHEN a.id > 100 THEN a.id END = b.id",
    "(SELECT * FROM docs WHERE true {0}) a JOIN (SELECT * FROM docs WHERE true {0}) b"
    " ON CASE WHEN a.code > 'a' THEN a.id END = CASE WHEN b.id < 900 THEN b.id END",
])
def test_a_join_key_with_a_bound_inside_is_still_a_join_key(clients, join):
    tenant, direct = clients
    query = f"SELECT count(*) FROM {join}"
    assert tenant.must(query.format("")) == direct.must(query.format("AND tenant_id = 7"))
    assert rows_handled(plan_of(tenant, query.format(""))) < 10 * ROWS


@pytest.mark.parametrize("test", ["b.id < 100 + 3", "b.at < now() - interval '1 day'"])
def test_an_or_of_exists_is_hashed(clients, test):
    exists = f"EXISTS (SELECT FROM docs b WHERE b.filler = a.body AND {test})"
    plan = plan_of(clients[0], f"SELECT count(*) FROM docs a WHERE {exists} OR {exists}")
    assert rows_handled(plan) < 5 * ROWS


@pytest.mark.parametrize("test", ["filler BETWEEN 'a' AND 'z'", "filler > 'a' AND filler < 'z'"])
def test_a_hidden_range_is_not_taken_to_be_narrow(clients, test):
    plan = plan_of(clients[0], f"SELECT FROM docs a, generate_series(1, 1) WHERE {test}")
    assert plan["Actual Rows"] == ROWS / 2 and plan["Plan Rows"] > ROWS / 20


@pytest.mark.parametrize("test", ["a.filler || a.code ILIKE '%4de28b2c%'",
                                  "initcap(a.body) = 'Word4242'"])
def test_a_guarded_search_is_not_taken_to_keep_half_of_a_join(clients, test):
    plan = plan_of(clients[0],
                   f"SELECT b.body FROM docs a JOIN docs b ON b.id = a.id + 2 WHERE {test}")
    assert plan["Actual Rows"] == 1 and plan["Plan Rows"] < ROWS / 100


def scans(node):
    return [node] * ("Relation Name" in node) + [
        scan for child in node.get("Plans", []) for scan in scans(child)]


@pytest.fixture(scope="module")
def newcomer(postgres):
    """Tenant 7 got its rows after the last ANALYZE."""
    fill = ("INSERT INTO posts SELECT n, {0} FROM generate_series({1}) n;"
            "INSERT INTO likes SELECT {0}, n FROM generate_series({1}) n;")
    made = postgres.create_database(f"""
        CREATE TABLE posts (id int PRIMARY KEY, tenant_id int);
        CREATE TABLE likes (tenant_id int, post_id int); {fill.format("8 + n % 5", "1, 5000")}
        CREATE INDEX ON posts (tenant_id); CREATE INDEX ON likes (tenant_id);
        CREATE INDEX ON likes (post_id); CREATE VIEW all_likes AS TABLE likes;
        CREATE TABLE visits (tenant_id int, post_id int) PARTITION BY LIST (tenant_id);
        CREATE TABLE visits_7 PARTITION OF visits FOR VALUES IN (7);
        CREATE TABLE visits_8 PARTITION OF visits FOR VALUES IN (8);
        CREATE TABLE marks AS TABLE likes; CREATE INDEX own ON marks (post_id) WHERE tenant_id = 7;
        ANALYZE; {fill.format(7, "5001, 5500")}""")
    explain = {"analyze": True, "costs": True}
    with Rowfence(made.url(), "tenant_column: tenant_id", explain=explain) as proxy, \
            Client(proxy.start().token(7)) as tenant:
        yield tenant
    made.drop()


@pytest.mark.parametrize("rest", [
    "JOIN likes l ON l.post_id = p.id", "JOIN all_likes l ON l.post_id = p.id",
    "WHERE EXISTS (SELECT FROM likes l WHERE l.post_id = p.id)"])
def test_a_tenant_that_is_newer_than_the_statistics_gets_a_sound_join(newcomer, rest):
    query = f"SELECT count(*) FROM posts p {rest}"
    assert newcomer.must(query) == [("500",)]
    assert rows_handled(plan_of(newcomer, query)) < 5000


def test_the_filters_of_a_wide_join_do_not_share_one_constant(postgres, newcomer):
    """That would make each pair of its tables look joinable, and the planner try every order."""
    query = "SELECT FROM posts p0" + "".join(
        f" JOIN posts p{n + 1} ON p{n + 1}.id = p{n}.id" for n in range(8))
    if postgres.version >= 18:
        newcomer.must("SET enable_self_join_elimination = off")
    found = scans(plan_of(newcomer, query))
    assert len(found) == 9 and sum("tenant_id = 7" in repr(scan) for scan in found) == 1


def test_a_join_keeps_the_tenant_in_sight_for_partitions_and_partial_indexes(newcomer):
    plan = plan_of(newcomer, "SELECT FROM posts p JOIN visits v ON v.post_id = p.id"
                             " JOIN marks m ON m.post_id = p.id")
    assert "visits_8" not in repr(plan) and "'own'" in repr(plan)


def test_the_verifier_takes_no_weaker_screen(database):
    queries = [f"SELECT FROM docs WHERE {condition}" for condition in (
        "code ILIKE $1", "code ~ $1", "label ~* $1", "code % $1", "words @@ $1", "path ~ $1")]
    with Rowfence(database.url(), POLICY) as proxy:
        intact = list(rewrite_all(proxy, queries).values())
        weaker = [sql.replace(old, new) for sql in intact for old, new in [
            ("p) IS NOT NULL", "p) IS NULL"), (" p) IS NOT NULL", " '') IS NOT NULL"),
            ("::pg_catalog.text !~", "::pg_catalog.text ~"), ("AND p::", "OR p::"),
            ("AND p::", "AND 'a'::"), ("255", "254"), (' COLLATE pg_catalog."POSIX"', ""),
            ("SELECT p FROM", "SELECT $1 FROM"), ("num_nulls(", "num_nonnulls("),
            ("(code) OP", "(filler) OP")] if old in sql]
        assert all(verdict["confirmed"] for verdict in verify_all(proxy, intact))
        assert len(weaker) > 40 and not [
            sql for sql, verdict in zip(weaker, verify_all(proxy, weaker)) if verdict["confirmed"]]


def test_what_the_rewriter_takes_as_total_is_confirmed(make_database, make_rowfence):
    made = make_database("""CREATE TABLE t (tenant_id int, rate float8, pay numeric, name text,
        meta jsonb); INSERT INTO t VALUES (7, 1, 1, 'a', '{}')""")
    queries = ["SELECT FROM t WHERE rate < 1.5", "SELECT FROM t WHERE 0.5 * 3 > rate",
               "SELECT FROM t WHERE 1.0 BETWEEN rate AND pay",
               f"SELECT FROM t WHERE NOT meta @> '[\"{'x' * 5000}\"]'",
               "SELECT FROM t o WHERE EXISTS (SELECT FROM t WHERE name IN (o.name, 'b'))",
               "SELECT FROM t o WHERE EXISTS (SELECT FROM t WHERE tenant_id IN (o.pay, 7))",
               "SELECT FROM (TABLE t) a, t b WHERE a.name < 'b' || random()"]
    with Client(make_rowfence(made.url(), "tenant_column: tenant_id").start().token(7)) as tenant:
        assert [tenant.must(query) for query in queries] == [[()]] * len(queries)


def test_a_key_from_a_recursive_query_keeps_its_index(clients):
    query = """WITH RECURSIVE t AS (SELECT id, 0 AS d FROM docs WHERE id = 4 UNION ALL
                   SELECT docs.id, d + 1 FROM docs JOIN t ON docs.id = t.id WHERE d < 2)
               SELECT id FROM docs WHERE id = (SELECT id FROM t WHERE d = (SELECT max(d) FROM t))"""
    assert clients[0].must(query) == [("4",)]
    assert rows_handled(plan_of(clients[0], query)) < 100
