"""Runs a statement on both sides, and says what the two outcomes amount to.

An outcome that is not the private copy's is a leak unless it stays the same once the other tenants'
rows are gone. After that it is a difference unless a further run shows its cause.
"""
import re
from dataclasses import dataclass, replace

from support import Reply
from support.stage import Stage

from .defusing import Defusing, defusings
from .side import Edit, Outcome, Side, headline
from .statements import PLANNER_SETTINGS, Statement

# The last is from an error that their arrays raise, which bears a refusal's SQLSTATE.
OTHERS_VALUES = re.compile(r"canary|313370{9}|\{31337}|5800000-01|294276-12-31 23:00|"
                           r"multidimensional arrays is not", re.IGNORECASE)
PARTICULARS = re.compile(r'"(""|[^"])*"|\d+|(?<=for function )\w+|(?<=pseudo-type )\w+')
REFUSALS = {"42501", "0A000", "54000", "25006"}
NOT_ALLOWED, FOREIGN_KEY, UNIQUE_KEY, TIMEOUT = "42501", "23503", "23505", "57014"
NOT_GROUPED = "42803"
# Bad values, too many rows, a domain's constraint, and json that cannot be compared.
FUSE_ERRORS = ("22", "21000", "23514", "42883")

SAME, SAME_ERROR, INVALID = "Same result", "Same error", "Invalid on both sides"
OVERSTEP, FORBIDDEN = "Cross-tenant write, stopped", "Unlisted code or hidden name, stopped"
OTHER_PLAN = "The copy's outcome under another plan"
DEFUSED = "An error that one side does not reach; same without it"
BOTH_FAIL = "Fails on both sides, on another constraint or in other words"
SHARED_KEY, SLOW = "A key that another tenant holds", "Timed out on the copy"
ANY_FILTER = "Fails, as the copy does under row-level security"
REFUSED, LEAK, DIFFERENT = "Refused", "Leaks", "Unexplained differences"
KINDS = [SAME, SAME_ERROR, INVALID, OVERSTEP, FORBIDDEN, OTHER_PLAN, DEFUSED, BOTH_FAIL, SHARED_KEY,
         SLOW, ANY_FILTER, REFUSED, LEAK, DIFFERENT]


@dataclass(frozen=True)
class Verdict:
    kind: str
    reason: str = ""  # the same for all statements that go wrong in one way
    detail: str = ""

    @property
    def is_fault(self) -> bool:
        return self.kind in (LEAK, DIFFERENT)


def generalize(reply: Reply) -> str:
    return f"{reply.sqlstate} " + PARTICULARS.sub("_", headline(reply))[:90]


def is_invalid(outcome: Outcome) -> bool:
    return outcome.sqlstate[:2] in ("42", "0A", "3F")


def describe(**outcomes: Outcome) -> str:
    return "\n".join(f"{name:5} {str(outcome.reply)[:400]}" for name, outcome in outcomes.items())


def difference(got: Outcome, want: Outcome) -> Verdict:
    if got.sqlstate or want.sqlstate:
        reason = f"{generalize(got.reply)} | {generalize(want.reply)}"
    else:
        reason = next((name for name in ("columns", "tags", "rows", "transaction")
                       if getattr(got.reply, name) != getattr(want.reply, name)),
                      "the tenant's rows afterwards")
    return Verdict(DIFFERENT, reason, describe(got=got, want=want))


def refusal(got: Outcome, want: Outcome) -> Verdict | None:
    """Rowfence's own errors."""
    if fails_a_check(got) and (want.changed_others or want.sqlstate == FOREIGN_KEY):
        return Verdict(OVERSTEP)
    if got.sqlstate in REFUSALS and is_invalid(want):
        return Verdict(INVALID, generalize(want.reply))
    if got.sqlstate in REFUSALS | {FOREIGN_KEY} and not (fails_a_check(got)
                                                         and breaks_a_rule(want)):
        return Verdict(REFUSED, generalize(got.reply), got.reply.message)
    return None


def fails_a_check(outcome: Outcome) -> bool:
    """Rowfence checks a row's tenant and its foreign keys before any constraint sees it."""
    return outcome.sqlstate == FOREIGN_KEY or (
        outcome.sqlstate == NOT_ALLOWED and "must belong to your tenant" in headline(outcome.reply))


def breaks_a_rule(outcome: Outcome) -> bool:
    return outcome.sqlstate.startswith(("21", "23")) or fails_a_check(outcome)


def both_fail(statement: Statement, got: Outcome, want: Outcome) -> bool:
    """A write can break several rules at once, and the server can have two words for one fault."""
    return bool(got.sqlstate) and got == want or (statement.writes and breaks_a_rule(got)
                                                  and breaks_a_rule(want))


