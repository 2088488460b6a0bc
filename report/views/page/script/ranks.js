// The ranks of a job, or the processes of any other run, and which of them holds the others up.
import { findKernel, isScaled, kernels, openKernel, report, sumsAreScaled } from "./data.js";
import { omittedNote } from "./details.js";
import { make, meter, section, tiles, titled } from "./dom.js";
import { kernelLink } from "./findings.js";
import { formatCount, formatShare, formatTime, marked } from "./format.js";
import { makeTable } from "./table.js";

const LAG_CAUSES = {
  gpu_work: "on GPU work", compiling: "compiling", allocating: "allocating", host_code: "in host code between commands",
};

/** Which rank is the slowest, by how much and why; or false if there is none. */
export function lagView() {
  const { lag, summary } = report;
  if (!lag || lag.cause === "none") return false;
  const time = (/** @type {number} */ ns) => marked(lag.cause === "gpu_work" && summary.estimated, formatTime(ns));
  const kernel = findKernel(lag.kernel ?? "");
  return make("p", "lag",
    `Rank ${lag.rank} spends ${time(lag.excess_ns)} more ${LAG_CAUSES[lag.cause]} than the typical rank's ` +
      `${time(lag.typical_ns)}${lag.typical_ns ? ` (+${formatShare(lag.excess_ns / lag.typical_ns, 0)})` : ""}.`,
    kernel && [` It spends ${time(lag.kernel_excess_ns)} more in `,
      make("button", { class: "link wrap", click: () => openKernel(kernel.id) }, kernel.label), "."]);
}

/** @param {Job} job */
function jobTiles({ ranks, gpu_busy_ns: busy, wait_ns: wait, missing, empty, killed }) {
  const { lag, summary: { estimated } } = report;
  /** @param {Spread | null} spread @param {boolean} guessed @returns {[string, string]} */
  const medianAndRange = (spread, guessed) => [marked(guessed, formatTime(spread?.median)),
    `${marked(guessed, formatTime(spread?.min))} to ${marked(guessed, formatTime(spread?.max))}`];
  return tiles([
    ["Ranks", formatCount(ranks)],
    lag?.cause === "none" ? ["Load", "Balanced", "no rank stands out"]
      : ["Slowest rank", lag !== null && String(lag.rank),
        `by ${marked(lag?.cause === "gpu_work" && estimated, formatTime(lag?.excess_ns))}`],
    ["GPU busy, median", ...medianAndRange(busy, estimated)],
    ["Waiting, median", ...medianAndRange(wait, false)],
    ...Object.entries({ Missing: missing, Empty: empty, Killed: killed }).map(([name, list]) =>
      /** @type {import("./dom.js").Tile} */ ([`${name} ranks`, list.length > 0 && formatCount(list.length),
        list.slice(0, 8).join(", ") + (list.length > 8 ? ", …" : "")])),
  ]);
}

function kernelsAcrossRanks() {
  const spread = kernels.filter((kernel) => (kernel.rank_total_ns?.ranks ?? 0) > 1);
  const show = (/** @type {number} */ ns, /** @type {Kernel} */ kernel) => marked(isScaled(kernel), formatTime(ns));
  return spread.length > 0 && titled("Each kernel's time across ranks", makeTable([
    { title: "Kernel", kind: "wide", value: (kernel) => kernel.label, show: (_, kernel) => kernelLink(kernel) },
    { title: "Least", value: (kernel) => kernel.rank_total_ns?.min, show },
    { title: "Median", value: (kernel) => kernel.rank_total_ns?.median, show },
    { title: "Most", value: (kernel) => kernel.rank_total_ns?.max, show },
    { title: "Slowest rank", hint: "If it differs from the others by more than noise",
      value: (kernel) => kernel.slowest_rank, show: String },
  ], spread, { limit: 8, open: (kernel) => openKernel(kernel.id) }).node);
}

/** @param {Process[]} processes */
function processTable(processes) {
  const mostNs = Math.max(...processes.map((process) => process.gpu_busy_ns ?? 0));
  return makeTable([
    { title: "Rank", value: (process) => process.rank, show: String },
    { title: "Host", kind: "text", value: (process) => process.host || null },
    { title: "PID", value: (process) => process.pid, show: String },
    { title: "GPU busy", kind: "wide", value: (process) => process.gpu_busy_ns,
      show: (ns, process) => make("div", "gauge", meter(ns / mostNs, "var(--slate)"),
        marked(process.estimated, formatTime(ns))) },
    { title: "Of its span", hint: "From its first command to its last",
      show: (share, process) => marked(process.estimated, formatShare(share, 0)),
      value: ({ gpu_busy_ns: busy, gpu_span_ns: span, filtered }) =>
        (span && busy != null && !filtered ? busy / span : null) },
    { title: "Kernel time", value: (process) => process.kernel_ns,
      show: (ns) => marked(sumsAreScaled, formatTime(ns)) },
    { title: "Launches", value: (process) => process.launches },
    { title: "Copy time", value: (process) => process.transfer_ns, show: formatTime },
    { title: "Compiling", value: (process) => process.compile_ns, show: formatTime },
    { title: "Allocating", value: (process) => process.allocate_ns, show: formatTime },
    { title: "Waiting", value: (process) => process.wait_ns, show: formatTime },
    { title: "Wall time", value: (process) => process.wall_ns, show: formatTime },
    { title: "End", kind: "text",
      value: ({ finished, signal }) => (finished ? null : signal ? `signal ${signal}` : "unfinished") },
  ], processes).node;
}

export function ranksSection() {
  const { processes, job } = report;
  if (processes.length < 2) return null;
  return section("ranks", job ? "Ranks" : "Processes", [], make("div", "stack loose",
    job && jobTiles(job), lagView(), processTable(processes), omittedNote("processes"), kernelsAcrossRanks()));
}
