// The roofline: each kernel's arithmetic against its memory traffic, under the device's limits.
import { chartAxis, makeChart, pointerOn, useChartFont } from "./chart.js";
import { kernelColour, kernels, openKernel, report } from "./data.js";
import { hideTooltip, make, section, showTooltip, withOptions } from "./dom.js";
import { formatReal, marked } from "./format.js";
import { kernelLink } from "./findings.js";
import { timeAndShare } from "./kernels.js";
import { makeTable } from "./table.js";
import { resolveColour } from "./theme.js";

/** @typedef {{kernel: Kernel, x: number, y: number}} RoofPoint */

const ROOF_POINTS_MAX = 40;
const ROOF_LABELS_MAX = 7;
const ROOF_HIT_PIXELS = 10;
const ROOF_ABSENT_MAX = 3;
const ROOF_ABSENT_MIN_SHARE = 0.05;

/** The whole decades around the values. @param {number[]} values @returns {[number, number]} */
function decadesAround(values) {
  const low = Math.min(...values) / 1.5, high = Math.max(...values) * 1.5;
  return [10 ** Math.floor(Math.log10(low)), 10 ** Math.ceil(Math.log10(high))];
}

/** @param {string} label @param {[number, number]} range @param {number} size */
function decadeAxis(label, [low, high], size) {
  return chartAxis({
    label,
    size,
    labelSize: 18,
    splits: () => Array.from({ length: Math.round(Math.log10(high / low)) + 1 }, (_, i) => low * 10 ** i),
    filter: (_, splits) => splits,
    values: (_, splits) => splits.map((value) => value.toLocaleString("en-US", { maximumSignificantDigits: 1 })),
  });
}

/** @param {import("uplot")} plot @param {number} x @param {number} y @returns {[number, number]} */
function onCanvas(plot, x, y) {
  return [plot.valToPos(x, "x", true), plot.valToPos(y, "y", true)];
}

/** @param {import("uplot")} plot @param {number} gbps @param {Map<string, number>} ceilings GFLOP/s by pipe */
function drawRoofs(plot, gbps, ceilings) {
  const { ctx: context } = plot, { min: left = 0, max: right = 0 } = plot.scales.x;
  const from = Math.max(left, (plot.scales.y.min ?? 0) / gbps), gap = 9 * devicePixelRatio;
  context.strokeStyle = context.fillStyle = resolveColour("var(--muted)");
  context.lineWidth = 1.5 * devicePixelRatio;
  context.textAlign = "right";
  for (const [pipe, gflops] of ceilings) {
    const corner = onCanvas(plot, gflops / gbps, gflops), end = onCanvas(plot, right, gflops);
    context.beginPath();
    for (const point of [onCanvas(plot, from, from * gbps), corner, end]) context.lineTo(...point);
    context.stroke();
    context.fillText(`${pipe} ${formatReal(gflops)} GFLOP/s`, end[0] - gap, end[1] - gap);
  }
  const ridge = Math.min(...ceilings.values()) / gbps, [x, y] = onCanvas(plot, ridge / 2, (ridge / 2) * gbps);
  context.fillText(`Memory ${formatReal(gbps)} GB/s`, x - gap, y - gap);
}

/** @param {import("uplot")} plot @param {RoofPoint[]} points */
function drawRoofPoints(plot, points) {
  const { ctx: context } = plot;
  /** @type {[number, number][]} */
  const labelled = [];
  points.forEach((point, i) => {
    const [x, y] = onCanvas(plot, point.x, point.y);
    const radius = (4 + 6 * Math.sqrt(point.kernel.share ?? 0)) * devicePixelRatio;
    context.fillStyle = resolveColour(kernelColour(point.kernel.id));
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fill();
    const crowded = labelled.some(([a, b]) =>
      Math.abs(a - x) < 110 * devicePixelRatio && Math.abs(b - y) < 13 * devicePixelRatio);
    if (i >= ROOF_LABELS_MAX || crowded) return;
    labelled.push([x, y]);
    context.fillStyle = resolveColour("var(--ink)");
    const fits = x + radius + context.measureText(point.kernel.label).width < plot.bbox.left + plot.bbox.width;
    context.textAlign = fits ? "left" : "right";
    if (fits) context.fillText(point.kernel.label, x + radius + 4 * devicePixelRatio, y);
    else context.fillText(point.kernel.label, x + radius, y + radius + 8 * devicePixelRatio);
  });
}

/** @param {import("uplot")} plot @param {RoofPoint[]} points */
function pointUnderPointer(plot, points) {
  const pointer = pointerOn(plot);
  return pointer && points.find(({ x, y }) =>
    Math.hypot(plot.valToPos(x, "x") - pointer.left, plot.valToPos(y, "y") - pointer.top) <= ROOF_HIT_PIXELS);
}

