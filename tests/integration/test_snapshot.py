"""A snapshot that is kept up to date, object by object, equals one that is read whole."""
import subprocess

from support import BUILD

SCHEMA = """
CREATE SCHEMA other;
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TYPE pair AS (a int, m mood);
CREATE FUNCTION one() RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 1';
CREATE FUNCTION near(int, int) RETURNS bool LANGUAGE sql IMMUTABLE AS 'SELECT $1 = $2';
CREATE OPERATOR ~~~ (LEFTARG = int, RIGHTARG = int, FUNCTION = near);
CREATE FUNCTION plus(int, int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT $1 + $2';
CREATE AGGREGATE total(int) (SFUNC = plus, STYPE = int);
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE DOMAIN amount AS int DEFAULT 1;
CREATE COLLATION plain FROM "C";
CREATE SEQUENCE numbers;
CREATE TABLE tenants (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text COLLATE plain);
CREATE TABLE orders (
    id int PRIMARY KEY DEFAULT nextval('numbers'), tenant_id int REFERENCES tenants, price amount,
    moods mood[] DEFAULT '{calm}', p pair DEFAULT '(1,calm)', n int DEFAULT one() CHECK (n ~~~ 1));
CREATE UNIQUE INDEX by_sum ON orders (plus(id, n)) WHERE n > 0;
CREATE TRIGGER stamp BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TABLE heir () INHERITS (orders);
CREATE VIEW named AS SELECT o.n, t.name, (o.p).a FROM orders o JOIN tenants t USING (id)
    WHERE n > 2;
CREATE VIEW again AS SELECT total(n), 'numbers'::regclass::text AS s FROM named;
CREATE TABLE events (tenant_id int, m mood) PARTITION BY LIST (tenant_id);
CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
CREATE TABLE events_rest PARTITION OF events DEFAULT;
CREATE UNIQUE INDEX ON events_1 (m);
CREATE UNIQUE INDEX ON events_rest (m);
"""
CHANGES = """
ALTER TYPE mood RENAME VALUE 'calm' TO 'quiet'
ALTER TYPE mood RENAME TO temper
ALTER TYPE pair RENAME ATTRIBUTE a TO b
ALTER TYPE pair ADD ATTRIBUTE c int
ALTER DOMAIN amount SET DEFAULT one()
ALTER DOMAIN amount ADD CHECK (near(VALUE, 1))
ALTER DOMAIN amount SET SCHEMA other
ALTER FUNCTION one RENAME TO unit
ALTER FUNCTION plus RENAME TO add
ALTER EXTENSION plpgsql ADD FUNCTION add
ALTER EXTENSION plpgsql DROP FUNCTION add
ALTER FUNCTION add STABLE
CREATE OR REPLACE FUNCTION near(int, int) RETURNS bool LANGUAGE internal IMMUTABLE AS 'int4eq'
CREATE OR REPLACE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql \
    AS 'BEGIN NEW.n = 1; RETURN NEW; END'
ALTER SEQUENCE numbers RENAME TO counter
ALTER SEQUENCE counter OWNED BY tenants.name
ALTER SEQUENCE counter OWNED BY NONE
ALTER SEQUENCE tenants_id_seq RENAME TO ids
ALTER INDEX by_sum RENAME TO by_total
REINDEX INDEX CONCURRENTLY tenants_pkey
ALTER TABLE tenants RENAME id TO key
ALTER TABLE tenants ADD n int
ALTER TABLE tenants RENAME TO clients; CREATE TABLE tenants (id int)
ALTER TABLE clients SET SCHEMA other
ALTER VIEW named RENAME n TO number
ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY
CREATE POLICY everyone ON orders USING (true)
ALTER POLICY everyone ON orders USING (n > 1)
ALTER TABLE heir ADD CHECK (tenant_id = 7)
ALTER TABLE heir NO INHERIT orders
CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2)
ALTER TABLE events DETACH PARTITION events_2
ALTER TABLE events RENAME tenant_id TO owner
DROP TABLE events_1
CREATE TYPE span AS RANGE (SUBTYPE = numeric)
CREATE CAST (pair AS int) WITH INOUT
ALTER COLLATION plain RENAME TO bytes
ALTER SCHEMA other RENAME TO another
CREATE EXTENSION citext
DROP EXTENSION citext
DROP FUNCTION unit CASCADE
DROP SCHEMA another CASCADE
"""


def test_an_updated_snapshot_equals_a_new_one(make_database, tmp_path):
    database = make_database(SCHEMA)
    database.execute("ALTER VIEW named OWNER TO postgres", user="postgres")
    command, path = [BUILD / "read-snapshot", database.url()], tmp_path / "snapshot"
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as kept:
        def updated():
            print(path, file=kept.stdin, flush=True)
            assert kept.stdout.readline().strip() == str(path)
            return path.read_bytes()

        before = updated()
        for sql in CHANGES.strip().splitlines():
            database.execute(sql, user="postgres")
            after = updated()
            subprocess.run(command, input=str(path), text=True, check=True, capture_output=True)
            equal, changed = after == path.read_bytes(), after != before
            assert equal and changed, sql
            before = after
    assert kept.returncode == 0
