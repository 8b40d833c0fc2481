# Cursors and row locks.

-- same: WHERE CURRENT OF on a table that is partitioned by tenant
BEGIN
DECLARE locked CURSOR FOR SELECT id FROM meters ORDER BY id FOR UPDATE
FETCH locked
UPDATE meters SET reading = 2 WHERE CURRENT OF locked RETURNING *
DECLARE plain CURSOR FOR SELECT id FROM meters m WHERE 1 / reading < 5
FETCH plain
DELETE FROM meters WHERE CURRENT OF plain RETURNING *
FETCH ALL plain
COMMIT
-- same: a lock over a join with a shared view
SELECT * FROM projects JOIN units USING (id) FOR UPDATE
