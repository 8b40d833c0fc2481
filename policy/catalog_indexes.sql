-- Each key of each index, for catalog_snapshot.sql.
index_keys AS (
    SELECT i.indrelid, i.indexrelid, n AS place, a.attname,
           CASE WHEN a.attname IS NULL AND NOT i.is_locked
                THEN pg_get_indexdef(i.indexrelid, n, false) END AS expression,
           CASE WHEN a.attname IS NULL THEN i.indexprs::text END AS tree,
           cardinality(array_positions(i.indkey[0:n - 2], 0::int2)) AS earlier_expressions,
           -- Every row has been through it, and through no code that could have an effect.
           i.indisvalid AND i.indpred IS NULL AND NOT EXISTS (
               SELECT FROM pg_depend d
               WHERE (d.classid, d.objid) = ('pg_class'::regclass, i.indexrelid)
                 AND d.refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
                 AND NOT EXISTS (SELECT FROM pg_depend e
                                 WHERE (e.classid, e.objid, e.deptype) = (d.refclassid, d.refobjid, 'e')))
               AS is_complete,
           i.indisunique AND i.indnkeyatts = 1 AS is_unique,
           p.amname = 'btree' OR p.opcname IN ('gin_trgm_ops', 'gist_trgm_ops') AS limits_length,
           p.amname IN ('gin', 'gist') AS is_searchable,
           CASE WHEN p.amname <> 'btree' THEN NULL
                WHEN p.opcname IN ('text_pattern_ops', 'varchar_pattern_ops') THEN 'p'
                WHEN l.collname IN ('C', 'POSIX') AND l.oid = a.attcollation THEN 'b'
                WHEN l.collname = 'C' THEN 'c'
                WHEN l.collname = 'default' AND l.oid = coalesce(a.attcollation, l.oid) AND EXISTS (
                    SELECT FROM pg_database d
                    WHERE datname = current_database()
                      AND CASE to_json(d) ->> 'datlocprovider' WHEN 'b' THEN true WHEN 'i' THEN false
                               ELSE datcollate IN ('C', 'POSIX') END) THEN 'b' END AS byte_order,
           ARRAY(SELECT found[1]::int FROM regexp_matches(i.indpred::text, ':varattno (\d+)', 'g') found)
               AS predicate_columns,
           -- These give rows in the order of their keys or of the table, or only by a distance.
           CASE WHEN p.amname NOT IN ('btree', 'gin', 'brin', 'bloom', 'hnsw', 'ivfflat') THEN ARRAY(
               SELECT attname FROM pg_attribute
               WHERE attrelid = i.indrelid AND (
                   attnum = ANY (i.indkey)
                   OR concat(i.indexprs, i.indpred) LIKE '%:varattno ' || attnum || ' %')
               ORDER BY attnum) END AS unordered_columns,
           x.relname AS index_name,
           -- What is computed for an entry, once for each index. A generated column counts.
           CASE WHEN n = 1 AND NOT x.relispartition THEN nullif(concat(i.indexprs, i.indpred, (
               SELECT string_agg('{VAR :varattno ' || attnum || ' }', '' ORDER BY attnum)
               FROM pg_attribute
               WHERE attrelid = i.indrelid AND attnum = ANY (i.indkey) AND attgenerated <> '')), '')
               END AS computed_trees
    FROM indexes i
    CROSS JOIN LATERAL (SELECT relname, relispartition FROM pg_class WHERE oid = i.indexrelid OFFSET 0) x
    CROSS JOIN generate_series(1, i.indnkeyatts) n
    CROSS JOIN LATERAL (SELECT opcname, (SELECT amname FROM pg_am WHERE oid = opcmethod)
                        FROM pg_opclass WHERE oid = i.indclass[n - 1] OFFSET 0) p
    LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[n - 1])
    LEFT JOIN pg_collation l ON l.oid = i.indcollation[n - 1]
    WHERE i.indrelid >= 16384
),
