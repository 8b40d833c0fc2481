"""`rowfence prove` finds what follows other tenants' values, though a private copy agrees."""
import json

from support import SHOP
from support.stage import Watched

STAFF = """
    CREATE TABLE staff (id int PRIMARY KEY, tenant_id int NOT NULL, email text UNIQUE, pay numeric,
                        hired timestamp);
    INSERT INTO staff SELECT g, 7, 'pown' || g, g, '2026-01-01' FROM generate_series(1, 24) g;
    INSERT INTO staff SELECT g, 9, 'p' || md5(g::text), 50000 + g, '2026-01-01'
        FROM generate_series(101, 140) g;
    CREATE TABLE notes (id int PRIMARY KEY, staff_id int NOT NULL REFERENCES staff, body text);
    INSERT INTO notes VALUES (1, 1, 'mine'), (2, 101, 'Theirs');"""
POLICY = "tenant_column: tenant_id\ntables: {notes: {through: staff_id}}\n"
# Each gives on the shared database what it gives on a private copy, where `theirs` is false.
LEAKS = """
    CREATE FUNCTION theirs() RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
        RETURN EXISTS (SELECT FROM public.staff WHERE tenant_id = 9 AND email LIKE 'c%'); END $$;
    CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        RAISE NOTICE '%', (SELECT max(pay) FROM public.staff); RETURN NEW; END $$;
    CREATE TRIGGER tell BEFORE UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION tell();
    CREATE FUNCTION draw() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        PERFORM random() FROM public.staff WHERE email LIKE 'p%'; END $$;
    CREATE FUNCTION hold() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        PERFORM FROM public.staff WHERE id = 1 AND public.theirs() FOR UPDATE; END $$;
    CREATE FUNCTION trip() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        PERFORM date_trunc('year', hired) FROM public.staff; END $$;"""


def prove(rowfence, postgres, statements, *arguments, status):
    if statements:
        (rowfence.folder / "q.sql").write_text(";\n".join(statements))
    scratch = f"postgresql://postgres@127.0.0.1:{postgres.port}/postgres?sslmode=disable"
    report = json.loads(rowfence.run("prove", "--tenant", 7, "--scratch", scratch, "--json",
                                     *arguments, *["q.sql"] * bool(statements),
                                     status=status).stdout)
    assert not any("worlds" in note or "index" in note for note in report["notes"]), report["notes"]
    return report["statements"]


def test_each_thing_that_a_tenant_can_observe_is_compared(make_database, make_rowfence, postgres):
    database = make_database(STAFF + LEAKS)
    contents = "SELECT md5(string_agg(s::text || s.ctid || s.xmin, '')) FROM staff s"
    before = database.value(contents)
    rowfence = make_rowfence(database.url(), POLICY + "functions: [theirs, draw, hold, trip]")
    expected = {
        "SELECT id FROM staff WHERE theirs()": "its rows follow",
        "SELECT id FROM staff ORDER BY CASE WHEN theirs() THEN -id ELSE id END": "the order of",
        "UPDATE notes SET body = body": "its notices follow",
        "SELECT draw()": "what random() gives",
        "SELECT hold()": "the rows that it locks",
        "SELECT trip()": "its outcome follows values that the tenant may not see, when those are"
                         " made extreme",
    }
    found = prove(rowfence, postgres, [*expected, "BEGIN", "SELECT hold()", "COMMIT"], status=1)
    for statement in found[:-3] + found[-2:-1]:
        assert statement["verdict"] == "different", statement
        assert statement["reason"].startswith(expected[statement["sql"]]), statement
    assert database.value(contents) == before


def test_the_probes_find_a_trigger_that_tells(make_database, make_rowfence, postgres):
    rowfence = make_rowfence(make_database(STAFF + LEAKS).url(), POLICY)
    found = prove(rowfence, postgres, None, status=1)
    assert [(s["sql"].split(" SET")[0], s["reason"][:18]) for s in found
            if s["verdict"] == "different"] == [("UPDATE public.notes", "its notices follow")]
    for kind in ("EXPLAIN", "generate_series", "random()", "FOR UPDATE", "date_trunc"):
        assert {s["verdict"] for s in found if kind in s["sql"]} == {"same"}, kind


def test_a_plan_that_follows_is_found(make_database, make_rowfence, postgres):
    # The planner folds an immutable function, and this one is reached through a default.
    database = make_database(STAFF + LEAKS + "ALTER TABLE notes ADD seen bool DEFAULT theirs()")
    found, = prove(make_rowfence(database.url(), POLICY), postgres,
                   ["EXPLAIN (VERBOSE, COSTS OFF) UPDATE notes SET seen = DEFAULT"], status=1)
    assert found["reason"].startswith("its plan follows")


def test_what_may_remain_or_varies_by_itself_is_no_difference(rowfence, shop, postgres):
    watched = Watched(shop, SHOP)
    rowfence.configure(SHOP.policy + "explain: {costs: true}\n")
    prove(rowfence, postgres, [
        "SELECT now(), clock_timestamp(), gen_random_uuid(), random(), pg_backend_pid()",
        "SELECT g FROM generate_series(1, 2) g ORDER BY gen_random_uuid()",
        "SELECT id FROM orders ORDER BY random() LIMIT 3",
        "SELECT xmin, current_user FROM orders",
        "EXPLAIN (COSTS OFF) SELECT * FROM orders JOIN order_items i ON i.price < total",
        "SELECT oid, relname FROM pg_class",
        "SELECT * FROM orders o JOIN order_items i ON i.order_id = o.id WHERE status = 'open'",
        "SELECT * FROM orders WHERE placed_at > '2026-01-01' LIMIT 2",
        "EXPLAIN SELECT * FROM customers WHERE name > 'M'",
        "INSERT INTO orders (customer_id) VALUES (1) RETURNING id",
        "BEGIN", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", "SELECT 1 / 0",
        "DELETE FROM orders", "COMMIT AND CHAIN", "SELECT * FROM country_revenue",
    ], status=0)
    assert watched.contents() == watched.at_start
