"""What the server does around a write: triggers, rules, keys' actions, indexes and row security."""
import pytest
from psycopg import errors

LOOSE = "CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
SHOP = """
    CREATE TABLE products (id int PRIMARY KEY, org int, stock int DEFAULT 5, UNIQUE (org, id));
    INSERT INTO products VALUES (1, 7), (2, 9);
"""


@pytest.fixture
def serve(make_database, make_rowfence, cleanup):
    """Gives the database and a writing connection of tenant 7."""
    def serve(sql, tables="", superuser_sql="SELECT", **settings):
        database = make_database(sql)
        database.execute(superuser_sql, user="postgres")
        policy = f"tenant_column: org\ntables: {{{tables}}}\n"
        proxy = make_rowfence(database.url(), policy, **settings).start()
        return database, cleanup.enter_context(proxy.connect(7, write=True))
    return serve


@pytest.fixture
def misfit(make_database, make_rowfence):
    """Gives what `serve` says when it does not start."""
    def misfit(sql, tables=""):
        policy = f"tenant_column: org\ntables: {{{tables}}}\n"
        return make_rowfence(make_database(sql).url(), policy).run("serve", status=2).stderr
    return misfit


def fails(connection, error, *statements):
    for sql in statements:
        with pytest.raises(error):
            connection.execute(sql)


def rows(connection, sql):
    return connection.execute(sql).fetchall()


TAKE = """
    CREATE FUNCTION take() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF coalesce(NEW.product, OLD.product) = 2 THEN RAISE 'the trigger saw it'; END IF;
        RETURN coalesce(NEW, OLD);
    END $$;
    CREATE TABLE lines (org int, product int, n int, UNIQUE (org, product, n),
                        FOREIGN KEY (org, product) REFERENCES products (org, id) INITIALLY DEFERRED)
        PARTITION BY RANGE (n);
    CREATE TABLE some_lines PARTITION OF lines DEFAULT;
    CREATE TABLE marks (org int, product int, n int,
                        FOREIGN KEY (org, product, n) REFERENCES lines (org, product, n)
                            ON UPDATE CASCADE);
    INSERT INTO lines VALUES (7, 1, 1);
    INSERT INTO marks VALUES (7, 1, 1);
"""


@pytest.mark.parametrize("when", ["BEFORE INSERT ON lines", "AFTER UPDATE ON some_lines",
                                  "AFTER DELETE ON lines", "AFTER UPDATE ON marks"])
def test_a_key_with_the_tenant_is_checked_before_a_trigger_sees_it(serve, when):
    _, own = serve(f"{SHOP}{TAKE} CREATE TRIGGER t {when} FOR EACH ROW EXECUTE FUNCTION take()")
    fails(own, errors.ForeignKeyViolation,
          "INSERT INTO lines (product) VALUES (2); DELETE FROM lines WHERE product = 2",
          "INSERT INTO some_lines SELECT 7, 2; DELETE FROM lines WHERE product = 2",
          "UPDATE lines SET product = 2; SELECT 1 / 0")
    assert own.execute("INSERT INTO lines VALUES (7, 1, 2), (7, NULL, 3)").rowcount == 2
    assert own.execute("UPDATE lines SET org = 7, product = product").rowcount == 3


@pytest.mark.parametrize("trigger, tables", [
    ("", ""),
    ("CREATE TRIGGER t AFTER INSERT ON lines FOR EACH ROW EXECUTE FUNCTION take()",
     "lines: {accept: [lines_org_product_fkey]}")], ids=["no trigger", "accepted"])
def test_such_a_key_can_otherwise_be_deferred(serve, trigger, tables):
    _, own = serve(SHOP + TAKE + trigger, tables)
    own.execute("INSERT INTO lines VALUES (7, 3, 1); INSERT INTO products VALUES (3)")
    assert rows(own, "SELECT product FROM lines ORDER BY 1") == [(1,), (3,)]


RULES = SHOP + """
    CREATE TABLE notes (product int REFERENCES products ON DELETE CASCADE, body text);
    CREATE TABLE log (what text);
    CREATE RULE added AS ON INSERT TO products DO ALSO INSERT INTO log VALUES ('added');
    CREATE RULE gone AS ON DELETE TO notes DO ALSO INSERT INTO log VALUES ('gone');
    CREATE RULE off AS ON UPDATE TO products DO INSTEAD NOTHING;
    ALTER TABLE products DISABLE RULE off;
    INSERT INTO notes VALUES (1, 'own');
"""


def test_a_rule_stops_the_writes_that_would_run_it(serve):
    database, own = serve(RULES, "notes: {through: product}")
    fails(own, errors.InsufficientPrivilege, "INSERT INTO products VALUES (3)", "DELETE FROM notes",
          "DELETE FROM products", "COPY products FROM STDIN")
    assert own.execute("UPDATE products SET stock = 1").rowcount == 1
    assert own.execute("INSERT INTO notes VALUES (1, 'more')").rowcount == 1
    assert database.execute("TABLE log") == []


