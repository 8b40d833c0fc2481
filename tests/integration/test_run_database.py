"""SQL from inside a sandbox, through a running, a private and a remote proxy."""
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import ROOT, make_certificate, wait_until
from support.sandbox import NO_DATABASE, Sandbox, cgroups_of, needs_namespaces, processes_naming

pytestmark = needs_namespaces
COUNT = "SELECT count(*) FROM customers"
JDBC = Path("/usr/share/java/postgresql.jar")

CLIENTS = {
    "psql": ("query.sql", COUNT, ["psql", "-At", "-f"]),
    "psycopg": ("query.py", f"""
import os, psycopg
for options in ({{}}, {{"user": "postgres", "dbname": "other"}}):
    print(psycopg.connect(os.environ["DATABASE_URL"], **options).execute("{COUNT}").fetchone()[0])
""", ["/usr/bin/python3"]),
    "jdbc": ("Query.java", f"""
class Query {{ public static void main(String[] arguments) throws Exception {{
    var rows = java.sql.DriverManager.getConnection(System.getenv("JDBC_DATABASE_URL"))
        .createStatement().executeQuery("{COUNT}");
    rows.next();
    System.out.println(rows.getInt(1));
}} }}""", ["java", "-cp", JDBC]),
    "node-pg": ("query.js", f"""
const client = new (require('pg').Client)({{connectionString: process.env.DATABASE_URL}});
client.connect().then(() => client.query('{COUNT}'))
    .then(result => console.log(result.rows[0].count)).finally(() => client.end());
""", ["node"]),
}
NODE_MODULES = ROOT / "tests/clients/node_modules"
MISSING = {"jdbc": not (JDBC.exists() and shutil.which("javac")),
           "node-pg": not (NODE_MODULES / "pg").exists()}


@pytest.fixture
def psql(postgres):
    """The program itself, which starts sooner than Debian's wrapper."""
    return f"{postgres.bin}/psql -XAt"


@pytest.mark.parametrize("client", CLIENTS)
def test_clients_work_unchanged_as_the_tenant(module_proxy, module_shop, client):
    if MISSING.get(client):
        pytest.skip(f"{client} is not installed")
    name, code, command = CLIENTS[client]
    (module_proxy.folder / name).write_text(code)
    flags = ("--ro", f"{NODE_MODULES}:/node_modules") * (client == "node-pg")
    ran = Sandbox(module_proxy).run(*command, name, flags=flags)
    assert set(ran.out.split()) == {str(module_shop.value(COUNT + " WHERE tenant_id = 7"))}
    assert not ran.blocked


def test_it_is_read_only_unless_asked_and_its_sql_is_marked(proxy, shop, psql):
    sandbox = Sandbox(proxy)
    change = f"{psql} -c \"UPDATE customers SET name = 'changed'\""
    assert "read-only" in sandbox.sh(change, status=1).errors
    assert shop.value(COUNT + " WHERE name = 'changed'") == 0
    run = sandbox.sh(change, flags=("--write",)).result["run"]
    assert shop.execute("SELECT DISTINCT tenant_id FROM customers WHERE name = 'changed'") == [(7,)]
    wait_until(lambda: any(record.get("run") == run for record in sandbox.records("statement")))


def test_a_private_proxy_serves_the_run_and_goes_with_it(rowfence, private, psql):
    sandbox = Sandbox(rowfence)
    ran = sandbox.sh(f"{psql} -c '{COUNT}'")
    assert (ran.out, ran.errors) == (f"{private.value(COUNT)}\n", "")
    assert [record["run"] for record in sandbox.records("statement")] == [ran.result["run"]]
    assert not processes_naming(rowfence.config)

    process = sandbox.start(f"{psql} -c '{COUNT}'; sleep 1000")
    assert process.stdout.readline() == ran.out
    process.kill()
    wait_until(lambda: not processes_naming(rowfence.config), "the private proxy to end")
    assert not list(rowfence.state_dir.glob("*.sock"))


def test_a_run_outlasts_serve(proxy, psql):
    sandbox = Sandbox(proxy)
    process = sandbox.start(f"{psql} -c 'SELECT 1'; read line; {psql} -c 'SELECT 2'")
    assert process.stdout.readline() == "1\n"
    proxy.stop()
    assert process.communicate("\n", timeout=60)[0] == "2\n"


