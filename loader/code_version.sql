-- Changes when code appears that a statement could run without the rewriter's knowing. Statements
-- wait for it, so it reads only catalogs that are small, and it locks none of the users' tables.
-- It may change for no reason: catalog_version.sql then decides.
SELECT count(*) || ':' || coalesce(sum(hashtextextended(xmin::text, oid::int8)), 0)
FROM (SELECT oid, xmin FROM pg_proc WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_operator WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_cast WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_opclass WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_rewrite WHERE oid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_trigger WHERE NOT tgisinternal
      UNION ALL SELECT oid, xmin FROM pg_constraint WHERE contypid >= 16384
      UNION ALL SELECT oid, xmin FROM pg_namespace) AS objects
