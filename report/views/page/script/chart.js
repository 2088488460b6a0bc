// What all charts share: uPlot, sized to its holder and drawn in the page's colours.
import { make } from "./dom.js";
import { resolveColour } from "./theme.js";

export const CHART_FONT = "11px system-ui, sans-serif";

/** @param {import("uplot").Axis} more @returns {import("uplot").Axis} */
export function chartAxis(more) {
  return {
    font: CHART_FONT,
    labelFont: CHART_FONT,
    stroke: () => resolveColour("var(--muted)"),
    grid: { stroke: () => resolveColour("var(--wash)"), width: 1 },
    ticks: { show: false },
    ...more,
  };
}

/** Sets the canvas's font for text that a chart draws itself. @param {CanvasRenderingContext2D} context */
export function useChartFont(context) {
  context.font = `${11 * devicePixelRatio}px system-ui, sans-serif`;
  context.textBaseline = "middle";
  context.textAlign = "left";
}

/**
 * @param {string} description for readers who cannot see it
 * @param {Omit<import("uplot").Options, "width">} options
 * @param {import("uplot").AlignedData} data
 */
export function makeChart(description, options, data) {
  const holder = make("div", { role: "img", "aria-label": description });
  const plot = new uPlot({ width: 600, legend: { show: false }, ...options }, data, holder);
  const repaint = () => plot.redraw(false, true);
  const sizes = new ResizeObserver(() => {
    if (holder.clientWidth && holder.clientWidth !== plot.width) {
      plot.setSize({ width: holder.clientWidth, height: options.height });
    }
  });
  sizes.observe(holder);
  addEventListener("themechange", repaint);
  const destroy = () => {
    sizes.disconnect();
    removeEventListener("themechange", repaint);
    plot.destroy();
  };
  return { holder, plot, destroy };
}

/** Where the pointer is, if it is over this very chart. @param {import("uplot")} plot */
export function pointerOn(plot) {
  const { left = -1, top = -1 } = plot.cursor;
  if (left < 0 || !plot.over.matches(":hover")) return null;
  const box = plot.over.getBoundingClientRect();
  return { left, top, x: box.left + left, y: box.top + top };
}
