-- Roles belong to the whole server, so another database may have made this one already.
DO $$ BEGIN CREATE ROLE canary_role; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
GRANT canary_role TO app;
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE FOREIGN DATA WRAPPER canary_wrapper;
CREATE SERVER canary_server FOREIGN DATA WRAPPER canary_wrapper OPTIONS (password 'canary');
GRANT USAGE ON FOREIGN SERVER canary_server TO app;
GRANT CREATE ON SCHEMA public TO canary_role;
