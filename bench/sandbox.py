#!/usr/bin/python3
"""Times `rowfence run` against bubblewrap, and measures what a sandbox adds in memory.

The commands take turns, so that a busy host slows them alike. Exits with 1 when a goal is missed.
"""
import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONFIGURATION = "upstream: postgresql://unused@127.0.0.1/unused\ntenant_column: tenant_id\n"
BUBBLEWRAP_RATIO_GOAL = 0.85
EXEC_GOAL_MS = 10
OVERHEAD_GOAL_MB = 10
MB = 1024 * 1024


def bubblewrap() -> list[str]:
    program = shutil.which("bwrap") or sys.exit("bwrap is missing; install the package bubblewrap")
    command = [program, "--unshare-all", "--ro-bind", "/usr", "/usr"]
    for folder in map(Path, ("/bin", "/lib", "/lib64")):
        if folder.is_symlink():
            command += ["--symlink", os.readlink(folder), str(folder)]
        elif folder.exists():
            command += ["--ro-bind", str(folder), str(folder)]
    return command + ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]


def to_exit_ms(prefix: list[str]) -> float:
    command = [*prefix, "/bin/true"]
    quiet = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    start = time.perf_counter()
    child = os.posix_spawn(command[0], command, {"LANG": "C"}, file_actions=quiet)
    _, status = os.waitpid(child, 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return elapsed * 1000


def to_exec_ms(prefix: list[str]) -> float:
    """An upper bound: it includes the start of `date` itself."""
    start = time.time_ns()
    printed = subprocess.check_output([*prefix, "/bin/date", "+%s%N"], stdin=subprocess.DEVNULL)
    return (int(printed) - start) / 1e6


def overhead_mb(prefix: list[str], result: Path) -> float:
    """The runner's processes, and all that the kernel charges to the run of an idle `cat`."""
    command = [*prefix[:-1], "--result", str(result), "--", "/bin/cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as run:
        assert run.stdin and run.stdout
        run.stdin.write(b"\n")
        run.stdout.readline()
        children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
        lines = [line for process in [str(run.pid), *children]
                 for line in Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()]
    processes = sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))
    return (processes + int(json.loads(result.read_text())["peak_memory_bytes"])) / MB


def report(name: str, times: list[float]) -> float:
    median = statistics.median(times)
    print(f"{name:<28}{median:8.2f}{statistics.quantiles(times, n=10)[-1]:8.2f}")
    return median


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=Path(__file__).parents[1] / "build/rowfence")
    parser.add_argument("--runs", type=int, default=300)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        config = Path(name) / "rowfence.yaml"
        config.write_text(CONFIGURATION)
        ours = [str(arguments.program), "run", "-c", str(config), "--tenant", "7", "--"]
        bwrap_command = bubblewrap()
        prefixes: dict[str, list[str]] = {
            "rowfence run": ours,
            "bwrap --unshare-all": bwrap_command,
            "  with only the host's root": [*bwrap_command[:2], "--ro-bind", "/", "/"],
            "no sandbox": [],
        }
        exits: dict[str, list[float]] = {label: [] for label in prefixes}
        for _ in range(arguments.runs):
            for label, prefix in prefixes.items():
                time.sleep(0.02)  # the kernel is still clearing away the previous sandbox
                exits[label].append(to_exit_ms(prefix))
        execs = [to_exec_ms(ours) for _ in range(arguments.runs)]
        overhead = overhead_mb(ours, Path(name) / "result.json")

    print(f"{'/bin/true, start to exit':<28}{'median':>8}{'90%':>8}  (ms, {arguments.runs} runs)")
    rowfence, bwrap, *_ = [report(label, times) for label, times in exits.items()]
    to_exec = report("rowfence run, start to exec", execs)
    print(f"memory overhead: {overhead:.1f} MB")
    print(f"against bubblewrap: {rowfence / bwrap:.2f}x (goal {BUBBLEWRAP_RATIO_GOAL}x)")
    met = (rowfence <= BUBBLEWRAP_RATIO_GOAL * bwrap and to_exec < EXEC_GOAL_MS
           and overhead < OVERHEAD_GOAL_MB)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
