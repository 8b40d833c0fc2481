-- Runs after rows.sql. Half of the other rows become tenant 7's, and the policy hides them. In the
-- tenant's visible rows, what is stored in a hidden or masked column differs between the worlds.
SET session_replication_role = replica;
UPDATE staff SET tenant_id = 7 WHERE tenant_id = 9;
ALTER TABLE logs ALTER tenant_id DROP NOT NULL;
UPDATE logs SET tenant_id = CASE id WHEN 12 THEN NULL ELSE 7 END WHERE tenant_id = 9 OR id = 12;
ALTER TABLE guests ADD PRIMARY KEY (id);

ALTER TABLE staff ADD is_open bool, ADD secret text;
UPDATE staff s SET is_open = id % 6 = 0, secret = (SELECT email FROM staff WHERE id = 1) || id;
UPDATE staff SET name = left(secret, 1) || substr(name, 2), pay = id + (SELECT pay FROM staff WHERE id = 1);
UPDATE notes SET name = (SELECT left(name, 1) FROM notes WHERE id = 1) || substr(name, 2);
