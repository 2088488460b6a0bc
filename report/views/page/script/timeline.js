// The timeline: lanes of events and charts of counters, on one axis that zooms and pans.
import { fitLongest, fitSignal, unpackBins } from "./bins.js";
import { chartAxis, makeChart, pointerOn } from "./chart.js";
import { deviceTitle, openKernel, timeline } from "./data.js";
import { button, hideTooltip, make, section, swatch } from "./dom.js";
import { formatMoment, formatPlural, formatReal, formatTime } from "./format.js";
import { LANE_HEIGHT, describeEvent, drawLanes, eventAt, laneTitle } from "./lanes.js";
import { resolveColour, seriesColour } from "./theme.js";

/** @typedef {import("./bins.js").View} View */
/** @typedef {{node: HTMLElement, show: () => void, destroy: () => void}} Strip */

const VALUE_AXIS_WIDTH = 56;
const NARROWEST_VIEW_NS = 100;

/** Each series is a quantity, its name and its colour. The quantities of one chart differ in dashes too.
 * @type {{title: string, unit: string, top?: number, series: [string, string, number][]}[]} */
const SIGNAL_CHARTS = [
  { title: "XVEs", unit: "%", top: 100, series: [["active", "Active", 2], ["stall", "Stalled", 5]] },
  { title: "Occupancy", unit: "%", top: 100, series: [["occupancy", "Thread slots", 0]] },
  { title: "Memory", unit: "GB/s", series: [["read", "Read", 0], ["write", "Write", 1]] },
  { title: "Clock", unit: "MHz", series: [["clock", "Counters", 3], ["sensor_clock", "Sensor", 0]] },
  { title: "Power", unit: "W", series: [["power", "Sensor", 5]] },
];

/**
 * The part of the run that is in view.
 * @typedef {object} Viewport
 * @property {number} from
 * @property {number} to
 * @property {(view: View) => void} set
 * @property {(factor: number, around?: number) => void} zoom Scales its length; the moment `around` stays in place.
 * @property {(share: number) => void} pan By a share of its length.
 * @property {() => void} reset
 */

/** @param {View} whole @param {View} first @param {() => void} changed */
function makeViewport(whole, first, changed) {
  /** @type {Viewport} */
  const viewport = {
    ...first,
    set({ from, to }) {
      const length = Math.min(Math.max(to - from, NARROWEST_VIEW_NS), whole.to - whole.from);
      viewport.from = Math.min(Math.max(from, whole.from), whole.to - length);
      viewport.to = viewport.from + length;
      changed();
    },
    zoom(factor, around = (viewport.from + viewport.to) / 2) {
      viewport.set({ from: around - (around - viewport.from) * factor, to: around + (viewport.to - around) * factor });
    },
    pan(share) {
      const shift = share * (viewport.to - viewport.from);
      viewport.set({ from: viewport.from + shift, to: viewport.to + shift });
    },
    reset: () => viewport.set(first),
  };
  return viewport;
}

/** A plain wheel is left to scroll the page. @param {import("uplot")} plot @param {Viewport} viewport */
function followWheel(plot, viewport) {
  plot.over.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) {
      viewport.zoom(Math.exp(Math.max(-1, Math.min(event.deltaY / 200, 1))), plot.posToVal(event.offsetX, "x"));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      viewport.pan((event.deltaX || event.deltaY) / plot.over.clientWidth);
    } else return;
    event.preventDefault();
  }, { passive: false });
}

/**
 * A chart on the shared axis.
 * @param {Viewport} viewport @param {string} description @param {number} height
 * @param {Partial<import("uplot").Options> & {valueAxis?: import("uplot").Axis, timeLabels?: boolean}} more
 */
