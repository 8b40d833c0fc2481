"""Judges a stream of statements, counts the verdicts, and keeps a small example of each fault."""
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Iterable

from .marked import shrink
from .referee import (ANY_FILTER, BOTH_FAIL, DIFFERENT, FORBIDDEN, INVALID, KINDS, LEAK, OVERSTEP,
                      REFUSED, Referee, Verdict)
from .statements import Statement


@dataclass
class Tally:
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.reasons + other.reasons, other.examples | self.examples)

    @property
    def kinds(self) -> Counter[str]:
        return Counter(kind for kind, _ in self.reasons.elements())

    @property
    def faults(self) -> int:
        return self.kinds[LEAK] + self.kinds[DIFFERENT]

    @property
    def accepted_share(self) -> float:
        """Of the statements that are valid and stay within the tenant."""
        kinds = self.kinds
        valid = kinds.total() - kinds[INVALID] - kinds[OVERSTEP] - kinds[FORBIDDEN]
        return 1 - (kinds[REFUSED] + kinds[ANY_FILTER]) / max(valid, 1)

    def __str__(self) -> str:
        return report({"Count": self})


def report(tallies: dict[str, Tally]) -> str:
    """The examples, and then Markdown tables with a column for each tally."""
    def row(name: str, cells: Iterable[object]) -> str:
        texts = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells)
        return f"| {name} | {' | '.join(texts)} |"

    def table(title: str, rows: list[str]) -> str:
        return "\n".join([row(title, tallies), "|---|" + "---:|" * len(tallies), *rows])

    each, every = tallies.values(), sum(tallies.values(), Tally())
    kinds = [tally.kinds for tally in each]
    rows = [row("Statements", (counts.total() for counts in kinds))]
    for kind in KINDS:
        if kind in (LEAK, DIFFERENT):
            rows.append(row(f"**{kind}**", (f"**{counts[kind]:,}**" for counts in kinds)))
        elif kind == REFUSED or any(counts[kind] for counts in kinds):
            rows.append(row(kind, (counts[kind] for counts in kinds)))
        if kind == REFUSED:
            rows.append(row("Accepted, of the valid ones within the tenant",
                            (f"{tally.accepted_share:.2%}" for tally in each)))
    parts = [example for tally in each for examples in tally.examples.values()
             for example in examples]
    for kind in (LEAK, DIFFERENT, BOTH_FAIL, ANY_FILTER, REFUSED):
        keys = [key for key, _ in every.reasons.most_common() if key[0] == kind]
        if keys:
            parts.append(table(kind, [row(f"`{key[1]}`".replace("|", "/"),
                                          (tally.reasons[key] for tally in each)) for key in keys]))
    return "\n\n".join([*parts, table("Verdict", rows)])


def small_example(referee: Referee, statement: Statement, verdict: Verdict) -> str:
    def still_fails(candidate: Statement) -> bool:
        again = referee.judge(candidate, trusts_refusals=verdict.kind == REFUSED)
        return (again.kind, again.reason) == (verdict.kind, verdict.reason)

    for simpler in ({"settings": ()}, {"extended": False}, {"number_type": None}):
        if still_fails(candidate := replace(statement, **simpler)):
            statement = candidate
    small = shrink(statement.marked, lambda text: still_fails(replace(statement, marked=text)))
    statement = replace(statement, marked=small)
    detail = referee.judge(statement).detail or verdict.detail
    return f"{verdict.kind}: {verdict.reason}\n{statement}\n{detail}".strip()


def judge_all(referee: Referee, statements: Iterable[Statement], examples: int = 1) -> Tally:
    """`examples` is how many to keep of each kind of fault, and of refusal of our own."""
    tally = Tally()
    for statement in statements:
        verdict = referee.judge(statement)
        key = verdict.kind, verdict.reason
        tally.reasons[key] += 1
        is_shown = verdict.is_fault or verdict.kind == REFUSED and not statement.is_sqlsmith
        if is_shown and tally.reasons[key] <= examples:
            tally.examples.setdefault(key, []).append(small_example(referee, statement, verdict))
    return tally
