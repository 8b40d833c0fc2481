"""An ORM that reads a whole schema, as applications and agents do when they start."""
import time
from functools import partial

import sqlalchemy

from support import Rowfence

from .figures import Effort, Result, interleave, verdict
from .rig import TENANT, Rig

TABLES = 137
SCHEMA = "".join(f"""
    CREATE TABLE table_{n} (
        id bigserial PRIMARY KEY, tenant_id int NOT NULL,
        parent_id bigint REFERENCES table_{n // 2},
        name varchar(80) NOT NULL, status text DEFAULT 'new', amount numeric CHECK (amount >= 0),
        details jsonb, created_at timestamptz DEFAULT now(), UNIQUE (tenant_id, name));
    CREATE INDEX ON table_{n} (parent_id);""" for n in range(TABLES))


def reflect(url: str) -> float:
    """Milliseconds."""
    engine = sqlalchemy.create_engine(url)
    metadata = sqlalchemy.MetaData()
    start = time.perf_counter()
    metadata.reflect(engine)
    elapsed = time.perf_counter() - start
    engine.dispose()
    assert len(metadata.tables) == TABLES
    return elapsed * 1000


def reflection(rig: Rig, effort: Effort) -> Result:
    database = rig.postgres.create_database()
    database.execute(SCHEMA + "ANALYZE")
    with Rowfence(database.url(), "tenant_column: tenant_id") as rowfence:
        url = rowfence.start().token(TENANT)
        times = interleave(effort.repeats, {"own": partial(reflect, url),
                                            "direct": partial(reflect, database.url())})
    database.drop()
    ratio = times["own"].median / times["direct"].median
    return Result([[f"SQLAlchemy reads the schema of {TABLES} tables", times["own"].show("ms"),
                    "a direct connection", times["direct"].show("ms"), f"{ratio:.2f}×",
                    verdict("within 2×", ratio <= 2)]])
