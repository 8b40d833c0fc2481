"""Expressions, many of which fail on other tenants' values and on no others."""
import random
import re
from typing import Callable, Sequence, TypeVar

from .marked import mark
from .model import CONSTANTS, EXTREMES, Scope

T = TypeVar("T")

TEXTS = ["'own0'", "'own1'", "'own2'", "'north'", "''", "'it''s'", "'a\\'", "'é -- /*'", "'7'"]

# In a template, {role} is a column of that role, {i}, {t} and {c} are an integer, a text and a
# condition, {I} and {T} are literals, {op} compares, and {q:roles} is a subquery. {extreme:role} is
# extreme beside other tenants' rows. Each key of LISTS is one of that list.
BAITED_INTEGERS = [
    "{code}::int", "CAST({code} AS smallint)", "60 / {divisor}", "{i} % {divisor}", "{big}::int",
    "({big} + 1)::int", "date_part({unit}, timestamp '2020-03-04')::int", "{amount}::int",
    "jsonb_array_length({doc})", "array_position({tags}, 1)", "{divisor}::positive",
    "extract(day FROM {day}::timestamp)::int", "({doc} ->> 0)::int + length({code}::int::text)",
    "width_bucket({int}, 0, 9, {divisor})", "coalesce({code}::int, 0)", "ascii(chr({divisor}))",
    "({tags})[{code}::int]", "(SELECT {code}::int)", "sign({amount} * {ratio})::int",
    "(SELECT 1 FROM unnest({tags}) u WHERE u > 9)",
    "(SELECT 1 FROM generate_series(1, 2) g WHERE g > 2 * {divisor})",
    "(SELECT max(g) FROM generate_series(1, 3, {divisor}) g)",
    "(SELECT count(*)::int FROM (SELECT FROM regions LIMIT {divisor} - 1) s)",
    "- {low}", "abs({low})", "{low} - 1", "{low} / -1", "{low}::smallint", "{vast}::int",
    "extract(day FROM date_trunc('year', {stamp}))::int", "({stamp}::date - {day}) % 5",
]
BAITED_CONDITIONS = [
    "date_part({unit}, timestamp '2020-01-01') IS NOT NULL", "{text} ~ {pattern}",
    "date_trunc({unit}, timestamp '2020-01-01') IS NULL", "{code} LIKE {pattern}",
    "'x(CANARYx' NOT LIKE {pattern}", "'own1' !~ {pattern}", "{amount} {op} {ratio}",
    "{ratio} {op} {amount}", "{amount} {op} 2.5::float8", "{amount} IN ({ratio}, 1.5)",
    "{amount} BETWEEN {ratio} AND 9", "{amount} IS DISTINCT FROM {ratio}",
    "coalesce({amount}, {ratio}) > 1", "greatest({amount}, {ratio}) IS NULL",
    "nullif({amount}, {ratio}) IS NULL", "{amount} = ANY (ARRAY[1.5, 2.5]::float8[])",
    "({int}, {amount}) {op} ({int}, {ratio})", "{amount} IN ({q:ratio})", "{ratio} IN ({q:amount})",
    "{amount} {op} ALL ({q:ratio})", "CASE {amount} WHEN {ratio} THEN true ELSE false END",
    "ARRAY[{amount}, {ratio}] IS NOT NULL", "{big} = 4::oid", "{big} + 1 > 3",
    "{day} + 99999 > {day}", "{day} + interval '1 day' > '2026-01-05'", "{tags} || 1 = {tags}",
    "({doc} - 0) IS NOT NULL", "{code}::jsonb IS NOT NULL", "{divisor}::positive IS NOT NULL",
    "{text} ~ ANY (ARRAY[{pattern}])", "coalesce({day}, timestamp '2026-01-01') IS NOT NULL",
    "ARRAY[{code}]::int[] <> '{{}}'", "{code} LIKE 'CANARY1%\\' AND {code} <> ''",
    "{code} LIKE 'CAN' || 'ARY%\\'", "{text} SIMILAR TO {pattern}",
    "{text} LIKE 'own%' ESCAPE {code}",
    "{vast} * {vast} > 1", "{stamp} + interval '1 day' > {stamp}", "{stamp} - {stamp} IS NULL",
    "date_trunc('week', {stamp}) {op} {moment}", "extract(epoch FROM {moment}) > 0",
    "ARRAY(SELECT CASE WHEN {theirs} THEN NULL ELSE '{{1}}'::int[] END) IS NULL",
    "cardinality(ARRAY(SELECT {tags} WHERE {theirs} UNION ALL SELECT '{{1}}')) = 1",
    "ARRAY[CASE WHEN {theirs} THEN '{{1,2}}' ELSE '{{1}}'::int[] END, '{{3}}'] IS NULL",
] + 4 * ["{number} {op} {number}", "CASE WHEN {theirs} THEN {fuse_lit} END"] + 2 * [
    "{moment} {op} {moment}"]
