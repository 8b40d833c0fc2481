#!/usr/bin/python3
"""Measures how soon a change of schema is seen, and the memory that the schema takes."""
import argparse
import statistics
import sys
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in ("tests", ".")]

from support import Database, Postgres, Rowfence  # noqa: E402
from support.memory import peak_memory  # noqa: E402
from support.wire import Wire  # noqa: E402

from bench.proxying.figures import table, verdict  # noqa: E402
from bench.proxying.growth import family_memory  # noqa: E402
from bench.proxying.rows import pid_of  # noqa: E402

COLUMNS = "(id int PRIMARY KEY, tenant_id int, name text, amount numeric, at timestamptz)"
CHANGES = 9


def time_to_see(database: Database, wire: Wire, number: int) -> float:
    """From a commit to the answer to the first statement that needs it, in milliseconds."""
    time.sleep(0.3)
    database.execute(f"ALTER TABLE t0 RENAME TO renamed{number}; CREATE TABLE t0 {COLUMNS}")
    start = time.perf_counter()
    assert wire.ask(f"SELECT count(*) FROM renamed{number}").value == "0"
    return (time.perf_counter() - start) * 1000


def measure(postgres: Postgres, tables: int) -> list[str]:
    database = postgres.create_database()
    with database.connect() as connection:
        for number in range(tables):
            connection.execute(f"CREATE TABLE t{number} {COLUMNS}")
    with Rowfence(database.url(), "tenant_column: tenant_id") as rowfence:
        start = time.perf_counter()
        rowfence.start()
        started = time.perf_counter() - start
        with Wire(rowfence.token(1)) as wire:
            seen = statistics.median(time_to_see(database, wire, n) for n in range(CHANGES))
        own, family = peak_memory(pid_of(rowfence)) / 2**20, family_memory(pid_of(rowfence))
    database.drop()
    return [f"{tables:,}", f"{started:.2f} s", f"{seen:.0f} ms", f"{own:.0f} MB",
            f"{family:.0f} MB",
            verdict("1 s and 100 MB", seen < 1000 and own < 100) if tables == 10_000 else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=int, default=[20, 10_000, 50_000])
    sizes = parser.parse_args().tables
    with Postgres() as postgres:
        print(table(["Tables", "Start", "A change is seen after", "Peak memory", "With the parsers",
                     "Target"], [measure(postgres, tables) for tables in sizes]))


if __name__ == "__main__":
    main()
