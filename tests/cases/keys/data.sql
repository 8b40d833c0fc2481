INSERT INTO projects (id, org_id, name, code)
    VALUES (1, 7, 'one', 'one'), (2, 7, 'two', 'two'), (3, 3, 'CANARY', 'ONE');
INSERT INTO folders VALUES (1, 7, NULL, 'one'), (2, 7, 1, 'two'), (3, 3, NULL, 'CANARY');
INSERT INTO tickets VALUES (1, 1, 1, NULL, 'one'), (2, 2, 2, NULL, 'two'), (3, 3, 3, NULL, 'CANARY');
INSERT INTO nodes VALUES (1, 7, NULL, 'one'), (3, 3, NULL, 'CANARY');
INSERT INTO visits VALUES (7, 1, 1, 'early'), (7, 11, 2, 'late'), (3, 1, 3, 'CANARY');
INSERT INTO assets VALUES (1, 7, NULL, 'one'), (3, 3, NULL, 'CANARY');
INSERT INTO seats VALUES (7, 1, 1), (7, 1, 2), (3, 3, 1);
INSERT INTO desks VALUES (3, 7, 1, 'own desk', 1);
INSERT INTO meters VALUES (7, 1, 1), (3, 1, 0);
INSERT INTO pages VALUES (1, 7, NULL, 'one'), (3, 3, NULL, 'CANARY');
INSERT INTO labels VALUES (7, 'own'), (7, 'red '), (3, 'red');