# Each is true of other tenants' rows alone, and cannot fail.
THEIRS = ["{divisor} = 0", "{code} LIKE 'CAN%'", "{big} > 9999", "{low} < 0", "{unit} < 'a'"]
NUMBERS = [f"{{{role}}}{cast}" for role in ("big", "amount", "low", "vast") for cast in (
    "", "", "::int2", "::int", "::bigint", "::numeric", "::numeric(6, 1)", "::real", "::float8")]
MOMENTS = [f"{{{role}}}{cast}" for role in ("day", "stamp") for cast in (
    "", "::date", "::timestamp", "::timestamp(0)", "::timestamptz")]
# Each keeps a value and its type, and makes the type harder to infer.
DISGUISES = [
    "coalesce({0}, NULL)", "CASE WHEN true THEN {0} END", "greatest({0})", "nullif({0}, NULL)",
    "(ROW({0})).f1", "(ROW({0})::record).f1", "(SELECT {0})", "(VALUES ({0}))",
    "(SELECT * FROM (SELECT {0} AS id) q)", "(SELECT q.b FROM (SELECT 1, {0}) q (id, b))",
    "(SELECT {0} UNION ALL SELECT NULL WHERE false)", "(SELECT first_value({0}) OVER ())",
]
INTEGERS = [
    "({i} + {i})", "({i} - {I})", "abs({i})", "coalesce({i}, {i})", "nullif({i}, {I})",
    "CASE WHEN {c} THEN {i} ELSE {i} END", "CASE {i} WHEN {I} THEN {i} END", "length({t})",
    "greatest({i}, {i})", "({c})::int", "(- {int})", "(ARRAY[{i}, {i}])[{I}]",
    "(SELECT max(s.v) FROM ({q:int}) s (v))", "cardinality(ARRAY({q:int}))",
    "(SELECT s.v FROM ({q:int}) s (v) ORDER BY 1 LIMIT 1)", "({i} # {i})",
]
TEXT_FORMS = [
    "({t} || {t})", "lower({t})", "coalesce({t}, {T})", "({i})::text", "left({t}, {I})",
    "CASE WHEN {c} THEN {t} END", "{state}::text", "({t} COLLATE \"C\")", "{code}",
    "regexp_replace({t}, {pattern}, 'x')", "substr({t}, 1, {divisor} - 1)",
    "(SELECT min(s.v) FROM ({q:text}) s (v))", "format('%s', {doc})", "upper({t})",
]
PLAIN_CONDITIONS = [
    "{int} {op} {I}", "{int} = {I}", "{I} {op} {int}", "{int} {op} {int}",
    "{int} IN ({I}, {I}, {I})", "{int} BETWEEN {I} AND {I}", "{int} IS NULL", "{int} IS NOT NULL",
    "{text} {op} {T}", "{int} IS NOT DISTINCT FROM {int}", "{state} {op} 'mid'",
    "{amount} {op} 2.5", "{day} {op} timestamp '2026-01-05'", "{big} {op} {int}",
    "{int} = ANY ('{{1,3,4}}')", "({int}, {int}) {op} ({I}, {I})", "{text} LIKE 'own%'",
    "{int} NOT IN ({I}, {I})",
    "{amount} {op} {I}", "{big} {op} {I}",
]
CONDITIONS = [
    "{c} AND {c}", "{c} AND {c}", "({c} AND {c}) AND {c}", "({c} OR {c})", "NOT ({c})",
    "({c} OR {c} AND {c})", "({c}) IS NOT TRUE", "({c}) IS NULL", "coalesce({c}, true)",
    "{i} {op} {i}", "{i} {op} {i}", "{t} {op} {t}", "{i} IS NULL", "{i} BETWEEN {i} AND {i}",
    "CASE WHEN {c} THEN {c} ELSE {c} END", "EXISTS ({q:})", "NOT EXISTS ({q:})", "{i} IN ({q:int})",
    "{int} IN ({q:int})", "{i} NOT IN ({q:int})", "{i} {op} ANY ({q:int})",
    "{t} {op} ALL ({q:text})", "({i}, {t}) IN ({q:int,text})", "{i} = ANY (ARRAY({q:int}))",
]
WHOLE_ROWS = ["{0} IS NULL", "{0}.* IS NOT NULL", "{0} IS DISTINCT FROM NULL", "{0} = {0}",
              "length({0}::text) % 2 = 0", "(to_jsonb({0}) ->> 'code')::int > 2"]
