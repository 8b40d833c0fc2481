-- The columns by which a table's rows can be found without reading them all: those that lead an
-- index or a partition key, and those that come second, with the first. A partial index serves the
-- columns of its condition. A column of a partitioned table also counts if it does in every leaf.
WITH places (relation, attnum, first, is_partial) AS (
    SELECT indrelid, indkey[0], 0, false FROM pg_index WHERE indisvalid AND indpred IS NULL
    UNION
    SELECT indrelid, indkey[1], indkey[0], false FROM pg_index
    WHERE indisvalid AND indpred IS NULL AND indnkeyatts > 1 AND indkey[0] > 0
    UNION
    SELECT partrelid, partattrs[0], 0, false FROM pg_partitioned_table WHERE partstrat = 'l'
    UNION
    SELECT indrelid, number[1]::int2, 0, true
    FROM pg_index, regexp_matches(indpred::text, ':varattno (\d+)', 'g') number WHERE indisvalid
),
columns AS (
    SELECT p.relation, a.attname AS name, f.attname AS first, p.is_partial
    FROM places p
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (p.relation, p.attnum)
    LEFT JOIN pg_attribute f ON (f.attrelid, f.attnum) = (p.relation, p.first)
    WHERE p.relation >= 16384
),
leaves AS (
    SELECT p.partrelid AS relation, t.relid::oid AS leaf,
           count(*) OVER (PARTITION BY p.partrelid) AS leaf_count
    FROM pg_partitioned_table p, pg_partition_tree(p.partrelid) t
    WHERE t.isleaf
)
TABLE columns
UNION
SELECT l.relation, c.name, c.first, c.is_partial
FROM leaves l JOIN columns c ON c.relation = l.leaf
GROUP BY l.relation, c.name, c.first, c.is_partial, l.leaf_count HAVING count(*) = l.leaf_count
