// The log's records, read from the page's data once, and what each of them means.
/* exported OUTCOMES, about, entries, runs, shapeTexts, asText, asCount, isRejection, isProof, effectOf, endingOf */

/**
 * A record with the members that the page relies on, each of its own type whatever the log held.
 * @typedef {ReturnType<typeof readEntry>} Entry
 * @typedef {{id: string, tenant: string, first: Entry, start?: Entry, end?: Entry}} Run
 */

const OUTCOMES = ["ok", "failed", "refused", "blocked", "unknown"];
const ID_LENGTH = 16;

/** @param {unknown} value */
const asText = (value) => typeof value === "string" ? value : "";
/** -1 stands for none. @param {unknown} value */
const asCount = (value) => typeof value === "number" && value >= 0 ? value : -1;

/** @param {Record<string, unknown>} record */
function outcomeOf({ type, verdict, outcome, status }) {
  if (type === "blocked") return "blocked";
  if (type === "run" && outcome) {
    return outcome === "refused" ? "refused" : outcome === "exit" && !status ? "ok" : "failed";
  }
  return verdict === "sent" ? "unknown" : OUTCOMES.find((known) => known === verdict) ?? "";
}

/** @param {string} shape @param {Record<string, unknown>} record @param {number} index */
function readEntry(shape, record, index) {
  return {
    record, shape, index,
    // Its hash names a record in every page that is made from the log.
    id: asText(record.hash).slice(0, ID_LENGTH) || String(index),
    ms: Date.parse(asText(record.time)) || 0,
    outcome: outcomeOf(record),
    type: asText(record.type), tenant: asText(record.tenant), rule: asText(record.rule),
    run: asText(record.run), token: asText(record.token), subject: asText(record.sub),
    client: asText(record.client), sqlstate: asText(record.sqlstate), sql: asText(record.sql),
    reason: asText(record.reason), event: asText(record.event),
    tables: Array.isArray(record.tables) ? [...new Set(record.tables.map(asText))] : [],
    rows: asCount(record.rows), us: asCount(record.duration_us),
    isWrite: false,
    searched: "",
  };
}

/** Removes the elements, so that the browser holds the data once. @param {string} className */
function takeData(className) {
  return [...document.querySelectorAll(`script.${className}`)].map((script) => {
    script.remove();
    return JSON.parse(script.textContent ?? "");
  });
}

/**
 * A write is logged as `sent`, and again with its outcome. Only one that has none stays as `sent`.
 * @param {Entry[]} all
 */
function joinWrites(all) {
  /** @type {Map<string, Entry[]>} */
  const waiting = new Map();
  const settled = new Set();
  for (const entry of all) {
    const isSent = entry.outcome === "unknown";
    if (entry.type !== "statement" || (!isSent && !waiting.size)) continue;
    const key = [entry.tenant, entry.token, entry.run, entry.client, asText(entry.record.rewritten)]
      .join("\n");
    const earlier = waiting.get(key) ?? [];
    const sent = isSent ? undefined : earlier.pop();
    if (isSent) earlier.push(entry);
    if (earlier.length) waiting.set(key, earlier);
    else waiting.delete(key);
    entry.isWrite = isSent || Boolean(sent);
    if (sent) {
      entry.sql = sent.sql; // of a long statement, only this one has the whole text
      entry.record.shortened ||= sent.record.shortened;
      settled.add(sent);
    }
  }
  return all.filter((entry) => !settled.has(entry));
}

/** @param {Entry[]} all */
function findRuns(all) {
  /** @type {Map<string, Run>} */
  const found = new Map();
  for (const entry of all.filter(({ run }) => run)) {
    const run = found.get(entry.run) ?? { id: entry.run, tenant: entry.tenant, first: entry };
    if (entry.type === "run") run[entry.event === "start" ? "start" : "end"] = entry;
    found.set(run.id, run);
  }
  return found;
}

/** @type {{selection: string, left_out: number, last_left_out_us: number, summary: Summary}} */
const about = takeData("about")[0];
/** Oldest first. */
const entries = joinWrites(
  takeData("records").flat().map(([shape, record], index) => readEntry(shape, record, index)));
const runs = findRuns(entries);
const shapeTexts = new Map(about.summary.shapes.map(({ id, shape }) => [id, shape]));

/** @param {Entry} entry */
const isRejection = (entry) => entry.rule === "verifier";
/** Whether the operator's `rowfence prove` sent it, and not the tenant. @param {Entry} entry */
const isProof = (entry) => entry.run.startsWith("prove-");

// Errors that fail a statement, and never end a session.
const STATEMENT_ERRORS = /^(2[0-467]|25006|25P0[12]|3[4BF]|40001|40P01|42|44|55|P0)/;
const COMPLETION_UNKNOWN = /^(08|40003|$)/;

/**
 * A statement is also logged as failed when its session ends before the server has answered, and it
 * may have been committed all the same. Such a record has a reason of rowfence's, which an error
 * from the server lacks; but redaction takes the reason out.
 * @param {Entry} entry
 */
function wroteNothing({ outcome, record, reason, sqlstate }) {
  return outcome === "refused" || record.rewritten === null || STATEMENT_ERRORS.test(sqlstate) ||
    (!reason && !record.redacted && !COMPLETION_UNKNOWN.test(sqlstate));
}

/**
 * What a statement did to the data, as far as the log shows it: in short, and explained.
 * @param {Entry} entry
 * @returns {[string, string] | []}
 */
function effectOf(entry) {
  if (entry.type !== "statement" || !entry.outcome) return [];
  if (entry.outcome === "unknown") {
    return ["It may have been written.", "This write was on its way to the database, and no outcome " +
      "is shown: it was still running, rowfence stopped, or this page leaves that record out."];
  }
  if (entry.outcome === "ok") {
    return !entry.isWrite ? [] : [entry.rows < 0 ? "A write." : `Wrote ${counted(entry.rows, "row")}.`,
      "That lasts only if its transaction was committed; the session's later records show it."];
  }
  if (!wroteNothing(entry)) {
    return ["The log does not show whether anything was written.",
      `Its session may have ended before the database answered${entry.reason ? ":" : "."}`];
  }
  const cause = entry.outcome === "refused" ? "rowfence refused this statement" : "This statement failed";
  return ["Nothing was written.", entry.reason ? `${cause}:` : `${cause}.`];
}

const ENDINGS = new Map([
  ["signal", "killed by a signal"], ["timeout", "timed out"], ["out_of_memory", "out of memory"],
  ["output_limit", "over the output limit"], ["disk_limit", "over the disk limit"],
  ["setup_failed", "could not start"],
]);

/** How a run ended, from its last record. @param {Entry} end */
function endingOf({ record: { outcome, status } }) {
  const name = asText(outcome);
  return name === "exit" ? `exit status ${asCount(status)}` : ENDINGS.get(name) ?? name;
}
