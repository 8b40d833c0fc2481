"""Reads the audit log through the program, and writes one from docs/audit.md alone."""
import hashlib
import hmac
import json
from datetime import datetime, timedelta, timezone
from pathlib import Path
from urllib.parse import quote

from .program import Rowfence

KEY = bytes(range(32))
START = datetime(2026, 1, 31, 9, 30, tzinfo=timezone.utc)


def logged(rowfence: Rowfence, *filters: object) -> list[dict]:
    output = rowfence.run("log", "--json", *filters, status=0).stdout
    return [json.loads(line) for line in output.split("\n") if line]


def keyed_hash(previous: str, data: bytes) -> str:
    return hmac.new(KEY, previous.encode() + data, hashlib.sha256).hexdigest()[:32]


class Chain:
    """One chain in version 1 of the format, which every release must go on reading."""

    def __init__(self, rowfence: Rowfence, tenant: str, name: str = "host.proxy.0"):
        relative = f"audit/tenants/{quote(tenant, safe='').replace('.', '%2E')}/{name}"
        self.folder = rowfence.state_dir / relative
        self.folder.mkdir(parents=True)
        key = rowfence.state_dir / "audit.key"
        if not key.exists():
            key.write_bytes(b"rowfence audit key 1\n" + KEY)
        self.tenant = tenant
        self.seq = 0
        self.hash = keyed_hash("0" * 32, relative.encode())

    def file(self, number: int = 1) -> Path:
        return self.folder / f"{number:06}.jsonl"

    def line(self, second: float, **members: object) -> bytes:
        self.seq += 1
        time = (START + timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        record = {"v": 1, "time": time, "type": "statement", "tenant": self.tenant}
        text = json.dumps(record | members | {"seq": self.seq}, separators=(",", ":"))
        body = text[:-1].encode()
        self.hash = keyed_hash(self.hash, body)
        return body + f',"hash":"{self.hash}"}}\n'.encode()

    def add(self, second: float, file: int = 1, **members: object) -> None:
        with self.file(file).open("ab") as log:
            log.write(self.line(second, **members))
