"use strict";
// Everything from the log enters the page through visible(), as a text node. Nothing is parsed.

const data = JSON.parse(document.getElementById("data").textContent);
const summary = data.summary;
const byId = (id) => document.getElementById(id);
const ENTRIES_AT_ONCE = 100;
const MOST_TENANT_ROWS = 1000;
const MOST_NAMED_TENANTS = 20;
const INVISIBLE =
  /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/g;

const visible = (text) => String(text).replaceAll("\r\n", "\n").replace(
  INVISIBLE, (found) => "\\u" + found.charCodeAt(0).toString(16).padStart(4, "0"));
const number = (value) => Number(value).toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const moment = (time) => String(time).slice(0, 19).replace("T", " ");
const duration = (us) => us >= 1e6 ? `${(us / 1e6).toFixed(2)} s` : `${(us / 1e3).toFixed(2)} ms`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat()) {
    if (child instanceof Node) made.append(child);
    else if (child !== undefined && child !== null) made.append(visible(child));
  }
  return made;
}

// A link narrows the list of statements.
function link(text, { tenant = "", search = "", outcome = "" }) {
  const button = element("button", "link", element("bdi", "", text));
  button.addEventListener("click", () => {
    byId("tenant").value = tenant;
    byId("search").value = search;
    byId("outcome").value = outcome;
    showEntries();
    byId("browse").scrollIntoView();
  });
  return button;
}

const tenantLink = (tenant) => tenant ? link(tenant, { tenant }) : "none";

// Each column is [heading, class, cell of a row].
function showTable(id, rows, whenEmpty, columns) {
  if (!rows.length) {
    byId(id).append(element("p", "faint", whenEmpty));
    return;
  }
  const cell = (row, [, className, content]) => {
    const made = element("td", className, content(row));
    made.classList.toggle("zero", className === "number" && made.textContent === "0");
    return made;
  };
  const headings = columns.map(([heading, className]) => element("th", className, heading));
  const body = rows.map((row) =>
    element("tr", row.stands_out ? "stands-out" : "", columns.map((column) => cell(row, column))));
  byId(id).append(element("table", "",
    element("thead", "", element("tr", "", headings)), element("tbody", "", body)));
}

const countColumn = (heading, key) => [heading, "number", (row) => number(row[key])];
const timeColumn = (heading, value) => [heading, "number", (row) => duration(value(row))];

function showVerdict() {
  const tenants = summary.tenants.filter((tenant) => tenant.stands_out);
  const heading = !tenants.length ? "No tenant stands out"
    : `${counted(tenants.length, "tenant")} ${tenants.length === 1 ? "stands" : "stand"} out`;
  byId("verdict").classList.toggle("alarm", tenants.length > 0);
  byId("verdict").append(element("h2", "", heading));
  if (!tenants.length) {
    byId("verdict").append(element("p", "faint",
      "None has an alert, tried to write another tenant's rows or tried to leave its sandbox."));
  }
  for (const tenant of tenants.slice(0, MOST_NAMED_TENANTS)) {
    const findings = [
      [tenant.alerts, "alert"],
      [tenant.refused + tenant.api_refused, "refusal"],
      [tenant.cross_tenant_writes, "cross-tenant write attempt"],
      [tenant.blocked, "blocked network attempt"],
    ].filter(([count]) => count).map(([count, noun]) => counted(count, noun));
    byId("verdict").append(
      element("p", "", "Tenant ", tenantLink(tenant.tenant), `: ${findings.join(", ")}`));
  }
}

function showTotals() {
  const sum = (key) => summary.tenants.reduce((total, tenant) => total + tenant[key], 0);
  const range = summary.records
    ? `${moment(summary.first)} to ${moment(summary.last)} UTC` : "No records";
  byId("range").append(visible([range, data.selection].filter(Boolean).join(" · ")));
  for (const [label, count, isBad] of [
    ["Tenants", summary.tenants.length],
    ["Statements", summary.statements],
    ["Refused", summary.refused, true],
    ["API calls", sum("api_calls")],
    ["Blocked attempts", sum("blocked"), true],
    ["Failed logins", summary.failed_logins, true],
    ["Alerts", summary.alert_count, true],
  ]) {
    byId("totals").append(element("div", "", element("dt", "", label),
      element("dd", isBad && count ? "bad" : "", number(count))));
  }
}

