"""An application that signs JWTs with PyJWT, and a site that publishes its keys."""
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from jwt.utils import base64url_encode

KEY_MAKERS = {"ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
              "RS256": lambda: rsa.generate_private_key(65537, 2048),
              "EdDSA": ed25519.Ed25519PrivateKey.generate}


def usual_claims(**changes: Any) -> dict[str, Any]:
    """None removes one."""
    now = time.time()
    claims = {"iss": "shop", "aud": "rowfence", "tenant": "7", "iat": now, "exp": int(now) + 600}
    return {name: value for name, value in (claims | changes).items() if value is not None}


class Key:
    def __init__(self, algorithm: str = "ES256", kid: str | None = None, private: Any = None):
        self.algorithm, self.kid = algorithm, kid
        self.private = private or KEY_MAKERS[algorithm]()
        self.signer = jwt.algorithms.get_default_algorithms()[algorithm]

    @property
    def pem(self) -> bytes:
        return self.private.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)

    @property
    def jwk(self) -> dict[str, Any]:
        return json.loads(self.signer.to_jwk(self.private.public_key())) | {"kid": self.kid}

    def sign(self, **changes: Any) -> str:
        headers = {"kid": self.kid} if self.kid else None
        return jwt.encode(usual_claims(**changes), self.private, self.algorithm, headers)

    def sign_text(self, more: str = "", header: str = "", **changes: Any) -> str:
        """For what a library would not write. `more` is JSON that follows the usual claims."""
        payload = json.dumps(usual_claims(**changes))[:-1] + (more and ", " + more) + "}"
        parts = (header or json.dumps({"alg": self.algorithm}), payload)
        signed = b".".join(base64url_encode(part.encode()) for part in parts)
        return (signed + b"." + base64url_encode(self.signer.sign(signed, self.private))).decode()


def jwks(*keys: Key) -> bytes:
    return json.dumps({"keys": [key.jwk for key in keys]}).encode()


class KeySite(ThreadingHTTPServer):
    """Answers every GET with `status` and `body`, once `open` is set."""

    def __init__(self, body: bytes, tls: tuple[Path, Path] | None = None):
        super().__init__(("127.0.0.1", 0), KeyHandler)
        self.status, self.body, self.requests = 200, body, 0
        self.cache_control = "max-age=86400"
        self.open = threading.Event()
        self.open.set()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/keys"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.open.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """The proxy hangs up on answers that it does not want."""


class KeyHandler(BaseHTTPRequestHandler):
    server: KeySite

    def do_GET(self) -> None:
        self.server.requests += 1
        self.server.open.wait()
        self.send_response(self.server.status)
        self.send_header("Location", "/moved")
        self.send_header("Cache-Control", self.server.cache_control)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_: object) -> None:
        pass
