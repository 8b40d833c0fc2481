tenant: 7

rows:
  users: &own org = 7
  posts: *own
  cards: *own
  notes: id <> 2
  hooks: post_id IN (SELECT id FROM posts WHERE org = 7)
  votes: score <> 9
  pins: *own
  logs: *own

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
  pins: org, guess, note
  logs: org, day, line