def test_a_database_that_is_down_is_a_clear_error(make_rowfence, psql):
    ran = Sandbox(make_rowfence(NO_DATABASE)).sh(f"! {psql} -c 'SELECT 1'")
    assert "/nonexistent" in ran.errors or "database" in ran.errors


@pytest.fixture
def remote(rowfence, make_rowfence):
    """A sandbox on a host that has the remote proxy's key, and no way to the database."""
    certificate, key = make_certificate(rowfence.folder)
    rowfence.configure(tls={"cert_file": str(certificate), "key_file": str(key)})
    rowfence.start().token()
    local = make_rowfence(NO_DATABASE)
    local.state_dir.mkdir(0o700)
    shutil.copy(rowfence.state_dir / "keys", local.state_dir)
    sandbox = Sandbox(local)
    sandbox.remote = {"host": "localhost", "port": rowfence.port, "ca_file": str(certificate)}
    sandbox.configure(remote_proxy=sandbox.remote)
    return sandbox


def test_a_remote_proxy_serves_the_run(remote, rowfence, private):
    ran = remote.python(f"""
import psycopg, threading
with psycopg.connect(user="postgres", options="-c TimeZone=Asia/Tokyo", autocommit=True) as db:
    print(db.execute("{COUNT}").fetchone()[0], db.info.parameter_status("TimeZone"))
    print(len(db.execute("SELECT %s || %s", ["x" * 300000] * 2).fetchone()[0]))
    def cancel():
        while not done.wait(0.1):
            db.cancel()
    for sql in ("DELETE FROM customers", "SELECT count(*) FROM generate_series(1, 1e12)"):
        done = threading.Event()
        if sql.startswith("SELECT"):
            threading.Thread(target=cancel).start()
        try:
            db.execute(sql)
        except psycopg.Error as error:
            print(error.sqlstate, "timeout" in str(error))
        done.set()
""")
    assert ran.out.splitlines() == [f"{private.value(COUNT)} Asia/Tokyo", "600000", "25006 False",
                                    "57014 False"]
    runs = wait_until(lambda: {record["run"] for record in Sandbox(rowfence).records("statement")})
    assert runs == {ran.result["run"]}


def test_a_remote_proxy_learns_the_subject(remote, rowfence):
    remote.python("import psycopg; psycopg.connect()", flags=("--subject", "ann"))
    logins = wait_until(lambda: Sandbox(rowfence).records("login"))
    assert [login["sub"] for login in logins] == ["ann"]


def test_a_remote_proxy_must_prove_who_it_is(remote, psql):
    stranger, _ = make_certificate(remote.folder)
    remote.configure(remote_proxy=remote.remote | {"ca_file": str(stranger)})
    assert "certificate verify failed" in remote.sh(f"{psql} -c 'SELECT 1'", status=2).errors


def test_250_tenants_50_at_a_time(make_database, make_rowfence, psql):
    database = make_database(
        "CREATE TABLE notes (tenant_id int NOT NULL, body text);"
        "INSERT INTO notes SELECT g, 'row' || g FROM generate_series(1, 250) g")
    rowfence = make_rowfence(database.url(), "tenant_column: tenant_id")
    sandbox = Sandbox(rowfence)
    sandbox.configure(storage_dir="lasting")
    rowfence.start()
    before = set(processes_naming(rowfence.config))
    script = ("t=$ROWFENCE_TENANT; : > /tmp/t$t; : > /storage/s$t;"
              f"{psql} -c 'SELECT body FROM notes'; echo /tmp/* /storage/*")
    with ThreadPoolExecutor(50) as pool:
        runs = list(pool.map(lambda tenant: sandbox.sh(script, tenant=tenant), range(1, 251)))

    for tenant, ran in enumerate(runs, 1):
        assert ran.out.split() == [f"row{tenant}", f"/tmp/t{tenant}", f"/storage/s{tenant}"]
        assert not cgroups_of(ran.result["run"])
    assert set(processes_naming(rowfence.config)) <= before
    assert str(rowfence.folder) not in Path("/proc/self/mountinfo").read_text()
