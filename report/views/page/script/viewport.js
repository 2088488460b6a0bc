// The part of the run that the timeline has in view, and how it moves.
import { about } from "./data.js";
import { keep, recall } from "./kept.js";

/** @typedef {import("./bins.js").View} View */

const NARROWEST_VIEW_NS = 100;

/**
 * The part of the run that is in view.
 * @typedef {object} Viewport
 * @property {number} from
 * @property {number} to
 * @property {(view: View) => void} set
 * @property {(factor: number, around?: number) => void} zoom Scales its length; the moment `around` stays in place.
 * @property {(share: number) => void} pan By a share of its length.
 * @property {() => void} reset
 * @property {() => boolean} isZoomed Whether it is narrower than at first.
 */

/** @param {View} whole @param {View} first @param {() => void} changed */
export function makeViewport(whole, first, changed) {
  // A page that is made anew under the same name starts afresh, unless it shows the same time of the same run.
  const name = `view ${about.trace} ${about.start_ms} ${whole.from} ${whole.to}`;
  /** @type {Viewport} */
  const viewport = {
    ...(recall(name) ?? first),
    set({ from, to }) {
      const length = Math.min(Math.max(to - from, NARROWEST_VIEW_NS), whole.to - whole.from);
      viewport.from = Math.min(Math.max(from, whole.from), whole.to - length);
      viewport.to = viewport.from + length;
      keep(name, { from: viewport.from, to: viewport.to });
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
    isZoomed: () => viewport.to - viewport.from < 0.999 * (first.to - first.from),
  };
  return viewport;
}

/** A plain wheel is left to scroll the page. @param {import("uplot")} plot @param {Viewport} viewport */
export function followWheel(plot, viewport) {
  plot.over.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) {
      viewport.zoom(Math.exp(Math.max(-1, Math.min(event.deltaY / 200, 1))), plot.posToVal(event.offsetX, "x"));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      viewport.pan((event.deltaX || event.deltaY) / plot.over.clientWidth);
    } else return;
    event.preventDefault();
  }, { passive: false });
}

/** @param {import("./bins.js").Bins[]} lanes @returns {View} with a margin on both sides */
export function extentOf(lanes) {
  const from = Math.min(...lanes.map((bins) => bins.start[0]));
  const to = Math.max(...lanes.map((bins) => bins.reach[bins.reach.length - 1]), from + NARROWEST_VIEW_NS);
  return { from: from - (to - from) / 200, to: to + (to - from) / 200 };
}
