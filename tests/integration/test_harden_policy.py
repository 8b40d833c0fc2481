"""`rowfence harden` under each key of the policy: nothing is lost, and each limit holds alone."""
import json

import psycopg
import pytest

from support.cases import CASES, all_cases, find_fault
from support.dataset import Dataset
from support.harden import harden, is_denied, name_tenants
from support.stage import Stage

APP = """
    CREATE TABLE users (id int PRIMARY KEY, name text, email text, phone text, password text);
    CREATE TABLE members (tenant_id int NOT NULL, user_id int NOT NULL REFERENCES users);
    CREATE TABLE templates (id int PRIMARY KEY, tenant_id int, body text);
    CREATE TABLE fields (template_id int NOT NULL REFERENCES templates, label text);
    CREATE TABLE tips (tenant_id int, body text);
    CREATE TABLE docs (id int PRIMARY KEY, tenant_id int NOT NULL, owner text, body text, pin text);
    CREATE TABLE comments (doc_id int NOT NULL REFERENCES docs, body text);
    CREATE TABLE hits (doc_id int, path text);
    CREATE TABLE invoices (id serial, tenant_id int NOT NULL);
    CREATE TABLE invites (tenant_id int NOT NULL, code text NOT NULL UNIQUE);
    CREATE TABLE hooks (tenant_id int NOT NULL, n int, code uuid UNIQUE DEFAULT gen_random_uuid());
    CREATE TABLE news (is_internal bool, body text);
    CREATE FUNCTION same(text, text) RETURNS bool LANGUAGE sql IMMUTABLE AS 'SELECT $1 = $2';
    REVOKE ALL ON FUNCTION same FROM PUBLIC;
    CREATE FUNCTION run(command text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
        EXECUTE command; RETURN (SELECT string_agg(body, ',') FROM public.docs); END $$;
    INSERT INTO users VALUES (1, 'Ana', 'a@a.test', '1', 's'), (2, 'Bo', 'b@b.test', '2', 's');
    INSERT INTO members VALUES (7, 1), (9, 2);
    INSERT INTO templates VALUES (1, NULL, 'all'), (2, 7, 'own'), (3, 9, 'other');
    INSERT INTO fields VALUES (1, 'all'), (2, 'own'), (3, 'other');
    INSERT INTO tips VALUES (NULL, 'all'), (7, 'own'), (9, 'other');
    INSERT INTO docs VALUES (1, 7, 'a"\\{,', 'own'), (2, 7, 'bo', 'bo''s'), (3, 9, 'bo', 'other');
    INSERT INTO comments VALUES (1, 'own'), (2, 'other'), (3, 'other');
    INSERT INTO hits VALUES (1, 'own'), (2, 'other'), (4, 'orphan');
    INSERT INTO news VALUES (false, 'all'), (true, 'other')"""
POLICY = """
tenant_column: tenant_id
functions: [run]
tables:
  users:
    referenced_by: [members.user_id]
    hide: [password]
    mask: {email: "split_part(email, '@', 2)", phone: "'none'"}
  templates: {shared_when: tenant_id IS NULL}
  fields: {through: template_id}
  tips: {shared_when: tenant_id IS NULL}
  docs: {visible_when: "same(owner, claim('user'))", hide: [pin]}
  comments: {through: doc_id, write: [insert]}
  hits: {through: doc_id, references: docs.id}
  invoices: {write: false}
  invites: {hide: [code]}
  hooks: {hide: [code]}
  news: {shared: true, visible_when: "NOT is_internal OR claim('guest') IS NULL"}
"""
ANA = 'a"\\{,'


@pytest.fixture
def app(make_database, make_rowfence):
    database = make_database(APP)
    return make_rowfence(database.url(), POLICY), database


def harden_as_manager(rowfence, database, *flags):
    manager = f"manager_{database.name}"
    database.execute(f"CREATE ROLE {manager} LOGIN CREATEROLE IN ROLE app", user="postgres")
    return harden(rowfence, database, *flags, user=manager)