function showActivity() {
  const periods = summary.activity;
  if (!periods.length) return;
  const peak = Math.max(1, ...periods.map((period) => period.ok + period.failed + period.refused));
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]]
    .find(([seconds]) => summary.period_s % seconds === 0);
  byId("period").append(
    `each bar is ${counted(summary.period_s / size, unit)}; the tallest is ${number(peak)}`);
  for (const period of periods) {
    const parts = ["refused", "failed", "ok"].filter((kind) => period[kind]).map((kind) => {
      const part = element("i", kind);
      part.style.height = `${100 * period[kind] / peak}%`;
      return part;
    });
    const bar = element("div", "", parts);
    bar.title = `${moment(period.time)}\n${number(period.ok)} allowed, ` +
      `${number(period.failed)} failed, ${number(period.refused)} refused or blocked`;
    byId("activity").append(bar);
  }
  const start = Date.parse(periods[0].time);
  const span = periods.length * summary.period_s * 1000;
  for (const share of [0, 0.5, 1]) {
    byId("axis").append(element("span", "", moment(new Date(start + share * span).toISOString())));
  }
}

function describeRule(rule) {
  const meter = element("div", "meter");
  meter.style.width = `${100 * rule.count / summary.refusals[0].count}%`;
  return [link(rule.rule, { search: rule.rule, outcome: "refused" }), meter,
    element("p", "faint", rule.reason)];
}

function showTables() {
  showTable("alerts", summary.alerts, "No alerts.", [
    ["Time", "tight", (alert) => moment(alert.time)],
    ["Tenant", "tight", (alert) => tenantLink(alert.tenant)],
    ["What happened", "", (alert) => element("p", "", alert.message,
      alert.blocked ? element("span", "bad", "; the tenant was blocked") : null)],
  ]);
  showTable("refusals", summary.refusals, "Nothing was refused.", [
    ["Rule, and the latest reason", "", describeRule],
    countColumn("Count", "count"),
    ["Most by", "tight", (rule) => ["tenant ", tenantLink(rule.top_tenant),
      rule.tenant_count > 1 ? ` (${number(rule.top_count)})` : null]],
  ]);
  showTable("tenants", summary.tenants.slice(0, MOST_TENANT_ROWS), "No tenants.", [
    ["Tenant", "tight", (tenant) => tenantLink(tenant.tenant)],
    countColumn("Statements", "statements"), countColumn("Refused", "refused"),
    countColumn("Failed", "failed"), countColumn("Rows", "rows"),
    timeColumn("Time", (tenant) => tenant.total_us), countColumn("Runs", "runs"),
    countColumn("API calls", "api_calls"), countColumn("Cross-tenant writes", "cross_tenant_writes"),
    countColumn("Blocked", "blocked"), countColumn("Alerts", "alerts"),
  ]);
  if (summary.tenants.length > MOST_TENANT_ROWS) {
    byId("tenants").append(element("p", "faint",
      `and ${counted(summary.tenants.length - MOST_TENANT_ROWS, "quieter tenant")}`));
  }
  const ran = (shape) => shape.statements - shape.refused;
  showTable("shapes", summary.shapes.filter(ran), "No statement ran.", [
    ["Shape", "", (shape) => element("code", "", shape.shape)],
    timeColumn("Slowest", (shape) => shape.slowest_us),
    timeColumn("Mean", (shape) => shape.total_us / ran(shape)),
    timeColumn("Total", (shape) => shape.total_us),
    countColumn("Count", "statements"), countColumn("Rows", "rows"),
  ]);
}

