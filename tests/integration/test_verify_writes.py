"""The verifier confirms the rewriter's writes, and rejects each once a check is weakened."""
import json
import re

import pytest

from support import Rowfence

SCHEMA = """
    CREATE TABLE colours (name text PRIMARY KEY);
    CREATE TABLE secrets (id int PRIMARY KEY);
    CREATE FUNCTION next_code() RETURNS text LANGUAGE sql AS 'SELECT random()::text';
    CREATE TABLE teams (id int PRIMARY KEY, org int NOT NULL, name text, UNIQUE (id, org));
    CREATE TABLE users (id int PRIMARY KEY, org int NOT NULL, team int DEFAULT 1 REFERENCES teams,
                        boss int REFERENCES users, secret int REFERENCES secrets, name text);
    CREATE TABLE notes (id int PRIMARY KEY, team int REFERENCES teams, body text);
    CREATE TABLE rates (rate numeric(2, 0), n int, org int NOT NULL, PRIMARY KEY (rate, n));
    CREATE TABLE fees (org int NOT NULL, rate numeric(2, 0), n int,
                       FOREIGN KEY (rate, n) REFERENCES rates);
    CREATE TABLE logins (org int NOT NULL, nick text, state varchar(9), name text,
                         code text DEFAULT next_code() CONSTRAINT one_code UNIQUE);
    CREATE UNIQUE INDEX ON logins (lower(nick)) WHERE state IN ('new', 'old');
    CREATE TABLE seats (org int NOT NULL, team int,
                        FOREIGN KEY (team, org) REFERENCES teams (id, org));
    CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER look BEFORE INSERT ON seats FOR EACH ROW EXECUTE FUNCTION look();
    CREATE TABLE spans (org int NOT NULL, span numrange);
    CREATE INDEX ON spans USING gist (span);
    CREATE TABLE shelves (id int PRIMARY KEY, org int NOT NULL);
    CREATE TABLE books (org int NOT NULL, shelf int REFERENCES shelves ON DELETE CASCADE);
    CREATE RULE keep AS ON DELETE TO books DO ALSO DELETE FROM colours;
    CREATE TABLE owners (id int PRIMARY KEY, org int NOT NULL, password text);
    CREATE TABLE pets (org int NOT NULL, owner int REFERENCES owners);
    CREATE TABLE tags (id int PRIMARY KEY, alias int UNIQUE, org int NOT NULL);
    CREATE TABLE labels (tag int CONSTRAINT by_id REFERENCES tags,
                         FOREIGN KEY (tag) REFERENCES tags (alias) ON UPDATE CASCADE);
    CREATE TABLE bills (org int NOT NULL, team int REFERENCES teams INITIALLY DEFERRED,
                        payer int REFERENCES users INITIALLY DEFERRED);
    CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE TABLE handles (org int NOT NULL, handle text, n int);
    CREATE UNIQUE INDEX any_case ON handles (handle COLLATE ci);
    CREATE UNIQUE INDEX every_row ON handles (n) WHERE 1 = 1;
    CREATE TABLE logs (org int NOT NULL, day int, n int) PARTITION BY RANGE (day);
    CREATE TABLE early PARTITION OF logs (UNIQUE (n)) FOR VALUES FROM (0) TO (10);
    CREATE TRIGGER look BEFORE DELETE ON early FOR EACH ROW EXECUTE FUNCTION look();
"""
POLICY = """
    schemas: [public]
    tenant_column: org
    tables:
      colours: {shared: true}
      notes: {through: team}
      labels: {through: by_id}
      owners: {deny: true}
"""
FAILURE = r"pg_catalog.concat\('rowfence:[^']*'\)::boolean"

# Each edit is made at every place where it fits, one place at a time.
EDITS = {
    "another tenant's filter": (r"\.org = 7", ".org = 9"),
    "a filter under OR": (r"(\w+\.org = 7)", r"(\1 OR true)"),
    "no error": (FAILURE, "false"),
    "no lock": (r" FOR KEY SHARE", ""),
    "another tenant stored": (r"THEN 7", "THEN 9"),
    "any parent": (r"(_rfp\d+\.(id|rate|n)) =", r"\1 >="),
    "any value": (r"IS NULL OR", "IS NOT NULL OR"),
    "the wrong rows tested": (r"IS NOT TRUE", "IS NULL"),
    "no row tested": (r"OFFSET 0(?=\) AS _rfk)", "OFFSET 1"),
}

