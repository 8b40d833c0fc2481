"""`rowfence harden`: the role can do all that the proxy needs, and its policies hold alone."""
import json

import psycopg
import pytest

from support import SHOP, Postgres
from support.cases import all_cases, find_fault
from support.harden import harden, is_denied, name_tenants, signature
from support.stage import Stage


def findings(rowfence, rule):
    report = json.loads(rowfence.run("check", "--json", "--no-host").stdout)["findings"]
    return [finding["problem"] for finding in report if finding["rule"] == rule]


def test_the_role_has_no_more_than_the_policy_needs(rowfence, shop):
    with shop.connect(harden(rowfence, shop)) as direct:
        for sql in ["TABLE api_keys", "TABLE key_list", "TABLE customer_names", "TABLE all_names",
                    "TABLE internal.payroll", "DELETE FROM countries", "TRUNCATE events",
                    "DROP TABLE events", "SELECT setval('orders_id_seq', 1)"]:
            assert is_denied(direct, sql), sql
        assert not is_denied(direct, "DELETE FROM events")

        rowfence.configure(SHOP.policy + "\n  events: {deny: true}")
        harden(rowfence, shop, "--read-only")
        assert is_denied(direct, "TABLE events") and is_denied(direct, "DELETE FROM orders")
        assert not is_denied(direct, "TABLE orders")


def test_policies_hold_with_no_filter_at_all(rowfence, shop, private):
    role = harden(rowfence, shop, "--rls")
    with shop.connect(role) as direct:
        tables = [*SHOP.own_rows, "events_2025", "events_2026"]
        assert not any(direct.execute(f"TABLE {table}").fetchall() for table in tables)

        name_tenants(rowfence, direct, "{7}")
        for table in tables:
            query = f"SELECT t::text FROM {table} t ORDER BY 1"
            assert direct.execute(query).fetchall() == private.execute(query)
            with direct.transaction(force_rollback=True):
                changed = direct.execute(f"SELECT FROM {table} FOR UPDATE").rowcount
                assert changed == len(private.execute(query))

        order = shop.value("SELECT min(id) FROM orders WHERE tenant_id <> 7")
        item = shop.value("SELECT min(i.id) FROM order_items i JOIN orders o ON o.id = order_id"
                          " WHERE tenant_id <> 7")
        for sql in ["INSERT INTO customers (tenant_id, name) VALUES (8, 'x')",
                    "UPDATE orders SET tenant_id = 8",
                    f"INSERT INTO order_items (order_id, product_id) VALUES ({order}, 1)",
                    f"UPDATE item_notes SET item_id = {item}"]:
            assert is_denied(direct, sql), sql
        assert not is_denied(direct, """
            WITH o AS (INSERT INTO orders (tenant_id) VALUES (7) RETURNING id)
            INSERT INTO order_items (order_id, product_id) SELECT id, 1 FROM o RETURNING *""")

        direct.execute("RESET rowfence.tenants")
        assert not direct.execute("TABLE orders").fetchall()


def test_a_row_in_an_heir_is_no_parent(make_database, make_rowfence):
    database = make_database("""
        CREATE TABLE projects (id int PRIMARY KEY, tenant_id int);
        CREATE TABLE old_projects () INHERITS (projects);
        CREATE TABLE tasks (project_id int REFERENCES projects);
        INSERT INTO projects VALUES (1, 7), (2, 8);
        INSERT INTO old_projects VALUES (2, 7);
        INSERT INTO tasks VALUES (1), (2)""")
    rowfence = make_rowfence(database.url(),
                             "tenant_column: tenant_id\ntables:\n  tasks: {through: project_id}")
    with database.connect(harden(rowfence, database, "--rls")) as direct:
        name_tenants(rowfence, direct, "{7}")
        assert direct.execute("TABLE tasks").fetchall() == [(1,)]
        assert is_denied(direct, "INSERT INTO tasks VALUES (2)")


def test_other_roles_see_what_they_saw(rowfence, shop):
    reader = f"reader_{shop.name}"
    shop.execute(f"""CREATE ROLE {reader} LOGIN; GRANT SELECT ON orders, products TO {reader};
                     ALTER TABLE products ENABLE ROW LEVEL SECURITY;
                     CREATE POLICY theirs ON products USING (tenant_id = 8)""", user="postgres")
    query = "SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM products)"
    before = shop.execute(query, user=reader)
    first = harden(rowfence, shop, "--rls")
    harden(rowfence, shop, "--rls", role=f"second_{shop.name}")
    assert shop.execute(query, user=reader) == before
    assert shop.execute(query, user=first) == [(0, 0)]


