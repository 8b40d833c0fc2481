"""How rewriting time and memory grow with ten times the statement, the tables and the tenants."""
import itertools
import statistics
import time
from pathlib import Path

from support import Rowfence
from support.memory import peak_memory
from support.wire import SYNC, Wire, parse

from .figures import Effort, Result, table
from .rig import Rig
from .rows import pid_of

ALIASES = itertools.count()


def family_memory(pid: int) -> float:
    """The peaks of a process and its children, in MB."""
    children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                for child in (task / "children").read_text().split()]
    return sum(peak_memory(each) for each in [pid, *children]) / 2**20


def rewrite_time(wire: Wire, branches: int) -> float:
    """A Parse of two statements is rewritten in full and then refused, without the server."""
    sql = " UNION ALL ".join(
        f"SELECT a.id AS n{next(ALIASES)} FROM t0 a JOIN t1 b ON b.id = a.id WHERE a.name LIKE 'x%'"
        for _ in range(branches))
    start = time.perf_counter()
    replies = wire.send(parse(f"{sql}; {sql.partition(' UNION')[0]}"), SYNC).until()
    elapsed = time.perf_counter() - start
    assert "multiple commands" in replies.error["M"], replies
    return elapsed * 1000


def measure(rig: Rig, effort: Effort, branches: int = 20, tables: int = 200,
            tenants: int = 100) -> list[str]:
    database = rig.postgres.create_database()
    with database.connect() as connection:
        for number in range(tables):
            connection.execute(f"CREATE TABLE t{number} (id int PRIMARY KEY, tenant_id int,"
                               " name text, amount numeric, at timestamptz)")
    with Rowfence(database.url(), "tenant_column: tenant_id") as rowfence:
        start = time.perf_counter()
        rowfence.start()
        started = time.perf_counter() - start
        for tenant in range(tenants):
            with Wire(rowfence.token(tenant)) as wire:
                assert wire.ask("SELECT count(*) FROM t0").value == "0"
        with Wire(rowfence.token(1)) as wire:
            rewriting = statistics.median(rewrite_time(wire, branches)
                                          for _ in range(effort.repeats * 3))
        memory = family_memory(pid_of(rowfence))
    database.drop()
    return [f"{branches} joins, {tables:,} tables, {tenants:,} tenants", f"{rewriting:.1f} ms",
            f"{started:.2f} s", f"{memory:.0f} MB"]


def growth(rig: Rig, effort: Effort) -> Result:
    return Result(detail=table(
        ["Size", "Rewriting a new statement", "Start", "Peak memory, with the parsers"],
        [measure(rig, effort), measure(rig, effort, branches=200),
         measure(rig, effort, tables=2000), measure(rig, effort, tenants=1000)]))
