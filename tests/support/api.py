"""An API on loopback for the gateway to call, which remembers every request."""
import gzip
import json
import ssl
import threading
import zlib
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit

from .tls import make_certificate

HOST = "api.crm.example"
FILE = b"".join(b"line %d\n" % number for number in range(500))


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes
    client_port: int


class Handler(BaseHTTPRequestHandler):
    """The last segment of the path picks the `answer_` method, and the query is its arguments."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.serve
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append(Received(self.command, self.path, self.headers, self.body,
                                             self.client_address[1]))
        self.secret = self.headers.get("Authorization", "").removeprefix("Bearer ")
        url = urlsplit(self.path)
        answer = getattr(self, "answer_" + url.path.rsplit("/", 1)[-1], None)
        if answer:
            answer(**dict(parse_qsl(url.query)))
        else:
            self.send(self.body or b'{"ok": true}')

    def send(self, body, status=200, reason=None, **headers):
        self.send_response(status, reason)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def begin_chunks(self, **headers):
        self.send(b"", **{"Content_Length": None, "Transfer_Encoding": "chunked"} | headers)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def answer_status(self, code):
        self.send(b"", int(code), Location=f"https://{HOST}/v1/moved")

    def answer_echo(self, how="plain"):
        body = f"before {self.secret} after".encode()
        if how == "plain":
            self.send(body, 401, f"Bad key {self.secret}", X_Seen=self.secret,
                      Set_Cookie=f"key={self.secret}")
        elif how in ("gzip", "deflate"):
            self.send((gzip if how == "gzip" else zlib).compress(body), Content_Encoding=how)
        elif how == "twice":
            self.send(gzip.compress(gzip.compress(body)), Content_Encoding="gzip, gzip")
        elif how == "unknown":
            self.send(body, Content_Encoding=self.secret)
        elif how == "transfer":
            self.begin_chunks(Transfer_Encoding="gzip, chunked")
            self.chunk(gzip.compress(body))
            self.chunk(b"")
        else:
            self.begin_chunks(Content_Type="text/event-stream" if how == "stream" else "text/plain")
            for byte in body:
                self.chunk(bytes([byte]))
            self.wfile.write(f"0\r\nX-Trailer: {self.secret}\r\n\r\n".encode())

    def answer_encoded(self):
        self.send(" ".join([json.dumps(self.secret).replace("/", "\\/"), quote(self.secret, ""),
                            b64encode(self.headers["Authorization"].encode()).decode()]).encode())

    def answer_history(self):
        self.send(" ".join(seen.headers["Authorization"] for seen in self.server.received).encode())

    def answer_bytes(self, count, compress=False):
        body = b"x" * int(count)
        self.send(gzip.compress(body) if compress else body,
                  Content_Encoding="gzip" if compress else None)

    def answer_file(self, stored=False, range=""):
        """Compresses and then cuts, as Apache does. A stored file is compressed in any case."""
        body, headers = FILE + self.secret.encode(), {"ETag": '"1"'}
        if stored or "gzip" in self.headers.get("Accept-Encoding", ""):
            body, headers["Content_Encoding"] = gzip.compress(body, mtime=0), "gzip"
        if range := self.headers.get("Range", range):
            first, last = map(int, range.removeprefix("bytes=").split("-"))
            headers["Content_Range"] = f"bytes {first}-{last}/{len(body)}"
            body = body[first:last + 1]
        self.send(body, 206 if range else 200, **headers)

    def answer_events(self):
        self.begin_chunks(Content_Type="text/event-stream")
        self.chunk(b"data: first\n\n")
        self.server.release.wait(60)
        self.chunk(b"data: second\n\n")
        self.chunk(b"")

    def answer_slow(self):
        self.server.release.wait(60)
        self.send(b"late")

    def answer_raw(self, text=""):
        self.wfile.write(text.encode())
        self.close_connection = True
        # Unless TLS is ended properly, a newer libcurl takes a body without a length as cut short.
        if isinstance(self.connection, ssl.SSLSocket):
            with suppress(OSError):
                self.connection.unwrap()


class Api(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder: Path | None = None):
        """Speaks TLS as HOST when it has a folder for its certificate."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.received: list[Received] = []
        self.release = threading.Event()
        self.settings = {"connect_to": f"127.0.0.1:{self.server_port}"}
        if folder:
            certificate, key = make_certificate(folder, HOST)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            self.socket = context.wrap_socket(self.socket, server_side=True,
                                              do_handshake_on_connect=False)
            self.settings["ca_file"] = str(certificate)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.release.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The gateway hangs up on purpose in many tests."""
