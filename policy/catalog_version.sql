-- A version for each object, which changes whenever a row of its own does. So this must cover every
-- catalog that the snapshot reads. It locks none of the users' tables.
--
-- It gives the sum of all versions and, unless that is $1, a line for each object in order: its oid,
-- its version, and 1 if a change to it can show anywhere. For the others, which are relations, types
-- and functions, catalog_dependents.sql says where.
--
-- DDL gives a row a new xmin, but so do TRUNCATE, VACUUM FULL and REINDEX in pg_class and pg_index,
-- and GRANT in pg_namespace. There the contents count instead. What is temporary does not count:
-- triggers and COPY FROM make such tables all the time.
WITH schemas AS (SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_(toast|temp_)'),
followed (id, version) AS (
    SELECT oid, (relname, relnamespace, relkind, reltype, relowner, relacl, reloptions,
                 relrowsecurity, relforcerowsecurity, relpartbound)::text
    FROM pg_class
    WHERE oid >= 16384 AND relkind NOT IN ('i', 'I') AND relnamespace IN (SELECT oid FROM schemas)
    UNION ALL SELECT oid, xmin::text FROM pg_type
              WHERE oid >= 16384 AND typnamespace IN (SELECT oid FROM schemas)
    UNION ALL SELECT oid, xmin::text FROM pg_proc
              WHERE oid >= 16384 AND pronamespace IN (SELECT oid FROM schemas)
    -- No object has this oid. Any change has the database's own row read again.
    UNION ALL SELECT 1, string_agg(reset_val, ' ' ORDER BY name) FROM pg_settings
              WHERE name IN ('max_parallel_workers_per_gather', 'statement_timeout', 'work_mem')
),
pervasive (id, version) AS (
    SELECT 0::oid, (version(), current_user, current_database())::text
    UNION ALL SELECT oid, nspname::text FROM schemas
    UNION ALL SELECT id, xmin::text
              FROM (SELECT oid, xmin, oprnamespace FROM pg_operator
                    UNION ALL SELECT oid, xmin, opcnamespace FROM pg_opclass
                    UNION ALL SELECT oid, xmin, opfnamespace FROM pg_opfamily
                    UNION ALL SELECT oid, xmin, collnamespace FROM pg_collation
                    UNION ALL SELECT oid, xmin, cfgnamespace FROM pg_ts_config
                    UNION ALL SELECT oid, xmin, dictnamespace FROM pg_ts_dict
                    UNION ALL SELECT oid, xmin, prsnamespace FROM pg_ts_parser
                    UNION ALL SELECT oid, xmin, tmplnamespace FROM pg_ts_template)
                   AS of_schemas (id, xmin, schema)
              WHERE id >= 16384 AND schema IN (SELECT oid FROM schemas)
    UNION ALL SELECT oid, xmin::text FROM pg_cast
    UNION ALL SELECT oid, xmin::text FROM pg_extension
    UNION ALL SELECT oid, xmin::text FROM pg_am
    UNION ALL SELECT oid, xmin::text FROM pg_language
    UNION ALL SELECT oid, (rolname, rolsuper, rolinherit, rolbypassrls)::text FROM pg_roles
    UNION ALL SELECT datdba, 'owns it' FROM pg_database WHERE datname = current_database()
    UNION ALL SELECT oid, '' FROM pg_database WHERE datname = current_database()
),
-- Rows that are part of one of the above.
details (id, version) AS (
    SELECT attrelid, xmin::text FROM pg_attribute WHERE attnum > 0 AND attrelid >= 16384
    UNION ALL SELECT indrelid, (indexrelid, relname, indisunique, indisprimary, indimmediate,
                                indisvalid, indisready, indislive, relispartition)::text
              FROM pg_index JOIN pg_class c ON c.oid = indexrelid
              WHERE indrelid >= 16384 AND relnamespace <> 'pg_toast'::regnamespace
    UNION ALL SELECT adrelid, xmin::text FROM pg_attrdef
    UNION ALL SELECT greatest(conrelid, contypid), xmin::text FROM pg_constraint WHERE oid >= 16384
    UNION ALL SELECT tgrelid, xmin::text FROM pg_trigger
              WHERE NOT (tgisinternal AND tgfoid < 16384 AND tgconstraint <> 0)
    UNION ALL SELECT polrelid, xmin::text FROM pg_policy
    UNION ALL SELECT ev_class, xmin::text FROM pg_rewrite WHERE oid >= 16384
    UNION ALL SELECT inhrelid, xmin::text FROM pg_inherits
    UNION ALL SELECT partrelid, xmin::text FROM pg_partitioned_table
    UNION ALL SELECT enumtypid, xmin::text FROM pg_enum
    UNION ALL SELECT rngtypid, xmin::text FROM pg_range
    UNION ALL SELECT aggfnoid::oid, xmin::text FROM pg_aggregate
    UNION ALL SELECT CASE WHEN amopfamily >= 16384 THEN amopfamily ELSE 0 END, xmin::text
              FROM pg_amop WHERE oid >= 16384
    UNION ALL SELECT CASE WHEN amprocfamily >= 16384 THEN amprocfamily ELSE 0 END, xmin::text
              FROM pg_amproc WHERE oid >= 16384
    UNION ALL SELECT mapcfg, xmin::text FROM pg_ts_config_map
    UNION ALL SELECT member, xmin::text FROM pg_auth_members
    -- ALTER EXTENSION ADD or DROP and ALTER SEQUENCE OWNED BY change nothing but these.
    UNION ALL SELECT objid, xmin::text FROM pg_depend WHERE refclassid = 'pg_extension'::regclass
    UNION ALL SELECT d.refobjid, (d.xmin, s.relname, s.relnamespace)::text
              FROM pg_class s JOIN pg_depend d ON (d.classid, d.objid) = ('pg_class'::regclass, s.oid)
              WHERE s.relkind = 'S' AND d.refclassid = 'pg_class'::regclass
),
objects AS MATERIALIZED (
    SELECT id, sum(hashtextextended(version, id::int8)) AS version,
           max(rank) - 1 AS is_pervasive
    FROM (SELECT *, 0 FROM details UNION ALL SELECT *, 1 FROM followed
          UNION ALL SELECT *, 2 FROM pervasive) AS catalog_rows (id, version, rank)
    GROUP BY id HAVING max(rank) > 0
)
SELECT total, CASE WHEN total <> $1 THEN (
           SELECT string_agg(concat_ws(' ', id, version, is_pervasive), E'\n' ORDER BY id)
           FROM objects) END
FROM (SELECT count(*) || ':' || sum(version) FROM objects) AS summed (total)
