-- The columns by which a table's rows can be found without reading them all: those that lead an
-- index or a partition key. A column of a partitioned table also counts if it does in every leaf.
WITH leading_columns AS (
    SELECT a.attrelid AS relation, a.attname
    FROM (SELECT indrelid, indkey[0] FROM pg_index WHERE indisvalid AND indpred IS NULL
          UNION
          SELECT partrelid, partattrs[0] FROM pg_partitioned_table WHERE partstrat = 'l'
         ) AS k (attrelid, attnum)
    JOIN pg_attribute a USING (attrelid, attnum)
    WHERE a.attrelid >= 16384
),
leaves AS (
    SELECT p.partrelid AS relation, t.relid::oid AS leaf,
           count(*) OVER (PARTITION BY p.partrelid) AS leaf_count
    FROM pg_partitioned_table p, pg_partition_tree(p.partrelid) t
    WHERE t.isleaf
)
SELECT relation, attname AS name FROM leading_columns
UNION
SELECT l.relation, c.attname
FROM leaves l JOIN leading_columns c ON c.relation = l.leaf
GROUP BY l.relation, c.attname, l.leaf_count HAVING count(*) = l.leaf_count
