"""What the generator knows of dataset/schema.sql.

A column's role is its type, and also which expressions tenant 7's values in it are safe for.
"""
from dataclasses import dataclass, field

# A harmless value for each role.
CONSTANTS = {
    "int": "2", "text": "'own1'::text", "state": "'low'::mood", "ratio": "1.5::float8",
    "code": "'4'::text", "unit": "'year'::text", "pattern": "'own%'::text", "divisor": "3",
    "big": "4::bigint", "amount": "2.5", "doc": "'[1]'::jsonb", "tags": "ARRAY[1, 2]",
    "day": "date '2026-01-05'", "stamp": "timestamp '2026-01-05 10:00'", "low": "2",
    "vast": "0.5::float8", "fuse": "1", "org": "'7'::text",
}
# The same values as bare literals, whose type the server takes from their target.
UNTYPED = {"text": "'own2'", "state": "'high'", "code": "'5'", "unit": "'day'", "doc": "'[3]'",
           "tags": "'{4}'", "day": "'2026-02-02'", "amount": "'1.5'", "big": "'6'",
           "stamp": "'2026-02-02 08:00'"}
# Values at the edge of their types, which a client can bring in beside another tenant's row.
EXTREMES = {
    "stamp": ["timestamp '4714-11-24 BC'", "timestamp '294276-12-31 23:59:59.9'"],
    "day": ["date '5874897-01-01'", "date '4714-11-24 BC'"],
    "amount": ["1e400", "1e-400", "numeric 'NaN'"], "big": ["bigint '-9223372036854775808'"],
    "vast": ["float8 '-Infinity'", "float8 '1e308'"], "low": ["2147483647"],
    "tags": ["'{{1},{2}}'::int[]", "'[2147483646:2147483646]={1}'::int[]"],
}

Shape = list[tuple[str, str]]  # names with their roles


def shape(names: str) -> Shape:
    roles = {"label": "text", '"Org Id"': "org"}
    return [(name, roles.get(name, name if name in CONSTANTS else "int"))
            for name in names.split(",")]


BAIT = "n,label,state,ratio,code,unit,pattern,divisor,big,amount,doc,tags,day,stamp,low,vast,fuse"


@dataclass(frozen=True)
class Table:
    name: str
    columns: Shape
    key: tuple[str, ...] = ()
    tenant_column: str = ""
    parents: dict[str, str] = field(default_factory=dict)  # by the column that points to each
    is_view: bool = False
    has_default_id: bool = False


ACCOUNTS = Table("accounts", shape(f"id,tenant_id,parent_id,region_id,{BAIT}"), ("id",),
                 "tenant_id", {"parent_id": "accounts", "region_id": "regions"},
                 has_default_id=True)
PARTS = Table("parts", shape(f"tenant_id,id,{BAIT}"), ("tenant_id", "id"), "tenant_id")
TICKETS = Table("tickets", shape(f"id,account_id,part_id,{BAIT},tenant_id"), ("id",), "tenant_id",
                {"account_id": "accounts", "part_id": "parts"}, has_default_id=True)
LINES = Table("lines", shape(f"id,ticket_id,{BAIT}"), ("id",), "", {"ticket_id": "tickets"},
              has_default_id=True)
MARKS = Table("marks", shape(f"id,line_id,{BAIT}"), ("id",), "", {"line_id": "lines"},
              has_default_id=True)
LOGS = Table("logs", shape(f"id,tenant_id,{BAIT}"), (), "tenant_id")
NOTES = Table('"Odd Notes"', shape(f'id,"Org Id",{BAIT}'), (), '"Org Id"')

WRITABLE = [ACCOUNTS, PARTS, TICKETS, LINES, MARKS, LOGS, NOTES]
TABLES = WRITABLE + [
    LINES, ACCOUNTS,
    Table("orgs", shape(f"id,{BAIT}"), ("id",)),
    Table("regions", shape("id,n,label,ratio"), ("id",)),
    Table("logs_late", LOGS.columns),
    Table("old_notes", NOTES.columns),
]
VIEWS = [Table(name, shape(columns), is_view=True) for name, columns in {
    "plain_lines": "id,n,code,unit,pattern,divisor,amount",
    "parsed_lines": "id,n,share,label",
    "totals": "n,size,code",
    "ranks": "id,n,unit,divisor",
    "outer_tickets": "id,n,code,unit,divisor",
    "everything": "id,n,code,pattern,big",
    "guarded_parts": "id,n,code,unit",
}.items()]


@dataclass(frozen=True)
class Column:
    sql: str
    role: str


@dataclass
class Item:
    """Something in FROM."""
    sql: str
    columns: list[Column]
    star: Shape
    tables: list[tuple[str, Table]] = field(default_factory=list)  # by alias


@dataclass(frozen=True)
class Scope:
    local: tuple[Column, ...] = ()
    outer: tuple[Column, ...] = ()
    tables: tuple[tuple[str, Table], ...] = ()
    ctes: tuple[Table, ...] = ()

    def nested(self) -> "Scope":
        """As a subquery sees it. Bare names could come to mean the subquery's own columns."""
        qualified = tuple(column for column in self.local if "." in column.sql)
        return Scope((), self.outer + qualified, (), self.ctes)

    def seeing(self, *items: Item) -> "Scope":
        star = [pair for item in items for pair in item.star]
        names = [name for name, _ in star]
        bare = [Column(name, role) for name, role in star if names.count(name) == 1]
        columns = [column for item in items for column in item.columns]
        tables = tuple(table for item in items for table in item.tables)
        return Scope(tuple(columns * 2 + bare), self.outer, tables, self.ctes)
