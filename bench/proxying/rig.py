"""A throw-away PostgreSQL with the data, and rowfence and PgBouncer in front of it."""
import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from support import Postgres, Rowfence, accepts_connections, free_port, wait_until

HERE = Path(__file__).resolve().parent
TENANT = 7
POLICY = """
tenant_column: tenant_id
tables:
  tenants: {tenant_column: id}
  order_items: {through: order_id}
  countries: {shared: true}
"""
PGBOUNCER = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"


def plain(sql: str) -> str:
    """The statements here carry their hand-written filters in [[brackets]]."""
    return re.sub(r"\[\[.*?\]\]", "", sql, flags=re.DOTALL)


def by_hand(sql: str) -> str:
    return sql.replace("[[", "").replace("]]", "")


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr}")
    return done.stdout


class Rig:
    def __init__(self, scale: float):
        self.customers_per_tenant = max(10, round(1000 * scale))

    def __enter__(self) -> "Rig":
        with ExitStack() as self.stack:
            self.postgres = self.stack.enter_context(Postgres(
                shared_buffers="1GB", maintenance_work_mem="512MB", max_wal_size="8GB",
                checkpoint_timeout="1h", ssl="off", max_parallel_workers_per_gather=0))
            self.database = self.postgres.create_database()
            self.database.execute("CREATE ROLE tenant LOGIN", user="postgres")
            self.database.execute((HERE / "schema.sql").read_text(encoding="utf-8").replace(
                ":per_tenant", str(self.customers_per_tenant)))
            for command in ("VACUUM (ANALYZE, FREEZE)", "CHECKPOINT"):
                self.database.execute(command, user="postgres")
            self.rowfence = self.start_rowfence()
            self.url = self.rowfence.token(TENANT, write=True)
            self._start_pgbouncer()
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    def start_rowfence(self, policy: str = POLICY, **settings: object) -> Rowfence:
        """Otherwise with the default configuration, and so with the audit log on."""
        return self.stack.enter_context(Rowfence(self.database.url(), policy, **settings)).start()

    def _start_pgbouncer(self) -> None:
        self.pgbouncer_port = free_port()
        server = f"host=127.0.0.1 port={self.postgres.port} dbname={self.database.name}"
        config = self.postgres.folder / "pgbouncer.ini"
        config.write_text("\n".join([
            "[databases]",
            *(f"{role}_{mode} = {server} user={role} pool_mode={mode}"
              for role in ("app", "tenant") for mode in ("transaction", "session")),
            "[pgbouncer]", "listen_addr = 127.0.0.1", f"listen_port = {self.pgbouncer_port}",
            "unix_socket_dir =", "auth_type = any", "default_pool_size = 32", ""]))
        as_user = ["-u", "nobody"] if os.geteuid() == 0 else []
        process = subprocess.Popen([PGBOUNCER, "-q", *as_user, str(config)])
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        wait_until(lambda: accepts_connections(self.pgbouncer_port), "PgBouncer")

    def pgbouncer(self, role: str = "app", mode: str = "transaction") -> str:
        """`app` owns the tables, and `tenant` is under row-level security."""
        return f"postgresql://{role}@127.0.0.1:{self.pgbouncer_port}/{role}_{mode}"

    def pgbench(self, url: str, script: str, seconds: int, protocol: str = "simple",
                clients: int = 8) -> float:
        """Transactions a second."""
        file = self.rowfence.folder / "script.sql"
        file.write_text(script)
        report = output_of(self.postgres.bin / "pgbench", "-n", "-f", file, "-M", protocol, "-T",
                           seconds, "-c", clients, "-j", min(clients, 2), url)
        found = re.search(r"^tps = ([\d.]+)", report, re.MULTILINE)
        assert found, report
        return float(found[1])


def describe_machine(rig: Rig) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = rig.database.value("SHOW server_version").split()[0]
    return (f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine},"
            f" shared by client, proxy and server; PostgreSQL {version} with fsync off;"
            f" {output_of(PGBOUNCER, '--version').splitlines()[0]}.")
