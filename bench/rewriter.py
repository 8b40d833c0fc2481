#!/usr/bin/python3
"""Measures what planning adds to a statement, and how that grows with statement and schema.

Each figure is the median of several runs, which take turns. Exits with 1 when a goal is missed.
"""
import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support import BUILD, SHOP, Postgres, Rowfence  # noqa: E402

MISS_GOAL_US = 300
GROWTH_GOAL = 15  # the most that ten times the input may multiply a cost by

POINT = "SELECT total FROM orders WHERE id = 1"
JOIN = """SELECT c.name, k.name AS country, count(*) AS items, sum(i.qty * i.price) AS revenue
FROM orders o
JOIN customers c ON c.id = o.customer_id
JOIN order_items i ON i.order_id = o.id
LEFT JOIN countries k ON k.code = c.country_code
WHERE o.status = 'paid'
  AND o.placed_at >= '2026-01-01'
GROUP BY c.name, k.name
ORDER BY revenue DESC
LIMIT 1"""


def joins(count: int) -> str:
    return " UNION ALL ".join([f"({JOIN})"] * count) + " LIMIT 1"


def in_list(count: int) -> str:
    return f"SELECT * FROM orders WHERE id IN ({', '.join(map(str, range(count)))}) LIMIT 1"


def insert(count: int) -> str:
    rows = ", ".join(f"('name {n}', 'user{n}@example.com')" for n in range(count))
    return f"INSERT INTO customers (name, email) VALUES {rows} RETURNING 1"


# A name, the statement, the number of further tables, and the row with a tenth of the input.
WORK = [
    ("point select", POINT, 0, ""),
    ("10-line join", JOIN, 0, ""),
    ("10 such joins", joins(10), 0, "10-line join"),
    ("100 such joins", joins(100), 0, "10 such joins"),
    ("IN, 5,000 items", in_list(5000), 0, ""),
    ("IN, 50,000 items", in_list(50000), 0, "IN, 5,000 items"),
    ("INSERT, 1,000 rows", insert(1000), 0, ""),
    ("INSERT, 10,000 rows", insert(10000), 0, "INSERT, 1,000 rows"),
    ("join, 300 tables", JOIN, 300, ""),
    ("join, 3,000 tables", JOIN, 3000, "join, 300 tables"),
]


def configure(server: Postgres, tables: int) -> Rowfence:
    database = SHOP.shared(server)
    columns = "".join(f", c{n} int" for n in range(10))
    for first in range(0, tables, 100):
        database.execute("".join(f"CREATE TABLE t{n} (tenant_id int REFERENCES tenants{columns});"
                                 for n in range(first, first + 100)))
    database.execute("ANALYZE", user="postgres")
    return Rowfence(database.url())


def measure(rowfence: Rowfence, sql: str) -> dict[str, float]:
    repeats = str(max(3, min(1000, 400_000 // len(sql))))
    done = subprocess.run([BUILD / "rewrite-cost", rowfence.config, repeats], input=sql, text=True,
                          stdout=subprocess.PIPE, check=True)
    return dict(json.loads(done.stdout))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    run_count = parser.parse_args().runs
    with Postgres() as server, configure(server, 0) as small, configure(server, 300) as usual, \
            configure(server, 3000) as large:
        by_tables = {0: small, 300: usual, 3000: large}
        runs = [{name: measure(by_tables[tables], sql) for name, sql, tables, _ in WORK}
                for _ in range(run_count)]
    figures = {name: {key: statistics.median(run[name][key] for run in runs) for key in first}
               for name, first in runs[0].items()}

    print("| Statement | Miss, µs | Its processor time, µs | Hit, µs | Rewriter's peak, MB "
          "| Schema load, ms | Rewriter start, ms |\n|---|--:|--:|--:|--:|--:|--:|")
    missed = ["a miss on the 10-line join"] * (figures["10-line join"]["miss_us"] > MISS_GOAL_US)
    for name, _, _, tenth in WORK:
        row = figures[name]
        hit = f"{row['hit_us']:,.2f}" if row["hit_us"] >= 0 else "by exact text only"
        print(f"| {name} | {row['miss_us']:,.0f} | {row['miss_cpu_us']:,.0f} | {hit} "
              f"| {row['peak_kb'] / 1024:.0f} | {row['load_us'] / 1000:.0f} "
              f"| {row['start_us'] / 1000:.0f} |")
        missed += [f"linear growth of {key} on {name}" for key in row
                   if tenth and row[key] > GROWTH_GOAL * abs(figures[tenth][key])]
    for goal in missed:
        print(f"Missed: {goal}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
