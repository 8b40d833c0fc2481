"""What code in a sandbox can see and do, tried from inside against the tests' own files."""
import ctypes
import errno
import fcntl
import json
import os
import pty
import re
import socket
import subprocess
import termios
from pathlib import Path

import pytest

from support import wait_until
from support.sandbox import PYTHON, needs_namespaces
from support.sandbox import sandbox_without_database  # noqa: F401 (a fixture)

pytestmark = needs_namespaces

ATTEMPT = """
import ctypes, json, os, socket
libc = ctypes.CDLL(None, use_errno=True)
def attempt(action):
    try:
        return ctypes.get_errno() if action() == -1 else 0
    except OSError as error:
        return error.errno or -1
"""


def attempts(sandbox, actions, **options):
    """The errno of each Python expression, or 0, and the run."""
    listed = ", ".join(f"attempt(lambda: {action})" for action in actions)
    ran = sandbox.python(f"{ATTEMPT}\nprint(json.dumps([{listed}]))", **options)
    return dict(zip(actions, json.loads(ran.out))), ran


def test_every_namespace_is_new(sandbox):
    paths = [f"/proc/self/ns/{name}" for name in "user mnt pid net ipc uts cgroup".split()]
    inside = sandbox.run("readlink", *paths).out.split()
    assert len(inside) == len(paths)
    assert not set(inside) & set(map(os.readlink, paths))


