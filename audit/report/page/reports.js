// The tabs: an overview, and the records one by one or added up by tenant, shape, rule or run.
/* exported TABS */

/**
 * @typedef {Run & {own: Entry[], tally: Tally}} RunTotals
 * @typedef {{matching: Entry[], totals: Summary}} Shown
 */

const PREVIEW_ROWS = 6;
const MOST_NAMED_TENANTS = 10;
const STATEMENTS = { type: "statement" };
const REFUSALS = { type: "request", outcome: "refused" };
const CROSS_TENANT_WRITES = { rule: "cross-tenant-write", by: "tenant" };

/**
 * A column of numbers, each of which leads to its records.
 * @template Row
 * @param {string} heading
 * @param {(row: Row) => number} value
 * @param {(row: Row) => View} filters
 * @param {(value: number) => string} [show] for what is not a count of records
 * @returns {Column<Row>}
 */
const numbers = (heading, value, filters, show) => ({
  heading, className: "number", sort: heading.toLowerCase().replace(/\W+/g, "_"), value,
  cell: (row) => show && value(row) ? recordsLink(filters(row), show(value(row)))
    : countLink(value(row), filters(row)),
});

/** @template {Tally} Row @param {(row: Row) => View} own @returns {Column<Row>[]} */
const tallyColumns = (own) => [
  numbers("Statements", (row) => row.statements, (row) => ({ ...own(row), ...STATEMENTS })),
  numbers("Refused", (row) => row.refused, (row) => ({ ...own(row), ...STATEMENTS, outcome: "refused" })),
  numbers("Failed", (row) => row.failed, (row) => ({ ...own(row), ...STATEMENTS, outcome: "failed" })),
  numbers("Rows", (row) => row.rows, (row) => ({ ...own(row), ...STATEMENTS, sort: "-rows" }), number),
  numbers("Total time", (row) => row.total_us,
    (row) => ({ ...own(row), ...STATEMENTS, sort: "-duration" }), duration),
];

/** @type {Table<TenantTotals>} */
const TENANTS = {
  name: "tenants", noun: "tenant", usualSort: () => "-statements", isUrgent: (row) => row.stands_out,
  columns: [
    { heading: "Tenant", className: "main", sort: "tenant", value: (row) => row.tenant,
      cell: (row) => [tenantLink(row.tenant), row.stands_out && [" ", badge("refused", "stands out")]] },
    ...tallyColumns((/** @type {TenantTotals} */ { tenant }) => ({ tenant })),
    numbers("Runs", (row) => row.runs, ({ tenant }) => ({ tenant, type: "start" })),
    numbers("API calls", (row) => row.api_calls, ({ tenant }) => ({ tenant, type: "api" })),
    numbers("Cross-tenant writes", (row) => row.cross_tenant_writes,
      ({ tenant }) => ({ tenant, ...CROSS_TENANT_WRITES })),
    numbers("Blocked", (row) => row.blocked_targets, ({ tenant }) => ({ tenant, type: "blocked" })),
    numbers("Alerts", (row) => row.alerts, ({ tenant }) => ({ tenant, type: "alert" })),
  ],
};

/** @param {ShapeTotals} row */
const slowestFirst = ({ id }) => ({ shape: id, sort: "-duration" });

/** @type {Table<ShapeTotals>} */
const SHAPES = {
  name: "shapes", noun: "shape", usualSort: () => "-slowest",
  columns: [
    { heading: "Shape", className: "main", sort: "shape", value: (row) => row.shape,
      cell: (row) => recordsLink(slowestFirst(row), element("code", "", row.shape || "(no text)"), "gist") },
    numbers("Slowest", (row) => row.slowest_us, slowestFirst, duration),
    numbers("Mean", (row) => row.total_us / Math.max(1, row.statements - row.refused), slowestFirst, duration),
    ...tallyColumns((/** @type {ShapeTotals} */ { id }) => ({ shape: id })),
  ],
};

