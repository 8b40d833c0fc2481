// The filter fields. They are made once and then only updated, so that they keep the focus.
/* exported makeControls, updateFields, updateChips */

const MOST_OPTIONS = 300;
const LONGEST_OPTION = 90;
const SEARCH_PAUSE_MS = 200;
// The others are chosen from a record.
const LISTED_FACETS = FACETS.filter(({ key }) => key !== "client" && key !== "by");
const TEXT_FILTERS = new Map([["search", "Search"], ["since", "From"], ["until", "Before"]]);

/** @param {string} key */
const field = (key) => /** @type {HTMLInputElement | HTMLSelectElement} */ (byId(`filter-${key}`));

/** @param {string} key */
const isUnreadable = (key) =>
  (key === "since" || key === "until") && view[key] !== "" && Number.isNaN(readMoment(view[key]));

/** @param {(changes: View, replaces?: boolean) => void} change goes to this view with the changes */
function makeControls(change) {
  byId("fields").prepend(...LISTED_FACETS.map(({ key, label }) => {
    const select = element("select");
    select.id = `filter-${key}`;
    select.addEventListener("change", () => change({ [key]: select.value }));
    return element("label", "", label, select);
  }));
  for (const key of TEXT_FILTERS.keys()) {
    const input = field(key);
    let timer = 0;
    let isTyping = false; // all that is typed in one go is one step for Back
    const apply = () => {
      clearTimeout(timer);
      if (input.value === view[key]) return;
      const listsRecords = key === "search" && !view.tab;
      change({ [key]: input.value, ...listsRecords ? { tab: "records" } : {} }, isTyping);
      isTyping = document.activeElement === input;
    };
    input.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(apply, SEARCH_PAUSE_MS);
    });
    input.addEventListener("blur", () => { isTyping = false; });
    addEventListener("popstate", () => { isTyping = false; });
  }
  byId("toggle").addEventListener("click", () => {
    byId("toggle").ariaExpanded = String(byId("fields").classList.toggle("shown"));
  });
}

/**
 * The commonest values, by name, each with the number of records that it would give.
 * @param {Facet} facet
 * @param {Map<string, number>} counts
 */
function updateOptions({ key, show = (value) => value }, counts) {
  const common = [...counts].sort((left, right) => right[1] - left[1]).slice(0, MOST_OPTIONS);
  const values = new Set([...common.map(([value]) => value), view[key]].filter(Boolean));
  const options = [...values].map((value) => {
    const label = `${clipped(show(value), LONGEST_OPTION)} (${number(counts.get(value) ?? 0)})`;
    return new Option(visible(label), value);
  }).sort((left, right) => NAMES.compare(left.text, right.text));
  const rest = new Option(`and ${number(counts.size - MOST_OPTIONS)} rarer ones: use the search`, "");
  rest.disabled = true;
  field(key).replaceChildren(new Option("All", ""), ...options, ...counts.size > MOST_OPTIONS ? [rest] : []);
}

/** A filter in force, as a link that takes it away. @param {string} key */
function chip(key) {
  const facet = FACETS.find((candidate) => candidate.key === key);
  const label = facet?.label ?? TEXT_FILTERS.get(key);
  const value = clipped(facet?.show?.(view[key]) ?? view[key], LONGEST_OPTION);
  const note = isUnreadable(key) ? " is not a time, and is ignored" : "";
  const link = linkTo({ [key]: "" }, [`${label} `, named(value), note], "chip");
  link.ariaLabel = visible(`Remove the filter ${label}: ${value}${note}`);
  return link;
}

/** @param {Selected} selected */
function updateFields({ counts }) {
  for (const facet of LISTED_FACETS) updateOptions(facet, counts[FACETS.indexOf(facet)]);
  for (const key of [...LISTED_FACETS.map((facet) => facet.key), ...TEXT_FILTERS.keys()]) {
    if (field(key).value !== view[key]) field(key).value = view[key];
    field(key).classList.toggle("chosen", Boolean(view[key]));
  }
  for (const key of ["since", "until"]) field(key).ariaInvalid = String(isUnreadable(key));
}

function updateChips() {
  const inForce = FILTERS.filter((key) => view[key]);
  const none = Object.fromEntries(inForce.map((key) => [key, ""]));
  byId("chips").replaceChildren(
    ...inForce.map(chip), ...inForce.length > 1 ? [linkTo(none, "Clear all", "clear")] : []);
}
