"""Claims, conditions and listed tables, where one session and one private copy cannot show them.

tests/cases/rows has the statements.
"""
import json

import psycopg
import pytest

from support import ROOT, Client, Dataset, Rowfence, wait_until
from support.issuer import Key
from support.sandbox import Sandbox, needs_namespaces

ROWS = Dataset(ROOT / "tests/cases/rows")
DOCS = "SELECT string_agg(id::text, ' ' ORDER BY id) FROM docs"
KEY = Key()
NOTES = """
    CREATE TABLE notes (id int PRIMARY KEY, org int, author text, state text DEFAULT 'open',
                        is_open bool GENERATED ALWAYS AS (state = 'open') STORED);
    INSERT INTO notes VALUES
        (1, 7, 'é'), (2, 7, 'Ã©'), (3, 7, 'it''s \\'), (4, 9, 'é'), (5, 7, '')"""


@pytest.fixture(scope="module")
def database(postgres):
    database = ROWS.shared(postgres)
    yield database
    database.drop()


@pytest.fixture(scope="module")
def proxy(database):
    with Rowfence(database.url(), ROWS.policy, pool={"size": 1}) as proxy:
        (proxy.folder / "key.pem").write_bytes(KEY.pem)
        proxy.configure(issuers=[{"issuer": "shop", "audience": "rowfence", "key_file": "key.pem"}])
        yield proxy.start()


@pytest.fixture
def notes(make_database, make_rowfence):
    def make(rule):
        policy = f"tenant_column: org\ntables:\n  notes: {json.dumps(rule)}"
        return make_rowfence(make_database(NOTES).url(), policy)
    return make


def ids(connection, table):
    return [id for id, in connection.execute(f"SELECT id FROM {table} ORDER BY id")]


def test_one_template_and_one_connection_serve_each_session_with_its_own_claims(proxy, cleanup):
    seen = {"1": [1, 2, 6], "2": [2, 3, 6], None: [2, 6]}
    sessions = {user: cleanup.enter_context(proxy.connect(claims={"user": user} if user else {}))
                for user in seen}
    for prepare in [False] * 8 + [True] * 2:
        for user, session in sessions.items():
            assert ids(session, "docs") == seen[user]
            for doc in (1, 3):
                found = session.execute("SELECT id FROM docs WHERE id = %s", [doc], prepare=prepare)
                assert found.rowcount == (doc in seen[user])


def test_a_write_is_checked_against_its_own_sessions_claim(proxy):
    for user, sqlstate in [(1, ""), (2, "42501"), (1, "")]:
        with Client(proxy.token(write=True, claims={"user": user})) as client:
            client.must("BEGIN")
            assert client.send("INSERT INTO docs (id, owner_id) VALUES (8, 1)").sqlstate == sqlstate


def test_each_row_of_a_long_list_is_checked(proxy):
    with Client(proxy.token(write=True, claims={"user": 1})) as client:
        for last_owner, sqlstate in [(1, ""), (2, "42501")]:
            rows = "".join(f"({id}, 1), " for id in range(100, 300)) + f"(300, {last_owner})"
            client.must("BEGIN")
            reply = client.send(f"INSERT INTO docs (id, owner_id) VALUES {rows}")
            assert reply.sqlstate == sqlstate
            client.must("ROLLBACK")


@pytest.mark.parametrize("fence, status", [(" OFFSET 0", 0), ("", 1)])
def test_a_value_under_two_checks_must_be_computed_once_for_both(proxy, fence, status):
    token = ["--tenant", 7, "--write", "--claim", "user=1"]
    sql = proxy.run("rewrite", *token, "UPDATE docs SET owner_id = random()::int", status=0).stdout
    before, _, after = sql.rpartition(" OFFSET 0")
    proxy.run("verify", *token, before + fence + after, status=status)


def test_a_token_of_several_tenants(proxy):
    with proxy.connect(7, 9, claims={"user": 1}) as connection:
        assert [ids(connection, table) for table in ("docs", "users", "templates", "drafts")] == [
            [1, 2, 4, 6], [1, 2, 3, 4], [1, 2, 3, 4], [1, 4]]


@pytest.mark.parametrize("user, docs", [(2, "2 3 6"), ("1", "1 2 6"), (None, "2 6")])
def test_a_jwt_brings_its_claims(proxy, user, docs):
    with psycopg.connect(host="127.0.0.1", port=proxy.port, user="jwt",
                         password=KEY.sign(user=user)) as connection:
        assert connection.execute(DOCS).fetchone() == (docs,)