def test_reads_and_writes_hold_through_the_proxy_as_that_role(postgres, make_rowfence):
    with Stage(postgres, SHOP) as stage:
        database = stage.shared.database
        rowfence = make_rowfence(database.url())
        rowfence.configure(upstream=database.url(harden(rowfence, database, "--rls")))
        stage.shared.at_start = stage.shared.contents()  # with the key's table
        url = rowfence.start().token(write=True)
        cases = [case for case in all_cases() if case.kind == "same"
                 and case.name.startswith(("reads:", "writes:"))]
        faults = {case.name: find_fault(stage, url, case) for case in cases}
        assert len(faults) > 50
        assert not any(faults.values()), "\n".join(filter(None, faults.values()))
        rowfence.stop()


def test_odd_names_and_objects_outside_the_allowed_schemas(make_database, make_rowfence):
    database = make_database('''
        CREATE SCHEMA lib; CREATE SEQUENCE lib.ids; CREATE TYPE lib.mood AS ENUM ('ok');
        CREATE SCHEMA code; CREATE FUNCTION code.one() RETURNS int RETURN 1;
        REVOKE ALL ON FUNCTION code.one FROM PUBLIC;
        CREATE TABLE hidden (id int PRIMARY KEY, tenant_id text, secret text);
        INSERT INTO hidden VALUES (1, 'a"\\{,', 's'), (2, 'b', 's');
        CREATE TABLE "x""\n;--" (tenant_id text, id int DEFAULT nextval('lib.ids'),
            n int DEFAULT code.one(), m lib.mood DEFAULT 'ok', h int REFERENCES hidden)''')
    rowfence = make_rowfence(database.url(),
                             "tenant_column: tenant_id\ntables: {hidden: {deny: true}}")
    role = harden(rowfence, database, "--rls", role=f"o'x $$ \"{database.name}")
    rowfence.configure(upstream=psycopg.conninfo.make_conninfo(database.url(), user=role))
    insert = 'INSERT INTO "x""\n;--" (h) VALUES (%s) RETURNING id, n, m'
    with rowfence.start().connect('a"\\{,', write=True) as connection:
        assert connection.execute(insert, [1]).fetchall() == [(1, 1, "ok")]
        with pytest.raises(psycopg.DatabaseError):
            connection.execute(insert, [2])
    with psycopg.connect(database.url(), user=role) as direct:
        assert is_denied(direct, "SELECT secret FROM hidden")


def test_check_notices_a_table_that_came_after_the_policies(rowfence, shop):
    def about_the_role():
        report = json.loads(rowfence.run("check", "--json", "--no-host").stdout)["findings"]
        return {finding["rule"] for finding in report if finding["rule"].endswith(
            ("upstream", "privilege", "gap", "security", "temporary-tables"))}

    rowfence.configure(upstream=shop.url(harden(rowfence, shop, "--rls")))
    assert not about_the_role()
    shop.execute("CREATE TABLE later (tenant_id int)")
    assert about_the_role() == {"missing-privilege", "row-security-gap"}
    harden(rowfence, shop, "--rls")
    assert not about_the_role()


def test_an_owner_cannot_be_narrowed(rowfence):
    for role in ("app", "postgres"):
        done = rowfence.run("harden", "--role", role, status=2)
        assert "owner" in done.stderr and not done.stdout


@pytest.mark.parametrize("flags", [(), ("--rls",)])
def test_no_superuser_is_needed(rowfence, shop, private, flags):
    """As on a managed server, and whoever ran the script before."""
    role, manager = f"fence_{shop.name}", f"manager_{shop.name}"
    shop.execute(f"CREATE ROLE {manager} LOGIN CREATEROLE IN ROLE app", user="postgres")
    for user in (manager, "postgres", "app", manager):
        harden(rowfence, shop, *flags, user=user)
        rowfence.configure(upstream=shop.url(role))
    with rowfence.start().connect(7) as connection:
        query = "SELECT count(*) FROM order_items"
        assert connection.execute(query).fetchall() == private.execute(query)

    shop.execute(f"ALTER ROLE {role} BYPASSRLS", user="postgres")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        harden(rowfence, shop, *flags, user=manager)
    harden(rowfence, shop, *flags)
    assert not shop.value(f"SELECT rolbypassrls FROM pg_roles WHERE rolname = '{role}'")


