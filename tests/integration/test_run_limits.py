"""Each limit, and each way in which a run can end."""
import errno
import os
import signal
import subprocess

import pytest

from support import wait_until
from support.sandbox import PYTHON, cgroups_of, needs_cgroups, needs_namespaces, processes_naming
from support.sandbox import sandbox_without_database  # noqa: F401 (a fixture)

pytestmark = needs_namespaces
MB = 1024 * 1024


def count_until_error(sandbox, action, *flags):
    """How often a Python statement succeeds, and the errno on which it stops."""
    ran = sandbox.python(f"""
import itertools, os, signal
for count in itertools.count():
    try:
        {action}
    except OSError as error:
        print(count, error.errno)
        break
""", flags=flags)
    return tuple(map(int, ran.out.split()))


def test_streams_and_status_pass_through(sandbox):
    data = os.urandom(3 * MB)
    ran = sandbox.sh("cat /dev/stdin; echo oops > /dev/stderr; exit 42", input=data, text=False,
                     status=42)
    assert (ran.out, ran.errors) == (data, b"oops\n")
    result = ran.result
    assert (result["outcome"], result["exit_code"], result["signal"]) == ("exit", 42, None)
    assert 0 < result["setup_ms"] < result["wall_ms"] and result["peak_memory_bytes"] > 0
    start, end = sandbox.records("run")
    assert start["run"] == end["run"] == result["run"]
    assert "'cat /dev/stdin;" in start["command"] and end["status"] == 42


def test_output_to_one_place_keeps_its_order(sandbox):
    ran = sandbox.sh("for i in 1 2 3; do echo o$i; echo e$i >&2; done", capture_output=False,
                     stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert ran.out.split() == ["o1", "e1", "o2", "e2", "o3", "e3"]


def test_a_reader_that_leaves_ends_the_writer(sandbox):
    process = sandbox.start("exec yes")
    process.stdout.close()
    assert process.wait(60) == 128 + signal.SIGPIPE


def test_a_signal_is_told_from_an_exit(sandbox):
    killed = sandbox.sh("kill -KILL $$", status=137).result
    assert (killed["outcome"], killed["signal"], killed["exit_code"]) == ("signal", 9, None)
    assert sandbox.sh("exit 137", status=137).result["outcome"] == "exit"


@pytest.mark.parametrize("command, flags, status, reason", [
    ("no-such-program", (), 127, "No such file"), ("/etc/passwd", (), 126, "Permission denied"),
    ("true", ("--memory", "lots"), 2, "--memory: expected a value"),
    ("true", ("--cpus", "0"), 2, "--cpus: expected a value")])
def test_a_failed_setup_is_told_from_an_exit(sandbox, command, flags, status, reason):
    ran = sandbox.run(command, flags=flags, status=status)
    assert ran.result["outcome"] == "setup_failed"
    assert reason in ran.result["error"] and reason in ran.errors


def test_the_timeout_holds_even_while_nobody_reads(sandbox):
    process = sandbox.start("trap '' TERM; setsid sleep 1000 & exec yes", "--timeout", "500ms")
    wait_until(lambda: not processes_naming(process.run), "the sandbox to end")
    process.stdout.read()
    ran = sandbox.finish(process)
    assert (ran.status, ran.result["outcome"]) == (124, "timeout")


def test_output_is_bounded(sandbox):
    ran = sandbox.run("yes", flags=("--output", "100KB"), status=137)
    assert (len(ran.out), ran.result["outcome"]) == (100 * 1024, "output_limit")
    assert sandbox.run("printf", "12345", flags=("--output", 5)).out == "12345"
    assert sandbox.run("printf", "123456", flags=("--output", 5), status=137).out == "12345"


@needs_cgroups
def test_memory_is_limited(sandbox):
    within = sandbox.python("b'x' * (40 << 20)", flags=("--memory", "64MB")).result
    assert 40 * MB < within["peak_memory_bytes"] <= 64 * MB
    for script in ("tail /dev/zero", "tail /dev/zero & exec sleep 1000"):
        ran = sandbox.sh(script, flags=("--memory", "32MB"), status=137)
        assert ran.result["outcome"] == "out_of_memory"


@needs_cgroups
def test_processor_time_is_limited(sandbox):
    result = sandbox.python("import time\nwhile time.process_time() < 0.5: pass",
                            flags=("--cpus", "0.5")).result
    assert 490 < result["cpu_ms"] < 0.5 * result["wall_ms"] + 100


def test_the_command_may_use_each_processor_that_the_runner_may(sandbox):
    listed = sandbox.python("import os; print(sorted(os.sched_getaffinity(0)))")
    assert listed.out == f"{sorted(os.sched_getaffinity(0))}\n"


def test_the_time_of_killed_processes_is_counted(sandbox):
    spin = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True); time.sleep(999)"
    process = sandbox.start(f"{PYTHON} -c '{spin}'")
    process.stdout.readline()
    sandbox.rowfence.run("revoke", "--tenant", 7, status=0)
    assert sandbox.finish(process).result["cpu_ms"] > 190


