"""`rowfence harden`: the role can do all that the proxy needs, and its policies hold alone."""
import json

import psycopg
import pytest

from support import SHOP
from support.cases import all_cases, find_fault
from support.stage import Stage


def harden(rowfence, database, *arguments, role=""):
    """Run the script twice, since it must bear that, and return the role."""
    role = role or f"fence_{database.name}"
    script = rowfence.run("harden", "--role", role, *arguments, status=0).stdout
    for _ in range(2):
        database.execute(script, user="postgres")
    return role


def is_denied(connection, sql):
    try:
        with connection.transaction(force_rollback=True):
            connection.execute(sql)
    except psycopg.errors.InsufficientPrivilege:
        return True
    return False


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

        direct.execute("SET rowfence.tenants = '{\"7\"}'")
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
