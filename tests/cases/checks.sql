# The checks on written values, in every form that a value can take.

-- same: a parent from a subquery
INSERT INTO order_items (order_id, product_id) VALUES ((SELECT min(id) FROM orders), 1), (4, 2) RETURNING *
-- same: a parent as a string, a sum and a parameter
INSERT INTO order_items (order_id, product_id) VALUES ('1', 1), (2 + 2, 1), ($1, $2), (7.2, 1) RETURNING * \bind 4 5
-- same: a null foreign key
INSERT INTO orders (customer_id) VALUES (NULL), (DEFAULT), ($1::int + NULL) RETURNING * \bind 1
-- same: a null parent is the constraint's error
INSERT INTO order_items (order_id, product_id) VALUES (NULL, 1)
-- same: a missing parent is the constraint's error
INSERT INTO order_items (product_id) VALUES (1)
-- same: a parent that does not exist
INSERT INTO order_items (order_id, product_id) VALUES (999, 1)
-- same: another tenant's parent looks like one that does not exist
INSERT INTO order_items (order_id, product_id) VALUES (1, 1), (3, 1)
-- same: the same from a subquery
INSERT INTO item_notes (item_id) VALUES ((SELECT 3))
-- same: the same from a query
INSERT INTO item_notes (item_id) SELECT g FROM generate_series(1, 3) g
-- same: the same by a column whose name the parent has too
UPDATE order_items SET order_id = id WHERE id = 79
-- same: a column whose name the parent has too
UPDATE orders SET customer_id = id WHERE id < 30 RETURNING *
-- same: another tenant's parent by such a column
UPDATE orders SET customer_id = id + 2 WHERE id = 1
-- same: a volatile parent is computed for each row
UPDATE order_items SET order_id = 1 + 3 * (nextval('item_notes_id_seq') % 2) WHERE id < 9
SELECT count(DISTINCT order_id) FROM order_items WHERE id < 9
UPDATE order_items SET order_id = 1 WHERE id < 9
-- refused: a volatile parent that passes the first time only
INSERT INTO order_items (order_id, product_id) VALUES (1 + 2 * (nextval('item_notes_id_seq') % 2), 1)
-- refused: the same from a query
INSERT INTO order_items (order_id, product_id) SELECT 1 + 2 * (nextval('item_notes_id_seq') % 2), 1
-- refused: a volatile tenant
INSERT INTO events SELECT 7 + 2 * (nextval('item_notes_id_seq') % 2), '2026-01-01', 'x'
-- refused: a setting changed between two evaluations
INSERT INTO order_items (note, order_id, product_id) VALUES (set_config('application_name', '3', true), 1, 1)
-- same: a short row without a column list
INSERT INTO orders VALUES (500) RETURNING *
-- same: too many values
INSERT INTO customers (name) VALUES ('a', 3)
-- same: too few values
INSERT INTO customers (name, email) VALUES ('a')
-- same: rows of different lengths
INSERT INTO customers (name) VALUES ('a'), ('b', 3)
-- invalid: too many columns from a query
INSERT INTO customers (name) SELECT 'a', 3
-- same: a column that does not exist
INSERT INTO customers (nope) VALUES (1)
-- same: the tenant column named twice
INSERT INTO customers (tenant_id, tenant_id, name) VALUES (7, 3, 'a')
-- same: the tenant column assigned twice
UPDATE customers SET tenant_id = 7, tenant_id = 3
-- same: a value of the wrong type
INSERT INTO orders (total) VALUES (true)
-- same: an element of an array
INSERT INTO orders (tags[1], tags[(SELECT count(*) + 1 FROM tenants)]) VALUES ('a', 'b') RETURNING *
-- same: VALUES in parentheses, with an alias
INSERT INTO customers AS c (name) (VALUES ('a'), ('b')) RETURNING c.*
-- same: VALUES with a LIMIT
INSERT INTO customers (name) VALUES ('a'), ('b') ORDER BY 1 LIMIT 1 RETURNING *
-- same: a query in parentheses without a column list
INSERT INTO events (SELECT * FROM events WHERE kind || '' > '')
-- same: TABLE as the source
INSERT INTO events TABLE events
-- same: WITH before and inside INSERT
WITH a AS (SELECT name FROM products) INSERT INTO customers (name) WITH b AS (TABLE a) SELECT * FROM b ORDER BY 1 RETURNING *
-- same: untyped values among stars and labels
INSERT INTO orders (status, customer_id, total, placed_at, tags, meta) SELECT 'paid' AS s, c.*, $1 t, NULL, '{}' FROM (SELECT id, id FROM customers WHERE id = 1) c RETURNING * \bind 2026-03-01
-- same: rows from arrays
INSERT INTO order_items (order_id, product_id) SELECT * FROM unnest($1::int[], $2::int[]) RETURNING * \bind {1,4} {2,3}
-- same: rows from JSON
INSERT INTO products SELECT * FROM json_populate_recordset(NULL::products, '[{"tenant_id": 7, "id": 90, "sku": "a", "name": "b", "price": 1}]')
-- same: OVERRIDING
INSERT INTO customers (id, name) OVERRIDING USER VALUE VALUES (3, 'a') RETURNING *
-- same: OVERRIDING without a column list
INSERT INTO customers OVERRIDING SYSTEM VALUE VALUES (600, DEFAULT, 'a') RETURNING *
-- same: a query and then ON CONFLICT
INSERT INTO products (id, sku, name, price) SELECT id, sku, name, price FROM products ON CONFLICT DO NOTHING
-- same: a join and then ON CONFLICT
INSERT INTO products SELECT p.* FROM products p JOIN tenants ON true ON CONFLICT ON CONSTRAINT products_pkey DO UPDATE SET (price, name) = (0, excluded.sku) RETURNING xmax = 0
-- same: an upsert that writes the keys back
INSERT INTO orders (id, customer_id) VALUES (1, 4) ON CONFLICT (id) DO UPDATE SET tenant_id = excluded.tenant_id, customer_id = excluded.customer_id RETURNING *
-- same: an upsert of a child
INSERT INTO order_items AS i (id, order_id, product_id) VALUES (1, 4, 1) ON CONFLICT (id) DO UPDATE SET qty = i.qty + 1 WHERE i.qty / 1 > 0 RETURNING *
-- refused: an upsert that meets another tenant's child
INSERT INTO order_items (id, order_id, product_id) VALUES (3, 1, 1) ON CONFLICT (id) DO UPDATE SET order_id = 1 WHERE false
-- refused: an upsert that points to another tenant's row
INSERT INTO orders (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET customer_id = 3
-- same: DEFAULT in SET
UPDATE orders SET tenant_id = DEFAULT, customer_id = DEFAULT, total = DEFAULT WHERE id = 1 RETURNING *
-- same: a row in SET
UPDATE orders SET (tenant_id, customer_id) = ROW (7, 4), (total, status) = (1, DEFAULT) WHERE id < 5 RETURNING *
-- same: a query in SET
UPDATE orders o SET (customer_id, tenant_id) = (SELECT max(id), 7 FROM customers WHERE id < o.id + 1) WHERE id < 9 RETURNING *
-- refused: a query in SET that gives no row
UPDATE events SET (tenant_id, kind) = (SELECT 7, 'x' WHERE false)
-- refused: a star in SET
UPDATE events e SET (tenant_id, kind) = ROW (s.*) FROM (SELECT 3, 'x') s
-- refused: the own row of the tenants table given another key
UPDATE tenants SET id = 11
-- refused: a new tenant
INSERT INTO tenants VALUES (11, 'x')
-- same: UPDATE with a join in FROM
UPDATE ONLY orders AS o SET total = i.price FROM order_items i LEFT JOIN item_notes n ON n.item_id = i.id WHERE i.id = o.id AND n.id IS NULL
-- same: a row that moves between partitions
UPDATE events SET at = at + 30 RETURNING *
-- same: a write to one partition
INSERT INTO events_2026 (at, kind) VALUES ('2026-05-05', 'x')
DELETE FROM events_2025
-- same: de-duplication by ctid
DELETE FROM order_items WHERE ctid NOT IN (SELECT min(ctid) FROM order_items GROUP BY order_id)
-- same: WHERE CURRENT OF
BEGIN
DECLARE c CURSOR FOR SELECT id FROM orders WHERE id = 4
FETCH c
UPDATE orders SET total = 1 WHERE CURRENT OF c RETURNING *
COMMIT
-- same: WHERE CURRENT OF on a child table
BEGIN
DECLARE c CURSOR FOR SELECT id FROM order_items WHERE id = 4
FETCH c
DELETE FROM order_items USING products WHERE CURRENT OF c
COMMIT
-- refused: WHERE CURRENT OF that gives the row away
BEGIN
DECLARE c CURSOR FOR SELECT id FROM orders FOR UPDATE
FETCH c
UPDATE orders SET tenant_id = 3 WHERE CURRENT OF c
-- same: three generations in one statement
WITH o AS (INSERT INTO orders DEFAULT VALUES RETURNING id AS key), i AS (INSERT INTO order_items (order_id, product_id) VALUES ((SELECT key FROM o), 1) RETURNING *)
  INSERT INTO item_notes (item_id) SELECT id FROM i RETURNING *
-- same: a parent in WITH that returns nothing
WITH o AS (INSERT INTO orders (id) VALUES (700)) INSERT INTO order_items (order_id, product_id) VALUES (700, 1)
-- refused: a WITH query that returns a made-up key
WITH o AS (INSERT INTO orders DEFAULT VALUES RETURNING 3 AS id) INSERT INTO order_items (order_id, product_id) SELECT id, 1 FROM o
-- refused: a WITH query that returns another column as the key
WITH o (id, other) AS (INSERT INTO orders (total) VALUES (3) RETURNING total::int, id) INSERT INTO order_items (order_id, product_id) SELECT id, 1 FROM o
-- refused: a WITH query that returns a joined row's key
WITH o AS (UPDATE orders SET total = 0 FROM (SELECT 3 AS id) s RETURNING s.id) INSERT INTO order_items (order_id, product_id) SELECT id, 1 FROM o
-- refused: a WITH query whose insert was skipped
WITH o AS (INSERT INTO orders (id) VALUES (3) ON CONFLICT DO NOTHING) INSERT INTO order_items (order_id, product_id) VALUES (3, 1)
-- refused: a writing WITH query shadowed by a plain one
WITH o AS (INSERT INTO orders DEFAULT VALUES RETURNING id), i AS (WITH o AS (SELECT 3 AS id) INSERT INTO order_items (order_id, product_id) VALUES (3, 1)) SELECT 1
-- same: a parent that the same statement updates
WITH o AS (UPDATE orders SET total = 0 WHERE id = 1 RETURNING customer_id) INSERT INTO order_items (order_id, product_id) SELECT customer_id, 1 FROM o
-- same: MERGE into a child table
MERGE INTO order_items i USING (VALUES (1, 4), (900, 7)) v (id, parent) ON i.id = v.id
  WHEN MATCHED AND CASE WHEN i.qty > 9 THEN true END THEN DO NOTHING WHEN MATCHED THEN UPDATE SET order_id = parent, qty = 9
  WHEN NOT MATCHED THEN INSERT VALUES (v.id, parent, 1)
-- same: MERGE with DEFAULT VALUES, from a join
MERGE INTO orders o USING products p JOIN tenants t ON true ON o.id = p.id + 200 WHEN NOT MATCHED AND p.id = 1 THEN INSERT DEFAULT VALUES
-- refused: MERGE that inserts under another tenant's parent
MERGE INTO order_items USING (SELECT 3 AS id) s ON false WHEN NOT MATCHED THEN INSERT (order_id, product_id) VALUES (id, 1)
-- refused: MERGE that inserts for another tenant
MERGE INTO events USING (SELECT 3 AS t) s ON false WHEN NOT MATCHED THEN INSERT VALUES (t, '2026-01-01')
-- same: COPY FROM into a child table, with WHERE
COPY order_items (order_id, product_id) FROM STDIN WHERE product_id < 9 \data
  1	1
  3	9
-- same: COPY FROM twice in a transaction
BEGIN
COPY customers (name) FROM STDIN \data
  a
COPY customers (name) FROM STDIN \data
  b
COMMIT
-- same: COPY FROM with a malformed value
COPY orders (total) FROM STDIN \data
  x
SELECT count(*) FROM orders
-- same: COPY of what a write returns
COPY (DELETE FROM item_notes RETURNING id) TO STDOUT
-- refused: COPY FROM a file with an empty name
COPY events FROM ''
-- same: a write in PREPARE
PREPARE p AS INSERT INTO order_items (order_id, product_id) VALUES ($1, $2) RETURNING *
EXECUTE p (1, 2)
EXECUTE p (3, 2)
-- same: nextval and currval
BEGIN
SELECT nextval('orders_id_seq'), currval('public.orders_id_seq'), lastval()
COMMIT
-- refused: locking a shared table
SELECT * FROM countries FOR UPDATE
-- same: WHERE CURRENT OF with parameters
BEGIN
DECLARE c CURSOR FOR SELECT id FROM orders WHERE id = 4 FOR UPDATE
FETCH c
UPDATE orders SET total = $1, tenant_id = $2 WHERE CURRENT OF c \bind 1.5 7
DECLARE d CURSOR FOR SELECT id FROM order_items WHERE id = 4
FETCH d
DELETE FROM order_items WHERE CURRENT OF d RETURNING id + $1 \bind 1
COMMIT
