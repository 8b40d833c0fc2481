// Tables that sort and page by the address, and that print whole.
/* exported NAMES, plainTable, sortedTable, countLink, printing */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {string} className
 * @property {(row: Row) => Content} cell
 * @property {string} [sort] its name in the address, where a leading `-` means largest first
 * @property {(row: Row) => number | string} [value] what it sorts by
 */

/**
 * @template Row
 * @typedef {object} Table
 * @property {string} name
 * @property {string} noun what a row is
 * @property {Column<Row>[]} columns
 * @property {() => string} usualSort
 * @property {(row: Row) => boolean} [isUrgent] such rows are marked, and lead the usual order
 * @property {(row: Row) => boolean} [isOpen]
 * @property {(row: Row) => Content} [details] of the open row
 */

const PAGE_ROWS = 100;
const NAMES = new Intl.Collator("en", { numeric: true });
const printing = { now: false, stop: -1 };

/** A count that leads to the records behind it. @param {number} count @param {View} filters */
const countLink = (count, filters, noun = "") => count
  ? recordsLink(filters, noun ? counted(count, noun) : number(count), "count")
  : element("span", "zero", "0");

/** @template Row @param {Table<Row>} table @param {Row} row */
function tableRows({ columns, isUrgent, isOpen, details }, row) {
  const line = element("tr", isUrgent?.(row) ? "urgent" : "", columns.map((column) => {
    const cell = element("td", column.className, column.cell(row));
    cell.dataset.heading = column.heading;
    return cell;
  }));
  if (!details || !isOpen?.(row)) return [line];
  const cell = element("td", "", details(row));
  cell.colSpan = columns.length;
  line.classList.add("open");
  return [line, element("tr", "details", cell)];
}

/**
 * @template Row
 * @param {Table<Row>} table
 * @param {Row[]} rows
 * @param {HTMLElement[]} headings
 */
function drawTable(table, rows, headings) {
  if (!rows.length) {
    return element("p", "empty", `No ${table.noun}s${isFiltered() ? " match these filters" : ""}.`);
  }
  return element("table", table.name, element("thead", "", element("tr", "", headings)),
    element("tbody", "", rows.flatMap((row) => tableRows(table, row))));
}

/**
 * @template Row
 * @param {Table<Row>} table
 * @param {Row[]} rows
 * @param {string} sort "" for the usual order
 */
function inOrder({ columns, usualSort, isUrgent }, rows, sort) {
  const used = sort || usualSort();
  const value = columns.find((column) => column.sort === used.replace("-", ""))?.value ?? (() => 0);
  const sign = used.startsWith("-") ? -1 : 1;
  const leads = sort || view.run ? undefined : isUrgent; // a run is told in the order that it happened
  return rows.map((row) => ({ row, key: value(row), first: Number(leads?.(row) ?? 0) }))
    .sort((left, right) => right.first - left.first || sign * (typeof left.key === "number"
      ? left.key - Number(right.key) : NAMES.compare(left.key, String(right.key))))
    .map(({ row }) => row);
}

/**
 * The first rows in the usual order; on paper, all.
 * @template Row
 * @param {Table<Row>} table
 * @param {Row[]} rows
 * @param {number} most
 */
function plainTable(table, rows, most) {
  return drawTable(table, inOrder(table, rows, "").slice(0, printing.now ? Infinity : most),
    table.columns.map(({ heading, className }) => element("th", className, heading)));
}

/** @template Row @param {Column<Row>} column @param {string} current */
function sortingHeading({ heading, className, sort }, current) {
  if (!sort) return element("th", `${className} unsorted`, heading);
  const startsLow = !className.includes("number") && sort !== "time";
  const next = current === `-${sort}` || (current !== sort && startsLow) ? sort : `-${sort}`;
  const link = linkTo({ sort: next }, heading);
  link.id = `sort-${sort}`;
  const cell = element("th", className, link);
  if (current.replace("-", "") === sort) cell.ariaSort = current === sort ? "ascending" : "descending";
  return cell;
}

/** @param {number} page from 0 @param {number} rowCount */
function pager(page, rowCount) {
  const last = Math.ceil(rowCount / PAGE_ROWS) - 1;
  /** @param {string} label @param {number} to */
  const step = (label, to) => to === page || to < 0 || to > last ? null
    : linkTo({ page: to ? String(to + 1) : "", open: "" }, label, `button ${label.toLowerCase()}`);
  const end = Math.min(rowCount, (page + 1) * PAGE_ROWS);
  const made = element("nav", "pager",
    element("span", "", `${number(page * PAGE_ROWS + 1)} to ${number(end)} of ${number(rowCount)}`),
    step("First", 0), step("Previous", page - 1), step("Next", page + 1), step("Last", last));
  made.ariaLabel = "Pages";
  return made;
}

/** @template Row @param {Table<Row>} table @param {Row[]} rows @returns {Child[]} */
function sortedTable(table, rows) {
  const isKnown = table.columns.some(({ sort }) => sort === view.sort.replace("-", ""));
  const sort = isKnown ? view.sort : "";
  const sorted = inOrder(table, rows, sort);
  const headings = table.columns.map((column) => sortingHeading(column, sort || table.usualSort()));
  if (printing.now || rows.length <= PAGE_ROWS) return [drawTable(table, sorted, headings)];

  const openAt = table.isOpen ? sorted.findIndex(table.isOpen) : -1;
  const asked = Math.max(0, (parseInt(view.page, 10) || 1) - 1) * PAGE_ROWS;
  const page = Math.floor((openAt < 0 ? Math.min(asked, rows.length - 1) : openAt) / PAGE_ROWS);
  view.page = page ? String(page + 1) : "";
  return [drawTable(table, sorted.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS), headings),
    pager(page, rows.length)];
}
