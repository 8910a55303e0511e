/** A stretch of the tree's rows, as SVG. The root is on the left, and the names are on the right. */

import { svg, tenths } from "./dom.js";
import { NONE } from "./items.js";
import { ACCENT, drawing, MARKER_RADIUS, shape, text, widthOf } from "./marks.js";
import { counted, percent } from "./wording.js";

/**
 * @typedef {import("./branches.js").Branches} Branches
 * @typedef {import("./items.js").Items} Items
 *
 * @typedef {object} Stretch
 * @property {number} width
 * @property {number} first The first row.
 * @property {number} last The row after the last.
 * @property {number} [marked] A node to highlight.
 * @property {number} [listed] The branch whose items are listed.
 * @property {boolean} [live] Whether to draw the handles that open and close branches.
 */

const WEAK_SUPPORT = 0.5;
const SUPPORT_STYLE = { "font-size": 10, "text-anchor": "end", class: "support" };
const MARGIN = 12;
const NARROW = 500;
const ROOM_FOR_SUPPORT = 20;
// A deep tree is squeezed toward its root, so that the forks next to the rows keep this share of the width.
const FIRST_STEP = 1 / 20;

/** @type {number | null} */
let widest = null;

/**
 * Measuring is slow, so only the labels that look widest are measured.
 * @param {Items} items
 */
function widestLabel({ labels }) {
  widest ??= labels
    .map((label) => ({ label, size: label.length + (label.match(/[^ -@[-~]/g)?.length ?? 0) }))
    .sort((one, other) => other.size - one.size)
    .slice(0, 200)
    .reduce((most, { label }) => Math.max(most, widthOf(label, 13)), 0);
  return widest;
}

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
export function drawTree(branches, items, { width, first, last, marked = NONE, listed = NONE, live = false }) {
  const { place, level, root, parent } = branches;
  const pitch = rowPitch(items);
  const height = (last - first) * pitch;
  const room = (width < NARROW ? 100 : 170) + widestLabel(items);
  // On a phone, the branches give way to long names, which a wide font would push off the page.
  const foot = Math.max(width - room - (items.hasPictures ? pitch : 0), (width < NARROW ? 0.2 : 0.3) * width);
  const power = Math.min(1, Math.log(FIRST_STEP) / -Math.log(Math.max(level[root], 2)));
  /** @param {number} node */
  const x = (node) => tenths(foot - (foot - MARGIN) * (level[node] / (level[root] || 1)) ** power);
  /** @param {number} node */
  const y = (node) => tenths(Math.min(Math.max((place[node] - first + 0.5) * pitch, -pitch), height + pitch));
  /** @param {number} node */
  const isDrawn = (node) => place[node] >= first - 1 && place[node] <= last;

  const [rows, notes] = [svg("g", { "font-size": width < NARROW ? 12 : null }), svg("g", SUPPORT_STYLE)];
  const [lines, dotted, markers, pluses] = [new Paths(), new Paths(), new Paths(), new Paths()];
  for (const node of branches.rows.slice(first, last)) {
    const [group, middle] = [branches.group[node], y(node)];
    const row = drawRow(branches, items, node, foot + 14, middle, width < NARROW);
    if (node === marked) row.classList.add("marked");
    if (node === marked || branches.isListed[node]) {
      const opacity = node === marked ? "0.15" : "0.08";
      row.prepend(svg("rect", { y: middle - pitch / 2, width, height: pitch, fill: ACCENT, opacity }));
    }
    rows.append(row);
    if (node < branches.leaves) {
      markers.add(items.colourOf(group), shape(group, foot, middle, MARKER_RADIUS));
    } else {
      markers.add(items.colourOf(group), `M${foot - 6} ${middle - 6}h12v12h-12z`);
      pluses.add("#ffffff", `M${foot - 3.5} ${middle}h7m-3.5 -3.5v7`);
    }
  }

  /** @param {number} node */
  const drawStem = (node) => {
    const [from, support] = [parent[node], branches.support(node)];
    const paths = support !== null && support < WEAK_SUPPORT ? dotted : lines;
    paths.add(items.colourOf(branches.group[node]), `M${x(from)} ${y(from)}V${y(node)}H${x(node)}`);
    if (support !== null && isDrawn(node) && x(node) - x(from) >= ROOM_FOR_SUPPORT) {
      notes.append(text(`${Math.round(100 * support)}`, x(node) - (level[node] ? 3 : 8), y(node) - 7));
    }
  };
  for (const fork of branches.forks) {
    const merge = fork - branches.leaves;
    if (place[branches.tree.right[merge]] < first - 1 || place[branches.tree.left[merge]] > last) continue;
    branches.children(fork).forEach(drawStem);
    if (live && isDrawn(fork)) notes.append(handle(branches, items, fork, x(fork), y(fork)));
    if (fork === listed && isDrawn(fork)) {
      const look = { r: 6, fill: "none", stroke: ACCENT, "stroke-width": 2, "pointer-events": "none" };
      notes.append(svg("circle", { cx: x(fork), cy: y(fork), ...look, class: "listed" }));
    }
  }
  const pen = { fill: "none", "stroke-width": 1.5 };
  return drawing(
    width,
    height,
    ...lines.drawn("stroke", pen),
    ...dotted.drawn("stroke", { ...pen, "stroke-dasharray": "2 3" }),
    rows,
    ...markers.drawn("fill", {}),
    ...pluses.drawn("stroke", { ...pen, class: "halo" }),
    notes,
  );
}

/** Shapes that share one element for each colour, since every element costs the browser time. */
class Paths {
  /** @type {Map<string, string>} */
  #byColour = new Map();

  /**
   * @param {string} colour
   * @param {string} outline
   */
  add(colour, outline) {
    this.#byColour.set(colour, (this.#byColour.get(colour) ?? "") + outline);
  }

  /**
   * @param {"fill" | "stroke"} paint
   * @param {import("./dom.js").Attributes} attributes
   */
  drawn(paint, attributes) {
    return [...this.#byColour].map(([colour, d]) => svg("path", { ...attributes, d, [paint]: colour }));
  }
}

/**
 * A row's picture and words.
 * @param {Branches} branches
 * @param {Items} items
 * @param {number} node
 * @param {number} x
 * @param {number} y
 * @param {boolean} isNarrow
 */
function drawRow(branches, items, node, x, y, isNarrow) {
  const [example, side] = [branches.example[node], rowPitch(items) - 4];
  const [href, label] = [items.pictures[example], items.labels[example]];
  const image = href ? svg("image", { href, x, y: y - side / 2, width: side, height: side }) : null;
  const start = x + (items.hasPictures ? side + 6 : 0);
  if (node < branches.leaves) return svg("g", { class: "row" }, image, text(label, start, y));
  const words = `${counted(branches.size[node], "item")}${isNarrow ? ":" : ", such as"} ${label}`;
  const title = svg("title", {}, describeNode(branches, items, node));
  return svg("g", { class: "row" }, title, image, text(words, start, y, { "font-style": "italic" }));
}

/**
 * The dot that selects or closes an open branch.
 * @param {Branches} branches
 * @param {Items} items
 * @param {number} fork
 * @param {number} cx
 * @param {number} cy
 */
function handle(branches, items, fork, cx, cy) {
  const look = { r: 3, fill: items.colourOf(branches.group[fork]), stroke: "transparent", "stroke-width": 12 };
  const title = svg("title", {}, describeNode(branches, items, fork));
  return svg("circle", { cx, cy, ...look, "data-fork": fork, class: "fork" }, title);
}
