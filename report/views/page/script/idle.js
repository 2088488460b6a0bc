// Why the GPU was idle, and at which places of the program.
import { report, summedOver } from "./data.js";
import { omittedNote } from "./details.js";
import { make, meter, section } from "./dom.js";
import { formatTime } from "./format.js";
import { placeText, wholePlaceText } from "./places.js";
import { makeTable } from "./table.js";

/** By the key in the report's idle_ns. @type {Record<string, [words: string, colour: string]>} */
export const IDLE_CAUSES = {
  compiling: ["compiling", "var(--series-3)"],
  allocating: ["allocating", "var(--series-6)"],
  launching: ["launching", "var(--series-4)"],
  waiting: ["in a wait", "var(--other)"],
  mpi: ["in MPI", "var(--series-2)"],
  outside: ["host code", "var(--idle)"],
  profiler: ["waiting for zeprof", "var(--series-5)"],
  between_processes: ["between processes", "var(--slate)"],
};

/** Null if the trace does not say. @param {IdleCause} site @param {boolean} asleep */
export function idleCauseText({ cause }, asleep) {
  if (cause === "outside" && asleep) return "host asleep";
  if (cause === "copying") return "only copying";
  return cause && (IDLE_CAUSES[cause]?.[0] ?? cause);
}

/** Like "model.cpp:19", or for host code "model.cpp:19 to model.cpp:25". @param {IdleCause} site */
export function idlePlaceText({ cause, place, until }) {
  const [from, to] = [place, until].map(placeText);
  if (cause !== "outside") return from;
  return from && to ? `${from} to ${to}` : from ? `after ${from}` : to && `before ${to}`;
}

/** @template {IdleCause} Row @param {(row: Row) => boolean} isAsleep
 * @returns {import("./table.js").Column<Row>[]} */
export function causeColumns(isAsleep) {
  return [
    { title: "Cause", kind: "text", value: (row) => idleCauseText(row, isAsleep(row)) },
    { title: "Where", kind: "text", value: idlePlaceText, show: (text, { place, until }) => make("code",
      { class: "wrap", title: [place, until].flatMap((it) => (it ? wholePlaceText(it) : [])).join(" to ") }, text) },
    { title: "Call", kind: "text", hint: "For host code, the last call before it", value: (row) => row.call },
  ];
}

export function idleSection() {
  const sites = (report.idle_sites ?? []).filter((site) => site.idle_ns > 0);
  if (!sites.length) return null;
  const hasPlaces = sites.some(idlePlaceText) || report.processes.some((process) => process.imported);
  return section("idle", "Idle sites", [], makeTable([
    { title: "Idle", kind: "wide", value: (site) => site.idle_ns, show: (ns, { cause }) => make("div", "gauge",
      meter(ns / sites[0].idle_ns, IDLE_CAUSES[cause ?? ""]?.[1] ?? "var(--other)"), formatTime(ns)) },
    { title: "Gaps", value: (site) => site.count },
    ...causeColumns((/** @type {IdleSite} */ site) => (site.asleep_ns ?? 0) > site.idle_ns / 2),
  ], sites, { limit: 8, sortedBy: "Idle" }).node,
  make("p", "note", "Time without a kernel is charged to the copy that ran, or else to what the host did. ",
    summedOver && `Times are ${summedOver}. `, !hasPlaces && "To see the lines, record with --collect +sites."),
  omittedNote("idle_sites"));
}
