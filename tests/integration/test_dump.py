"""pg_dump with a token gives what the tenant sees, and the dump restores."""
import re
import subprocess

import pytest

from support import Rowfence
from support.client import Client

EXTENSIONS = """CREATE EXTENSION citext; CREATE EXTENSION pg_trgm; CREATE EXTENSION hstore;
                CREATE EXTENSION fuzzystrmatch"""
SCHEMA = """
    CREATE TYPE mood AS ENUM ('glad', 'sad');
    CREATE TYPE place AS (street text, number int);
    CREATE TYPE span AS RANGE (subtype = float8);
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE TABLE canary_regions (id int PRIMARY KEY, secret text);
    CREATE TABLE plans (id serial PRIMARY KEY, name text);
    CREATE TABLE users (
        id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tenant_id int NOT NULL,
        canary_hash text NOT NULL DEFAULT 'CANARY' CHECK (canary_hash <> ''),
        email citext, phone text, mood mood, home place, reach span,
        plan_id int REFERENCES plans,
        region_id int REFERENCES canary_regions, twice int GENERATED ALWAYS AS (id * 2) STORED);
    COMMENT ON COLUMN users.email IS 'As typed';
    COMMENT ON COLUMN users.canary_hash IS 'CANARY';
    CREATE INDEX ON users (canary_hash);
    CREATE INDEX canary_index ON users (id) WHERE tenant_id = 9;
    CREATE SCHEMA "Sales";
    CREATE TABLE "Sales"."Orders" (id bigserial PRIMARY KEY, user_id int NOT NULL REFERENCES users,
                                   amount positive, note text);
    CREATE INDEX ON "Sales"."Orders" USING gin (note gin_trgm_ops);
    CREATE SEQUENCE countdown INCREMENT -1;
    CREATE TABLE tickets (id int DEFAULT nextval('countdown'), seat serial, tenant_id int,
                          extras hstore);
    CREATE TABLE empty (id serial, tenant_id int);

    CREATE TABLE visits (tenant_id int, day date) PARTITION BY RANGE (day);
    CREATE TABLE visits_old PARTITION OF visits FOR VALUES FROM (MINVALUE) TO ('2026-01-01');
    CREATE TABLE visits_new PARTITION OF visits DEFAULT PARTITION BY LIST (tenant_id);
    CREATE TABLE canary_visits PARTITION OF visits_new DEFAULT;
    CREATE TABLE logs (tenant_id int, id serial, PRIMARY KEY (tenant_id, id))
        PARTITION BY LIST (tenant_id);
    CREATE TABLE logs_7 PARTITION OF logs FOR VALUES IN (7);
    CREATE TABLE canary_logs PARTITION OF logs FOR VALUES IN (9);
    CREATE INDEX ON logs (id);
    CREATE TABLE remarks (tenant_id int, log_id int,
                          FOREIGN KEY (tenant_id, log_id) REFERENCES logs);
    CREATE TABLE spread (tenant_id int, n int) PARTITION BY HASH (tenant_id);
    CREATE TABLE spread_0 PARTITION OF spread FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE files (tenant_id int, name text);
    CREATE TABLE canary_files (CHECK (tenant_id IN (7, 9))) INHERITS (files);
    CREATE TABLE photos (width int) INHERITS (files);

    INSERT INTO canary_regions VALUES (1, 'CANARY');
    INSERT INTO plans (name) VALUES ('free'), ('paid');
    INSERT INTO users (tenant_id, email, phone, mood, home, reach, plan_id, region_id) VALUES
        (7, 'Ana@x.example', 'CANARY-12', 'glad', ('High St', 1), '[1,2)', 1, 1),
        (7, E'tab\\there', NULL, NULL, NULL, NULL, 2, NULL),
        (9, 'CANARY', 'CANARY', 'sad', NULL, NULL, 1, 1);
    INSERT INTO "Sales"."Orders" (user_id, amount, note) VALUES (1, 5, 'naïve'), (3, 6, 'CANARY');
    INSERT INTO tickets (tenant_id) VALUES (7), (7), (9);
    INSERT INTO empty (tenant_id) VALUES (9);
    INSERT INTO visits SELECT t, d::date FROM unnest('{7,9}'::int[]) t,
                                              unnest('{2025-05-05,2026-06-06}'::text[]) d;
    INSERT INTO logs (tenant_id) VALUES (7), (7), (9);
    INSERT INTO remarks VALUES (7, 1), (9, 3);
    INSERT INTO spread VALUES (7, 1), (9, 2);
    INSERT INTO files VALUES (7, 'a'), (9, 'CANARY');
    INSERT INTO canary_files VALUES (7, 'b'), (9, 'CANARY');
    INSERT INTO photos VALUES (7, 'c', 1), (9, 'CANARY', 2);

    CREATE VIEW glad WITH (security_barrier) AS SELECT id, email FROM users WHERE mood = 'glad';
    CREATE VIEW outsiders AS SELECT id FROM users WHERE tenant_id <> 12345;
    CREATE VIEW regions WITH (security_barrier) AS SELECT id FROM canary_regions;
    CREATE VIEW region_count AS SELECT count(*) FROM regions;
    CREATE MATERIALIZED VIEW user_count AS SELECT count(*) FROM users;
    CREATE VIEW canary_view AS TABLE canary_regions;
    CREATE FUNCTION canary_trigger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER canary BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION canary_trigger();
    CREATE SCHEMA canary_schema;
    CREATE TABLE canary_schema.pay (tenant_id int)"""
