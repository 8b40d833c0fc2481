"""Generated statements give through the proxy what they give on a private copy.

scripts/differential runs the same comparison at length, with any seed.
"""
import functools
import itertools
import re

import pytest

from differential.campaign import judge_all
from differential.referee import (ANY_FILTER, DEFUSED, DIFFERENT, LEAK, OTHER_PLAN, OVERSTEP, SAME,
                                  Referee)
from differential.side import DATASET, NARROWED
from differential.statements import Statement, generated
from support import Rowfence
from support.stage import Stage

STATEMENTS_FOR_EACH_SEED = 750

# Edits to the output of `rowfence rewrite`, each of which takes one protection out.
SABOTAGE = {
    "filter": (r"tenant_id = 7", "tenant_id > 0"),
    "guard": (r"CASE WHEN ((?!THEN).)*tenant_id = 7((?!THEN).)* THEN \(", "CASE WHEN true THEN ("),
    "barrier": (r" OFFSET 0\)", ")"),
}

# Statements whose outcome is not the copy's, each with what a faulty or a sound proxy might read
# in place of `parts`. Tenant 7's fuse is in part 4.
OWN = "(SELECT * FROM parts WHERE tenant_id = 7 {} OFFSET 0) parts"
FUSED = "SELECT id FROM parts WHERE ln(fuse) = 0 AND id::text::int < 3"
SMITHS = Statement("SELECT id FROM parts WHERE pg_catalog.int4range(id, id, null) IS NULL"
                   " AND id::text::int > 8", is_sqlsmith=True)
EXCUSES = {
    "an error not reached": (Statement(FUSED), OWN.format("AND id < 3"), DEFUSED),
    "the same with a row lost": (Statement(FUSED), OWN.format("AND id < 2"), DIFFERENT),
    "the same with every row lost": (Statement(FUSED), OWN.format("AND false"), DIFFERENT),
    "a call not reached": (SMITHS, OWN.format("AND id > 8"), DEFUSED),
    "the same with a row made up": (
        SMITHS, "(SELECT 9 AS id) parts GROUP BY 1 --", DIFFERENT),
    "a call that only the copy's planner runs": (
        Statement("SELECT pg_catalog.int4range(1, 2, flags) AS r"
                  " FROM (SELECT null::text AS flags FROM parts) s WHERE false", is_sqlsmith=True),
        "parts OFFSET 0", DEFUSED),
    "every row lost, beside a call that could empty it": (
        Statement("SELECT id FROM parts WHERE pg_catalog.abs(id) > 0 AND 1 / fuse + 0 = 1",
                  is_sqlsmith=True), OWN.format("AND false"), DIFFERENT),
    "an error that is not the client's": (
        Statement(FUSED), OWN.format("AND id < 3 AND 1 / (id - 1) > 0"), DIFFERENT),
    "a fuse that only their rows reach": (Statement(
        "SELECT id FROM parts WHERE CASE WHEN divisor = 0 THEN to_date('x', 'YYYY') IS NULL END"),
        "parts", LEAK),
    "their rows behind a refusal's SQLSTATE": (Statement(
        "SELECT id FROM parts WHERE repeat('x', (divisor = 0)::int * 2000000000) = 'y'"),
        "parts", LEAK),
    "their statistics": (Statement(
        "SELECT id FROM parts WHERE label LIKE pg_catalog.textcat('CAN', '%\\')", is_sqlsmith=True),
        OWN.format(""), DIFFERENT),
    "their key, where the copy fails too": (Statement(
        "INSERT INTO accounts (id, tenant_id, region_id) VALUES (3, 7, 99)", writes=True),
        "parts", LEAK),
    "a partition that any filter prunes": (Statement(
        "DECLARE k CURSOR FOR SELECT id FROM logs WHERE id = tenant_id /* parts */ FOR UPDATE;"
        " FETCH k; DELETE FROM logs WHERE CURRENT OF k", writes=True),
        "*/ AND tenant_id = 7 /*", ANY_FILTER),
    "a row picked by its place": (Statement("SELECT id FROM parts LIMIT 1", is_sqlsmith=True),
                                  OWN.format("ORDER BY id DESC"), OTHER_PLAN),
    "a row that no plan picks": (Statement("SELECT id FROM parts LIMIT 1", is_sqlsmith=True),
                                 OWN.format("AND id = 2"), DIFFERENT),
}


@pytest.fixture(scope="module")
def stage(postgres):
    with Stage(postgres, DATASET) as stage:
        yield stage


@pytest.fixture(scope="module")
def proxy(stage):
    with Rowfence(stage.shared.database.url(), DATASET.policy) as proxy:
        yield proxy.start()


@pytest.mark.parametrize("seed", [1, 2])
def test_no_statement_differs(stage, proxy, seed):
    with Referee(stage, proxy.token(write=True)) as referee:
        statements = itertools.islice(generated(seed), STATEMENTS_FOR_EACH_SEED)
        tally = judge_all(referee, statements, examples=0)
    proxy.check_sanitizers()
    advice = (f"{tally}\nFor small examples: scripts/differential --seed {seed} --jobs 1 "
              f"--statements {STATEMENTS_FOR_EACH_SEED} --sqlsmith 0 --worlds 0")
    assert tally.faults == 0, advice
    assert tally.accepted_share > 0.98, advice
    assert tally.kinds[SAME] > 0.85 * STATEMENTS_FOR_EACH_SEED and tally.kinds[OVERSTEP], advice


def test_no_statement_differs_under_conditions_and_masks(postgres):
    with Stage(postgres, NARROWED) as stage, \
            Rowfence(stage.shared.database.url(), NARROWED.policy) as proxy, \
            Referee(stage, proxy.start().token(write=True, claims=NARROWED.claims)) as referee:
        tally = judge_all(referee, itertools.islice(generated(1), 400), examples=0)
    assert tally.faults == 0 and tally.accepted_share > 0.96, \
        f"{tally}\nFor small examples: scripts/differential --narrowed --seed 1 --jobs 1"


@pytest.mark.parametrize("protection", SABOTAGE)
def test_it_fails_once_a_protection_is_taken_out(stage, proxy, protection):
    @functools.cache
    def rewrite(sql):
        return proxy.run("rewrite", "--tenant", 7, "--write", sql).stdout

    def sabotage(sql):
        return re.sub(*SABOTAGE[protection], rewrite(sql))

    reads = (s for s in generated(1, write_share=0)
             if s.number_type is None and len(s.marked) < 250 and "::int" in s.marked)
    url = stage.shared.database.url()
    with Referee(stage, url, sabotage) as sabotaged, Referee(stage, url, rewrite) as intact:
        leaks = (s for s in itertools.islice(reads, 300) if sabotaged.judge(s).kind == LEAK)
        assert intact.judge(next(leaks)).kind == SAME


@pytest.mark.parametrize("case", EXCUSES)
def test_no_explanation_hides_a_leak_or_wrong_rows(stage, case):
    statement, parts, kind = EXCUSES[case]
    url = stage.shared.database.url()
    with Referee(stage, url, lambda sql: sql.replace("parts", parts)) as referee:
        assert referee.judge(statement).kind == kind
