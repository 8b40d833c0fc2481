-- same: reads
TABLE teams
TABLE shifts
TABLE agents
TABLE salaries
SELECT * FROM agents a LEFT JOIN shifts s ON s.agent_id = a.id LEFT JOIN teams t ON t.id = s.team_id
SELECT 1 FROM agents WHERE id IN (2, 4) AND name::int = 1

-- same: an identity that a condition reads and children point to
INSERT INTO teams (name) VALUES ('blue'), ('green') RETURNING *
INSERT INTO teams (name) SELECT 'number ' || g FROM generate_series(1, 2) g
INSERT INTO teams DEFAULT VALUES
INSERT INTO teams (id, name) VALUES (60, 'chosen')
INSERT INTO teams (id, name) OVERRIDING SYSTEM VALUE VALUES (60, 'chosen')
UPDATE teams SET ends_at = ends_at + interval '1 day', name = 'x'

-- refused: an identity that orphans hold
INSERT INTO teams (id, org) OVERRIDING SYSTEM VALUE VALUES (50, 7)

-- same: a condition that reads only a claim
INSERT INTO salaries (amount) VALUES (3), (4)
UPDATE salaries SET amount = amount + 1, org = 7
DELETE FROM salaries WHERE amount > 4 RETURNING *

-- same: keys to shared, hidden and new rows
INSERT INTO shifts VALUES (8, 1, 3, 1), (9, 1, 1, 8)
INSERT INTO shifts VALUES (10, 1, 2)
INSERT INTO shifts VALUES (10, 1, 4)
UPDATE shifts SET parent_id = 2

-- same: several deciding values from subqueries
UPDATE docs SET (owner_id, is_public) = (SELECT min(id), false FROM users) WHERE id = 2
INSERT INTO docs (id, owner_id, is_public) VALUES (8, (SELECT min(id) FROM users), false)
UPDATE docs SET owner_id = (SELECT max(id) FROM users) WHERE is_public
INSERT INTO docs (id, owner_id) VALUES (10, 1 + floor(random())::int)
UPDATE docs SET owner_id = u.id, is_public = u.id > 0 FROM users u WHERE u.name = 'Bo'
INSERT INTO docs (id, owner_id, is_public) VALUES ($1, $2, $3) \bind 9 1 false

-- refused: a child that DO NOTHING would store under a hidden parent
INSERT INTO drafts VALUES (1, 1, 'open'), (8, 3, 'open') ON CONFLICT DO NOTHING

-- refused: a hidden row that DO NOTHING would store
INSERT INTO drafts VALUES (1, 1, 'open'), (8, 1, 'binned') ON CONFLICT DO NOTHING

-- refused: orphans that DO NOTHING would adopt
INSERT INTO projects VALUES (1, 7), (5, 7) ON CONFLICT DO NOTHING

-- refused: a child ahead of a parent that would adopt orphans
WITH h AS (INSERT INTO hits VALUES (5, 1)) INSERT INTO projects VALUES (5, 7)
