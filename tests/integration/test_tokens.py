"""`token` and `revoke`, and what the proxy makes of them."""
import base64
import hmac
import json
import os
import struct
import subprocess
import uuid

import psycopg
import pytest

from support import make_certificate, wait_until


def tenants_seen(url):
    with psycopg.connect(url) as connection:
        return [row[0] for row in connection.execute("SELECT id FROM tenants ORDER BY 1")]


def is_refused(url):
    try:
        tenants_seen(url)
    except psycopg.OperationalError:
        return True
    return False


def has_ended(connection):
    try:
        connection.execute("SELECT 1")
    except psycopg.Error:
        return connection.closed
    return False


@pytest.fixture
def offline(make_rowfence):
    return make_rowfence("postgresql://app@127.0.0.1:1/my%20shop")


def test_json_gives_the_parts_of_the_url(offline):
    offline.configure(public_address="[::1]:99")
    token = json.loads(offline.run("token", "--tenant", "é", "--tenant", "é", "--write", "--json",
                                   status=0).stdout)
    assert psycopg.conninfo.conninfo_to_dict(token["url"]) == {
        "user": token["user"], "password": token["password"], "host": "::1", "port": "99",
        "dbname": "my shop"}
    assert (token["tenants"], token["write"]) == (["é"], True)


@pytest.mark.parametrize("arguments, words", [
    ([], "--tenant"),
    (["--tenant", ""], "empty"),
    (["--tenant", "x" * 256], "255 bytes"),
    (["--tenant", "\udcff"], "UTF-8"),
    (["--tenant", 7, "--tenant", 9, "--write"], "read-only"),
    (["--tenant", 7, "--ttl", "60"], "such as"),
    (["--tenant", 7, "--ttl", "0"], "expires"),
    (["--tenant", 7, "--socket"], "socket_dir"),
    ([f"--tenant={n}" for n in range(1001)], "1000"),
    ([f"--tenant={n:0200}" for n in range(300)], "limit"),
    (["--tenant", 7, "--subject", ""], "1 to 255"),
    (["--tenant", 7, "--subject", "x" * 256], "1 to 255"),
    (["--tenant", 7, "--subject", "a", "--claim", "sub=b"], "twice"),
    (["--tenant", 7, "--claim", "team"], "NAME=VALUE"),
    (["--tenant", 7, "--claim", "=x"], "needs a name"),
    (["--tenant", 7, "--claim", "a=\udcff"], "UTF-8"),
    (["--tenant", 7, "--claim", "a=" + "x" * 16384], "16384"),
    (["--tenant", 7, *(f"--claim=c{n}=" for n in range(101))], "100"),
    (["--rotate-key", "--tenant", 7], "no token"),
])
def test_bad_requests(offline, arguments, words):
    done = offline.run("token", *arguments, status=2)
    assert words in done.stderr and not done.stdout


def test_making_the_first_key_is_announced(offline):
    first, second = (offline.run("token", "--tenant", 7, status=0) for _ in range(2))
    assert f"{offline.state_dir} had no signing key" in first.stderr and not second.stderr
    assert first.stdout.startswith("postgresql://") and first.stdout.count("\n") == 1


def test_the_first_releases_tokens_and_files_still_work(rowfence):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    def url(tenant):
        user = "rf1_" + encoded(b"kkkk" + bytes(8) + struct.pack(">qqBx", 5, 1 << 60, 0) + tenant)
        password = encoded(hmac.digest(b"s" * 32, user.encode(), "sha256"))
        return f"postgresql://{user}:{password}@127.0.0.1:{rowfence.port}/shop"

    rowfence.state_dir.mkdir(0o700)
    (rowfence.state_dir / "keys").touch(0o600)
    (rowfence.state_dir / "keys").write_text(f"rowfence keys 1\n{'6b' * 4} {'73' * 32} 0\n")
    (rowfence.state_dir / "revocations").write_text("rowfence revocations 1\nrevoked 5 9\n")
    rowfence.start()
    assert tenants_seen(url(b"7\0")) == [7] and is_refused(url(b"9\0"))