function timeChart(viewport, description, height, { valueAxis, timeLabels, ...more }) {
  const series = [{}, ...(more.series ?? [{}])];
  const chart = makeChart(description, {
    height,
    padding: [valueAxis ? 8 : 0, 0, valueAxis ? 8 : 0, valueAxis ? 0 : VALUE_AXIS_WIDTH],
    ...more,
    series,
    scales: { x: { time: false, range: () => [viewport.from, viewport.to] }, y: { range: [0, 1] }, ...more.scales },
    axes: [
      chartAxis({
        size: timeLabels ? 24 : 0,
        space: 110,
        incrs: Array.from({ length: 48 }, (_, i) => [1, 2, 5][i % 3] * 10 ** Math.floor(i / 3)),
        // The edge would cut off a label that is too near it.
        values: (_plot, splits, _axis, space, step) => splits.map((ns) =>
          (timeLabels && ((viewport.to - ns) / step) * space > 36 ? formatMoment(ns, step) : "")),
      }),
      valueAxis ? chartAxis({ size: VALUE_AXIS_WIDTH, space: 22, ...valueAxis }) : { show: false },
    ],
    cursor: { y: false, points: { show: false }, drag: { x: true, setScale: false, dist: 4 }, sync: { key: "time" } },
  }, /** @type {import("uplot").AlignedData} */ (series.map((_, i) => (i ? [null, null] : [0, 1]))));

  const { plot } = chart;
  plot.hooks.setSelect = [() => {
    const { left, width } = plot.select;
    const view = { from: plot.posToVal(left, "x"), to: plot.posToVal(left + width, "x") };
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width > 0) viewport.set(view);
  }];
  plot.over.addEventListener("dblclick", viewport.reset);
  followWheel(plot, viewport);
  return chart;
}

/** @param {ReturnType<typeof makeChart>} chart @param {HTMLElement} names @param {() => void} show @returns {Strip} */
function stripOf({ holder, plot, destroy }, names, show) {
  plot.hooks.setSize = [show];
  return { node: make("div", "strip", names, holder), show, destroy };
}

/** @param {ReturnType<typeof makeChart>} chart @param {HTMLElement} names @param {View} view */
function stripWithoutSeries(chart, names, view) {
  return stripOf(chart, names, () => chart.plot.setData([[view.from, view.to], [null, null]]));
}

/** @param {Viewport} viewport @param {import("./lanes.js").EventLane[]} lanes */
function laneStrip(viewport, lanes) {
  const chart = timeChart(viewport, "Kernels, copies, ranges and host activity over time", lanes.length * LANE_HEIGHT, {
    hooks: {
      draw: [(plot) => drawLanes(plot, lanes, viewport)],
      setCursor: [(plot) => {
        const pointer = pointerOn(plot), event = pointer && eventAt(plot, lanes, pointer);
        plot.over.style.cursor = event?.name.kernel ? "pointer" : "";
        if (event) describeEvent(event, pointer);
        else hideTooltip();
      }],
    },
  });
  chart.plot.over.addEventListener("click", ({ offsetX, offsetY }) => {
    const kernel = eventAt(chart.plot, lanes, { left: offsetX, top: offsetY })?.name.kernel;
    if (kernel) openKernel(kernel);
  });
  const titles = lanes.map(laneTitle).map((title) => make("div", { class: "clip", title }, title));
  return stripWithoutSeries(chart, make("div", "names lanes", titles), viewport);
}

/** The middle of each column of pixels. @param {View} view @param {import("uplot")} plot */
function columnTimes({ from, to }, plot) {
  const width = Math.max(plot.width - VALUE_AXIS_WIDTH, 2);
  return Array.from({ length: width }, (_, column) => from + ((column + 0.5) * (to - from)) / width);
}

/** Writes the value under the cursor. @param {import("uplot")} plot @param {number} series
 * @param {HTMLElement} node @param {(value: number) => string} format */
function readOut(plot, series, node, format) {
  const column = plot.cursor.idx, value = column == null ? null : plot.data[series][column];
  node.textContent = column == null ? "" : value == null ? "–" : format(value);
}

/** One slow launch in millions still stands out here. @param {Viewport} viewport
 * @param {import("./bins.js").Bins[]} lanes */
