-- How each relation stands now towards the role that the setting rowfence.role names.
WITH target AS (SELECT oid FROM pg_roles WHERE rolname = current_setting('rowfence.role'))
SELECT c.oid AS relation, c.relowner::regrole AS owner,
       EXISTS (SELECT FROM target t WHERE pg_has_role(t.oid, c.relowner, 'MEMBER')) AS is_owner,
       EXISTS (SELECT FROM (SELECT c.relacl
                            UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = c.oid) l,
                           aclexplode(l.relacl) a
               WHERE a.grantee = (TABLE target)) AS has_grants,
       has_table_privilege('public', c.oid, 'SELECT, INSERT, UPDATE, DELETE') AS is_public,
       c.relrowsecurity AND NOT EXISTS (
           SELECT FROM pg_policy
           WHERE polrelid = c.oid AND polname = 'rowfence_base' AND polroles = '{0}')
           AS has_own_row_security,
       EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid AND polname = 'rowfence'
                                       AND polroles = ARRAY(TABLE target)) AS is_bound_alone,
       (SELECT string_agg(', ' || r::regrole::text, '')
        FROM pg_policy p, unnest(p.polroles) r
        WHERE p.polrelid = c.oid AND p.polname = 'rowfence'
          AND r <> 0 AND r IS DISTINCT FROM (TABLE target)) AS other_bound_roles,
       (SELECT string_agg(t.tgname, ', ' ORDER BY t.tgname)
        FROM pg_trigger t JOIN pg_proc f ON f.oid = t.tgfoid
        WHERE t.tgrelid = c.oid AND NOT t.tgisinternal AND t.tgparentid = 0 AND NOT f.prosecdef)
           AS triggers
FROM pg_class c
WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND c.relpersistence <> 't'
ORDER BY c.relnamespace::regnamespace::text, c.relname
