-- Lets the proxy keep the parse trees that it asks for out of the server's log.
DO $$
BEGIN
    IF current_setting('server_version_num')::int >= 150000 THEN
        EXECUTE format('GRANT SET ON PARAMETER log_min_messages TO %I',
                       current_setting('rowfence.role'));
    END IF;
EXCEPTION WHEN insufficient_privilege THEN
    RAISE WARNING 'the server will log a parse tree for each new statement'
        USING HINT = format('Have a superuser run: GRANT SET ON PARAMETER log_min_messages TO %I',
                            current_setting('rowfence.role'));
END $$;