def test_it_has_no_privileges(sandbox):
    lines = sandbox.run("cat", "/proc/self/status").out.splitlines()
    status = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    assert {int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert int(status["SigBlk"], 16) == int(status["SigIgn"], 16) & 0x7fffffff == 0
    inside, host, count = sandbox.run("cat", "/proc/self/uid_map").out.split()
    assert "0" not in (inside, host) and count == "1"


def test_it_sees_no_process_but_its_own(sandbox):
    own, *seen = sandbox.sh("cd /proc; echo $$ [0-9]*").out.split()
    assert seen == [own]


def test_the_environment_is_clean(sandbox):
    own = {"PGPASSWORD": "CANARY", "TOKEN": "CANARY", "PASSED": "on"}
    sandbox.configure(env={"CONFIGURED": "1", "SET": "old"})
    out = sandbox.run("env", env=own,
                      flags=("--env", "PASSED", "--env", "SET=a=b", "--env", "UNSET")).out
    assert {"PASSED=on", "SET=a=b", "CONFIGURED=1"} <= set(out.splitlines())
    assert "CANARY" not in out and "SET=old" not in out and "UNSET" not in out


def test_it_inherits_no_descriptor_and_no_terminal(sandbox):
    leader, terminal = pty.openpty()
    code = ("import os; print(os.listdir('/proc/self/fd'), os.isatty(0), os.getsid(0),"
            "open('/proc/self/stat').read().split()[6])")
    with open(leader), open(terminal), open(sandbox.rowfence.config) as extra:
        ran = sandbox.python(code, stdin=terminal, pass_fds=[extra.fileno()])
    assert ran.out == "['0', '1', '2', '3'] False 1 0\n"


def test_no_descriptor_of_the_set_up_leads_to_a_program(sandbox):
    statuses = {sandbox.run(f"/dev/fd/{number}/bin/true", status=None).status
                for number in range(3, 40)}
    assert statuses <= {126, 127}


def test_the_first_process_gives_up_the_hosts_network_and_its_capabilities(sandbox):
    process = sandbox.start("read line")
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    [init] = [path for path in (Path("/proc", child) for child in children)
              if re.search(r"NSpid:.*\t1\n", (path / "status").read_text())]
    wait_until(lambda: re.search(r"CapPrm:\t0+\n", (init / "status").read_text()))
    assert (init / "net/dev").stat().st_ino != Path("/proc/self/net/dev").stat().st_ino
    process.terminate()
    sandbox.finish(process)


def test_it_has_a_few_terminals_of_its_own_and_none_of_the_hosts(sandbox):
    leader, terminal = pty.openpty()
    expected = {f"os.open({os.ttyname(terminal)!r}, os.O_RDWR)": errno.ENOENT,
                "os.open('/dev/tty', os.O_RDWR)": errno.ENXIO,
                "[os.openpty() for _ in range(32)]": 0,
                "os.open('/dev/ptmx', os.O_RDWR)": errno.ENOSPC}
    with open(leader), open(terminal):
        results, _ = attempts(sandbox, list(expected), stdin=terminal, start_new_session=True,
                              preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    assert results == expected
    ran = sandbox.run("script", "-qec", "tty; stty rows 5 cols 9; stty size >/dev/tty", "/dev/null")
    assert ran.out.split() == ["/dev/pts/0", "5", "9"]


def test_a_terminals_line_discipline_cannot_be_changed(sandbox):
    def ioctl(request):
        return f"libc.ioctl(os.openpty()[1], ctypes.c_ulong({request}), bytes(bytearray(4)))"

    expected = {ioctl(termios.TIOCSETD): errno.EPERM, ioctl(termios.TIOCGETD): 0,
                ioctl(termios.TIOCSETD | 1 << 32): errno.EPERM, ioctl(termios.FIONREAD): 0}
    assert attempts(sandbox, list(expected))[0] == expected


def test_a_file_on_standard_input_cannot_be_reopened_for_writing(sandbox, tmp_path):
    source = tmp_path / "input"
    source.write_text("original")
    source.chmod(0o666)
    with source.open() as stdin:
        sandbox.sh("echo changed > /proc/self/fd/0", stdin=stdin, status=None)
    assert source.read_text() == "original"


def test_the_host_is_out_of_sight(sandbox, tmp_path):
    canary = tmp_path / "canary"
    canary.write_text("CANARY")
    paths = ["/root", "/home", "/sys", "/run", "/etc/shadow", "/etc/machine-id", "/dev/console",
             canary, sandbox.rowfence.config, sandbox.rowfence.state_dir, "/proc/1/environ"]
    results, _ = attempts(sandbox, [f"os.lstat({str(path)!r})" for path in paths])
    assert set(results.values()) == {errno.ENOENT}, results
    assert "root" not in sandbox.run("cat", "/etc/passwd").out
    assert "CANARY" not in sandbox.run("cat", canary, status=1).out


def test_only_the_temporary_space_is_writable_and_it_is_private(sandbox):
    fixed = ["/", "/usr", "/etc", "/dev", "/etc/alternatives"]
    scratch = ["/tmp", "/var/tmp", "/dev/shm", "."]
    results, _ = attempts(sandbox, [f"open('{folder}/x', 'w')" for folder in fixed + scratch])
    assert list(results.values()) == [errno.EROFS] * len(fixed) + [0] * len(scratch)
    assert sandbox.run("find", *scratch, "-type", "f").out == ""


def test_the_filter_denies_what_could_lead_out(sandbox):
    expected = {
        "libc.unshare(0x10000000)": errno.EPERM,
        "libc.mount(b'x', b'/tmp', b'tmpfs', 0, None)": errno.EPERM,
        "libc.ptrace(0, 0, 0, 0)": errno.EPERM,
        "libc.syscall(425, 1, None)": errno.EPERM,  # io_uring_setup
        "libc.syscall(435, None, 0)": errno.ENOSYS,  # clone3
        "libc.clone(libc.getpid, ctypes.byref(ctypes.create_string_buffer(9999), 9000),"
        " 0x10000000 | 17, None)": errno.EPERM,
        "os.memfd_create('x')": errno.ENOSYS,
        "socket.socket(socket.AF_VSOCK)": errno.ENOSYS,
        "socket.socket(socket.AF_PACKET, socket.SOCK_RAW)": errno.ENOSYS,
        "os.open('a', os.O_CREAT, 0o4755)": errno.ENOSYS,
        "os.chmod('.', 0o4755)": errno.EPERM,
        "os.chmod('.', 0o755)": 0,
    }
    assert attempts(sandbox, list(expected))[0] == expected


def test_the_network_is_closed_and_each_attempt_is_recorded(sandbox, tmp_path, cleanup):
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    port = listener.getsockname()[1]
    abstract, path = f"rowfence-test-{port}", str(tmp_path / "socket")
    for address in ("\0" + abstract, path):
        cleanup.enter_context(socket.create_server(address, family=socket.AF_UNIX))
    udp = "socket.socket(type=socket.SOCK_DGRAM)"
    expected = {
        f"socket.create_connection(('127.0.0.1', {port}))": ("connect", f"127.0.0.1:{port}"),
        "socket.create_connection(('192.0.2.1', 80))": ("connect", "192.0.2.1:80"),
        f"{udp}.sendto(b'x', ('192.0.2.2', 53))": ("send", "192.0.2.2:53"),
        f"{udp}.sendmsg([b'x'], [], 0, ('192.0.2.3', 9))": ("send", "192.0.2.3:9"),
        "socket.getaddrinfo('stolen-data.example', 443)": ("dns", "stolen-data.example"),
        f"socket.socket(socket.AF_UNIX).connect('\\0{abstract}')": ("connect", "@" + abstract),
        f"socket.socket(socket.AF_UNIX).connect('{path}')": ("connect", path),
    }
    results, ran = attempts(sandbox, list(expected))
    assert all(results.values()), results
    assert ran.blocked == set(expected.values())
    records = sandbox.records("blocked")
    assert {(r["kind"], r.get("address") or r["name"]) for r in records} == ran.blocked
    assert {record["run"] for record in records} == {ran.result["run"]}


def test_its_own_servers_work_and_are_not_reported(sandbox):
    ran = sandbox.python("""
import multiprocessing, socket
for family, address in ((socket.AF_INET, ('localhost', 0)), (socket.AF_UNIX, '/tmp/s'),
                        (socket.AF_UNIX, '\\0s')):
    server = socket.create_server(address, family=family)
    socket.socket(family).connect(server.getsockname())
with multiprocessing.Pool(2) as pool:
    print(pool.map(abs, [-1, -2]), socket.getfqdn())
""")
    assert ran.out == "[1, 2] localhost\n" and ran.result["blocked_attempts"] == 0


def test_what_libraries_try_unasked_is_not_reported(sandbox):
    ran = sandbox.python("""
import getpass, grp, socket, subprocess, syslog, uuid
uuid.uuid1(), uuid.getnode(), getpass.getuser(), grp.getgrall(), syslog.syslog('hello')
subprocess.run(['logger', 'hello'])
for path in '/var/run/dbus/system_bus_socket', '/run/nscd/../mine.sock', '/run/uuidd/request2':
    assert socket.socket(socket.AF_UNIX).connect_ex(path)
""")
    assert ran.blocked == {("connect", "/run/nscd/../mine.sock"),
                           ("connect", "/run/uuidd/request2")}


def reach_shared_sockets(sandbox, cleanup, flag, bound_as):
    """The errno of a connection and of a datagram to the test's sockets in a share."""
    share = sandbox.folder / "share"
    share.mkdir()
    for name, kind in (("stream", socket.SOCK_STREAM), ("datagram", socket.SOCK_DGRAM)):
        server = cleanup.enter_context(socket.socket(socket.AF_UNIX, kind))
        server.bind(str(share / bound_as(name)))
        (share / bound_as(name)).rename(share / name)
        (share / name).chmod(0o777)
        if kind == socket.SOCK_STREAM:
            server.listen()
    return set(attempts(sandbox, [
        "socket.socket(socket.AF_UNIX).connect('/data/stream')",
        "socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'x', '/data/datagram')",
    ], flags=(flag, "share:/data"))[0].values())


@pytest.mark.parametrize("flag", ["--ro", "--rw"])
def test_the_hosts_sockets_in_a_share_are_masked(sandbox, cleanup, flag):
    assert reach_shared_sockets(sandbox, cleanup, flag, str) == {errno.ECONNREFUSED}


@pytest.mark.skipif(ctypes.CDLL(None).syscall(444, None, 0, 1) < 9, reason="Landlock is too old")
def test_a_socket_that_no_mask_covers_is_out_of_reach_too(sandbox, cleanup):
    assert reach_shared_sockets(sandbox, cleanup, "--rw", lambda name: "moved") == {errno.EACCES}
    sandbox.python("""
import os, socket
server = socket.create_server('/data/own', family=socket.AF_UNIX)
os.mkdir('/data/folder')
os.rename('/data/own', '/data/folder/own')
socket.socket(socket.AF_UNIX).connect('/data/folder/own')
""", flags=("--rw", "share:/data"))


def test_a_flood_is_counted_but_does_not_fill_the_log(sandbox):
    ran = sandbox.python("import socket\nfor port in [1] * 500 + list(range(1, 1501)):"
                         " socket.socket().connect_ex(('192.0.2.1', port))")
    assert ran.result["blocked_attempts"] == 2000
    assert ran.result["blocked"][0]["attempts"] == 501
    assert len(ran.result["blocked"]) == len(sandbox.records("blocked")) == 100
    assert sandbox.records("run")[-1]["blocked_attempts"] == 2000


def test_only_listed_programs_run(sandbox):
    sandbox.configure(programs=["sh", "cp", PYTHON, "not-installed"])
    loader = subprocess.check_output(["ldd", "/bin/sh"], text=True).split()[-2]
    ran = sandbox.run("id", status=None)
    if "landlock" in ran.errors:
        pytest.skip("this kernel has no Landlock")
    assert ran.status == 126 and "sandbox.programs" in ran.errors
    tries = ["id", f"{loader} /usr/bin/id", "cp /usr/bin/id . && ./id", f"{loader} ./id",
             "/usr/lib/apt/apt-helper --version"]
    script = "".join(f"if {command}; then exit 1; fi\n" for command in tries)
    moves = 'import os; os.renames("id", "folder/id")'
    assert sandbox.sh(f"{script}{PYTHON} -c '{moves}'; echo done").out == "done\n"