def test_an_accepted_rule_runs(serve):
    database, own = serve(RULES, "notes: {through: product, accept: gone},"
                                 "products: {accept: added}")
    own.execute("INSERT INTO products VALUES (3); DELETE FROM notes")
    assert database.execute("TABLE log") == [("added",), ("gone",)]
    assert rows(own, "SELECT id FROM products ORDER BY 1") == [(1,), (3,)]


REMEMBER = """
    CREATE FUNCTION mark() RETURNS int LANGUAGE sql
        AS $$SELECT set_config('app.n', '1', false)::int$$;
    CREATE FUNCTION marker() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM mark(); RETURN NULL; END';
    CREATE VIEW state AS SELECT coalesce(current_setting('app.n', true), '') AS n;
    CREATE DOMAIN marked AS int CHECK (mark() = 1);
    CREATE TABLE by_default (org int, n int DEFAULT mark());
    CREATE TABLE by_check (org int CHECK (mark() = 1));
    CREATE TABLE by_domain (org int, n marked);
    CREATE TABLE by_rule (org int);
    CREATE RULE r AS ON INSERT TO by_rule DO ALSO SELECT mark();
    CREATE TABLE hidden (product int REFERENCES products ON DELETE CASCADE);
    INSERT INTO hidden VALUES (1);
    CREATE TRIGGER t AFTER DELETE ON hidden EXECUTE FUNCTION marker();
"""


def test_no_code_that_a_write_runs_leaves_state_for_the_next_tenant(make_database, make_rowfence):
    policy = "tenant_column: org\ntables: {state: {shared: true}, by_rule: {accept: r}}\n"
    proxy = make_rowfence(make_database(SHOP + REMEMBER).url(), policy,
                          pool={"size": 1, "per_tenant": 1}).start()
    inserts = [f"INSERT INTO by_{way} DEFAULT VALUES"
               for way in ("default", "check", "domain", "rule")]
    with proxy.connect(7, write=True) as own, proxy.connect(9) as other:
        for sql in [*inserts, "DELETE FROM products"]:
            with own.transaction():
                own.execute(sql)
                assert rows(own, "TABLE state") == [("1",)]
            assert rows(other, "TABLE state") == [("",)], sql


ORPHANS = SHOP + "CREATE TABLE notes (product int); INSERT INTO notes VALUES (3);"
NOT_VALID = "ALTER TABLE {} ADD CONSTRAINT k FOREIGN KEY (product) REFERENCES products {} NOT VALID"


def test_a_key_that_is_not_valid_owns_no_rows(misfit, serve):
    through = "notes: {through: product}"
    assert "NOT VALID" in misfit(ORPHANS + NOT_VALID.format("notes", ""), through)
    assert "NOT VALID" in misfit(SHOP + """
        CREATE TABLE notes (product int REFERENCES products);
        CREATE TABLE heir () INHERITS (notes);""" + NOT_VALID.format("heir", ""), through)
    _, own = serve(ORPHANS + NOT_VALID.format("notes", ""), "notes: {through: product, accept: k}")
    assert rows(own, "TABLE notes") == []


@pytest.mark.parametrize("child, sql", [
    ("CREATE TABLE c (org int, product int); INSERT INTO c VALUES (9, 1);"
     + NOT_VALID.format("c", "ON DELETE CASCADE"), "DELETE FROM products"),
    ("CREATE TABLE c (org int, product int DEFAULT 2 CONSTRAINT k REFERENCES products"
     " ON UPDATE SET DEFAULT)", "UPDATE products SET id = 3"),
    ("CREATE TABLE c (org int DEFAULT 9, product int DEFAULT 2, CONSTRAINT k FOREIGN KEY"
     " (org, product) REFERENCES products (org, id) ON DELETE SET DEFAULT)",
     "MERGE INTO products USING (SELECT) s ON true WHEN MATCHED THEN DELETE"),
    ("CREATE TABLE c (org int CONSTRAINT k REFERENCES products ON UPDATE CASCADE)",
     "UPDATE products SET id = 9"),
    ("CREATE TABLE via (id int PRIMARY KEY REFERENCES products ON DELETE CASCADE);"
     "CREATE TABLE c (org int, via int CONSTRAINT k REFERENCES via ON DELETE SET NULL)",
     "DELETE FROM products"),
], ids=["not valid", "default parent", "default tenant", "copied tenant", "by an unowned table"])
def test_an_action_that_could_reach_another_tenant_needs_accepting(serve, child, sql):
    _, own = serve(SHOP + child)
    fails(own, errors.InsufficientPrivilege, sql)
    assert own.execute("UPDATE products SET stock = 0").rowcount == 1
    _, own = serve(SHOP + child, "c: {accept: k}")
    assert own.execute(sql).rowcount == 1


