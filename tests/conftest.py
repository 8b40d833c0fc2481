"""The fixtures that all integration tests share. tests/README.md lists them."""
import os
from contextlib import ExitStack

import pytest

from support import SHOP, Postgres, Rowfence

# libpq must not pick up the settings of whoever runs the tests.
for name in [name for name in os.environ if name.startswith("PG") and name != "PG_BIN"]:
    del os.environ[name]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def make_database(postgres, cleanup):
    def make(sql=""):
        database = postgres.create_database(sql)
        cleanup.callback(database.drop)
        return database
    return make


@pytest.fixture
def shop(postgres, cleanup):
    database = SHOP.shared(postgres)
    cleanup.callback(database.drop)
    return database


@pytest.fixture
def private(postgres, cleanup):
    database = SHOP.private(postgres)
    cleanup.callback(database.drop)
    return database


@pytest.fixture
def make_rowfence(cleanup):
    def make(upstream, policy=SHOP.policy, **settings):
        return cleanup.enter_context(Rowfence(upstream, policy, **settings))
    return make


@pytest.fixture
def rowfence(shop, make_rowfence):
    return make_rowfence(shop.url())


@pytest.fixture
def proxy(rowfence):
    return rowfence.start()


@pytest.fixture(scope="module")
def module_shop(postgres):
    database = SHOP.shared(postgres)
    yield database
    database.drop()


@pytest.fixture(scope="module")
def module_proxy(module_shop):
    with Rowfence(module_shop.url()) as instance:
        yield instance.start()
