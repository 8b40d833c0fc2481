"""A search for the nearest vectors gives a private copy's rows, though all share the index."""
from contextlib import ExitStack

import pytest

from support import Client, Rowfence

POLICY = """tenant_column: tenant_id
tables: {parts: {through: doc_id}}
extensions: [vector]
functions: [rows_read]
"""
LARGE, SMALL, TINY, FAR = 1, 2, 3, 4
# The far tenant is large too, but all the others' vectors lie nearer to what is sought.
SCHEMA = f"""
CREATE FUNCTION rows_read() RETURNS bigint LANGUAGE sql AS $$
    SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_fetched(oid))::bigint
    FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' $$;
SELECT setseed(0.5);
CREATE TABLE docs (id int PRIMARY KEY, tenant_id int NOT NULL, v vector(3));
INSERT INTO docs SELECT n, t, ARRAY[random() + 9 * (t / {FAR}), random(), random()]
FROM generate_series(1, 12000) n,
     LATERAL (SELECT CASE WHEN n <= 3 THEN {TINY} WHEN n <= 200 THEN {SMALL}
                          WHEN n <= 2400 THEN {FAR} ELSE {LARGE} END) k (t);
UPDATE docs SET v = NULL WHERE id = 1;
CREATE TABLE parts AS SELECT id, id AS doc_id, v, v::halfvec(3) AS h, v::sparsevec(3) AS s,
                             id::bit(16) AS b FROM docs WHERE id <= 600 OR id % 20 = 0;
ALTER TABLE parts ALTER doc_id SET NOT NULL, ADD FOREIGN KEY (doc_id) REFERENCES docs;
CREATE VIEW seen AS SELECT id, v FROM docs;
CREATE INDEX ON docs (tenant_id);
CREATE INDEX ON docs USING hnsw (v vector_l2_ops) WITH (m = 6, ef_construction = 16);
CREATE INDEX ON docs USING ivfflat (v vector_cosine_ops) WITH (lists = 60);
CREATE INDEX ON docs USING ivfflat ((v::halfvec(3)) halfvec_l2_ops) WITH (lists = 60);
CREATE INDEX ON parts USING hnsw (v vector_ip_ops) WITH (m = 4, ef_construction = 8);
CREATE INDEX ON parts USING hnsw (h halfvec_l1_ops) WITH (m = 4, ef_construction = 8);
CREATE INDEX ON parts USING hnsw (s sparsevec_l2_ops) WITH (m = 4, ef_construction = 8);
CREATE INDEX ON parts USING hnsw (b bit_hamming_ops) WITH (m = 4, ef_construction = 8);
CREATE INDEX ON parts USING hnsw (b bit_jaccard_ops) WITH (m = 4, ef_construction = 8);
ANALYZE;
"""
MIDDLE = "[0.5,0.5,0.5]"
INDEXED = [
    (f"SELECT id FROM docs ORDER BY v <-> '{MIDDLE}' LIMIT 10",),
    (f"SELECT id FROM docs d WHERE id > 0 OR v IS NULL ORDER BY '{MIDDLE}' <=> d.v ASC NULLS LAST"
     " OFFSET 3 ROWS FETCH FIRST 10 ROWS ONLY",),
    ("SELECT id, v <=> $1 AS far FROM docs ORDER BY far, id LIMIT $2::integer", MIDDLE, "10"),
    ("SELECT * FROM (SELECT id, (v <-> $1::vector) far FROM public.docs ORDER BY far LIMIT $2"
     " OFFSET $3) s", MIDDLE, "10", "5"),
    ("SELECT id FROM docs ORDER BY v::halfvec(3) <-> $1 LIMIT 10", MIDDLE),
]
OTHERS = [
    ("SELECT id FROM docs ORDER BY v <-> (SELECT v FROM docs WHERE v IS NOT NULL ORDER BY id"
     " LIMIT 1), id LIMIT 10",),
    ("SELECT id FROM docs ORDER BY v <-> $1 LIMIT $2", MIDDLE, None),
    ("SELECT id FROM seen ORDER BY v <-> $1 LIMIT 10", MIDDLE),
    ("SELECT id FROM (SELECT id, v <-> $1 AS far FROM docs) s ORDER BY far LIMIT 10", MIDDLE),
    ("SELECT DISTINCT v <-> $1 FROM docs ORDER BY v <-> $1 LIMIT 10", MIDDLE),
    ("SELECT n.id FROM (VALUES ($1::vector)) q (v), LATERAL"
     " (SELECT id FROM docs ORDER BY docs.v <-> q.v LIMIT 10) n", MIDDLE),
    ("SELECT p.id FROM parts p JOIN docs d ON d.id = p.doc_id ORDER BY d.v <-> $1 LIMIT 10",
     MIDDLE),
    ("SELECT id FROM parts ORDER BY v <#> $1 LIMIT 10", MIDDLE),
    ("SELECT id FROM parts ORDER BY h <+> $1, id LIMIT 10", MIDDLE),
    ("SELECT id FROM parts ORDER BY s <-> $1 LIMIT 10", "{1:0.5}/3"),
    ("SELECT id FROM parts ORDER BY b <~> $1, id DESC LIMIT 10", "0000000011111111"),
    ("SELECT id FROM parts ORDER BY b <%> $1, id LIMIT 10", "0000000011111111"),
]


