// Source beside assembly. Choosing a row on one side marks its counterparts on the other.
import { make } from "./dom.js";
import { formatShare } from "./format.js";
import { rankedReasons, stallBar, stallSamples } from "./stalls.js";

/** @typedef {{row: ListingRow, node: HTMLTableRowElement}} Shown */

/** @param {number} offset */
export function hexadecimal(offset) {
  return `0x${offset.toString(16)}`;
}

/** Scrolls the pane alone, not the dialog around it. @param {HTMLElement} pane @param {Shown[]} shown */
function revealHottest(pane, shown) {
  const heat = (/** @type {Shown} */ { row }) => stallSamples(row.stalls) * 1000 + (row.live ?? 0);
  const hottest = shown.reduce((best, next) => (heat(next) > heat(best) ? next : best), shown[0]);
  if (hottest) pane.scrollTop = hottest.node.offsetTop - pane.clientHeight / 2;
}

/** @param {Listing} listing @param {ListingRow} row @param {CodeSpot} spot */
function isAt({ files }, { offset, file = -1, line }, spot) {
  return offset != null ? offset === spot.offset : files[file] === spot.place?.file && line === spot.place?.line;
}

/** Each column has a heading, a hint, a class, and what a row has in it. One that no row fills is left out.
 * @param {Listing} listing @param {ListingRow[]} rows @param {"Source" | "Assembly"} title */
function listingColumns(listing, rows, title) {
  const fullSamples = Math.max(...rows.map((row) => stallSamples(row.stalls)));
  const caused = (/** @type {ListingRow} */ row) => (listing.causes ?? [])
    .reduce((samples, cause) => samples + (isAt(listing, row, cause) ? cause.samples : 0), 0);
  /** @type {[string, string, string, (row: ListingRow) => import("./dom.js").Child][]} */
  const columns = [
    ["Causes", "The share of the stalls that it causes", "number cause",
      (row) => caused(row) && formatShare(caused(row) / listing.stalled)],
    ["Samples", "The share of the samples that were taken here", "number",
      ({ stalls }) => stalls && formatShare(stallSamples(stalls) / listing.samples)],
    ["", "", "", ({ stalls }) => stalls && stallBar(stalls, fullSamples)],
    ["Mostly", "", "muted", ({ stalls }) => stalls && rankedReasons(stalls)[0][0].replace("Stall", "")],
    ["Size", "Its instructions", "number muted", ({ instructions }) => instructions?.toString()],
    ["Live", "The most registers that hold a value here", "number muted", ({ live }) => live?.toString()],
    ["Waits for", "", "muted", ({ waits_for: offset }) => offset != null && hexadecimal(offset)],
    title === "Source" ? ["Line", "", "number muted", ({ line }) => String(line)]
      : ["Offset", "", "number muted", ({ offset = 0 }) => hexadecimal(offset)],
    [title, "", "", ({ text }) => (title === "Source" ? text : text?.trim().replace(/ +/g, " "))],
  ];
  return columns.filter(([heading, , , show]) => heading === title || rows.some(show));
}

/** @param {Listing} listing @param {ListingRow[]} rows @param {"Source" | "Assembly"} title
 * @param {(row: ListingRow) => void} choose */
function listingPane(listing, rows, title, choose) {
  const columns = listingColumns(listing, rows, title), body = make("tbody", "");
  const shown = rows.map((row, i) => {
    const { stalls, instructions, file = 0, line = 0 } = row, previous = rows[i - 1];
    if (title === "Source" && (previous?.file !== file || previous.line !== line - 1)) {
      const path = listing.files[file];
      body.append(make("tr", "muted", make("td", { colspan: columns.length, title: path },
        previous?.file === file ? "⋯" : make("strong", "", path.split("/").pop()))));
    }
    const node = make("tr", { class: "opens", tabindex: stalls || instructions ? 0 : "", click: () => choose(row),
      keydown: (event) => event.key === "Enter" && choose(row) },
    columns.map(([, , style, show]) => make("td", style, show(row))));
    body.append(node);
    return { row, node };
  });
  const headings = columns.map(([heading, hint]) => make("th", { title: hint }, heading));
  const node = make("div", { class: "scroll listing", tabindex: 0, role: "group", "aria-label": title },
    make("table", "code", make("thead", "", make("tr", "", headings)), body));
  requestAnimationFrame(() => revealHottest(node, shown));
  return { node, shown };
}

/** @param {Listing} listing */
export function listingView(listing) {
  /** @param {(row: ListingRow) => boolean} isMarked @param {ListingRow} [clicked] whose pane stays where it is */
  const mark = (isMarked, clicked) => {
    for (const { node: pane, shown } of panes) {
      const alike = shown.filter(({ row }) => isMarked(row));
      for (const { node } of shown) node.classList.remove("chosen");
      for (const { node } of alike) node.classList.add("chosen");
      if (!alike.some(({ row }) => row === clicked)) revealHottest(pane, alike);
    }
  };
  /** @param {ListingRow} chosen */
  const choose = (chosen) =>
    mark((row) => row === chosen || (row.line != null && row.line === chosen.line && row.file === chosen.file), chosen);
  const panes = [
    ...(listing.source.length ? [listingPane(listing, listing.source, "Source", choose)] : []),
    ...(listing.assembly.length ? [listingPane(listing, listing.assembly, "Assembly", choose)] : []),
  ];
  const node = make("div", "panes", panes.map((pane) => pane.node));
  return {
    node,
    /** Marks an instruction and its line, or all instructions of a line. @param {CodeSpot} spot */
    reveal(spot) {
      mark((row) => isAt(listing, spot.offset == null ? { ...row, offset: undefined } : row, spot));
      node.scrollIntoView({ block: "nearest" });
    },
  };
}
