-- The objects whose rows in the snapshot can show something of the relations, types and functions
-- in $1: a view prints its tables' names, a column its type's, a default an enum's label.
WITH RECURSIVE reached (class, id) AS (
    SELECT class::oid, id
    FROM unnest($1) id, unnest('{pg_class, pg_type, pg_proc}'::regclass[]) class
    -- The bounds of a default partition are made of all the others', and a unique key of its own
    -- holds them.
    UNION SELECT 'pg_class'::regclass::oid, partdefid FROM pg_partitioned_table
          WHERE partdefid <> 0 AND (
              EXISTS (SELECT FROM pg_inherits WHERE inhparent = partdefid OFFSET 0)
              OR EXISTS (SELECT FROM pg_index JOIN pg_class x ON x.oid = indexrelid
                         WHERE indrelid = partdefid AND (indisunique OR indisexclusion)
                           AND NOT x.relispartition OFFSET 0))
    UNION SELECT next.* FROM reached r, LATERAL (
        SELECT classid, objid FROM pg_depend
        WHERE (refclassid, refobjid) = (r.class, r.id)
          -- Thousands of foreign keys may point to one table, and they show nothing of it.
          AND CASE classid WHEN 'pg_constraint'::regclass
                   THEN (SELECT contype <> 'f' FROM pg_constraint WHERE oid = objid) ELSE true END
        -- A composite type's relation depends on the type, where a table's type depends on the table.
        UNION ALL SELECT 'pg_type'::regclass, reltype FROM pg_class
                  WHERE oid = r.id AND r.class = 'pg_class'::regclass AND reltype <> 0) next
)
SELECT DISTINCT coalesce(CASE class
    WHEN 'pg_class'::regclass THEN (SELECT indrelid FROM pg_index WHERE indexrelid = id)
    WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid FROM pg_attrdef WHERE oid = id)
    WHEN 'pg_constraint'::regclass
        THEN (SELECT greatest(conrelid, contypid) FROM pg_constraint WHERE oid = id)
    WHEN 'pg_policy'::regclass THEN (SELECT polrelid FROM pg_policy WHERE oid = id)
    WHEN 'pg_rewrite'::regclass THEN (SELECT ev_class FROM pg_rewrite WHERE oid = id)
    WHEN 'pg_trigger'::regclass THEN (SELECT tgrelid FROM pg_trigger WHERE oid = id) END, id)
FROM reached
