-- The database of the tutorial: a help desk that two organizations share.

CREATE TABLE organizations (
    id integer PRIMARY KEY,
    name text NOT NULL
);

CREATE TABLE users (
    id integer PRIMARY KEY,
    handle text NOT NULL,
    email text NOT NULL,
    password_hash text NOT NULL
);

CREATE TABLE memberships (
    organization_id integer NOT NULL REFERENCES organizations,
    user_id integer NOT NULL REFERENCES users,
    PRIMARY KEY (organization_id, user_id)
);
CREATE INDEX ON memberships (user_id);

CREATE TABLE priorities (
    name text PRIMARY KEY,
    hours_to_answer integer NOT NULL
);

CREATE TABLE tickets (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    organization_id integer NOT NULL REFERENCES organizations,
    author_id integer NOT NULL REFERENCES users,
    priority text NOT NULL REFERENCES priorities,
    subject text NOT NULL,
    is_open boolean NOT NULL DEFAULT true
);
CREATE INDEX ON tickets (organization_id);
COMMENT ON TABLE tickets IS 'A request for help';

CREATE TABLE comments (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    ticket_id uuid NOT NULL REFERENCES tickets,
    body text NOT NULL
);
CREATE INDEX ON comments (ticket_id);

CREATE TABLE schema_migrations (version text PRIMARY KEY);

INSERT INTO organizations VALUES (1, 'Acme'), (2, 'Globex');
INSERT INTO users VALUES
    (1, 'acme-billing', 'billing@acme.example', 'not-a-real-hash-1'),
    (2, 'acme-ops', 'ops@acme.example', 'not-a-real-hash-2'),
    (3, 'globex-legal', 'legal@globex.example', 'not-a-real-hash-3');
INSERT INTO memberships VALUES (1, 1), (1, 2), (2, 3);
INSERT INTO priorities VALUES ('urgent', 1), ('normal', 24);
INSERT INTO tickets (organization_id, author_id, priority, subject, is_open) VALUES
    (1, 1, 'normal', 'The invoice shows the wrong address', true),
    (1, 2, 'urgent', 'The export times out', true),
    (1, 2, 'normal', 'Please add a second admin', false),
    (2, 3, 'urgent', 'Delete the merger documents', true);
INSERT INTO comments (ticket_id, body) SELECT id, 'We are looking into it.' FROM tickets;
INSERT INTO schema_migrations VALUES ('1');
