// The first screen: what ran, where the time went, and what to try.
import { cautionView, measuredView } from "./caveats.js";
import { about, kernelColour, kernels, report, selectionText, summedOver, sumsAreScaled } from "./data.js";
import { make, meter, section, splitBar, swatch, tiles, titled } from "./dom.js";
import { findingList, kernelLink } from "./findings.js";
import { formatBytes, formatPercent, formatPlural, formatReal, formatShare, formatTime, marked } from "./format.js";
import { IDLE_CAUSES } from "./idle.js";
import { timeAndShare } from "./kernels.js";
import { lagView } from "./ranks.js";
import { stepBusyText } from "./steps.js";

const SUMMARY_KERNELS = 7;

/** What the GPU was doing or waiting for: the key in the report, its words, and its colour. */
const TIME_USES = [
  ["kernels", "Running kernels", "var(--strong)"],
  ["busy", "Busy", "var(--strong)"],
  ["idle", "Idle", "var(--idle)"],
  ["copying", "Only copying", "var(--series-1)"],
  ...Object.entries(IDLE_CAUSES).map(([key, [words, colour]]) => [key, `Idle: ${words}`, colour]),
];

/** The steps, if start-up would make the whole run's busy and idle time mislead. */
const leadingSteps = report.steps?.start_up_dominates ? report.steps : null;

/** @param {Process[]} processes */
export function runTitle(processes) {
  return processes[0]?.command || about.trace;
}

function runFacts() {
  const used = report.devices.filter((device) => device.commands);
  const names = [...new Set((used.length ? used : report.devices).map((device) => device.name))];
  const processCount = report.processes.length + (report.omitted.processes ?? 0);
  return [
    names.join(", "),
    used.length > 1 && !report.omitted.devices && formatPlural(used.length, "device"),
    processCount > 1 && formatPlural(processCount, "process", "processes"),
    about.start_ms > 0 &&
      new Date(about.start_ms).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
    about.trace,
  ].filter(Boolean).join("  ·  ");
}

function headlineTiles() {
  const { summary, transfers, steps } = report;
  const bytes = transfers.reduce((sum, transfer) => sum + (transfer.bytes ?? 0), 0);
  const { gpu_busy_ns: busyNs, gpu_span_ns: spanNs, filtered } = summary;
  const busy = spanNs && busyNs != null && !filtered ? (100 * busyNs) / spanNs : null;
  const guess = (/** @type {string} */ text) => marked(summary.estimated, text);
  const summed = summedOver ? `, ${summedOver}` : "";
  const deviceCount = report.devices.filter((device) => device.commands).length;
  const wholeBusy = busy != null && guess(formatPercent(busy));
  return tiles([
    leadingSteps ? ["GPU busy", stepBusyText(leadingSteps), "in the steady state"] : ["GPU busy", wholeBusy,
      `${guess(formatTime(busyNs))} of ${formatTime(spanNs)}${deviceCount > 1 ? ", summed over devices" : ""}`],
    ["Step", formatTime(steps?.mean_ns), !!steps && `mean of ${formatPlural(steps.count - steps.warm_up, "step")}`],
    ["Start-up", formatTime(leadingSteps?.start_up_ns), wholeBusy && `with it, the GPU is busy ${wholeBusy}`],
    ["Kernel time", summary.launches > 0 && marked(sumsAreScaled, formatTime(summary.kernel_ns)),
      formatPlural(summary.launches, "launch", "launches") + summed],
    ["Copy time", transfers.length > 0 && formatTime(summary.transfer_ns), formatBytes(bytes) + summed],
    ["Wall time", formatTime(summary.wall_ns),
      !!summary.compile_ns && `${formatTime(summary.compile_ns)} compiling${summed}`],
    ["Energy", summary.energy_j != null && `${formatReal(summary.energy_j)} J`,
      summary.power_w != null && `${formatReal(summary.power_w)} W on average`],
  ]);
}

