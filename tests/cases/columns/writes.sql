-- same: positions skip a hidden column
INSERT INTO users VALUES (8, 7, 'Di') RETURNING *
INSERT INTO users SELECT 9, 7, 'Ed' RETURNING users::text
INSERT INTO users VALUES (10, 7, 'Flo', DEFAULT, '[]')
INSERT INTO hooks VALUES (8, 1, '/b') RETURNING *
INSERT INTO logs VALUES (7, 2, 'down') RETURNING *
INSERT INTO logs VALUES (7, 2, 'down', 'surplus')
COPY logs FROM STDIN \data
  7	3	copied

-- same: a hidden tenant column
INSERT INTO notes VALUES (8, 'more', 1) RETURNING *
UPDATE notes SET parent = 8 WHERE id = 1 RETURNING *
INSERT INTO notes VALUES (8, 'again') ON CONFLICT (id) DO UPDATE SET body = excluded.body
INSERT INTO notes VALUES (8, 'again') ON CONFLICT DO NOTHING
INSERT INTO notes (org, id) VALUES (7, 9)
DELETE FROM notes RETURNING to_json(notes)

-- same: a hidden key
UPDATE votes SET score = score + 1 RETURNING *
DELETE FROM votes RETURNING *

-- same: a hidden column cannot be named
UPDATE users SET password = 'x'
UPDATE users SET name = password
UPDATE users u SET name = u.password
DELETE FROM users WHERE password > 'C'
DELETE FROM users WHERE id = 4 RETURNING password
INSERT INTO users (id, name, password) VALUES (8, 'Di', 'x')
INSERT INTO hooks VALUES (8, 1) ON CONFLICT (token) DO NOTHING
INSERT INTO hooks VALUES (8, 1) ON CONFLICT ON CONSTRAINT hooks_token_key DO NOTHING
INSERT INTO users VALUES (1, 7, 'x') ON CONFLICT (id) DO UPDATE SET name = excluded.password
COPY users (id, password) FROM STDIN

-- same: its name is free
UPDATE users SET name = password FROM (SELECT 'other' AS password) k WHERE id = 1 RETURNING *

-- same: a write reads the mask
UPDATE users SET name = email WHERE email = '***@a.test' RETURNING email, to_json(users), users.*
UPDATE posts SET title = u.email FROM users u WHERE u.id = user_id RETURNING *
UPDATE posts SET (user_id, title) = (SELECT 2, digits FROM cards) WHERE id = 2
UPDATE cards SET id = id RETURNING cards::text, *, cards.*::text, ROW(cards.*)::text
INSERT INTO posts (id, title) SELECT id + 10, email FROM users
INSERT INTO posts (id, user_id, title) VALUES (20, (SELECT min(id) FROM users WHERE email > ''), 'x')
DELETE FROM users WHERE email IS NULL RETURNING *
WITH gone AS (DELETE FROM hooks RETURNING *) SELECT * FROM gone

-- same: upserts
INSERT INTO users VALUES (1, 7, 'x') ON CONFLICT (id) DO UPDATE SET name = users.email
  WHERE users.email LIKE '*%' RETURNING *
INSERT INTO users VALUES (2, 7, 'x') ON CONFLICT (id) DO UPDATE SET settings = to_json(excluded)
INSERT INTO notes VALUES (1, 'x') ON CONFLICT (id) DO UPDATE SET body = excluded.body
  WHERE (notes.*) IS DISTINCT FROM (excluded.*) AND ROW(notes.*) IS DISTINCT FROM ROW(excluded.*)
INSERT INTO logs SELECT * FROM logs
INSERT INTO users VALUES (2, 7, 'x'), (8, 7, 'y') ON CONFLICT DO NOTHING RETURNING *
INSERT INTO hooks VALUES (1, 1, 'x'), (8, 1, 'y') ON CONFLICT DO NOTHING RETURNING *

-- same: through a view
UPDATE named SET name = address WHERE address LIKE '*%a.test' RETURNING *
INSERT INTO named (id, name) VALUES (8, 'Di') RETURNING *

-- refused: a masked column, through a view
UPDATE named SET address = 'x' WHERE id = 1

-- refused: a column that steers a mask
UPDATE cards SET label = 'x'

-- same: errors quote no stored row
UPDATE users SET name = ''
UPDATE users SET name = NULL
INSERT INTO users VALUES (1, 7, 'twice')
UPDATE logs SET day = 200
UPDATE logs_early SET day = 200

-- refused: UPDATE of a masked column
UPDATE users SET email = 'x' WHERE id = 1

-- refused: UPDATE of a masked column to its default
UPDATE cards SET (label, digits) = ('x', DEFAULT)

-- refused: INSERT of a masked column, which would test its unique index
INSERT INTO users VALUES (8, 7, 'Di', 'guess@a.test')

-- refused: COPY into a masked column
COPY cards FROM STDIN \data
  8	7	1	{}	x

-- refused: a column that a constraint compares with a hidden one
UPDATE pins SET guess = '1234'

-- same: the columns beside it
UPDATE pins SET note = 'gate' RETURNING *
INSERT INTO pins VALUES (7, '1234')

-- refused: DELETE of a row that a hidden key may point to
DELETE FROM posts WHERE id = 2

-- refused: a change of its key
UPDATE posts SET id = 8 WHERE id = 2

-- same: a write through a view reads the mask
UPDATE contacts SET name = email WHERE email LIKE '***@%' RETURNING *, contacts
DELETE FROM contacts WHERE email LIKE 'CAN%' RETURNING *
-- refused: a masked column written through a view
UPDATE contacts SET email = 'x'
-- refused: a write through a view of a hidden column
UPDATE logins SET name = 'x'
-- same: a skipped row beside hidden columns needs no parent
INSERT INTO hooks VALUES (1, 3, '/b') ON CONFLICT (id) DO NOTHING
