// The report's data, and what the parts of the page need to agree on about it.
import { formatPlural, formatTime, visible } from "./format.js";
import { seriesColour } from "./theme.js";

/** @param {string} name */
function readBlock(name) {
  const text = document.getElementById(`${name}-data`)?.textContent ?? "null";
  return name === "timeline" ? JSON.parse(text)
    : JSON.parse(text, (_, value) => (typeof value === "string" ? visible(value) : value));
}

/** @type {RunReport} */
export const report = readBlock("report");
/** @type {ReportColumn[]} */
export const reportColumns = readBlock("columns");
/** @type {Listing[]} */
export const listings = readBlock("listings");
/** @type {About} */
export const about = readBlock("about");
/** @type {Flame | null} */
export const flame = readBlock("flame");
/** @type {Timeline} */
export const timeline = readBlock("timeline");
// A reviver would visit each of the timeline's many numbers.
for (const name of timeline.names) name.text = visible(name.text);

export const kernels = report.kernels;
const kernelIndexes = new Map(kernels.map((kernel, index) => [kernel.id, index]));

/** @param {string} id @returns {Kernel | undefined} */
export function findKernel(id) {
  return kernels[kernelIndexes.get(id) ?? -1];
}

/** The same in every part of the page. @param {string | undefined} id */
export function kernelColour(id) {
  return seriesColour(kernelIndexes.get(id ?? "") ?? -1);
}

/** @param {string} id */
export function openKernel(id) {
  dispatchEvent(new CustomEvent("openkernel", { detail: id }));
}

/** Zooms the timeline to a time of a process, with room around it.
 * @param {{start_ns: number, duration_ns: number, rank: Maybe, pid?: Maybe}} span */
export function revealSpan(span) {
  dispatchEvent(new CustomEvent("revealspan", { detail: span }));
}

/** Whether its times are scaled up from the launches that were timed. @param {Kernel | undefined} kernel */
export function isScaled(kernel) {
  return kernel !== undefined && kernel.timed_ns !== kernel.total_ns;
}

/** Whether so much of the kernels' time is scaled up that their sums and shares are estimates too. */
export const sumsAreScaled = kernels.reduce((ns, kernel) => ns + (kernel.total_ns ?? 0) - (kernel.timed_ns ?? 0), 0) >
  0.001 * (report.summary.kernel_ns ?? 0);

const workerCount = (report.omitted.processes ?? 0) +
  report.processes.filter((process) => process.launches || process.transfer_ns).length;
const rankCount = report.job?.ranks ?? 0;

/** Like "summed over 4 ranks", or false if one process did all the work. */
export const summedOver = workerCount > 1 &&
  `summed over ${rankCount > 1 ? formatPlural(rankCount, "rank") : formatPlural(workerCount, "process", "processes")}`;

/** The sentence that says what the page was limited to, or false if it has the whole run. */
export function selectionText() {
  const { patterns, steps, from_ns: from, to_ns: to } = about.selection;
  const span = [from != null && `from ${formatTime(from)}`, to != null && `to ${formatTime(to)}`].filter(Boolean);
  const parts = [patterns && "what --kernel, --exclude and --range select", steps && "the steps that --step selects",
    span.length > 0 && `the time ${span.join(" ")}${to == null ? " on" : ""}`].filter(Boolean);
  return parts.length > 0 && `This page shows only ${parts.join(", in ")}.`;
}

/** @param {string} uuid */
export function deviceTitle(uuid) {
  const device = report.devices.find((candidate) => candidate.uuid === uuid);
  if (!device) return uuid;
  return [device.name, device.host, device.pci_address, device.tile != null && `tile ${device.tile}`]
    .filter(Boolean).join(", ");
}
