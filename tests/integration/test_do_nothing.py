"""ON CONFLICT DO NOTHING skips the tenant's own conflicts as a private copy does, and no others."""
from contextlib import ExitStack, suppress

import pytest
from psycopg import errors

from support import Client, Rowfence

SCHEMA = """
    CREATE TABLE users (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, org int DEFAULT 7,
                        email varchar(5) CONSTRAINT one_email UNIQUE, nick text, code text,
                        gone bool DEFAULT false,
                        loud text GENERATED ALWAYS AS (upper(code)) STORED UNIQUE);
    CREATE UNIQUE INDEX ON users (lower(nick)) WHERE NOT gone;
    CREATE TABLE cards (user_id int NOT NULL REFERENCES users, number text, real bool DEFAULT true);
    CREATE UNIQUE INDEX ON cards ((number::int)) WHERE real;
    CREATE TABLE slots (org int DEFAULT 7, during int4range, EXCLUDE USING gist (during WITH &&));
    CREATE TABLE tickets (org int DEFAULT 7, id serial PRIMARY KEY);
    CREATE TABLE seats (org int DEFAULT 7, a int, b int, UNIQUE NULLS NOT DISTINCT (a, b));
    CREATE TABLE logs (org int DEFAULT 7, day int, n int) PARTITION BY RANGE (day);
    CREATE TABLE early PARTITION OF logs (UNIQUE (n)) FOR VALUES FROM (0) TO (10);
    CREATE TABLE late PARTITION OF logs DEFAULT;
    CREATE TABLE codes (org int DEFAULT 7, n int);
    CREATE UNIQUE INDEX ON codes (n) WHERE 1 = 1;
    CREATE TABLE likes (org int DEFAULT 7, n int, user_id int REFERENCES users, UNIQUE (org, n));
    CREATE TABLE tags (org int DEFAULT 7, name text UNIQUE);
    CREATE FUNCTION fold() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN NEW.name := lower(NEW.name); RETURN NEW; END';
    CREATE TRIGGER fold BEFORE INSERT ON tags FOR EACH ROW EXECUTE FUNCTION fold();
    INSERT INTO users (email, nick, code) VALUES ('own', 'own', 'own');
    INSERT INTO cards VALUES (1, '1');
    INSERT INTO slots VALUES (7, '[0,5)');
    INSERT INTO seats VALUES (7, 1, NULL);
    INSERT INTO logs VALUES (7, 1, 1);
    INSERT INTO likes VALUES (7, 1, 1);
    INSERT INTO tags VALUES (7, 'own');
"""
OTHERS = """
    INSERT INTO users (id, org, email, nick, code, gone) OVERRIDING SYSTEM VALUE
        VALUES (-1, 9, 'their', 'their', 'their', false), (-2, 9, NULL, 'left', NULL, true);
    INSERT INTO cards VALUES (-1, '9', true), (-1, 'CANARY', false);
    INSERT INTO slots VALUES (9, '[10,15)');
    INSERT INTO tickets SELECT 9, generate_series(1, 9);
    INSERT INTO seats VALUES (9, 9, NULL);
    INSERT INTO logs VALUES (9, 1, 9);
    INSERT INTO codes VALUES (9, 9);
    INSERT INTO tags VALUES (9, 'their');
"""
POLICY = "tenant_column: org\ntables: {cards: {through: user_id}}\n"

SKIPPED = [
    ("users (email) VALUES ('own')", ""),
    ("users (email) VALUES ('a'), ('own'), ('a'), (NULL), (NULL), (1)", "(email)"),
    ("users (email) SELECT unnest('{b,own,a,b}'::text[])", "ON CONSTRAINT one_email"),
    ("users (email, nick) VALUES ('a', 'x'), ('b', 'X'), ('c', 'OWN'), ('d', 'left')", ""),
    ("users (nick, gone) VALUES ('their', true), ('Own', DEFAULT)", "(lower(nick)) WHERE NOT gone"),
    ("users (loud, id, org, code) VALUES (DEFAULT, DEFAULT, DEFAULT, 'Own'),"
     " (DEFAULT, DEFAULT, 7, 'a')", ""),
    ("users VALUES (DEFAULT, 7, 'a', 'a', 'a', false, DEFAULT)", ""),
    ("users DEFAULT VALUES", ""),
    ("cards VALUES (1, '01', true), (1, '2', true), (1, 'x', false), (1, '9', false)", ""),
    ("slots (during) VALUES ('[4,6)'), ('[6,10)')", ""),
    ("seats (a) VALUES (1), (2), (2)", ""),
    ("logs (day, n) VALUES (2, 1), (11, 1), (11, 9), (3, 3)", ""),
    ("likes (n, user_id) VALUES (1, -1), (1, 50), (2, 1), (3, NULL)", "(org, n)"),
    ("cards VALUES (-1, '1'), (1, '2')", ""),
    ("tags (name) VALUES ('OWN'), ('New')", ""),
]
TAKEN = [
    ("users (email) VALUES ('a'), ('their')", ""),
    ("users (email) VALUES ('their  ')", "(email)"),
    ("users (email) SELECT unnest('{a,their}'::text[])", "ON CONSTRAINT one_email"),
    ("users (nick) VALUES ('THEIR')", "(lower(nick)) WHERE NOT gone"),
    ("users (code) VALUES ('Their')", ""),
    ("cards VALUES (1, '09')", ""),
    ("slots (during) VALUES ('[14,16)')", ""),
    ("tickets DEFAULT VALUES", ""),
    ("seats (a) VALUES (9)", ""),
    ("logs (day, n) VALUES (2, 9)", ""),
    ("codes (n) VALUES (9)", "(n)"),
    ("users (email) VALUES ('their')", "((CASE WHEN true THEN email END))"),
    ("tags (name) VALUES ('THEIR')", ""),
]


