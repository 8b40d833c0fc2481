"""Nothing runs on a snapshot of the schema that cannot be shown to be current."""
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import Client, wait_until
from support.monitor import Metrics

POLICY_FOLDER = Path(__file__).parents[2] / "policy"
VERSION_SQL = (POLICY_FOLDER / "catalog_version.sql").read_text().replace("$1", "''")
SCHEMA = """
CREATE TABLE notes (id int PRIMARY KEY, tenant_id int NOT NULL, body text);
CREATE TABLE archive (a int DEFAULT 1, b text UNIQUE);
INSERT INTO notes VALUES (1, 7, 'own'), (2, 9, 'CANARY');
"""
PEEK = "RETURNS text LANGUAGE sql AS 'SELECT body FROM public.notes WHERE id = 2'"


@pytest.fixture
def database(make_database):
    return make_database(SCHEMA)


@pytest.fixture
def metrics():
    return Metrics()


@pytest.fixture
def served(database, make_rowfence, metrics):
    return make_rowfence(database.url(), "tenant_column: tenant_id",
                         metrics=metrics.settings).start()


def test_new_code_is_known_before_a_new_statement_runs(served, database):
    with Client(served.token(7)) as client:
        for code, sql in [
            (f"CREATE FUNCTION peek(notes) {PEEK}", "SELECT n.peek FROM notes n"),
            (f"CREATE FUNCTION lower(varchar) {PEEK}", "SELECT lower(body::varchar) FROM notes"),
            ("CREATE OPERATOR - (RIGHTARG = varchar, FUNCTION = lower)", "SELECT -'a'::varchar"),
            ("CREATE CAST (notes AS text) WITH FUNCTION peek", "SELECT n::text FROM notes n"),
        ]:
            database.execute(code)
            assert "CANARY" not in repr(client.send(sql)), sql


def test_a_known_write_does_not_meet_a_new_rule(served, database):
    with Client(served.token(7, write=True)) as client:
        for sql in ("BEGIN", "DELETE FROM notes", "ROLLBACK"):
            client.must(sql)
        database.execute("CREATE RULE soft AS ON DELETE TO notes DO INSTEAD TABLE notes")
        time.sleep(0.1)  # the longest that a write relies on a check
        assert "CANARY" not in repr(client.send("DELETE FROM notes"))


def test_statements_stop_while_a_change_cannot_be_read(served, database, metrics):
    with Client(served.token(7)) as client, Client(served.token(7)) as open_one, \
            database.connect("postgres") as locker, ThreadPoolExecutor() as threads:
        ask = "SELECT body FROM notes"
        open_one.must(f"BEGIN; {ask}")
        locker.execute("REVOKE EXECUTE ON FUNCTION pg_get_viewdef(oid) FROM PUBLIC")
        assert client.must(ask) == [("own",)] and metrics.get("/healthz")[0] == 200

        database.execute(f"CREATE FUNCTION peek(notes) {PEEK}")
        new = threads.submit(client.send, "SELECT n.peek FROM notes n")
        wait_until(lambda: "schema" in metrics.get("/healthz")[1], "the health check to say so")
        assert metrics.get("/healthz")[0] == 503
        open_one.must("COMMIT")
        assert [open_one.send(ask).sqlstate, new.result().sqlstate] == ["58000", "58000"]

        waiting = threads.submit(client.must, ask)
        locker.execute("GRANT EXECUTE ON FUNCTION pg_get_viewdef(oid) TO PUBLIC")
        assert waiting.result() == [("own",)]
        wait_until(lambda: metrics.get("/healthz")[0] == 200, "the recovery to show")


LOCKABLE = """
CREATE TABLE secrets (a serial, b text, c text GENERATED ALWAYS AS (upper(b)) STORED);
CREATE TABLE tags (id serial, tenant_id int NOT NULL, name text);
CREATE UNIQUE INDEX ON tags (tenant_id, lower(name)) WHERE name <> '';
CREATE VIEW tag_names AS SELECT name FROM tags;
CREATE VIEW loud_names AS SELECT upper(name) FROM tag_names;
CREATE VIEW all_secrets AS TABLE secrets;
CREATE VIEW by_type AS SELECT (NULL::secrets).b;
CREATE TABLE copies (tenant_id int, a secrets DEFAULT '(1,b,B)');
INSERT INTO tags (tenant_id, name) VALUES (7, 'own'), (9, 'CANARY');
"""


