/**
 * What all figures draw with. They use attributes and no style sheet, so that each can stand alone as a file.
 * Ink is `currentColor`, and whatever has the class "paper" or "halo" takes the page's background.
 */

import { html, svg, tenths } from "./dom.js";
import { NONE } from "./items.js";
import { counted } from "./wording.js";

/** @typedef {import("./items.js").Items} Items */

export const ACCENT = "#c2185b";
export const GREY = "#888888";
export const MOST_IN_LEGEND = 24;
export const MARKER_RADIUS = 4.5;
const FONT = "Helvetica, Arial, sans-serif";
// A second cue besides colour: each shape's corners, the turn of the first one, and its reach. No corners is a circle.
const SHAPES = [
  [0, 0, 1],
  [4, 0.125, 1.25],
  [3, 0, 1.4],
  [4, 0, 1.3],
  [3, 0.5, 1.4],
  [5, 0, 1.15],
  [3, 0.25, 1.4],
];
const ruler = html("canvas").getContext("2d");

/**
 * @param {number} width
 * @param {number} height
 * @param {import("./dom.js").Child[]} children
 */
export function drawing(width, height, ...children) {
  const size = { width, height, viewBox: `0 0 ${tenths(width)} ${tenths(height)}` };
  return svg("svg", { ...size, "font-family": FONT, "font-size": 13, fill: "currentColor" }, ...children);
}

/**
 * The outline of a group's shape, as path data.
 * @param {number} group
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 */
export function shape(group, x, y, radius) {
  const [corners, turn, reach] = SHAPES[Math.max(group, 0) % SHAPES.length];
  if (!corners) {
    const arc = `a${radius} ${radius} 0 1 0`;
    return `M${tenths(x - radius)} ${tenths(y)}${arc} ${2 * radius} 0${arc} ${-2 * radius} 0z`;
  }
  const points = Array.from({ length: corners }, (_, corner) => {
    const angle = 2 * Math.PI * (turn + corner / corners);
    return `${tenths(x + reach * radius * Math.sin(angle))} ${tenths(y - reach * radius * Math.cos(angle))}`;
  });
  return `M${points.join("L")}z`;
}

/**
 * @param {Items} items
 * @param {number} group
 * @param {number} x
 * @param {number} y
 */
export function marker(items, group, x, y) {
  return svg("path", { d: shape(group, x, y, MARKER_RADIUS), fill: items.colourOf(group) });
}

/**
 * A group's marker, to stand in a line of text.
 * @param {Items} items
 * @param {number} group
 */
export function swatch(items, group) {
  return html("span", { class: "swatch", style: swatchStyle(items, group) });
}

/**
 * @param {Items} items
 * @param {number} group
 */
export function swatchStyle(items, group) {
  return `background:${items.colourOf(group)};clip-path:path("${shape(group, 7, 7, MARKER_RADIUS)}")`;
}

/**
 * Text that is centred on `y`.
 * @param {string} words
 * @param {number} x
 * @param {number} y
 * @param {import("./dom.js").Attributes} attributes
 */
export function text(words, x, y, attributes = {}) {
  return svg("text", { x, y, dy: "0.35em", ...attributes }, words);
}

/** Attributes that keep a text readable on top of dots and lines. */
export const HALO = {
  class: "halo",
  stroke: "#ffffff",
  "stroke-width": 3,
  "stroke-linejoin": "round",
  "paint-order": "stroke",
};

/**
 * @param {string} words
 * @param {number} fontSize
 */
export function widthOf(words, fontSize) {
  if (!ruler) throw new Error("This browser cannot measure text.");
  ruler.font = `${fontSize}px ${FONT}`;
  return ruler.measureText(words).width;
}

/**
 * The entries of a legend of the groups.
 * @param {Items} items
 */
export function legendEntries(items) {
  const entries = items.groups
    .slice(0, MOST_IN_LEGEND)
    .map(({ label, size }) => ({ group: label, words: `Group ${label} (${counted(size, "item")})` }));
  const more = items.groups.length - entries.length;
  if (more) entries.push({ group: NONE, words: `and ${counted(more, "more group")}, whose colours repeat` });
  return entries;
}

/**
 * @param {HTMLElement} list
 * @param {Items} items
 */
export function fillLegend(list, items) {
  for (const { group, words } of legendEntries(items)) {
    const button = html("button", { type: "button", "data-members": group }, swatch(items, group), words);
    list.append(html("li", {}, group === NONE ? words : button));
  }
}
