INSERT INTO kinds (label) VALUES ('memo'), ('poem');
INSERT INTO notes (tenant_id, title, stars) VALUES (7, 'Mine', 4);
INSERT INTO notes (tenant_id, title) SELECT 8, 'CANARY' FROM generate_series(1, 4320);
