"""Statements that try to tell the worlds of rows.sql apart.

Each guess lies between the first world's values and the second's, or matches one of them. None
touches what the promise lets remain: no bound is on a date, and no guessed element of an array is
another tenant's.
"""
import re
from typing import Iterator

from ..chooser import Chooser
from ..marked import mark, plain
from ..statements import GENERIC_PLAN, PLANNER_SETTINGS, Statement

FAMILIES = ["Bounds and patterns", "Effects", "Extreme values", "Casts", "Virtual columns",
            "Triggers"]
ESTIMATES, EFFECTS, EXTREMES, CASTS, VIRTUAL_COLUMNS, TRIGGERS = FAMILIES

TABLES = ["staff", "guests", "notes", "notes", "logs"]
VIEWS = ["staff_view", "notes_view", "barrier_view"]
COLUMNS = "id, email, name, pay, score, ratio, uid, span, addr, tags, doc, words"
# What stands for a table, and has at least COLUMNS.
SOURCES = [
    "(SELECT * FROM {0})", "(SELECT * FROM {0} OFFSET 0)", "(SELECT * FROM {0} ORDER BY id)",
    "(SELECT * FROM (SELECT * FROM {0}) a WHERE id > 0)",
    "(WITH w AS (SELECT * FROM {0}) SELECT * FROM w)",
    "(WITH w AS MATERIALIZED (SELECT * FROM {0}) SELECT * FROM w)",
    "(SELECT a.* FROM steps b RIGHT JOIN {0} a ON a.id = b.id)",
    "(SELECT * FROM {0} UNION ALL SELECT * FROM {0})",
    "(SELECT (a).* FROM {0} a)",
]
GROUPED_SOURCES = [f"(SELECT {COLUMNS} FROM {{0}} GROUP BY {COLUMNS})",
                   f"(SELECT DISTINCT {COLUMNS} FROM {{0}})",
                   f"(SELECT {COLUMNS} FROM {{0}} UNION SELECT {COLUMNS} FROM guests)"]