@pytest.mark.parametrize("flags, tasks", [((), 64), (("--tasks", 10), 10)])
def test_tasks_are_limited(sandbox, flags, tasks):
    forks = count_until_error(sandbox, "os.fork() or signal.pause()", *flags)
    assert forks == (tasks - 1, errno.EAGAIN)


def test_disk_files_and_open_files_are_limited(sandbox):
    folders = "('/tmp', '/dev/shm', '.')[count % 3]"
    fill = f"open({folders} + '/f', 'ab', 0).write(bytes(1 << 20))"
    assert count_until_error(sandbox, fill) == (100, errno.ENOSPC)
    assert count_until_error(sandbox, f"os.mkdir({folders} + f'/{{count}}')") == \
        (10000, errno.ENOSPC)
    assert count_until_error(sandbox, "os.dup(0)") == (1000 - 3, errno.EMFILE)
    watch = "__import__('ctypes').CDLL(None).inotify_init() >= 0 or os.close(-1)"
    assert count_until_error(sandbox, watch)[0] <= 8


@pytest.mark.parametrize("flags, script", [
    (("--disk", "1MB"), "for f in a b c; do head -c 600K /dev/zero > $f; done; sleep 1000"),
    (("--files", 20), "touch $(seq 30)")])
def test_the_lasting_folder_is_limited(sandbox, flags, script):
    sandbox.configure(storage_dir="lasting")
    ran = sandbox.sh(f"cd /storage; {script}", flags=flags, status=137)
    assert ran.result["outcome"] == "disk_limit"
    assert "remove files" in sandbox.run("true", flags=flags, status=125).errors
    sandbox.sh("rm /storage/*")
    sandbox.run("true", flags=flags)


def test_ctrl_c_reaches_the_whole_job(sandbox):
    process = sandbox.start("trap 'echo caught; exit 5' INT; sh -c 'echo in; exec sleep 1000'",
                            start_new_session=True)
    assert process.stdout.readline() == "in\n"
    os.killpg(process.pid, signal.SIGINT)
    ran = sandbox.finish(process)
    assert (ran.status, ran.out) == (5, "caught\n")


def test_a_command_that_ignores_a_signal_is_killed(sandbox):
    process = sandbox.start("trap '' TERM; echo deaf; sleep 1000")
    process.stdout.readline()
    process.terminate()
    result = sandbox.finish(process).result
    assert (result["outcome"], result["signal"]) == ("signal", signal.SIGKILL)


def test_nothing_outlives_the_command(sandbox):
    run = sandbox.sh("setsid sleep 1000 &").result["run"]
    assert not processes_naming(run) and not processes_naming(sandbox.rowfence.config)
    assert not cgroups_of(run)


def test_nothing_outlives_a_killed_runner(sandbox):
    process = sandbox.start("setsid sleep 1000 & sleep 1000", start_new_session=True)
    assert processes_naming(process.run)
    os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not (processes_naming(process.run) or cgroups_of(process.run)
                            or processes_naming(sandbox.rowfence.config)), "the sandbox to go")


def test_a_revocation_ends_the_run_and_a_block_bars_the_next(sandbox):
    process = sandbox.start("sleep 1000")
    sandbox.rowfence.run("revoke", "--tenant", 7, status=0)
    ran = sandbox.finish(process)
    assert (ran.status, ran.result["outcome"]) == (137, "revoked")
    sandbox.run("true")

    sandbox.rowfence.run("revoke", "--tenant", 7, "--block", status=0)
    ran = sandbox.run("echo", "ran", status=1)
    assert (ran.out, ran.result["outcome"]) == ("", "refused") and "blocked" in ran.errors
    sandbox.run("true", tenant=3)
    sandbox.rowfence.run("revoke", "--tenant", 7, "--unblock", status=0)
    sandbox.run("true")
