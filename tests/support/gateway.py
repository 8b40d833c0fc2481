"""A gateway process, and a stand-in for the runner that lends it a listener on loopback."""
import http.client
import json
import socket
import ssl
import struct
import subprocess
import time
from dataclasses import dataclass
from email.message import Message

from .api import HOST
from .paths import BUILD
from .program import Rowfence


def start_gateway(rowfence: Rowfence, name="gateway.sock", env=None) -> subprocess.Popen:
    with rowfence.log_path.open("a") as log:
        process = subprocess.Popen([BUILD / "rowfence-gateway", rowfence.config, name],
                                   stdout=subprocess.PIPE, stderr=log,
                                   env=rowfence.environment(env))
    rowfence.processes.append(process)
    with process.stdout:
        assert process.stdout.read().decode() == "ready"
    return process


def write_secret(rowfence: Rowfence, tenant, secret: str) -> None:
    folder = rowfence.folder / "secrets" / str(tenant)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "crm").write_text(secret + "\n")


def records(rowfence: Rowfence, kind: str) -> list[dict]:
    """The audit records of one type."""
    lines = [line for path in sorted(rowfence.state_dir.rglob("*.jsonl"))
             for line in path.read_text().splitlines()]
    return [record for record in map(json.loads, lines) if record["type"] == kind]


@dataclass
class Answer:
    status: int
    reason: str
    headers: Message
    body: bytes

    @classmethod
    def read(cls, connection: socket.socket, method="GET") -> "Answer":
        response = http.client.HTTPResponse(connection, method=method)
        response.begin()
        return cls(response.status, response.reason, response.headers, response.read())

    @property
    def refusal(self) -> tuple[int, str]:
        """The status and the rule of one of the gateway's own answers."""
        rule = json.loads(self.body)["rule"]
        assert self.headers["Rowfence-Rule"] == rule
        return self.status, rule


class Run:
    """What a sandbox is to the gateway. The APIs' URLs must name `listener`'s port."""

    def __init__(self, rowfence: Rowfence, listener: socket.socket, tenant=7, name="gateway.sock"):
        self.port = listener.getsockname()[1]
        self.context = ssl.create_default_context(cafile=rowfence.state_dir / "gateway-ca.pem")
        self.context.verify_flags |= ssl.VERIFY_X509_STRICT
        self.runner = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.runner.settimeout(30)
        self.runner.connect(str(rowfence.state_dir / name))
        handoff = struct.pack(">BBq", 1, 0, time.time_ns() // 1000) + f"{tenant}\0run-1\0".encode()
        socket.send_fds(self.runner, [handoff], [listener.fileno()])

    def end(self) -> None:
        """Returns once the gateway has let go of the listener."""
        if self.runner.fileno() >= 0:
            with self.runner:
                self.runner.shutdown(socket.SHUT_WR)
                while self.runner.recv(1024):
                    pass

    def connect(self, host=HOST, tls=True) -> socket.socket:
        plain = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        return self.context.wrap_socket(plain, server_hostname=host) if tls else plain

    def head(self, target="/v1/x", method="GET", headers=(), host=HOST) -> bytes:
        lines = [f"{method} {target} HTTP/1.1", f"Host: {host}:{self.port}", *headers, "", ""]
        return "\r\n".join(lines).encode()

    def exchange(self, data: bytes, method="GET", **options) -> Answer:
        with self.connect(**options) as connection:
            connection.sendall(data)
            return Answer.read(connection, method)

    def call(self, target="/v1/x", method="GET", headers=(), body=None, host=HOST,
             tls=True) -> Answer:
        length = [] if body is None else [f"Content-Length: {len(body)}"]
        data = self.head(target, method, [*headers, *length], host) + (body or b"")
        return self.exchange(data, method, host=host, tls=tls)
