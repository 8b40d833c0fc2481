"""What the integration tests stand on. tests/README.md shows how to use it."""
from .client import Client, Reply
from .dataset import SHOP, Dataset
from .paths import BUILD, FIXTURES, PROGRAM, ROOT
from .ports import accepts_connections, free_port
from .postgres import Database, Postgres
from .program import Rowfence
from .tls import make_certificate
from .wait import wait_until

__all__ = [
    "BUILD", "FIXTURES", "PROGRAM", "ROOT", "SHOP", "Client", "Database", "Dataset", "Postgres",
    "Reply", "Rowfence", "accepts_connections", "free_port", "make_certificate", "wait_until",
]
