-- One line for each table or view. $1 is a text to search for, and $2 the lines to skip.
SELECT concat(
    CASE WHEN NOT pg_table_is_visible(c.oid) THEN quote_ident(n.nspname) || '.' END,
    quote_ident(c.relname),
    CASE WHEN c.relkind IN ('v', 'm') THEN ' (view)' END,
    ' -- ' || left(obj_description(c.oid, 'pg_class'), 200))
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  AND ($1::text = ''
       OR strpos(lower(concat(n.nspname, '.', c.relname, ' ', obj_description(c.oid, 'pg_class'))), lower($1)) > 0
       OR c.oid IN (SELECT attrelid FROM pg_catalog.pg_attribute
                    WHERE attnum > 0 AND NOT attisdropped AND strpos(lower(attname::text), lower($1)) > 0))
ORDER BY NOT pg_table_is_visible(c.oid), n.nspname, c.relname
OFFSET $2 LIMIT 501
