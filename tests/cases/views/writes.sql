# Writes through simple views.

-- same: insert by position, with renamed columns
INSERT INTO adults VALUES ('Di', 5, 20), ('Ed', 6, 2) RETURNING *, months + 1, adults, no::text, (SELECT who)
-- same: insert from a query, and with parameters
INSERT INTO adults AS a (years, tags[1:2]) SELECT years + 1, ARRAY['a', who] FROM adults ORDER BY 1 RETURNING a.*
INSERT INTO adults (who, years) VALUES ($1, $2) RETURNING months \bind Di 20
-- same: update and delete find only the view's rows
UPDATE adults SET who = who || months, (years, tags) = (SELECT years + 1, ARRAY[who]) RETURNING adults.*
DELETE FROM ONLY public.adults WHERE public.adults.months > 500 OR no = 2 RETURNING to_json(adults.*), ROW(adults.*)
DELETE FROM cats RETURNING *
-- same: nested views
UPDATE named SET who = upper(who) RETURNING *
DELETE FROM named n WHERE n.years > 50
-- same: a column that the view leaves out takes over no name
UPDATE adults SET who = note FROM pets WHERE person_id = no AND id = 1 RETURNING *
UPDATE adults SET who = note FROM pets JOIN kinds USING (kind) WHERE person_id = no RETURNING *, id
-- same: a subquery's names hide the view's
UPDATE adults SET years = (SELECT count(*) + years FROM pets adults WHERE adults.person_id = no) RETURNING *
-- same: a column that the view leaves out does not exist
DELETE FROM adults WHERE note = '12'
DELETE FROM adults WHERE ctid IS NOT NULL
-- same: an ambiguous name
UPDATE adults SET years = 1 FROM young WHERE who = 'Ana'
-- same: an error points into the client's text
UPDATE named SET years = years + 'x' WHERE who = 'Ana'
-- same: upserts
INSERT INTO adults (no, years) VALUES (1, 20), (2, 21), (9, 22) ON CONFLICT (no) DO UPDATE SET years = excluded.months + adults.years WHERE adults.who <> '' RETURNING *
INSERT INTO adults (no) VALUES (1), (10) ON CONFLICT (again) DO NOTHING
-- same: the view's defaults come before the table's
INSERT INTO guests (age) VALUES (1), (2) RETURNING *
INSERT INTO guests VALUES (DEFAULT, DEFAULT, DEFAULT), (50, 'x', 3) RETURNING *
INSERT INTO guests (age) SELECT '4' RETURNING *
INSERT INTO guests DEFAULT VALUES RETURNING *
INSERT INTO adults DEFAULT VALUES RETURNING *
UPDATE guests SET name = DEFAULT WHERE a = 1 RETURNING *
UPDATE adults SET who = DEFAULT RETURNING *
-- same: writes in WITH
WITH p AS (INSERT INTO checked (age) VALUES (20) RETURNING id), u AS (UPDATE young SET years = 36) INSERT INTO cats SELECT 9, id FROM p RETURNING *
-- same: a barrier keeps the other rows from a condition that would fail on them
UPDATE numbers SET note = '1' WHERE id > 0 AND note::int = 12 RETURNING *

-- same: a check option returns no rows of its own
INSERT INTO checked (age) VALUES (20), (21)
UPDATE checked SET age = age + $1 \bind 1
PREPARE q (int) AS INSERT INTO young (years) VALUES ($1)
EXECUTE q (20)
EXECUTE q (50)
-- same: a check option beside RETURNING
UPDATE checked SET age = 20 RETURNING name, id
UPDATE checked SET age = 21 RETURNING age + 1 next
UPDATE checked SET age = 22 FROM pets WHERE person_id = checked.id RETURNING pets.*
UPDATE young SET years = 23 RETURNING *
UPDATE checked SET age = NULL RETURNING 1
-- same: LOCAL leaves the view below unchecked, and CASCADED does not
INSERT INTO young_local (no, years) VALUES (20, 5)
INSERT INTO young_local (no, years) VALUES (21, 50)
INSERT INTO young (no, years) VALUES (22, 5)
INSERT INTO named VALUES (23, '', 20)
INSERT INTO named VALUES (24, 'x', 5)
WITH w AS (UPDATE young SET years = 5) SELECT 1
INSERT INTO young (no, years) VALUES (1, 20) ON CONFLICT (no) DO UPDATE SET years = 99
-- same: a check option sees what a trigger has made of the row
INSERT INTO checked (age, note) VALUES (1, 'grow')
-- same: a check option's subquery reads only the tenant's rows
UPDATE owners SET name = 'x'
INSERT INTO owners VALUES (50, 'x')

-- same: views that take no writes
DELETE FROM ages
UPDATE over_ages SET age = 1
UPDATE shouts SET upper = ''
COPY adults (no) FROM STDIN
-- same: columns that take no writes
UPDATE adults SET months = 1
INSERT INTO adults VALUES ('x', 50, 20, 240)
INSERT INTO adults (no, again) VALUES (50, 50)
-- same: a view with only computed columns still deletes
DELETE FROM shouts WHERE upper IN ('CY', 'CANARY')
-- same: a rule for another event is not in the way
UPDATE over_ruled SET name = 'x'

-- refused: another tenant's value
UPDATE everyone SET org_id = 3
-- refused: another tenant's parent
INSERT INTO cats VALUES (9, 3)
-- refused: another tenant's key in an upsert
INSERT INTO adults (no) VALUES (3) ON CONFLICT (no) DO UPDATE SET who = 'x'
-- refused: a shared table behind a view
DELETE FROM all_kinds
-- refused: a rule behind a view
DELETE FROM over_ruled
-- refused: an INSTEAD OF trigger
INSERT INTO ruled VALUES (50, 'x')

-- same: a view of a table with conditions
UPDATE titles SET title = upper(title) WHERE id < 4 RETURNING *
INSERT INTO titles VALUES (5, 'open', 'new')
INSERT INTO titles VALUES (6, 'open', '')
-- hides common: a shared row behind a view
UPDATE titles SET state = 'shut' RETURNING title
-- refused: a row that would leave the policy's condition behind a view
UPDATE titles SET state = 'sealed' WHERE id = 1
-- refused: a write that the policy forbids behind a view
DELETE FROM titles
