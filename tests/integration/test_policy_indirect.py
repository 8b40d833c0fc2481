"""What the server does on a statement's behalf: a key's action, a stored expression, a mask."""
import json

import pytest

from support import Client

REFUSED = "42501"


@pytest.fixture
def serve(make_database, make_rowfence, cleanup):
    """Gives the database, its proxy, and a session in which user 1 of tenant 7 writes."""
    def start(schema, tables):
        database = make_database(schema)
        policy = json.dumps({"tenant_column": "org", "tables": tables})
        proxy = make_rowfence(database.url(), policy).start()
        token = proxy.token(write=True, claims={"user": 1})
        return database, proxy, cleanup.enter_context(Client(token))
    return start


def outcome(client, *steps):
    """What a client learns from the steps, which are then undone."""
    client.must("BEGIN")
    replies = [client.send(sql) for sql in steps]
    client.must("ROLLBACK")
    return [(reply.sqlstate, reply.rows) for reply in replies]


def is_confirmed(proxy, sql):
    done = proxy.run("verify", "--tenant", 7, "--write", "--json", input=sql)
    return json.loads(done.stdout)["confirmed"]


STAFF = """
    CREATE TABLE people (id int PRIMARY KEY, org int NOT NULL);
    CREATE TABLE staff (id int PRIMARY KEY REFERENCES people ON UPDATE CASCADE ON DELETE CASCADE,
                        org int NOT NULL, name text);
    INSERT INTO people VALUES (2, 7); INSERT INTO staff VALUES (2, 7);
"""
LEADS = STAFF + """
    CREATE TABLE leads (org int NOT NULL, phone text,
                        owner int CONSTRAINT owned REFERENCES staff {}) PARTITION BY HASH (org);
    CREATE TABLE leads_0 PARTITION OF leads FOR VALUES WITH (modulus 1, remainder 0);
    INSERT INTO leads VALUES (7, 'CANARY', 2);
"""
OWNERS_MASK = {"phone": "CASE WHEN owner IS NULL OR owner = claim('user')::int THEN phone END"}


@pytest.mark.parametrize("action, write", [
    ("ON UPDATE CASCADE", "UPDATE {} SET id = 1 WHERE org = 7"),
    ("ON UPDATE SET NULL", "UPDATE {} SET id = 1 WHERE org = 7"),
    ("ON DELETE SET NULL", "DELETE FROM {} WHERE org = 7"),
    ("ON DELETE SET DEFAULT", "DELETE FROM {} WHERE org = 7")])
def test_no_action_opens_a_mask(serve, action, write):
    schema = LEADS.format(action)
    _, proxy, client = serve(schema, {"leads": {"mask": OWNERS_MASK}})
    for steps in ([write.format("people")],
                  ["INSERT INTO people VALUES (1, 7)", write.format("staff")]):
        assert "CANARY" not in str(outcome(client, *steps, "TABLE leads"))
    assert not is_confirmed(proxy, write.format("people"))
    client.must("UPDATE staff SET name = 'Bo'")

    _, proxy, client = serve(schema, {"leads": {"mask": OWNERS_MASK, "accept": ["owned"]}})
    assert "CANARY" in str(outcome(client, write.format("people"), "TABLE leads"))
    assert is_confirmed(proxy, write.format("people"))


@pytest.mark.parametrize("index, sqlstate", [
    ("ALTER TABLE leads ADD UNIQUE (org, owner, phone)", ""),
    ("CREATE UNIQUE INDEX ON leads (org, owner, phone) WHERE org > 0", ""),
    ("CREATE UNIQUE INDEX ON leads (org, phone) WHERE owner IS NULL", REFUSED),
    ("CREATE UNIQUE INDEX ON leads (org, coalesce(owner, 0), phone)", REFUSED),
    ("ALTER TABLE leads ADD CHECK (owner IS NOT NULL OR phone > 'B')", REFUSED)])
def test_an_action_may_set_a_null_that_tells_nothing(serve, index, sqlstate):
    _, _, client = serve(LEADS.format("ON DELETE SET NULL") + index, {"leads": {"hide": ["phone"]}})
    assert client.send("DELETE FROM staff").sqlstate == sqlstate


TEMPLATES = """
    CREATE TABLE orgs (org int PRIMARY KEY);
    CREATE TABLE authors (id int PRIMARY KEY, org int);
    CREATE TABLE templates (id int PRIMARY KEY, org int, author int);
    CREATE TABLE fields (template int REFERENCES templates ON DELETE CASCADE, author int);
    CREATE TABLE pages (org int, template int REFERENCES templates ON DELETE CASCADE);
    INSERT INTO orgs VALUES (7), (9); INSERT INTO authors VALUES (1, 7);
    INSERT INTO templates VALUES (1, {}, 1); INSERT INTO fields VALUES (1, 1);
    INSERT INTO pages VALUES (9, 1);
    ALTER TABLE {} ADD CONSTRAINT acts FOREIGN KEY {};
"""
BY_AUTHOR = "(author) REFERENCES authors ON DELETE CASCADE"
BY_ORG = "(org) REFERENCES orgs ON DELETE CASCADE"
BUILT_IN = {"templates": {"shared_when": "org IS NULL"}, "fields": {"through": "template"}}


@pytest.mark.parametrize("org, child, key, rules", [
    ("NULL", "templates", BY_AUTHOR, BUILT_IN),
    ("NULL", "templates", BY_AUTHOR.replace("CASCADE", "SET NULL"), BUILT_IN),
    ("NULL", "fields", BY_AUTHOR, BUILT_IN),
    (7, "templates", BY_ORG, {"templates": {"shared_when": "org = 7"}}),
    (7, "templates", BY_ORG, {"templates": {"shared_when": "NOT org IS NULL"}}),
    (7, "templates", BY_ORG, {"templates": {"shared_when": "org IS NULL = false"}}),
    ("NULL", "fields", BY_AUTHOR, {"fields": {"shared": True}})])
def test_no_action_changes_what_another_tenant_sees(serve, org, child, key, rules):
    _, proxy, client = serve(TEMPLATES.format(org, child, key), rules)
    delete = f"DELETE FROM {'orgs' if key == BY_ORG else 'authors'} WHERE org = 7"
    with Client(proxy.token(9)) as other:
        def seen():
            return [other.must(f"TABLE {table}") for table in (child, "pages")]
        before = seen()
        reply = client.send(delete)
        assert seen() == before and all(before)
    assert reply.sqlstate == REFUSED and not is_confirmed(proxy, delete)


@pytest.mark.parametrize("key, rule, parent", [
    (BY_ORG, {"shared_when": "org IS NULL"}, "orgs"),
    (BY_ORG, {"shared_when": "( templates.org is  null )"}, "orgs"),
    (BY_AUTHOR, {"shared_when": "org IS NULL", "accept": ["acts"]}, "authors")])
def test_an_action_that_meets_no_shared_row_runs(serve, key, rule, parent):
    schema = TEMPLATES.format("NULL", "templates", key) + """
        UPDATE templates SET author = NULL;
        INSERT INTO templates VALUES (2, 7, 1); INSERT INTO fields VALUES (2)"""
    database, _, client = serve(schema, BUILT_IN | {"templates": rule})
    client.must(f"DELETE FROM {parent}")
    assert database.execute("SELECT id FROM templates UNION ALL SELECT template FROM fields") == [
        (1,), (1,)]
