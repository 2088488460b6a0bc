// A sortable table that shows its first rows, and the rest on request.
import { make } from "./dom.js";
import { formatCount } from "./format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string | null | undefined} value What it sorts by. A column with none is left out.
 * @property {(value: any, row: Row) => import("./dom.js").Child} [show]
 * @property {string} [hint]
 * @property {"number" | "text" | "wide"} [kind] A number by default; "wide" is text that takes the spare room.
 */

const MORE_ROWS = 200;

/** Rows without a value come last, in either direction.
 * @template Row @param {Row[]} rows @param {Column<Row>} column @param {boolean} descending */
function sortedBy(rows, column, descending) {
  return [...rows].sort((first, second) => {
    const a = column.value(first), b = column.value(second);
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    const order = typeof a === "string" ? a.localeCompare(String(b), "en", { numeric: true }) : a - Number(b);
    return descending ? -order : order;
  });
}

/** @template Row @param {Column<Row>} column @param {Row} row */
function cellOf(column, row) {
  const value = column.value(row);
  const show = column.show ?? (column.kind && column.kind !== "number" ? String : formatCount);
  return make("td", column.kind ?? "number", value == null ? "–" : show(value, row));
}

/**
 * @template Row
 * @param {Column<Row>[]} allColumns
 * @param {Row[]} allRows
 * @param {{limit?: number, sortedBy?: string, open?: (row: Row) => void}} options
 *   `sortedBy` is the title of the column by which the rows already descend.
 */
export function makeTable(allColumns, allRows, options = {}) {
  const columns = allColumns.filter((column) => allRows.some((row) => column.value(row) != null));
  let sortColumn = columns.find((column) => column.title === options.sortedBy);
  let descending = true, rows = allRows, limit = options.limit ?? 12;

  const body = make("tbody", "");
  const more = make("button", { class: "link", click: () => { limit += MORE_ROWS; render(); } });
  const headings = columns.map((column) =>
    make("th", { class: column.kind ?? "number", scope: "col", title: column.hint },
      make("button", { click: () => sortBy(column) }, column.title)));

  /** @param {Column<Row>} column */
  function sortBy(column) {
    descending = column === sortColumn ? !descending : (column.kind ?? "number") === "number";
    sortColumn = column;
    render();
  }

  /** @param {Row} row */
  function lineOf(row) {
    const { open } = options;
    return make("tr", open ? { class: "opens", click: () => open(row) } : "",
      columns.map((column) => cellOf(column, row)));
  }

  function render() {
    body.replaceChildren(...(sortColumn ? sortedBy(rows, sortColumn, descending) : rows).slice(0, limit).map(lineOf));
    columns.forEach((column, i) => {
      headings[i].ariaSort = column !== sortColumn ? null : descending ? "descending" : "ascending";
    });
    more.hidden = rows.length <= limit;
    more.textContent = `Show more (${formatCount(rows.length - limit)} left)`;
  }

  render();
  const table = make("table", "", make("thead", "", make("tr", "", headings)), body);
  return {
    node: make("div", "stack", make("div", "scroll", table), more),
    /** @param {(row: Row) => boolean} passes @returns {Row[]} the rows that pass */
    filter(passes) {
      rows = allRows.filter(passes);
      render();
      return rows;
    },
  };
}
