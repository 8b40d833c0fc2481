# What tenants may use is described as on a direct connection.

-- same: columns
SELECT column_name, column_default, is_nullable, data_type, udt_name, domain_name, is_identity,
  generation_expression, character_maximum_length FROM information_schema.columns WHERE table_name = 'notes' AND column_name <> 'tenant_id'
SELECT attname, format_type(atttypid, atttypmod), atthasdef, col_description(attrelid, attnum), pg_get_expr(adbin, adrelid)
  FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = 'notes'::regclass AND attname <> 'tenant_id'
SELECT information_schema._pg_truetypid(a, t), information_schema._pg_truetypmod(a.*, t.*)
  FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid WHERE attrelid = 'notes'::regclass
-- same: constraints, also when a hidden table has one of the same name
SELECT conname, conrelid::regclass, confrelid::regclass, pg_get_constraintdef(oid, true) FROM pg_constraint WHERE conrelid = 'notes'::regclass
SELECT constraint_name, constraint_type FROM information_schema.table_constraints WHERE (table_schema, table_name) = ('public', 'notes')
SELECT constraint_name, column_name FROM information_schema.key_column_usage WHERE table_name = 'notes'
SELECT DISTINCT unique_constraint_name FROM information_schema.referential_constraints WHERE constraint_name = 'has_kind'
-- same: indexes and triggers
SELECT indexrelid::regclass, pg_get_indexdef(indexrelid), pg_get_expr(indpred, indrelid) FROM pg_index WHERE indrelid = 'notes'::regclass
SELECT 'notes_by_title'::regclass, to_regclass('public.notes_pkey'), 'pg_class_oid_index'::regclass
SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'notes'::regclass AND NOT tgisinternal
SELECT trigger_name, action_statement FROM information_schema.triggers WHERE event_object_table = 'notes'
-- same: views
SELECT pg_get_viewdef('good_notes'), pg_get_viewdef('good_notes'::regclass, true), definition FROM pg_views WHERE viewname = 'good_notes'
SELECT * FROM table_names WHERE relname = 'kinds'
-- same: types
SELECT typname, typtype, typdefault, typinput, typarray::regtype FROM pg_type WHERE typname IN ('mood', 'point2', 'span', 'positive', 'citext', 'int4')
SELECT attribute_name FROM information_schema.attributes WHERE udt_name = 'point2'
SELECT domain_default FROM information_schema.domains WHERE domain_name = 'positive'
SELECT rngsubtype::regtype FROM pg_range WHERE rngtypid = 'span'::regtype
-- same: functions
SELECT oid::regproc, oid::regprocedure, pg_get_function_arguments(oid), pg_get_function_result(oid), obj_description(oid), obj_description(oid, 'pg_proc'),
  proargtypes::regtype[], oidvectortypes(proargtypes) FROM pg_proc WHERE proname IN ('doubled', 'stamp', 'left')
SELECT parameter_name FROM information_schema.parameters WHERE specific_name LIKE 'doubled%'
-- same: sequences and partitions
SELECT pg_get_serial_sequence('notes', 'id'), pg_get_serial_sequence('public.' || 'kinds', 'id'), pg_get_serial_sequence('notes', 'title')
SELECT pg_get_expr(relpartbound, oid), pg_get_partkeydef(oid), pg_get_partition_constraintdef(oid), pg_partition_root(oid) FROM pg_class WHERE relname LIKE 'visits%'
SELECT * FROM pg_partition_tree('visits')
-- same: privileges
SELECT has_table_privilege('notes', 'SELECT'), has_table_privilege(current_user, 'notes'::regclass, 'INSERT'), has_table_privilege('public', 'notes', 'SELECT'),
  has_column_privilege('notes', 'title', 'UPDATE'), has_schema_privilege(current_schema(), 'USAGE'), has_database_privilege(current_database(), 'CONNECT'),
  has_function_privilege('doubled(int, int)', 'EXECUTE'), has_type_privilege('mood', 'USAGE'), pg_has_role('app', 'USAGE'), pg_has_role(current_user, 'pg_monitor', 'MEMBER')
SELECT (aclexplode(acldefault('r', relowner))).privilege_type, pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'notes'::regclass
-- same: a catalog's tableoid
SELECT tableoid, tableoid::regclass FROM pg_class WHERE relname = 'notes'
SELECT t.tableoid, d.tableoid FROM pg_type t LEFT JOIN pg_description d ON d.classoid = t.tableoid AND d.objoid = t.oid WHERE typname IN ('mood', 'int4')
-- same: settings
SELECT name, setting FROM pg_settings WHERE name IN ('max_index_keys', 'DateStyle', 'server_version_num')

