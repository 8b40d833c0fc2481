-- same: rows that stay visible
INSERT INTO docs VALUES (8, 7, 1, false, 'new', 1) RETURNING *
INSERT INTO docs (id, is_public) VALUES (9, true), (10, true) RETURNING *
INSERT INTO docs (id, owner_id) SELECT 10 + g, 1 FROM generate_series(1, 3) g
UPDATE docs SET body = 'changed' RETURNING id
UPDATE docs SET owner_id = 2 WHERE id = 2
UPDATE docs SET (owner_id, is_public) = (2, true) WHERE id = 1
UPDATE docs SET is_public = NOT is_public WHERE id = 6
DELETE FROM docs WHERE id BETWEEN 3 AND 6 RETURNING id

-- same: rows under a condition that can fail
INSERT INTO files VALUES (8, 7, '{"level": 2}', 'new') RETURNING *
UPDATE files SET meta = '{"level": 2}' RETURNING id
UPDATE files SET name = 'renamed' WHERE id BETWEEN 2 AND 4
INSERT INTO versions VALUES (8, 1, 'two')
DELETE FROM versions RETURNING id
DELETE FROM files WHERE id < 8 RETURNING id

-- same: rows of a partitioned table
INSERT INTO events VALUES (5, 7, 1, 'a'), (105, 7, 1, 'b')
INSERT INTO events_early (id, actor_id) VALUES (6, 1)
UPDATE events SET id = id + 200 RETURNING *
DELETE FROM events_late WHERE id < 300

-- same: rows under two conditions
INSERT INTO drafts VALUES (8, 2, 'open', 'new')
UPDATE drafts SET state = 'done', doc_id = 6 RETURNING id
DELETE FROM drafts USING docs WHERE docs.id = doc_id RETURNING drafts.id

-- same: upserts
INSERT INTO docs VALUES (1, 7, 1, true, 'x') ON CONFLICT (id) DO UPDATE SET is_public = excluded.is_public RETURNING *
INSERT INTO docs (id, owner_id, slug) VALUES (8, 1, 'a') ON CONFLICT (org, slug) DO UPDATE SET body = 'y' RETURNING id
INSERT INTO docs (id, owner_id, slug) VALUES (8, 1, 'a'), (9, 1, 'z') ON CONFLICT DO NOTHING RETURNING id
INSERT INTO templates VALUES (2, 7, 'x') ON CONFLICT (id) DO UPDATE SET body = excluded.body RETURNING *
INSERT INTO files VALUES (1, 7, '{"level": 2}') ON CONFLICT (id) DO UPDATE SET meta = excluded.meta
INSERT INTO drafts VALUES (1, 1, 'done') ON CONFLICT (id) DO UPDATE SET state = excluded.state
INSERT INTO members VALUES (7, 2, 'admin') ON CONFLICT (org, user_id) DO UPDATE SET role = excluded.role
INSERT INTO projects VALUES (1, 7, 'x'), (8, 7, 'y') ON CONFLICT (id) DO UPDATE SET name = excluded.name
INSERT INTO comments VALUES (1, 1, 'x') ON CONFLICT DO NOTHING

-- same: MERGE
MERGE INTO docs d USING (VALUES (1), (2), (8)) s (id) ON d.id = s.id
  WHEN MATCHED THEN UPDATE SET is_public = true WHEN NOT MATCHED THEN INSERT (id, owner_id) VALUES (s.id, 1)
MERGE INTO docs d USING generate_series(3, 6) g ON d.id = g WHEN MATCHED THEN DELETE
MERGE INTO files f USING generate_series(1, 4) g ON f.id = g WHEN MATCHED THEN UPDATE SET name = 'x'
MERGE INTO drafts r USING docs d ON r.doc_id = d.id WHEN MATCHED THEN UPDATE SET body = d.body
MERGE INTO templates t USING (VALUES (2), (8)) s (id) ON t.id = s.id
  WHEN MATCHED THEN UPDATE SET body = 'x' WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)
