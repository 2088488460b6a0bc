// One kernel in full, as its dialog shows it.
import { codeView } from "./code.js";
import { about, isScaled, kernelColour, listings, reportColumns, summedOver } from "./data.js";
import { make, swatch, tiles, titled } from "./dom.js";
import { findingView } from "./findings.js";
import {
  formatBytes, formatCount, formatPercent, formatPlural, formatReal, formatShare, formatTime, marked,
} from "./format.js";
import { histogramChart } from "./histogram.js";
import { columnText, timeAndShare } from "./kernels.js";
import { wholePlaceText } from "./places.js";
import { stallBreakdown, stallSamples } from "./stalls.js";
import { makeTable } from "./table.js";

/** @param {Kernel} kernel */
function kernelTiles(kernel) {
  const { theoretical_occupancy_percent: reachable, memory_peak_percent: ofPeak } = kernel.limits ?? {};
  /** @type {Record<string, string | false>} */
  const notes = {
    occupancy_percent: reachable != null && `${formatPercent(reachable)} possible`,
    memory_gbps: ofPeak != null && `${formatPercent(ofPeak)} of peak`,
  };
  const [time, share] = timeAndShare(kernel);
  return tiles([
    ["Time", time, `${share} of all`],
    ["Launches", formatCount(kernel.launches), kernel.unfinished ? `${formatCount(kernel.unfinished)} unfinished`
      : kernel.timed < kernel.launches && `${formatCount(kernel.timed)} timed`],
    ["Mean", marked(isScaled(kernel), formatTime(kernel.mean_ns))],
    ...reportColumns.filter((column) => column.is_figure).map((column) =>
      /** @type {import("./dom.js").Tile} */ ([column.title, columnText(column, kernel), notes[column.key]])),
    ["Energy", kernel.energy_j != null && `~${formatReal(kernel.energy_j)} J`],
  ]);
}

/** @param {Kernel} kernel @param {HTMLElement | undefined} chart */
function durationsView(kernel, chart) {
  const percentiles = Object.fromEntries(reportColumns.filter((column) => column.is_percentile)
    .map(({ title, key }) => [title, Reflect.get(kernel, key)]));
  const marks = { Least: kernel.min_ns, Median: kernel.p50_ns, ...percentiles, Most: kernel.max_ns };
  const title = isScaled(kernel) ? `Durations of the ${formatCount(kernel.timed)} timed launches` : "Launch durations";
  return kernel.timed > 0 && titled(title, chart, make("ul", "legend",
    Object.entries(marks).map(([name, ns]) => make("li", "", make("span", "muted", `${name} `), formatTime(ns)))));
}

/** @param {Kernel} kernel */
function variantsView(kernel) {
  const { variants = [] } = kernel;
  return variants.length > 0 && titled("Variants", makeTable([
    { title: "Binary", kind: "text", value: (variant) => variant.id, show: (id) => make("code", "", `@${id}`) },
    { title: "SIMD", value: (variant) => variant.simd },
    { title: "Registers", value: (variant) => variant.registers },
    { title: "SLM", value: (variant) => variant.slm_bytes, show: formatBytes },
    { title: "Spills", value: (variant) => variant.spill_bytes, show: formatBytes },
    { title: "Time", value: (variant) => variant.total_ns, show: (ns) => marked(isScaled(kernel), formatTime(ns)) },
  ], variants, { limit: 5 }).node);
}

/** @param {Kernel} kernel */
function shapesView(kernel) {
  const { variants = [], omitted_parts: omitted } = kernel;
  const shapes = variants.flatMap((variant) => variant.shapes);
  const sizes = (/** @type {number[] | null} */ three) => three?.join(" × ");
  return shapes.length > 0 && titled("Launch sizes", makeTable([
    { title: "Kokkos label", kind: "text", value: (shape) => shape.kokkos_label },
    { title: "Groups", kind: "text", value: (shape) => sizes(shape.groups) },
    { title: "Group size", kind: "text", value: (shape) => sizes(shape.group_size) },
    { title: "Launches", value: (shape) => shape.launches },
    { title: "Time", value: (shape) => shape.total_ns, show: (ns) => marked(isScaled(kernel), formatTime(ns)) },
  ], shapes, { limit: 5 }).node,
  omitted && make("p", "note", "The lightest are left out; zeprof report --by shape lists all."));
}

/** @param {Kernel} kernel */
function countersView(kernel) {
  const metrics = Object.entries(kernel.metrics ?? {}).map(([name, metric]) => ({ name, ...metric }));
  return metrics.length > 0 && make("details", "counters",
    make("summary", "", make("h3", "", formatPlural(metrics.length, "counter"))),
    makeTable([
      { title: "Counter", kind: "text", value: (metric) => metric.name, show: (name) => make("code", "", name) },
      { title: "Value", hint: "A count is per launch", value: (metric) => metric.value,
        show: (value, { source }) => marked(source === "stream", formatReal(value)) },
      { title: "Unit", kind: "text", value: (metric) => metric.unit },
      { title: "From", kind: "text", value: (metric) => metric.source },
      { title: "Samples", hint: "Launches queried, and rows streamed", value: (metric) => metric.samples },
      { title: "Covers", hint: "The share of the kernel's time that the samples stand for",
        value: (metric) => metric.coverage, show: (share) => formatShare(share, 0) },
    ], metrics, { limit: 200 }).node);
}

/** @param {Kernel} kernel @param {HTMLElement | undefined} chart */
function kernelBody(kernel, chart) {
  const samples = stallSamples(kernel.stalls), own = listings.filter((listing) => listing.kernel === kernel.id);
  return make("div", "stack loose",
    kernel.name !== kernel.label && make("p", { class: "code muted wrap full-name", tabindex: 0 }, kernel.name),
    kernel.place && make("p", "wrap whole-place", kernel.place_is === "body" ? "Written in " : "First launched in ",
      make("code", "", wholePlaceText(kernel.place))),
    kernelTiles(kernel),
    summedOver && make("p", "note", `Its time and launches are ${summedOver}.`),
    kernel.missing_figures && make("p", "note", kernel.missing_figures),
    kernel.findings?.length && make("ul", "stack findings", kernel.findings.map((finding) => findingView(finding))),
    make("div", "columns", durationsView(kernel, chart),
      kernel.stalls && samples > 0 &&
        titled(`Stall reasons, of ${formatPlural(samples, "sample")}`, stallBreakdown(kernel.stalls))),
    own.map((listing) => codeView(listing, (kernel.variants?.length ?? 0) > 1)),
    make("div", "columns", variantsView(kernel), shapesView(kernel)),
    countersView(kernel),
    (!kernel.variants || (samples > 0 && !own.length)) && make("p", "note", "To keep this page small, only the " +
      `heaviest kernels are in it whole. For this one: zeprof report ${about.trace_argument} --format html ` +
      `--kernel @${kernel.id}`));
}

/** The dialog's heading and body, and how to release its chart. @param {Kernel} kernel */
export function kernelContent(kernel) {
  const colour = kernelColour(kernel.id), chart = kernel.histogram && histogramChart(kernel.histogram, colour);
  return {
    heading: [swatch(colour), make("h2", { id: "dialog-title", class: "clip" }, kernel.label),
      make("code", "muted", `@${kernel.id}`)],
    body: kernelBody(kernel, chart?.holder),
    destroy: chart?.destroy,
  };
}