def rules_found(rowfence, severity=None):
    report = json.loads(rowfence.run("check", "--json", "--no-host").stdout)["findings"]
    return {finding["rule"] for finding in report if severity in (None, finding["severity"])}


@pytest.mark.parametrize("folder, flags", [("rows", ()), ("rows", ("--rls",)), ("columns", ())])
def test_the_cases_hold_through_the_proxy_as_that_role(postgres, make_rowfence, folder, flags):
    dataset = Dataset(CASES / folder)
    with Stage(postgres, dataset) as stage:
        database = stage.shared.database
        rowfence = make_rowfence(database.url(), dataset.policy)
        rowfence.configure(upstream=database.url(harden(rowfence, database, *flags)))
        stage.shared.at_start = stage.shared.contents()
        url = rowfence.start().token(dataset.tenant, write=True, claims=dataset.claims)
        cases = [case for case in all_cases() if case.dataset == dataset and case.kind == "same"]
        assert len(cases) > 10
        faults = [fault for case in cases if (fault := find_fault(stage, url, case))]
        # Row security hides other tenants' orphans, so no chosen key is taken to be free.
        unexplained = [fault for fault in faults if not (flags and "shown to be free" in fault)]
        assert not unexplained, "\n".join(unexplained)
        assert bool(faults) == ("key-without-constraint" in rules_found(rowfence, "warning"))
        rowfence.stop()


def test_grants_leave_out_concealed_columns_and_forbidden_writes(app):
    rowfence, database = app
    role = harden_as_manager(rowfence, database)
    rowfence.configure(upstream=database.url(role))
    with rowfence.start().connect(7, write=True) as connection:
        insert = "INSERT INTO hooks (n) VALUES (1) ON CONFLICT DO NOTHING"
        assert connection.execute(insert).rowcount == 1
    with database.connect(role) as direct:
        assert is_denied(direct, "SELECT code FROM invites")
        for sql in ["SELECT password FROM users", "SELECT phone FROM users", "TABLE docs",
                    "UPDATE docs SET pin = '1'", "INSERT INTO docs (id, pin) VALUES (8, '1')",
                    "UPDATE users SET name = ''", "DELETE FROM users", "DELETE FROM invoices",
                    "INSERT INTO invoices VALUES (1, 7)", "SELECT nextval('invoices_id_seq')",
                    "UPDATE comments SET body = ''", "DELETE FROM comments", "DELETE FROM news"]:
            assert is_denied(direct, sql), sql
        for sql in ["SELECT name, email, ctid FROM users FOR KEY SHARE", "TABLE invoices",
                    "UPDATE docs SET body = ''", "INSERT INTO comments VALUES (1, '')"]:
            assert not is_denied(direct, sql), sql


def test_column_grants_follow_migrations_and_the_policy(app):
    rowfence, database = app
    role = harden(rowfence, database)
    rowfence.configure(upstream=database.url(role))
    assert not {"missing-privilege", "missing-write-privilege",
                "hidden-column-granted"} & rules_found(rowfence)
    database.execute("ALTER TABLE docs ADD title text")
    rowfence.configure(POLICY.replace("hide: [pin]", "hide: [body]"))
    assert {"missing-privilege", "hidden-column-granted"} <= rules_found(rowfence)
    with database.connect(harden(rowfence, database)) as direct:
        assert is_denied(direct, "SELECT body FROM docs")
        assert not is_denied(direct, "SELECT pin, title FROM docs")
        rowfence.configure(POLICY.replace(", hide: [pin]", ""))
        harden(rowfence, database)
        assert not is_denied(direct, "TABLE docs")


