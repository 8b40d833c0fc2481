"""Ways round `hide`, `mask` and conditions: stored copies, partitions, keys and settings."""
import json
import subprocess

import pytest

from support import Client, wait_until

REFUSED = "42501"
UNKNOWN_TABLE = "42P01"


@pytest.fixture
def serve(make_database, make_rowfence, cleanup):
    """Gives the proxy, and a session in which user 1 of tenant 7 writes."""
    def start(schema, tables, **policy):
        policy = json.dumps({"tenant_column": "org", "tables": tables} | policy)
        proxy = make_rowfence(make_database(schema).url(), policy).start()
        return proxy, cleanup.enter_context(Client(proxy.token(write=True, claims={"user": 1})))
    return start


USERS = """
    CREATE TABLE users (id int PRIMARY KEY, org int, email text, pw text);
    INSERT INTO users VALUES (1, 7, 'CANARY@a', 'CANARY');
    CREATE VIEW addresses AS SELECT id, org, email FROM users;
    CREATE MATERIALIZED VIEW copy AS SELECT * FROM users;
    CREATE MATERIALIZED VIEW by_view AS SELECT * FROM addresses;
    CREATE MATERIALIZED VIEW whole AS SELECT id, org, to_jsonb(users) FROM users;
    CREATE MATERIALIZED VIEW harmless AS SELECT id, org FROM users;
"""
SECRETS = {"hide": ["pw"], "mask": {"email": "'***'"}}


@pytest.mark.parametrize("rule", [{"tenant_column": "org"},
                                  {"shared": True, "visible_when": "id > 0"}])
def test_a_materialized_view_shows_no_concealed_value(serve, rule):
    views = ["copy", "by_view", "whole"]
    _, client = serve(USERS, {"users": SECRETS} | dict.fromkeys(views + ["harmless"], rule))
    for view in views:
        reply = client.send(f"TABLE {view}")
        assert not reply.rows and reply.sqlstate == UNKNOWN_TABLE
    assert client.must("TABLE harmless") == [("1", "7")]

    _, client = serve(USERS, {"users": SECRETS,
                              "copy": rule | SECRETS | {"accept": ["pw", "email"]}})
    assert client.must("TABLE copy") == [("1", "7", "***")]


def test_renaming_a_hidden_column_opens_no_copy_of_it(make_database, make_rowfence):
    database = make_database(USERS)
    proxy = make_rowfence(database.url(), "tenant_column: org",
                          tables={"users": {"hide": ["pw"]}, "copy": {"shared": True}}).start()
    database.execute("ALTER TABLE users RENAME pw TO hash")
    wait_until(lambda: "no column" in proxy.log, "the report")
    with Client(proxy.token()) as client:
        assert not client.send('TABLE "copy"').rows