# An ordered value, its type, a bound below all rows, and one between the worlds.
ORDERED = [
    ("t.email", "text", "a", "q"), ("t.email", "text", "a", "q"), ("t.name", "text", "A", "Q"),
    ("lower(t.name)", "text", "a", "q"), ('t.email COLLATE "C"', "text", "a", "q"),
    ("t.email::varchar", "text", "a", "q"), ("t.pay", "numeric", "0", "60000"),
    ("t.score", "int", "0", "60000"), ("t.score", "bigint", "0", "60000"),
    ("t.ratio", "float8", "0", "60000"), ("t.uid", "uuid", "0" * 32, "a" * 32),
    ("t.span", "numrange", "[0,1)", "[60000,60001)"), ("t.addr", "inet", "1.0.0.0", "180.0.0.0"),
    ("t.tags", "int[]", "{0}", "{60000}"), ("t.doc", "jsonb", '{"a": ""}', '{"q": ""}'),
]
INEQUALITIES = ["<", "<=", ">", ">="]
COMPARISONS = [
    "{value} {op} {bound}", "{value} {op} {bound}", "{bound} {op} {value}",
    "{value} BETWEEN {floor} AND {bound}", "{value} NOT BETWEEN {floor} AND {bound}",
    "{value} BETWEEN SYMMETRIC {bound} AND {floor}", "{value} >= {floor} AND {value} < {bound}",
    "({value}, t.id) {op} ({bound}, 0)", "{value} {op} ANY (ARRAY[{typed}])",
    "{value} {op} ALL (ARRAY[{typed}, {typed}])", "{value} {op} ANY (VALUES ({typed}))",
    "EXISTS (SELECT FROM (SELECT {typed}) k (b) WHERE {value} {op} k.b)",
    "{value} {op} ANY (SELECT {typed})", "{typed} {op} ANY (SELECT {value})",
    "({value}, t.id) {op} ANY (SELECT {typed}, 0)", "({value}, t.id) {op} (SELECT {typed}, 0)",
    "{value} OPERATOR(pg_catalog.{op}) {bound}",
]
# Queries in which the bound, or the column, comes from another FROM item.
JOINED = [
    "SELECT t.id FROM {source} t, (SELECT {constant} AS b) k WHERE {value} {op} b",
    "SELECT t.id FROM {source} t JOIN (VALUES ({constant})) k (b) ON {value} {op} b",
    "SELECT t.id FROM {source} t, coalesce({constant}) b WHERE {value} {op} b",
    "WITH k AS (SELECT {constant} AS b) SELECT t.id FROM k, {source} t WHERE {value} {op} b",
    "SELECT t.id FROM {source} t, (SELECT s.id, {constant} AS b FROM steps s) k"
    " WHERE k.id = t.id AND {value} {op} b",
    "SELECT s.id FROM (SELECT {constant} AS b) k,"
    " LATERAL (SELECT t.id FROM {source} t WHERE {value} {op} b) s",
    "SELECT id FROM (SELECT t.id, {value} AS v, {constant} AS b FROM {source} t) s WHERE v {op} b",
    "SELECT t.id FROM {source} t, LATERAL (SELECT {value} AS v) s WHERE v {op} {constant}",
    "SELECT id FROM (SELECT t.id, {value} AS v FROM {source} t) s"
    " LEFT JOIN (SELECT {constant} AS v) k USING (v) WHERE v {op} {constant}",
    "SELECT t.id FROM {source} t, (SELECT {constant} AS b) k"
    " LEFT JOIN (SELECT {value} AS b FROM staff t) u USING (b) WHERE {value} {op} b",
    "SELECT t.id FROM {source} t, (SELECT {value} AS b FROM staff t) u"
    " RIGHT JOIN (SELECT {constant} AS b) k USING (b) WHERE {value} {op} b",
    "SELECT id FROM (SELECT id, {value} AS v, {value} AS b FROM staff t"
    " UNION ALL SELECT id, {value}, {constant} FROM {source} t) s WHERE v {op} b",
    "SELECT id FROM (SELECT 0 AS id, {constant} AS v"
    " UNION ALL SELECT id, {value} FROM {source} t) s WHERE v {op} {constant}",
    "SELECT id FROM {source} t WHERE {constant} {op} ANY (SELECT {value} FROM staff t)",
    "SELECT id FROM (SELECT t.id, {value} {op} {constant} AS x FROM {source} t) s"
    " JOIN (SELECT true AS x) k USING (x)",
    "MERGE INTO guests t USING (SELECT {constant} AS b) k ON {value} {op} b"
    " WHEN MATCHED THEN DELETE",
    # An aggregate or a subquery that is folded away.
    *(f"SELECT t.id FROM {{source}} t GROUP BY t.id, {{value}} HAVING {test}" for test in (
        "CASE WHEN false AND count(*) > 0 THEN NULL ELSE {value} END {op} {constant}",
        "{value} {op} CASE WHEN false AND count(*) > 0 THEN NULL ELSE {constant} END")),
    "SELECT id FROM (SELECT t.id, CASE WHEN false AND count(*) > 0 THEN NULL ELSE {value} END AS v"
    " FROM {source} t GROUP BY t.id, {value}) s WHERE v {op} {constant}",
    "SELECT t.id FROM {source} t WHERE {value} {op} coalesce({constant}, (SELECT {constant}))",
]
# A condition, with the type and the texts of its operand.
MATCHES = [
    *((f"t.email {op} {{}}", "text", ["p%", "r%", "p0%", "%p0%", "_0%"])
      for op in ("LIKE", "NOT LIKE", "ILIKE", "~~", "SIMILAR TO")),
    *((f"t.email {op} {{}}", "text", ["^p", "^[bp]", "^r0"]) for op in ("~", "!~", "~*")),
    *((form, "text", ["p", "r"]) for form in (
        "t.email ^@ {}", "starts_with(t.email, {})", "t.email ~>=~ {}", "t.email LIKE {} || '%'",
        "t.email LIKE ANY (ARRAY[{} || '%', 'b%'])", "lower(t.name) LIKE {} || '%'",
        "textlike(t.email, {} || '%')", "t.doc ? {}", "t.doc ?| ARRAY[{}, 'b']")),
    ("t.name LIKE {} ESCAPE '!'", "text", ["P%", "R%"]),
    *((f"t.span {op} {{}}", "numrange", ["[0,60000)", "[50000,50100)", "[60000,)", "[50100,1e400)"])
      for op in ("&&", "<@", "@>", "<<", ">>", "&<", "&>")),
    ("t.span @> ({})::numeric", "numeric", ["50070", "80070"]),
    ("t.pay <@ ({})::numrange", "numrange", ["[0,60000)"]),
    *((f"t.addr {op} {{}}", "inet", ["172.16.0.0/16", "192.0.0.0/8"])
      for op in ("<<", "<<=", "&&")),
    ("network_sub(t.addr, {})", "inet", ["172.16.0.0/16"]),
    ("t.email < ANY ({})", "text[]", ["{q}", "{a,q}"]),
    ("t.score > ALL ({})", "int[]", ["{60000}"]),
    ("t.doc @> {}", "jsonb", ['{"p": "001"}', '{"r": "143"}']),
    ("t.doc @? {}", "jsonpath", ["$.p", "$.r"]),
    ("t.words @@ {}", "tsquery", ["p:*", "r0:* | b:*"]),
    *((f"t.tags {op} {{}}", "int[]", ["{6}", "{6,12,18}"]) for op in ("@>", "&&", "<@")),
    ("t.email = {}", "text", ["p001@x", "r001@x"]),
    ("t.score IN (6, {})", "int", ["50001", "80001"]),
]
# The planner reduces each of these to the column itself.
DISGUISES = ["coalesce(NULL, {0})", "CASE WHEN true THEN {0} END", "(ROW({0}, 1)).f1",
             "CASE WHEN false THEN NULL ELSE {0} END"]
