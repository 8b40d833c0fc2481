"""`rowfence check`: a sound schema has no findings, and each flaw gives its own."""
import json
import subprocess

import pytest
import yaml

from support.pgbouncer import pgbouncer

SOUND = """
    CREATE TABLE orgs (id int PRIMARY KEY);
    CREATE TABLE docs (tenant_id int REFERENCES orgs ON DELETE CASCADE, id int, title text,
                       PRIMARY KEY (tenant_id, id));
    CREATE TABLE pages (org int, doc int, n int, PRIMARY KEY (org, doc, n),
                        FOREIGN KEY (org, doc) REFERENCES docs ON DELETE CASCADE);
    CREATE TABLE logs (tenant_id int NOT NULL, n int) PARTITION BY RANGE (n);
    CREATE TABLE logs_all PARTITION OF logs DEFAULT;
    CREATE INDEX ON logs_all (tenant_id);
    CREATE TABLE units (name text UNIQUE);
    CREATE TABLE secrets (key text);
    CREATE VIEW titles AS SELECT title FROM docs;
    CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql AS 'SELECT 2 * $1';
    INSERT INTO orgs VALUES (7), (8);
"""
POLICY = """
tenant_column: tenant_id
functions: [twice]
tables:
  orgs: {tenant_column: id}
  pages: {through: doc}
  units: {shared: true}
  secrets: {deny: true}
"""
TRIGGER = """
    CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {}; RETURN NEW; END$$;
    CREATE TRIGGER t BEFORE INSERT ON docs FOR EACH ROW EXECUTE FUNCTION f()"""
PEOPLE = """
    CREATE TABLE people (tenant_id int NOT NULL, id serial PRIMARY KEY, boss int REFERENCES people);
    CREATE INDEX ON people (tenant_id);
    INSERT INTO people VALUES (7, 1, NULL), (8, 2, NULL), (8, 3, 2);"""

HIDDEN_PARENT = """
    ALTER TABLE secrets ADD UNIQUE (key); ALTER TABLE pages ADD k text REFERENCES secrets (key)"""
USERS = """
    CREATE TABLE users (id int PRIMARY KEY, email text);
    CREATE TABLE members (tenant_id int NOT NULL, role text, user_id int REFERENCES users);
    CREATE INDEX ON members (tenant_id, role);"""
USERS_INDEXED = USERS + "CREATE INDEX ON members (tenant_id, user_id);"
BY_MEMBERS = "  users: {referenced_by: [members.user_id]}\n"
THEMES = """
    CREATE TABLE themes (id serial PRIMARY KEY, tenant_id int, is_global bool);
    CREATE INDEX ON themes (tenant_id);
    INSERT INTO themes VALUES (1, 8, true), (2, 8, false), (3, NULL, true);"""
THEMED_DOC = THEMES + """
    CREATE INDEX ON themes (id) WHERE is_global; ALTER TABLE docs ADD theme int REFERENCES themes;
    INSERT INTO docs VALUES (7, 1, '', {})"""

