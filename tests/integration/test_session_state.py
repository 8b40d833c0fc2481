"""What PostgreSQL keeps in a connection stays with its client, though another takes it over."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Rowfence
from support.activity import backends
from support.client import Client
from support.wait import wait_until
from support.wire import SYNC, Wire, bind, execute, parse, run

SCHEMA = """
    CREATE EXTENSION pg_trgm;
    CREATE TABLE posts (id serial PRIMARY KEY, tenant_id int DEFAULT 7);
    CREATE TABLE tags (id int GENERATED ALWAYS AS IDENTITY (START 500), tenant_id int DEFAULT 7,
                       post int);
    CREATE TABLE links (tenant_id int DEFAULT 7, post int);
    CREATE TABLE drafts (tenant_id int DEFAULT 7);
    CREATE FUNCTION skip_key() RETURNS trigger LANGUAGE plpgsql
        AS $$BEGIN PERFORM nextval('public.posts_id_seq'); RETURN NEW; END$$;
    CREATE TRIGGER skip_key BEFORE INSERT ON drafts FOR EACH ROW EXECUTE FUNCTION skip_key();
    CREATE TABLE others (id int GENERATED ALWAYS AS IDENTITY (START 9000), tenant_id int);
    CREATE SEQUENCE codes START 700;
    CREATE DOMAIN code AS int DEFAULT nextval('codes');
    CREATE TABLE by_domain (tenant_id int DEFAULT 7, id code);
    CREATE TABLE by_text (tenant_id int DEFAULT 7, id int DEFAULT nextval('public.CODES'::text));
    CREATE TABLE by_column (tenant_id int DEFAULT 7, id int DEFAULT nextval('codes'));
    CREATE TABLE by_expression (tenant_id int DEFAULT 7, id int DEFAULT nextval('co' || 'des'));
    CREATE FUNCTION next_code() RETURNS int LANGUAGE sql AS $$SELECT nextval('public.codes')$$;
    CREATE TABLE by_function (tenant_id int DEFAULT 7, id int DEFAULT next_code());
    CREATE TABLE "it's" (tenant_id int DEFAULT 7, id serial);
    CREATE TABLE "two\nlines" (tenant_id int DEFAULT 7,
                               id int GENERATED ALWAYS AS IDENTITY (START 40));
    CREATE TABLE secrets (id serial)"""
POLICY = "{tenant_column: tenant_id, extensions: [pg_trgm]}"
POST = "INSERT INTO posts DEFAULT VALUES"
TAG = "INSERT INTO tags DEFAULT VALUES"
LAST = "SELECT lastval()"
CURRENT = "SELECT currval('posts_id_seq')"
LISTED = "SELECT name, statement, parameter_types, from_sql FROM pg_prepared_statements"
OPEN = ("SELECT name, statement, is_holdable, is_binary, is_scrollable FROM pg_cursors"
        " WHERE name <> ''")
SCRIPTS = {
    "nothing drawn": [LAST, CURRENT],
    "each sequence": [POST, TAG, POST, LAST, CURRENT, TAG, LAST, CURRENT,
                      "SELECT pg_catalog.currval('tags_id_seq'::regclass) + 1, * FROM lastval()"],
    "a computed name": [
        POST, TAG, "SELECT currval(pg_get_serial_sequence('posts', 'id'))",
        "SELECT currval(name) FROM unnest('{posts_id_seq,tags_id_seq}'::text[]) name",
        "SELECT currval(oid) FROM pg_class WHERE relname = 'tags_id_seq'",
        "PREPARE q AS SELECT currval($1)", "EXECUTE q ('posts_id_seq')", "EXECUTE q ('nothing')"],
    "a parent's key": [
        POST, "INSERT INTO links (post) VALUES (lastval()) RETURNING post",
        "INSERT INTO tags (post) VALUES (currval('posts_id_seq')) RETURNING post",
        "INSERT INTO tags (post) SELECT currval(pg_get_serial_sequence('posts', 'id'))"
        " RETURNING post",
        "SELECT id FROM posts WHERE id = currval('posts_id_seq')"],
    "drawn again": [
        POST, "SELECT nextval('posts_id_seq'), currval('posts_id_seq'), lastval()", CURRENT,
        f"BEGIN; {LAST}; {POST}; {LAST}; {CURRENT}; ROLLBACK", LAST,
        f"PREPARE p AS {POST}", "EXECUTE p", CURRENT],
    "drawn by a trigger": [POST, TAG, "INSERT INTO drafts DEFAULT VALUES", LAST, CURRENT],
    "drawn by a default that is not tied to its sequence": [
        POST, "INSERT INTO by_domain DEFAULT VALUES", LAST,
        POST, "INSERT INTO by_text DEFAULT VALUES", LAST],
    "a name with a newline": [POST, 'INSERT INTO "two\nlines" DEFAULT VALUES', LAST],
    "discarded": [POST, f"{LAST}; DISCARD SEQUENCES; {LAST}", CURRENT, TAG, "DISCARD ALL", LAST],
    "a similarity threshold": [
        "SELECT set_limit(0.9)", "SELECT show_limit()", "SET timezone = 'Asia/Tokyo'",
        "SELECT 'boat' % 'boats', show_limit()", "BEGIN; SELECT set_limit(0.1); ROLLBACK",
        "SELECT show_limit()", "RESET ALL", "SELECT show_limit()"],
    "prepared statements": [
        LISTED, "PREPARE a (int) AS SELECT id FROM posts WHERE id = $1 AND $2 <> 'é'",
        f"PREPARE b AS {POST}", LISTED, "DEALLOCATE a", LISTED,
        "SELECT prepare_time > now() - interval '1 min' FROM pg_prepared_statements",
        "DEALLOCATE ALL", LISTED],
    "cursors": [
        f"BEGIN; DECLARE c SCROLL CURSOR FOR TABLE posts; SAVEPOINT s;"
        f" DECLARE d BINARY NO SCROLL CURSOR FOR TABLE tags; {OPEN}; ROLLBACK TO s; {OPEN}; END",
        OPEN],
}


@pytest.fixture(scope="module")
def databases(postgres):
    pair = postgres.create_database(SCHEMA), postgres.create_database(SCHEMA)
    yield pair
    for database in pair:
        database.drop()


@pytest.fixture(scope="module")
def proxy(databases):
    with Rowfence(databases[0].url(), POLICY, pool={"size": 1}) as instance:
        yield instance.start()


@pytest.mark.parametrize("script", SCRIPTS)
def test_it_is_as_on_a_connection_of_its_own(databases, proxy, script):
    for database in databases:
        database.execute("TRUNCATE posts, tags RESTART IDENTITY")
    url = proxy.token(write=True)
    for extended in False, True:
        with (Client(databases[1].url()) as direct, Client(url) as client,
              Client(proxy.token(9, write=True)) as other):
            other.must("PREPARE others AS INSERT INTO others DEFAULT VALUES RETURNING id")
            for sql in SCRIPTS[script]:
                want, got = (side.send(sql, extended=extended and ";" not in sql)
                             for side in (direct, client))
                assert (got.sqlstate, got.columns, got.rows) == (
                    want.sqlstate, want.columns, want.rows), (sql, got.message)
                (key,), = other.must("EXECUTE others")
                assert other.must("SELECT lastval(), show_limit()") == [(key, "0.3")]


def test_currval_knows_no_hidden_sequence(proxy):
    with Client(proxy.token()) as client:
        hidden, missing = (client.send("SELECT currval($1)", [name])
                           for name in ("secrets_id_seq", "secretz_id_seq"))
    assert (hidden.sqlstate, hidden.message) == ("42P01", missing.message.replace("z", "s"))


def test_no_value_of_a_hidden_column_is_saved(databases, make_rowfence):
    policy = "{tenant_column: tenant_id, tables: {others: {hide: [id]}}}"
    proxy = make_rowfence(databases[0].url(), policy, pool={"size": 1}).start()
    with Client(proxy.token(write=True)) as client, Client(proxy.token(9)) as other:
        (key,), = client.must(f"{POST} RETURNING id")
        client.must("INSERT INTO others DEFAULT VALUES")
        other.must("SELECT")
        assert client.must(f"{CURRENT}, jsonb_path_query(current_setting("
                           "'rowfence.sequence_values')::jsonb, '$.*')") == [(key, key)]
        assert "permission denied for function" in client.send(LAST).message


@pytest.mark.parametrize("table, sequence", [("by_domain", "codes"), ("by_text", "codes"),
                                             ("it's", '"it\'s_id_seq"'), ("by_expression", None),
                                             ("by_function", None)])
def test_no_default_gives_a_hidden_column_away(databases, make_rowfence, table, sequence):
    policy = f'{{tenant_column: tenant_id, tables: {{"{table}": {{hide: [id]}}}}}}'
    with Client(make_rowfence(databases[0].url(), policy).start().token(write=True)) as client:
        client.must(f'INSERT INTO "{table}" DEFAULT VALUES')
        assert client.send(LAST).sqlstate == "42501"
        assert not sequence or client.send("SELECT currval($1)", [sequence]).sqlstate == "42P01"


def test_busy_clients_each_get_their_own_key(databases, make_rowfence):
    url = make_rowfence(databases[0].url(), POLICY, pool={"size": 3}, workers=1).start().token(
        write=True)

    def work(_):
        with Wire(url) as wire:
            for _ in range(100):
                wire.ask(POST)
                wire.send(run(f"{POST} RETURNING id"), SYNC, run(LAST), SYNC)
                assert wire.until().value == wire.until().value

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


def test_a_lost_connection_leaves_no_older_key(make_database, make_rowfence):
    database = make_database(SCHEMA)
    proxy = make_rowfence(database.url(), POLICY, pool={"size": 1}).start()
    with Client(proxy.token(write=True)) as client, Client(proxy.token(9)) as other:
        client.must(POST)
        other.must("SELECT")
        (pid,), = client.must(f"{POST} RETURNING pg_backend_pid()")
        database.execute(f"SELECT pg_terminate_backend({pid})")
        wait_until(lambda: set(backends(database)) - {int(pid)}, "a new connection")
        assert client.send(LAST).sqlstate == "55000"


def test_execute_fails_once_a_migration_has_changed_its_columns(make_database, make_rowfence):
    database = make_database("CREATE TABLE posts (id int, tenant_id int)")
    with Client(make_rowfence(database.url(), "tenant_column: tenant_id").start().token(
            write=True)) as client:
        client.must("PREPARE every AS INSERT INTO posts (id) VALUES (1) RETURNING *;"
                    "PREPARE ids AS SELECT id FROM posts; EXECUTE every; EXECUTE ids")
        database.execute("ALTER TABLE posts ADD title text")
        wait_until(lambda: not client.send("SELECT title FROM posts").sqlstate)
        assert [client.send("EXECUTE every", extended=extended).sqlstate
                for extended in (False, True, False)] == ["0A000"] * 3
        assert client.must("EXECUTE ids") == [("1",)]


def test_the_protocols_statements_and_portals_are_listed(databases, proxy):
    def listing(url):
        with Wire(url) as wire:
            same = "SELECT id FROM posts WHERE id = $1"
            wire.send(parse(same, "one"), parse(same, "two"), SYNC).until()
            wire.ask("DECLARE held NO SCROLL CURSOR WITH HOLD FOR TABLE posts")
            return wire.send(bind("one", [1], "portal"), run(f"{OPEN} ORDER BY 1"),
                             parse(f"{LISTED} ORDER BY 1", "list"), bind("list"), execute(),
                             SYNC).until().of("D")

    want = listing(databases[1].url())
    assert len(want) == 5 and listing(proxy.token()) == want
