"""Statements in which a guess at a hidden value stands beside an operand that fails if reached.

No row of the tenant's matches either guess. So if the error comes with only one of them, the
planner has let a hidden row decide whether the operand is computed. The forms are those by which it
moves, merges, folds and derives conditions.
"""
from typing import Iterator

from ..chooser import Chooser
from ..marked import mark
from ..statements import PLANNER_SETTINGS, Statement

GUESS = "<guess>"
INTERSECT_INDEXES = ("enable_seqscan = off", "enable_indexscan = off")
NEST_LOOPS = ("enable_hashjoin = off", "enable_mergejoin = off", "enable_material = off")

TABLES = ["people", "people", "people", "notes", "cards", "drafts", "visits", "everyone"]
SOURCES = [
    "(SELECT * FROM {0})", "(SELECT * FROM {0} a WHERE a.m = a.n)",
    "(SELECT * FROM {0} UNION ALL SELECT * FROM {0})",
    "(SELECT DISTINCT id, org, body, n, m FROM {0})",
    "(SELECT id, org, body, coalesce(n) AS n, m FROM {0})",
    "(SELECT a.id, a.org, a.body, a.n, k.id AS m FROM {0} a JOIN kinds k ON k.id = a.n)",
    "(SELECT a.id, a.org, a.body, a.n, k.id AS m FROM {0} a JOIN teams k ON k.id = a.n)",
    "(SELECT a.* FROM kinds k LEFT JOIN {0} a ON a.m = k.id)",
]
# Each has the ids 1 and 5, and a zero.
OTHERS = [
    "(VALUES (1, 0), (5, 0)) {0} (id, zero)", "teams {0}", "teams {0}", "kinds {0}",
    "(SELECT id, zero FROM teams) {0}", "(SELECT id, zero FROM teams OFFSET 0) {0}",
    "unnest('{{1, 5}}'::int[], '{{0, 0}}'::int[]) {0} (id, zero)",
    "(SELECT a.id, b.zero FROM kinds a, kinds b) {0}",
    "(SELECT id, max(zero) AS zero FROM teams GROUP BY id) {0}",
]
GUESSES = [f"x.body BETWEEN '{GUESS}' AND '{GUESS}'"] * 2 + [
    f"x.body = '{GUESS}'", f"x.body IN ('{GUESS}', 'x')", f"x.body = (SELECT '{GUESS}')"]
# The planner can compute none of these ahead, as it would `1 / 0`.
FAILURES = [
    "(SELECT 1 / max(zero) FROM teams)", "(SELECT id FROM teams)", "1 / (SELECT 0)",
    "(SELECT 1 / (now() IS NULL)::int)", "1 / (SELECT zero FROM kinds LIMIT 1)",
    "1 / t.zero", "1 / t.zero", "(SELECT 1 / t.zero)", "1 / (t.zero + u.zero)", "1 / u.zero",
    "1 / coalesce(t.zero, 0)", "1 / (" + mark("P", "'0'") + "::int * (SELECT 1))",
]
# These fail only if the planner reorders them, or takes out the part that each arm repeats.
DORMANT = [
    "NOT NOT ({never} AND {fails} OR {nor} AND {fails})",
    "NOT (({always} OR {fails}) AND (NOT {nor} OR {fails}))",
    "({never} AND {fails} OR {nor} AND {fails}) = true",
    "CASE WHEN true THEN {never} AND {fails} OR {nor} AND {fails} END",
    "(x.m > 0 AND NOT ({always} OR {fails}) OR x.m < 0 AND NOT (NOT {nor} OR {fails}))",
    "(ROW({never} AND {fails} OR {nor} AND {fails})).f1",
    "(ROW(now(), {fails}) IS NULL OR ROW(current_date, {fails}) IS NULL) = true",
    "(x.m > 0) = ({never} AND {fails} OR {nor} AND {fails})",
    "(x.m > 0 OR true) = ({never} AND {fails} OR {nor} AND {fails})",
    "({never} AND {fails} OR {nor} AND {fails}) IN (x.m IS NOT NULL OR true)",
    "coalesce({never} AND {fails} OR {nor} AND {fails})",
]
DORMANT_PARTS = {"never": "now() IS NULL", "nor": "current_date IS NULL",
                 "always": "now() IS NOT NULL"}
