"""`rowfence log --verify`, against each way to tamper with a log."""
import json
import shutil

import pytest

from support.audit_log import Chain, logged


@pytest.fixture
def rowfence(make_rowfence):
    return make_rowfence("postgresql://127.0.0.1:1/unused")


@pytest.fixture
def chain(rowfence):
    """Twelve records in three files, beside a chain that stays intact."""
    Chain(rowfence, "8").add(0, sql="SELECT 0")
    chain = Chain(rowfence, "7")
    for index in range(12):
        chain.add(index, file=index // 4 + 1, sql=f"SELECT {index + 1}")
    return chain


def faults(rowfence, *arguments):
    done = rowfence.run("log", "--verify", "--json", *arguments)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["intact"] else 1)
    return [(fault["fault"], fault["seq"]) for fault in report["faults"]]


def edit(path, change):
    path.write_bytes(b"".join(change(*path.read_bytes().splitlines(keepends=True))))


@pytest.mark.parametrize("change, fault", [
    (lambda a, b, c, d: [a, b.replace(b"SELECT 6", b"SELECT 9"), c, d], ("changed", 6)),
    (lambda a, b, c, d: [a, b.replace(b'"seq":6', b'"seq":60'), c, d], ("changed", 6)),
    (lambda a, b, c, d: [a, b[:-8] + b'00000"}\n', c, d], ("changed", 6)),
    (lambda a, b, c, d: [a, b[:30] + b"\n", c, d], ("changed", 6)),
    (lambda a, b, c, d: [a, d], ("removed", 6)),
    (lambda a, b, c, d: [a, b, c], ("removed", 8)),
    (lambda a, b, c, d: [a, b, c, d[:-1]], ("removed", 8)),
    (lambda a, b, c, d: [], ("removed", 5)),
    (lambda a, b, c, d: [a, c, b, d], ("reordered", 6)),
    (lambda a, b, c, d: [b, c, d, a], ("reordered", 5)),
    (lambda a, b, c, d: [a, b, b, c, d], ("inserted", 7)),
    (lambda a, b, c, d: [a, b.replace(b"SELECT", b"DELETE"), b, c, d], ("inserted", 6)),
    (lambda a, b, c, d: [a, b"\n", b, c, d], ("inserted", 6)),
])
def test_the_first_bad_record_is_named(rowfence, chain, change, fault):
    assert faults(rowfence) == []
    edit(chain.file(2), change)
    assert faults(rowfence) == [fault]


def test_the_report_gives_file_and_line(rowfence, chain):
    edit(chain.file(2), lambda a, b, c, d: [a, d])
    assert (f"{chain.file(2)}:2: records 6 to 7 were removed"
            in rowfence.run("log", "--verify", status=1).stdout)
    assert faults(rowfence, "--tenant", 8) == []


@pytest.mark.parametrize("number, seq", [(1, 1), (2, 5)])
def test_a_removed_file(rowfence, chain, number, seq):
    chain.file(number).unlink()
    assert faults(rowfence) == [("removed", seq)]


def test_expiry_cannot_be_forged(rowfence, chain):
    last = chain.file(1).read_bytes().splitlines(keepends=True)[-1]
    chain.file(1).unlink()
    chain.file(1).with_suffix(".expired").write_bytes(last)
    assert faults(rowfence) == [("changed", 1)]


def test_a_chain_cannot_move_to_another_tenant(rowfence, chain):
    chain.folder.parent.rename(chain.folder.parent.with_name("9"))
    assert faults(rowfence) == [("changed", 1)]


def test_the_hashes_need_the_key(rowfence, chain):
    key = rowfence.state_dir / "audit.key"
    key.write_bytes(key.read_bytes()[:-1] + b"x")
    assert faults(rowfence) == [("changed", 1), ("changed", 1)]
    key.unlink()
    assert "audit.key" in rowfence.run("log", "--verify", status=2).stderr
    assert len(logged(rowfence)) == 13


def test_a_torn_last_line_is_reported_and_skipped(rowfence, chain):
    edit(chain.file(3), lambda a, b, c, d: [a, b, c, d[:50]])
    listing = rowfence.run("log", "--json", "--tenant", 7, status=0)
    assert listing.stdout.count("\n") == 11
    assert f"{chain.file(3)}:4: skipped: the last line is torn" in listing.stderr
    assert f"{chain.file(3)}:4: skipped a torn" in rowfence.run("log", "--verify", status=0).stdout


def test_a_checkpoint_shows_a_lost_end_and_a_lost_chain(rowfence, chain):
    checkpoint = ("--checkpoint", rowfence.folder / "checkpoint")
    assert faults(rowfence, *checkpoint) == []
    chain.add(13, file=3, sql="SELECT 13")
    assert faults(rowfence, *checkpoint) == []

    edit(chain.file(3), lambda a, b, c, d, e: [a, b, c, d])
    assert faults(rowfence) == []
    assert faults(rowfence, *checkpoint) == [("removed", 13)]

    last = json.loads(chain.file(3).read_bytes().splitlines()[-1])
    chain.seq, chain.hash = last["seq"], last["hash"]
    chain.add(13, file=3, sql="SELECT 'written with the stolen key'")
    assert faults(rowfence, *checkpoint) == [("changed", 13)]

    shutil.rmtree(chain.folder.parent)
    assert faults(rowfence, *checkpoint) == [("removed", 1)]
