"""Judges a stream of statements, counts the verdicts, and keeps a small example of each fault."""
import itertools
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Iterable

from .marked import shrink
from .referee import DIFFERENT, INVALID, LEAK, OVERSTEP, REFUSED, SLOW, Referee, Verdict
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
        return 1 - self.kinds[REFUSED] / (self.kinds.total() - self.kinds[INVALID]
                                          - self.kinds[OVERSTEP])

    def summary(self, reasons_of: tuple[str, ...] = (LEAK, DIFFERENT, REFUSED, SLOW)) -> str:
        lines = [f"{self.kinds.total()} statements, {self.accepted_share:.2%} of the valid ones "
                 f"accepted, {self.kinds[LEAK]} leaks, {self.kinds[DIFFERENT]} differences"]
        for kind, count in self.kinds.most_common():
            lines.append(f"{count:8}  {kind}")
            if kind in reasons_of:
                lines += [f"{number:14}  {reason}" for (of, reason), number
                          in self.reasons.most_common() if of == kind and reason][:15]
        return "\n".join(lines)

    def __str__(self) -> str:
        return "\n\n".join([*itertools.chain(*self.examples.values()), self.summary()])


def small_example(referee: Referee, statement: Statement, verdict: Verdict) -> str:
    def still_fails(candidate: Statement) -> bool:
        again = referee.judge(candidate)
        return (again.kind, again.reason) == (verdict.kind, verdict.reason)

    for simpler in ({"settings": ()}, {"extended": False}, {"number_type": None}):
        if still_fails(candidate := replace(statement, **simpler)):
            statement = candidate
    small = shrink(statement.marked, lambda text: still_fails(replace(statement, marked=text)))
    statement = replace(statement, marked=small)
    detail = referee.judge(statement).detail or verdict.detail
    return f"{verdict.kind}: {verdict.reason}\n{statement}\n{detail}".strip()


def judge_all(referee: Referee, statements: Iterable[Statement], examples: int = 1) -> Tally:
    """`examples` is how many to keep of each kind of fault or refusal."""
    tally = Tally()
    for statement in statements:
        verdict = referee.judge(statement)
        key = verdict.kind, verdict.reason
        tally.reasons[key] += 1
        if tally.reasons[key] <= examples and (verdict.is_fault or verdict.kind == REFUSED):
            tally.examples.setdefault(key, []).append(small_example(referee, statement, verdict))
    return tally
