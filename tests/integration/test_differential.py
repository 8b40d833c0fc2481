"""Generated statements give through the proxy what they give on a private copy.

scripts/differential runs the same comparison at length, with any seed.
"""
import functools
import itertools
import re

import pytest

from differential.campaign import judge_all
from differential.referee import DATASET, OVERSTEP, SAME, Referee
from differential.statements import generated
from support import Rowfence
from support.stage import Stage

STATEMENTS_FOR_EACH_SEED = 750

# Edits to the output of `rowfence rewrite`, each of which takes one protection out.
SABOTAGE = {
    "filter": (r"tenant_id = 7", "tenant_id > 0"),
    "guard": (r"CASE WHEN ((?!THEN).)*tenant_id = 7((?!THEN).)* THEN \(", "CASE WHEN true THEN ("),
    "barrier": (r" OFFSET 0\)", ")"),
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
              f"--statements {STATEMENTS_FOR_EACH_SEED} --sqlsmith 0")
    assert tally.faults == 0, advice
    assert tally.accepted_share > 0.99, advice
    assert tally.kinds[SAME] > 0.9 * STATEMENTS_FOR_EACH_SEED and tally.kinds[OVERSTEP], advice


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
        faults = (s for s in itertools.islice(reads, 300) if sabotaged.judge(s).is_fault)
        assert intact.judge(next(faults)).kind == SAME
