/** The layers of the map: its dots, their names or pictures, and the marks of the selection. */

import { svg, tenths } from "./dom.js";
import { NONE } from "./items.js";
import { ACCENT, GREY, HALO, MOST_IN_LEGEND, shape, text, widthOf } from "./marks.js";
import { MOST_TAGGED, NAME_SIZE } from "./tags.js";

/**
 * @typedef {import("./camera.js").Camera} Camera
 * @typedef {import("./tags.js").Tag} Tag
 */

/** More dots than this lose their shapes, and on the screen go on a canvas. */
export const MOST_SHAPES = 400;
// Smaller dots are painted as squares, which is much quicker and looks the same.
const SMALLEST_ROUND = 2.5;
// An ellipse of this many standard deviations holds 95% of a normal distribution in the plane.
const ELLIPSE = 2.45;
const FEW_ANSWERS = -2;
const NOT_LISTED = -3;
const FAINT = "#88888840";

/**
 * The items in view by their group, with its look. Those that are not listed or have few answers come first, so that
 * the others cover them.
 * @param {Camera} camera
 */
function byGroup({ items, inView, shown }) {
  /** @type {Map<number, number[]>} */
  const members = new Map([NOT_LISTED, FEW_ANSWERS].map((group) => [group, []]));
  for (const item of inView) {
    const group = items.isListed[item] ? (items.fewAnswers[item] ? FEW_ANSWERS : items.group[item]) : NOT_LISTED;
    if (!members.get(group)?.push(item)) members.set(group, [item]);
  }
  return [...members].map(([group, own]) => ({
    group,
    own,
    colour: group === NOT_LISTED ? FAINT : group === FEW_ANSWERS ? GREY : items.colourOf(group),
    radius: dotRadius(group === NOT_LISTED ? inView.length : Math.sqrt(inView.length * shown.length)),
  }));
}

/** @param {number} count */
function dotRadius(count) {
  return tenths(Math.min(Math.max(110 / Math.sqrt(count), 0.8), 4.5));
}

/** @param {Camera} camera */
export function drawDots(camera) {
  const { x, y, inView } = camera;
  const paths = byGroup(camera).map(({ group, own, colour: stroke, radius }) => {
    if (inView.length > MOST_SHAPES) {
      const d = own.map((item) => `M${tenths(x[item])} ${tenths(y[item])}h0`).join("");
      return svg("path", { d, stroke, "stroke-width": 2 * radius, "stroke-linecap": "round" });
    }
    const d = own.map((item) => shape(group, x[item], y[item], radius)).join("");
    return svg("path", group === FEW_ANSWERS ? { d, stroke, fill: "none" } : { d, fill: stroke });
  });
  return svg("g", { class: "dots" }, ...paths);
}

/**
 * A frame around each part that no answers connect to the others.
 * @param {Camera} camera
 */
export function drawBoxes({ items, origin: [left, top], scale }) {
  const d = items.boxes.map(([x, y, side]) => {
    const pixels = tenths(side * scale);
    return `M${tenths(left + x * scale)} ${tenths(top - y * scale)}h${pixels}v${-pixels}h${-pixels}z`;
  });
  return d.length ? svg("path", { d: d.join(""), fill: "none", stroke: GREY, class: "boxes" }) : null;
}

/**
 * @param {Camera} camera
 * @param {HTMLCanvasElement} canvas
 * @param {string} ink The colour of the page's text.
 */