@pytest.fixture(scope="module", params=["plain", "row security"])
def connections(postgres, request):
    """Tenant 7's, through the proxy and on a private copy."""
    with ExitStack() as stack:
        shared, private = (postgres.create_database(sql) for sql in (SCHEMA + OTHERS, SCHEMA))
        stack.callback(shared.drop)
        stack.callback(private.drop)
        for table in "users slots tickets seats logs tags".split() * (request.param != "plain"):
            shared.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY,"
                           " FORCE ROW LEVEL SECURITY;"
                           f"CREATE POLICY own ON {table} USING (org = 7)")
        proxy = stack.enter_context(Rowfence(shared.url(), POLICY)).start()
        yield (stack.enter_context(proxy.connect(7, write=True)),
               stack.enter_context(private.connect()))


def outcome(connection, rows, target):
    with connection.transaction(force_rollback=True):
        connection.execute("SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off")
        done = connection.execute(f"INSERT INTO {rows} ON CONFLICT {target} DO NOTHING")
        return done.statusmessage, connection.execute(
            f"SELECT to_jsonb(t) - 'id' FROM {rows.split()[0]} t ORDER BY 1").fetchall()


@pytest.mark.parametrize("rows, target", SKIPPED)
def test_own_conflicts_are_skipped(connections, rows, target):
    own, private = connections
    assert outcome(own, rows, target) == outcome(private, rows, target)


@pytest.mark.parametrize("rows, target", TAKEN)
def test_another_tenants_key_is_an_error(connections, rows, target):
    with pytest.raises((errors.InsufficientPrivilege, errors.UniqueViolation,
                        errors.ExclusionViolation)):
        outcome(connections[0], rows, target)


def test_parameters_and_returning(connections):
    sql = ("INSERT INTO users (email, gone) VALUES (%s, %s), (%s, %s)"
           " ON CONFLICT DO NOTHING RETURNING email")
    with connections[0].transaction(force_rollback=True):
        assert connections[0].execute(sql, ["own", "t", "new", None]).fetchall() == [("new",)]


def test_a_key_that_the_statement_frees_is_inserted(connections):
    sql = ("WITH gone AS (DELETE FROM seats RETURNING a)"
           " INSERT INTO seats (a) SELECT a FROM gone ON CONFLICT DO NOTHING")
    with connections[0].transaction(force_rollback=True):
        assert connections[0].execute(sql).rowcount == 1


def test_the_other_checks_still_hold(connections):
    with pytest.raises(errors.ForeignKeyViolation):
        outcome(connections[0], "cards VALUES (1, '5'), (-1, '6')", "")
    with pytest.raises(errors.InsufficientPrivilege):
        outcome(connections[0], "users (org, email) VALUES (9, 'a')", "")


@pytest.mark.parametrize("table, index", [
    ("", "ON t (code) WHERE kind IN ('bool', 'flag', 'switch', 'toggle', 'check') AND v::boolean"),
    ("", "CONCURRENTLY ON t ((v::int))"),
    ("", "CONCURRENTLY ON t (code)"),
    ("PARTITION BY HASH (md5(lower(btrim(ltrim(rtrim(code))))))", "ON {free} ((v::int))"),
], ids=["reordered predicate", "failed on a value", "failed on a duplicate", "one partition"])
def test_a_lookup_runs_no_code_that_the_index_has_not(make_database, make_rowfence, table, index):
    parts = "".join(f"CREATE TABLE t{n} PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER {n});"
                    for n in range(2) if table)
    database = make_database(f"""CREATE TABLE t (org int, code text, kind text, v text) {table};
        {parts} INSERT INTO t VALUES (9, 'z', 'text', 'CANARY'), (9, 'z', 'text', 'CANARY');
        ANALYZE""")
    free = "t1" if database.value("SELECT min(tableoid)::regclass::text FROM t") == "t0" else "t0"
    with suppress(errors.InvalidTextRepresentation, errors.UniqueViolation):
        database.execute("CREATE UNIQUE INDEX " + index.format(free=free))
    with Client(make_rowfence(database.url(), "tenant_column: org").start().token(
            write=True)) as client:
        rows = [("z", "flag", 1), ("a", "flag", 0), *((n, "text", n) for n in (*range(2, 9), 8))]
        for row in rows:
            client.must(f"INSERT INTO t VALUES {(7, *map(str, row))} ON CONFLICT DO NOTHING")
        assert ("z",) in client.must("SELECT code FROM t")
