"""`hide` and `mask`, beyond what tests/cases/columns compares with a private copy."""
import json
import re

import psycopg
import pytest

from support import Rowfence, wait_until
from support.cases import CASES, Case, find_fault
from support.dataset import Dataset
from support.stage import Stage

COLUMNS = Dataset(CASES / "columns")
MASK = "('***@' || split_part(u.email, '@', 2))"


@pytest.fixture(scope="module")
def stage(postgres):
    with Stage(postgres, COLUMNS) as staged:
        yield staged


@pytest.fixture(scope="module")
def served(stage):
    with Rowfence(stage.shared.database.url(), COLUMNS.policy) as rowfence:
        yield rowfence.start()


def error_of(connection, sql):
    with pytest.raises(psycopg.Error) as raised:
        connection.execute(sql)
    return raised.value


def all_fields(error):
    return " ".join(str(getattr(error.diag, name)) for name in dir(error.diag)
                    if not name.startswith("_"))


@pytest.mark.parametrize("version, sql", [
    (15, "MERGE INTO posts p USING users u ON u.id = p.user_id"
         " WHEN MATCHED THEN UPDATE SET title = email"
         " WHEN NOT MATCHED THEN INSERT (id, user_id, title) VALUES (u.id + 10, u.id, email)"),
    (15, "MERGE INTO users u USING (VALUES ('***@a.test'), ('new')) s (e) ON email = e"
         " WHEN MATCHED THEN UPDATE SET name = email WHEN NOT MATCHED THEN INSERT VALUES (8, 7, e)"),
    (17, "MERGE INTO users u USING (SELECT 1) s (n) ON id = n"
         " WHEN MATCHED THEN UPDATE SET name = 'x'"
         " WHEN NOT MATCHED BY SOURCE AND email LIKE '%b.test' THEN DELETE RETURNING *"),
    (18, "UPDATE users SET name = 'x' RETURNING old.*, new.email, to_json(old), new::text"),
    (18, "INSERT INTO cards (id) VALUES (8) RETURNING old.tags, new.tags, old IS NULL, new"),
    (18, "DELETE FROM hooks RETURNING old.token"),
])
def test_newer_statements_see_the_private_copy(stage, served, postgres, version, sql):
    if postgres.version < version:
        pytest.skip(f"needs PostgreSQL {version}")
    assert find_fault(stage, served.token(7, write=True), Case(COLUMNS, "same", "", "", [sql])) == ""


@pytest.mark.parametrize("sql", [
    "SELECT pasword FROM users", "SELECT u.pasword FROM users u", "UPDATE users SET name = pasword",
    "SELECT 1 FROM users JOIN posts ON pasword = title"])
def test_no_hint_suggests_a_hidden_column(served, sql):
    with served.connect(7, write=True) as connection:
        error = error_of(connection, sql)
    assert error.sqlstate == "42703" and "password" not in all_fields(error)


def test_a_hint_still_suggests_a_shown_column(served):
    with served.connect(7) as connection:
        assert "users.name" in error_of(connection, "SELECT nane FROM users").diag.message_hint


def test_a_plan_uses_the_key(served):
    with served.connect(7) as connection:
        connection.execute("SET enable_seqscan = off")
        for sql in "SELECT * FROM users WHERE id = 1", "SELECT u FROM notes u WHERE id = 1":
            assert re.search(r"Index Cond: .*id = 1",
                             str(connection.execute(f"EXPLAIN {sql}").fetchall()))


def test_a_row_is_locked(served, stage):
    for columns in "*", "to_json(u)":
        with served.connect(7, write=True) as connection, connection.transaction():
            connection.execute(f"SELECT {columns} FROM users u WHERE id = 1 FOR UPDATE")
            free = stage.shared.database.execute("SELECT id FROM users FOR UPDATE SKIP LOCKED")
        assert sorted(free) == [(2,), (3,), (4,)]


def test_the_verifier_rejects_each_slip(served):
    read = "SELECT {} FROM users u WHERE u.org = 7 {}"
    join = "SELECT {} FROM (users u JOIN (SELECT) f ON u.org = 7) j"
    update = "UPDATE users u SET {} WHERE u.org = 7 {}"
    confirmed = [
        read.format(f"u.name, {MASK}", ""), join.format("j.name"),
        update.format(f"name = {MASK}", ""),
        "INSERT INTO users (id, org, password) VALUES (8, 7, DEFAULT)",
        "SELECT id FROM notes WHERE org = 7"]
    stored = [
        *(read.format(value, "") for value in [
            "*", "u", "u.password", "u.email", "u.search", "lower(u.email)", "(SELECT u.email)",
            MASK.replace("2", "1"), MASK.replace("u.email", "u.password"), "count(u.*)"]),
        *(read.format("1", clause) for clause in [
            "AND u.email = 'x'", "ORDER BY u.password", "GROUP BY u.email"]),
        *(join.format(value) for value in ["j.password", "j", "j.*"]),
        "SELECT 1 FROM users u JOIN (SELECT 'x' AS email) k USING (email) WHERE u.org = 7",
        "SELECT left(a.digits, 1) || last_four(a.digits) FROM cards a WHERE a.org = 7",
        "SELECT left(a.label, 1) || last_four(b.digits) FROM cards a, cards b"
        " WHERE a.org = 7 AND b.org = 7",
        "SELECT org FROM notes WHERE org = 7", "SELECT cost FROM plans",
        "SELECT address FROM logs_early WHERE org = 7", "SELECT margin FROM price_list JOIN (SELECT OFFSET 0) f ON true",
        update.format("name = u.email", ""), update.format("name = 'x'", "RETURNING u.password"),
        "INSERT INTO users (id, org) VALUES (8, 7) RETURNING *"]
    written = [
        update.format("email = 'x'", ""), update.format("password = DEFAULT", ""),
        "INSERT INTO users VALUES (8, 7, 'by position')",
        "INSERT INTO users (id, org, password) VALUES (8, 7, NULL)",
        "INSERT INTO users (id, org, email) SELECT 8, 7, 'x'",
        "UPDATE pins SET guess = 'x' WHERE org = 7"]
    reasons = {**dict.fromkeys(confirmed), **dict.fromkeys(stored, "as it is stored"),
               **dict.fromkeys(written, "may not be written"),
               "DELETE FROM posts WHERE org = 7": "concealed key",
               "SELECT NULL::users": "type users", "SELECT first_plan()": "first_plan",
               "SELECT col_description(1259, 1)": "col_description"}
    done = served.run("verify", "--tenant", 7, "--write", "--json", input=";\n".join(reasons))
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(verdicts) == len(reasons), done.stderr
    for (sql, reason), verdict in zip(reasons.items(), verdicts):
        assert reason in (verdict["reason"] or "") if reason else verdict["confirmed"], (sql, verdict)