export function paintDots(camera, canvas, ink) {
  const ratio = devicePixelRatio;
  const [width, height] = [camera.width, camera.height].map((side) => Math.round(side * ratio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const brush = canvas.getContext("2d");
  if (!brush) throw new Error("This browser cannot draw on a canvas.");
  brush.clearRect(0, 0, width, height);
  for (const { own, colour, radius } of byGroup(camera)) {
    const side = Math.round(1.7 * radius * ratio + 0.2);
    brush.fillStyle = colour === "currentColor" ? ink : colour;
    for (const item of own) {
      const x = camera.x[item] * ratio;
      const y = camera.y[item] * ratio;
      if (radius < SMALLEST_ROUND) {
        brush.fillRect(Math.round(x - side / 2), Math.round(y - side / 2), side, side);
      } else {
        brush.beginPath();
        brush.arc(x, y, radius * ratio, 0, 2 * Math.PI);
        brush.fill();
      }
    }
  }
}

/**
 * @param {Camera} camera
 * @param {Tag[]} tags
 */
export function drawNames({ items }, tags) {
  const names = tags.map(({ item, x, y }) => text(items.labels[item], x, y, HALO));
  return svg("g", { "font-size": NAME_SIZE, "text-anchor": "middle", class: "names" }, ...names);
}

/**
 * Pictures in frames of their group's colour, each tied to its dot by a line.
 * @param {Camera} camera
 * @param {Tag[]} tags
 */
export function drawPictures(camera, tags) {
  const [lines, pictures] = [svg("g", { "stroke-width": 0.8 }), svg("g")];
  for (const { item, x, y, width, height } of tags) {
    const stroke = camera.items.colourOf(camera.items.group[item]);
    const box = { x: x - width / 2, y: y - height / 2, width, height };
    lines.append(svg("line", { x1: camera.x[item], y1: camera.y[item], x2: x, y2: y, stroke }));
    pictures.append(
      svg("rect", { ...box, fill: "#ffffff", stroke, "stroke-width": 3, class: "paper" }),
      svg("image", { ...box, href: camera.items.pictures[item] }, svg("title", {}, camera.items.labels[item])),
    );
  }
  return svg("g", { class: "pictures" }, lines, pictures);
}

/**
 * On a crowded map, each group's number at its most typical item. Small dots have no shape to tell groups by.
 * @param {Camera} camera
 */
export function drawGroupNumbers(camera) {
  const groups = camera.shown.length > MOST_TAGGED ? camera.items.groups.slice(0, 2 * MOST_IN_LEGEND) : [];
  const numbers = groups.flatMap(({ label, medoid }) => {
    if (medoid === null || !camera.sees(medoid) || !camera.items.isListed[medoid]) return [];
    const [cx, cy, stroke] = [camera.x[medoid], camera.y[medoid], camera.items.colourOf(label)];
    const disc = svg("circle", { cx, cy, r: 10, fill: "#ffffff", stroke, "stroke-width": 2.5, class: "paper" });
    return [disc, text(`${label}`, cx, cy)];
  });
  return svg("g", { "font-size": 11, "font-weight": "bold", "text-anchor": "middle" }, ...numbers);
}

/**
 * The selected item's ring and name, the ellipse in which it probably lies, and lines to its most similar items.
 * @param {Camera} camera
 * @param {Tag[]} tags
 */
export function drawSelection(camera, tags) {
  const { items, x, y, scale } = camera;
  const item = items.selected;
  const marks = svg("g", { fill: "none", stroke: ACCENT, class: "selection" });
  if (item === NONE || Number.isNaN(x[item])) return marks;
  const [cx, cy] = [x[item], y[item]];
  const [rx, ry] = [items.xDeviation[item], items.yDeviation[item]].map((each) => Math.max(ELLIPSE * scale * each, 1));
  if (!Number.isNaN(rx)) marks.append(svg("ellipse", { cx, cy, rx, ry, fill: ACCENT, "fill-opacity": "0.12" }));
  for (const other of items.similar?.[item].filter((each) => !Number.isNaN(x[each])) ?? []) {
    marks.append(
      svg("line", { x1: cx, y1: cy, x2: x[other], y2: y[other], "stroke-dasharray": "3 3" }),
      svg("circle", { cx: x[other], cy: y[other], r: 6, class: "similar" }),
    );
  }
  marks.append(svg("circle", { cx, cy, r: 8, "stroke-width": 3, class: "ring" }));
  const tag = tags.find((each) => each.item === item);
  if (tag) {
    const [width, height] = [tag.width + 4, tag.height + 4];
    marks.append(svg("rect", { x: tag.x - width / 2, y: tag.y - height / 2, width, height, "stroke-width": 2.5 }));
    if (tag.height > NAME_SIZE + 1) marks.append(tie(cx, cy, tag));
  } else {
    marks.append(drawCallout(camera, item));
  }
  return marks;
}

/**
 * A line from a dot to the edge of its picture.
 * @param {number} x1
 * @param {number} y1
 * @param {Tag} tag
 */
function tie(x1, y1, { x, y, width, height }) {
  const inside = Math.min(width / 2 / Math.abs(x1 - x), height / 2 / Math.abs(y1 - y), 1);
  return svg("line", { x1, y1, x2: x + inside * (x1 - x), y2: y + inside * (y1 - y), "stroke-width": 2 });
}

/**
 * An item's name in a box above its dot, kept inside the map.
 * @param {Camera} camera
 * @param {number} item
 */
export function drawCallout(camera, item) {
  const label = camera.items.labels[item];
  const width = widthOf(label, 13) + 12;
  const x = Math.min(Math.max(camera.x[item] - width / 2, 1), camera.width - width - 1);
  const y = camera.y[item] + (camera.y[item] < 36 ? 23 : -23);
  return svg(
    "g",
    { class: "callout" },
    svg("rect", { x, y: y - 10, width, height: 20, rx: 4, fill: "#ffffff", stroke: GREY, class: "paper" }),
    text(label, x + 6, y, { fill: "currentColor", stroke: "none" }),
  );
}
