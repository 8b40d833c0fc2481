-- Tenant 7 has thousands of rows, so that indexes are worth intersecting. Only tenant 9 has the
-- body 'hidden', which it stores after ANALYZE, so that no estimate tells the two guesses apart.
CREATE TABLE teams (id serial PRIMARY KEY, org int NOT NULL, zero int);
CREATE TABLE clubs (id int PRIMARY KEY, org int NOT NULL);
CREATE TABLE kinds (id int PRIMARY KEY, zero int);
CREATE TABLE people (id int PRIMARY KEY, org int NOT NULL, owner int, body text, n int, m int);
CREATE TABLE notes (LIKE people INCLUDING ALL, FOREIGN KEY (owner) REFERENCES teams);
CREATE TABLE cards (LIKE people INCLUDING ALL, FOREIGN KEY (owner) REFERENCES clubs);
CREATE TABLE drafts (LIKE people INCLUDING ALL, secret text);
CREATE TABLE visits (LIKE people) PARTITION BY HASH (id);
CREATE TABLE visits_0 PARTITION OF visits FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE visits_1 PARTITION OF visits FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE VIEW everyone AS TABLE people;

INSERT INTO teams VALUES (1, 7, 0), (5, 7, 0), (2, 9, 0);
INSERT INTO clubs SELECT id, org FROM teams;
INSERT INTO kinds VALUES (1, 0), (5, 0);
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{people, notes, cards, drafts, visits}'::text[] LOOP
        EXECUTE format('CREATE INDEX ON %1$I (body); CREATE INDEX ON %1$I (n);
                        INSERT INTO %1$I SELECT g, 7, 1, ''f'' || g %% 60, 10 + g / 7 %% 71, g
                                         FROM generate_series(10, 9000) g;
                        ANALYZE %1$I;
                        INSERT INTO %1$I VALUES (1, 9, 2, ''hidden'', 1, 1), (5, 9, 2, ''hidden'', 5, 5),
                                                (7, 9, 2, ''hidden'', 5, 1)', name);
    END LOOP;
    FOR name IN SELECT oid::regclass FROM pg_class
                WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' LOOP
        EXECUTE format('ALTER TABLE %s SET (autovacuum_enabled = off)', name);
    END LOOP;
END $$;
ANALYZE teams, clubs, kinds;
