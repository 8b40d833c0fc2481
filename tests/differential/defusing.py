"""Makes harmless the part of a statement that can fail by itself, to show that it is the cause."""
import re
from collections import defaultdict
from dataclasses import replace
from typing import Iterator, NamedTuple

from .expressions import DEFUSED
from .statements import Statement

FUSES = re.compile("|".join(map(re.escape, DEFUSED)))
# Each gives a NULL of the call's type that the planner cannot foresee, so it skips nothing else.
# The first two get the same plan.
RUN = "case when now() is not null then case when num_nulls({0}) = 2 then {0} end end"
NOT_RUN = "case when now() is null then case when num_nulls({0}) = 2 then {0} end end"
NOT_PLANNED = "case when now() is null then case when false then {0} end end"


class Defusing(NamedTuple):
    """If the first fails and the second does not, the part that they differ in is the cause."""
    armed: Statement
    defused: Statement


def call_groups(sql: str) -> list[list[str]]:
    """sqlsmith's calls one by one, the shortest first, and then those that fail in the same way."""
    families, starts = defaultdict(set), []
    for sign in re.finditer(r"(?:pg_catalog\.(\w+))?\(|\)", sql):
        if sign[0] != ")":
            starts.append(sign)
        elif name := (start := starts.pop())[1]:
            families[re.sub(r"\w+range$", "range", name)].add(sql[start.start():sign.end()])
    calls = sorted((call for family in families.values() for call in family),
                   key=lambda call: (len(call), call))
    return [[call] for call in calls] + [sorted(family) for family in families.values()
                                         if len(family) > 1]


def defusings(statement: Statement) -> Iterator[Defusing]:
    def edited(pattern: re.Pattern[str], form: str) -> Statement:
        return replace(statement, marked=pattern.sub(lambda found: form.format(found[0]), sql))

    sql = statement.marked
    if statement.is_sqlsmith:
        for group in call_groups(sql):
            calls = re.compile("|".join(map(re.escape, group)))
            yield Defusing(replace(statement, marked=f"explain {sql}"), edited(calls, NOT_PLANNED))
            yield Defusing(edited(calls, RUN), edited(calls, NOT_RUN))
    elif FUSES.search(sql):
        harmless = FUSES.sub(lambda found: DEFUSED[found[0]], sql)
        yield Defusing(statement, replace(statement, marked=harmless))