FLAWS = [
    ("", "", set()),
    ("CREATE TABLE t (a int)", "", {"unclassified-table:public.t"}),
    ("CREATE TABLE t (tenant_id date)", "", {"unclassified-table:public.t"}),
    ("CREATE TABLE t (a int, tenant_id int); CREATE INDEX ON t (a, tenant_id)", "",
     {"missing-index:public.t"}),
    ("CREATE TABLE logs_1 PARTITION OF logs FOR VALUES FROM (1) TO (2)", "",
     {"missing-index:public.logs"}),
    ("CREATE UNIQUE INDEX ON docs (lower(title)) INCLUDE (tenant_id)", "",
     {"unique-spans-tenants:public.docs"}),
    ("CREATE UNIQUE INDEX ON pages (doc, n)", "", {"unique-spans-tenants:public.pages"}),
    ("CREATE EXTENSION btree_gist; ALTER TABLE docs ADD EXCLUDE USING gist"
     " (tenant_id WITH <>, title WITH =)", "", {"exclusion-spans-tenants:public.docs"}),
    ("ALTER TABLE docs ADD EXCLUDE (tenant_id WITH =, title WITH =)", "", set()),
    (PEOPLE, "", set()),
    (PEOPLE + "UPDATE people SET boss = 1 WHERE id = 3", "", {"cross-tenant-rows:public.people"}),
    (PEOPLE + "ALTER TABLE pages ADD author int REFERENCES people; INSERT INTO docs VALUES (7, 1);"
     "INSERT INTO pages VALUES (7, 1, 1, 2)", "", {"cross-tenant-rows:public.pages"}),
    (PEOPLE + "ALTER TABLE docs ADD author int REFERENCES people ON DELETE SET NULL", "",
     {"cascade-spans-tenants:public.docs"}),
    ("ALTER TABLE docs ADD FOREIGN KEY (tenant_id) REFERENCES orgs ON DELETE SET DEFAULT", "",
     set()),
    ("ALTER TABLE docs ADD FOREIGN KEY (tenant_id) REFERENCES orgs ON DELETE SET DEFAULT,"
     " ALTER tenant_id SET DEFAULT 8", "", {"cascade-refused:public.docs"}),
    ("ALTER TABLE secrets ADD org int REFERENCES orgs ON UPDATE CASCADE", "",
     {"cascade-spans-tenants:public.secrets"}),
    (TRIGGER.format("IF TG_OP = 'INSERT' THEN NEW.title := lower(NEW.title); END IF"), "", set()),
    (TRIGGER.format("DELETE FROM logs"), "", {"trigger:public.docs"}),
    (TRIGGER.format("NEW.id := twice(1)"), "", {"trigger:public.docs"}),
    (TRIGGER.format("NEW.tenant_id := 8"), "", {"trigger:public.docs"}),
    ("CREATE RULE r AS ON INSERT TO docs DO ALSO DELETE FROM logs", "",
     {"rewrite-rule:public.docs"}),
    ("CREATE FUNCTION twice(text) RETURNS text RETURN (SELECT max(title) FROM docs)", "",
     {"function-may-query:public.twice(text)"}),
    ("CREATE VIEW v AS TABLE secrets", "", {"refused-view:public.v"}),
    ("CREATE MATERIALIZED VIEW v AS TABLE titles", "  v: {shared: true}",
     {"shared-tenant-data:public.v"}),
    ("ALTER TABLE units ADD tenant_id int", "", {"shared-tenant-data:public.units"}),
    ("CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
     "CREATE TABLE t (tenant_id text COLLATE ci PRIMARY KEY)", "  t: {accept: [tenant_id]}",
     {"loose-tenant-collation:public.t"}),
    ("CREATE RULE r AS ON INSERT TO docs DO ALSO DELETE FROM logs", "  docs: {accept: r}", set()),
    (HIDDEN_PARENT, "", {"key-out-of-reach:public.pages"}),
    ("REVOKE SELECT ON docs FROM app", "", {"missing-privilege:public.docs"}),
    (PEOPLE + "REVOKE ALL ON people_id_seq FROM app", "",
     {"missing-privilege:public.people_id_seq"}),
    ("ALTER TABLE docs ADD CONSTRAINT \"a (b\" UNIQUE (title) DEFERRABLE", "",
     {"unique-spans-tenants:public.docs"}),
    ("CREATE UNIQUE INDEX \"a (b\" ON logs (n DESC) WHERE n > 0", "",
     {"unique-spans-tenants:public.logs"}),
    ("ALTER TABLE orgs ADD slug text UNIQUE", "", {"unique-spans-tenants:public.orgs"}),
    ("ALTER TABLE docs ADD during tsrange, ADD EXCLUDE USING gist (during WITH &&)", "",
     {"exclusion-spans-tenants:public.docs"}),
    (PEOPLE + "ALTER TABLE docs ADD author int REFERENCES people ON UPDATE CASCADE ON DELETE"
     " CASCADE, ADD editor int REFERENCES people ON DELETE CASCADE", "",
     {"cascade-spans-tenants:public.docs"}),
    (PEOPLE + "ALTER TABLE docs ADD author int, ADD FOREIGN KEY (author) REFERENCES people"
     " ON DELETE CASCADE NOT VALID", "", {"cascade-refused:public.docs"}),
    (PEOPLE + "CREATE TABLE a (p int REFERENCES people, id int, PRIMARY KEY (p, id));"
     "CREATE TABLE b (p int PRIMARY KEY CONSTRAINT owner REFERENCES people, a int,"
     " FOREIGN KEY (p, a) REFERENCES a ON DELETE CASCADE)",
     "  a: {through: p}\n  b: {through: owner}", set()),

    ("CREATE TABLE t (a int)", "  docs: {}\n  logs: {}\nonly_listed: true", set()),
    ("ALTER TABLE pages ADD \"apiKey\" text, ADD token_count int", "",
     {"secret-in-reach:public.pages"}),
    ("ALTER TABLE logs ADD password text", "", {"secret-in-reach:public.logs"}),
    ("ALTER TABLE docs ADD a_secret text, ADD b_secret text, ADD c_secret text UNIQUE",
     "  docs: {accept: [a_secret], mask: {b_secret: \"'*'\"}, hide: [c_secret]}", set()),
    ("", "  docs: {hide: [title]}", {"refused-view:public.titles"}),
    ("DROP VIEW titles;" + TRIGGER.format("NEW.title := ''"), "  docs: {hide: [title]}",
     {"trigger:public.docs"}),
    ("CREATE UNIQUE INDEX ON logs (n); REVOKE INSERT ON logs FROM app", "  logs: {write: false}",
     set()),
    ("", "  docs: {write: [insert]}", {"cascade-refused:public.docs"}),
    (USERS, BY_MEMBERS, {"missing-index:public.members"}),
    (USERS_INDEXED, BY_MEMBERS, set()),
    (USERS, "  users: {shared: true}", {"shared-tenant-data:public.users"}),
    (USERS_INDEXED + "CREATE TABLE t (user_id int PRIMARY KEY REFERENCES users, tenant_id int)",
     BY_MEMBERS + "  t: {through: user_id, write: false}", {"shared-tenant-data:public.t"}),
    (THEMES, "  themes: {shared_when: tenant_id IS NULL}", set()),
    (THEMES, "  themes: {shared_when: is_global}", {"missing-index:public.themes"}),
    (THEMES + "ALTER TABLE themes ADD FOREIGN KEY (tenant_id) REFERENCES orgs ON DELETE SET NULL",
     "  themes: {shared_when: tenant_id IS NULL, accept: [themes_tenant_id_fkey]}",
     {"shared-tenant-data:public.themes"}),
    (THEMED_DOC.format(1), "  themes: {shared_when: is_global}", set()),
    (THEMED_DOC.format(2), "  themes: {shared_when: is_global}", {"cross-tenant-rows:public.docs"}),
    (PEOPLE + "CREATE TABLE t (person int)", "  t: {through: person, references: people.id}",
     {"missing-index:public.t"}),
    ("", "  docs: {visible_when: \"title = claim('x')\", accept: [docs_tenant_id_fkey]}", set()),
]