# A client's statement, and then edits of its own.
WRITES = {
    "one row": [
        "INSERT INTO users (id, org, team) VALUES (1, 7, 2)",
        ("THEN 2", "THEN 3"),
        ("THEN 2", "THEN 2 + 1"),
        (r"\(id, org, team\)", "(team, org, id)"),
        (r"CAST\(2 AS integer\)", "CAST(CAST(2 AS real) AS integer)")],
    "a default": [
        "INSERT INTO users (id) VALUES (1)",
        (r"THEN CAST\(\(1\) AS integer\)", "THEN 2")],
    "several rows": [
        "INSERT INTO users (id, team) VALUES (1, 2), (2, 3), (3, 4)",
        (r"\(3, 4", "(3, 5"),
        (r", \(CAST\(3 AS integer\)\)", ""),
        ("OFFSET 0", "LIMIT 1"),
        ("OFFSET 0", "EXCEPT SELECT 3"),
        (r"VALUES \(1,", "VALUES (9, 3, 7), (1,")],
    "a volatile value": [
        "INSERT INTO notes VALUES (1, random() * 3)",
        (" OFFSET 0", ""),
        (r"THEN _rfk\d+.value", "THEN random() * 3"),
        (" OFFSET 0", " WHERE false OFFSET 0"),
        ("CASE WHEN", "CASE WHEN _rfk1.value IS NULL OR")],
    "a query": [
        "INSERT INTO notes SELECT g, (random() * 3)::int FROM generate_series(1, 3) g",
        (r"THEN _rfs(\d+).column2", r"THEN _rfs\1.column1"),
        (r" OFFSET 0\) AS _rfs", ") AS _rfs")],
    "own rows": [
        "INSERT INTO users (id, team, boss) VALUES (1, NULL, 2), (2, NULL, 1)",
        (r"VALUES \(1, NULL", "VALUES (5, NULL"),
        (r"NOT EXISTS \(SELECT FROM public", "EXISTS (SELECT FROM public"),
        (r"(= _rfn\d+.column1)", r"\1 AND name > 'm'"),
        ("$", " ON CONFLICT (id, org) DO NOTHING")],
    "own rows of a query": [
        "INSERT INTO users (id, team, boss) SELECT g, g + 1, g + 2 FROM generate_series(1, 3)"
        " g",
        ("AS MATERIALIZED", "AS NOT MATERIALIZED"),
        ("$", " WHERE column1 > 1"),
        (r"(SELECT DISTINCT CAST\(_rfs\d+).column3", r"\1.column3 + 1")],
    "a parent in WITH": [
        "WITH t AS (INSERT INTO teams (id) VALUES (5) RETURNING id) INSERT INTO notes SELECT "
        "1, id FROM t",
        ("teams.id AS", "teams.org AS"),
        ("teams.id AS", "teams.id + 1 AS"),
        (r" WHERE ROW\(\w+\) IS NOT NULL", ""),
        (r"\(5, 7\)", "(5, 9)")],
    "a parent further on": [
        "WITH n AS (INSERT INTO notes VALUES (1, 5)) INSERT INTO teams (id) VALUES (5)",
        (r"\(5, 7\)", "(6, 7)"),
        (r"teams \(id, org\)", "shelves (id, org)"),
        ("$", " ON CONFLICT (id, org) DO NOTHING")],
    "a deferred key": [
        "INSERT INTO bills (team) VALUES (1)",
        (r"\.\d>%", ".9>%"),
        ("missed_keys", "other"),
        ("deferred_keys", "other"),
        (r"pg_catalog.set_config\('rowfence.missed_keys', (.*?\)), true\)", r"\1"),
        (r"_keys', true\)", "_keys', (SELECT max(name) > 'm' FROM teams))")],
    "a rounded key": [
        "INSERT INTO fees (rate, n) VALUES (1.4, 1)",
        (r"= CAST\(1.4 AS numeric\(2,0\)\)", "= 1.4"),
        (r"= CAST\(1.4 AS numeric\(2,0\)\)", "= CAST(1.4 AS numeric(3,1))")],
    "half of a key": [
        "UPDATE fees SET n = n + 1",
        (r"CAST\(fees.rate AS", "CAST(fees.n AS")],
    "a row assigned": [
        "UPDATE users SET (org, team) = (SELECT 7, 2)",
        ("LEFT JOIN", "JOIN")],
    "a key kept": [
        "UPDATE users SET team = id WHERE name::int = 1 RETURNING *",
        (r", users.team\)", ", users.id)")],
    "a key out of reach": [
        "UPDATE users SET secret = id",
        ("users.secret =", "users.id =")],
    "a parent out of reach": [
        "INSERT INTO pets (owner) VALUES (1)",
        (" FOR KEY SHARE", " AND password > 'm' FOR KEY SHARE")],
    "a long number": [
        "INSERT INTO spans (span) VALUES ('[1,2)')",
        (r"\{255\}", "{255}x"),
        ("IS FALSE", "IS TRUE")],
    "a delete": [
        "DELETE FROM notes USING teams WHERE teams.id = notes.id AND body::int = 1"],
    "an update at a cursor": [
        "UPDATE teams SET id = name::int, name = 'x' WHERE CURRENT OF c",
        (r"id = CASE.*?END", "id = name::int"),
        ("WHEN teams.org", "WHEN teams.name::int = 1 AND teams.org")],
    "a delete at a cursor": [
        "DELETE FROM notes WHERE CURRENT OF c RETURNING id, body::int",
        ("RETURNING", "RETURNING body::int,"),
        (r"END\)", "END LIMIT 0)"),
        ("SELECT id", "SELECT 1 FROM generate_series(1, 0)")],
    "an upsert": [
        "INSERT INTO teams (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET name = 'x' WHERE "
        "teams.name::int = 1",
        ("CASE WHEN teams.org", "CASE WHEN teams.name = 'x' AND teams.org"),
        ("teams.org", "excluded.org"),
        ("teams.org = 7", "teams.org = 7 AND teams.name::int = 1"),
        ("SET name = 'x'", "SET org = 9")],
    "a written row in a subquery": [
        "INSERT INTO teams (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET name = 'x'"
        " RETURNING (SELECT 1 WHERE teams.name < 'm')",
        (r"teams0:'", "teams0:', teams.name")],
    "an upsert through a key": [
        "INSERT INTO notes VALUES (1, 2) ON CONFLICT (id) DO UPDATE SET team = excluded.team",
        ("excluded.team", "excluded.id"),
        ("= notes.team", "= excluded.team")],
    "do nothing": [
        "INSERT INTO logins (nick, state) VALUES ('a', 'new') ON CONFLICT DO NOTHING",
        (r"lower\(nick\)", "upper(nick)"),
        ("'old'", "'odd'"),
        (r"AND \(true\)", "AND (name > 'm')"),
        ("WHERE true", "WHERE false"),
        ("WHERE CASE", "WHERE CASE WHEN true THEN true"),
        (r"CAST\((_rfs\d+).column1 AS text", r"CAST(\1.column2 AS text"),
        (r" OFFSET 0\) AS _rfs2", ") AS _rfs2")],
    "do nothing under a collation": [
        "INSERT INTO handles (handle) VALUES ('a') ON CONFLICT (handle) DO NOTHING",
        (r"(\(handle\) COLLATE )public.ci(?= OPERATOR)(.*?_0)", r'\1"C"\2 COLLATE "C"')],
    "do nothing in one partition": [
        "INSERT INTO logs (day, n) VALUES (1, 1) ON CONFLICT DO NOTHING",
        ("day < 10", "day < 0"),
        (r"\(\(day IS NOT NULL.*?< 10\)\)", "true"),
        (r"\(\(day IS NOT NULL.*?< 10\)\)", r"NOT \g<0>"),
        (r"\(\(day IS NOT NULL.*?< 10\)\)", r"\g<0> AND false")],
    "a merge": [
        "MERGE INTO users u USING teams t ON u.id = t.id AND u.name::int = 1 WHEN MATCHED AND"
        " t.name = 'x' THEN DELETE WHEN MATCHED THEN UPDATE SET team = t.id, org = 7 WHEN NOT"
        " MATCHED THEN INSERT (id, team) VALUES (t.id, t.id)"],
    "a merge by source": [
        "MERGE INTO users u USING (SELECT 'a' AS name) s ON u.name = s.name WHEN NOT MATCHED "
        "BY SOURCE THEN DELETE RETURNING u.*",
        (r"CASE WHEN u.org = 7 THEN \(u.name\) END", "u.name"),
        ("THEN true END", "THEN true ELSE true END")],
    "old and new": [
        "UPDATE notes SET team = 2 RETURNING old.body::int, new.*"],
}
FIRST_VERSION = {"a merge": 15, "a merge by source": 17, "old and new": 18}

