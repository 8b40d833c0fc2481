"""Judges a stream of statements, counts the verdicts, and keeps a small example of each fault."""
from collections import Counter
from dataclasses import replace
from typing import Iterable

from .marked import shrink
from .referee import DIFFERENT, INVALID, LEAK, OVERSTEP, REFUSED, SAME, SLOW, Referee, Verdict
from .statements import Statement


class Campaign:
    def __init__(self, referee: Referee, examples_of_each: int = 1):
        self.referee = referee
        self.examples_of_each = examples_of_each
        self.kinds: Counter[str] = Counter()
        self.reasons: Counter[tuple[str, str]] = Counter()
        self.examples: list[str] = []

    def run(self, statements: Iterable[Statement]) -> "Campaign":
        for statement in statements:
            verdict = self.referee.judge(statement)
            self.kinds[verdict.kind] += 1
            self.reasons[verdict.kind, verdict.reason] += 1
            is_new = self.reasons[verdict.kind, verdict.reason] <= self.examples_of_each
            if is_new and (verdict.is_fault or verdict.kind == REFUSED):
                self.examples.append(self.example(statement, verdict))
        return self

    def example(self, statement: Statement, verdict: Verdict) -> str:
        def still_fails(candidate: Statement) -> bool:
            again = self.referee.judge(candidate)
            return (again.kind, again.reason) == (verdict.kind, verdict.reason)

        for simpler in ({"disabled": ()}, {"extended": False}, {"as_parameters": False}):
            if still_fails(candidate := replace(statement, **simpler)):
                statement = candidate
        small = shrink(statement.marked, lambda text: still_fails(replace(statement, marked=text)))
        statement = replace(statement, marked=small)
        detail = self.referee.judge(statement).detail or verdict.detail
        return f"{verdict.kind}: {verdict.reason}\n{statement}\n{detail}".strip()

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
            if kind != SAME and kind in reasons_of:
                lines += [f"{number:14}  {reason}" for (of, reason), number
                          in self.reasons.most_common() if of == kind and reason][:15]
        return "\n".join(lines)
