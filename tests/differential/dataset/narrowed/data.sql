-- Runs after ../data.sql. Some of tenant 3's rows become tenant 7's, and `visible_when` hides them.
UPDATE accounts SET tenant_id = 7 WHERE tenant_id = 3;
UPDATE "Odd Notes" SET "Org Id" = '7' WHERE "Org Id" = '3';

ALTER TABLE regions ADD tenant_id int;
UPDATE regions SET tenant_id = 7 WHERE id = 1;
INSERT INTO regions VALUES (11, 1, 'CANARY', 1, 9), (12, 2, 'CANARY', 2, 3);

-- Its orphan makes each new key of `lines` need a check.
CREATE TABLE traces AS SELECT 4000 AS line_id;

ALTER TABLE accounts ADD secret text DEFAULT 'CANARY';
ALTER TABLE lines ADD secret text DEFAULT 'CANARY';
ALTER TABLE logs ADD secret text DEFAULT 'CANARY';
UPDATE orgs SET label = 'CANARY' || label, code = 'CANARY' || code;
UPDATE tickets SET fuse = fuse + 1000;
