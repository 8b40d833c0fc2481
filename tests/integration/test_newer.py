"""Syntax from PostgreSQL 16 and 17: filtered where parser and server have it, refused elsewhere."""
import re
import subprocess

import psycopg
import pytest

from support import SHOP, Rowfence
from support.cases import CASES, Unprotected, find_fault, read_cases
from support.paths import PROGRAM
from support.stage import Stage

NEWER_CASES = [pytest.param(int(path.stem[-2:]), case, id=case.name)
               for path in sorted(CASES.glob("newer-*.cases")) for case in read_cases(path)]

# Each of these is syntax from that release on, and before it a call of the schema's function.
LOOKALIKES = [
    (16, "json_array", "1"),
    (16, "json_arrayagg", "1"),
    (16, "json_object", ""),
    (16, "json_object", "1"),
    (17, "json", "1"),
    (17, "json_exists", "1, 2"),
    (17, "json_query", "1, 2"),
    (17, "json_scalar", "1"),
    (17, "json_serialize", "1"),
    (17, "json_value", "1, 2"),
    (17, "merge_action", ""),
]


@pytest.fixture(scope="module")
def staged(postgres):
    with Stage(postgres, SHOP) as stage, Rowfence(stage.shared.database.url()) as proxy:
        yield stage, proxy.start(), proxy.token(SHOP.tenant, write=True)


@pytest.fixture(scope="module")
def unprotected(postgres):
    with Unprotected(postgres) as player:
        yield player


@pytest.fixture(scope="module")
def parser_version():
    version = subprocess.check_output([PROGRAM, "--version"], text=True)
    return int(re.search(r"PostgreSQL (\d+)", version)[1])


@pytest.mark.parametrize("since, case", NEWER_CASES)
def test_case(staged, postgres, parser_version, since, case):
    if min(parser_version, postgres.version) < since:
        pytest.skip(f"needs PostgreSQL {since}: the parser is {parser_version}, "
                    f"and the server {postgres.version}")
    stage, proxy, url = staged
    fault = find_fault(stage, url, case)
    proxy.check_sanitizers()
    if fault:
        pytest.fail(fault, pytrace=False)


@pytest.mark.parametrize("since, case", [parameters for parameters in NEWER_CASES
                                         if parameters.values[1].claims_protection])
def test_case_fails_without_the_proxy(unprotected, postgres, since, case):
    if postgres.version < since:
        pytest.skip(f"needs PostgreSQL {since}")
    if reason := unprotected.why_it_proves_nothing(case):
        pytest.fail(reason, pytrace=False)


def test_an_older_server_is_not_left_to_call_a_function_of_that_name(postgres, shop, rowfence):
    calls = [(name, arguments) for since, name, arguments in LOOKALIKES if postgres.version < since]
    if not calls:
        pytest.skip("needs a server older than PostgreSQL 17")
    for name, arguments in calls:
        types = re.sub(r"\d", "int", arguments)
        shop.execute(f"CREATE FUNCTION {name}({types}) RETURNS text RETURN 'CANARY'")
        assert shop.value(f"SELECT {name}({arguments})") == "CANARY"
    with rowfence.start().connect(7) as connection:
        for name, arguments in calls:
            with pytest.raises(psycopg.Error) as refusal:
                connection.execute(f"SELECT {name}({arguments})")
            assert refusal.value.sqlstate in ("0A000", "42883"), name
        assert connection.execute("SELECT json_object('{a,b}')").fetchall() == [({"a": "b"},)]


def test_an_older_server_gets_no_newer_number(staged, postgres):
    if postgres.version >= 16:
        pytest.skip("needs a server older than PostgreSQL 16")
    for number in ("0x1F", "0o7", "0b1", "1_000", "1.0_1"):
        assert staged[1].run("rewrite", "--tenant", 7, f"SELECT {number}").returncode == 1, number
