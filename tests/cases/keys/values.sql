# The forms that a checked value can take.

-- same: sets in VALUES
INSERT INTO tickets (project_id, title, folder_id) VALUES (unnest($1::int[]), unnest($2::text[]), '1') RETURNING * \bind {1,2} {a,b}
INSERT INTO projects (org_id, state, name) (VALUES (unnest(ARRAY[7, 7]), 'open', $1)) RETURNING * \bind a
INSERT INTO tickets VALUES (generate_series(10, 11), generate_series(1, 2), NULL)
-- refused: another tenant's parent in such a set
INSERT INTO tickets (project_id) VALUES (generate_series(1, 3))
-- refused: a set of tenants that runs out
INSERT INTO visits (org_id, day) VALUES (unnest(ARRAY[7]), generate_series(1, 2))
-- same: a set beside DEFAULT
INSERT INTO tickets (id, project_id, title) VALUES (DEFAULT, 1, unnest(ARRAY['a', 'b']))
-- same: a set of parents beside DEFAULT
INSERT INTO tickets (id, project_id) VALUES (DEFAULT, generate_series(1, 2))
-- same: a star in SET
INSERT INTO tickets VALUES (1, 2, 2) ON CONFLICT (id) DO UPDATE SET (id, project_id, folder_id, code, title) = ROW (excluded.*) RETURNING *
UPDATE tickets SET (title, folder_id, project_id, code) = ROW ('x', s.*, DEFAULT) FROM (SELECT 1 "A", 2 b) s RETURNING *
-- same: the same with another tenant's parent
UPDATE tickets SET (title, folder_id) = ROW (s.*) FROM (SELECT 'x' a, 3 b) s
-- same: a star in MERGE's VALUES
MERGE INTO tickets t USING (VALUES (10, 1), (11, 2)) s ON false WHEN NOT MATCHED THEN INSERT VALUES (s.*, 1)
MERGE INTO visits USING (VALUES (1, 1)) s ON false WHEN NOT MATCHED THEN INSERT (day, project_id) VALUES (s.*)
MERGE INTO tickets t USING (VALUES (12, 1, 3)) s ON false WHEN NOT MATCHED THEN INSERT VALUES (s.*)
-- refused: a star whose columns have one name
UPDATE tickets SET (folder_id, project_id) = ROW (s.*) FROM (SELECT 1 a, 3 a) s
-- invalid: surplus values behind a star
INSERT INTO tickets (project_id) SELECT (ROW (1, 2)).*
-- invalid: the same in SET
UPDATE tickets SET (folder_id, project_id) = (SELECT (ROW (1, 1, 1)).*)
-- same: untyped values around such a star
INSERT INTO projects (state, id, lines, tags) SELECT 'open', (ROW (50, 2)).*, '{a}' RETURNING *
-- same: untyped values after a subquery's
INSERT INTO projects (name, state) SELECT s.*, 'open' FROM (SELECT 'a') s RETURNING *
INSERT INTO projects (name, state) SELECT (SELECT NULL), 'open' RETURNING *
-- same: a value too long for a domain
INSERT INTO projects (code) SELECT 'long'
INSERT INTO tickets (project_id, code) VALUES (1, 'ones')
INSERT INTO tickets (project_id, code) VALUES (1, (SELECT 'ones'))
INSERT INTO projects (name, tags) SELECT 'a', '{too long}'
-- same: untyped values between stars
INSERT INTO projects (id, state, lines) SELECT a.*, 'open', b.* FROM (SELECT 50) a, (SELECT 1) b RETURNING *
-- same: a volatile parent in MERGE is computed for each row
MERGE INTO visits USING generate_series(1, 4) g ON false WHEN NOT MATCHED THEN INSERT (day, project_id) VALUES (1, 1 + nextval('tickets_id_seq') % 2)
-- same: one column of a key from a subquery
INSERT INTO loans VALUES (1, 1, (SELECT max(number) FROM seats)), (1, (SELECT 1), 1) RETURNING *
UPDATE loans SET number = (SELECT 3 - number)
UPDATE loans SET room = (SELECT 3)
-- same: a query in SET on a partitioned table
UPDATE visits SET (project_id, note) = (SELECT 2, note || '!')
MERGE INTO visits v USING (VALUES (1), (11)) s (day) ON v.day = s.day WHEN MATCHED THEN UPDATE SET (project_id, note) = (SELECT 1, 'x')
MERGE INTO visits v USING (VALUES (1), (11)) s (day) ON v.day = s.day WHEN MATCHED THEN UPDATE SET (project_id, note) = (SELECT id, name FROM projects WHERE id = 1 + s.day / 10)
MERGE INTO visits v USING (VALUES (1), (11)) s (day) ON v.day = s.day WHEN MATCHED THEN UPDATE SET (org_id, note) = (SELECT v.org_id, v.note || '!')
MERGE INTO visits v USING (VALUES (1), (11)) s (day) ON v.day = s.day WHEN MATCHED THEN UPDATE SET (day, note) = (SELECT 2, max(name) FROM projects)
-- refused: a parent that matches only by the value's own collation
INSERT INTO tickets (project_id, code) VALUES (1, 'ONE' COLLATE caseless)
-- refused: the same from a query
INSERT INTO tickets (project_id, code) SELECT 1, 'ONE' COLLATE caseless
-- refused: the same in place of the key that it matches
BEGIN
UPDATE tickets SET code = 'one'
UPDATE tickets SET code = 'ONE' COLLATE caseless
-- same: a key with a default for one column and none for the other
INSERT INTO loans (asset_id) SELECT 1 RETURNING *
INSERT INTO loans (asset_id, room) SELECT 1, 1 RETURNING *
INSERT INTO loans (asset_id, room) SELECT 1, 3
-- same: both columns of a key from FROM
INSERT INTO loans VALUES (1, 1, 1)
UPDATE loans SET room = s.room, number = s.number FROM (SELECT (SELECT 1) room, max(number) number FROM seats) s RETURNING *
UPDATE loans SET room = s.a, number = s.b FROM (VALUES (3, 1)) s (a, b)

