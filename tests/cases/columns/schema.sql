CREATE TABLE users (
    id int PRIMARY KEY,
    org int NOT NULL,
    password text DEFAULT 'CANARY default' CONSTRAINT password_is_set CHECK (password <> ''),
    name varchar(20) NOT NULL CHECK (name <> ''),
    email text UNIQUE,
    search text GENERATED ALWAYS AS (name || ' ' || email) STORED,
    settings json
);
CREATE INDEX users_by_password ON users (password);
CREATE INDEX users_by_address ON users (lower(email));
COMMENT ON COLUMN users.password IS 'CANARY comment';
COMMENT ON COLUMN users.name IS 'as it is printed';

CREATE TABLE posts (id int PRIMARY KEY, org int NOT NULL, user_id int REFERENCES users, title text);
CREATE TABLE cards (id int PRIMARY KEY, org int NOT NULL, digits text, tags text[], label text);
-- Its tenant column is hidden.
CREATE TABLE notes (org int NOT NULL, id int PRIMARY KEY, body text, parent int,
                    UNIQUE (org, id), FOREIGN KEY (org, parent) REFERENCES notes (org, id));
CREATE TABLE hooks (id int PRIMARY KEY, post_id int NOT NULL REFERENCES posts,
                    token uuid UNIQUE DEFAULT gen_random_uuid(), url text, hint text);
-- The key by which it has its owner is hidden.
CREATE TABLE votes (post_id int NOT NULL REFERENCES posts, score int);
CREATE TABLE pins (org int NOT NULL, code text, guess text CHECK (guess <> code), note text);
-- These have the policy's row keys, on columns that are hidden.
CREATE TABLE people (id int PRIMARY KEY, hash text, name text, phone text);
CREATE TABLE members (org int NOT NULL, person_id int NOT NULL REFERENCES people);
CREATE TABLE themes (id int PRIMARY KEY, org int, name text);
CREATE TABLE docs (id int PRIMARY KEY, org int NOT NULL, owner_id int, is_public bool, body text);
CREATE TABLE plans (id int PRIMARY KEY, cost text, name text, contact text);

CREATE TABLE logs (org int NOT NULL, day int, address text, line text) PARTITION BY RANGE (day);
CREATE TABLE logs_early (line text, address text, day int, org int NOT NULL);
ALTER TABLE logs ATTACH PARTITION logs_early FOR VALUES FROM (0) TO (100);

CREATE VIEW contacts AS SELECT name, email FROM users;
CREATE VIEW named AS SELECT id, settings, email AS address, name FROM users WHERE email IS NOT NULL;
CREATE VIEW user_json AS SELECT to_jsonb(u) AS doc FROM users u;
CREATE VIEW logins AS SELECT name, password FROM users;
CREATE VIEW plan_names AS SELECT name FROM plans;
CREATE VIEW plan_contacts AS SELECT contact FROM plans;
CREATE VIEW plan_json AS SELECT to_jsonb(p) AS doc FROM plans p;
CREATE VIEW price_list AS SELECT id, 'CANARY margin' AS margin, 'CANARY ' || id AS code FROM plans;

CREATE FUNCTION first_plan() RETURNS plans LANGUAGE sql AS 'SELECT * FROM plans ORDER BY id';
CREATE FUNCTION describe(users) RETURNS text LANGUAGE sql AS 'SELECT $1::text';
CREATE FUNCTION card_text(cards) RETURNS text LANGUAGE sql AS 'SELECT $1::text';
-- Only a mask may call it.
CREATE FUNCTION last_four(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT right($1, 4)';
