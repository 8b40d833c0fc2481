// Totals of the records that pass the filters, in the form of `rowfence log --summary --json`.
/* exported DAY_S, groups, tallyOf, totalsOf */

/**
 * @typedef {ReturnType<typeof newTally>} Tally
 * @typedef {ReturnType<typeof newTenant>} TenantTotals
 * @typedef {Tally & {id: string, shape: string}} ShapeTotals
 * @typedef {{rule: string, count: number, reason: string, top_tenant: string, top_count: number}} RuleTotals
 * @typedef {{time: string, ok: number, failed: number, refused: number}} Period
 * @typedef {Tally & {first?: string, last?: string, failed_logins: number, alert_count: number,
 *   tenants: TenantTotals[], shapes: ShapeTotals[], refusals: RuleTotals[], period_s: number,
 *   activity: Period[]}} Summary
 */

const MOST_PERIODS = 72;
const PERIODS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const DAY_S = 86400;

const newTally = () => ({ statements: 0, refused: 0, failed: 0, rows: 0, total_us: 0, slowest_us: 0 });

/** @param {string} tenant */
const newTenant = (tenant) => ({
  tenant, stands_out: false, ...newTally(), cross_tenant_writes: 0, blocked_targets: 0, api_calls: 0,
  api_refused: 0, runs: 0, alerts: 0,
});

/**
 * The records by a key, without those that have none.
 * @param {Entry[]} some
 * @param {(entry: Entry) => string} keyOf
 */
function groups(some, keyOf) {
  /** @type {Map<string, Entry[]>} */
  const found = new Map();
  for (const entry of some) {
    const key = keyOf(entry);
    const group = found.get(key);
    if (group) group.push(entry);
    else if (key) found.set(key, [entry]);
  }
  return [...found];
}

/** @param {Entry[]} some */
function tallyOf(some) {
  const tally = newTally();
  for (const { type, outcome, rows, us } of some) {
    if (type !== "statement") continue;
    const spent = outcome === "refused" ? 0 : Math.max(us, 0);
    tally.statements++;
    if (outcome === "refused" || outcome === "failed") tally[outcome]++;
    tally.rows += Math.max(rows, 0);
    tally.total_us += spent;
    tally.slowest_us = Math.max(tally.slowest_us, spent);
  }
  return tally;
}

/** @param {string} name @param {Entry[]} own */
function tenantTotals(name, own) {
  const tenant = { ...newTenant(name), ...tallyOf(own) };
  for (const entry of own) {
    const { type, outcome, rule, event } = entry;
    if (type === "alert") tenant.alerts++;
    if (type === "blocked") tenant.blocked_targets++;
    if (type === "api") tenant.api_calls++;
    if (type === "api" && outcome === "refused") tenant.api_refused++;
    if (event === "start") tenant.runs++;
    if (rule === "cross-tenant-write" && !isProof(entry)) tenant.cross_tenant_writes++;
  }
  tenant.stands_out = tenant.alerts + tenant.cross_tenant_writes + tenant.blocked_targets > 0;
  return tenant;
}

/** @param {string} rule @param {Entry[]} refused @returns {RuleTotals} */
function ruleTotals(rule, refused) {
  const [[top_tenant, theirs] = ["", []]] =
    groups(refused, ({ tenant }) => tenant).sort((left, right) => right[1].length - left[1].length);
  const { reason } = refused[refused.length - 1];
  return { rule, count: refused.length, reason, top_tenant, top_count: theirs.length };
}

/** @param {Entry[]} requests */
function activityOf(requests) {
  if (!requests.length) return { period_s: 1, activity: [] };
  const first = requests.reduce((least, { ms }) => Math.min(least, ms), Infinity) / 1000;
  const last = requests.reduce((most, { ms }) => Math.max(most, ms), -Infinity) / 1000;
  const shortest = (last - first) / MOST_PERIODS;
  const period_s = PERIODS_S.find((length) => length >= shortest) ?? Math.ceil(shortest / DAY_S) * DAY_S;
  const start = Math.floor(first / period_s);
  const activity = Array.from({ length: Math.floor(last / period_s) - start + 1 }, (_, index) => (
    { time: new Date((start + index) * period_s * 1000).toISOString(), ok: 0, failed: 0, refused: 0 }));
  for (const { ms, outcome } of requests) {
    const kind = outcome === "refused" || outcome === "blocked" ? "refused"
      : outcome === "failed" ? "failed" : "ok";
    activity[Math.floor(ms / 1000 / period_s) - start][kind]++;
  }
  return { period_s, activity };
}

/**
 * Where the log is larger than the page, the unfiltered totals are those of the whole log.
 * @param {Entry[]} matching
 * @returns {Summary}
 */
function totalsOf(matching) {
  if (about.left_out && !isFiltered()) return about.summary;
  const requests = matching.filter(({ type }) => REQUESTS.has(type));
  const refused = matching.filter(({ outcome }) => outcome === "refused");
  return {
    ...tallyOf(matching), ...activityOf(requests),
    failed_logins: refused.filter(({ type }) => type === "login").length,
    alert_count: matching.filter(({ type }) => type === "alert").length,
    tenants: groups(matching, ({ tenant }) => tenant).map(([name, own]) => tenantTotals(name, own)),
    shapes: groups(matching, ({ shape }) => shape)
      .map(([id, own]) => ({ id, shape: shapeTexts.get(id) ?? "", ...tallyOf(own) })),
    refusals: groups(refused, ({ type, rule }) => REQUESTS.has(type) ? rule : "")
      .map(([rule, own]) => ruleTotals(rule, own)),
  };
}
