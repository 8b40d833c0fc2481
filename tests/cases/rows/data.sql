-- What the session may not see holds CANARY, also where it is tenant 7's.
INSERT INTO users VALUES (1, 'Ana'), (2, 'Bo'), (3, 'CANARY'), (4, 'Di'), (5, 'CANARY alone');
INSERT INTO avatars VALUES (1, '/ana'), (3, 'CANARY'), (4, '/di');
INSERT INTO members VALUES (7, 1, 'admin'), (7, 2, 'guest'), (9, 2, 'CANARY'), (9, 3, 'CANARY');
INSERT INTO projects VALUES (1, 7, 'site'), (2, 9, 'CANARY'), (3, 7, 'idle');
SELECT setval('projects_id_seq', 100);
INSERT INTO hits VALUES (1, 1, '/'), (1, 200, '/late'), (2, 1, 'CANARY'), (NULL, 1, 'CANARY'),
                        (5, 200, 'CANARY orphan');
INSERT INTO reviews VALUES (1, 4, 'fine'), (1, NULL, 'open'), (2, 3, 'CANARY'), (6, 5, 'CANARY orphan');
INSERT INTO templates VALUES (1, NULL, 'everyone'), (2, 7, 'own'), (3, 9, 'CANARY'), (4, 7, 'spare');
INSERT INTO fields VALUES (1, 1, 'common'), (2, 2, 'own'), (3, 3, 'CANARY');
INSERT INTO themes VALUES (1, 9, true, 'lent'), (2, 7, false, 'own'), (3, 9, false, 'CANARY'),
                          (4, 7, true, 'given'), (5, 9, NULL, 'CANARY');
INSERT INTO old_themes VALUES (6, 9, true, 'antique'), (7, 7, false, 'worn'), (8, 9, false, 'CANARY');
INSERT INTO docs VALUES (1, 7, 1, false, 'mine', 1, 'a'), (2, 7, 2, true, 'open', 2, 'b'),
                        (3, 7, 2, false, 'CANARY', NULL, 'c'), (4, 9, 3, true, 'CANARY', 3, 'a'),
                        (5, 7, NULL, NULL, 'CANARY', NULL, 'e'), (6, 7, 1, true, 'spare', NULL, 'f');
INSERT INTO comments VALUES (1, 1, 'first'), (2, 3, 'CANARY'), (3, 4, 'CANARY');
INSERT INTO drafts VALUES (1, 1, 'open', 'rough'), (2, 1, 'binned', 'CANARY'), (3, 3, 'open', 'CANARY'),
                          (4, 4, 'open', 'CANARY');
INSERT INTO replies VALUES (1, false, 'thanks'), (1, true, 'CANARY'), (2, false, 'CANARY');
INSERT INTO pins VALUES (7, 1), (9, 4);
INSERT INTO files VALUES (1, 7, '{"level": 1}', 'low'), (2, 7, '{"level": 3}', 'CANARY'),
                         (3, 9, 'CANARY', 'CANARY'), (4, 9, '{"level": "CANARY"}', 'CANARY');
INSERT INTO versions VALUES (1, 1, 'one'), (2, 2, 'CANARY'), (3, 3, 'CANARY');
INSERT INTO events VALUES (1, 7, 1, 'login'), (2, 7, 2, 'CANARY'), (3, 9, 1, 'CANARY'),
                          (101, 7, 1, 'logout'), (102, 7, 2, 'CANARY');
INSERT INTO articles VALUES (1, true, 'news'), (2, false, 'CANARY'), (3, NULL, 'CANARY');
INSERT INTO accounts VALUES (1, 7, 'main'), (2, 9, 'CANARY');
INSERT INTO invoices VALUES (1, 7, 10, 1), (2, 9, 20, 2);
SELECT setval('invoices_id_seq', 100);
INSERT INTO counters VALUES (1, 7, 0), (2, 9, 0);
INSERT INTO teams (org, name) VALUES (7, 'red'), (7, 'CANARY'), (9, 'CANARY');
INSERT INTO agents VALUES (1, false, 'Ed'), (2, false, 'CANARY'), (3, true, 'helper'), (4, true, 'CANARY');
INSERT INTO shifts VALUES (1, 1, 1), (2, 2, 2), (3, 3, 2), (4, 50, 2);
INSERT INTO salaries VALUES (7, 1), (9, 2);
INSERT INTO sessions VALUES (7, 'CANARY');
INSERT INTO roles VALUES (1, 'CANARY'), (2, 'CANARY');
INSERT INTO grants VALUES (1, 7, 1, NULL), (2, 9, 2, NULL);