# Casts
-- same: literals
SELECT 'notes'::regclass, CAST('"public" . NOTES' AS regclass), regclass 'kinds', pg_catalog.regtype 'int', '-'::regclass, NULL::regclass, 0::regtype, '1259'::regclass
SELECT 'character varying(3)[]'::regtype, 'double precision'::regtype, '"char"'::regtype, 'public.citext'::regtype, 'float(3)'::regtype, 'notes'::regtype
SELECT 'doubled'::regproc, 'pg_catalog.array_in'::regproc, 'left(text, int)'::regprocedure, 'now()'::regprocedure, '+(int4, int4)'::regoperator, '-(NONE, int4)'::regoperator
SELECT 'public'::regnamespace, 'app'::regrole, '"C"'::regcollation, '||/'::regoper, 'english'::regconfig, lower('SIMPLE')::regdictionary
SELECT to_regclass('notes'), to_regclass('nothing'), to_regtype('int[]'), to_regtype('nothing'), to_regnamespace('public'), to_regproc('doubled'), to_regprocedure('doubled(int,int)'), to_regrole('app')
-- same: parameters and expressions
SELECT $1::text::regclass, $2::regtype, $3::regnamespace, to_regclass($4), to_regtype($5), $6::regclass \bind notes 'timestamp(3) with time zone' public public.kinds 'numeric(4,2)[]' 1259
SELECT n::regclass, (n)::regclass, ('public.' || n)::regclass, (SELECT n)::regclass, lower(n)::regclass::oid::regclass, (ARRAY[n])[1]::regclass, CASE WHEN true THEN n END::regclass
  FROM (VALUES ('notes'), (NULL), ('kinds')) v (n)
-- same: a regclass column
INSERT INTO notes (source) VALUES ('kinds'::regclass), (NULL), (DEFAULT) RETURNING source
UPDATE notes SET source = 'visits'::regclass RETURNING source
-- same: beside plain oids
SELECT relname FROM pg_class WHERE oid IN ('notes'::regclass, 'kinds'::regclass) OR oid = ANY ('{visits}'::regclass[])
SELECT 'table ' || oid::regclass, format('%s', reltype::regtype), COALESCE(relacl, acldefault('r', relowner)) FROM pg_class WHERE oid = to_regclass('kinds')
SELECT typname FROM pg_type WHERE typinput = 'array_in(cstring,oid,integer)'::regprocedure AND typelem = pg_typeof(1)
-- same: arrays
SELECT '{notes,NULL,kinds}'::regclass[], ARRAY['int', 'mood']::regtype[], ARRAY[23, 25]::regtype[], '{}'::regclass[], NULL::regtype[], ARRAY[]::regclass[]
-- same: the column keeps its name
SELECT oid::regclass, c.oid::regclass::text, (oid::int8 + 0)::regclass, CAST(oid AS regclass) AS given FROM pg_class c WHERE relname = 'notes'
SELECT x.oid, (SELECT reltype::regtype FROM pg_class WHERE oid = x.oid) FROM (SELECT oid::regclass FROM pg_class WHERE relname = 'notes' ORDER BY oid) x
UPDATE notes SET stars = 2 RETURNING tableoid::regclass
-- same: grouping, aggregates, windows and sets
SELECT format_type(atttypid, NULL), atttypid::regtype, count(*) FROM pg_attribute WHERE attrelid = 'notes'::regclass GROUP BY format_type(atttypid, NULL), atttypid::regtype
SELECT relname::regclass, to_regclass(relname) FROM pg_class WHERE relname = 'kinds' GROUP BY relname::regclass, to_regclass(relname)
SELECT format_type(min(atttypid), NULL), max(atttypid)::regtype, (count(*) * 0 + 23)::regtype FROM pg_attribute WHERE attrelid = 'kinds'::regclass
SELECT max(relname)::regclass FROM pg_class WHERE relname = 'kinds'
SELECT format_type(lag(atttypid) OVER (ORDER BY attnum), NULL) FROM pg_attribute WHERE attrelid = 'kinds'::regclass
SELECT unnest(proargtypes)::regtype, format_type(unnest(proargtypes), NULL) FROM pg_proc WHERE proname = 'doubled'
-- same: missing objects
SELECT format_type(4000000000, NULL), format_type(NULL, NULL), pg_get_indexdef(4000000000), pg_table_is_visible(4000000000), has_table_privilege(4000000000::oid, 'SELECT')
SELECT 'nothing'::regclass
SELECT 'nowhere.nothing'::regclass
SELECT 1, 'nothing'::regtype
SELECT 'nothing'::regproc
SELECT 'nowhere'::regnamespace
SELECT ('no' || 'thing')::regclass
SELECT n::regtype FROM (VALUES ('nothing')) v (n)
-- same: names follow the search path
SET search_path = pg_catalog
SELECT to_regclass('notes'), to_regclass(lower('notes')), 'public.notes'::regclass
-- same: the constructors of a range type need no listing
SELECT span(1, 2), span_multirange(span(1, 2, '[]')), span(1, 2)::span_multirange