def test_the_log_says_who_asked(proxy):
    subject = 'Ann "é" \x1b[2J'
    for flags in (["--subject", subject, "--claim", "team=a=b"], ["--subject", "bob"], []):
        assert tenants_seen(proxy.run("token", "--tenant", 7, *flags).stdout.strip()) == [7]
    lines = proxy.run("log", "--subject", subject, "--json").stdout.splitlines()
    records = [json.loads(line) for line in lines]
    assert {(record["type"], record["sub"]) for record in records} == {
        ("login", subject), ("statement", subject)}
    assert len({record["token"] for record in records}) == 1
    assert "sub bob" in proxy.run("log", "--type", "statement").stdout


def test_a_key_that_anyone_can_read_is_not_used(offline):
    offline.token()
    (offline.state_dir / "keys").chmod(0o644)
    assert "chmod" in offline.run("token", "--tenant", 7, status=2).stderr


def test_what_root_writes_stays_with_the_folders_owner(offline):
    offline.state_dir.mkdir(0o700)
    owner = os.getuid() or 65534
    os.chown(offline.state_dir, owner, -1)
    offline.token()
    offline.run("revoke", "--tenant", 7, status=0)
    assert {(offline.state_dir / name).stat().st_uid
            for name in ("keys", "lock", "revocations")} == {owner}


def test_processes_that_start_together_agree_on_one_key(rowfence):
    racers = [rowfence.spawn("token", "--tenant", 7, stdout=subprocess.PIPE) for _ in range(8)]
    urls = [racer.communicate()[0].strip() for racer in racers]
    rowfence.start()
    assert [tenants_seen(url) for url in urls] == [[7]] * 8


def test_revocations_made_together_are_all_kept(offline):
    racers = [offline.spawn("revoke", "--tenant", n, "--block", stdout=subprocess.DEVNULL)
              for n in range(8)]
    assert [racer.wait() for racer in racers] == [0] * 8
    for n in range(8):
        assert "blocked" in offline.run("token", "--tenant", n, status=1).stderr


def test_a_token_for_a_thousand_uuids_logs_in(make_database, make_rowfence):
    tenants = [uuid.UUID(int=n) for n in range(1001)]
    database = make_database("CREATE TABLE t (tenant_id uuid)")
    database.execute("INSERT INTO t SELECT unnest(%s)", [tenants])
    rowfence = make_rowfence(database.url(), "tenant_column: tenant_id").start()
    with rowfence.connect(*tenants[:1000]) as connection:
        assert connection.execute("SELECT count(*) FROM t").fetchone() == (1000,)


def test_urls_work_over_tls_and_the_unix_socket(rowfence):
    certificate, key = make_certificate(rowfence.folder)
    (rowfence.folder / "a b").mkdir()
    rowfence.configure(socket_dir="a b", tls={"cert_file": str(certificate), "key_file": str(key)})
    url = rowfence.start().token()
    assert url.endswith("sslmode=require") and tenants_seen(url) == [7]
    local = rowfence.run("token", "--tenant", 7, "--socket", status=0).stdout.strip()
    assert "127.0.0.1" not in local and tenants_seen(local) == [7]


def test_revoke_block_and_unblock(proxy):
    old, other = proxy.token(7), proxy.token(9)
    with proxy.connect(7, 9) as session:
        proxy.run("revoke", "--tenant", 7, status=0)
        wait_until(lambda: has_ended(session), "the session to end")
    new = proxy.token(7)
    assert is_refused(old) and tenants_seen(new) == [7] and tenants_seen(other) == [9]

    proxy.run("revoke", "--tenant", 7, "--block", status=0)
    proxy.run("token", "--tenant", 7, status=1)
    proxy.run("revoke", "--tenant", 7, "--unblock", status=0)
    assert tenants_seen(proxy.token(7)) == [7] and is_refused(new)

    records = map(json.loads, proxy.run("log", "--tenant", 7, "--json").stdout.splitlines())
    assert [record["action"] for record in records if record["type"] == "revocation"] == [
        "revoke", "block", "unblock"]


def test_rotating_the_key_while_serving(proxy):
    old = proxy.token()
    with psycopg.connect(old, autocommit=True) as session:
        proxy.run("token", "--rotate-key", status=0)
        assert tenants_seen(proxy.token()) == tenants_seen(old) == [7]
        proxy.run("token", "--rotate-key", "--overlap", 0, status=0)
        wait_until(lambda: has_ended(session), "the session to end")
    assert is_refused(old) and tenants_seen(proxy.token()) == [7]
