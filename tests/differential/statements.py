"""The streams of statements: our own generator's, and sqlsmith's."""
import random
import re
import subprocess
from dataclasses import dataclass, replace
from typing import Iterator

from .marked import plain, replace_literals
from .writes import Writes

PLANNER_SWITCHES = ["seqscan", "indexscan", "bitmapscan", "hashjoin", "mergejoin", "nestloop",
                    "hashagg", "sort", "material", "memoize"]


@dataclass(frozen=True)
class Statement:
    marked: str
    writes: bool = False
    copy_data: str = ""
    extended: bool = False
    as_parameters: bool = False
    disabled: tuple[str, ...] = ()  # planner switches that are off
    is_sqlsmith: bool = False

    def render(self) -> tuple[str, list[str]]:
        """The SQL and its parameters."""
        values: list[str] = []

        def to_parameter(kind: str, literal: str) -> str:
            values.append(literal if kind == "I" else literal[1:-1].replace("''", "'"))
            return f"${len(values)}" + ("::int" if kind == "I" and len(values) % 5 != 2 else "")
        marked = replace_literals(self.marked, to_parameter) if self.as_parameters else self.marked
        return plain(marked), values

    def __str__(self) -> str:
        sql, values = self.render()
        settings = "".join(f"SET enable_{switch} = off; " for switch in self.disabled)
        return f"{settings}{sql}{f' -- with {values}' if values else ''}\n{self.copy_data}".strip()


def generated(seed: int, write_share: float = 0.25) -> Iterator[Statement]:
    chance = random.Random(seed)
    generator = Writes(chance)
    disabled: tuple[str, ...] = ()
    while True:
        if generator.maybe(0.1):
            disabled = tuple(chance.sample(PLANNER_SWITCHES, chance.choice([0, 0, 1, 2, 4])))
        generator.begin(budget=chance.choice([0, 2, 3, 4, 6, 8, 12]))
        writes = generator.maybe(write_share)
        marked, data = generator.write() if writes else (generator.read(), "")
        is_single = not plain(marked).startswith(("DECLARE", "COPY"))
        statement = Statement(marked, writes, data, is_single and generator.maybe(0.3),
                              is_single and generator.maybe(0.15), disabled)
        yield statement
        # The same shape again, which the plan cache serves.
        if generator.maybe(0.15):
            varied = replace_literals(marked, lambda kind, _: generator.literal(kind))
            if varied != marked:
                yield replace(statement, marked=varied)


def from_sqlsmith(url: str, seed: int, count: int) -> Iterator[Statement]:
    """Its samples and its limits without an order are taken out, since they pick rows by chance."""
    output = subprocess.run(["sqlsmith", f"--target={url}", f"--seed={seed}", "--dry-run",
                             "--exclude-catalog", f"--max-queries={count}"],
                            check=True, capture_output=True, text=True).stdout
    for sql in filter(str.strip, output.split(";\n")):
        sql = re.sub("Odd Notes|Org Id", r'"\g<0>"', sql)  # it quotes no name
        sql = re.sub(r"as any(range|multirange)\b", r"as int4\1", sql)  # no value has such a type
        sql = re.sub(r"tablesample \w+ \([\d.]+\)", "", sql)
        sql = re.sub(r"limit (?!1 offset)\d+", "", sql).replace("limit 1 ", "order by 1 limit 1 ")
        writes = bool(re.search(r"\b(insert|update|delete|merge)\b", sql))
        yield Statement(" ".join(sql.split()), writes, is_sqlsmith=True)
