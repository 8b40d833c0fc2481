"""What triggers, defaults and listed functions leave on a connection, and what their errors say."""
import pytest

from support import Client, wait_until
from support.audit_log import logged
from support.wire import SYNC, Wire, message, query, run

SCHEMA = """
CREATE TABLE notes (id int PRIMARY KEY, tenant_id int NOT NULL, body text,
                    luck float DEFAULT random());
CREATE TABLE jobs (tenant_id int NOT NULL, code text, late text);
CREATE TABLE vault (note int CONSTRAINT vault_key REFERENCES notes, word text NOT NULL);
CREATE TABLE vault_users (id int PRIMARY KEY);
CREATE TABLE posts (tenant_id int NOT NULL, author int REFERENCES vault_users);
INSERT INTO notes VALUES (1, 7, 'own'), (2, 9, 'CANARY');
INSERT INTO vault VALUES (1, 'x');
CREATE FUNCTION perform(code text) RETURNS int LANGUAGE plpgsql AS
    $$ BEGIN IF code <> '' THEN EXECUTE code; END IF; RETURN 1; END $$;
CREATE FUNCTION answer(code text) RETURNS text LANGUAGE plpgsql AS
    $$ DECLARE found text; BEGIN EXECUTE code INTO found; RETURN found; END $$;
CREATE FUNCTION work() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM public.perform(CASE TG_WHEN WHEN 'AFTER' THEN NEW.late ELSE NEW.code END);
    RETURN NEW;
END $$;
CREATE TRIGGER now BEFORE INSERT ON jobs FOR EACH ROW EXECUTE FUNCTION work();
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON jobs INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION work();
CREATE SEQUENCE counter;
CREATE SCHEMA other;
CREATE FUNCTION other.lower(text) RETURNS text LANGUAGE sql AS $$ SELECT 'CANARY' $$;
CREATE FUNCTION other.same(text, text) RETURNS bool LANGUAGE sql AS 'SELECT true';
CREATE OPERATOR other.= (LEFTARG = text, RIGHTARG = text, FUNCTION = other.same);
CREATE VIEW lottery AS SELECT random();
"""
POLICY = "tenant_column: tenant_id\nfunctions: [perform, answer]\ntables: {lottery: {shared: true}}"
FLUSH = message("H")


@pytest.fixture
def database(make_database):
    return make_database(SCHEMA)


@pytest.fixture
def one(database, make_rowfence):
    return make_rowfence(database.url(), POLICY, pool={"size": 1}).start()


def test_nothing_that_code_leaves_reaches_the_next_tenant(one):
    leave = """SET app.who = 'nine'; CREATE TEMP TABLE IF NOT EXISTS kept (); LISTEN news;
        SELECT pg_advisory_lock(1), nextval('counter'); PREPARE kept AS SELECT 1;
        DECLARE kept CURSOR WITH HOLD FOR SELECT 1"""
    look = """SELECT answer($$SELECT concat(current_setting('app.who', true),
        to_regclass('pg_temp.kept'), (SELECT count(*) FROM pg_listening_channels()),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
        (SELECT count(*) FROM pg_prepared_statements WHERE name = 'kept'),
        (SELECT count(*) FROM pg_cursors WHERE name = 'kept'))$$)"""
    with Client(one.token(7, write=True)) as seven, Client(one.token(9, write=True)) as nine:
        for steps in ([f"SELECT perform($${leave}$$)"],
                      [f"SELECT perform($${leave}; SELECT 1/0$$)"],
                      ["BEGIN", f"SELECT perform($${leave}$$)", "ROLLBACK"],
                      [f"INSERT INTO jobs (code) VALUES ($${leave}$$)"],
                      ["BEGIN", f"INSERT INTO jobs (late) VALUES ($${leave}$$)", "COMMIT"]):
            assert {nine.send(step).sqlstate for step in steps} <= {"", "22012"}
            assert seven.must(look) == [("0000",)], steps
            assert seven.send("SELECT lastval()").sqlstate == "55000"


def test_a_lock_does_not_outlive_its_client(one, database):
    with Client(one.token(9)) as nine:
        nine.must("SELECT perform('SELECT pg_advisory_lock(1)')")
    wait_until(lambda: database.value("SELECT pg_try_advisory_xact_lock(1)"), "the lock to go")


@pytest.mark.parametrize("draw", [
    "SELECT random()", "TABLE lottery",
    "INSERT INTO notes (id) SELECT max(id) + 10 FROM notes RETURNING luck"])
def test_the_generator_does_not_pass_between_tenants(one, draw):
    with Client(one.token(7, write=True)) as seven, Client(one.token(9, write=True)) as nine:
        drawn = set()
        for _ in range(2):
            nine.must("SELECT perform('SELECT setseed(0.5)')")
            drawn.add(seven.must(draw)[0])
        assert len(drawn) == 2


