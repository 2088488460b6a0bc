// Stall reasons: their colours, their meaning and their bars.
import { make, meter, splitBar } from "./dom.js";
import { formatShare } from "./format.js";

/** @type {Record<string, [colour: string, meaning: string]>} */
const STALL_REASONS = {
  Active: ["var(--series-2)", "executing"],
  SbidStall: ["var(--series-5)", "waiting for a result, usually a load"],
  SendStall: ["var(--series-1)", "waiting to send a memory message"],
  DistStall: ["var(--series-4)", "waiting for earlier arithmetic"],
  PipeStall: ["var(--series-0)", "ready, but the pipe is taken"],
  SyncStall: ["var(--series-3)", "waiting at a barrier"],
  ControlStall: ["var(--series-6)", "waiting for a branch"],
  InstrFetchStall: ["var(--slate)", "waiting for instructions"],
};

/** @param {string} reason */
export function stallColour(reason) {
  return STALL_REASONS[reason]?.[0] ?? "var(--other)";
}

/** @param {Stalls | null | undefined} stalls */
export function stallSamples(stalls) {
  return Object.values(stalls ?? {}).reduce((sum, samples) => sum + samples, 0);
}

/** The reasons that have samples, the largest first. @param {Stalls} stalls */
export function rankedReasons(stalls) {
  return Object.entries(stalls).filter(([, samples]) => samples > 0).sort((a, b) => b[1] - a[1]);
}

/** @param {Stalls} stalls @param {number} fullSamples the count that would fill the bar */
export function stallBar(stalls, fullSamples) {
  const total = stallSamples(stalls);
  return splitBar(rankedReasons(stalls).map(([reason, samples]) => ({
    share: samples / fullSamples,
    colour: stallColour(reason),
    title: `${reason} ${formatShare(samples / total)}`,
  })));
}

/** @param {Stalls} stalls */
export function stallBreakdown(stalls) {
  const total = stallSamples(stalls);
  return make("ul", "shares reasons", rankedReasons(stalls).map(([reason, samples]) => make("li", "",
    make("span", "", reason),
    meter(samples / total, stallColour(reason)),
    make("span", "number", formatShare(samples / total)),
    make("span", "muted clip", STALL_REASONS[reason]?.[1]))));
}
