-- One of each kind of object that tenants may use, and beside it one that they must never hear of.

CREATE TYPE mood AS ENUM ('sad', 'happy');
CREATE TYPE point2 AS (x int, y int);
CREATE TYPE span AS RANGE (subtype = float8);
CREATE DOMAIN positive AS int DEFAULT 1 CHECK (VALUE > 0);
CREATE FUNCTION doubled(n int, extra int DEFAULT 0) RETURNS int IMMUTABLE LANGUAGE sql
    AS 'SELECT n * 2 + extra';
COMMENT ON FUNCTION doubled IS 'Twice as much';
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';

CREATE TABLE kinds (id serial PRIMARY KEY, label text UNIQUE);
CREATE TABLE notes (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id int NOT NULL,
    kind_id   int CONSTRAINT has_kind REFERENCES kinds,
    title     citext NOT NULL DEFAULT 'untitled',
    feeling   mood,
    place     point2,
    reach     span,
    stars     positive CONSTRAINT few_stars CHECK (stars <= 5),
    twice     int GENERATED ALWAYS AS (doubled(stars)) STORED,
    words     varchar(20)[],
    source    regclass
);
COMMENT ON TABLE notes IS 'What people wrote';
COMMENT ON COLUMN notes.title IS 'The heading';
CREATE INDEX notes_by_title ON notes (tenant_id, lower(title)) WHERE stars > 1;
CREATE TRIGGER stamped BEFORE UPDATE OF title ON notes FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE VIEW good_notes AS SELECT id, title FROM notes WHERE stars > 3;
CREATE VIEW table_names AS
    SELECT relname, 'notes'::regclass AS first, oid::regclass AS itself FROM pg_class;

CREATE TABLE visits (tenant_id int, day date) PARTITION BY RANGE (day);
CREATE TABLE visits_2026 PARTITION OF visits FOR VALUES FROM ('2026-01-01') TO ('2027-01-01');

-- Hidden from here on.
CREATE SCHEMA canary_schema;
COMMENT ON SCHEMA canary_schema IS 'canary';
CREATE TYPE canary_schema.canary_enum AS ENUM ('canary');
CREATE DOMAIN canary_schema.canary_domain AS text DEFAULT 'canary' CHECK (VALUE <> 'canary');
CREATE COLLATION canary_schema.canary_collation FROM "C";
CREATE TEXT SEARCH CONFIGURATION canary_schema.canary_search (COPY = simple);
CREATE TABLE canary_schema.tied (tenant_id int, canary_column canary_schema.canary_enum);
CREATE TABLE canary_table (
    canary_id serial PRIMARY KEY,
    canary_column text DEFAULT 'canary' NOT NULL CONSTRAINT few_stars CHECK (canary_column <> ''),
    canary_kind int CONSTRAINT has_kind REFERENCES kinds,
    canary_note bigint REFERENCES notes,
    canary_list int[]
);
COMMENT ON TABLE canary_table IS 'canary';
COMMENT ON COLUMN canary_table.canary_column IS 'canary';
CREATE VIEW canary_view AS SELECT canary_column FROM canary_schema.tied;
CREATE MATERIALIZED VIEW canary_summary AS SELECT count(*) AS canary_count FROM notes;
CREATE FOREIGN TABLE canary_remote (canary_column text) SERVER canary_server;
CREATE SEQUENCE canary_sequence;
CREATE FUNCTION canary_function(canary_argument int) RETURNS int IMMUTABLE LANGUAGE sql
    AS 'SELECT canary_argument';
COMMENT ON FUNCTION canary_function IS 'canary';
CREATE FUNCTION canary_trigger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE OPERATOR !!! (RIGHTARG = int, FUNCTION = canary_function);
CREATE AGGREGATE canary_sum(int) (sfunc = int4pl, stype = int);

-- Within reach, but tied to hidden objects in every way that a catalog records.
CREATE TABLE tied (
    tenant_id int,
    parent    int CONSTRAINT canary_key REFERENCES canary_table,
    counted   int DEFAULT canary_function(1),
    derived   int GENERATED ALWAYS AS (canary_function(counted)) STORED,
    sorted    text COLLATE canary_schema.canary_collation,
    CONSTRAINT canary_check CHECK (canary_function(counted) > 0),
    CONSTRAINT canary_exclusion EXCLUDE (canary_function(parent) WITH =)
);
CREATE INDEX canary_index ON tied (canary_function(counted));
CREATE TRIGGER canary_fires BEFORE INSERT ON tied FOR EACH ROW EXECUTE FUNCTION canary_trigger();
CREATE RULE canary_rule AS ON DELETE TO tied DO ALSO DELETE FROM canary_table;
CREATE POLICY canary_policy ON tied USING (tenant_id <> 8);
CREATE STATISTICS canary_statistics ON parent, counted FROM tied;
GRANT SELECT, UPDATE (counted) ON tied TO canary_role;
ALTER TABLE tied OWNER TO canary_role;
CREATE DOMAIN tied_domain AS int DEFAULT canary_function(1);
CREATE VIEW tied_total AS SELECT count(canary_id) AS total FROM canary_table;
CREATE FUNCTION tied_count() RETURNS bigint LANGUAGE sql SET search_path = canary_schema
    AS 'SELECT count(*) FROM public.canary_table';
