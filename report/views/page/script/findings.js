// Findings, and the link by which every part of the page opens a kernel.
import { kernelColour, openKernel } from "./data.js";
import { make, swatch } from "./dom.js";

/** @param {Kernel} kernel */
export function kernelLink(kernel) {
  return make("span", "row", swatch(kernelColour(kernel.id)),
    make("button", { class: "link clip", title: kernel.name, click: () => openKernel(kernel.id) }, kernel.label));
}

/** @param {Finding} finding @param {import("./dom.js").Child[]} subject what it is about */
export function findingView({ rule, confidence, evidence, advice }, subject = []) {
  return make("li", "finding",
    make("div", "row", subject, make("span", "badge strong", rule),
      confidence === "likely" && make("span", "note", "likely")),
    make("p", "muted", evidence),
    advice && make("p", "", advice));
}
