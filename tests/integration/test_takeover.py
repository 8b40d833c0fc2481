"""A new `serve` takes over from a running one, and no client notices."""
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from support import SHOP, accepts_connections, wait_until
from support.activity import wait_for_sleep
from support.audit_log import logged
from support.monitor import Metrics
from support.wire import Wire, query

COUNT = "SELECT count(*) FROM orders"


def take_over(proxy):
    """Returns the old process."""
    old, before = proxy.server, proxy.log.count("has taken over")
    proxy.start(ready=lambda: proxy.log.count("has taken over") > before)
    return old


def test_no_session_and_no_login_is_lost(rowfence, shop):
    metrics, over = Metrics(), threading.Event()
    rowfence.configure(metrics=metrics.settings, socket_dir=".", workers=2)
    url = rowfence.start().token(7, write=True)

    def keep_coming():
        visits = 0
        while not over.wait(0.01):
            with Wire(url) as wire:
                assert wire.ask(COUNT).value == "30"
            visits += 1
        return visits

    with ThreadPoolExecutor() as threads, Wire(url) as idle, Wire(url) as busy:
        busy.ask("BEGIN; DELETE FROM events")
        visitor = threads.submit(keep_coming)
        try:
            old = [take_over(rowfence) for _ in range(2)]
        finally:
            over.set()
        assert busy.ask("COMMIT").of("C") == ["COMMIT"]
        busy.send(query("SELECT pg_sleep(600)"))
        wait_for_sleep(shop)
        busy.cancel()
        assert busy.until().error["C"] == "57014"
        assert idle.ask(COUNT).value == "30"
        visits = visitor.result()
    assert [process.wait(30) for process in old] == [0, 0]

    assert metrics.get("/healthz")[0] == 200 and (rowfence.state_dir / "proxy.sock").is_socket()
    with psycopg.connect(url, host=str(rowfence.folder)) as connection:
        assert connection.execute("SELECT count(*) FROM events").fetchone() == (0,)
    assert sum(record.get("sql") == COUNT for record in logged(rowfence)) == visits + 1
    rowfence.run("log", "--verify", status=0)


def test_old_sessions_follow_reloads_revocations_and_the_end(proxy):
    with Wire(proxy.token(7)) as seven, Wire(proxy.token(9)) as nine:
        proxy.configure(policy=SHOP.policy + "  products: {deny: true}\n")
        old = take_over(proxy)
        assert seven.ask("TABLE products").error["C"] in ("42501", "42P01")
        proxy.configure(policy=SHOP.policy)
        proxy.reload()
        wait_until(lambda: "D" in seven.ask("TABLE products").kinds, "the reload")
        proxy.run("revoke", "--tenant", 9, status=0)
        assert "revoked" in nine.rest().error["M"]
        assert proxy.stop() == 0
        assert seven.rest().error["C"] == "57P01"
    assert old.wait(30) == 0 and not accepts_connections(proxy.port)


@pytest.mark.parametrize("fault", ["policy", "metrics"])
def test_one_that_cannot_start_changes_nothing(rowfence, fault):
    rowfence.configure(socket_dir=".")
    url = rowfence.start().token(7)
    with socket.create_server(("127.0.0.1", 0)) as taken, Wire(url) as wire:
        rowfence.configure(**{
            "policy": {"tables": {"orders": {"tenant_column": "nope"}}},
            "metrics": {"metrics": {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}}}[fault])
        rowfence.run("serve", status=2)
        assert wire.ask(COUNT).value == "30"
    assert (rowfence.state_dir / "proxy.sock").is_socket()
    with psycopg.connect(url, host=str(rowfence.folder)) as connection:
        assert connection.execute(COUNT).fetchone() == (30,)
    rowfence.settings.pop("tables", None)
    rowfence.configure(metrics=None)
    assert take_over(rowfence).wait(30) == 0


def test_the_gateway_is_handed_over(rowfence):
    rowfence.configure(apis={"crm": {"url": "https://api.crm.example", "tenants": [7]}})
    rowfence.start(ready=lambda: "listening" in rowfence.log)
    assert take_over(rowfence).wait(30) == 0
    wait_until(lambda: rowfence.log.count("listening") == 2, "the start to finish")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as runner:
        runner.connect(str(rowfence.state_dir / "gateway.sock"))
    assert "cannot" not in rowfence.log


def test_sigusr2_starts_the_successor_and_tells_systemd(rowfence):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(rowfence.folder / "notify"))
        manager.settimeout(30)
        old = rowfence.start(env={"NOTIFY_SOCKET": manager.getsockname()}).server
        with Wire(rowfence.token(7)) as wire:
            old.send_signal(signal.SIGUSR2)
            new = os.pidfd_open(int(manager.recv(99).removeprefix(b"MAINPID=")))
            try:
                assert wire.ask(COUNT).value == "30"
                wire.close()
                assert old.wait(30) == 0
                with Wire(rowfence.token(7)) as later:
                    assert later.ask(COUNT).value == "30"
            finally:
                signal.pidfd_send_signal(new, signal.SIGTERM)
                select.select([new], [], [], 30)
                os.close(new)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_another_user_gets_no_sockets(proxy):
    wait_until(lambda: "listening" in proxy.log, "the start to finish")
    folder = Path(proxy.state_dir).stat()
    name = f"rowfence/{folder.st_dev:x}/{folder.st_ino:x}/127.0.0.1:{proxy.port}"
    ask = ("import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET);"
           f"s.connect(('\\0' + {name!r}).ljust(108, '\\0')); print(len(s.recv(9)))")
    sent = [subprocess.check_output([sys.executable, "-c", ask], user=user, cwd="/", text=True)
            for user in ("nobody", "root")]
    assert sent == ["0\n", "1\n"]
