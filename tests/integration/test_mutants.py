"""The verifier bites: each mutant of the rewriter's output is rejected, or does no harm.

MUTANT_SEED and MUTANT_STATEMENTS pick other generated statements, and more of them.
"""
import itertools
import os
import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import pytest

from differential import statements
from differential.mutants import EDITS, MOVED, mutants_of, rewrite_all, verify_all
from differential.side import DATASET, headline
from differential.worlds import generator
from differential.worlds.comparison import SAME, SAME_ERROR, compare, two_databases
from differential.worlds.world import PLAIN, VIRTUAL_COLUMNS_SINCE, World
from support import SHOP, Client, Rowfence
from support.cases import all_cases, judge_replies, play
from support.program import WithRewriter
from support.stage import Stage

SEED = int(os.environ.get("MUTANT_SEED", 1))
STATEMENTS = int(os.environ.get("MUTANT_STATEMENTS", 250))
ONE_QUERY = re.compile(r"\(*(SELECT|WITH|TABLE|VALUES|INSERT|UPDATE|DELETE|MERGE)\b[^;\\]*",
                       re.IGNORECASE)
CASES = [case for case in all_cases() if case.kind in ("same", "safe", "runs", "hides")
         and case.dataset.tenant == "7"]
DATASETS = list(dict.fromkeys(case.dataset for case in CASES))


def survivors(proxy, queries, tally, claims={}):
    """For each query, what the rewriter makes of it, and the confirmed mutants of that."""
    rewritten = rewrite_all(proxy, queries, claims)
    verdicts = verify_all(proxy, list(rewritten.values()), claims)
    assert not [(sql, verdict["reason"]) for sql, verdict in zip(rewritten.values(), verdicts)
                if not verdict["confirmed"] and not verdict["sqlstate"]]
    every = [(sql, mutant) for sql, verdict in zip(rewritten, verdicts) if verdict["confirmed"]
             for mutant in mutants_of(sql, rewritten[sql])]
    confirmed = {}
    for (sql, mutant), verdict in zip(every, verify_all(proxy, [m.sql for _, m in every], claims)):
        outcome = "confirmed" if verdict["confirmed"] else "invalid" if verdict["sqlstate"] \
            else "rejected"
        tally[mutant.edit, outcome] += 1
        if verdict["confirmed"]:
            confirmed.setdefault(sql, []).append(mutant)
    print(*(f"{count:6} {edit}: {outcome}" for (edit, outcome), count in sorted(tally.items())),
          sep="\n")
    return {sql: (rewritten[sql], mutants) for sql, mutants in confirmed.items()}


def outcome(client, watched, settings, sql):
    """The reply, the tenant's rows afterwards, and whether everyone else's are as they were."""
    client.must(f"{watched.reset_sequences}; BEGIN; {'; '.join(settings)}")
    reply = client.send(sql)
    own, others = watched.at_start if reply.sqlstate or reply.tags[0].startswith("SELECT") \
        and "WITH" not in sql.upper() else client.must(watched.contents_query)[0]
    client.must("ROLLBACK")
    return (reply.sqlstate, headline(reply), reply.tags, reply.rows, own,
            others == watched.at_start.others)


def harmful_mutants(postgres, dataset, settings_of):
    tally, harmful = Counter(), []
    with Stage(postgres, dataset) as stage, \
            Rowfence(stage.shared.database.url(), dataset.policy) as proxy, \
            Client(stage.shared.database.url("postgres")) as shared, \
            Client(stage.private.database.url("postgres")) as private:
        queries = [sql for sql in settings_of if shared.parses(sql)]
        for sql, (intact, mutants) in survivors(proxy, queries, tally, dataset.claims).items():
            right = outcome(private, stage.private, settings_of[sql], sql)
            got = outcome(shared, stage.shared, settings_of[sql], intact)
            # The proxy turns a failed check into a refusal. Other differences come from chance.
            if got == right or got[0]:
                harmful += [mutant for mutant in mutants if outcome(
                    shared, stage.shared, settings_of[sql], mutant.sql) not in (right, got)]
    return harmful, tally


@pytest.mark.parametrize("dataset", DATASETS, ids=lambda dataset: dataset.folder.name)
def test_no_mutant_of_a_case_does_harm(postgres, dataset):
    settings_of = {}
    for case in CASES:
        if case.dataset == dataset and "search_path" not in "".join(case.steps):
            settings = [step for step in case.steps if re.match(r"SET (enable_|join_|from_)", step)]
            settings_of |= {step: settings for step in case.steps if ONE_QUERY.fullmatch(step)}
    harmful, tally = harmful_mutants(postgres, dataset, settings_of)
    assert not harmful, "\n".join(map(str, harmful))
    assert any(outcome == "rejected" for _, outcome in tally)
    if dataset.folder.name == "rows":
        assert all(tally[edit, "rejected"] for edit in EDITS if edit.startswith("policy"))
    if dataset.folder.name == "columns":
        assert tally["mask dropped", "rejected"] and tally["hidden column listed", "rejected"]


def test_no_mutant_of_a_generated_statement_does_harm(postgres):
    plain = (s for s in statements.generated(SEED) if s.number_type is None)
    settings_of = {s.render()[0]: [f"SET {setting}" for setting in s.settings]
                   for s in itertools.islice(plain, STATEMENTS)
                   if ONE_QUERY.fullmatch(s.render()[0])}
    harmful, tally = harmful_mutants(postgres, DATASET, settings_of)
    assert not harmful, "\n".join(map(str, harmful))
    assert {edit for edit, outcome in tally if outcome == "rejected"} > {
        MOVED, *(edit for edit in EDITS if edit.startswith(("filter", "guard", "fence", "check")))}


def test_no_mutant_tells_two_worlds_apart(postgres):
    stream = generator.generated(SEED, postgres.version >= VIRTUAL_COLUMNS_SINCE)
    by_sql = {s.render()[0]: s for _, s in itertools.islice(stream, 2 * STATEMENTS)
              if s.number_type is None and ONE_QUERY.fullmatch(s.render()[0])}
    tally = Counter()
    with two_databases(postgres) as databases, ExitStack() as stack:
        proxy = stack.enter_context(Rowfence(databases[0].url(), PLAIN.policy))
        worlds = [stack.enter_context(World(database, database.url())) for database in databases]

        def is_told_apart(statement, sql):
            return compare(worlds, replace(statement, marked=sql))[0] not in (SAME, SAME_ERROR)
        harmful = [mutant
                   for sql, (intact, mutants) in survivors(proxy, list(by_sql), tally).items()
                   if not is_told_apart(by_sql[sql], intact)
                   for mutant in mutants if is_told_apart(by_sql[sql], mutant.sql)]
    assert not harmful, "\n".join(map(str, harmful))
    assert all(tally[edit, "rejected"] for edit in ("bound shown", "condition shown"))


def test_without_guards_the_leak_cases_are_refused(postgres):
    refused, faults = 0, []
    with Stage(postgres, SHOP) as stage, \
            WithRewriter("careless", stage.shared.database.url()) as proxy:
        url = proxy.start().token(write=True)
        for case in CASES:
            if case.name.startswith(("leaks:", "guards:")):
                replies = play(url, case, extended=False)
                fault = judge_replies(stage, case, False, replies)
                stage.restore()
                is_refused = any("could not confirm" in reply.message for reply in replies)
                refused += is_refused
                if "LEAK" in fault or (fault and not is_refused):
                    faults.append(f"{case.name}: {fault}")
    assert not faults, "\n".join(faults)
    assert refused > 40