CREATE FUNCTION tied_default(n int DEFAULT canary_function(1)) RETURNS int LANGUAGE sql
    AS 'SELECT n';

CREATE TABLE by_tenant (tenant_id text, day date) PARTITION BY LIST (tenant_id);
CREATE TABLE by_tenant_a PARTITION OF by_tenant FOR VALUES IN ('7');
CREATE TABLE canary_part PARTITION OF by_tenant FOR VALUES IN ('canary') PARTITION BY RANGE (day);
CREATE TABLE canary_days PARTITION OF canary_part DEFAULT;
CREATE TABLE by_tenant_rest PARTITION OF by_tenant DEFAULT;
ALTER TABLE by_tenant ADD PRIMARY KEY (tenant_id, day), ADD CHECK (day > '2000-01-01');
CREATE TRIGGER stamped BEFORE UPDATE ON by_tenant FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TABLE into_parts (tenant_id text, day date, FOREIGN KEY (tenant_id, day) REFERENCES by_tenant);
CREATE TABLE logs (tenant_id int, level int) PARTITION BY LIST (canary_function(level));
CREATE TABLE canary_schema.canary_partition PARTITION OF logs FOR VALUES IN (1);
CREATE TABLE canary_schema.canary_parent (tenant_id int CONSTRAINT given NOT NULL PRIMARY KEY)
    PARTITION BY HASH (tenant_id);
CREATE TABLE orphan PARTITION OF canary_schema.canary_parent
    FOR VALUES WITH (MODULUS 1, REMAINDER 0);

-- Within reach, and naming another tenant in every way that a definition can.
CREATE DOMAIN org AS text DEFAULT 'canary' CONSTRAINT canary_known CHECK (VALUE <> 'canary too');
CREATE TABLE orgs (tenant_id org PRIMARY KEY);
CREATE TABLE named (
    tenant_id text DEFAULT 'canary',
    partner   text REFERENCES orgs DEFAULT 'canary',
    body      text DEFAULT 'empty' CONSTRAINT has_body CHECK (tenant_id IS NULL OR body <> ''),
    favoured  bool GENERATED ALWAYS AS (tenant_id = 'canary') STORED,
    CONSTRAINT canary_limit CHECK (tenant_id NOT IN ('canary', 'x') OR length(body) < 9),
    CONSTRAINT canary_apart EXCLUDE (body WITH =) WHERE (tenant_id = 'canary')
);
CREATE INDEX canary_bodies ON named (body) WHERE tenant_id = 'canary';
CREATE INDEX canary_partners ON named (body) WHERE partner LIKE 'canary%';
CREATE INDEX canary_first ON named ((lower(tenant_id) = 'canary'));
CREATE INDEX named_open ON named (tenant_id, left(body, 3)) WHERE body <> 'done';
CREATE TRIGGER canary_watched BEFORE UPDATE ON named FOR EACH ROW
    WHEN (OLD.tenant_id = 'canary') EXECUTE FUNCTION stamp();
CREATE TRIGGER moved BEFORE UPDATE ON named FOR EACH ROW
    WHEN (OLD.tenant_id <> NEW.tenant_id AND NEW.body <> '') EXECUTE FUNCTION stamp();
CREATE RULE canary_kept AS ON DELETE TO named WHERE OLD.tenant_id = 'canary' DO INSTEAD NOTHING;
CREATE STATISTICS canary_share ON (tenant_id = 'canary'), body FROM named;
CREATE VIEW named_open_rows AS SELECT tenant_id, body FROM named WHERE body <> 'done';
CREATE VIEW named_others AS SELECT body FROM named_open_rows WHERE tenant_id <> 'canary';
CREATE VIEW named_ranks AS SELECT CASE tenant_id WHEN 'canary' THEN 1 END AS rank FROM named;
CREATE TABLE stamped (tenant_id int DEFAULT current_setting('app.tenant', true)::int);
CREATE TABLE inherited (tenant_id text, day date);
CREATE TABLE inherited_2026 (CHECK (day >= '2026-01-01')) INHERITS (inherited);
CREATE TABLE canary_child (CHECK (tenant_id = 'canary'), PRIMARY KEY (day)) INHERITS (inherited);
CREATE TABLE canary_grandchild () INHERITS (canary_child);
