"""Runs statements in both worlds, counts what told them apart, and keeps small examples."""
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Iterable, Iterator

from support import Database, Postgres, Rowfence

from ..marked import shrink
from ..statements import Statement
from .generator import FAMILIES
from .world import PLAIN, Layout, Observation, World, create_world

SAME, SAME_ERROR = "Same", "Same error"

Worlds = tuple[World, World]


@dataclass
class Findings:
    verdicts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by family and verdict
    examples: list[str] = field(default_factory=list)

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(self.verdicts + other.verdicts, self.examples + other.examples)

    @property
    def channels(self) -> set[str]:
        """Those that told the worlds apart."""
        return {verdict for _, verdict in self.verdicts} - {SAME, SAME_ERROR}

    def __str__(self) -> str:
        def row(title: str, verdict: str) -> str:
            counts = (f"{self.verdicts[family, verdict]:,}" for family in FAMILIES)
            return f"| {title} | {' | '.join(counts)} |"
        table = [f"| Two worlds | {' | '.join(FAMILIES)} |", "|---|" + "---:|" * len(FAMILIES),
                 row(SAME, SAME), row(SAME_ERROR, SAME_ERROR),
                 *(row(f"**Told apart by {name}**", name) for name in sorted(self.channels))]
        return "\n\n".join([*self.examples, "\n".join(table)])


@contextmanager
def two_databases(server: Postgres, layout: Layout = PLAIN) -> Iterator[list[Database]]:
    databases = [create_world(server, is_second, layout) for is_second in (False, True)]
    try:
        yield databases
    finally:
        for database in databases:
            database.drop()


@contextmanager
def through_proxies(databases: list[Database], layout: Layout = PLAIN) -> Iterator[Worlds]:
    with ExitStack() as stack:
        def enter(database: Database) -> World:
            proxy = stack.enter_context(Rowfence(database.url(), layout.policy)).start()
            url = proxy.token(write=True, claims=layout.claims)
            return stack.enter_context(World(database, url))
        yield enter(databases[0]), enter(databases[1])


def compare(worlds: Worlds, statement: Statement) -> tuple[str, Observation, Observation]:
    """The verdict is the channel that differs, if any does. No difference is excused."""
    first, second = (world.observe(statement) for world in worlds)
    agreement = SAME_ERROR if first["error"] else SAME
    return next((name for name in first if first[name] != second[name]), agreement), first, second


def small_example(worlds: Worlds, statement: Statement, channel: str) -> str:
    def still_differs(candidate: Statement) -> bool:
        return compare(worlds, candidate)[0] == channel

    for simpler in ({"settings": ()}, {"extended": False}, {"number_type": None}):
        if still_differs(candidate := replace(statement, **simpler)):
            statement = candidate
    small = shrink(statement.marked, lambda text: still_differs(replace(statement, marked=text)))
    statement = replace(statement, marked=small)
    _, first, second = compare(worlds, statement)
    return (f"Told apart by {channel}: {statement}\n"
            f"first  {str(first[channel])[:400]}\nsecond {str(second[channel])[:400]}")


def compare_all(worlds: Worlds, statements: Iterable[tuple[str, Statement]],
                examples: int = 1) -> Findings:
    """`examples` is how many to keep for each family and channel."""
    findings = Findings()
    for family, statement in statements:
        verdict = compare(worlds, statement)[0]
        findings.verdicts[family, verdict] += 1
        if verdict not in (SAME, SAME_ERROR) and findings.verdicts[family, verdict] <= examples:
            findings.examples.append(small_example(worlds, statement, verdict))
    return findings
