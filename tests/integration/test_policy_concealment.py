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


def test_a_parent_out_of_reach_passes_on_no_secret_of_a_partition(serve):
    _, client = serve("""
        CREATE TABLE top (id int, org int, secret int) PARTITION BY RANGE (id);
        CREATE TABLE middle PARTITION OF top DEFAULT PARTITION BY RANGE (id);
        CREATE TABLE leaf PARTITION OF middle DEFAULT;
        CREATE INDEX ON top ((id - secret));
        INSERT INTO top VALUES (1, 7, 4242);
        CREATE VIEW named AS SELECT id, secret FROM top;
        CREATE VIEW whole AS SELECT to_jsonb(top) FROM top;
        CREATE VIEW harmless AS SELECT id FROM top""",
                      {"leaf": {"hide": ["secret"]}} |
                      dict.fromkeys(["named", "whole", "harmless"], {"shared": True}),
                      only_listed=True)
    assert not client.send("TABLE named").rows and not client.send("TABLE whole").rows
    assert client.must("TABLE harmless") == [("1",)]
    assert client.must("TABLE leaf") == [("1", "7")]
    assert client.send("UPDATE leaf SET id = -2147483600").sqlstate == REFUSED


def test_a_denied_parents_sequence_tells_no_hidden_key(serve, postgres):
    if postgres.version < 17:
        pytest.skip("needs PostgreSQL 17")
    _, client = serve("""
        CREATE TABLE top (id int GENERATED ALWAYS AS IDENTITY, org int, k int)
            PARTITION BY LIST (k);
        CREATE TABLE leaf PARTITION OF top DEFAULT""",
                      {"top": {"deny": True}, "leaf": {"tenant_column": "org", "hide": ["id"]}})
    client.must("BEGIN; INSERT INTO leaf (k) VALUES (1)")
    assert not client.send("SELECT lastval()").rows


@pytest.mark.parametrize("hidden, is_named", [("illness", False), ("note", True)])
def test_an_error_names_no_partition_of_a_concealed_key(serve, hidden, is_named):
    _, client = serve("""
        CREATE TABLE cases (id int NOT NULL, org int, illness text, note text)
            PARTITION BY LIST (org);
        CREATE TABLE own PARTITION OF cases FOR VALUES IN (7) PARTITION BY LIST (illness);
        CREATE TABLE cases_flu PARTITION OF own (UNIQUE (id)) FOR VALUES IN ('flu');
        INSERT INTO cases VALUES (1, 7, 'flu'), (2, 7, 'flu')""", {"cases": {"hide": [hidden]}})
    for value, sqlstate in [("NULL", "23502"), ("1", "23505")]:
        reply = client.send(f"UPDATE cases SET id = {value}")
        assert (reply.sqlstate, "flu" in reply.message) == (sqlstate, is_named)


ROWS = """
    CREATE TABLE w (id int, org int, low int, secret int) {};
    CREATE FUNCTION gap(w) RETURNS int IMMUTABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN $1.low - $1.secret; END';
    {};
    INSERT INTO w VALUES (1, 7, 5000, 4242), (2, 7, 1, 0);
"""


@pytest.mark.parametrize("layout, reader", [
    ("", "ALTER TABLE w ADD CHECK (to_jsonb(w) -> 'low' > to_jsonb(w) -> 'secret')"),
    ("", "CREATE UNIQUE INDEX ON w (org) WHERE gap(w) = 1"),
    ("", "CREATE UNIQUE INDEX ON w (gap(w))"),
    ("", "CREATE INDEX ON w ((1 / (gap(w) - 1)::float8)) WHERE id = 1"),
    ("PARTITION BY LIST ((w IS NULL))", "CREATE TABLE part PARTITION OF w DEFAULT")])
def test_a_whole_row_counts_as_every_column(serve, layout, reader):
    _, client = serve(ROWS.format(layout, reader), {"w": {"hide": ["secret"]}})
    assert {client.send(f"UPDATE w SET low = {guess} WHERE id = 1").sqlstate
            for guess in (4242, 4243, 4244)} == {REFUSED}


def test_a_new_row_cannot_guess_by_a_unique_key_on_the_whole_row(serve):
    key = "CREATE UNIQUE INDEX ON w (org, gap(w)); ALTER TABLE w ALTER secret SET DEFAULT 0"
    _, client = serve(ROWS.format("", key), {"w": {"hide": ["secret"]}})
    assert {client.send(f"INSERT INTO w (low) VALUES ({5000 - guess})").sqlstate
            for guess in (4242, 4243)} == {REFUSED}