@pytest.fixture(scope="module")
def vectors(postgres):
    with ExitStack() as stack:
        database = postgres.create_database()
        stack.callback(database.drop)
        if not database.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
            pytest.skip("the server has no pgvector")
        database.execute("CREATE EXTENSION vector", user="postgres")
        database.execute(SCHEMA)
        yield database, stack.enter_context(Rowfence(database.url(), POLICY)).start()


def rows_of(client, search):
    reply = client.send(search[0], search[1:])
    assert not reply.sqlstate, (search, reply.message)
    return reply.rows


def exact_answers(database, tenant):
    with Client(database.url(), sorts_rows=False) as private:
        private.must(f"""CREATE TEMP TABLE docs AS SELECT * FROM docs WHERE tenant_id = {tenant};
            CREATE TEMP TABLE parts AS SELECT * FROM parts WHERE doc_id IN (SELECT id FROM docs);
            CREATE TEMP VIEW seen AS SELECT id, v FROM docs""")
        return {search: rows_of(private, (search[0].replace("public.", ""), *search[1:]))
                for search in INDEXED + OTHERS}


def connect(proxy, tenant):
    return Client(proxy.token(tenant), sorts_rows=False)


@pytest.mark.parametrize("tenant", [TINY, SMALL])
def test_a_small_tenant_gets_exactly_its_nearest_rows(vectors, tenant):
    database, proxy = vectors
    with connect(proxy, tenant) as client:
        client.must("SET enable_sort = off")
        for search, exact in exact_answers(database, tenant).items():
            assert rows_of(client, search) == exact, search


def test_an_exact_scan_takes_over_where_the_index_falls_short(vectors):
    database, proxy = vectors
    with connect(proxy, FAR) as client:
        client.must("SET enable_sort = off; SET hnsw.max_scan_tuples = 100;"
                    "SET ivfflat.max_probes = 2")
        for search, exact in exact_answers(database, FAR).items():
            if "(SELECT v" not in search[0]:
                assert rows_of(client, search) == exact, search


def test_a_large_tenant_keeps_the_index_and_the_order(vectors):
    database, proxy = vectors
    exact = exact_answers(database, LARGE)
    with connect(proxy, LARGE) as client:
        # The lists are drawn at random, and one alone can hold few of the nearest.
        client.must("SET ivfflat.probes = 6")
        for search in INDEXED:
            client.must("BEGIN")
            before = int(client.must("SELECT rows_read()")[0][0])
            rows = rows_of(client, search)
            assert int(client.must("SELECT rows_read()")[0][0]) - before < 5000, search
            client.must("COMMIT")
            found = [row for row in rows if row in exact[search]]
            assert len(rows) == 10 and len(found) >= 5, search
            assert found == [row for row in exact[search] if row in rows], search


def test_scans_are_iterative_and_their_memory_is_bounded(vectors):
    with connect(vectors[1], SMALL) as client:
        rows_of(client, INDEXED[0])
        assert client.must("SHOW hnsw.iterative_scan") == [("strict_order",)]
        assert client.must("SHOW ivfflat.iterative_scan") == [("relaxed_order",)]
        client.must("SET hnsw.scan_mem_multiplier = 1000")
        assert client.must("SHOW hnsw.scan_mem_multiplier") == [("8",)]