def test_a_lock_delays_only_the_statements_on_its_table(database, make_rowfence):
    database.execute(LOCKABLE)
    rowfence = make_rowfence(database.url(), "tenant_column: tenant_id")
    with ThreadPoolExecutor() as threads, database.connect() as locker:
        locker.execute("BEGIN; LOCK secrets, tags")
        for table in ("notes", "tags"):
            assert "tenant_id" in rowfence.run("rewrite", "--tenant", 7, f"TABLE {table}").stdout
        assert "lock" in rowfence.run("rewrite", "--tenant", 7, "TABLE tag_names", status=1).stderr
        token = rowfence.start().token(7, write=True)
        rowfence.reload()

        def alone(sql):
            with Client(token) as own:
                return own.must(sql)

        delayed = [threads.submit(alone, sql) for sql in (
            "TABLE loud_names LIMIT 1",
            "INSERT INTO tags (tenant_id, name) VALUES (7, 'OWN')"
            " ON CONFLICT DO NOTHING RETURNING 1")]
        database.execute(f"CREATE FUNCTION peek(notes) {PEEK}; CREATE TABLE fresh (tenant_id int)")
        with Client(token) as client:
            assert client.send("SELECT n.peek FROM notes n").sqlstate == "42883"
            assert client.must("UPDATE notes SET id = 1 RETURNING body") == [("own",)]
            assert client.must("TABLE fresh") == []
            assert client.must("SELECT count(*) FROM pg_class WHERE relname = 'tags'") == [("1",)]
            assert client.send("TABLE all_secrets").sqlstate == "42P01"
        assert not any(statement.done() for statement in delayed)
        locker.execute("COMMIT")
        assert [statement.result() for statement in delayed] == [[("OWN",)], []]


def test_waiting_for_a_definition_ends_at_lock_timeout(database, make_rowfence):
    database.execute(LOCKABLE)
    with database.connect() as locker:
        locker.execute("BEGIN; LOCK tags")
        rowfence = make_rowfence(database.url(), "tenant_column: tenant_id",
                                 limits={"lock_timeout": "100ms"})
        with Client(rowfence.start().token(7)) as client:
            assert client.send("TABLE tag_names").sqlstate == "55P03"


def test_the_version_follows_changes_and_nothing_else(database):
    changes = """
        CREATE SEQUENCE s; ALTER SEQUENCE s OWNER TO app
        ALTER SEQUENCE s OWNED BY notes.id
        ALTER SEQUENCE s OWNED BY archive.a
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'
        ALTER EXTENSION plpgsql ADD FUNCTION f
        ALTER EXTENSION plpgsql DROP FUNCTION f
        CREATE TRIGGER t BEFORE INSERT ON notes EXECUTE FUNCTION f()
        ALTER TABLE notes DISABLE TRIGGER t
        CREATE RULE r AS ON DELETE TO notes DO NOTHING
        ALTER TABLE notes DISABLE RULE r
        CREATE UNIQUE INDEX i ON notes (body)
        ALTER TABLE archive ADD CONSTRAINT k FOREIGN KEY (a) REFERENCES notes NOT VALID
        ALTER TABLE archive VALIDATE CONSTRAINT k
        ALTER TABLE notes ENABLE ROW LEVEL SECURITY
        ALTER TABLE notes FORCE ROW LEVEL SECURITY
        CREATE POLICY p ON notes USING (true)
        ALTER POLICY p ON notes USING (false)
        ALTER TABLE notes OWNER TO postgres
        CREATE VIEW v AS TABLE notes
        ALTER VIEW v SET (security_barrier)
        CREATE TABLE whole (a int, b text) PARTITION BY LIST (a)
        ALTER TABLE whole ATTACH PARTITION archive FOR VALUES IN (1)
        ALTER TABLE whole DETACH PARTITION archive
        CREATE TEXT SEARCH DICTIONARY d (TEMPLATE = simple)
        CREATE TEXT SEARCH CONFIGURATION c (COPY = simple)
        ALTER TEXT SEARCH CONFIGURATION c ALTER MAPPING FOR word WITH d"""
    upkeep = """
        TRUNCATE archive
        VACUUM (FULL, ANALYZE) notes
        REINDEX TABLE notes
        CREATE TEMP TABLE t (a serial PRIMARY KEY CHECK (a > 0), b text)"""
    with database.connect("postgres") as connection:
        for statements, differs in ((changes, True), (upkeep, False)):
            for sql in statements.strip().splitlines():
                before = database.value(VERSION_SQL)
                connection.execute(sql)
                assert (database.value(VERSION_SQL) != before) == differs, sql


def test_the_version_covers_every_catalog_of_the_snapshot():
    def catalogs(sql):
        return set(re.findall(r"(?:FROM|JOIN) (pg_\w+)\b(?!\()", sql))

    read = catalogs("".join(path.read_text() for path in POLICY_FOLDER.glob("catalog_*.sql")))
    assert "pg_proc" in read and read == catalogs(VERSION_SQL)
