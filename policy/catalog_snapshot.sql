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
-- As in pg_trigger.tgtype, 4 is INSERT, 8 is DELETE and 16 is UPDATE.
relation_triggers AS (
    SELECT t.tgrelid, bit_or(t.tgtype & 28) AS events,
           string_agg(p.prosrc, ' ') FILTER (WHERE t.tgtype & 7 = 7) AS before_insert_source,
           string_agg(replace(encode(t.tgargs, 'escape'), '\000', ' ')
                      || CASE l.lanname WHEN 'plpgsql' THEN '' ELSE p.prosrc END, ' ')
               FILTER (WHERE t.tgtype & 7 = 7) AS before_insert_words
    FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_language l ON l.oid = p.prolang
    WHERE t.tgenabled <> 'D' AND NOT (t.tgisinternal AND t.tgfoid < 16384 AND t.tgconstraint <> 0)
    GROUP BY t.tgrelid
),
relation_rules AS (
    SELECT ev_class, json_agg(json_build_array(
        rulename, CASE ev_type WHEN '3' THEN 4 WHEN '4' THEN 8 ELSE 16 END)) AS list
    FROM pg_rewrite WHERE ev_type <> '1' AND ev_enabled <> 'D' GROUP BY ev_class
),
-- What calls the database's own functions. An immutable one in C is taken at its word.
callers AS (
    SELECT d.classid, d.objid
    FROM pg_depend d
    LEFT JOIN pg_operator o ON d.refclassid = 'pg_operator'::regclass AND o.oid = d.refobjid
    JOIN pg_proc p ON p.oid = coalesce(o.oprcode::oid, d.refobjid)
    WHERE d.refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass) AND p.oid >= 16384
      AND NOT (p.prolang IN (12, 13) AND p.provolatile = 'i')
),
relation_calls AS (
    SELECT relation, bool_or(sees_rows) AS sees_rows
    FROM (SELECT tableoid, oid, adrelid, false FROM pg_attrdef
          UNION ALL SELECT tableoid, oid, conrelid, true FROM pg_constraint WHERE contype = 'c'
          UNION ALL SELECT tableoid, oid, polrelid, false FROM pg_policy WHERE polname <> 'rowfence'
          UNION ALL SELECT 'pg_class'::regclass, indexrelid, indrelid, false FROM pg_index
          UNION ALL SELECT tableoid, oid, oid, false FROM pg_class WHERE relkind IN ('r', 'p')
          UNION ALL SELECT 'pg_type'::regclass, t.oid, a.attrelid, false
                    FROM pg_type t JOIN pg_attribute a ON a.atttypid = t.oid
                    WHERE t.typdefault IS NOT NULL) AS p (classid, objid, relation, sees_rows)
    JOIN callers USING (classid, objid)
    GROUP BY relation
),
index_columns AS (
    SELECT indexrelid, indrelid, unnest(indkey[0:indnkeyatts - 1]) AS attnum
    FROM pg_index WHERE indrelid >= 16384
    UNION SELECT i.indexrelid, i.indrelid, d.refobjsubid
          FROM pg_index i JOIN pg_depend d ON (d.objid, d.refobjid) = (i.indexrelid, i.indrelid)
          WHERE d.classid = 'pg_class'::regclass AND d.refclassid = d.classid
            AND (i.indexprs IS NOT NULL OR i.indpred IS NOT NULL)
),
-- GiST measures a numrange against the stored ones by subtracting their bounds.
subtracted_columns AS (
    SELECT c.indrelid, c.attnum
    FROM index_columns c
    JOIN pg_class x ON x.oid = c.indexrelid AND x.relam = (SELECT oid FROM pg_am WHERE amname = 'gist')
    JOIN pg_index i ON i.indexrelid = c.indexrelid
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.indrelid, c.attnum)
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE EXISTS (
        SELECT FROM pg_range r
        WHERE r.rngsubtype = 'numeric'::regtype AND r.rngsubdiff <> 0
          AND (ARRAY[t.oid, t.typbasetype] && ARRAY[r.rngtypid, (to_json(r) ->> 'rngmultitypid')::oid]
               OR i.indexprs IS NOT NULL AND r.rngtypid IN (
                   SELECT atttypid FROM pg_attribute WHERE attrelid = c.indexrelid)))
),
relation_unique_keys AS (
    SELECT i.indrelid, json_agg(json_build_array(
        x.relname, x.relispartition, i.indisexclusion,
        to_json(i) ->> 'indnullsnotdistinct' = 'true', pg_get_expr(i.indpred, i.indrelid),
        CASE WHEN c.relispartition AND NOT x.relispartition
             THEN pg_get_partition_constraintdef(c.oid) END,
        u.names,
        (SELECT json_agg(json_build_array(
             a.attname,
             -- Printing an expression locks its table, and a plain column need not.
             '(' || coalesce(quote_ident(a.attname), pg_get_indexdef(i.indexrelid, n, false)) || ')'
                 || coalesce(' COLLATE ' || l.collnamespace::regnamespace || '.'
                             || quote_ident(l.collname), ''),
             'OPERATOR(' || o.oprnamespace::regnamespace || '.' || o.oprname || ')',
             o.oprname = '=' AND l.collisdeterministic IS NOT FALSE, o.oid::int8) ORDER BY n)
         FROM generate_series(1, i.indnkeyatts) n
         LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[n - 1])
         LEFT JOIN pg_collation l ON l.oid = i.indcollation[n - 1]
         JOIN pg_opclass p ON p.oid = i.indclass[n - 1]
         JOIN pg_operator o ON o.oid = coalesce(k.conexclop[n], (
             SELECT amopopr FROM pg_amop
             WHERE (amopfamily, amoplefttype, amoprighttype, amopstrategy)
                   = (p.opcfamily, p.opcintype, p.opcintype, 3)))),
        k.oid::int8, i.indpred::text, i.indexprs::text) ORDER BY x.relname) AS list
    FROM pg_index i
    JOIN pg_class x ON x.oid = i.indexrelid
    JOIN pg_class c ON c.oid = i.indrelid AND c.relpersistence <> 't'
    LEFT JOIN pg_constraint k ON k.conindid = i.indexrelid AND k.contype IN ('p', 'u', 'x')
    LEFT JOIN (SELECT indexrelid, json_agg(attname) AS names
               FROM index_columns JOIN pg_attribute USING (attnum) WHERE attrelid = indrelid
               GROUP BY indexrelid) u ON u.indexrelid = i.indexrelid
    WHERE (i.indisunique OR i.indisexclusion) AND i.indrelid >= 16384
    GROUP BY i.indrelid
),
-- A table under a view whose own row security shows the view's owner other rows than this role.
views_with_rights AS (
    SELECT v.oid, min(t.relname::text) AS table_name
    FROM pg_class v
    JOIN pg_rewrite w ON w.ev_class = v.oid AND w.ev_type = '1'
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid
    JOIN pg_class t ON d.refclassid = 'pg_class'::regclass AND t.oid = d.refobjid
    WHERE v.relkind = 'v' AND t.relrowsecurity
      AND NOT EXISTS (SELECT FROM pg_options_to_table(v.reloptions)
                      WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END)
      AND 1 < (
          SELECT count(DISTINCT CASE
              WHEN r.rolsuper OR r.rolbypassrls
                   OR pg_has_role(r.oid, t.relowner, 'USAGE') AND NOT t.relforcerowsecurity
              THEN 'all'
              ELSE (SELECT CASE WHEN bool_and(polpermissive)
                                     AND bool_or(pg_get_expr(polqual, polrelid) = 'true') THEN 'all'
                                ELSE coalesce(array_agg(p.oid ORDER BY p.oid)::text, 'none') END
                    FROM pg_policy p
                    WHERE polrelid = t.oid AND polcmd IN ('r', '*') AND polname <> 'rowfence'
                      AND EXISTS (SELECT FROM unnest(polroles) bound
                                  WHERE bound = 0 OR pg_has_role(r.oid, bound, 'USAGE'))) END)
          FROM pg_roles r WHERE r.oid = v.relowner OR r.rolname = current_user)
    GROUP BY v.oid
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
        c.relkind = 'p' AND (c.oid, a.attnum) IN (TABLE partition_columns),
        (c.oid, a.attnum) IN (SELECT conrelid, unnest(conkey) FROM pg_constraint
                              WHERE contype = 'c' AND coninhcount = 0),
        (c.oid, a.attnum) IN (TABLE subtracted_columns),
        -- A trigger assigns to it or to all of NEW, or has its name as an argument.
        g.before_insert_source ~* (
            '((;|\n|\*/|\m(begin|then|else|loop))\s*|\minto\M[^;]*)\mnew(\s*:?=|\s*(;|from\M)|\."?'
            || regexp_replace(a.attname, '\W', '.', 'g') || '(?!\w))')
            OR g.before_insert_source ~* '\mreturn\s+(?!(new|null|old|coalesce|case)\M)\S'
            OR g.before_insert_words ~ ('\m' || regexp_replace(a.attname, '\W', '.', 'g') || '\M'),
        k.collnamespace::regnamespace || '.' || quote_ident(k.collname), a.attnum,
        coalesce(d.adbin, t.typdefaultbin)::text)
        ORDER BY a.attnum) AS list
    FROM pg_attribute a
    JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'c')
    LEFT JOIN pg_type t ON t.oid = a.atttypid AND t.typtype = 'd'
    LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
    LEFT JOIN owned_sequences s ON (s.relation, s.attnum, s.deptype) = (a.attrelid, a.attnum, 'i')
    LEFT JOIN pg_collation k ON k.oid = a.attcollation
    LEFT JOIN relation_triggers g ON g.tgrelid = a.attrelid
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
        k.confupdtype, k.confdeltype, k.convalidated, k.condeferrable,
        to_json(k) ->> 'conperiod' = 'true',
        ARRAY(SELECT 'OPERATOR(' || o.oprnamespace::regnamespace || '.' || o.oprname || ')'
              FROM unnest(k.conpfeqop) WITH ORDINALITY u (id, place)
              JOIN pg_operator o ON o.oid = u.id ORDER BY place),
        ARRAY(SELECT coalesce(nullif(to_jsonb(k) -> 'confdelsetcols', 'null') @> to_jsonb(attnum), true)
              FROM unnest(k.conkey) WITH ORDINALITY u (attnum, place) ORDER BY place),
        k.conpfeqop::int8[])
        ORDER BY k.conname) AS list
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
    'settings', (SELECT json_object_agg(name, reset_val::int) FROM pg_settings WHERE name IN
                     ('work_mem', 'max_parallel_workers_per_gather', 'statement_timeout')),
    'has_loose_collations', EXISTS (SELECT FROM pg_collation WHERE NOT collisdeterministic),
    'extensions', (SELECT json_agg(extname) FROM pg_extension),
    'schemas', (SELECT json_agg(json_build_array(oid::int8, nspname)) FROM namespaces),
    'relations', (
        SELECT json_agg(json_build_array(
            c.oid::int8, n.nspname, c.relname, c.relkind, c.reltype::int8,
            CASE c.relkind WHEN 'v' THEN pg_get_viewdef(c.oid) END,
            v.table_name, g.events, g.before_insert_source IS NOT NULL,
            f.relation IS NOT NULL, f.sees_rows,
            c.relrowsecurity AND row_security_active(c.oid),
            pg_get_expr(c.relpartbound, 0) ~ '^FOR VALUES IN \([^,]*\)$',
            a.list, w.list, u.list, k.list, p.list, s.list, d.list) ORDER BY c.oid)
        FROM pg_class c
        JOIN namespaces n ON n.oid = c.relnamespace
        LEFT JOIN relation_columns a ON a.attrelid = c.oid
        LEFT JOIN views_with_rights v ON v.oid = c.oid
        LEFT JOIN relation_triggers g ON g.tgrelid = c.oid
        LEFT JOIN relation_calls f ON f.relation = c.oid
        LEFT JOIN relation_rules w ON w.ev_class = c.oid
        LEFT JOIN relation_unique_keys u ON u.indrelid = c.oid
        LEFT JOIN relation_keys k ON k.conrelid = c.oid
        LEFT JOIN relation_parents p ON p.inhrelid = c.oid
        LEFT JOIN relation_sequences s ON s.relation = c.oid
        LEFT JOIN (SELECT conrelid, json_agg(conname) AS list FROM pg_constraint
                   WHERE condeferrable GROUP BY conrelid) d ON d.conrelid = c.oid
        WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f', 'c', 'S')),
    'index_keys', (
        SELECT json_agg(json_build_array(
            indrelid::int8, attname, expression, tree, is_complete, is_unique, limits_length,
            byte_order))
        FROM index_keys),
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
            p.prolang = 14 AND NOT p.prosecdef AND p.proconfig IS NULL,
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
