// The sections that are tables: ranks, copies, the host's side, and what the trace is made of.
import { about, deviceTitle, kernels, openKernel, report } from "./data.js";
import { make, meter, section, tiles, titled } from "./dom.js";
import { kernelLink } from "./findings.js";
import { formatBytes, formatCount, formatReal, formatShare, formatTime } from "./format.js";
import { makeTable } from "./table.js";

/** @param {string} list its key in the report */
function omittedNote(list) {
  return report.omitted[list] && make("p", "note",
    `${formatCount(report.omitted[list])} more are left out; zeprof report --format json has all.`);
}

/** @param {string} text */
function clippedText(text) {
  return make("div", { class: "clip", title: text }, text);
}

/** @param {Job} job */
function jobTiles({ ranks, slowest_rank: slowest, gpu_busy_ns: busy, wait_ns: wait, missing, empty, killed }) {
  const range = (/** @type {Spread | null} */ spread) => `${formatTime(spread?.min)} to ${formatTime(spread?.max)}`;
  return tiles([
    ["Ranks", formatCount(ranks)],
    ["Slowest rank", slowest != null && String(slowest), "has the most GPU work"],
    ["GPU busy, median", formatTime(busy?.median), range(busy)],
    ["Waiting, median", formatTime(wait?.median), range(wait)],
    ...Object.entries({ Missing: missing, Empty: empty, Killed: killed }).map(([name, list]) =>
      /** @type {import("./dom.js").Tile} */ ([`${name} ranks`, list.length > 0 && formatCount(list.length),
        list.slice(0, 8).join(", ") + (list.length > 8 ? ", …" : "")])),
  ]);
}

function kernelsAcrossRanks() {
  const spread = kernels.filter((kernel) => (kernel.rank_total_ns?.ranks ?? 0) > 1);
  return spread.length > 0 && titled("Each kernel's time across ranks", makeTable([
    { title: "Kernel", kind: "wide", value: (kernel) => kernel.label, show: (_, kernel) => kernelLink(kernel) },
    { title: "Least", value: (kernel) => kernel.rank_total_ns?.min, show: formatTime },
    { title: "Median", value: (kernel) => kernel.rank_total_ns?.median, show: formatTime },
    { title: "Most", value: (kernel) => kernel.rank_total_ns?.max, show: formatTime },
    { title: "Most in rank", value: (kernel) => kernel.rank_total_ns?.max_rank, show: String },
  ], spread, { limit: 8, open: (kernel) => openKernel(kernel.id) }).node);
}

export function ranksSection() {
  const { processes, job } = report;
  if (processes.length < 2) return null;
  const mostNs = Math.max(...processes.map((process) => process.gpu_busy_ns ?? 0));
  const table = makeTable([
    { title: "Rank", value: (process) => process.rank, show: String },
    { title: "Host", kind: "text", value: (process) => process.host || null },
    { title: "PID", value: (process) => process.pid, show: String },
    { title: "GPU busy", kind: "wide", value: (process) => process.gpu_busy_ns,
      show: (ns) => make("div", "gauge", meter(ns / mostNs, "var(--slate)"), formatTime(ns)) },
    { title: "Of its span", hint: "From its first command to its last", show: (share) => formatShare(share, 0),
      value: ({ gpu_busy_ns: busy, gpu_span_ns: span, filtered }) =>
        (span && busy != null && !filtered ? busy / span : null) },
    { title: "Kernel time", value: (process) => process.kernel_ns, show: formatTime },
    { title: "Launches", value: (process) => process.launches },
    { title: "Copy time", value: (process) => process.transfer_ns, show: formatTime },
    { title: "Waiting", value: (process) => process.wait_ns, show: formatTime },
    { title: "Wall time", value: (process) => process.wall_ns, show: formatTime },
    { title: "End", kind: "text",
      value: ({ finished, signal }) => (finished ? null : signal ? `signal ${signal}` : "unfinished") },
  ], processes);
  return section("ranks", job ? "Ranks" : "Processes", [],
    make("div", "stack loose", job && jobTiles(job), table.node, omittedNote("processes"), kernelsAcrossRanks()));
}

export function transfersSection() {
  if (!report.transfers.length) return null;
  return section("copies", "Copies", [], makeTable([
    { title: "Kind", kind: "text", value: ({ kind, pageable }) => (pageable ? `${kind}, pageable` : kind) },
    { title: "Time", value: (transfer) => transfer.total_ns, show: formatTime },
    { title: "Count", value: (transfer) => transfer.count },
    { title: "Bytes", value: (transfer) => transfer.bytes, show: formatBytes },
    { title: "Mean", value: (transfer) => transfer.mean_ns, show: formatTime },
    { title: "GB/s", value: (transfer) => transfer.gbps, show: formatReal },
  ], report.transfers, { sortedBy: "Time" }).node);
}

