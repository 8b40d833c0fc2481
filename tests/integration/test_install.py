"""An installation: the one at ROWFENCE_PREFIX, or else a fresh one of the build under test."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

import support.program
from support import BUILD, Postgres, free_port
from support.api import HOST, Api
from support.gateway import write_secret
from support.transcript import is_printed, play

JOB = f"""
import psycopg, urllib.request
print(psycopg.connect().execute("SELECT count(*) FROM orders").fetchone()[0])
print(urllib.request.urlopen("https://{HOST}/v1/x", b"called").read().decode())
"""


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if given := os.environ.get("ROWFENCE_PREFIX"):
        return Path(given)
    folder = tmp_path_factory.mktemp("install")
    # What `cmake --install` runs, less overwriting the manifest of a real installation.
    output("cmake", f"-DCMAKE_INSTALL_PREFIX={folder}/first", "-P",
           BUILD / "packaging/cmake_install.cmake")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def installed(prefix, rowfence, monkeypatch):
    monkeypatch.setattr(support.program, "PROGRAM", prefix / "bin/rowfence")
    return rowfence


@pytest.fixture(scope="module")
def helps(prefix):
    """Each command's --help."""
    program = prefix / "bin/rowfence"
    commands = re.findall(r"^  (\w+)  ", output(program, "--help"), re.M)
    assert {"serve", "run", "token"} < set(commands)
    return {command: output(program, command, "--help") for command in commands}


def test_the_main_job(installed, private, cleanup, tmp_path):
    api = cleanup.enter_context(Api(tmp_path))
    write_secret(installed, 7, "the-key-of-seven")
    installed.configure(sandbox={"allow_weak_limits": True, "timeout": "100s"}, apis={"crm": {
        "url": f"https://{HOST}", "tenants": [7], "secret": {"file": "secrets/{tenant}/crm"},
        **api.settings}})
    orders = private.value("SELECT count(*) FROM orders")
    with installed.start().connect(7) as connection:
        assert connection.execute("SELECT count(*) FROM orders").fetchone() == (orders,)

    job = installed.run("run", "--tenant", 7, "--", "/usr/bin/python3", "-c", JOB, status=0)
    assert job.stdout.split() == [str(orders), "called"]
    assert api.received[0].headers["Authorization"] == "Bearer the-key-of-seven"
    log = installed.run("log", "--tenant", 7, "--json", status=0).stdout.splitlines()
    assert {"statement", "run", "api"} < {json.loads(line)["type"] for line in log}

    (tmp_path / "query.sql").write_text("SELECT count(*) FROM orders;")
    installed.run("prove", "--tenant", 7, tmp_path / "query.sql", status=0)


def test_the_tutorial_prints_what_it_shows(prefix, tmp_path):
    docs = prefix / "share/doc/rowfence/docs"
    shutil.copy(docs / "helpdesk.sql", tmp_path)
    page = (docs / "tutorial.md").read_text().replace("6543", str(free_port()))
    with Postgres() as server:  # of its own, since the tutorial makes a role
        played = play(page, tmp_path, os.environ | {
            "PATH": f"{prefix}/bin:{server.bin}:{os.defpath}", "PGHOST": "127.0.0.1",
            "PGPORT": str(server.port), "PGUSER": "postgres"})
    assert len(played) == page.count("\n$ ")
    assert [step for step in played if not is_printed(*step[1:])] == []


def test_the_manual_says_all_that_help_does(prefix, helps):
    manual = output("man", "--warnings", "-l", prefix / "share/man/man1/rowfence.1.gz",
                    env={"PATH": os.defpath, "LC_ALL": "C", "MANWIDTH": "200"})
    commands = manual.split("\nCOMMANDS\n")[1].split("\nEXIT STATUS\n")[0]
    _, *parts = re.split(r"^   (\w+)\n", commands, flags=re.M)
    common = r"^Usage:|^Options:|^  -c, .*|^  -h, .*"
    assert {name: text.split() for name, text in zip(parts[::2], parts[1::2])} == {
        name: re.sub(common, "", text, flags=re.M).split() for name, text in helps.items()}


def test_completion_offers_what_help_lists(prefix, helps):
    def offers(*words):
        script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
                  '_rowfence "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"')
        return output("bash", "-c", script, prefix / "share/bash-completion/completions/rowfence",
                      prefix / "bin/rowfence", *words).split()

    assert offers("") == offers("-c", "serve", "") == list(helps)
    assert offers("re") == ["revoke", "rewrite"]
    for command, text in helps.items():
        assert offers(command, "--") == re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M)
    assert "mkdir" in offers("run", "--tenant", "7", "--", "mkd")
    assert offers("run", "--", "ls", "--") == offers("token", "-c", "") == []


def test_the_example_works_with_and_without_its_comments(prefix, installed, shop):
    text = (prefix / "share/rowfence/rowfence.example.yaml").read_text()
    for variant in (text, re.sub(r"^#(?=\w|  )", "", text, flags=re.M)):
        settings = yaml.safe_load(variant) | {"upstream": shop.url(), "state_dir": "state"}
        installed.config.write_text(yaml.safe_dump(settings))
        rewritten = installed.run("rewrite", "--tenant", 7, "TABLE order_items", status=0).stdout
        assert "tenant_id" in rewritten
    assert "apis" in settings


@pytest.mark.skipif(not shutil.which("dpkg"), reason="the notices come from Debian's packages")
def test_the_notices_of_the_linked_parser_are_installed(prefix):
    text = (prefix / "share/doc/rowfence/copyright").read_text()
    assert text.startswith("Copyright 2026 The rowfence project")
    assert text.count("Upstream-Name: libpg_query") == 1
    assert "PostgreSQL Global Development Group" in text


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_unit_is_valid_and_hardened(prefix, tmp_path):
    text = (prefix / "lib/systemd/system/rowfence.service").read_text()
    unit = tmp_path / "rowfence.service"
    unit.write_text(text.replace("ExecStart=", f"ExecStart={prefix}/bin/"))
    assert output("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit) == ""
    output("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)
