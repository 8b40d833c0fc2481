"""`rowfence log`, on logs that the tests write themselves."""
import json
import re
import resource
import subprocess

import pytest

from support import PROGRAM, wait_until
from support.audit_log import Chain, logged
from support.browser import Browser

HOSTILE = "</script><img src=x onerror=alert(1)>\x1b[2J\x9b\r\u202e\n2026 tenant 8"
SQL = "SELECT 'é' FROM orders o"
REWRITTEN = "SELECT 'é' FROM (public.orders o JOIN (SELECT) f ON o.tenant_id = 7)"
ADDED = [[17, 8], [33, 36]]


@pytest.fixture
def rowfence(make_rowfence):
    return make_rowfence("postgresql://127.0.0.1:1/unused")


@pytest.fixture
def history(rowfence):
    seven, other_thread, eight = (Chain(rowfence, "7"), Chain(rowfence, "7", "host.proxy.1"),
                                  Chain(rowfence, "8"))
    seven.add(0, verdict="ok", sql=SQL, rewritten=REWRITTEN, added=ADDED, rows=3,
              duration_us=1500, tables=["public.orders"], token="t1")
    eight.add(60, verdict="ok", sql="select 'x'  from ORDERS o", rows=1, duration_us=500,
              tables=["public.orders"], run="r1")
    other_thread.add(120, verdict="refused", sql="DROP TABLE t", rule="ddl", sqlstate="42501",
                     reason="DROP is not allowed")
    seven.add(180, file=2, verdict="sent", sql="DELETE FROM customers", tables=["public.customers"])
    seven.add(181, file=2, verdict="failed", sql="DELETE FROM customers", duration_us=9000,
              tables=["public.customers"])
    eight.add(240, type="blocked", run="r1", kind="connect", address="192.0.2.1:80")
    return rowfence


@pytest.mark.parametrize("filters, minutes", [
    ("", [30, 31, 32, 33, 33, 34]),
    ("--tenant 8", [31, 34]),
    ("--tenant 8 --tenant 8 --tenant nobody", [31, 34]),
    ("--verdict refused --verdict failed", [32, 33]),
    ("--table orders", [30, 31]),
    ("--table public.customers --verdict sent", [33]),
    ("--table order", []),
    ("--run r1", [31, 34]),
    ("--token t1", [30]),
    ("--rule ddl", [32]),
    ("--type blocked", [34]),
    ("--since 2026-01-31T09:31 --until 2026-01-31T06:33-03:00", [31, 32]),
    ("--since 36500d --until 1s --tenant 8", [31, 34]),
    ("--since 1h", []),
])
def test_filters_over_chains_merged_by_time(history, filters, minutes):
    assert [int(record["time"][14:16]) for record in logged(history, *filters.split())] == minutes


@pytest.mark.parametrize("arguments, cause", [
    ("--since yesterday", "2026-01-31"), ("--verdict denied", "failed or refused"),
    ("--since 1h --until 2h", "later than"), ("--summary --follow", "choose one"),
    ("--verify --since 1h", "only filter"), ("--html missing/page.html", "cannot write"),
])
def test_bad_usage_names_its_cause(history, arguments, cause):
    assert cause in history.run("log", *arguments.split(), status=2).stderr


@pytest.mark.parametrize("settings, cause", [
    ({"metrics": {"listen": "0.0.0.0:9543"}}, "loopback"),
    ({"alerts": {"block": ["failed_logins"]}}, "proves no tenant"),
    ({"alerts": {"block": ["refusals"], "refusals": 0}}, "turned off"),
    ({"alerts": {"webhook": "file:///x"}}, "https://"),
    ({"audit": {"keep": 0}}, "between 1s"),
])
def test_bad_settings_name_their_fix(rowfence, settings, cause):
    rowfence.configure(**settings)
    assert cause in rowfence.run("log", status=2).stderr


def test_json_is_the_stored_lines(history):
    stored = next(history.state_dir.glob("audit/tenants/8/*/*.jsonl")).read_text()
    assert history.run("log", "--json", "--tenant", 8).stdout == stored


def test_an_empty_log_is_no_error(rowfence):
    assert logged(rowfence) == []
    assert "No records" in rowfence.run("log", "--summary", status=0).stdout
    assert "0 records" in rowfence.run("log", "--verify", status=0).stdout


def test_the_added_text_is_highlighted(history):
    plain = history.run("log").stdout
    assert SQL in plain and "DROP is not allowed" in plain and "192.0.2.1:80" in plain
    assert "FROM {+(public.+}orders o{+ JOIN (SELECT) f ON o.tenant_id = 7)+}" in plain
    assert "FROM \x1b[1;32m(public.\x1b[0morders o" in history.run("log", "--color=always").stdout