@pytest.mark.parametrize("table", ["invites", "invites_0", "notes", "old_notes"])
def test_a_referrer_without_a_foreign_key_confirms_no_guess(serve, table):
    _, client = serve("""
        CREATE TABLE users (email text PRIMARY KEY);
        CREATE TABLE invites (org int, email text) PARTITION BY HASH (org);
        CREATE TABLE invites_0 PARTITION OF invites FOR VALUES WITH (modulus 1, remainder 0);
        CREATE TABLE notes (org int, email text); CREATE TABLE old_notes () INHERITS (notes);
        INSERT INTO users VALUES ('ana@x'); INSERT INTO invites VALUES (7, 'ana@x')""", {
        "users": {"referenced_by": ["invites.email", "notes.email"], "mask": {"email": "'***'"}}})
    assert {client.send(f"INSERT INTO {table} (email) VALUES ('{guess}')").sqlstate
            for guess in ("ana@x", "bo@x")} == {REFUSED}
    client.must(f"INSERT INTO {table} (email) VALUES (NULL)")


@pytest.mark.parametrize("key, rule", [("", {"through": "room", "references": "rooms.id"}),
                                       ("REFERENCES rooms", {})])
def test_a_partition_does_not_tell_where_a_hidden_key_points(serve, key, rule):
    _, client = serve(f"""
        CREATE TABLE rooms (id int PRIMARY KEY, org int, name text) PARTITION BY HASH (id);
        CREATE TABLE rooms_0 PARTITION OF rooms FOR VALUES WITH (modulus 1, remainder 0);
        CREATE TABLE guests (org int, room int {key});
        INSERT INTO rooms VALUES (1, 7), (2, 7); INSERT INTO guests VALUES (7, 2)""",
                      {"guests": rule | {"hide": ["room"]}})
    for room in (1, 2):
        client.send(f"UPDATE rooms_0 SET id = id + 10 WHERE id = {room}")
    assert client.must("SELECT id FROM rooms ORDER BY 1") == [("1",), ("2",)]
    client.must("UPDATE rooms_0 SET name = 'Blue'")


STAGES = """
    CREATE TABLE known (n int PRIMARY KEY); INSERT INTO known VALUES (500);
    CREATE TABLE deals (id int, org int, stage int, secret int) PARTITION BY LIST (stage);
    CREATE TABLE open PARTITION OF deals FOR VALUES IN (1);
    CREATE TABLE won PARTITION OF deals FOR VALUES IN (2) {};
    INSERT INTO deals VALUES (1, 7, 1, {}), (2, 7, 1, 500);
"""


@pytest.mark.parametrize("more, secret", [
    ("; ALTER TABLE won ADD CHECK (secret > 100)", 50),
    ("; ALTER TABLE won ALTER secret SET NOT NULL", "NULL"),
    ("; ALTER TABLE won ADD UNIQUE (secret); INSERT INTO won VALUES (3, 7, 2, 50)", 50),
    ("; ALTER TABLE won ADD FOREIGN KEY (secret) REFERENCES known", 50),
    ("; CREATE INDEX ON won ((1 / secret))", 0),
    ("PARTITION BY LIST (secret); CREATE TABLE big PARTITION OF won FOR VALUES IN (500)", 50),
    ("PARTITION BY LIST (id); CREATE TABLE big PARTITION OF won (CHECK (secret > 100)) DEFAULT",
     50)])
def test_a_move_between_partitions_goes_alike_whatever_the_secret(serve, more, secret):
    def moves(rule):
        _, client = serve(STAGES.format(more, secret), {"deals": rule, "known": {"shared": True}})
        return {client.send(f"UPDATE deals SET stage = 2 WHERE id = {n}").sqlstate for n in (1, 2)}
    assert moves({"hide": ["secret"]}) == {REFUSED}
    assert len(moves({"hide": ["secret"], "accept": ["deals"]})) == 2


def test_a_row_moves_between_partitions_that_ask_the_same_of_a_secret(serve):
    _, client = serve(STAGES.format("""; ALTER TABLE won ADD CHECK (id > 0), ADD UNIQUE (id);
        ALTER TABLE deals ADD CHECK (secret > 100), ALTER secret SET NOT NULL,
                          ADD FOREIGN KEY (secret) REFERENCES known;
        CREATE INDEX ON deals ((1 / secret)); CREATE INDEX ON won (secret);
        CREATE INDEX ON won ((id + 1)) WHERE id > 0 AND secret IS NULL""", 500),
                      {"deals": {"hide": ["secret"]}, "known": {"shared": True}})
    client.must("UPDATE deals SET stage = 2")
    assert client.must("SELECT count(*) FROM won") == [("2",)]


