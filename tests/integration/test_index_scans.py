"""Every tenant's values shape a GiST, SP-GiST or hash index, so no rows may come in its order."""
import pytest

from support import Client, Rowfence
from support.program import WithRewriter
from support.wire import Wire
from support.wire import query as simple

SCHEMA = """
    CREATE EXTENSION btree_gist;
    CREATE EXTENSION pg_trgm;
    CREATE TABLE stays (id int PRIMARY KEY, org int NOT NULL, during int4range, note text);
    CREATE INDEX ON stays USING gist (during);
    CREATE TABLE nights (id int, org int NOT NULL, during int4range) PARTITION BY RANGE (id);
    CREATE TABLE early_nights PARTITION OF nights DEFAULT;
    CREATE INDEX ON early_nights USING spgist (during);
    CREATE TABLE spans (id int, org int NOT NULL, low int, is_open boolean DEFAULT true);
    CREATE INDEX ON spans USING gist (int4range(low, NULL)) WHERE is_open;
    CREATE TABLE seats (id serial PRIMARY KEY, org int NOT NULL, during int4range);
    CREATE INDEX ON seats USING gist (during, org);
    CREATE TABLE tickets (seat int REFERENCES seats);
    CREATE INDEX ON tickets (seat);
    CREATE TABLE words (id int, org int NOT NULL, word text);
    CREATE INDEX ON words USING gist (word gist_trgm_ops);
    CREATE VIEW all_stays AS SELECT id, during AS time FROM stays;
    CREATE VIEW offers AS SELECT id, during FROM stays WHERE org = 7;
    CREATE VIEW numbers AS SELECT id FROM stays;
    CREATE VIEW booked AS SELECT id FROM all_stays WHERE id % 50 = 0 AND time && '(,)';

    CREATE TABLE logs (org int NOT NULL, code int, seen text);
    CREATE INDEX ON logs USING hash (code);
    CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN NEW.seen := current_setting('enable_indexscan'); RETURN NEW; END $$;
    CREATE TRIGGER look BEFORE UPDATE ON logs FOR EACH ROW EXECUTE FUNCTION look();
    INSERT INTO logs VALUES (7, 1);
"""
# The worlds differ in the values of tenant 9 alone, which has most of the rows.
ROWS = """
    TRUNCATE stays, nights, spans, seats, tickets, words;
    INSERT INTO stays SELECT g, org, int4range(low, low + 1)
    FROM generate_series(1, 3000) g, LATERAL (SELECT 9 - 2 * (g % 50 = 0)::int) t (org),
         LATERAL (SELECT g * CASE org WHEN 7 THEN 7919 ELSE {step} END % 10007) v (low);
    INSERT INTO nights SELECT id, org, during FROM stays;
    INSERT INTO spans SELECT id, org, lower(during) FROM stays;
    INSERT INTO seats SELECT id, org, during FROM stays;
    INSERT INTO tickets SELECT id FROM seats;
    INSERT INTO words SELECT id, org, md5(during::text) FROM stays;
    ANALYZE
"""
POLICY = """
tenant_column: org
extensions: [btree_gist, pg_trgm]
tables: {tickets: {through: seat}, offers: &all {shared: true}, booked: *all, numbers: *all}
"""
SWITCHES = ("SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;"
            "SET enable_hashjoin = off; SET enable_mergejoin = off")
OVERLAP = "SELECT id FROM stays WHERE during && '(,)'::int4range {own}"
SCRIPTS = [
    [OVERLAP],
    ["SELECT id FROM stays WHERE during IS NOT NULL {own}"],
    ["SELECT id FROM nights WHERE during && '(,)' {own}"],
    ["SELECT id FROM spans WHERE is_open {own}"],
    ["SELECT id FROM seats WHERE true {own}"],
    ["SELECT id FROM (TABLE stays) s WHERE during && '(,)' {own}"],
    ["SELECT id FROM (VALUES ('(,)'::int4range)) v (r) JOIN stays ON during && r {own}"],
    ["SELECT id FROM words WHERE true {own} ORDER BY word <-> 'z'"],
    ["SELECT id FROM offers WHERE during && '(,)'"],
    ["SELECT id FROM booked"],
    [f"COPY ({OVERLAP}) TO STDOUT"],
    ["BEGIN", f"DECLARE c CURSOR FOR {OVERLAP}", "FETCH ALL c"],
    [f"PREPARE p AS {OVERLAP}", *["EXECUTE p"] * 7],
    ["BEGIN", "UPDATE stays SET note = '' WHERE during && '(,)' {own} RETURNING id"],
]


@pytest.fixture(scope="module")
def program(postgres):
    database = postgres.create_database(SCHEMA)
    with Rowfence(database.url(), POLICY) as rowfence:
        rowfence.database = database
        yield rowfence.start()
    database.drop()


