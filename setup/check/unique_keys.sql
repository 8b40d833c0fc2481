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
       (SELECT coalesce(json_agg(a.attname), '[]')
        FROM pg_index u JOIN pg_attribute a ON (a.attrelid, a.attnum) = (u.indrelid, u.indkey[0])
        WHERE u.indrelid = i.indrelid AND u.indisunique AND u.indnkeyatts = 1 AND u.indpred IS NULL)
           AS unique_columns
FROM pg_index i
JOIN pg_class c ON c.oid = i.indexrelid
LEFT JOIN pg_constraint x ON x.conindid = i.indexrelid AND x.contype = 'x'
WHERE (i.indisunique OR i.indisexclusion) AND i.indrelid >= 16384 AND NOT c.relispartition
ORDER BY i.indrelid, c.relname
