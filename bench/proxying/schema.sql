-- 250 tenants, whose rows are mixed together. With 1,000 customers each, that is 5 million rows.
-- A row's tenant is its id modulo 250, so a parent and its children agree.

CREATE TABLE tenants AS SELECT g AS id, 'Tenant ' || g AS name FROM generate_series(0, 249) g;
CREATE TABLE countries AS SELECT 'C' || g AS code, 'Country ' || g AS name FROM generate_series(0, 30) g;

CREATE TABLE customers AS
    SELECT g AS id, g % 250 AS tenant_id, 'Customer ' || md5(g::text) AS name,
           'user' || g || '@example' || g % 7 || '.com' AS email, 'C' || g % 31 AS country_code,
           0 AS credit
    FROM generate_series(0, 250 * :per_tenant - 1) g;

CREATE TABLE products AS
    SELECT g AS id, g % 250 AS tenant_id, 'Product ' || md5(g::text) AS name,
           'category ' || g % 13 AS category, (g % 997 / 10.0)::numeric(10, 2) AS price
    FROM generate_series(0, 250 * 200 - 1) g;

CREATE TABLE orders AS
    SELECT g AS id, g % 250 AS tenant_id,
           g % 250 + 250 * (g / 250 * 7 % (:per_tenant * 9 / 10)) AS customer_id,
           (ARRAY['open', 'paid', 'paid', 'shipped', 'shipped', 'shipped', 'cancelled'])[g % 7 + 1] AS status,
           (g % 49999 / 100.0)::numeric(12, 2) AS total,
           timestamptz '2025-01-01 00:00+00' + g % 8761 * interval '1 hour' AS placed_at,
           jsonb_build_object('channel', (ARRAY['web', 'shop', 'phone'])[g % 3 + 1]) AS meta
    FROM generate_series(0, 1250 * :per_tenant - 1) g;

CREATE TABLE order_items AS
    SELECT g AS id, g % (1250 * :per_tenant) AS order_id,
           g % 250 + 250 * (g / 250 % 199) AS product_id, g % 9 + 1 AS qty,
           (g % 997 / 10.0)::numeric(10, 2) AS price
    FROM generate_series(0, 3000 * :per_tenant - 1) g;

CREATE TABLE events AS
    SELECT g % 250 AS tenant_id, g % (250 * :per_tenant) AS customer_id,
           timestamptz '2025-01-01 00:00+00' + g % 8761 * interval '1 hour' AS at,
           (ARRAY['login', 'search', 'support'])[g % 3 + 1] AS kind
    FROM generate_series(0, 450 * :per_tenant - 1) g;

ALTER TABLE tenants ADD PRIMARY KEY (id);
ALTER TABLE countries ADD PRIMARY KEY (code);
ALTER TABLE customers ADD PRIMARY KEY (id), ALTER tenant_id SET NOT NULL;
ALTER TABLE products ADD PRIMARY KEY (id), ALTER tenant_id SET NOT NULL;
ALTER TABLE orders ADD PRIMARY KEY (id), ALTER tenant_id SET NOT NULL,
    ADD FOREIGN KEY (customer_id) REFERENCES customers;
ALTER TABLE order_items ADD PRIMARY KEY (id), ALTER order_id SET NOT NULL,
    ADD FOREIGN KEY (order_id) REFERENCES orders, ADD FOREIGN KEY (product_id) REFERENCES products;
ALTER TABLE events ALTER tenant_id SET NOT NULL, ADD FOREIGN KEY (customer_id) REFERENCES customers;

CREATE INDEX ON customers (tenant_id);
CREATE INDEX ON products (tenant_id);
CREATE INDEX ON orders (tenant_id, placed_at);
CREATE INDEX ON orders (customer_id);
CREATE INDEX ON order_items (order_id);
CREATE INDEX ON events (tenant_id, at);

CREATE VIEW customer_totals WITH (security_invoker) AS
    SELECT tenant_id, customer_id, count(*) AS orders, sum(total) AS total FROM orders GROUP BY 1, 2;
CREATE VIEW open_orders WITH (security_invoker) AS
    SELECT o.tenant_id, o.id, o.total, o.placed_at, c.name, c.country_code
    FROM orders o JOIN customers c ON c.id = o.customer_id AND c.tenant_id = o.tenant_id
    WHERE o.status = 'open';

-- The same isolation by row-level security, for the role `tenant`.
GRANT SELECT ON ALL TABLES IN SCHEMA public TO tenant;
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['customers', 'products', 'orders', 'events'] LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own ON %I TO tenant
                        USING (tenant_id = current_setting(''app.tenant'')::int)', name);
    END LOOP;
END $$;
ALTER TABLE order_items ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON order_items TO tenant USING (EXISTS (SELECT FROM orders o WHERE o.id = order_id));
