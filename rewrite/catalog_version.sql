-- Any DDL rewrites a row of one of these catalogs, which changes its xmin. Temporary tables, which
-- every COPY FROM makes, must not count.
WITH temporary AS (SELECT oid FROM pg_namespace WHERE nspname ~ '^pg_(toast_)?temp_'),
     relations AS (
         SELECT oid, xmin FROM pg_class
         WHERE oid >= 16384 AND relpersistence <> 't' AND relkind <> 't')
SELECT count(*) || ':' || coalesce(sum(hashtextextended(id || '/' || version, 0)), 0)
FROM (SELECT oid, xmin FROM relations
      UNION ALL SELECT attrelid, a.xmin FROM pg_attribute a JOIN relations r ON r.oid = attrelid
                WHERE attnum > 0 AND attrelid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_namespace WHERE oid NOT IN (TABLE temporary)
      UNION ALL SELECT oid, xmin FROM pg_type
                WHERE oid >= 16384 AND typnamespace NOT IN (TABLE temporary)
      UNION ALL SELECT oid, xmin FROM pg_constraint WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_proc WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_operator WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_cast WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_rewrite WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_attrdef
      UNION ALL SELECT oid, xmin FROM pg_trigger
      UNION ALL SELECT oid, xmin FROM pg_policy
      UNION ALL SELECT oid, xmin FROM pg_extension
      UNION ALL SELECT oid, xmin FROM pg_collation WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_ts_config WHERE oid >= 16384
      UNION ALL SELECT inhrelid, xmin FROM pg_inherits) AS objects (id, version)
