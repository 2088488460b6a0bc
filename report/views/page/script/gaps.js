// The times in which a process had nothing on the GPU: the longest ones as a list, and any one under the pointer.
import { firstBinFrom } from "./bins.js";
import { report, revealSpan } from "./data.js";
import { make, titled } from "./dom.js";
import { formatMoment, formatTime } from "./format.js";
import { causeColumns, idleCauseText, idlePlaceText } from "./idle.js";
import { isOnDevice, lacksLaunches, processTitle } from "./lanes.js";
import { makeTable } from "./table.js";

/** @typedef {import("./lanes.js").EventLane} EventLane */

/** What to say about a moment at which a lane is empty; nothing if another lane of its process is busy then.
 * @param {EventLane[]} lanes @param {EventLane} lane @param {number} ns */
export function describeGap(lanes, lane, ns) {
  const own = lanes.filter((other) => isOnDevice(other) && other.pid === lane.pid && other.rank === lane.rank);
  if (!own.includes(lane)) return [];
  if (own.some(lacksLaunches)) return ["Not known", "Launches that were not timed may have run here."];
  const from = Math.max(...own.map(({ fitted }) => fitted.reach[firstBinFrom(fitted, ns) - 1] ?? -Infinity));
  const to = Math.min(...own.map(({ fitted }) => fitted.start[firstBinFrom(fitted, ns)] ?? Infinity));
  if (to <= ns || !Number.isFinite(to - from)) return [];
  const listed = report.longest_gaps?.find((gap) => (gap.pid ?? 0) === lane.pid && gap.rank === lane.rank &&
    gap.start_ns < to && from < gap.start_ns + gap.duration_ns);
  return ["Gap", `${formatTime(to - from)}, from ${formatMoment(from, (to - from) / 10)}`,
    ...(listed ? [idleCauseText(listed, listed.asleep), idlePlaceText(listed)] : []).flatMap((text) => text ?? [])];
}

export function gapList() {
  const gaps = report.longest_gaps ?? [];
  return gaps.length > 0 && titled("The longest gaps", makeTable([
    { title: "Length", value: (gap) => gap.duration_ns,
      show: (ns) => make("button", { class: "link", title: "Zoom to this gap" }, formatTime(ns)) },
    { title: "From", value: (gap) => gap.start_ns,
      show: (ns, gap) => formatMoment(ns, Math.min(gap.duration_ns, ns) / 10) },
    { title: "Process", kind: "text", value: (gap) => processTitle(gap) || null },
    ...causeColumns((/** @type {Gap} */ gap) => gap.asleep),
  ], gaps, { limit: 5, sortedBy: "Length", open: revealSpan }).node);
}