USERS = """
    CREATE TABLE orgs (id int PRIMARY KEY);
    CREATE TABLE users (id int PRIMARY KEY, realm text, UNIQUE (realm, id));
    CREATE TABLE docs (org int REFERENCES orgs, author int CONSTRAINT k REFERENCES users,
                       editor int DEFAULT 1 REFERENCES users, realm text, reader int,
                       FOREIGN KEY (realm, reader) REFERENCES users (realm, id));
    INSERT INTO orgs VALUES (7);
    INSERT INTO users VALUES (1, 'a'), (2, 'a');
    INSERT INTO docs VALUES (7, 1, 1, 'a', 1);
"""


def test_a_key_into_a_hidden_table_is_null_or_unchanged(serve):
    database, own = serve(USERS)
    fails(own, errors.ForeignKeyViolation, "INSERT INTO docs (author) VALUES (1)",
          "INSERT INTO docs (author) SELECT 2", "UPDATE docs SET author = 2",
          "UPDATE docs SET reader = 2", "UPDATE docs SET (editor) = (SELECT 2)")
    own.execute("UPDATE docs SET author = 1, editor = editor, realm = 'a', reader = 1;"
                "INSERT INTO docs (author, editor) VALUES (NULL, DEFAULT), (NULL, NULL)")
    assert database.execute("SELECT author, editor FROM docs ORDER BY 1, 2") == [
        (1, 1), (None, 1), (None, None)]
    _, own = serve(USERS, "docs: {accept: k}")
    assert own.execute("UPDATE docs SET author = 2").rowcount == 1


def test_a_query_takes_the_defaults_of_a_composite_key_into_a_hidden_table(serve):
    _, connection = serve("""
        CREATE TABLE plans (id int, version int, PRIMARY KEY (id, version));
        INSERT INTO plans VALUES (1, 2);
        CREATE TABLE accounts (org int, n int, plan int DEFAULT 1, version int DEFAULT 2,
                               FOREIGN KEY (plan, version) REFERENCES plans)""")
    connection.execute("INSERT INTO accounts (n) SELECT 5")
    with connection.cursor().copy("COPY accounts (n) FROM STDIN") as copy:
        copy.write_row([6])
    assert rows(connection, "TABLE accounts ORDER BY n") == [(7, 5, 1, 2), (7, 6, 1, 2)]
    fails(connection, errors.ForeignKeyViolation, "INSERT INTO accounts (plan) SELECT 1")


@pytest.mark.parametrize("column", ["text COLLATE ci", "name_of_org"])
def test_a_collation_cannot_merge_tenants(misfit, column):
    assert "notes: the collation" in misfit(
        f"{LOOSE} CREATE DOMAIN name_of_org AS text COLLATE ci; CREATE TABLE notes (org {column})")


def test_tenants_partitions_are_reached_only_through_their_parent(serve):
    _, own = serve("""
        CREATE TABLE events (org int, day int) PARTITION BY RANGE (day);
        CREATE TABLE recent PARTITION OF events DEFAULT PARTITION BY LIST (org);
        CREATE TABLE named PARTITION OF recent FOR VALUES IN (7);
        CREATE TABLE canary PARTITION OF recent FOR VALUES IN (9) PARTITION BY HASH (day);
        CREATE TABLE canary_0 PARTITION OF canary FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE notes (org int CHECK (org > 0));
        CREATE TABLE long_notes () INHERITS (notes);
        CREATE TABLE canary_notes (CHECK (org = 9)) INHERITS (notes);
        INSERT INTO events VALUES (9, 1)""", "named: {tenant_column: org}")
    assert rows(own, "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1") == [
        ("events",), ("long_notes",), ("named",), ("notes",), ("recent",)]
    fails(own, errors.UndefinedTable, "TABLE canary", "TABLE canary_0", "TABLE canary_notes")
    own.execute("INSERT INTO events (day) VALUES (2)")
    assert rows(own, "TABLE events") == rows(own, "TABLE named") == [(7, 2)]


def test_a_key_compares_as_its_constraint_does_whatever_the_search_path(serve):
    _, own = serve("""
        CREATE EXTENSION citext;
        CREATE TABLE tags (org int, name citext PRIMARY KEY);
        CREATE TABLE uses (tag citext REFERENCES tags);
        INSERT INTO tags VALUES (7, 'red'); INSERT INTO uses VALUES ('RED')""",
                   "uses: {through: tag}", extensions=["citext"])
    own.execute("SET search_path = ''")
    own.execute("INSERT INTO public.uses VALUES ('Red')")
    assert rows(own, "SELECT count(*) FROM public.uses") == [(2,)]