-- same: SQLAlchemy's bulk insert
INSERT INTO tickets (project_id, title) SELECT p0::BIGINT, p1::VARCHAR FROM (VALUES ($1::BIGINT, $2::VARCHAR, 0), ($3::BIGINT, $4::VARCHAR, 1)) AS imp_sen(p0, p1, sen_counter) ORDER BY sen_counter RETURNING tickets.id, tickets.id AS id__1, title \bind 2 a 1 b
-- same: Django's bulk insert and update
INSERT INTO "tickets" ("project_id", "folder_id") SELECT * FROM UNNEST(('{1,2}')::bigint[], ('{NULL,1}')::integer[]) RETURNING "tickets"."id"
UPDATE "tickets" SET "folder_id" = (CASE WHEN ("tickets"."id" = 1) THEN 2 WHEN ("tickets"."id" = 2) THEN NULL ELSE NULL END)::integer WHERE "tickets"."id" IN (1, 2, 3)
-- same: Rails' bulk upsert
INSERT INTO "tickets" ("id","project_id","title") VALUES (1, 2, 'a'), (9, 1, 'b') ON CONFLICT ("id") DO UPDATE SET title=(CASE WHEN ("tickets"."project_id" IS NOT DISTINCT FROM excluded."project_id") THEN "tickets".title ELSE 'moved' END),"project_id"=excluded."project_id" RETURNING "id"
-- same: Prisma's upsert
INSERT INTO "public"."projects" ("id","org_id","state") VALUES ($1,$2,CAST($3::text AS "public"."state")) ON CONFLICT ("id") DO UPDATE SET "name" = $4 WHERE ("public"."projects"."id" = $5 AND 1=1) RETURNING "public"."projects"."id", "public"."projects"."state"::text \bind 1 7 open a 1
-- same: Hibernate's upsert
merge into tickets as t using (select cast($1 as integer) id, cast($2 as bigint) project_id, cast($3 as integer) folder_id) as s on (t.id=s.id) when not matched then insert (id, project_id, folder_id) values (s.id, s.project_id, s.folder_id) when matched then update set project_id=s.project_id, folder_id=s.folder_id \bind 1 2 2
-- same: insert unless it exists
INSERT INTO tickets (project_id, title) SELECT $1, $2 WHERE NOT EXISTS (SELECT FROM tickets WHERE project_id = $1 AND title = $2) RETURNING * \bind 1 a

-- same: a parent that matches only without its padding
INSERT INTO stickers (padded) VALUES ('red')
INSERT INTO stickers (padded) SELECT 'red'
INSERT INTO stickers (padded) VALUES ('own') RETURNING *
-- same: ORDER BY a column that has the name of an untyped value's type
UPDATE projects SET state = CASE id WHEN 1 THEN 'done' ELSE 'open' END::state
INSERT INTO projects (state, name) SELECT 'open', name FROM projects ORDER BY state LIMIT 1 RETURNING *
INSERT INTO projects (state, name) SELECT 'open', name FROM projects ORDER BY state DESC, id LIMIT 1 RETURNING *
-- same: a tenant of the wrong type
INSERT INTO projects (org_id) VALUES ('7'::text)
UPDATE projects SET org_id = name
UPDATE projects SET org_id = 7.0, lines = 1
