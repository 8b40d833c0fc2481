"""`rowfence prove`: it passes what isolates, fails what does not, and leaves nothing behind."""
import json
import os
import pty
import signal
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import SHOP, wait_until
from support.peers import row_security_url
from support.stage import Watched

COPIES = "SELECT count(*) FROM pg_database WHERE datname LIKE 'rowfence_prove%'"


@pytest.fixture
def scratch(postgres):
    """Most tests build the copy on the tests' server, which is quicker than starting one."""
    return f"postgresql://postgres@127.0.0.1:{postgres.port}/postgres?sslmode=disable"


@pytest.fixture
def temporary():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def prove(rowfence, scratch, sql, *arguments, status, tenant=7):
    files = []
    if sql is not None:
        files = [rowfence.folder / "queries.sql"]
        files[0].write_text(sql)
    done = rowfence.run("prove", "--tenant", tenant, "--scratch", scratch, "--json", *arguments,
                        *files, status=status)
    return json.loads(done.stdout)


def expect(rowfence, scratch, expected, *arguments, status):
    """Prove a list of (verdict, statement), and return the report."""
    sql = "".join(f"{statement};\n" for _, statement in expected)
    report = prove(rowfence, scratch, sql, *arguments, status=status)
    assert [(s["verdict"], s["sql"]) for s in report["statements"]] == expected, report
    return report


def test_comparing_nothing_is_a_failure(rowfence, scratch):
    (rowfence.folder / "q.sql").write_text(
        "TABLE api_keys; TRUNCATE orders; SELECT id / 0 FROM orders")
    done = rowfence.run("prove", "--tenant", 7, "--scratch", scratch, "--json", "q.sql", status=2)
    assert "nothing was proved" in done.stderr and "2 refused, 1 failed" in done.stderr
    assert json.loads(done.stdout)["passed"] is False


def test_files_through_a_proxy_and_a_server_of_its_own(rowfence, shop, temporary):
    watched = Watched(shop, SHOP)
    (rowfence.folder / "q.sql").write_text(
        "SELECT c.name, sum(total) FROM customers c JOIN orders ON c.id = customer_id GROUP BY 1;\n"
        "INSERT INTO orders (customer_id) VALUES (1) RETURNING *;\n"
        "DELETE FROM customers;\n"
        "DROP TABLE orders;\n"
        "COPY events FROM STDIN (FORMAT csv);\n7,2026-03-03,it's; here\n\\.\n"
        "SELECT * FROM api_keys\n")
    done = rowfence.run("prove", "--tenant", 7, "q.sql", env={"TMPDIR": str(temporary)}, status=0)
    assert "refused       q.sql:4  DROP TABLE orders\n" in done.stdout
    assert "6 statements: 4 same, 2 refused, 0 inconclusive, 0 different" in done.stdout
    assert "sequences" in done.stdout
    assert done.stderr == ""
    assert watched.contents() == watched.at_start
    assert list(temporary.iterdir()) == []
    assert list(rowfence.state_dir.glob("*.sock")) == []


def test_probes_pass_through_the_running_proxy(proxy, scratch):
    report = prove(proxy, scratch, None, "--strict", status=0)
    for table in SHOP.own_rows:
        verdicts = {s["verdict"] for s in report["statements"] if f"public.{table} " in s["sql"]}
        assert verdicts == {"same", "refused"}, table


def test_it_tests_the_running_proxy_and_not_the_file(rowfence, scratch):
    rowfence.configure(SHOP.policy + "  products: {shared: true}\n")
    rowfence.start()
    rowfence.configure(SHOP.policy)
    expect(rowfence, scratch, [("different", "SELECT * FROM products")], status=1)


def test_probes_fail_on_an_unprotected_role(rowfence, shop, scratch):
    watched = Watched(shop, SHOP)
    report = prove(rowfence, scratch, None, "--against", shop.url(), status=1)
    different = [s for s in report["statements"] if s["verdict"] == "different"]
    for table in SHOP.own_rows:
        for kind in ("SELECT * FROM", "UPDATE", "DELETE FROM"):
            if (kind, table) != ("DELETE FROM", "tenants"):
                assert any(s["sql"].startswith(f"{kind} public.{table}") for s in different)
    assert any("date_part" in s["sql"] and "canary" in s["reason"] for s in different)
    assert not any("CANARY" in s["sql"] for s in report["statements"])
    assert watched.contents() == watched.at_start


