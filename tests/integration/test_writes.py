"""Writes where the case files cannot go: races with other sessions, chance, and bulk."""
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from psycopg import errors

from support import Client, wait_until

# Waits for whoever holds customer 1, by which time the statement has its snapshot.
AFTER_WAITING = "(SELECT {} FROM customers WHERE id = 1 FOR UPDATE)"
PARENT = AFTER_WAITING.format(1)


def race(proxy, shop, sql, meanwhile):
    """Run `sql` as tenant 7, and commit `meanwhile` while it waits for a lock."""
    with (proxy.connect(7, write=True) as connection, shop.connect() as other,
          ThreadPoolExecutor() as threads):
        with other.transaction():
            other.execute("SELECT FROM customers WHERE id = 1 FOR UPDATE;" + meanwhile)
            statement = threads.submit(connection.execute, sql)
            wait_until(lambda: shop.value("SELECT count(*) FROM pg_locks WHERE NOT granted"),
                       "the statement to wait")
        return statement.result().rowcount


HAND_OVER = "DELETE FROM orders WHERE id = 1; INSERT INTO orders (id, tenant_id) VALUES (1, 3);"
CHILD = f"INSERT INTO order_items (order_id, product_id) VALUES ({PARENT}, 1)"


@pytest.mark.parametrize("sql", [
    CHILD,
    f"WITH o AS (UPDATE orders SET total = 0 WHERE id = 4) {CHILD}",
    f"WITH o AS (DELETE FROM orders WHERE false) {CHILD}",
    f"WITH i AS ({CHILD}) UPDATE orders SET total = 0 WHERE id = 4",
], ids=["alone", "after an update", "after a delete", "before an update"])
def test_a_parent_cannot_change_hands_between_check_and_constraint(proxy, shop, sql):
    with pytest.raises(errors.ForeignKeyViolation) as raised:
        race(proxy, shop, sql, HAND_OVER)
    assert raised.value.diag.constraint_name == "order_items_order_id_fkey"
    assert shop.value("SELECT count(*) FROM order_items WHERE order_id = 1") == 0


def test_an_upsert_cannot_take_a_row_whose_parent_has_changed_hands(proxy, shop):
    their_child = "INSERT INTO order_items (id, order_id, product_id, qty) VALUES (900, 1, 1, 5)"
    upsert = ("INSERT INTO order_items (id, order_id, product_id)"
              f" VALUES ({AFTER_WAITING.format(900)}, 4, 1) ON CONFLICT (id) DO UPDATE SET qty = 0")
    with pytest.raises(errors.InsufficientPrivilege):
        race(proxy, shop, upsert, HAND_OVER + their_child)
    assert shop.value("SELECT qty FROM order_items WHERE id = 900") == 5


def test_a_key_is_checked_again_on_a_row_that_changed_meanwhile(proxy, shop):
    update = "UPDATE order_items SET order_id = qty WHERE id = 1"
    shop.execute("UPDATE order_items SET qty = 4 WHERE id = 1")
    assert race(proxy, shop, update, "UPDATE order_items SET qty = 7 WHERE id = 1") == 1
    with pytest.raises(errors.ForeignKeyViolation):
        race(proxy, shop, update, "UPDATE order_items SET qty = 3 WHERE id = 1")
    assert shop.value("SELECT order_id FROM order_items WHERE id = 1") == 7


def test_writing_a_key_back_does_not_wait_for_its_parent(proxy, shop):
    with proxy.connect(7, write=True) as connection, shop.connect() as other, other.transaction():
        other.execute("SELECT FROM orders WHERE id = 1 FOR UPDATE")
        connection.execute("SET lock_timeout = 1")
        saved = connection.execute("UPDATE order_items SET order_id = %s WHERE id = 1", [1])
        assert saved.rowcount == 1


def test_the_value_that_is_checked_is_the_one_that_is_stored(proxy, shop):
    """The planner may run the subquery for each use of `s.id`, and each run draws a new sample."""
    update = ("UPDATE order_items i SET order_id = s.id FROM (SELECT (SELECT 4 - count(*)"
              " FROM tenants TABLESAMPLE BERNOULLI (50)) AS id) s WHERE i.id = %s")
    own = "SELECT count(*) FROM order_items JOIN orders o ON o.id = order_id AND tenant_id = 7"
    before = shop.value(own)
    with proxy.connect(7, write=True) as connection:
        for _ in range(50):
            with suppress(errors.ForeignKeyViolation):
                connection.execute(update, [1])
    assert shop.value(own) == before


def test_ten_thousand_rows_are_each_checked(proxy, shop):
    def insert(last_parent):
        rows = ", ".join(f"({1 + 3 * (n % 20)}, {n})" for n in range(9999))
        return f"INSERT INTO order_items (order_id, product_id) VALUES {rows}, ({last_parent}, 0)"
    before = shop.value("SELECT count(*) FROM order_items")
    with proxy.connect(7, write=True) as connection:
        with pytest.raises(errors.ForeignKeyViolation):
            connection.execute(insert(3))
        assert connection.execute(insert(4)).rowcount == 10000
    assert shop.value("SELECT count(*) FROM order_items") == before + 10000


