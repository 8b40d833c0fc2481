// The view: a tab, filters, a sort, a page and an open record. The address holds all of it, so the
// page is drawn from the address alone, and every way to another view is a link.
/* exported FACETS, FILTERS, REQUESTS, view, readView, addressOf, linkTo, recordsLink, freshLink,
   tenantLink, isFiltered, selectEntries */

/**
 * @typedef {Record<string, string>} View
 * @typedef {{key: string, label: string, of: (entry: Entry) => string | string[],
 *            show?: (value: string) => string}} Facet
 * @typedef {{matching: Entry[], counts: Map<string, number>[]}} Selected
 */

const TYPE_NAMES = new Map([
  ["request", "all that tenants tried"], ["api", "API call"], ["blocked", "blocked attempt"],
  ["run", "run's start or end"], ["start", "run's start"], ["secret", "use of a secret"],
]);
const REQUESTS = new Map(["statement", "api", "blocked"].map((type) => [type, [type, "request"]]));

/** The filters that choose one value of a record. @type {Facet[]} */
const FACETS = [
  { key: "tenant", label: "Tenant", of: (entry) => entry.tenant },
  { key: "outcome", label: "Outcome", of: (entry) => entry.outcome },
  { key: "type", label: "Type", show: (type) => TYPE_NAMES.get(type) ?? type,
    of: ({ type, event }) => REQUESTS.get(type) ?? (event === "start" ? [type, event] : type) },
  { key: "table", label: "Table", of: (entry) => entry.tables },
  { key: "rule", label: "Rule", of: (entry) => entry.rule },
  { key: "run", label: "Run", of: (entry) => entry.run },
  { key: "token", label: "Token", of: (entry) => entry.token },
  { key: "subject", label: "Subject", of: (entry) => entry.subject },
  { key: "shape", label: "Shape", of: (entry) => entry.shape, show: (id) => shapeTexts.get(id) ?? id },
  { key: "sqlstate", label: "SQLSTATE", of: (entry) => entry.sqlstate,
    show: (code) => `${code} ${sqlstateName(code)}` },
  { key: "client", label: "Client", of: (entry) => entry.client },
  { key: "by", label: "Sent by", of: (entry) => isProof(entry) ? "prove" : "tenant" },
];
const FILTERS = [...FACETS.map(({ key }) => key), "since", "until", "search"];

/** @type {View} */
let view = {};

function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  view = Object.fromEntries(
    ["tab", ...FILTERS, "sort", "page", "open"].map((key) => [key, given.get(key) ?? ""]));
}

/** This view with some changes. Other rows start again from their first page. @param {View} changes */
function addressOf(changes) {
  const keepsRows = Object.keys(changes).every((key) => key === "open" || key === "page");
  const keepsTab = (changes.tab ?? view.tab) === view.tab;
  const next = {
    ...view, ...keepsRows ? {} : { page: "", open: "" }, ...keepsTab ? {} : { sort: "" }, ...changes,
  };
  return `#${new URLSearchParams(Object.entries(next).filter(([, value]) => value))}`;
}

/** @param {View} changes @param {Content} content */
function linkTo(changes, content, className = "") {
  const link = element("a", className, content);
  link.href = addressOf(changes);
  return link;
}

/** To those of this view's records that also pass `filters`. @param {View} filters @param {Content} content */
function recordsLink(filters, content, className = "") {
  // A type that is already chosen is the narrower one, or the records would not have been counted.
  const isWider = view.type && (filters.type === "request" || filters.type === "run");
  return linkTo(
    { tab: "records", sort: "", ...filters, ...isWider ? { type: view.type } : {} }, content, className);
}

/** Only these filters, whatever is chosen now. @param {View} filters @param {Content} content */
const freshLink = (filters, content, className = "") => recordsLink(
  { ...Object.fromEntries(FILTERS.map((key) => [key, ""])), ...filters }, content, className);

/** @param {string} tenant */
const tenantLink = (tenant) => tenant ? recordsLink({ tenant }, named(tenant), "tenant") : null;

const isFiltered = () => FILTERS.some((key) => view[key]);

const UNSEARCHED = new Set(["v", "time", "source", "seq", "hash", "added", "sql_base64url", "verdict"]);

/** A record's texts, without the names of its members. @param {Entry} entry */
function searchedText(entry) {
  entry.searched ||= [
    entry.outcome, entry.sqlstate && sqlstateName(entry.sqlstate),
    entry.sql !== entry.record.sql && entry.sql,
    ...Object.entries(entry.record).map(([key, value]) => !UNSEARCHED.has(key) && value),
  ].flat().filter((value) => typeof value === "string").join("\n").toLowerCase();
  return entry.searched;
}

const SEARCH_TERM = new RegExp(
  `(?:(${FACETS.map(({ key }) => key).join("|")})(:\\s*|\\s+))?(?:"([^"]*)"|(\\S+))`, "g");

/**
 * Every word and quoted phrase must occur. A filter's name before a value, as in `tenant 7`, means
 * that filter; without a colon it may also be SQL, as in `drop table orders`.
 * @param {string} search
 * @returns {((entry: Entry) => boolean)[]}
 */
function searchTests(search) {
  return [...search.toLowerCase().matchAll(SEARCH_TERM)].map(([, key, separator, phrase, word]) => {
    const wanted = phrase ?? word;
    const facet = FACETS.find((candidate) => candidate.key === key);
    if (!facet) return (entry) => searchedText(entry).includes(wanted);
    /** @param {string} value */
    const isWanted = (value) => value === wanted || (key === "table" && value.endsWith(`.${wanted}`));
    const asSql = separator.includes(":") ? "" : `${key} ${wanted}`;
    return (entry) => [facet.of(entry)].flat().some((value) => isWanted(value.toLowerCase())) ||
      (asSql !== "" && searchedText(entry).includes(asSql));
  });
}

/** @param {Map<string, number>} counts @param {string | string[]} values */
function countValues(counts, values) {
  if (typeof values !== "string") values.forEach((value) => countValues(counts, value));
  else if (values) counts.set(values, (counts.get(values) ?? 0) + 1);
}

/** @param {Facet} facet @param {Entry} entry */
function passes(facet, entry) {
  const values = facet.of(entry);
  return typeof values === "string" ? values === view[facet.key] : values.includes(view[facet.key]);
}

/**
 * The records that pass every filter, and for each facet how many each of its values would give.
 * @returns {Selected}
 */
function selectEntries() {
  const chosen = FACETS.filter(({ key }) => view[key]);
  const tests = searchTests(view.search);
  const since = readMoment(view.since), until = readMoment(view.until);
  const matching = [];
  const counts = FACETS.map(() => new Map());
  for (const entry of entries) {
    if (entry.ms < since || entry.ms >= until) continue;
    const missed = chosen.filter((facet) => !passes(facet, entry));
    if (missed.length > 1 || !tests.every((test) => test(entry))) continue;
    if (!missed.length) matching.push(entry);
    FACETS.forEach((facet, index) => {
      if (!missed.length || missed[0] === facet) countValues(counts[index], facet.of(entry));
    });
  }
  return { matching, counts };
}
