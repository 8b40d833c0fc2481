-- same: a tenant with a quote, a backslash and an accent
SELECT * FROM people
-- same: tables of one name in two schemas
SELECT public.people.id, crm.people.name FROM public.people, crm.people WHERE crm.people.id / 1 = 1 AND public.people.id / 1 < 3
-- same: the search path picks between them
SET search_path = crm, public
SELECT * FROM people
-- same: a composite parent, partitioned
SELECT * FROM boxes UNION ALL SELECT * FROM boxes_0
-- same: inheritance
SELECT body FROM notes UNION ALL SELECT body FROM ONLY notes UNION ALL SELECT body FROM long_notes
-- same: an allowed extension's operator
SELECT id FROM people WHERE email = 'ana@EXAMPLE.com' OR email LIKE 'BO%' OR email IN ('x', 'y')
-- runs: an allowed extension in a schema of its own
SELECT id FROM people WHERE email::text % 'ana@example.com' AND similarity(email::text, 'ana') > 0
-- refused: an extension that is not listed
SELECT attrs -> 'a' FROM people
-- same: a column of its type can still be read
SELECT attrs, attrs::text FROM people WHERE id = 1 AND email || 'x' = 'Ana@example.comx'
-- same: a listed function
SELECT with_vat(amount), public.with_vat(1) FROM people WHERE with_vat(amount) > 20
-- same: a listed function that the planner inlines
SELECT 1 FROM boxes b, if_one(b.label::int) WHERE b.id = 3
-- same: a recursive view
SELECT * FROM staff WHERE depth / 1 > 0
-- same: a view whose own expression fails on another tenant's row
SELECT * FROM priced WHERE ratio IS NOT NULL
-- refused: a view on a function that is not listed
SELECT * FROM peeking
-- refused: a materialized view with the tenant column
SELECT * FROM people_copy
-- refused: a denied table
SELECT * FROM secrets
-- refused: a domain whose constraint reads tables
SELECT 'z%'::no_secret
-- refused: the same as a call
SELECT no_secret('z%'::text)
-- refused: the same in a column definition list
SELECT * FROM json_to_record('{"a": "z%"}') AS r (a no_secret)
-- refused: the same as a parameter's type
PREPARE p (no_secret) AS SELECT $1
-- refused: the same as the bound of a range
SELECT secret_range('a', 'z%')
-- safe: the same inside a multirange
SELECT '{[a,z%]}'::secret_multirange
-- refused: a cast that reads tables
SELECT 'good'::mood::json
-- refused: the same inside a built-in
SELECT to_json(ARRAY['good'::mood])
-- refused: an overload of =
SELECT 'a'::text = 1
-- refused: the same through IN
SELECT 1 FROM notes WHERE body IN (1)
-- refused: the same through CASE
SELECT CASE body WHEN 1 THEN 1 END FROM notes
-- refused: the same through USING
SELECT 1 FROM (SELECT body AS id FROM notes) n JOIN people USING (id)
-- refused: the same through a subquery
SELECT 1 FROM notes WHERE body IN (SELECT id FROM people)
-- refused: the same on a value whose type is not known
SELECT coalesce(body, $1) = 1 FROM notes \bind x
-- refused: the same on a field under an alias
SELECT (p).id IN (1) FROM crm.people p (a, b, id)
-- same: ordinary comparisons beside that overload
SELECT body FROM notes WHERE body = 'own' OR lower(body) = $1 OR char_length(body) = 8 \bind x
-- same: numbers beside it, and columns that subqueries pass on
SELECT nullif(count(*), 0), CASE max(id) % 2 WHEN 0 THEN 'even' END FROM people WHERE id + 1 IN (2, 3)
SELECT body FROM (SELECT body FROM notes) a JOIN (SELECT body FROM notes) b USING (body) WHERE a.body IN ('own', 'b')
-- safe: an overload of a built-in
SELECT length(id), length(email::text) FROM people
-- hides CANARY: a type of a hidden schema
SELECT enum_range(NULL::hidden.kind)
-- same: a numeric beside a float
SELECT id FROM people WHERE id = 3 AND amount = 1::float8
-- same: the same in USING, on a table that is grouped by another column than its key
SELECT amount, count(*) FROM people JOIN (SELECT 10::float8 AS amount) f USING (amount) GROUP BY amount
-- same: or whose columns are written with their schema
SELECT public.people.id FROM people LEFT JOIN (SELECT 10::float8 AS amount) f USING (amount) WHERE public.people.id < 4
-- same: collations that conflict
SELECT id FROM boxes WHERE CASE WHEN id = 3 THEN code < current_user END
SELECT id FROM (SELECT id, lower(code) AS low FROM boxes) s WHERE CASE WHEN id = 3 THEN low > 'a'::name END
-- refused: the same by a parameter's type
PREPARE p (name) AS SELECT id FROM boxes WHERE id = 3 AND code < $1
-- same: a shared view
SELECT v, public.public_notes.body FROM public_notes v, public_notes WHERE v.body || '' > ''
-- shows '0': the rows that it leaves out
SELECT count(*) FROM public_notes WHERE body > 'C' AND body < 'D' AND date_part(body, timestamp '2020-01-01') IS NULL
-- same: a bigint beside an oid
SELECT id FROM people WHERE id = 3 AND big = 1::oid
-- shows '0': a parameter whose implicit cast fails only when it is reached
SET plan_cache_mode = force_generic_plan
PREPARE p (numeric) AS SELECT count(*) FROM boxes WHERE id = 3 AND weight = $1
EXECUTE p (1e400)
-- refused: a bigint beside a parameter declared as an oid
PREPARE p (oid) AS SELECT id FROM people WHERE id = 3 AND big = $1

