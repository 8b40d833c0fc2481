"""What the case files cannot show: other tokens and tenant types, plans and limits."""
import psycopg
import pytest
from psycopg import errors

from support import Client, Database

UUID = "6f1c2a9e-0b7d-4c35-9a41-5de2f07b8c13"


@pytest.mark.parametrize("column_type, tenant, other", [
    ("smallint", "-32768", "7"),
    ("integer", "0", "7"),
    ("bigint", "9007199254740993", "9007199254740992"),
    ("uuid", UUID, UUID.replace("6f", "7f")),
    ("text", "a' OR true --", "a"),
    ("text", "\\'; 日本 🐘\n$$", "\\"),
    ("varchar(3)", "abc", "ab"),
])
def test_a_tenant_is_only_ever_a_value(make_database, make_rowfence, column_type, tenant, other):
    database = make_database(f"CREATE TABLE t (tenant_id {column_type}, body text)")
    database.execute("INSERT INTO t VALUES (%s, 'theirs')", [other])
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id\n").start()
    with proxy.connect(tenant, write=True) as connection:
        connection.execute("INSERT INTO t (body) VALUES ('filled')")
        connection.execute("INSERT INTO t VALUES (%s, 'given')", [tenant])
        with pytest.raises(errors.InsufficientPrivilege):
            connection.execute("INSERT INTO t VALUES (%s, 'planted')", [other])
        rows = connection.execute("SELECT tenant_id::text, body FROM t ORDER BY 2").fetchall()
    assert rows == [(tenant, "filled"), (tenant, "given")]
    assert database.value("SELECT count(*) FROM t") == 3


@pytest.mark.parametrize("column_type, tenant", [
    ("integer", "07"), ("integer", "7 OR true"), ("smallint", "32768"), ("uuid", UUID.upper()),
    ("varchar(2)", "ab "),
])
def test_a_tenant_that_does_not_fit_the_column(make_database, make_rowfence, column_type, tenant):
    database = make_database(f"CREATE TABLE t (tenant_id {column_type})")
    rowfence = make_rowfence(database.url(), "tenant_column: tenant_id\n")
    result = rowfence.run("rewrite", "--tenant", tenant, "TABLE t")
    assert result.returncode != 0 and "does not fit" in result.stderr


@pytest.mark.parametrize("sql", [
    "INSERT INTO orders DEFAULT VALUES",
    "WITH d AS (DELETE FROM events RETURNING 1) SELECT count(*) FROM d",
    "SELECT * FROM (SELECT * FROM orders FOR KEY SHARE) s",
    "SELECT nextval('orders_id_seq')",
    "COPY events FROM STDIN",
    "PREPARE p AS UPDATE orders SET total = 0",
    "BEGIN READ WRITE",
    "SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE",
    "SET default_transaction_read_only = off",
    "SELECT set_config('transaction_read_only', 'off', true)",
    "RESET transaction_read_only",
])
def test_a_read_only_token_is_refused(module_proxy, sql):
    with module_proxy.connect(7) as connection:
        with pytest.raises(errors.ReadOnlySqlTransaction, match="read-only token"):
            connection.execute(sql)


def test_several_tenants_see_all_of_theirs(module_proxy, module_shop):
    query = ("SELECT o.tenant_id, count(n.id) FROM orders o"
             " JOIN order_items i ON i.order_id = o.id + 0"
             " LEFT JOIN item_notes n ON n.item_id = i.id WHERE {} GROUP BY 1 ORDER BY 1")
    with module_proxy.connect(7, 9) as connection:
        got = connection.execute(query.format("1 / (i.id - 3) < 9")).fetchall()
        legacy = connection.execute('SELECT DISTINCT "OrgId" FROM "Legacy Notes"').fetchall()
        reached = connection.execute("SELECT 1 FROM customers WHERE id = 3"
                                     " AND name = (SELECT code FROM countries)").fetchall()
    assert got == module_shop.execute(query.format("o.tenant_id IN (7, 9)"))
    assert [tenant for tenant, _ in got] == [7, 9]
    assert sorted(legacy) == [("7",), ("9",)] and reached == []


