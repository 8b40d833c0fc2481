# Conditions that fail on another tenant's row and on none of the tenant's own. Row 3 of each table is
# another tenant's. A cheap failing call on an indexed key is tested before any filter unless guarded.

-- same: in OR
SELECT 1 FROM order_items WHERE id = 3 AND (qty < 0 OR note::int = 1)
-- same: under NOT
SELECT 1 FROM order_items WHERE NOT (id <> 3 OR note::int = 1)
-- same: in a grandchild table
SELECT 1 FROM item_notes WHERE id = 3 AND body::int = 1
-- same: in a row that no one owns
SELECT 1 FROM countries k LEFT JOIN events e ON e.at = '2026-02-02' WHERE date_part(e.kind, timestamp '2020-01-01') IS NULL
-- same: on the nullable side of ON
SELECT 1 FROM countries k LEFT JOIN customers c ON c.id = 3 AND date_part(email, timestamp '2020-01-01') IS NULL
-- same: in a join key
SELECT 1 FROM order_items i JOIN products p ON p.id = i.note::int WHERE i.id = 3
-- same: in a join key beside another
SELECT 1 FROM order_items i JOIN products p ON p.id = i.product_id AND p.tenant_id = i.note::int WHERE i.id = 3
-- same: in a join key of a grouped table
SELECT i.* FROM order_items i JOIN products p ON p.id = i.note::int WHERE i.id = 3 GROUP BY i.id
-- same: in a full join's key
SELECT i FROM order_items i FULL JOIN products p ON p.id = CASE WHEN i.id = 3 THEN i.note::int END
-- same: in a join with an alias
SELECT 1 FROM (order_items JOIN countries ON true) j WHERE j.id = 3 AND j.note::int = 1
-- same: in a merged column
SELECT 1 FROM (SELECT id, note AS name FROM order_items) i LEFT JOIN countries USING (name) WHERE id = 3 AND name::int = 1
-- same: in USING on a computed column
SELECT 1 FROM (SELECT id AS k, note::int AS id FROM order_items) i JOIN (SELECT 1 AS id) s USING (id) WHERE k = 3
-- runs: in NATURAL on a computed column
SELECT 1 FROM (SELECT id, note::int AS n FROM order_items) i NATURAL JOIN (VALUES (3, 1)) s (id, n)
-- same: in an arm of UNION ALL
SELECT 1 FROM (SELECT id, note FROM order_items UNION ALL SELECT 0, '1') u WHERE id = 3 AND note::int = 1
-- same: in an arm of UNION
SELECT 1 FROM (SELECT id, note::int AS n FROM order_items WHERE id = 3 UNION SELECT 0, 1) u WHERE n = 1
-- same: on a grouping column
SELECT 1 FROM (SELECT id, note FROM order_items GROUP BY id, note) g WHERE id = 3 AND note::int = 1
-- same: on a partitioning column of a window
SELECT 1 FROM (SELECT id, note, rank() OVER (PARTITION BY id, note) FROM order_items) w WHERE id = 3 AND note::int = 1
-- same: on a DISTINCT column
SELECT 1 FROM (SELECT DISTINCT id, note FROM order_items) d WHERE id = 3 AND note::int = 1
-- same: through three subqueries
SELECT 1 FROM (SELECT * FROM (SELECT k, n + 1 AS m FROM (SELECT id AS k, note::int AS n FROM order_items) a) b) c WHERE k = 3 AND m IS NULL
-- same: as a boolean column
SELECT 1 FROM (SELECT id, note::int = 1 AS b FROM order_items) s WHERE id = 3 AND b
-- same: through a whole row
SELECT 1 FROM (SELECT i FROM order_items i WHERE id = 3) s WHERE (s.i).note::int = 1
-- same: through an expanded row
SELECT 1 FROM (SELECT (i).* FROM order_items i) s WHERE id = 3 AND note::int = 1
-- same: through a row's text
SELECT 1 FROM order_items i WHERE id = 3 AND i::text::int = 1
-- same: in the select list of IN
SELECT 1 FROM products WHERE id = 1 AND id IN (SELECT note::int FROM order_items WHERE id = 3)
-- same: in the operator of ANY
SELECT 1 FROM countries WHERE code ~ ANY (SELECT note || '(' FROM order_items WHERE id = 3)
-- same: on the left of IN
SELECT 1 FROM order_items WHERE id = 3 AND note::int IN (SELECT id FROM products)
-- same: inside EXISTS
SELECT 1 FROM countries WHERE EXISTS (SELECT FROM order_items WHERE id = 3 AND note::int = 1)
-- runs: on an outer row inside EXISTS
SELECT 1 FROM customers WHERE id BETWEEN 3 AND 3 AND EXISTS (SELECT FROM countries WHERE date_part(email, timestamp '2020-01-01') IS NULL)
-- same: on an outer row inside NOT EXISTS
SELECT 1 FROM order_items WHERE id = 3 AND NOT EXISTS (SELECT FROM countries WHERE note::int = 1)
-- same: on an outer row in a subquery's FROM
SELECT 1 FROM order_items WHERE id = 3 AND EXISTS (SELECT FROM (SELECT note AS n) s WHERE n::int = 1)
-- same: on an outer row through a WITH query
SELECT 1 FROM order_items WHERE id = 3 AND EXISTS (WITH w AS (SELECT note::int AS n) SELECT FROM w WHERE n = 1)
-- same: on an outer row in LIMIT
SELECT 1 FROM order_items WHERE id = 3 AND EXISTS (SELECT FROM countries OFFSET -id)
-- same: on the own value that matches an outer row
SELECT 1 FROM order_items i WHERE id = 3 AND EXISTS (SELECT FROM (SELECT g FROM generate_series(1, 9) g WHERE g = i.qty OFFSET 0) s WHERE ('x' || g)::int = 1)
-- same: in a lateral subquery's WHERE
SELECT 1 FROM order_items i, LATERAL (SELECT WHERE i.note::int = 1) s WHERE i.id = 3
-- same: in a lateral subquery's column
SELECT 1 FROM order_items i, LATERAL (SELECT i.note AS n) s WHERE i.id = 3 AND n::int = 1
-- same: in lateral VALUES
SELECT 1 FROM order_items i, LATERAL (VALUES (i.note::int)) s (n) WHERE i.id = 3 AND n = 1
-- same: in a function's argument in FROM
SELECT 1 FROM order_items i, generate_series(1, i.note::int) g WHERE i.id = 3
-- same: on a function's result in FROM
SELECT 1 FROM order_items i, unnest(ARRAY[i.note]) n WHERE i.id = 3 AND n::int = 1
-- runs: in a recursive query
WITH RECURSIVE r AS (SELECT 3 AS id UNION SELECT i.id FROM r JOIN order_items i ON i.id = r.id AND i.id = 3 AND i.note::int = 1) SELECT * FROM r
-- same: in a scalar subquery of several rows
SELECT 1 FROM order_items i WHERE id = 3 AND (SELECT code FROM countries WHERE i.qty > 0) = 'x'
-- same: only by being reached, on a table
SELECT 1 FROM customers WHERE id = 3 AND name = (SELECT code FROM countries)
-- same: only by being reached, under OR
SELECT 1 FROM customers WHERE id = 3 AND (name IS NULL OR (SELECT true FROM countries))
-- same: only by being reached, on a child table
SELECT 1 FROM order_items WHERE id = 3 AND note = (SELECT code FROM countries)
-- shows '0': only by being reached, in NOT IN
SELECT count(*) FROM customers WHERE id = 3 AND name NOT IN (SELECT code::int::text FROM countries)
-- same: only by being reached, when volatile
SELECT 1 FROM order_items WHERE id = 3 AND 1 / (random() * 0)::int = 1
-- shows '0': only by being reached, through a collation
SELECT count(*) FROM (SELECT id, name COLLATE "C" AS a, email COLLATE "POSIX" AS b FROM customers) s WHERE id = 3 AND a < b
-- same: in an implicit cast to a float
SELECT 1 FROM (SELECT id, price * 1e400 AS big FROM order_items) s WHERE id = 3 AND big = 1::float8
-- shows '0': in a comparison of rows that hold json
SELECT count(*) FROM customers c WHERE id = 3 AND c = c
-- same: in an integer overflow
SELECT 1 FROM order_items WHERE id = 3 AND qty * 2147483647 > 0
-- same: in a LIKE pattern that ends in its escape
SELECT 1 FROM order_items WHERE id = 3 AND note LIKE 'CAN' || 'ARY%\'
-- same: in a LIKE pattern from a parameter
SELECT 1 FROM customers WHERE id = 3 AND name LIKE $1 \bind 'CAN%\'
-- same: in the statistics, with a literal pattern
SELECT count(*) FROM customers WHERE email LIKE 'CAN%\'
-- same: in the statistics, through a view
SELECT count(*) FROM customer_names WHERE name LIKE 'CAN%\'
-- same: in the statistics, through a materialized WITH query
WITH c AS MATERIALIZED (TABLE customers) SELECT count(*) FROM c WHERE email LIKE 'CAN%\'
-- same: in the statistics, from HAVING
SELECT email FROM customers GROUP BY email HAVING email LIKE 'CAN%\' OR count(*) > 1
-- same: in the statistics, by the operator's function
SELECT count(*) FROM customers WHERE textlike(email, 'CAN%\')
-- same: behind an aggregate that is folded away
SELECT * FROM (SELECT CASE WHEN false THEN count(*) ELSE note::int END x FROM order_items WHERE id = 3 GROUP BY note) s WHERE x IS NULL
-- same: in a constant whose implicit cast is not folded
SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN coalesce(date '5874897-01-01', timestamptz '2020-01-01') END IS NOT NULL
-- same: in a constant argument's implicit cast
SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN timezone('UTC', date '5874897-01-01') END IS NOT NULL
-- same: in constant rows that hold json
SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN (ROW(1, '{}'::json), 1) < (ROW(1, '{}'::json), 1) END IS NOT NULL
-- same: in a constant of a built-in domain
SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN '-1'::information_schema.cardinal_number END IS NOT NULL
-- same: in a safe function given an extreme value
SELECT 1 FROM order_items WHERE date_trunc('year', CASE WHEN id = 3 THEN timestamp '4714-11-24 BC' END) IS NOT NULL
-- same: in ARRAY of one null array
SELECT 1 FROM order_items WHERE ARRAY(SELECT CASE WHEN id = 3 THEN NULL ELSE '{1}'::int[] END) IS NULL
-- same: only by being reached, inside EXISTS
SELECT 1 FROM customers c WHERE c.email LIKE 'CAN%' AND EXISTS (SELECT FROM countries WHERE CASE WHEN c.name IS NOT NULL THEN to_date('x', 'YYYY') END IS NULL)
-- same: only by being reached, on the left of IN
SELECT 1 FROM customers c WHERE c.email LIKE 'CAN%' AND (CASE WHEN c.name IS NOT NULL THEN to_date('x', 'YYYY') IS NULL END) IN (SELECT true)
-- same: in the cast of IN's constants to one type
SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN now() IN (date '5874897-01-01', timestamptz '2020-01-01') END
-- same: in that of an outer row's value
SELECT (SELECT count(*) FROM order_items WHERE CASE WHEN id = 3 THEN qty IN (n, 1::float8) END) FROM (SELECT 1e400 AS n OFFSET 0) s
-- same: in that of parameters
PREPARE p (date, date) AS SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN now() IN ($1, $2) END
EXECUTE p ('5874897-01-01', '2020-01-01')
-- refused: listed parameters that are declared as a numeric and a float
PREPARE p (numeric, float8) AS SELECT 1 FROM order_items WHERE id = 3 AND qty IN ($1, $2)
-- refused: or as a bigint and an oid
PREPARE p (bigint, oid) AS SELECT 1 FROM order_items WHERE id = 3 AND qty IN ($1, $2)
-- same: a float outside such a list
PREPARE p (numeric, int, float8) AS SELECT id FROM order_items WHERE qty IN ($1, $2) AND price < $3
EXECUTE p (1, 2, 9.5)
-- same: between parameters, whose types nothing else settles
SET plan_cache_mode = force_generic_plan
PREPARE p (numeric, float8, json[]) AS SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN $1 = $2 END AND CASE WHEN id = 3 THEN $3 = '{1}' END AND CASE WHEN id = 3 THEN $3 = '{1}'::json[] END
EXECUTE p (1e400, 1, '{1}')
-- same: in arrays of a type that has no order
SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN ARRAY[xmin] < ARRAY[xmin] END
-- same: in a number that grows with each round of a recursion
SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN EXISTS (WITH RECURSIVE r (n) AS (SELECT 2::numeric UNION ALL SELECT n * n FROM r) SELECT FROM r WHERE n < 0) END
-- same: in the search for a cycle
SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN EXISTS (WITH RECURSIVE r (n) AS (SELECT '{}'::json UNION ALL SELECT n FROM r) CYCLE n SET c USING p SELECT FROM r WHERE c) END
-- same: on an extreme value that the tenant has stored
UPDATE orders SET placed_at = '4714-11-24 00:00+00 BC' WHERE id = 1
SELECT 1 FROM order_items WHERE CASE WHEN id = 3 THEN EXISTS (SELECT FROM orders WHERE id = 1 AND date_trunc('year', placed_at) IS NULL) END
SELECT (SELECT count(*) FROM order_items i WHERE CASE WHEN i.id = 3 THEN date_trunc('year', placed_at) IS NULL END) FROM orders WHERE id = 1
SET join_collapse_limit = 1
SELECT 1 FROM (SELECT i.id, placed_at FROM order_items i, orders o WHERE o.id = 1 AND i.id IN (3, 4)) s WHERE CASE WHEN id = 3 THEN date_trunc('year', placed_at) IS NULL END
-- same: on an own row in a join key, at the scan of another tenant's child
SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_seqscan = off; SET enable_material = off
SELECT 1 FROM (SELECT id AS k, sku, name::int AS qty FROM products) p JOIN order_items i USING (qty) WHERE i.id = k AND sku = 'own-7' AND i.note LIKE 'CAN%'
SELECT i FROM order_items i FULL JOIN products p ON i.qty = p.name::int WHERE i.id = p.id AND sku = 'own-7' AND i.note LIKE 'CAN%'
-- same: in a materialized column, reached only through another tenant's child
SET join_collapse_limit = 1; SET enable_hashjoin = off; SET enable_mergejoin = off
WITH k AS MATERIALIZED (SELECT name::int AS n FROM products) SELECT 1 FROM order_items i JOIN k ON i.qty = n WHERE i.id = 3
WITH k AS MATERIALIZED (SELECT name::int AS n FROM products) SELECT 1 FROM order_items i WHERE id = 3 AND (qty < 0 OR qty IN (SELECT n FROM k))
-- same: in a field of a full join's key
SELECT i.id, p.id FROM order_items i FULL JOIN products p ON (CASE WHEN i.id = 3 THEN i.note::int ELSE i.id END, i.qty) = ROW(p.id, p.id + 0)
-- shows '0': only by being reached, in an outer subquery's column
SELECT (SELECT count(*) FROM customers WHERE email LIKE 'CAN%' AND name > s.n) FROM (SELECT (SELECT code FROM countries) AS n) s
-- same: in collations that come out of a materialized query, an aggregate or a function
WITH c AS MATERIALIZED (SELECT 'a' COLLATE "C" AS a, 'b' COLLATE "POSIX" AS b) SELECT (SELECT count(*) FROM order_items WHERE id = 3 AND CASE WHEN id = 3 THEN a < b END) FROM c
SELECT (SELECT count(*) FROM order_items WHERE id = 3 AND CASE WHEN id = 3 THEN a < b END) FROM (SELECT max(code COLLATE "C") AS a, max(name COLLATE "POSIX") AS b FROM countries) c
SELECT (SELECT count(*) FROM order_items WHERE id = 3 AND CASE WHEN id = 3 THEN a < b END) FROM unnest(ARRAY['a' COLLATE "C"]) a, unnest(ARRAY['b' COLLATE "POSIX"]) b
WITH c AS MATERIALIZED (SELECT a || b AS x FROM (SELECT 'a' COLLATE "C" AS a, 'b' COLLATE "POSIX" AS b) s) SELECT (SELECT count(*) FROM order_items WHERE id = 3 AND CASE WHEN id = 3 THEN x < 'a' END) FROM c
-- same: in the key of a full join that WHERE narrows, beside a table that cannot be fenced
SELECT i, p.id FROM order_items i FULL JOIN products p ON i.product_id = p.id + 1 WHERE i.qty > 1 OR p.id = 1
SELECT i.*, count(p.id) FROM order_items i FULL JOIN products p ON i.product_id = p.id + 1 LEFT JOIN orders o ON o.id = i.order_id WHERE o.total IS DISTINCT FROM 0 GROUP BY i.id HAVING i.id IS DISTINCT FROM 4
SELECT i, p.id FROM order_items i FULL JOIN products p ON i.product_id = p.id + 1, LATERAL (SELECT i.qty AS n) s WHERE n > 1
-- same: in the key of a full join that feeds an INSERT
INSERT INTO events (at, kind) SELECT '2026-01-01', s.note FROM (SELECT sum(qty)::int AS k, note FROM order_items GROUP BY id) s FULL JOIN products p ON s.k = p.id
-- same: in a cursor's subquery, which leaves its table to WHERE CURRENT OF
BEGIN
DECLARE k CURSOR FOR SELECT n.id FROM item_notes n WHERE n.item_id IN (SELECT i.id FROM order_items i JOIN products p ON p.id = i.product_id + 0) ORDER BY -n.id FOR UPDATE
FETCH 2 FROM k
UPDATE item_notes SET body = 'x' WHERE CURRENT OF k
COMMIT
-- same: in UPDATE's FROM
UPDATE products SET name = name FROM order_items i WHERE i.id = 3 AND i.note::int = 1
-- same: in DELETE's USING
DELETE FROM events USING (SELECT id, note::int AS n FROM order_items) s WHERE s.id = 3 AND n = 1
-- same: in MERGE's source
MERGE INTO products p USING order_items i ON i.id = 3 AND i.note::int = p.id WHEN MATCHED THEN DELETE
-- same: in MERGE's WHEN
MERGE INTO order_items i USING (SELECT 3 AS id) s ON i.id = s.id WHEN MATCHED AND i.note::int = 1 THEN DELETE
-- same: in INSERT's query
INSERT INTO events (at, kind) SELECT '2026-01-01', 'x' FROM order_items WHERE id = 3 AND note::int = 1
-- same: in a cursor
BEGIN
DECLARE c CURSOR FOR SELECT 1 FROM order_items WHERE id = 3 AND note::int = 1
FETCH ALL c
COMMIT
-- same: in a generic plan
SET plan_cache_mode = force_generic_plan
PREPARE p (int) AS SELECT 1 FROM order_items WHERE id = $1 AND note::int = 1
EXECUTE p (3)
-- same: in COPY's query
COPY (SELECT 1 FROM order_items WHERE id = 3 AND note::int = 1) TO STDOUT

# A condition copied into a fence must not change which rows an outer join makes up.

-- same: a condition that is not strict, on a nullable side
SELECT k.code FROM countries k LEFT JOIN customer_names v ON v.id = 4 AND k.code = 'BR' AND v.name || '' > '' WHERE v.id IS NULL
-- same: a strict condition on a nullable side
SELECT k.code, v.id FROM countries k LEFT JOIN customer_names v ON v.id < 9 AND v.name || '' > '' WHERE v.id > 1
-- same: a condition of ON on the preserved side
SELECT v.id, k.code FROM customer_names v LEFT JOIN countries k ON v.id = 4 WHERE v.name || '' > ''
-- same: conditions of ON in a full join
SELECT v.id, t.customer_id FROM customer_names v FULL JOIN order_totals t ON v.id / 1 = t.customer_id / 1 AND v.id > 4 AND t.customer_id < 20
-- same: a condition of a later ON, on a side that is already nullable
SELECT k.code, p.id FROM countries k LEFT JOIN customer_names v ON v.id = 4 AND v.name || '' > '' JOIN products p ON v.id IS NULL
-- same: ALL of an empty array, on a nullable side
SELECT k.code, v.id FROM countries k LEFT JOIN customer_names v ON v.name || '' > '' WHERE v.id > ALL ('{7}')
-- same: a condition outside a LIMIT
SELECT * FROM (SELECT id FROM orders ORDER BY id LIMIT 3) s WHERE id > 1 AND id / 1 > 0

# A fence must not compute a subquery's columns for rows that the query keeps away from them.

-- same: a cast behind a pattern
SELECT n FROM (SELECT note, note::int AS n FROM order_items) s WHERE note ~ '^[0-9]+$'
-- same: a division behind a function, in a WITH query and by key
WITH s AS (SELECT id, qty, 12 / (qty - 1) AS share FROM order_items) SELECT share FROM s WHERE abs(qty) > 1 AND id IN (1, 4, 7, 10) AND share > 0
-- same: a key passed through two subqueries to a nullable side
SELECT * FROM (SELECT k, m, n FROM (SELECT c.id AS k, o.id AS m, 9 / (o.id - 1) AS n FROM customers c LEFT JOIN orders o ON o.customer_id = c.id) a) b WHERE m > 1 AND k < 9 AND n / 1 >= 0
-- same: a WITH query used twice is not narrowed by one use
WITH s AS NOT MATERIALIZED (SELECT id, id / 1 AS n FROM orders) SELECT count(*) FROM s a, s b WHERE a.id = 4 AND a.n / 1 > 0

# A joined parent may stand in for a child's filter only where the join really pairs them.

-- same: a child joined to its parent
SELECT i.id FROM order_items i JOIN orders o ON o.id = i.order_id WHERE i.id IN (3, 4) AND substr(i.note, 10)::int + o.id > 0
-- same: a grandchild joined to both
SELECT n.id FROM item_notes n, order_items i, orders o WHERE n.item_id = i.id AND o.id = i.order_id AND n.id IN (3, 4) AND substr(n.body, 10)::int + i.id + o.id > 0
-- same: a child outer-joined to its parent
SELECT i.id, o.id FROM order_items i LEFT JOIN (orders o JOIN tenants ON o.id = 1) ON o.id = i.order_id WHERE coalesce(o.id, 0) / 1 + i.id < 9
-- same: a failure on another table, reached only through another tenant's child
SET join_collapse_limit = 1
SELECT count(*) FROM order_items i JOIN countries k ON k.code::int = 1 WHERE i.id = 3

-- invalid: a remainder is no condition in a join either
SELECT 1 FROM customers c, orders o WHERE c.id % o.id
