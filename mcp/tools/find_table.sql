-- The tables that $1 fits best. It may be quoted, have its schema, or be in the wrong case.
SELECT oid, name, kind
FROM (
    SELECT oid, name, kind,
           rank() OVER (ORDER BY name <> $1, replace($1, '"', '') NOT IN (bare, qualified), NOT visible) AS place
    FROM (
        SELECT c.oid, pg_table_is_visible(c.oid) AS visible,
               concat(CASE WHEN NOT pg_table_is_visible(c.oid) THEN quote_ident(n.nspname) || '.' END,
                      quote_ident(c.relname)) AS name,
               CASE WHEN c.relkind IN ('v', 'm') THEN 'VIEW' ELSE 'TABLE' END AS kind,
               replace(c.relname::text, '"', '') AS bare,
               replace(concat(n.nspname, '.', c.relname), '"', '') AS qualified
        FROM pg_catalog.pg_class c
        JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
    ) tables
    WHERE lower(replace($1::text, '"', '') COLLATE "C") IN (lower(bare), lower(qualified))
) fitting
WHERE place = 1
ORDER BY name
LIMIT 20
