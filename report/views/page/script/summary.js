// The first screen: what ran, where the time went, and what to try.
import { about, kernelColour, kernels, report } from "./data.js";
import { make, meter, section, splitBar, swatch, tiles, titled } from "./dom.js";
import { findingView, kernelLink } from "./findings.js";
import { formatBytes, formatPlural, formatReal, formatShare, formatTime } from "./format.js";

const SUMMARY_KERNELS = 7;
const SUMMARY_FINDINGS = 4;

/** What the GPU was doing or waiting for: the key in the report, its words, and its colour. */
const TIME_USES = [
  ["kernels", "Running kernels", "var(--strong)"],
  ["copying", "Only copying", "var(--series-1)"],
  ["compiling", "Idle: compiling", "var(--series-3)"],
  ["allocating", "Idle: allocating", "var(--series-6)"],
  ["launching", "Idle: launching", "var(--series-4)"],
  ["waiting", "Idle: in a wait", "var(--other)"],
  ["outside", "Idle: host code", "var(--idle)"],
  ["profiler", "Idle: waiting for zeprof", "var(--series-5)"],
  ["between_processes", "Idle: between processes", "var(--slate)"],
];

/** @param {Process[]} processes */
export function runTitle(processes) {
  return processes[0]?.command || about.trace;
}

function runFacts() {
  const used = report.devices.filter((device) => device.commands);
  const names = [...new Set((used.length ? used : report.devices).map((device) => device.name))];
  const processCount = report.processes.length + (report.omitted.processes ?? 0);
  return [
    names.join(", "),
    used.length > 1 && !report.omitted.devices && formatPlural(used.length, "device"),
    processCount > 1 && formatPlural(processCount, "process", "processes"),
    about.start_ms > 0 &&
      new Date(about.start_ms).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
    about.trace,
  ].filter(Boolean).join("  ·  ");
}

function cautions() {
  const unfinished = report.processes.filter((process) => !process.finished).length;
  const inFlight = kernels.find((kernel) => kernel.unfinished);
  const caveats = [
    report.losses.length > 0 && `${formatPlural(report.losses.length, "kind")} of data lost`,
    report.warnings.length > 0 && formatPlural(report.warnings.length, "warning"),
  ].filter(Boolean).join(" and ");
  const texts = [
    unfinished > 0 && `${formatPlural(unfinished, "process", "processes")} did not finish.`,
    inFlight && `${inFlight.label} was still in flight.`,
    report.summary.filtered && "Some kernels were left out of the recording, so busy and idle time are not known.",
    about.selected && "This page shows a selection of the run.",
    caveats && `The trace has ${caveats}.`,
  ].filter(Boolean);
  return texts.length > 0 &&
    make("p", "caution wrap", `${texts.join(" ")} `, caveats && make("a", { href: "#details" }, "See the details."));
}

function headlineTiles() {
  const { summary, transfers } = report;
  const bytes = transfers.reduce((sum, transfer) => sum + (transfer.bytes ?? 0), 0);
  const { gpu_busy_ns: busyNs, gpu_span_ns: spanNs, filtered } = summary;
  const busy = spanNs && busyNs != null && !filtered ? busyNs / spanNs : null;
  return tiles([
    ["GPU busy", busy != null && (summary.estimated ? "~" : "") + formatShare(busy, 0),
      `${formatTime(summary.gpu_busy_ns)} of ${formatTime(summary.gpu_span_ns)}`],
    ["Kernel time", summary.launches > 0 && formatTime(summary.kernel_ns),
      formatPlural(summary.launches, "launch", "launches")],
    ["Copy time", transfers.length > 0 && formatTime(summary.transfer_ns), formatBytes(bytes)],
    ["Wall time", formatTime(summary.wall_ns),
      summary.compile_ns ? `${formatTime(summary.compile_ns)} compiling` : false],
    ["Energy", summary.energy_j != null && `${formatReal(summary.energy_j)} J`,
      summary.power_w != null && `${formatReal(summary.power_w)} W on average`],
  ]);
}

function timeUse() {
  const { idle_ns: idle, gpu_span_ns: span, gpu_busy_ns: busy } = report.summary;
  if (!idle || !span || busy == null) return null;
  // Idle time is each process's own, so where several share a device it does not add up with the device's.
  const own = report.omitted.processes ? busy : report.processes.reduce((sum, it) => sum + (it.gpu_busy_ns ?? 0), 0);
  /** @type {Record<string, number>} */
  const times = { ...idle, kernels: own - idle.copying };
  const total = Object.values(times).reduce((sum, ns) => sum + ns, 0);
  const parts = TIME_USES.filter(([key]) => times[key] > 0).map(([key, name, colour]) =>
    ({ name, colour, share: times[key] / total, title: `${name}: ${formatTime(times[key])}` }));
  const whose = report.processes.filter((process) => process.gpu_span_ns).length > 1 ? ", over all processes" : "";
  return titled(`From the first command to the last${whose}`, splitBar(parts),
    make("ul", "legend", parts.filter(({ share }) => share >= 0.0005).map(({ name, colour, share, title }) =>
      make("li", { class: "row", title }, swatch(colour), name, make("span", "muted", formatShare(share))))));
}

function kernelShares() {
  const restCount = kernels.length - SUMMARY_KERNELS + (report.omitted.kernels ?? 0);
  return titled("Kernel time", make("ul", "shares", kernels.slice(0, SUMMARY_KERNELS).map((kernel) => make("li", "",
    kernelLink(kernel), meter(kernel.share ?? 0, kernelColour(kernel.id)),
    make("span", "number", formatTime(kernel.total_ns)), make("span", "number muted", formatShare(kernel.share))))),
  restCount > 0 && make("a", { href: "#kernels" }, `and ${formatPlural(restCount, "more kernel")}`),
  !kernels.length && make("p", "muted", "No kernel was launched."));
}

/** The run's findings, then the main one of each kernel in order of time. */
function advice() {
  const views = [
    ...report.findings.map((finding) => findingView(finding, [make("strong", "", "Whole run")])),
    ...kernels.filter((kernel) => kernel.findings?.length).slice(0, SUMMARY_FINDINGS).flatMap((kernel) =>
      (kernel.findings ?? []).slice(0, 1).map((finding) => findingView(finding, [kernelLink(kernel)]))),
  ].slice(0, SUMMARY_FINDINGS);
  if (views.length) return make("ul", "stack findings", views);
  return make("p", "muted", kernels.some((kernel) => kernel.missing_figures || Object.keys(kernel.metrics ?? {}).length)
    ? "No rule found a bottleneck. Open a kernel for its counters and stalls."
    : "Nothing stands out in the times. This trace has no counters, which would say why each kernel takes its " +
      "time: record with --collect query,stalls.");
}

export function summarySection() {
  const title = runTitle(report.processes);
  return make("section", { id: "summary", class: "stack summary", "aria-label": "Summary" },
    make("div", "", make("h1", { class: "clip", title }, title), make("p", "muted wrap facts", runFacts())),
    cautions(),
    make("div", "card", headlineTiles()),
    make("div", "columns",
      section("where", "Where the time went", [], make("div", "stack loose", timeUse(), kernelShares())),
      section("advice", "What to try", [], advice())));
}
