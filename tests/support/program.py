"""The program under test, with a configuration and a state folder of its own."""
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Callable, Mapping

import psycopg
import yaml

from .dataset import SHOP
from .paths import BUILD, PROGRAM
from .ports import accepts_connections, free_port, release_port
from .wait import wait_until

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|:\d+:\d+: runtime error: ")
SANITIZER_STATUS = 86
LOOKS_FOR_RACES = BUILD.name == "build-threads"

Claims = Mapping[str, object]


def claim_options(claims: Claims) -> list[str]:
    return [f"--claim={name}={value}" for name, value in claims.items()]


class Rowfence:
    """Leaving the `with` block ends its processes, and fails if a sanitizer reported on any."""

    def __init__(self, upstream: str, policy: str = SHOP.policy, **settings: Any):
        # Not pytest's tmp_path, which is too long for the Unix sockets in the state folder.
        self.folder = Path(tempfile.mkdtemp(prefix="rowfence-"))
        self.config = self.folder / "rowfence.yaml"
        self.state_dir = self.folder / "state"
        self.log_path = self.folder / "serve.log"
        self.port = free_port()
        self.server: subprocess.Popen[Any] | None = None
        self.processes: list[subprocess.Popen[Any]] = []
        self.reports: list[str] = []
        self.policy = policy
        self.settings = {"listen": f"127.0.0.1:{self.port}", "upstream": upstream,
                         "state_dir": "state"}
        self.configure(**settings)

    def __enter__(self) -> "Rowfence":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for process in self.processes:
                end(process)
            self.check_sanitizers()
        finally:
            release_port(self.port)
            shutil.rmtree(self.folder)

    def configure(self, policy: str | None = None, **settings: Any) -> None:
        """Write the configuration again, with these top-level keys changed. None removes one."""
        self.policy = self.policy if policy is None else policy
        self.settings |= settings
        merged = (yaml.safe_load(self.policy) or {}) | self.settings
        if LOOKS_FOR_RACES and "pool" not in merged:
            merged.setdefault("workers", 2)
        document = {key: value for key, value in merged.items() if value is not None}
        self.config.write_text(yaml.safe_dump(document, sort_keys=False, allow_unicode=True),
                               encoding="utf-8")

    def command(self, name: str, *arguments: object) -> list[str]:
        return [str(PROGRAM), name, "-c", str(self.config), *map(str, arguments)]

    def environment(self, extra: dict[str, str] | None = None) -> dict[str, str]:
        options = f"log_path={self.folder}/sanitizer:exitcode={SANITIZER_STATUS}"
        sanitizers = {f"{name}_OPTIONS": options for name in ("ASAN", "UBSAN", "TSAN")}
        return os.environ | sanitizers | (extra or {})

    def run(self, name: str, *arguments: object, status: int | None = None,
            env: dict[str, str] | None = None, **options: Any) -> subprocess.CompletedProcess[Any]:
        """Run a command to its end. `status` is the exit status that it must have."""
        defaults = {"capture_output": True, "text": True, "timeout": 120, "cwd": self.folder}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        done = subprocess.run(self.command(name, *arguments), env=self.environment(env),
                              **defaults | options)
        errors = done.stderr if isinstance(done.stderr, str) else repr(done.stderr)
        assert not SANITIZER_REPORT.search(errors), errors
        self.check_sanitizers()
        assert status in (None, done.returncode), \
            f"{name} exited with {done.returncode}:\n{done.stdout}\n{errors}"
        return done

    def spawn(self, name: str, *arguments: object, env: dict[str, str] | None = None,
              **options: Any) -> subprocess.Popen[Any]:
        """Start a command in the background. `options` are Popen's."""
        defaults = {"stdin": subprocess.DEVNULL, "text": True, "cwd": self.folder}
        process = subprocess.Popen(self.command(name, *arguments), env=self.environment(env),
                                   **defaults | options)
        self.processes.append(process)
        return process

    def start(self, *arguments: object, ready: Callable[[], object] | None = None,
              **options: Any) -> "Rowfence":
        """Start `serve`, and wait until it listens on `port`, or until `ready` says so."""
        with self.log_path.open("a") as log:
            server = self.spawn("serve", *arguments, stdout=log, stderr=log, **options)
        self.server = server
        is_ready = ready or (lambda: accepts_connections(self.port))
        wait_until(lambda: server.poll() is not None or is_ready(), "serve to listen")
        assert server.poll() is None, f"serve exited with {server.returncode}:\n{self.log}"
        return self

    def stop(self) -> int:
        """End `serve` with SIGTERM, and return its exit status."""
        assert self.server
        status = end(self.server)
        self.server = None
        self.check_sanitizers()
        return status

    def reload(self) -> None:
        assert self.server
        self.server.send_signal(signal.SIGHUP)

    @property
    def log(self) -> str:
        """What `serve` has printed."""
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def token(self, *tenants: object, write: bool = False, ttl: str = "",
              claims: Claims = {}) -> str:
        """A URL for the tenants; for tenant 7 when none is named."""
        arguments = [word for tenant in tenants or (7,) for word in ("--tenant", tenant)]
        arguments += ["--write"] * write + ["--ttl", ttl] * bool(ttl) + claim_options(claims)
        return str(self.run("token", *arguments, status=0).stdout.strip())

    def connect(self, *tenants: object, write: bool = False, claims: Claims = {},
                **options: Any) -> "psycopg.Connection[Any]":
        """A connection through the proxy, in autocommit mode unless told otherwise."""
        return psycopg.connect(self.token(*tenants, write=write, claims=claims),
                               **{"autocommit": True} | options)

    def check_sanitizers(self) -> None:
        """Fail on a report that has not failed a test yet."""
        reports = [path.read_text(errors="replace") for path in self.folder.glob("sanitizer.*")]
        # Rewriter processes get no environment, so they report on standard error.
        log = self.log
        reports += [log[found.start():][:4000] for found in SANITIZER_REPORT.finditer(log)]
        reports += [f"{process.args!r} ended with a sanitizer's exit status"
                    for process in self.processes if process.returncode == SANITIZER_STATUS]
        new = [report for report in reports if report[:200] not in self.reports]
        self.reports += [report[:200] for report in new]
        assert not new, "\n".join(new)


class WithRewriter(Rowfence):
    """With one of the faulty rewriters of tests/tools in the place of the real one."""

    def __init__(self, fault: str, upstream: str, policy: str = SHOP.policy):
        super().__init__(upstream, policy)
        shutil.copy(BUILD / "rowfence-core", self.folder)
        shutil.copy(BUILD / f"{fault}-rewriter", self.folder / "rowfence-planner")

    def command(self, name: str, *arguments: object) -> list[str]:
        return [str(self.folder / "rowfence-core"), *super().command(name, *arguments)[1:]]


def end(process: subprocess.Popen[Any]) -> int:
    """Ask a process to end, and ask again in case it waits for its clients, before killing it."""
    for number, patience in ((signal.SIGTERM, 5), (signal.SIGINT, 20)):
        process.send_signal(number)
        try:
            return process.wait(patience)
        except subprocess.TimeoutExpired:
            continue
    process.kill()
    return process.wait()
