"""Running the SQL of `rowfence harden`, and acting as its role without the proxy."""
import hmac
from typing import Any

import psycopg

from .postgres import Database
from .program import Rowfence


def harden(rowfence: Rowfence, database: Database, *arguments: str, role: str = "",
           user: str = "postgres") -> str:
    """Run the script twice, since it must bear that, and return the role."""
    role = role or f"fence_{database.name}"
    script = rowfence.run("harden", "--role", role, *arguments, status=0).stdout
    for _ in range(2):
        database.execute(script, user=user)
    return role


def signature(rowfence: Rowfence, tenants: str, claims: str = "") -> str:
    key = bytes.fromhex((rowfence.state_dir / "rls-key").read_text().split()[4])
    message = f"{tenants}\0{claims}" if claims else tenants
    return hmac.new(key, message.encode(), "sha256").hexdigest()


def name_tenants(rowfence: Rowfence, connection: "psycopg.Connection[Any]", tenants: str,
                 claims: str = "") -> None:
    connection.execute("SELECT set_config('rowfence.tenants', %s, false),"
                       " set_config('rowfence.claims', %s, false),"
                       " set_config('rowfence.signature', %s, false)",
                       [tenants, claims, signature(rowfence, tenants, claims)])


def is_denied(connection: "psycopg.Connection[Any]", sql: str) -> bool:
    try:
        with connection.transaction(force_rollback=True):
            connection.execute(sql)
    except psycopg.errors.InsufficientPrivilege:
        return True
    return False
