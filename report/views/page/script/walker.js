// Walks through the timeline's events by keyboard. The view follows the chosen event.
import { firstBinFrom } from "./bins.js";

/** @typedef {import("./lanes.js").EventLane} EventLane */

/** The first event that has not ended before a moment, or else the last. @param {EventLane} lane @param {number} ns */
function eventFrom(lane, ns) {
  return { lane, bin: Math.min(firstBinFrom(lane.fitted, ns), lane.fitted.start.length - 1) };
}

/** @param {EventLane[]} lanes @param {import("./viewport.js").Viewport} viewport @param {() => void} changed */
export function makeWalker(lanes, viewport, changed) {
  /** @type {import("./lanes.js").LaneEvent | null} */
  let chosen = null;

  /** The middle of the chosen event, if a part of it is in view. */
  function middleInView() {
    if (!chosen) return undefined;
    const { highStart, high } = chosen.lane.fitted;
    const from = Math.max(highStart[chosen.bin], viewport.from);
    const to = Math.min(highStart[chosen.bin] + high[chosen.bin], viewport.to);
    return from <= to ? (from + to) / 2 : undefined;
  }

  /** @param {import("./lanes.js").LaneEvent | null} event */
  function choose(event) {
    chosen = event;
    if (event && middleInView() === undefined) {
      viewport.pan((event.lane.fitted.highStart[event.bin] - viewport.from) / (viewport.to - viewport.from) - 0.5);
    }
    changed();
  }

  return {
    chosen: () => chosen,
    middleInView,
    clear: () => choose(null),
    /** With no chosen event in view, it starts at the view's edge. @param {1 | -1} direction */
    along(direction) {
      const lane = chosen?.lane ?? lanes.find(({ kind }) => kind === "kernels") ?? lanes[0];
      if (!lane) return;
      if (!chosen || middleInView() === undefined) choose(eventFrom(lane, direction > 0 ? viewport.from : viewport.to));
      else if (chosen.bin + direction in lane.fitted.start) choose({ lane, bin: chosen.bin + direction });
    },
    /** @param {1 | -1} direction */
    across(direction) {
      const lane = chosen && lanes[lanes.indexOf(chosen.lane) + direction];
      if (lane) choose(eventFrom(lane, middleInView() ?? viewport.from));
    },
  };
}
