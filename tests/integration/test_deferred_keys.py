"""A deferred key waits for COMMIT, and all along another tenant's parent is like a missing one."""
from contextlib import ExitStack

import psycopg
import pytest

from support import Client, Rowfence

DEFERRED = "DEFERRABLE INITIALLY DEFERRED"
SCHEMA = f"""
    CREATE TABLE teams (id int PRIMARY KEY, org int DEFAULT 7, name text);
    CREATE TABLE rooms (id int PRIMARY KEY, team int NOT NULL REFERENCES teams {DEFERRED});
    CREATE TABLE users (id int PRIMARY KEY, org int DEFAULT 7, name text,
                        team int CONSTRAINT in_team REFERENCES teams {DEFERRED},
                        boss int CONSTRAINT has_boss REFERENCES users DEFERRABLE,
                        room int CONSTRAINT "in Zimmer ü" REFERENCES rooms {DEFERRED});
    CREATE TABLE badges (org int DEFAULT 7, team int UNIQUE REFERENCES teams {DEFERRED});
    CREATE TABLE pins (org int DEFAULT 7, team int REFERENCES teams {DEFERRED});
    CREATE TABLE plans (org int DEFAULT 7, équipe int REFERENCES teams {DEFERRED});
    CREATE TABLE visits (org int DEFAULT 7, who int);
    CREATE VIEW staff AS SELECT id, team FROM users WHERE id < 100 WITH CHECK OPTION;
    CREATE FUNCTION team_of(who int) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
        RETURN (SELECT t.name FROM users u JOIN teams t ON t.id = u.team WHERE u.id = who);
    END $$;
    CREATE FUNCTION planned_team_of(who int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS
        'BEGIN RETURN team_of(who)::int; END';
    CREATE FUNCTION greet() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN RAISE NOTICE '%', team_of(NEW.who); RETURN NEW; END $$;
    CREATE TRIGGER greet BEFORE INSERT ON visits FOR EACH ROW EXECUTE FUNCTION greet();
    CREATE TABLE calls (LIKE visits INCLUDING DEFAULTS);
    CREATE CONSTRAINT TRIGGER late AFTER INSERT ON calls INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION greet();
    CREATE FUNCTION is_known(int) RETURNS bool LANGUAGE sql STABLE AS 'SELECT $1 > 0';
    CREATE TABLE memos (org int DEFAULT 7, who int, team int REFERENCES teams {DEFERRED});
    CREATE FUNCTION peek() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN RAISE NOTICE '%', (SELECT name FROM teams WHERE id = NEW.team); RETURN NEW; END $$;
    CREATE TRIGGER peek AFTER INSERT ON pins FOR EACH ROW EXECUTE FUNCTION peek();
    CREATE TABLE desks (org int DEFAULT 7, id int, PRIMARY KEY (org, id));
    CREATE TABLE seats (org int DEFAULT 7, desk int, team int REFERENCES teams {DEFERRED},
                        FOREIGN KEY (org, desk) REFERENCES desks ON DELETE SET NULL,
                        UNIQUE (org, desk));
    CREATE TABLE stools (LIKE seats INCLUDING DEFAULTS,
                         FOREIGN KEY (team) REFERENCES teams {DEFERRED},
                         FOREIGN KEY (org, desk) REFERENCES desks ON UPDATE SET NULL);
    CREATE TABLE benches (LIKE seats INCLUDING DEFAULTS,
                          FOREIGN KEY (team) REFERENCES teams {DEFERRED},
                          FOREIGN KEY (org, desk) REFERENCES seats (org, desk) ON UPDATE CASCADE);
    INSERT INTO desks VALUES (7, 1);
    INSERT INTO teams VALUES (1, 7, 'own');
    INSERT INTO users (id, team) VALUES (1, 1);
"""
OTHERS = """
    INSERT INTO teams VALUES (9, 9, 'CANARY');
    INSERT INTO rooms VALUES (9, 9);
    INSERT INTO users VALUES (9, 9, 'CANARY', 9, NULL, 9);
    INSERT INTO badges VALUES (9, 9);
"""
POLICY = """
    tenant_column: org
    tables: {rooms: {through: team}, memos: {visible_when: is_known(who)}}
    functions: [team_of, planned_team_of]
"""
RESTORE = """
    DELETE FROM users WHERE org = 7; DELETE FROM rooms WHERE id <> 9; DELETE FROM visits;
    DELETE FROM memos; DELETE FROM teams WHERE id <> 9;
    INSERT INTO teams VALUES (1, 7, 'own'); INSERT INTO users (id, team) VALUES (1, 1);
"""
THEIRS, MISSING = 9, 8