# What no check can make right, or what has none.
UNCHECKED = {
    "INSERT INTO colours VALUES ('red')": "takes no writes",
    "DELETE FROM owners WHERE org = 7": "takes no writes",
    "SELECT FROM colours FOR SHARE": "locks rows",
    "SELECT FROM owners WHERE org = 7 AND id = 1 FOR KEY SHARE": "out of reach",
    "DELETE FROM shelves WHERE org = 7": "sets off keep",
    "UPDATE tags SET alias = 2 WHERE org = 7": "sets off labels_tag_fkey",
    "WITH gone AS (DELETE FROM seats) SELECT 1": "without the tenant's filter",
    "DELETE FROM seats WHERE CURRENT OF c": "without the tenant's filter",
    "UPDATE teams SET name = 'x' WHERE CURRENT OF c": "without the tenant's filter",
    "UPDATE teams SET name = DEFAULT WHERE CURRENT OF c": "without the tenant's filter",
    "DELETE FROM logs WHERE CURRENT OF c RETURNING (SELECT 1 WHERE CASE WHEN org = 7 THEN true"
    " WHEN concat('rowfence:')::boolean THEN NULL END)": "without the tenant's filter",
    "INSERT INTO teams (id) VALUES (1)": "another value than the tenant",
    "INSERT INTO teams VALUES (1, 7), (2, DEFAULT)": "another value than the tenant",
    "INSERT INTO teams SELECT 1, 7 UNION ALL SELECT 2, 9": "another value than the tenant",
    "INSERT INTO teams SELECT 1, o FROM (SELECT 7 AS o) s RIGHT JOIN (SELECT) t ON false":
        "another value",
    "UPDATE teams SET org = (SELECT 7 WHERE false) WHERE org = 7": "another value than the tenant",
    "INSERT INTO users (id, org) VALUES (1, 7)": "users_team_fkey",
    "INSERT INTO users (id, org, team, secret) VALUES (1, 7, NULL, 1)": "users_secret_fkey",
    "INSERT INTO notes (id) VALUES (1)": "notes_team_fkey",
    "INSERT INTO seats VALUES (7, 1)": "seats_team_org_fkey",
    "INSERT INTO spans VALUES (7, '[1,2)')": "length of span",
    "INSERT INTO teams VALUES (1, 7) ON CONFLICT DO NOTHING": "teams_pkey",
    "INSERT INTO teams VALUES (1, 7) ON CONFLICT (id) DO NOTHING": "teams_pkey",
    "INSERT INTO teams VALUES (1, 7) ON CONFLICT ((CASE WHEN true THEN id END)) DO NOTHING":
        "teams_pkey",
    "INSERT INTO handles VALUES (7) ON CONFLICT (n) DO NOTHING": "every_row",
    "INSERT INTO logins (org) VALUES (7) ON CONFLICT ON CONSTRAINT one_code DO NOTHING": "one_code",
    "INSERT INTO teams VALUES (1, 7) ON CONFLICT (id) DO UPDATE SET name = 'x' WHERE teams.org = 7":
        "upsert",
    "DELETE FROM teams WHERE org = 7 RETURNING (SELECT max(name) FROM users)":
        "without the tenant's filter",
    "UPDATE teams SET name = next_code() WHERE org = 7": "next_code",
}


