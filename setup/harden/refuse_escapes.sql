-- A function can SET ROLE to any role that this one is a member of, and leave its policies behind.
DO $$
DECLARE
    target name := current_setting('rowfence.role');
    escapes text;
BEGIN
    SELECT string_agg(quote_ident(g.rolname), ', ') INTO escapes
    FROM pg_roles g
    WHERE g.rolname <> target AND pg_has_role(target, g.oid, 'MEMBER')
      AND (g.rolsuper OR g.rolcreaterole OR g.rolreplication OR g.rolname ~ '^pg_.*_server_'
           OR EXISTS (SELECT FROM pg_policy p
                      WHERE p.polname = 'rowfence'
                        AND (g.rolbypassrls OR g.oid <> ALL (p.polroles))
                        AND (has_any_column_privilege(g.oid, p.polrelid, 'SELECT, INSERT, UPDATE')
                             OR has_table_privilege(g.oid, p.polrelid, 'DELETE, TRUNCATE'))));
    IF escapes IS NOT NULL THEN
        RAISE 'role % could leave its policies by SET ROLE to %', quote_ident(target), escapes
            USING HINT = 'Revoke that membership, and grant the role what it needs directly.';
    END IF;
END $$;
