// Light and dark, and the colours that canvases need as values.
import { keep, recall } from "./kept.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<string, string>} */
const resolvedColours = new Map();

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  resolvedColours.clear();
  dispatchEvent(new Event("themechange"));
}

/** The system's setting holds until the reader chooses. */
export function followSystemTheme() {
  const apply = () => setTheme(recall("dark") ?? prefersDark.matches);
  apply();
  prefersDark.addEventListener("change", apply);
}

export function toggleTheme() {
  const dark = document.documentElement.dataset.theme !== "dark";
  keep("dark", dark);
  setTheme(dark);
}

/** @param {string} colour like "var(--ink)" @returns {string} like "#1b2028" */
export function resolveColour(colour) {
  let value = resolvedColours.get(colour);
  if (!value) {
    value = getComputedStyle(document.documentElement).getPropertyValue(colour.slice(4, -1)).trim();
    resolvedColours.set(colour, value);
  }
  return value;
}

/** Black or white, whichever reads better on `colour`. @param {string} colour */
export function inkOn(colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(resolveColour(colour).slice(at, at + 2), 16));
  return 0.299 * red + 0.587 * green + 0.114 * blue > 125 ? "#000" : "#fff";
}

const SERIES_COUNT = 7;

/** The first few have a colour each, and the rest share grey. @param {number} index */
export function seriesColour(index) {
  return index >= 0 && index < SERIES_COUNT ? `var(--series-${index})` : "var(--other)";
}
