"""Sweeps over every system relation, function and cast. Each hidden name holds `canary`."""
import re
import subprocess

import pytest

from support import Rowfence
from support.cases import CASES
from support.client import Client
from support.dataset import Dataset

TIED = Dataset(CASES / "discovery")
SYSTEM_RELATIONS = """
    SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'v')
    AND relnamespace IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)"""
# Each built-in that takes an object, as a call with `g` for the object and a sample for the rest.
CALLS = """
    SELECT DISTINCT format('%s.%I(%s)', pronamespace::regnamespace, proname, (
        SELECT string_agg(CASE
            WHEN type::regtype::text ~ '^(oid|regclass|regtype)$' THEN 'g::oid'
            WHEN type = 'oidvector'::regtype THEN 'g::text::oidvector'
            WHEN type = 'name'::regtype AND proname ~ 'description' THEN '''pg_class''::name'
            WHEN type = 'name'::regtype THEN 'current_user'
            WHEN type = 'text'::regtype THEN quote_literal(CASE
                WHEN proname ~ 'table|column' THEN 'SELECT' WHEN proname ~ 'function' THEN 'EXECUTE'
                WHEN proname ~ 'database' THEN 'CONNECT' ELSE 'USAGE' END)
            WHEN type = '"char"'::regtype THEN '''r'''
            ELSE format('%L::%s', 1, type::regtype) END, ', ' ORDER BY place)
        FROM unnest(proargtypes) WITH ORDINALITY u (type, place)))
    FROM pg_proc WHERE oid < 16384 AND prokind = 'f'
    AND proargtypes::oid[] && '{oid,regclass,regtype,oidvector}'::regtype[]::oid[]
    AND NOT proargtypes::oid[] && '{internal,cstring,pg_node_tree}'::regtype[]::oid[]"""
DROP_HIDDEN = """
    DROP TABLE tied, logs, by_tenant, canary_table, named, orgs, canary_child CASCADE;
    DROP DOMAIN org;
    DROP SCHEMA canary_schema CASCADE;
    DROP FUNCTION canary_function, canary_trigger, tied_count CASCADE;
    DROP AGGREGATE canary_sum(int);
    DROP MATERIALIZED VIEW canary_summary;
    DROP SEQUENCE canary_sequence;
    DROP FOREIGN DATA WRAPPER canary_wrapper CASCADE;
    DROP EXTENSION hstore"""


@pytest.fixture(scope="module")
def database(postgres):
    database = TIED.shared(postgres)
    yield database
    database.drop()


@pytest.fixture(scope="module")
def client(database):
    with Rowfence(database.url(), TIED.policy) as proxy, Client(proxy.start().token()) as client:
        yield client


def canaries(reply):
    return re.findall(r"(?:canary|CANARY).{0,40}", repr(reply))[:3]


def test_every_relation_keeps_its_columns_and_shows_nothing_hidden(database, client):
    shown = set()
    with Client(database.url("postgres")) as direct:
        for name, in database.execute(SYSTEM_RELATIONS):
            reply = client.send(f"SELECT * FROM {name}")
            assert reply.sqlstate in ("", "42501"), (name, reply.message)
            assert not canaries(reply), name
            if not reply.sqlstate:
                shown.add(name)
                assert reply.columns == direct.send(f"SELECT * FROM {name} LIMIT 0").columns, name
    assert len(shown) > 120
    for name in (name for name in shown if name.startswith("pg_stat")):
        filled = client.must(f"SELECT key FROM {name} s, jsonb_each_text(to_jsonb(s))"
                             " WHERE value IS NOT NULL")
        assert {key for key, in filled} <= {"relid", "indexrelid", "schemaname", "relname",
                                            "indexrelname"}, name


def test_no_relation_lacks_rows_that_a_database_without_hidden_objects_has(database, client):
    copy = TIED.shared(database.server)
    copy.execute(DROP_HIDDEN, user="postgres")
    # Roles, databases and settings cannot be dropped. TOAST and internal triggers are left out.
    differing = re.compile("role|auth|user$|group|database|shde|privs|depend|setting|available|"
                           "timezone|parameter_acl|_all_|pg_(trigger|class|attribute|index)$")
    with Client(copy.url()) as direct:
        for name, in database.execute(SYSTEM_RELATIONS):
            count = f"SELECT count(*) FROM {name}"
            if not differing.search(name) and (got := client.send(count).rows):
                assert int(got[0][0]) >= sum(int(n) for n, in direct.send(count).rows), name
    copy.drop()


