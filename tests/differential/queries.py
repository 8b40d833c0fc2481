"""FROM items and queries. Each result is a function of the data alone, whatever the plan."""
import itertools
from dataclasses import replace

from .expressions import Expressions
from .marked import mark
from .model import TABLES, VIEWS, Column, Item, Scope, Shape, Table

ROLES = ["int"] * 5 + ["text", "code", "code", "unit", "pattern", "divisor", "divisor", "big",
                       "amount", "ratio", "doc", "tags", "day", "state", "stamp", "low", "vast"]
JOINS = ["JOIN", "INNER JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT OUTER JOIN", "RIGHT JOIN",
         "FULL JOIN"]
# Aliases that need quotes, and those that a rewriter might choose for itself.
ALIASES = ["t{}"] * 12 + ["_f{}", "_rf{}", "_p{}", '"T {}"', '"é""{}"']
SPACES = [" "] * 20 + ["\n", " /* FROM */ ", " -- WHERE\n", "\t"]
FUNCTIONS = [
    ("generate_series(1, 3, {divisor})", "int"), ("generate_series(1, {code}::int % 3)", "int"),
    ("unnest({tags})", "int"), ("jsonb_array_elements_text({doc})", "code"),
    ("abs({i})", "int"), ("regexp_split_to_table({t}, {pattern})", "text"),
    ("ROWS FROM (unnest(ARRAY[{i}, {i}]))", "int"), ("coalesce({code}::int, {i})", "int"),
]
AGGREGATES = {
    "int": ["count(*)::int", "sum({i})::int", "max({i})", "count(DISTINCT {i})::int",
            "(count(*) FILTER (WHERE {c}))::int", "bool_or({c})::int",
            "percentile_disc(0.5) WITHIN GROUP (ORDER BY {i})"],
    "text": ["min({t})", "max({t}) FILTER (WHERE {c})"],
}
# The planner folds the aggregate or window function out of each, and can then move what is left.
FOLDED = ["CASE WHEN false THEN ({aggregate})::int ELSE {value} END",
          "CASE WHEN true OR {aggregate} > 0 THEN {value} END",
          "coalesce({value}, nullif(1, 1), CASE WHEN 1 = 2 THEN ({aggregate})::int END)"]
WINDOWS = ["rank() OVER (ORDER BY {i})", "count(*) OVER ()", "max({i}) OVER (ORDER BY {int})",
           "sum({i}) OVER (PARTITION BY {t})", "dense_rank() OVER (PARTITION BY {c} ORDER BY {t})",
           "count(*) FILTER (WHERE {c}) OVER (ORDER BY {int} GROUPS 1 PRECEDING)"]


def columns_of(alias: str, star: Shape) -> list[Column]:
    return [Column(f"{alias}.{name}", role) for name, role in star]


def once_only(star: Shape) -> Shape:
    names = [name for name, _ in star]
    return [(name, role) for name, role in star if names.count(name) == 1]