def last_rows(url, script, own, extended):
    with Client(url, sorts_rows=False) as client:
        client.must(SWITCHES)
        replies = [client.send(sql.format(own=own), extended=extended) for sql in script]
    assert [reply.message for reply in replies if reply.sqlstate] == []
    return replies[-1].rows


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: " ".join(script)[:60])
def test_the_order_of_rows_follows_no_hidden_value(program, script):
    direct, fenced = [], []
    for step in 3, 1021:
        program.database.execute(ROWS.format(step=step))
        direct.append(last_rows(program.database.url(), script, "AND org = 7", False))
        fenced += [last_rows(program.token(write=True), script, "", extended)
                   for extended in (False, True)]
    assert direct[0] != direct[1]
    assert fenced == [fenced[0]] * 4 and sorted(fenced[0]) == sorted(direct[0])


def plan(program, query):
    program.database.execute(ROWS.format(step=3))
    with Client(program.token()) as client:
        client.must("SET enable_seqscan = off")
        return "\n".join(line for line, in client.must(f"EXPLAIN (COSTS OFF) {query}"))


@pytest.mark.parametrize("query, index", [
    ("SELECT id FROM stays WHERE during && '[5,6)'", "stays_during_idx"),
    ("SELECT id FROM all_stays WHERE time && '[5,6)'", "stays_during_idx"),
    ("SELECT FROM logs WHERE code = 1", "logs_code_idx"),
    ("TABLE tickets", "seats_during_org_idx"),
])
def test_the_index_still_finds_the_rows(program, query, index):
    assert f"Bitmap Index Scan on {index}" in plan(program, query)


@pytest.mark.parametrize("source", ["stays", "all_stays"])
def test_a_query_that_only_shows_the_column_keeps_its_index_scans(program, source):
    query = f"SELECT * FROM {source} WHERE id > 5 ORDER BY id LIMIT 3"
    assert "Index Scan using stays_pkey" in plan(program, query)


@pytest.mark.parametrize("view, is_switched", [("numbers", False), ("booked", True)])
def test_a_shared_view_loses_index_scans_only_if_it_reads_such_a_column(program, view, is_switched):
    with Client(program.token()) as client:
        client.must(f"BEGIN; PREPARE p (text) AS SELECT $1 FROM {view}")
        reply = client.send("EXECUTE p (set_config('enable_indexscan', 'on', true))")
    assert reply.sqlstate == ("0A000" if is_switched else "")


@pytest.mark.parametrize("extended", [False, True])
def test_only_the_planner_sees_the_settings(program, extended):
    shown = "current_setting('enable_indexscan'), current_setting('enable_bitmapscan')"
    with Client(program.token(write=True)) as client:
        client.must("BEGIN; SET enable_bitmapscan = off")
        write = f"UPDATE logs SET seen = '' WHERE code = 1 RETURNING seen, {shown}"
        assert client.send(write, extended=extended).rows == [("on", "on", "off")]
        client.must("SAVEPOINT s")
        assert client.send("SELECT 1 / 0 FROM logs WHERE code = 1", extended=extended).sqlstate
        client.must("ROLLBACK TO s; DECLARE c CURSOR FOR SELECT FROM logs WHERE code = 1")
        assert client.must(f"SELECT {shown}") == [("on", "off")]
        client.must("COMMIT")
        assert client.must(f"SELECT {shown}") == [("on", "off")]


@pytest.mark.parametrize("text", [
    "DECLARE c CURSOR FOR SELECT code FROM logs WHERE code = 1 {own}; FETCH c",
    "SET LOCAL application_name = 'x';"
    " SELECT current_setting('application_name') FROM logs WHERE code = 1 {own}",
    "LOCK logs IN ACCESS SHARE MODE; SELECT code FROM logs WHERE code = 1 {own}",
    "SET LOCAL work_mem = '1MB'; DELETE FROM logs WHERE code = 1 {own}; SELECT 1 / 0",
])
def test_the_statements_of_one_query_still_form_a_block(program, text):
    answers = []
    for url, own in (program.database.url(), "AND org = 7"), (program.token(write=True), ""):
        with Wire(url) as wire:
            replies = [wire.send(simple(sql)).until() for sql in (
                text.format(own=own), "SELECT count(*), current_setting('work_mem') FROM logs")]
        answers.append([[reply.of(kind) for kind in "DCNZ"] for reply in replies])
    assert answers[0] == answers[1]


def test_an_argument_cannot_turn_index_scans_on_again(program):
    with Client(program.token()) as client:
        client.must("PREPARE p (text) AS SELECT id, $1 FROM stays WHERE during && '(,)'")
        reply = client.send("EXECUTE p (set_config('enable_indexscan', 'on', true))")
    assert reply.sqlstate == "0A000"


def test_the_verifier_does_not_take_the_rewriters_word(program):
    query = '"0|{}|||SELECT s.id FROM public.stays s WHERE s.org = @ AND s.during IS NULL"'
    no_index_scans = 1 << 16  # as in plan/template.h
    with WithRewriter("hostile", program.database.url(), POLICY) as hostile:
        with Client(hostile.start().token()) as client:
            assert client.send(query.format(0)).sqlstate == "42501"
            assert client.send(query.format(no_index_scans)).sqlstate == ""
