-- What the rewriter decides by, for the objects whose oids are in $1; 0 is the database itself. Each
-- row is an oid, a section of catalog_format.h, and a JSON array that catalog_parse.c and
-- catalog_relations.c read by position.
--
-- Work must follow the number of oids, not the size of the schema. So every catalog is reached from
-- $1 by an index. Where the planner might start from the other side, OFFSET 0 stops it.
--
-- An object's rows may show only itself, what catalog_dependents.sql leads to it from, and what
-- catalog_version.sql calls pervasive. Anything else would go stale.
--
-- Printing a view, or an expression that reads a column, takes a lock. That is left out for the
-- relations in $2, which are then `unread`.
members AS NOT MATERIALIZED (
    SELECT d.classid, d.objid, e.extname
    FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
    WHERE d.deptype = 'e'
),
owned_sequences AS NOT MATERIALIZED (
    SELECT d.refobjid AS relation, d.refobjsubid AS attnum, d.objid AS sequence, d.deptype
    FROM pg_depend d
    WHERE d.refclassid = 'pg_class'::regclass
      AND CASE d.classid WHEN 'pg_class'::regclass
          THEN (SELECT relkind = 'S' FROM pg_class WHERE oid = d.objid) END
),
-- What calls the database's own functions. An immutable one in C is taken at its word.
callers AS NOT MATERIALIZED (
    SELECT d.classid, d.objid
    FROM pg_depend d
    LEFT JOIN pg_operator o ON d.refclassid = 'pg_operator'::regclass AND o.oid = d.refobjid
    JOIN pg_proc p ON p.oid = coalesce(o.oprcode::oid, d.refobjid)
    WHERE d.refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass) AND p.oid >= 16384
      AND NOT (p.prolang IN (12, 13) AND p.provolatile = 'i')
),
index_columns AS NOT MATERIALIZED (
    SELECT i.indexrelid, i.indrelid, i.indexprs IS NOT NULL AS has_expressions, u.attnum
    FROM pg_index i, LATERAL (
        SELECT unnest(i.indkey[0:i.indnkeyatts - 1])
        UNION SELECT d.refobjsubid FROM pg_depend d
              WHERE (d.classid, d.objid) = ('pg_class'::regclass, i.indexrelid)
                AND ARRAY[d.refclassid, d.refobjid] = ARRAY[d.classid, i.indrelid]
                AND (i.indexprs IS NOT NULL OR i.indpred IS NOT NULL)
        UNION SELECT attnum FROM pg_attribute
              WHERE attrelid = i.indrelid AND attnum > 0 AND NOT attisdropped
                AND strpos(concat(i.indexprs, i.indpred), ':varattno 0 ') > 0) AS u (attnum)
    WHERE i.indrelid >= 16384
),
-- GiST measures a numrange against the stored ones by subtracting their bounds.
subtracted_columns AS NOT MATERIALIZED (
    SELECT c.indrelid, c.attnum
    FROM index_columns c
    JOIN pg_class x ON x.oid = c.indexrelid AND x.relam = (SELECT oid FROM pg_am WHERE amname = 'gist')
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.indrelid, c.attnum)
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE EXISTS (
        SELECT FROM pg_range r
        WHERE r.rngsubtype = 'numeric'::regtype AND r.rngsubdiff <> 0
          AND (ARRAY[t.oid, t.typbasetype] && ARRAY[r.rngtypid, (to_json(r) ->> 'rngmultitypid')::oid]
               OR c.has_expressions AND r.rngtypid IN (
                   SELECT atttypid FROM pg_attribute WHERE attrelid = c.indexrelid)))
),
relation_unique_keys AS NOT MATERIALIZED (
    SELECT i.indrelid, x.relname, x.relispartition, i.indisexclusion, i.indexrelid, i.indpred, i.indexprs,
           i.indnkeyatts, i.indkey, i.indcollation, i.indclass, i.indisvalid,
           to_json(i) ->> 'indnullsnotdistinct' = 'true' AS nulls_conflict
    FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
    WHERE (i.indisunique OR i.indisexclusion) AND i.indisready AND i.indrelid >= 16384
),
-- A default reads no column, but to print a row the server opens the table whose type it has.
column_defaults AS NOT MATERIALIZED (
    SELECT adrelid, adnum, adbin,
           adbin::text ~ '\{(VAR|ROW|FIELDSELECT) |:consttype \d{5}' AS needs_lock
    FROM pg_attrdef
),
unread AS (
    SELECT c.oid FROM relations c
    WHERE c.is_locked AND (
        c.relkind = 'v'
        OR EXISTS (SELECT FROM column_defaults WHERE adrelid = c.oid AND needs_lock OFFSET 0)
        OR EXISTS (SELECT FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
                   WHERE i.indrelid = c.oid
                     AND (i.indexprs IS NOT NULL OR (i.indisunique OR i.indisexclusion) AND (
                              i.indpred IS NOT NULL OR c.relispartition AND NOT x.relispartition))
                   OFFSET 0))
),
described_relations AS (
    SELECT c.oid, json_build_array(
        c.oid::int8, c.nspname, c.relname, c.relkind, c.reltype::int8,
        CASE WHEN c.relkind = 'v' AND NOT c.is_locked THEN pg_get_viewdef(c.oid) END,
        -- A table under a view whose own row security shows the view's owner other rows than this role.
        CASE WHEN c.relkind = 'v' AND NOT EXISTS (
            SELECT FROM pg_options_to_table(c.reloptions)
            WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END) THEN (
            SELECT min(t.relname::text)
            FROM pg_rewrite w
            JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid
            JOIN pg_class t ON d.refclassid = t.tableoid AND t.oid = d.refobjid
            WHERE w.ev_class = c.oid AND w.ev_type = '1' AND t.relrowsecurity AND 1 < (
                SELECT count(DISTINCT CASE
                    WHEN r.rolsuper OR r.rolbypassrls
                         OR pg_has_role(r.oid, t.relowner, 'USAGE') AND NOT t.relforcerowsecurity
                    THEN 'all'
                    ELSE (SELECT CASE WHEN bool_and(polpermissive) AND bool_or(
                                               CASE WHEN polqual::text LIKE '{CONST %'
                                                    THEN pg_get_expr(polqual, 0) = 'true' END)
                                      THEN 'all'
                                      ELSE coalesce(array_agg(p.oid ORDER BY p.oid)::text, 'none') END
                          FROM pg_policy p
                          WHERE polrelid = t.oid AND polcmd IN ('r', '*') AND polname <> 'rowfence'
                            AND EXISTS (SELECT FROM unnest(polroles) bound
                                        WHERE bound = 0 OR pg_has_role(r.oid, bound, 'USAGE'))) END)
                FROM pg_roles r WHERE r.oid = c.relowner OR r.rolname = current_user)) END,
        g.events, g.before_insert_source IS NOT NULL, g.precedes_delete,
        f.sees_rows IS NOT NULL, f.sees_rows,
        c.relrowsecurity AND row_security_active(c.oid),
        pg_get_expr(c.relpartbound, 0) ~ '^FOR VALUES IN \([^,]*\)$',
        -- columns
        (SELECT json_agg(json_build_array(
             a.attname, a.atttypid::int8, a.atttypmod,
             format_type(a.atttypid, a.atttypmod), format_type(a.atttypid, -1),
             CASE WHEN a.atthasdef THEN (
                      SELECT CASE WHEN NOT needs_lock THEN pg_get_expr(adbin, 0)
                                  WHEN c.is_locked THEN '(not read)'
                                  ELSE pg_get_expr(adbin, adrelid) END
                      FROM column_defaults WHERE (adrelid, adnum) = (a.attrelid, a.attnum))
                  WHEN a.attidentity <> '' AND identity.sequence IS NOT NULL
                  THEN 'pg_catalog.nextval(' || quote_literal(identity.sequence::regclass) || ')'
                  ELSE (SELECT typdefault FROM pg_type WHERE oid = a.atttypid AND typtype = 'd') END,
             a.attidentity, a.attgenerated, a.attnotnull,
             nullif(a.attcollation, 100)::int8, coalesce(NOT k.collisdeterministic, false),
             a.attnum = ANY (numbers.in_primary_key), a.attnum = ANY (numbers.bounding),
             ARRAY[a.attnum, 0::int2] && numbers.checked, a.attnum = ANY (numbers.subtracted),
             -- A trigger assigns to it or to all of NEW, or has its name as an argument.
             CASE WHEN g.before_insert_source IS NOT NULL THEN
                 g.before_insert_source ~* (
                     '((;|\n|\*/|\m(begin|then|else|loop))\s*|\minto\M[^;]*)\mnew(\s*:?=|\s*(;|from\M)|\."?'
                     || regexp_replace(a.attname, '\W', '.', 'g') || '(?!\w))')
                 OR g.before_insert_source ~* '\mreturn\s+(?!(new|null|old|coalesce|case)\M)\S'
                 OR g.before_insert_words ~ ('\m' || regexp_replace(a.attname, '\W', '.', 'g') || '\M')
             END,
             k.collnamespace::regnamespace || '.' || quote_ident(k.collname), a.attnum,
             CASE WHEN a.atthasdef
                  THEN (SELECT adbin FROM pg_attrdef WHERE (adrelid, adnum) = (a.attrelid, a.attnum))
                  ELSE (SELECT typdefaultbin FROM pg_type WHERE oid = a.atttypid AND typtype = 'd')
             END::text)
             ORDER BY a.attnum)
         FROM pg_attribute a
         LEFT JOIN pg_collation k ON k.oid = a.attcollation
         LEFT JOIN LATERAL (SELECT sequence FROM owned_sequences s
                            WHERE a.attidentity <> ''
                              AND (s.relation, s.attnum, s.deptype) = (a.attrelid, a.attnum, 'i')
                            OFFSET 0) identity ON true
         WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND c.relkind <> 'S'),
        -- rules
        (SELECT json_agg(json_build_array(
             rulename, CASE ev_type WHEN '3' THEN 4 WHEN '4' THEN 8 ELSE 16 END) ORDER BY rulename)
         FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1' AND ev_enabled <> 'D'),
        -- unique keys
        (SELECT json_agg(json_build_array(
             i.relname, i.relispartition, i.indisexclusion, i.nulls_conflict,
             CASE WHEN NOT c.is_locked THEN pg_get_expr(i.indpred, i.indrelid) END,
             CASE WHEN c.relispartition AND NOT i.relispartition AND NOT c.is_locked
                  THEN pg_get_partition_constraintdef(c.oid) END,
             ARRAY(SELECT attnum FROM index_columns WHERE indexrelid = i.indexrelid ORDER BY 1),
             (SELECT json_agg(json_build_array(
                  a.attnum,
                  '(' || CASE WHEN a.attname IS NOT NULL THEN quote_ident(a.attname)
                              WHEN NOT c.is_locked THEN pg_get_indexdef(i.indexrelid, n, false) END
                      || ')' || coalesce(' COLLATE ' || l.collnamespace::regnamespace || '.'
                                         || quote_ident(l.collname), ''),
                  'OPERATOR(' || o.oprnamespace::regnamespace || '.' || o.oprname || ')',
                  o.oprname = '=' AND l.collisdeterministic IS NOT FALSE, o.oid::int8,
                  l.oid::int8) ORDER BY n)
              FROM generate_series(1, i.indnkeyatts) n
              LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, i.indkey[n - 1])
              LEFT JOIN pg_collation l ON l.oid = i.indcollation[n - 1]
              CROSS JOIN LATERAL (SELECT * FROM pg_opclass WHERE oid = i.indclass[n - 1] OFFSET 0) p
              CROSS JOIN LATERAL (SELECT * FROM pg_operator WHERE oid = coalesce(
                  (SELECT conexclop[n] FROM pg_constraint
                   WHERE i.indisexclusion AND conrelid = c.oid AND conindid = i.indexrelid
                     AND contype <> 'f'),
                  (SELECT amopopr FROM pg_amop
                   WHERE (amopfamily, amoplefttype, amoprighttype, amopstrategy)
                         = (p.opcfamily, p.opcintype, p.opcintype, 3))) OFFSET 0) o),
             (SELECT oid::int8 FROM pg_constraint
              WHERE conrelid = c.oid AND conindid = i.indexrelid AND contype IN ('p', 'u', 'x')),
             i.indpred::text, i.indexprs::text, i.indisvalid) ORDER BY i.relname)
         FROM relation_unique_keys i WHERE i.indrelid = c.oid),
        -- Foreign keys. Columns go by number, so that nothing here follows the parent.
        (SELECT json_agg(json_build_array(
             k.conname, k.confrelid::int8, k.conkey, k.confkey,
             -- By way of JSON, because only PostgreSQL 18 has the column.
             whole ->> 'conenforced' IS DISTINCT FROM 'false',
             k.confupdtype, k.confdeltype, k.convalidated, k.condeferrable, k.condeferred,
             whole ->> 'conperiod' = 'true',
             ARRAY(SELECT 'OPERATOR(' || o.oprnamespace::regnamespace || '.' || o.oprname || ')'
                   FROM unnest(k.conpfeqop) WITH ORDINALITY u (id, place)
                   JOIN pg_operator o ON o.oid = u.id ORDER BY place),
             ARRAY(SELECT coalesce(nullif(whole -> 'confdelsetcols', 'null') @> to_jsonb(attnum), true)
                   FROM unnest(k.conkey) WITH ORDINALITY u (attnum, place) ORDER BY place),
             k.conpfeqop::int8[]) ORDER BY k.conname)
         FROM (SELECT *, to_jsonb(k) AS whole FROM pg_constraint k
               WHERE conrelid = c.oid AND contype = 'f' OFFSET 0) k
         -- A key into a partitioned table has a copy for each partition that it may point into.
         WHERE (SELECT conrelid FROM pg_constraint WHERE oid = k.conparentid) IS DISTINCT FROM c.oid),
        -- parents
        ARRAY(SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno),
        -- sequences
        ARRAY(SELECT sequence::int8 FROM owned_sequences WHERE relation = c.oid
              UNION
              SELECT s.oid::int8
              FROM pg_attrdef a
              JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = a.oid
              JOIN pg_class s ON d.refclassid = s.tableoid AND s.oid = d.refobjid
              WHERE a.adrelid = c.oid AND s.relkind = 'S' ORDER BY 1),
        ARRAY(SELECT conname FROM pg_constraint WHERE conrelid = c.oid AND condeferrable ORDER BY 1),
        (SELECT lower(option_value) FROM pg_options_to_table(c.reloptions)
         WHERE option_name = 'check_option'),
        (SELECT option_value::boolean FROM pg_options_to_table(c.reloptions)
         WHERE option_name = 'security_barrier')
    ) AS fields
    FROM relations c,
    -- As in pg_trigger.tgtype, 3 is BEFORE each row, 4 is INSERT, 8 is DELETE and 16 is UPDATE.
    LATERAL (
        SELECT bit_or(t.tgtype & 28) AS events, bool_or(t.tgtype & 11 = 11) AS precedes_delete,
               string_agg(p.prosrc, ' ' ORDER BY t.tgname) FILTER (WHERE t.tgtype & 7 = 7)
                   AS before_insert_source,
               string_agg(replace(encode(t.tgargs, 'escape'), '\000', ' ')
                          || CASE l.lanname WHEN 'plpgsql' THEN '' ELSE p.prosrc END, ' ')
                   FILTER (WHERE t.tgtype & 7 = 7) AS before_insert_words
        FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_language l ON l.oid = p.prolang
        WHERE t.tgrelid = c.oid AND t.tgenabled <> 'D'
          AND NOT (t.tgisinternal AND t.tgfoid < 16384 AND t.tgconstraint <> 0)) g,
    LATERAL (
        SELECT bool_or(sees_rows) AS sees_rows
        FROM (SELECT tableoid, oid, false FROM pg_attrdef WHERE adrelid = c.oid
              UNION ALL SELECT tableoid, oid, true FROM pg_constraint
                        WHERE conrelid = c.oid AND contype = 'c'
              UNION ALL SELECT tableoid, oid, false FROM pg_policy
                        WHERE polrelid = c.oid AND polname !~ '^rowfence(_update|_delete)?$'
              UNION ALL SELECT 'pg_class'::regclass, indexrelid, false FROM pg_index
                        WHERE indrelid = c.oid
              UNION ALL SELECT 'pg_class'::regclass, c.oid, false WHERE c.relkind IN ('r', 'p')
              UNION ALL SELECT t.tableoid, t.oid, false
                        FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
                        WHERE a.attrelid = c.oid AND a.attnum > 0 AND a.atttypid >= 16384
                          AND t.typdefault IS NOT NULL) AS p (classid, objid, sees_rows)
        WHERE EXISTS (SELECT FROM callers WHERE (classid, objid) = (p.classid, p.objid) OFFSET 0)) f,
    LATERAL (
        SELECT (SELECT conkey FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')
                   AS in_primary_key,
               ARRAY(SELECT d.objsubid
                     FROM pg_partitioned_table p
                     JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = p.partrelid
                     WHERE p.partrelid = c.oid AND p.partstrat <> 'h' AND d.deptype = 'i'
                       AND d.refobjid = d.objid) AS bounding,
               ARRAY(SELECT unnest(conkey) FROM pg_constraint
                     WHERE conrelid = c.oid AND contype = 'c' AND coninhcount = 0) AS checked,
               ARRAY(SELECT attnum FROM subtracted_columns WHERE indrelid = c.oid) AS subtracted
        OFFSET 0) numbers
)
SELECT 0::oid, 'd', json_build_array(
    current_setting('server_version_num')::int, current_database(), current_user,
    current_setting('server_encoding'),
    EXISTS (SELECT FROM pg_policy WHERE polname = 'rowfence'),
    EXISTS (SELECT FROM pg_collation WHERE NOT collisdeterministic),
    ARRAY(SELECT extname FROM pg_extension ORDER BY oid),
    ARRAY(SELECT reset_val::int FROM pg_settings
          WHERE name IN ('max_parallel_workers_per_gather', 'statement_timeout', 'work_mem')
          ORDER BY name))::text COLLATE "C"
WHERE 0 = ANY ($1)
UNION ALL
SELECT oid, 's', json_build_array(oid::int8, nspname)::text FROM namespaces WHERE oid = ANY ($1)
UNION ALL
SELECT oid, 'r', fields::text FROM described_relations
UNION ALL
SELECT oid, 'u', json_build_array(oid::int8)::text FROM unread
UNION ALL
SELECT indrelid, 'i', json_agg(json_build_array(
    indrelid::int8, attname, expression, tree, earlier_expressions, is_complete, is_unique,
    limits_length, is_searchable, byte_order, predicate_columns, unordered_columns, index_name,
    computed_trees)
    ORDER BY indexrelid, place)::text
FROM index_keys GROUP BY indrelid
UNION ALL
SELECT t.oid, 't', json_build_array(
    t.oid::int8, t.nspname, t.typname,
    (SELECT extname FROM members WHERE (classid, objid) = ('pg_type'::regclass, t.oid)),
    t.typtype, t.typcategory, CASE t.typcategory WHEN 'A' THEN t.typelem::int8 END, t.typarray::int8,
    CASE t.typtype
        WHEN 'r' THEN (SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid)
        WHEN 'm' THEN (SELECT rngtypid FROM pg_range r
                       WHERE (to_json(r) ->> 'rngmultitypid')::oid = t.oid)
        ELSE t.typbasetype END::int8,
    t.typtypmod,
    CASE t.typtype WHEN 'r' THEN (
        SELECT (to_json(r) ->> 'rngmultitypid')::int8 FROM pg_range r WHERE rngtypid = t.oid) END,
    nullif(t.typcollation, 100)::int8, t.typrelid::int8,
    CASE t.typtype WHEN 'd' THEN ARRAY(
        SELECT coalesce(o.oprcode::oid, d.refobjid)::int8
        FROM pg_constraint k
        JOIN pg_depend d ON d.classid = 'pg_constraint'::regclass AND d.objid = k.oid
        LEFT JOIN pg_operator o ON d.refclassid = 'pg_operator'::regclass AND o.oid = d.refobjid
        WHERE k.contypid = t.oid AND d.refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
        ORDER BY 1) END)::text
FROM types t
UNION ALL
SELECT p.oid, 'f', json_build_array(
    p.oid::int8, n.nspname, p.proname,
    (SELECT extname FROM members WHERE (classid, objid) = ('pg_proc'::regclass, p.oid)), p.prokind,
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
        WHERE mode IN ('o', 'b', 't')) END)::text
