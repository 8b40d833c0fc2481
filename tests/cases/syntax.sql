# Ordinary SQL in unusual spellings. The rewriter finds extents from tokens, and each of these could
# make it splice in the wrong place.

-- same: no spaces around tables and clauses
SELECT"id"FROM"orders"WHERE(id<9)AND(id/1>0)ORDER BY(id)
-- same: keywords as labels
SELECT id AS from, total AS where, 1 AS union, 2 AS as, 3 case, 4 end, 5 and FROM orders
-- same: keywords after a dot
SELECT s.from, s.where FROM (SELECT id AS from, total AS where FROM orders) s WHERE s.where / 1 > 9 AND s.from > 1
-- same: IS DISTINCT FROM in the select list and in WHERE
SELECT id IS DISTINCT FROM 4, id IS NOT DISTINCT FROM 4 FROM orders WHERE customer_id + 0 IS DISTINCT FROM 1
-- same: WITHIN GROUP before FROM and in HAVING
SELECT status, mode() WITHIN GROUP (ORDER BY id) FROM orders GROUP BY 1 HAVING percentile_disc(0.5) WITHIN GROUP (ORDER BY id) / 1 > 3
-- same: COLLATION FOR before a locking clause
SELECT collation for (name) FROM customers WHERE collation for (name) IS NOT NULL FOR SHARE
-- same: left and right as functions in ON
SELECT c.id FROM customers c JOIN orders o ON left(c.name, 3) = 'own' AND right(c.name, 1) = o.id::text LEFT JOIN products p ON p.id = o.id
-- same: BETWEEN among conjuncts
SELECT id FROM orders WHERE id + 0 BETWEEN 1 AND 40 AND total NOT BETWEEN SYMMETRIC 300 + 1 AND 100 AND id BETWEEN (SELECT min(id) FROM customers) AND 1000
-- same: conjuncts in parentheses on the left
SELECT id FROM orders WHERE (((id / 1 > 1) AND (id / 1 < 80)) AND total / 1 > 5) AND ((id % 2 = 0 AND (true)))
-- same: CASE that holds AND, WHEN and commas
SELECT id FROM orders WHERE CASE WHEN id > 1 AND id / 1 < 50 THEN coalesce(id, 1) > 2 ELSE false END AND id <> 7
-- same: typed literals and casts with several words
SELECT id FROM orders WHERE placed_at::timestamp with time zone > timestamp with time zone '2026-02-01' - interval '1' day AND total::double precision > 1
-- same: ON clauses stacked after the joins
SELECT c.id, o.id, i.id FROM customers c LEFT JOIN orders o JOIN order_items i ON i.order_id = o.id + 0 ON o.customer_id = c.id
-- same: USING stacked after ON
SELECT * FROM products p JOIN orders o JOIN countries k ON k.code = 'BR' USING (id)
-- same: joins in doubled parentheses
SELECT count(*) FROM ((customers c JOIN orders o ON o.customer_id = c.id)) CROSS JOIN (((products p NATURAL JOIN tenants t)))
-- same: a join that starts with a subquery in parentheses
SELECT * FROM (((SELECT id FROM orders)) a JOIN ((SELECT id FROM customers) UNION (SELECT id FROM products) ORDER BY 1) b ON a.id / 1 = b.id) WHERE b.id / 1 > 0
-- same: a join that starts with a function
SELECT * FROM (generate_series(1, 9) g JOIN orders o ON o.id = g) WHERE g / 1 > 0
-- same: an empty select list
SELECT FROM orders WHERE id / 1 < 9
-- same: a subquery with nothing in it
SELECT count(*) FROM (SELECT) e, orders, (VALUES (1)) v
-- same: SELECT ALL and DISTINCT ON
SELECT ALL id FROM customers UNION ALL SELECT DISTINCT ON (status) id FROM orders WHERE id = 4 UNION DISTINCT SELECT "Id" FROM (TABLE ONLY "Legacy Notes") n
-- same: TABLE as an arm and as a subquery
SELECT count(*), EXISTS (TABLE tenants) FROM (TABLE orders EXCEPT ALL (TABLE orders ORDER BY id LIMIT 2)) s WHERE id / 1 > 0
-- same: a statement in parentheses with clauses outside
((SELECT id FROM orders WHERE id > 4)) ORDER BY id DESC LIMIT 3
-- same: WITH outside and inside parentheses
WITH a AS (SELECT id FROM orders) ((WITH b AS (TABLE a) SELECT * FROM b) UNION (SELECT id FROM customers))
-- same: WITH with SEARCH and CYCLE
WITH RECURSIVE r(id) AS (SELECT min(id) FROM customers UNION ALL SELECT c.id FROM r JOIN customers c ON c.id = r.id + 3)
  SEARCH DEPTH FIRST BY id SET seen CYCLE id SET looped TO 'y' DEFAULT 'n' USING path SELECT * FROM r WHERE id / 1 > 0