CHILD = "INSERT INTO users (id, team) VALUES (2, {key})"
EARLY, PARENT = CHILD.format(key=5), "INSERT INTO teams (id) VALUES (5)"
BOSS = "UPDATE users SET boss = {key} WHERE id = 1"
CHECK = "SET CONSTRAINTS ALL IMMEDIATE"

# Each gives what it gives on a private copy, where {key} is missing.
SAME = {
    "a child first": ["BEGIN", EARLY, "TABLE users", PARENT, "COMMIT"],
    "no parent": ["BEGIN", CHILD, "SELECT * FROM users LEFT JOIN teams t ON t.id = team", "COMMIT"],
    "in one message": [f"BEGIN; {EARLY}; {PARENT}; COMMIT"],
    "no parent in one message": [f"BEGIN; {CHILD}; COMMIT; {PARENT}"],
    "outside a block": [f"{CHILD};"],
    "after a block": [f"BEGIN; {EARLY}; {PARENT}; COMMIT; UPDATE users SET team = {{key}}"],
    "as Django loads fixtures": [
        "BEGIN", "UPDATE users SET team = 5, room = 6 WHERE id = 2",
        "INSERT INTO users (id, team, room) VALUES (2, 5, 6), (3, 1, NULL)", PARENT,
        "INSERT INTO rooms VALUES (6, 5)", f"{CHECK}; SET CONSTRAINTS ALL DEFERRED",
        "UPDATE users SET team = 6", "INSERT INTO teams (id) VALUES (6)", "COMMIT"],
    "a parent that is owned through another": [
        "BEGIN", "UPDATE users SET room = {key}", "COMMIT"],
    "put right": ["BEGIN", CHILD, "UPDATE users SET team = 1", "COMMIT"],
    "deleted": ["BEGIN", CHILD, "DELETE FROM users WHERE id = 2", "COMMIT"],
    "changed otherwise": ["BEGIN", CHILD, "UPDATE users SET id = 3 WHERE id = 2", "END"],
    "checked early": ["BEGIN", CHILD, CHECK, "COMMIT"],
    "checked by name": ["BEGIN", CHILD, "SET CONSTRAINTS has_boss IMMEDIATE",
                        "SET CONSTRAINTS public.in_team IMMEDIATE", "COMMIT"],
    "made immediate": ["BEGIN", CHECK, CHILD, "COMMIT"],
    "immediate as declared": ["BEGIN", BOSS, "COMMIT"],
    "deferred by name": ["BEGIN", "SET CONSTRAINTS has_boss DEFERRED", BOSS.format(key=2),
                         CHILD.format(key=1), "COMMIT", "BEGIN", BOSS, "COMMIT"],
    "deferred with all": ["BEGIN", "SET CONSTRAINTS ALL DEFERRED", BOSS, "COMMIT"],
    "undone": ["BEGIN", "SAVEPOINT s", CHILD, "ROLLBACK TO s", "COMMIT"],
    "kept from a savepoint": ["BEGIN", "SAVEPOINT s", CHILD, "RELEASE s", "RESET ALL", "COMMIT"],
    "a check undone": ["BEGIN", CHILD, "SAVEPOINT s", "UPDATE users SET team = 1", CHECK,
                       "ROLLBACK TO s", "COMMIT"],
    "a failed check undone": ["BEGIN", CHILD, "SAVEPOINT s", CHECK, "ROLLBACK TO s; COMMIT"],
    "a skipped COMMIT": ["BEGIN", CHILD, "SAVEPOINT s", "SELECT 1 / 0; COMMIT", "ROLLBACK TO s",
                         "COMMIT"],
    "a failed transaction": ["BEGIN", CHILD, "SELECT 1 / 0", "COMMIT"],
    "chained": ["BEGIN", EARLY, PARENT, "COMMIT AND CHAIN", "UPDATE users SET team = {key}",
                "COMMIT AND CHAIN"],
    "then read-only": [f"BEGIN; {CHILD}; ROLLBACK; BEGIN READ ONLY; TABLE users; COMMIT"],
    "prepared": ["PREPARE p (int) AS UPDATE users SET team = $1", "BEGIN", "EXECUTE p (5)", PARENT,
                 "COMMIT", "BEGIN", "EXECUTE p ({key})", "COMMIT"],
    "repeated": ["BEGIN", *["UPDATE users SET team = 1 WHERE id = 1"] * 3,
                 "UPDATE users SET team = {key} WHERE id = 1", "COMMIT"],
    "from a query": ["BEGIN", "INSERT INTO users (id, team) SELECT 2, {key} RETURNING *", "COMMIT"],
    "an upsert": ["BEGIN", "INSERT INTO users (id, team) VALUES (1, {key}) ON CONFLICT (id)"
                           " DO UPDATE SET team = excluded.team", "COMMIT"],
    "copied": ["BEGIN", "COPY users (id, team) FROM STDIN", "COMMIT"],
    "through a view": ["BEGIN", "INSERT INTO staff VALUES (2, {key})", "COMMIT"],
    "beside a function of the policy": ["BEGIN", "INSERT INTO memos VALUES (7, 1, 1)", "COMMIT"],
    "code once the parent is there": ["BEGIN", EARLY, PARENT, "INSERT INTO visits (who) VALUES (2)",
                                      "UPDATE users SET team = {key}", "COMMIT"],
}
# Each fails sooner than on a private copy, but alike for both keys.
EARLIER = {
    "the owning key": ["INSERT INTO rooms VALUES (2, {key})"],
    "a unique key": ["INSERT INTO badges (team) VALUES ({key})"],
    "a row that a DELETE can disown": ["INSERT INTO seats VALUES (7, 1, {key})"],
    "a row that an UPDATE can disown": ["INSERT INTO stools VALUES (7, 1, {key})"],
    "a row that is disowned with its parent": ["INSERT INTO benches VALUES (7, NULL, {key})"],
    "its own trigger": ["INSERT INTO pins (team) VALUES ({key})"],
    "another table's trigger": [CHILD, "INSERT INTO visits (who) VALUES (2)"],
    "a trigger that was put off": ["INSERT INTO calls (who) VALUES (2)", CHILD,
                                   "SET CONSTRAINTS late IMMEDIATE"],
    "a function of the policy": [CHILD, "TABLE memos"],
    "a function": [CHILD, "SELECT team_of(2)"],
    "a function that the planner calls": [CHILD, "SELECT planned_team_of(2)"],
    "a function in the write": [f"{CHILD} RETURNING team_of(2)"],
    "a cursor": ["DECLARE c CURSOR FOR SELECT team_of(2)", CHILD, "FETCH c"],
}


