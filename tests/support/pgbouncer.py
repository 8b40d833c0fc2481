"""A real PgBouncer in front of one database."""
import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Iterator

import psycopg

from .ports import accepts_connections, free_port, release_port
from .postgres import Database
from .wait import wait_until


@dataclass(frozen=True)
class Pool:
    url: str

    def connect(self) -> "psycopg.Connection[Any]":
        return psycopg.connect(self.url, autocommit=True, prepare_threshold=None)


@contextmanager
def pgbouncer(database: Database, **settings: object) -> Iterator[Pool]:
    port = free_port()
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "",
                 "auth_type": "any"}
    config = database.server.folder / f"pgbouncer-{port}.ini"
    config.write_text(
        f"[databases]\n{database.name} = host=127.0.0.1 port={database.server.port} user=app\n"
        "[pgbouncer]\n" + "".join(f"{name} = {value}\n" for name, value in settings.items()))
    as_user = ["-u", "nobody"] if os.geteuid() == 0 else []
    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
    with subprocess.Popen([program, "-q", *as_user, config]) as process:
        try:
            wait_until(lambda: accepts_connections(port), "PgBouncer to listen")
            yield Pool(f"postgresql://app@127.0.0.1:{port}/{database.name}?sslmode=disable")
        finally:
            process.kill()
            release_port(port)
