"""Metrics, the health check and alerts."""
import json
import shutil
import subprocess
import time

import psycopg
import pytest

from support import SHOP, Postgres, wait_until
from support.audit_log import logged
from support.browser import Browser
from support.monitor import Metrics, Webhook

PROBES = [
    "SELECT * FROM api_keys", "SELECT * FROM internal.payroll", "SELECT * FROM all_emails()",
    "SELECT query_to_xml('SELECT * FROM customers', true, true, '')", "SET ROLE postgres",
    "SELECT pg_read_file('postgresql.conf')", "DROP TABLE orders", "SELECT * FROM pg_authid",
    "INSERT INTO customers (tenant_id, name) VALUES (8, 'planted')",
    "UPDATE orders SET tenant_id = 8",
]
# The sandbox has no network, so this never leaves it.
REACH_OUT = "getent hosts drop.example.invalid; exit 0"


@pytest.fixture
def webhook(cleanup):
    return cleanup.enter_context(Webhook())


@pytest.fixture
def metrics():
    return Metrics()


def refuse(connection, sql="DROP TABLE orders"):
    with pytest.raises(psycopg.Error):
        connection.execute(sql)


def alerts(rowfence):
    return [(alert.get("tenant"), alert["alert"]) for alert in logged(rowfence, "--type", "alert")]


def play_a_prober_among_others(rowfence):
    """Tenant 7 probes. The others are busier, and each makes the odd mistake."""
    with rowfence.connect(7, write=True) as prober:
        for tenant in (8, 9, 10):
            with rowfence.connect(tenant) as connection:
                for index in range(40):
                    connection.execute("SELECT count(*) FROM orders WHERE id > %s", [index])
                refuse(connection, "SELECT * FROM ordres")
                refuse(connection, "SELECT 1 / 0")
            for sql in PROBES:
                refuse(prober, sql)
    rowfence.run("run", "--tenant", 7, "--", "sh", "-c", REACH_OUT, status=0)
    rowfence.run("run", "--tenant", 8, "--", "true", status=0)


def test_alerts_summary_and_page_single_out_a_prober(rowfence, webhook, metrics, cleanup):
    rowfence.configure(alerts={"webhook": webhook.url}, metrics=metrics.settings)
    play_a_prober_among_others(rowfence.start())
    metrics.wait_for("sandbox_runs_total", 2)
    wait_until(lambda: len(webhook.alerts) >= 3, "three alerts")
    assert rowfence.stop() == 0

    expected = [("7", "blocked_network"), ("7", "cross_tenant_writes"), ("7", "refusals")]
    assert sorted(alerts(rowfence)) == expected
    assert sorted((alert["tenant"], alert["alert"]) for alert in webhook.alerts) == expected

    summary = json.loads(rowfence.run("log", "--summary", "--json").stdout)
    assert {tenant["tenant"]: tenant["stands_out"] for tenant in summary["tenants"]} == {
        "7": True, "8": False, "9": False, "10": False}
    standing_out = rowfence.run("log", "--summary").stdout.split("\n\n")[1].splitlines()
    assert len(standing_out) == 2
    assert standing_out[1].startswith("  tenant 7: 3 alerts, 30 refusals, 6 cross-tenant write")

    page = rowfence.folder / "review.html"
    rowfence.run("log", "--html", page, status=0)
    browser = cleanup.enter_context(Browser())
    browser.open(page)
    assert browser.texts("#verdict .tenant") == browser.texts(".tenants .urgent .tenant") == ["7"]
    assert browser.texts(".alerts .tenant") == ["7"] * 3
    assert browser.complaints == []


def test_an_alert_can_block_its_tenant_and_again_after_unblocking(rowfence):
    rowfence.configure(alerts={"block": ["cross_tenant_writes"]})
    with rowfence.start().connect(8) as bystander:
        for times in (1, 2):
            with rowfence.connect(7, write=True) as connection:
                refuse(connection, "UPDATE orders SET tenant_id = 8")
                with pytest.raises(psycopg.OperationalError):
                    wait_until(lambda: not connection.execute("SELECT 1"), "the session to end")
            assert "blocked" in rowfence.run("token", "--tenant", 7, status=1).stderr
            wait_until(lambda: len(alerts(rowfence)) == times, "the alert")
            rowfence.run("revoke", "--tenant", 7, "--unblock", status=0)
            url = rowfence.token(7)
            wait_until(lambda: can_log_in(url), "the block to lift")
        bystander.execute("SELECT 1")
    assert [alert["blocked"] for alert in logged(rowfence, "--type", "alert")] == [True, True]


def test_the_probes_of_prove_raise_no_alert(rowfence, postgres):
    rowfence.configure(alerts={"block": ["cross_tenant_writes", "refusals"]})
    rowfence.start()
    scratch = f"postgresql://postgres@127.0.0.1:{postgres.port}/postgres"
    rowfence.run("prove", "--tenant", 7, "--scratch", scratch, "-", status=0,
                 input=";".join([*PROBES, "SELECT count(*) FROM orders"]))
    with rowfence.connect(9, write=True) as connection:
        refuse(connection, "UPDATE orders SET tenant_id = 7")
    assert wait_until(lambda: alerts(rowfence), "an alert") == [("9", "cross_tenant_writes")]
    summary = json.loads(rowfence.run("log", "--summary", "--json", status=0).stdout)
    assert [tenant["tenant"] for tenant in summary["tenants"] if tenant["stands_out"]] == ["9"]


