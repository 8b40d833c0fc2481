-- same: shared people, with a mask that follows a claim
TABLE people
SELECT id FROM people WHERE phone LIKE '%02' OR phone LIKE 'C%'
SELECT p.*, count(*) FROM people p JOIN members m ON m.person_id = p.id GROUP BY p.id
SELECT to_json(p) FROM people p WHERE id BETWEEN 3 AND 3 AND name::int = 1
SELECT hash FROM people

-- same: hidden columns that decide who sees a row
SELECT * FROM docs
SELECT d::text FROM docs d FOR UPDATE
SELECT t::text FROM themes t
SELECT t::text FROM themes t WHERE id = 2 FOR UPDATE
UPDATE docs SET body = 'new' RETURNING *
INSERT INTO docs VALUES (8, 7, true, 'more') RETURNING *
INSERT INTO themes VALUES (8, 'more') RETURNING *

-- refused: a column that a condition reads beside a hidden one
UPDATE docs SET is_public = false WHERE id = 1

-- same: a schema before the columns of a table that is fenced
SELECT public.hooks.*, public.hooks.url FROM public.hooks FULL JOIN posts p ON public.hooks.id = p.id + 0
  WHERE public.hooks.id > 0
