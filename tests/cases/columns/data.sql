-- What is hidden or masked holds CANARY, as other tenants' rows do.
INSERT INTO users (id, org, password, name, email, settings) VALUES
    (1, 7, 'CANARY z', 'Ana', 'CANARY.z@a.test', '{}'), (2, 7, 'CANARY a', 'Bo', 'CANARY.a@b.test', NULL),
    (3, 9, 'CANARY', 'CANARY', 'x@CANARY.test', '{}'), (4, 7, NULL, 'Cy', NULL, NULL);
INSERT INTO posts VALUES (1, 7, 1, 'first'), (2, 7, NULL, 'unsigned'), (3, 9, 3, 'CANARY');
INSERT INTO cards VALUES (1, 7, 'CANARY 1234', '{CANARY}', 'work'), (2, 9, 'CANARY', '{}', 'CANARY');
INSERT INTO notes VALUES (7, 1, 'mine', NULL), (9, 2, 'CANARY', NULL);
INSERT INTO hooks (id, post_id, url, hint) VALUES (1, 1, '/a', 'CANARY'), (2, 3, 'CANARY', 'CANARY');
INSERT INTO votes VALUES (1, 5), (3, 9);
INSERT INTO pins VALUES (7, 'CANARY', NULL, 'door');
INSERT INTO people VALUES (1, 'CANARY', 'Ana', '555 01'), (2, 'CANARY', 'Bo', 'CANARY 02'),
                          (3, 'CANARY', 'CANARY', 'CANARY');
INSERT INTO members VALUES (7, 1), (7, 2), (9, 2), (9, 3);
INSERT INTO themes VALUES (1, NULL, 'for all'), (2, 7, 'own'), (3, 9, 'CANARY');
INSERT INTO docs VALUES (1, 7, 1, false, 'mine'), (2, 7, 2, true, 'open'), (3, 7, 2, false, 'CANARY'),
                        (4, 9, 1, true, 'CANARY');
INSERT INTO plans VALUES (1, 'CANARY', 'free', 'CANARY');
INSERT INTO logs VALUES (7, 1, 'CANARY', 'up'), (9, 1, 'CANARY', 'CANARY');
