// What a reader must know before trusting the figures.
import { about, kernels, report, selectionText, sumsAreScaled } from "./data.js";
import { make } from "./dom.js";
import { formatCount, formatPlural, formatShare } from "./format.js";

const CAVEATS_MAX = 3;

/** @param {number[]} values */
function sumOf(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

function busyCaveat() {
  const { filtered, estimated, gpu_busy_ns: busy, gpu_span_ns: span, kernel_ns: timed } = report.summary;
  if (filtered) return "Some kernels were left out of the recording, so busy and idle time are not known.";
  if (busy == null && timed) {
    return "The trace does not say when all commands ran, as under --time-one-in or --max-size, so busy and idle " +
      "time are not known.";
  }
  if (busy && !span) return "The trace has only totals, and does not say when commands ran.";
  return estimated && "The trace does not say when all commands ran, so busy time is an estimate, and idle time is " +
    "not known.";
}

function sensorCaveats() {
  const throttles = report.telemetry.filter((sensor) => sensor.throttled_ns != null);
  const share = sumOf(throttles.map((it) => it.throttled_ns ?? 0)) / sumOf(throttles.map((it) => it.covered_ns));
  const reasons = [...new Set(throttles.flatMap((sensor) => sensor.reasons ?? []))].join(", ");
  const errors = sumOf(report.telemetry.map(({ name, total }) => (name.endsWith("correctable_errors") && total) || 0));
  return [
    share > 0 && `The GPU was throttled ${formatShare(share, 0)} of the time${reasons && ` (${reasons})`}.`,
    errors >= 0.5 && `The GPU counted ${formatPlural(Math.round(errors), "hardware error")}.`,
  ];
}

function endCaveats() {
  const unfinished = report.processes.filter((process) => !process.finished).length;
  const inFlight = kernels.filter((kernel) => kernel.unfinished).map((kernel) => kernel.label);
  const missing = report.job?.missing.length;
  return [
    unfinished > 0 && `${formatPlural(unfinished, "process", "processes")} did not finish.`,
    missing && `The trace lacks ${formatPlural(missing, "rank")} of the job.`,
    inFlight.length > 0 && `Still in flight at the end: ${inFlight.slice(0, CAVEATS_MAX).join(", ")}` +
      `${inFlight.length > CAVEATS_MAX ? ` and ${formatCount(inFlight.length - CAVEATS_MAX)} more` : ""}.`,
  ];
}

export function cautionView() {
  const texts = [selectionText(), ...endCaveats(), busyCaveat(),
    sumsAreScaled && "Not every launch was timed: times with ~ are scaled up from those that were.",
    ...sensorCaveats()].filter(Boolean);
  const faults = [...report.losses.map(({ text }) => `Lost: ${text}`),
    ...report.warnings.map((text) => `Warning: ${text}`)];
  return texts.length + faults.length > 0 && make("div", "caution wrap",
    texts.length > 0 && make("p", "", texts.join(" ")),
    faults.slice(0, CAVEATS_MAX).map((text) => make("p", "", text)),
    faults.length > CAVEATS_MAX &&
      make("a", { href: "#details" }, `and ${formatCount(faults.length - CAVEATS_MAX)} more`));
}

/** What the figures rest on, and which of the heavy kernels lack some. */
export function measuredView() {
  const lacking = kernels.filter((kernel) => kernel.missing_figures && (kernel.share ?? 1) > 0.05);
  return make("div", "stack note wrap",
    lacking.slice(0, CAVEATS_MAX).map((it) => make("p", "", `Not measured for ${it.label}: ${it.missing_figures}`)),
    about.measured && make("p", "measured", `Measured: ${about.measured}`));
}
