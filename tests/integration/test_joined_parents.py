"""A join to its parent stands in for a `through` table's filter, but only where it does as much."""
import json

import pytest

from support import Client, Rowfence

SCHEMA = """
    CREATE TABLE books (book bigserial PRIMARY KEY, org int NOT NULL, code varchar UNIQUE, n int);
    CREATE TABLE pages (page serial PRIMARY KEY, book int REFERENCES books, body text);
    CREATE TABLE words (page int REFERENCES pages, body text);
    CREATE TABLE drafts (book int REFERENCES books, body text);
    CREATE TABLE copies (code varchar REFERENCES books (code), body text);
    INSERT INTO books VALUES (1, 7, 'a ', 2), (3, 7, 'c', 3);
    INSERT INTO pages VALUES (1, 1, '1');
    INSERT INTO words VALUES (1, '1');
    INSERT INTO drafts VALUES (1, '1');
    INSERT INTO copies VALUES ('c', '1');
"""
HIDDEN = """
    INSERT INTO books VALUES (2, 9, 'a', 1);
    INSERT INTO pages VALUES (2, 2, 'hidden'), (3, NULL, 'hidden');
    INSERT INTO words VALUES (2, 'hidden');
    INSERT INTO drafts VALUES (1, 'hidden'), (2, '2');
    INSERT INTO copies VALUES ('a', 'hidden');
"""
POLICY = """
tenant_column: org
tables:
  pages: {through: book}
  words: {through: page}
  drafts: {through: book, visible_when: "body <> 'hidden'"}
  copies: {through: code}
"""

JOINED = [
    "books b JOIN pages c ON c.book = b.book", "pages c JOIN books b ON b.book = c.book",
    "pages c JOIN books b USING (book)", "pages c, books b WHERE b.book IN (c.book)",
    "books b LEFT JOIN pages c ON c.book = b.book",
    "words c JOIN pages p ON p.page = c.page JOIN books b ON b.book = p.book",
    "books b LEFT JOIN pages p ON p.book = b.book LEFT JOIN words c ON c.page = p.page",
]
NOT_JOINED = [
    "pages c LEFT JOIN books b ON c.book = b.book", "books b RIGHT JOIN pages c USING (book)",
    "books b JOIN pages c ON c.book = b.n", "books b JOIN pages c ON c.page = b.book",
    "books b JOIN pages c ON c.book <> b.book", "books b JOIN pages c ON c.book = b.book OR true",
    "books b JOIN pages c ON c.book IS DISTINCT FROM b.book",
    "books b JOIN pages c ON c.book = b.book + 1",
    "books b JOIN copies c ON c.code::char(3) = b.code::char(3)",
    "books b JOIN copies c ON c.code = b.code",
    "books b JOIN drafts c ON c.book = b.book",
    "books b JOIN (VALUES (2)) v (book) ON true JOIN pages c ON c.book = v.book",
]
OTHERS = [
    "books b FULL JOIN pages c USING (book)", "pages c RIGHT JOIN books b USING (book)",
    "books b JOIN pages c ON c.book = b.book AND c.body::int = 1",
    "books b JOIN pages c ON c.book = b.book ORDER BY c.body::int",
    "books b JOIN pages c ON c.book = b.book, generate_series(1, c.body::int)",
    "books b JOIN pages c ON c.book::int8 = b.book", "books b JOIN pages c USING (book) FOR UPDATE",
    "books b JOIN copies c ON c.code::text = b.code::text",
    'books b JOIN copies c ON c.code COLLATE "C" = b.code',
    "books b JOIN pages c ON (c.book, c.page) = (b.book, 1)",
    "books b JOIN pages p USING (book) JOIN pages c USING (book)",
    "(books b JOIN pages p USING (book)) c", "books b (k) JOIN pages c (n, k) USING (k)",
    "(TABLE books) b JOIN pages c USING (book)", "books b JOIN (TABLE pages) c USING (book)",
    "books b, LATERAL (SELECT body FROM pages p WHERE p.book = b.book) c",
    "books b CROSS JOIN pages c LEFT JOIN words w ON c.book = b.book",
    "books b LEFT JOIN pages c ON true WHERE c.book = b.book",
    "books b, pages c GROUP BY c.page, c.book, b.book HAVING c.book = b.book",
    "unnest(ARRAY[1], ARRAY[2]) u, pages c",
]


@pytest.fixture(scope="module")
def program(postgres):
    database = postgres.create_database(SCHEMA + HIDDEN)
    with Rowfence(database.url(), POLICY) as rowfence:
        yield rowfence.start()
    database.drop()


@pytest.fixture(scope="module")
def private_copy(postgres):
    database = postgres.create_database(SCHEMA)
    with Client(database.url()) as client:
        yield client
    database.drop()


def is_confirmed(program, source):
    """With the filter of the books, and no other."""
    filtered = source.replace("books b", "(books b JOIN (SELECT) f ON b.org = 7)")
    output = program.run("verify", "--tenant", 7, "--json", f"SELECT c.body FROM {filtered}").stdout
    assert not json.loads(output)["sqlstate"], output
    return json.loads(output)["confirmed"]


@pytest.mark.parametrize("source", JOINED + NOT_JOINED + OTHERS)
def test_a_join_gives_the_private_copys_rows(program, private_copy, source):
    query = f"SELECT c.body FROM {source}"
    with Client(program.token(write=True)) as tenant:
        assert sorted(tenant.must(query), key=str) == sorted(private_copy.must(query), key=str)


@pytest.mark.parametrize("source", JOINED)
def test_a_joined_parent_is_not_looked_up_again(program, source):
    rewritten = program.run("rewrite", "--tenant", 7, f"SELECT c.body FROM {source}", status=0)
    assert "EXISTS" not in rewritten.stdout
    assert is_confirmed(program, source)


@pytest.mark.parametrize("source", NOT_JOINED + OTHERS[:1] + OTHERS[2:5])
def test_the_verifier_takes_no_weaker_join(program, source):
    assert not is_confirmed(program, source)


def test_the_parent_needs_its_own_filter(program):
    verdict = program.run("verify", "--tenant", 7, f"SELECT FROM {JOINED[0]}", status=1)
    assert "books" in verdict.stdout
