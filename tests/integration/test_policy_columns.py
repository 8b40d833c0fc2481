"""`hide` and `mask`, beyond what tests/cases/columns compares with a private copy."""
import json
import re

import psycopg
import pytest

from support import Client, Rowfence, wait_until
from support.cases import CASES, Case, find_fault
from support.dataset import Dataset
from support.mcp import Stdio
from support.stage import Stage

COLUMNS = Dataset(CASES / "columns")
MASK = "('***@' || split_part(u.email, '@', 2))"
POST = "EXISTS (SELECT {} FROM posts p WHERE p.id = v.post_id AND p.org = 7 {})"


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
         " WHEN MATCHED THEN UPDATE SET name = email"
         " WHEN NOT MATCHED THEN INSERT VALUES (8, 7, e)"),
    (17, "MERGE INTO users u USING (SELECT 1) s (n) ON id = n"
         " WHEN MATCHED THEN UPDATE SET name = 'x'"
         " WHEN NOT MATCHED BY SOURCE AND email LIKE '%b.test' THEN DELETE RETURNING *"),
    (17, "SELECT j.* FROM users, JSON_TABLE(to_jsonb(email), '$' COLUMNS (a text PATH '$')) j"),
    (18, "UPDATE users SET name = 'x' RETURNING old.*, new.email, to_json(old), new::text"),
    (18, "DELETE FROM cards RETURNING old.tags, new.tags, new IS NULL, new, old"),
    (18, "DELETE FROM hooks RETURNING old.token"),
])
def test_newer_statements_see_the_private_copy(stage, served, postgres, version, sql):
    if postgres.version < version:
        pytest.skip(f"needs PostgreSQL {version}")
    case = Case(COLUMNS, "same", "", "", [sql])
    assert find_fault(stage, served.token(7, write=True), case) == ""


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


def test_an_error_keeps_a_detail_that_quotes_only_shown_columns(served):
    with served.connect(7, write=True) as connection:
        assert [error_of(connection, sql).diag.message_detail for sql in [
            "INSERT INTO users VALUES (1, 7, 'twice')", "DELETE FROM users WHERE id = 1",
            "UPDATE users SET name = ''"]] == [
            "Key (id)=(1) already exists.", 'Key (id)=(1) is still referenced from table "posts".',
            None]


def test_an_agent_is_told_of_no_hidden_column(served):
    description = Stdio(served, "--tenant", 7).text("describe_table", table="users")
    assert "email text" in description and not re.search("password|search|CANARY", description)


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
        "SELECT id FROM notes WHERE org = 7",
        f"SELECT 1 FROM votes v WHERE {POST.format('', '')} IS TRUE"]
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
        *(f"SELECT 1 FROM votes v WHERE {POST.format('', '')} AND {POST.format(*guess)}"
          for guess in [("", "AND p.id = 1"), ("generate_series(2, p.id)", "")]),
        "SELECT CASE WHEN p.org = 7 AND p.id = v.post_id THEN p.id END FROM votes v, posts p"
        f" WHERE p.org = 7 AND {POST.format('', '')}",
        "SELECT org FROM notes WHERE org = 7", "SELECT cost FROM plans",
        "SELECT address FROM logs_early WHERE org = 7",
        "SELECT margin FROM price_list JOIN (SELECT OFFSET 0) f ON true",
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
        holds = reason in (verdict["reason"] or "") if reason else verdict["confirmed"]
        assert holds, (sql, verdict)


SCHEMA = """
    CREATE TABLE people (id int PRIMARY KEY, org int NOT NULL, name text, email text UNIQUE,
                         secret text NOT NULL,
                         initial text GENERATED ALWAYS AS (left(email, 1)) STORED,
                         CONSTRAINT secret_is_no_name CHECK (secret <> name));
    CREATE TABLE staff (desk text) INHERITS (people);
    CREATE TABLE invitations (org int NOT NULL,
                              email text CONSTRAINT invited REFERENCES people (email));
    CREATE TABLE history (org int NOT NULL, was people);
    CREATE TABLE marks (org int NOT NULL, grade int) PARTITION BY LIST (grade);
    CREATE TABLE top_marks PARTITION OF marks FOR VALUES IN (1);
    INSERT INTO people VALUES (1, 7, 'Ana', 'a@a.test', 'CANARY');
    INSERT INTO staff (id, org, name, email, secret, desk)
        VALUES (2, 7, 'Bo', 'b@a.test', 'CANARY', 'A1');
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


INDIRECT = """
    CREATE TABLE codes (org int NOT NULL, number serial, secret text, is_open bool, hint text,
                        guess text, lowered text GENERATED ALWAYS AS (lower(guess)) STORED,
                        CHECK (lowered <> secret), alias text, note text,
                        search text NOT NULL
                            GENERATED ALWAYS AS (coalesce(note || secret, '')) STORED);
    CREATE UNIQUE INDEX ON codes (coalesce(secret, alias));
    CREATE TABLE sites (id int PRIMARY KEY, org int NOT NULL);
    CREATE TABLE hits (site_id int);
    CREATE TABLE shards (org int NOT NULL, secret int) PARTITION BY HASH (secret);
    CREATE TABLE shard PARTITION OF shards FOR VALUES WITH (modulus 1, remainder 0);
    INSERT INTO codes (org, secret, hint) VALUES (7, 'CANARY', 'CANARY');
