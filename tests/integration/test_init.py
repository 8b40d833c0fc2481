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


def rules(drafted):
    """Without the entries that only list a table."""
    return {table: rule for table, rule in (drafted["tables"] or {}).items() if rule}


def test_the_shop(rowfence, shop, private):
    text = rowfence.run("init", shop.url(), status=0).stdout
    drafted = yaml.safe_load(text)
    assert (drafted["schemas"], drafted["tenant_column"]) == (["public"], "tenant_id")
    assert drafted["only_listed"] and drafted["tables"]["orders"] == {}
    assert rules(drafted) == {"tenants": {"tenant_column": "id"},
                              "order_items": {"through": "order_id"},
                              "item_notes": {"through": "item_id"}}
    assert rules(yaml.safe_load(uncommented(text))) == rules(drafted) | {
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
    assert rules(drafted) == {"shops": {"tenant_column": "id"}, "logos": {"tenant_column": "owner"},
                              "a": {"through": "customer_id"}, "b": {"through": "customer_id"}}


def test_a_schema_in_the_style_of_rails(draft):
    drafted, suggested = draft("""
        CREATE TABLE accounts (id bigint PRIMARY KEY, email text, hmac_key text);
        CREATE TABLE users (id bigint PRIMARY KEY, email text, encrypted_password text,
                            reset_password_token text, reset_password_sent_at timestamp);
        CREATE TABLE account_users (account_id bigint NOT NULL, user_id bigint NOT NULL,
                                    inviter_id bigint REFERENCES users);
        CREATE TABLE inboxes (id int PRIMARY KEY, account_id bigint NOT NULL, token_count int);
        CREATE TABLE inbox_rules (inbox_id bigint NOT NULL);
        CREATE TABLE integrations (account_id bigint NOT NULL, settings jsonb, public_key text);
        CREATE TABLE roles (account_id bigint, is_system bool);
        CREATE TABLE macros (account_id bigint, body text);
        CREATE TABLE access_tokens (account_id bigint NOT NULL, token text);
        CREATE TABLE attachments (inbox_id bigint, inbox_type text);
        CREATE VIEW inbox_list AS SELECT id FROM inboxes;
        CREATE VIEW logins AS SELECT encrypted_password AS p FROM users""")
    assert drafted["tables"] == {
        "accounts": {"tenant_column": "id", "hide": ["hmac_key"]},
        "users": {"referenced_by": ["account_users.user_id"],
                  "hide": ["encrypted_password", "reset_password_token"]},
        "account_users": {}, "inboxes": {}, "macros": {}, "inbox_list": {},
        "inbox_rules": {"through": "inbox_id", "references": "inboxes.id"},
        "integrations": {"hide": ["settings"]},
        "roles": {"shared_when": "account_id IS NULL AND is_system"}}
    assert suggested["tables"]["access_tokens"] == {"hide": ["token"], "write": False}
    assert suggested["tables"]["attachments"] == {"deny": True}


def test_a_schema_in_the_style_of_prisma(draft):
    drafted, _ = draft("""
        CREATE TABLE "Settings" (id text PRIMARY KEY, "senderId" text);
        CREATE TABLE "Organisation" (id text PRIMARY KEY,
                                     "settingsId" text NOT NULL UNIQUE REFERENCES "Settings");
        CREATE TABLE "Sender" (id text PRIMARY KEY, "organisationId" text NOT NULL
                               REFERENCES "Organisation", "smtpPassword" text);
        ALTER TABLE "Settings" ADD FOREIGN KEY ("senderId") REFERENCES "Sender";
        CREATE TABLE "User" (id text PRIMARY KEY, email text, "twoFactorSecret" text);
        CREATE TABLE "Member" ("organisationId" text NOT NULL, "userId" text REFERENCES "User");
        CREATE TABLE "Session" ("userId" text NOT NULL REFERENCES "User", expires timestamp);
        CREATE TABLE "ShareLink" ("orgId" text NOT NULL, slug text)""")
    assert drafted["tables"] == {
        "Organisation": {"tenant_column": "id"}, "Member": {},
        "Settings": {"referenced_by": ["Organisation.settingsId"]},
        "Sender": {"hide": ["smtpPassword"]},
        "User": {"referenced_by": ["Member.userId"], "hide": ["twoFactorSecret"]},
        "ShareLink": {"tenant_column": "orgId", "hide": ["slug"]}}


def test_a_schema_in_the_style_of_django(draft):
    drafted, _ = draft("""
        CREATE TABLE auth_user (id int PRIMARY KEY, username text, password text);
        CREATE TABLE django_session (session_key text PRIMARY KEY, session_data text);
        CREATE TABLE shop_workspace (id int PRIMARY KEY);
        CREATE TABLE shop_workspace_members (workspace_id int NOT NULL, user_id int NOT NULL
                                             REFERENCES auth_user DEFERRABLE INITIALLY DEFERRED);
        CREATE TABLE shop_order (id int PRIMARY KEY, workspace_id int NOT NULL,
                                 created_by_id int REFERENCES auth_user);
        CREATE TABLE shop_item (order_id int NOT NULL)""")
    assert drafted["tables"] == {
        "shop_workspace": {"tenant_column": "id"}, "shop_workspace_members": {}, "shop_order": {},
        "shop_item": {"through": "order_id", "references": "shop_order.id"},
        "auth_user": {"referenced_by": ["shop_workspace_members.user_id"], "hide": ["password"]}}


def test_people_are_never_shared(draft):
    _, suggested = draft("""
        CREATE TABLE countries (id int PRIMARY KEY, name text);
        CREATE TABLE authors (id int PRIMARY KEY, email text);
        CREATE TABLE staff (id int PRIMARY KEY);
        CREATE TABLE contacts (tenant_id int, is_system bool);
        CREATE TABLE posts (tenant_id int NOT NULL, a int REFERENCES authors,
                            s int REFERENCES staff, c int REFERENCES countries)""")
    assert rules(suggested) == {"countries": {"shared": True},
                                "authors": {"referenced_by": ["posts.a"]},
                                "staff": {"referenced_by": ["posts.s"]}}


def test_a_guess_that_would_not_load_becomes_a_comment(draft):
    drafted, _ = draft("""
        CREATE TABLE projects (id int, tenant_id int NOT NULL, UNIQUE (id) DEFERRABLE);
        CREATE TABLE tasks (id int PRIMARY KEY, project_id int NOT NULL);
        CREATE TABLE notes (task_id int NOT NULL REFERENCES tasks)""")
    assert drafted["tables"] == {"projects": {}}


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
    assert rules(drafted) == {"links": {"through": "u"}, "pairs": {"through": "owner"}}
    assert set(rules(suggested)) == {"links", "pairs", "messages", "pages", "odd"}


def test_any_name_stays_a_name(draft):
    names = ["null", "a: b # c", "x\nschemas: [other]", 'q"\\', "naïve\u2028\x1b", "*", "<<", "12"]
    quoted = ['"' + name.replace('"', '""') + '"' for name in names]
    tables = "".join(f'CREATE TABLE {name} ({name} int NOT NULL REFERENCES "p\n");'
                     f"CREATE TABLE other.{name} ();" for name in quoted)
    drafted, suggested = draft(
        f'CREATE SCHEMA other; CREATE TABLE "p\n" (id int PRIMARY KEY, "Te nant" text); {tables}',
        "--tenant-column", "Te nant", "--schema", "public", "--schema", "other")
    assert rules(drafted) == {f"public.{name}": {"through": name} for name in names}
    assert len(rules(suggested)) == 2 * len(names)


def test_another_schema_and_its_extensions(draft):
    drafted, suggested = draft("""
        CREATE EXTENSION citext; CREATE EXTENSION pgcrypto; CREATE TABLE migrations (version int);
        CREATE SCHEMA app; CREATE TABLE app.a (account_id int); CREATE TABLE app.accounts (id int);
        CREATE FUNCTION app.f() RETURNS int RETURN 1""")
    assert (drafted["schemas"], drafted["extensions"]) == (["app"], ["citext"])
    assert rules(suggested) == {"accounts": {"tenant_column": "id"}}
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
