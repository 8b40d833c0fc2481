"""A refusal's first line says how to repair the statement, since many drivers drop the hint."""
import pytest

from support import Rowfence
from support.client import Client

SCHEMA = """
    CREATE TABLE customers (id int PRIMARY KEY, tenant_id int);
    CREATE TABLE "Survey" (tenant_id int);
    CREATE VIEW recent AS SELECT id FROM customers;
    CREATE SCHEMA billing;
    CREATE TABLE billing.invoices (tenant_id int);
    CREATE TABLE split (tenant_id int) PARTITION BY LIST (tenant_id)"""
HIDDEN = """
    CREATE TABLE customer (id int);
    CREATE TABLE "Secrets" (id int);
    CREATE VIEW recents AS TABLE "Secrets";
    CREATE TABLE split_9 PARTITION OF split FOR VALUES IN (9);
    CREATE SCHEMA vault;
    CREATE TABLE vault.payroll (tenant_id int)"""
POLICY = "{schemas: [public, billing], tenant_column: tenant_id}"


@pytest.fixture(scope="module")
def clients(postgres):
    """On a database with hidden tables, and on one without them."""
    full, bare = (postgres.create_database(sql) for sql in (f"{SCHEMA};{HIDDEN}", SCHEMA))
    with (Rowfence(full.url(), POLICY) as one, Client(one.start().token(write=True)) as first,
          Rowfence(bare.url(), POLICY) as other, Client(other.start().token(write=True)) as second):
        yield first, second
    full.drop()
    bare.drop()


@pytest.mark.parametrize("sql, repair", [
    ("TABLE survey", 'Did you mean "Survey"?'),
    ("TABLE custmoers", "Did you mean customers?"),
    ("DELETE FROM Customer", "Did you mean customers?"),
    ("COPY recnt TO STDOUT", "Did you mean recent?"),
    ("TABLE public.invoices", "Did you mean billing.invoices?"),
    ("TABLE billing.customers", "Did you mean public.customers?"),
    ("TABLE nothing_like_it", "information_schema.tables"),
    ("TRUNCATE customers", "Use DELETE"),
    ("CREATE TEMP TABLE t (a int)", "Use a WITH query"),
    ("SELECT 1::no_such_type", "pg_type"),
])
def test_the_first_line_holds_the_repair(clients, sql, repair):
    for extended in (False, True):
        assert repair in clients[0].send(sql, extended=extended).message.splitlines()[0]


@pytest.mark.parametrize("name", ["customer", "custome", "secrets", '"Secrets"', "recents",
                                  "recentss", "split_9", "split_8", "payroll", "vault.payroll"])
def test_a_hidden_table_changes_no_suggestion(clients, name):
    full, bare = (client.send(f"TABLE {name}") for client in clients)
    assert (full.sqlstate, full.message) == ("42P01", bare.message)
