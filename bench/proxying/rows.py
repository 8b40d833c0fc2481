"""Each function measures one kind of work, against its peers."""
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from statistics import geometric_mean, median

from support import Rowfence
from support.client import Client
from support.memory import peak_memory, resident_memory
from support.wire import Wire

from .figures import Effort, Figure, Result, interleave, table, verdict
from .rig import HERE, POLICY, TENANT, Rig, by_hand, plain

HAND = "PgBouncer, hand-written filter"
RLS = "PgBouncer, row-level security"
NAME_TENANT = f"SELECT set_config('app.tenant', '{TENANT}', true);"
POINT = f"SELECT name, email FROM customers WHERE id = :id [[AND tenant_id = {TENANT}]];\n"
CONCEALED = """\
  customers:
    hide: [credit]
    mask: {email: "'***@' || split_part(email, '@', 2)"}
"""
WRITE = f"""\
\\set amount random(1, 100)
BEGIN;
UPDATE customers SET credit = credit + :amount WHERE id = :id [[AND tenant_id = {TENANT}]];
SELECT credit FROM customers WHERE id = :id [[AND tenant_id = {TENANT}]];
UPDATE orders SET total = total + :amount WHERE id = :id [[AND tenant_id = {TENANT}]];
INSERT INTO events ([[tenant_id,]] customer_id, at, kind)
    VALUES ([[{TENANT},]] :id, now(), 'payment');
COMMIT;
"""
# The random alias gives each statement a shape that no cache has seen.
UNSEEN = f"""\
\\set n random(1, 2000000000)
SELECT c.name AS n:n,
       o.id,
       o.total,
       k.name AS country
FROM customers c
JOIN orders o ON o.customer_id = c.id
LEFT JOIN countries k ON k.code = c.country_code
WHERE c.id = :id [[AND c.tenant_id = {TENANT} AND o.tenant_id = {TENANT}]]
  AND o.status <> 'cancelled'
ORDER BY o.placed_at DESC LIMIT 5;
"""


def choose_customer(rig: Rig) -> str:
    return f"\\set id {TENANT} + 250 * random(0, {rig.customers_per_tenant - 1})\n"


def ratio_row(work: str, own: Figure, peer_name: str, peer: Figure, unit: str,
              target: float) -> list[str]:
    ratio = own.median / peer.median
    return [work, own.show(unit), peer_name, peer.show(unit), f"{ratio:.2f}×",
            verdict(f"at least {target}×", ratio >= target)]


def point_select(rig: Rig, effort: Effort) -> Result:
    result = Result()
    choose = choose_customer(rig)
    unlogged = rig.start_rowfence(audit={"enabled": False})
    for protocol in ("simple", "extended", "prepared"):
        mode = "session" if protocol == "prepared" else "transaction"
        run = partial(rig.pgbench, seconds=effort.seconds, protocol=protocol)
        measures = {
            "own": partial(run, rig.url, choose + plain(POINT)),
            HAND: partial(run, rig.pgbouncer("app", mode), choose + by_hand(POINT)),
            RLS: partial(run, rig.pgbouncer("tenant", mode),
                         f"{choose}BEGIN;\n{NAME_TENANT}\n{plain(POINT)}COMMIT;\n")}
        # Only here does the server save no work that would pay for the log.
        if protocol == "prepared":
            measures["unlogged"] = partial(run, unlogged.token(TENANT, write=True),
                                           choose + plain(POINT))
        tps = interleave(effort.repeats, measures)
        result.rows += [ratio_row(f"point select, {protocol}", tps["own"], peer, tps[peer], "tps",
                                  target) for peer, target in ((HAND, 1.0), (RLS, 2.5))]
    row = ratio_row("the same, with the log off", tps["unlogged"], HAND, tps[HAND], "tps", 1.0)
    result.rows.append([*row[:-1], ""])
    unlogged.stop()
    return result


