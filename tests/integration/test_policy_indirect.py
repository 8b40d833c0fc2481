"""What the server does on a statement's behalf: a key's action, a stored expression, a mask."""
import json
import subprocess

import pytest

from support import Client, wait_until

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


GOODS = """
    CREATE DOMAIN amount AS int CHECK (VALUE >= 0);
    CREATE TABLE goods (org int NOT NULL, price int, cost int, name text, code text,
                        note text{}) {};
"""
IN_ONE_PARTITION = """PARTITION BY LIST (org);
    CREATE TABLE part (note text, code text, name text, cost int, price int, org int NOT NULL);
    ALTER TABLE goods ATTACH PARTITION part FOR VALUES IN (7)"""
SECRETS = {"hide": ["cost", "code"]}
LONG = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, {}) n)"


def generated(kind, expression, rest=""):
    return GOODS.format(f", made {kind} GENERATED ALWAYS AS ({expression}) STORED", rest)


def indexed(index, layout=""):
    return GOODS.format("", f"{layout}; CREATE INDEX made ON goods {index}")


# Each assignment works on one of the two secrets, and fails on the other.
GUESSES = {
    "overflow": (generated("int", "price - cost"), "price = -2147483600"),
    "domain": (generated("amount", "price - cost"), "price = 50"),
    "length": (generated("varchar(40)", "name || code"), "name = 'guess'"),
    "not null": (generated("int NOT NULL", "CASE WHEN price <> cost THEN 1 END"), "price = 90"),
    "indexed column": (generated("text", "name || code", "; CREATE INDEX made ON goods (made)"),
                       f"name = {LONG.format(83)}"),
    "index entry": (indexed("((name || code))"), f"name = {LONG.format(83)}"),
    "range": (indexed("USING gist (int4range(price, cost))"), "price = 50"),
    "partial": (indexed("(org, (price - cost)) WHERE org > 0"), "price = -2147483600"),
    "predicate": (indexed("(note) WHERE org > 0 AND price < cost AND price > 20"),
                  f"price = 50, note = {LONG.format(200)}"),
    "partitioned": (indexed("((price - cost))", IN_ONE_PARTITION), "price = -2147483600"),
    "partition key": (GOODS.format("", "PARTITION BY LIST ((price > cost));"
                                       "CREATE TABLE part PARTITION OF goods FOR VALUES IN ('f')"),
                      "price = 50"),
}


@pytest.mark.parametrize("name", GUESSES)
def test_an_update_goes_alike_whatever_the_secret(serve, name):
    schema, assignment = GUESSES[name]
    schema += "INSERT INTO goods (org, price, cost, name, code) VALUES (7, {}, 10, '', '')".format(
        100 if name == "domain" else 0)
    update = f"UPDATE goods SET {assignment} WHERE org = 7"

    def in_both_worlds(rule):
        database, proxy, client = serve(schema, {"goods": rule})
        first = outcome(client, update)
        database.execute("UPDATE goods SET cost = 90, code = md5('a') || left(md5('b'), 8)")
        client.must("UPDATE goods SET note = 'free'")
        return proxy, first, outcome(client, update)

    proxy, first, second = in_both_worlds(SECRETS)
    assert first == second
    assert not is_confirmed(proxy, f"UPDATE goods SET {assignment.split()[0]} = NULL WHERE org = 7")
    _, first, second = in_both_worlds({"hide": SECRETS["hide"] + ["made"] * ("GENERATED" in schema),
                                       "accept": ["made", "goods"]})
    assert first != second


def test_a_virtual_column_is_computed_on_a_write_only_to_check_it(serve, postgres):
    if postgres.version < 18:
        pytest.skip("needs PostgreSQL 18")
    for kind, sqlstate in [("int", ""), ("int NOT NULL", REFUSED)]:
        schema = generated(kind, "price - cost").replace("STORED", "VIRTUAL")
        _, _, client = serve(schema + "INSERT INTO goods VALUES (7, 0, 90)", {"goods": SECRETS})
        assert client.send("UPDATE goods SET price = -2147483600").sqlstate == sqlstate