@pytest.mark.parametrize("sql, index", [
    ("SELECT * FROM customers WHERE id = 4 AND name ~ 'o'", "customers_pkey"),
    ("SELECT * FROM customer_names WHERE id = 4 AND name ~ 'o'", "customers_pkey"),
    ("SELECT * FROM (SELECT id, 9 / id AS n FROM orders) s WHERE id = 4 AND n > 1", "orders_pkey"),
    ("SELECT * FROM orders WHERE id = (SELECT id FROM customers WHERE id = 4)", "orders_pkey"),
    ("SELECT * FROM order_items WHERE id = length(now()::text)", "order_items_pkey"),
    ("SELECT * FROM customers WHERE email LIKE 'own1%'", "customers_email_key"),
    ("SELECT * FROM products p JOIN orders o ON o.id = p.id * 3 + 1", "orders_pkey"),
    ("SELECT * FROM customers WHERE email = 'a'::text COLLATE \"default\"", "customers_email_key"),
    ("SELECT * FROM orders WHERE id = 2 + 2", "orders_pkey"),
    ("SELECT * FROM order_items WHERE id = 2 + 2", "order_items_pkey"),
    ("SELECT * FROM order_items WHERE id IN (1, 4::bigint)", "order_items_pkey"),
])
def test_protection_leaves_the_index_usable(module_proxy, sql, index):
    with module_proxy.connect(7) as connection:
        for method in ("seqscan", "bitmapscan", "hashjoin", "mergejoin"):
            connection.execute(f"SET enable_{method} = off")
        plan = [line for line, in connection.execute(f"EXPLAIN {sql}")]
    assert any(index in line and "Index Cond" in after for line, after in zip(plan, plan[1:])), plan


def test_a_parallel_plan_sorts_no_other_tenants_rows(make_database, make_rowfence):
    database = make_database("""
        CREATE TABLE parents (id int PRIMARY KEY, tenant_id int);
        CREATE TABLE children (parent_id int REFERENCES parents, body text);
        INSERT INTO parents SELECT g, CASE g WHEN 1 THEN 3 ELSE 7 END
            FROM generate_series(1, 999) g;
        INSERT INTO children SELECT g % 999 + 1, CASE g % 999 WHEN 0 THEN 'CANARY' ELSE g::text END
            FROM generate_series(1, 20000) g;
        ANALYZE""")
    for name in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size",
                 "enable_hashjoin", "enable_mergejoin", "enable_memoize"):
        database.execute(f"ALTER DATABASE {database.name} SET {name} = 0")
    policy = "tenant_column: tenant_id\ntables: {children: {through: parent_id}}\n"
    query = "SELECT body FROM children {} ORDER BY body::int LIMIT 1"
    with database.connect() as direct, pytest.raises(psycopg.DataError, match="CANARY"):
        direct.execute(query.format(
            "WHERE EXISTS (SELECT FROM parents WHERE id = parent_id AND tenant_id = 7)"))
    with make_rowfence(database.url(), policy).start().connect(7) as connection:
        assert connection.execute(query.format("")).fetchall() == [("1",)]
        distinct = connection.execute("SELECT count(DISTINCT body::int) FROM children").fetchall()
    assert distinct == [(19980,)]


def test_views_that_multiply_are_refused_by_name_of_the_limit(make_database, make_rowfence):
    views = "".join(f"CREATE VIEW v{n + 1} AS TABLE v{n} UNION ALL TABLE v{n};" for n in range(12))
    database = make_database(f"CREATE TABLE v0 (tenant_id int); INSERT INTO v0 VALUES (7), (3);"
                             f"{views}")
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id\n").start()
    with proxy.connect(7) as connection:
        assert connection.execute("SELECT count(*) FROM v5").fetchall() == [(32,)]
        with pytest.raises(errors.ProgramLimitExceeded, match="views more than 2000 times"):
            connection.execute("TABLE v12")


