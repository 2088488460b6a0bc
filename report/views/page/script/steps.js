// The steps of the program's main loop: how long they take, what one consists of, and the slowest.
import { about, findKernel, kernelColour, report, revealSpan } from "./data.js";
import { button, make, meter, section, swatch, tiles, titled } from "./dom.js";
import { kernelLink } from "./findings.js";
import { formatCount, formatPercent, formatReal, formatShare, formatTime } from "./format.js";
import { IDLE_CAUSES } from "./idle.js";

const STEP_PARTS_MAX = 10;

/** Like "51%", or false if it is not known. @param {Steps} steps */
export function stepBusyText({ typical: { busy_ns: busy }, mean_ns: mean }) {
  return busy != null && formatPercent((100 * busy) / mean);
}

/** @param {Steps} steps */
function stepTiles(steps) {
  const { count, warm_up: warmUp, least_count: least, most_count: most, source } = steps;
  const notes = [source === "detected" ? "detected" : `range “${source}”`,
    warmUp && `${formatCount(warmUp)} of warm-up`,
    least !== most && `${formatCount(least)} to ${formatCount(most)} by process`];
  return tiles([
    ["Steps", formatCount(count), notes.filter(Boolean).join(", ")],
    ["Launches", formatCount(steps.launches), "in a typical step"],
    ["Mean", formatTime(steps.mean_ns), "in the steady state"],
    ["Median", formatTime(steps.p50_ns)],
    ["p99", formatTime(steps.p99_ns)],
    ["GPU busy", stepBusyText(steps), "of a step"],
  ]);
}

/** The mean step's kernels and idle times, the longest first. @param {Steps} steps */
function typicalStep({ typical, mean_ns: mean }) {
  const plain = (/** @type {string} */ text, /** @type {string} */ colour, /** @type {number} */ ns) =>
    ({ name: make("span", "row", swatch(colour), make("span", "clip", text)), colour, ns, launches: 0 });
  const parts = [
    ...typical.kernels.map(({ id, label, launches, time_ns: ns }) => {
      const kernel = findKernel(id);
      return { ...plain(label, kernelColour(id), ns), ...(kernel && { name: kernelLink(kernel) }), launches };
    }),
    plain("Only copying", "var(--series-1)", typical.idle_ns?.copying ?? 0),
    ...(typical.idle_ns ? Object.entries(IDLE_CAUSES).map(([cause, [words, colour]]) =>
      plain(`Idle: ${words}`, colour, typical.idle_ns?.[cause] ?? 0))
      : [plain("Idle", "var(--idle)", mean - (typical.busy_ns ?? mean))]),
  ].filter(({ ns }) => ns >= mean / 1000).sort((a, b) => b.ns - a.ns).slice(0, STEP_PARTS_MAX);
  return titled("The largest parts of the mean step", make("ul", "shares parts",
    parts.map(({ name, colour, ns, launches }) => make("li", "", name,
      make("span", "number muted",
        launches > 0 && `${Number.isInteger(launches) ? formatCount(launches) : formatReal(launches)} ×`),
      meter(ns / mean, colour), make("span", "number", formatTime(ns)),
      make("span", "number muted", formatShare(ns / mean))))));
}

/** @param {Steps} steps */
function slowestStep({ slowest }) {
  const { index, rank, duration_ns: ns, why, stands_out: standsOut } = slowest;
  return titled("The slowest step",
    make("p", "wrap slowest", `Step ${index}${rank == null ? "" : ` of rank ${rank}`} took ${formatTime(ns)}`,
      !standsOut ? ", which is close to the others." : why ? `: ${why}.` : "."),
    !about.merged && make("div", "", button("Show it on the timeline", () => revealSpan(slowest))));
}

export function stepsSection() {
  const { steps } = report;
  return steps && section("steps", "Steps", [], make("div", "stack loose", stepTiles(steps),
    make("div", "columns", typicalStep(steps), slowestStep(steps))));
}