@pytest.fixture(scope="module")
def scene(postgres):
    with ExitStack() as stack:
        shared, private = (postgres.create_database(sql) for sql in (SCHEMA + OTHERS, SCHEMA))
        stack.callback(shared.drop)
        stack.callback(private.drop)
        proxy = stack.enter_context(Rowfence(shared.url(), POLICY)).start()
        yield shared, private, proxy.token(write=True)


def play(database, url, steps, key, extended=False):
    database.execute(RESTORE)
    with Client(url) as client:
        return [client.send(step.format(key=key), extended=extended and ";" not in step,
                            copy_data=f"2\t{key}\n") for step in [*steps, "TABLE users"]]


@pytest.mark.parametrize("name", SAME)
def test_a_key_waits_as_on_a_private_copy(scene, name):
    shared, private, url = scene
    for extended in False, True:
        got = play(shared, url, SAME[name], THEIRS, extended)
        assert got == play(private, private.url(), SAME[name], THEIRS, extended)
    messages = [reply.message for reply in play(shared, url, SAME[name], MISSING, True)]
    assert [reply.message for reply in got] == messages


@pytest.mark.parametrize("name", EARLIER)
def test_a_key_is_checked_before_anything_acts_on_it(scene, name):
    shared, _, url = scene
    for extended in False, True:
        theirs, missing = ([(reply.sqlstate, reply.message) for reply in
                            play(shared, url, ["BEGIN", *EARLIER[name]], key, extended)[:-1]]
                           for key in (THEIRS, MISSING))
        assert theirs == missing
        assert [state for state, _ in theirs] == [""] * len(EARLIER[name]) + ["23503"]


