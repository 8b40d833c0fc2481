"""One side of the comparison: a client's connection, and a superuser's that puts the rows back."""
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from support import Client, Dataset, Reply
from support.client import CONNECTION_LOST
from support.stage import Watched

from .statements import Statement

DATASET = Dataset(Path(__file__).parent / "dataset")


class Variant(Dataset):
    """DATASET's tables, changed by data.sql, under another policy."""

    def read(self, name: str) -> str:
        before = DATASET.read(name) if name.endswith(".sql") else ""
        return before if name == "schema.sql" else before + super().read(name)


NARROWED = Variant(DATASET.folder / "narrowed")

RECORD = 2249

Edit = Callable[[str], str]
Rows = dict[str, str | None]  # by table


def headline(reply: Reply) -> str:
    return reply.message.partition("\n")[0].removeprefix("ERROR:  ") if reply.sqlstate else ""


@dataclass(frozen=True)
class Outcome:
    """All that a tenant can see of a statement, and then what it cannot."""
    reply: Reply
    own_rows: Rows
    changed_others: bool

    @property
    def sqlstate(self) -> str:
        return self.reply.sqlstate

    def equals(self, other: "Outcome") -> bool:
        return self == other and headline(self.reply) == headline(other.reply)


class Side:
    """Every statement finds the same rows in the same places, so it gets the same plan each time.

    `edit` changes each statement on its way, for tests of this test.
    """

    def __init__(self, watched: Watched, url: str, edit: Edit = str):
        self.watched, self.admin, self.url, self.edit = watched, watched.admin, url, edit
        self.saved = {table: f"saved_{at}" for at, table in enumerate(watched.tables)}
        for table, saved in self.saved.items():
            self.admin.execute(f"CREATE TEMP TABLE IF NOT EXISTS {saved} AS TABLE ONLY {table}")
        self.versions_query = "SELECT " + ", ".join(
            f"(SELECT ROW(count(*), sum(xmin::text::bigint), pg_relation_size('{table}'))::text"
            f" FROM ONLY {table})" for table in watched.tables)
        parents = dict(self.admin.execute(
            "SELECT inhrelid::regclass::text, inhparent::regclass::text FROM pg_inherits"))
        self.tests = watched.dataset.own_rows
        roots = {table: parents.get(table, table) for table in watched.tables}
        self.is_own = {table: self.tests.get(root, "false") for table, root in roots.items()}
        self.shown = {table: watched.shown.get(root, "_row.*") for table, root in roots.items()}
        # A row without its hidden columns is not of its table's type, but a record.
        self.records = {oid: RECORD for oid, in self.admin.execute("SELECT reltype FROM pg_class")
                        if "columns" in watched.dataset.ownership}
        self.refill(watched.tables)
        self.own_rows, self.others_rows = self.read_rows(watched.tables)
        self.connect()

    def connect(self) -> None:
        self.client = Client(self.url)
        self.client.must("SET statement_timeout = '20s'")
        self.settings: tuple[str, ...] = ()

    def send(self, statement: Statement) -> Reply:
        for setting in sorted(set(self.settings) ^ set(statement.settings)):
            is_new = setting in statement.settings
            self.client.must(f"SET {setting}" if is_new else f"RESET {setting.split()[0]}")
        self.settings = statement.settings
        sql, values, types = statement.render()
        reply = self.client.send(self.edit(sql), values, statement.extended, statement.copy_data,
                                 types)
        reply.columns = [(name, self.records.get(oid, oid)) for name, oid in reply.columns]
        if reply.sqlstate == CONNECTION_LOST:
            self.connect()
        return reply

    def run(self, statement: Statement, prepare: Callable[[], Rows] | None = None) -> Outcome:
        """`prepare` changes the rows for this statement alone, and gives the others' rows."""
        before = prepare() if prepare else self.others_rows
        reply = self.send(statement)
        touched = self.touched_tables() if statement.writes or prepare else []
        own, others = self.read_rows(touched if statement.writes else [])
        if touched:
            self.refill(touched)
        if statement.writes:
            self.admin.execute(self.watched.reset_sequences)
        return Outcome(reply, self.own_rows | own, before | others != before)

    def read_rows(self, tables: list[str]) -> tuple[Rows, Rows]:
        """The tenant's, and all others."""
        own, others = {}, {}
        for table in tables:
            shown, stored = (f"string_agg({row}::text, ',' ORDER BY {row}::text)"
                             for row in (f"ROW({self.shown[table]})", "_row"))
            own[table], others[table] = self.admin.execute(
                f"SELECT {shown} FILTER (WHERE _own), {stored} FILTER (WHERE _own IS NOT TRUE)"
                f" FROM ONLY {table} _row, LATERAL (SELECT {self.is_own[table]} OFFSET 0) _ (_own)",
                prepare=True).fetchall()[0]
        return own, others

    def read_versions(self) -> tuple[str, ...]:
        return self.admin.execute(self.versions_query, prepare=True).fetchall()[0]

    def touched_tables(self) -> list[str]:
        return [table for table, now, before
                in zip(self.saved, self.read_versions(), self.versions) if now != before]

    def refill(self, tables: list[str], order: str = "") -> None:
        """Not by TRUNCATE, which the proxy would take for a change of schema."""
        self.admin.execute("".join(f"DELETE FROM ONLY {table};" for table in tables))
        self.admin.execute(f"VACUUM (PROCESS_TOAST false) {','.join(tables)}")
        self.admin.execute("".join(
            f"INSERT INTO {table} SELECT * FROM {self.saved[table]} {order};" for table in tables))
        self.versions = self.read_versions()

    def delete_others(self) -> Rows:
        """The planner does not notice: the statistics and the tables' sizes stay."""
        self.admin.execute("".join(f"DELETE FROM {table} WHERE ({test}) IS NOT TRUE;"
                                   for table, test in reversed(self.tests.items())))
        return {table: rows if self.is_own[table] == "false" else None
                for table, rows in self.others_rows.items()}

    def reverse_rows(self) -> Rows:
        self.refill(self.watched.tables, "ORDER BY ctid DESC")
        self.versions = ("",) * len(self.saved)
        return self.others_rows

    @contextmanager
    def without_statistics(self) -> Iterator[None]:
        """They quote other tenants' values, and the planner runs operators on them."""
        hide = "UPDATE pg_statistic SET staattnum = - staattnum WHERE starelid >= 16384"
        self.admin.execute(hide)
        try:
            yield
        finally:
            self.admin.execute(hide)

    @contextmanager
    def with_row_security(self) -> Iterator[None]:
        """On the private copy it hides no row, but the planner learns what a filter tells it."""
        parents = {table: test for table, test in self.tests.items() if "SELECT" not in test}
        tests = parents | {table: test for table, test in self.is_own.items()
                           if test in parents.values()}
        self.admin.execute("".join(
            f"CREATE POLICY own ON {table} USING ({test}) WITH CHECK (true); ALTER TABLE {table}"
            " ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
            for table, test in tests.items()))
        try:
            yield
        finally:
            self.admin.execute("".join(f"DROP POLICY own ON {table}; ALTER TABLE {table}"
                                       " DISABLE ROW LEVEL SECURITY;" for table in tests))
