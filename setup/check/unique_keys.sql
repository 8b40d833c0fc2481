-- Unique indexes and exclusion constraints, with the columns that two rows must agree on to clash.
-- Those that a partition has from its parent are left out.
SELECT i.indrelid AS relation, c.relname AS name, i.indisexclusion AS is_exclusion,
       (SELECT string_agg(pg_get_indexdef(i.indexrelid, n, true), ', ' ORDER BY n)
        FROM generate_series(1, i.indnkeyatts) n) AS definition,
       (SELECT coalesce(json_agg(a.attname), '[]')
        FROM generate_series(1, i.indnkeyatts) n
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[n - 1])
        LEFT JOIN pg_operator o ON o.oid = x.conexclop[n]
        WHERE NOT i.indisexclusion OR o.oprname = '=') AS equal_columns,
       x.oid IS NOT NULL AS is_constraint, m.amname AS method,
       -- Its definition, in two parts, between which a first column can go.
       left(d.text, d.list_start) AS before_columns, substr(d.text, d.list_start + 1) AS from_columns,
       i.indisreplident OR EXISTS (
           SELECT FROM pg_depend
           WHERE deptype = 'n' AND (refclassid, refobjid) IN ((c.tableoid, c.oid), (x.tableoid, x.oid)))
           AS has_dependents
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
JOIN pg_am m ON m.oid = c.relam
LEFT JOIN pg_constraint x ON x.conindid = i.indexrelid AND x.contype IN ('p', 'u', 'x')
CROSS JOIN LATERAL (
    SELECT text, strpos(text, head) + length(head) - 1 AS list_start
    FROM (SELECT pg_get_constraintdef(x.oid), '(' WHERE x.oid IS NOT NULL
          UNION ALL
          SELECT replace(pg_get_indexdef(c.oid), format(' ON ONLY %s ', i.indrelid::regclass),
                         format(' ON %s ', i.indrelid::regclass)),
                 format(' ON %s USING %I (', i.indrelid::regclass, m.amname)
          WHERE x.oid IS NULL) AS parts (text, head)) d
WHERE (i.indisunique OR i.indisexclusion) AND i.indrelid >= 16384 AND NOT c.relispartition
ORDER BY i.indrelid, c.relname
