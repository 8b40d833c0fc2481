"""The inputs that each target starts from. The SQL is that of the test cases."""
import base64
import json
import shlex
import struct
from typing import Callable, Iterator

from support.cases import all_cases
from support.dataset import SHOP
from support.postgres import Postgres

Seeds = Iterator[bytes]


def chunk(data: bytes) -> bytes:
    return struct.pack(">H", len(data)) + data


def sized(data: bytes) -> bytes:
    return struct.pack(">I", len(data) + 4) + data


def scripts() -> Iterator[list[str]]:
    return (case.steps for case in all_cases() if case.dataset == SHOP)


def sql_of(step: str) -> bytes:
    return step.partition(" \\data\n")[0].partition(" \\bind ")[0].encode()


def dns() -> Seeds:
    yield b"\x12\x34\x01\x00\x00\x01" + bytes(6) + b"\x03api\x07example\x00\x00\x01\x00\x01"


STARTUP = (b"\0\3\0\0user\0rf1_x\0database\0shop\0client_encoding\0UTF8\0application_name\0psql\0"
           b"options\0-c search_path=a\\ b --time-zone=UTC\0replication\0no\0_pq_.x\0y\0\0")
TLS, GSS, CANCEL = (struct.pack(">I", code) for code in (80877103, 80877104, 80877102))


def opening() -> Seeds:
    yield from (STARTUP, TLS, GSS, CANCEL + bytes(8))


def login() -> Seeds:
    for mechanism, binding in ((b"SCRAM-SHA-256", b"n"),
                               (b"SCRAM-SHA-256-PLUS", b"p=tls-server-end-point")):
        first = binding + b",,n=,r=nonce"
        answer = b"p" + sized(mechanism + b"\0" + struct.pack(">I", len(first)) + first)
        last = chunk(b"*") + chunk(b",p=" + b"A" * 43 + b"=")
        for prefix in (b"\0", b"\2" + chunk(sized(GSS)) + chunk(sized(TLS))):
            yield prefix + chunk(sized(STARTUP)) + chunk(answer) + last
    yield b"\0" + chunk(sized(b"\0\3\0\0user\0jwt\0\0")) + chunk(b"p" + sized(b"a.b.c\0"))
    yield b"\0" + chunk(sized(CANCEL + bytes(8)))


def token() -> Seeds:
    for id_bytes in (8, 12):
        yield bytes(id_bytes) + struct.pack(">qqB", 1, 1 << 60, 0) + b"run\0" + b"7\0acme\0"
    yield bytes(8) + struct.pack(">qqBxI", 1, 1 << 60, 3, 10) + b"sub\0s\0a\0b\0" + b"7\0"
    yield b"rf1_" + b"A" * 60


def jwt() -> Seeds:
    def encoded(data: bytes) -> str:
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    claims = json.dumps({"iss": "i", "aud": ["a"], "exp": 2e3, "iat": 1, "nbf": 1, "sub": "é",
                         "jti": "j", "tenant": [7, "7"], "write": True, "o": {"id": 9},
                         "more": [0.1, None]}).encode()
    yield claims
    yield ".".join(map(encoded, (b'{"alg":"ES256","kid":"k"}', claims, bytes(64)))).encode()

    # The base points of P-256 and Ed25519, and a product of two Mersenne primes.
    x = bytes.fromhex("6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296")
    y = bytes.fromhex("4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5")
    edwards = b"\x58" + b"\x66" * 31
    modulus = ((2 ** 2203 - 1) * (2 ** 127 - 1)).to_bytes(292, "big")
    keys: list[dict[str, object]] = [
        {"kty": "EC", "crv": "P-256", "x": encoded(x), "y": encoded(y), "use": "sig"},
        {"kty": "OKP", "crv": "Ed25519", "x": encoded(edwards), "key_ops": ["verify"]},
        {"kty": "RSA", "n": encoded(modulus), "e": "AQAB", "alg": "RS256"}]
    for key in keys:
        yield json.dumps({"keys": [key | {"kid": "k"}]}).encode()
    der = bytes.fromhex("302a300506032b6570032100") + edwards
    yield b"-----BEGIN PUBLIC KEY-----\n%s-----END PUBLIC KEY-----\n" % base64.encodebytes(der)


def wire() -> Seeds:
    fields = b"SERROR\0VERROR\0C23P01\0Mconflict\0Ddetail\0P12\0WSQL statement\0\0"
    yield b"E" + sized(fields) + b"C" + sized(b"INSERT 0 3\0")
    for name in (b"UTF8", b"LATIN1", b"WIN1252", b"EUC_JP", b"EUC_KR", b"KOI8R", b"SQL_ASCII"):
        yield name + b"\0SELECT '\xc3\xa9\xa4\xa2'"


def plan() -> Seeds:
    pieces = [(0, 0, 10), (1, 0, 5), (2, 1, 0), (3, 0, 0)]
    head = (b"\0" + struct.pack(">I", 5) + b" AND " + struct.pack(">I", len(pieces))
            + b"".join(struct.pack(">III", *piece) for piece in pieces))
    statement = (struct.pack(">IIII", 0, 0, 0, 27) + b"name\0value\0public.orders\0"
                 + struct.pack(">IIII", 1, 0, 0, len(pieces)))
    refusal = b"42501\0" + struct.pack(">i", 3) + b"rule\0message\0hint\0reason\0"
    yield head + struct.pack(">I", 1) + statement + b"\0"
    yield head + struct.pack(">I", 0) + b"\1" + refusal


