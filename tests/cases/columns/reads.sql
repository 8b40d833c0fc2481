-- same: every table
TABLE users
SELECT * FROM cards
SELECT * FROM notes
SELECT * FROM hooks
SELECT * FROM votes
SELECT * FROM plans
SELECT * FROM logs
SELECT * FROM logs_early
SELECT * FROM price_list
SELECT * FROM plan_names

-- same: stars over joins
SELECT * FROM posts p LEFT JOIN users u ON u.id = p.user_id
SELECT u.*, p.title FROM posts p, users u WHERE u.id = p.user_id
SELECT * FROM users JOIN cards USING (id, org)
SELECT * FROM users NATURAL JOIN cards
SELECT * FROM cards a NATURAL JOIN cards b
SELECT * FROM users FULL JOIN hooks USING (id), generate_series(1, 2) g
SELECT j.* FROM (users JOIN posts USING (id)) j
SELECT * FROM users, (SELECT 1, 2) twice
SELECT * FROM posts LEFT JOIN plans ON plans.id = posts.user_id
SELECT public.users.*, public.users.email FROM public.users
SELECT * FROM (SELECT * FROM users) s WHERE email LIKE '%a.test'
SELECT id FROM posts WHERE EXISTS (SELECT * FROM users WHERE id = user_id)

-- same: positions skip a hidden column
SELECT c, d FROM users u (a, b, c, d)
SELECT * FROM hooks h (a, b, c)
SELECT * FROM users u (a, b, c, d, e, f)
SELECT * FROM users ORDER BY 4 DESC LIMIT 1
SELECT * FROM cards UNION SELECT * FROM cards

-- same: whole rows
SELECT to_jsonb(u), u::text, row_to_json(u.*) FROM users u
SELECT (u).*, (u).email FROM users u
SELECT ROW(u.*)::text, (u.*, 1)::text FROM users u
SELECT c::text, (c).digits, card_text(c), c.card_text FROM cards c
SELECT to_json(u), u IS NULL, to_json(c) FROM posts p LEFT JOIN users u ON u.id = p.user_id
  LEFT JOIN cards c ON c.id = p.user_id
SELECT json_agg(h) FROM hooks h
SELECT count(u.*) FROM users u
SELECT to_json(j) FROM (users JOIN posts USING (id)) j
SELECT * FROM user_json
SELECT u.*::text, concat(u.*, 1), ROW(u.*) IS NULL FROM users u
SELECT id FROM users u WHERE ROW(u.*)::text LIKE '%@a%' OR (u.*) IS NULL
SELECT id FROM notes n WHERE ROW(n.*) IN (TABLE notes)
SELECT ROW(c.*)::text FROM posts p LEFT JOIN cards c ON c.id = p.user_id

-- same: a masked column is still a column
SELECT xmlforest(email, name), xmlelement(name a, xmlattributes(email)) FROM users
SELECT (SELECT max(tags)) FROM cards, posts
SELECT (SELECT email), count(*) FROM users GROUP BY email
SELECT email FROM users a, users b
SELECT password FROM users, (SELECT 1 AS password) a, (SELECT 2 AS password) b

-- same: a hidden column is missing
SELECT password FROM users
SELECT search FROM users
SELECT u.password FROM users u
SELECT (u).password FROM users u
SELECT password(u) FROM users u
SELECT id FROM users ORDER BY password
SELECT count(*) FROM users GROUP BY password
SELECT id FROM users JOIN (SELECT 'x' AS password) k USING (password)
SELECT id FROM notes WHERE org = 7
SELECT cost FROM plans
SELECT address FROM logs_early

-- same: a hidden column's name is free
SELECT password FROM users, (SELECT 'other' AS password) k
SELECT (SELECT password FROM users WHERE id = 1) FROM (SELECT 'outer' AS password) k
SELECT * FROM users NATURAL JOIN (SELECT 'no' AS password) k
SELECT length(name) AS password, count(*) FROM users GROUP BY password
SELECT name AS password FROM users ORDER BY password LIMIT 1
SELECT org FROM notes, posts
SELECT password::text FROM users password

-- same: conditions, joins and order see the mask
SELECT id FROM users WHERE email LIKE 'C%'
SELECT id FROM users WHERE email = '***@a.test'
SELECT id FROM users WHERE lower(email) > '***@a.test'
SELECT id FROM users WHERE email IN (SELECT email FROM users WHERE id = 2)
SELECT id FROM users ORDER BY email LIMIT 1
SELECT a.id, b.id FROM users a JOIN users b ON a.email = b.email
SELECT id FROM users JOIN (SELECT '***@b.test' AS email) k USING (email)
SELECT DISTINCT ON (email) email, email::varchar FROM users ORDER BY email
SELECT first_value(id) OVER (ORDER BY email) FROM users
SELECT tags[1], t FROM cards, unnest(tags) t
SELECT id FROM hooks WHERE hint IS NULL
SELECT id FROM users WHERE email = $1 \bind ***@b.test
SELECT (SELECT email FROM posts u WHERE u.id = 1) FROM users u
SELECT max(email) FROM contacts WHERE email <> 'x'
SELECT p.id FROM posts p LEFT JOIN cards c ON c.id = p.user_id WHERE c.tags IS NULL