NOTES = [
    ("CREATE TABLE t (tenant_id int UNIQUE)", "", "nullable-tenant-column:public.t"),
    ("CREATE TABLE t ()", "  docs: {}\nonly_listed: true", "unclassified-table:public.t"),
    ("ALTER TABLE docs ADD code text NOT NULL", "  docs: {hide: [code]}",
     "concealed-column-blocks-writes:public.docs"),
    ("ALTER TABLE docs ADD code text CHECK (code <> title)", "  docs: {hide: [code]}",
     "concealed-column-blocks-writes:public.docs"),
    (PEOPLE + "CREATE TABLE t (person int)", "  t: {through: person, references: people.id}",
     "key-without-constraint:public.t"),
    ("REVOKE DELETE ON docs FROM app", "", "missing-write-privilege:public.docs"),
    ("ALTER TABLE docs ADD code text; REVOKE UPDATE ON docs FROM app", "  docs: {hide: [code]}",
     "missing-write-privilege:public.docs"),
    (TRIGGER.format("NULL") + ";ALTER TABLE docs ADD parent int, ADD FOREIGN KEY"
     " (tenant_id, parent) REFERENCES docs DEFERRABLE", "", "key-checked-early:public.docs"),
]


def report(rowfence, *arguments):
    done = rowfence.run("check", "--json", "--no-host", *arguments)
    assert done.stdout, done.stderr
    found = json.loads(done.stdout)["findings"]
    assert all(finding["problem"] and finding["remedy"] for finding in found)
    assert done.returncode == any(finding["severity"] != "note" for finding in found)
    return found


def name(finding):
    return f"{finding['rule']}:{finding['object']}"


def findings(rowfence, *arguments):
    """Errors and warnings, as RULE:OBJECT."""
    return {name(finding): finding for finding in report(rowfence, *arguments)
            if finding["severity"] != "note"}


def assert_cured(rowfence, database, found, user="app"):
    """By the findings' entries, and then by their SQL with the policy as it was."""
    def assert_gone(cured):
        left = report(rowfence)
        assert not [finding for finding in left if finding["rule"] == "policy-misfit"]
        assert not ({(name(finding), finding["severity"]) for finding in cured}
                    & {(name(finding), finding["severity"]) for finding in left})

    before = rowfence.policy
    if by_entry := [finding for finding in found if finding["entry"]]:
        policy = yaml.safe_load(before)
        for finding in by_entry:
            policy["tables"] |= yaml.safe_load(finding["entry"])
        rowfence.configure(yaml.safe_dump(policy))
        if len(by_entry) == 1:
            assert_gone(by_entry)
        rowfence.configure(before)
    if by_sql := [finding for finding in found if finding["sql"]]:
        for finding in by_sql:
            database.execute(finding["sql"], user=user)
        assert_gone(by_sql)


