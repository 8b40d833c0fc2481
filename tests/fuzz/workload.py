"""What one tenant does in the soak. Every text that it owns starts with its number and a colon."""
import os
import random
import socket
import time
from collections import Counter
from contextlib import suppress
from typing import Any, Callable, Iterable, Sequence

import psycopg

POLICY = "tenant_column: tenant_id\ntables:\n  notes: {through: entry_id}\n"

Connection = psycopg.Connection[Any]


def is_outage(error: psycopg.Error) -> bool:
    """Whether a restart or a killed rewriter explains the error."""
    if not error.sqlstate:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith(("08", "57P", "58000")) or (
        error.sqlstate == "54000" and "crashed" in str(error))


def schema(tenants: int) -> str:
    return f"""
        CREATE TABLE entries (id bigserial PRIMARY KEY, tenant_id int NOT NULL, label text NOT NULL,
                              touches int NOT NULL DEFAULT 0);
        CREATE INDEX ON entries (tenant_id, id);
        CREATE TABLE notes (entry_id bigint NOT NULL REFERENCES entries, body text NOT NULL);
        CREATE INDEX ON notes (entry_id);
        CREATE TABLE unused (tenant_id int);
        INSERT INTO entries (tenant_id, label)
            SELECT t, t || ':first' FROM generate_series(1, {tenants}) t, generate_series(1, 20);
        INSERT INTO notes SELECT id, label FROM entries;
        ANALYZE"""


class Tenant:
    def __init__(self, number: int, url: str):
        self.number, self.url = number, url
        self.chance = random.Random(number)
        self.connection: Connection | None = None
        self.acknowledged: list[str] = []
        self.rolled_back: list[str] = []
        self.counts: Counter[str] = Counter()
        self.labels = 0
        self.habits: dict[Callable[[Connection], None], int] = {
            self.read: 30, self.read_through: 15, self.read_a_new_shape: 8, self.copy_out: 3,
            self.use_a_setting: 3, self.insert: 15, self.transact: 8, self.update: 8,
            self.trespass: 2, self.vanish: 1}

    def act(self, expects_outages: bool = True) -> None:
        habit, = self.chance.choices(list(self.habits), list(self.habits.values()))
        try:
            self.connection = self.connection or psycopg.connect(self.url, autocommit=True)
            habit(self.connection)
            self.counts["actions"] += 1
        except psycopg.Error as error:
            if not (expects_outages and is_outage(error)):
                raise
            self.counts[f"errors in an outage ({error.sqlstate or 'disconnected'})"] += 1
            self.disconnect()
            time.sleep(0.02)

    def disconnect(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None

    def check(self, rows: Iterable[Sequence[str]], at_least: int = 1) -> None:
        texts = [text for row in rows for text in row]
        assert len(texts) >= at_least, f"tenant {self.number} is missing rows"
        for text in texts:
            assert text.startswith(f"{self.number}:"), f"tenant {self.number} got {text!r}"
        self.counts["rows checked"] += len(texts)

    def new_label(self) -> str:
        self.labels += 1
        return f"{self.number}:{self.labels}"

    def acknowledge(self, label: str) -> None:
        self.acknowledged.append(label)
        self.counts["writes acknowledged"] += 1

    def read(self, connection: Connection) -> None:
        self.check(connection.execute("SELECT label FROM entries ORDER BY id DESC LIMIT %s", [20],
                                      prepare=self.chance.random() < 0.5), at_least=20)

    def read_through(self, connection: Connection) -> None:
        self.check(connection.execute(
            "SELECT body FROM entries LEFT JOIN notes ON entry_id = id"
            " WHERE body LIKE '%:first'"), at_least=20)

    def read_a_new_shape(self, connection: Connection) -> None:
        name = f"e{self.chance.randrange(500)}"
        self.check(connection.execute(f"SELECT {name}.label FROM entries {name} LIMIT 5"))

    def copy_out(self, connection: Connection) -> None:
        sql = "COPY (SELECT label FROM entries LIMIT 50) TO STDOUT"
        with connection.cursor().copy(sql) as copy:
            self.check(list(copy.rows()))

    def use_a_setting(self, connection: Connection) -> None:
        connection.execute(f"SET application_name = '{self.new_label()}'")
        self.check(connection.execute("SHOW application_name"))

    def insert(self, connection: Connection) -> None:
        label = self.new_label()
        self.check(connection.execute(
            f"INSERT INTO entries (label) VALUES ('{label}') RETURNING label"))
        self.acknowledge(label)

    def transact(self, connection: Connection) -> None:
        label = self.new_label()
        connection.execute("BEGIN")
        entry = connection.execute(
            f"INSERT INTO entries (label) VALUES ('{label}') RETURNING id").fetchall()[0][0]
        connection.execute("INSERT INTO notes VALUES (%s, %s)", [entry, label])
        if self.chance.random() < 0.2:
            self.rolled_back.append(label)
            connection.execute("ROLLBACK")
        else:
            assert connection.execute("COMMIT").statusmessage == "COMMIT"
            self.acknowledge(label)

    def update(self, connection: Connection) -> None:
        """The ids take in other tenants' rows, and perhaps none of its own."""
        first = self.chance.randrange(5000)
        self.check(connection.execute(
            "UPDATE entries SET touches = touches + 1 WHERE id BETWEEN %s AND %s RETURNING label",
            [first, first + 300]), at_least=0)

    def trespass(self, connection: Connection) -> None:
        try:
            connection.execute("INSERT INTO entries (tenant_id, label) VALUES (%s, %s)",
                               [self.number + 1, self.new_label()])
        except psycopg.errors.InsufficientPrivilege:
            return
        raise AssertionError(f"tenant {self.number} wrote another's row")

    def vanish(self, connection: Connection) -> None:
        """Goes without a word, with a write open and a large result on its way."""
        label = self.new_label()
        self.rolled_back.append(label)
        connection.execute(f"BEGIN; INSERT INTO entries (label) VALUES ('{label}')")
        connection.pgconn.send_query(b"SELECT label FROM entries, generate_series(1, 2000)")
        with socket.socket(fileno=os.dup(connection.fileno())) as wire, suppress(OSError):
            wire.shutdown(socket.SHUT_RDWR)
        self.disconnect()
        self.counts["clients vanished"] += 1
