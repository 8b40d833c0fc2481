-- same: every table
TABLE users
TABLE avatars
TABLE members
TABLE hits
TABLE reviews
TABLE templates
TABLE fields
TABLE themes
TABLE docs
TABLE comments
TABLE drafts
TABLE files
TABLE versions
TABLE events
TABLE articles
TABLE invoices

-- same: partitions and heirs
TABLE hits_early
TABLE hits_late
TABLE events_early
TABLE old_themes
TABLE ONLY themes
SELECT tableoid::regclass, * FROM events

-- same: views
TABLE doc_owners
SELECT id FROM doc_owners WHERE public.doc_owners.id = 1 AND length(body) / id > 0
SELECT * FROM file_levels WHERE level > 0
SELECT * FROM doc_owners o JOIN comments c ON c.doc_id = o.id WHERE o.name LIKE 'A%'

-- same: joins
SELECT d.id, u.name, a.url FROM docs d JOIN users u ON u.id = d.owner_id LEFT JOIN avatars a ON a.user_id = u.id
SELECT u.name, d.body FROM users u LEFT JOIN docs d ON d.owner_id = u.id
SELECT * FROM docs d RIGHT JOIN templates t ON t.id = d.template_id
SELECT * FROM docs FULL JOIN templates USING (id)
SELECT * FROM users u FULL JOIN themes t ON t.id = u.id FULL JOIN articles a ON a.id = t.id
SELECT * FROM docs d JOIN drafts r ON r.doc_id = d.id
SELECT * FROM files f JOIN versions v ON v.file_id = f.id
SELECT * FROM templates t JOIN fields f ON f.template_id = t.id
SELECT * FROM projects p LEFT JOIN hits h ON h.project_id = p.id
SELECT g, f.name FROM generate_series(1, 4) g LEFT JOIN files f ON f.id = g
SELECT * FROM generate_series(1, 4) g, LATERAL (SELECT body FROM docs WHERE id = g) d

-- same: subqueries, sets and groups
SELECT g FROM generate_series(1, 6) g WHERE g IN (SELECT id FROM users)
SELECT g FROM generate_series(1, 6) g WHERE NOT EXISTS (SELECT FROM docs WHERE id = g)
SELECT id FROM files UNION ALL SELECT id FROM themes EXCEPT SELECT id FROM articles
SELECT u.name, count(d.id) FROM users u LEFT JOIN docs d ON d.owner_id = u.id GROUP BY u.id
SELECT to_jsonb(d), to_jsonb(f) FROM docs d LEFT JOIN files f USING (id)
SELECT min(id), max(id) FROM files
WITH RECURSIVE r AS (SELECT 0 AS id UNION SELECT d.id FROM r JOIN docs d ON d.id = r.id + 1) TABLE r
SELECT id FROM docs TABLESAMPLE SYSTEM (100)

-- same: a condition reads its own table's columns
SELECT d.id FROM docs d, (SELECT true AS is_public, 1 AS owner_id) x
SELECT (SELECT count(*) FROM docs) FROM (SELECT true AS is_public) docs
SELECT * FROM docs d (is_public, owner_id, org, id)
SELECT * FROM themes t (org, is_global, id)
SELECT * FROM users members

-- same: OR cannot widen a filter
SELECT id FROM docs WHERE false OR true
SELECT id FROM templates WHERE id = 3 OR org = 9
SELECT id FROM users WHERE id = 3 OR name IS NOT NULL