def test_temporary_files_are_bounded_by_whoever_may(rowfence, shop):
    role, manager = f"fence_{shop.name}", f"manager_{shop.name}"
    shop.execute(f"CREATE ROLE {manager} LOGIN CREATEROLE IN ROLE app", user="postgres")
    script, notices = rowfence.run("harden", "--role", role, status=0).stdout, []

    def limit():
        with shop.connect(role) as direct:
            return direct.execute("SHOW temp_file_limit").fetchone()[0]

    with shop.connect(manager) as connection:
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        connection.execute(script)
    assert limit() == "-1" and any("may not set temp_file_limit" in text for text in notices)
    shop.execute(script, user="postgres")
    assert limit() == "10GB"
    shop.execute(f"ALTER ROLE {role} SET temp_file_limit = '50GB'; {script}", user="postgres")
    assert limit() == "50GB"


NOTES = """
    CREATE TABLE notes (id int PRIMARY KEY, tenant_id int, body text, secret text);
    INSERT INTO notes VALUES (1, 7, 'own', 's'), (2, 9, 'CANARY', 's');
    CREATE FUNCTION run(command text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
        EXECUTE command; RETURN (SELECT string_agg(body, ',') FROM public.notes); END $$"""
NOTES_POLICY = "tenant_column: tenant_id\nfunctions: [run]"


@pytest.fixture
def notes(make_database, make_rowfence):
    database = make_database(NOTES)
    return make_rowfence(database.url(), NOTES_POLICY), database


def test_code_on_the_server_cannot_choose_its_tenant(notes):
    rowfence, database = notes
    database.execute("""ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC;
                        ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC""", user="postgres")
    rowfence.configure(upstream=database.url(harden(rowfence, database, "--rls")))
    with rowfence.start().connect(7, write=True) as connection:
        def run(command):
            with connection.transaction(force_rollback=True):
                return connection.execute("SELECT run(%s)", [command]).fetchone()[0]

        for command in ["SET LOCAL rowfence.tenants = '{\"9\"}'",
                        "SELECT set_config('rowfence.tenants', '{\"7\",\"9\"}', false)",
                        "SET rowfence.tenants = '{9}'; RESET rowfence.signature",
                        "SET ROLE app", "SET SESSION AUTHORIZATION app", "SET row_security = off",
                        "TABLE rowfence_checks.key", "TRUNCATE rowfence_checks.key"]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                run(command)
        assert run("RESET rowfence.tenants") is None
        assert run("SELECT") == "own"


def test_the_server_never_shows_a_signature_as_a_statement(make_rowfence):
    """The log of statements holds all that pg_stat_activity could show to another tenant's code."""
    with Postgres(log_statement="all", log_parameter_max_length=0) as server:
        database = server.create_database(NOTES)
        rowfence = make_rowfence(database.url(), NOTES_POLICY)
        rowfence.configure(upstream=database.url(harden(rowfence, database, "--rls")))
        with rowfence.start().connect(7) as connection:
            for command in ("SET timezone = 'Asia/Tokyo'", "RESET ALL", "DISCARD ALL",
                            "BEGIN; RESET ALL; RESET ALL; SELECT run('SELECT'); END"):
                connection.execute(command)
                assert connection.execute("SELECT body FROM notes").fetchall() == [("own",)]
        rowfence.stop()
        log = server.log_path.read_text()
    assert "rowfence.signature" in log and signature(rowfence, '{"7"}') not in log


def test_the_signature_outlives_resets_and_changes_of_tenant(notes):
    rowfence, database = notes
    rowfence.configure(upstream=database.url(harden(rowfence, database, "--rls")), pool={"size": 1})
    with rowfence.start().connect(7) as seven, rowfence.connect(9) as nine:
        for reset in ("RESET ALL", "DISCARD ALL", "BEGIN; RESET ALL; SELECT run('SELECT'); END"):
            for connection, body in ((seven, "own"), (nine, "CANARY")):
                connection.execute(reset)
                assert connection.execute("SELECT run('SELECT')").fetchall() == [(body,)]


