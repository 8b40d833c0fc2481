-- Code that runs inside the server, where no filter applies: functions, triggers and rules.
-- `may_query` is a guess from the source, and is true whenever there is no source to read.
WITH
own_functions AS (
    SELECT p.oid, p.proname, p.prosrc, l.lanname,
           -- A trigger's test of TG_OP names no table, and nor does IS DISTINCT FROM.
           regexp_replace(p.prosrc, $$'(insert|update|delete|truncate)'|distinct\s+from$$, '', 'gi')
               AS source,
           EXISTS (SELECT FROM pg_depend d
                   WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e')
               AS in_extension
    FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
    WHERE p.oid >= 16384
),
judged AS (
    SELECT f.oid, f.proname, f.prosrc, f.in_extension,
           f.lanname NOT IN ('sql', 'plpgsql', 'internal')
           OR f.source ~* '\m(from|table|insert|update|delete|merge|truncate|execute|call)\M|_to_xml'
           OR EXISTS (SELECT FROM regexp_matches(f.source, '(\w+)"?\s*\(', 'g') called
                      WHERE lower(called[1]) IN (SELECT lower(proname) FROM own_functions
                                                 WHERE NOT in_extension))
           -- A body written in standard SQL has no source, but the server knows what it uses.
           OR EXISTS (SELECT FROM pg_depend d
                      WHERE d.classid = 'pg_proc'::regclass AND d.objid = f.oid
                        AND d.refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass))
               AS may_query
    FROM own_functions f
)
SELECT 'function' AS kind, 0::oid AS relation, oid AS function, oid::regprocedure::text AS name,
       may_query, '' AS source
FROM judged WHERE NOT in_extension
UNION ALL
SELECT 'trigger', t.tgrelid, f.oid, t.tgname, f.may_query,
       CASE WHEN t.tgtype & 3 = 3 THEN f.prosrc ELSE '' END
FROM pg_trigger t JOIN judged f ON f.oid = t.tgfoid
WHERE NOT t.tgisinternal AND t.tgenabled <> 'D' AND t.tgparentid = 0
UNION ALL
SELECT 'rule', ev_class, 0, rulename, true, ''
FROM pg_rewrite WHERE ev_type <> '1' AND ev_enabled <> 'D'
ORDER BY 1, 2, 4