@pytest.fixture(scope="module")
def program(postgres):
    database = postgres.create_database(SCHEMA)
    with Rowfence(database.url(), POLICY) as rowfence:
        yield rowfence
    database.drop()


def rewrite(program, sql):
    return program.run("rewrite", "--tenant", 7, "--write", sql, status=0).stdout.strip("; \n")


def verdicts(program, statements, write=True):
    done = program.run("verify", "--tenant", 7, "--json", *["--write"] * write,
                       input=";\n".join(statements))
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(lines) == len(statements), done.stderr
    for sql, verdict in zip(statements, lines):
        assert not verdict["sqlstate"], (verdict, sql)
    return lines


def edited(sql, pattern, replacement):
    return [sql[:found.start()] + found.expand(replacement) + sql[found.end():]
            for found in re.finditer(pattern, sql)]


@pytest.mark.parametrize("name", WRITES)
def test_a_write_is_confirmed_and_no_weaker_one(program, postgres, name):
    statement, *own_edits = WRITES[name]
    version = FIRST_VERSION.get(name, 0)
    if postgres.version < version:
        pytest.skip(f"needs PostgreSQL {version}")
    # The first of a filter's two copies is only there for the planner.
    sql = re.sub(r"EXISTS \([^()]*\) AND (?=EXISTS \([^()]*\) IS TRUE)", "",
                 rewrite(program, statement))
    assert [edit for edit in own_edits if not edited(sql, *edit)] == [], sql
    mutants = [(edit, mutant) for edit in [*EDITS.values(), *own_edits]
               for mutant in edited(sql, *edit)]
    intact, *others = verdicts(program, [sql] + [mutant for _, mutant in mutants])
    assert intact["confirmed"], (intact, sql)
    assert mutants
    assert [mutant for mutant, verdict in zip(mutants, others) if verdict["confirmed"]] == []


