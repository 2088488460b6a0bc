// The table of kernels.
import { isScaled, kernels, openKernel, report, reportColumns, summedOver, sumsAreScaled } from "./data.js";
import { make, section } from "./dom.js";
import { kernelLink } from "./findings.js";
import {
  formatCount, formatFixed, formatPercent, formatPlural, formatReal, formatShare, formatTime, marked,
} from "./format.js";
import { placeView, wholePlaceText } from "./places.js";
import { makeTable } from "./table.js";

/** How a value of each unit is written. @type {Record<ReportColumn["unit"], (value: number) => string>} */
const UNIT_FORMATS = {
  count: formatCount,
  ns: formatTime,
  share: formatShare,
  percent: formatPercent,
  whole: (value) => formatFixed(value, 0),
  real: formatReal,
};

/** @param {ReportColumn} column @param {Kernel} kernel @returns {Maybe | undefined} */
function columnValue({ key, is_figure: isFigure }, kernel) {
  return isFigure ? kernel.figures[key]?.value : Reflect.get(kernel, key);
}

/** A share is an estimate too if the others' times are. @param {Kernel} kernel */
function isShareScaled(kernel) {
  return isScaled(kernel) || sumsAreScaled;
}

/** Its time and its share of all kernels' time. @param {Kernel} kernel */
export function timeAndShare(kernel) {
  return [marked(isScaled(kernel), formatTime(kernel.total_ns)),
    marked(isShareScaled(kernel), formatShare(kernel.share))];
}

/** False if it was not measured. An estimate starts with a tilde.
 * @param {ReportColumn} column @param {Kernel} kernel */
export function columnText(column, kernel) {
  const value = columnValue(column, kernel);
  const estimated = column.is_figure ? kernel.figures[column.key]?.estimated
    : column.unit === "share" ? isShareScaled(kernel) : column.unit === "ns" && isScaled(kernel);
  return value != null && marked(estimated, UNIT_FORMATS[column.unit](value));
}

/** @type {import("./table.js").Column<Kernel>[]} */
const KERNEL_COLUMNS = [
  { title: "Kernel", kind: "wide", value: (kernel) => kernel.label,
    show: (_, kernel) => make("div", "placed", kernelLink(kernel), placeView(kernel.place)) },
  { title: "ID", kind: "text", value: (kernel) => kernel.id, show: (id) => make("code", "muted", `@${id}`) },
  ...reportColumns.map((column) => ({
    title: column.title,
    hint: column.hint ?? undefined,
    value: (/** @type {Kernel} */ kernel) => columnValue(column, kernel),
    show: (/** @type {number} */ _, /** @type {Kernel} */ kernel) => columnText(column, kernel),
  })),
  { title: "Findings", kind: "text", value: (kernel) => kernel.findings[0]?.rule,
    show: (_, { findings }) => make("div", "badges",
      findings.map(({ rule, evidence }) => make("span", { class: "badge", title: evidence }, rule))) },
];

/** @param {Kernel} kernel */
function searchText({ id, label, name, place, findings }) {
  return [`@${id}`, label, name, place && wholePlaceText(place), ...findings.map((finding) => finding.rule)]
    .join("\n").toLowerCase();
}

export function kernelsSection() {
  if (!kernels.length) return null;
  const table = makeTable(KERNEL_COLUMNS, kernels,
    { limit: 15, sortedBy: "Time", open: (kernel) => openKernel(kernel.id) });
  const count = make("span", { class: "muted", role: "status" }, formatPlural(kernels.length, "kernel"));
  let found = kernels;
  const search = make("input", { class: "control", type: "search", placeholder: "Search (press /)",
    "aria-label": "Search kernels by name, id, place or finding",
    input: () => {
      const words = search.value.toLowerCase().split(/\s+/);
      found = table.filter((kernel) => words.every((word) => searchText(kernel).includes(word)));
      count.textContent = (search.value && `${formatCount(found.length)} of `) + formatPlural(kernels.length, "kernel");
    },
    keydown: (event) => {
      if (event.key !== "Enter" || found.length !== 1) return;
      // The same press would otherwise go on to the dialog's Close button.
      event.preventDefault();
      openKernel(found[0].id);
    } });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    search.focus();
  });
  const estimates = kernels.some((kernel) =>
    isScaled(kernel) || Object.values(kernel.figures).some((figure) => figure.estimated));
  return section("kernels", "Kernels", [count, search], table.node, make("p", "note",
    "Choose a kernel for its findings, counters and code. ",
    summedOver && `Times and launches are ${summedOver}. `,
    estimates && "A figure with ~ is estimated from samples. ",
    report.omitted.kernels && `The ${formatCount(report.omitted.kernels)} kernels with the least time are left out.`));
}