// The spans count bytes of UTF-8.
function highlighted(entry) {
  const bytes = new TextEncoder().encode(entry.rewritten);
  const text = (from, to) => new TextDecoder().decode(bytes.subarray(from, to));
  const parts = [];
  let done = 0;
  for (const [start, length] of entry.added ?? []) {
    if (start < done) continue;
    parts.push(text(done, start), element("mark", "", text(start, start + length)));
    done = start + length;
  }
  return [...parts, text(done)];
}

const side = (heading, className, content) =>
  element("div", className, element("h3", "", heading), element("pre", "", content));

function sidesOf(entry) {
  const sent = entry.sql ?? [entry.method, entry.url, entry.kind, entry.name, entry.address]
    .filter(Boolean).join(" ");
  const sides = sent ? [side(entry.type === "blocked" ? "Tried" : "Sent", "", sent)] : [];
  if (entry.rewritten) sides.push(side("Ran", "", highlighted(entry)));
  if (entry.reason) sides.push(side("Why", entry.rewritten ? "why wide" : "why", entry.reason));
  if (entry.parameters) sides.push(side("Parameters", "wide", JSON.stringify(entry.parameters)));
  return sides;
}

const outcomeOf = (entry) => entry.type === "blocked" ? "blocked" : entry.verdict;

function describeEntry(entry) {
  const outcome = outcomeOf(entry);
  const tone = ["failed", "refused", "blocked"].includes(outcome) ? outcome : "ok";
  const labelled = (key) => entry[key] === undefined ? null : `${key} ${entry[key]}`;
  const facts = [
    ["statement", "blocked"].includes(entry.type) ? null : entry.type,
    labelled("rule"), labelled("sqlstate"), labelled("status"),
    entry.rows === undefined ? null : counted(entry.rows, "row"),
    entry.duration_us === undefined || outcome === "refused" ? null : duration(entry.duration_us),
    labelled("sub"), labelled("token"), labelled("run"), labelled("client"),
    entry.shortened ? "shortened here; the log has all of it" : null,
  ].filter(Boolean).map((fact) => element("bdi", "faint", fact));
  return element("article", "",
    element("div", "facts", element("span", `badge ${tone}`, outcome),
      element("span", "", moment(entry.time)),
      entry.tenant ? element("span", "", "tenant ", tenantLink(entry.tenant)) : null, facts),
    element("div", "sides", sidesOf(entry)));
}

const SEARCHED = ["type", "sql", "rewritten", "tables", "rule", "reason", "sqlstate", "token", "run",
  "sub", "client", "url", "address", "name", "parameters"];
const entries = data.entries
  .sort((left, right) => (left.time < right.time) - (left.time > right.time))
  .map((entry) => ({ entry, text: SEARCHED.map((key) => entry[key] ?? "").join("\n").toLowerCase() }));
let matching = [];

function showMore() {
  const shown = byId("entries").childElementCount;
  byId("entries").append(
    ...matching.slice(shown, shown + ENTRIES_AT_ONCE).map(({ entry }) => describeEntry(entry)));
  byId("more").hidden = shown + ENTRIES_AT_ONCE >= matching.length;
}

function showEntries() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const tenant = byId("tenant").value;
  const outcome = byId("outcome").value;
  matching = entries.filter(({ entry, text }) => (!tenant || entry.tenant === tenant) &&
    (!outcome || outcomeOf(entry) === outcome) && words.every((word) => text.includes(word)));
  byId("matches").textContent = `${number(matching.length)} of ${number(entries.length)}` +
    (data.entry_count > entries.length
      ? ` (the latest of ${number(data.entry_count)}; --tenant and --until reach the others)` : "");
  byId("entries").replaceChildren();
  showMore();
}

function showControls() {
  for (const { tenant } of summary.tenants) byId("tenant").add(new Option(visible(tenant), tenant));
  for (const id of ["search", "tenant", "outcome"]) byId(id).addEventListener("input", showEntries);
  byId("more").addEventListener("click", showMore);
}

showVerdict();
showTotals();
showActivity();
showTables();
showControls();
showEntries();