def test_a_write_without_its_check_is_rejected_for_that(program):
    for (sql, reason), verdict in zip(UNCHECKED.items(), verdicts(program, list(UNCHECKED))):
        assert not verdict["confirmed"] and reason in verdict["reason"], (sql, verdict)


def test_only_a_parent_is_compared_with_a_key_unexamined(program):
    sql = rewrite(program, "INSERT INTO users (id, team) VALUES (1, 2)")
    probe = ("EXISTS (SELECT FROM (SELECT body::int AS n FROM notes WHERE EXISTS (SELECT FROM teams"
             " WHERE teams.id = notes.team AND teams.org = 7) IS TRUE) s WHERE s.n = 2)")
    (mutant,) = edited(sql, "THEN 2", f"THEN CASE WHEN {probe} THEN 2"
                       " WHEN pg_catalog.concat('rowfence:')::boolean THEN NULL END")
    assert "hidden row of" in str(verdicts(program, [mutant])[0]["reason"])


def test_a_key_with_the_tenant_is_checked_for_a_triggers_sake(program):
    sql = rewrite(program, "INSERT INTO seats (team) VALUES (1)")
    assert verdicts(program, [sql])[0]["confirmed"]


def test_only_a_token_that_may_write_changes_or_locks_rows(program):
    statements = [
        "DELETE FROM seats WHERE org = 7", rewrite(program, "DELETE FROM seats WHERE CURRENT OF c"),
        "WITH w AS (INSERT INTO teams VALUES (1, 7) ON CONFLICT (id, org) DO NOTHING) SELECT 1",
        "SELECT FROM seats WHERE org = 7 FOR UPDATE"]
    assert [verdict["reason"] for verdict in verdicts(program, statements)] == [None] * 4
    assert not any(verdict["confirmed"] for verdict in verdicts(program, statements, write=False))
