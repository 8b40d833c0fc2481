"""The verifier confirms the rewriter's catalog queries, and rejects any that is weakened."""
import json
import re

import pytest

from support import Rowfence
from support.cases import CASES, read_cases
from support.dataset import SHOP, Dataset

TIED = Dataset(CASES / "discovery")
G = " FROM generate_series(1, 20000) g"
TEXT = " FROM lower('notes') t"
CLASS = "SELECT relname FROM pg_class"
CLASS_ROWS = r'\(SELECT r\."oid".*?, false\)\)'
CAST = "SELECT g::regclass" + G
# A client's statement, and a change to what the rewriter makes of it.
WEAKENED = {
    "a filter that keeps all": (CLASS, r"COALESCE\(pg_catalog.width",
                                "COALESCE(true, pg_catalog.width"),
    "a wider set": (CLASS, r"'\{0,16384,", "'{0,99999,"),
    "an unmasked column": ("SELECT reltuples FROM pg_class", r'CASE WHEN false THEN r."reltuples"',
                           'CASE WHEN true THEN r."reltuples"'),
    "the filter in a comment": (CLASS, CLASS_ROWS,
                                r"/* \g<0> */ (SELECT r.* FROM pg_catalog.pg_class r)"),
    "a sort added from outside": (CLASS, CLASS_ROWS, r"(\g<0> ORDER BY r.relpages)"),
    "a WITH added from outside": (CLASS, CLASS_ROWS, r"(WITH x AS (TABLE public.notes) \g<0>)"),
    "a lock on the catalog": (CLASS, r"$", " FOR UPDATE"),
    "no guard": (CLASS, r"$", " WHERE relname::text::int = 1"),
    "a pattern for the planner": (CLASS, r"$", " WHERE relname >= 'canary'"),
    "a view without its fence": ("SELECT 1 FROM pg_tables t JOIN kinds k ON k.id / 0 = 1",
                                 " OFFSET 0", ""),
    "a column of another set": ("SELECT oid::regtype FROM pg_type", "::regtype", "::regclass"),
    "a column that may be hidden": ("SELECT conrelid::regclass, confrelid FROM pg_constraint",
                                    "conrelid::", "confrelid::"),
    "a column with another arm": ("SELECT oid FROM pg_class", "^.*$",
                                  r"SELECT oid::regclass FROM (\g<0> UNION SELECT 17000) s"),
    "a column before its filter": ("SELECT 1 FROM pg_class", "$",
                                   " WHERE pg_get_indexdef(oid) IS NULL"),
    "another set": ("SELECT g::regtype" + G, "::regtype", "::regclass"),
    "a higher floor": (CAST, "@ < 16384", "@ < 99999"),
    "a forged member": (CAST, r'":\[\[', '":[[99999,'),
    "another fallback": (CAST, "'null'", "'17000'"),
    "arithmetic after the test": (CAST, r"SELECT (.*)::regclass",
                                  r"SELECT (\1::int + 1)::regclass"),
    "a fallback after the test": (CAST, r"SELECT (.*)::regclass",
                                  r"SELECT COALESCE(\1, g::oid)::regclass"),
    "a branch beside the test": (CAST, r"SELECT (.*)::regclass",
                                 r"SELECT CASE WHEN g < 9 THEN \1 ELSE g::oid END::regclass"),
    "a second arm": (CAST, r"$", " UNION ALL SELECT 17000"),
    "a test for another function": ("SELECT pg_get_indexdef(g)" + G, "pg_get_indexdef",
                                    "pg_get_viewdef"),
    "a role without a test": ("SELECT has_table_privilege('notes', 'SELECT')", r"privilege\(",
                              "privilege(10::oid, "),
    "a lookup that is printed": ("SELECT t::regconfig" + TEXT, "v::pg_catalog.regconfig",
                                 "v::pg_catalog.regconfig::text::oid"),
    "an array with more in it": ("SELECT ARRAY[g]::regclass[]" + G, r"array_fill\('9999'",
                                 "array_fill('17000'"),
    "oids that run together": ("SELECT oidvectortypes('23 25')", r"' '\)::", "'')::"),
    "a size": ("SELECT pg_table_size(oid) FROM pg_class", "NULL::pg_catalog.oid END", "oid END"),
    "another readable name": ("SELECT current_setting(t)" + TEXT, r"\('application_name",
                              "('data_directory"),
    "a higher lock timeout": ("SELECT set_config('lock_timeout', t, true)" + TEXT, r"1\), \d+\) AS",
                              "1), 99999999) AS"),
    "no lock timeout": ("SELECT set_config('lock_timeout', t, true)" + TEXT, r"\), 1\), (\d+)\) AS",
                        r"), 0), \1) AS"),
    "a hidden table's sequence": ("SELECT nextval(pg_get_serial_sequence('notes', 'id'))",
                                  r"CAST\('\d+' AS pg_catalog.oid\)",
                                  "'public.kinds'"),
}
# What a rewriter would send that added nothing.
UNPROTECTED = [
    "SELECT relname FROM pg_catalog.pg_class",
    "SELECT * FROM (SELECT r.oid FROM pg_catalog.pg_class r) c",
    "SELECT table_name FROM information_schema.tables",
    "SELECT * FROM pg_catalog.pg_stats",
    "SELECT * FROM pg_available_extensions()",
    *(f"SELECT {value}{G}" for value in (
        "g::regclass", "g::int2::regclass", "g::int8::regtype", "g::text::regclass",
        "g::text::regrole", "g::regconfig", "to_tsvector(g, 'a')", "ARRAY[g]::regclass[]",
        "g::text::regproc[]", "COALESCE(g, NULL::regclass)", "$1::regclass", "g::text::aclitem",
        "g::text::pg_type", "pg_get_indexdef(g)", "format_type(g, NULL)", "pg_get_expr(NULL, g)",
        "obj_description(g)", "shobj_description(g, 'pg_authid')",
        "has_table_privilege(g, 'SELECT')", "pg_relation_size(g)", "to_regclass(g::text)",
        "to_regclass(g::text)::oid", "current_setting(g::text)", "set_config(g::text, 'a', false)",
        "set_config('search_path', g::text, false)", "set_config('lock_timeout', g::text, false)",
        "nextval(g::oid)", "nextval(g::text)")),
    *(f"SELECT {value}" for value in (
        "'canary_table'::regclass", "'{canary_table}'::regclass[]", "'canary_role'::regrole",
        "'canary_schema.canary_search'::regconfig", "'canary_role=r/app'::aclitem",
        "'a' COLLATE canary_schema.canary_collation", "pg_get_viewdef('canary_view')",
        "pg_get_viewdef('named_others'::regclass)", "pg_table_size('notes')",
        "pg_get_serial_sequence('canary_table', 'canary_id')",
        "pg_database_size(current_database())", "json_populate_record(NULL::pg_type, '{}')",
        "json_populate_record(NULL::notes, '{}')",
        "json_populate_record(ROW(NULL::regclass), '{}')",
        "* FROM json_to_record('{}') AS r (a regclass)",
        "* FROM xmltable('/a' PASSING '<a/>' COLUMNS a regclass)",
        "17000 UNION SELECT NULL::regclass", "current_setting('data_directory')",
        "set_config('role', 'postgres', false)",
        "set_config('search_path', 'canary_schema', false)",
        "set_config('client_encoding', 'LATIN1', false)", "set_config('lock_timeout', '0', false)",
        "nextval('canary_sequence')", "nextval('kinds_id_seq')", "setval('notes_id_seq', 1)")),
]


