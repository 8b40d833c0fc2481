-- Only a superuser may mention some attributes at all, so each is named only if the role has it.
DO $$
DECLARE
    target text := current_setting('rowfence.role');
    excess text;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = target) THEN
        EXECUTE format('CREATE ROLE %I LOGIN', target);
    END IF;
    SELECT concat(CASE WHEN rolsuper THEN ' NOSUPERUSER' END,
                  CASE WHEN rolcreatedb THEN ' NOCREATEDB' END,
                  CASE WHEN rolcreaterole THEN ' NOCREATEROLE' END,
                  CASE WHEN rolreplication THEN ' NOREPLICATION' END,
                  CASE WHEN rolbypassrls THEN ' NOBYPASSRLS' END)
    INTO excess FROM pg_roles WHERE rolname = target;
    IF excess <> '' THEN
        EXECUTE format('ALTER ROLE %I%s', target, excess);
    END IF;
END $$;