def test_a_hidden_table_and_a_missing_one_give_the_same_error(module_proxy):
    def error_for(name):
        with module_proxy.connect(7, write=True) as connection:
            found = []
            for sql in ("TABLE {}", "DELETE FROM {}", "COPY {} TO STDOUT", "SELECT NULL::{}",
                        "SELECT nextval('{}')", "SELECT public.{}.id FROM orders"):
                with pytest.raises(psycopg.ProgrammingError) as raised:
                    connection.execute(sql.format(name))
                found.append(str(raised.value).replace(name, "x" * len(name)))
            return found
    assert error_for("api_keys") == error_for("key_list") == error_for("not_here")


def test_a_parameter_cannot_be_declared_with_a_domain_that_runs_unlisted_code(make_database,
                                                                              make_rowfence):
    database = make_database("""
        CREATE TABLE notes (tenant_id int, body text);
        INSERT INTO notes VALUES (3, 'CANARY');
        CREATE FUNCTION is_new(text) RETURNS boolean LANGUAGE sql
            RETURN NOT EXISTS (SELECT FROM notes WHERE body LIKE $1);
        CREATE DOMAIN new_body AS text CHECK (is_new(VALUE));
        CREATE DOMAIN short_body AS text CHECK (length(VALUE) < 9)""")
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id").start()
    with Client(proxy.token()) as client:
        for name, sqlstate in (("new_body", "42501"), ("short_body", "")):
            declared = database.value("SELECT %s::regtype::oid", [name])
            assert client.send("SELECT $1", ["C%"], types=[declared]).sqlstate == sqlstate


def test_a_new_child_of_a_shared_table_is_filtered_by_its_tenant_column(proxy, shop):
    shop.execute("CREATE TABLE regions (tenant_id int) INHERITS (countries);"
                 "INSERT INTO regions VALUES ('a', 'own', 7), ('b', 'CANARY', 3)")
    with proxy.connect(7) as connection:
        assert connection.execute("SELECT name FROM regions").fetchall() == [("own",)]


@pytest.mark.parametrize("column", ["char(9)", "varchar COLLATE any_case"])
def test_a_through_key_must_compare_as_its_parents_does(make_database, make_rowfence, column):
    database = make_database(f"""
        CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2',
                                   deterministic = off);
        CREATE TABLE parents (code varchar PRIMARY KEY, tenant_id int);
        CREATE TABLE children (code {column} REFERENCES parents)""")
    rowfence = make_rowfence(database.url(),
                             "tenant_column: tenant_id\ntables: {children: {through: code}}\n")
    done = rowfence.run("rewrite", "--tenant", 7, "TABLE children", status=2)
    assert "could match several tenants' rows" in done.stderr


def test_an_heir_of_a_through_table_needs_the_key_too(shop, rowfence):
    shop.execute("CREATE TABLE old_items () INHERITS (order_items)")
    done = rowfence.run("rewrite", "--tenant", 7, "TABLE old_items", status=2)
    assert "public.old_items, which lacks its foreign key" in done.stderr
    shop.execute("ALTER TABLE old_items ADD FOREIGN KEY (order_id) REFERENCES orders")
    rowfence.run("rewrite", "--tenant", 7, "TABLE old_items", status=0)


def test_names_mean_the_same_in_a_database_that_is_not_utf8(postgres, make_rowfence, cleanup):
    database = Database(postgres, "in_latin1")
    Database(postgres, "postgres").execute(
        "CREATE DATABASE in_latin1 OWNER app TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'",
        user="postgres")
    cleanup.callback(database.drop)
    database.execute("CREATE TABLE t (tenant_id int, preço text);"
                     "INSERT INTO t VALUES (7, 'own'), (3, 'CANARY')")
    proxy = make_rowfence(database.url(), "tenant_column: tenant_id\n").start()
    with proxy.connect(7, client_encoding="UTF8") as connection:
        rows = connection.execute('WITH ação AS (SELECT preço FROM t "É") TABLE ação').fetchall()
        assert rows == [("own",)]
        # The parser cuts the first alias down to the second, which the filter then names.
        with pytest.raises(errors.InsufficientPrivilege, match="could not confirm"):
            connection.execute(f"SELECT (SELECT min(preço) FROM t {'é' * 40})"
                               f" FROM (SELECT 7 AS tenant_id) {'é' * 31}")
