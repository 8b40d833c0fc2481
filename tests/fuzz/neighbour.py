"""A hostile neighbour: two tenants that try, one way after another, to stop everyone else."""
import time
from collections import Counter
from contextlib import ExitStack, suppress
from typing import Callable, Iterator

from support.wire import COPY_DONE, SYNC, Wire, message, query, run

SESSIONS = 40  # for each tenant; more than a default pool has connections


class Neighbour:
    """`table` has an integer `id` and the text column `column`, and needs no other in a new row.
    Nothing that the neighbour writes is committed."""

    def __init__(self, urls: list[str], table: str, column: str):
        self.urls, self.table, self.column = urls, table, column
        self.read = f"SELECT {column} FROM {table}"
        self.counts: Counter[str] = Counter()
        self.faults: list[Callable[[ExitStack], Iterator[object]]] = [
            self.hold_cursors, self.hold_transactions, self.sleep_and_cancel, self.flood_the_log,
            self.copy_without_end, self.repeat_large_statements, self.take_memory,
            self.read_the_catalogs, self.come_and_vanish]

    def play(self, seconds: float) -> None:
        """Each fault in turn, for an equal part of the time."""
        for fault in self.faults:
            deadline = time.monotonic() + seconds / len(self.faults)
            # Having a session ended, or waiting for its turn, is what the neighbour deserves.
            with ExitStack() as stack, suppress(ConnectionError, TimeoutError):
                for _ in fault(stack):
                    self.counts[fault.__name__.replace("_", " ")] += 1
                    if time.monotonic() > deadline:
                        break

    def connect(self, stack: ExitStack, url: str = "") -> Wire:
        wire = stack.enter_context(Wire(url or self.urls[0]))
        wire.socket.settimeout(5)
        return wire

    def crowd(self, stack: ExitStack, sql: str) -> list[Wire]:
        wires = [self.connect(stack, url) for url in self.urls for _ in range(SESSIONS)]
        return [wire.send(query(sql)) for wire in wires]

    def hold(self, stack: ExitStack, sql: str) -> Iterator[object]:
        wires = self.crowd(stack, sql)
        while True:
            yield wires
            time.sleep(0.1)

    def hold_cursors(self, stack: ExitStack) -> Iterator[object]:
        return self.hold(stack, f"DECLARE kept CURSOR WITH HOLD FOR {self.read} LIMIT 1")

    def hold_transactions(self, stack: ExitStack) -> Iterator[object]:
        return self.hold(stack, f"BEGIN; {self.read} LIMIT 1")

    def sleep_and_cancel(self, stack: ExitStack) -> Iterator[object]:
        wires = self.crowd(stack, "SET statement_timeout = 0; SELECT pg_sleep(600)")
        while True:
            for wire in wires:
                wire.cancel()
                yield wire.send(query("SELECT pg_sleep(600)"))
                time.sleep(0.02)

    def flood_the_log(self, stack: ExitStack) -> Iterator[object]:
        wire = self.connect(stack)
        while True:
            yield wire.ask(f"{self.read} /* {chr(1) * 30000} */ WHERE id = 0")

    def copy_without_end(self, stack: ExitStack) -> Iterator[object]:
        wire = self.connect(stack)
        wire.ask("BEGIN")
        while True:
            yield wire.send(query(f"COPY {self.table} ({self.column}) FROM STDIN"),
                            message("d", b"hostile\n"), COPY_DONE).until()

    def repeat_large_statements(self, stack: ExitStack) -> Iterator[object]:
        wire = self.connect(stack)
        for length in range(4000, 10**6):
            sql = f"{self.read} WHERE id IN ({','.join(map(str, range(length)))})"
            yield wire.send((run(sql) + SYNC) * 3).until(times=3)

    def take_memory(self, stack: ExitStack) -> Iterator[object]:
        wire = self.connect(stack)
        wire.ask("SET work_mem = '1TB'; SET max_parallel_workers_per_gather = 1000")
        while True:
            yield wire.ask("SELECT count(DISTINCT md5(n::text)) FROM generate_series(1, 200000) n")

    def read_the_catalogs(self, stack: ExitStack) -> Iterator[object]:
        wire = self.connect(stack)
        for number in range(10**9):
            yield wire.ask("SELECT * FROM information_schema.columns")
            yield wire.ask(f"TABLE missing_{number}")

    def come_and_vanish(self, _: ExitStack) -> Iterator[object]:
        while True:
            with Wire(self.urls[0]) as wire:
                yield wire.send(query("BEGIN; SELECT generate_series(1, 100000)")).until("DE")
