"""Other users and awkward hosts, each made up inside the test's own cgroups or namespaces."""
import json
import os
import shlex
import shutil
import subprocess
import time

import pytest

from support import PROGRAM, wait_until
from support.sandbox import Sandbox, needs_cgroups, needs_namespaces, needs_root, own_cgroups
from support.sandbox import sandbox_without_database  # noqa: F401 (a fixture)

pytestmark = needs_namespaces
USER = 61234


@pytest.fixture
def child_cgroups(cleanup):
    folders = [parent / f"test-{os.getpid()}" for parent in own_cgroups()]
    for folder in folders:
        folder.mkdir()
        cleanup.callback(folder.rmdir)
    return folders


def as_user(sandbox, *arguments, cgroups=()):
    """Runs a copy of the program, since the user may not be able to reach the build."""
    program = shutil.copy(PROGRAM, sandbox.folder)
    shutil.chown(sandbox.folder, USER, USER)
    enter = "".join(f"echo $$ > {folder}/cgroup.procs; " for folder in cgroups)
    command = ["sh", "-ec", enter + 'exec "$@"', "sh", "setpriv", f"--reuid={USER}",
               f"--regid={USER}", "--clear-groups", program, "run", "--tenant", "7", *arguments]
    return subprocess.run(command, cwd=sandbox.folder, capture_output=True, text=True,
                          stdin=subprocess.DEVNULL, env={"PATH": "/usr/bin:/bin"}, timeout=100)


@needs_root
def test_without_a_cgroup_it_refuses_unless_weak_limits_are_accepted(sandbox):
    sandbox.configure(allow_weak_limits=False)
    refused = as_user(sandbox, "--", "echo", "ran")
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "Delegate=yes" in refused.stderr and "--allow-weak-limits" in refused.stderr

    script = "cat /proc/self/uid_map; ulimit -p; ulimit -d; ! getent hosts a.example"
    weak = as_user(sandbox, "--allow-weak-limits", "--result", "result", "--", "sh", "-c", script)
    assert weak.stdout.split() == ["1000", str(USER), "1", "65", str(512 * 1024)], weak.stderr
    result = json.loads((sandbox.folder / "result").read_text())
    assert result["weak_limits"] == ["memory", "cpus", "tasks"]
    assert result["blocked"][0]["name"] == "a.example"


@needs_root
@needs_cgroups
def test_an_ordinary_user_gets_every_limit_in_a_delegated_cgroup(sandbox, child_cgroups):
    for folder in child_cgroups:
        for path in (folder, *folder.iterdir()):
            shutil.chown(path, USER, USER)
    done = as_user(sandbox, "--memory", "32MB", "--", "tail", "/dev/zero", cgroups=child_cgroups)
    assert done.returncode == 137 and "32 MB of memory" in done.stderr


@needs_cgroups
def test_cgroups_are_made_beneath_the_configured_one(sandbox, child_cgroups):
    abandoned = f"rowfence-{time.time_ns() // 1000 - 60_000_000:014x}0123456789"
    for folder in child_cgroups:
        (folder / abandoned).mkdir()
    sandbox.configure(cgroup=child_cgroups[0].name)
    process = sandbox.start("read line")
    assert all((folder / f"rowfence-{process.run}").is_dir() for folder in child_cgroups)
    wait_until(lambda: not any((folder / abandoned).exists() for folder in child_cgroups))
    process.stdin.write("\n")
    process.stdin.flush()
    assert sandbox.finish(process).status == 0
    assert not any(list(folder.glob("rowfence-*")) for folder in child_cgroups)


def test_a_real_time_runner_starts_an_ordinary_command(sandbox):
    if subprocess.run(["chrt", "--fifo", "1", "true"], capture_output=True).returncode != 0:
        pytest.skip("real-time priority is not allowed here")
    command = sandbox.rowfence.command("run", "--tenant", 7, "sh", "-c", "chrt --pid $$")
    assert "SCHED_OTHER" in subprocess.check_output(["chrt", "--fifo", "1", *command], text=True,
                                                    stdin=subprocess.DEVNULL)


AS_ORDINARY_USER = "exec unshare --map-user=1000 --map-group=1000"
MASK_EVERY_PROC = "findmnt -lnt proc -o target | xargs -I@ mount --bind /dev/null @/uptime || true"
NO_MORE_NAMESPACES = "echo 1 > /proc/sys/user/max_user_namespaces"
NO_NETWORKS = "echo 0 > /proc/sys/user/max_net_namespaces"
APPARMOR = ("mount -t tmpfs none /proc/sys/kernel; "
            "echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns")


@pytest.mark.parametrize("host, remedy", [
    (f"{MASK_EVERY_PROC}; {AS_ORDINARY_USER}", "systempaths=unconfined"),
    (f"{NO_MORE_NAMESPACES}; {AS_ORDINARY_USER}", "user.max_user_namespaces"),
    (f"{NO_NETWORKS}; {AS_ORDINARY_USER}", "cannot make a network namespace"),
    (f"{NO_MORE_NAMESPACES}; {APPARMOR}; {AS_ORDINARY_USER}", "AppArmor"),
    ("exec", "sandbox.host_user")],
    ids=["docker", "sysctl", "network", "apparmor", "unmapped user"])
def test_run_and_check_name_the_remedy(rowfence, host, remedy):
    Sandbox(rowfence).configure(allow_weak_limits=True)
    for command, status in ((rowfence.command("run", "--tenant", 7, "true"), 125),
                            (rowfence.command("check"), None)):
        done = subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-ec",
                               f"{host} {shlex.join(command)}"], capture_output=True, text=True,
                              stdin=subprocess.DEVNULL, timeout=100)
        assert remedy in " ".join((done.stdout + done.stderr).split())
        assert status in (None, done.returncode)
