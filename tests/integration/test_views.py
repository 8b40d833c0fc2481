"""Views whose definition, as the server prints it, does not mean what the view does."""
import pytest

from support.client import Client

SCHEMA = """
    CREATE TABLE parts (id int PRIMARY KEY, tenant_id int, next int);
    INSERT INTO parts VALUES (1, 7, 2), (2, 7, 1);
    CREATE TYPE pair AS (a int, b text);
    CREATE FUNCTION pairs() RETURNS SETOF pair LANGUAGE sql AS $$SELECT 1, 'x'$$"""
WALK = """WITH RECURSIVE w (id, next) AS (
    SELECT id, next FROM parts UNION ALL SELECT p.id, p.next FROM parts p JOIN w ON p.id = w.next)
    {} USING path SELECT id, looped, path::text FROM w"""
VIEWS = [
    *(WALK.format(f"CYCLE id SET looped {marks}") for marks in (
        "", "TO 'Y' DEFAULT 'N'", "TO 1 DEFAULT 0", "TO 1.5 DEFAULT NULL",
        "TO 'it''s USING' DEFAULT 'DEFAULT'", "TO date '2020-01-01' DEFAULT date '2021-01-01'",
        "TO varchar(3) 'yes' DEFAULT varchar(3) 'no'", "TO bigint '-1' DEFAULT bigint '0'")),
    WALK.format("SEARCH DEPTH FIRST BY id SET place CYCLE id, next SET looped TO 'Y' DEFAULT 'N'"),
    "SELECT * FROM pairs() WITH ORDINALITY",
    "SELECT * FROM ROWS FROM (pairs(), generate_series(5, 6)) WITH ORDINALITY AS z, parts",
    "SELECT * FROM ROWS FROM (generate_series(5, 6), pairs(), pairs()) AS z (n, a, b, c, d)",
    """SELECT * FROM ROWS FROM (json_to_record('{"k": 1}') AS (k int), unnest('{1,2}'::int[]))
       WITH ORDINALITY""",
]
GROW = """
    ALTER TYPE pair ADD ATTRIBUTE c date;
    CREATE OR REPLACE FUNCTION pairs() RETURNS SETOF pair LANGUAGE sql
        AS $$SELECT 1, 'x', date '2020-01-01'$$"""


@pytest.mark.parametrize("migration", ["", GROW], ids=["as made", "after a row type has grown"])
def test_a_view_gives_what_it_gives_on_a_private_copy(postgres, make_database, make_rowfence,
                                                      migration):
    views = [sql for sql in VIEWS if postgres.version >= 14 or "CYCLE" not in sql]
    made = ";".join([SCHEMA, *(f"CREATE VIEW v{n} AS {sql}" for n, sql in enumerate(views)),
                     migration])
    private, shared = make_database(made), make_database(made)
    shared.execute("INSERT INTO parts VALUES (3, 9, 1)")
    proxy = make_rowfence(shared.url(), "{tenant_column: tenant_id, functions: [pairs]}").start()
    with Client(private.url()) as direct, Client(proxy.token()) as client:
        for number, sql in enumerate(views):
            want, got = (side.send(f"TABLE v{number}") for side in (direct, client))
            assert want.rows and got == want, (sql, got.message)


NUMBERED = """
    CREATE TABLE parts (id int, tenant_id int, note text);
    CREATE TABLE badges (code int, tenant_id int);
    CREATE TABLE secrets (id int);
    CREATE TABLE prices (id int);
    CREATE VIEW inner_parts AS TABLE parts;
""" + "".join(f"""
    CREATE SEQUENCE for_{table} START 40;
    CREATE VIEW new_{table} (id) AS TABLE {table};
    ALTER VIEW new_{table} ALTER id SET DEFAULT nextval('for_{table}');
""" for table in ("inner_parts", "badges", "secrets", "prices"))


def test_a_views_default_draws_on_a_sequence_of_its_own(make_database, make_rowfence):
    policy = ("{tenant_column: tenant_id,"
              " tables: {prices: {shared: true}, badges: {mask: {code: '0'}}}}")
    proxy = make_rowfence(make_database(NUMBERED).url(), policy, pool={"size": 1}).start()
    with Client(proxy.token(write=True)) as client, Client(proxy.token(9)) as other:
        assert client.must("INSERT INTO new_inner_parts (note) VALUES ('a') RETURNING *") == [
            ("40", "7", "a")]
        other.must("SELECT")
        assert client.must("SELECT lastval(), currval('for_inner_parts')") == [("40", "40")]
        for table in "badges", "secrets", "prices":
            assert client.send(f"SELECT nextval('for_{table}')").sqlstate == "42P01"
    grants = [line for line in proxy.run("harden", status=0).stdout.splitlines()
              if line.startswith("GRANT") and "for_" in line]
    assert len(grants) == 1 and "for_inner_parts" in grants[0]


@pytest.mark.parametrize("source", ["all_rows", "(TABLE t) s", "t AS t (id)"])
def test_a_locking_cursor_never_stands_on_another_row(make_database, make_rowfence, source):
    database = make_database("""
        CREATE TABLE t (id int, org int, code text, secret text);
        CREATE VIEW all_rows AS SELECT id, code FROM t;
        INSERT INTO t SELECT g, 7, g FROM generate_series(1, 3) g""")
    proxy = make_rowfence(database.url(), "{tenant_column: org, tables: {t: {hide: [secret]}}}")
    cursor = f"DECLARE k CURSOR FOR SELECT id FROM {source} WHERE code::int > 0 {{}} FOR UPDATE"
    with Client(proxy.start().token(write=True)) as client:
        assert client.send(f"{cursor.format('ORDER BY 1')}; FETCH k").sqlstate == "0A000"
        assert client.must(f"{cursor.format('')}; FETCH k;"
                           " DELETE FROM t WHERE CURRENT OF k RETURNING id") == [("1",)] * 2