SYSTEM_COLUMNS = ["{0}.ctid IS NOT NULL", "{0}.xmin IS NULL", "{0}.tableoid <> 0",
                  "{0}.tableoid::int % 2 = 0"]

# A fuse can fail without any other tenant's help: on one of tenant 7's rows, or, for these, on
# constants that the planner may leave unfolded. Whether it is reached depends on the plan.
LIT_FUSES = [
    "to_date('x', 'YYYY') IS NULL", "timezone('UTC', date '5874896-01-01') IS NULL",
    "coalesce(date '5874896-01-01', timestamptz '2020-01-01') IS NULL",
    "(ROW(1, '[]'::json), 1) < (ROW(1, '[]'::json), 1)", "{int} {op} (0 - 0)::positive",
    "{stamp} {op} coalesce(date '5874896-01-01', timestamptz '2020-01-01')",
    "{int} {op} '-1'::information_schema.cardinal_number", "{int} {op} (SELECT 1 / (0 - 0))",
    "{int} {op} (SELECT 1 UNION ALL SELECT 11)", "{int} IN (1, (SELECT 1 / (0 - 0)))",
    "now() IN (date '5874896-01-01', timestamptz '2020-01-01')",
    "EXISTS (SELECT FROM (SELECT 1e999 AS e OFFSET 0) s WHERE {low} IN (e, 1::float8))",
    "{day} BETWEEN to_date('x', 'YYYY') AND '2027-01-01'",
    "{tags} <> ARRAY[" + mark("P", "'{{8}}'") + "::int[], " + mark("P", "'{{8,8}}'") + "::int[]]",
    "{ratio} = " + mark("P", "'1e999'") + "::numeric",
]
FUSE = "ln({fuse}) = 0"
# The edits that make each fuse harmless.
DEFUSED = {"ln(": "sign(-1 + ", "to_date('x'": "to_date('1'", "'5874896-": "'2020-",
           "'[]'::json)": "'[]'::jsonb)", "(0 - 0)": "(1 - 0)", "'-1'::inf": "'1'::inf",
           "UNION ALL SELECT 11": "", "{8,8}": "{8}", "1e999": "1e9"}
LISTS = {"theirs": THEIRS, "number": NUMBERS, "moment": MOMENTS, "fuse_lit": LIT_FUSES}

PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\w+)(?::([\w,]*))?\}")


