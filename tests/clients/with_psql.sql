\dt
\dt+
\d+ customers
\d+ orders
\d+ order_items
\d+ events
\d+ events_2025
\d+ "Legacy Notes"
\d+ country_revenue
\d orders_id_seq
\d orders_pkey
\di+
\dv
\ds
\dm
\dP+
\df
\df pg_catalog.date_trunc
\do
\da
\dn+
\dT+
\dD+
\dp
\dx
\dd
\dF
\dconfig DateStyle
\sv order_totals
\copy (SELECT id, name FROM customers ORDER BY id) TO STDOUT CSV HEADER
\copy products FROM STDIN CSV
7,900,"a,b",copied,1.50
\.
\copy countries TO STDOUT
SELECT * FROM products ORDER BY id;
SELECT status, count(*) FROM orders GROUP BY 1 \gdesc
\set FETCH_COUNT 5
SELECT id FROM orders ORDER BY id;
