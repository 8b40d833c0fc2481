"""`rowfence init`: the draft must load, must be right, and must expose nothing by a guess."""
import json
import re

import pytest
import yaml


@pytest.fixture
def draft(make_database, make_rowfence):
    def draft(sql, *arguments):
        database = make_database(sql)
        rowfence = make_rowfence(database.url())
        text = rowfence.run("init", database.url(), *arguments, status=0).stdout
        for version in (text, uncommented(text)):
            rowfence.config.write_text(version, encoding="utf-8")
            report = rowfence.run("check", "--no-host", "--json")
            assert json.loads(report.stdout or report.stderr)["errors"] == 0, report.stdout
        return yaml.safe_load(text), yaml.safe_load(uncommented(text))
    return draft


def uncommented(text):
    return re.sub(r"^  # (?=- |.*: \{)", "  ", text, flags=re.MULTILINE)


def test_the_shop(rowfence, shop, private):
    text = rowfence.run("init", shop.url(), status=0).stdout
    drafted = yaml.safe_load(text)
    assert (drafted["schemas"], drafted["tenant_column"]) == (["public"], "tenant_id")
    assert drafted["tables"] == {"tenants": {"tenant_column": "id"},
                                 "order_items": {"through": "order_id"},
                                 "item_notes": {"through": "item_id"}}
    assert yaml.safe_load(uncommented(text))["tables"] == drafted["tables"] | {
        "countries": {"shared": True}, "Legacy Notes": {"tenant_column": "OrgId"},
        "api_keys": {"deny": True}, "all_names": {"deny": True}}
    assert not drafted["functions"]

    rowfence.config.write_text(text)
    query = "SELECT * FROM item_notes ORDER BY id"
    rewritten = rowfence.run("rewrite", "--tenant", 7, query, status=0).stdout
    assert shop.execute(rewritten) == private.execute(query)


def test_the_tenant_column_is_the_one_that_leads_furthest(draft):
    drafted, _ = draft("""
        CREATE TABLE shops (id uuid PRIMARY KEY);
        CREATE TABLE customers (id int PRIMARY KEY, shop_id uuid NOT NULL REFERENCES shops);
        CREATE TABLE a (customer_id int NOT NULL REFERENCES customers, user_id int);
        CREATE TABLE b (customer_id int NOT NULL REFERENCES customers, user_id int);
        CREATE TABLE logos (owner uuid NOT NULL REFERENCES shops)""")
    assert drafted["tenant_column"] == "shop_id"
    assert drafted["tables"] == {"shops": {"tenant_column": "id"},
                                 "logos": {"tenant_column": "owner"},
                                 "a": {"through": "customer_id"}, "b": {"through": "customer_id"}}


def test_doubtful_keys_stay_comments(draft):
    drafted, suggested = draft("""
        CREATE TABLE users (org_id int, id int UNIQUE, PRIMARY KEY (org_id, id));
        CREATE TABLE tags (id int PRIMARY KEY, org_id int);
        CREATE TABLE messages (sender int NOT NULL REFERENCES users (id),
                               recipient int NOT NULL REFERENCES users (id));
        CREATE TABLE pages (editor int REFERENCES users (id));
        CREATE TABLE links (t int NOT NULL REFERENCES tags,
                            u int NOT NULL REFERENCES users (id) ON DELETE CASCADE);
        CREATE TABLE pairs (a int NOT NULL, b int NOT NULL, FOREIGN KEY (a) REFERENCES pairs (a),
                            UNIQUE (a), CONSTRAINT owner FOREIGN KEY (a, b) REFERENCES users);
        CREATE TABLE odd (org_id numeric)""")
    assert drafted["tables"] == {"links": {"through": "u"}, "pairs": {"through": "owner"}}
    assert set(suggested["tables"]) == {"links", "pairs", "messages", "pages", "odd"}


def test_any_name_stays_a_name(draft):
    names = ["null", "a: b # c", "x\nschemas: [secret]", 'q"\\', "naïve\u2028\x1b", "*", "<<", "12"]
    quoted = ['"' + name.replace('"', '""') + '"' for name in names]
    tables = "".join(f'CREATE TABLE {name} ({name} int NOT NULL REFERENCES "p\n");'
                     f"CREATE TABLE other.{name} ();" for name in quoted)
    drafted, suggested = draft(
        f'CREATE SCHEMA other; CREATE TABLE "p\n" (id int PRIMARY KEY, "Te nant" text); {tables}',
        "--tenant-column", "Te nant", "--schema", "public", "--schema", "other")
    assert drafted["tables"] == {f"public.{name}": {"through": name} for name in names}
    assert len(suggested["tables"]) == 2 * len(names)


def test_another_schema_and_its_extensions(draft):
    drafted, suggested = draft("""
        CREATE EXTENSION citext; CREATE EXTENSION pgcrypto; CREATE TABLE migrations (version int);
        CREATE SCHEMA app; CREATE TABLE app.a (account_id int); CREATE TABLE app.accounts (id int);
        CREATE FUNCTION app.f() RETURNS int RETURN 1""")
    assert (drafted["schemas"], drafted["extensions"]) == (["app"], ["citext"])
    assert suggested["tables"] == {"accounts": {"tenant_column": "id"}}
    assert suggested["functions"] == ["f"]


def test_without_a_tenant_column_everything_is_out_of_reach(draft):
    drafted, _ = draft("CREATE TABLE a (id int, user_id int)")
    assert "tenant_column" not in drafted and not drafted["tables"]


def test_the_password_is_left_out(rowfence, shop, postgres):
    done = rowfence.run("init", shop.url("app_scram", postgres.password), status=0)
    assert postgres.password not in done.stdout + done.stderr and "PGPASSWORD" in done.stderr
    rowfence.config.write_text(done.stdout)
    rowfence.run("rewrite", "--tenant", 7, "TABLE orders", env={"PGPASSWORD": postgres.password},
                 status=0)


def test_failures_name_their_cause_and_print_no_draft(rowfence, shop, make_database):
    for arguments, words in [
        ([shop.url("app_scram", "hunter2")], "password authentication failed"),
        ([shop.url("app_scram")], "PGPASSWORD"),
        (["postgresql://app:hunter2%zz@127.0.0.1/db"], "cannot read"),
        ([f"postgresql://app@127.0.0.1:{rowfence.port}/db"], "Connection refused"),
        ([shop.url(), "--schema", "nope"], 'no schema "nope"'),
        ([shop.url(), "--tenant-column", "Tenant_ID"], "case-sensitive"),
        ([make_database().url()], "no tables"),
    ]:
        done = rowfence.run("init", *arguments, status=2)
        assert words in done.stderr and "hunter2" not in done.stderr and not done.stdout