def request() -> Seeds:
    host = b"Host: api.example:443\r\n"
    yield b"\3GET /v1/a/%2e./b%41;c?x=%20 HTTP/1.1\r\n" + host + b"Connection: close\r\n\r\n"
    yield b"\0GET https://api.example/ HTTP/1.0\r\n\r\ns3cr/t+KEY\ns3cr\\/t+KEY s3cr%2Ft%2BKEY"
    yield (b"\7POST / HTTP/1.1\r\n" + host
           + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n{}GET")
    yield (b"\1PUT / HTTP/1.1\r\n" + host
           + b"Transfer-Encoding: chunked\r\n\r\n2;x=y\r\n{}\r\n0\r\nX: y\r\n\r\n")


def log() -> Seeds:
    records: list[dict[str, object]] = [
        {"type": "statement", "verdict": "ok", "rows": 1, "duration_us": 9, "tables": ["public.t"],
         "sql": "SELECT 'é' FROM t WHERE a IN (1, -2)", "rewritten": "SELECT\n😀",
         "added": [[0, 2], [7, 4]], "parameters": [None, {"hex": "00"}], "token": "t", "run": "r"},
        {"type": "statement", "verdict": "refused", "rule": "cross-tenant-write", "reason": "why",
         "sqlstate": "42501", "sql": "INSERT INTO t VALUES (1, $$a$$), (2, E'\\'') /* x */"},
        {"type": "api", "verdict": "refused", "url": "https://api.example/", "rule": "path"},
        {"type": "run", "event": "start", "blocked_attempts": 2}, {"type": "blocked", "name": "x"},
        {"type": "alert", "message": "\x1b[2J", "blocked": True},
        {"type": "login", "verdict": "refused", "client": "[::1]:5"},
    ]
    lines = [json.dumps({"v": 1, "time": f"202{seq}-01-31T09:30:00.000001Z", "tenant": "7"} | record
                        | {"seq": seq, "hash": "0" * 32}, separators=(",", ":")).encode() + b"\n"
             for seq, record in enumerate(records, 1)]
    yield from lines
    yield b"".join(lines)


def lexers() -> Seeds:
    yield b"SELECT E'\\'', U&'\\0061', b'1', $a$ $a$, 1e5, 'a'\n'b', \"x\"\"\" -- c\n/* /* */ */"
    yield from (sql_of(step) for steps in scripts() for step in steps)


def rewrite() -> Seeds:
    yield from (b"\1" + sql_of(step) for steps in scripts() for step in steps)


def tree() -> Seeds:
    """The shared tables have the oids of the snapshot's, since both come from a new server."""
    trees: list[bytes] = []
    with Postgres() as server, SHOP.shared(server).connect() as connection:
        connection.execute("SET client_min_messages = log; SET debug_pretty_print = off;"
                           "SET debug_print_parse = on")
        connection.add_notice_handler(
            lambda notice: trees.append((notice.message_detail or "").encode()))
        for sql in (sql_of(step) for steps in scripts() for step in steps):
            connection.pgconn.prepare(b"", sql)
    yield from trees[::2]


def session() -> Seeds:
    """The steps are those of targets/session.c: a message's type, or else an event's number."""
    def message(kind: str, body: bytes = b"") -> bytes:
        return kind.encode() + chunk(body)

    def simple(step: str) -> bytes:
        data = step.partition(" \\data\n")[2].encode()
        copy = message("d", data) + message("c") if data else b""
        return message("Q", sql_of(step) + b"\0") + copy

    def extended(step: str, name: bytes) -> bytes:
        values = [word.encode() for word in shlex.split(step.partition(" \\bind ")[2])]
        bound = b"".join(struct.pack(">I", len(value)) + value for value in values)
        return (message("P", name + b"\0" + sql_of(step) + b"\0\0\0")
                + message("B", b"\0" + name + b"\0\0\0" + struct.pack(">H", len(values)) + bound
                          + b"\0\0")
                + message("D", b"P\0") + message("E", bytes(5)) + message("S"))

    willing, migrated = message("\0", bytes(16)), message("\0", b"\4")
    lookup = "SELECT * FROM orders WHERE id = 1"
    for batch in (simple(lookup), extended(lookup, b"")):
        yield b"\x23" + (batch + willing * 2) * 3 + batch + migrated

    for index, steps in enumerate(scripts()):
        if len(steps) > 1 or index % 10 == 0:
            yield b"\1" + b"".join(map(simple, steps))
            yield b"\3" + b"".join(extended(step, b"s%d" % number * (index % 2))
                                   for number, step in enumerate(steps)) + message("C", b"Ss0\0")


SEEDS: dict[str, Callable[[], Seeds]] = {
    maker.__name__: maker
    for maker in (dns, jwt, lexers, log, login, opening, plan, request, rewrite, session, token,
                  tree, wire)}
