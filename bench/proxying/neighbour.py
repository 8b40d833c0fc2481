"""What a hostile neighbour costs a quiet tenant."""
import multiprocessing
import time
from functools import partial
from statistics import quantiles
from typing import Callable

from fuzz.neighbour import Neighbour
from support.wire import Wire

from .figures import Effort, Result, interleave, verdict
from .rig import TENANT, Rig
from .rows import milliseconds

PAUSE = 0.002
SECONDS_FACTOR = 3  # so that each of the neighbour's faults has time to bite


def percentile_99(url: str, goes_on: Callable[[], bool]) -> float:
    times = []
    with Wire(url) as wire:
        while goes_on():
            times.append(milliseconds(wire, f"SELECT name FROM customers WHERE id = {TENANT}"))
            time.sleep(PAUSE)
    return quantiles(times, n=100)[-1]


def neighbour(rig: Rig, effort: Effort) -> Result:
    rig.database.execute("CREATE TABLE scraps (id serial PRIMARY KEY, tenant_id int, body text)")
    proxy = rig.start_rowfence()
    url, seconds = proxy.token(TENANT), effort.seconds * SECONDS_FACTOR
    hostile = Neighbour([proxy.token(tenant, write=True) for tenant in (1, 2)], "scraps", "body")

    def alone() -> float:
        deadline = time.monotonic() + effort.seconds
        return percentile_99(url, lambda: time.monotonic() < deadline)

    def beside(url: str) -> float:
        # A process, since a thread would hold up the measuring one.
        process = multiprocessing.get_context("fork").Process(target=hostile.play, args=[seconds])
        process.start()
        try:
            return percentile_99(url, process.is_alive)
        finally:
            process.join()
            assert process.exitcode == 0, "the neighbour failed"

    # The neighbour also takes the processors, which a direct connection feels as well.
    times = interleave(min(effort.repeats, 5), {"alone": alone, "beside": partial(beside, url),
                                                "direct": partial(beside, rig.database.url())})
    proxy.stop()
    ratio = times["beside"].median / times["alone"].median
    return Result([["99th percentile beside a hostile neighbour", times["beside"].show("ms", 2),
                    "rowfence without it", times["alone"].show("ms", 2), f"{ratio:.2f}×",
                    verdict("within 2×", ratio <= 2)],
                   ["the same", times["beside"].show("ms", 2), "a direct connection beside it",
                    times["direct"].show("ms", 2),
                    f"{times['beside'].median / times['direct'].median:.2f}×", ""]])
