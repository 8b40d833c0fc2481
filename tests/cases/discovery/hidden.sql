# Every hidden name holds the word that no reply may contain. test_discovery.py sweeps all relations,
# functions and casts; these are the ways round them.

-- runs: every oid under every cast
SELECT g::regclass, g::regtype, g::regproc, g::regprocedure, g::regoper, g::regoperator, g::regnamespace, g::regrole, g::regcollation,
  g::text::regclass, ARRAY[g]::regtype[] FROM generate_series(16384, (SELECT max(oid)::int + 100 FROM pg_class)) g
-- hides canary: an argument that differs each time is evaluated once
SELECT ('tied'::regclass::int - (random() * 60)::int)::regclass, format_type('tied'::regclass::int - (random() * 60)::int, NULL) FROM generate_series(1, 2000)
-- runs: a condition that fails on hidden rows alone
SELECT 1 FROM pg_class WHERE CASE WHEN relname ~ 'canary' THEN relname::text::int END = 1
SELECT 1 FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid WHERE substring(attname from 'canary.*')::int = c.relnatts
SELECT 1 FROM information_schema.columns WHERE substring(column_name from 'canary.*')::int = 1
SELECT 1 FROM pg_tables t JOIN pg_description d ON substring(tablename || description from 'canary.*')::int = d.objsubid
SELECT 1 FROM pg_namespace n LEFT JOIN (SELECT relnamespace, substring(relname from 'canary.*')::int AS x FROM pg_class) c ON c.relnamespace = n.oid WHERE x IS NULL
-- refused: a number beside a regclass
SELECT COALESCE(g, 'notes'::regclass) FROM generate_series(16384, 30000) g
-- refused: a parameter in a list beside a regclass
SELECT 'notes'::regclass IN ('kinds', $1) \bind visits
-- refused: a number out of a row that also holds a regclass
SELECT COALESCE((ROW(g, 'notes'::regclass)).f1, 'notes'::regclass) FROM generate_series(16384, 30000) g
-- refused: a number that a regclass picks out of an array
SELECT COALESCE((array_fill(g, '{1}', '{1259}'))['pg_class'::regclass], 'notes'::regclass) FROM generate_series(16384, 30000) g
-- refused: a number stored in a regclass column
INSERT INTO notes (source) SELECT g FROM generate_series('notes'::regclass::int, 'tied'::regclass::int) g RETURNING source
-- refused: a number assigned to a regclass column
UPDATE notes SET source = 'canary_table' RETURNING source
-- refused: numbers assigned to several columns
UPDATE notes SET (stars, source) = (SELECT 1, 'tied'::regclass::int - 9) RETURNING source
-- refused: a name copied into a regclass column
COPY notes (source) FROM STDIN \data
  canary_table
-- refused: a literal beside a privilege
SELECT 1 FROM pg_namespace WHERE nspacl[1] = 'postgres=U/postgres'
-- refused: a literal as a list of privileges
SELECT aclexplode('{postgres=r/postgres}')
-- refused: a literal as a catalog's row
SELECT information_schema._pg_truetypid(a, '(1)') FROM pg_attribute a
-- refused: a cast written as a call
SELECT regclass(lower('NOTES'))
-- refused: a function written as a field
SELECT (oid).pg_get_viewdef FROM pg_class
-- refused: an argument given by name
SELECT pg_partition_ancestors(partitionid => 'orphan')

# Volume and activity
-- hides 432: row counts
SELECT reltuples FROM pg_class WHERE relname = 'notes'
SELECT last_value FROM pg_sequences
-- shows True: sizes in a listing
SELECT initcap(bool_and(relpages = 0 AND relallvisible = 0 AND num_nonnulls(pg_table_size(oid), pg_relation_size(oid, 'main'), pg_indexes_size(oid), pg_total_relation_size(relname::text)) = 0)::text) FROM pg_class
-- refused: a table's size
SELECT pg_total_relation_size('notes')
-- refused: the database's size
SELECT pg_database_size(current_database())
-- refused: statistics
SELECT * FROM pg_stats
-- refused: statistics by function
SELECT pg_stat_get_live_tuples('notes'::regclass)
-- refused: activity
SELECT * FROM pg_stat_activity
-- refused: locks
SELECT * FROM pg_locks
-- refused: a sequence's position
SELECT pg_sequence_last_value('notes_id_seq')

# The server
-- hides postgres: roles and databases
SELECT rolname FROM pg_roles
SELECT datname FROM pg_database
SELECT DISTINCT pg_get_userbyid(relowner), relowner::regrole, relacl::text FROM pg_class
SELECT 10::regrole, pg_get_userbyid(10), acldefault('r', 10), schema_owner FROM information_schema.schemata
-- hides hstore: extensions that are not listed
SELECT extname FROM pg_extension
SELECT name FROM pg_available_extensions
SELECT proname FROM pg_proc
SELECT typinput FROM pg_type
-- hides shared_buffers: settings
SELECT name FROM pg_settings
-- hides extra: the bodies of functions, even of allowed ones
SELECT prosrc, pg_get_functiondef(oid) FROM pg_proc WHERE proname = 'doubled'
SELECT routine_definition FROM information_schema.routines WHERE routine_name = 'doubled'
-- hides hstore: extensions that could be installed
SELECT * FROM pg_available_extensions()
SELECT ae.n FROM (SELECT 1) s LEFT JOIN pg_catalog.pg_available_extensions() ae (n) ON true
SELECT pg_available_extensions()

# Text search
-- refused: a number beside a regconfig
SELECT COALESCE(g, 'english'::regconfig) FROM generate_series(16384, 30000) g
-- refused: a number in an array of dictionaries
SELECT ARRAY['simple'::regdictionary, g] FROM generate_series(16384, 30000) g

-- runs: a catalog's own oid is described only in the rows that are shown
SELECT c.oid::regclass FROM pg_class c WHERE c.oid::regclass::text ~ '^canar'
SELECT indrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index WHERE pg_get_indexdef(indexrelid) ~ 'anary'
SELECT oid::regclass FROM pg_class FULL JOIN (SELECT generate_series(16384, 18000)::oid) g (oid) USING (oid)
