# WHERE CURRENT OF, on a cursor that has scanned every tenant's rows.

-- hides 3: a write at a cursor over a shared view
BEGIN
DECLARE c CURSOR FOR SELECT * FROM project_ids WHERE id = 3
MOVE c
UPDATE projects SET lines = 1 WHERE CURRENT OF c RETURNING id
-- hides 3: the same behind a fence
BEGIN
DECLARE c CURSOR FOR SELECT * FROM (TABLE project_ids) p WHERE 9 / id = 3
MOVE c
UPDATE projects SET lines = 1 WHERE CURRENT OF c RETURNING id
-- hides 3: the same over a listed function
BEGIN
DECLARE c CURSOR FOR SELECT * FROM folder_ids() id WHERE id = 3
MOVE c
UPDATE folders SET parent_id = NULL WHERE CURRENT OF c RETURNING id
-- same: a writer reads such views and functions
TABLE units
SELECT public.units.id, units FROM public.units WHERE 1 / id = 1
SELECT * FROM folders, LATERAL folder_ids() f (n) LEFT JOIN units u ON u.id = n, generate_series(1, folders.id) WHERE n = folders.id
SELECT (SELECT id FROM units WHERE id = f.id) FROM folders f GROUP BY (SELECT id FROM units WHERE id = f.id)
UPDATE folders SET name = 'x' FROM units WHERE units.id = folders.id RETURNING *
