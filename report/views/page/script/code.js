// A kernel's code: the causes of its stalls, its listing, and what the binary alone says about it.
import { about } from "./data.js";
import { make, meter, titled } from "./dom.js";
import { findingView } from "./findings.js";
import { formatCount, formatShare } from "./format.js";
import { hexadecimal, listingView } from "./listing.js";
import { placeText, wholePlaceText } from "./places.js";
import { makeTable } from "./table.js";

/** @typedef {(spot: CodeSpot, text?: string) => HTMLElement} SpotLink */

/** The classes of instructions that have a column. */
const MIX_TITLES = {
  float: "Float", fp64: "FP64", integer: "Integer", move: "Moves", math: "Math", xmx: "XMX", load: "Loads",
  store: "Stores", atomic: "Atomics", spill: "Spills", barrier: "Barriers",
};

/** @param {CodeSpot} spot */
function spotText({ place, offset }) {
  return (place?.file && placeText(place)) || (offset == null ? null : hexadecimal(offset));
}

/** @param {Listing} listing @param {SpotLink} link */
function causesView({ causes, stalled }, link) {
  return causes?.length && titled("What causes the stalls", make("div", "causes", makeTable([
    { title: "Stalls", kind: "wide", value: (cause) => cause.samples, show: (samples) =>
      make("div", "gauge", meter(samples / stalled, "var(--series-5)"), formatShare(samples / stalled)) },
    { title: "Cause", kind: "text", value: (cause) => cause.description, show: (text, { chain }) =>
      make("div", "", text, make("ul", "chain note", chain.map((it) => make("li", "", link(it, it.description))))) },
    { title: "Where", kind: "text", value: spotText, show: (_, cause) =>
      make("code", "", link(cause), cause.after && [", after ", link({ place: cause.after })]) },
  ], causes, { limit: 5, sortedBy: "Stalls" }).node));
}

/** The whole kernel, its loops and the functions that it calls. @param {Code} code @param {SpotLink} link */
function mixView(code, link) {
  const parts = [
    { totals: /** @type {CodeTotals} */ (code), name: make("span", "", "All") },
    ...code.loops.map((loop) => {
      const spot = { place: loop.place, offset: loop.first_offset };
      const more = loop.place?.line && loop.last_line && loop.last_line > loop.place.line ? `-${loop.last_line}` : "";
      return { totals: loop, name: make("span", { style: `padding-left:${Math.min(loop.depth, 8) + 1}em` },
        link(spot, `Loop ${spotText(spot)}${more}`)) };
    }),
    ...code.functions.map((it) => ({ totals: it,
      name: link({ place: it.place, offset: it.first_offset }, `Function ${it.place?.function ?? it.name ?? ""}`) })),
  ];
  /** @typedef {(typeof parts)[number]} Part */
  return titled("Instructions in the code, however often they run", make("div", "mix", makeTable([
    { title: "Code", kind: "text", value: (part) => parts.indexOf(part), show: (_, part) => part.name },
    { title: "Instructions", value: ({ totals }) => totals.instructions },
    ...Object.entries(MIX_TITLES).filter(([key]) => code.mix[key])
      .map(([key, title]) => ({ title, value: (/** @type {Part} */ { totals }) => totals.mix[key] })),
    { title: "Live registers", value: ({ totals }) => totals.peak_live_registers },
  ], parts, { limit: 8 }).node),
  make("p", "", `At most ${code.peak_live_registers}${code.registers ? ` of ${code.registers}` : ""} registers are ` +
    "live, at ", link({ place: code.peak_place, offset: code.peak_offset }), "."));
}

/** @param {Code} code @param {SpotLink} link */
function memoryAccessViews({ messages, spills }, link) {
  /** @type {import("./table.js").Column<CodeSpot & {loop_depth: number}>[]} */
  const where = [
    { title: "Loop depth", value: (row) => row.loop_depth },
    { title: "Where", kind: "text", value: spotText, show: (_, row) => make("code", "", link(row)) },
  ];
  return make("div", "columns",
    messages.length > 0 && titled("Memory messages", make("div", "messages", makeTable([
      { title: "Message", kind: "text", value: (message) => message.description },
      { title: "Count", value: (message) => message.count }, ...where,
    ], messages, { limit: 6 }).node)),
    spills.length > 0 && titled("Spills", makeTable([
      { title: "Stores", value: (site) => site.stores }, { title: "Reloads", value: (site) => site.loads }, ...where,
    ], spills, { limit: 6 }).node));
}

/** @param {Listing} listing */
function lengthNote({ least_samples: least, samples, code, variant }) {
  const command = `zeprof ${samples ? "stalls" : "code"} ${about.trace_argument} --kernel @${variant} --asm`;
  const lacks = least && samples ? `instructions with fewer samples than ${formatCount(least)} are`
    : least ? "its instructions are" : code?.omitted && "some rows are";
  return lacks && make("p", "note wrap", `This kernel is long, so ${lacks} left out. For all: ${command}`);
}

/** @param {Listing} listing @param {boolean} named whether the kernel has other variants */
export function codeView(listing, named) {
  const { code } = listing, panes = listingView(listing);
  /** @type {SpotLink} */
  const link = (spot, text) => make("button", { class: "link wrap", click: () => panes.reveal(spot),
    title: spot.place ? wholePlaceText(spot.place) : "" }, text ?? spotText(spot));
  return make("div", "stack loose",
    named && make("h2", "", `Variant @${listing.variant}`),
    causesView(listing, link),
    code?.findings.length && titled("Found in the code",
      make("ul", "stack findings", code.findings.map((finding) => findingView(finding)))),
    titled("Code", panes.node, lengthNote(listing), listing.notes.map((note) => make("p", "note wrap", note))),
    code && [mixView(code, link), memoryAccessViews(code, link)]);
}
