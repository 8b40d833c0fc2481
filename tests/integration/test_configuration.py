"""The command line and the configuration file. `token` reads the file and needs no server."""
import json
import subprocess

import pytest

from support import PROGRAM

COMMANDS = "init check harden serve token run revoke rewrite prove log".split()
UPSTREAM = "upstream: postgresql://app@127.0.0.1:1/shop\n"
SAMPLE = f"""version: 1
listen: 127.0.0.1:7777
{UPSTREAM}tables:
  Café notes: &shared
    shared: true
  countries: *shared
functions:
"""


def run(*arguments, **options):
    return subprocess.run([PROGRAM, *arguments], text=True, check=False,
                          **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "rowfence.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("token", "--tenant", "7", "--json", cwd=tmp_path)
    return load


@pytest.mark.parametrize("content", [
    SAMPLE.encode(), SAMPLE.encode("utf-8-sig"), SAMPLE.encode("utf-16"),
    b"\xfe\xff" + SAMPLE.encode("utf-16-be"), SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
    SAMPLE.replace("\n", "\r").encode(), f"---\n{SAMPLE}...\n---\n".encode(),
    SAMPLE.replace("listen: ", "listen:\t").rstrip().encode(),
], ids=["plain", "bom", "utf-16", "utf-16-be", "crlf", "cr", "markers", "tab"])
def test_a_file_reads_the_same_however_it_was_saved(load, content):
    done = load(content)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["port"] == 7777


@pytest.mark.parametrize("rest, line, words", [
    ("tenant_colum: x", 2, "did you mean tenant_column?"),
    ("colour: red", 2, "the keys here are"),
    ("tables:\n  t: {thru: x}", 3, "tables.t"),
    ("explain: {cost: true}", 2, "did you mean costs?"),
    ("explain: {costs: maybe}", 2, "true or false"),
    ("tables:\n\tt: {deny: true}", 3, "indent with spaces"),
    ("tables:\n  t: {deny: true}\n  t: {shared: true}", 4, "already set on line 3"),
    ("tables:\n  t: {deny: true, shared: true}", 3, "only one of shared and deny"),
    ("tables:\n  t: shared", 3, "{shared: true}"),
    ("tables:\n  t: {deny: false}", 3, "take only true"),
    ("tables: [t]", 2, "key: value"),
    ("tables:\n  <<: {t: {shared: true}}", 3, "merge keys"),
    ("tables: &a {t: *a}", 2, "no earlier anchor"),
    ("---\ntables: {}", 3, "second document"),
    ("tenant_column:", 2, "has no value"),
    ("tenant_column: !env NAME", 2, "tags"),
    ('tenant_column: "a\\0b"', 2, "NUL"),
    ("tenant_column: caf\udce9 x", 2, "UTF-8"),
    ("tenant_column: \xa0org", 2, "no-break space"),
    ("schemas: []", 2, "at least one"),
    ("version: 2\nnovelty: 1", 2, "upgrade"),
    ("limits: {statement_timeout: 30}", 2, "with a unit"),
    ("schemas: " + "[" * 5000, 2, "nested too deeply"),
], ids=lambda value: ascii(value)[:30])
def test_a_fault_names_file_line_and_fix(load, rest, line, words):
    done = load((UPSTREAM + rest).encode(errors="surrogateescape"))
    assert done.returncode == 2
    assert f"rowfence.yaml:{line}: " in done.stderr and words in done.stderr


def test_aliases_cannot_multiply_without_bound(load):
    levels = "".join(f"k{n + 1}: &a{n + 1} [{f'*a{n}, ' * 20}x]\n" for n in range(20))
    assert "too many" in load(f"k0: &a0 x\n{levels}").stderr


def test_a_misspelt_key_is_blamed_before_the_key_that_it_leaves_missing(load):
    assert "did you mean upstream?" in load("upstrem: dbname=shop").stderr


def test_an_empty_or_missing_file_points_to_init(load, tmp_path):
    assert "rowfence init" in load("# nothing yet\n").stderr
    assert "rowfence init" in run("token", "--tenant", "7", "-c", tmp_path / "none").stderr
    assert "rowfence init" in run("run", "--tenant", "7", "-c", tmp_path / "none", "true").stderr


def test_relative_paths_start_at_the_file(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/a.yaml").write_text(UPSTREAM)
    assert run("-c", "etc/a.yaml", "token", "--tenant=7", cwd=tmp_path).returncode == 0
    assert (tmp_path / "etc/state").stat().st_mode & 0o777 == 0o700


def test_output_that_cannot_be_written_is_a_failure(load, tmp_path):
    load(UPSTREAM)
    with open("/dev/full", "w") as full:
        assert run("token", "--tenant", "7", cwd=tmp_path, stdout=full).returncode == 2


def test_every_command_has_help():
    overview = run("--help").stdout
    for command in COMMANDS:
        done = run(command, "--help")
        assert done.returncode == 0 and done.stdout.startswith(f"Usage: rowfence {command}")
        assert f"\n  {command} " in overview
    assert "libpg_query" in run("--version").stdout


@pytest.mark.parametrize("arguments, words", [
    (["tokn"], "rowfence token"),
    (["token", "--tennant", "7"], "did you mean --tenant?"),
    (["token", "--tenant"], "needs a value"),
    (["token", "--write=no"], "takes no value"),
    (["token", "--ttl", "1h", "--ttl", "2h"], "only once"),
    (["token", "7"], "unexpected argument"),
])
def test_bad_usage(arguments, words):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr
