"""A schema with its rows, its policy, and an independent statement of which rows are whose."""
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import yaml

from .paths import FIXTURES
from .postgres import Database, Postgres


@dataclass(frozen=True)
class Dataset:
    """A folder that holds schema.sql, data.sql, policy.yaml and tenant.yaml, as fixtures/ does.

    An optional superuser.sql runs first, for what `app` may not create. In tenant.yaml, `columns`
    is SQL that drops the private copy's hidden columns and applies its masks, and `shown` has
    each such table's select list for the same.
    """

    folder: Path

    def read(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8")

    @cached_property
    def ownership(self) -> Any:
        return yaml.safe_load(self.read("tenant.yaml"))

    @property
    def policy(self) -> str:
        return self.read("policy.yaml")

    @property
    def tenant(self) -> str:
        return str(self.ownership["tenant"])

    @property
    def claims(self) -> dict[str, object]:
        return dict(self.ownership.get("claims", {}))

    @property
    def own_rows(self) -> dict[str, str]:
        return dict(self.ownership["rows"])

    def tenant_defaults(self) -> str:
        """SQL that makes an INSERT without the tenant column mean what it means in rowfence."""
        literal = self.tenant.replace("'", "''")
        return "".join(f"ALTER TABLE {table} ALTER {column} SET DEFAULT '{literal}';"
                       for table, column in self.ownership.get("defaults", {}).items())

    def shared(self, server: Postgres) -> Database:
        """A fresh database with every tenant's rows."""
        return _shared_template(self, server).clone()

    def private(self, server: Postgres) -> Database:
        """A fresh database that holds no other tenant's rows."""
        return _private_template(self, server).clone()


@cache
def _shared_template(dataset: Dataset, server: Postgres) -> Database:
    database = server.create_database()
    if (dataset.folder / "superuser.sql").exists():
        database.execute(dataset.read("superuser.sql"), user="postgres")
    database.execute(dataset.read("schema.sql"))
    database.execute(dataset.read("data.sql"))
    database.execute("ANALYZE")
    return database


@cache
def _private_template(dataset: Dataset, server: Postgres) -> Database:
    database = _shared_template(dataset, server).clone()
    deletions = "".join(f"DELETE FROM {table} WHERE ({condition}) IS NOT TRUE;"
                        for table, condition in reversed(dataset.own_rows.items()))
    database.execute(dataset.tenant_defaults() + "SET session_replication_role = replica;"
                     + deletions + dataset.ownership.get("columns", "") + "ANALYZE",
                     user="postgres")
    return database


SHOP = Dataset(FIXTURES)
