CREATE TABLE users (id int PRIMARY KEY, name text);
CREATE TABLE avatars (user_id int PRIMARY KEY REFERENCES users, url text);
CREATE TABLE members (org int NOT NULL, user_id int NOT NULL REFERENCES users, role text,
                      PRIMARY KEY (org, user_id));

CREATE TABLE projects (id serial PRIMARY KEY, org int NOT NULL, name text);
-- These two have no constraints.
CREATE TABLE hits (project_id int, day int, path text) PARTITION BY RANGE (day);
CREATE TABLE hits_early (path text, day int, project_id int);
ALTER TABLE hits ATTACH PARTITION hits_early FOR VALUES FROM (0) TO (100);
CREATE TABLE hits_late PARTITION OF hits DEFAULT;
CREATE TABLE reviews (project_id bigint, reviewer_id int, verdict text);

CREATE TABLE templates (id int PRIMARY KEY, org int, body text);
CREATE TABLE fields (id int PRIMARY KEY, template_id int NOT NULL REFERENCES templates, label text);
CREATE TABLE themes (id int PRIMARY KEY, org int NOT NULL, is_global bool DEFAULT false, name text);
CREATE TABLE old_themes (retired date) INHERITS (themes);

CREATE TABLE docs (id int PRIMARY KEY, org int NOT NULL, owner_id int REFERENCES users,
                   is_public bool DEFAULT false, body text, template_id int REFERENCES templates,
                   slug text, UNIQUE (org, slug), UNIQUE (org, id));
CREATE TABLE comments (id int PRIMARY KEY, doc_id int NOT NULL REFERENCES docs, body text);
CREATE TABLE drafts (id int PRIMARY KEY, doc_id int NOT NULL REFERENCES docs, state text, body text);
CREATE TABLE replies (comment_id int NOT NULL REFERENCES comments, is_spam bool, body text);
CREATE TABLE pins (org int NOT NULL, doc_id int, FOREIGN KEY (org, doc_id) REFERENCES docs (org, id));

-- In other tenants' rows, `meta` is no JSON.
CREATE TABLE files (id int PRIMARY KEY, org int NOT NULL, meta text, name text);
CREATE TABLE versions (id int PRIMARY KEY, file_id int NOT NULL REFERENCES files, note text);

CREATE TABLE events (id int, org int NOT NULL, actor_id int, what text) PARTITION BY RANGE (id);
CREATE TABLE events_early (what text, actor_id int, org int NOT NULL, id int);
ALTER TABLE events ATTACH PARTITION events_early FOR VALUES FROM (0) TO (100);
CREATE TABLE events_late PARTITION OF events DEFAULT;

CREATE TABLE articles (id int PRIMARY KEY, is_published bool, title text);
CREATE TABLE accounts (id int PRIMARY KEY, org int NOT NULL, name text);
CREATE TABLE invoices (id serial PRIMARY KEY, org int NOT NULL, total int,
                       account_id int REFERENCES accounts ON DELETE CASCADE);
CREATE TABLE counters (id int PRIMARY KEY, org int NOT NULL, n int);

-- Several keys at once.
CREATE TABLE teams (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, org int NOT NULL, name text,
                    ends_at timestamptz DEFAULT '2999-01-01 00:00+00');
CREATE TABLE agents (id int PRIMARY KEY, is_bot bool, name text) PARTITION BY RANGE (id);
CREATE TABLE agents_early PARTITION OF agents FOR VALUES FROM (0) TO (100);
CREATE TABLE shifts (id int PRIMARY KEY, team_id int NOT NULL, agent_id int REFERENCES agents,
                     parent_id int REFERENCES shifts);
CREATE TABLE salaries (org int NOT NULL, amount int);

-- These two are not listed.
CREATE TABLE sessions (org int NOT NULL, token text);
CREATE TABLE roles (id int PRIMARY KEY, name text);
CREATE TABLE grants (id int PRIMARY KEY, org int NOT NULL, role_id int REFERENCES roles,
                     fallback_id int REFERENCES roles);

CREATE VIEW doc_owners AS
    SELECT d.id, d.body, u.name, t.body AS template
    FROM docs d LEFT JOIN users u ON u.id = d.owner_id LEFT JOIN templates t ON t.id = d.template_id;
CREATE VIEW file_levels AS SELECT id, (meta::jsonb ->> 'level')::int AS level FROM files;
CREATE VIEW unlisted_docs AS SELECT id FROM docs;
