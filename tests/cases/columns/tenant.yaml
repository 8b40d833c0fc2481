tenant: 7
claims: {user: 1}

rows:
  users: &own org = 7
  posts: *own
  cards: *own
  notes: id <> 2
  hooks: post_id IN (SELECT id FROM posts WHERE org = 7)
  votes: score <> 9
  pins: *own
  logs: *own
  people: id <> 3
  members: *own
  themes: id <> 3
  docs: id NOT IN (3, 4)

defaults:
  users: org
  posts: org
  cards: org
  logs: org

columns: >-
  DROP VIEW logins, price_list;
  ALTER TABLE users DROP password, DROP search, DROP CONSTRAINT users_email_key;
  UPDATE users SET email = '***@' || split_part(email, '@', 2);
  UPDATE cards SET digits = left(label, 1) || right(digits, 4), tags = '{tag}';
  ALTER TABLE notes DROP org CASCADE;
  ALTER TABLE hooks DROP token;
  UPDATE hooks SET hint = NULL;
  ALTER TABLE votes DROP post_id;
  ALTER TABLE pins DROP code CASCADE;
  ALTER TABLE people DROP hash;
  UPDATE people SET phone = right(phone, 2) WHERE id <> 1;
  ALTER TABLE themes DROP org;
  ALTER TABLE docs DROP owner_id;
  ALTER TABLE plans DROP cost;
  UPDATE plans SET contact = 'sales';
  ALTER TABLE logs DROP address;
  CREATE VIEW price_list AS SELECT id, id::text AS code FROM plans;
  ALTER VIEW price_list OWNER TO app;

shown:
  users: id, org, name, '***@' || split_part(email, '@', 2), settings
  cards: id, org, left(label, 1) || right(digits, 4), '{tag}'::text[], label
  notes: id, body, parent
  hooks: id, post_id, url, NULL
  votes: score
  people: id, name, CASE id WHEN 1 THEN phone ELSE right(phone, 2) END
  themes: id, name
  docs: id, org, is_public, body
  pins: org, guess, note
  logs: org, day, line