MERGE INTO counters c USING users u ON c.id = u.id WHEN MATCHED THEN UPDATE SET n = length(u.name)
MERGE INTO comments c USING (SELECT 8 AS id) s ON c.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (8, 2)

-- same: COPY
COPY docs (id, owner_id, template_id) FROM STDIN \data
  8	1	1
COPY hits FROM STDIN \data
  1	5	/a
COPY projects (id, name) FROM STDIN \data
  8	copied
COPY templates (id, body) FROM STDIN \data
  8	copied
COPY comments FROM STDIN \data
  8	1	copied

-- same: a cursor
BEGIN
DECLARE c CURSOR FOR SELECT id FROM docs WHERE id = 1 FOR UPDATE
FETCH c
UPDATE docs SET is_public = true WHERE CURRENT OF c RETURNING *
DECLARE d CURSOR FOR SELECT id FROM drafts FOR UPDATE
FETCH d
DELETE FROM drafts WHERE CURRENT OF d RETURNING *
COMMIT

-- same: a parent and its children in one statement
WITH d AS (INSERT INTO docs (id, owner_id) VALUES (8, 1) RETURNING id) INSERT INTO comments SELECT 8, id FROM d
WITH p AS (INSERT INTO projects (name) VALUES ('new') RETURNING id) INSERT INTO hits SELECT id, 1 FROM p
WITH t AS (INSERT INTO templates (id) VALUES (8) RETURNING id) INSERT INTO fields SELECT 8, id FROM t

-- refused: a new row that is not visible
INSERT INTO docs VALUES (8, 7, 2, false)

-- refused: nor by its defaults
INSERT INTO docs (id) VALUES (8)

-- refused: nor as one of many
INSERT INTO docs (id, owner_id) SELECT 10 + g, g FROM generate_series(1, 2) g

-- refused: nor by COPY
COPY docs (id, owner_id) FROM STDIN \data
  8	2

-- refused: nor by MERGE
MERGE INTO docs USING (SELECT 1) s ON false WHEN NOT MATCHED THEN INSERT (id, owner_id) VALUES (8, 2)

-- refused: nor in a partition
INSERT INTO events_early (id, org, actor_id) VALUES (8, 7, 2)

-- refused: nor under a condition that can fail
INSERT INTO files VALUES (8, 7, '{"level": 3}')

-- refused: an update that hides a row
UPDATE docs SET owner_id = 2 WHERE id = 1

-- refused: one that does so with NULL
UPDATE docs SET is_public = NULL WHERE id = 2

-- refused: one that does so with DEFAULT
UPDATE docs SET is_public = DEFAULT WHERE id = 2

-- refused: one that does so from a subquery
UPDATE docs SET (body, owner_id) = (SELECT 'x', 2) WHERE id = 1

-- refused: an upsert that hides a row
INSERT INTO docs VALUES (1, 7, 1) ON CONFLICT (id) DO UPDATE SET owner_id = 2

-- refused: a MERGE that hides a row
MERGE INTO drafts USING (SELECT 1) s ON id = 1 WHEN MATCHED THEN UPDATE SET state = 'binned'

-- refused: an upsert onto a hidden row of the tenant
INSERT INTO docs VALUES (3, 7, 1, true) ON CONFLICT (id) DO UPDATE SET is_public = true

-- refused: one by a key with the tenant column
INSERT INTO docs (id, org, owner_id, slug) VALUES (8, 7, 1, 'c') ON CONFLICT (org, slug) DO UPDATE SET body = 'x' RETURNING *

-- refused: one onto a hidden child
INSERT INTO drafts VALUES (2, 1, 'open') ON CONFLICT (id) DO UPDATE SET state = 'open' RETURNING body

-- refused: one onto a row on which the condition fails
INSERT INTO files VALUES (3, 7, '{"level": 1}') ON CONFLICT (id) DO UPDATE SET name = 'x'