/** The time of each use, and the heading that says of what. */
function usedTimes() {
  if (leadingSteps) {
    const { typical: { busy_ns: busy, idle_ns: idle }, mean_ns: whole } = leadingSteps;
    return busy != null && { title: "In the steady state", busy, idle, whole };
  }
  const { idle_ns: idle, gpu_span_ns: span, gpu_busy_ns: deviceBusy } = report.summary;
  if (!idle || !span || deviceBusy == null) return false;
  // Idle time is each process's own, so where several share a device it does not add up with the device's.
  const busy = report.omitted.processes ? deviceBusy
    : report.processes.reduce((sum, process) => sum + (process.gpu_busy_ns ?? 0), 0);
  return {
    title: `From the first command to the last${summedOver ? `, ${summedOver}` : ""}`,
    busy,
    // An import says nothing about the host, so its gaps have no known cause.
    idle: idle.outside == null || report.summary.wait_ns == null ? null : idle,
    whole: idle.outside == null ? Math.max(span, busy)
      : Object.values(idle).reduce((sum, ns) => sum + ns, busy - idle.copying),
  };
}

function timeUse() {
  const used = usedTimes();
  if (!used) return null;
  const { busy, idle, whole } = used;
  /** @type {Record<string, number>} */
  const times = idle ? { ...idle, kernels: busy - idle.copying } : { busy, idle: whole - busy };
  const parts = TIME_USES.filter(([key]) => times[key] > 0).map(([key, name, colour]) =>
    ({ name, colour, share: times[key] / whole, title: `${name}: ${formatTime(times[key])}` }));
  return titled(used.title, splitBar(parts),
    make("ul", "legend", parts.filter(({ share }) => share >= 0.0005).map(({ name, colour, share, title }) =>
      make("li", { class: "row", title }, swatch(colour), name, make("span", "muted", formatShare(share, 0))))));
}

function whyNoKernel() {
  const { from_ns: from, to_ns: to, patterns } = about.selection;
  if (report.summary.launches || (patterns && from == null && to == null)) return "No kernel is selected.";
  if (from != null && about.end_ns > 0 && from >= about.end_ns) {
    return `The run ends at ${formatTime(about.end_ns)}, before the selected time. Choose an earlier --from.`;
  }
  if (from != null || to != null) return "No kernel started in the selected time.";
  return report.summary.paused_ns
    ? "No kernel was recorded. Launches during a pause, as under --delay or --start-paused, are left out."
    : "No kernel was launched through Level Zero. A SYCL program may have chosen an OpenCL device. To make it use " +
      "Level Zero: export ONEAPI_DEVICE_SELECTOR=level_zero:gpu";
}

function kernelShares() {
  if (!kernels.length) return make("p", "", whyNoKernel());
  const restCount = kernels.length - SUMMARY_KERNELS + (report.omitted.kernels ?? 0);
  return titled(`Kernel time${summedOver ? `, ${summedOver}` : ""}`,
    make("ul", "shares", kernels.slice(0, SUMMARY_KERNELS).map((kernel) => {
      const [time, share] = timeAndShare(kernel);
      return make("li", "", kernelLink(kernel), meter(kernel.share ?? 0, kernelColour(kernel.id)),
        make("span", "number", time), make("span", "number muted", share));
    })),
    restCount > 0 && make("a", { href: "#kernels" }, `and ${formatPlural(restCount, "more kernel")}`));
}

function whyNoFinding() {
  const counted = kernels.some((kernel) => kernel.missing_figures || Object.keys(kernel.metrics ?? {}).length ||
    Object.keys(kernel.stalls ?? {}).length);
  if (counted) return "No rule found a bottleneck. Open a kernel for its counters and stalls.";
  return `Nothing stands out in the times. ${selectionText() ? "This selection" : "This trace"} has no counters, ` +
    "which would say why each kernel takes its time: record with --collect query,stalls.";
}

function adviceSection() {
  const list = findingList(), lag = lagView();
  return (list || kernels.length > 0) &&
    section("advice", "What to try", [], lag, list || make("p", "muted", whyNoFinding()));
}

export function summarySection() {
  const title = runTitle(report.processes);
  return make("section", { id: "summary", class: "stack summary", "aria-label": "Summary" },
    make("div", "", make("h1", { class: "clip", title }, title), make("p", "muted wrap facts", runFacts())),
    cautionView(),
    (kernels.length > 0 || report.transfers.length > 0) && make("div", "card", headlineTiles()),
    make("div", "columns",
      section("where", "Where the time went", [], make("div", "stack loose", timeUse(), kernelShares(),
        measuredView())),
      adviceSection()));
}