/** @type {Table<RuleTotals>} */
const RULES = {
  name: "rules", noun: "refusal", usualSort: () => "-refusals", isUrgent: (row) => row.rule === "verifier",
  columns: [
    { heading: "Rule and latest reason", className: "main", sort: "rule", value: (row) => row.rule,
      cell: ({ rule, reason }) => [recordsLink({ rule, ...REFUSALS }, named(rule), "rule"),
        element("p", "notes", named(clipped(reason, LONGEST_GIST)))] },
    numbers("Refusals", (row) => row.count, ({ rule }) => ({ rule, ...REFUSALS })),
    { heading: "Most by tenant", className: "name", sort: "tenant", value: (row) => row.top_tenant,
      cell: ({ rule, top_tenant: tenant, top_count }) =>
        tenant && [tenantLink(tenant), " (", countLink(top_count, { rule, tenant, ...REFUSALS }), ")"] },
  ],
};

/** @param {Run} run */
const runOutcome = ({ first, end }) => end ? badge(end.outcome, endingOf(end))
  : badge("", isProof(first) ? "rowfence prove" : "no end on record");

/** @param {RunTotals} run @param {string} type */
const countOf = ({ own }, type) => own.filter((entry) => entry.type === type).length;

/** @type {Table<RunTotals>} */
const RUNS = {
  name: "runs", noun: "sandbox run", usualSort: () => "-time",
  columns: [
    { heading: "Started", className: "time", sort: "time", value: ({ first }) => first.index,
      cell: ({ first }) => moment(first.ms) },
    { heading: "Tenant", className: "name", sort: "tenant", value: ({ tenant }) => tenant,
      cell: ({ tenant }) => tenantLink(tenant) },
    { heading: "Outcome", className: "outcome", sort: "outcome",
      value: ({ end }) => end ? endingOf(end) : "", cell: runOutcome },
    { heading: "Command", className: "main", cell: ({ id, start }) => freshLink({ run: id },
      element("code", "", clipped(asText(start?.record.command), LONGEST_GIST) || id), "gist") },
    numbers("Statements", (row) => row.tally.statements, ({ id }) => ({ run: id, ...STATEMENTS })),
    numbers("API calls", (row) => countOf(row, "api"), ({ id }) => ({ run: id, type: "api" })),
    numbers("Blocked", (row) => countOf(row, "blocked"), ({ id }) => ({ run: id, type: "blocked" })),
    numbers("Duration", ({ end }) => Math.max(0, end?.us ?? 0), ({ id }) => ({ run: id }), duration),
  ],
};

/** @param {Entry[]} matching @returns {RunTotals[]} */
const runsOf = (matching) => groups(matching, ({ run }) => run)
  .map(([id, own]) => ({ .../** @type {Run} */ (runs.get(id)), own, tally: tallyOf(own) }));

/** @param {string} id @param {Content} heading @param {Content[]} content */
function card(id, heading, ...content) {
  const made = element("section", "card", element("h2", "", heading), ...content);
  made.id = id;
  return made;
}

/** @template Row @param {string} heading @param {Table<Row>} table @param {Row[]} rows @param {View} all */
const preview = (heading, table, rows, all) => card(`top-${heading.split(" ")[0].toLowerCase()}`, heading,
  plainTable(table, rows, PREVIEW_ROWS),
  rows.length > PREVIEW_ROWS && element("p", "more", linkTo(all, `Show all ${number(rows.length)}`)));

/** @param {Entry[]} matching */
function rejectionsCard(matching) {
  const rejected = matching.filter(isRejection);
  if (!rejected.length) return null;
  const made = card("rejections",
    ["The verifier rejected ", countLink(rejected.length, { rule: "verifier" }, "statement")],
    element("p", "", "A rejected statement does not run. Either the rewriter made something unsafe, or " +
      "the verifier does not know a safe form. Please report it to rowfence's maintainers."),
    plainTable({ ...RECORDS, isUrgent: undefined }, rejected, PREVIEW_ROWS));
  made.classList.add("alarm");
  return made;
}

