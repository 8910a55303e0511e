/** Where the map's names and pictures go, so that none covers another. A tag is the box of one of them. */

import { NONE } from "./items.js";
import { widthOf } from "./marks.js";

/**
 * @typedef {import("./camera.js").Camera} Camera
 * @typedef {{item: number, x: number, y: number, width: number, height: number}} Tag Its centre and size.
 * @typedef {[number, number]} Point
 */

export const NAME_SIZE = 12;
/** With more items in view, only some get a tag. */
export const MOST_TAGGED = 150;
const PICTURE_SIDES = [96, 84, 72, 64, 58, 52, 46, 40, 36, 32, 28, 24];
const GAP = 8;
const SPARE_CELLS = 1.7;
const MOST_TRIED = 200;

/**
 * Each name beside its dot, where there is room. On a crowded map they keep their distance.
 * @param {Camera} camera
 */
export function nameTags(camera) {
  const crowded = camera.shown.length > MOST_TAGGED;
  // A crowded map has its groups' numbers on their medoids.
  const dots = crowded
    ? camera.items.groups.flatMap(({ medoid }) => (medoid === null ? [] : [tagAt(camera, medoid, 24, 24)]))
    : camera.shown.map((item) => tagAt(camera, item, 8, 8));
  /** @type {Tag[]} */
  const tags = [];
  for (const item of camera.shown.slice(0, MOST_TRIED)) {
    // Measuring is slow, and a name that is too near another at its shortest needs none.
    const dot = tagAt(camera, item, 0, 0);
    if (crowded && tags.some((tag) => overlap(tag, dot, 45))) continue;
    const own = tagAt(camera, item, widthOf(camera.items.labels[item], NAME_SIZE) + 2, NAME_SIZE + 1);
    const [across, up] = [own.width / 2 + 7, own.height / 2 + 6];
    const places = [
      [0, -up],
      [across, 0],
      [-across, 0],
      [0, up],
    ].map(([dx, dy]) => ({ ...own, x: own.x + dx, y: own.y + dy }));
    const free = places.find((place) => isInside(camera, place) && isClear(place, tags) && isClear(place, dots));
    if (free) tags.push(free);
  }
  return tags;
}

/**
 * Every picture, in a cell of a grid that holds no dot, as large and as near to its dot as can be.
 * If they are too many for that, some pictures, each on its dot.
 * @param {Camera} camera
 * @returns {Tag[]}
 */
export function pictureTags(camera) {
  const wanted = camera.shown.filter((item) => item in camera.items.pictures);
  for (const side of camera.shown.length > MOST_TAGGED ? [] : PICTURE_SIDES) {
    const [width, height] = camera.items.pictureBox.map((share) => share * side);
    const cells = emptyCells(camera, width + GAP, height + GAP);
    if (cells.length < SPARE_CELLS * wanted.length) continue;
    const seats = seat(
      wanted.map((item) => [camera.x[item], camera.y[item]]),
      cells,
    );
    return wanted.map((item, at) => ({ item, x: seats[at][0], y: seats[at][1], width, height }));
  }
  /** @type {Tag[]} */
  const tags = [];
  for (const item of wanted.slice(0, MOST_TRIED)) {
    const own = tagAt(camera, item, 44 * camera.items.pictureBox[0], 44 * camera.items.pictureBox[1]);
    if (isInside(camera, own) && !tags.some((tag) => overlap(tag, own, 28))) tags.push(own);
  }
  return tags;
}

/**
 * @param {Tag[]} tags
 * @param {number} x
 * @param {number} y
 */
export function tagUnder(tags, x, y) {
  return tags.find((tag) => 2 * Math.abs(tag.x - x) <= tag.width && 2 * Math.abs(tag.y - y) <= tag.height);
}

/**
 * @param {Camera} camera
 * @param {number} width
 * @param {number} height
 */
function emptyCells(camera, width, height) {
  const dots = camera.shown.map((item) => tagAt(camera, item, 2, 2));
  /** @type {Point[]} */
  const cells = [];
  for (let y = ((camera.height % height) + height) / 2; y + height / 2 <= camera.height; y += height) {
    for (let x = ((camera.width % width) + width) / 2; x + width / 2 <= camera.width; x += width) {
      const cell = { item: NONE, x, y, width, height };
      if (isClear(cell, dots)) cells.push([x, y]);
    }
  }
  return cells;
}

/**
 * A cell for each point, at the start of the result. Points trade cells until no trade shortens their lines.
 * @param {Point[]} points
 * @param {Point[]} cells At least as many.
 */
function seat(points, cells) {
  const seats = [...cells];
  /**
   * @param {number} point
   * @param {Point} cell
   */
  const cost = (point, cell) =>
    point < points.length ? (points[point][0] - cell[0]) ** 2 + (points[point][1] - cell[1]) ** 2 : 0;
  for (let traded = true; traded; ) {
    traded = false;
    for (let one = 0; one < points.length; one++) {
      for (let other = one + 1; other < seats.length; other++) {
        const [first, second] = [seats[one], seats[other]];
        if (cost(one, second) + cost(other, first) + 1 >= cost(one, first) + cost(other, second)) continue;
        seats[one] = second;
        seats[other] = first;
        traded = true;
      }
    }
  }
  return seats;
}

/**
 * @param {Camera} camera
 * @param {number} item
 * @param {number} width
 * @param {number} height
 * @returns {Tag}
 */
function tagAt(camera, item, width, height) {
  return { item, x: camera.x[item], y: camera.y[item], width, height };
}

/**
 * @param {Tag} one
 * @param {Tag} other
 * @param {number} gap
 */
function overlap(one, other, gap) {
  return (
    Math.abs(one.x - other.x) < (one.width + other.width) / 2 + gap &&
    Math.abs(one.y - other.y) < (one.height + other.height) / 2 + gap
  );
}

/**
 * @param {Tag} tag
 * @param {Tag[]} others
 */
function isClear(tag, others) {
  return !others.some((other) => overlap(tag, other, 0));
}

/**
 * @param {Camera} camera
 * @param {Tag} tag
 */
function isInside(camera, { x, y, width, height }) {
  return 2 * Math.min(x, camera.width - x) >= width && 2 * Math.min(y, camera.height - y) >= height;
}