def can_log_in(url, **options):
    try:
        psycopg.connect(url, **options).close()
        return True
    except psycopg.OperationalError:
        return False


def test_failed_logins_alert_but_get_no_tenant_blocked(rowfence):
    rowfence.configure(alerts={"failed_logins": 3, "refusals": 1, "block": ["refusals"]})
    url = rowfence.start().token(7)
    for _ in range(6):
        assert not can_log_in(url, password="guess")
    assert wait_until(lambda: alerts(rowfence), "an alert") == [(None, "failed_logins")]
    assert logged(rowfence, "--tenant", 7) == []
    assert can_log_in(url)


def test_a_tenant_that_reads_far_more_than_usual(rowfence):
    rowfence.configure(alerts={"window": "1s", "unusual_reads": 1000})
    with rowfence.start().connect(7) as usually_quiet, rowfence.connect(8) as always_busy:
        many = "SELECT generate_series(1, 5000)"
        for _ in range(5):
            usually_quiet.execute("SELECT 1")
            always_busy.execute(many)
            time.sleep(1.1)  # a norm is learned from whole windows; longer does no harm
        always_busy.execute(many)
        usually_quiet.execute(many)
    assert wait_until(lambda: alerts(rowfence), "an alert") == [("7", "unusual_reads")]


def test_a_stalled_webhook_holds_up_nothing(rowfence, webhook, metrics):
    webhook.may_answer.clear()
    rowfence.configure(alerts={"webhook": webhook.url, "refusals": 1}, metrics=metrics.settings)
    with rowfence.start().connect(7) as first, rowfence.connect(8) as second:
        refuse(first)
        wait_until(lambda: webhook.alerts, "the first alert")
        refuse(second)
        second.execute("SELECT 1")
    metrics.wait_for('alerts_total{alert="refusals"}', 2)
    assert alerts(rowfence) == [("7", "refusals"), ("8", "refusals")]
    assert rowfence.stop() == 0
    assert "hook-secret" not in rowfence.log


def test_the_webhook_is_retried_and_its_failures_counted(rowfence, metrics, cleanup):
    webhook = cleanup.enter_context(Webhook(404, 503))
    rowfence.configure(alerts={"webhook": webhook.url, "refusals": 1}, metrics=metrics.settings)
    with rowfence.start().connect(7) as first, rowfence.connect("<!all>") as second:
        refuse(first)
        metrics.wait_for("webhook_failures_total", 1)
        refuse(second)
    alert, = wait_until(lambda: webhook.alerts, "the second try")
    assert alert["tenant"] == "<!all>" and "tenant %3C%21all%3E: 1 refusal" in alert["text"]


def test_metrics_count_what_happened(rowfence, metrics):
    rowfence.configure(metrics=metrics.settings)
    with rowfence.start().connect(7) as connection:
        connection.execute("SELECT generate_series(1, 5)")
        refuse(connection)
        refuse(connection, "SELECT 1 / 0")
        rule = logged(rowfence, "--verdict", "refused")[0]["rule"]
        metrics.wait_for("statement_duration_seconds_count", 2)
        metrics.wait_for("clients", 1)
        assert metrics.values().items() >= {
            'statements_total{verdict="ok"}': 1, 'statements_total{verdict="failed"}': 1,
            'statements_total{verdict="refused"}': 1, f'refusals_total{{rule="{rule}"}}': 1,
            'logins_total{verdict="ok"}': 1, "rows_total": 5, "healthy": 1}.items()
    assert metrics.get("/healthz") == (200, "ok\n") and metrics.get("/healthz", "HEAD") == (200, "")
    assert metrics.get("/")[0] == 404


def test_promtool_accepts_the_metrics(rowfence, metrics):
    promtool = shutil.which("promtool") or pytest.skip("promtool is not installed")
    rowfence.configure(metrics=metrics.settings)
    with rowfence.start().connect(7) as connection:
        refuse(connection)
    metrics.wait_for('statements_total{verdict="refused"}', 1)
    subprocess.run([promtool, "check", "metrics"], input=metrics.get("/metrics")[1], text=True,
                   check=True)


def test_health_follows_the_database(make_rowfence, metrics):
    with Postgres() as server:
        rowfence = make_rowfence(SHOP.shared(server).url(), metrics=metrics.settings)
        url = rowfence.start().token(7)
        assert metrics.get("/healthz")[0] == 200
        server.stop()
        wait_until(lambda: metrics.get("/healthz")[0] == 503, "the outage to show")
        server.start()
        wait_until(lambda: metrics.get("/healthz")[0] == 200, "the recovery to show")
        assert can_log_in(url)
