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
    """The table stays as it is, and the verifier would not let the statement pass either."""
    database, proxy, client = served
    before = database.execute(f"TABLE {table}")
    reply = client.send(sql)
    assert database.execute(f"TABLE {table}") == before, sql
    assert reply.sqlstate == sqlstate, reply.message
    done = proxy.run("verify", "--tenant", 7, "--write", "--json", input=sql)
    assert not json.loads(done.stdout)["confirmed"]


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
