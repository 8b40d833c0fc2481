-- totals by status
SELECT status, count(*), sum(total) FROM orders [[WHERE tenant_id = 7]] GROUP BY 1 ORDER BY 1;

-- revenue by month
SELECT date_trunc('month', placed_at), sum(total) FROM orders
WHERE status <> 'cancelled' [[AND tenant_id = 7]] GROUP BY 1 ORDER BY 1;

-- one week's orders
SELECT id, total FROM orders
WHERE placed_at >= '2025-03-01' AND placed_at < timestamptz '2025-03-01' + interval '7 days'
[[AND tenant_id = 7]] ORDER BY id;

-- best customers
SELECT c.id, c.name, sum(o.total) FROM customers c JOIN orders o ON o.customer_id = c.id
[[WHERE c.tenant_id = 7 AND o.tenant_id = 7]] GROUP BY c.id ORDER BY 3 DESC, 1 LIMIT 10;

-- LIKE
SELECT id, email FROM customers WHERE email LIKE '%@example3.com' [[AND tenant_id = 7]] ORDER BY id;

-- ILIKE across a join
SELECT count(*), avg(o.total) FROM orders o JOIN customers c ON c.id = o.customer_id
WHERE c.name ILIKE '%AB%' [[AND c.tenant_id = 7 AND o.tenant_id = 7]];

-- functions in the condition
SELECT extract(dow FROM placed_at), round(avg(total), 2) FROM orders
WHERE extract(hour FROM placed_at) BETWEEN 9 AND 17 AND upper(status) = 'PAID' [[AND tenant_id = 7]]
GROUP BY 1 ORDER BY 1;

-- jsonb
SELECT meta ->> 'channel', count(*) FROM orders
WHERE meta ->> 'channel' <> 'phone' AND total * 1.2 > 100 [[AND tenant_id = 7]] GROUP BY 1 ORDER BY 1;

-- a shared table
SELECT k.name, sum(o.total) FROM orders o JOIN customers c ON c.id = o.customer_id
JOIN countries k ON k.code = c.country_code
[[WHERE c.tenant_id = 7 AND o.tenant_id = 7]] GROUP BY 1 ORDER BY 1;

-- an outer join
SELECT c.id, count(o.id) FROM customers c
LEFT JOIN orders o ON o.customer_id = c.id AND o.status LIKE 'ship%' [[AND o.tenant_id = 7
WHERE c.tenant_id = 7]] GROUP BY 1 ORDER BY 2, 1 LIMIT 20;

-- NOT EXISTS
SELECT count(*) FROM customers c WHERE NOT EXISTS (
    SELECT FROM orders o WHERE o.customer_id = c.id [[AND o.tenant_id = 7]]) [[AND c.tenant_id = 7]];

-- a scalar subquery
SELECT count(*) FROM orders
WHERE total > (SELECT avg(total) * 1.5 FROM orders [[WHERE tenant_id = 7]]) [[AND tenant_id = 7]];

-- a window
SELECT * FROM (
    SELECT id, customer_id, rank() OVER (PARTITION BY customer_id ORDER BY total DESC, id) AS place
    FROM orders [[WHERE tenant_id = 7]]) ranked
WHERE place = 1 ORDER BY id LIMIT 50;

-- WITH
WITH active AS (
    SELECT customer_id, count(*) AS visits FROM events
    WHERE kind = 'login' [[AND tenant_id = 7]] GROUP BY 1)
SELECT c.country_code, sum(a.visits) FROM active a JOIN customers c ON c.id = a.customer_id
WHERE length(c.email) > 20 [[AND c.tenant_id = 7]] GROUP BY 1 ORDER BY 1;

-- a grouping view
SELECT c.name, t.total FROM customer_totals t JOIN customers c ON c.id = t.customer_id
WHERE t.orders > 3 [[AND t.tenant_id = 7 AND c.tenant_id = 7]] ORDER BY 2 DESC, 1 LIMIT 10;

-- a joining view
SELECT country_code, count(*), sum(total) FROM open_orders
WHERE name LIKE 'Customer a%' [[AND tenant_id = 7]] GROUP BY 1 ORDER BY 1;

-- a through table alone
SELECT sum(i.qty * i.price) FROM order_items i
[[JOIN orders o ON o.id = i.order_id WHERE o.tenant_id = 7]];

-- a through table with its parent
SELECT o.status, sum(i.qty) FROM orders o JOIN order_items i ON i.order_id = o.id
WHERE o.placed_at >= '2025-10-01' [[AND o.tenant_id = 7]] GROUP BY 1 ORDER BY 1;

-- a through table with a calculation
SELECT count(*) FROM order_items i JOIN orders o ON o.id = i.order_id
WHERE i.qty * i.price > o.total / 2 [[AND o.tenant_id = 7]];

-- a through table with a condition
SELECT o.status, count(*) FROM orders o JOIN order_items i ON i.order_id = o.id
WHERE o.placed_at >= '2025-10-01' AND i.qty <> 1 [[AND o.tenant_id = 7]] GROUP BY 1 ORDER BY 1;

-- four tables
SELECT p.category, c.country_code, sum(i.qty * i.price)
FROM order_items i JOIN orders o ON o.id = i.order_id JOIN products p ON p.id = i.product_id
JOIN customers c ON c.id = o.customer_id
WHERE o.status = 'paid' AND p.name LIKE '%1%'
[[AND o.tenant_id = 7 AND p.tenant_id = 7 AND c.tenant_id = 7]]
GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 20;
