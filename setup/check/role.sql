-- What the upstream role can do on the server as a whole.
SELECT r.rolsuper AS is_superuser,
       concat_ws(', ',
           CASE WHEN r.rolcreaterole THEN 'CREATEROLE' END,
           CASE WHEN r.rolreplication THEN 'REPLICATION' END,
           (SELECT string_agg(rolname, ', ' ORDER BY rolname) FROM pg_roles g
            WHERE (g.rolsuper OR g.rolname ~ '^pg_(.*_server_|(read|write)_all_data)')
              AND pg_has_role(g.oid, 'MEMBER'))) AS powers,
       has_database_privilege(current_database(), 'TEMP') AS may_use_temp,
       pg_is_in_recovery() AS is_standby,
       -- By way of text, since a server before 15 has no such function.
       r.rolsuper OR CASE WHEN current_setting('server_version_num')::int >= 150000 THEN
           query_to_xml('SELECT has_parameter_privilege(''log_min_messages'', ''SET'') AS may',
                        false, true, '')::text LIKE '%<may>true%' END AS may_quiet_log,
       least(current_setting('max_connections')::int
                 - current_setting('superuser_reserved_connections')::int,
             nullif(r.rolconnlimit, -1), nullif(d.datconnlimit, -1)) AS most_connections,
       coalesce(inet_server_addr() <> inet_client_addr()
                AND NOT inet_server_addr() <<= '127.0.0.0/8', false) AS is_remote
FROM pg_roles r, pg_database d
WHERE r.rolname = current_user AND d.datname = current_database()
