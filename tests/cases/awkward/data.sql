TRUNCATE people, crm.people, badges, shelves, boxes, notes, secrets, tasks, bookings RESTART IDENTITY;

INSERT INTO people VALUES
    (1, 'o''ñ\x', 'Ana@example.com', NULL, 1, 10, 'a=>1'), (2, 'o''ñ\x', 'bo@example.com', 1, 2, 20, NULL),
    (3, 'CANARY', 'CANARY@example.com', NULL, 99999999999, 1e400, NULL), (4, 'o''ñ\x', NULL, 2, 4, 40, NULL);
INSERT INTO crm.people VALUES (1, 'o''ñ\x', 'own'), (3, 'CANARY', 'CANARY');
INSERT INTO badges VALUES ('o''ñ\x', 1), ('CANARY', 3);
INSERT INTO shelves VALUES ('o''ñ\x', 1, 1, 'own'), ('o''ñ\x', 2, 2, 'own'), ('CANARY', 1, 2, 'CANARY');
INSERT INTO boxes VALUES (1, 1, 1, 'own'), (2, 2, 2, 'own'), (3, 1, 2, 'CANARY'), (4, 1, NULL, 'CANARY');
INSERT INTO notes VALUES ('o''ñ\x', 'own'), ('CANARY', 'CANARY');
INSERT INTO long_notes VALUES ('o''ñ\x', 'own long', 1), ('CANARY', 'CANARY', 3);
INSERT INTO secrets VALUES (1, 'o''ñ\x', 'own'), (3, 'CANARY', 'zCANARY');
INSERT INTO bookings VALUES ('CANARY', 'CANARY', '[1,5)');
REFRESH MATERIALIZED VIEW people_copy;