function longestStrip(viewport, lanes) {
  const reading = make("span", "number push");
  const chart = timeChart(viewport, "The longest kernel launch at each moment", 64, {
    valueAxis: { values: (_, splits) => splits.map((ns) => (ns ? formatTime(ns) : "0")) },
    scales: { y: { range: (_, __, max) => [0, max || 1] } },
    hooks: {
      setCursor: [(plot) => readOut(plot, 1, reading, formatTime)],
      draw: [(plot) => {
        const { ctx: context, bbox } = plot, width = bbox.width / plot.data[1].length;
        context.fillStyle = resolveColour("var(--other)");
        [...plot.data[1]].forEach((ns, column) => {
          const top = plot.valToPos(ns ?? 0, "y", true);
          context.fillRect(bbox.left + column * width, top, Math.ceil(width), bbox.top + bbox.height - top);
        });
      }],
    },
    series: [{ paths: () => null, points: { show: false } }],
  });
  return stripOf(chart, make("div", "names", make("div", "row", make("strong", "", "Longest launch"), reading)), () => {
    const times = columnTimes(viewport, chart.plot);
    chart.plot.setData([times, fitLongest(lanes, viewport, times.length)]);
  });
}

/** Each signal is three series: its mean as a line, and its highest and lowest as a band.
 * @param {Viewport} viewport @param {(typeof SIGNAL_CHARTS)[number]} definition @param {Signal[]} signals */
function signalStrip(viewport, { title, unit, top, series }, signals) {
  const shown = series.flatMap(([quantity, name, colour]) => signals
    .filter((signal) => signal.quantity === quantity)
    .map((signal) => ({ name, colour: seriesColour(colour), bins: unpackBins(signal.bins),
      reading: make("span", "number push") })));
  if (!shown.length) return [];
  const edge = { stroke: "transparent", points: { show: false } };
  const chart = timeChart(viewport, `${title} over time`, 72, {
    valueAxis: { values: (_, splits) => splits.map((value) => value.toLocaleString("en-US")) },
    scales: { y: { range: (_, __, max) => [0, top ? Math.max(top, max) : 1.1 * max || 1] } },
    series: shown.flatMap(({ colour }, i) => [edge, edge, {
      stroke: () => resolveColour(colour),
      width: 1.2,
      dash: i ? [7, 2] : undefined,
      // A sample with gaps on both sides has no line to show it.
      points: { show: false, size: 3, fill: () => resolveColour(colour), filter: (plot, index) =>
        [...plot.data[index]].flatMap((value, at, all) =>
          (value != null && all[at - 1] == null && all[at + 1] == null ? [at] : [])) },
    }]),
    bands: shown.map(({ colour }, i) => ({ series: [3 * i + 1, 3 * i + 2], fill: () => `${resolveColour(colour)}38` })),
    hooks: { setCursor: [(plot) => shown.forEach(({ reading }, i) => readOut(plot, 3 * i + 3, reading, formatReal))] },
  });
  const names = make("div", "names", make("strong", "", title), make("span", "muted", ` ${unit}`),
    shown.map(({ name, colour, reading }) => make("div", "row", swatch(colour), make("span", "clip", name), reading)));
  return [stripOf(chart, names, () => {
    const times = columnTimes(viewport, chart.plot);
    const fitted = shown.map(({ bins }) => fitSignal(bins, viewport, times.length));
    chart.plot.setData([times, ...fitted.flatMap(({ high, low, mean }) => [high, low, mean])]);
  })];
}

/** @param {import("./bins.js").Bins[]} lanes @returns {View} with a margin on both sides */
function extentOf(lanes) {
  const from = Math.min(...lanes.map((bins) => bins.start[0]));
  const to = Math.max(...lanes.map((bins) => bins.reach[bins.reach.length - 1]), from + NARROWEST_VIEW_NS);
  return { from: from - (to - from) / 200, to: to + (to - from) / 200 };
}

