-- Run once by the postgres image, as its superuser. The proxy logs in as `app`, which is none.
\getenv password APP_PASSWORD
CREATE ROLE app LOGIN PASSWORD :'password';
CREATE DATABASE shop OWNER app;
\connect shop
SET ROLE app;
\i /fixtures/schema.sql
\i /fixtures/data.sql
\i /fixtures/demo.sql