def test_every_function_of_every_oid_shows_nothing_hidden(database, client):
    highest = database.value("SELECT max(objid)::int FROM pg_depend") + 20
    first = database.value("SELECT min(oid)::int FROM pg_namespace WHERE oid >= 16384")
    role = database.value("SELECT 'canary_role'::regrole::int")
    oids = (f"(SELECT generate_series({first}, {highest}) UNION ALL SELECT {role} UNION ALL"
            " SELECT generate_series(1, 30)) s (g)")
    answered, telling = 0, 0
    with Client(database.url()) as direct:
        for call, in database.execute(CALLS):
            reply = client.send(f"SELECT {call} FROM {oids}")
            assert not canaries(reply), call
            if not reply.sqlstate:
                answered += 1
                telling += bool(canaries(direct.send(f"SELECT {call} FROM {oids}")))
    assert answered > 80 and telling > 15


def test_every_cast_of_every_oid_shows_nothing_hidden(database, client):
    highest = database.value("SELECT max(objid)::int FROM pg_depend") + 20
    for name, in database.execute("SELECT typname FROM pg_type WHERE typname ~ '^reg'"):
        reply = client.send(f"SELECT string_agg(g::{name}::text, ' ')"
                            f" FROM generate_series(1, {highest}) g")
        assert not reply.sqlstate and not canaries(reply), name


NAMINGS = [
    *(f"{{}}::{name}" for name in ("regclass", "regtype", "regproc", "regprocedure", "regrole",
                                   "regnamespace", "regcollation", "regconfig")),
    *(f"to_{name}({{}})" for name in ("regclass", "regtype", "regproc", "regprocedure", "regrole",
                                      "regnamespace", "regcollation")),
    "COALESCE({}, NULL::regclass)", "pg_typeof(1) IN ({}, 'text')",
    "ARRAY[{}]::regclass[]", "pg_get_viewdef({})", "pg_get_serial_sequence({}, 'canary_id')",
    "has_table_privilege({}, 'SELECT')", "has_table_privilege({}, 'notes', 'SELECT')",
    "has_schema_privilege({}, 'USAGE')", "has_type_privilege({}, 'USAGE')",
    "has_function_privilege({}, 'EXECUTE')", "pg_has_role({}, 'USAGE')", "pg_partition_root({})",
    "{}::regdictionary", "to_tsvector({}, 'a')", "websearch_to_tsquery({}, 'a')",
    "ts_headline({}, 'a', 'a'::tsquery)", "jsonb_to_tsvector({}, '1'::jsonb, '\"all\"')",
    "ts_lexize({}, 'a')", "COALESCE({}, 'simple'::regconfig)",
]
HIDDEN_NAMES = [
    "canary_table", "public.canary_index", "canary_view", "canary_view[]", "canary_table(3)",
    "canary_table(/*(*/3)", "canary_sequence", "canary_schema", "canary_schema.tied",
    '"canary_schema" . nothing', "canary_schema.canary_enum", "canary_schema.canary_search",
    "canary_function", "canary_function(int)", "doubled(canary_table)", "canary_role",
]


def answer(client, sql):
    reply = client.send(sql)
    # libpq adds a cut of the statement to the server's message.
    reply.message = re.sub("LINE 1: .*", "", reply.message)
    return repr(reply).replace("canary", "absent")


@pytest.mark.parametrize("form", ["'{}'", "lower('{}')"], ids=["literal", "computed"])
def test_a_hidden_name_is_answered_as_a_missing_one(database, make_rowfence, form):
    # A role that may not enter the hidden schema gets errors that its owner does not.
    role = f"{database.name}_{len(form)}"
    database.execute(f"CREATE ROLE {role} LOGIN", user="postgres")
    with Client(make_rowfence(database.url(role), TIED.policy).start().token()) as client:
        for naming in NAMINGS:
            for name in HIDDEN_NAMES:
                sql = "SELECT " + naming.replace("{}", form.format(name))
                assert answer(client, sql) == answer(client, sql.replace("canary", "absent")), sql


def test_the_type_of_a_view_that_cannot_be_used_does_not_exist(client):
    for name in ("canary_view", "canary_schema.canary_enum"):
        assert client.send(f"SELECT NULL::{name}").sqlstate == "42704"


def test_psql_describes_a_table_whose_parts_name_other_tenants(database, make_rowfence):
    url = make_rowfence(database.url(), TIED.policy).start().token()
    commands = [rf"\d+ {name}" for name in ("by_tenant", "by_tenant_pkey", "into_parts", "named",
                                            "named_others", "orgs", "inherited")]
    done = subprocess.run([database.server.bin / "psql", "-X", "-v", "ON_ERROR_STOP=1", url],
                          input="\n".join([*commands, r"\dP+", r"\di+", r"\dD+", r"\dx"]),
                          capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert not canaries(done.stdout)
    for shown in ("Partition key: LIST (tenant_id)", "REFERENCES by_tenant(tenant_id, day)",
                  "named_open", "has_body", "inherited_2026", "citext"):
        assert shown in done.stdout