POLICY = """
schemas: [public, Sales]
tenant_column: tenant_id
extensions: [citext, pg_trgm]
tables:
  users: {hide: [canary_hash], mask: {phone: "right(phone, 2)"}}
  Sales.Orders: {through: user_id}
  plans: {shared: true}
  regions: {shared: true}
  user_count: {shared: true}
"""
RELATIONS = ["users", "plans", '"Sales"."Orders"', "tickets", "visits", "visits_old", "logs",
             "remarks", "spread", "files", "glad", "outsiders", "regions", "region_count",
             "user_count"]


@pytest.fixture(scope="module")
def proxy(postgres):
    database = postgres.create_database(f"{EXTENSIONS}; {SCHEMA}")
    with Rowfence(database.url(), POLICY) as instance:
        yield instance.start()
    database.drop()


def program(postgres, name, *words, **options):
    done = subprocess.run([postgres.bin / name, *words], capture_output=True, **options)
    assert done.returncode == 0 and not done.stderr, done.stderr.decode()
    return done.stdout


@pytest.mark.parametrize("form", ["--format=plain", "--format=custom", "--column-inserts"])
def test_a_dump_restores_to_what_the_tenant_sees(postgres, proxy, make_database, form):
    dump = program(postgres, "pg_dump", form, "--no-owner", "--no-privileges", proxy.token())
    target = make_database()
    if "custom" in form:
        program(postgres, "pg_restore", "--no-owner", "-d", target.url(), input=dump)
        dump = program(postgres, "pg_restore", "-f-", input=dump)
    else:
        program(postgres, "psql", "-Xv", "ON_ERROR_STOP=1", target.url(), input=dump)
    words = re.sub(rb"restrict \w+", b"", dump.lower())
    assert not re.findall(rb"canary|<> 12345|fuzzy|logs_7", words)

    with Client(proxy.token()) as tenant, Client(target.url()) as copy:
        for name in RELATIONS:
            assert copy.must(f"TABLE {name}") == tenant.must(f"TABLE {name}") != [], name
        # Each sequence goes on from the tenant's own keys.
        assert copy.must("SELECT nextval('users_id_seq'), nextval('plans_id_seq'),"
                         " nextval('countdown'), nextval('logs_id_seq'), nextval('empty_id_seq'),"
                         """ nextval('"Sales"."Orders_id_seq"')""") == [
                             ("3", "3", "-3", "3", "1", "2")]
        assert copy.must("SELECT relkind FROM pg_class WHERE relname IN ('glad', 'visits')") == [
            ("p",), ("v",)]
        assert copy.send("INSERT INTO remarks VALUES (7, 3)").sqlstate == "23503"


def test_other_clients_see_each_relation_as_what_it_is(proxy):
    with Client(proxy.token()) as client:
        assert client.must("SELECT relkind FROM pg_class WHERE relname IN ('logs', 'regions')") == [
            ("p",), ("v",)]
        assert client.must("SELECT count(*) FROM pg_attribute WHERE attisdropped") == [("0",)]
        assert client.send("COPY logs (id) TO stdout").sqlstate == "42809"


def test_acting_as_pg_dump_shows_nothing_hidden(proxy):
    with Client(proxy.token()) as client:
        client.must("SET synchronize_seqscans = off; SET search_path = ''")
        shown = client.must("SELECT * FROM pg_attribute WHERE attrelid = 'public.users'::regclass")
        assert "dropped" in repr(shown) and "canary" not in repr(shown)
        for sql in ("LOCK {} IN ACCESS SHARE MODE", "SELECT last_value, is_called FROM {}",
                    "COPY {} (id) TO stdout", "DECLARE _pg_dump_cursor CURSOR FOR TABLE ONLY {}"):
            for name in "canary_regions", "canary_logs", "canary_view":
                assert client.send(sql.format(f"public.{name}")).sqlstate == "42P01", sql


def test_a_reader_can_keep_migrations_away_and_no_more(proxy):
    with Client(proxy.token(write=True)) as client:
        client.must("BEGIN; LOCK users, glad IN ACCESS SHARE MODE")
        with Client(proxy.settings["upstream"]) as owner:
            assert owner.send("BEGIN; LOCK users NOWAIT").sqlstate == "55P03"
        client.must("ROLLBACK")
        for mode in "ROW SHARE MODE", "SHARE MODE", "ACCESS SHARE MODE NOWAIT":
            assert client.send(f"LOCK users IN {mode}").sqlstate == "42501"


@pytest.mark.parametrize("lock, status", [
    ("public.users, public.plans IN ACCESS SHARE MODE", 0),
    ("public.users IN SHARE MODE", 1),
    ("public.users", 1),
    ("public.users, public.canary_regions IN ACCESS SHARE MODE", 1),
    ("users IN ACCESS SHARE MODE", 1),
])
def test_the_verifier_confirms_only_a_readers_lock(proxy, lock, status):
    proxy.run("verify", "--tenant", 7, f"LOCK TABLE {lock}", status=status)