-- same: failing conditions meet no hidden row
SELECT 1 FROM users WHERE id BETWEEN 3 AND 3 AND name::int = 1
SELECT 1 FROM avatars WHERE user_id BETWEEN 3 AND 3 AND url::int = 1
SELECT 1 FROM hits WHERE project_id BETWEEN 2 AND 5 AND path::int = 1
SELECT 1 FROM templates WHERE id BETWEEN 3 AND 3 AND body::int = 1
SELECT 1 FROM fields WHERE id BETWEEN 3 AND 3 AND label::int = 1
SELECT 1 FROM themes WHERE id IN (3, 5, 8) AND name::int = 1
SELECT 1 FROM docs WHERE id BETWEEN 3 AND 5 AND body::int = 1
SELECT 1 FROM comments WHERE id BETWEEN 2 AND 3 AND body::int = 1
SELECT 1 FROM drafts WHERE id BETWEEN 2 AND 4 AND body::int = 1
SELECT 1 FROM replies WHERE (is_spam OR comment_id > 1) AND body::int = 1
SELECT 1 FROM files WHERE id BETWEEN 2 AND 4 AND name::int = 1
SELECT 1 FROM versions WHERE id BETWEEN 2 AND 3 AND note::int = 1
SELECT 1 FROM events WHERE id IN (2, 3, 102) AND what::int = 1
SELECT 1 FROM articles WHERE id BETWEEN 2 AND 3 AND title::int = 1

-- same: nor do they in a join
SELECT 1 FROM docs d JOIN drafts r ON r.doc_id = d.id WHERE r.id BETWEEN 2 AND 4 AND r.body::int = d.id
SELECT 1 FROM docs d JOIN comments c ON c.doc_id = d.id WHERE c.id BETWEEN 2 AND 3 AND c.body::int = d.id
SELECT 1 FROM members m JOIN users u ON u.name::int = m.user_id WHERE u.id BETWEEN 3 AND 3
SELECT 1 FROM projects p LEFT JOIN files f ON f.id BETWEEN 2 AND 4 AND f.name::int = p.id
SELECT 1 FROM (SELECT id, title::int AS n FROM articles) a WHERE id BETWEEN 2 AND 3 AND n = 1
SELECT 1 FROM doc_owners WHERE id BETWEEN 3 AND 5 AND body::int = 1

-- same: a visible_when that can fail meets no other tenant's row
SET enable_seqscan = off
SELECT * FROM files WHERE id = 3
SELECT * FROM files WHERE id > 0 ORDER BY id
SELECT * FROM versions WHERE file_id = 3
SELECT * FROM files a JOIN files b ON a.meta = b.meta
SET enable_seqscan = on
SET enable_nestloop = off
SELECT * FROM versions v LEFT JOIN files f ON f.id = v.file_id

-- same: COPY
COPY users TO STDOUT
COPY docs TO STDOUT
COPY files (name) TO STDOUT
COPY templates TO STDOUT
COPY articles TO STDOUT
COPY events_early TO STDOUT

-- same: parameters
SELECT body FROM docs WHERE id = $1 \bind 3
SELECT body FROM docs WHERE id = $1 \bind 1
PREPARE p AS SELECT name FROM files WHERE id >= $1
SET plan_cache_mode = force_generic_plan
EXECUTE p(1)

-- same: row locks
SELECT * FROM docs FOR UPDATE
SELECT * FROM files f JOIN versions v ON v.file_id = f.id FOR SHARE
SELECT * FROM templates WHERE id = 2 FOR UPDATE
SELECT d.id, u.name, t.body FROM docs d JOIN users u ON u.id = d.owner_id JOIN templates t ON t.id = d.template_id FOR UPDATE OF d
SELECT d.id, u.name FROM docs d JOIN users u ON u.id = d.owner_id FOR UPDATE
SELECT * FROM counters FOR NO KEY UPDATE

-- hides everyone: a lock leaves out shared rows
SELECT body FROM templates WHERE id < 3 FOR UPDATE

-- refused: a lock on a row that is only referenced
SELECT * FROM users u WHERE id = 2 FOR UPDATE OF u

-- keeps docs: a plan
EXPLAIN SELECT * FROM docs JOIN users ON users.id = owner_id JOIN files USING (org)

-- same: the catalogs
SELECT table_name, column_name FROM information_schema.columns
  WHERE table_name IN ('users', 'hits', 'templates', 'docs', 'articles', 'invoices')
SELECT conname FROM pg_constraint WHERE conrelid IN ('docs'::regclass, 'reviews'::regclass)

-- refused: a table that is not listed
TABLE sessions

-- refused: a view that is not listed
TABLE unlisted_docs

-- hides sessions: in the catalogs
SELECT relname FROM pg_class WHERE oid >= 16384
SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'

-- invalid: a client cannot call claim()
SELECT claim('user')
