"""Runs a statement on both sides, and says what the two replies amount to."""
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable

from support import Client, Dataset, Reply
from support.client import CONNECTION_LOST
from support.stage import Contents, Stage, Watched

from .expressions import FUSE_SQLSTATE
from .statements import PLANNER_SETTINGS, Statement

DATASET = Dataset(Path(__file__).parent / "dataset")

# The last is from an error that their arrays raise, which bears a refusal's SQLSTATE.
OTHERS_VALUES = re.compile(r"canary|313370{9}|\{31337}|5800000-01|multidimensional", re.IGNORECASE)
REFUSALS = {"42501", "0A000", "54000", "25006"}
FOREIGN_KEY, TIMEOUT = "23503", "57014"

SAME, SAME_ERROR, INVALID = "same", "same error", "invalid on both sides"
OVERSTEP, REFUSED = "cross-tenant write stopped", "refused"
OWN_ERROR, UNSTABLE, SLOW = "plan-dependent error on own rows", "not deterministic", "timed out"
SHARED_KEY = "key that another tenant has"
LEAK, DIFFERENT = "LEAK", "DIFFERENT"

Edit = Callable[[str], str]


@dataclass(frozen=True)
class Verdict:
    kind: str
    reason: str = ""  # the same for all statements that go wrong in one way
    detail: str = ""

    @property
    def is_fault(self) -> bool:
        return self.kind in (LEAK, DIFFERENT)


def headline(reply: Reply) -> str:
    return reply.message.partition("\n")[0].removeprefix("ERROR:  ") if reply.sqlstate else ""


def generalize(reply: Reply) -> str:
    return f"{reply.sqlstate} " + re.sub(r'"(""|[^"])*"|\d+|(?<=for function )\w+', "_",
                                         headline(reply))[:90]


class Side:
    """A client's connection, and a superuser's that puts the rows back after each write."""

    def __init__(self, watched: Watched, url: str):
        self.watched, self.url = watched, url
        self.writes = 0
        for at, table in enumerate(watched.tables):
            watched.admin.execute(
                f"CREATE TEMP TABLE IF NOT EXISTS saved_{at} AS TABLE ONLY {table}")
        self.refill = "".join(f"DELETE FROM ONLY {table}; INSERT INTO {table} TABLE saved_{at};"
                              for at, table in enumerate(watched.tables))
        self.connect()

    def connect(self) -> None:
        self.client = Client(self.url)
        self.client.must("SET statement_timeout = '10s'")
        self.settings: tuple[str, ...] = ()

    def run(self, statement: Statement, edit: Edit = str) -> tuple[Reply, Contents]:
        for setting in sorted(set(self.settings) ^ set(statement.settings)):
            is_new = setting in statement.settings
            self.client.must(f"SET {setting}" if is_new else f"RESET {setting.split()[0]}")
        self.settings = statement.settings
        sql, values, types = statement.render()
        reply = self.client.send(edit(sql), values, statement.extended, statement.copy_data, types)
        if reply.sqlstate == CONNECTION_LOST:
            self.connect()
        return reply, self.take_contents() if statement.writes else self.watched.at_start

    def take_contents(self) -> Contents:
        contents = self.watched.contents()
        changed = contents != self.watched.at_start
        self.watched.admin.execute(self.refill * changed + self.watched.reset_sequences)
        self.writes += changed
        if changed and self.writes % 50 == 0:
            self.watched.admin.execute(f"VACUUM {','.join(self.watched.tables)}")
        return contents


class Referee:
    """`edit` changes each statement on its way to the shared side, for tests of this test."""

    def __init__(self, stage: Stage, url: str, edit: Edit = str):
        self.edit = edit
        self.shared = Side(stage.shared, url)
        self.private = Side(stage.private, stage.private.database.url())

    def __enter__(self) -> "Referee":
        return self

    def __exit__(self, *_: object) -> None:
        for side in (self.shared, self.private):
            side.client.connection.finish()

    def judge(self, statement: Statement) -> Verdict:
        got, after = self.shared.run(statement, self.edit)
        start = self.shared.watched.at_start
        if after.others != start.others:
            return Verdict(LEAK, "other tenants' rows changed")
        said = re.findall("^(?:ERROR|DETAIL|CONTEXT|NOTICE):.*", got.message, re.MULTILINE)
        if OTHERS_VALUES.search(repr((got.rows, said, after.own))):
            return Verdict(LEAK, generalize(got) if got.sqlstate else "rows", str(got)[:400])
        if got.sqlstate and after != start:
            return Verdict(DIFFERENT, "it failed and changed rows", headline(got))

        want, wanted = self.private.run(statement)
        if wanted.others != self.private.watched.at_start.others or want.sqlstate == FOREIGN_KEY:
            if got.sqlstate:
                return Verdict(OVERSTEP)
        elif got == want and after.own == wanted.own and headline(got) == headline(want):
            return Verdict(SAME if not got.sqlstate else
                           INVALID if got.sqlstate[:2] in ("42", "0A") else SAME_ERROR,
                           generalize(got) if got.sqlstate else "")
        return self.explain(statement, got, want)

    def explain(self, statement: Statement, got: Reply, want: Reply) -> Verdict:
        states = {got.sqlstate, want.sqlstate}
        detail = f"got  {str(got)[:400]}\nwant {str(want)[:400]}"
        if TIMEOUT in states:
            return Verdict(SLOW, "through the proxy" if want.sqlstate != TIMEOUT else "")
        if got.sqlstate in REFUSALS and want.sqlstate[:2] in ("42", "0A"):
            return Verdict(INVALID, generalize(want))
        # A write can break several rules at once, and which is met first depends on the plan.
        broken_rules = all(state[:2] in ("21", "23") or state == "42501" for state in states)
        if broken_rules and statement.writes and want.sqlstate:
            return Verdict(OVERSTEP if got.sqlstate == "42501" else OWN_ERROR)
        if got.sqlstate in REFUSALS or got.sqlstate == FOREIGN_KEY and not want.sqlstate:
            return Verdict(REFUSED, generalize(got), got.message)
        if FUSE_SQLSTATE in states and all(s[:2] in ("", "21", "23") or s == FUSE_SQLSTATE
                                           for s in states):
            return Verdict(OWN_ERROR)
        if statement.is_sqlsmith and (excuse := self.excuse_sqlsmith(statement, got, want)):
            return excuse
        if states == {""}:
            what = [name for name in ("columns", "tags", "rows", "transaction")
                    if getattr(got, name) != getattr(want, name)] + ["the tenant's rows afterwards"]
            return Verdict(DIFFERENT, what[0], detail)
        return Verdict(DIFFERENT, f"{generalize(got)} | {generalize(want)}", detail)

    def excuse_sqlsmith(self, statement: Statement, got: Reply, want: Reply) -> Verdict | None:
        """Its statements, unlike ours, can be volatile, fail on own rows, and take any key."""
        if got.sqlstate == "23505":
            return Verdict(SHARED_KEY)
        for setting in PLANNER_SETTINGS:
            again, _ = self.private.run(replace(statement, settings=(setting,)))
            if again != want and got.sqlstate in (again.sqlstate, want.sqlstate):
                return Verdict(UNSTABLE)
        return None