FROM pg_proc p JOIN namespaces n ON n.oid = p.pronamespace WHERE p.oid = ANY ($1)
UNION ALL
SELECT o.oid, 'o', json_build_array(
    o.oid::int8, n.nspname, o.oprname,
    (SELECT extname FROM members WHERE (classid, objid) = ('pg_operator'::regclass, o.oid)),
    o.oprleft::int8, o.oprright::int8, o.oprresult::int8, o.oprcode::oid::int8,
    EXISTS (SELECT FROM pg_amop WHERE amopopr IN (o.oid, o.oprcom) AND amoppurpose = 'o' OFFSET 0))::text
FROM pg_operator o JOIN namespaces n ON n.oid = o.oprnamespace WHERE o.oid = ANY ($1)
UNION ALL
SELECT oid, 'c', json_build_array(
    oid::int8, castsource::int8, casttarget::int8, castcontext, castfunc::int8)::text
FROM pg_cast WHERE oid = ANY ($1)
UNION ALL
SELECT owner, 'p', json_build_array(
    kind, id::int8, name,
    json_agg(class::regclass ORDER BY class, object, attnum) FILTER (WHERE object <> 0),
    json_agg(object::int8 ORDER BY class, object, attnum) FILTER (WHERE object <> 0),
    json_agg(attnum ORDER BY class, object, attnum) FILTER (WHERE object <> 0))::text
FROM mentions GROUP BY owner, kind, id, name
ORDER BY 1, 2, 3