@pytest.fixture(scope="module")
def sound(postgres):
    database = postgres.create_database(SOUND)
    yield database
    database.drop()


@pytest.fixture
def database(sound, cleanup):
    copy = sound.clone()
    cleanup.callback(copy.drop)
    return copy


@pytest.mark.parametrize("sql, rule, wanted", FLAWS, ids=range(len(FLAWS)))
def test_a_flaw_gives_its_finding_and_the_remedy_cures_it(database, make_rowfence, sql, rule,
                                                          wanted):
    database.execute(sql or "SELECT")
    rowfence = make_rowfence(database.url(), POLICY + rule)
    found = [finding for finding in report(rowfence) if finding["severity"] != "note"]
    assert set(map(name, found)) == wanted
    for finding in found:
        if finding["rule"] == "cross-tenant-rows":
            assert len(database.execute(finding["remedy"].partition(": ")[2])) == 1
    assert_cured(rowfence, database, found)


@pytest.mark.parametrize("sql, rule, wanted", NOTES, ids=range(len(NOTES)))
def test_a_note_is_cured_by_its_remedy(database, make_rowfence, sql, rule, wanted):
    database.execute(sql)
    rowfence = make_rowfence(database.url(), POLICY + rule)
    [note] = [finding for finding in report(rowfence) if name(finding) == wanted]
    assert note["severity"] == "note" and (note["sql"] or note["entry"])
    assert_cured(rowfence, database, [note])


def test_the_remedies_give_a_new_role_all_that_it_needs(database, make_rowfence):
    role = f"new_{database.name}"
    database.execute(f"CREATE ROLE {role} LOGIN; REVOKE ALL ON SCHEMA public FROM PUBLIC",
                     user="postgres")
    database.execute(USERS_INDEXED + "ALTER TABLE users ADD password text")
    rowfence = make_rowfence(database.url(role), POLICY + "  users: {hide: [password],"
                             " referenced_by: [members.user_id]}")
    found = [finding for finding in report(rowfence) if finding["rule"].endswith("privilege")
             or finding["rule"] == "parse-trees-logged"]
    assert_cured(rowfence, database, found, user="postgres")
    with rowfence.start().connect(7, write=True) as connection:
        assert connection.execute("INSERT INTO members VALUES (7, '', NULL)").rowcount == 1
        assert connection.execute("TABLE users").fetchall() == []
    assert not database.value("SELECT has_column_privilege(%s, 'users', 'password', 'SELECT')",
                              [role])