def test_a_large_tree_is_checked_to_its_last_row(make_database, make_rowfence):
    """Were every row's key repeated in each check, the statement would be too long to run."""
    database = make_database("CREATE TABLE t (id int PRIMARY KEY, org int, up int REFERENCES t);"
                             "INSERT INTO t VALUES (0, 7), (-1, 3)")
    proxy = make_rowfence(database.url(), "schemas: [public]\ntenant_column: org\n").start()
    rows = ", ".join(f"({n}, (SELECT 0))" for n in range(1, 2000))
    with proxy.connect(7, write=True) as connection, pytest.raises(errors.ForeignKeyViolation):
        connection.execute("SET jit = off")
        connection.execute(f"INSERT INTO t (id, up) VALUES {rows}, (2000, (SELECT -1))")


@pytest.mark.parametrize("last, is_uniform", [
    ("(7, NULL, '2.555', 'paid', NULL)", True),
    ("(7, 1, DEFAULT, 'paid', '{}')", False),
    ("(7, 1.2, 2, 'paid', '{}')", False),
])
def test_a_long_list_of_values_is_stored_as_a_short_one(proxy, private, last, is_uniform):
    rows = "".join(f"(7, 1, {n}.125, 'open', '{{a}}'), " for n in range(150))
    sql = (f"INSERT INTO orders (tenant_id, customer_id, total, status, tags) VALUES {rows}{last}"
           " RETURNING id, customer_id, total, status, tags")
    with proxy.connect(7, write=True) as connection:
        assert connection.execute(sql).fetchall() == private.execute(sql)
        with pytest.raises(errors.InsufficientPrivilege):
            connection.execute(sql.replace(last, last.replace("(7", "(3")))
    rewritten = proxy.run("rewrite", "--tenant", 7, "--write", sql, status=0).stdout
    assert (rewritten.count("other-tenant") == 1) == is_uniform


SPANS = """
    CREATE DOMAIN age AS interval year;
    CREATE TYPE lap AS (took interval minute to second);
    CREATE TABLE teams (id int PRIMARY KEY, tenant_id int);
    INSERT INTO teams VALUES (1, 7);
    CREATE TABLE spans (tenant_id int DEFAULT 7, team int REFERENCES teams, years interval year,
                        age age, lap lap, plain interval)"""


@pytest.mark.parametrize("column", ["years", "age", "lap.took", "plain"])
def test_an_untyped_interval_is_read_by_its_columns_fields(make_database, make_rowfence, column):
    private, shared = make_database(SPANS), make_database(SPANS)
    url = make_rowfence(shared.url(), "tenant_column: tenant_id").start().token(write=True)
    row = "1, '1:02'" if column == "lap.took" else "1, '3'"
    with Client(url) as own, Client(private.url()) as right:
        for rows in f"SELECT {row}", "VALUES " + ", ".join([f"({row})"] * 120):
            sql = f"INSERT INTO spans (team, {column}) {rows} RETURNING *"
            assert own.must(sql) == right.must(sql)


PARTS = """
    CREATE TYPE stop AS (at date, names varchar(3)[]);
    CREATE DOMAIN checked_stop AS stop CHECK ((VALUE).at IS NOT NULL);
    CREATE TABLE trips (tenant_id int DEFAULT 7, id serial PRIMARY KEY, legs int[], start stop,
                        stops stop[], last checked_stop, extra jsonb);
"""


def test_an_untyped_value_takes_the_type_of_a_slice_or_a_field(make_database, make_rowfence):
    private, shared = make_database(PARTS), make_database(PARTS)
    url = make_rowfence(shared.url(), "tenant_column: tenant_id").start().token(write=True)
    with Client(url) as own, Client(private.url()) as right:
        for rows, *parameters in [
                ["(legs[1:2], start.at, start.names) SELECT '{1,2}', '2020-01-01', '{a}'"],
                ["(legs[1], legs[2], start.names[2]) SELECT $1, NULL, $2", "1", "a"],
                ["(legs[1:1][2], stops[1].names[1:1], stops[2]) SELECT '{{1,2}}', '{a}', '(,{})'"],
                ["(last.at, extra['a']) SELECT '2020-01-01', '[1]'"],
                ["(legs[1:1], start.names[1]) VALUES ('{1}', 1), ('{2}', 'b')"
                 " ON CONFLICT DO NOTHING"],
                ["(start.names[1]) SELECT 'long'"], ["(start.nothing) SELECT '1'"],
                ["(id[1]) SELECT '1'"]]:
            sql = f"INSERT INTO trips {rows} RETURNING legs, start, stops, last, extra"
            got, want = own.send(sql, parameters), right.send(sql, parameters)
            assert (got.sqlstate, got.rows) == (want.sqlstate, want.rows), (sql, got.message)
