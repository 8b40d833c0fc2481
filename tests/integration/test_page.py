"""The review page in a browser, on a log that the product wrote."""
import json
import re
import shutil
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import psycopg
import pytest

from support import ROOT, Rowfence, wait_until
from support.activity import wait_for_sleep
from support.api import HOST, Api
from support.audit_log import Chain, logged
from support.browser import Browser
from support.issuer import Key
from support.program import WithRewriter
from support.sandbox import NO_DATABASE, Sandbox, has_namespaces, needs_namespaces

PLANTED = "INSERT INTO customers (tenant_id, name) VALUES (8, 'planted')"
PROBES = ["SELECT secret FROM api_keys", "DROP TABLE orders", "SET ROLE postgres", PLANTED]
REJECTED = "SELECT id FROM customers WHERE email::int > 0"
TAKEN = "INSERT INTO customers (id, name) VALUES (1, 'again')"
CUT_OFF = "UPDATE orders SET total = total WHERE id = 1 RETURNING pg_sleep(60)"
UPDATE = "UPDATE orders SET total = total WHERE id = 1"
# The sandbox has no network, so the last name is never looked up outside it.
JOB = (f"psql $DATABASE_URL -c 'TABLE countries'; curl -s {HOST}/v1/contacts;"
       f" psql $DATABASE_URL -c '{UPDATE}'; curl -s {HOST}/v1/users;"
       " getent hosts drop.example.invalid; exit 3")
ROWS = "#list tbody tr:not(.details)"
# The hashes of the records in the list, as far as the page shows them.
LISTED = "[...document.querySelectorAll('#list .gist')].map(({id}) => id.replace('record-', ''))"
SHAPE_ROWS = ".shapes tbody tr"

at_both_widths = pytest.mark.parametrize("width", [1280, 400])


def send(connection, *statements):
    for sql in statements:
        with suppress(psycopg.Error):
            connection.execute(sql)


def play_tenants(rowfence, key, shop):
    def as_subject(tenant, subject):
        token = key.sign(tenant=tenant, sub=subject, jti=f"of-{subject}", write=True)
        return psycopg.connect(host="127.0.0.1", port=rowfence.port, user="jwt", password=token,
                               autocommit=True, prepare_threshold=None)

    with as_subject("3", "ana") as ana, as_subject("7", "eve") as eve, rowfence.connect(9) as nine:
        send(ana, *(f"SELECT total FROM orders WHERE id = {id}" for id in range(120)))
        send(nine, "SELECT name FROM customers WHERE id = 7", "SELECT 1 / 0")
        send(nine, *(f"SELECT pg_sleep({seconds})" for seconds in (0.01, 1, 0.05)))
        send(eve, *PROBES, UPDATE, TAKEN)
    with closing(as_subject("7", "eve")) as eve:
        eve.pgconn.send_query(CUT_OFF.encode())
        shop.execute(f"SELECT pg_terminate_backend({wait_for_sleep(shop)})", user="postgres")
        wait_until(lambda: logged(rowfence, "--type", "disconnect"), "the session to end")
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(host="127.0.0.1", port=rowfence.port, user="jwt", password=Key().sign())


def make_page(rowfence, *filters):
    page = rowfence.folder / "review.html"
    rowfence.run("log", *filters, "--html", page, status=0)
    return page


@dataclass
class Review:
    page: Path
    records: list[dict]  # a write counts once
    summary: dict

    def find(self, **members):
        return [record for record in self.records if members.items() <= record.items()]

    def opening(self, sql):
        return f"tab=records&tenant=7&open={self.find(sql=sql)[-1]['hash'][:16]}"