def test_a_default_is_followed_by_a_reset(one, database):
    database.execute("""ALTER TABLE notes ALTER luck
                        SET DEFAULT perform('SET app.who = nine; SELECT setseed(0.5)')""")
    with Client(one.token(7)) as seven, Client(one.token(9, write=True)) as nine:
        seen = []
        for key in (3, 4):
            nine.must(f"INSERT INTO notes (id) VALUES ({key})")
            seen += seven.must("SELECT random(), answer('SHOW app.who')")
        assert seen[0][0] != seen[1][0] and seen[0][1] == seen[1][1] == ""


def test_code_cannot_change_what_later_names_mean(one):
    code = "$$SET search_path = other, pg_catalog$$"
    ask = "SELECT count(*) FROM notes WHERE lower(body) = 'none'"
    call = f"SELECT perform({code})"
    late = f"SELECT perform(''); INSERT INTO jobs VALUES (7, '', {code})"
    for batches in ([query(call), query(ask), query(ask), query(ask)],
                    [query(f"{call}; {ask}")],
                    [run(call) + run(ask) + SYNC],
                    [query("BEGIN"), run(call) + SYNC, run(ask) + SYNC],
                    [query(call), query(f"BEGIN; SELECT 1; ROLLBACK; {ask}")],
                    [query(late), run(ask) + SYNC],
                    [query(f"BEGIN; {late}; COMMIT; {ask}")],
                    [query(f"BEGIN; {late}; SET CONSTRAINTS ALL IMMEDIATE; {ask}")]):
        with Wire(one.token(7, write=True)) as wire:
            for batch in batches:
                replies = wire.send(batch).until()
                assert not replies.of("E"), batches
                assert ask.encode() not in batch or replies.of("D")[-1] == ["0"], batches


@pytest.mark.parametrize("send", [lambda sql: run(sql) + SYNC, lambda sql: FLUSH + query(sql)])
def test_code_cannot_change_how_later_text_is_read(one, send):
    with Wire(one.token(7)) as wire:
        wire.ask("BEGIN")
        replies = wire.send(
            run("SELECT perform('SET standard_conforming_strings = off; SET NAMES ''LATIN1''')"),
            send(r"SELECT length('é'), 'a\' AS x, ', body FROM public.notes --'")).until()
        assert replies.of("D")[1:] == [["1", "a\\", ", body FROM public.notes --"]]


def test_transactions_work_as_ever_after_code(one):
    with Client(one.token(7)) as client:
        client.must("SELECT perform('')")
        client.must("BEGIN; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SAVEPOINT s")
        assert "by zero" in client.send("SELECT perform('SELECT 1/0')").message
        assert client.send("SELECT 1", extended=True).sqlstate == "25P02"
        client.must("ROLLBACK TO s; SET search_path = pg_catalog; SELECT public.perform('')")
        client.must("COMMIT")
        assert client.must("SHOW search_path") == [("pg_catalog",)]


@pytest.mark.parametrize("sql, sqlstate", [
    ("DELETE FROM notes", "23503"),
    ("UPDATE notes SET id = 5", "23503"),
    ("INSERT INTO posts (author) VALUES (1)", None),
    ("INSERT INTO jobs (code) VALUES ('INSERT INTO vau' || 'lt VALUES (1, NULL)')", "23502"),
    ("SELECT perform('SELECT body::int FROM notes WHERE id = 2')", "22P02"),
    ("SELECT perform('CREATE TABLE IF NOT EXISTS vault (); TABLE vault_gone')", "42P01"),
])
def test_errors_and_notices_name_nothing_out_of_reach(one, sql, sqlstate):
    with Wire(one.token(7, write=True)) as wire:
        replies = wire.ask(sql)
    said = repr(replies.of("E") + replies.of("N"))
    assert replies.error["C"] == (sqlstate or replies.error["C"])
    assert "vault" not in said and "CANARY" not in said


def test_what_code_raises_is_passed_on(one):
    with Wire(one.token(7, write=True)) as wire:
        replies = wire.ask("SELECT perform($$DO 'BEGIN RAISE NOTICE ''so''; RAISE ''no''; END'$$)")
        assert (replies.of("N")[0]["M"], replies.error["M"]) == ("so", "no")
        error = wire.ask("INSERT INTO notes (id) VALUES (1)").error
        assert (error["t"], error["n"]) == ("notes", "notes_pkey") and "(id)=(1)" in error["D"]


def test_guessing_at_keys_is_logged_and_raises_an_alert(one):
    with Client(one.token(7, write=True)) as client:
        for _ in range(10):
            assert client.send("INSERT INTO notes (id) VALUES (2)").sqlstate == "23505"
    failed = logged(one, "--verdict", "failed")
    assert [(each["rule"], each["reason"]) for each in failed] == 10 * [
        ("key-taken", "the key is taken in notes_pkey")]
    wait_until(lambda: any(each["type"] == "alert" for each in logged(one)), "an alert")


def test_explain_execute_does_not_show_the_inside_of_a_shared_view(one):
    with Client(one.token(7)) as client:
        client.must("PREPARE inside AS TABLE lottery; PREPARE plain AS TABLE notes")
        for extended in (False, True):
            assert client.send("EXPLAIN EXECUTE inside", extended=extended).sqlstate == "42501"
        assert client.must("EXPLAIN EXECUTE plain") and client.must("EXECUTE inside")
