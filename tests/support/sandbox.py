"""Runs commands in real sandboxes, and looks for what they leave behind."""
import functools
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from .audit_log import logged
from .program import Rowfence

PYTHON = "/usr/bin/python3"
NO_DATABASE = "postgresql://nobody@%2Fnonexistent/none"
CONTROLLERS = ("memory", "cpu", "pids")


def own_cgroups() -> list[Path]:
    """The folders beneath which this process's runs make their cgroups."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    folders = [Path(f"/sys/fs/cgroup/{names}{path}") for _, names, path in lines
               if set(names.split(",")) & set(CONTROLLERS)]
    return folders or [Path(f"/sys/fs/cgroup{path}") for _, names, path in lines if not names]


@functools.cache
def has_namespaces() -> bool:
    probe = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true"]
    return subprocess.run(probe, capture_output=True).returncode == 0


def has_cgroups() -> bool:
    """Beneath a version 2 cgroup that is not the root, pytest itself is in the way."""
    return all(os.access(folder, os.W_OK) and not (folder / "cgroup.type").exists()
               for folder in own_cgroups())


needs_namespaces = pytest.mark.skipif(not has_namespaces(), reason="no user namespaces here")
needs_cgroups = pytest.mark.skipif(not has_cgroups(), reason="no cgroup is delegated to the tests")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def cgroups_of(run: str) -> list[Path]:
    return [folder / f"rowfence-{run}" for folder in own_cgroups()
            if (folder / f"rowfence-{run}").exists()]


def processes_naming(text: object) -> list[int]:
    """The live processes whose command line or environment holds the text."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if any(str(text).encode() in (folder / name).read_bytes()
                   for name in ("cmdline", "environ")):
                found.append(int(folder.name))
        except OSError:
            continue
    return found


@dataclass
class Ran:
    status: int
    out: str
    errors: str
    result: dict[str, Any]

    @property
    def blocked(self) -> set[tuple[str, str]]:
        return {(entry["kind"], entry.get("address") or entry["name"])
                for entry in self.result["blocked"]}


class Sandbox:
    def __init__(self, rowfence: Rowfence):
        self.rowfence = rowfence
        self.folder = rowfence.folder
        self.configure()

    def configure(self, **settings: Any) -> None:
        usual = {"timeout": "100s", "allow_weak_limits": not has_cgroups()}
        self.rowfence.configure(sandbox=usual | settings)

    def run(self, *command: object, flags: tuple[object, ...] = (), tenant: object = 7,
            status: int | None = 0, **options: Any) -> Ran:
        with tempfile.NamedTemporaryFile() as result:
            done = self.rowfence.run("run", "--tenant", tenant, "--result", result.name, *flags,
                                     "--", *command, status=status, **options)
            return Ran(done.returncode, done.stdout, done.stderr, json.load(result))

    def sh(self, script: str, **options: Any) -> Ran:
        return self.run("/bin/sh", "-ec", script, **options)

    def python(self, code: str, **options: Any) -> Ran:
        return self.run(PYTHON, "-c", code, **options)

    def start(self, script: str, *flags: object, **options: Any) -> "subprocess.Popen[str]":
        """Returns once the shell script runs. `run` on the process is the run's id."""
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        process = self.rowfence.spawn("run", "--tenant", 7, "--result", "result.json", *flags,
                                      "--", "/bin/sh", "-c", f"echo $ROWFENCE_RUN; {script}",
                                      **pipes | options)
        process.run = process.stdout.readline().strip()
        assert process.run, process.stderr.read()
        return process

    def finish(self, process: "subprocess.Popen[str]") -> Ran:
        process.wait(60)
        out, errors = process.communicate(timeout=60)
        return Ran(process.returncode, out, errors,
                   json.loads((self.folder / "result.json").read_text()))

    def records(self, kind: str, tenant: object = 7) -> list[dict[str, Any]]:
        return logged(self.rowfence, "--tenant", tenant, "--type", kind)


@pytest.fixture(name="sandbox")
def sandbox_without_database(make_rowfence):
    return Sandbox(make_rowfence(NO_DATABASE))