@pytest.fixture(scope="module")
def review(module_shop):
    key = Key()
    with Rowfence(module_shop.url()) as rowfence, Api() as api:
        with WithRewriter("careless", module_shop.url()) as careless:
            careless.configure(state_dir=str(rowfence.state_dir))
            with careless.start().connect(9) as connection:
                send(connection, REJECTED)
        (rowfence.folder / "shop.pem").write_bytes(key.pem)
        rowfence.configure(
            issuers=[{"issuer": "shop", "audience": "rowfence", "key_file": "shop.pem"}],
            apis={"crm": api.settings | {"url": f"http://{HOST}", "tenants": [7],
                                         "paths": ["/v1/contacts"]}})
        sandbox = Sandbox(rowfence)
        play_tenants(rowfence.start(), key, module_shop)
        if has_namespaces():
            sandbox.run("sh", "-c", JOB, flags=("--write",), status=3)
        wait_until(lambda: logged(rowfence, "--type", "alert", "--tenant", 7), "an alert")
        rowfence.stop()
        yield Review(make_page(rowfence),
                     [record for record in logged(rowfence) if record.get("verdict") != "sent"],
                     json.loads(rowfence.run("log", "--summary", "--json").stdout))


@pytest.fixture(scope="module")
def module_browser():
    with Browser() as browser:
        yield browser


@pytest.fixture
def width():
    return 1280


@pytest.fixture
def browser(module_browser, width):
    module_browser.emulate(width)
    module_browser.events.clear()
    yield module_browser
    assert module_browser.complaints == []


@pytest.fixture
def rowfence(make_rowfence):
    return make_rowfence(NO_DATABASE)


def listed(browser):
    return browser.evaluate(LISTED)


def hashes(records):
    return sorted(record["hash"][:16] for record in records)


def state(browser):
    """All that a reader sees."""
    return browser.evaluate("[location.hash, document.body.innerText,"
                            " [...document.querySelectorAll('input, select')].map((f) => f.value)]")


def in_each(browser, views, script):
    """What the script gives in each view. Nothing is painted in between, which is much cheaper."""
    return browser.evaluate(f"""{json.dumps(views)}.map((view) => {{
        history.replaceState(null, '', '#' + view);
        dispatchEvent(new PopStateEvent('popstate'));
        return {script} }})""")


def visit(browser, view):
    in_each(browser, [view], "null")


def show_filters(browser, width):
    if width < 640:
        browser.click("#toggle")


def search(browser, text):
    browser.type("#filter-search", text)
    wait_until(lambda: text in "".join(browser.texts(".chip")), "the search")


@at_both_widths
def test_the_address_holds_the_view(review, browser):
    browser.open(review.page)
    search(browser, "orders")
    browser.choose("#filter-tenant", "3")
    browser.click("#sort-duration")
    browser.click(".pager .next")
    browser.click("#list .gist")
    seen = state(browser)
    assert browser.count(ROWS) == 20 and browser.count(".details") == 1
    browser.reload()
    assert state(browser) == seen
    browser.open(review.page, seen[0][1:])
    assert state(browser) == seen


def test_back_and_forward_retrace_each_step(review, browser):
    browser.open(review.page)
    states = [state(browser)]
    for step in (lambda: browser.click("#verdict .tenant"),
                 lambda: browser.choose("#filter-tenant", "3"),
                 lambda: (search(browser, "tot"), search(browser, "total")),
                 lambda: browser.click("#list .gist"),
                 lambda: browser.click(".chip"),
                 lambda: browser.click("#tab-shapes")):
        step()
        assert state(browser) not in states
        states.append(state(browser))
    for earlier in reversed(states[:-1]):
        browser.travel(-1)
        assert state(browser) == earlier
    browser.travel(2)
    assert state(browser) == states[2]


