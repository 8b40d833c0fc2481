-- The start of the snapshot's query: the objects that the catalogs describe, and what each one's
-- description names. catalog_snapshot.sql continues it, and says what $1 and $2 are.
WITH
namespaces AS NOT MATERIALIZED (
    SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_(toast|temp_)'
),
relations AS MATERIALIZED (
    SELECT c.*, n.nspname, c.oid IN (SELECT unnest($2)) AS is_locked
    FROM pg_class c JOIN namespaces n ON n.oid = c.relnamespace
    WHERE c.oid = ANY ($1) AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'c', 'S')
),
types AS MATERIALIZED (
    SELECT t.*, n.nspname
    FROM pg_type t JOIN namespaces n ON n.oid = t.typnamespace WHERE t.oid = ANY ($1)
),
indexes AS MATERIALIZED (
    SELECT i.*, c.is_locked
    FROM relations c, LATERAL (SELECT * FROM pg_index WHERE indrelid = c.oid OFFSET 0) i
),
constraints AS MATERIALIZED (
    SELECT * FROM pg_constraint WHERE conrelid = ANY (ARRAY(SELECT oid FROM relations))
    UNION ALL SELECT * FROM pg_constraint
              WHERE contypid = ANY (ARRAY(SELECT oid FROM types WHERE typtype = 'd'))
),
defaults AS MATERIALIZED (
    SELECT * FROM pg_attrdef WHERE adrelid = ANY (ARRAY(SELECT oid FROM relations))
),
triggers AS MATERIALIZED (
    SELECT * FROM pg_trigger
    WHERE tgrelid = ANY (ARRAY(SELECT oid FROM relations)) AND (NOT tgisinternal OR tgqual IS NOT NULL)
),
rules AS MATERIALIZED (
    SELECT * FROM pg_rewrite WHERE ev_class = ANY (ARRAY(SELECT oid FROM relations WHERE oid >= 16384))
),
-- What the catalogs can describe besides. Each is read along with its `owner`. It names what
-- pg_depend lists under `class` and `object`, in one catalog alone when `only_in` is set, and also
-- the relation `beside`.
parts (owner, kind, id, name, class, object, only_in, beside) AS (
    SELECT i.indrelid, 'pg_class', c.oid, c.relname, c.tableoid, c.oid, NULL::regclass, i.indrelid
    FROM indexes i JOIN pg_class c ON c.oid = i.indexrelid
    UNION ALL SELECT greatest(conrelid, contypid), 'pg_constraint', oid, conname,
                     'pg_constraint'::regclass, oid,
                     CASE contype WHEN 'f' THEN 'pg_class'::regclass END, conindid
              FROM constraints
    UNION ALL SELECT adrelid, 'pg_attrdef', oid, NULL, 'pg_attrdef'::regclass, oid, NULL, adrelid
              FROM defaults
    UNION ALL SELECT tgrelid, 'pg_trigger', oid, NULL, 'pg_trigger'::regclass, oid, NULL, tgrelid
              FROM triggers WHERE NOT tgisinternal
    UNION ALL SELECT ev_class, 'pg_rewrite', oid, NULL, 'pg_rewrite'::regclass, oid, NULL, ev_class
              FROM rules
    UNION ALL SELECT ev_class, 'view_definition', ev_class, NULL, 'pg_rewrite'::regclass, oid, NULL,
                     ev_class
              FROM rules WHERE ev_type = '1'
    UNION ALL SELECT oid, 'domain_default', oid, NULL, 'pg_type'::regclass, oid, NULL, 0
              FROM types WHERE typdefault IS NOT NULL
    UNION ALL SELECT oid, 'pg_partitioned_table', oid, NULL, 'pg_class'::regclass, oid, NULL, oid
              FROM relations WHERE relkind = 'p'
    UNION ALL SELECT oid, kind::text, oid, name, kind, oid, only_in, 0
              FROM (SELECT tableoid::regclass, oid, NULL::name,
                           CASE pronargdefaults WHEN 0 THEN 'pg_type'::regclass END FROM pg_proc
                    UNION ALL SELECT tableoid, oid, NULL, 'pg_type' FROM pg_operator
                    UNION ALL SELECT tableoid, oid, NULL, NULL FROM pg_cast
                    UNION ALL SELECT tableoid, oid, extname, 'pg_namespace' FROM pg_extension
                    UNION ALL SELECT tableoid, oid, NULL, 'pg_namespace' FROM pg_am
                    UNION ALL SELECT tableoid, oid, NULL, 'pg_namespace' FROM pg_collation
                    UNION ALL SELECT tableoid, oid, NULL, 'pg_namespace' FROM pg_language
                    UNION ALL SELECT tableoid, oid, NULL, 'pg_namespace' FROM pg_opclass
                    UNION ALL SELECT tableoid, oid, NULL, 'pg_namespace' FROM pg_opfamily
                    UNION ALL SELECT tableoid, oid, NULL, 'pg_namespace' FROM pg_ts_config
                    UNION ALL SELECT tableoid, oid, NULL, 'pg_namespace' FROM pg_ts_dict)
                   AS o (kind, oid, name, only_in)
              WHERE oid = ANY ($1) AND oid >= 16384
),
-- Stored expressions, as the server's own trees: printing one would wait for a lock on its table.
-- An expression is about one column, or with `attnum` NULL about those that it reads.
expressions (kind, id, relation, attnum, tree) AS (
    SELECT 'pg_class', indexrelid, indrelid, NULL::int2, tree::text
    FROM indexes, LATERAL (VALUES (indexprs), (indpred)) AS trees (tree)
    UNION ALL SELECT 'pg_constraint', oid, conrelid, NULL, conbin::text FROM constraints
    -- An inheritance child's own check serves as its bounds.
    UNION ALL SELECT 'pg_class', conrelid, conrelid, NULL, conbin::text FROM constraints
              WHERE conislocal AND coninhcount = 0 AND conbin IS NOT NULL
                AND EXISTS (SELECT FROM pg_inherits WHERE inhrelid = conrelid OFFSET 0)
    UNION ALL SELECT 'pg_trigger', oid, tgrelid, NULL, tgqual::text FROM triggers
    UNION ALL SELECT 'pg_partitioned_table', partrelid, partrelid, NULL, partexprs::text
              FROM pg_partitioned_table WHERE partrelid = ANY ($1)
    UNION ALL SELECT 'pg_attrdef', oid, adrelid, attnum, adbin::text
              FROM defaults, LATERAL (VALUES (adnum), (NULL)) AS columns (attnum)
),
-- The columns that an expression may compare with a constant, or give one. What cannot hold a
-- tenant's id is cut out first: a test for NULL, a comparison of two columns, the name of a setting
-- (2077 and 3294 are current_setting), and a constant that is NULL, a boolean or a regclass.
constants (owner, kind, id, name, relation) AS (
    SELECT e.relation, 'constant in ' || e.kind, e.id, a.attname, e.relation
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
    SELECT ev_class,
           'constant in ' || CASE ev_type WHEN '1' THEN 'view_definition' ELSE 'pg_rewrite' END,
           CASE ev_type WHEN '1' THEN ev_class ELSE r.oid END, a.attname, a.attrelid
    FROM (SELECT oid, ev_class, ev_type FROM rules
          WHERE strpos(ev_qual::text || ev_action::text, '{CONST') > 0 OFFSET 0) r
    JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
    WHERE d.refclassid = 'pg_class'::regclass
),
mentions (owner, kind, id, name, class, object, attnum) AS (
    SELECT p.owner, p.kind, p.id, p.name, d.refclassid, d.refobjid, greatest(d.refobjsubid, 0)
    FROM parts p JOIN pg_depend d ON (d.classid, d.objid) = (p.class, p.object)
    WHERE p.id >= 16384 AND d.deptype IN ('n', 'a', 'i')
      AND d.refclassid = coalesce(p.only_in, d.refclassid)
    UNION SELECT owner, kind, id, name, 'pg_class'::regclass, beside, 0 FROM parts
          WHERE id >= 16384 OR kind = 'pg_class'
    -- Before PostgreSQL 15, what a generated column calls is recorded for the column.
    UNION SELECT a.adrelid, 'pg_attrdef', a.oid, NULL, d.refclassid, d.refobjid, 0
          FROM defaults a JOIN pg_depend d ON (d.objid, d.objsubid) = (a.adrelid, a.adnum)
          WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_proc'::regclass
    -- pg_depend leaves out what is built in. A cast has the formats 1 and 2.
    UNION SELECT ev_class, 'view_definition', ev_class, NULL,
                 CASE WHEN used[1] IS NULL THEN 'pg_proc' ELSE 'pg_class' END::regclass,
                 coalesce(used[1], used[2], used[3])::oid, 0
          FROM rules,
               regexp_matches(ev_action::text, ':relid (\d+)|:(?:agg|win)fnoid (\d+)|:funcid (\d+) '
                              ':funcresulttype \d+ :funcretset \w+ :funcvariadic \w+ :funcformat [03]',
                              'g') AS used
          WHERE ev_type = '1'
    -- A partition key's columns depend on their table, and not the other way round.
    UNION SELECT p.partrelid, 'pg_partitioned_table', p.partrelid, NULL, d.classid, d.objid, d.objsubid
          FROM pg_partitioned_table p
          JOIN pg_depend d ON (d.classid, d.objid) = ('pg_class'::regclass, p.partrelid)
          WHERE p.partrelid = ANY ($1) AND d.deptype = 'i' AND d.refobjid = d.objid
    UNION SELECT partrelid, 'pg_partitioned_table', partrelid, NULL, 'pg_class'::regclass, partrelid, attnum
          FROM pg_partitioned_table JOIN pg_attribute ON attrelid = partrelid AND attnum > 0 AND NOT attisdropped
          WHERE partrelid = ANY ($1) AND strpos(partexprs::text, ':varattno 0 ') > 0
    -- pg_depend leaves out a whole row. The number is MENTIONS_WHOLE_ROW.
    UNION SELECT ev_class, 'view_definition', ev_class, NULL, 'pg_class'::regclass, ev_class, 32767
          FROM rules WHERE ev_type = '1' AND strpos(ev_action::text, ':varattno 0 ') > 0
    -- In a constraint, an index or a partition key, a whole row stands for every column.
    UNION SELECT p.owner, p.kind, p.id, p.name, 'pg_class'::regclass, e.relation, a.attnum
          FROM expressions e JOIN parts p USING (kind, id),
               LATERAL (SELECT attnum FROM pg_attribute
                        WHERE attrelid = e.relation AND attnum > 0 AND NOT attisdropped OFFSET 0) a
          WHERE e.kind <> 'pg_trigger' AND strpos(e.tree, ':varattno 0 ') > 0
    -- A view's rule holds its definition, for which pg_views stands here.
    UNION SELECT ev_class, 'pg_rewrite', oid, NULL, 'pg_views'::regclass, ev_class, 0 FROM rules
          WHERE ev_type = '1'
    UNION SELECT owner, kind, id, name, 'pg_class'::regclass, relation, 0 FROM constants
    UNION SELECT contypid, 'constant in pg_constraint', oid, NULL, 'pg_type'::regclass, contypid, 0
          FROM constraints WHERE contypid >= 16384 AND strpos(conbin::text, '{CONST') > 0
    UNION SELECT oid, 'constant in domain_default', oid, NULL, 'pg_type'::regclass, oid, 0
          FROM types WHERE oid >= 16384 AND strpos(typdefaultbin::text, '{CONST') > 0
    UNION SELECT oid, 'pg_authid', oid, rolname, 0, 0, 0 FROM pg_roles
          WHERE oid = ANY ($1) AND (rolname = current_user OR rolname ~ '^pg_')
    UNION SELECT oid, 'pg_database', oid, datname, 0, 0, 0 FROM pg_database
          WHERE datname = current_database() AND oid = ANY ($1)
),