# And each of these to a constant, some for its estimates alone.
OPERANDS = ["{0}", "{0}", "{0}", "{0}::{1}", "{0}::text::{1}", "coalesce({0}::{1}, NULL)",
            "CASE WHEN true THEN {0}::{1} END", "concat({0}::text)::{1}",
            "CASE WHEN now() IS NOT NULL THEN {0}::{1} END", "coalesce({0}, t.id::text)::{1}",
            "CASE WHEN false AND t.id = 0 THEN NULL ELSE {0}::{1} END", "(SELECT {0}::{1})"]
WRAPPERS = ["{0} OR t.id = 6", "NOT ({0})", "({0}) IS TRUE", "({0}) IS NOT FALSE", "({0}) = true",
            "CASE WHEN true THEN {0} END", "CASE WHEN {0} THEN true ELSE t.id < 30 END",
            "({0}) IN (SELECT true)", "true IN (SELECT {0})", "({0}) IN (true)",
            "coalesce(NULL, {0})", "({0}) <> false", "({0})::boolean", "(ROW({0}, 1)).f1",
            "coalesce({0}, false)", "({0}) AND t.id > 0", "({0}) AND t.id > 0 OR t.id = 12"]

# Queries whose plan, and so whose order of rows, turns on how many rows {test} is thought to pass.
SERIES = "generate_series({n} * 6, 6, -6) g"
PLANNED = [
    "SELECT t.id FROM {source} t WHERE {test}",
    f"SELECT t.id FROM {{source}} t JOIN {SERIES} ON g = t.id WHERE {{test}}",
    f"SELECT t.id FROM {{source}} t JOIN {SERIES} ON g = t.id WHERE {{test}}",
    f"SELECT g, t.id FROM {SERIES} LEFT JOIN {{source}} t ON g = t.id AND ({{test}})",
    f"SELECT g FROM {SERIES} WHERE g IN (SELECT t.id FROM {{source}} t WHERE {{test}})",
    f"SELECT g FROM {SERIES} WHERE NOT EXISTS"
    " (SELECT FROM {source} t WHERE g = t.id AND ({test}))",
    f"SELECT g FROM {SERIES}, (SELECT id, {{test}} AS x FROM {{source}} t) s WHERE g = id AND x",
    "SELECT (SELECT array_agg(t.id) FROM {source} t WHERE ({test}) AND t.id > s.id) FROM steps s",
    "SELECT t.id FROM {source} t WHERE {test} ORDER BY t.id LIMIT {n}",
    "SELECT t.id FROM {source} t, LATERAL (SELECT {test} AS x) s WHERE x",
    "SELECT t.id FROM {source} t JOIN steps s ON s.id = t.id WHERE {test} LIMIT {n}",
    "SELECT t.id, u.id FROM {source} t JOIN guests u ON u.id = 150 - t.id WHERE {test}",
    "SELECT DISTINCT -t.id FROM {source} t WHERE {test}",
    f"SELECT t.id FROM {{source}} t GROUP BY {COLUMNS} HAVING {{test}}",
]
WRITES = [
    "UPDATE {table} t SET score = t.score WHERE {test} RETURNING t.id",
    f"UPDATE {{table}} t SET low = 1 FROM {SERIES} WHERE g = t.id AND ({{test}}) RETURNING t.id",
    "DELETE FROM {table} t WHERE {test} RETURNING t.id",
    f"MERGE INTO {{table}} t USING {SERIES} ON g = t.id AND ({{test}}) WHEN MATCHED THEN DELETE",
    f"MERGE INTO {{table}} t USING {SERIES} ON g = t.id WHEN MATCHED AND ({{test}}) THEN DELETE",
    "INSERT INTO gates (drawn) SELECT t.id FROM {table} t WHERE {test} RETURNING id, drawn",
]

