// One kernel in full, in a dialog. Its address is #@ID, so that it can be linked to.
import { findKernel, kernelColour, listings, reportColumns } from "./data.js";
import { button, hideTooltip, make, swatch, tiles, titled } from "./dom.js";
import { findingView } from "./findings.js";
import { formatBytes, formatCount, formatPlural, formatReal, formatShare, formatTime } from "./format.js";
import { histogramChart } from "./histogram.js";
import { columnText } from "./kernels.js";
import { listingView } from "./listing.js";
import { stallBreakdown, stallSamples } from "./stalls.js";
import { makeTable } from "./table.js";

/** @param {Kernel} kernel */
function kernelTiles(kernel) {
  const { theoretical_occupancy_percent: reachable, memory_peak_percent: ofPeak } = kernel.limits ?? {};
  /** @type {Record<string, string | false>} */
  const notes = {
    occupancy_percent: reachable != null && `${reachable.toFixed(0)}% possible`,
    memory_gbps: ofPeak != null && `${ofPeak.toFixed(0)}% of peak`,
  };
  return tiles([
    ["Time", formatTime(kernel.total_ns), `${formatShare(kernel.share)} of all`],
    ["Launches", formatCount(kernel.launches), kernel.unfinished ? `${formatCount(kernel.unfinished)} unfinished`
      : kernel.timed < kernel.launches && `${formatCount(kernel.timed)} timed`],
    ["Mean", formatTime(kernel.mean_ns)],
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
  return kernel.timed > 0 && titled("Launch durations", chart, make("ul", "legend",
    Object.entries(marks).map(([name, ns]) => make("li", "", make("span", "muted", `${name} `), formatTime(ns)))));
}

/** @param {Kernel} kernel */
function variantsView({ variants = [] }) {
  return variants.length > 0 && titled("Variants", makeTable([
    { title: "Binary", kind: "text", value: (variant) => variant.id, show: (id) => make("code", "", `@${id}`) },
    { title: "SIMD", value: (variant) => variant.simd },
    { title: "Registers", value: (variant) => variant.registers },
    { title: "SLM", value: (variant) => variant.slm_bytes, show: formatBytes },
    { title: "Spills", value: (variant) => variant.spill_bytes, show: formatBytes },
    { title: "Time", value: (variant) => variant.total_ns, show: formatTime },
  ], variants, { limit: 5 }).node);
}

/** @param {Kernel} kernel */
function shapesView({ variants = [], omitted_parts: omitted }) {
  const shapes = variants.flatMap((variant) => variant.shapes);
  const sizes = (/** @type {number[] | null} */ three) => three?.join(" × ");
  return shapes.length > 0 && titled("Launch sizes", makeTable([
    { title: "Groups", kind: "text", value: (shape) => sizes(shape.groups) },
    { title: "Group size", kind: "text", value: (shape) => sizes(shape.group_size) },
    { title: "Launches", value: (shape) => shape.launches },
    { title: "Time", value: (shape) => shape.total_ns, show: formatTime },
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
      { title: "Value", hint: "A count is per launch", value: (metric) => metric.value, show: formatReal },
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
    kernelTiles(kernel),
    kernel.missing_figures && make("p", "note", kernel.missing_figures),
    kernel.findings?.length && make("ul", "stack findings", kernel.findings.map((finding) => findingView(finding))),
    make("div", "columns", durationsView(kernel, chart),
      kernel.stalls && samples > 0 &&
        titled(`Stall reasons, of ${formatPlural(samples, "sample")}`, stallBreakdown(kernel.stalls))),
    own.map((listing) => listingView(listing, (kernel.variants?.length ?? 0) > 1)),
    make("div", "columns", variantsView(kernel), shapesView(kernel)),
    countersView(kernel),
    (!kernel.variants || (samples > 0 && !own.length)) && make("p", "note", "To keep this page small, only the " +
      `heaviest kernels are in it whole. For this one: zeprof report --format html --kernel @${kernel.id}`));
}

/** @param {HTMLElement} parent */
export function kernelDialog(parent) {
  /** @type {ReturnType<typeof histogramChart> | undefined} */
  let chart;
  /** @type {HTMLDialogElement} */
  const dialog = make("dialog", {
    "aria-labelledby": "kernel-title",
    click: (event) => event.target === dialog && dialog.close(),
    close: () => {
      if (dialog.open) return;
      hideTooltip();
      history.replaceState(null, "", "#");
    },
  });

  /** @param {string} id */
  const open = (id) => {
    const kernel = findKernel(id);
    if (!kernel || (dialog.open && dialog.dataset.kernel === id)) return;
    chart?.destroy();
    chart = kernel.histogram && histogramChart(kernel.histogram, kernelColour(id));
    hideTooltip();
    dialog.dataset.kernel = id;
    dialog.replaceChildren(
      make("header", "row", swatch(kernelColour(id)), make("h2", { id: "kernel-title", class: "clip" }, kernel.label),
        make("code", "muted", `@${id}`), make("span", "push"), button("Close", () => dialog.close())),
      kernelBody(kernel, chart?.holder));
    dialog.showModal();
    dialog.scrollTop = 0;
    history.replaceState(null, "", `#@${id}`);
  };
  const followAddress = () => location.hash.startsWith("#@") && open(location.hash.slice(2));

  parent.append(dialog);
  addEventListener("openkernel", (event) => open(/** @type {CustomEvent<string>} */ (event).detail));
  addEventListener("hashchange", followAddress);
  followAddress();
}
