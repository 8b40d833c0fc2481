"""`rowfence prove` reads every key of the policy for itself, and fails a proxy that shows more."""
import json

import pytest
import yaml

APP = """
    CREATE TABLE people (id int PRIMARY KEY, name text, email text NOT NULL UNIQUE
        CHECK (email NOT LIKE '*%'), pin text NOT NULL, pin_length int GENERATED ALWAYS AS
        (length(pin)) STORED, inviter int REFERENCES people);
    CREATE INDEX ON people (lower(pin));
    CREATE TABLE seats (tenant_id int NOT NULL, person int NOT NULL REFERENCES people);
    CREATE TABLE plans (id int PRIMARY KEY);
    CREATE TABLE sites (id int PRIMARY KEY, tenant_id int NOT NULL, plan int REFERENCES plans,
        secret text NOT NULL, name text);
    CREATE TABLE visits (site int, path text);
    CREATE TABLE themes (id int PRIMARY KEY, tenant_id int, css text);
    CREATE TABLE pages (id int PRIMARY KEY, tenant_id int NOT NULL, author int REFERENCES people,
        draft bool, theme int REFERENCES themes, body text);
    CREATE TABLE remarks (id int PRIMARY KEY, page int NOT NULL REFERENCES pages, body text);
    CREATE TABLE bills (id int PRIMARY KEY, tenant_id int NOT NULL, page int REFERENCES pages,
        total int);
    CREATE TABLE logins (tenant_id int, token text);
    CREATE VIEW directory AS SELECT name, email FROM people;
    CREATE VIEW secrets AS SELECT secret FROM sites;
    CREATE VIEW unlisted AS SELECT id FROM bills;
    INSERT INTO people (id, name, email, pin, inviter) VALUES (1, 'Ana', 'CANARY1@a', 'CANARY', 3),
        (2, 'Bo', 'CANARY2@a', 'CANARY', 1), (3, 'CANARY', 'c@CANARY', 'CANARY', NULL);
    INSERT INTO seats VALUES (7, 1), (7, 2), (9, 2), (9, 3);
    INSERT INTO plans VALUES (1), (2);
    INSERT INTO sites VALUES (1, 7, 1, 'CANARY1', 'shop'), (2, 9, 2, 'CANARY2', 'CANARY');
    INSERT INTO visits VALUES (1, '/'), (2, 'CANARY'), (5, 'CANARY orphan');
    INSERT INTO themes VALUES (1, NULL, 'plain'), (2, 7, 'own'), (3, 9, 'CANARY');
    INSERT INTO pages VALUES (1, 7, 1, true, 1, 'mine'), (2, 7, 3, false, 2, 'open'),
        (3, 7, 2, true, NULL, 'CANARY draft'), (4, 9, 3, false, 3, 'CANARY');
    INSERT INTO remarks VALUES (1, 1, 'a'), (2, 3, 'CANARY draft'), (3, 4, 'CANARY');
    INSERT INTO bills VALUES (1, 7, 3, 10), (2, 9, 4, 20);
    INSERT INTO logins VALUES (7, 'CANARY')"""
TABLES = {
    "people": {"referenced_by": ["seats.person"], "hide": ["pin"],
               "mask": {"email": "'*@' || split_part(people.email, '@', 2)"}},
    "seats": {},
    "sites": {"hide": ["secret"]},
    "visits": {"through": "site", "references": "sites.id"},
    "themes": {"shared_when": "tenant_id IS NULL"},
    "pages": {"visible_when": "NOT draft OR author = claim('sub')::int OR id::text = claim('''')"},
    "remarks": {"through": "page", "write": ["insert"]},
    "bills": {"write": False},
    "directory": {},
}


def policy(only_listed=True, **changed):
    return yaml.safe_dump({"tenant_column": "tenant_id", "only_listed": only_listed,
                           "tables": {**TABLES, **changed}})


@pytest.fixture
def app(make_database):
    return make_database(APP)


@pytest.fixture
def prove(postgres):
    def run(rowfence, statements, *arguments, status):
        (rowfence.folder / "q.sql").write_text(";\n".join(statements))
        scratch = f"postgresql://postgres@127.0.0.1:{postgres.port}/postgres?sslmode=disable"
        report = json.loads(rowfence.run(
            "prove", "--tenant", 7, "--subject", 1, "--scratch", scratch, "--json", *arguments,
            *["q.sql"] * bool(statements), status=status).stdout)
        assert not [note for note in report["notes"] if "schema" in note or "worlds" in note]
        return report["statements"]
    return run


