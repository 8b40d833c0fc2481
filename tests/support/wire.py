"""A PostgreSQL client that sends exactly the bytes it is given, for what no driver would send."""
import base64
import functools
import hashlib
import hmac
import socket
import struct
from typing import Any, Sequence
from urllib.parse import unquote, urlsplit

PROTOCOL_3_0 = 3 << 16
TLS_REQUEST = struct.pack("!ii", 8, 80877103)
GSS_REQUEST = struct.pack("!ii", 8, 80877104)


def text(value: str | bytes) -> bytes:
    return (value.encode() if isinstance(value, str) else value) + b"\0"


def message(kind: str, body: bytes = b"") -> bytes:
    return kind.encode() + struct.pack("!i", len(body) + 4) + body


def query(sql: str | bytes) -> bytes:
    return message("Q", text(sql))


def parse(sql: str | bytes, name: str = "", types: Sequence[int] = ()) -> bytes:
    declared = struct.pack(f"!H{len(types)}I", len(types), *types)
    return message("P", text(name) + text(sql) + declared)


def bind(statement: str = "", values: Sequence[object] = (), portal: str = "") -> bytes:
    encoded = [str(value).encode() for value in values]
    return message("B", text(portal) + text(statement) + struct.pack("!HH", 0, len(values))
                   + b"".join(struct.pack("!i", len(value)) + value for value in encoded) + b"\0\0")


def describe(kind: str, name: str = "") -> bytes:
    return message("D", kind.encode() + text(name))


def execute(portal: str = "", rows: int = 0) -> bytes:
    return message("E", text(portal) + struct.pack("!i", rows))


def close(kind: str, name: str = "") -> bytes:
    return message("C", kind.encode() + text(name))


def run(sql: str | bytes, *values: object) -> bytes:
    return parse(sql) + bind("", values) + execute()


SYNC, FLUSH, COPY_DONE = message("S"), message("H"), message("c")


def startup(version: int = PROTOCOL_3_0, **parameters: str) -> bytes:
    pairs = b"".join(text(name) + text(value) for name, value in parameters.items())
    return struct.pack("!ii", len(pairs) + 9, version) + pairs + b"\0"


def decode(kind: str, body: bytes) -> Any:
    """What two servers with the same rows must agree on."""
    if kind in "EN":
        return {chr(field[0]): field[1:].decode(errors="replace")
                for field in body.split(b"\0") if field}
    if kind in "CZ":
        return body.rstrip(b"\0").decode()
    if kind == "S":
        return tuple(part.decode() for part in body.split(b"\0")[:2])
    if kind not in "DT":
        return body
    items, at = [], 2
    while at < len(body):
        if kind == "T":
            end = body.index(b"\0", at)
            items.append((body[at:end], body[end + 7:end + 11]))
            at = end + 19
        else:
            size, = struct.unpack_from("!i", body, at)
            items.append(None if size < 0 else body[at + 4:at + 4 + size].decode("latin-1"))
            at += 4 + max(size, 0)
    return items


@functools.cache
def salt(password: str, encoded_salt: str, iterations: int) -> bytes:
    return hashlib.pbkdf2_hmac("sha256", password.encode(), base64.b64decode(encoded_salt),
                               iterations)


class Replies(list[tuple[str, Any]]):
    """Pairs of a message's type and its decoded body."""

    @property
    def kinds(self) -> str:
        return "".join(kind for kind, _ in self)

    def of(self, wanted: str) -> list[Any]:
        return [body for kind, body in self if kind == wanted]

    @property
    def error(self) -> dict[str, str]:
        errors = self.of("E")
        assert len(errors) == 1, self
        return dict(errors[0])

    @property
    def value(self) -> Any:
        assert "E" not in self.kinds, self
        return self.of("D")[-1][0]

    def comparable(self) -> list[Any]:
        return [(kind, (body["C"], body.get("P")) if kind in "EN" else body) for kind, body in self]


class Wire:
    def __init__(self, url: str, login: bool = True, **parameters: Any):
        self.url = urlsplit(url)
        self.socket = socket.create_connection((self.url.hostname, self.url.port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        if login:
            self.greeting = self.login(**parameters)
            assert self.greeting.kinds.endswith("KZ"), self.greeting

    def __enter__(self) -> "Wire":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.input.close()
        self.socket.close()

    def send(self, *messages: bytes) -> "Wire":
        self.socket.sendall(b"".join(messages))
        return self

    def until(self, kinds: str = "Z", times: int = 1) -> Replies:
        """Read up to a message of one of these types, or to the end of the connection."""
        replies = Replies()
        while times:
            try:
                header = self.input.read(5)
            except ConnectionResetError:
                break
            if len(header) < 5:
                break
            kind = chr(header[0])
            body = self.input.read(struct.unpack("!i", header[1:])[0] - 4)
            replies.append((kind, decode(kind, body)))
            times -= kind in kinds
        return replies

    def ask(self, sql: str | bytes) -> Replies:
        return self.send(query(sql)).until()

    def rest(self) -> Replies:
        return self.until("")

    def login(self, **parameters: Any) -> Replies:
        names = {"user": unquote(self.url.username or ""), "database": self.url.path[1:]}
        replies = self.send(startup(**names | parameters)).until("RE")
        if replies.of("R") and replies.of("R")[0][3] == 10:
            self._prove(unquote(self.url.password or ""), replies)
        return Replies(replies + self.until())

    def _prove(self, password: str, replies: Replies) -> None:
        first = "n=,r=a-client-nonce"
        self.send(message("p", text("SCRAM-SHA-256") + struct.pack("!i", len(first) + 3)
                          + b"n,," + first.encode()))
        replies += self.until("RE")
        answer = replies[-1][1][4:].decode()
        fields = dict(field.split("=", 1) for field in answer.split(","))
        salted = salt(password, fields["s"], int(fields["i"]))
        key = hmac.digest(salted, b"Client Key", "sha256")
        last = f"c=biws,r={fields['r']}"
        signature = hmac.digest(hashlib.sha256(key).digest(), f"{first},{answer},{last}".encode(),
                                "sha256")
        proof = bytes(a ^ b for a, b in zip(key, signature))
        self.send(message("p", last.encode() + b",p=" + base64.b64encode(proof)))

    def cancel(self, port: int | None = None, key: bytes | None = None) -> None:
        """Returns when the other side has closed the request's connection."""
        with socket.create_connection((self.url.hostname, port or self.url.port), 60) as other:
            other.sendall(struct.pack("!ii", 16, 80877102) + (key or self.greeting.of("K")[0]))
            assert other.recv(1) == b""
