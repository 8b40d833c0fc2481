"""What `rowfence verify` says of a statement that has not been rewritten."""
import json

from .program import Rowfence


def reason(program: Rowfence, sql: str) -> str:
    """Why it is rejected for tenant 7, or "" if it is confirmed. The server must accept it."""
    verdict = json.loads(program.run("verify", "--tenant", 7, "--json", sql).stdout)
    assert not verdict["sqlstate"], verdict
    return verdict["reason"] or ""
