"""Writes that reach past their own values: generated columns, moving rows, and changing shares."""
import json

import pytest

from support import Client

REFUSED = "42501"
UNCHECKED = "0A000"
USERS = "CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1), (3);"
PROJECTS = """
    CREATE TABLE projects (id int PRIMARY KEY, org int);
    INSERT INTO projects VALUES (7001, 7), (9001, 9);
"""


@pytest.fixture
def configure(make_database, make_rowfence):
    def configure(schema, tables):
        database = make_database(schema)
        policy = json.dumps({"tenant_column": "org", "tables": tables})
        return database, make_rowfence(database.url(), policy)
    return configure


@pytest.fixture
def serve(configure, cleanup):
    """Gives the database, its proxy, and a session in which user 1 of tenant 7 writes."""
    def serve(schema, tables):
        database, proxy = configure(schema, tables)
        token = proxy.start().token(write=True, claims={"user": 1})
        return database, proxy, cleanup.enter_context(Client(token))
    return serve


def assert_stopped(served, sql, table, sqlstate=REFUSED):
    database, _, client = served
    before = database.execute(f"TABLE {table}")
    reply = client.send(sql)
    assert database.execute(f"TABLE {table}") == before, sql
    assert reply.sqlstate == sqlstate, reply.message


def made_from_project(column, action="ON UPDATE CASCADE"):
    return f"""{USERS}{PROJECTS}
        CREATE TABLE items (project int REFERENCES projects {action}, {column});
        INSERT INTO items (project) VALUES (7001);
    """


ORG = "org int GENERATED ALWAYS AS (coalesce(project / 1000, 9)) STORED"
MADE = "org int DEFAULT 7, made int GENERATED ALWAYS AS (project % 1000) STORED"
RENUMBER = "UPDATE projects SET id = 9003"
REGENERATED = {
    "tenant": (made_from_project(ORG), {}, RENUMBER),
    "set null": (made_from_project(ORG, "ON DELETE SET NULL"), {}, "DELETE FROM projects"),
    "referrer": (made_from_project(MADE), {"users": {"referenced_by": ["items.made"]}}, RENUMBER),
    "sealed key": (made_from_project(f"{MADE} REFERENCES users"), {}, RENUMBER),
    "key": (made_from_project(f"{MADE} REFERENCES users"), {"users": {"tenant_column": "id"}},
            RENUMBER),
    "orphans": (made_from_project(f"{MADE} UNIQUE") + "CREATE TABLE hits AS SELECT 3 AS item",
                {"hits": {"through": "item", "references": "items.made"}}, RENUMBER),
}


@pytest.mark.parametrize("name", REGENERATED)
def test_no_action_changes_a_generated_column_that_is_checked(serve, name):
    schema, tables, sql = REGENERATED[name]
    assert_stopped(serve(schema, tables), sql, "items")


def test_an_action_changes_any_other_generated_column(serve):
    _, _, client = serve(made_from_project(MADE), {})
    client.must(RENUMBER)
    assert client.must("SELECT made FROM items") == [("3",)]


def tickets(method="LIST (state)", bounds=("IN (1)", "IN (2, 3)"), key=""):
    return f"""
        CREATE TABLE states (id int PRIMARY KEY, org int); INSERT INTO states VALUES (1, 7);
        CREATE TABLE tickets (id int, org int NOT NULL, title text,
                              state int REFERENCES states ON UPDATE CASCADE {key})
            PARTITION BY {method};
        CREATE TABLE opened PARTITION OF tickets FOR VALUES {bounds[0]};
        CREATE TABLE closed PARTITION OF tickets FOR VALUES {bounds[1]};
        CREATE UNIQUE INDEX ON opened (id);
        INSERT INTO tickets VALUES (1, 7, '', 1); INSERT INTO states VALUES (3, 7);
    """


