// The flame graph: kernel time from main down through each kernel to its stall reasons.
import { findKernel, flame, isScaled, kernelColour, openKernel, summedOver, sumsAreScaled } from "./data.js";
import { button, make, section } from "./dom.js";
import { formatShare, formatTime, marked } from "./format.js";
import { stallColour } from "./stalls.js";

/**
 * @typedef {object} FlameNode
 * @property {string} name
 * @property {string} colour
 * @property {number} ns
 * @property {Kernel} [kernel] Of a kernel's frame, and of its stall reasons.
 * @property {FlameNode} [parent]
 * @property {Map<string, FlameNode>} children
 */

const FLAME_ROW_HEIGHT = 24;
const NARROWEST_SHARE = 0.002;

/** @param {Flame} packed */
function flameTree({ names, paths }) {
  /** @type {FlameNode} */
  const root = { name: "All kernels", colour: "var(--other)", ns: 0, children: new Map() };
  for (const { frames, kernel, label, reason, ns } of paths) {
    const steps = [...frames.map((name) => [names[name], "var(--other)"]), [label, kernelColour(kernel), kernel]];
    if (reason) steps.push([reason, stallColour(reason), kernel]);
    let node = root;
    root.ns += ns;
    for (const [name, colour, id = ""] of steps) {
      const child = node.children.get(`${id} ${name}`) ??
        { name, colour, ns: 0, kernel: findKernel(id), parent: node, children: new Map() };
      node.children.set(`${id} ${name}`, child);
      child.ns += ns;
      node = child;
    }
  }
  return root;
}

/** @param {FlameNode} node @param {FlameNode} root */
function frameTitle(node, root) {
  const estimated = sumsAreScaled || isScaled(node.kernel);
  return `${node.name}: ${marked(estimated, formatTime(node.ns))}, ` +
    marked(estimated, formatShare(node.ns / root.ns));
}

export function flameSection() {
  if (!flame) return null;
  const root = flameTree(flame);
  const graph = make("div", "flame"), choice = make("div", "row");

  /** Gives the whole width to `chosen` and its callers. @param {FlameNode} chosen */
  function show(chosen) {
    /** @type {Set<FlameNode>} */
    const callers = new Set();
    for (let node = chosen; node.parent; node = node.parent) callers.add(node);
    let depthCount = 0;

    /** @param {FlameNode} node @param {number} depth @param {number} left @param {boolean} above the chosen one */
    function place(node, depth, left, above) {
      const width = Math.min(node.ns / chosen.ns, 1);
      if (width < NARROWEST_SHARE) return;
      depthCount = Math.max(depthCount, depth + 1);
      const title = frameTitle(node, root);
      const style = `top:${depth * FLAME_ROW_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;` +
        `background:color-mix(in srgb, ${node.colour} 42%, var(--card))`;
      const frame = make("button", { class: "clip", style, title, "aria-label": title, click: () => show(node) },
        node.name);
      graph.append(frame);
      if (node === chosen && graph.isConnected) frame.focus({ preventScroll: true });
      for (const child of [...node.children.values()].sort((a, b) => b.ns - a.ns)) {
        if (above && !callers.has(child)) continue;
        place(child, depth + 1, left, above && child !== chosen);
        left += child.ns / chosen.ns;
      }
    }

    graph.replaceChildren();
    place(root, 0, 0, chosen !== root);
    graph.style.height = `${depthCount * FLAME_ROW_HEIGHT}px`;
    const { kernel } = chosen;
    choice.replaceChildren(make("span", "clip", frameTitle(chosen, root)),
      kernel ? button("Open this kernel", () => openKernel(kernel.id)) : "");
  }

  show(root);
  return section("flame", "Flame graph", [button("Show all", () => show(root))], graph, choice,
    make("p", "note", "GPU time by the call stack that launched it, then by kernel and stall reason. " +
      "Choose a frame to widen it; a kernel can then be opened.",
    summedOver && ` Times are ${summedOver}.`,
    flame.omitted_ns > 0 && ` The smallest paths, ${formatTime(flame.omitted_ns)} together, are left out.`));
}