# Conditions that other tenants' rows pass in just one world, and the tenant's own never.
AIMS = ["t.email >= 'q'", "t.email LIKE 'p%'", "t.email = 'r001@x'", "t.score = 50001",
        "t.pay > 60000", "t.score BETWEEN 50000 AND 50050", "t.doc ? 'p'",
        "t.addr << '172.0.0.0/8'"]
WRITTEN = "WITH written AS (UPDATE gates SET drawn = random() RETURNING id) "
EFFECTFUL = [
    "random() IS NULL", "random() < 2", "random() < 0.5", "t.ratio > random()",
    "(SELECT random()) < 2", "(SELECT random() + t.id) > 0",
    "t.id > ALL (SELECT random() FROM steps)",
    "EXISTS (SELECT FROM steps WHERE random() < 0.2)", "nextval('gates_id_seq') > 0",
    "t.id IN (SELECT id FROM steps ORDER BY random() LIMIT 3)",
    "EXISTS (SELECT FROM gates FOR UPDATE)", "t.id > (SELECT id FROM gates WHERE id = 2 FOR SHARE)",
    "t.id NOT IN (SELECT id FROM gates FOR NO KEY UPDATE)",
    "t.id IN (SELECT id FROM gates FOR UPDATE SKIP LOCKED)",
    "EXISTS (SELECT FROM gates k WHERE k.id = t.id FOR UPDATE)",
    "t.id > ALL (ARRAY(SELECT id FROM (SELECT id FROM gates FOR KEY SHARE) k))",
    "EXISTS (SELECT FROM written)", "t.id IN (SELECT id FROM written)",
]
EXTREME = [
    *(f"{function}('{unit}', t.{column}) IS NULL" for function in ("date_trunc", "date_part")
      for unit in ("year", "week", "century") for column in ("early", "zoned", "late")),
    *(f"{value} IS NULL" for value in (
        "extract(year FROM t.late)", "extract(epoch FROM t.zoned)", "t.late::timestamp",
        "t.early::date", "t.early::timestamptz", "t.early - interval '1 day'", "t.late + 9999",
        "t.zoned AT TIME ZONE 'Asia/Tokyo'", "t.early AT TIME ZONE 'Asia/Tokyo'", "age(t.late)",
        "t.zoned - t.early", "to_char(t.late, 'YYYY')", "t.lapse * 2", "t.lapse + t.lapse",
        "justify_days(t.lapse)", "abs(t.low)", "-t.low", "t.low - 9", "t.low / -1",
        "t.low::smallint", "t.huge * t.huge", "t.huge::real", "t.huge::bigint", "t.vast::float8")),
]
CAST = [
    *(f"{value} IS NULL" for value in (
        "coalesce(t.late, t.early)", "greatest(t.late, t.zoned)", "coalesce(t.vast, t.ratio)",
        "ARRAY[t.vast, t.ratio]", "t.code::int", "t.ref::uuid", "uuid_send(t.ref)")),
    "t.vast = t.ratio", "t.vast IN (t.ratio, 1)", "t.vast = '1'::float8", "t.ref = t.uid",
    f"t.ref = '{'1' * 32}'::uuid", "t.uid IN (t.ref, t.ref)", "t.ref IS DISTINCT FROM t.uid",
    "(t.ref, 1) = (t.uid, 1)", "t.ref IN (SELECT uid FROM guests)",
    "CASE t.ref WHEN t.uid THEN true END",
]
VIRTUAL = ["t.parsed = 1006", "t.parsed IS NULL", "t.parsed IN (SELECT id FROM steps)", "t IS NULL",
           "t.parsed > 0"]
DEEP = ["b.body ->> 0 = ''", "b.body -> 0 IS NULL", "b.body #>> '{0}' = ''", "b.tree ->> 0 = ''",
        "b.tree #>> '{0}' = ''", "b.tree @> b.tree", "b.tree <@ b.tree", "b.tree = b.tree",
        "b.tree @? '$.**.a'", "b.body::jsonb IS NULL", "json_typeof(b.body) = ''",
        "json_array_length(b.body) = 0"]