NOTES = """
    CREATE TABLE notes (org int, owner int, ticket int REFERENCES opened (id) ON DELETE CASCADE);
    INSERT INTO notes VALUES (7, 2, 1);
"""
OWN_NOTES = {"notes": {"visible_when": "owner = claim('user')::int"}}
CLOSE = "UPDATE tickets SET state = 3"
LAYOUTS = {
    "list": (),
    "hash": ("HASH (state)", ("WITH (MODULUS 2, REMAINDER 0)", "WITH (MODULUS 2, REMAINDER 1)")),
    "expression": ("LIST ((state > 1))", ("IN (false)", "IN (true)")),
    "whole row": ("LIST ((tickets IS NOT NULL))", ("IN (true)", "IN (false)")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_moving_row_takes_no_hidden_row_with_it(serve, layout):
    served = serve(tickets(*LAYOUTS[layout]) + NOTES, OWN_NOTES)
    assert_stopped(served, f"{CLOSE}, title = NULL", "notes")


@pytest.mark.parametrize("sql", [
    "UPDATE states SET id = 2 WHERE id = 1",
    "MERGE INTO tickets USING (SELECT) s ON true WHEN MATCHED THEN UPDATE SET state = 3"])
def test_a_cascade_and_a_merge_move_rows_too(serve, postgres, sql):
    if "MERGE" in sql and postgres.version < 15:
        pytest.skip("needs MERGE")
    assert_stopped(serve(tickets() + NOTES, OWN_NOTES), sql, "notes")


def test_a_row_moves_below_the_table_that_is_named(serve):
    above = """CREATE TABLE everything (LIKE tickets) PARTITION BY LIST (org);
               ALTER TABLE everything ATTACH PARTITION tickets DEFAULT;"""
    served = _, _, client = serve(tickets() + above + NOTES, OWN_NOTES)
    assert_stopped(served, "UPDATE everything SET state = 3", "notes")
    assert client.must("UPDATE everything SET org = 7, title = 'a' RETURNING title") == [("a",)]


def test_a_cascade_moves_no_row_to_where_its_tenant_is_generated_otherwise(serve, postgres):
    if postgres.version < 16:
        pytest.skip("a partition has the expressions of its parent")
    served = serve(PROJECTS + """
        CREATE TABLE items (project int REFERENCES projects ON UPDATE CASCADE,
                            org int GENERATED ALWAYS AS (7) STORED) PARTITION BY LIST (project);
        CREATE TABLE low PARTITION OF items FOR VALUES IN (7001);
        CREATE TABLE high (project int, org int GENERATED ALWAYS AS (9) STORED);
        ALTER TABLE items ATTACH PARTITION high DEFAULT;
        INSERT INTO items VALUES (7001)""", {})
    assert_stopped(served, RENUMBER, "items")


def test_a_moving_row_hands_no_child_to_another_tenant(serve):
    served = serve(tickets() + """
        INSERT INTO tickets VALUES (2, 9, '', 1);
        CREATE TABLE files (ticket int DEFAULT 2 REFERENCES opened (id) ON DELETE SET DEFAULT);
        INSERT INTO files VALUES (1)""", {"files": {"through": "ticket"}})
    assert_stopped(served, CLOSE, "files")


def test_a_moving_row_does_not_tell_where_a_hidden_key_points(serve):
    assert_stopped(serve(tickets() + NOTES, {"notes": {"hide": ["ticket"]}}), CLOSE, "notes")


def test_a_moving_row_takes_the_tenants_own_rows_with_it(serve):
    _, _, client = serve(tickets() + NOTES, {})
    client.must(CLOSE)
    assert client.must("TABLE notes") == []


def test_a_key_into_the_whole_table_takes_a_move_as_the_server_does(serve, postgres):
    served = database, _, client = serve(tickets(key=", UNIQUE (id, state)") + """
        CREATE TABLE notes (org int, ticket int, state int, FOREIGN KEY (ticket, state)
            REFERENCES tickets (id, state) ON DELETE CASCADE ON UPDATE CASCADE);
        INSERT INTO notes VALUES (7, 1, 1);
        ALTER TABLE tickets DROP CONSTRAINT tickets_state_fkey""", {"notes": {"write": ["update"]}})
    if postgres.version < 15:
        assert_stopped(served, CLOSE, "notes")
    else:
        client.must(CLOSE)
        assert database.execute("TABLE notes") == [(7, 1, 3)]


POSTS = """
    CREATE TABLE posts (id int PRIMARY KEY, org int, guest text, due timestamptz, is_public bool);
    CREATE TABLE parts (post int REFERENCES posts ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE links (org int, post int REFERENCES posts ON DELETE CASCADE ON UPDATE CASCADE);
    INSERT INTO posts VALUES (1, 7, '2');
"""


def shared_when(condition):
    return {"posts": {"shared_when": condition}, "parts": {"through": "post"}}


def test_a_row_that_a_claim_shares_takes_no_write(serve):
    served = _, proxy, _ = serve(POSTS, shared_when("guest = claim('user')"))
    with Client(proxy.token(9, write=True, claims={"user": 2})) as guest:
        guest.must("INSERT INTO links (post) VALUES (1)")
    assert_stopped(served, "UPDATE posts SET id = 4", "links")
    assert_stopped(served, "DELETE FROM posts", "links")
    assert_stopped(served, "INSERT INTO posts VALUES (2, 7, '2')", "posts")
    assert_stopped(served, "INSERT INTO parts VALUES (1)", "parts")


@pytest.mark.parametrize("condition", [
    "due <= now()", "due IS NOT NULL AND due < current_timestamp",
    "is_public AND now() > '2999-01-01 00:00+00'"])
def test_no_write_leaves_a_row_for_the_clock_to_share(serve, condition):
    served = serve(POSTS, shared_when(condition))
    assert_stopped(served, "INSERT INTO posts VALUES (2, 7, '', '2999-01-01', true)", "posts")


@pytest.mark.parametrize("condition", ["due IS NOT NULL", "is_public OR guest = 'now'"])
def test_a_condition_that_is_the_same_for_all_leaves_writes_alone(serve, condition):
    _, _, client = serve(POSTS, shared_when(condition))
    client.must("INSERT INTO posts (id) VALUES (2); INSERT INTO parts VALUES (2)")
    assert client.must("DELETE FROM posts RETURNING id") == [("1",), ("2",)]


def test_a_partition_cannot_generate_the_tenant_unseen(serve, postgres):
    if postgres.version >= 16:
        pytest.skip("a partition generates the columns that its parent does")
    served = serve("""
        CREATE TABLE items (id int, org int, x int) PARTITION BY RANGE (id);
        CREATE TABLE part (id int, org int GENERATED ALWAYS AS (x) STORED, x int);
        ALTER TABLE items ATTACH PARTITION part DEFAULT;
        INSERT INTO part (id, x) VALUES (1, 7)""", {})
    assert_stopped(served, "INSERT INTO items (id, x) VALUES (2, 9)", "items", UNCHECKED)
    assert_stopped(served, "UPDATE items SET x = 9", "items", UNCHECKED)


def test_a_partition_cannot_generate_its_key_unseen(serve, postgres):
    if postgres.version >= 16:
        pytest.skip("a partition generates the columns that its parent does")
    served = serve("""
        CREATE TABLE tickets (id int, org int, state int, x int) PARTITION BY LIST (state);
        CREATE TABLE opened (id int UNIQUE, org int, x int,
                             state int GENERATED ALWAYS AS (x) STORED);
        ALTER TABLE tickets ATTACH PARTITION opened FOR VALUES IN (1);
        CREATE TABLE closed PARTITION OF tickets DEFAULT;
        INSERT INTO opened (id, org, x) VALUES (1, 7, 1);""" + NOTES, OWN_NOTES)
    assert_stopped(served, "UPDATE tickets SET x = 2", "notes", UNCHECKED)


HEIR = PROJECTS + """
    CREATE TABLE items (org int, x int);
    CREATE TABLE heir ({}) INHERITS (items);
    INSERT INTO heir (x) VALUES (7001);
"""


@pytest.mark.parametrize("columns", [
    "org int GENERATED ALWAYS AS (x / 1000) STORED",
    "org int DEFAULT 7, project int GENERATED ALWAYS AS (x) STORED REFERENCES projects"])
def test_an_heir_cannot_generate_a_checked_column_unseen(serve, postgres, columns):
    if postgres.version >= 16 and "REFERENCES" not in columns:
        pytest.skip("an heir generates the inherited columns that its parent does")
    served = _, _, client = serve(HEIR.format(columns), {})
    assert_stopped(served, "UPDATE items SET x = 9001", "heir", UNCHECKED)
    client.must("INSERT INTO items (x) VALUES (1)")
    assert client.must("UPDATE ONLY items SET x = 2 RETURNING x") == [("2",)]


def test_an_heir_can_generate_any_other_column(serve):
    columns = "org int DEFAULT 7, y int GENERATED ALWAYS AS (-x) STORED"
    _, _, client = serve(HEIR.format(columns), {})
    client.must("UPDATE items SET x = 2")
    assert client.must("SELECT y FROM heir") == [("-2",)]


SPLIT = USERS + PROJECTS + """
    CREATE TABLE items (id int, org int, ref int) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF items (UNIQUE (ref)) FOR VALUES FROM (0) TO (10);
    CREATE TABLE high PARTITION OF items FOR VALUES FROM (10) TO (99);
    CREATE TABLE hits (item int);
    INSERT INTO items VALUES (20, 7, 7001);
"""
KEY = "ALTER TABLE {} ADD CONSTRAINT points FOREIGN KEY (ref) REFERENCES projects;"


@pytest.mark.parametrize("tables", [{"users": {"referenced_by": ["low.ref"]}},
                                    {"hits": {"through": "item", "references": "low.ref"}}])
def test_a_rule_cannot_name_a_partitions_column(configure, tables):
    _, proxy = configure(SPLIT, tables)
    assert "is in a partition" in proxy.run("serve", status=2, timeout=10).stderr


@pytest.mark.parametrize("keyed, start, end", [("low", 20, 1), ("high", 1, 20)])
def test_a_row_cannot_move_under_a_key_that_it_did_not_have(serve, keyed, start, end):
    served = _, proxy, client = serve(
        f"{SPLIT} UPDATE items SET id = {start}, ref = 9001; {KEY.format(keyed)}", {})
    assert_stopped(served, f"UPDATE items SET id = {end}", keyed)
    assert_stopped(served, f"UPDATE items SET id = {end}, ref = ref", keyed)
    assert client.must("UPDATE items SET ref = 7001 RETURNING ref") == [("7001",)]
    assert "key-in-some-partitions" in proxy.run("check", "--json", "--no-host").stdout


@pytest.mark.parametrize("keyed, tables", [(["items"], {}), (["low", "high"], {}),
                                           (["low"], {"items": {"accept": ["points"]}})])
def test_a_row_moves_between_partitions_with_the_same_keys(serve, keyed, tables):
    database, _, client = serve(SPLIT + "".join(map(KEY.format, keyed)), tables)
    client.must("UPDATE items SET id = 1")
    assert database.execute("TABLE low") == [(1, 7, 7001)]


def test_references_names_the_heir_that_keeps_a_key_from_being_unique(configure):
    _, proxy = configure(
        PROJECTS + "CREATE TABLE old () INHERITS (projects); CREATE TABLE hits (project int)",
        {"hits": {"through": "project", "references": "projects.id"}})
    assert "inheritance child old" in proxy.run("serve", status=2, timeout=10).stderr


LOOSE_NOTES = tickets() + "CREATE TABLE notes (org int, owner int, ticket int);"
NOTES_KEY = "ALTER TABLE notes ADD FOREIGN KEY (ticket) REFERENCES opened (id) ON DELETE CASCADE"
MIGRATIONS = {
    "action": (made_from_project(MADE), {}, RENUMBER,
               "ALTER TABLE items ADD FOREIGN KEY (made) REFERENCES users"),
    "move": (LOOSE_NOTES, OWN_NOTES, CLOSE, NOTES_KEY),
    "hidden key": (LOOSE_NOTES, {"notes": {"hide": ["ticket"]}}, CLOSE, NOTES_KEY),
    "new key": (SPLIT, {}, "UPDATE items SET id = 1", KEY.format("low")),
    "heir": (HEIR.format(""), {}, "UPDATE items SET x = 9001",
             "ALTER TABLE heir ADD p int GENERATED ALWAYS AS (x) STORED REFERENCES projects"),
}


@pytest.mark.parametrize("name", MIGRATIONS)
def test_the_verifier_stops_these_writes_by_itself(configure, name):
    schema, tables, sql, migration = MIGRATIONS[name]
    database, proxy = configure(schema, tables)
    rewritten = proxy.run("rewrite", "--tenant", 7, "--write", sql, status=0).stdout

    def is_confirmed():
        done = proxy.run("verify", "--tenant", 7, "--write", "--json", input=rewritten)
        return json.loads(done.stdout)["confirmed"]
    assert is_confirmed()
    database.execute(migration)
    assert not is_confirmed()