-- refused: DO NOTHING on a hidden row's key
INSERT INTO docs (id, org, owner_id, slug) VALUES (8, 7, 1, 'c') ON CONFLICT DO NOTHING

-- same: keys to hidden rows fail as missing ones do
INSERT INTO comments VALUES (8, 3, 'x')
INSERT INTO versions VALUES (8, 2, 'x')
INSERT INTO versions VALUES (8, 3, 'x')
INSERT INTO pins VALUES (7, 3)
UPDATE pins SET doc_id = 5
UPDATE drafts SET doc_id = 3
UPDATE docs SET template_id = 3
INSERT INTO members VALUES (7, 3)
UPDATE members SET user_id = 5 WHERE user_id = 2
INSERT INTO docs VALUES (8, 7, 3, true)
TABLE users

-- same: keys to visible and shared rows
INSERT INTO members VALUES (7, 4)
INSERT INTO pins VALUES (7, 2)
UPDATE docs SET template_id = 1
INSERT INTO reviews VALUES (3, 2, 'x'), (1, NULL, 'y')
UPDATE reviews SET reviewer_id = 1 WHERE reviewer_id IS NULL

-- refused: a referrer without a constraint cannot reach a user
INSERT INTO reviews VALUES (1, 3, 'x')

-- refused: nor by an update
UPDATE reviews SET reviewer_id = 5 WHERE project_id = 1

-- refused: a referenced row is not changed
UPDATE users SET name = 'x' WHERE id = 2

-- refused: nor is one added
INSERT INTO users VALUES (8, 'x')

-- refused: nor is a row that is owned through it
DELETE FROM avatars WHERE user_id = 1

-- refused: a narrowed shared table is not written
UPDATE articles SET title = 'x' WHERE id = 1

-- same: children without a constraint
INSERT INTO hits VALUES (1, 5, '/a'), (3, 500, '/b')
INSERT INTO hits_early (project_id, day) VALUES (3, 6)
UPDATE hits SET project_id = 3, day = 150 WHERE path = '/' RETURNING *
DELETE FROM hits WHERE day > 100 RETURNING path

-- refused: a child of another tenant's parent
INSERT INTO hits VALUES (2, 1, 'x')

-- refused: a child of no parent
INSERT INTO hits_late VALUES (6, 500, 'x')

-- refused: a child that leaves its parent
UPDATE hits SET project_id = NULL WHERE project_id = 1

-- same: parents with free keys
INSERT INTO projects (name) VALUES ('drawn') RETURNING id
INSERT INTO projects VALUES (8, 7, 'chosen'), (DEFAULT, 7, 'drawn')
INSERT INTO projects (name) SELECT 'number ' || g FROM generate_series(1, 2) g
UPDATE projects SET id = 9 WHERE id = 3
UPDATE projects SET id = id, name = 'x'
INSERT INTO projects VALUES (1, 7, 'twice')
BEGIN ISOLATION LEVEL REPEATABLE READ
INSERT INTO projects (name) VALUES ('in a snapshot')
COMMIT

-- refused: a new parent that would adopt orphans
INSERT INTO projects VALUES (5, 7, 'x')

-- refused: those of the second table
INSERT INTO projects SELECT 6, 7, 'x'

-- refused: a parent that takes the orphans' key
UPDATE projects SET id = 5 WHERE id = 3

-- refused: one that takes it in an upsert
INSERT INTO projects VALUES (3, 7, 'x') ON CONFLICT (id) DO UPDATE SET id = 5

-- refused: one that takes it by COPY
COPY projects FROM STDIN \data
  5	7	x

-- same: own rows beside shared ones
INSERT INTO templates (id, body) VALUES (8, 'new') RETURNING *
UPDATE templates SET body = 'x' WHERE id > 1 RETURNING id
DELETE FROM templates WHERE id > 2 RETURNING id
INSERT INTO themes (id, name) VALUES (9, 'new')
UPDATE themes SET is_global = NULL WHERE id IN (2, 3, 7) RETURNING id
INSERT INTO fields VALUES (8, 2, 'new')

