// Draws the view that the address names, and moves between views without losing the reader's place.

/** What the filters last gave. Sorting, paging and opening a record reuse it. */
const latest = { filters: "", shown: /** @type {Shown | undefined} */ (undefined) };

function shownNow() {
  const filters = JSON.stringify(FILTERS.map((key) => view[key]));
  if (!latest.shown || latest.filters !== filters) {
    const selected = selectEntries();
    updateFields(selected);
    Object.assign(latest, { filters, shown: { matching: selected.matching, totals: totalsOf(selected.matching) } });
  }
  return /** @type {Shown} */ (latest.shown);
}

function draw() {
  readView();
  const tab = TABS.find(({ key }) => key === view.tab) ?? TABS[0];
  view.tab = tab.key;
  const shown = shownNow();
  byId("view").replaceChildren(element("div", "cards", tab.draw(shown)));
  byId("view").ariaLabel = tab.label;
  byId("tabs").replaceChildren(...TABS.map(({ key, label }) => {
    const link = linkTo({ tab: key }, label);
    link.id = `tab-${label.toLowerCase()}`;
    if (key === tab.key) link.ariaCurrent = "page";
    return link;
  }));
  updateChips();
  const matches = `${number(shown.matching.length)} of ${counted(entries.length, "record")} match`;
  byId("status").replaceChildren(
    !isFiltered() ? "" : tab.key === "records" ? matches : recordsLink({}, matches));
  document.title = `${tab.label} · rowfence audit review`;
}

const stops = () => [...document.querySelectorAll("a, button, input, select")];

/** @param {Element | null | undefined} target */
function focusOn(target) {
  const shown = target instanceof HTMLElement && target.offsetParent ? target : byId("view");
  shown.focus({ preventScroll: true });
  return shown;
}

/**
 * The focus stays on a control that is drawn again, at the same height in the window. After any
 * other link it goes to the open record, or to the start of the new view.
 * @param {string} address
 * @param {Element | null} from
 */
function go(address, from, replaces = false) {
  const top = from?.getBoundingClientRect().top ?? 0;
  const oldTab = view.tab;
  if (replaces || address === (location.hash || "#")) {
    history.replaceState(null, "", address);
  } else {
    history.replaceState({ stop: from ? stops().indexOf(from) : -1 }, "");
    history.pushState(null, "", address);
  }
  draw();
  if (from?.isConnected) return;
  const again = from?.id ? byId(from.id) : null;
  if (again && (view.tab === oldTab || again.closest("nav"))) {
    scrollBy(0, focusOn(again).getBoundingClientRect().top - top);
  } else {
    scrollTo(0, 0);
    if (!showOpenRecord()) focusOn(from?.matches(".chip") ? byId("chips").querySelector("a") : null);
  }
}

function showOpenRecord() {
  const open = document.querySelector("tr.open .gist");
  if (open) focusOn(open).scrollIntoView({ block: "start" });
  return Boolean(open);
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.hash || "#", link);
}

/** @param {KeyboardEvent} event */
function closeOnEscape(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement) return;
  const open = document.querySelector("tr.open .gist");
  if (event.key === "Escape" && open) {
    go(addressOf({ open: "" }), open);
    document.activeElement?.scrollIntoView({ block: "nearest" });
  }
}

function describeLog() {
  const { first, last } = about.summary;
  const range = first && last
    ? `${moment(Date.parse(first))} to ${moment(Date.parse(last))} UTC` : "No records";
  byId("range").textContent = visible([range, about.selection].filter(Boolean).join(" · "));
  if (!about.left_out) return;
  byId("partial").hidden = false;
  byId("partial").append(
    element("strong", "", `This page leaves out ${counted(about.left_out, "older record")}.`),
    ` It holds every record after ${moment(about.last_left_out_us / 1000 + 1000)}, and keeps refusals, ` +
    "failures, runs and slow statements from further back. Unfiltered totals cover the whole log; lists " +
    "and filtered totals cover what is held. For the rest, make a page with --tenant or --until.");
}

/** Paper has no next page to click on. @param {boolean} now */
function setPrinting(now) {
  if (now) printing.stop = stops().findIndex((stop) => stop === document.activeElement);
  printing.now = now;
  draw();
  if (!now && printing.stop >= 0) focusOn(stops()[printing.stop]);
}

describeLog();
makeControls((changes, replaces) => go(addressOf(changes), document.activeElement, replaces));
draw();
showOpenRecord();
document.addEventListener("click", followLink);
document.addEventListener("keydown", closeOnEscape);
byId("skip").addEventListener("click", () => byId("view").focus());
addEventListener("popstate", ({ state }) => {
  draw();
  if (state) focusOn(stops()[state.stop]);
  else if (!showOpenRecord()) focusOn(null);
});
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
