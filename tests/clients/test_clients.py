"""Runs each real client through the proxy and on a private copy, and compares what it prints."""
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.cases import CASES
from support.dataset import Dataset
from support.issuer import Key

HERE = Path(__file__).parent
CLIENTS = {
    "psycopg": [sys.executable, "with_psycopg.py"],
    "psycopg2": [sys.executable, "with_psycopg2.py"],
    "asyncpg": [sys.executable, "with_asyncpg.py"],
    "sqlalchemy-and-pandas": [sys.executable, "with_sqlalchemy.py"],
    "django": [sys.executable, "with_django.py"],
    "jdbc": ["java", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/postgresql.jar",
             "WithJdbc.java"],
    "node-pg": ["node", "with_pg.js"],
    "postgres.js": ["node", "with_postgres.js"],
}
# The tenant's copy has only what the tenant may use, and describes it as the shared one does.
ONLY_WHAT_IS_SHOWN = """
    DROP SCHEMA internal CASCADE;
    DROP TABLE api_keys CASCADE;
    DROP MATERIALIZED VIEW all_names;
    DROP ROUTINE all_emails, neighbour, upper(int), email_of, wipe CASCADE;
    ALTER TABLE customers ALTER tenant_id DROP DEFAULT;
    ALTER TABLE products ALTER tenant_id DROP DEFAULT;
    ALTER TABLE orders ALTER tenant_id DROP DEFAULT;
    ALTER TABLE events ALTER tenant_id DROP DEFAULT;
    ALTER TABLE "Legacy Notes" ALTER "OrgId" DROP DEFAULT"""


def output_of(*command):
    done = subprocess.run(command, cwd=HERE, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


@pytest.fixture
def compare(proxy, shop, private):
    private.execute(ONLY_WHAT_IS_SHOWN)

    def run(command, tidy=str):
        got = output_of(*command, proxy.token(7, write=True))
        want = output_of(*command, private.url()).replace(private.name, shop.name)
        assert tidy(got).splitlines() == tidy(want).splitlines()
        return got
    return run


@pytest.mark.parametrize("client", CLIENTS)
def test_client(compare, client):
    assert "own name 1" in compare(CLIENTS[client])


def test_jdbc_logs_in_with_a_jwt(shop, make_rowfence):
    key, proxy = Key(), make_rowfence(shop.url())
    (proxy.folder / "shop.pem").write_bytes(key.pem)
    proxy.configure(issuers=[{"issuer": "shop", "audience": "rowfence", "key_file": "shop.pem"}])
    url = f"postgresql://jwt:{key.sign(write=True)}@127.0.0.1:{proxy.start().port}/{shop.name}"
    assert "own name 1" in output_of(*CLIENTS["jdbc"], url)


def test_orms_on_hidden_and_masked_columns(postgres, make_rowfence, cleanup):
    dataset = Dataset(CASES / "columns")
    shared, private = dataset.shared(postgres), dataset.private(postgres)
    cleanup.callback(shared.drop)
    cleanup.callback(private.drop)
    command = [sys.executable, "with_concealed_columns.py"]
    proxy = make_rowfence(shared.url(), dataset.policy).start()
    got = output_of(*command, proxy.token(7, write=True))
    assert got == output_of(*command, private.url()) and "***@a.test" in got


def test_psql(compare, postgres):
    def without_sizes_and_superuser(text):
        return re.sub(r"\|\d+ (bytes|kB)\|", "||", text).replace("|postgres|", "|app|")
    command = [postgres.bin / "psql", "-XA", "-v", "ON_ERROR_STOP=1", "-f", "with_psql.sql"]
    got = compare(command, without_sizes_and_superuser)
    assert "own name 1" in got and "People who order" in got


def test_psql_lists_one_database_and_one_role(module_proxy, module_shop, postgres):
    lines = output_of(postgres.bin / "psql", "-XAt", "-c", r"\l+", "-c", r"\du+",
                      module_proxy.token()).splitlines()
    assert [line.split("|")[0] for line in lines] == [module_shop.name, "app"]


def test_pgbench_in_its_three_modes(postgres, make_database, make_rowfence):
    pgbench = postgres.bin / "pgbench"
    shared, alone = make_database(), make_database()
    output_of(pgbench, "-i", "-I", "dtGp", "-s", "2", shared.url())
    output_of(pgbench, "-i", "-I", "dtGp", "-s", "1", alone.url())
    url = make_rowfence(shared.url(), "{schemas: [public], tenant_column: bid}").start().token(
        1, write=True)
    for mode in ("simple", "extended", "prepared"):
        for target in (url, alone.url()):
            assert "processed: 40/40" in output_of(pgbench, "-n", "-M", mode, "-c", "2", "-t", "20",
                                                   "--random-seed", "1", target)
    for rows in ("SELECT aid, abalance FROM pgbench_accounts WHERE abalance <> 0",
                 "SELECT bid, bbalance FROM pgbench_branches WHERE bbalance <> 0",
                 "SELECT tid, bid, aid, delta FROM pgbench_history"):
        assert sorted(shared.execute(rows)) == sorted(alone.execute(rows)) != []
