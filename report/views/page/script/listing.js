// Source beside assembly. Choosing a row on one side marks its counterparts on the other.
import { make, titled } from "./dom.js";
import { formatCount, formatShare } from "./format.js";
import { rankedReasons, stallBar, stallSamples } from "./stalls.js";

/** @typedef {{row: ListingRow, node: HTMLTableRowElement}} Shown */

/** @param {number} offset */
function hexadecimal(offset) {
  return `0x${offset.toString(16)}`;
}

/** Scrolls the pane alone, not the dialog around it. @param {HTMLElement} pane @param {Shown[]} shown */
function revealHottest(pane, shown) {
  const hottest = shown.reduce((best, next) =>
    (stallSamples(next.row.stalls) > stallSamples(best.row.stalls) ? next : best), shown[0]);
  if (hottest) pane.scrollTop = hottest.node.offsetTop - pane.clientHeight / 2;
}

/**
 * @param {Listing} listing @param {ListingRow[]} rows @param {string[]} headings of the place and the text
 * @param {(row: ListingRow) => void} choose
 */
function listingPane(listing, rows, headings, choose) {
  const fullSamples = Math.max(...rows.map((row) => stallSamples(row.stalls)));
  const waits = rows.some((row) => row.waits_for != null);
  const body = make("tbody", "");
  const shown = rows.map((row, i) => {
    const { stalls, offset, file = 0, line = 0 } = row;
    const previous = rows[i - 1];
    if (offset == null && (previous?.file !== file || previous.line !== line - 1)) {
      const path = listing.files[file];
      body.append(make("tr", "muted", make("td", { colspan: 5, title: path },
        previous?.file === file ? "⋯" : make("strong", "", path.split("/").pop()))));
    }
    const node = make("tr", { class: "opens", tabindex: stalls && 0, click: () => choose(row),
      keydown: (event) => event.key === "Enter" && choose(row) },
    make("td", "number", stalls && formatShare(stallSamples(stalls) / listing.samples)),
    make("td", "", stalls && stallBar(stalls, fullSamples)),
    make("td", "muted", stalls && rankedReasons(stalls)[0][0].replace("Stall", "")),
    make("td", "number muted", offset == null ? String(line) : hexadecimal(offset)),
    waits && make("td", "muted", row.waits_for != null && hexadecimal(row.waits_for)),
    make("td", "", offset == null ? row.text : row.text?.trim().replace(/ +/g, " ")));
    body.append(node);
    return { row, node };
  });
  const titles = ["Samples", "", "Mostly", headings[0], ...(waits ? ["Waits for"] : []), headings[1]];
  const node = make("div", { class: "scroll listing", tabindex: 0, role: "group", "aria-label": headings[1] },
    make("table", "code", make("thead", "", make("tr", "", titles.map((title) => make("th", "", title)))), body));
  requestAnimationFrame(() => revealHottest(node, shown));
  return { node, shown };
}

/** @param {Listing} listing @param {boolean} named whether the kernel has other variants */
export function listingView(listing, named) {
  /** @param {ListingRow} chosen */
  const choose = (chosen) => {
    for (const { node: pane, shown } of panes) {
      const alike = shown.filter(({ row }) =>
        row === chosen || (row.line != null && row.line === chosen.line && row.file === chosen.file));
      for (const { node } of shown) node.classList.remove("chosen");
      for (const { node } of alike) node.classList.add("chosen");
      if (!alike.some(({ row }) => row === chosen)) revealHottest(pane, alike);
    }
  };
  const panes = [
    ...(listing.source.length ? [listingPane(listing, listing.source, ["Line", "Source"], choose)] : []),
    ...(listing.assembly.length ? [listingPane(listing, listing.assembly, ["Offset", "Assembly"], choose)] : []),
  ];
  return titled(named ? `Code of @${listing.variant}` : "Code",
    make("div", "panes", panes.map((pane) => pane.node)),
    listing.least_samples > 0 && make("p", "note", "This kernel is long, so instructions with fewer samples than " +
      `${formatCount(listing.least_samples)} are left out. zeprof stalls --asm lists all.`),
    listing.notes.map((note) => make("p", "note wrap", note)));
}
