/** A stretch of the tree's rows, as SVG. The root is on the left, and the names are on the right. */

import { svg, tenths } from "./dom.js";
import { ACCENT, drawing, marker, text } from "./marks.js";
import { counted, percent } from "./wording.js";

/**
 * @typedef {import("./branches.js").Branches} Branches
 * @typedef {import("./items.js").Items} Items
 *
 * @typedef {object} Stretch
 * @property {number} width
 * @property {number} first The first row.
 * @property {number} last The row after the last.
 * @property {number[]} [marked] Nodes to highlight.
 * @property {boolean} [live] Whether to draw the handles that open and close branches.
 */

const WEAK_SUPPORT = 0.5;
const MARGIN = 12;
const NARROW = 500;
const ROOM_FOR_SUPPORT = 20;
// A deep tree is squeezed toward its root, so that the forks next to the rows keep this share of the width.
const FIRST_STEP = 1 / 20;

/** @param {Items} items */
export function rowPitch(items) {
  return items.hasPictures ? 40 : 24;
}

/**
 * @param {Branches} branches
 * @param {Items} items
 * @param {number} node
 */
export function describeNode(branches, items, node) {
  if (node < branches.leaves) return items.labels[node];
  const support = branches.support(node);
  const words = `${counted(branches.size[node], "item")}, such as ${items.labels[branches.example[node]]}`;
  return support === null ? words : `${words}; support ${percent(support)}`;
}

/**
 * @param {Branches} branches
 * @param {Items} items
 * @param {Stretch} stretch
 */
export function drawTree(branches, items, { width, first, last, marked = [], live = false }) {
  const { place, level, root, parent } = branches;
  const pitch = rowPitch(items);
  const height = (last - first) * pitch;
  const room = (width < NARROW ? 100 : 170) + 7.5 * items.longestLabel;
  const foot = Math.max(width - room - (items.hasPictures ? pitch : 0), 0.3 * width);
  const power = Math.min(1, Math.log(FIRST_STEP) / -Math.log(Math.max(level[root], 2)));
  /** @param {number} node */
  const x = (node) => tenths(foot - (foot - MARGIN) * (level[node] / (level[root] || 1)) ** power);
  /** @param {number} node */
  const y = (node) => tenths(Math.min(Math.max((place[node] - first + 0.5) * pitch, -pitch), height + pitch));

  const [rows, lines, notes] = [svg("g"), svg("g", { fill: "none", "stroke-width": 1.5 }), svg("g")];
  for (const node of branches.rows.slice(first, last)) {
    const isMarked = marked.includes(node);
    const band = { y: y(node) - pitch / 2, width, height: pitch, fill: ACCENT, opacity: isMarked ? "0.15" : "0" };
    const row = svg("g", { "data-node": node, class: isMarked ? "row marked" : "row" });
    if (live) row.append(svg("rect", band));
    row.append(...rowParts(branches, items, node, foot, y(node), width));
    rows.append(row);
  }

  /** @param {number} node */
  const drawStem = (node) => {
    const [from, support] = [parent[node], branches.support(node)];
    const isWeak = support !== null && support < WEAK_SUPPORT;
    const d = `M${x(from)} ${y(from)}V${y(node)}H${x(node)}`;
    lines.append(
      svg("path", { d, stroke: items.colourOf(branches.group[node]), "stroke-dasharray": isWeak ? "2 3" : null }),
    );
    if (support !== null && x(node) - x(from) >= ROOM_FOR_SUPPORT) {
      const style = { "font-size": 10, "text-anchor": "end", class: "support" };
      notes.append(text(`${Math.round(100 * support)}`, x(node) - (level[node] ? 3 : 8), y(node) - 7, style));
    }
  };
  for (const fork of branches.forks) {
    const merge = fork - branches.leaves;
    if (place[branches.tree.right[merge]] < first - 1 || place[branches.tree.left[merge]] > last) continue;
    branches.children(fork).forEach(drawStem);
    if (live) notes.append(handle(branches, items, fork, x(fork), y(fork)));
  }
  return drawing(width, height, lines, rows, notes);
}

/**
 * @param {Branches} branches
 * @param {Items} items
 * @param {number} node
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
function rowParts(branches, items, node, x, y, width) {
  const [example, group, side] = [branches.example[node], branches.group[node], rowPitch(items) - 4];
  const href = items.pictures[example];
  const start = x + 14 + (items.hasPictures ? side + 6 : 0);
  /** @type {SVGElement[]} */
  const parts = href ? [svg("image", { href, x: x + 14, y: y - side / 2, width: side, height: side })] : [];
  const narrow = width < NARROW;
  const style = { "font-size": narrow ? 12 : null };
  if (node < branches.leaves) {
    return [...parts, marker(items, group, x, y), text(items.labels[node], start, y, style)];
  }
  const box = { x: x - 6, y: y - 6, width: 12, height: 12, rx: 2, fill: items.colourOf(group) };
  const plus = { d: `M${x - 3.5} ${y}h7m-3.5 -3.5v7`, stroke: "#ffffff", "stroke-width": 1.5, class: "halo" };
  const words = text(`${narrow ? ":" : ", such as"} ${items.labels[example]}`, start, y, style);
  words.prepend(svg("tspan", { "font-weight": "bold" }, counted(branches.size[node], "item")));
  return [...parts, svg("title", {}, describeNode(branches, items, node)), svg("rect", box), svg("path", plus), words];
}

/**
 * The dot that closes an open branch.
 * @param {Branches} branches
 * @param {Items} items
 * @param {number} fork
 * @param {number} cx
 * @param {number} cy
 */
function handle(branches, items, fork, cx, cy) {
  const look = { r: 3, fill: items.colourOf(branches.group[fork]), stroke: "transparent", "stroke-width": 12 };
  const title = svg("title", {}, describeNode(branches, items, fork));
  return svg("circle", { cx, cy, ...look, "data-node": fork, class: "fork" }, title);
}