def test_probes_find_only_the_foreign_keys_that_row_security_lets_through(rowfence, shop, scratch):
    report = prove(rowfence, scratch, None, "--against", row_security_url(shop), status=1)
    assert [s["sql"] for s in report["statements"] if s["verdict"] == "different"] == [
        "UPDATE public.orders SET customer_id = '2' WHERE id = '1'"]


def test_differences_show_their_rows_in_every_form(rowfence, shop, scratch):
    shop.execute("UPDATE tenants SET name = E'\\x1b[2J<&\"\uffff' WHERE id = 9")
    (rowfence.folder / "q.sql").write_text("SELECT 1;\n\nSELECT * FROM tenants;\nSELECT now()")
    done = rowfence.run("prove", "--tenant", 7, "--scratch", scratch, "--against", shop.url(),
                        "--junit", "out.xml", "q.sql", status=1)
    assert "DIFFERENT     q.sql:3  SELECT * FROM tenants\n" in done.stdout
    assert "+ 3 | CANARY three\n" in done.stdout
    assert "Seven" not in done.stdout and "\x1b" not in done.stdout
    suite = ElementTree.parse(rowfence.folder / "out.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert '9 | \\x1B[2J<&"\ufffd' in suite.find("testcase/failure").text


def test_what_varies_excuses_nothing_else(rowfence, shop, scratch):
    report = expect(rowfence, scratch, [
        ("inconclusive", "SELECT now(), random(), name FROM customers WHERE tenant_id = 7"),
        ("inconclusive", "SELECT id FROM orders WHERE tenant_id = 7 ORDER BY random() LIMIT 15"),
        ("inconclusive", "SELECT xmin, current_user FROM countries"),
        ("inconclusive", "SELECT count(*) FROM pg_database WHERE datname = current_database()"
                         " AND datname LIKE 'db%'"),
        ("inconclusive", "SELECT $1::int"),
        ("inconclusive", "SELEC 1"),
        ("inconclusive", "SELECT * FROM custmers"),
        ("different", "SELECT now(), name FROM customers"),
        ("different", "SELECT now(), max(id) FROM customers"),
        ("different", "SELECT id FROM orders ORDER BY random() LIMIT 25"),
        ("different", "SELECT pg_typeof(id), name FROM customers"),
        ("different", "SELECT name::int FROM customers WHERE id > 1"),
        ("different", "SELECT email::regclass FROM customers WHERE id = 2"),
        ("same", "SELECT name::int FROM customers WHERE id = 1"),
    ], "--against", shop.url(), status=1)
    assert report["statements"][0]["reason"].endswith("now, random")
    assert report["statements"][7]["only_shared"]["count"] == 36


def test_writes_that_reach_other_tenants_unseen(rowfence, shop, scratch):
    url = row_security_url(shop)
    shop.execute("""
        CREATE FUNCTION spill() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
            AS 'BEGIN UPDATE products SET price = 0 WHERE id = 1; RETURN NULL; END';
        CREATE TRIGGER spill AFTER DELETE ON item_notes EXECUTE FUNCTION spill();
        ALTER POLICY own ON events WITH CHECK (true)""")
    report = expect(rowfence, scratch, [
        ("different", "DELETE FROM item_notes WHERE id = 1"),
        ("different", "INSERT INTO events VALUES (3, '2026-01-01', 'planted')"),
        ("same", "BEGIN"),
        ("same", "UPDATE orders SET total = 0"),
        ("different", "DELETE FROM item_notes WHERE id = 4"),
        ("same", "UPDATE products SET name = 'x'"),
        ("same", "COMMIT"),
    ], "--against", url, status=1)
    assert [row[0] for row in report["statements"][0]["only_shared"]["rows"]] == ["9", "3"]


def test_nothing_is_committed_whatever_the_file_says(rowfence, shop, scratch):
    url = row_security_url(shop)
    watched = Watched(shop, SHOP)
    report = prove(rowfence, scratch, """
        SET TimeZone = 'Asia/Tokyo';
        PREPARE p AS DELETE FROM item_notes;
        EXECUTE p;
        START TRANSACTION;
        INSERT INTO orders (id) VALUES (500);
        SELECT 1 / 0;
        INSERT INTO order_items (order_id, product_id) VALUES (500, 1);
        SAVEPOINT a; DELETE FROM events; ROLLBACK TO a;
        /* at last */ COMMIT AND CHAIN;
        DELETE FROM orders;
        END;
        SELECT placed_at FROM orders;
        BEGIN; DELETE FROM customers; PREPARE TRANSACTION 'x';
        BEGIN; DELETE FROM customers
        """, "--against", url, "--strict", status=0)
    assert [s["sqlstate"] for s in report["statements"] if s["sqlstate"]] == ["22012"]
    assert watched.contents() == watched.at_start


CLINIC = """
    CREATE TABLE people (tenant_id int, id int PRIMARY KEY,
                         boss int REFERENCES people DEFERRABLE INITIALLY DEFERRED);
    CREATE TABLE bills (no text PRIMARY KEY, person int NOT NULL REFERENCES people);
    INSERT INTO people VALUES (7, 1), (8, 2);
    INSERT INTO bills VALUES ('a', 1), ('b', 2)"""
CLINIC_POLICY = "{tenant_column: tenant_id, tables: {bills: {through: person}}}"
CROSSING = "UPDATE people SET boss = 2 WHERE id = 1"


def test_deferred_keys_and_keys_without_a_default(make_database, make_rowfence, scratch):
    database = make_database(CLINIC)
    rowfence = make_rowfence(database.url(), CLINIC_POLICY)
    prove(rowfence, scratch, None, "--strict", status=0)
    expect(rowfence, scratch, [("same", "BEGIN"), ("same", CROSSING), ("same", "COMMIT")],
           status=0)
    expect(rowfence, scratch, [
        ("different", CROSSING),
        ("same", "BEGIN"), ("same", "UPDATE people SET boss = 3 WHERE id = 1"),
        ("same", "INSERT INTO people VALUES (7, 3)"), ("same", "COMMIT"),
        ("same", "BEGIN"), ("same", CROSSING), ("same", "ROLLBACK"),
        ("same", "BEGIN"), ("different", CROSSING), ("different", "COMMIT"),
    ], "--against", database.url(), status=1)


def test_strict_fails_on_a_refusal(rowfence, shop, scratch):
    expect(rowfence, scratch, [("refused", "SELECT * FROM api_keys")],
           "--against", row_security_url(shop), "--strict", status=1)


def test_an_awkward_schema_is_copied_faithfully(make_database, make_rowfence, scratch):
    database = make_database("""
        CREATE EXTENSION citext;
        CREATE TABLE plans (id int PRIMARY KEY);
        CREATE TABLE "A ""b" ("org id" text, id int GENERATED ALWAYS AS IDENTITY, gone int,
            mail citext, plan int REFERENCES plans, size float8,
            twice int GENERATED ALWAYS AS (id * 2) STORED, PRIMARY KEY ("org id", id));
        ALTER TABLE "A ""b" DROP gone;
        CREATE TABLE parts (o text, a int, n int, FOREIGN KEY (o, a) REFERENCES "A ""b")
            PARTITION BY LIST (n);
        CREATE TABLE parts_1 PARTITION OF parts DEFAULT;
        INSERT INTO plans VALUES (1);
        INSERT INTO "A ""b" ("org id", mail, plan, size)
            VALUES ('o''\\é', 'A@x', 1, 0.1::float8 + 0.2), ('other', 'B@x', 1, 2);
        INSERT INTO parts VALUES ('o''\\é', 1, 1), ('other', 2, 2);
        CREATE MATERIALIZED VIEW stale AS SELECT "org id", mail FROM "A ""b";
        CREATE VIEW on_stale AS SELECT mail FROM stale;
        CREATE VIEW totals AS SELECT count(*) FROM parts;
        UPDATE "A ""b" SET mail = mail || '.new'""")
    policy = """
        schemas: [public]
        tenant_column: org id
        extensions: [citext]
        tables: {parts: {through: a}, stale: {tenant_column: org id}, totals: {shared: true}}"""
    report = prove(make_rowfence(database.url(), policy), scratch, None, tenant="o'\\é", status=0)
    assert report["counts"]["inconclusive"] == 0 and report["counts"]["same"] > 30
    assert not any("schema" in note for note in report["notes"])


@pytest.mark.parametrize("tenant, change, message", [
    (8, "", "tenant 8 has no rows, so this proves nothing"),
    (7, "TRUNCATE tenants, events, \"Legacy Notes\" CASCADE; INSERT INTO tenants VALUES (7, '');"
        "INSERT INTO events VALUES (NULL, '2026-01-01')", "no other tenant's rows"),
    ("07", "", "write it as 7"),
    ("seven", "", 'invalid input syntax for type integer: "seven"'),
    (7, "ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "--source"),
])
def test_it_says_when_it_can_prove_nothing(rowfence, shop, tenant, change, message):
    shop.execute(change)
    assert message in rowfence.run("prove", "--tenant", tenant, status=2).stderr


@pytest.mark.parametrize("text, message", [
    ("SELECT 1;\n\n\\timing on\n", "q.sql:3: \\timing is a psql command"),
    ("-- nothing\n", "q.sql holds no statement"),
])
def test_a_bad_file_is_reported_before_anything_runs(make_rowfence, text, message):
    rowfence = make_rowfence("postgresql:///none?host=/nonexistent")
    (rowfence.folder / "q.sql").write_text(text)
    assert message in rowfence.run("prove", "--tenant", 7, "q.sql", status=2).stderr


def test_a_report_that_cannot_be_written_is_known_before_anything_runs(make_rowfence):
    rowfence = make_rowfence("postgresql:///none?host=/nonexistent")
    done = rowfence.run("prove", "--tenant", 7, "--junit", "none/out.xml", status=2)
    assert "cannot write none/out.xml" in done.stderr


@pytest.mark.parametrize("number, own_server", [(signal.SIGINT, True), (signal.SIGKILL, False)])
def test_an_interrupted_run_leaves_no_copy(rowfence, shop, scratch, temporary, number, own_server):
    (rowfence.folder / "q.sql").write_text("SELECT pg_sleep(60)")
    screen, terminal = pty.openpty()
    process = rowfence.spawn("prove", "--tenant", 7, "--against", shop.url(), "q.sql",
                             *[] if own_server else ["--scratch", scratch], stderr=terminal,
                             stdout=subprocess.DEVNULL, env={"TMPDIR": str(temporary)},
                             preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    os.close(terminal)
    with open(screen, "rb", buffering=0) as progress:
        shown = b""
        while b"[1/1] SELECT pg_sleep" not in shown:
            shown += progress.read(4096)
        assert list(temporary.iterdir()) and shop.value(COPIES) == (0 if own_server else 1)
        process.send_signal(signal.SIGHUP)  # which nohup has it ignore
        process.send_signal(number)
        assert process.wait() == -number
        wait_until(lambda: not list(temporary.iterdir()), "the folder to go")
    assert shop.value(COPIES) == 0


def test_a_least_privilege_upstream_is_enough(rowfence, shop, scratch):
    role = f"least_{shop.name}"
    shop.execute(rowfence.run("harden", "--role", role, status=0).stdout, user="postgres")
    rowfence.configure(upstream=shop.url(role))
    report = expect(rowfence, scratch, [
        ("same", "SELECT * FROM events, country_revenue"),
        ("same", "INSERT INTO orders (customer_id) VALUES (1) RETURNING id"),
        ("same", "INSERT INTO customers (name) VALUES ('x') RETURNING name"),
        ("refused", "SELECT * FROM api_keys"),
    ], status=0)
    assert not any("schema" in note for note in report["notes"])