# Definitions that hold the tenant column and a constant, but name no tenant
-- same: an index, a check, a trigger, a default and a view
SELECT pg_get_indexdef('named_open'::regclass), pg_get_viewdef('named_open_rows')
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'has_body'
SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgname = 'moved'
SELECT column_default FROM information_schema.columns WHERE (table_name, column_name) IN (('named', 'body'), ('stamped', 'tenant_id'))
-- same: text search by name
SELECT to_tsvector('english', 'cats'), to_tsquery('pg_catalog.simple', 'cats'), ts_lexize('english_stem', 'cats'), to_tsvector(NULL, 'a')
SELECT ts_headline('a. b. c. cats', to_tsquery('cat'), 'MaxWords=5, MinWords=1'), ts_headline('english', 'cats', to_tsquery('cat'))
SELECT to_tsvector($1, 'cats'), ts_headline($2, plainto_tsquery($1, 'cat'), 'MaxWords=5, MinWords=1') \bind english cats
SELECT to_tsvector(COALESCE(NULL::regconfig, 'english'), 'cats'), to_tsvector(CASE WHEN true THEN 'simple'::regconfig END, 'cats')
SELECT to_tsvector(oid, 'cats') FROM pg_ts_config WHERE cfgname = 'english'
-- same: the listed extensions
SELECT * FROM pg_available_extensions() WHERE name IN ('citext', 'plpgsql')
SELECT e.extname, ae.v FROM pg_extension e LEFT JOIN pg_catalog.pg_available_extensions() ae (n, v, c) ON ae.n = e.extname WHERE extname = 'citext'
-- same: an inheritance child that is bounded by another column
SELECT inhrelid::regclass, inhparent::regclass FROM pg_inherits WHERE inhrelid = 'inherited_2026'::regclass

-- same: a catalog has the columns that a statement uses without naming them
SELECT to_jsonb(t) ? 'cfgparser', t.to_jsonb ? 'cfgname' FROM pg_ts_config t WHERE oid = 3748
SELECT c FROM pg_type AS t (a, b, c) WHERE b = 'int4'
SELECT c FROM (pg_type JOIN (SELECT) s ON true) AS j (a, b, c) WHERE b = 'int4'
SELECT count(*) FROM pg_type NATURAL JOIN (SELECT 4) s (typlen) WHERE "typname" ~ '^int4$'
SELECT count(*) FROM pg_ts_config_map a NATURAL JOIN pg_ts_config_map b WHERE a.mapcfg = 3748
SELECT U&"typl\0065n", TYPBYVAL FROM pg_type WHERE oid = 23

-- same: an array of objects keeps its bounds
SELECT '23 25'::oidvector::regtype[], '[3:4]={23,NULL}'::oid[]::regtype[], '{}'::oid[]::regtype[], NULL::oid[]::regtype[]

-- same: a name that is computed is looked up
SELECT to_regclass(lower('NOTES')), to_regtype(lower('INT4')), to_regclass(lower('NOTHING'))
-- same: NATURAL JOIN of catalogs
SELECT typname FROM pg_type NATURAL JOIN (SELECT 23::oid AS oid) x
SELECT count(*) FROM pg_type NATURAL JOIN pg_type b WHERE typname = 'int4'
SELECT count(*) FROM pg_type NATURAL JOIN pg_namespace
SELECT typname, typinput FROM pg_type NATURAL LEFT JOIN pg_enum WHERE typname = 'int4'
SELECT a.typname FROM pg_type a JOIN pg_type b USING (typinput, oid) WHERE oid = 23
SELECT proname FROM pg_proc NATURAL JOIN (SELECT 'int4in'::name AS proname) x
-- same: a regclass after an oid, and no privileges beside some
SELECT oid FROM pg_class WHERE relname = 'pg_type' UNION ALL SELECT 'pg_proc'::regclass
SELECT CASE WHEN relname = 'pg_type' THEN acldefault('r', 0) ELSE '{}' END FROM pg_class WHERE relname = 'pg_proc'
-- same: a key that a subquery finds in a catalog
SELECT attname FROM pg_attribute WHERE attrelid = (SELECT oid FROM pg_class WHERE relname = 'notes')
SELECT typname FROM pg_attribute JOIN pg_type t ON t.oid = atttypid AND attrelid = (SELECT oid FROM pg_class WHERE relname = 'notes')
SELECT count(*) FROM notes WHERE id < (SELECT relnatts FROM pg_class WHERE relname = 'notes')
SELECT conname FROM pg_constraint WHERE (SELECT attnum FROM pg_attribute WHERE attrelid = 'notes'::regclass AND attname = 'id') = ANY (conkey) AND conrelid = 'notes'::regclass