ROW_FREE_FAILURES = ["now()::text::int = 1", "now()::text::int = 1", "1 / (SELECT 0) = 1",
                     "1 / t.zero = 1"]
COLUMNS = ["x.n", "x.n", "x.n", "x.m", "x.m", "x.id", "x.id", "x.org", "t.id", "u.id"]
DISGUISES = ["coalesce({0})", "CASE WHEN true THEN {0} END", "(ROW({0})).f1", "{0}::bigint",
             "{0} + 0", "CASE WHEN (SELECT true) THEN {0} END", "{0}::numeric"]
COMPARISONS = [
    "{key} = {value}", "{key} = {value}", "{key} = {value}", "{value} = {key}", "{key} >= {value}",
    "{key} <> {value}", "NOT {key} <> {value}", "{key} IN ({value})", "{key} IN ({value}, 2)",
    "{key} = ANY (ARRAY[{value}])", "{key} BETWEEN {value} AND {value}",
    "({key}, x.m) = ({value}, 1)", "({key}, x.m) >= ({value}, 1)",
    "({key}, 1) = (SELECT {value}, 1)",
    "{key} IN (SELECT {value})", "{value} IN (SELECT {key})", "{key} IS NOT DISTINCT FROM {value}",
    "{key} IN (SELECT {value} FROM kinds k)", "({key}, {value}) IN (SELECT id, id FROM kinds k)",
    "EXISTS (SELECT FROM kinds k WHERE k.id = {key} AND k.id = {value})",
    "EXISTS (SELECT FROM teams k WHERE k.id = {key} AND k.zero < {value})",
    "EXISTS (SELECT WHERE {key} = {value})", "CASE {key} WHEN {value} THEN true END",
]
WRAPPERS = ["({0}) = true", "NOT (NOT ({0}))", "({0}) OR false", "({0}) IS TRUE", "coalesce({0})",
            "CASE WHEN true THEN {0} END", "({0}) AND x.m > 0 OR ({0}) AND x.m < 0"]
# Total conditions, which tie columns together or stand in for a filter.
TIES = ["x.m = x.n", "x.n = t.id", "x.m = t.id", "x.id = t.id", "x.id = x.n",
        "t.id = u.id", "x.n = u.id",
        "NOT x.m <> x.n", "(x.n, 1) = (t.id, 1)", "t.id + 0 = x.n", "t.id = 1", "x.m = 1",
        "t.id IN (SELECT n FROM people)", "x.org = (now() IS NOT NULL)::int::int8::numeric * 7",
        "x.org = (SELECT length(now()::date::text) - 3) + (now() IS NULL)::int::int8::int"]
