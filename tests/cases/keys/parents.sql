# Which rows count as a parent of the tenant's.

-- same: a parent whose key WITH does not return
WITH p AS (INSERT INTO projects (id, name) VALUES (50, 'a') RETURNING name, id::text, 1)
  INSERT INTO tickets (project_id, title) SELECT id::int, name FROM p RETURNING *, (SELECT p FROM p)::text
-- same: the same under a column list
WITH p (a) AS MATERIALIZED (INSERT INTO projects AS x (name) VALUES ('a') RETURNING x.id + 0, name), t AS (INSERT INTO tickets (project_id) SELECT a FROM p)
  SELECT * FROM p
-- same: two keys into one WITH query
WITH p AS (INSERT INTO projects (id, code) VALUES (50, 'new') RETURNING name) INSERT INTO tickets (project_id, code) VALUES (50, 'new')
-- same: a parent that an earlier WITH query has updated
WITH p AS (UPDATE projects SET lines = 1 RETURNING lines) INSERT INTO tickets (project_id) SELECT lines FROM p RETURNING *
-- same: the same with a join, and returning nothing
WITH t AS (SELECT 1), p AS (UPDATE projects SET lines = 1 FROM folders f WHERE f.id = projects.id), i AS (INSERT INTO tickets (project_id) VALUES (1)) SELECT 1
-- same: a parent that a later WITH query updates
WITH t AS (INSERT INTO tickets (project_id) VALUES (1), (2)), p AS (UPDATE projects SET lines = 1) SELECT 1
-- same: a parent that the main statement updates
WITH t AS (INSERT INTO tickets (project_id) VALUES (1)) UPDATE projects SET lines = lines + 1 WHERE id = 1 RETURNING *
-- same: the same row by row
WITH t AS (INSERT INTO tickets (project_id) SELECT 1 FROM generate_series(1, 3) RETURNING project_id) UPDATE projects p SET name = 'x' WHERE EXISTS (SELECT FROM t WHERE project_id = p.id)
-- same: the same by an upsert
WITH t AS (UPDATE tickets SET project_id = 1) INSERT INTO projects (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET (name, lines) = ('x', DEFAULT)
-- same: the same by MERGE
WITH t AS (INSERT INTO tickets (project_id) VALUES (1)) MERGE INTO projects USING (SELECT 1) s (n) ON id = n WHEN MATCHED THEN UPDATE SET lines = 1
-- same: the same at a cursor
BEGIN
DECLARE c CURSOR FOR SELECT id FROM projects WHERE id = 1
FETCH c
WITH t AS (INSERT INTO tickets (project_id) VALUES (1)) UPDATE projects SET lines = 1 WHERE CURRENT OF c
COMMIT
-- same: the same in WITH RECURSIVE, in either order
WITH RECURSIVE t AS (INSERT INTO tickets (project_id) SELECT lines FROM p), p AS (UPDATE projects SET lines = 1 RETURNING lines) SELECT 1
WITH RECURSIVE p AS (UPDATE projects SET lines = 2 WHERE id IN (TABLE t)), t AS (INSERT INTO tickets (project_id) VALUES (1), (2) RETURNING project_id) SELECT 1
-- same: a parent that is deleted and inserted again
WITH d AS (DELETE FROM projects WHERE id = 1 RETURNING id), p AS (INSERT INTO projects (id) TABLE d RETURNING id) INSERT INTO tickets (project_id) TABLE p
-- same: a chain of upserts
WITH p AS (INSERT INTO projects (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET lines = 5 RETURNING id)
  INSERT INTO tickets (id, project_id) SELECT 1, id FROM p ON CONFLICT (id) DO UPDATE SET title = 'x' RETURNING *
-- refused: an heir's row taken for a parent
WITH a AS (UPDATE assets SET name = 'x' RETURNING id) INSERT INTO loans (asset_id) SELECT id FROM a
-- same: a parent that is updated along with its heirs
WITH a AS (UPDATE assets SET name = 'x' RETURNING id) INSERT INTO loans (asset_id) SELECT min(id) FROM a
-- refused: no parent at all, beside an heir's row
WITH a AS (UPDATE assets SET name = 'x') INSERT INTO loans (asset_id) VALUES (1), (NULL)
-- refused: a key of another partition, to which the row could move
INSERT INTO early_visits (org_id, day, folder_id) VALUES (7, 1, 3)
-- refused: half of a key that only an heir has
UPDATE assets SET room = 3 WHERE id = 3
-- same: that half, leaving the heirs alone
UPDATE ONLY assets SET room = 3
INSERT INTO assets (id, room) VALUES (5, 3)

-- same: a tree in one statement, beside a trigger on UPDATE
INSERT INTO folders (id, parent_id) VALUES (10, 11), (11, 1), (12, 12)
-- same: a tree in one upsert
INSERT INTO folders (id, parent_id) VALUES (2, 11), (10, 2), (11, NULL) ON CONFLICT (id) DO UPDATE SET parent_id = excluded.parent_id RETURNING *
INSERT INTO folders (id, parent_id) SELECT * FROM unnest($1::int[], $2::int[]) ON CONFLICT (id) DO UPDATE SET name = NULL \bind {20,21} {21,1}
-- refused: the same with another tenant's row in it
INSERT INTO folders (id, parent_id) VALUES (10, 3), (3, NULL) ON CONFLICT (id) DO UPDATE SET name = NULL WHERE false
-- refused: the same behind a conflict on another key
INSERT INTO folders (id, parent_id, name) VALUES (10, 3, 'a'), (3, NULL, 'one') ON CONFLICT (name) DO UPDATE SET parent_id = NULL
-- refused: a parent that a partition's trigger drops
INSERT INTO nodes (id, parent_id, name) VALUES (20, 3, 'a'), (3, NULL, 'skip')
-- refused: the same from COPY
COPY nodes (id, parent_id, name) FROM STDIN \data
  20	3	a
  3	\N	skip
-- same: a tree rearranged in one UPDATE
UPDATE folders SET parent_id = CASE id WHEN 1 THEN 2 WHEN 2 THEN 1 END

-- same: a trigger that changes the parent of several rows
INSERT INTO lines (project_id) VALUES (1), (1) RETURNING *
INSERT INTO lines (project_id) SELECT 1 FROM generate_series(1, 3) RETURNING *
COPY lines (project_id) FROM STDIN \data
  2
  2
-- refused: another tenant's parent among such rows
INSERT INTO lines (project_id) SELECT generate_series(1, 3)
-- refused: a deferred key that owns its row, before its parent
BEGIN
INSERT INTO tickets (project_id) VALUES (50)
-- same: a key that is written back while its parent is gone
BEGIN
UPDATE tickets SET folder_id = NULL
DELETE FROM folders WHERE id = 1
UPDATE folders SET parent_id = $1, name = 'x' WHERE id = 2 \bind 1
ROLLBACK

-- refused: another tenant's key claimed for a row, while a trigger reads the parent
INSERT INTO pages (id, parent_id) VALUES (1, 3), (3, NULL) ON CONFLICT (id) DO UPDATE SET parent_id = excluded.parent_id RETURNING path::int
-- refused: the same from a query
INSERT INTO pages (id, parent_id) SELECT * FROM (VALUES (1, 3), (3, NULL)) v ON CONFLICT (id) DO UPDATE SET parent_id = excluded.parent_id RETURNING path::int
-- same: a tree with a computed parent
INSERT INTO folders (id, parent_id) VALUES (10, (SELECT 11)), (11, (SELECT 1))
-- same: reading a parent's WITH query that returns nothing
WITH p AS (INSERT INTO projects (id) VALUES (50)) INSERT INTO tickets (project_id) SELECT 50 FROM p

-- same: children ahead of the parent that the main statement inserts
WITH t AS (INSERT INTO tickets (project_id, code) VALUES (50, 'new'), (1, NULL), (51, NULL) RETURNING *) INSERT INTO projects (id, code) VALUES (50, 'new'), (51, NULL) RETURNING id, (SELECT count(*) FROM t)
WITH t AS (INSERT INTO tickets (project_id) SELECT $1 FROM generate_series(1, 3)) INSERT INTO projects (id) VALUES ($1) \bind 52
-- same: children ahead of a later WITH query's parent
WITH t AS (UPDATE tickets SET folder_id = 50), l AS (INSERT INTO loans (asset_id) VALUES ((SELECT 50))), f AS (INSERT INTO folders (id) VALUES (50) ON CONFLICT (id) DO UPDATE SET name = NULL), a AS (INSERT INTO assets (id) VALUES (50)) SELECT 1
-- refused: another tenant's parent ahead of an insert
WITH t AS (INSERT INTO tickets (project_id) VALUES (3)) INSERT INTO projects (id) VALUES (50)
-- refused: the same ahead of an insert that skips it
WITH t AS (INSERT INTO tickets (project_id) VALUES (3) RETURNING 1) INSERT INTO projects (id) VALUES (3) ON CONFLICT DO NOTHING
-- refused: the same ahead of an insert whose trigger drops it
WITH n AS (UPDATE nodes SET parent_id = 3) INSERT INTO nodes (id, name) VALUES (3, 'skip')

-- same: a row that is skipped needs no parent
INSERT INTO tickets (id, project_id, folder_id, code) VALUES (1, 50, NULL, NULL), (2, 1, 3, NULL), (1, 3, NULL, 'no'), (5, 1, 1, 'one') ON CONFLICT DO NOTHING RETURNING id
INSERT INTO folders (id, parent_id, name) SELECT 5, 3, 'one' ON CONFLICT (name) DO NOTHING
-- same: a row that is not skipped still needs one
INSERT INTO tickets (id, project_id, folder_id) VALUES (1, 1, 3), (5, 1, 3) ON CONFLICT (id) DO NOTHING
-- same: a skipped row still meets its constraints
INSERT INTO tickets (id, project_id) VALUES (1, NULL) ON CONFLICT (id) DO NOTHING
