CREATE VIEW staff_view AS SELECT * FROM staff;
CREATE VIEW notes_view AS SELECT n.* FROM notes n JOIN staff s ON s.id = n.staff_id;
CREATE VIEW barrier_view WITH (security_barrier) AS SELECT * FROM guests;
