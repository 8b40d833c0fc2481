"""The long run. scripts/differential starts it."""
import argparse
import functools
import itertools
import math
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from support import Client, Postgres, Rowfence
from support.stage import Stage

from .campaign import Tally, judge_all, report
from .guesses import comparison as guesses
from .guesses.generator import generated as generated_guesses
from .referee import Referee
from .side import DATASET, NARROWED
from .statements import from_sqlsmith, generated
from .worlds import generator, world
from .worlds.comparison import Findings, compare_all, through_proxies, two_databases


def run_job(options: argparse.Namespace, seed: int) -> tuple[Tally, Tally]:
    def share(total: int) -> int:
        return math.ceil(total / options.jobs)

    dataset = NARROWED if options.narrowed else DATASET
    with Postgres() as server, Stage(server, dataset) as stage, \
            Rowfence(stage.shared.database.url(), dataset.policy) as proxy, \
            Referee(stage, proxy.start().token(write=True, claims=dataset.claims)) as referee:
        ours = generated(seed, options.writes)
        theirs = from_sqlsmith(dataset.private(server), seed, share(options.sqlsmith))
        return (judge_all(referee, itertools.islice(ours, share(options.statements)),
                          options.examples),
                judge_all(referee, theirs, options.examples))


def run_worlds_job(options: argparse.Namespace, seed: int) -> Findings:
    layout = world.NARROWED if options.narrowed else world.PLAIN
    with Postgres() as server, two_databases(server, layout) as databases, \
            through_proxies(databases, layout) as worlds:
        statements = generator.generated(seed, server.version >= world.VIRTUAL_COLUMNS_SINCE)
        share = math.ceil(options.worlds / options.jobs)
        return compare_all(worlds, itertools.islice(statements, share), options.examples)


def run_guesses_job(options: argparse.Namespace, seed: int) -> guesses.Outcomes:
    with Postgres() as server, \
            Rowfence(server.create_database(guesses.SCHEMA).url(), guesses.POLICY) as proxy, \
            Client(proxy.start().token(write=True)) as client:
        share = math.ceil(options.guesses / options.jobs)
        return guesses.compare_all(client, itertools.islice(generated_guesses(seed), share),
                                   options.examples)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/differential", formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        description="Runs generated statements through the proxy and on a private copy, then "
                    "in two worlds that differ only in other tenants' values, and then with a "
                    "right and a wrong guess at a hidden value.")
    parser.add_argument("--seed", type=int, default=int(time.time()), help="of the first job")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="each with its own server")
    parser.add_argument("--statements", type=int, default=96_000, help="from our own generator")
    parser.add_argument("--sqlsmith", type=int, default=4_000, help="from sqlsmith")
    parser.add_argument("--worlds", type=int, default=40_000, help="to compare in two worlds")
    parser.add_argument("--guesses", type=int, default=40_000, help="to run with both guesses")
    parser.add_argument("--writes", type=float, default=0.25, help="their share of our own")
    parser.add_argument("--examples", type=int, default=1, help="to shrink for each kind of fault")
    parser.add_argument("--narrowed", action="store_true",
                        help="under a policy with conditions, referrers, hidden columns and masks")
    options = parser.parse_args()

    print(f"--seed {options.seed} --jobs {options.jobs}", flush=True)
    with ProcessPoolExecutor(options.jobs) as pool:
        seeds = range(options.seed, options.seed + options.jobs)
        results = list(pool.map(functools.partial(run_job, options), seeds))
        findings = sum(pool.map(functools.partial(run_worlds_job, options), seeds), Findings())
        outcomes = sum(pool.map(functools.partial(run_guesses_job, options), seeds),
                       guesses.Outcomes())
    tallies = [sum(column, Tally()) for column in zip(*results)]
    named = zip(("Our generator", "sqlsmith"), tallies)
    if columns := {name: tally for name, tally in named if tally.reasons}:
        print(f"\n{report(columns)}")
    if findings.verdicts:
        print(f"\n{findings}")
    if outcomes.verdicts:
        print(f"\n{outcomes}")
    guessed = outcomes.verdicts[guesses.LEAK] + outcomes.verdicts[guesses.REJECTED]
    return 1 if findings.channels or guessed or any(tally.faults for tally in tallies) else 0


if __name__ == "__main__":
    sys.exit(main())
