"""What a released version stored opens whole."""
import json
import shutil

import psycopg
import pytest

from support import ROOT, Rowfence

RELEASES = sorted(path for path in (ROOT / "tests/released").iterdir() if path.is_dir())


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def upgraded(release, module_shop):
    with Rowfence(module_shop.url(), (release / "rowfence.yaml").read_text()) as instance:
        shutil.copytree(release / "state", instance.state_dir)
        for path in (instance.state_dir, *instance.state_dir.rglob("*")):
            path.chmod(0o700 if path.is_dir() else 0o600)  # git keeps no modes
        yield instance


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_its_log_is_read_verified_and_continued(release, upgraded):
    stored = records((release / "log.jsonl").read_text())
    assert records(upgraded.run("log", "--json", status=0).stdout) == stored
    assert f"intact: {len(stored)} records" in upgraded.run("log", "--verify", status=0).stdout
    assert "DROP TABLE orders" in upgraded.run("log", status=0).stdout
    upgraded.run("log", "--html", "page.html", status=0)
    assert "DROP TABLE orders" in (upgraded.folder / "page.html").read_text()

    with upgraded.start().connect(7) as connection:
        connection.execute("SELECT 1")
    upgraded.stop()
    now = records(upgraded.run("log", "--json", status=0).stdout)
    assert now[:len(stored)] == stored and len(now) > len(stored)
    upgraded.run("log", "--verify", status=0)


def test_its_tokens_and_revocations_hold(release, upgraded, module_shop):
    tokens = json.loads((release / "tokens.json").read_text())
    upgraded.start()

    def run(token, sql):
        with psycopg.connect(host="127.0.0.1", port=upgraded.port, dbname=module_shop.name,
                             **tokens[token]) as connection:
            return connection.execute(sql).fetchall()

    tenants = "SELECT DISTINCT tenant_id FROM orders ORDER BY 1"
    write = "UPDATE orders SET total = total WHERE id = 1 RETURNING id"
    assert run("old key", tenants) == [(7,)]
    assert run("several", tenants) == [(3,), (7,)]
    assert run("writer", write) == [(1,)]
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        run("old key", write)
    for token in ("revoked", "blocked"):
        with pytest.raises(psycopg.OperationalError, match="revoked|blocked"):
            run(token, "SELECT 1")
    assert "blocked" in upgraded.run("token", "--tenant", "a b").stderr
