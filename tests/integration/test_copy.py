"""COPY FROM passes through a staging table, which leaves nothing behind."""
import pytest

from support.client import Client
from support.wait import wait_until

NOTES = """
    CREATE TYPE mood AS ENUM ('fine');
    CREATE TABLE notes (id serial, tenant_id int DEFAULT 7, body text, rank int DEFAULT 3);
    CREATE SEQUENCE numbers;
    CREATE DOMAIN ticket_number AS int NOT NULL DEFAULT nextval('numbers');
    CREATE TABLE tickets (tenant_id int DEFAULT 7, number ticket_number, body text);
    CREATE TABLE moods (tenant_id int DEFAULT 7, mood mood);
    CREATE FUNCTION runs() RETURNS bigint LANGUAGE sql AS $$
        SELECT max(generic_plans) FROM pg_prepared_statements WHERE statement ~ '^INSERT' $$"""
STAGED = "SELECT count(*) FROM pg_class WHERE relpersistence = 't'"


@pytest.fixture
def notes(make_database):
    return make_database(NOTES)


@pytest.fixture
def client(notes, make_rowfence):
    proxy = make_rowfence(notes.url(), "tenant_column: tenant_id", pool={"size": 1}).start()
    with Client(proxy.token(write=True)) as opened:
        yield opened


def test_locks_do_not_grow_and_rows_keep_their_order(notes, client):
    batches = [["x" * (n * 997 % 1900 + 1) for n in range(start, start + 9)] for start in range(60)]
    client.must("BEGIN")
    locks = []
    for bodies in batches:
        reply = client.send("COPY notes (body) FROM STDIN", copy_data="\n".join(bodies))
        assert (reply.tags, reply.message) == (["COPY 9"], "")
        locks.append(notes.value("SELECT count(*) FROM pg_locks JOIN pg_database d"
                                 " ON d.oid = database AND datname = current_database()"))
    client.must("COMMIT")
    assert locks[-1] == locks[15]
    stored = notes.execute("SELECT body FROM notes ORDER BY id")
    assert [body for body, in stored] == sum(batches, [])


def test_a_failed_copy_leaves_no_row_for_the_next(notes, client):
    copy = "COPY notes (tenant_id, body) FROM STDIN"
    client.must(copy, "7\tfirst")
    assert client.send(copy, copy_data="7\tlost\n9\tplanted").sqlstate == "42501"
    client.must(copy, "7\tsecond")
    assert notes.execute("SELECT body FROM notes ORDER BY id") == [("first",), ("second",)]


def test_a_repeated_copy_is_planned_once_and_stays_its_tenants(notes, make_rowfence):
    proxy = make_rowfence(notes.url(), "tenant_column: tenant_id\nfunctions: [runs]",
                          pool={"size": 1}).start()
    with Client(proxy.token(7, write=True)) as first, Client(proxy.token(9, write=True)) as second:
        for client, body in [(first, "a"), (second, "b")] * 2:
            for _ in range(4):
                answer = client.send("COPY notes (body) FROM STDIN", copy_data=body)
                assert answer.tags == ["COPY 1"]
        assert second.must("SELECT runs()") == [("6",)]
    stored = notes.execute("SELECT tenant_id, body, count(*) FROM notes GROUP BY 1, 2 ORDER BY 1")
    assert stored == [(7, "a", 8), (9, "b", 8)]


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("before, after", [
    (["BEGIN"], ["ROLLBACK"]), (["BEGIN", "SAVEPOINT s"], ["ROLLBACK TO s"]),
    (["BEGIN"], ["SELECT 1 / 0", "COMMIT"]), ([], ["DISCARD TEMP"]), ([], ["DISCARD ALL"])])
def test_a_copy_follows_the_loss_of_its_staging_table(client, extended, before, after):
    def copy(body):
        for _ in range(3):
            reply = client.send("COPY notes (body) FROM STDIN", copy_data=body, extended=extended)
            assert (reply.tags, reply.message) == (["COPY 1"], "")

    for sql in before:
        client.must(sql)
    copy("early")
    for sql in after:
        client.send(sql)
    copy("late")
    assert client.must("SELECT count(*) FROM notes WHERE body = 'late'") == [("3",)]


@pytest.mark.parametrize("row", ['"two\nlines"', 'a,"two\nlines"'], ids=["short", "mistyped"])
def test_an_error_in_a_row_of_several_lines_is_told(notes, client, row):
    copy = "COPY notes (body, rank) FROM STDIN CSV"
    with Client(notes.url()) as direct:
        got, expected = (each.send(copy, copy_data=row).message for each in (client, direct))
    assert got == expected and "COPY notes, line" in got


def test_a_domains_default_is_computed_once(notes, client):
    client.must("COPY tickets (body) FROM STDIN", "a\nb")
    assert notes.execute("SELECT number, body FROM tickets ORDER BY 1") == [(1, "a"), (2, "b")]


def test_the_condition_sees_each_default_once(notes, client):
    client.must("COPY notes (body) FROM STDIN WHERE notes.id <> 2 AND rank = 3", "a\nb\nc")
    assert notes.execute("SELECT id, body FROM notes ORDER BY id") == [(1, "a"), (3, "c")]
    assert client.send("COPY notes FROM STDIN WHERE id IN (SELECT 1)").sqlstate == "0A000"


@pytest.mark.parametrize("copy, data",
                         [("notes (body)", "row\n" * 50000), ("moods (mood)", "fine")],
                         ids=["large", "own-type"])
def test_no_staging_table_keeps_space_or_a_type(notes, client, copy, data):
    client.must(f"COPY {copy} FROM STDIN", data)
    wait_until(lambda: notes.value(STAGED) == 0, "the staging table to go")