/** @param {Viewport} viewport @param {KeyboardEvent} event */
function followKey(viewport, event) {
  /** @type {[string[], () => void][]} */
  const actions = [
    [["+", "=", "w"], () => viewport.zoom(0.5)],
    [["-", "s"], () => viewport.zoom(2)],
    [["ArrowLeft", "a"], () => viewport.pan(-0.2)],
    [["ArrowRight", "d"], () => viewport.pan(0.2)],
    [["0"], viewport.reset],
  ];
  const action = actions.find(([keys]) => keys.includes(event.key));
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action[1]();
}

function timelineNote() {
  return make("p", "note",
    "Drag to zoom, or hold Ctrl and scroll; Shift and scroll pans. Keys: + − ← → 0. ",
    timeline.signals.length > 0 && "A gap in a chart is time without samples. ",
    timeline.step_ns > 0 && `Events within ${formatTime(timeline.step_ns)} are joined, keeping the longest ` +
      "and the extremes; for every one, make the page with --from and --to. ",
    timeline.omitted_processes > 0 &&
      `The events of ${formatPlural(timeline.omitted_processes, "more process", "more processes")} are left out.`);
}

export function timelineSection() {
  const lanes = timeline.lanes.map((lane) => ({ ...lane, fitted: unpackBins(lane.bins) }));
  const binsOf = (/** @type {string[]} */ ...kinds) =>
    lanes.filter((lane) => kinds.includes(lane.kind)).map((lane) => lane.fitted);
  const everything = [...lanes.map((lane) => lane.fitted), ...timeline.signals.map(({ bins }) => unpackBins(bins))];
  if (!everything.length) return null;

  /** @type {Strip[]} */
  let signalStrips = [];
  const position = make("span", { class: "muted", role: "status" });
  const showAll = () => {
    const length = viewport.to - viewport.from;
    position.textContent = `${formatTime(length)} from ${formatMoment(Math.max(viewport.from, 0), length / 100)}`;
    for (const strip of [...laneStrips, ...longestStrips, ...signalStrips, axis]) strip.show();
  };
  const whole = extentOf(everything), work = binsOf("kernels", "transfers");
  const viewport = makeViewport(whole, work.length ? extentOf(work) : whole, showAll);
  const laneStrips = lanes.length ? [laneStrip(viewport, lanes)] : [];
  const longestStrips = binsOf("kernels").length ? [longestStrip(viewport, binsOf("kernels"))] : [];
  const axis = stripWithoutSeries(timeChart(viewport, "Time from the start of the run", 26, { timeLabels: true }),
    make("div", "names muted", "From the start of the run"), viewport);

  const devices = [...new Set(timeline.signals.map((signal) => signal.device))];
  const charts = make("div", "");
  /** @param {string} device */
  const showDevice = (device) => {
    for (const strip of signalStrips) strip.destroy();
    const signals = timeline.signals.filter((signal) => signal.device === device);
    signalStrips = SIGNAL_CHARTS.flatMap((definition) => signalStrip(viewport, definition, signals));
    charts.replaceChildren(...[...longestStrips, ...signalStrips, axis].map((strip) => strip.node));
    showAll();
  };
  const chooser = devices.length > 1 &&
    make("select", { class: "control", "aria-label": "Device of the charts",
      change: (e) => showDevice(e.target.value) },
    devices.map((uuid) => make("option", { value: uuid }, deviceTitle(uuid))));
  showDevice(devices[0]);

  return section("timeline", "Timeline",
    [position, chooser, button("−", () => viewport.zoom(2), "Zoom out"),
      button("+", () => viewport.zoom(0.5), "Zoom in"), button("GPU work", viewport.reset),
      button("Whole run", () => viewport.set(whole))],
    make("div", { tabindex: 0, role: "group", "aria-label": "Timeline; plus and minus zoom, arrows pan",
      keydown: (event) => followKey(viewport, event) },
    make("div", "lane-scroll", laneStrips.map((strip) => strip.node)), charts),
    timelineNote());
}
