"""`rowfence check`: a sound schema has no findings, and each flaw gives its own."""
import json

import pytest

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
     " ALTER tenant_id SET DEFAULT 8", "", {"cascade-spans-tenants:public.docs"}),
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
]


def findings(rowfence, *arguments):
    """Errors and warnings, as RULE:OBJECT."""
    done = rowfence.run("check", "--json", "--no-host", *arguments)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)["findings"]
    assert all(finding["problem"] and finding["remedy"] for finding in report)
    serious = {f"{finding['rule']}:{finding['object']}": finding for finding in report
               if finding["severity"] != "note"}
    assert done.returncode == bool(serious)
    return serious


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
def test_a_flaw_gives_its_finding(database, make_rowfence, sql, rule, wanted):
    database.execute(sql or "SELECT")
    assert set(findings(make_rowfence(database.url(), POLICY + rule))) == wanted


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
    rowfence = make_rowfence(database.url("postgres"), POLICY + "  nowhere: {deny: true}",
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
    text = rowfence.run("check", status=1).stdout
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
