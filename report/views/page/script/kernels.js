// The table of kernels.
import { kernels, openKernel, report, reportColumns } from "./data.js";
import { make, section } from "./dom.js";
import { kernelLink } from "./findings.js";
import { formatCount, formatPlural, formatReal, formatShare, formatTime } from "./format.js";
import { makeTable } from "./table.js";

/** How a value of each unit is written. @type {Record<ReportColumn["unit"], (value: number) => string>} */
const UNIT_FORMATS = {
  count: formatCount,
  ns: formatTime,
  share: formatShare,
  percent: (percent) => `${percent.toFixed(0)}%`,
  whole: (value) => value.toFixed(0),
  real: formatReal,
};

/** @param {ReportColumn} column @param {Kernel} kernel @returns {Maybe | undefined} */
function columnValue({ key, is_figure: isFigure }, kernel) {
  return isFigure ? kernel.figures[key]?.value : Reflect.get(kernel, key);
}

/** False if it was not measured. An estimate starts with a tilde.
 * @param {ReportColumn} column @param {Kernel} kernel */
export function columnText(column, kernel) {
  const value = columnValue(column, kernel);
  const estimated = column.is_figure ? kernel.figures[column.key]?.estimated
    : column.key === "total_ns" && kernel.timed_ns !== value;
  return value != null && (estimated ? "~" : "") + UNIT_FORMATS[column.unit](value);
}

/** @type {import("./table.js").Column<Kernel>[]} */
const KERNEL_COLUMNS = [
  { title: "Kernel", kind: "wide", value: (kernel) => kernel.label, show: (_, kernel) => kernelLink(kernel) },
  { title: "ID", kind: "text", value: (kernel) => kernel.id, show: (id) => make("code", "muted", `@${id}`) },
  ...reportColumns.map((column) => ({
    title: column.title,
    hint: column.hint ?? undefined,
    value: (/** @type {Kernel} */ kernel) => columnValue(column, kernel),
    show: (/** @type {number} */ _, /** @type {Kernel} */ kernel) => columnText(column, kernel),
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
