"""Runs each statement with a right guess and with a wrong one, which must not be told apart."""
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Iterable

from support import Client

from ..marked import shrink
from ..statements import Statement
from .generator import GUESS

SCHEMA = (Path(__file__).parent / "schema.sql").read_text()
POLICY = (Path(__file__).parent / "policy.yaml").read_text()
LEAK, REJECTED = "told the guesses apart", "rejected by the verifier"
FAILED, RAN, OTHER = "failed with both", "ran with both", "invalid or refused"


def verdict(client: Client, statement: Statement) -> str:
    replies = []
    for guess in "hidden", "absent":
        sql, values, types = statement.render()
        client.must(";".join(["BEGIN", *(f"SET LOCAL {each}" for each in statement.settings)]))
        replies.append(client.send(sql.replace(GUESS, guess), values, types=types))
        client.must("ROLLBACK")
    right, wrong = replies
    if "could not confirm" in right.message:
        return REJECTED
    if (right.sqlstate, right.rows, right.tags) != (wrong.sqlstate, wrong.rows, wrong.tags):
        return LEAK
    return FAILED if right.sqlstate[:2] in ("21", "22") else OTHER if right.sqlstate else RAN


@dataclass
class Outcomes:
    verdicts: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(self.verdicts + other.verdicts, self.examples + other.examples)

    def __str__(self) -> str:
        counts = [f"{count:,} {name}" for name, count in self.verdicts.most_common()]
        return "\n".join([f"Guesses: {', '.join(counts)}", *self.examples])


def compare_all(client: Client, statements: Iterable[Statement], examples: int = 3) -> Outcomes:
    outcomes = Outcomes()
    for statement in statements:
        found = verdict(client, statement)
        outcomes.verdicts[found] += 1
        if found in (LEAK, REJECTED) and outcomes.verdicts[found] <= examples:
            small = shrink(statement.marked, lambda marked: found == verdict(
                client, replace(statement, marked=marked)))
            outcomes.examples.append(f"{found}: {replace(statement, marked=small)}")
    return outcomes