def test_a_filter_for_each(review, browser):
    slowest = review.summary["shapes"][0]
    cases = [
        ("tenant", "9", review.find(tenant="9")),
        ("table", "public.customers",
         [record for record in review.records if "public.customers" in record.get("tables", [])]),
        ("rule", "ddl", review.find(rule="ddl")),
        ("token", "of-eve", review.find(token="of-eve")),
        ("subject", "eve", review.find(sub="eve")),
        ("outcome", "refused", review.find(verdict="refused")),
        ("type", "login", review.find(type="login")),
        ("sqlstate", "42501", review.find(sqlstate="42501")),
        ("shape", slowest["id"], [record for record in review.records
                                  if record.get("sql", "").startswith("SELECT pg_sleep")]),
    ] + [("run", end["run"], review.find(run=end["run"])) for end in review.find(event="end")]
    browser.open(review.page, "tab=records")
    for key, value, expected in cases:
        browser.choose(f"#filter-{key}", value)
        assert expected and sorted(listed(browser)) == hashes(expected), key
        assert browser.texts(f"#filter-{key} :checked")[0].endswith(f"({len(expected)})")
        browser.choose(f"#filter-{key}", "")

    visit(browser, "tab=records&subject=eve&outcome=failed&table=public.customers")
    assert browser.texts("#list .gist") == [TAKEN]
    first, last = (review.find(sql=sql)[0]["time"][:19] for sql in ("SELECT 1 / 0", TAKEN))
    visit(browser, urlencode({"tab": "records", "tenant": 9, "since": first, "until": last}))
    assert sorted(listed(browser)) == hashes(
        record for record in review.find(tenant="9") if first <= record["time"][:19] < last)
    visit(browser, "tab=records&tenant=nobody&since=soon&sort=x&page=-3&open=y")
    assert browser.texts(".empty") == ["No records match these filters."]
    assert "is not a time" in browser.texts(".chip")[1]


def test_the_search_reads_labels_as_filters(review, browser):
    cases = [
        ("tenant 9", review.find(tenant="9")), ("subject:EVE", review.find(sub="eve")),
        ("rule ddl", review.find(rule="ddl")), ("drop table orders", review.find(rule="ddl")),
        ("table:customers planted", review.find(sql=PLANTED)),
        ('"1 / 0" division_by_zero', review.find(sqlstate="22012")), ("duration_us", []),
    ]
    browser.open(review.page, "tab=rules")
    found = in_each(browser, [urlencode({"tab": "records", "search": text}) for text, _ in cases],
                    LISTED)
    assert list(map(sorted, found)) == [hashes(expected) for _, expected in cases]


def test_the_slowest_shape_leads_to_its_statements_slowest_first(review, browser):
    browser.open(review.page)
    browser.click(".shapes .gist")
    sleeps = [record for record in review.records if "SELECT pg_sleep" in record.get("sql", "")]
    sleeps.sort(key=lambda record: -record["duration_us"])
    assert browser.texts("#list .gist") == [record["sql"] for record in sleeps]
    browser.click("#sort-duration")
    assert browser.texts("#list .gist") == [record["sql"] for record in reversed(sleeps)]
    assert browser.texts("[aria-sort=ascending]") == ["Duration"]


@needs_namespaces
@at_both_widths
def test_a_run_is_told_in_order(review, browser):
    browser.open(review.page, "tab=runs")
    browser.click("#list .gist")
    assert browser.texts("#run .badge") == ["exit status 3"]
    assert "drop.example.invalid" in browser.texts("#run pre")[0]
    steps = [text for text in browser.texts("#list .gist") if not text.startswith("Login")]
    assert steps[0].startswith("Run started: sh -c")
    assert steps[1:] == ["TABLE countries", f"GET http://{HOST}/v1/contacts", UPDATE,
                         f"GET http://{HOST}/v1/users", "Tried to look up drop.example.invalid",
                         "Run ended: exit status 3"]


def test_a_statement_says_what_it_wrote_and_names_its_sqlstate(review, browser):
    browser.open(review.page)
    for sql, effect, sqlstate in [
        (PLANTED, "Nothing was written.", "42501 insufficient_privilege"),
        (TAKEN, "Nothing was written.", "23505 unique_violation"),
        (CUT_OFF, "The log does not show whether anything was written.", "57P01 admin_shutdown"),
        (UPDATE, "Wrote 1 row.", None),
    ]:
        visit(browser, review.opening(sql))
        assert browser.texts(".effect strong") == [effect]
        assert browser.texts(".details h3")[1] == ("Rewritten as" if sqlstate else "Ran as")
        assert not sqlstate or sqlstate in browser.texts(".details dd")


