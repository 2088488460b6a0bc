// Building blocks. Text only ever enters the page as text nodes and attribute values, never as markup.

/** @typedef {Node | string | null | undefined | false | 0} Child */
/** @typedef {[name: string, value: string | false, note?: string | false]} Tile */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | number | undefined | ((event: any) => void)>} attributes
 *   A class name, or attributes; a function listens to the event of its name.
 * @param {...(Child | Child[])} children
 */
export function make(tag, attributes, ...children) {
  const node = document.createElement(tag);
  const entries = Object.entries(typeof attributes === "string" ? { class: attributes } : attributes);
  for (const [name, value] of entries) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined && value !== "") node.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

/**
 * A section of the page, which the navigation lists by its title.
 * @param {string} id @param {string} title @param {Child[]} controls @param {...(Child | Child[])} body
 */
export function section(id, title, controls, ...body) {
  const heading = make("header", "", make("h2", "", title), make("span", "push"), controls);
  return make("section", { id, class: "card stack", "aria-label": title }, heading, ...body);
}

/** @param {string} title @param {...(Child | Child[])} body */
export function titled(title, ...body) {
  return make("div", "stack", make("h3", "", title), ...body);
}

/** Keeps each option in a text, such as --group, from breaking at its hyphens. @param {string} text */
export function withOptions(text) {
  return text.split(/(--[a-z][\w-]*)/).map((part, i) => (i % 2 ? make("span", "option", part) : part));
}

/** @param {string} text */
export function clippedText(text) {
  return make("div", { class: "clip", title: text }, text);
}

/** @param {string} text @param {() => void} click @param {string} [label] for a button whose text is a sign */
export function button(text, click, label) {
  return make("button", { class: "control", click, "aria-label": label, title: label }, text);
}

/** @param {string} colour */
export function swatch(colour) {
  return make("span", { class: "swatch", style: `background:${colour}` });
}

/** @param {number} share from 0 to 1 @param {string} colour */
export function meter(share, colour) {
  return make("span", "meter", make("span", { style: `width:${100 * Math.min(share, 1)}%;background:${colour}` }));
}

/** One bar, divided among parts. @param {{share: number, colour: string, title: string}[]} parts */
export function splitBar(parts) {
  return make("div", "split", parts.map(({ share, colour, title }) =>
    make("span", { title, style: `flex:0 1 ${100 * share}%;background:${colour}` })));
}

/** Large figures. Those without a value are left out. @param {Tile[]} items */
export function tiles(items) {
  return make("dl", "tiles", items.map(([name, value, note]) => value && value !== "–" &&
    make("div", "", make("dt", "", name), make("dd", "value", value), note && make("dd", "note", note))));
}

const tooltip = make("div", { class: "tooltip", role: "tooltip", hidden: "hidden" });

/** @param {number} x @param {number} y in the window @param {...string} texts a title, and lines below it */
export function showTooltip(x, y, ...texts) {
  const [title, ...lines] = texts;
  tooltip.replaceChildren(make("strong", "", title), ...lines.map((line) => make("div", "", line)));
  tooltip.hidden = false;
  (document.querySelector("dialog[open]") ?? document.body).append(tooltip);
  tooltip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(y + 16, innerHeight - tooltip.offsetHeight - 4)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
