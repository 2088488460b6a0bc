// The table of kernels.
import { kernels, openKernel, report } from "./data.js";
import { make, section } from "./dom.js";
import { kernelLink } from "./findings.js";
import { formatCount, formatPlural, formatReal, formatShare, formatTime } from "./format.js";
import { makeTable } from "./table.js";

/** @param {number} percent */
const wholePercent = (percent) => `${percent.toFixed(0)}%`;

/** The headline counters: the key in a kernel's figures, a title, a hint, and how a value is written.
 * @type {[string, string, string, (value: number) => string][]} */
export const KERNEL_FIGURES = [
  ["active_percent", "Active", "Cycles in which an XVE executed something", wholePercent],
  ["stall_percent", "Stalled", "Cycles in which an XVE had threads, and none could execute", wholePercent],
  ["occupancy_percent", "Occupancy", "Thread slots in use", wholePercent],
  ["memory_gbps", "GB/s", "Device memory, read and written", formatReal],
  ["clock_mhz", "MHz", "The mean clock while it ran", (mhz) => mhz.toFixed(0)],
];

/** A value from the stream or a sensor starts with a tilde. @param {Figure | undefined} figure
 * @param {(value: number) => string} format */
export function figureText(figure, format) {
  return figure != null && (figure.estimated ? "~" : "") + format(figure.value);
}

/** @type {import("./table.js").Column<Kernel>[]} */
const KERNEL_COLUMNS = [
  { title: "Kernel", kind: "wide", value: (kernel) => kernel.label, show: (_, kernel) => kernelLink(kernel) },
  { title: "ID", kind: "text", value: (kernel) => kernel.id, show: (id) => make("code", "muted", `@${id}`) },
  { title: "Time", value: (kernel) => kernel.total_ns,
    show: (ns, kernel) => (kernel.timed_ns === ns ? "" : "~") + formatTime(ns) },
  { title: "Share", value: (kernel) => kernel.share, show: (share) => formatShare(share) },
  { title: "Launches", value: (kernel) => kernel.launches },
  { title: "Mean", value: (kernel) => kernel.mean_ns, show: formatTime },
  { title: "p99", hint: "99 launches in 100 were faster", value: (kernel) => kernel.p99_ns, show: formatTime },
  ...KERNEL_FIGURES.map(([key, title, hint, format]) => ({
    title,
    hint,
    value: (/** @type {Kernel} */ kernel) => kernel.figures[key]?.value,
    show: (/** @type {number} */ _, /** @type {Kernel} */ kernel) => figureText(kernel.figures[key], format),
  })),
  { title: "Finding", kind: "text", value: (kernel) => kernel.findings?.[0]?.rule,
    show: (rule) => make("span", "badge", rule) },
];

/** @param {Kernel} kernel */
function searchText({ id, label, name, findings = [] }) {
  return [`@${id}`, label, name, ...findings.map((finding) => finding.rule)].join("\n").toLowerCase();
}

export function kernelsSection() {
  if (!kernels.length) return null;
  const table = makeTable(KERNEL_COLUMNS, kernels,
    { limit: 15, sortedBy: "Time", open: (kernel) => openKernel(kernel.id) });
  const count = make("span", { class: "muted", role: "status" }, formatPlural(kernels.length, "kernel"));
  const search = make("input", { class: "control", type: "search", placeholder: "Search (press /)",
    "aria-label": "Search kernels by name, id or finding",
    input: () => {
      const words = search.value.toLowerCase().split(/\s+/);
      const found = table.filter((kernel) => words.every((word) => searchText(kernel).includes(word)));
      count.textContent = (search.value ? `${formatCount(found)} of ` : "") + formatPlural(kernels.length, "kernel");
    } });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    search.focus();
  });
  const estimates = kernels.some((kernel) =>
    kernel.timed_ns !== kernel.total_ns || Object.values(kernel.figures).some((figure) => figure.estimated));
  return section("kernels", "Kernels", [count, search], table.node, make("p", "note",
    "Choose a kernel for its findings, counters and code. ",
    estimates && "A figure with ~ is estimated from samples. ",
    report.omitted.kernels && `The ${formatCount(report.omitted.kernels)} kernels with the least time are left out.`));
}