@needs_namespaces
def test_a_run_brings_its_claims(proxy, postgres):
    ran = Sandbox(proxy).run(f"{postgres.bin}/psql", "-XAtc", DOCS, flags=("--claim", "user=2"))
    assert ran.out == "2 3 6\n"


def test_a_claim_that_does_not_fit_fails_whatever_rows_there_are(proxy):
    with Client(proxy.token(claims={"user": "1')::int OR true OR 1 = ('1"})) as client:
        for doc in (2, 4, 99):
            assert client.send(f"SELECT FROM docs WHERE id = {doc}").sqlstate == "22P02"


def test_a_claim_is_only_ever_a_value(notes):
    proxy = notes({"visible_when": "author = claim('name')"}).start()
    for name, seen in [("é", [1]), ("it's \\", [3]), ("", [5]), ("' OR true --", []), ("$1", [])]:
        with proxy.connect(claims={"name": name}) as connection:
            assert ids(connection, "notes") == seen
            connection.execute("SET client_encoding = LATIN1")
            assert ids(connection, "notes") == seen


@pytest.mark.parametrize("text", ["'é'", "E'é'", "$$é$$"])
def test_the_clients_encoding_does_not_change_a_condition(notes, text):
    with notes({"visible_when": f"author <> {text}"}).start().connect() as connection:
        assert ids(connection, "notes") == [2, 3, 5]
        connection.execute("SET client_encoding = LATIN1")
        assert ids(connection, "notes") == [2, 3, 5]


def test_the_log_has_only_the_claims_that_a_statement_used(notes):
    proxy = notes({"visible_when": "author = claim('name')"}).start()
    with proxy.connect(claims={"name": "Ana", "address": "CANARY"}) as connection:
        assert ids(connection, "notes") == []
    proxy.stop()
    log = proxy.run("log", "--json", status=0).stdout
    assert "'Ana'" in log and "CANARY" not in log


@pytest.mark.parametrize("rule", [{"visible_when": "is_open"}, {"shared_when": "NOT is_open"}])
def test_a_generated_column_cannot_carry_a_row_past_a_condition(notes, rule):
    with Client(notes(rule).start().token(write=True)) as client:
        assert len(client.must("TABLE notes")) == 4
        for sql in ("UPDATE notes SET state = ''", "INSERT INTO notes VALUES (8, 7, '', '')"):
            assert client.send(sql).sqlstate == "0A000", sql


def test_a_cast_that_a_condition_implies_meets_no_other_tenants_row(make_database, make_rowfence):
    database = make_database("""
        CREATE TABLE offers (id int, org int, ends_on date, ref varchar);
        INSERT INTO offers VALUES (1, 7, NULL), (2, 9, '5874897-01-01')""")
    database.execute("CREATE CAST (varchar AS uuid) WITH INOUT AS IMPLICIT", user="postgres")
    rowfence = make_rowfence(database.url(), "tenant_column: org")
    for condition, words in [("ref = claim('user')::uuid", "a cast or an operator"),
                             ("coalesce(ends_on, now()) >= now()", "may only compare")]:
        rowfence.configure(tables={"offers": {"shared_when": condition}})
        assert words in rowfence.run("serve", status=2, timeout=10).stderr
    condition = "coalesce(ends_on, '9999-01-01'::timestamp) >= '2020-01-01'"
    rowfence.configure(tables={"offers": {"visible_when": condition}})
    with rowfence.start().connect() as connection:
        assert ids(connection, "offers") == [1]


def test_a_deferred_key_cannot_make_a_referenced_row_visible(make_database, make_rowfence):
    database = make_database("""
        CREATE TABLE users (id int PRIMARY KEY);
        CREATE TABLE members (org int, id int PRIMARY KEY,
                              user_id int REFERENCES users DEFERRABLE INITIALLY DEFERRED);
        INSERT INTO users VALUES (1), (3); INSERT INTO members VALUES (7, 1, 1), (9, 3, 3)""")
    proxy = make_rowfence(database.url(), "tenant_column: org",
                          tables={"users": {"referenced_by": ["members.user_id"]}}).start()
    with Client(proxy.token(write=True)) as client:
        for sql in ("INSERT INTO members VALUES (7, 8, 3)", "UPDATE members SET user_id = 3",
                    "INSERT INTO members VALUES (7, 1, 1), (7, 8, 3) ON CONFLICT DO NOTHING"):
            client.must("BEGIN")
            assert client.send(sql).sqlstate == "23503", sql
            client.must("ROLLBACK")