/** @param {TenantTotals} row */
function findingsOf({ tenant, ...row }) {
  /** @type {[number, string, View][]} */
  const findings = [
    [row.alerts, "alert", { type: "alert" }],
    [row.refused + row.api_refused, "refusal", REFUSALS],
    [row.cross_tenant_writes, "cross-tenant write attempt", CROSS_TENANT_WRITES],
    [row.blocked_targets, "blocked network target", { type: "blocked" }],
  ];
  return element("p", "", "Tenant ", tenantLink(tenant), findings.filter(([count]) => count).map(
    ([count, noun, filters], index) => [index ? ", " : ": ", countLink(count, { tenant, ...filters }, noun)]));
}

/** @param {Summary} totals */
function verdictCard({ tenants }) {
  const standing = tenants.filter((row) => row.stands_out).sort((left, right) => right.alerts - left.alerts);
  if (!standing.length) {
    return card("verdict", `No tenant stands out${isFiltered() ? " in these records" : ""}`, element(
      "p", "faint", "None has an alert, tried to write another tenant's rows or tried to leave its sandbox."));
  }
  const made = card("verdict",
    [linkTo({ tab: "tenants" }, counted(standing.length, "tenant")),
      standing.length > 1 ? " stand out" : " stands out"],
    standing.slice(0, MOST_NAMED_TENANTS).map(findingsOf));
  made.classList.add("alarm");
  return made;
}

/** @param {Summary} totals */
function tiles(totals) {
  /** @param {"runs" | "api_calls" | "blocked_targets"} key */
  const sum = (key) => totals.tenants.reduce((total, tenant) => total + tenant[key], 0);
  /** @type {[string, number, View, string?][]} */
  const all = [
    ["Statements", totals.statements, STATEMENTS],
    ["Refused", totals.refused, { ...STATEMENTS, outcome: "refused" }, "bad"],
    ["Failed", totals.failed, { ...STATEMENTS, outcome: "failed" }],
    ["Sandbox runs", sum("runs"), { type: "start" }],
    ["API calls", sum("api_calls"), { type: "api" }],
    ["Blocked targets", sum("blocked_targets"), { type: "blocked" }, "bad"],
    ["Failed logins", totals.failed_logins, { type: "login", outcome: "refused" }, "bad"],
    ["Alerts", totals.alert_count, { type: "alert" }, "bad"],
  ];
  return element("div", "tiles", all.map(([label, count, filters, tone = ""]) => {
    const content = [element("span", "", label), element("b", count ? tone : "zero", number(count))];
    return count ? recordsLink(filters, content, "tile count") : element("div", "tile", content);
  }));
}

/** @param {Period} period @param {number} lengthMs @param {number} peak */
function bar(period, lengthMs, peak) {
  const start = Date.parse(period.time);
  const total = period.ok + period.failed + period.refused;
  if (!total) return element("span");
  const parts = /** @type {const} */ (["refused", "failed", "ok"]).filter((kind) => period[kind]).map((kind) => {
    const part = element("i", kind);
    part.style.height = `${100 * period[kind] / peak}%`;
    return part;
  });
  const since = Math.max(start, readMoment(view.since) || start);
  const until = Math.min(start + lengthMs, readMoment(view.until) || Infinity);
  const link = recordsLink({ type: "request", since: moment(since), until: moment(until) }, parts);
  link.title = link.ariaLabel = `${number(total)} from ${moment(start)}: ${number(period.ok)} allowed, ` +
    `${number(period.failed)} failed, ${number(period.refused)} refused or blocked`;
  link.tabIndex = -1;
  return link;
}

/** The chart is one stop for Tab, and the arrow keys move within it. @param {HTMLElement} chart */
function roveWithArrows(chart) {
  const bars = [...chart.querySelectorAll("a")];
  if (bars.length) bars[0].tabIndex = 0;
  chart.addEventListener("focusin", ({ target }) => {
    for (const one of bars) one.tabIndex = one === target ? 0 : -1;
  });
  chart.addEventListener("keydown", (event) => {
    const at = bars.findIndex((one) => one === event.target);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: bars.length - 1 }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    bars[to]?.focus();
  });
}