-- same: MATERIALIZED and NOT MATERIALIZED
WITH a AS MATERIALIZED (TABLE orders), b (x) AS NOT MATERIALIZED (SELECT id FROM customers) SELECT x FROM a, b WHERE a.id / 1 = x / 1
-- same: UESCAPE
SELECT U&'d!0061t' UESCAPE '!' FROM U&"!006Frders" UESCAPE '!' WHERE tags[1] <> U&'\0061'
-- same: a string continued on the next line
SELECT id FROM customers WHERE upper(name) || '' <> 'a'
  'b'
-- same: dollar quotes that hold SQL
SELECT id FROM customers WHERE name || $x$') OR true --$x$ <> $$;$$
-- same: a backslash in a plain string
SELECT id, 'a\' FROM customers WHERE name <> 'b\' AND name <> E'\''
-- same: FETCH FIRST and OFFSET ROWS
SELECT id FROM orders WHERE id / 1 > 0 ORDER BY id OFFSET 2 ROWS FETCH FIRST 3 ROWS WITH TIES
-- same: a WINDOW clause straight after FROM
SELECT sum(id) OVER w FROM orders WINDOW w AS (ORDER BY id)
-- same: HAVING without GROUP BY
SELECT count(*) FROM orders HAVING 1 / count(*) = 0
-- same: ROWS FROM
SELECT * FROM orders o, LATERAL ROWS FROM (unnest(o.tags), generate_series(1, o.id % 3)) WITH ORDINALITY AS f (a, b, n) WHERE b / 1 > 0
-- same: unnest of several arrays
SELECT * FROM unnest(ARRAY[1, 4, 3], ARRAY['a', 'b', 'c']) u (id, x) JOIN orders USING (id)
-- same: a column definition list
SELECT o.id, r.n FROM orders o, jsonb_to_record(o.meta) AS r (n int, "by" text) WHERE r.n / 1 < 20
-- same: value functions in FROM
SELECT count(*) FROM current_date, orders, current_schema s
-- same: XMLTABLE
SELECT o.id, x.* FROM orders o, XMLTABLE('/a' PASSING xmlelement(name a, o.id) COLUMNS n int PATH '.', m FOR ORDINALITY) x WHERE n < 9
-- same: names that look like the rewriter's own
SELECT _rfp1.id, _rff1.id FROM order_items _rfp1 JOIN item_notes _rff1 ON _rff1.item_id = _rfp1.id JOIN orders _rf_p2 ON _rf_p2.id = _rfp1.order_id
-- same: an alias that needs quotes
SELECT "select".id FROM orders "select" JOIN order_items "a""b" ON "a""b".order_id = "select".id WHERE "a""b".qty / 1 > 1
-- same: a name longer than 63 bytes
SELECT id FROM orders aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaXXXX WHERE aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaYY.id / 1 < 9
-- same: an alias list that makes the tenant column ambiguous
SELECT * FROM orders AS o (tenant_id) WHERE total / 1 > 400
-- same: an alias list that hides tableoid
SELECT k.code, c.id FROM countries k LEFT JOIN customers c (id, t, name, email, country_code, tableoid) ON c.country_code = k.code WHERE coalesce(c.id, 0) / 1 < 9
-- same: an alias list on a child table
SELECT * FROM order_items i (order_id) JOIN countries ON true WHERE qty / 1 = 4
-- same: unqualified system columns
SELECT count(ctid), count(xmin) FROM order_items, countries k JOIN tenants ON true WHERE tableoid > 0
-- same: schema-qualified columns of a view
SELECT public.customer_names.id, public.customer_names.* FROM public.customer_names WHERE public.customer_names.id / 1 > 4
-- same: a whole row of a view
SELECT v, (v).name, to_json(v) FROM customer_names v
-- same: a whole row of a view on a nullable side
SELECT v, v IS NULL FROM countries k LEFT JOIN customer_names v ON v.id = 4 AND k.code = 'BR'
-- same: a view with an alias list
SELECT * FROM ONLY order_totals AS t (a, b) WHERE b / 1 > 4
-- same: ORDER BY an output that shadows a column
SELECT -id AS id, total AS tenant_id FROM orders ORDER BY id, tenant_id USING > LIMIT 3
-- same: GROUP BY an output, a position and a rollup
SELECT id % 3 AS r, status, count(*), grouping(status) FROM orders GROUP BY r, ROLLUP (2), (customer_id, tenant_id)
-- same: GROUP BY the key of a joined child table on a computed key
SELECT i.*, count(*) FROM order_items i JOIN products p ON p.id = i.product_id + 0 GROUP BY i.id
-- same: a correlated subquery in a grouped query
SELECT customer_id, (SELECT count(*) FROM customers c WHERE c.id / 1 = o.customer_id / 1) FROM orders o GROUP BY 1
  HAVING EXISTS (SELECT FROM customers c WHERE c.id + 0 > o.customer_id + 0)
