-- Each view or materialized view, with every table that it reads at any depth.
WITH RECURSIVE
direct AS (
    SELECT DISTINCT r.ev_class AS relation, d.refobjid AS source
    FROM pg_rewrite r
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
    WHERE r.ev_type = '1' AND r.ev_class >= 16384
      AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> r.ev_class
),
sources AS (
    TABLE direct
    UNION
    SELECT s.relation, d.source FROM sources s JOIN direct d ON d.relation = s.source
)
SELECT relation, source FROM sources ORDER BY 1, 2