def test_a_period_must_be_covered_by_the_tenants_own_rows(serve, postgres):
    if postgres.version < 18:
        pytest.skip("needs PostgreSQL 18")
    _, own = serve("""
        CREATE EXTENSION btree_gist;
        CREATE TABLE rooms (org int, id int, open int4range,
                            PRIMARY KEY (id, open WITHOUT OVERLAPS));
        CREATE TABLE stays (org int, room int, during int4range,
                            FOREIGN KEY (room, PERIOD during) REFERENCES rooms);
        INSERT INTO rooms VALUES (7, 1, '[0,5)'), (7, 1, '[5,10)'), (9, 1, '[10,20)')""")
    own.execute("INSERT INTO stays (room, during) VALUES (1, '[1,2)'), (1, '[3,8)'), (1, NULL);"
                "UPDATE stays SET during = '[4,10)' WHERE during = '[1,2)';"
                "WITH r AS (INSERT INTO rooms VALUES (7, 1, '[-5,0)'))"
                " INSERT INTO stays VALUES (7, 1, '[-2,2)')")
    fails(own, errors.ForeignKeyViolation, "INSERT INTO stays VALUES (7, 1, '[8,12)')",
          "INSERT INTO stays SELECT 7, 1, '[10,20)'", "UPDATE stays SET during = '[11,12)'")
    assert rows(own, "SELECT count(*) FROM stays") == [(4,)]


def test_a_view_is_not_read_with_other_rights_than_its_owners(serve):
    _, own = serve("CREATE TABLE notes (org int, draft bool); INSERT INTO notes VALUES (7, true)",
                   "accepted: {accept: notes}", """
        ALTER TABLE notes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY published ON notes USING (NOT draft);
        CREATE VIEW theirs AS TABLE notes;
        CREATE VIEW accepted AS TABLE notes;
        CREATE VIEW invoked WITH (security_invoker) AS TABLE notes;
        CREATE VIEW ours AS TABLE notes;
        ALTER VIEW ours OWNER TO app""")
    fails(own, errors.UndefinedTable, "TABLE theirs")
    assert rows(own, "TABLE ours UNION TABLE invoked UNION TABLE accepted") == []


def test_a_gist_index_does_not_fail_on_other_tenants_numbers(serve):
    _, own = serve("""
        CREATE TABLE bands (org int, pay numrange, low numeric, high numeric);
        CREATE INDEX ON bands USING gist (pay);
        CREATE INDEX ON bands USING gist (numrange(low, high));
        INSERT INTO bands SELECT 9, numrange(g, g + 1), g, g + 1 FROM generate_series(1, 2000) g""")
    own.execute("INSERT INTO bands VALUES (7, '[1,1e200)', 1, 2), (7, NULL, NULL, NULL)")
    own.execute("UPDATE bands SET pay = %s, high = high + 1", ["[2,3)"])
    for sql in ["INSERT INTO bands (pay) VALUES ('[1,1e400)')", "UPDATE bands SET high = 1e400",
                "INSERT INTO bands (pay) SELECT numrange(1 - 1e-400, 2)",
                "UPDATE bands SET (low, high) = (SELECT -1e400, 1)"]:
        with pytest.raises(errors.DataError, match="too long for the index"):
            own.execute(sql)
    assert rows(own, "SELECT pay::text, high FROM bands ORDER BY 2") == [("[2,3)", 3),
                                                                         ("[2,3)", None)]


def test_views_and_do_nothing_work_under_hardens_policies(make_database, make_rowfence):
    database = make_database(SHOP + """
        CREATE VIEW ids AS SELECT id FROM products;
        CREATE TABLE events (org int, n int) PARTITION BY RANGE (org);
        CREATE TABLE some_events PARTITION OF events (UNIQUE (n)) FOR VALUES FROM (0) TO (10);
        INSERT INTO events VALUES (7, 1), (9, 2)""")
    proxy = make_rowfence(database.url(), "tenant_column: org\n")
    role = f"fence_{database.name}"
    database.execute(proxy.run("harden", "--rls", "--role", role, status=0).stdout, user="postgres")
    proxy.configure(upstream=database.url(role))
    with proxy.start().connect(7, write=True) as own:
        assert rows(own, "TABLE ids") == [(1,)]
        for table in ("products (id)", "events (n)"):
            insert = f"INSERT INTO {table} VALUES (1), (%s) ON CONFLICT DO NOTHING"
            assert own.execute(insert, [3]).rowcount == 1
            with pytest.raises((errors.InsufficientPrivilege, errors.UniqueViolation)):
                own.execute(insert, [2])
        fails(own, errors.InsufficientPrivilege,
              "EXPLAIN INSERT INTO events (n) VALUES (1) ON CONFLICT DO NOTHING")