def test_a_membership_that_leads_out_of_the_policies_is_refused(notes):
    rowfence, database = notes
    role, group = harden(rowfence, database, "--rls"), f"group_{database.name}"
    database.execute(f"CREATE ROLE {group} ROLE {role}", user="postgres")
    rowfence.configure(upstream=database.url(harden(rowfence, database, "--rls")))
    assert not findings(rowfence, "row-security-gap")
    database.execute(f"GRANT SELECT (body) ON notes TO {group}")
    assert "SET ROLE" in findings(rowfence, "row-security-gap")[0]
    with pytest.raises(psycopg.errors.RaiseException, match=f"SET ROLE to {group}"):
        harden(rowfence, database, "--rls")


def test_policies_hold_in_parallel_workers_with_pgcrypto_already_there(notes):
    rowfence, database = notes
    database.execute("""
        CREATE SCHEMA "o'dd $$"; CREATE EXTENSION pgcrypto SCHEMA "o'dd $$";
        INSERT INTO notes SELECT i, 7 + i % 2 FROM generate_series(3, 2000) i;
        CREATE FUNCTION own() RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE
            AS 'BEGIN RETURN (SELECT count(*) FROM notes WHERE id < 3); END'""")
    with database.connect(harden(rowfence, database, "--rls")) as direct:
        name_tenants(rowfence, direct, "{7}")
        direct.execute("""SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
            SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off""")
        query = "SELECT sum(own() + id - id) FROM notes"
        assert "Gather" in str(direct.execute(f"EXPLAIN {query}").fetchall())
        assert direct.execute(query).fetchall() == [(1000,)]


def test_unsigned_policies_keep_working_until_the_script_is_run_again(notes):
    rowfence, database = notes
    role = harden(rowfence, database)
    database.execute(f"""
        ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
        CREATE POLICY rowfence_base ON notes USING (true);
        CREATE POLICY rowfence ON notes AS RESTRICTIVE TO {role} USING (tenant_id = ANY (
            (SELECT nullif(current_setting('rowfence.tenants', true), '')::bigint[])::bigint[]))""")
    rowfence.configure(upstream=database.url(role))
    rowfence.start()

    def read():
        with rowfence.connect(7) as connection:
            return connection.execute("SELECT body FROM notes").fetchall()

    assert read() == [("own",)] and "unsigned" in findings(rowfence, "row-security-gap")[0]
    harden(rowfence, database, "--rls")
    assert read() == [("own",)] and not findings(rowfence, "row-security-gap")
    (rowfence.state_dir / "rls-key").unlink()
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="harden --rls"):
        read()
    harden(rowfence, database, "--rls")
    assert read() == [("own",)]


def test_grants_on_columns_are_kept(rowfence, shop):
    role = harden(rowfence, shop)
    shop.execute(f"""REVOKE SELECT, UPDATE ON customers FROM {role};
                     GRANT SELECT (id, tenant_id, name), UPDATE (name) ON customers TO {role};
                     GRANT SELECT (id) ON api_keys TO {role}""")
    with shop.connect(harden(rowfence, shop)) as direct:
        for sql in ["SELECT name FROM customers", "UPDATE customers SET name = 'x' WHERE false",
                    "DELETE FROM customers WHERE false", "SELECT id FROM api_keys"]:
            assert not is_denied(direct, sql), sql
        for sql in ["SELECT email FROM customers", "UPDATE customers SET email = 'x'",
                    "TABLE api_keys"]:
            assert is_denied(direct, sql), sql
        harden(rowfence, shop, "--read-only")
        assert is_denied(direct, "UPDATE customers SET name = 'x'")


def test_a_hidden_parent_is_granted_whole_once_the_policy_shows_it(notes):
    rowfence, database = notes
    database.execute("CREATE TABLE tags (tenant_id int, note int REFERENCES notes)")
    rowfence.configure(NOTES_POLICY + "\ntables: {notes: {deny: true}}")
    with database.connect(harden(rowfence, database)) as direct:
        assert is_denied(direct, "TABLE notes")
        rowfence.configure(NOTES_POLICY)
        harden(rowfence, database)
        assert not is_denied(direct, "TABLE notes")