-- shows everyone: a shared row is not changed
UPDATE templates SET body = 'x'
MERGE INTO templates USING (SELECT 1) s ON id = 1 WHEN MATCHED THEN UPDATE SET body = 'x'
SELECT body FROM templates WHERE id = 1

-- shows common: nor is its child
UPDATE fields SET label = 'x'
DELETE FROM fields
SELECT label FROM fields

-- shows given: nor is one of the tenant's own that is shared
DELETE FROM themes
SELECT name FROM themes

-- shows antique: nor is one in an heir
UPDATE old_themes SET name = 'x'
SELECT name FROM themes

-- refused: an upsert onto a shared row
INSERT INTO templates VALUES (1, 7, 'x') ON CONFLICT (id) DO UPDATE SET body = 'x'

-- refused: one onto a shared row's child
INSERT INTO fields VALUES (1, 2, 'x') ON CONFLICT (id) DO UPDATE SET label = 'x'

-- refused: a new shared row
INSERT INTO templates VALUES (8, NULL, 'x')

-- refused: a row that becomes shared
UPDATE themes SET is_global = true WHERE id = 2

-- refused: a new shared row in an heir
INSERT INTO old_themes VALUES (9, 7, true)

-- refused: a new child of a shared row
INSERT INTO fields VALUES (8, 1, 'x')

-- refused: a child that moves to a shared row
UPDATE fields SET template_id = 1 WHERE id = 2

-- refused: a cursor on a shared row
BEGIN
DECLARE c CURSOR FOR SELECT id FROM templates WHERE id = 1
FETCH c
UPDATE templates SET body = 'x' WHERE CURRENT OF c
COMMIT

-- same: the kinds of write that a table takes
INSERT INTO comments VALUES (8, 2, 'x') RETURNING *
UPDATE counters SET n = n + 1 RETURNING *

-- refused: an UPDATE where only INSERT is allowed
UPDATE comments SET body = 'x' WHERE id = 1

-- refused: one in an upsert
INSERT INTO comments VALUES (1, 1, 'x') ON CONFLICT (id) DO UPDATE SET body = 'x'

-- refused: a DELETE in a MERGE
MERGE INTO counters USING (SELECT 1) s ON id = 1 WHEN MATCHED THEN DELETE

-- refused: an INSERT by COPY
COPY counters FROM STDIN \data
  8	7	0

-- refused: a write to a read-only table, inside WITH
WITH gone AS (DELETE FROM invoices WHERE id = 1) SELECT 1

-- refused: a cascade into it
DELETE FROM accounts WHERE id = 1

-- refused: its sequence
SELECT nextval('invoices_id_seq')

-- same: a key into a table that is not listed stays, or goes
UPDATE grants SET role_id = role_id
INSERT INTO grants (id) VALUES (8)
UPDATE grants SET role_id = NULL

-- same: an accepted one is aimed
UPDATE grants SET fallback_id = 2 RETURNING *

-- refused: any other is not
UPDATE grants SET role_id = 2 WHERE id = 1

-- same: a skipped row needs no visible parent
INSERT INTO comments VALUES (1, 3, 'x'), (1, 4, 'y'), (9, 1, 'z') ON CONFLICT DO NOTHING
INSERT INTO docs (id, owner_id, template_id) VALUES (1, 1, 3) ON CONFLICT (id) DO NOTHING
-- same: a child ahead of a parent that has conditions
WITH c AS (INSERT INTO comments VALUES (9, 9, 'x')) INSERT INTO docs (id, owner_id) VALUES (9, 1)
-- refused: a child ahead of a parent that would not be visible
WITH c AS (INSERT INTO comments VALUES (9, 9, 'x')) INSERT INTO docs (id, owner_id) VALUES (9, 2)
