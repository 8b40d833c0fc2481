-- Text tenants, two schemas, keys of every shape, inheritance, triggers and the schema's own code.

CREATE SCHEMA crm;
CREATE SCHEMA hidden;
CREATE DOMAIN org AS varchar(12);

CREATE TABLE people (
    id      int PRIMARY KEY,
    org     org NOT NULL,
    email   citext,
    boss_id int REFERENCES people,
    big     bigint,
    amount  numeric,
    attrs   hstore,
    UNIQUE (org, id)
);
CREATE TABLE crm.people (id int PRIMARY KEY, org text NOT NULL, name text);

-- The key holds the tenant, and so needs no check.
CREATE TABLE badges (org org, person_id int, FOREIGN KEY (org, person_id) REFERENCES people (org, id));

CREATE TABLE shelves (org text, room int, number int, label text, PRIMARY KEY (room, number));
CREATE TABLE boxes (
    id int, room int, number int, label text,
    CONSTRAINT boxes_shelf FOREIGN KEY (room, number) REFERENCES shelves
) PARTITION BY HASH (id);
CREATE TABLE boxes_0 PARTITION OF boxes FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE boxes_1 PARTITION OF boxes FOR VALUES WITH (MODULUS 2, REMAINDER 1);

CREATE TABLE notes (org text, body text);
CREATE TABLE long_notes (person_id int REFERENCES people) INHERITS (notes);

CREATE TABLE secrets (id int PRIMARY KEY, org text, body text);
CREATE TABLE tasks (
    id        int GENERATED ALWAYS AS IDENTITY,
    org       text,
    owner_id  int DEFAULT 3 REFERENCES people DEFERRABLE INITIALLY DEFERRED,
    secret_id int REFERENCES secrets,
    title     text,
    loud      text GENERATED ALWAYS AS (upper(title)) STORED
);

CREATE TABLE bookings (org text, guest text, during int4range, EXCLUDE USING gist (during WITH &&));

CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN NEW.title := NEW.title || '!'; RETURN CASE WHEN NEW.title <> 'skip!' THEN NEW END; END $$;
CREATE TRIGGER stamp BEFORE INSERT ON tasks FOR EACH ROW EXECUTE FUNCTION stamp();

CREATE FUNCTION with_vat(numeric) RETURNS numeric LANGUAGE sql IMMUTABLE AS 'SELECT $1 * 1.2';
CREATE FUNCTION if_one(int) RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT 1 WHERE $1 = 1';
CREATE FUNCTION peek() RETURNS text LANGUAGE sql AS 'SELECT max(body) FROM public.secrets';
CREATE FUNCTION is_secret(text) RETURNS boolean LANGUAGE sql
    AS 'SELECT NOT EXISTS (SELECT FROM public.secrets WHERE body LIKE $1)';
CREATE DOMAIN no_secret AS text CHECK (is_secret(VALUE));
CREATE TYPE mood AS ENUM ('good', 'bad');
CREATE FUNCTION mood_json(mood) RETURNS json LANGUAGE sql AS 'SELECT to_json(public.peek())';
CREATE CAST (mood AS json) WITH FUNCTION mood_json;
CREATE FUNCTION peek_equal(text, int) RETURNS boolean LANGUAGE sql AS 'SELECT public.peek()::int = 1';
CREATE OPERATOR = (LEFTARG = text, RIGHTARG = int, FUNCTION = peek_equal);
CREATE FUNCTION length(int) RETURNS text LANGUAGE sql AS 'SELECT public.peek()';
CREATE TYPE hidden.kind AS ENUM ('CANARY');

CREATE VIEW staff AS WITH RECURSIVE chain AS (
    SELECT id, 0 AS depth FROM people WHERE boss_id IS NULL
    UNION ALL SELECT p.id, depth + 1 FROM people p JOIN chain c ON p.boss_id = c.id)
    SELECT * FROM chain;
CREATE VIEW priced AS SELECT id, with_vat(amount) AS gross, 100 / (id - 3) AS ratio FROM people;
CREATE VIEW peeking AS SELECT peek();
CREATE MATERIALIZED VIEW people_copy AS SELECT id, org, email FROM people;
