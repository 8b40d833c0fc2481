// How one record looks: its row in a list, and all of it when it is open.
/* exported RECORDS, LONGEST_GIST, badge, block, facts */

const LONGEST_GIST = 400;

/** @param {string} tone */
const badge = (tone, text = tone) => element("span", `badge ${OUTCOMES.includes(tone) ? tone : ""}`, text);

/** @param {unknown[]} parts */
const words = (...parts) => parts.map(asText).filter(Boolean).join(" ");

/** What happened, in a line. @param {Entry} entry */
function gistOf(entry) {
  const { record, type } = entry;
  switch (type) {
    case "statement": return entry.sql || "(no text)";
    case "api": return words(record.method, record.url) || "API call";
    case "blocked": return words(record.kind === "dns" ? "Tried to look up" : "Tried to reach",
      record.name, record.address);
    case "run": return entry.event === "start" ? words("Run started:", record.command)
      : `Run ended: ${endingOf(entry)}`;
    case "login": return entry.outcome === "refused" ? "Login refused"
      : words("Login", entry.subject && `of ${entry.subject}`, record.access && `(${asText(record.access)} access)`);
    case "secret": return words("Used the secret of", record.api, "for", record.method, record.url);
    case "alert": return asText(record.message) + (record.blocked ? "; the tenant was blocked" : "");
    case "disconnect": return "rowfence ended the session";
    case "revocation": return words("Revocation:", record.action, entry.token);
    case "reload": return words("Reload of", record.file);
    case "key-rotation": return "The signing key was rotated";
    case "lost": return `${counted(asCount(record.count), "record")} could not be logged`;
    default: return type;
  }
}

/** @param {Entry} entry */
const sqlstateOf = ({ sqlstate }) => words(sqlstate, sqlstateName(sqlstate));

/** @param {Entry} entry */
function summaryCell(entry) {
  const isOpen = view.open === entry.id;
  const isCode = entry.type === "statement" || entry.type === "api";
  const gist = printing.now ? gistOf(entry) : clipped(gistOf(entry), LONGEST_GIST);
  const link = linkTo({ ...view.tab === "records" ? {} : { tab: "records" }, open: isOpen ? "" : entry.id },
    element(isCode ? "code" : "bdi", "", gist), "gist");
  link.id = `record-${entry.id}`;
  if (view.tab === "records") link.ariaExpanded = String(isOpen);
  const [effect] = effectOf(entry);
  const notes = [
    effect && element("strong", "", effect),
    entry.type === "api" && element("span", "", `HTTP ${asCount(entry.record.status)}`),
    entry.rule && element("span", "", "rule ", recordsLink({ rule: entry.rule }, named(entry.rule))),
    entry.sqlstate && named(sqlstateOf(entry)),
    entry.reason && named(printing.now ? entry.reason : clipped(entry.reason, LONGEST_GIST)),
  ].filter(Boolean);
  return [link, !isOpen && notes.length > 0 && element("p", "notes", notes)];
}

/** The rewritten SQL with what rowfence added marked. The spans count bytes of UTF-8. @param {Entry} entry */
function highlighted({ record }) {
  const encoded = new TextEncoder().encode(asText(record.rewritten));
  /** @param {number} from @param {number} [to] */
  const text = (from, to) => new TextDecoder().decode(encoded.subarray(from, to));
  const parts = [];
  let done = 0;
  for (const span of Array.isArray(record.added) ? record.added : []) {
    const start = asCount(span?.[0]), length = asCount(span?.[1]);
    if (start < done || start >= encoded.length || length <= 0) continue;
    parts.push(text(done, start), element("mark", "", text(start, start + length)));
    done = start + length;
  }
  return [...parts, text(done)];
}

/** @param {string} heading @param {Content} content */
const block = (heading, content) => content
  ? element("div", "block", element("h3", "", heading), element("pre", "", content)) : null;

/** Terms and their values, without those that have none. @param {[string, Content][]} pairs */
const facts = (pairs) => element("dl", "facts", pairs.filter(([, value]) => value)
  .map(([term, value]) => element("div", "", element("dt", "", term), element("dd", "", value))));

