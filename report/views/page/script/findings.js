// Findings, and the link by which every part of the page opens a kernel.
import { findKernel, isScaled, kernelColour, openKernel, report } from "./data.js";
import { make, swatch, withOptions } from "./dom.js";
import { formatCount, formatPlural, formatTime, marked } from "./format.js";
import { placeView } from "./places.js";

/** The first few findings are unfolded, and more are listed by their headings. The rest come on request. */
const FINDINGS_UNFOLDED = 3;
const FINDINGS_LISTED = 10;

/** @param {Kernel} kernel */
export function kernelLink(kernel) {
  return make("span", "row", swatch(kernelColour(kernel.id)),
    make("button", { class: "link clip", title: kernel.name, click: () => openKernel(kernel.id) }, kernel.label));
}

/** @param {Finding} finding @param {import("./dom.js").Child} [subject] what it is about */
export function findingView(finding, subject, unfolded = true) {
  const { rule, confidence, evidence, advice, place, gain_ns: gain } = finding;
  return make("li", "finding", make("details", { open: unfolded ? "open" : "" },
    make("summary", "row", subject, make("span", "badge strong", rule),
      confidence === "likely" && make("span", "note", "likely"), placeView(place),
      make("span", "push gain", gain != null && [make("span", "note", "saves up to "),
        make("strong", "", marked(isScaled(findKernel(finding.kernel ?? "")), formatTime(gain)))])),
    make("p", "muted wrap", evidence),
    advice && make("p", "wrap", withOptions(advice))));
}

/** @param {Finding} finding */
function subjectOf({ kernel: id }) {
  const kernel = findKernel(id ?? "");
  return kernel ? kernelLink(kernel) : make("strong", "", id ? `@${id}` : "Whole run");
}

/** Every finding of the run and of its kernels, by gain; or false if there is none. */
export function findingList() {
  const all = report.ranked_findings, omitted = report.omitted.ranked_findings;
  /** @param {number} from @param {number} [to] */
  const views = (from, to) =>
    all.slice(from, to).map((finding, i) => findingView(finding, subjectOf(finding), from + i < FINDINGS_UNFOLDED));
  const list = make("ul", "stack findings", views(0, FINDINGS_LISTED));
  const more = make("button",
    { class: "link", click: () => { list.append(...views(FINDINGS_LISTED)); more.remove(); } },
    `Show ${formatPlural(all.length - FINDINGS_LISTED, "more finding")}`);
  return all.length > 0 && make("div", "stack", list, all.length > FINDINGS_LISTED && more,
    omitted && make("p", "note", `${formatCount(omitted)} more, with smaller gains, are with their kernels.`));
}