def test_a_mode_that_is_rolled_back_tells_nothing(scene):
    shared, _, url = scene
    steps = ["BEGIN", "SAVEPOINT s", "SET CONSTRAINTS ALL DEFERRED", "ROLLBACK TO s", BOSS, "END"]
    theirs, missing = ([reply.message for reply in play(shared, url, steps, key)]
                       for key in (THEIRS, MISSING))
    assert theirs == missing and any("has_boss" in message for message in theirs)


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.parametrize("before", ["SELECT", PARENT], ids=["missing", "the tenant's own"])
def test_a_parent_that_another_tenant_comes_to_hold_does_not_count(scene, level, before):
    shared, _, url = scene
    shared.execute(RESTORE)
    with Client(url) as client:
        client.must(f"BEGIN ISOLATION LEVEL {level}; {EARLY}")
        shared.execute(before)
        shared.execute("DELETE FROM teams WHERE id = 5; INSERT INTO teams VALUES (5, 9)")
        assert client.send("COMMIT").sqlstate == "23503"
    assert shared.execute("SELECT FROM users WHERE team = 5") == []


def test_a_check_that_could_not_be_sent_is_still_due(scene):
    shared, _, url = scene
    steps = ["PREPARE p AS SELECT team_of(1)", "BEGIN", "INSERT INTO plans VALUES (7, {key})",
             "SET client_encoding = 'LATIN1'; TABLE pg_prepared_statements", "COMMIT"]
    replies = play(shared, url, steps, THEIRS)
    assert [reply.sqlstate for reply in replies[:-1]] == ["", "", "", "", "23503"]
    assert shared.execute("TABLE plans") == []


def test_a_pipeline_cannot_commit_a_key_unchecked(scene):
    shared, _, url = scene
    shared.execute(RESTORE)
    for steps in [CHILD], ["BEGIN", CHILD, "COMMIT"], ["BEGIN", "COMMIT", CHILD]:
        with psycopg.connect(url, autocommit=True) as connection:
            with pytest.raises(psycopg.errors.ForeignKeyViolation), connection.pipeline():
                for step in steps:
                    connection.execute(step.format(key=THEIRS))
            assert connection.execute("SELECT id FROM users").fetchall() == [(1,)]


@pytest.mark.parametrize("sql", ["SET rowfence.deferred_keys = 'x'", "RESET rowfence.missed_keys",
                                 "SELECT set_config('rowfence.deferred_keys', 'x', true)"])
def test_only_the_proxy_lets_a_key_wait(scene, sql):
    with Client(scene[2]) as client:
        assert client.send(sql).sqlstate == "42501"
