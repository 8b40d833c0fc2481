"""Small statements, each aimed at one way to leak, which random nesting would seldom hit."""
from .expressions import BAITED_CONDITIONS, BAITED_INTEGERS, DISGUISES
from .marked import mark
from .model import LINES, MARKS, WRITABLE, Scope, Table
from .writes import Writes

# Ways to make the planner test {test} on the rows of {source}, whose other conditions are {aim}.
DIRECT_CARRIERS = [
    "SELECT 1 FROM {source} WHERE {aim} AND {test}",
    "SELECT 1 FROM {source} WHERE {aim} AND {test}",
    "SELECT 1 FROM {source} WHERE {aim} AND EXISTS (SELECT FROM regions r WHERE {test})",
    "SELECT 1 FROM {source} WHERE {aim} AND NOT EXISTS (SELECT FROM regions r WHERE {test})",
    "SELECT 1 FROM {source} WHERE {aim} AND ({test}) IN (SELECT true)",
    "SELECT 1 FROM {source} WHERE {aim} AND ({test})::int IN (SELECT id FROM regions)",
]
CARRIERS = DIRECT_CARRIERS + [
    "SELECT 1 FROM {source} WHERE {test} AND {aim}",
    "SELECT 1 FROM {source} JOIN regions r ON r.id = ({test})::int WHERE {aim}",
    "SELECT min(x) FROM (SELECT ({test})::int AS x FROM {source} WHERE {aim} "
    "UNION ALL (SELECT g FROM generate_series(1, 1000) g ORDER BY 1)) s",
    "SELECT 1 FROM {source}, LATERAL (SELECT {test} AS x) s WHERE {aim} AND x",
    "SELECT x FROM regions LEFT JOIN (SELECT {test} AS x FROM {source} WHERE {aim}) s ON true",
    "SELECT 1 FROM (SELECT {test} AS x FROM {source} WHERE {aim}) s WHERE x",
    "SELECT (SELECT count(*) FROM (SELECT (SELECT * FROM (SELECT ({test})::int AS id) q) "
    "FROM {source} WHERE {aim}) s WHERE id = 1) FROM regions",
    "SELECT 1 FROM (SELECT {folded} AS x FROM {source} WHERE {aim} GROUP BY {all}) s WHERE x = 1",
    "SELECT 1 FROM {source} WHERE {aim} GROUP BY {all} HAVING {folded} = 1",
    "SELECT min({key}), max({key}) FROM {source} WHERE {aim} AND {test}",
    "SELECT 1 FROM {source} JOIN (SELECT id, ln(fuse)::int + 3 FROM public.parts) p (k, v) "
    "ON {key} = v WHERE {aim} AND k = 4",
    "SELECT max(({test})::int) FROM {source} WHERE {aim}",
]

# Operations that fail on few values or none, and so tempt a rewriter to leave them unguarded.
NEARLY_SAFE = [
    *(f"{function}('{unit}', {{extreme:{role}}}) IS NULL" for role in ("stamp", "day")
      for function in ("date_trunc", "date_part") for unit in ("year", "quarter", "week")),
    "{extreme:stamp}::date IS NULL", "{extreme:stamp}::timestamptz IS NULL",
    "{extreme:day}::timestamp IS NULL", "{extreme:day} {op} {moment}",
    "abs({extreme:big}) > 0", "abs({extreme:amount}) > 0", "{extreme:amount} * {amount} > 0",
    "{extreme:amount} {op} {vast}", "{extreme:big} {op} {vast}", "{extreme:vast}::real > 0",
    "{extreme:low} + {amount} > 0", "{extreme:tags} @> {tags}", "cardinality({extreme:tags}) = 1",
    "{low} = ANY ({extreme:tags})", "{extreme:amount}::text = ''", "{doc} #>> '{{0}}' = ''",
]

# More disguises for an integer, which would not do inside any query.
INTEGER_DISGUISES = DISGUISES + [
    "nullif({0}, 0::bigint)", "{0}::anyelement", "(ARRAY[{0}])[1]", "{0} + 0", "abs({0})",
    "(SELECT (percentile_disc(ARRAY[0.5::float8]) WITHIN GROUP (ORDER BY r.id + {0}))[1] "
    "FROM regions r)",
    "(SELECT (r).label FROM regions r (label, a, b) WHERE b = 'north')",
    "(SELECT u FROM unnest(ARRAY[{0}]) u)",
]
UNLISTED_CALLS = ["{0} ### 'x'", "{0} # 'x'::text", "{0} OPERATOR(public.#) 'x'", "upper({0})",
                  "({0}).upper"]
# Beside a regtype, a literal is looked up as the name of a type, in any schema.
REGTYPES = ["pg_typeof(1)", "t.pg_typeof", "(t.id).pg_typeof", "pg_typeof(1)::anyelement"]
LOOKUPS = ["CASE WHEN false THEN {0} ELSE 'hidden.kind' END", "coalesce('hidden.kind', {0})",
           "ARRAY[{0}, 'hidden.kind']", "(SELECT {0} UNION SELECT 'hidden.kind' LIMIT 1)"]


class Probes(Writes):
    def ambush(self) -> str:
        """Something that fails on other tenants' rows, at a scan that may test its filter last."""
        test = self.pick([self.pick(NEARLY_SAFE), f"({self.pick(BAITED_INTEGERS)}) {{op}} {{I}}",
                          self.pick(BAITED_CONDITIONS), self.pick(BAITED_CONDITIONS)])
        return self.carry(self.pick(CARRIERS), self.pick(WRITABLE + [LINES, MARKS] * 3), test,
                          self.pick(["{theirs}", "{theirs}", "{int} = 3", "{int} = {I}"]))

    def tripwire(self) -> str:
        """Something that fails on any row, behind a condition that only theirs pass."""
        test = self.pick(["CASE WHEN {divisor} IS NOT NULL THEN {fuse_lit} END", "{fuse_lit}"])
        return self.carry(self.pick(self.pick([DIRECT_CARRIERS, CARRIERS])), self.pick(WRITABLE),
                          test, "{theirs}")

    def carry(self, carrier: str, table: Table, test: str, aim: str) -> str:
        source = self.table_item(Scope(), table)
        scope = Scope(tuple(source.columns))
        test = mark("c", self.fill(test, scope))
        return carrier.format(
            source=source.sql, test=test, aim=mark("c", self.fill(aim, scope)),
            folded=self.folded(self.pick(["count(*)", "min(1)"]), f"({test})::int"),
            all=", ".join(column.sql for column in source.columns), key=self.column(scope, "int"))

    def disguised(self, value: str, disguises: list[str]) -> str:
        for _ in range(self.chance.randint(0, 2)):
            value = f"({self.pick(disguises).format(value)})"
        return value

    def trespass(self) -> str:
        """A statement that would run unlisted code or look up a hidden name, and so must fail."""
        if self.maybe(0.6):
            operand = self.disguised(self.pick(["t.id", "t.n", "3"]), INTEGER_DISGUISES)
            value = self.pick(UNLISTED_CALLS).format(operand)
        else:
            value = self.pick(LOOKUPS).format(self.disguised(self.pick(REGTYPES), DISGUISES))
        return f"SELECT {value} FROM {self.pick(WRITABLE).name} t"
