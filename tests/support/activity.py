"""What a proxy's server connections are doing, as PostgreSQL sees it."""
from .postgres import Database
from .wait import wait_until


def backends(database: Database, condition: str = "true") -> list[int]:
    """The process ids of the pool's connections."""
    return [pid for pid, in database.execute(
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
        f" AND application_name = 'rowfence' AND {condition}", user="postgres")]


def wait_for_sleep(database: Database) -> int:
    """Return the process id of the connection that runs pg_sleep(), once one does."""
    return wait_until(lambda: backends(database, "wait_event = 'PgSleep'"), "pg_sleep")[0]
