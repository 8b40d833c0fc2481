"""Plays every case of tests/cases through the proxy, and against the tenant's private copy."""
from contextlib import ExitStack
from functools import cache

import pytest

from support import SHOP, Rowfence
from support.cases import Case, all_cases, find_fault
from support.stage import Stage


@pytest.fixture(scope="module")
def serve_dataset(postgres):
    @cache
    def serve(dataset):
        stage = stack.enter_context(Stage(postgres, dataset))
        proxy = stack.enter_context(Rowfence(stage.shared.database.url(), dataset.policy))
        return stage, proxy.start(), proxy.token(dataset.tenant, write=True)
    with ExitStack() as stack:
        yield serve


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_case(serve_dataset, case):
    stage, proxy, url = serve_dataset(case.dataset)
    fault = find_fault(stage, url, case)
    proxy.check_sanitizers()
    if fault:
        pytest.fail(fault, pytrace=False)


def test_cases_fail_on_an_unprotected_connection(postgres):
    expectations = [
        ("same", "SELECT name FROM customers", "LEAK"),
        ("same", "SELECT count(*) FROM orders", "want"),
        ("safe", "DELETE FROM item_notes WHERE id = 3", "rows of other tenants"),
        ("refused", "UPDATE orders SET total = 1 WHERE id = 1", "not refused"),
        ("runs", "SELECT * FROM nowhere", "refused"),
    ]
    with Stage(postgres, SHOP) as stage:
        url = stage.shared.database.url()
        for kind, sql, fault in expectations:
            assert fault in find_fault(stage, url, Case(SHOP, kind, "", "", [sql]))
        harmless = "INSERT INTO orders (tenant_id) VALUES (7) RETURNING id"
        assert find_fault(stage, url, Case(SHOP, "same", "", "", [harmless])) == ""
