// The sections that are tables: copies, the host's side, and what the trace is made of.
import { about, deviceTitle, report, summedOver, sumsAreScaled } from "./data.js";
import { clippedText, make, section, titled } from "./dom.js";
import { formatBytes, formatCount, formatReal, formatTime, marked } from "./format.js";
import { makeTable } from "./table.js";

/** @param {string} list its key in the report */
export function omittedNote(list) {
  return report.omitted[list] && make("p", "note",
    `${formatCount(report.omitted[list])} more are left out; zeprof report --format json has all.`);
}

function sumsNote() {
  return summedOver && make("p", "note", `Times, counts and bytes are ${summedOver}.`);
}

/** For a time that includes the launches that were not timed. @param {number} ns */
function formatGpuTime(ns) {
  return marked(sumsAreScaled, formatTime(ns));
}

export function transfersSection() {
  if (!report.transfers.length) return null;
  return section("copies", "Copies", [], makeTable([
    { title: "Kind", kind: "text", value: ({ kind, pageable }) => (pageable ? `${kind}, pageable` : kind) },
    { title: "Time", value: (transfer) => transfer.total_ns,
      show: (ns, transfer) => marked(transfer.timed_ns !== ns, formatTime(ns)) },
    { title: "Count", value: (transfer) => transfer.count },
    { title: "Bytes", value: (transfer) => transfer.bytes, show: formatBytes },
    { title: "Mean", value: (transfer) => transfer.mean_ns, show: formatTime },
    { title: "GB/s", value: (transfer) => transfer.gbps, show: formatReal },
  ], report.transfers, { sortedBy: "Time" }).node, sumsNote());
}

function rangesView() {
  return report.ranges.length > 0 && titled("Ranges", makeTable([
    { title: "Range", kind: "wide", value: (range) => range.path, show: clippedText },
    { title: "Entered", value: (range) => range.count },
    { title: "GPU time", value: (range) => range.gpu_ns, show: formatGpuTime },
    { title: "GPU, self", hint: "Without the ranges inside it", value: (range) => range.gpu_self_ns,
      show: formatGpuTime },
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
  return views.some(Boolean) ? section("host", "Host", [], make("div", "stack loose", views, sumsNote())) : null;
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
    { title: "Busy", value: (device) => device.busy_ns,
      show: (ns) => marked(report.summary.estimated, formatTime(ns)) },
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
  return section("details", "Details", [], make("div", "stack loose",
    textList("Lost", report.losses.map((loss) => loss.text)),
    textList("Warnings", report.warnings),
    textList("Notes", [...report.notes, ...(about.merged ? ["A merged trace has no timeline."] : [])]),
    textList("This page quotes lines of these source files", about.source_files),
    devicesView(),
    sensorsView(),
    make("p", "note", !about.source_files.length && "This page quotes no source file. ",
      `Made by zeprof ${about.version}, with charts by uPlot.`)));
}