def concealed_columns(rig: Rig, effort: Effort) -> Result:
    """The same table behind two proxies, of which one hides a column and masks another."""
    concealing = rig.start_rowfence(POLICY + CONCEALED)
    urls = {"own": concealing.token(TENANT, write=True), "plain": rig.url}
    script = choose_customer(rig) + "SELECT * FROM customers WHERE id = :id;\n"
    result = Result()
    for protocol in ("simple", "prepared"):
        tps = interleave(effort.repeats, {
            name: partial(rig.pgbench, url, script, effort.seconds, protocol)
            for name, url in urls.items()})
        cost = tps["plain"].median / tps["own"].median
        result.rows.append([
            f"point select with `hide` and `mask`, {protocol}", tps["own"].show("tps"),
            "rowfence without them", tps["plain"].show("tps"), f"{cost:.2f}× the time",
            verdict("within 1.1×", cost <= 1.1)])
    concealing.stop()
    return result


def read_write(rig: Rig, effort: Effort) -> Result:
    script = choose_customer(rig) + WRITE
    tps = interleave(effort.repeats, {
        "own": partial(rig.pgbench, rig.url, plain(script), effort.seconds),
        HAND: partial(rig.pgbench, rig.pgbouncer(), by_hand(script), effort.seconds)})
    return Result([ratio_row("read-write transactions", tps["own"], HAND, tps[HAND], "tps", 0.9)])


def milliseconds(wire: Wire, sql: str) -> float:
    start = time.perf_counter()
    replies = wire.ask(sql)
    elapsed = time.perf_counter() - start
    assert "E" not in replies.kinds, replies
    return elapsed * 1000


def analytic(rig: Rig, effort: Effort) -> Result:
    times: dict[str, dict[str, Figure]] = {}
    with Wire(rig.url) as own, Wire(rig.pgbouncer()) as hand, \
            Wire(rig.pgbouncer("tenant", "session")) as rls:
        rls.ask(NAME_TENANT.replace("true", "false"))
        for block in (HERE / "analytic.sql").read_text(encoding="utf-8").split("\n\n"):
            title, sql = block.removeprefix("-- ").split("\n", 1)
            sides = {"own": (own, plain(sql)), HAND: (hand, by_hand(sql)), RLS: (rls, plain(sql))}
            answers = [wire.ask(text).of("D") for wire, text in sides.values()]
            assert answers[0] == answers[1] == answers[2], f"{title}: the answers differ"
            slowest = max(milliseconds(*side) for side in sides.values())
            times[title] = interleave(effort.repeats * (1 if slowest > 200 else 3), {
                name: partial(milliseconds, *side) for name, side in sides.items()})

    def mean(name: str) -> float:
        return geometric_mean(figures[name].median for figures in times.values())

    ratios = [figures["own"].median / figures[HAND].median for figures in times.values()]
    worst = max(ratios)
    work, own_mean = f"{len(times)} analytic queries, geometric mean", f"{mean('own'):.1f} ms"
    over_hand, over_rls = mean("own") / mean(HAND), mean("own") / mean(RLS)
    return Result(
        [[work, own_mean, HAND, f"{mean(HAND):.1f} ms",
          f"{over_hand:.2f}×, median {median(ratios):.2f}×, worst {worst:.2f}×",
          verdict("1.05× and 1.5×", median(ratios) <= 1.05 and worst <= 1.5)],
         [work, own_mean, RLS, f"{mean(RLS):.1f} ms", f"{over_rls:.2f}×",
          verdict("within 1.0×", over_rls <= 1)]],
        table(["Analytic query", "rowfence", "Hand-written", "Row-level security"],
              [[title, *(f"{figure.median:.1f} ms" for figure in figures.values())]
               for title, figures in times.items()]))


def pid_of(rowfence: Rowfence) -> int:
    assert rowfence.server
    return rowfence.server.pid


def large_result(rig: Rig, effort: Effort) -> Result:
    megabytes = 1024
    sql = f"COPY (SELECT repeat('x', 1023) FROM generate_series(1, {megabytes} * 1024)) TO STDOUT"

    def rate(url: str) -> float:
        start = time.perf_counter()
        subprocess.run([rig.postgres.bin / "psql", "-X", "-c", sql, url], check=True,
                       stdout=subprocess.DEVNULL)
        return megabytes / (time.perf_counter() - start)

    fresh = rig.start_rowfence()
    url = fresh.token(TENANT)
    with Wire(url) as wire:
        wire.ask("SELECT 1")
    before = peak_memory(pid_of(fresh))
    rates = interleave(effort.repeats, {"own": partial(rate, url),
                                        "peer": partial(rate, rig.pgbouncer())})
    row = ratio_row("a 1 GB result", rates["own"], "PgBouncer", rates["peer"], "MB/s", 0.9)
    row[1] += f", in {(peak_memory(pid_of(fresh)) - before) / 2**20:.1f} MB more memory"
    fresh.stop()
    return Result([row])


