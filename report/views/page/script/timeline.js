// The timeline: lanes of events and charts of counters, on one axis that zooms and pans.
import { unpackBins } from "./bins.js";
import { pointerOn } from "./chart.js";
import { about, deviceTitle, openKernel, report, timeline } from "./data.js";
import { button, hideTooltip, make, section, showTooltip } from "./dom.js";
import { formatMoment, formatPlural, formatTime } from "./format.js";
import { describeGap, gapList } from "./gaps.js";
import {
  LANE_HEIGHT, describeEvent, drawLanes, eventAt, eventName, isOnDevice, lacksLaunches, laneTitle, outlineEvent,
} from "./lanes.js";
import { SIGNAL_CHARTS, longestStrip, signalStrip, stripWithoutSeries, timeChart } from "./strips.js";
import { extentOf, makeViewport } from "./viewport.js";
import { makeWalker } from "./walker.js";

/** @typedef {import("./lanes.js").EventLane} EventLane */
/** @typedef {import("./viewport.js").Viewport} Viewport */
/** @typedef {ReturnType<typeof makeWalker>} Walker */

const DOUBLE_CLICK_MS = 400;

/** While a double click would zoom out, a click waits to see whether it is the first of two.
 * @param {import("uplot")} plot @param {EventLane[]} lanes @param {Viewport} viewport */
function openOnClick(plot, lanes, viewport) {
  let timer = 0;
  plot.over.addEventListener("mousedown", () => clearTimeout(timer));
  plot.over.addEventListener("click", ({ offsetX, offsetY, detail }) => {
    const event = eventAt(plot, lanes, { left: offsetX, top: offsetY }), kernel = event && eventName(event).kernel;
    if (kernel && detail < 2) timer = setTimeout(() => openKernel(kernel), viewport.isZoomed() ? DOUBLE_CLICK_MS : 0);
  });
}

/** @param {import("uplot")} plot @param {EventLane[]} lanes */
function describeUnderPointer(plot, lanes) {
  const pointer = pointerOn(plot), event = pointer && eventAt(plot, lanes, pointer);
  plot.over.style.cursor = event && eventName(event).kernel ? "pointer" : "";
  if (!pointer) return hideTooltip();
  const texts = event ? describeEvent(event)
    : describeGap(lanes, lanes[Math.floor(pointer.top / LANE_HEIGHT)], plot.posToVal(pointer.left, "x"));
  if (texts.length) showTooltip(pointer.x, pointer.y, ...texts);
  else hideTooltip();
}

/** @param {Viewport} viewport @param {EventLane[]} lanes @param {Walker} walker */
function laneStrip(viewport, lanes, walker) {
  const chart = timeChart(viewport, "Kernels, copies, ranges and host activity over time", lanes.length * LANE_HEIGHT, {
    hooks: {
      draw: [(plot) => {
        const chosen = walker.chosen();
        drawLanes(plot, lanes, viewport);
        if (chosen) outlineEvent(plot, lanes.indexOf(chosen.lane), chosen);
      }],
      setCursor: [(plot) => describeUnderPointer(plot, lanes)],
    },
  });
  openOnClick(chart.plot, lanes, viewport);
  const titles = lanes.map(laneTitle).map((title) => make("div", { class: "clip", title }, title));
  return stripWithoutSeries(chart, make("div", "names lanes", titles), viewport);
}

/** The keys work anywhere in the section, and take the focus to the charts.
 * @param {KeyboardEvent} event @param {Viewport} viewport @param {Walker} walker @param {HTMLElement} charts */
function followKey(event, viewport, walker, charts) {
  const chosen = event.target === charts && walker.chosen(), kernel = chosen && eventName(chosen).kernel;
  /** @type {[string[], (() => void) | false][]} */
  const actions = [
    [["+", "=", "w"], () => viewport.zoom(0.5, walker.middleInView())],
    [["-", "s"], () => viewport.zoom(2, walker.middleInView())],
    [["ArrowLeft", "a"], () => viewport.pan(-0.2)],
    [["ArrowRight", "d"], () => viewport.pan(0.2)],
    [["0"], viewport.reset],
    [["n"], () => walker.along(1)],
    [["p"], () => walker.along(-1)],
    [["ArrowDown"], !!chosen && (() => walker.across(1))],
    [["ArrowUp"], !!chosen && (() => walker.across(-1))],
    [["Escape"], !!chosen && walker.clear],
    [["Enter"], !!kernel && (() => openKernel(kernel))],
  ];
  const action = actions.find(([keys]) => keys.includes(event.key))?.[1];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLSelectElement) return;
  event.preventDefault();
  charts.focus({ preventScroll: true });
  action();
}

/** The command for a page of just the time in view. @param {Viewport} viewport */
function commandForView({ from, to }) {
  const [size, unit] = to - from >= 1e8 ? [1e6, "ms"] : to - from >= 1e5 ? [1e3, "us"] : [1, "ns"];
  return `zeprof report ${about.trace_argument}${about.selection.options} ` +
    `--from ${Math.floor(Math.max(from, 0) / size)}${unit} --to ${Math.ceil(to / size)}${unit} ` +
    "--format html -o part.html";
}

