// The timeline's data: unpacking a lane, and fitting it to the pixels of a view.

/**
 * A lane's bins, by start. For events, `high` is the longest one's duration.
 * @typedef {object} Bins
 * @property {number[]} start
 * @property {number[]} end
 * @property {number[]} reach The latest end so far, which ascends and so can be searched.
 * @property {number[]} count
 * @property {number[]} covered
 * @property {number[]} mean
 * @property {number[]} low
 * @property {number[]} high
 * @property {number[]} highStart
 * @property {number[]} name
 */

/** @typedef {{from: number, to: number}} View */

/** An exact lane leaves out the columns that follow from the others. @param {PackedBins} packed @returns {Bins} */
export function unpackBins(packed) {
  let time = 0, latest = -Infinity;
  const start = packed.after.map((delta) => (time += delta));
  const end = start.map((ns, i) => ns + packed.length[i]);
  const mean = packed.mean ?? packed.length;
  return {
    start,
    end,
    reach: end.map((ns) => (latest = Math.max(latest, ns))),
    count: packed.count ?? start.map(() => 1),
    covered: packed.covered ?? packed.length,
    mean,
    low: packed.low ?? mean,
    high: packed.high ?? mean,
    highStart: packed.high_after?.map((delta, i) => start[i] + delta) ?? start,
    name: packed.name ?? [],
  };
}

/** The first bin that has not ended before a moment, or the number of bins. @param {Bins} bins @param {number} ns */
export function firstBinFrom(bins, ns) {
  let low = 0, high = bins.start.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (bins.reach[middle] < ns) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Calls `visit` with each bin that touches the view. @param {Bins} bins @param {View} view
 * @param {(index: number) => void} visit */
export function eachBin(bins, view, visit) {
  for (let i = firstBinFrom(bins, view.from); i < bins.start.length && bins.start[i] <= view.to; i++) {
    if (bins.end[i] >= view.from) visit(i);
  }
}

/**
 * Calls `visit` with each of the view's `width` columns that an interval touches, and the share that it covers.
 * @param {number} startNs @param {number} endNs @param {View} view @param {number} width
 * @param {(column: number, share: number) => void} visit
 */
export function eachColumn(startNs, endNs, view, width, visit) {
  const scale = width / (view.to - view.from);
  const left = (startNs - view.from) * scale, right = (endNs - view.from) * scale;
  const last = Math.min(Math.max(Math.ceil(right) - 1, Math.floor(left)), width - 1);
  for (let column = Math.max(Math.floor(left), 0); column <= last; column++) {
    visit(column, Math.min(right, column + 1) - Math.max(left, column));
  }
}

/** @param {number} width @returns {(number | null)[]} */
export function emptyColumns(width) {
  return new Array(width).fill(null);
}

/** A signal's lowest, mean and highest value in each column; null where nothing was measured.
 * @param {Bins} bins @param {View} view @param {number} width */
export function fitSignal(bins, view, width) {
  const low = emptyColumns(width), high = emptyColumns(width);
  const sums = new Float64Array(width), weights = new Float64Array(width);
  eachBin(bins, view, (i) => eachColumn(bins.start[i], bins.end[i], view, width, (column, share) => {
    low[column] = Math.min(low[column] ?? Infinity, bins.low[i]);
    high[column] = Math.max(high[column] ?? -Infinity, bins.high[i]);
    sums[column] += share * bins.mean[i];
    weights[column] += share;
  }));
  return { low, high, mean: high.map((value, column) => (weights[column] ? sums[column] / weights[column] : value)) };
}

/** The duration of the longest event that touches each column. @param {Bins[]} lanes @param {View} view
 * @param {number} width */
export function fitLongest(lanes, view, width) {
  const longest = emptyColumns(width);
  for (const bins of lanes) {
    const { highStart, high } = bins;
    eachBin(bins, view, (i) => eachColumn(highStart[i], highStart[i] + high[i], view, width, (column) => {
      longest[column] = Math.max(longest[column] ?? 0, high[i]);
    }));
  }
  return longest;
}
