// The timeline's rows of events: queues, transfers, ranges and what host threads did.
import { eachBin, eachColumn } from "./bins.js";
import { useChartFont } from "./chart.js";
import { kernelColour, report, timeline } from "./data.js";
import { formatMoment, formatPlural, formatShare, formatTime } from "./format.js";
import { inkOn, resolveColour } from "./theme.js";

/** @typedef {Lane & {fitted: import("./bins.js").Bins}} EventLane */
/** @typedef {{lane: EventLane, bin: number}} LaneEvent */

export const LANE_HEIGHT = 22;
const LANE_MARGIN = 3;
const LABEL_MIN_WIDTH = 48;

/** @type {Record<string, string>} */
const LANE_COLOURS = { steps: "var(--slate)", ranges: "var(--idle)", transfers: "var(--slate)", host: "var(--other)" };

/** @param {EventLane} lane @param {number} bin */
function eventColour(lane, bin) {
  const name = eventName({ lane, bin });
  if (lane.kind === "steps" && lane.fitted.name[bin] % 2) return "var(--other)";
  if (lane.kind === "host" && name.text === "waiting") return "var(--idle)";
  return LANE_COLOURS[lane.kind] ?? kernelColour(name.kernel);
}

/** @param {Lane} lane */
export function isOnDevice(lane) {
  return lane.kind === "kernels" || lane.kind === "transfers";
}

/** Whether kernels may have run where the lane is empty, as under --time-one-in. @param {Lane} lane */
export function lacksLaunches(lane) {
  const usage = report.processes.find(({ pid, rank }) => (pid ?? 0) === lane.pid && rank === lane.rank);
  return lane.kind === "kernels" && !(usage ?? report.summary).idle_ns;
}

/** Empty if the run has one process. @param {{pid: Maybe, rank: Maybe}} process */
export function processTitle({ pid, rank }) {
  return report.processes.length < 2 ? "" : rank != null ? `Rank ${rank}` : String(pid);
}

/** @param {Lane} lane */
export function laneTitle(lane) {
  const process = processTitle(lane) && `${processTitle(lane)} · `;
  if (lane.kind === "steps") return `${process}Steps`;
  const place = isOnDevice(lane) ? "queue" : "thread";
  const title = { ranges: "Ranges", host: "Host", kernels: "Kernels", transfers: "Copies" }[lane.kind];
  return lane.depth ? `${process}Ranges, level ${lane.depth + 1}`
    : `${process}${title}, ${lane.number ? `${place} ${lane.number}` : `other ${place}s`}`;
}

/** How busy each column of pixels is, and the longest event in it.
 * @param {import("./bins.js").Bins} bins @param {import("./bins.js").View} view @param {number} width */
function fitEvents(bins, view, width) {
  const busy = new Float64Array(width), longest = new Int32Array(width).fill(-1);
  eachBin(bins, view, (i) => {
    const others = (bins.covered[i] - bins.high[i]) / Math.max(bins.end[i] - bins.start[i] - bins.high[i], 1);
    /** @param {number} density @returns {(column: number, share: number) => void} */
    const add = (density) => (column, share) => {
      busy[column] += share * density;
      if (longest[column] < 0 || bins.high[i] > bins.high[longest[column]]) longest[column] = i;
    };
    eachColumn(bins.start[i], bins.end[i], view, width, add(Math.min(others, 1)));
    eachColumn(bins.highStart[i], bins.highStart[i] + bins.high[i], view, width, add(1 - Math.min(others, 1)));
  });
  return { busy, longest };
}

/** Names each event that is wide enough, and parts it from the next.
 * @param {import("uplot")} plot @param {EventLane} lane @param {import("./bins.js").View} view
 * @param {number} top @param {number} height */
function labelEvents({ ctx: context, bbox }, lane, view, top, height) {
  const bins = lane.fitted, scale = bbox.width / (view.to - view.from);
  let taken = -Infinity;
  eachBin(bins, view, (i) => {
    const left = bbox.left + Math.max(bins.highStart[i] - view.from, 0) * scale;
    const right = bbox.left + (Math.min(bins.highStart[i] + bins.high[i], view.to) - view.from) * scale;
    if (right - left < 5 * devicePixelRatio || left < taken - 1) return;
    taken = right;
    context.fillStyle = resolveColour("var(--card)");
    context.fillRect(Math.ceil(right) - 1, top, 1, height);
    if (right - left < LABEL_MIN_WIDTH * devicePixelRatio) return;
    context.save();
    context.beginPath();
    context.rect(left, top, right - left - 3 * devicePixelRatio, height);
    context.clip();
    context.fillStyle = inkOn(eventColour(lane, i));
    context.fillText(eventName({ lane, bin: i }).text, left + 4 * devicePixelRatio, top + height / 2 + 1);
    context.restore();
  });
}