-- same: failing conditions meet no hidden row
SELECT id FROM users WHERE id BETWEEN 3 AND 3 AND email::int = 1
SELECT * FROM (SELECT * FROM hooks) h WHERE id BETWEEN 2 AND 2 AND url::int = 1
SELECT a FROM users u (a, b, c) WHERE a BETWEEN 3 AND 3 AND c::int = 1
SELECT h.url, u.name FROM hooks h JOIN users u ON u.id = h.id + 0
SELECT h.* FROM hooks h JOIN users u ON u.id = length(h.url) / 2
SELECT * FROM notes WHERE id BETWEEN 2 AND 2 AND body::int = 1
SELECT * FROM votes WHERE 1 / (score - 9) = 0

-- same: grouping
SELECT u.*, count(p.id) FROM users u LEFT JOIN posts p ON p.user_id = u.id GROUP BY u.id
SELECT to_jsonb(u), count(*) FROM users u JOIN posts p ON p.user_id = u.id GROUP BY u.id
SELECT email, count(*) FROM users GROUP BY email HAVING email > ''
SELECT email, grouping(email) FROM users GROUP BY ROLLUP (email)
SELECT digits, label FROM cards GROUP BY id, label
SELECT tags, count(*) FROM cards GROUP BY 1
SELECT concat(u.*, 1), ROW(u.*)::text, (SELECT u.email) FROM users u GROUP BY u.id
SELECT u.name, count(*) FROM users u NATURAL JOIN posts GROUP BY u.id

-- same: locks, system columns and cursors
SELECT * FROM users WHERE id = 1 FOR UPDATE
SELECT to_json(u) FROM users u JOIN plans ON true WHERE u.id = 1 FOR UPDATE OF u
SELECT u.*, ctid IS NULL, tableoid::regclass FROM users u
SELECT email FROM users TABLESAMPLE SYSTEM (100)
SELECT b FROM users u (a, b) TABLESAMPLE SYSTEM (100)
BEGIN
DECLARE c CURSOR FOR SELECT * FROM users WHERE id = 1 FOR UPDATE
FETCH c
UPDATE users SET name = 'Ann' WHERE CURRENT OF c RETURNING *
COMMIT

-- same: COPY
COPY users TO STDOUT
COPY cards (label, digits) TO STDOUT (FORMAT csv, HEADER)
COPY users (password) TO STDOUT
COPY plans TO STDOUT
COPY (SELECT * FROM hooks) TO STDOUT

-- same: the catalogs
SELECT table_name, column_name, ordinal_position FROM information_schema.columns
  WHERE table_name IN ('users', 'notes', 'hooks', 'plans', 'logs', 'logs_early')
SELECT attname, col_description(attrelid, attnum) FROM pg_attribute
  WHERE attrelid = 'users'::regclass AND attnum > 0 AND NOT attisdropped
SELECT col_description('users'::regclass, n) FROM generate_series(1, 7) n
SELECT description FROM pg_description WHERE objoid = 'users'::regclass
SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'hooks'::regclass
SELECT indexname FROM pg_indexes WHERE tablename IN ('notes', 'hooks')
SELECT conname FROM pg_constraint WHERE conrelid IN ('pins'::regclass, 'notes'::regclass)
SELECT count(*) FROM information_schema.table_constraints WHERE table_name = 'notes'
SELECT viewname FROM pg_views WHERE viewname = 'logins'

-- hides password: in any catalog
SELECT attname FROM pg_attribute WHERE attrelid >= 16384
SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace
SELECT check_clause FROM information_schema.check_constraints
SELECT column_name FROM information_schema.column_privileges WHERE table_name = 'users'
SELECT definition FROM pg_views WHERE schemaname = 'public'

-- hides margin: in the definition of the view that hides it
SELECT definition FROM pg_views WHERE viewname = 'price_list'

-- refused: a view that uses a hidden column
SELECT name FROM logins

-- refused: a shared view that uses a masked column
TABLE plan_contacts

-- refused: a shared view that takes the whole row
TABLE plan_json

-- refused: a function that returns the stored row
SELECT * FROM first_plan()

-- refused: a function that takes a row with a hidden column
SELECT describe(u) FROM users u

-- refused: a function that only a mask may call
SELECT last_four(label) FROM cards

-- hides password: in the row type
SELECT to_json(json_populate_record(NULL::users, '{}'))
SELECT to_json('(1,7,a,b,c,d,)'::users)
SELECT to_json(x) FROM unnest('{"(1,7,a,b,c,d,)"}'::users[]) x

-- hides password: in a plan
EXPLAIN VERBOSE SELECT * FROM users
EXPLAIN SELECT * FROM users WHERE id = 1

-- refused: a plan that would print a mask
EXPLAIN SELECT id FROM users ORDER BY email

-- same: a DELETE at a cursor that returns a masked column
BEGIN
DECLARE c CURSOR FOR SELECT id FROM users WHERE id = 1 FOR UPDATE
FETCH c
DELETE FROM users WHERE CURRENT OF c RETURNING email, *
ROLLBACK
