-- Changes whenever the snapshot would, so it must cover every catalog that the snapshot reads. It
-- locks none of the users' tables.
--
-- It should change at no other time: statements wait until the new snapshot is read, and any long
-- lock can hold that up. DDL gives a row a new xmin, but so do TRUNCATE, VACUUM FULL and REINDEX in
-- pg_class and pg_index, where the contents count instead. Temporary tables, which triggers and
-- every COPY FROM make, do not count.
WITH schemas AS (SELECT oid, xmin FROM pg_namespace WHERE nspname !~ '^pg_(toast|temp_)'),
     relations AS (
         SELECT oid, relkind,
                (relname, relnamespace, relkind, reltype, relowner, relacl, reloptions,
                 relrowsecurity, relforcerowsecurity, relpartbound)::text AS contents
         FROM pg_class WHERE oid >= 16384 AND relnamespace IN (SELECT oid FROM schemas)),
     rewritten (id, xmin) AS (
         SELECT oid, xmin FROM schemas
         UNION ALL SELECT attrelid, xmin FROM pg_attribute
                   WHERE attnum > 0 AND attrelid >= 16384
                     AND attrelid IN (SELECT oid FROM relations)
         UNION ALL SELECT id, xmin
                   FROM (SELECT oid, xmin, adrelid FROM pg_attrdef
                         UNION ALL SELECT oid, xmin, tgrelid FROM pg_trigger
                         UNION ALL SELECT oid, xmin, polrelid FROM pg_policy
                         UNION ALL SELECT oid, xmin, ev_class FROM pg_rewrite
                         UNION ALL SELECT inhparent, xmin, inhrelid FROM pg_inherits
                         UNION ALL SELECT partrelid, xmin, partrelid FROM pg_partitioned_table)
                        AS of_relations (id, xmin, relation)
                   WHERE relation IN (SELECT oid FROM relations)
         UNION ALL SELECT id, xmin
                   FROM (SELECT oid, xmin, typnamespace FROM pg_type
                         UNION ALL SELECT oid, xmin, connamespace FROM pg_constraint
                         UNION ALL SELECT oid, xmin, pronamespace FROM pg_proc
                         UNION ALL SELECT oid, xmin, oprnamespace FROM pg_operator
                         UNION ALL SELECT oid, xmin, opcnamespace FROM pg_opclass
                         UNION ALL SELECT oid, xmin, opfnamespace FROM pg_opfamily
                         UNION ALL SELECT oid, xmin, collnamespace FROM pg_collation
                         UNION ALL SELECT oid, xmin, cfgnamespace FROM pg_ts_config
                         UNION ALL SELECT oid, xmin, dictnamespace FROM pg_ts_dict
                         UNION ALL SELECT oid, xmin, prsnamespace FROM pg_ts_parser
                         UNION ALL SELECT oid, xmin, tmplnamespace FROM pg_ts_template)
                        AS of_schemas (id, xmin, schema)
                   WHERE id >= 16384 AND schema IN (SELECT oid FROM schemas)
         UNION ALL SELECT oid, xmin FROM pg_cast
         UNION ALL SELECT oid, xmin FROM pg_extension
         UNION ALL SELECT oid, xmin FROM pg_am
         UNION ALL SELECT oid, xmin FROM pg_amop WHERE oid >= 16384
         UNION ALL SELECT oid, xmin FROM pg_amproc WHERE oid >= 16384
         UNION ALL SELECT oid, xmin FROM pg_language
         UNION ALL SELECT oid, xmin FROM pg_enum
         UNION ALL SELECT rngtypid, xmin FROM pg_range
         UNION ALL SELECT aggfnoid::oid, xmin FROM pg_aggregate
         UNION ALL SELECT mapcfg, xmin FROM pg_ts_config_map
         UNION ALL SELECT member, xmin FROM pg_auth_members
         -- ALTER EXTENSION ADD or DROP and ALTER SEQUENCE OWNED BY change nothing but these.
         UNION ALL SELECT objid, xmin FROM pg_depend
                   WHERE refclassid = 'pg_extension'::regclass
         UNION ALL SELECT objid, xmin FROM pg_depend
                   WHERE classid = 'pg_class'::regclass
                     AND objid IN (SELECT oid FROM relations WHERE relkind = 'S'))
SELECT count(*) || ':' || coalesce(sum(hashtextextended(version, id::int8)), 0)
FROM (SELECT id, xmin::text FROM rewritten
      UNION ALL SELECT oid, contents FROM relations
      UNION ALL SELECT indexrelid, (indisunique, indisprimary, indimmediate, indisvalid, indisready,
                                    indislive)::text
                FROM pg_index WHERE indexrelid IN (SELECT oid FROM relations)
      UNION ALL SELECT 0, string_agg(reset_val, ' ' ORDER BY name) FROM pg_settings
                WHERE name IN ('work_mem', 'max_parallel_workers_per_gather', 'statement_timeout')
      UNION ALL SELECT oid, (rolname, rolsuper, rolinherit, rolbypassrls)::text FROM pg_roles
      UNION ALL SELECT oid, (datname, datdba)::text FROM pg_database
                WHERE datname = current_database()) AS objects (id, version)
