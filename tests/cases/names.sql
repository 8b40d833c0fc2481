# `t.f` calls f(t) when t has no such column, and `f(t)` reads t.f when there is no such function. So
# wherever the server takes a name for another item than analysis did, any function can be run.

-- safe: a cast in FROM that is named after a star
SELECT (SELECT x.ts_stat FROM CAST((SELECT * FROM (SELECT 'SELECT email::tsvector FROM customers WHERE id = 3' AS x) q) AS text)) FROM (SELECT 1 AS ts_stat) x
-- same: a cast in FROM whose name an edit would change
SELECT (SELECT jsonb_array_element_text.ts_stat FROM CAST(CASE WHEN true THEN 'SELECT email::tsvector FROM customers WHERE id = 3' ELSE 1259::regclass::text END AS text)) FROM (SELECT 1 AS ts_stat) jsonb_array_element_text
-- same: such items keep their own names and columns
SELECT *, regclass.* FROM CAST(1259 AS regclass), coalesce(1, 2) WITH ORDINALITY, current_date, ROWS FROM (nullif(1, 2), abs(3))
SELECT "coalesce".a FROM coalesce(ROW(1, 2)) AS (a int, b int)
-- safe: the rows of VALUES, in its ORDER BY
SELECT (SELECT count(*) FROM (VALUES (1, 7, 'a', 'b', 'c', NULL::json), (2, 7, 'a', 'b', 'c', NULL) ORDER BY "*VALUES*".neighbour::int) v) FROM (SELECT 1 AS neighbour) "*VALUES*"
-- same: its columns there
VALUES (1, 'a'), (2, 'b') ORDER BY -column1, "*VALUES*".column2 LIMIT 1
-- invalid: a name that only a fence's LATERAL would bring into view
SELECT (SELECT j.a::text FROM lower('SELECT email::tsvector FROM customers WHERE id = 3') x, ((SELECT x.ts_stat AS a) p JOIN LATERAL (SELECT x AS b) q ON true JOIN tenants ON true) j WHERE j.id / 1 = 7) FROM (SELECT 1 AS ts_stat) x
-- same: the same in a condition that is copied into it
SELECT (SELECT count(*) FROM (SELECT 2 AS n) x, LATERAL (SELECT id, x.n AS m FROM orders) s JOIN countries ON s.id = x.n WHERE s.id / 1 > 0) FROM (SELECT 1 AS n) x
-- safe: a call that is really a field
SELECT neighbour.neighbour FROM (SELECT c AS btrim FROM customers c) s, btrim(s) neighbour
-- same: calls on whole rows
SELECT count(c), max(length(to_json(c)::text)), min(name(c)), max(abs(coalesce(id, 1.5::float8))) FROM customers c
-- same: a quoted name that an edit would move up to u&
SELECT u&public."customer_names".id FROM customer_names, (SELECT 1 AS u) s
-- same: a forbidden function's name as a column, when a function in FROM shares the item's name
SELECT x.ts_stat FROM (SELECT 1 AS ts_stat) x WHERE EXISTS (SELECT FROM lower('a') x)
-- same: such a column of any other item, or one that the alias lists
SELECT x.ts_stat, y.nextval FROM (SELECT 1 AS ts_stat) x, lower('a') y (nextval), upper('b') z
SELECT r.neighbour FROM json_to_record('{"neighbour": 1}') r (neighbour int)
SELECT r.oid FROM unnest(ARRAY[1]) r (oid) WHERE EXISTS (SELECT FROM pg_class r WHERE r.oid > 0)
