-- What the role that the setting rowfence.role names may do with single columns.
WITH target AS (SELECT oid FROM pg_roles WHERE rolname = current_setting('rowfence.role'))
SELECT c.oid AS relation, g.privilege_type AS privilege,
       string_agg(DISTINCT quote_ident(a.attname), ', ') AS columns,
       EXISTS (SELECT FROM aclexplode(c.relacl) w
               WHERE w.grantee = (TABLE target) AND w.privilege_type = g.privilege_type)
           AS has_whole_table,
       bool_and(EXISTS (SELECT FROM pg_constraint k
                        WHERE k.confrelid = c.oid AND a.attnum = ANY (k.confkey))) AS are_keys
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND NOT a.attisdropped,
     aclexplode(a.attacl) g
WHERE g.grantee = (TABLE target)
GROUP BY 1, 2, 4
ORDER BY 1, 2
