"""Nothing that a tenant can observe follows other tenants' values.

scripts/differential runs the same comparison at length, with any seed.
"""
import itertools
from contextlib import ExitStack

import pytest

from differential.worlds.comparison import (SAME, compare, compare_all, through_proxies,
                                            two_databases)
from differential.worlds.generator import CASTS, EFFECTS, ESTIMATES, EXTREMES, TRIGGERS, generated
from differential.worlds.world import FOLDER, NARROWED, VIRTUAL_COLUMNS_SINCE, VOLUME, World

SEED, STATEMENTS = 1, 1500

# A filter on each table, and no other protection.
BARE_FILTERS = """
    CREATE SCHEMA filtered;
    SET search_path = filtered, public;
    CREATE VIEW staff AS SELECT * FROM public.staff WHERE tenant_id = 7;
    CREATE VIEW guests AS SELECT * FROM public.guests WHERE tenant_id = 7;
    CREATE VIEW logs AS SELECT * FROM public.logs WHERE tenant_id = 7;
    CREATE VIEW gates AS SELECT * FROM public.gates WHERE tenant_id = 7;
    CREATE VIEW notes AS SELECT * FROM public.notes WHERE staff_id IN (SELECT id FROM staff);
    CREATE VIEW blobs AS SELECT * FROM public.blobs WHERE staff_id IN (SELECT id FROM staff);
""" + (FOLDER / "views.sql").read_text()


@pytest.fixture
def databases(postgres):
    with two_databases(postgres) as databases:
        yield databases


@pytest.fixture
def statements(postgres):
    return itertools.islice(generated(SEED, postgres.version >= VIRTUAL_COLUMNS_SINCE), STATEMENTS)


def test_no_statement_tells_the_worlds_apart(databases, statements):
    first, second = (dict(database.execute(VOLUME)) for database in databases)
    assert first == second, "the worlds differ in what a tenant may learn"
    with through_proxies(databases) as worlds:
        findings = compare_all(worlds, statements)
    assert not findings.channels, str(findings)
    ran = sum(count for (_, verdict), count in findings.verdicts.items() if verdict == SAME)
    assert ran > 0.85 * STATEMENTS, str(findings)


def test_nor_does_any_under_conditions_and_masks(postgres, statements):
    with two_databases(postgres, NARROWED) as databases:
        first, second = (dict(database.execute(VOLUME)) for database in databases)
        assert first == second, "the worlds differ in what a tenant may learn"
        with through_proxies(databases, NARROWED) as worlds:
            findings = compare_all(worlds, itertools.islice(statements, 400))
    assert not findings.channels, str(findings)
    ran = sum(count for (_, verdict), count in findings.verdicts.items() if verdict == SAME)
    assert ran > 300, str(findings)


def test_a_bare_filter_is_found_out_in_every_way(databases, statements):
    unseen = {(ESTIMATES, "row order"), (ESTIMATES, "plan"), (ESTIMATES, "estimates"),
              (EFFECTS, "generator"), (EFFECTS, "locks"), (EXTREMES, "error"), (CASTS, "error"),
              (TRIGGERS, "error")}
    with ExitStack() as stack:
        worlds = []
        for database in databases:
            database.execute(BARE_FILTERS)
            url = database.url() + "&options=-csearch_path%3Dfiltered,public"
            worlds.append(stack.enter_context(World(database, url)))
        for family, statement in statements:
            if any(family == wanted for wanted, _ in unseen):
                unseen.discard((family, compare(worlds, statement)[0]))
    assert not unseen
