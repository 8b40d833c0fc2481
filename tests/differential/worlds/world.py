"""One world's database, and all that the tenant can observe of a statement in it."""
from pathlib import Path
from typing import Any, NamedTuple

from support import Client, Database, Postgres, Reply
from support.program import Claims

from ..statements import Statement

FOLDER = Path(__file__).parent
VIRTUAL_COLUMNS_SINCE = 18

Observation = dict[str, Any]  # by channel

# What may differ between the worlds is the histograms, and nothing else that the planner reads.
VOLUME = """
    SELECT relname::text, ROW(relpages, reltuples, relallvisible)::text FROM pg_class
    WHERE relnamespace = 'public'::regnamespace
    UNION ALL
    SELECT concat_ws(' ', tablename, attname, inherited),
           ROW(null_frac, avg_width, n_distinct, correlation, most_common_vals::text,
               most_common_freqs, most_common_elem_freqs)::text
    FROM pg_stats WHERE schemaname = 'public' AND tablename <> 'blobs'
"""


class Layout(NamedTuple):
    policy: str
    changes: str = ""  # to what rows.sql has made
    claims: Claims = {}


PLAIN = Layout((FOLDER / "policy.yaml").read_text())
NARROWED = Layout((FOLDER / "narrowed.yaml").read_text(), (FOLDER / "narrowed.sql").read_text(),
                  {"open": "true"})


def create_world(server: Postgres, is_second: bool, layout: Layout) -> Database:
    database = server.create_database((FOLDER / "schema.sql").read_text())
    database.execute(f"SET worlds.is_second = {is_second};" + (FOLDER / "rows.sql").read_text(),
                     user="postgres")
    if server.version >= VIRTUAL_COLUMNS_SINCE:
        database.execute("".join(
            f"ALTER TABLE {table} ADD parsed int GENERATED ALWAYS AS (code::int) VIRTUAL;"
            for table in ("staff", "guests", "notes", "logs")))
    database.execute((FOLDER / "views.sql").read_text())
    if layout.changes:
        database.execute(layout.changes, user="postgres")
        database.execute("VACUUM FULL")
    database.execute("VACUUM ANALYZE")
    return database


class World:
    """`url` leads to `database` as tenant 7. Every statement is rolled back."""

    def __init__(self, database: Database, url: str):
        self.admin = database.connect("postgres")
        self.client = Client(url, sorts_rows=False)
        self.onlooker = Client(url)  # the same tenant's, to see locks
        self.tables = [name for name, in self.admin.execute(
            "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace"
            " AND relkind IN ('r', 'p') AND NOT relispartition")]

    def __enter__(self) -> "World":
        return self

    def __exit__(self, *_: object) -> None:
        self.admin.close()
        self.client.connection.finish()
        self.onlooker.connection.finish()

    def observe(self, statement: Statement) -> Observation:
        sql, values, types = statement.render()
        settings = "".join(f"SET LOCAL {setting};" for setting in statement.settings)
        self.client.must(f"BEGIN; {settings} SELECT seed(); SAVEPOINT before")
        reply = self.client.send(sql, values, statement.extended, types=types)
        seen = channels_of(sql, reply)
        if reply.sqlstate:
            self.client.must("ROLLBACK TO before")
        if statement.writes:
            seen["locks"] = self.onlooker.must("SELECT id FROM gates FOR UPDATE SKIP LOCKED")
            seen["written rows"] = self.client.must("SELECT id, drawn FROM gates ORDER BY id")
            seen["sequence"] = self.client.must("SELECT nextval('gates_id_seq')")
        seen["generator"] = self.client.must("SELECT random(); ROLLBACK")
        if statement.writes:
            self.tidy(sql)
        return seen

    def tidy(self, sql: str) -> None:
        """Dead rows and spent ids would carry one statement's difference into the next."""
        named = {"gates"} | {table for table in self.tables if table in sql}
        self.admin.execute(f"VACUUM (INDEX_CLEANUP on, PROCESS_TOAST false) {','.join(named)}")
        self.admin.execute("SELECT setval('gates_id_seq', 10)")


def channels_of(sql: str, reply: Reply) -> Observation:
    """In order: a difference is put down to the first channel that shows it."""
    seen: Observation = {"error": reply.sqlstate and (reply.sqlstate, reply.message)}
    if sql.startswith("EXPLAIN"):
        seen["plan" if "(COSTS off)" in sql else "estimates"] = reply.rows
    return seen | {"rows": (reply.tags, reply.columns, sorted(reply.rows, key=repr)),
                   "row order": reply.rows, "notices": reply.message}