/** @param {EventLane[]} lanes @param {HTMLElement} command */
function timelineNotes(lanes, command) {
  return [
    lanes.some(lacksLaunches) && make("p", "caution",
      "Only the launches that were timed are drawn. Where a lane is striped, others may have run: it is not idle."),
    timeline.step_ns > 0 && make("p", "note wrap",
      `Events within ${formatTime(timeline.step_ns)} are joined, keeping the longest and the extremes. `,
      "For more detail of the time in view: ", command),
    make("p", "note",
      "Drag to zoom, or hold Ctrl and scroll; Shift and scroll pans; a double click zooms out. Keys: + − ← → 0; ",
      "n and p for the next and previous event, then ↑ ↓ for another lane and Enter to open it. ",
      timeline.signals.length > 0 && "A gap in a chart is time without samples. ",
      timeline.omitted_processes > 0 &&
        `The events of ${formatPlural(timeline.omitted_processes, "more process", "more processes")} are left out.`),
  ];
}

/** @param {(uuid: string) => void} showDevice It is called at once, for the first device. */
function deviceChooser(showDevice) {
  const devices = [...new Set(timeline.signals.map((signal) => signal.device))];
  showDevice(devices[0]);
  return devices.length > 1 && make("select",
    { class: "control", "aria-label": "Device of the charts", change: (event) => showDevice(event.target.value) },
    devices.map((uuid) => make("option", { value: uuid }, deviceTitle(uuid))));
}

/** Scrolls the lanes alone, not the page. @param {HTMLElement} scroller @param {number} row */
function revealLane(scroller, row) {
  const top = row * LANE_HEIGHT;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + LANE_HEIGHT - scroller.clientHeight), top);
}

export function timelineSection() {
  const lanes = timeline.lanes.map((lane) => ({ ...lane, fitted: unpackBins(lane.bins) }));
  const binsOf = (/** @type {(lane: Lane) => boolean} */ passes) => lanes.filter(passes).map((lane) => lane.fitted);
  const everything = [...lanes.map((lane) => lane.fitted), ...timeline.signals.map(({ bins }) => unpackBins(bins))];
  if (!everything.length) return null;

  /** @type {import("./strips.js").Strip[]} */
  let signalStrips = [];
  const position = make("span", { class: "muted position", role: "status" });
  const choice = make("p", { class: "choice clip", role: "status" }), command = make("code", "command");
  const showAll = () => {
    const length = viewport.to - viewport.from;
    position.textContent = `${formatTime(length)} from ${formatMoment(Math.max(viewport.from, 0), length / 100)}`;
    command.textContent = commandForView(viewport);
    for (const strip of [...laneStrips, ...longestStrips, ...signalStrips, axis]) strip.show();
  };
  const showChoice = () => {
    const chosen = walker.chosen();
    choice.textContent = chosen && [...describeEvent(chosen), laneTitle(chosen.lane)].join("  ·  ");
    if (chosen) revealLane(scroller, lanes.indexOf(chosen.lane));
    for (const strip of laneStrips) strip.show();
  };
  const whole = extentOf(everything), commands = binsOf(isOnDevice);
  const launches = binsOf(({ kind }) => kind === "kernels");
  const work = commands.length ? extentOf(commands) : whole;
  const { steps } = report, steady = steps && { from: steps.steady_from_ns, to: steps.steady_to_ns };
  const viewport = makeViewport(whole, (steps?.start_up_dominates && steady) || work, showAll);
  const walker = makeWalker(lanes, viewport, showChoice);
  const laneStrips = lanes.length ? [laneStrip(viewport, lanes, walker)] : [];
  const longestStrips = launches.length ? [longestStrip(viewport, launches)] : [];
  const axis = stripWithoutSeries(timeChart(viewport, "Time from the start of the run", 26, { timeLabels: true }),
    make("div", "names muted", "From the start of the run"), viewport);

  const scroller = make("div", "lane-scroll", laneStrips.map((strip) => strip.node)), below = make("div", "charts");
  const charts = make("div", { tabindex: 0, role: "group", "aria-label": "Timeline; its keys are listed below it" },
    scroller, below);
  const chooser = deviceChooser((device) => {
    for (const strip of signalStrips) strip.destroy();
    const signals = timeline.signals.filter((signal) => signal.device === device);
    signalStrips = SIGNAL_CHARTS.flatMap((definition) => signalStrip(viewport, definition, signals));
    below.replaceChildren(...[...longestStrips, ...signalStrips, axis].map((strip) => strip.node));
    showAll();
  });
  addEventListener("revealspan", (event) => {
    const { start_ns: start, duration_ns: length, rank, pid } = /** @type {CustomEvent} */ (event).detail;
    const row = lanes.findIndex((lane) => isOnDevice(lane) && (rank == null ? lane.pid === pid : lane.rank === rank));
    viewport.set({ from: start - length / 2, to: start + 1.5 * length });
    revealLane(scroller, Math.max(row, 0));
    node.scrollIntoView();
    charts.focus({ preventScroll: true });
  });

  const node = section("timeline", "Timeline",
    [position, chooser, button("−", () => viewport.zoom(2), "Zoom out"),
      button("+", () => viewport.zoom(0.5), "Zoom in"), steady && button("Steady state", () => viewport.set(steady)),
      button("GPU work", () => viewport.set(work)), button("Whole run", () => viewport.set(whole))],
    charts, choice, timelineNotes(lanes, command), gapList());
  node.addEventListener("keydown", (event) => followKey(event, viewport, walker, charts));
  return node;
}