/** @param {Summary} totals */
function activityCard({ activity, period_s }) {
  if (!activity.length) return null;
  const peak = Math.max(1, ...activity.map(({ ok, failed, refused }) => ok + failed + refused));
  /** @type {[number, string][]} */
  const units = [[DAY_S, "day"], [3600, "hour"], [60, "minute"]];
  const [size, unit] = units.find(([seconds]) => period_s % seconds === 0) ?? [1, "second"];
  const chart = element("div", "chart", activity.map((period) => bar(period, period_s * 1000, peak)));
  chart.role = "group";
  chart.ariaLabel = "Statements and calls over time. The arrow keys move between the bars.";
  roveWithArrows(chart);
  const start = Date.parse(activity[0].time);
  return card("activity", "Activity",
    element("p", "legend", element("span", "ok", "allowed"), element("span", "failed", "failed"),
      element("span", "refused", "refused or blocked"),
      `Each bar is ${counted(period_s / size, unit)}; the tallest is ${number(peak)}.`),
    chart, element("p", "axis",
      [0, activity.length].map((index) => element("span", "", moment(start + index * period_s * 1000)))));
}

/** @param {Shown} shown */
function overview({ matching, totals }) {
  const alerts = { ...RECORDS, name: "alerts", noun: "alert",
    columns: RECORDS.columns.filter(({ className }) => className !== "number" && className !== "outcome") };
  return [
    rejectionsCard(matching), verdictCard(totals), tiles(totals), activityCard(totals),
    element("div", "pair",
      preview("Alerts", alerts, matching.filter(({ type }) => type === "alert"), { tab: "records", type: "alert" }),
      preview("Refusals by rule", RULES, totals.refusals, { tab: "rules" })),
    preview("Tenants", TENANTS, totals.tenants, { tab: "tenants" }),
    preview("Slowest query shapes", SHAPES, totals.shapes, { tab: "shapes" }),
    runs.size > 0 && preview("Sandbox runs", RUNS, runsOf(matching), { tab: "runs" }),
  ];
}

/** @param {Run | undefined} run */
function runCard(run) {
  if (!run) return null;
  const { first, start, end } = run;
  const attempts = asCount(end?.record.blocked_attempts);
  return card("run", ["Run ", named(run.id), " ", runOutcome(run)],
    block("Command", asText(start?.record.command)),
    facts([
      ["Tenant", tenantLink(run.tenant)],
      ["Subject", first.subject && freshLink({ subject: first.subject }, named(first.subject))],
      ["Started", start ? moment(start.ms) : "not on record"],
      ["Ended", end && moment(end.ms)],
      ["Why", end?.reason],
      ["Database access", start && (start.record.write ? "read and write" : "read only")],
      ["Duration", end && end.us >= 0 && duration(end.us)],
      ["Processor time", end && duration(Math.max(0, asCount(end.record.cpu_us)))],
      ["Peak memory", end && bytes(Math.max(0, asCount(end.record.peak_memory_bytes)))],
      ["Blocked attempts", attempts > 0 &&
        [freshLink({ run: run.id, type: "blocked" }, number(attempts)), " (each target is listed once)"]],
    ]));
}

/** @template Row @param {Table<Row>} table @param {Row[]} rows */
const listing = (table, rows, noun = table.noun) =>
  card("list", counted(rows.length, noun), sortedTable(table, rows));

/** @param {Shown} shown */
function recordList({ matching }) {
  const list = listing(RECORDS, matching);
  if (!view.sort && !view.run && matching.some(isRejection) && !matching.every(isRejection)) {
    list.firstElementChild?.after(element("p", "faint", "The verifier's rejections come first."));
  }
  return [runCard(runs.get(view.run)), list];
}

/** @type {{key: string, label: string, draw: (shown: Shown) => Child[]}[]} */
const TABS = [
  { key: "", label: "Overview", draw: overview },
  { key: "records", label: "Records", draw: recordList },
  { key: "tenants", label: "Tenants", draw: ({ totals }) => [listing(TENANTS, totals.tenants)] },
  { key: "shapes", label: "Shapes", draw: ({ totals }) => [listing(SHAPES, totals.shapes)] },
  { key: "rules", label: "Rules", draw: ({ totals }) => [listing(RULES, totals.refusals, "rule")] },
  { key: "runs", label: "Runs", draw: ({ matching }) => [listing(RUNS, runsOf(matching))] },
];