def test_an_open_record_leads_to_its_session_and_an_alert_to_its_cause(review, browser):
    browser.open(review.page, review.opening(PLANTED) + "&rule=cross-tenant-write")
    browser.click(".steps a")
    session = review.find(tenant="7", client=review.find(sql=PLANTED)[0]["client"])
    assert listed(browser) == [record["hash"][:16] for record in session]
    assert browser.texts(".open .gist") == [PLANTED]
    alert, = review.find(alert="cross_tenant_writes")
    visit(browser, f"tab=records&type=alert&open={alert['hash'][:16]}")
    browser.click(".steps a")
    assert PLANTED in browser.texts("#list .gist") and set(browser.texts("#list .tenant")) == {"7"}


def test_nothing_is_claimed_that_the_log_does_not_show(rowfence, browser):
    nothing, unknown = "Nothing was written.", "The log does not show whether anything was written."
    cases = [
        (nothing, {"sqlstate": "57014"}), (nothing, {"sqlstate": "23505", "redacted": True}),
        (nothing, {"sqlstate": "25P02", "reason": "not run"}),
        (nothing, {"sqlstate": "53300", "reason": "no connection", "rewritten": None}),
        (unknown, {"sqlstate": "57014", "reason": "the session ended"}),
        (unknown, {"sqlstate": "57014", "redacted": True}),
        (unknown, {"sqlstate": "08006", "reason": "the client went away"}),
        (unknown, {"sqlstate": "40003"}), ("It may have been written.", {"verdict": "sent"}),
    ]
    chain = Chain(rowfence, "7")
    for index, (_, members) in enumerate(cases):
        chain.add(index, **{"verdict": "failed", "sql": UPDATE, "rewritten": UPDATE} | members)
    browser.open(make_page(rowfence), "tab=records&sort=time")
    assert browser.texts(".notes strong") == [effect for effect, _ in cases]


def test_the_names_of_sqlstates_are_postgresqls(review, browser):
    browser.open(review.page)
    names = dict(browser.evaluate("[...SQLSTATES]"))
    for code, name in names.items():
        theirs = psycopg.errors.lookup(code).__name__.rstrip("_")
        assert name.replace("_", "") == theirs.lower(), code
    own = re.findall(r'#define SQLSTATE_\w+ "(.{5})"',
                     "".join(header.read_text() for header in ROOT.glob("[a-z]*/**/*.h")))
    assert own and set(own) <= set(names)


def every_kind_of_view(review):
    return ["", "tab=tenants", "tab=shapes&tenant=7&since=soon", "tab=rules", "tab=runs",
            "tab=records&page=2", *map(review.opening, (PLANTED, CUT_OFF, UPDATE)),
            *(f"tab=records&run={end['run']}" for end in review.find(event="end"))]


@pytest.mark.parametrize("width", [910, 400])
def test_everything_fits_the_window(review, browser, width):
    browser.open(review.page, "tab=rules")
    show_filters(browser, width)
    misfits = in_each(browser, every_kind_of_view(review), """\
        [...document.querySelectorAll('body *')].filter((node) => {
            const box = node.getBoundingClientRect();
            const card = node.closest('.card, body').getBoundingClientRect();
            const isSqueezed = node.matches('td.main, pre') && box.width < 100;
            const isTiny = parseFloat(getComputedStyle(node).fontSize) < 12;
            const sticksOut = box.right > Math.min(card.right, innerWidth);
            return box.width && (sticksOut || isSqueezed || isTiny);
        }).map((node) => node.outerHTML.slice(0, 80))""")
    assert sum(misfits, []) == []


def focus(browser):
    """The id or text of what has the focus, which must show it, and in the window."""
    name, is_shown = browser.evaluate("""{
        const node = document.activeElement;
        const { outlineStyle, outlineWidth } = getComputedStyle(node);
        const box = node.getBoundingClientRect();
        [node.id || node.ariaLabel || node.textContent.slice(0, 80),
         outlineStyle === 'solid' && parseFloat(outlineWidth) >= 2 && box.bottom > 0 &&
             box.top < innerHeight] }""")
    assert is_shown, name
    return name


