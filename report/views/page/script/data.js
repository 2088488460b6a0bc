// The report's data, and what the parts of the page need to agree on about it.
import { visible } from "./format.js";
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

/** @param {string} uuid */
export function deviceTitle(uuid) {
  const device = report.devices.find((candidate) => candidate.uuid === uuid);
  if (!device) return uuid;
  return [device.name, device.host, device.pci_address, device.tile != null && `tile ${device.tile}`]
    .filter(Boolean).join(", ");
}