@pytest.fixture(scope="module")
def tied(postgres):
    database = TIED.shared(postgres)
    with Rowfence(database.url("postgres"), TIED.policy) as rowfence:
        yield rowfence
    database.drop()


def rewritten(rowfence, statements):
    """What the rewriter makes of each statement; None for one that it refuses."""
    done = []
    while len(done) < len(statements):
        output = rowfence.run("rewrite", "--tenant", 7, "--write", "--json",
                              input="\n;".join(statements[len(done):])).stdout
        plan = json.loads(output)
        done += [statement["rewritten"] for statement in plan["statements"]]
        done += [None] * bool(plan["refusal"])
    return done


def verdicts(rowfence, statements, write=True):
    output = rowfence.run("verify", "--tenant", 7, "--json", *["--write"] * write,
                          input="\n;".join(statements)).stdout
    found = [json.loads(line) for line in output.splitlines()]
    assert len(found) == len(statements)
    return found


def escapes(rowfence, statements):
    """Those that are confirmed, or that prove nothing because the server refuses them."""
    found = verdicts(rowfence, list(statements.values()))
    return {name: verdict for name, verdict in zip(statements, found)
            if verdict["confirmed"] or verdict["sqlstate"]}


def rejections(rowfence, statements):
    pairs = [pair for pair in zip(statements, rewritten(rowfence, statements)) if pair[1]]
    assert len(pairs) > len(statements) / 2
    found = verdicts(rowfence, [text for _, text in pairs])
    return {sql: verdict["reason"] for (sql, _), verdict in zip(pairs, found)
            if not verdict["confirmed"] and not verdict["sqlstate"]}


def test_each_weakened_protection_is_rejected(tied):
    whole = rewritten(tied, [sql for sql, _, _ in WEAKENED.values()])
    assert [verdict for verdict in verdicts(tied, whole) if not verdict["confirmed"]] == []
    mutants = {name: re.sub(old, new, sql, count=1)
               for (name, (_, old, new)), sql in zip(WEAKENED.items(), whole)}
    assert escapes(tied, mutants) == {}


def test_what_has_no_protection_is_rejected(tied):
    assert escapes(tied, {sql: sql for sql in UNPROTECTED}) == {}


def test_a_reader_advances_no_sequence_and_stays_read_only(tied):
    statements = ["SELECT nextval('public.notes_id_seq')",
                  "SELECT set_config('transaction_read_only', 'off', true)"]
    for write in (True, False):
        assert {verdict["confirmed"] for verdict in verdicts(tied, statements, write)} == {write}


def test_a_trial_cast_looks_up_no_name(tied):
    names = ["varchar(3)", "mood", "regclass", 'pg_catalog."regrole"[]',
             "canary_schema.canary_enum", "notes"]
    found = verdicts(tied, [f"SELECT pg_input_is_valid('a', '{name}')" for name in names])
    if found[0]["sqlstate"]:
        pytest.skip("needs PostgreSQL 16")
    assert [verdict["confirmed"] for verdict in found] == [True, True, False, False, False, False]


def reading_steps(*paths):
    steps = (step for path in paths for case in read_cases(CASES / path)
             if case.kind != "refused" for step in case.steps)
    return sorted({step.partition(" \\bind ")[0] for step in steps
                   if re.match("SELECT|WITH|TABLE", step) and ";" not in step})


def test_every_catalog_case_is_confirmed(tied, module_shop):
    relations = [f"SELECT * FROM {name}" for name in (
        "pg_depend", "pg_proc", "pg_policy", "pg_settings", "pg_stat_user_tables",
        "information_schema.columns", "information_schema.table_constraints")]
    steps = reading_steps("discovery/shown.sql", "discovery/hidden.sql")
    assert rejections(tied, relations + steps) == {}
    with Rowfence(module_shop.url(), SHOP.policy) as shop:
        assert rejections(shop, reading_steps("catalog.sql")) == {}