def test_a_long_report_fits_a_screen_with_leaks_first(database, make_rowfence):
    tables = "".join(f"""
        CREATE TABLE a_table_with_a_long_name_{n} (id serial PRIMARY KEY, tenant_id int,
                                                   slug text UNIQUE, api_key text);
        CREATE TABLE unruled_{n} ();""" for n in range(30))
    database.execute(tables + PEOPLE + "UPDATE people SET boss = 1 WHERE id = 3")
    rowfence = make_rowfence(database.url(), POLICY)
    text = rowfence.run("check", status=1).stdout
    assert sum(-(-len(line) // 80) for line in text.splitlines()) < 24
    places = [text.index(rule) for rule in (
        "cross-tenant-rows", "secret-in-reach", "unique-spans-tenants", "unclassified-table",
        "missing-index", "id-spans-tenants")]
    assert places == sorted(places) and "Correct the rows" in text and "--all" in text

    whole = rowfence.run("check", "--no-host", "--all", status=1).stdout
    assert whole.count("[missing-index]") == 1 and "--all" not in whole
    assert all(finding["problem"] in whole and finding["remedy"] in whole
               for finding in report(rowfence))
    one = rowfence.run("check", "--rule", "missing-index", status=1).stdout
    assert one.count("CREATE INDEX") == 30 and "secret-in-reach" not in one

    script = rowfence.run("check", "--rule", "missing-index", "--sql", status=1).stdout
    subprocess.run([database.server.bin / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", database.url()],
                   input=script, text=True, check=True)
    rowfence.run("check", "--rule", "missing-index", status=0)
    assert "no rule" in rowfence.run("check", "--rule", "missing", status=2).stderr
    assert "--rule" in rowfence.run("check", "--sql", status=2).stderr


@pytest.mark.parametrize("mode, round_robin", [("transaction", 0), ("transaction", 1),
                                               ("statement", 0)])
def test_a_pooler_that_shares_connections_is_refused(sound, make_rowfence, mode, round_robin):
    with pgbouncer(sound, pool_mode=mode, server_round_robin=round_robin) as pool:
        with pool.connect() as first, pool.connect() as second:
            if round_robin:
                with first.transaction(), second.transaction():
                    pass
            rowfence = make_rowfence(pool.url, POLICY)
            found = json.loads(rowfence.run("check", "--json", "--no-host", status=2).stdout)
            assert found["findings"][0]["rule"] == "transaction-pooler"
            for command in (["init", pool.url], ["harden"], ["serve"]):
                assert "pooler in transaction" in rowfence.run(*command, status=2).stderr
            for client in (first, second):
                assert client.execute("SHOW transaction_read_only").fetchone() == ("off",)


def test_a_pool_in_session_mode_is_fine(sound, make_rowfence):
    with pgbouncer(sound, pool_mode="session") as pool:
        assert not findings(make_rowfence(pool.url, POLICY))


def test_a_remedy_in_sql_removes_its_finding(database, make_rowfence):
    database.execute(f'CREATE TABLE "a ""b" (tenant_id int);'
                     f"REVOKE TEMP ON DATABASE {database.name} FROM app, PUBLIC")
    rowfence = make_rowfence(database.url(), POLICY)
    found = findings(rowfence)
    assert set(found) == {'missing-index:public.a "b', "no-temporary-tables:app"}
    assert not findings(rowfence, "--skip", "missing-index", "--skip", "no-temporary-tables:app")
    for finding in found.values():
        database.execute(finding["remedy"])
    assert not findings(rowfence)


def test_a_key_is_not_narrowed_by_a_column_that_is_unique_already(database, make_rowfence):
    database.execute("ALTER TABLE orgs ADD slug text UNIQUE; CREATE UNIQUE INDEX ON docs (title)")
    found = findings(make_rowfence(database.url(), POLICY))
    assert "cannot be narrowed" in found["unique-spans-tenants:public.orgs"]["remedy"]
    assert '("tenant_id", title)' in found["unique-spans-tenants:public.docs"]["remedy"]


def test_the_server_and_the_configuration(database, make_rowfence):
    database.execute("CREATE EXTENSION dblink", user="postgres")
    rowfence = make_rowfence(database.url("postgres"), POLICY + "  nowhere: {shared: true}",
                             extensions=["dblink"], pool={"size": 5000})
    assert set(findings(rowfence)) == {
        "superuser-upstream:postgres", "pool-too-large:postgres", "revealing-extension:dblink",
        f"policy-misfit:{rowfence.config}"}


def test_every_shard_is_checked(database, sound, make_rowfence):
    database.execute("CREATE TABLE t ()")
    rowfence = make_rowfence(sound.url(), POLICY,
                             shards=[{"upstream": database.url(), "tenants": [8]}])
    assert findings(rowfence)["unclassified-table:public.t"]["server"] == "shard 1"


def test_the_text_report_covers_the_host_and_keeps_names_harmless(database, make_rowfence):
    database.execute('CREATE TABLE "\x1b[2J" ()')
    rowfence = make_rowfence(database.url(), POLICY)
    rowfence.state_dir.mkdir()
    rowfence.state_dir.chmod(0o755)
    text = rowfence.run("check", "--all", status=1).stdout
    assert "[open-state-folder]" in text and "public.\\x1B[2J" in text and "\x1b" not in text


def test_a_server_that_is_down_is_not_a_clean_report(rowfence):
    rowfence.configure(upstream=f"postgresql://app@127.0.0.1:{rowfence.port}/shop")
    assert "Connection refused" in rowfence.run("check", "--no-host", status=2).stderr


def test_the_host_is_still_checked_when_the_server_is_down(rowfence):
    rowfence.configure(upstream=f"postgresql://app@127.0.0.1:{rowfence.port}/shop")
    rowfence.state_dir.mkdir()
    rowfence.state_dir.chmod(0o777)
    report = json.loads(rowfence.run("check", "--json", status=2).stdout)
    rules = {finding["rule"] for finding in report["findings"]}
    assert {"open-state-folder", "server-not-checked"} <= rules
    assert report["errors"] == 1