SCHEMA = """
    CREATE TABLE people (id int PRIMARY KEY, org int NOT NULL, name text, email text UNIQUE,
                         secret text NOT NULL, initial text GENERATED ALWAYS AS (left(email, 1)) STORED,
                         CONSTRAINT secret_is_no_name CHECK (secret <> name));
    CREATE TABLE staff (desk text) INHERITS (people);
    CREATE TABLE invitations (org int NOT NULL, email text CONSTRAINT invited REFERENCES people (email));
    CREATE TABLE history (org int NOT NULL, was people);
    CREATE TABLE marks (org int NOT NULL, grade int) PARTITION BY LIST (grade);
    CREATE TABLE top_marks PARTITION OF marks FOR VALUES IN (1);
    INSERT INTO people VALUES (1, 7, 'Ana', 'a@a.test', 'CANARY');
    INSERT INTO staff (id, org, name, email, secret, desk) VALUES (2, 7, 'Bo', 'b@a.test', 'CANARY', 'A1');
    INSERT INTO history SELECT 7, p FROM ONLY people p;
"""
PEOPLE = "hide: [secret], mask: {email: \"'hidden'\"}"


def policy(people=PEOPLE, more=""):
    return f"{{schemas: [public], tenant_column: org, tables: {{people: {{{people}}}, {more}}}}}"


def names_in(connection, table):
    return [column.name for column in connection.execute(f"TABLE {table}").description]


def test_what_would_show_the_value_is_concealed_too(make_database, make_rowfence):
    rowfence = make_rowfence(make_database(SCHEMA).url(), policy(more="marks: {hide: [grade]}"))
    with rowfence.start().connect(7, write=True) as connection:
        assert connection.execute("TABLE staff").fetchall() == [(2, 7, "Bo", "hidden", "A1")]
        assert names_in(connection, "history") == names_in(connection, "marks") == ["org"]
        assert error_of(connection, "TABLE top_marks").sqlstate == "42P01"
        for sql in ["UPDATE people SET name = 'guess'", "UPDATE staff SET name = 'guess'",
                    "INSERT INTO invitations VALUES (7, 'a@a.test')"]:
            assert "a value that is not shown" in str(error_of(connection, sql))
        assert error_of(connection, "INSERT INTO people VALUES (8, 7, 'x')"
                                    " ON CONFLICT (email) DO NOTHING").sqlstate == "42P10"
        error = error_of(connection, "INSERT INTO people VALUES (8, 7, 'x')")
        assert error.sqlstate == "23502" and "secret" not in all_fields(error)


def test_the_policy_can_accept_them(make_database, make_rowfence):
    accepting = policy(PEOPLE + ", accept: [initial, secret_is_no_name]",
                       "invitations: {accept: [invited]}")
    with make_rowfence(make_database(SCHEMA).url(), accepting).start().connect(
            7, write=True) as connection:
        assert connection.execute("UPDATE ONLY people SET name = 'x' RETURNING *").fetchall() == [
            (1, 7, "x", "hidden", "a")]
        connection.execute("INSERT INTO invitations VALUES (7, 'a@a.test')")
        error = error_of(connection, "UPDATE people SET name = 'CANARY'")
        assert error.sqlstate == "23514" and not re.search("secret|a.test", all_fields(error))


@pytest.mark.parametrize("people, more, problem", [
    ("hide: [Secret]", "", 'hide: it has no column "Secret"'),
    ("mask: {mail: 'NULL'}", "", 'mask: it has no column "mail"'),
    ("mask: {id: name || no_such(1)}", "", "mask: id: function no_such"),
    ("", "staff: {hide: [secret]}", "also reads public.staff, which hides or masks more"),
    (PEOPLE, "staff: {mask: {email: email}}", "different masks"),
])
def test_a_rule_that_does_not_fit_stops_the_start(make_database, make_rowfence, people, more,
                                                  problem):
    rowfence = make_rowfence(make_database(SCHEMA).url(), policy(people, more))
    done = rowfence.run("serve")
    assert done.returncode and problem in done.stderr


def test_a_renamed_column_puts_its_table_out_of_reach(make_database, make_rowfence):
    database = make_database(SCHEMA)
    with make_rowfence(database.url(), policy()).start().connect(7) as connection:
        database.execute("ALTER TABLE people RENAME secret TO passphrase")

        def is_out_of_reach():
            return all(error_of(connection, f"SELECT passphrase FROM {table}").sqlstate == "42P01"
                       for table in ("people", "staff"))
        wait_until(is_out_of_reach, "the new rules")
        assert "CANARY" not in str(connection.execute("TABLE history").fetchall())