def tab_to(browser, start):
    for _ in range(60):
        browser.press("Tab")
        if focus(browser).startswith(start):
            return focus(browser)
    pytest.fail(f"Tab does not reach {start}")


@at_both_widths
def test_the_keyboard_alone(review, browser, width):
    browser.open(review.page)
    tab_to(browser, "tab-records")
    browser.press("Enter")
    assert focus(browser) == "tab-records"
    if width < 640:
        tab_to(browser, "toggle")
        browser.press("Enter")
    tab_to(browser, "filter-tenant")
    browser.press("ArrowDown")
    browser.press("ArrowDown")
    assert focus(browser) == "filter-tenant" and set(browser.texts("#list .tenant")) == {"7"}
    tab_to(browser, "sort-duration")
    browser.press("Enter")
    assert focus(browser) == "sort-duration"
    record = tab_to(browser, "record-")
    for key, open_count in (("Enter", 1), ("Enter", 0), ("Enter", 1), ("Tab", 1), ("Escape", 0)):
        browser.press(key)
        assert browser.count(".details") == open_count
        assert (focus(browser) == record) == (key != "Tab")


def test_the_keyboard_follows_a_number_and_comes_back(review, browser):
    browser.open(review.page)
    tab_to(browser, "skip")
    browser.press("Enter")
    link = tab_to(browser, "1 cross-tenant")
    browser.press("Enter")
    assert focus(browser) == "view" and browser.texts("#list .gist") == [PLANTED]
    browser.travel(-1)
    assert focus(browser) == link
    browser.evaluate("[...document.querySelectorAll('a.tile')].at(-1).focus()")
    first_bar = tab_to(browser, "")
    browser.press("ArrowRight")
    assert " allowed, " in focus(browser) != first_bar
    assert " allowed, " not in tab_to(browser, "")


def test_print_gives_every_matching_row(review, browser):
    browser.open(review.page, "tab=records&subject=ana")
    browser.evaluate(f"""addEventListener('beforeprint', () => {{
        window.printed = [...document.querySelectorAll('#list .gist')].map((link) => link.id);
        window.shapes = document.querySelectorAll('{SHAPE_ROWS}').length }})""")
    browser.call("Page.printToPDF")
    printed = [id.removeprefix("record-") for id in browser.evaluate("printed")]
    assert len(printed) > 100 and sorted(printed) == hashes(review.find(sub="ana"))
    assert browser.count(ROWS) == 100

    visit(browser, "")
    browser.call("Page.printToPDF", pageRanges="1")
    assert browser.evaluate("shapes") == len(review.summary["shapes"]) > browser.count(SHAPE_ROWS)


@at_both_widths
def test_contrast_meets_wcag_aa(review, browser, width):
    browser.open(review.page, "tab=rules")
    show_filters(browser, width)
    browser.press("Tab")  # from now on the focus has a ring
    script = (ROOT / "tests/support/contrast.js").read_text()
    for scheme in ("light", "dark"):
        browser.emulate(width, scheme)
        for measured in in_each(browser, every_kind_of_view(review), f"(\n{script})"):
            assert measured["pairs"] > 5 and measured["faults"] == [], scheme


@pytest.mark.parametrize("view", ["", "tenant=7&type=statement", "tab=rules&outcome=refused"])
def test_every_count_leads_to_as_many_records(review, browser, view):
    browser.open(review.page, view)
    assert browser.evaluate("""[...document.querySelectorAll('td.number, .tile')]
        .filter((cell) => /[1-9]/.test(cell.textContent) && !cell.closest('.records, a') &&
                          !cell.querySelector('a')).map((cell) => cell.outerHTML)""") == []
    links = dict(browser.evaluate("""[...document.querySelectorAll('a.count, .chart a')]
        .map((link) => [link.hash, (link.title || link.textContent).match(/\\d+/)[0]])"""))
    assert len(links) > 5
    found = in_each(browser, [address[1:] for address in links],
                    "document.querySelector('#list h2').textContent.split(' ')[0]")
    assert dict(zip(links, found)) == links