def test_no_catalog_shows_what_a_masked_column_was_filled_with(serve, postgres, make_database):
    proxy, client = serve("""
        CREATE TABLE keys (org int, name text DEFAULT 'new'); INSERT INTO keys VALUES (7);
        ALTER TABLE keys ADD code text NOT NULL DEFAULT 'CANARY',
                         ADD seen timestamptz DEFAULT now()
    """, {"keys": {"mask": {"code": "'***'", "seen": "NULL"}}})
    assert dict(client.must("SELECT column_name, column_default FROM information_schema.columns"
                            " WHERE table_name = 'keys'")) == {
        "org": None, "name": "'new'::text", "code": None, "seen": "now()"}
    client.must("INSERT INTO keys (name) VALUES ('second')")
    dump = subprocess.check_output([postgres.bin / "pg_dump", "--no-owner", proxy.token()])
    copy = make_database()
    subprocess.run([postgres.bin / "psql", "-Xqv", "ON_ERROR_STOP=1", copy.url()], input=dump,
                   check=True)
    assert copy.execute("SELECT code FROM keys") == [("***",)] * 2 and b"CANARY" not in dump


def test_a_condition_can_search_an_array_of_varchar(serve):
    _, client = serve("""
        CREATE TABLE posts (id int, org int, tags varchar(6)[]);
        INSERT INTO posts VALUES (1, 9, '{public}'), (2, 9, '{draft}')""",
                      {"posts": {"shared_when": "'public' = ANY(tags)"}})
    assert client.must("SELECT id FROM posts") == [("1",)]
    assert client.send("INSERT INTO posts (tags) VALUES ('{public}')").sqlstate == REFUSED


POSTS = """
    CREATE EXTENSION ltree; CREATE TYPE state AS ENUM ('live', 'draft');
    CREATE TABLE posts (id int, org int, due timestamptz, due_utc timestamp, day date, state state,
                        label varchar(9), owner int, token uuid, path ltree,
                        deleted_at timestamptz);
    INSERT INTO posts
    SELECT id, {}, due, due AT TIME ZONE 'UTC', due, state::state, state, id, NULL, id::text::ltree,
           CASE id WHEN 2 THEN due END
    FROM (VALUES (1, now() - interval '2 days', 'live'), (2, now() + interval '2 days', 'draft'))
         AS given (id, due, state);
"""
NOW_UTC = "now() AT TIME ZONE INTERVAL '0'"


@pytest.mark.parametrize("key, condition", [
    ("shared_when", "due_utc <= now()"), ("visible_when", "due_utc <= now()"),
    ("shared_when", "day <= current_date"), ("shared_when", "due < '2020-01-01'"),
    ("shared_when", "deleted_at IS NULL AND day < '01/02/2020'"),
    ("visible_when", "due::date < '2020-01-01' AND deleted_at IS NULL"),
    ("visible_when", "due > now() - interval '30 days'"),
    ("visible_when", "due > now() - interval '1 month 1 hour'"),
    ("visible_when", "due > now() - owner * interval '1 day'"),
    ("visible_when", "due_utc > now() - interval '1 hour'")])
def test_a_condition_that_a_setting_could_move_does_not_fit(make_database, make_rowfence, key,
                                                            condition):
    rowfence = make_rowfence(make_database(POSTS.format(9)).url(), "tenant_column: org",
                             tables={"posts": {key: condition}})
    assert "could vary to reach other rows" in rowfence.run("serve", status=2, timeout=5).stderr


@pytest.mark.parametrize("key, org, conditions", [
    ("shared_when", 9, [
        "deleted_at IS NULL", "owner = claim('user')::int",
        "token = claim('token')::uuid OR id = 1",
        "due <= now()", "due <= current_timestamp AND due > '2020-01-01 00:00+00'",
        "state IN ('live')", "label IN ('live', 'old')", f"due_utc <= {NOW_UTC}",
        f"day <= ({NOW_UTC})::date"]),
    ("visible_when", 7, [
        "due < now() - interval '24 hours'", "now() - due > interval '1 day'",
        f"due_utc < {NOW_UTC} - interval '1 day'", "path <@ claim('user')::ltree",
        "state::text || owner = 'live' || claim('user')"])])
def test_a_condition_that_fits_gives_the_same_rows_in_any_zone(serve, key, org, conditions):
    for condition in conditions:
        proxy, client = serve(POSTS.format(org), {"posts": {key: condition}})
        for zone in ("UTC-167", "UTC+167"):
            client.must(f"SET TimeZone = '{zone}'")
            assert client.must("SELECT id FROM posts") == [("1",)], condition
        if key == "visible_when":
            client.must("UPDATE posts SET due = due, due_utc = due_utc, day = day")
        proxy.stop()
