-- The start of the snapshot's query: the objects that the catalogs describe, and what each one's
-- description names. catalog_snapshot.sql continues it.
WITH
namespaces AS (
    SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_(toast|temp_)'
),
-- What the catalogs can describe besides. Each names what pg_depend lists under `class` and
-- `object`, in one catalog alone when `only_in` is set, and also the relation `beside`.
parts (kind, id, name, class, object, only_in, beside) AS (
    SELECT 'pg_class', c.oid, c.relname, c.tableoid, c.oid, NULL::regclass, i.indrelid
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    WHERE c.relnamespace IN (SELECT oid FROM namespaces)
    UNION ALL SELECT 'pg_constraint', oid, NULL, tableoid, oid,
                     CASE contype WHEN 'f' THEN 'pg_class'::regclass END, conindid
              FROM pg_constraint
    UNION ALL SELECT 'pg_attrdef', oid, NULL, tableoid, oid, NULL, adrelid FROM pg_attrdef
    UNION ALL SELECT 'pg_trigger', oid, NULL, tableoid, oid, NULL, tgrelid
              FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT 'pg_rewrite', oid, NULL, tableoid, oid, NULL, ev_class FROM pg_rewrite
    UNION ALL SELECT 'view_definition', ev_class, NULL, tableoid, oid, NULL, ev_class
              FROM pg_rewrite WHERE ev_type = '1'
    UNION ALL SELECT 'domain_default', oid, NULL, tableoid, oid, NULL, 0
              FROM pg_type WHERE typdefault IS NOT NULL
    UNION ALL SELECT 'pg_partitioned_table', partrelid, NULL, 'pg_class'::regclass, partrelid, NULL,
                     partrelid
              FROM pg_partitioned_table
    UNION ALL SELECT 'pg_proc', oid, NULL, tableoid, oid,
                     CASE pronargdefaults WHEN 0 THEN 'pg_type'::regclass END, 0 FROM pg_proc
    UNION ALL SELECT 'pg_operator', oid, NULL, tableoid, oid, 'pg_type', 0 FROM pg_operator
    UNION ALL SELECT 'pg_cast', oid, NULL, tableoid, oid, NULL, 0 FROM pg_cast
    UNION ALL SELECT tableoid::regclass::text, oid, name, tableoid, oid, 'pg_namespace', 0
              FROM (SELECT tableoid, oid, extname FROM pg_extension
                    UNION ALL SELECT tableoid, oid, NULL FROM pg_am
                    UNION ALL SELECT tableoid, oid, NULL FROM pg_collation
                    UNION ALL SELECT tableoid, oid, NULL FROM pg_language
                    UNION ALL SELECT tableoid, oid, NULL FROM pg_opclass
                    UNION ALL SELECT tableoid, oid, NULL FROM pg_opfamily
                    UNION ALL SELECT tableoid, oid, NULL FROM pg_ts_config
                    UNION ALL SELECT tableoid, oid, NULL FROM pg_ts_dict) AS o (tableoid, oid, name)
),
-- Stored expressions, as the server's own trees: printing one would wait for a lock on its table.
-- An expression is about one column, or with `attnum` NULL about those that it reads.
expressions (kind, id, relation, attnum, tree) AS (
    SELECT 'pg_class', indexrelid, indrelid, NULL::int2, tree::text
    FROM pg_index, LATERAL (VALUES (indexprs), (indpred)) AS trees (tree)
    UNION ALL SELECT 'pg_constraint', oid, conrelid, NULL, conbin::text FROM pg_constraint
    -- An inheritance child's own check serves as its bounds.
    UNION ALL SELECT 'pg_class', conrelid, conrelid, NULL, conbin::text FROM pg_constraint
              WHERE conislocal AND coninhcount = 0 AND conrelid IN (SELECT inhrelid FROM pg_inherits)
    UNION ALL SELECT 'pg_trigger', oid, tgrelid, NULL, tgqual::text FROM pg_trigger
    UNION ALL SELECT 'pg_partitioned_table', partrelid, partrelid, NULL, partexprs::text
              FROM pg_partitioned_table
    UNION ALL SELECT 'pg_attrdef', oid, adrelid, attnum, adbin::text
              FROM pg_attrdef, LATERAL (VALUES (adnum), (NULL)) AS columns (attnum)
),
-- The columns that an expression may compare with a constant, or give one. What cannot hold a
-- tenant's id is cut out first: a test for NULL, a comparison of two columns, the name of a setting
-- (2077 and 3294 are current_setting), and a constant that is NULL, a boolean or a regclass.
constants (kind, id, name, relation) AS (
    SELECT 'constant in ' || e.kind, e.id, a.attname, e.relation
    FROM (SELECT kind, id, relation, attnum,
                 regexp_replace(tree, '\{NULLTEST :arg \{VAR [^{}]*\}'
                                      '|:args \(\{VAR [^{}]*\} \{VAR [^{}]*\}\)'
                                      '|:funcid (2077|3294) [^{}]*\{CONST', '', 'g') AS tree
          FROM expressions WHERE relation >= 16384 AND strpos(tree, '{CONST') > 0 OFFSET 0) e
    JOIN pg_attribute a ON a.attrelid = e.relation AND a.attnum > 0
    WHERE e.tree ~ '\{CONST :consttype (?!(16|2205) )[^{}]*:constisnull false'
      AND coalesce(a.attnum = e.attnum,
                   strpos(e.tree, ':varattno ' || a.attnum || ' ') > 0
                   OR strpos(e.tree, ':varattno 0 ') > 0)
    -- A rule's tree is long, and numbers the columns of many tables, so any that it uses counts.
    UNION ALL
    SELECT 'constant in ' || CASE ev_type WHEN '1' THEN 'view_definition' ELSE 'pg_rewrite' END,
           CASE ev_type WHEN '1' THEN ev_class ELSE r.oid END, a.attname, a.attrelid
    FROM (SELECT oid, ev_class, ev_type FROM pg_rewrite
          WHERE oid >= 16384 AND strpos(ev_qual::text || ev_action::text, '{CONST') > 0 OFFSET 0) r
    JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
    WHERE d.refclassid = 'pg_class'::regclass
),
mentions (kind, id, name, class, object) AS (
    SELECT p.kind, p.id, p.name, d.refclassid, d.refobjid
    FROM parts p JOIN pg_depend d ON (d.classid, d.objid) = (p.class, p.object)
    WHERE p.id >= 16384 AND d.deptype IN ('n', 'a', 'i')
      AND d.refclassid = coalesce(p.only_in, d.refclassid)
    UNION SELECT kind, id, name, 'pg_class'::regclass, beside FROM parts
          WHERE id >= 16384 OR kind = 'pg_class'
    -- Before PostgreSQL 15, what a generated column calls is recorded for the column.
    UNION SELECT 'pg_attrdef', a.oid, NULL, d.refclassid, d.refobjid
          FROM pg_attrdef a JOIN pg_depend d ON (d.objid, d.objsubid) = (a.adrelid, a.adnum)
          WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_proc'::regclass
    -- pg_depend leaves out what is built in. A cast has the formats 1 and 2.
    UNION SELECT 'view_definition', ev_class, NULL,
                 CASE WHEN used[1] IS NULL THEN 'pg_proc' ELSE 'pg_class' END::regclass,
                 coalesce(used[1], used[2], used[3])::oid
          FROM pg_rewrite,
               regexp_matches(ev_action::text, ':relid (\d+)|:(?:agg|win)fnoid (\d+)|:funcid (\d+) '
                              ':funcresulttype \d+ :funcretset \w+ :funcvariadic \w+ :funcformat [03]',
                              'g') AS used
          WHERE oid >= 16384 AND ev_type = '1'
    -- A view's rule holds its definition, for which pg_views stands here.
    UNION SELECT 'pg_rewrite', oid, NULL, 'pg_views'::regclass, ev_class FROM pg_rewrite
          WHERE oid >= 16384 AND ev_type = '1'
    UNION SELECT kind, id, name, 'pg_class'::regclass, relation FROM constants
    UNION SELECT 'constant in pg_constraint', oid, NULL, 'pg_type'::regclass, contypid
          FROM pg_constraint WHERE contypid >= 16384 AND strpos(conbin::text, '{CONST') > 0
    UNION SELECT 'constant in domain_default', oid, NULL, 'pg_type'::regclass, oid
          FROM pg_type WHERE oid >= 16384 AND strpos(typdefaultbin::text, '{CONST') > 0
    UNION SELECT 'pg_authid', oid, rolname, 0, 0 FROM pg_roles
          WHERE rolname = current_user OR rolname ~ '^pg_'
    UNION SELECT 'pg_database', oid, datname, 0, 0 FROM pg_database
          WHERE datname = current_database()
),
