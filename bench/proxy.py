#!/usr/bin/python3
"""Measures rowfence beside PgBouncer and row-level security, and prints Markdown tables."""
import argparse
import resource
import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in ("tests", ".")]

from bench.proxying import growth, neighbour, reflection, rows  # noqa: E402
from bench.proxying.figures import Effort, table  # noqa: E402
from bench.proxying.rig import Rig, describe_machine  # noqa: E402

# The analytic queries come before anything changes the data.
PARTS = {"analytic": rows.analytic, "point": rows.point_select, "write": rows.read_write,
         "result": rows.large_result, "unseen": rows.unseen_statement, "idle": rows.idle_clients,
         "schema": reflection.reflection, "neighbour": neighbour.neighbour,
         "copy": rows.small_copy, "insert": rows.long_insert, "columns": rows.concealed_columns,
         "growth": growth.growth}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--quick", action="store_true", help="3 runs of 3 s, not 9 of 4 s")
    parser.add_argument("--scale", type=float, default=1, help="of the 5 million rows")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    effort = Effort(repeats=3, seconds=3) if arguments.quick else Effort(repeats=9, seconds=4)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    print("loading the data", file=sys.stderr)
    with Rig(arguments.scale) as rig:
        print(f"{describe_machine(rig)} Medians of {effort.repeats} interleaved runs of"
              f" {effort.seconds} s; ± is half the range.\n", flush=True)
        results = []
        for name, part in PARTS.items():
            if name in arguments.parts or not arguments.parts:
                print(f"measuring: {name}", file=sys.stderr)
                results.append(part(rig, effort))
    print(table(["Work", "rowfence", "Against", "Its figure", "Result", "Target"],
                [row for result in results for row in result.rows]))
    print("".join(f"\n{result.detail}\n" for result in results if result.detail), end="")


if __name__ == "__main__":
    main()
