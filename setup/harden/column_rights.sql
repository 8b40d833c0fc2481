-- What the operator has let the role that the setting rowfence.role names do with single columns.
-- An earlier script's grants are left out: they include tableoid, or are on a view, which has none.
WITH target AS (SELECT oid FROM pg_roles WHERE rolname = current_setting('rowfence.role'))
SELECT c.oid AS relation, g.privilege_type AS privilege,
       string_agg(a.attnum::text, ' ') AS columns,
       EXISTS (SELECT FROM aclexplode(c.relacl) w
               WHERE w.grantee = (TABLE target) AND w.privilege_type = g.privilege_type)
           AS has_whole_table
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND NOT a.attisdropped,
     aclexplode(a.attacl) g
WHERE g.grantee = (TABLE target) AND c.relkind <> 'v'
GROUP BY 1, 2, 4 HAVING NOT bool_or(a.attname = 'tableoid')
ORDER BY 1, 2