def test_the_summary_groups_by_shape(history):
    summary = json.loads(history.run("log", "--summary", "--json").stdout)
    assert [(shape["shape"], shape["statements"], shape["total_us"], shape["slowest_us"])
            for shape in summary["shapes"]] == [("DELETE FROM customers", 1, 9000, 9000),
                                                ("SELECT ? FROM orders o", 2, 2000, 1500),
                                                ("DROP TABLE t", 1, 0, 0)]
    assert [(rule["rule"], rule["count"], rule["top_tenant"])
            for rule in summary["refusals"]] == [("ddl", 1, "7")]
    assert sum(period["ok"] for period in summary["activity"]) == 2
    assert re.search(r" 2 +0 +0 +4 +2.00 ms +1.00 ms +1.50 ms  SELECT \? FROM orders o",
                     history.run("log", "--summary").stdout)


def write_hostile_log(rowfence):
    chain = Chain(rowfence, HOSTILE[:50])
    chain.add(0, verdict="ok", sql=HOSTILE, rewritten=HOSTILE + "!", added=[[3, 9], [90, 5]],
              parameters=[HOSTILE], client=HOSTILE, duration_us=1)
    chain.add(1, verdict="refused", sql=HOSTILE * 500, rule=HOSTILE, reason=HOSTILE)
    chain.add(2, type="blocked", name=HOSTILE)
    chain.add(3, type="alert", message=HOSTILE)
    chain.add(4, verdict=[1], sql={}, rewritten="x", added=[None, "a"], tables=[7], rows="many")


@pytest.mark.parametrize("mode", [[], ["--summary"], ["--json"], ["--summary", "--json"]])
def test_text_stays_text_on_a_terminal(rowfence, mode):
    write_hostile_log(rowfence)
    output = rowfence.run("log", *mode, text=False, status=0).stdout.decode()
    assert "onerror" in output
    assert not re.search("[\x1b\x9b\r\u202e]|^2026 tenant 8", output, re.MULTILINE)


def test_the_page_in_a_browser(history, cleanup):
    page = history.folder / "review.html"
    write_hostile_log(history)
    history.run("log", "--html", page, status=0)
    assert page.stat().st_mode & 0o077 == 0
    browser = cleanup.enter_context(Browser())
    browser.open(page)
    for tab in ("tenants", "shapes", "rules", "overview", "records"):
        browser.click(f"#tab-{tab}")
        assert any("</script><img src=x" in text for text in browser.texts("main"))
        assert not re.search("[\x1b\x9b\r\u202e]", browser.evaluate("document.body.innerText"))
    assert len(browser.texts("tbody tr")) == 10
    for row in range(1, 11):
        browser.click(f"tbody tr:nth-child({row} of :not(.details)) .gist")
        assert len(browser.texts(".details")) == 1
        assert browser.texts("img") == [] and len(browser.texts("script")) == 1

    browser.open(page, "tab=records&search=ORDERS+t1")
    browser.click(".gist")
    assert browser.texts(".details pre") == [SQL, REWRITTEN]
    assert browser.texts("mark") == ["(public.", " JOIN (SELECT) f ON o.tenant_id = 7)"]
    assert browser.complaints == []

    history.run("log", "--tenant", "nobody", "--html", page, status=0)
    browser.open(page)
    assert browser.texts("#verdict h2") == ["No tenant stands out"] and browser.complaints == []


def test_follow_sees_new_tenants_new_files_and_slow_lines(rowfence):
    seven = Chain(rowfence, "7")
    seven.add(0, sql="first")
    output = rowfence.folder / "followed"
    with output.open("w") as file:
        rowfence.spawn("log", "--follow", "--json", stdout=file, stderr=file)

    def wait_for(*expected):
        wait_until(lambda: output.read_text().count("\n") >= len(expected), "--follow")
        assert [json.loads(line)["sql"] for line in output.open()] == list(expected)

    wait_for("first")
    line = seven.line(1, sql="slow")
    with seven.file().open("ab", buffering=0) as log:
        log.write(line[:40])
        Chain(rowfence, "8").add(2, sql="other")
        wait_for("first", "other")
        log.write(line[40:])
    seven.add(3, file=2, sql="rotated")
    wait_for("first", "other", "slow", "rotated")


def test_memory_does_not_grow_with_the_records(rowfence):
    if "san" in subprocess.check_output(["ldd", PROGRAM], text=True):
        pytest.skip("sanitizers need more memory than the limit")
    chain = Chain(rowfence, "7")
    lines = b"".join(chain.line(0, verdict="ok", sql=f"SELECT c{i} -- {'x' * 1000}")
                     for i in range(11000))
    chain.file().write_bytes(lines * 6)
    limit = 24 * 1024 * 1024
    for mode in (["--summary"], ["--html", "-"], ["--json"], []):
        rowfence.run("log", *mode, status=0, capture_output=False, stdout=subprocess.DEVNULL,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)))