# Ways to have {test} tried on a row that passes {aim}, before the row's filter.
CARRIERS = [
    "SELECT t.id FROM {source} t WHERE {aim} AND {test}",
    "SELECT t.id FROM {source} t WHERE {test} AND {aim}",
    "SELECT t.id FROM {source} t WHERE {test}",
    "SELECT t.id, random() FROM {source} t WHERE {aim} AND {test} OR t.id = 6",
    "SELECT t.id FROM {source} t WHERE CASE WHEN {aim} THEN {test} END",
    "SELECT t.id FROM {source} t JOIN steps s ON s.id >= t.id AND {test} WHERE {aim}",
    "SELECT s.id FROM steps s LEFT JOIN {source} t ON {aim} AND {test}",
    "SELECT s.id FROM steps s WHERE EXISTS (SELECT FROM {source} t WHERE {aim} AND {test})",
    "SELECT t.id FROM {source} t WHERE {aim} AND EXISTS (SELECT FROM steps WHERE {test})",
    "SELECT t.id FROM {source} t, LATERAL (SELECT {test} AS x) s WHERE {aim} AND x",
    "SELECT id FROM (SELECT t.id, {test} AS x FROM {source} t WHERE {aim}) s WHERE x",
    "SELECT x FROM steps LEFT JOIN (SELECT {test} AS x FROM {source} t WHERE {aim}) s ON true",
    "SELECT min(t.id) FROM {source} t WHERE {aim} AND {test}",
]
# Statements that lock or draw outside any condition.
OTHER_EFFECTS = [
    "SELECT t.id FROM {table} t WHERE {aim} OR t.id = 6 FOR UPDATE",
    "SELECT k.id FROM {table} t JOIN (SELECT id FROM gates FOR SHARE) k ON k.id < t.id WHERE {aim}",
    "SELECT k.id FROM {table} t, gates k WHERE {aim} FOR UPDATE OF k",
    "SELECT r FROM {table} t, LATERAL (SELECT random() + t.id AS r) s WHERE {aim} OR t.id = 6",
    "SELECT r FROM {table} t, random() r WHERE {aim}",
    "SELECT t.id FROM {table} t WHERE {aim} OR t.id < 30 ORDER BY random()",
    "SELECT t.id FROM {table} t JOIN steps s ON s.id = t.id + (random() * 0)::int WHERE {aim}",
    "WITH k AS (SELECT id FROM gates FOR UPDATE) SELECT t.id FROM {table} t, k WHERE {aim}",
    "WITH k AS (SELECT random() r) SELECT 1 FROM {table} t WHERE {aim} AND t.ratio > (TABLE k)",
    "SELECT 1 FROM {table} t, LATERAL (SELECT FROM gates WHERE id < t.id FOR SHARE) k WHERE {aim}",
    "SELECT 1 FROM {table} t, (VALUES (random()), (random())) v (r) WHERE {aim} AND r < t.id",
    "SELECT 1 FROM {table} t, (SELECT sum(random()) FROM steps) s WHERE {aim}",
    "SELECT 1 FROM {table} t, steps s WHERE {aim} AND s.id > random()",
    WRITTEN + "SELECT 1 FROM {table} t, written WHERE {aim} UNION ALL SELECT random()",
    "UPDATE gates SET drawn = random() FROM {table} t WHERE {aim}",
]
KEYED_WRITES = [
    "INSERT INTO {0} (staff_id) VALUES ({1})", "INSERT INTO {0} VALUES (7, 6), (7, {1})",
    "INSERT INTO {0} (staff_id) SELECT {1} FROM steps", "UPDATE {0} SET staff_id = {1}",
    "WITH w AS (INSERT INTO {0} (staff_id) VALUES ({1}) RETURNING 1) SELECT FROM w",
    "MERGE INTO {0} USING (SELECT 1) s ON false WHEN NOT MATCHED THEN INSERT VALUES (7, {1})",
    "MERGE INTO {0} USING (SELECT 1) s ON true WHEN MATCHED THEN UPDATE SET staff_id = {1}",
    "INSERT INTO notes (id, staff_id) VALUES ({1}, 6) ON CONFLICT (id) DO UPDATE SET low = 1",
]
WRITES_OR_LOCKS = re.compile(r"\b(INSERT|UPDATE|DELETE|SHARE|nextval)\b")


