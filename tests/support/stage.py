"""A dataset's shared database and private copy, which tests change and put back."""
from typing import NamedTuple

from .dataset import Dataset
from .postgres import Database, Postgres

USER_RELATIONS = "FROM pg_class c WHERE oid >= 16384 AND relpersistence <> 't'"
SCHEMA_STATE = (f"(SELECT string_agg(relname || relnatts, ',' ORDER BY oid) {USER_RELATIONS}"
                " AND relkind IN ('r', 'v', 'm', 'p', 'S'))")


class Contents(NamedTuple):
    own: str
    others: str  # every other row, and the outline of the schema


class Watched:
    """A database, seen by a superuser who remembers how it began."""

    def __init__(self, database: Database, dataset: Dataset, shown: dict[str, str] | None = None):
        self.shown = shown or {}
        self.database, self.dataset = database, dataset
        self.admin = database.connect("postgres")
        self.admin.execute("SET session_replication_role = replica")
        self.tables = self._column(f"SELECT oid::regclass::text {USER_RELATIONS} AND relkind = 'r'")
        self.contents_query = self._contents_query(dataset.own_rows)
        self.at_start = self.contents()
        self.versions = self._versions()
        self.saved_rows = {table: self._save(table) for table in self.tables}
        self.reset_sequences = ";".join(self._column(
            "SELECT format('SELECT setval(%s, %s, %L)', seqrelid::oid, coalesce(last, seqstart),"
            " last IS NOT NULL) FROM pg_sequence, pg_sequence_last_value(seqrelid) last"))

    def _column(self, sql: str, *parameters: object) -> list[str]:
        return [row[0] for row in self.admin.execute(sql, parameters or None)]

    def _contents_query(self, own_rows: dict[str, str]) -> str:
        def rows(table: str, condition: str, columns: str = "*") -> str:
            return (f"(SELECT string_agg(_row::text, ',' ORDER BY _row::text)"
                    f" FROM (SELECT {columns} FROM {table} WHERE {condition}) _row)")
        unowned = self._column(
            f"SELECT oid::regclass::text {USER_RELATIONS} AND relkind IN ('r', 'p')"
            " AND oid <> ALL (%s::text[]::regclass[])"
            " AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)", list(own_rows))
        own = [rows(table, test, self.shown.get(table, "*")) for table, test in own_rows.items()]
        others = [rows(table, f"({test}) IS NOT TRUE") for table, test in own_rows.items()]
        others += [rows(table, "true") for table in unowned] + [SCHEMA_STATE]
        return f"SELECT ARRAY[{','.join(own)}]::text, ARRAY[{','.join(others)}]::text"

    def _save(self, table: str) -> bytes:
        with self.admin.cursor().copy(f"COPY {table} TO STDOUT") as copy:
            return b"".join(copy)

    def contents(self) -> Contents:
        return Contents(*self.admin.execute(self.contents_query, prepare=True).fetchall()[0])

    def _versions(self) -> list[str]:
        """For each table, something that any committed write to it changes."""
        each = (f"(SELECT ROW(count(*), sum(xmin::text::bigint))::text FROM ONLY {table})"
                for table in self.tables)
        return self.admin.execute(f"SELECT ARRAY[{','.join(each)}]", prepare=True).fetchall()[0][0]

    def restore(self) -> None:
        """Not by TRUNCATE, which the proxy would take for a change of schema."""
        changed = [table for table, now, before in zip(self.tables, self._versions(), self.versions)
                   if now != before]
        if changed:
            self.admin.execute("".join(f"DELETE FROM ONLY {table};" for table in changed))
            self.admin.execute(f"VACUUM {','.join(changed)}")
            for table in changed:
                with self.admin.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    copy.write(self.saved_rows[table])
            self.admin.execute(f"ANALYZE {','.join(changed)}")
            self.versions = self._versions()
        self.admin.execute(self.reset_sequences)


class Stage:
    def __init__(self, server: Postgres, dataset: Dataset):
        self.dataset = dataset
        self.shared = Watched(dataset.shared(server), dataset, dataset.ownership.get("shown"))
        self.private = Watched(dataset.private(server), dataset)

    def __enter__(self) -> "Stage":
        return self

    def __exit__(self, *_: object) -> None:
        for side in (self.shared, self.private):
            side.admin.close()
            side.database.drop()

    def restore(self) -> None:
        self.shared.restore()
        self.private.restore()