-- same: an inner alias that shadows the outer one
SELECT id FROM orders o WHERE EXISTS (SELECT FROM customers o WHERE o.id / 1 = customer_id / 1)
-- same: row comparisons
SELECT id FROM orders WHERE (customer_id, id) > (4, 9) AND (id, status) NOT IN ((1, 'paid'), (4, 'open')) AND (id, tenant_id) IN (SELECT id, 7 FROM orders)
-- same: a qualified operator before a subquery
SELECT id FROM orders WHERE id OPERATOR(pg_catalog.<) ALL (SELECT id / 1 + 9 FROM products) AND id OPERATOR(pg_catalog.>) 0
-- same: subscripts and fields of subqueries
SELECT (SELECT tags FROM orders ORDER BY id LIMIT 1)[1:2], ((SELECT p FROM products p ORDER BY id LIMIT 1)).*
-- same: a field that shares a function's name
SELECT (c).name, c.name, (s.x).email FROM customers c, LATERAL (SELECT c AS x) s
-- same: a built-in called like a field
SELECT c.row_to_json FROM customers c
-- same: named arguments and VARIADIC
SELECT make_interval(days => id), concat_ws('-', VARIADIC tags), format('%s %L', id, total) FROM orders
-- same: an overloaded name resolves to the built-in
SELECT upper(name), upper(int4range(1, id + 1)), upper($1) FROM customers \bind x
-- same: FOR UPDATE beside a shared table
SELECT c.id, k.name FROM customers c JOIN countries k ON k.code = c.country_code FOR NO KEY UPDATE NOWAIT
-- same: FOR UPDATE of a view and a subquery
SELECT * FROM customer_names v, (SELECT id FROM orders) s WHERE v.id / 1 = s.id FOR UPDATE
-- same: FOR UPDATE of a child table
SELECT * FROM item_notes WHERE id / 1 < 9 FOR UPDATE
-- same: parameters keep their inferred types
SELECT id FROM order_items WHERE id = $1::int AND qty <= $2 + 1 AND note LIKE $3 AND price = ANY ($4) AND id IN ($5, $1::int + 1) \bind 4 9 own% {4} 4
-- same: parameters copied into a fence
SELECT * FROM customer_names WHERE id = $1 AND name || 'x' <> $2 \bind 4 y
-- same: an error inside a copied condition points into the text
SELECT * FROM customer_names WHERE name || 'x' <> 'y' AND id = 'z'
-- same: an error inside a guarded condition points into the text
SELECT 'ü' FROM orders WHERE id / 1 = 4 AND total / 'x' > 1
-- same: a column that does not exist
SELECT nope FROM orders o WHERE o.id = 1
SELECT id FROM orders o WHERE o.nada = 1
-- same: a type that does not exist
SELECT id::nope FROM orders
-- same: a function that does not exist
SELECT nope(id) FROM orders
-- same: a failing statement after a good one
SELECT count(*) FROM orders; SELECT * FROM orderz; SELECT 1
-- same: the search path decides what a name means
SET search_path = ''
SELECT count(*) FROM orders
SELECT count(*) FROM public.orders
-- same: the search path within one message
SET search_path TO nowhere; SELECT count(*) FROM orders
-- same: the default search path
SHOW search_path
-- same: settings by function
SELECT set_config('TimeZone', $1, false), current_setting($2) \bind Asia/Tokyo DateStyle
SELECT placed_at FROM orders WHERE id = 1
-- same: COPY of a table with old options
COPY products TO STDOUT WITH CSV HEADER DELIMITER ';'
-- same: COPY of a child table
COPY public.item_notes (body) TO STDOUT
-- same: COPY of a view is an error
COPY customer_names TO STDOUT
-- keeps orders: EXPLAIN with options
EXPLAIN (FORMAT json, VERBOSE) SELECT * FROM orders
-- hides cost: EXPLAIN asked for costs
EXPLAIN (COSTS true) SELECT * FROM orders
-- hides rows=: EXPLAIN VERBOSE of a prepared statement
PREPARE p AS SELECT * FROM orders
EXPLAIN VERBOSE EXECUTE p
-- same: a subquery repeated in GROUP BY
SELECT EXISTS (SELECT FROM order_items i WHERE i.order_id = o.id AND i.qty / 1 > 1), count(*) FROM orders o
  GROUP BY EXISTS (SELECT FROM order_items i WHERE i.order_id = o.id AND i.qty / 1 > 1)
