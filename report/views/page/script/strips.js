// The timeline's charts. Each is a strip with its names on the left, and all share one axis.
import { fitLongest, fitSignal, unpackBins } from "./bins.js";
import { chartAxis, makeChart } from "./chart.js";
import { make, swatch } from "./dom.js";
import { formatMoment, formatReal, formatTime } from "./format.js";
import { resolveColour, seriesColour } from "./theme.js";
import { followWheel } from "./viewport.js";

/** @typedef {import("./bins.js").View} View */
/** @typedef {import("./viewport.js").Viewport} Viewport */
/** @typedef {{node: HTMLElement, show: () => void, destroy: () => void}} Strip */

const VALUE_AXIS_WIDTH = 56;

/** Each series is a quantity, its name and its colour. The quantities of one chart differ in dashes too.
 * @type {{title: string, unit: string, top?: number, series: [string, string, number][]}[]} */
export const SIGNAL_CHARTS = [
  { title: "XVEs", unit: "%", top: 100, series: [["active", "Active", 2], ["stall", "Stalled", 5]] },
  { title: "Occupancy", unit: "%", top: 100, series: [["occupancy", "Thread slots", 0]] },
  { title: "Memory", unit: "GB/s", series: [["read", "Read", 0], ["write", "Write", 1]] },
  { title: "Clock", unit: "MHz", series: [["clock", "Counters", 3], ["sensor_clock", "Sensor", 0]] },
  { title: "Power", unit: "W", series: [["power", "Sensor", 5]] },
];

/**
 * A chart on the shared axis.
 * @param {Viewport} viewport @param {string} description @param {number} height
 * @param {Partial<import("uplot").Options> & {valueAxis?: import("uplot").Axis, timeLabels?: boolean}} more
 */
export function timeChart(viewport, description, height, { valueAxis, timeLabels, ...more }) {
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
export function stripWithoutSeries(chart, names, view) {
  return stripOf(chart, names, () => chart.plot.setData([[view.from, view.to], [null, null]]));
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
export function longestStrip(viewport, lanes) {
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
export function signalStrip(viewport, { title, unit, top, series }, signals) {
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