def unseen_statement(rig: Rig, effort: Effort) -> Result:
    def latency(url: str, script: str) -> float:
        return 1000 / rig.pgbench(url, choose_customer(rig) + script, effort.seconds, clients=1)

    times = interleave(effort.repeats, {"own": partial(latency, rig.url, plain(UNSEEN)),
                                        HAND: partial(latency, rig.pgbouncer(), by_hand(UNSEEN))})
    added = times["own"].median - times[HAND].median
    return Result([["a 10-line join never seen before", times["own"].show("ms", 2), HAND,
                    times[HAND].show("ms", 2), f"{added:.2f} ms added",
                    verdict("under 1 ms", added < 1)]])


def small_copy(rig: Rig, effort: Effort) -> Result:
    data = f"{TENANT}\t{TENANT}\t2026-01-01\tcopied\n" * 10

    def latency(url: str) -> float:
        with Client(url) as client:
            count, start = 0, time.monotonic()
            while time.monotonic() - start < effort.seconds:
                client.must("COPY events (tenant_id, customer_id, at, kind) FROM STDIN", data)
                count += 1
            return 1000 * (time.monotonic() - start) / count

    times = interleave(effort.repeats, {"own": partial(latency, rig.url),
                                        "direct": partial(latency, rig.database.url()),
                                        "peer": partial(latency, rig.pgbouncer())})
    own, ratio = times["own"].show("ms", 2), times["own"].median / times["direct"].median
    return Result([["COPY of 10 rows", own, "a direct connection", times["direct"].show("ms", 2),
                    f"{ratio:.2f}×", verdict("at most 2×", ratio <= 2)],
                   ["the same", own, "PgBouncer", times["peer"].show("ms", 2),
                    f"{times['own'].median / times['peer'].median:.2f}×", ""]])


def long_insert(rig: Rig, effort: Effort) -> Result:
    """Each text has a row less than the last, so no cache has seen it."""
    counts = iter(range(50_000, 0, -1))

    def duration(url: str) -> float:
        rows = ", ".join(
            f"({TENANT}, {TENANT + 250 * (n % rig.customers_per_tenant)}, '2026-01-01', 'row {n}')"
            for n in range(next(counts)))
        with Wire(url) as wire:
            wire.ask("BEGIN")
            return milliseconds(
                wire, f"INSERT INTO events (tenant_id, customer_id, at, kind) VALUES {rows}")

    times = interleave(effort.repeats, {"own": partial(duration, rig.url),
                                        "direct": partial(duration, rig.database.url())})
    ratio = times["own"].median / times["direct"].median
    return Result([["INSERT of 50,000 rows", times["own"].show("ms"), "a direct connection",
                    times["direct"].show("ms"), f"{ratio:.2f}×",
                    verdict("at most 2×", ratio <= 2)]])


def idle_clients(rig: Rig, effort: Effort) -> Result:
    tenants, clients = 1000, 10000
    crowded = rig.start_rowfence()
    urls = [crowded.token(tenant) for tenant in range(tenants)]
    script = choose_customer(rig) + plain(POINT)
    rig.pgbench(urls[TENANT], script, 1)
    before = resident_memory(pid_of(crowded))
    with ExitStack() as stack:
        for number in range(clients):
            wire = stack.enter_context(Wire(urls[number % tenants]))
            milliseconds(wire, "SELECT count(*) FROM tenants")
        each = (resident_memory(pid_of(crowded)) - before) / clients / 1024
        tps = interleave(effort.repeats, {
            "crowded": partial(rig.pgbench, urls[TENANT], script, effort.seconds),
            "alone": partial(rig.pgbench, rig.url, script, effort.seconds)})
    crowded.stop()
    work = f"{clients:,} idle clients over {tenants:,} tenants"
    return Result([[work, f"{each:.1f} KB each", "", "", "", verdict("under 10 KB", each < 10)],
                   ratio_row("point select beside them", tps["crowded"], "rowfence without them",
                             tps["alone"], "tps", 0.9)])
