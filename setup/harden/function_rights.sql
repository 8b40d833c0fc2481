-- The database's own functions: once each, and again for each table whose default or check calls it.
WITH uses AS (
    SELECT oid AS function, 0::oid AS relation FROM pg_proc WHERE oid >= 16384
    UNION
    SELECT d.refobjid, coalesce(a.adrelid, k.conrelid)
    FROM pg_depend d
    LEFT JOIN pg_attrdef a ON d.classid = 'pg_attrdef'::regclass AND a.oid = d.objid
    LEFT JOIN pg_constraint k ON d.classid = 'pg_constraint'::regclass AND k.oid = d.objid
    WHERE d.refclassid = 'pg_proc'::regclass AND coalesce(a.adrelid, k.conrelid) <> 0
)
SELECT function, relation, function::regprocedure AS signature,
       has_function_privilege('public', function, 'EXECUTE') AS is_public
FROM uses ORDER BY 1, 2