def test_a_partition_has_the_ties_of_its_parents_index(serve):
    _, _, client = serve(indexed("((price - cost))", IN_ONE_PARTITION),
                         {"goods": SECRETS, "part": {"tenant_column": "org"}})
    client.must("UPDATE part SET name = ''")
    assert client.send("UPDATE part SET price = 1").sqlstate == REFUSED


def test_what_compares_nothing_with_a_secret_leaves_writes_alone(serve):
    _, _, client = serve(GOODS.format("""
        , label text GENERATED ALWAYS AS (lower(trim(name) || ' ' || coalesce(code, ''))) STORED
        , pays bool GENERATED ALWAYS AS (price > cost AND note IS NULL) STORED
        , doubled int GENERATED ALWAYS AS (cost * 2) STORED
        , taxed int GENERATED ALWAYS AS (price * 2) STORED""", """;
        CREATE INDEX ON goods (name, code, doubled, taxed) INCLUDE (price);
        CREATE INDEX ON goods (lower(name), lower(code), (price + 1));
        CREATE INDEX ON goods (code) WHERE note IS NULL;
        CREATE INDEX ON goods (name) WHERE price > 0 AND (cost IS NULL OR NOT note = 'x');
        INSERT INTO goods VALUES (7, 1, 1, 'a', 'b')"""), {"goods": SECRETS})
    assert client.must("UPDATE goods SET price = 2, name = 'c', note = 'd' RETURNING *") == [
        ("7", "2", "c", "d", "4")]


AT_UTC = "AT TIME ZONE INTERVAL '0'"
VISITS = """
    CREATE DOMAIN moment AS timestamptz(0);
    CREATE TABLE visits (org int, seen timestamptz, left_at moment, born date, name text, pin int,
                         score float8, times timestamptz[]);
    INSERT INTO visits VALUES (7, '2020-01-01 13:37+00', '2020-01-01 13:37+00', '1980-12-31',
                               'Ana', 1234, 1.26, '{2020-01-01 13:37+00}');
    CREATE FUNCTION is_admin(text) RETURNS bool STABLE LANGUAGE sql AS 'SELECT $1 = ''0''';
    CREATE FUNCTION day_of(timestamptz) RETURNS date STABLE LANGUAGE sql AS 'SELECT $1::date';
"""


def test_a_mask_that_a_setting_could_undo_does_not_fit(make_database, make_rowfence):
    rowfence = make_rowfence(make_database(VISITS).url(), "tenant_column: org")
    for column, mask, cause in [
            ("seen", "date_trunc('day', seen)", "date_trunc()"),
            ("seen", "seen::date", "date()"),
            ("born", "seen", "date()"),
            ("born", "day_of(seen)", "day_of()"),
            ("seen", "CASE WHEN seen > claim('day')::timestamptz THEN seen END", "a conversion"),
            ("name", "CASE WHEN seen > '2020-01-01 14:00' THEN name END", "a constant"),
            ("name", "CASE WHEN born > '01/02/2020' THEN name END", "a constant"),
            ("name", "left(born::text, 4)", "a conversion"),
            ("name", "left(concat(born), 4)", "concat()"),
            ("name", "left(score::text, 3)", "a conversion"),
            ("name", "split_part((now() - seen)::text, ' ', 1)", "a conversion"),
            ("name", "left(sha256(name::bytea)::text, 6)", "a conversion"),
            ("name", "left((times::text[])[1], 10)", "a conversion"),
            ("name", "CASE WHEN born < current_date THEN name END", "the current date"),
            ("name", "CASE WHEN seen < now() - interval '9 days' THEN name END",
             "timestamptz_mi_interval()"),
            ("name", "left(name, length(current_setting('TimeZone')))", "current_setting()")]:
        hidden = [name for name in ("seen", "born", "score", "times") if name != column]
        rowfence.configure(tables={"visits": {"hide": hidden, "mask": {column: mask}}})
        said = rowfence.run("serve", status=2, timeout=10).stderr
        assert f"mask: {column}: {cause}" in said and "undo the mask" in said, mask


