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

-- One statement's sorts and hashes could fill the server's disk. A limit that is already set stays.
DO $$
DECLARE
    target text := current_setting('rowfence.role');
BEGIN
    IF NOT EXISTS (SELECT FROM pg_settings WHERE name = 'temp_file_limit' AND setting <> '-1'
                     AND source IN ('configuration file', 'command line', 'global', 'database'))
       AND NOT EXISTS (
           SELECT FROM pg_db_role_setting, unnest(setconfig) AS setting
           WHERE setrole = (SELECT oid FROM pg_roles WHERE rolname = target)
             AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
             AND setting LIKE 'temp\_file\_limit=%') THEN
        EXECUTE format('ALTER ROLE %I SET temp_file_limit = %L', target, '10GB');
    END IF;
EXCEPTION WHEN insufficient_privilege THEN
    RAISE WARNING '% may not set temp_file_limit, so one statement of % can fill the server''s disk',
        current_user, target
        USING HINT = 'Set temp_file_limit among the server''s parameters, or run this as a superuser.';
END $$;
