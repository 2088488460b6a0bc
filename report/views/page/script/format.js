// Numbers with their units, rounded as the text report rounds them. What was not measured is a dash.

/** @typedef {number | null | undefined} Measured */

const MISSING = "–";

/** Rounds a tie to the even digit, as C does in the findings' own text: 88.5 is 88.
 * @param {number} value @param {number} decimals */
export function formatFixed(value, decimals) {
  const text = value.toFixed(decimals), isTie = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  return isTie && Number(text.at(-1)) % 2 ? value.toFixed(decimals + 1).replace(/\.?5$/, "") : text;
}

/** Puts a tilde before an estimate. @param {boolean | undefined} estimated @param {string} text */
export function marked(estimated, text) {
  return estimated && text !== MISSING ? `~${text}` : text;
}

/** @param {Measured} value @param {string[]} units each a thousand of the last @param {number} decimalsFrom100 */
function scaled(value, units, decimalsFrom100) {
  if (value == null) return MISSING;
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const decimals = Math.abs(value) >= 99.95 ? decimalsFrom100 : Math.abs(value) >= 9.995 ? 1 : 2;
  return `${formatFixed(value, unit ? decimals : 0)} ${units[unit]}`;
}

/** @param {Measured} ns */
export function formatTime(ns) {
  return scaled(ns, ["ns", "µs", "ms", "s"], 1);
}

/** @param {Measured} bytes */
export function formatBytes(bytes) {
  return scaled(bytes, ["B", "kB", "MB", "GB", "TB", "PB"], 0);
}

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {Measured} count */
export function formatCount(count) {
  return count == null ? MISSING : grouped.format(count);
}

/** @param {number} count @param {string} one @param {string} many */
export function formatPlural(count, one, many = `${one}s`) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** @param {Measured} value */
export function formatReal(value) {
  if (value == null || value === 0 || value >= 99.95) return formatCount(value);
  if (value > 0 && value < 0.005) return "<0.01";
  return formatFixed(value, Math.abs(value) >= 9.995 ? 1 : 2);
}

/** @param {Measured} share from 0 to 1 */
export function formatShare(share, decimals = 1) {
  if (share == null || !Number.isFinite(share)) return MISSING;
  const text = formatFixed(100 * share, decimals);
  return share > 0 && Number(text) === 0 ? `<${10 ** -decimals}%` : `${text}%`;
}

/** @param {number} percent */
export function formatPercent(percent) {
  return percent > 0 && percent <= 0.5 ? "<1%" : `${formatFixed(percent, 0)}%`;
}

/** A moment, with as many digits as tell it from one `stepNs` away. @param {number} ns @param {number} stepNs */
export function formatMoment(ns, stepNs) {
  const [unit, size] = Math.abs(ns) >= 1e9 || stepNs >= 1e8 ? ["s", 1e9] : ["ms", 1e6];
  const decimals = Math.max(0, Math.ceil(Math.log10(size / Math.max(stepNs, 1)) - 1e-9));
  return `${(ns / size).toFixed(decimals)} ${unit}`;
}

/** Shows control characters and direction overrides as escapes, so that no name can disguise its neighbours.
 * @param {string} text */
export function visible(text) {
  return text.replace(/(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return code < 0x80 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}
