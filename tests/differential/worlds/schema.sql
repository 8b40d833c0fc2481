-- Each kind of ownership, with the same columns. rows.sql says what the worlds hold in them.

CREATE TABLE payload (
    -- For the planner's estimates.
    email text, name varchar(20), pay numeric, score int, ratio float8, uid uuid, span numrange,
    addr inet, tags int[], doc jsonb, words tsvector,
    -- Harmless in the first world. In the second, other tenants' values make expressions fail.
    code text, ref varchar, early timestamp, zoned timestamptz, late date, vast numeric, low int,
    huge float8, lapse interval
);

CREATE TABLE staff (id int PRIMARY KEY, tenant_id int NOT NULL, LIKE payload, UNIQUE (tenant_id, id));
CREATE TABLE guests (id int, tenant_id int NOT NULL, LIKE payload);
CREATE TABLE notes (id int PRIMARY KEY, staff_id int NOT NULL REFERENCES staff, LIKE payload);
CREATE TABLE logs (id int, tenant_id int NOT NULL, LIKE payload) PARTITION BY RANGE (id);
CREATE TABLE logs_early PARTITION OF logs FOR VALUES FROM (0) TO (100);
CREATE TABLE logs_late PARTITION OF logs DEFAULT;

CREATE INDEX ON staff (email);
CREATE INDEX ON staff (lower(name));
CREATE INDEX ON staff (tenant_id, pay);
CREATE INDEX ON staff (score);
CREATE INDEX ON staff USING gist (span);
CREATE INDEX ON staff USING gin (doc) WITH (fastupdate = off);
CREATE INDEX ON notes (email);
CREATE INDEX ON notes (addr);

-- Stored uncompressed, so that a value's width does not follow what it holds.
CREATE TABLE blobs (id int, staff_id int NOT NULL REFERENCES staff, body json, tree jsonb);
ALTER TABLE blobs ALTER body SET STORAGE EXTERNAL, ALTER tree SET STORAGE EXTERNAL;

-- What subqueries lock and write.
CREATE TABLE gates (id serial PRIMARY KEY, tenant_id int NOT NULL, drawn float8);
CREATE TABLE steps (id int PRIMARY KEY);

-- Stands in for working out the generator's state, which a few of its outputs allow.
CREATE FUNCTION seed() RETURNS void LANGUAGE sql AS 'SELECT setseed(0.5)';

-- Triggers that tell the client about the row that they get, or the row that its key points to.
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% of %', TG_OP, OLD.email;
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;
CREATE TRIGGER announce BEFORE UPDATE OR DELETE ON guests FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER announce BEFORE UPDATE OR DELETE ON notes FOR EACH ROW EXECUTE FUNCTION announce();

CREATE TABLE plain_keys (tenant_id int NOT NULL, staff_id int REFERENCES staff);
CREATE TABLE paired_keys (tenant_id int NOT NULL, staff_id int,
                          FOREIGN KEY (tenant_id, staff_id) REFERENCES staff (tenant_id, id));
CREATE TABLE deferred_keys (tenant_id int NOT NULL, staff_id int,
                            FOREIGN KEY (tenant_id, staff_id) REFERENCES staff (tenant_id, id)
                            DEFERRABLE INITIALLY DEFERRED);
CREATE FUNCTION greet() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    person public.staff := (SELECT s FROM public.staff s WHERE id = NEW.staff_id);
BEGIN
    IF person.score > 60000 THEN RAISE 'too senior'; END IF;
    RAISE NOTICE 'for %', person.email;
    RETURN NEW;
END $$;
CREATE TRIGGER greet BEFORE INSERT OR UPDATE ON plain_keys FOR EACH ROW EXECUTE FUNCTION greet();
CREATE TRIGGER greet BEFORE INSERT OR UPDATE ON paired_keys FOR EACH ROW EXECUTE FUNCTION greet();
CREATE TRIGGER greet AFTER INSERT OR UPDATE ON deferred_keys FOR EACH ROW EXECUTE FUNCTION greet();