/** Stripes say that an empty stretch of a lane is unknown, not idle.
 * @param {import("uplot")} plot @param {number} top @param {number} height */
function stripeLane({ ctx: context, bbox }, top, height) {
  context.strokeStyle = resolveColour("var(--other)");
  context.lineWidth = devicePixelRatio;
  context.beginPath();
  for (let x = bbox.left; x + height <= bbox.left + bbox.width; x += 5 * devicePixelRatio) {
    context.moveTo(x, top + height);
    context.lineTo(x + height, top);
  }
  context.stroke();
}

/** A column is as tall as it is busy, but never so low that a lone short event could be missed.
 * @param {import("uplot")} plot @param {EventLane[]} lanes @param {import("./bins.js").View} view */
export function drawLanes(plot, lanes, view) {
  const { ctx: context, bbox } = plot;
  const width = Math.round(bbox.width), height = Math.round((LANE_HEIGHT - 2 * LANE_MARGIN) * devicePixelRatio);
  context.save();
  useChartFont(context);
  lanes.forEach((lane, row) => {
    const top = Math.round(bbox.top + (row * LANE_HEIGHT + LANE_MARGIN) * devicePixelRatio);
    if (lacksLaunches(lane)) stripeLane(plot, top, height);
    const { busy, longest } = fitEvents(lane.fitted, view, width);
    longest.forEach((bin, column) => {
      if (bin < 0) return;
      const filled = Math.round(height * (0.3 + 0.7 * Math.min(busy[column], 1)));
      context.fillStyle = resolveColour(eventColour(lane, bin));
      context.fillRect(Math.round(bbox.left) + column, top + height - filled, 1, filled);
    });
    labelEvents(plot, lane, view, top, height);
  });
  context.restore();
}

/** @param {import("uplot")} plot @param {number} row @param {LaneEvent} event */
export function outlineEvent(plot, row, { lane: { fitted }, bin }) {
  const { ctx: context, bbox } = plot, margin = 2 * devicePixelRatio;
  const left = Math.max(plot.valToPos(fitted.highStart[bin], "x", true), bbox.left);
  const right = Math.min(plot.valToPos(fitted.highStart[bin] + fitted.high[bin], "x", true), bbox.left + bbox.width);
  if (right < left) return;
  context.save();
  context.strokeStyle = resolveColour("var(--ink)");
  context.lineWidth = margin;
  context.strokeRect(left - margin, bbox.top + row * LANE_HEIGHT * devicePixelRatio + margin / 2,
    right - left + 2 * margin, LANE_HEIGHT * devicePixelRatio - margin);
  context.restore();
}

/** @param {LaneEvent} event @returns {Timeline["names"][number]} */
export function eventName({ lane: { kind, fitted }, bin }) {
  if (kind !== "steps") return timeline.names[fitted.name[bin]];
  const isWarmUp = fitted.end[bin] <= (report.steps?.steady_from_ns ?? 0);
  return { text: `Step ${fitted.name[bin]}${isWarmUp ? ", warm-up" : ""}` };
}

/** The longest bin within two pixels of a point on the chart, or null.
 * @param {import("uplot")} plot @param {EventLane[]} lanes @param {{left: number, top: number}} point */
export function eventAt(plot, lanes, { left, top }) {
  const lane = lanes[Math.floor(top / LANE_HEIGHT)];
  if (!lane) return null;
  let bin = -1;
  for (const margin of [0, 2]) {
    eachBin(lane.fitted, { from: plot.posToVal(left - margin, "x"), to: plot.posToVal(left + margin, "x") }, (i) => {
      if (bin < 0 || lane.fitted.high[i] > lane.fitted.high[bin]) bin = i;
    });
    if (bin >= 0) return { lane, bin };
  }
  return null;
}

/** Its name, and then a line or two about it. @param {LaneEvent} event */
export function describeEvent(event) {
  const { lane: { fitted: bins }, bin } = event, length = bins.end[bin] - bins.start[bin];
  return [eventName(event).text,
    `${formatTime(bins.high[bin])}, from ${formatMoment(bins.highStart[bin], bins.high[bin] / 10)}`,
    ...(bins.count[bin] > 1 ? [`The longest of ${formatPlural(bins.count[bin], "event")} that fill ` +
      `${formatShare(Math.min(bins.covered[bin] / length, 1), 0)} of ${formatTime(length)}`] : [])];
}