/** @param {RoofPoint[]} points */
function rooflineChart(points) {
  const gbps = points[0].kernel.limits?.peak_memory_gbps;
  /** @type {Map<string, number>} */
  const ceilings = new Map();
  for (const { kernel: { limits } } of points) {
    const { pipe = "", peak_gflops: peak } = limits?.roofline ?? {};
    if (gbps && peak && limits?.peak_memory_gbps === gbps && !ceilings.has(pipe)) ceilings.set(pipe, peak);
  }
  const ridges = [...ceilings.values()].map((peak) => peak / (gbps ?? 1));
  if (ridges.length) ridges.push(Math.min(...ridges) / 10);
  const xRange = decadesAround([...points.map(({ x }) => x), ...ridges]);
  const yRange = decadesAround([...points.map(({ y }) => y), ...ceilings.values()]);
  const { holder, plot } = makeChart("Roofline; the table beside it has the same figures", {
    height: 320,
    scales: { x: { time: false, distr: 3, range: xRange }, y: { distr: 3, range: yRange } },
    axes: [decadeAxis("FLOP per byte of memory traffic", xRange, 24), decadeAxis("GFLOP/s", yRange, 64)],
    series: [{}, {}],
    cursor: { x: false, y: false, drag: { x: false }, points: { show: false } },
    hooks: {
      draw: [(drawn) => {
        drawn.ctx.save();
        useChartFont(drawn.ctx);
        if (gbps && ceilings.size) drawRoofs(drawn, gbps, ceilings);
        drawRoofPoints(drawn, points);
        drawn.ctx.restore();
      }],
      setCursor: [(hovered) => {
        const point = pointUnderPointer(hovered, points), pointer = pointerOn(hovered);
        hovered.over.style.cursor = point ? "pointer" : "";
        if (!point || !pointer) hideTooltip();
        else {
          showTooltip(pointer.x, pointer.y, point.kernel.label,
            `${formatReal(point.y)} GFLOP/s`, `${formatReal(point.x)} FLOP per byte`);
        }
      }],
    },
  }, [xRange, [null, null]]);
  plot.over.addEventListener("click", () => {
    const point = pointUnderPointer(plot, points);
    if (point) openKernel(point.kernel.id);
  });
  return holder;
}

/** Why a kernel is not on the roofline, and what would put it there. @param {Kernel} kernel */
function whyNoPoint({ figures, limits, missing_figures: missing }) {
  if (!figures.memory_gbps) {
    return missing ?? "Its memory traffic was not measured. Record with --collect query --group ComputeBasic.";
  }
  if ((figures.xmx_percent?.value ?? 0) >= 1) {
    return "It uses XMX, whose work depends on the type of the data, and these counters do not tell the type. " +
      "Record with --group VectorEngineProfile, or on a Max GPU with --group ComputeBasic,VectorEngine138.";
  }
  if (!figures.memory_gbps.value) return "It had no traffic to the device's memory.";
  if (figures.alu0_percent?.value === 0) return "It did no floating-point arithmetic.";
  return limits?.peak_fp32_gflops || !isImport()
    ? "Its arithmetic was not counted. Record with --collect query --group ComputeBasic."
    : "The imported file does not give the size of the GPU. Import it again with --device and the GPU's name.";
}

function isImport() {
  return report.processes.some((process) => process.imported);
}

/** @param {RoofPoint[]} points */
function absenceNotes(points) {
  const absent = kernels.filter((kernel, index) => !kernel.limits?.roofline &&
    (index === 0 || (kernel.share ?? 0) >= ROOF_ABSENT_MIN_SHARE)).slice(0, ROOF_ABSENT_MAX);
  const { limits } = points[0]?.kernel ?? {};
  const roofless = limits && !(limits.peak_memory_gbps && limits.roofline?.peak_gflops);
  return [
    ...absent.map((kernel) => make("div", "caution wrap",
      make("div", "row", kernelLink(kernel), kernel.share == null ? "is not shown."
        : `is not shown, though it has ${timeAndShare(kernel)[1]} of the kernels' time.`),
      withOptions(whyNoPoint(kernel)))),
    roofless && make("p", "caution", "There is no roof, because ", withOptions(isImport() && !limits.peak_memory_gbps
      ? "an imported file does not say which GPU it is from. Import it again with --device and the GPU's name, " +
        "such as --device 'Max 1550'; man zeprof-import lists the names."
      : "zeprof does not know this GPU's peak bandwidth and arithmetic. Compare with its data sheet.")),
  ];
}

export function rooflineSection() {
  const points = kernels.flatMap((kernel) => {
    const { flop_per_byte: x, gflops: y } = kernel.limits?.roofline ?? {};
    return x && y ? [{ kernel, x, y }] : [];
  }).slice(0, ROOF_POINTS_MAX);
  if (!points.length) {
    const measured = kernels.some((kernel) => kernel.figures.memory_gbps);
    return measured ? section("roofline", "Roofline", [], absenceNotes(points)) : null;
  }
  /** @param {number} value @param {RoofPoint} point */
  const show = (value, { kernel }) => marked(kernel.figures.memory_gbps?.estimated, formatReal(value));
  const table = makeTable([
    { title: "Kernel", kind: "wide", value: ({ kernel }) => kernel.label, show: (_, { kernel }) => kernelLink(kernel) },
    { title: "Pipe", kind: "text", value: ({ kernel }) => kernel.limits?.roofline?.pipe },
    { title: "FLOP/byte", value: ({ x }) => x, show },
    { title: "GFLOP/s", value: ({ y }) => y, show },
  ], points, { limit: 8 });
  const note = make("p", "note", "A kernel near the slope is limited by memory, and one near the flat roof by " +
    "arithmetic. Every floating-point instruction is counted as a multiply-add on all lanes, so the FLOP figures " +
    "are upper bounds.");
  return section("roofline", "Roofline", [], absenceNotes(points),
    make("div", "columns", rooflineChart(points), make("div", "stack", table.node, note)));
}