"""


def test_no_guess_reaches_a_value_indirectly(make_database, make_rowfence):
    rules = {"codes": {"hide": ["number", "secret"],
                       "mask": {"hint": "CASE WHEN is_open THEN hint END"}},
             "hits": {"through": "site_id", "references": "sites.id", "hide": ["site_id"]},
             "shards": {"hide": ["secret"]}}
    rowfence = make_rowfence(make_database(INDIRECT).url(),
                             json.dumps({"tenant_column": "org", "tables": rules}))
    with rowfence.start().connect(7, write=True) as connection:
        for sql in ["UPDATE codes SET is_open = true", "UPDATE codes SET guess = 'x'",
                    "INSERT INTO codes (alias) VALUES ('x')"]:
            assert "a value that is not shown" in str(error_of(connection, sql))
        connection.execute("UPDATE codes SET note = 'x'; INSERT INTO codes (guess) VALUES ('x')")
        assert "a value that is not shown" in str(error_of(connection, "DELETE FROM sites"))
        for sql in ["SELECT lastval()", "SELECT currval('codes_number_seq')", "TABLE shard",
                    "SELECT currval(pg_get_serial_sequence('codes', 'number'))"]:
            assert error_of(connection, sql).sqlstate[:2] == "42"
        assert connection.execute("SELECT pg_get_partkeydef('shards'::regclass),"
                                  " (SELECT count(*) FROM pg_sequences)").fetchall() == [(None, 0)]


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


def test_a_new_column_never_shows_what_it_is_made_from(make_database, make_rowfence):
    database = make_database(SCHEMA + "DROP TABLE history")
    reads = ["SELECT * FROM people", "SELECT p::text FROM people p"]
    with make_rowfence(database.url(), policy()).start().connect(7) as connection:
        for sql in reads:
            connection.execute(sql)
        database.execute("ALTER TABLE people ADD added int,"
                         " ADD copy text GENERATED ALWAYS AS (secret) STORED")

        def has_new_rules():
            assert "CANARY" not in str([connection.execute(sql).fetchall() for sql in reads])
            return "added" in names_in(connection, "people")
        assert error_of(connection, "SELECT copy FROM people").sqlstate in ("42703", "58000")
        wait_until(has_new_rules, "the new rules")
        assert error_of(connection, "SELECT copy FROM people").sqlstate == "42703"


@pytest.mark.parametrize("query", [
    "SELECT id, email FROM users GROUP BY id, ROLLUP (is_private){}",
    "SELECT id, (SELECT email) FROM users GROUP BY id, CUBE (is_private){}",
    "SELECT * FROM users GROUP BY org, GROUPING SETS ((id), (id, is_private)){}",
    "SELECT id FROM users GROUP BY id, ROLLUP (is_private){} HAVING email LIKE '*%'",
])
def test_a_grouping_set_takes_no_mask_off(make_database, make_rowfence, query):
    schema = ("CREATE TABLE users (id int PRIMARY KEY, org int, is_private bool, email text);"
              "INSERT INTO users VALUES (1, 7, true, '{}'), (2, 7, false, 'open')")
    mask = "CASE WHEN is_private THEN '***' ELSE email END"
    proxy = make_rowfence(make_database(schema.format("SECRET")).url(), "tenant_column: org",
                          tables={"users": {"mask": {"email": mask}}})
    with Client(proxy.start().token()) as client, Client(
            make_database(schema.format("***")).url()) as private:
        assert client.must(query.format(", email")) == private.must(query.format(", email"))
        assert client.send(query.format("")).sqlstate == "42803"
    bare = f"SELECT {mask} FROM users WHERE org = 7 GROUP BY id, ROLLUP (is_private)"
    assert "as it is stored" in proxy.run("verify", "--tenant", 7, bare).stdout


def test_a_mask_reads_one_version_of_a_row(served, postgres):
    if postgres.version < 18:
        pytest.skip("needs PostgreSQL 18")
    delete = "DELETE FROM cards WHERE org = 7 RETURNING left({}.label, 1) || last_four(old.digits)"
    whole, mixed = (served.run("verify", "--tenant", 7, "--write", delete.format(row)).stdout
                    for row in ("old", "new"))
    assert "as it is stored" in mixed and "as it is stored" not in whole
