"""A sort is not stable, so no hidden row may be sorted along with the tenant's by what it holds."""
import pytest

from support import Client, Rowfence

SCHEMA = """
    CREATE TABLE books (book serial PRIMARY KEY, org int NOT NULL, code text UNIQUE);
    CREATE TABLE pages (page serial PRIMARY KEY, book int REFERENCES books, pay int);
    CREATE TABLE copies (copy serial PRIMARY KEY, code text REFERENCES books (code));
    CREATE TABLE loans (copy int REFERENCES copies);
    CREATE VIEW all_pages AS TABLE pages;
    ALTER TABLE pages SET (autovacuum_enabled = off);
    ALTER TABLE copies SET (autovacuum_enabled = off);
    INSERT INTO books VALUES (1, 7, 'm'), (2, 9, 'a'), (3, 9, 'z');
"""
ROWS = """
    TRUNCATE pages, copies, loans;
    INSERT INTO pages VALUES (99, 3, {pay});
    INSERT INTO pages SELECT g, 1, 500 FROM generate_series(1, 10) g;
    INSERT INTO copies VALUES (99, '{code}');
    INSERT INTO copies SELECT g, 'm' FROM generate_series(1, 10) g;
"""
POLICY = """
tenant_column: org
tables: {pages: {through: book}, copies: {through: code}, loans: {through: copy}}
"""
MERGE_JOINS = ("SET enable_hashjoin = off; SET enable_nestloop = off; SET join_collapse_limit = 1;"
               "SET enable_indexscan = off; SET enable_bitmapscan = off")
GUESSES = "(VALUES (500), (501)) v (pay)"


@pytest.fixture(scope="module")
def program(postgres):
    database = postgres.create_database(SCHEMA)
    with Rowfence(database.url(), POLICY) as rowfence:
        rowfence.database = database
        yield rowfence.start()
    database.drop()


@pytest.mark.parametrize("query", [
    f"SELECT page FROM pages JOIN {GUESSES} USING (pay) JOIN books USING (book)",
    f"SELECT page FROM pages p, {GUESSES} WHERE v.pay = p.pay",
    f"SELECT page FROM all_pages p, {GUESSES} WHERE v.pay = p.pay",
    "SELECT page FROM pages WHERE pay >= 500",
    "SELECT page FROM pages JOIN books USING (book) WHERE pay >= 500",
    "SELECT page FROM (TABLE pages) p WHERE pay >= 500",
    "SELECT copy FROM copies", "SELECT copy FROM copies JOIN books USING (code)",
    "COPY copies TO STDOUT",
])
def test_the_order_of_rows_follows_no_hidden_value(program, query):
    replies = []
    for pay, code in (1, "a"), (9000, "z"):
        program.database.execute(ROWS.format(pay=pay, code=code))
        with program.connect(7) as connection, connection.cursor() as cursor:
            cursor.execute(MERGE_JOINS)
            if query.startswith("COPY"):
                with cursor.copy(query) as copy:
                    replies.append(list(copy.rows()))
            else:
                replies.append(cursor.execute(query).fetchall())
    assert replies[0] == replies[1] and len(replies[0]) == 10


def own(tie, alias="b"):
    return f"EXISTS (SELECT FROM books {alias} WHERE {alias}.{tie} AND {alias}.org = 7)"


PAGES = f"FROM pages p WHERE {own('book = p.book')}"
COPY = f"SELECT FROM copies c WHERE c.copy = l.copy AND {own('code = c.code')}"


@pytest.mark.parametrize("query, holds", [
    (f"SELECT sum(pay) {PAGES}", True),
    (f"SELECT pay {PAGES} AND pay = 1", False),
    (f"SELECT pay {PAGES} IS TRUE AND pay = 1", True),
    (f"SELECT pay {PAGES} ORDER BY pay", False),
    (f"SELECT array_agg(page ORDER BY pay) {PAGES}", False),
    (f"SELECT FROM (SELECT pay {PAGES}) s WHERE pay = 1", False),
    (f"SELECT pay {PAGES[:-1]} AND p.pay = 1)", False),
    (f"SELECT FROM copies c WHERE {own('code = c.code')}", False),
    (f"SELECT FROM loans l WHERE EXISTS ({COPY}) IS TRUE", True),
    (f"SELECT FROM loans l WHERE EXISTS ({COPY}) IS TRUE AND EXISTS ({COPY})", False),
])
def test_the_verifier_lets_hidden_rows_be_sorted_only_by_a_serial_key(program, query, holds):
    verdict = program.run("verify", "--tenant", 7, query).stdout
    assert ("confirmed" if holds else "order of rows") in verdict


@pytest.mark.parametrize("query", [
    "SELECT count(*) FROM loans", "SELECT count(*) FROM loans JOIN copies USING (copy)",
    "SELECT array_agg(DISTINCT pay) FROM pages", "SELECT rank() OVER (ORDER BY pay) FROM pages",
    "SELECT n FROM pages, generate_series(1, pay) n LIMIT 1", "SELECT DISTINCT pay FROM pages"])
def test_what_sorts_a_through_table_is_confirmed(program, query):
    with Client(program.token()) as client:
        assert not client.send(query).sqlstate
