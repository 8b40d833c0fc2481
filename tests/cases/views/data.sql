INSERT INTO people (id, org_id, name, age, note) VALUES
    (1, 7, 'Ana', 35, '12'), (2, 7, 'Bo', 9, 'none'), (3, 3, 'CANARY', 35, '0'), (4, 7, 'Cy', 60, NULL);
SELECT setval('people_id_seq', 100);
INSERT INTO pets VALUES (1, 1, 'cat', 'own'), (2, 2, 'dog', 'own'), (3, 3, 'cat', 'CANARY');
INSERT INTO kinds VALUES ('cat'), ('dog');
INSERT INTO forms VALUES (1, 7, 'open', 'own'), (2, 7, 'sealed', 'CANARY'), (3, 3, 'open', 'CANARY'),
                         (4, NULL, 'open', 'common');