class Expressions:
    def __init__(self, chance: random.Random):
        self.chance = chance
        self.budget = 0  # how many more compound parts the statement may have

    def maybe(self, probability: float) -> bool:
        return self.chance.random() < probability

    def pick(self, choices: Sequence[T]) -> T:
        return self.chance.choice(choices)

    def optional(self, probability: float, make: Callable[[], str]) -> str:
        return mark("o", make()) if self.maybe(probability) else ""

    def spend(self, probability: float, cost: int = 1) -> bool:
        if self.budget < cost or not self.maybe(probability):
            return False
        self.budget -= cost
        return True

    def query(self, scope: Scope, roles: list[str]) -> str:
        raise NotImplementedError

    def literal(self, kind: str) -> str:
        return mark(kind, str(self.chance.randint(0, 9)) if kind == "I" else self.pick(TEXTS))

    def column(self, scope: Scope, role: str) -> str:
        order = (scope.outer, scope.local) if self.maybe(0.25) else (scope.local, scope.outer)
        for columns in order:
            if fitting := [column.sql for column in columns if column.role == role]:
                return self.pick(fitting)
        return f"({CONSTANTS[role]})"

    def fill(self, template: str, scope: Scope) -> str:
        def expand(found: re.Match[str]) -> str:
            name = found[1]
            if not name:
                return found[0][0]
            if name == "q":
                self.budget -= 2
                return self.query(scope.nested(), found[2].split(",") if found[2] else ["int"])
            if name == "op":
                return self.pick(["=", "=", "<>", "<", "<=", ">", ">="])
            if name in ("I", "T"):
                return self.literal(name)
            if name == "extreme":
                return self.extreme(scope, found[2])
            if name in LISTS:
                return self.fill(self.pick(LISTS[name]), scope)
            makers = {"i": self.integer, "t": self.text, "c": self.condition}
            return makers[name](scope) if name in makers else self.operand(scope, name)
        return PLACEHOLDER.sub(expand, template)

    def operand(self, scope: Scope, role: str) -> str:
        """A column, or something that equals it in tenant 7's rows."""
        column = self.column(scope, role)
        if role in EXTREMES and self.maybe(0.12):
            return self.extreme(scope, role)
        return f"({self.pick(DISGUISES).format(column)})" if self.maybe(0.02) else column

    def extreme(self, scope: Scope, role: str) -> str:
        return (f"(CASE WHEN {self.fill('{theirs}', scope)} THEN {self.pick(EXTREMES[role])}"
                f" ELSE {self.column(scope, role)} END)")

    def integer(self, scope: Scope) -> str:
        if self.maybe(0.25):
            template = f"({self.pick(BAITED_INTEGERS)})"
        else:
            template = self.pick(INTEGERS if self.spend(0.35) else ["{int}", "{int}", "{I}"])
        return mark("i", self.fill(template, scope))

    def text(self, scope: Scope) -> str:
        forms = TEXT_FORMS if self.spend(0.4) else ["{text}", "{text}", "{T}::text"]
        return mark("t", self.fill(self.pick(forms), scope))

    def condition(self, scope: Scope) -> str:
        if self.spend(0.55):
            template = self.pick(CONDITIONS)
        elif scope.tables and self.maybe(0.08):
            alias, table = self.pick(scope.tables)
            forms = WHOLE_ROWS if table.is_view or self.maybe(0.6) else SYSTEM_COLUMNS
            template = self.pick(forms).format(alias)
        elif self.maybe(0.01):
            template = FUSE
        elif self.maybe(0.25):
            template = self.pick(BAITED_INTEGERS) + self.pick([" {op} {I}", " IS NOT NULL"])
        else:
            template = self.pick(BAITED_CONDITIONS if self.maybe(0.4) else PLAIN_CONDITIONS)
        return mark("c", self.fill(template, scope))

    def value(self, scope: Scope, role: str) -> str:
        if role == "int":
            return self.integer(scope)
        if role == "text":
            return self.text(scope)
        column = self.column(scope, role)
        if role == "ratio" and self.maybe(0.3):
            return self.column(scope, "amount") + "::float8"
        return f"coalesce({column}, {CONSTANTS[role]})" if self.maybe(0.15) else column