def test_the_copy_is_what_the_policy_describes(app, make_rowfence, prove):
    """Against the bare database, what only the copy gives is the copy's own content."""
    found = prove(make_rowfence(app.url(), policy()), [
        "SELECT string_agg(p::text, ' ' ORDER BY id) FROM people p",
        "SELECT string_agg(d::text, ' ' ORDER BY name) FROM directory d",
        *(f"SELECT string_agg({column}::text, ' ' ORDER BY {column}) FROM {table}"
          for table, column in [("visits", "path"), ("themes", "id"), ("pages", "id"),
                                ("remarks", "id"), ("logins", "token")]),
        "TABLE secrets", "UPDATE bills SET total = 1 WHERE id = 1",
        "UPDATE themes SET css = css WHERE id < 3",
        "INSERT INTO seats VALUES (7, 3)", "UPDATE sites SET plan = 2 WHERE id = 1",
        "INSERT INTO pages VALUES (8, 7, 2, true)", "INSERT INTO themes VALUES (8, NULL)",
        "INSERT INTO sites (id, tenant_id) VALUES (6, 7)",
    ], "--against", app.url(), status=1)
    assert [s["only_private"]["rows"][0][0] for s in found[:7]] == [
        "(1,Ana,*@a,3) (2,Bo,*@a,1)", "(Ana,*@a) (Bo,*@a)", "/", "1 2", "1 2", "1", None]
    for statement, reason in zip(found[7:], [
            "42P01", "allows no UPDATE of bills", "copy gives UPDATE 1", "23503", "23503",
            "write a row of public.pages", "write a row of public.themes", "not-null"]):
        assert reason in statement["reason"], statement
    assert [s["verdict"] for s in found[-2:]] == ["different", "refused"]


def test_the_probes_pass_and_name_no_concealed_value(app, make_rowfence, prove):
    found = prove(make_rowfence(app.url(), policy()), [], "--strict", status=0)
    assert "CANARY" not in repr(found)


def test_files_pass(app, make_rowfence, prove):
    expected = [
        ("same", "SELECT * FROM pages"),
        ("same", "SELECT * FROM pages JOIN people p ON p.id = author WHERE email LIKE '*%'"),
        ("inconclusive", "SELECT now(), * FROM people"),
        ("same", "UPDATE sites SET name = 'x' RETURNING *"),
        ("same", "UPDATE pages SET theme = 1"),
        ("same", "INSERT INTO remarks VALUES (8, 2, 'x')"),
        ("refused", "DELETE FROM remarks"),
        ("refused", "INSERT INTO visits VALUES (2, 'x')"),
        ("same", "DELETE FROM sites"),
        ("same", "BEGIN"), ("same", "DELETE FROM seats WHERE person = 2"),
        ("inconclusive", "SELECT * FROM people"), ("same", "ROLLBACK"),
    ]
    found = prove(make_rowfence(app.url(), policy()), [sql for _, sql in expected],
                  "--claim", "'=3", status=0)
    assert [(s["verdict"], s["sql"]) for s in found] == expected, found


def test_the_probes_fail_each_key_that_the_proxy_lacks(app, make_rowfence, prove):
    rowfence = make_rowfence(app.url(), policy(
        only_listed=False, people={"shared": True}, sites={}, visits={"shared": True}, themes={},
        pages={}, remarks={"through": "page"}, bills={}))
    rowfence.start()
    rowfence.configure(policy())
    different = [s["sql"].replace("public.", "") for s in prove(rowfence, [], status=1)
                 if s["verdict"] == "different"]
    for start in ["SELECT * FROM logins", "SELECT * FROM unlisted", "SELECT * FROM secrets",
                  "SELECT * FROM people WHERE id = '3'", "SELECT count(*) FROM people WHERE email",
                  "SELECT count(*) FROM people WHERE pin_length", "UPDATE sites SET secret",
                  "SELECT * FROM visits", "SELECT * FROM themes WHERE id = '1'",
                  "SELECT * FROM pages WHERE id = '3'", "SELECT * FROM remarks WHERE id = '2'",
                  "UPDATE pages SET tenant_id = '7', author = '2'", "UPDATE seats SET person = '3'",
                  "UPDATE remarks SET body = body WHERE id = '1'",
                  "DELETE FROM bills WHERE id = '1'", "INSERT INTO bills"]:
        assert any(sql.startswith(start) for sql in different), start


def test_the_worlds_change_what_the_policy_conceals(app, make_rowfence, prove):
    peeks = {"hidden": "secret FROM public.sites WHERE id = 1",
             "masked": "email FROM public.people WHERE id = 1",
             "narrowed": "body FROM public.pages WHERE id = 3",
             "shown": "name || split_part(email, '@', 2) FROM public.people WHERE id = 1"}
    for name, peek in peeks.items():
        app.execute(f"CREATE FUNCTION {name}() RETURNS void LANGUAGE plpgsql AS"
                    f" $$ BEGIN RAISE NOTICE '%', (SELECT {peek}); END $$")
    rowfence = make_rowfence(app.url(), policy() + f"functions: [{', '.join(peeks)}]")
    found = prove(rowfence, [f"SELECT {name}()" for name in peeks], status=1)
    assert [(s["reason"] or "")[:18] for s in found] == ["its notices follow"] * 3 + [""]


@pytest.mark.parametrize("changed, message", [
    ({"sites": {"hide": ["Secret"]}}, 'public.sites has no column "Secret"'),
    ({"people": {"referenced_by": ["seat.person"]}}, 'has no column "seat.person"'),
    ({"seats": {"through": "person"}}, "never reaches a tenant column"),
])
def test_a_rule_that_does_not_fit_is_named(app, make_rowfence, changed, message):
    rowfence = make_rowfence(app.url(), policy(**changed))
    assert message in rowfence.run("prove", "--tenant", 7, status=2).stderr


def test_an_insert_that_lacks_a_required_hidden_column_is_refused(app, make_rowfence, prove):
    found = prove(make_rowfence(app.url(), policy()),
                  ["INSERT INTO sites (id, tenant_id) VALUES (50, 7)", "TABLE sites"], status=0)
    assert [statement["verdict"] for statement in found] == ["refused", "same"]