def test_a_reload_narrows_what_an_open_session_sees(notes):
    proxy = notes({}).start()
    with proxy.connect(prepare_threshold=0) as connection:
        assert ids(connection, "notes") == [1, 2, 3, 5]
        proxy.configure(tables={"notes": {"visible_when": "id < 3"}})
        proxy.reload()
        wait_until(lambda: ids(connection, "notes") == [1, 2], "the new condition")


def test_a_chosen_key_needs_a_snapshot_of_its_own(proxy):
    with Client(proxy.token(write=True)) as client:
        client.must("BEGIN ISOLATION LEVEL REPEATABLE READ")
        assert client.send("INSERT INTO projects VALUES (8, 7, 'x')").sqlstate == "42501"


@pytest.mark.parametrize("tables, only_listed, sqlstate", [
    ({}, False, ""), ({}, True, "42P01"), ({"later": {"deny": True}}, False, "42P01")])
def test_a_table_that_is_made_later(make_database, make_rowfence, tables, only_listed, sqlstate):
    database = make_database(NOTES)
    proxy = make_rowfence(database.url(), "tenant_column: org", only_listed=only_listed,
                          tables=tables | {"notes": {}}).start()
    database.execute("CREATE TABLE later (org int); CREATE VIEW over AS TABLE later;"
                     "ALTER TABLE notes ADD newer int")
    with Client(proxy.token()) as client:
        wait_until(lambda: not client.send("SELECT newer FROM notes").sqlstate, "the new schema")
        for name in ("later", "over"):
            assert client.send(f"TABLE {name}").sqlstate == sqlstate


def test_a_condition_that_a_migration_breaks_shows_no_row(make_database, make_rowfence):
    database = make_database(NOTES + "; CREATE TABLE stars (note int REFERENCES notes)")
    proxy = make_rowfence(database.url(), "tenant_column: org", tables={
        "notes": {"visible_when": "author = 'é'"}, "stars": {"through": "note"}}).start()
    with Client(proxy.token()) as client:
        assert client.must("SELECT id FROM notes") == [("1",)]
        database.execute("ALTER TABLE notes RENAME author TO writer")
        wait_until(lambda: "visible_when" in proxy.log, "the report")
        for table in ("notes", "stars"):
            assert client.send(f"TABLE {table}").sqlstate
            assert client.send(f"SELECT (SELECT count(*) FROM {table})"
                               " FROM (SELECT 'é'::text AS author) outside").sqlstate == "42501"


@pytest.mark.parametrize("rule, words", [
    ("docs: {visible_when: 'missing > 1'}", '"missing" does not exist'),
    ("docs: {visible_when: owner_id}", "boolean"),
    ("docs: {visible_when: 'true) OR (true'}", "not one expression"),
    ("docs: {visible_when: 'id IN (SELECT 1)'}", "subquery"),
    ("docs: {visible_when: 'random() < 1'}", "volatile"),
    ("docs: {visible_when: 'claim(body) IS NULL'}", "claim"),
    ("docs: {shared_when: 'body::int > 0'}", "may only compare"),
    ("doc_owners: {visible_when: 'id > 0'}", "a view"),
    ("hits: {through: project_id, references: projects.name}", "not unique"),
    ("hits: {through: path, references: projects.id}", "same built-in type"),
    ("hits: {through: project_id, references: nowhere.id}", "nowhere.id"),
    ("hits: {references: projects.id}", "add {through"),
    ("users: {referenced_by: [members.nobody]}", "members.nobody"),
    ("users: {referenced_by: [avatars.user_id]}", "out of reach"),
    ("events_early: {tenant_column: org, visible_when: 'id > 0'}", "events_early"),
    ("docs: {write: [truncate]}", "insert, update and delete"),
    ("nowhere: {}", "nowhere"),
])
def test_a_rule_that_does_not_fit_is_named_with_its_line(database, make_rowfence, rule, words):
    rowfence = make_rowfence(database.url())
    rowfence.config.write_text(f"upstream: {database.url()}\nlisten: 127.0.0.1:{rowfence.port}\n"
                               f"tenant_column: org\ntables:\n  {rule}\n")
    said = rowfence.run("serve", status=2, timeout=10).stderr
    assert "rowfence.yaml:5:" in said and words in said, said
