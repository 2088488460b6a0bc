// How a kernel's launch durations are spread.
import { chartAxis, makeChart, pointerOn } from "./chart.js";
import { hideTooltip, showTooltip } from "./dom.js";
import { formatCount, formatPlural, formatTime } from "./format.js";
import { resolveColour } from "./theme.js";

/** Bar i spans x from i to i + 1, so time runs logarithmically. @param {Histogram} histogram @param {string} colour */
export function histogramChart({ edges_ns: edges, counts }, colour) {
  const margin = Math.max(0, (12 - counts.length) / 2);
  return makeChart(`Launches by duration, from ${formatTime(edges[0])} to ${formatTime(edges.at(-1))}`, {
    height: 150,
    padding: [8, 28, 0, 0],
    scales: { x: { time: false, range: [-margin, counts.length + margin] }, y: { range: [0, Math.max(...counts)] } },
    axes: [
      chartAxis({ size: 24, space: 76, incrs: [1, 2, 3, 4, 6, 8, 12, 16, 24, 48], grid: { show: false },
        values: (_, splits) => splits.map((edge) => (edge in edges ? formatTime(edges[edge]) : "")) }),
      chartAxis({ size: 14 + 7 * formatCount(Math.max(...counts)).length,
        values: (_, splits) => splits.map((count) => (Number.isInteger(count) ? formatCount(count) : "")) }),
    ],
    series: [{}, {}],
    cursor: { x: false, y: false, drag: { x: false }, points: { show: false } },
    hooks: {
      // A bar is never so low that a lone outlier disappears.
      draw: [(plot) => counts.forEach((count, bar) => {
        const left = plot.valToPos(bar, "x", true), bottom = plot.valToPos(0, "y", true);
        const height = count && Math.max(bottom - plot.valToPos(count, "y", true), 2 * devicePixelRatio);
        plot.ctx.fillStyle = resolveColour(colour);
        plot.ctx.fillRect(left, bottom - height, plot.valToPos(bar + 1, "x", true) - left - 1, height);
      })],
      setCursor: [(plot) => {
        const pointer = pointerOn(plot), bar = pointer ? Math.floor(plot.posToVal(pointer.left, "x")) : -1;
        if (!pointer || !(bar in counts)) hideTooltip();
        else {
          showTooltip(pointer.x, pointer.y, formatPlural(counts[bar], "launch", "launches"),
            `${formatTime(edges[bar])} to ${formatTime(edges[bar + 1])}`);
        }
      }],
    },
  }, [[0, counts.length], [null, null]]);
}
