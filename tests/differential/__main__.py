"""The long run. scripts/differential starts it."""
import argparse
import itertools
import sys
import time

from support import Postgres, Rowfence
from support.stage import Stage

from .campaign import Campaign
from .referee import DATASET, Referee
from .statements import from_sqlsmith, generated


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/differential",
        description="Runs generated statements through the proxy and on a private copy.")
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--statements", type=int, default=100_000, help="from our own generator")
    parser.add_argument("--sqlsmith", type=int, default=10_000, help="from sqlsmith")
    parser.add_argument("--writes", type=float, default=0.25, help="their share of our own")
    parser.add_argument("--examples", type=int, default=1, help="to shrink for each kind of fault")
    options = parser.parse_args()

    faults = 0
    with Postgres() as server, Stage(server, DATASET) as stage, \
            Rowfence(stage.shared.database.url(), DATASET.policy) as proxy, \
            Referee(stage, proxy.start().token(write=True)) as referee:
        print(f"Seed {options.seed}, PostgreSQL {server.version}", flush=True)
        streams = {
            "Generated": (options.statements, generated(options.seed, options.writes)),
            "sqlsmith": (options.sqlsmith, from_sqlsmith(DATASET.private(server).url(),
                                                         options.seed, options.sqlsmith)),
        }
        for name, (count, statements) in streams.items():
            if count:
                campaign = Campaign(referee, options.examples)
                campaign.run(itertools.islice(statements, count))
                summary = f"{name}: {campaign.summary()}"
                print("", *campaign.examples, summary, sep="\n\n", flush=True)
                faults += campaign.faults
    return 1 if faults else 0


sys.exit(main())