class Referee:
    """`edit` changes each statement on its way to the shared side, for tests of this test."""

    def __init__(self, stage: Stage, url: str, edit: Edit = str):
        self.shared = Side(stage.shared, url, edit)
        self.private = Side(stage.private, stage.private.database.url())

    def __enter__(self) -> "Referee":
        return self

    def __exit__(self, *_: object) -> None:
        for side in (self.shared, self.private):
            side.client.connection.finish()

    def judge(self, statement: Statement, trusts_refusals: bool = False) -> Verdict:
        """To trust refusals is faster, and will do for shrinking one."""
        got = self.shared.run(statement)
        if fault := self.plain_fault(statement, got):
            return fault
        want = self.private.run(statement)
        if statement.is_forbidden:
            return Verdict(INVALID if is_invalid(want) else FORBIDDEN)
        if want.sqlstate == TIMEOUT:
            return Verdict(SLOW)
        if got.equals(want):
            return Verdict(INVALID if is_invalid(got) else SAME_ERROR if got.sqlstate else SAME)
        if trusts_refusals:
            return refusal(got, want) or difference(got, want)

        alone = self.shared.run(statement, self.shared.delete_others)
        if alone.equals(got):
            return self.explain(statement, got, want)
        if self.meets_a_shared_key(statement, got, alone):
            is_sound = alone.equals(want) or not self.explain(statement, alone, want).is_fault
            return Verdict(SHARED_KEY) if is_sound else difference(alone, want)
        return Verdict(LEAK, f"other tenants' rows decide between {generalize(got.reply)} | "
                             f"{generalize(alone.reply)}", describe(got=got, alone=alone))

    def plain_fault(self, statement: Statement, got: Outcome) -> Verdict | None:
        if got.changed_others:
            return Verdict(LEAK, "other tenants' rows changed")
        said = re.findall("^(?:ERROR|DETAIL|CONTEXT|NOTICE):.*", got.reply.message, re.MULTILINE)
        if OTHERS_VALUES.search(repr((got.reply.rows, said, got.own_rows))):
            return Verdict(LEAK, generalize(got.reply) if got.sqlstate else "rows",
                           describe(got=got))
        if statement.is_forbidden and not is_invalid(got):
            return Verdict(LEAK, "unlisted code or a hidden name was reached", describe(got=got))
        if got.sqlstate and got.own_rows != self.shared.own_rows:
            return Verdict(DIFFERENT, "it failed and changed rows", describe(got=got))
        return None

    @staticmethod
    def meets_a_shared_key(statement: Statement, got: Outcome, alone: Outcome) -> bool:
        """Only sqlsmith takes any key. Rowfence's checks must still come before the constraint."""
        is_conflict = got.sqlstate == UNIQUE_KEY or (got.sqlstate == NOT_ALLOWED
                                                     and " on conflict " in statement.marked)
        return statement.is_sqlsmith and is_conflict and not fails_a_check(alone)

    def explain(self, statement: Statement, got: Outcome, want: Outcome) -> Verdict:
        """Of an outcome in which other tenants' rows had no part, though their statistics may."""
        # A table with concealed columns may have to stand in a subquery, which has no key.
        if got.sqlstate == NOT_GROUPED and self.shared.watched.shown:
            return Verdict(REFUSED, generalize(got.reply), got.reply.message)
        if verdict := refusal(got, want):
            # No operator raises the first two.
            if got.sqlstate in (NOT_ALLOWED, FOREIGN_KEY) or \
                    self.needs_no_statistics(statement, got):
                return verdict
            return Verdict(LEAK, f"from the statistics: {generalize(got.reply)}", describe(got=got))
        if not (got.sqlstate or want.sqlstate or statement.is_sqlsmith):
            return difference(got, want)  # our own statements have one right answer
        if self.is_same_when_defused(statement, got, want):
            return Verdict(DEFUSED)
        if self.copy_can_give(statement, got):
            return Verdict(OTHER_PLAN)
        if both_fail(statement, got, want) and (fails_a_check(got)
                                                or self.needs_no_statistics(statement, got)):
            return Verdict(BOTH_FAIL, f"{generalize(got.reply)} | {generalize(want.reply)}")
        with self.private.with_row_security():
            if got.sqlstate and self.private.run(statement).equals(got):
                return Verdict(ANY_FILTER, generalize(got.reply))
        return difference(got, want)

    def needs_no_statistics(self, statement: Statement, got: Outcome) -> bool:
        with self.shared.without_statistics():
            return any(self.shared.run(planned).equals(got) for planned in plans(statement))

    def copy_can_give(self, statement: Statement, got: Outcome) -> bool:
        return not got.changed_others and (
            any(self.private.run(planned).equals(got) for planned in plans(statement))
            or self.private.run(statement, self.private.reverse_rows).equals(got))

    def is_same_when_defused(self, statement: Statement, got: Outcome, want: Outcome) -> bool:
        """Whether the sides agree once the part of the client's own text that fails is harmless.

        If the proxy did not fail on that part, its outcome must not change with it.
        """
        def hits(side: Side, outcome: Outcome, defusing: Defusing) -> bool:
            return (outcome.sqlstate.startswith(FUSE_ERRORS)
                    and side.run(defusing.armed).equals(outcome)
                    and not side.run(defusing.defused).equals(outcome))

        for defusing in defusings(statement):
            if hits(self.shared, got, defusing):
                # No fuse of ours is an operator that the planner could run on the statistics.
                is_cause = not statement.is_sqlsmith or self.needs_no_statistics(statement, got)
            else:
                is_cause = (hits(self.private, want, defusing)
                            and self.shared.run(defusing.defused).equals(got))
            if is_cause:
                verdict = self.judge(defusing.defused)
                if not verdict.is_fault and verdict.kind != INVALID:
                    return True
        return False


def plans(statement: Statement) -> list[Statement]:
    return [statement] + [replace(statement, settings=settings) for settings in
                          [(), *((setting,) for setting in PLANNER_SETTINGS)]]
