-- Simple views over a table with a tenant column, and over one that is owned through it.

CREATE TABLE people (
    id     serial PRIMARY KEY,
    org_id int NOT NULL,
    name   varchar(20) DEFAULT 'nobody',
    age    int,
    tags   text[],
    note   text
);
CREATE TABLE pets (id int PRIMARY KEY, person_id int NOT NULL REFERENCES people, kind text, note text);
CREATE TABLE kinds (kind text PRIMARY KEY);

CREATE FUNCTION grow() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN IF NEW.note = 'grow' THEN NEW.age := 30; END IF; RETURN NEW; END $$;
CREATE TRIGGER grow BEFORE INSERT OR UPDATE ON people FOR EACH ROW EXECUTE FUNCTION grow();

CREATE VIEW everyone AS SELECT * FROM people;
CREATE VIEW adults AS
    SELECT name AS who, id AS no, age AS years, age * 12 AS months, tags, id AS again
    FROM people p WHERE age >= 18;
CREATE VIEW young_local AS SELECT no, who, years FROM adults WHERE years < 40 WITH LOCAL CHECK OPTION;
CREATE VIEW young AS SELECT no, who, years FROM adults WHERE years < 40 WITH CASCADED CHECK OPTION;
CREATE VIEW named AS SELECT no, who, years FROM young WHERE who <> '';
CREATE VIEW checked AS SELECT id, name, age, note FROM people WHERE age >= 18 WITH CHECK OPTION;
CREATE VIEW guests AS SELECT a, c AS name, d AS age FROM people AS p (a, b, c, d);
ALTER VIEW guests ALTER name SET DEFAULT 'guest';
CREATE VIEW numbers WITH (security_barrier) AS SELECT id, note FROM people WHERE note ~ '^[0-9]+$';
CREATE VIEW owners AS
    SELECT id, name FROM people WHERE EXISTS (SELECT FROM pets WHERE person_id = people.id)
    WITH CHECK OPTION;
CREATE VIEW cats AS SELECT id, person_id AS owner FROM pets WHERE kind = 'cat';
CREATE VIEW ages AS SELECT age, count(*) FROM people GROUP BY age;
CREATE VIEW over_ages AS SELECT * FROM ages;
CREATE VIEW shouts AS SELECT upper(name) FROM people;
CREATE VIEW all_kinds AS SELECT * FROM kinds;

CREATE VIEW ruled AS SELECT id, name FROM people;
CREATE RULE wipe AS ON DELETE TO ruled DO INSTEAD UPDATE people SET name = '';
CREATE VIEW over_ruled AS SELECT * FROM ruled;
CREATE FUNCTION rename_all() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN UPDATE people SET name = NEW.name; RETURN NEW; END $$;
CREATE TRIGGER rename_all INSTEAD OF INSERT ON ruled FOR EACH ROW EXECUTE FUNCTION rename_all();

-- The policy has conditions for these rows, and lets none be deleted.
CREATE TABLE forms (id int PRIMARY KEY, org_id int, state text, title text);
CREATE VIEW titles AS SELECT id, state, title FROM forms WHERE title <> '' WITH CHECK OPTION;