function rangesView() {
  return report.ranges.length > 0 && titled("Ranges", makeTable([
    { title: "Range", kind: "wide", value: (range) => range.path, show: clippedText },
    { title: "Entered", value: (range) => range.count },
    { title: "GPU time", value: (range) => range.gpu_ns, show: formatTime },
    { title: "GPU, self", hint: "Without the ranges inside it", value: (range) => range.gpu_self_ns, show: formatTime },
    { title: "Host time", value: (range) => range.host_ns, show: formatTime },
    { title: "Host, self", value: (range) => range.host_self_ns, show: formatTime },
  ], report.ranges).node, omittedNote("ranges"));
}

function callsView() {
  return report.api.length > 0 && titled("Level Zero calls", makeTable([
    { title: "Function", kind: "wide", value: (call) => call.name, show: clippedText },
    { title: "Time", value: (call) => call.total_ns, show: formatTime },
    { title: "Calls", value: (call) => call.count },
    { title: "Median", value: (call) => call.p50_ns, show: formatTime },
    { title: "p99", value: (call) => call.p99_ns, show: formatTime },
    { title: "Other results", kind: "text", value: (call) =>
      Object.entries(call.errors).map(([result, count]) => `${formatCount(count)} × ${result}`).join(", ") || null },
  ], report.api, { limit: 8, sortedBy: "Time" }).node);
}

function memoryView() {
  const { kinds } = report.memory;
  return kinds?.length && titled("Allocations", makeTable([
    { title: "Memory", kind: "text", value: (use) => use.kind },
    { title: "Count", value: (use) => use.allocations },
    { title: "Allocated", value: (use) => use.allocated_bytes, show: formatBytes },
    { title: "Peak", value: (use) => use.peak_bytes, show: formatBytes },
    { title: "Never freed", value: (use) => use.unfreed_bytes, show: formatBytes },
  ], kinds).node);
}

export function hostSection() {
  const views = [rangesView(), callsView(), memoryView()];
  return views.some(Boolean) ? section("host", "Host", [], make("div", "stack loose", views)) : null;
}

/** @param {string} title @param {string[]} texts */
function textList(title, texts) {
  return texts.length > 0 && titled(title, make("ul", "texts wrap", texts.map((text) => make("li", "", text))));
}

function devicesView() {
  return report.devices.length > 0 && titled("Devices", makeTable([
    { title: "Device", kind: "text", value: (device) => deviceTitle(device.uuid) },
    { title: "XVEs", value: (device) => device.xves },
    { title: "Top MHz", value: (device) => device.max_clock_mhz, show: String },
    { title: "Memory", value: (device) => device.memory_bytes, show: formatBytes },
    { title: "Commands", value: (device) => device.commands },
    { title: "Busy", value: (device) => device.busy_ns, show: formatTime },
    { title: "Driver", kind: "text", value: (device) => device.driver_version },
  ], report.devices, { limit: 6 }).node, omittedNote("devices"));
}

function sensorsView() {
  const several = new Set(report.telemetry.map((sensor) => sensor.device)).size > 1;
  return report.telemetry.length > 0 && make("details", "", make("summary", "", make("h3", "", "Sensors")), makeTable([
    { title: "Device", kind: "wide", value: ({ device }) => (several ? deviceTitle(device) : null), show: clippedText },
    { title: "Sensor", kind: "text", value: (sensor) => sensor.name },
    { title: "Unit", kind: "text", value: (sensor) => sensor.unit },
    { title: "Least", value: (sensor) => sensor.min, show: formatReal },
    { title: "Mean", value: (sensor) => sensor.mean, show: formatReal },
    { title: "Most", value: (sensor) => sensor.max, show: formatReal },
    { title: "Increase", value: (sensor) => sensor.total, show: formatReal },
    { title: "Throttled", kind: "text", value: ({ throttled_ns: ns, reasons }) =>
      (ns ? `${formatTime(ns)}: ${reasons?.join(", ")}` : null) },
  ], report.telemetry, { limit: 24 }).node, omittedNote("telemetry"));
}

export function detailsSection() {
  const { unattributed = 0, ambiguous = 0 } = report.stall_samples ?? {};
  return section("details", "Details", [], make("div", "stack loose",
    textList("Lost", report.losses.map((loss) => loss.text)),
    textList("Warnings", report.warnings),
    textList("Notes", [...report.notes,
      ...(unattributed + ambiguous > 0 ? [`${formatCount(unattributed)} stall samples matched no kernel, and ` +
        `${formatCount(ambiguous)} matched several.`] : []),
      ...(about.merged ? ["A merged trace has no timeline."] : [])]),
    textList("This page quotes lines of these source files", about.source_files),
    devicesView(),
    sensorsView(),
    make("p", "note", !about.source_files.length && "This page quotes no source file. ",
      `Made by zeprof ${about.version}, with charts by uPlot.`)));
}
