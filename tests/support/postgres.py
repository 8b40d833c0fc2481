"""A throw-away PostgreSQL, and its databases."""
import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from .ports import free_port
from .tls import make_certificate

PASSWORD = "upstream-password"

# `app` owns the databases. The other three act as `app`, and differ in how they must log in.
ROLES = f"""
    CREATE ROLE app LOGIN;
    CREATE ROLE app_scram LOGIN PASSWORD '{PASSWORD}' IN ROLE app;
    CREATE ROLE app_tls LOGIN PASSWORD '{PASSWORD}' IN ROLE app;
    SET password_encryption = md5;
    CREATE ROLE app_md5 LOGIN PASSWORD '{PASSWORD}' IN ROLE app;
"""
HBA = """
    hostssl all app_tls   127.0.0.1/32 scram-sha-256
    host    all app_tls   127.0.0.1/32 reject
    host    all app_scram 127.0.0.1/32 scram-sha-256
    host    all app_md5   127.0.0.1/32 md5
    host    all all       127.0.0.1/32 trust
    local   all all                    trust
"""


def server_programs() -> Path:
    if chosen := os.environ.get("PG_BIN"):
        return Path(chosen)
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max(installed, key=lambda path: float(path.parts[-3])).parent


class Postgres:
    """Listens on `port` of 127.0.0.1, with TLS on offer, and on a Unix socket in `folder`."""

    password = PASSWORD

    def __init__(self, **settings: object):
        self.bin = server_programs()
        self.port = free_port()
        self.settings = settings
        self.numbers = itertools.count(1)
        # PostgreSQL refuses to run as root.
        self.account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    def __enter__(self) -> "Postgres":
        self.folder = Path(tempfile.mkdtemp(prefix="rowfence-pg-"))
        self.data = self.folder / "data"
        self.log_path = self.folder / "postgres.log"
        try:
            self._initialize()
            self.start()
            maintenance = Database(self, "postgres")
            maintenance.execute(ROLES, user="postgres")
            self.version = int(maintenance.value("SHOW server_version_num")) // 10000
            if self.version >= 15:
                maintenance.execute("GRANT SET ON PARAMETER log_min_messages TO app",
                                    user="postgres")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def _initialize(self) -> None:
        self.certificate, key = make_certificate(self.folder)
        if self.account:
            for path in (self.folder, key):
                os.chown(path, self.account.pw_uid, self.account.pw_gid)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "-N")
        settings = {
            "port": self.port, "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self.folder, "max_connections": 200, "timezone": "UTC",
            "ssl": "on", "ssl_cert_file": self.certificate, "ssl_key_file": key,
            "fsync": "off", "full_page_writes": "off", "autovacuum": "off", "jit": "off",
        } | self.settings
        with (self.data / "postgresql.conf").open("a") as conf:
            conf.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        (self.data / "pg_hba.conf").write_text(HBA)

    def _run(self, program: str, *arguments: str) -> None:
        identity: dict[str, Any] = {}
        if self.account:
            identity = {"user": self.account.pw_uid, "group": self.account.pw_gid,
                        "extra_groups": []}
        done = subprocess.run([self.bin / program, "-D", self.data, *arguments], cwd="/",
                              capture_output=True, text=True, **identity)
        if done.returncode:
            log = self.log_path.read_text()[-2000:] if self.log_path.exists() else ""
            raise RuntimeError(f"{program} failed: {done.stderr}{log}")

    def start(self) -> None:
        self._run("pg_ctl", "-w", "-l", str(self.log_path), "start")

    def stop(self, mode: str = "fast") -> None:
        self._run("pg_ctl", "-w", "-m", mode, "stop")

    def create_database(self, sql: str = "", template: "Database | None" = None) -> "Database":
        """A new database that `app` owns. `sql` runs in it as `app`."""
        database = Database(self, f"db{next(self.numbers)}")
        source = template.name if template else "template0"
        Database(self, "postgres").execute(
            f"CREATE DATABASE {database.name} OWNER app TEMPLATE {source}", user="postgres")
        if sql:
            database.execute(sql)
        return database


@dataclass(frozen=True)
class Database:
    server: Postgres
    name: str

    def url(self, user: str = "app", password: str = "", sslmode: str = "disable") -> str:
        login = f"{user}:{password}" if password else user
        return f"postgresql://{login}@127.0.0.1:{self.server.port}/{self.name}?sslmode={sslmode}"

    def connect(self, user: str = "app", **options: Any) -> "psycopg.Connection[Any]":
        """A direct connection, in autocommit mode unless told otherwise."""
        return psycopg.connect(self.url(user), **{"autocommit": True} | options)

    def execute(self, sql: str, parameters: Any = None, user: str = "app") -> list[tuple[Any, ...]]:
        """Run SQL on a connection of its own, and return the rows, if any."""
        with self.connect(user) as connection:
            cursor = connection.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else []

    def value(self, sql: str, parameters: Any = None, user: str = "app") -> Any:
        return self.execute(sql, parameters, user)[0][0]

    def clone(self) -> "Database":
        """A copy with the same object ids. Nothing may be connected to the original."""
        return self.server.create_database(template=self)

    def drop(self) -> None:
        Database(self.server, "postgres").execute(
            f"DROP DATABASE IF EXISTS {self.name} WITH (FORCE)", user="postgres")
