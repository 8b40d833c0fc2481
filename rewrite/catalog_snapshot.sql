-- Everything that the rewriter decides by, as one JSON text. catalog_parse.c reads it by position.
members AS (
    SELECT d.classid, d.objid, e.extname
    FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
    WHERE d.refclassid = 'pg_extension'::regclass AND d.deptype = 'e'
),
owned_sequences AS (
    SELECT d.refobjid AS relation, d.refobjsubid AS attnum, d.objid AS sequence, d.deptype
    FROM pg_depend d JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S'
    WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass
),
partition_columns AS (
    SELECT d.objid, d.objsubid
    FROM pg_partitioned_table p
    JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = p.partrelid
    WHERE d.refobjid = p.partrelid AND d.deptype = 'i' AND p.partstrat <> 'h'
),
relation_columns AS (
    SELECT a.attrelid, json_agg(json_build_array(
        a.attname, a.atttypid::int8, a.atttypmod,
        format_type(a.atttypid, a.atttypmod), format_type(a.atttypid, -1),
        coalesce(pg_get_expr(d.adbin, d.adrelid),
                 'pg_catalog.nextval(' || quote_literal(s.sequence::regclass) || ')',
                 t.typdefault),
        a.attidentity, a.attgenerated, a.attnotnull,
        nullif(a.attcollation, 100)::int8, coalesce(NOT k.collisdeterministic, false),
        a.attnum = ANY (pk.conkey),
        c.relkind = 'p' AND (c.oid, a.attnum) IN (TABLE partition_columns))
        ORDER BY a.attnum) AS list
    FROM pg_attribute a
    JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'c')
    LEFT JOIN pg_type t ON t.oid = a.atttypid AND t.typtype = 'd'
    LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
    LEFT JOIN owned_sequences s ON (s.relation, s.attnum, s.deptype) = (a.attrelid, a.attnum, 'i')
    LEFT JOIN pg_collation k ON k.oid = a.attcollation
    LEFT JOIN pg_constraint pk ON pk.conrelid = a.attrelid AND pk.contype = 'p'
    WHERE a.attnum > 0 AND NOT a.attisdropped AND c.relpersistence <> 't'
    GROUP BY a.attrelid
),
relation_keys AS (
    SELECT k.conrelid, json_agg(json_build_array(
        k.conname, k.confrelid::int8,
        ARRAY(SELECT attname FROM unnest(k.conkey) WITH ORDINALITY u (attnum, place)
              JOIN pg_attribute USING (attnum) WHERE attrelid = k.conrelid ORDER BY place),
        ARRAY(SELECT attname FROM unnest(k.confkey) WITH ORDINALITY u (attnum, place)
              JOIN pg_attribute USING (attnum) WHERE attrelid = k.confrelid ORDER BY place),
        -- By way of JSON, because only PostgreSQL 18 has the column.
        to_json(k) ->> 'conenforced' IS DISTINCT FROM 'false',
        k.confupdtype, k.confdeltype) ORDER BY k.conname) AS list
    FROM pg_constraint k
    -- A key into a partitioned table has a copy for each partition that it may point into.
    WHERE k.contype = 'f' AND NOT EXISTS (
        SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid)
    GROUP BY k.conrelid
),
relation_parents AS (
    SELECT inhrelid, json_agg(inhparent::int8 ORDER BY inhseqno) AS list
    FROM pg_inherits GROUP BY inhrelid
),
relation_sequences AS (
    SELECT relation, json_agg(sequence::int8) AS list
    FROM (SELECT relation, sequence FROM owned_sequences
          UNION
          SELECT a.adrelid, s.oid
          FROM pg_attrdef a
          JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = a.oid
          JOIN pg_class s ON d.refclassid = 'pg_class'::regclass AND s.oid = d.refobjid
          WHERE s.relkind = 'S') AS used
    GROUP BY relation
),
domain_functions AS (
    SELECT k.contypid, json_agg(coalesce(o.oprcode::oid, d.refobjid)::int8) AS list
    FROM pg_constraint k
    JOIN pg_depend d ON d.classid = 'pg_constraint'::regclass AND d.objid = k.oid
    LEFT JOIN pg_operator o ON d.refclassid = 'pg_operator'::regclass AND o.oid = d.refobjid
    WHERE k.contypid <> 0 AND d.refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
    GROUP BY k.contypid
)
SELECT json_build_object(
    'server_version', current_setting('server_version_num')::int,
    'database', current_database(),
    'role', current_user,
    'encoding', current_setting('server_encoding'),
    'has_rowfence_policies', EXISTS (SELECT FROM pg_policy WHERE polname = 'rowfence'),
    'has_loose_collations', EXISTS (SELECT FROM pg_collation WHERE NOT collisdeterministic),
    'extensions', (SELECT json_agg(extname) FROM pg_extension),
    'schemas', (SELECT json_agg(json_build_array(oid::int8, nspname)) FROM namespaces),
    'relations', (
        SELECT json_agg(json_build_array(
            c.oid::int8, n.nspname, c.relname, c.relkind, c.reltype::int8,
            CASE c.relkind WHEN 'v' THEN pg_get_viewdef(c.oid) END,
            c.relhasrules AND c.relkind <> 'v',
            c.relhastriggers AND EXISTS (
                SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 7 = 7),
            a.list, k.list, p.list, s.list, d.list) ORDER BY c.oid)
        FROM pg_class c
        JOIN namespaces n ON n.oid = c.relnamespace
        LEFT JOIN relation_columns a ON a.attrelid = c.oid
        LEFT JOIN relation_keys k ON k.conrelid = c.oid
        LEFT JOIN relation_parents p ON p.inhrelid = c.oid
        LEFT JOIN relation_sequences s ON s.relation = c.oid
        LEFT JOIN (SELECT conrelid, json_agg(conname) AS list FROM pg_constraint
                   WHERE condeferrable GROUP BY conrelid) d ON d.conrelid = c.oid
        WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f', 'c', 'S')),
    'types', (
        SELECT json_agg(json_build_array(
            t.oid::int8, n.nspname, t.typname, m.extname, t.typtype, t.typcategory,
            CASE t.typcategory WHEN 'A' THEN t.typelem::int8 END, t.typarray::int8,
            coalesce(r.rngsubtype, whole.rngtypid, t.typbasetype)::int8, t.typtypmod,
            (to_json(r) ->> 'rngmultitypid')::int8, nullif(t.typcollation, 100)::int8,
            t.typrelid::int8, f.list))
        FROM pg_type t
        JOIN namespaces n ON n.oid = t.typnamespace
        LEFT JOIN members m ON m.classid = 'pg_type'::regclass AND m.objid = t.oid
        LEFT JOIN pg_range r ON r.rngtypid = t.oid
        LEFT JOIN pg_range whole ON (to_json(whole) ->> 'rngmultitypid')::oid = t.oid
        LEFT JOIN domain_functions f ON f.contypid = t.oid),
    'functions', (
        SELECT json_agg(json_build_array(
            p.oid::int8, n.nspname, p.proname, m.extname, p.prokind,
            -- An aggregate is marked immutable whatever its steps are.
            coalesce((SELECT max(s.provolatile::text) FROM pg_aggregate a
                      JOIN pg_proc s ON s.oid IN (a.aggtransfn, a.aggfinalfn)
                      WHERE p.prokind = 'a' AND a.aggfnoid = p.oid), p.provolatile::text),
            p.prolang = 12 AND p.prosrc ~ '^(multi)?range_constructor[0-9]$',
            p.proretset, p.provariadic <> 0, p.prorettype::int8,
            p.proargtypes::oid[]::int8[], p.pronargdefaults,
            CASE WHEN p.proargmodes IS NOT NULL THEN (
                SELECT json_agg(json_build_array(coalesce(name, ''), type::int8) ORDER BY place)
                FROM unnest(p.proargnames, p.proallargtypes, p.proargmodes)
                     WITH ORDINALITY u (name, type, mode, place)
                WHERE mode IN ('o', 'b', 't')) END))
        FROM pg_proc p
        JOIN namespaces n ON n.oid = p.pronamespace
        LEFT JOIN members m ON m.classid = 'pg_proc'::regclass AND m.objid = p.oid),
    'operators', (
        SELECT json_agg(json_build_array(
            o.oid::int8, n.nspname, o.oprname, m.extname,
            o.oprleft::int8, o.oprright::int8, o.oprresult::int8, o.oprcode::oid::int8))
        FROM pg_operator o
        JOIN namespaces n ON n.oid = o.oprnamespace
        LEFT JOIN members m ON m.classid = 'pg_operator'::regclass AND m.objid = o.oid),
    'casts', (
        SELECT json_agg(json_build_array(
            oid::int8, castsource::int8, casttarget::int8, castcontext, castfunc::int8))
        FROM pg_cast),
    'parts', (
        SELECT json_agg(json_build_array(kind, id::int8, name, classes, objects))
        FROM (SELECT kind, id, name,
                     json_agg(class::regclass) FILTER (WHERE object <> 0) AS classes,
                     json_agg(object::int8) FILTER (WHERE object <> 0) AS objects
              FROM mentions GROUP BY kind, id, name) AS grouped)
)::text
