-- What the upstream role can do with each table and sequence.
SELECT c.oid AS relation,
       has_schema_privilege(c.relnamespace, 'USAGE') AS may_use_schema,
       CASE c.relkind WHEN 'S' THEN has_sequence_privilege(c.oid, 'USAGE, UPDATE') END AS may_advance,
       (SELECT string_agg(p, ' ') FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p
        WHERE has_table_privilege(c.oid, p)) AS on_table,
       (SELECT string_agg(p || ':' || a.attnum, ' ')
        FROM pg_attribute a, unnest('{SELECT,INSERT,UPDATE}'::text[]) p
        WHERE a.attrelid = c.oid AND a.attacl IS NOT NULL
          AND has_column_privilege(c.oid, a.attnum, p)) AS on_columns,
       (SELECT string_agg(d.refobjsubid::text, ' ')
        FROM pg_policy p JOIN pg_depend d ON d.classid = p.tableoid AND d.objid = p.oid
        WHERE p.polrelid = c.oid AND p.polname = 'rowfence'
          AND d.refclassid = c.tableoid AND d.refobjid = c.oid) AS policy_columns,
       pg_has_role(c.relowner, 'USAGE') AS is_owner,
       row_security_active(c.oid) AS is_secured,
       EXISTS (SELECT FROM pg_policy p, unnest(p.polroles) r
               WHERE p.polrelid = c.oid AND p.polname = 'rowfence'
                 AND (r = 0 OR pg_has_role(r, 'USAGE'))) AS has_our_policy,
       EXISTS (SELECT FROM pg_policy p
               WHERE p.polrelid = c.oid AND p.polname = 'rowfence'
                 AND pg_get_expr(p.polqual, c.oid) LIKE '%current_setting(''rowfence.tenants''%')
           AS trusts_setting,
       (SELECT string_agg(DISTINCT quote_ident(g.rolname), ', ')
        FROM pg_policy p, pg_roles g
        WHERE p.polrelid = c.oid AND p.polname = 'rowfence' AND pg_has_role(g.oid, 'MEMBER')
          AND g.rolname <> current_user AND (g.rolbypassrls OR g.oid <> ALL (p.polroles))
          AND has_any_column_privilege(g.oid, c.oid, 'SELECT, INSERT, UPDATE')) AS unbound_roles
FROM pg_class c
WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND c.relpersistence <> 't'
ORDER BY c.oid