@pytest.mark.parametrize("masks", [
    {"seen": f"date_trunc('day', seen {AT_UTC})", "born": "date_trunc('year', born::timestamp)",
     "left_at": f"date_trunc('day', left_at {AT_UTC})",
     "name": "concat(left(name, 1), '*', pin / 100, extract(year FROM born)::int::text)",
     "pin": "left(pin::text, 2)::int", "score": "round(score::numeric, 1)"},
    {"seen": f"date_trunc('day', seen {AT_UTC}) {AT_UTC}",
     "left_at": "CASE WHEN left_at > '2020-01-01 00:00+00' THEN NULL::moment END",
     "score": "floor(score + random() / 2)",
     "born": f"CASE WHEN born > (now() {AT_UTC})::date THEN born END",
     "name": "CASE WHEN is_admin(claim('user')) OR now() - seen < interval '30 days' THEN name"
             " ELSE format('%s', encode(sha256(convert_to(name, 'UTF8')), 'hex')) END"}])
def test_a_mask_that_fits_shows_the_same_under_any_setting(serve, masks):
    _, _, client = serve(VISITS, {"visits": {"mask": masks}})
    read = ("SELECT extract(day FROM seen), extract(day FROM left_at), born - '1970-01-01',"
            " name, pin, score FROM visits")
    seen = [outcome(client, f"SET TimeZone = '{zone}'; SET DateStyle = {style}", read)[1]
            for zone, style in [("UTC+13:37", "ISO"), ("UTC+13:38", "German")]]
    assert seen[0] == seen[1] and seen[0][1]


@pytest.mark.parametrize("mask", [
    "date_trunc('day', seen AT TIME ZONE 'UTC')", "date_trunc('day', seen, 'Etc/UTC')",
    "CASE WHEN seen > '2020-01-01T00:00Z' THEN now() END"])
def test_a_zones_name_fits_only_where_no_client_can_redefine_it(postgres, make_database,
                                                                make_rowfence, mask):
    rowfence = make_rowfence(make_database(VISITS).url(), "tenant_column: org",
                             tables={"visits": {"mask": {"seen": mask}}})
    if postgres.version >= 18:
        assert "undo the mask" in rowfence.run("serve", status=2, timeout=10).stderr
    else:
        with Client(rowfence.start().token()) as client:
            assert client.must("SELECT count(seen) FROM visits") == [("1",)]


def test_a_mask_that_a_migration_unsettles_shows_nothing(serve):
    database, proxy, client = serve(
        "CREATE TABLE visits (org int, seen timestamp); INSERT INTO visits VALUES (7, now())",
        {"visits": {"mask": {"seen": "date_trunc('day', seen)"}}})
    client.must("TABLE visits")
    database.execute("ALTER TABLE visits ALTER seen TYPE timestamptz")
    wait_until(lambda: "TimeZone" in proxy.log, "the report")
    assert client.send("TABLE visits").sqlstate == REFUSED


def test_a_restore_does_not_compute_what_a_mask_covers(serve, postgres, make_database):
    _, proxy, _ = serve("""
        CREATE TABLE cards (org int, id int, twice int GENERATED ALWAYS AS (id * 2) STORED,
                            token text GENERATED ALWAYS AS (md5(id::text || 'CANARY')) STORED);
        INSERT INTO cards VALUES (7, 1)""", {"cards": {"mask": {"token": "right(token, 2)"}}})
    dump = subprocess.check_output([postgres.bin / "pg_dump", "--no-owner", proxy.token()])
    copy = make_database()
    subprocess.run([postgres.bin / "psql", "-Xqv", "ON_ERROR_STOP=1", copy.url()], input=dump,
                   check=True)
    assert copy.execute("TABLE cards") == [(7, 1, 2, None)] and b"CANARY" not in dump