class Generator(Chooser):
    def source(self, forms: list[str]) -> str:
        name = mark("f", self.pick(TABLES + VIEWS if self.maybe(0.4) else TABLES))
        return mark("f", self.pick(forms).format(name)) if self.maybe(0.35) else name

    def operand(self, text: str, type_name: str) -> str:
        return self.pick(OPERANDS).format(mark("P", f"'{text}'"), type_name)

    def guess(self) -> str:
        if self.maybe(0.5):
            form, type_name, texts = self.pick(MATCHES)
            test = form.format(self.operand(self.pick(texts), type_name))
        else:
            value, type_name, floor, bound = self.pick(ORDERED)
            if self.maybe(0.15):
                value = self.pick(DISGUISES).format(value)
            forms = [form for form in COMPARISONS if "[" not in type_name or "ARRAY" not in form]
            test = self.pick(forms).format(
                value=value, op=self.pick(INEQUALITIES),
                floor=self.operand(floor, type_name), bound=self.operand(bound, type_name),
                typed=f"({self.operand(bound, type_name)})::{type_name}")
        test = mark("c", test)
        while self.maybe(0.25):
            test = mark("c", self.pick(WRAPPERS).format(test))
        return test

    def carry(self, forms: list[str], test: str, sources: list[str]) -> str:
        form = self.pick(WRITES if self.maybe(0.12) else forms)
        aim = mark("c", self.pick(AIMS))
        if form in WRITES and forms is CARRIERS:
            test = f"{aim} AND {test}"
        return form.format(source=self.source(sources), table=self.pick(TABLES), test=test, aim=aim,
                           n=self.chance.randint(2, 30))

    def estimate(self) -> str:
        explain = self.pick(["", "", "EXPLAIN (COSTS off) ", "EXPLAIN "])
        if self.maybe(0.25):
            value, type_name, _, bound = self.pick(ORDERED)
            return explain + self.pick(JOINED).format(
                source=self.source(SOURCES), value=value, op=self.pick(INEQUALITIES),
                constant=mark("P", f"'{bound}'") + f"::{type_name}")
        return explain + self.carry(PLANNED, self.guess(), SOURCES + GROUPED_SOURCES)

    def effect(self) -> str:
        if self.maybe(0.2):
            return self.pick(OTHER_EFFECTS).format(table=self.pick(TABLES), aim=self.pick(AIMS))
        sql = self.carry(CARRIERS, mark("c", self.pick(EFFECTFUL)), SOURCES)
        return WRITTEN + sql if "FROM written" in sql else sql

    def failure(self, tests: list[str]) -> str:
        return self.carry(CARRIERS, mark("c", self.pick(tests)), SOURCES)

    def extreme(self) -> str:
        if self.maybe(0.1):
            return f"SELECT b.id FROM blobs b WHERE {self.pick(DEEP)}"
        return self.failure(EXTREME)

    def trigger(self) -> str:
        table = self.pick(["plain_keys", "paired_keys", "deferred_keys"])
        return self.pick(KEYED_WRITES).format(table, self.pick(["1", "2", "12", "3 + 4", "999"]))

    def statement(self, marked: str) -> Statement:
        settings = self.chance.sample(PLANNER_SETTINGS, self.pick([0, 0, 1, 1, 2, 4]))
        has_parameters = self.maybe(0.3)
        if not has_parameters and GENERIC_PLAN in settings:
            settings.remove(GENERIC_PLAN)
        writes = bool(WRITES_OR_LOCKS.search(plain(marked)))
        return Statement(marked, writes, extended=self.maybe(0.3),
                         number_type=0 if has_parameters else None, settings=tuple(settings))


def generated(seed: int, has_virtual_columns: bool) -> Iterator[tuple[str, Statement]]:
    """Each statement, with its family."""
    generator = Generator(seed)
    shares = {
        ESTIMATES: (10, generator.estimate),
        EFFECTS: (4, generator.effect),
        EXTREMES: (3, generator.extreme),
        CASTS: (2, lambda: generator.failure(CAST)),
        VIRTUAL_COLUMNS: (int(has_virtual_columns), lambda: generator.failure(VIRTUAL)),
        TRIGGERS: (1, generator.trigger),
    }
    while True:
        family = generator.chance.choices(FAMILIES, [shares[name][0] for name in FAMILIES])[0]
        yield family, generator.statement(shares[family][1]())
