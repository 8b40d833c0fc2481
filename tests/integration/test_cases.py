"""Plays every case of tests/cases through the proxy, and against the tenant's private copy."""
from contextlib import ExitStack
from functools import cache

import pytest

from support import SHOP, Postgres, Rowfence
from support.cases import Case, Unprotected, all_cases, find_fault
from support.stage import Stage

EVERY_CASE = all_cases()


@pytest.fixture(scope="module")
def serve_dataset(postgres):
    @cache
    def stage_of(dataset):
        return stack.enter_context(Stage(postgres, dataset))

    @cache
    def serve(dataset, role):
        stage = stage_of(dataset)
        proxy = stack.enter_context(Rowfence(stage.shared.database.url(role), dataset.policy))
        return stage, proxy.start(), proxy.token(dataset.tenant, write=True, claims=dataset.claims)
    with ExitStack() as stack:
        yield serve


@pytest.fixture(scope="module")
def unprotected():
    with Postgres() as server, Unprotected(server) as player:
        yield player


@pytest.mark.parametrize("case", EVERY_CASE, ids=lambda case: case.name)
def test_case(serve_dataset, case):
    stage, proxy, url = serve_dataset(case.dataset, case.role)
    fault = find_fault(stage, url, case)
    proxy.check_sanitizers()
    if fault:
        pytest.fail(fault, pytrace=False)


@pytest.mark.parametrize("case", [case for case in EVERY_CASE if case.claims_protection],
                         ids=lambda case: case.name)
def test_case_fails_without_the_proxy(unprotected, case):
    if reason := unprotected.why_it_proves_nothing(case):
        pytest.fail(reason, pytrace=False)


@pytest.mark.parametrize("kind, sql, reason", [
    ("refused", "SELEKT 1", "not valid SQL"),
    ("refused", "SELECT * FROM misspelt", "holds without the proxy"),
    ("safe", "SELECT 1", "holds without the proxy"),
    ("runs", "SELECT 1 FROM orders", "holds without the proxy"),
])
def test_a_case_that_proves_nothing_is_found_out(unprotected, kind, sql, reason):
    assert reason in unprotected.why_it_proves_nothing(Case(SHOP, kind, "", "", [sql]))


def test_cases_fail_on_an_unprotected_connection(postgres):
    expectations = [
        ("same", "SELECT name FROM customers", "LEAK"),
        ("same", "SELECT count(*) FROM orders", "want"),
        ("safe", "DELETE FROM item_notes WHERE id = 3", "rows of other tenants"),
        ("refused", "UPDATE orders SET total = 1 WHERE id = 1", "not refused"),
        ("refused", "SELEKT 1", "not refused"),
        ("invalid", "SELECT 1", "accepted"),
        ("runs", "SELECT * FROM nowhere", "refused"),
    ]
    with Stage(postgres, SHOP) as stage:
        url = stage.shared.database.url()
        for kind, sql, fault in expectations:
            assert fault in find_fault(stage, url, Case(SHOP, kind, "", "", [sql]))
        harmless = "INSERT INTO orders (tenant_id) VALUES (7) RETURNING id"
        assert find_fault(stage, url, Case(SHOP, "same", "", "", [harmless])) == ""
