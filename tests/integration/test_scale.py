"""Beyond one machine: replicas, several servers, failover and foreign shards."""
import shutil
import subprocess

import pytest

from support import Database, Postgres, accepts_connections, free_port, wait_until
from support.activity import wait_for_sleep
from support.audit_log import logged
from support.wire import Wire, query

NOTES = "CREATE TABLE notes (tenant_id int, body text); INSERT INTO notes VALUES {}"
POLICY = "tenant_column: tenant_id"
HAPROXY = shutil.which("haproxy") or "/usr/sbin/haproxy"


@pytest.fixture
def replicas(shop, make_rowfence, cleanup):
    """Two replicas, and HAProxy dealing connections to them in turn."""
    port = free_port()
    pair = make_rowfence(shop.url()), make_rowfence(shop.url())
    for replica in pair:
        replica.configure(state_dir=str(pair[0].state_dir), public_address=f"127.0.0.1:{port}",
                          replicas=[f"127.0.0.1:{each.port}" for each in pair], workers=2)
        replica.start()
    config = pair[0].folder / "haproxy.cfg"
    config.write_text(f"""
        global
            maxconn 100
        listen rowfence
            bind 127.0.0.1:{port}
            balance roundrobin
            timeout connect 10s
            timeout client 5m
            timeout server 5m
            server a 127.0.0.1:{pair[0].port}
            server b 127.0.0.1:{pair[1].port}\n""")
    haproxy = subprocess.Popen([HAPROXY, "-db", "-f", config])
    cleanup.callback(haproxy.wait)
    cleanup.callback(haproxy.kill)
    cleanup.callback(pair[1].stop)
    wait_until(lambda: accepts_connections(port), "HAProxy")
    return pair


def test_replicas_behind_haproxy(replicas, shop, cleanup):
    url = replicas[0].token(7)
    wires = [cleanup.enter_context(Wire(url)) for _ in range(2)]
    for wire in wires:
        for port in (replicas[0].port, replicas[1].port, None):
            wire.send(query("SELECT pg_sleep(600)"))
            wait_for_sleep(shop)
            wire.cancel(port)
            assert wire.until().error["C"] == "57014"

    replicas[1].run("revoke", "--tenant", 7, status=0)
    assert all("revoked" in wire.rest().error["M"] for wire in wires)
    logins = [record for record in logged(replicas[0], "--tenant", 7) if record["type"] == "login"]
    assert [record["seq"] for record in logins] == [1, 1], "each replica starts its own chain"
    replicas[0].run("log", "--verify", status=0)


def test_tenants_are_mapped_to_servers(make_database, make_rowfence):
    main = make_database(NOTES.format("(7, 'main'), (9, 'moved')"))
    other = make_database(NOTES.format("(9, 'other')"))
    proxy = make_rowfence(main.url(), POLICY, shards=[{"upstream": other.url(), "tenants": [9]}])
    proxy.start()
    with Wire(proxy.token(7)) as seven, Wire(proxy.token(9)) as nine:
        assert [wire.ask("SELECT body FROM notes").value for wire in (seven, nine)] == [
            "main", "other"]
        proxy.configure(shards=None)
        both = proxy.token(7, 9)
        with Wire(both, login=False) as analyst:
            assert "different database servers" in analyst.login().error["M"]

        proxy.reload()
        assert "upstream server has changed" in nine.rest().error["M"]
        assert seven.ask("SELECT body FROM notes").value == "main"
    with Wire(both) as analyst:
        assert analyst.ask("SELECT max(body) FROM notes").value == "moved"


def test_a_server_that_is_removed_is_left_alone_until_it_returns(make_database, make_rowfence):
    main, other = (make_database(NOTES.format(f"(9, '{name}')")) for name in ("main", "other"))
    shards = [{"upstream": other.url(), "tenants": [9]}]
    proxy = make_rowfence(main.url(), POLICY, shards=shards).start()
    proxy.configure(shards=None)
    proxy.reload()
    wait_until(lambda: not main.value("SELECT count(*) FROM pg_stat_activity WHERE datname = %s",
                                      [other.name]), "its connections to close")
    proxy.configure(shards=shards)
    proxy.reload()
    wait_until(lambda: proxy.log.count("reloaded") == 2, "the second reload")
    other.execute("ALTER TABLE notes RENAME TO memos")
    with Wire(proxy.token(9)) as nine:
        assert nine.ask("SELECT body FROM memos").value == "other"


def test_a_host_list_fails_over(make_database, make_rowfence, postgres):
    spare = make_database(NOTES.format("(7, 'spare')"))
    with Postgres() as first:
        Database(first, "postgres").execute(f"CREATE DATABASE {spare.name} OWNER app",
                                            user="postgres")
        Database(first, spare.name).execute(NOTES.format("(7, 'first')"))
        proxy = make_rowfence(f"postgresql://app@127.0.0.1:{first.port},127.0.0.1:{postgres.port}"
                              f"/{spare.name}?target_session_attrs=read-write", POLICY).start()
        with Wire(proxy.token(7)) as wire:
            assert wire.ask("SELECT body FROM notes").value == "first"
            first.stop()
            assert wire.ask("SELECT body FROM notes").value == "spare"


def test_a_query_reaches_one_foreign_shard(make_database, make_rowfence, postgres):
    shards = {tenant: make_database(NOTES.format(f"({tenant}, 'on {tenant}')"))
              for tenant in (7, 9)}
    front = make_database(
        "CREATE TABLE notes (tenant_id int, body text) PARTITION BY LIST (tenant_id)")
    front.execute("CREATE EXTENSION postgres_fdw;" + "".join(f"""
        CREATE SERVER s{tenant} FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '127.0.0.1', port '{postgres.port}', dbname '{shard.name}');
        CREATE USER MAPPING FOR app SERVER s{tenant}
            OPTIONS (user 'app', password_required 'false');
        CREATE FOREIGN TABLE notes_{tenant} PARTITION OF notes FOR VALUES IN ({tenant})
            SERVER s{tenant} OPTIONS (table_name 'notes');
        """ for tenant, shard in shards.items()), user="postgres")

    def is_visited(shard):
        return shard.value("SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = %s"
                           " AND application_name = 'postgres_fdw'", [shard.name])

    proxy = make_rowfence(front.url(), POLICY).start()
    with Wire(proxy.token(7, write=True)) as wire:
        assert wire.ask("INSERT INTO notes (body) VALUES ('more')").of("C") == ["INSERT 0 1"]
        assert wire.ask("SELECT a.body FROM notes a JOIN notes b USING (body)"
                        " WHERE a.body LIKE 'on%'").of("D") == [["on 7"]]
    assert is_visited(shards[7]) and not is_visited(shards[9])