/** @param {Entry} entry */
function factsOf(entry) {
  const { record } = entry;
  /** @param {string} key @param {string} value */
  const filter = (key, value) => value && recordsLink({ [key]: value }, named(value));
  /** @param {unknown} value @param {(count: number) => string} show */
  const amount = (value, show) => asCount(value) >= 0 && show(asCount(value));
  return facts([
    ["Time", asText(record.time)],
    ["Tenant", tenantLink(entry.tenant)],
    ["Claimed tenant", asText(record.claimed_tenant)],
    ["Tenants of the token", amount(record.tenant_count, number)],
    ["Rule", filter("rule", entry.rule)],
    ["SQLSTATE", entry.sqlstate && recordsLink({ sqlstate: entry.sqlstate }, sqlstateOf(entry))],
    ["Tables", entry.tables.length > 0 &&
      entry.tables.map((table, index) => [index > 0 && ", ", filter("table", table)])],
    ["Rows", amount(entry.rows, number)],
    ["API", asText(record.api)],
    [entry.type === "api" ? "HTTP status" : "Exit status", amount(record.status, String)],
    ["Request", amount(record.request_bytes, bytes)],
    ["Response", amount(record.response_bytes, bytes)],
    ["Duration", amount(entry.us, duration)],
    ["Processor time", amount(record.cpu_us, duration)],
    ["Peak memory", amount(record.peak_memory_bytes, bytes)],
    ["Alert", asText(record.alert)],
    ["Subject", filter("subject", entry.subject)],
    ["Issuer", asText(record.issuer)],
    ["Token", filter("token", entry.token)],
    ["Run", entry.run && freshLink({ run: entry.run }, named(entry.run))],
    ["Client", filter("client", entry.client)],
    ["TLS", typeof record.tls === "boolean" && (record.tls ? "yes" : "no")],
    ["Logged by", words(record.source)],
  ]);
}

/** Where an investigation goes from here. @param {Entry} entry */
function nextSteps({ id, ms, run, client, token, tenant, shape, type, record }) {
  const from = ms - Math.max(0, asCount(record.window_ms));
  return element("p", "steps",
    run ? freshLink({ run, open: id }, "The whole run", "button")
      : client && freshLink({ tenant, client, token, sort: "time", open: id }, "The whole session", "button"),
    shape && freshLink({ shape, sort: "-duration" }, "All of this shape", "button"),
    type === "alert" && freshLink({ tenant, since: moment(from), until: moment(ms + 1000) },
      "What led to it", "button"));
}

/** @param {Entry} entry */
function detailsOf(entry) {
  const { record } = entry;
  const [effect, explanation] = effectOf(entry);
  return [
    effect && element("p", `effect ${entry.outcome}`, element("strong", "", effect), ` ${explanation} `,
      named(entry.reason)),
    element("div", "blocks",
      block("The client sent", entry.sql),
      block(entry.outcome === "ok" ? "Ran as" : "Rewritten as", Boolean(record.rewritten) && highlighted(entry)),
      block("Why", !effect && entry.reason),
      block("Parameters", Array.isArray(record.parameters) &&
        record.parameters.map((value, index) => `$${index + 1} = ${JSON.stringify(value)}`).join("\n")),
      block("Command", asText(record.command)), block("URL", asText(record.url)),
      block("Request body", asText(record.request_body)), block("Response body", asText(record.response_body))),
    Boolean(record.redacted) && element("p", "faint", "The log holds no literals: each is written as ?."),
    Boolean(record.shortened || record.abridged) &&
      element("p", "faint", "Long texts are shortened here; rowfence log --json gives all that is stored."),
    factsOf(entry), nextSteps(entry),
  ];
}

/** Within a run, also how far into it. @param {Entry} entry */
function timeCell({ ms }) {
  const start = runs.get(view.run)?.first.ms;
  return [moment(ms), start !== undefined && element("span", "offset", ` +${((ms - start) / 1000).toFixed(3)} s`)];
}

/** @type {Table<Entry>} */
const RECORDS = {
  name: "records", noun: "record",
  usualSort: () => view.run ? "time" : "-time",
  isUrgent: isRejection,
  isOpen: (entry) => view.tab === "records" && entry.id === view.open,
  details: detailsOf,
  columns: [
    { heading: "Time", className: "time", sort: "time", value: ({ index }) => index, cell: timeCell },
    { heading: "Tenant", className: "name", sort: "tenant", value: ({ tenant }) => tenant,
      cell: ({ tenant }) => tenantLink(tenant) },
    { heading: "Outcome", className: "outcome", sort: "outcome", value: ({ outcome }) => outcome,
      cell: ({ outcome, type, event }) => badge(type === "alert" ? "refused" : outcome, outcome || event || type) },
    { heading: "What", className: "main", cell: summaryCell },
    { heading: "Rows", className: "number", sort: "rows", value: ({ rows }) => rows,
      cell: ({ rows }) => rows >= 0 && number(rows) },
    { heading: "Duration", className: "number", sort: "duration", value: ({ us }) => us,
      cell: ({ us }) => us > 0 && duration(us) },
  ],
};