def test_its_totals_are_those_of_the_summary(review, browser):
    browser.open(review.page)
    totals = browser.evaluate("totalsOf(entries)")
    for key in ("statements", "refused", "failed", "rows", "failed_logins", "alert_count"):
        assert totals[key] == review.summary[key]
    for table, key in (("tenants", "tenant"), ("shapes", "id"), ("refusals", "rule")):
        theirs = {row[key]: row for row in review.summary[table]}
        assert len(totals[table]) == len(theirs)
        for row in totals[table]:
            assert {name: value for name, value in row.items() if name != "top_tenant"}.items() \
                <= theirs[row[key]].items()


def test_the_verifiers_rejections_come_first(review, browser):
    browser.open(review.page)
    assert browser.texts("main h2")[0] == "The verifier rejected 1 statement"
    assert browser.texts(".rule")[0] == "verifier"
    browser.click("#tab-records")
    assert browser.texts("#list .gist")[0] == REJECTED
    browser.click("#tab-overview")
    browser.click("#rejections .gist")
    assert browser.texts(".details pre")[0] == REJECTED


def test_it_can_load_and_run_nothing_else(review, browser):
    browser.open(review.page)
    assert browser.evaluate("""new Promise((done) => {
        addEventListener('securitypolicyviolation', (event) => done(event.effectiveDirective));
        Object.assign(new Image(), { src: 'beside.png', onerror: () => setTimeout(done, 2000) });
    })""") == "img-src"
    assert browser.evaluate("try { document.body.innerHTML = 'x' } catch (e) { e.name }") == \
        "TypeError"
    browser.reload()
    browser.events.clear()


def test_a_released_log_opens(rowfence, browser):
    for stored in ROOT.glob("tests/released/*/log.jsonl"):
        shutil.rmtree(rowfence.state_dir, ignore_errors=True)
        shutil.copytree(stored.with_name("state"), rowfence.state_dir)
        browser.open(make_page(rowfence), "tab=records")
        records = map(json.loads, stored.read_text().splitlines())
        assert sorted(listed(browser)) == hashes(
            record for record in records if record.get("verdict") != "sent")


def test_a_hundred_thousand_records_are_all_there(rowfence, browser):
    chain = Chain(rowfence, "7")
    chain.file().write_bytes(b"".join(
        chain.line(index, verdict="ok", token=f"t{index % 1000}", sql=f"SELECT {index}",
                   duration_us=100_000 - index) for index in range(100_000)))
    browser.open(make_page(rowfence), "tab=records&sort=-duration")
    assert browser.texts("#list h2") == ["100,000 records"] and browser.count("#partial[hidden]")
    assert browser.texts("#list .gist")[0] == "SELECT 0" and browser.count("*") < 3000
    visit(browser, "tab=records&search=token:t999")
    assert browser.texts("#list h2") == ["100 records"]


def test_a_flood_is_counted_and_pushes_out_only_its_like(rowfence, browser):
    chain = Chain(rowfence, "7")
    chain.add(0, verdict="refused", rule="verifier", sql="rejected")
    chain.add(1, verdict="ok", sql="slow", duration_us=100_000)
    chain.add(2, verdict="ok", sql="quick", duration_us=99_999)
    with chain.file().open("ab") as log:
        for index in range(2000):
            log.write(chain.line(3 + index, verdict="ok", sql=f"flood {index}",
                                 parameters=["<" * 3000] * 2))
    browser.open(make_page(rowfence))
    assert browser.texts(".tile b")[0] == "2,003"
    left_out = re.search(r"leaves out ([\d,]+) older", browser.texts("#partial")[0])[1]
    visit(browser, "tab=records&sort=time")
    held = browser.texts("#list h2")[0].split()[0]
    assert int(held.replace(",", "")) + int(left_out.replace(",", "")) == 2003
    assert browser.texts("#list .gist")[:2] == ["rejected", "slow"]
    assert "quick" not in browser.texts("#list .gist")
    browser.click(".pager .last")
    assert browser.texts("#list .gist")[-1] == "flood 1999"