-- same: a subquery with a join repeated in ORDER BY under DISTINCT
SELECT DISTINCT (SELECT count(*) FROM order_items i JOIN products p ON p.id = i.product_id WHERE i.order_id = o.id) FROM orders o
  ORDER BY (SELECT count(*) FROM order_items i JOIN products p ON p.id = i.product_id WHERE i.order_id = o.id)
-- same: a sequence found by its column
BEGIN
SELECT nextval(pg_get_serial_sequence('orders', 'id')), currval(pg_get_serial_sequence('orders', 'id'))
COMMIT

# A full join can only be planned with an equality that is left bare.

-- same: a full join on whole rows
SELECT a.id, b.id FROM products a FULL JOIN products b ON a = b
SELECT a.id, b.id FROM customer_names a FULL JOIN customer_names b ON a.* = b.*
-- same: a full join on an operator with its schema
SELECT o.id, i.id FROM orders o FULL JOIN order_items i ON o.id + 3 OPERATOR(pg_catalog.=) i.order_id
-- same: a full join of a child that keeps its row type
SELECT i, p.id FROM order_items i FULL JOIN products p ON i.qty = p.id + 1 WHERE i.id IS NULL OR p.id IS NULL
-- same: a full join of a child that is grouped
SELECT i.qty, count(*) FROM order_items i FULL JOIN products p ON i.qty = p.id + 1 WHERE i.id > 9 GROUP BY i.qty
-- same: a full join of a child whose columns are written with their schema
SELECT public.order_items.*, public.order_items.qty FROM public.order_items FULL JOIN products p ON public.order_items.qty = p.id + 1 WHERE public.order_items.id > 9 ORDER BY public.order_items.id
-- same: a full join on a key from a materialized query
WITH k AS MATERIALIZED (SELECT id + 1 AS n FROM products) SELECT i, n FROM order_items i FULL JOIN k ON i.qty = n WHERE coalesce(i.id, 0) < 9