class Queries(Expressions):
    def begin(self, budget: int) -> None:
        self.budget = budget
        self.numbers = itertools.count(1)
        self.unaliased: set[str] = set()

    def alias(self) -> str:
        return self.pick(ALIASES).format(next(self.numbers))

    def roles(self) -> list[str]:
        return ["int"] + [self.pick(ROLES) for _ in range(self.chance.randint(0, 3))]

    def derived(self, sql: str, roles: list[str]) -> Item:
        alias = self.alias()
        star = [(role if role not in ("int", "text") and roles.count(role) == 1 else f"c{at}", role)
                for at, role in enumerate(roles)]
        if self.maybe(0.5):
            star[0] = (self.pick(["id", "n", "tenant_id"]), roles[0])
        names = ", ".join(name for name, _ in star)
        return Item(f"{sql} {alias} ({names})", columns_of(alias, star), star)

    def table_item(self, scope: Scope, table: Table | None = None) -> Item:
        table = table or self.pick(scope.ctes if scope.ctes and self.maybe(0.5) else
                                   VIEWS if self.maybe(0.2) else TABLES)
        is_cte = table in scope.ctes
        is_shadowed = any(cte.name == table.name for cte in scope.ctes)
        name = table.name
        if not is_cte and (is_shadowed or self.maybe(0.15)):
            name = self.pick(["public.", "public.", '"public" . ', 'U&"publi\\0063".']) + name
        if not table.is_view and self.maybe(0.1):
            name = self.pick(["ONLY {}", "ONLY ({})", "{} *"]).format(name)
        sample = "" if table.is_view else self.optional(0.03, lambda: " TABLESAMPLE SYSTEM (100)")

        if table.name not in self.unaliased and self.maybe(0.15):
            self.unaliased.add(table.name)
            prefix = "public." if not is_cte and self.maybe(0.3) else ""
            return Item(name + sample, columns_of(prefix + table.name, table.columns),
                        table.columns, [(table.name, table)])
        alias = self.alias()
        sql = name + self.pick(SPACES) + self.pick(["", "AS "]) + alias
        if self.maybe(0.1):
            return self.renamed(sql, sample, alias, table.columns)
        return Item(sql + sample, columns_of(alias, table.columns), table.columns, [(alias, table)])

    def renamed(self, sql: str, ending: str, alias: str, star: Shape) -> Item:
        """Swaps the first columns' names, so that `tenant_id` comes to mean something else."""
        names = [name for name, _ in star[:self.chance.randint(1, 3)]]
        self.chance.shuffle(names)
        if self.maybe(0.4):
            names = [f"r{at}" for at in range(len(names))]
        star = list(zip(names, (role for _, role in star))) + star[len(names):]
        return Item(f"{sql} ({', '.join(names)}){ending}", columns_of(alias, once_only(star)), star)

    def function_item(self, scope: Scope) -> Item:
        template, role = self.pick(FUNCTIONS)
        return self.derived(self.pick(["", "LATERAL "]) + self.fill(template, scope), [role])

    def values(self, scope: Scope, roles: list[str]) -> str:
        return "VALUES " + ", ".join(
            "(" + ", ".join(self.value(scope, role) for role in roles) + ")"
            for _ in range(self.chance.randint(1, 2)))

    def item(self, scope: Scope, left: Item | None = None) -> Item:
        """`left` is what a LATERAL item may refer to."""
        if left and self.spend(0.3):
            beside = scope.seeing(left).nested()
            if self.maybe(0.35):
                return self.function_item(beside)
            roles = self.roles()
            return self.derived(f"LATERAL ({self.query(beside, roles)})", roles)
        if self.spend(0.4, 2):
            made = self.join(scope)
        elif self.spend(0.3):
            roles = self.roles()
            made = self.derived(f"({self.query(scope, roles)})", roles)
        elif self.maybe(0.04):
            table = self.pick(TABLES)
            alias = self.alias()
            source = self.pick(["TABLE", "SELECT * FROM"])
            made = Item(f"({source} public.{table.name}) {alias}", columns_of(alias, table.columns),
                        table.columns)
        else:
            made = self.table_item(scope)
        return replace(made, sql=mark("f", made.sql))

    def link(self, scope: Scope, left: Item, right: Item) -> str:
        """An equality across two items, which a FULL JOIN needs."""
        role = self.pick(["int"] * 8 + ["text", "code"])
        sides = []
        for item in (left, right):
            only = Scope(tuple(item.columns), (), (), scope.ctes)
            sides.append(self.value(only, role) if self.maybe(0.15) else self.column(only, role))
        return mark("c", " = ".join(sides))

    def join(self, scope: Scope) -> Item:
        kind = self.pick(JOINS)
        left = self.item(scope)
        right = self.item(scope, None if kind in ("RIGHT JOIN", "FULL JOIN") else left)
        if self.maybe(0.02):
            alias = self.alias()
            right = Item(f"(SELECT 1.5::float8 AS amount) {alias}", [], [("amount", "amount")])
        common = [pair for pair in once_only(left.star) if pair in once_only(right.star)]
        star, kind = left.star + right.star, self.pick(SPACES) + kind

        if common and (self.maybe(0.2) or not right.columns):
            if len(common) < len({name for name, _ in left.star} & {n for n, _ in right.star}) \
                    or self.maybe(0.75):
                common = self.chance.sample(common, min(len(common), self.chance.randint(1, 2)))
                sql = f"{kind} {right.sql} USING ({', '.join(name for name, _ in common)})"
            else:
                sql = f" NATURAL{kind} {right.sql}"
            star = common + [pair for pair in star if pair not in common]
        elif self.maybe(0.06):
            sql = f" CROSS JOIN {right.sql}"
        else:
            both = scope.seeing(left, right)
            if "FULL" in kind or self.maybe(0.7):
                on = self.link(scope, left, right)
                on += self.optional(0.6, lambda: f" AND {self.condition(both)}")
            else:
                on = self.condition(both)
            sql = f"{kind} {right.sql} ON {on}"

        # A join that is an operand of another needs its parentheses, so each one has them.
        sql = f"({left.sql}{sql})"
        if self.maybe(0.08):
            alias = self.alias()
            return Item(f"{sql} {alias}", columns_of(alias, once_only(star)), star)
        return Item(sql, left.columns + right.columns, star, left.tables + right.tables)

    def from_list(self, scope: Scope) -> Item:
        first = self.item(scope)
        if first.sql.endswith(")\x02") and len(first.tables) > 1 and self.maybe(0.7):
            first = replace(first, sql=mark("f", first.sql[3:-2]))
        if not self.spend(0.2, 2):
            return first
        second = self.item(scope, first)
        return Item(first.sql + mark("o", f", {second.sql}"), first.columns + second.columns,
                    first.star + second.star, first.tables + second.tables)

    def where(self, scope: Scope, probability: float = 0.7) -> str:
        space = self.pick(SPACES)
        return self.optional(probability, lambda: f"{space}WHERE {self.condition(scope)}")

    def grouped(self, source: Item, scope: Scope, roles: list[str]) -> tuple[list[str], str]:
        """The select list, and what follows WHERE."""
        # An aggregate of outer columns alone would belong to the outer query.
        own = Scope(tuple(source.columns), (), (), scope.ctes)
        keyed = [(alias, table) for alias, table in source.tables if table.key]
        if keyed and self.maybe(0.4):
            alias, table = self.pick(keyed)
            clause = ", ".join(f"{alias}.{name}" for name in table.key)
            keys = columns_of(alias, table.columns)
        else:
            count = min(len(source.columns), self.pick([0, 2, 4]))
            keys = self.chance.sample(source.columns, count)
            clause = ", ".join(key.sql for key in keys) or "()"
            if keys and self.maybe(0.2):
                clause = self.pick(["ROLLUP ({})", "GROUPING SETS (({}), ())"]).format(clause)
        groups = Scope(tuple(keys), scope.outer, (), scope.ctes)

        def aggregate(role: str) -> str:
            if role in AGGREGATES:
                return self.fill(self.pick(AGGREGATES[role]), own)
            return self.column(groups, role) if role == "doc" else f"max({self.column(own, role)})"

        def having() -> str:
            counted = self.optional(0.5, lambda: f" AND {aggregate('int')} > {self.literal('I')}")
            return f" HAVING {self.condition(groups)}{counted}"

        targets = [aggregate(role) if self.maybe(0.5) else self.value(groups, role)
                   for role in roles]
        if roles[0] == "int" and self.maybe(0.2):
            targets[0] = self.folded(aggregate("int"), self.integer(groups))
        return targets, f" GROUP BY {clause}{self.optional(0.6, having)}"

    def folded(self, aggregate: str, value: str) -> str:
        return mark("i", self.pick(FOLDED).format(aggregate=aggregate, value=value))

    def select(self, scope: Scope, roles: list[str]) -> str:
        source = self.from_list(scope)
        inside = scope.seeing(source)
        where, ending = self.where(inside), ""
        if self.maybe(0.15):
            targets, ending = self.grouped(source, scope, roles)
        elif set(roles) <= {"int", "text"} and source.columns and self.maybe(0.06):
            # These alone can become index scans, with the argument tested as a condition.
            own = Scope(tuple(source.columns), (), (), scope.ctes)
            targets = [f"{self.pick(['min', 'max'])}({self.value(own, role)})" for role in roles]
        else:
            targets = [self.value(inside, role) for role in roles]
            if roles[0] == "int" and self.maybe(0.08):
                targets[0] = mark("i", f"({self.fill(self.pick(WINDOWS), inside)})::int")
            elif roles[0] == "int" and self.maybe(0.02):
                targets[0] = mark("i", self.fill("generate_series(1, 2, {divisor})", inside))
        distinct = self.optional(0.08, lambda: "DISTINCT ")
        if not distinct and self.maybe(0.03):
            distinct, ending = "DISTINCT ON (1) ", ending + self.total_order(roles)
        sql = f"SELECT {distinct}{', '.join(targets)} FROM {source.sql}{where}{ending}"
        return f"SELECT * FROM ({sql}) {self.alias()}" if "ON (1)" in distinct else sql

    def total_order(self, roles: list[str]) -> str:
        return " ORDER BY " + ", ".join(f"{at + 1}{self.pick(['', ' DESC'])}"
                                        for at in range(len(roles)))

    def with_clause(self, scope: Scope) -> tuple[str, Scope]:
        definitions = []
        is_recursive = self.maybe(0.15)
        for _ in range(self.chance.randint(1, 2)):
            roles = self.roles()
            name = f"w{next(self.numbers)}"
            if not is_recursive and not definitions and self.maybe(0.3):
                name = self.pick(TABLES).name
            cte = Table(name, [(f"c{at}", role) for at, role in enumerate(roles)], is_view=True)
            body = self.recursion(scope, cte) if is_recursive else self.query(scope, roles)
            how = self.pick(["", "", "MATERIALIZED ", "NOT MATERIALIZED "])
            definitions.append(f"{name} ({', '.join(n for n, _ in cte.columns)}) AS {how}({body})")
            others = tuple(other for other in scope.ctes if other.name != name)
            scope = replace(scope, ctes=others + (cte,))
        return f"WITH {'RECURSIVE ' * is_recursive}{', '.join(definitions)} ", scope

    def recursion(self, scope: Scope, cte: Table) -> str:
        start, step = self.table_item(scope), self.table_item(scope)
        roles = [role for _, role in cte.columns]

        def targets(item: Item) -> str:
            casts = {"int": "::int", "text": "::text"}
            return ", ".join(self.column(scope.seeing(item), role) + casts.get(role, "")
                             for role in roles)
        on = f"{self.column(scope.seeing(step), 'int')} = {cte.name}.c0"
        return (f"SELECT {targets(start)} FROM {start.sql} UNION SELECT {targets(step)} FROM "
                f"{cte.name} JOIN {step.sql} ON {on}{self.where(scope.seeing(step))}")

    def query(self, scope: Scope, roles: list[str]) -> str:
        prefix = ""
        if self.spend(0.12, 2):
            prefix, scope = self.with_clause(scope)
        if self.spend(0.12, 2):
            operation = self.pick(["UNION", "UNION ALL", "UNION ALL", "INTERSECT", "EXCEPT ALL"])
            # A numeric arm beside a float8 one is cast where nothing in the text says so.
            others = ["amount" if role == "ratio" else role for role in roles]
            sql = f"({self.query(scope, roles)}) {operation} ({self.query(scope, others)})"
        elif self.maybe(0.03):
            sql = self.values(scope, roles)
        elif scope.outer and self.maybe(0.08):
            targets = ", ".join(self.value(scope, role) for role in roles)
            sql = f"SELECT {targets}{self.where(scope)}"
        else:
            sql = self.select(scope, roles)
        if self.maybe(0.1):
            limit = self.pick([" LIMIT {I}", " OFFSET 1", " FETCH FIRST 2 ROWS ONLY",
                               " LIMIT (SELECT count(*) FROM public.marks)"])
            sql += mark("o", self.total_order(roles) + self.fill(limit, scope))
        elif self.maybe(0.03):
            sql += mark("o", " OFFSET 0")
        return mark("q", prefix + sql)

    def read(self) -> str:
        scope = Scope()
        if self.maybe(0.8):
            sql = self.query(scope, self.roles())
            return f"COPY ({sql}) TO STDOUT" if self.maybe(0.02) else sql
        source = self.table_item(scope) if self.maybe(0.3) else self.from_list(scope)
        inside = scope.seeing(source)
        targets, lock = ["*", "count(*)"], ""
        for alias, table in source.tables:
            targets += [f"{alias}.*", alias, f"to_json({alias})", f"ROW({alias}.*), *"]
            if not table.is_view and len(source.tables) == 1 and "JOIN" not in source.sql:
                targets += [f"{alias}.tableoid, ctid IS NULL", f"{alias}.xmin IS NULL, *"]
                lock = self.optional(0.3 * (table.name != "regions"), lambda: self.pick(
                    [" FOR UPDATE", f" FOR SHARE OF {alias}", " FOR KEY SHARE SKIP LOCKED"]))
        target = self.pick(targets)
        lock = "" if target == "count(*)" else lock
        return f"SELECT {target} FROM {source.sql}{self.where(inside)}{lock}"