def test_an_operators_own_column_grant_loses_what_becomes_hidden(app):
    rowfence, database = app
    role = harden(rowfence, database)
    database.execute(f"""REVOKE SELECT ON users FROM {role};
                         GRANT SELECT (id, email, password) ON users TO {role}""")
    with database.connect(harden(rowfence, database)) as direct:
        assert is_denied(direct, "SELECT password FROM users")
        assert is_denied(direct, "SELECT name FROM users")
        assert not is_denied(direct, "SELECT id, email FROM users")


def test_policies_follow_every_key_with_no_filter_at_all(app):
    rowfence, database = app
    with database.connect(harden_as_manager(rowfence, database, "--rls")) as direct:
        def read(query):
            return sorted(row[0] for row in direct.execute(f"SELECT {query}"))

        def changed(sql):
            with direct.transaction(force_rollback=True):
                return direct.execute(sql).rowcount

        assert read("body FROM news") == read("body FROM tips") == []
        name_tenants(rowfence, direct, "{7}", '{guest,1,user,"a\\"\\\\{,"}')
        assert read("name FROM users") == ["Ana"] and read("body FROM news") == ["all"]
        for query in ["body FROM docs", "body FROM comments", "path FROM hits"]:
            assert read(query) == ["own"], query
        for query in ["body FROM templates", "label FROM fields", "body FROM tips"]:
            assert read(query) == ["all", "own"], query
        assert changed("DELETE FROM fields") == changed("UPDATE fields SET template_id = 2") == 1
        assert changed("DELETE FROM tips") == changed("UPDATE tips SET tenant_id = 7") == 1
        assert changed("DELETE FROM templates WHERE id = 1") == 0
        for sql in ["UPDATE templates SET body = '' WHERE id = 1", "UPDATE users SET id = id",
                    "INSERT INTO templates VALUES (8, NULL)", "INSERT INTO fields VALUES (1)",
                    "UPDATE docs SET owner = 'bo'", "INSERT INTO comments VALUES (2)",
                    "INSERT INTO hits VALUES (4)"]:
            assert is_denied(direct, sql), sql
        assert changed("""WITH t AS (INSERT INTO templates VALUES (8, 7) RETURNING id)
                          INSERT INTO fields SELECT id FROM t RETURNING *""") == 1


def test_each_session_has_its_own_claims_and_no_code_can_choose_them(app):
    rowfence, database = app
    rowfence.configure(upstream=database.url(harden_as_manager(rowfence, database, "--rls")),
                       pool={"size": 1})
    rowfence.start()
    with (rowfence.connect(7, claims={"user": ANA}) as ana, rowfence.connect(7) as no_one,
          rowfence.connect(7, claims={"user": "bo", "other": "x"}) as bo):
        for reset in ("SELECT", "RESET ALL", "DISCARD ALL"):
            for connection, body in ((ana, "own"), (no_one, None), (bo, "bo's")):
                connection.execute(reset)
                assert connection.execute("SELECT run('SELECT')").fetchall() == [(body,)]
        for connection in (ana, no_one):
            with pytest.raises(psycopg.errors.InsufficientPrivilege, match="not signed"):
                connection.execute("SELECT run(%s)", ["SET rowfence.claims = '{user,bo}'"])
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute("SET rowfence.claims = '{user,bo}'")
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="not signed"):
            ana.execute("SELECT run('RESET rowfence.claims')")


def test_check_notices_row_security_that_the_policy_has_left_behind(app):
    rowfence, database = app
    rowfence.configure(upstream=database.url(harden(rowfence, database, "--rls")))
    assert "row-security-gap" not in rules_found(rowfence)
    rowfence.configure(POLICY.replace("write: false", "visible_when: id > 0")
                       .replace("tips: {shared_when: tenant_id IS NULL}", "tips: {shared: true}"))
    assert "row-security-gap" in rules_found(rowfence)
    harden(rowfence, database, "--rls")
    assert "row-security-gap" not in rules_found(rowfence)
    with rowfence.start().connect(7) as connection:
        assert connection.execute("SELECT count(*) FROM tips").fetchall() == [(3,)]