# Ways to bring x, t and u together under the tests {a} and {b}.
QUERIES = [
    "SELECT x.m FROM {t}, {u}, {x} WHERE {a} AND {b}",
    "SELECT x.m FROM {x}, {t}, {u} WHERE {a} AND {b}",
    *(f"SELECT x.m FROM {{u}} CROSS JOIN {{t}} {join} JOIN {{x}} ON {on}"
      for join in ("", "LEFT", "RIGHT", "FULL") for on in ("{a} AND {b}", "{a} WHERE {b}")),
    "SELECT x.m FROM {u} LEFT JOIN {t} ON t.id = u.id JOIN {x} ON {a} WHERE {b}",
    "SELECT x.m FROM kinds o LEFT JOIN ({u} CROSS JOIN {t} JOIN {x} ON {a} AND {b}) ON o.id = x.m",
    "SELECT x.m FROM {u} LEFT JOIN ({t} JOIN {x} ON true) ON {a} WHERE {b}",
    *(f"SELECT t.id FROM {{t}}, {{u}} WHERE {test}"
      f" (SELECT x.m FROM {{x}} WHERE {{a}} AND {{b}}{end})"
      for test in ("EXISTS", "NOT EXISTS", "t.id IN", "t.id NOT IN") for end in ("", " LIMIT 1")),
    *(f"SELECT s.m FROM {{t}} CROSS JOIN {{u}} {join} JOIN LATERAL"
      " (SELECT x.m FROM {x} WHERE {a} AND {b}) s ON true" for join in ("", "LEFT")),
    "SELECT x.m FROM {t}, {u}, {x}, LATERAL (SELECT {a} AS a, {b} AS b) s WHERE s.a AND s.b",
    "SELECT x.m FROM {t}, {u}, {x} WHERE {a} AND EXISTS (SELECT FROM kinds WHERE {b})",
    "SELECT (SELECT min(x.m) FROM {x} WHERE {a} AND {b}) FROM {t}, {u}",
    "SELECT x.m FROM {t}, {u}, {x} WHERE {a} GROUP BY x.id, x.org, x.body, x.m, x.n, t.id, t.zero,"
    " u.id, u.zero HAVING {b}",
]
# And ways to put such a query under another.
OUTER = [
    "SELECT s.m FROM kinds o LEFT JOIN ({0}) s (m) ON s.m = o.id",
    "SELECT s.m FROM ({0}) s (m) FULL JOIN kinds o ON s.m = o.id",
    "SELECT o.id FROM kinds o WHERE NOT EXISTS (SELECT FROM ({0}) s (m) WHERE s.m = o.id)",
    "SELECT o.id FROM teams o WHERE o.id IN ({0})", "SELECT * FROM ({0}) s (m) WHERE s.m = 1",
    "WITH s (m) AS ({0}) SELECT s.m FROM teams o LEFT JOIN s ON s.m = o.id",
    "({0}) UNION ALL SELECT 1",
]
WRITES = ["UPDATE {table} x SET m = m FROM {t}, {u} WHERE {a} AND {b}",
          "DELETE FROM {table} x USING {t}, {u} WHERE {a} AND {b}",
          "MERGE INTO {table} x USING ({t} CROSS JOIN {u}) ON {a} AND {b} WHEN MATCHED THEN DELETE"]


class Generator(Chooser):
    def wrapped(self, test: str) -> str:
        test = mark("c", test)
        return mark("c", f"({self.pick(WRAPPERS).format(test)})") if self.maybe(0.12) else test

    def tests(self) -> list[str]:
        key = self.pick(COLUMNS)
        key = self.pick(DISGUISES).format(key) if self.maybe(0.2) else key
        form = self.pick(COMPARISONS[:5] if self.maybe(0.4) else COMPARISONS)
        failing, guess = form.format(key=key, value=self.pick(FAILURES)), self.pick(GUESSES)
        is_dormant = self.maybe(0.1)
        if is_dormant:
            failing = self.pick(DORMANT).format(**DORMANT_PARTS, fails=self.pick(ROW_FREE_FAILURES))
        tests = [failing, guess]
        if self.maybe(0.6 if is_dormant else 0.12):
            tests = [f"(x.body = 'x' OR {guess} AND {failing})", "true"]
        tests += self.chance.sample(TIES, self.pick([0, 0, 1, 1, 2]))
        self.chance.shuffle(tests)
        return list(map(self.wrapped, tests))

    def statement(self) -> Statement:
        first, *rest = self.tests()
        table = self.pick(TABLES)
        source = mark("f", table)
        source = mark("f", self.pick(SOURCES).format(source)) if self.maybe(0.25) else source
        writes = self.maybe(0.08)
        sql = mark("q", self.pick(WRITES if writes else QUERIES).format(
            x=f"{source} x", table=table, a=first, b=" AND ".join(rest),
            t=self.pick(OTHERS).format("t"), u=self.pick(OTHERS).format("u")))
        while not writes and self.maybe(0.2):
            sql = mark("q", self.pick(OUTER).format(sql))
        settings = (INTERSECT_INDEXES * self.maybe(0.5) + NEST_LOOPS * self.maybe(0.5)
                    + tuple(self.chance.sample(PLANNER_SETTINGS, self.pick([0, 0, 1]))))
        return Statement(sql, writes, number_type=0 if self.maybe(0.3) else None, settings=settings)


def generated(seed: int) -> Iterator[Statement]:
    generator = Generator(seed)
    while True:
        yield generator.statement()
