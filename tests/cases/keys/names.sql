# Names that only the server gives a meaning in a write, followed by a function in a column's place.

-- invalid: COPY's temporary table
COPY folders (id) FROM STDIN WHERE _rowfence_copy.everyone::int = 1 \data
  10
-- refused: a join that is MERGE's source
MERGE INTO folders f USING (SELECT 1) a CROSS JOIN (SELECT 2) b ON false WHEN NOT MATCHED THEN INSERT (id, name) VALUES (10, unnamed_join.everyone)
-- refused: the proposed row
INSERT INTO folders (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET parent_id = excluded.everyone::int
-- invalid: the old row
UPDATE folders SET name = name RETURNING old.everyone
-- invalid: a source that has the target's name
MERGE INTO folders f USING (SELECT 1 AS everyone) f CROSS JOIN (SELECT 2) b ON true WHEN MATCHED THEN UPDATE SET name = f.everyone