-- same: a key that holds the tenant
INSERT INTO badges (person_id) VALUES (2)
INSERT INTO badges (person_id) VALUES (3)
-- same: a self-referencing key
INSERT INTO people (id, boss_id) VALUES (11, 12), (12, 12), (13, 1)
-- same: the same from a query
INSERT INTO people (id, boss_id) SELECT g, greatest(g - 1, 11) FROM generate_series(11, 15) g
-- same: the same from COPY
COPY people (id, boss_id) FROM STDIN \data
  11	12
  12	1
-- same: a self-referencing key updated along with its parent
UPDATE people SET boss_id = least(id, 1)
-- refused: a self-referencing key into another tenant
INSERT INTO people (id, boss_id) VALUES (11, 3)
-- refused: the same behind a row that is skipped
INSERT INTO people (id, boss_id) VALUES (3, NULL), (11, 3) ON CONFLICT DO NOTHING
-- refused: the same behind a key that is thrown away
INSERT INTO people (id, boss_id) OVERRIDING USER VALUE VALUES (3, 3)
-- same: a composite parent
INSERT INTO boxes VALUES (5, 1, 1, 'a'), (6, $1, $1, 'b') \bind 2
-- same: a composite parent from a query
INSERT INTO boxes SELECT id + 10, room, number, label FROM boxes
-- refused: a composite parent made of two own halves
INSERT INTO boxes VALUES (5, 1, 2, 'a')
-- refused: the same in one partition
INSERT INTO boxes_1 VALUES (1, 1, 2, 'a')
-- refused: the same by changing one half
UPDATE boxes SET number = 2 WHERE id = 1
-- refused: the same by changing one half from a query
UPDATE boxes SET (number, label) = (SELECT 2, 'x') WHERE id = 1
-- same: both halves changed
UPDATE boxes SET room = 3 - room, number = 3 - number
-- same: both halves changed from a query
UPDATE boxes SET (number, room) = (SELECT 2, 2)
-- refused: a row that no one would own
INSERT INTO boxes VALUES (5, 1, NULL, 'a')
-- refused: the same by leaving the key out
INSERT INTO boxes (id) VALUES (5)
-- refused: a key of an inheritance child
INSERT INTO long_notes (body, person_id) VALUES ('a', 3)
-- same: a write to an inheritance parent
UPDATE notes SET body = 'x'
-- refused: a default that points to another tenant's row
INSERT INTO tasks (title) VALUES ('a')
-- refused: the same when asked for by name
INSERT INTO tasks (title, owner_id) VALUES ('a', DEFAULT)
-- refused: a key into a denied table
INSERT INTO tasks (owner_id, secret_id) VALUES (1, 3)
-- same: a trigger, an identity and a generated column
INSERT INTO tasks (owner_id, secret_id, title) VALUES (1, 1, 'a'), (2, NULL, 'skip') RETURNING *
-- same: the same from COPY
COPY tasks (id, owner_id, title) FROM STDIN \data
  8	1	a
  9	1	skip
-- same: SET CONSTRAINTS
BEGIN
SET CONSTRAINTS tasks_owner_id_fkey IMMEDIATE
SET CONSTRAINTS ALL DEFERRED
COMMIT
-- hides [1,5): an exclusion violation
INSERT INTO bookings (guest, during) VALUES ('a', '[2,3)')
