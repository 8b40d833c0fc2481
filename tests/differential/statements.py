"""The streams of statements: our own generator's, and sqlsmith's."""
import random
import re
import subprocess
from dataclasses import dataclass, replace
from typing import Iterator

from support import Database

from .marked import OPEN, mark, plain, replace_literals
from .probes import Probes

GENERIC_PLAN = "plan_cache_mode = force_generic_plan"
PLANNER_SETTINGS = [f"enable_{method} = off" for method in (
    "seqscan", "indexscan", "bitmapscan", "hashjoin", "mergejoin", "nestloop", "hashagg", "sort",
    "material", "memoize")] + ["join_collapse_limit = 1", GENERIC_PLAN]
# What drivers declare a number to be: nothing, smallint, bigint, numeric and float8.
NUMBER_TYPES = [0, 21, 20, 1700, 701]

# sqlsmith passes over functions of this prefix. Those renamed here inspect or administer the
# server, and would get two thirds of its statements refused before any table is read.
HIDE_SERVER_FUNCTIONS = """
    DROP SCHEMA hidden CASCADE;
    UPDATE pg_proc SET proname = 'ri_fkey_' || oid WHERE proname NOT IN ('version', 'format')
        AND (provolatile <> 'i' OR proargtypes::regtype[] || prorettype::regtype
             && '{cstring,oid,aclitem,regclass}')
"""


@dataclass(frozen=True)
class Statement:
    marked: str
    writes: bool = False
    copy_data: str = ""
    extended: bool = False
    number_type: int | None = None  # unless None, literals are sent as parameters
    settings: tuple[str, ...] = ()
    is_sqlsmith: bool = False
    is_forbidden: bool = False

    def render(self) -> tuple[str, list[str], list[int]]:
        """The SQL, its parameters, and their types."""
        values: list[str] = []
        types: list[int] = []

        def to_parameter(kind: str, literal: str, before: str) -> str:
            is_compared = before.endswith(("= ", "< ", "> "))
            values.append(literal if kind == "I" else literal[1:-1].replace("''", "'"))
            types.append(self.number_type if kind == "I" and is_compared else 0)
            return f"${len(values)}" + ("::int" if kind == "I" and not is_compared else "")
        if self.number_type is None:
            return plain(self.marked), [], []
        return plain(replace_literals(self.marked, to_parameter)), values, types

    def __str__(self) -> str:
        sql, values, types = self.render()
        settings = "".join(f"SET {setting}; " for setting in self.settings)
        parameters = f" -- with {values} of types {types}" if values else ""
        return f"{settings}{sql}{parameters}\n{self.copy_data}".strip()


def generated(seed: int, write_share: float = 0.25) -> Iterator[Statement]:
    chance = random.Random(seed)
    generator = Probes(chance)
    settings: tuple[str, ...] = ()
    while True:
        if generator.maybe(0.1):
            settings = tuple(chance.sample(PLANNER_SETTINGS, chance.choice([0, 0, 1, 2, 4])))
            # Tables this small would hardly ever be read by an index.
            if generator.maybe(0.2) and PLANNER_SETTINGS[0] not in settings:
                settings += (PLANNER_SETTINGS[0],)
        generator.begin(budget=chance.choice([0, 2, 3, 4, 6, 8, 12]))
        writes = generator.maybe(write_share)
        if not writes and generator.maybe(0.02):
            yield Statement(generator.trespass(), is_forbidden=True)
            continue
        read = generator.pick([generator.read] * 8 + [generator.ambush, generator.tripwire])
        marked, data = generator.write() if writes else (read(), "")
        is_single = not plain(marked).startswith(("DECLARE", "COPY"))
        number_type = chance.choice(NUMBER_TYPES) if is_single and generator.maybe(0.2) else None
        statement = Statement(marked, writes, data, is_single and generator.maybe(0.3),
                              number_type, settings)
        # Only in a generic plan is a parameter not a constant.
        if is_single and f"{OPEN}P" in marked and generator.maybe(0.7):
            statement = replace(statement, number_type=0, settings=(GENERIC_PLAN,))
        yield statement
        # The same shape again, which the plan cache serves.
        if generator.maybe(0.15):
            varied = replace_literals(marked, lambda kind, literal, _: (
                mark(kind, literal) if kind == "P" else generator.literal(kind)))
            if varied != marked:
                yield replace(statement, marked=varied)


def from_sqlsmith(expendable: Database, seed: int, count: int) -> Iterator[Statement]:
    """Its samples and its limits without an order are taken out, since they pick rows by chance."""
    if count == 0:
        return
    expendable.execute(HIDE_SERVER_FUNCTIONS, user="postgres")
    output = subprocess.run(["sqlsmith", f"--target={expendable.url()}", f"--seed={seed}",
                             "--dry-run", "--exclude-catalog", f"--max-queries={count}"],
                            check=True, capture_output=True, text=True).stdout
    for sql in filter(str.strip, output.split(";\n")):
        sql = re.sub("Odd Notes|Org Id", r'"\g<0>"', sql)  # it quotes no name
        sql = re.sub(r"as any(range|multirange)\b", r"as int4\1", sql)  # no value has such a type
        sql = re.sub(r"tablesample \w+ \([\d.]+\)", "", sql)
        sql = re.sub(r"limit (?!1 offset)\d+", "", sql).replace("limit 1 ", "order by 1 limit 1 ")
        writes = bool(re.search(r"\b(insert|update|delete|merge)\b", sql, re.IGNORECASE))
        yield Statement(" ".join(sql.split()), writes, is_sqlsmith=True)
