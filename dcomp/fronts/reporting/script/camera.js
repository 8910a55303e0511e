/** Which part of the map is in view, and where that puts each item, in pixels. */

import { NONE } from "./items.js";

const MOST_ZOOM = 2000;

export class Camera {
  zoom = 1;
  /** @type {number[]} The items in view, those that deserve a name first. */
  inView = [];
  /** @type {number[]} Those of them that are listed, which are all if no group or branch is selected. */
  shown = [];

  /**
   * @param {import("./items.js").Items} items
   * @param {number} width
   * @param {number} height
   */
  constructor(items, width, height) {
    this.items = items;
    this.width = width;
    this.height = height;
    this.placed = [...new Set([...items.featured, ...items.names.keys()])].filter(
      (item) => !Number.isNaN(items.x[item]),
    );
    /** The lowest and the highest coordinate, across and up. */
    this.ranges = [items.x, items.y].map((values, axis) => {
      const edges = items.boxes.flatMap((box) => [box[axis], box[axis] + box[2]]);
      const all = [...this.placed.map((item) => values[item]), ...edges];
      return [all.reduce((a, b) => Math.min(a, b), Infinity), all.reduce((a, b) => Math.max(a, b), -Infinity)];
    });
    /** The pixel at which both coordinates are 0. */
    this.origin = [0, 0];
    this.x = new Float64Array(items.count).fill(Number.NaN);
    this.y = new Float64Array(items.count).fill(Number.NaN);
    this.centre = [0, 0];
    /** Pixels for each unit of the coordinates. */
    this.scale = 1;
    this.reset();
  }

  reset() {
    this.zoom = 1;
    this.centre = this.ranges.map(([low, high]) => (low + high) / 2);
    this.#project();
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  resize(width, height) {
    this.width = width;
    this.height = height;
    this.#project();
  }

  /**
   * Move the picture by this many pixels.
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    this.centre = [this.centre[0] - right / this.scale, this.centre[1] + down / this.scale];
    this.#project();
  }

  /**
   * Zoom, while the point under this pixel stays in place.
   * @param {number} factor
   * @param {number} x
   * @param {number} y
   */
  zoomAt(factor, x, y) {
    const zoom = Math.min(this.zoom * factor, MOST_ZOOM);
    if (zoom <= 1) {
      this.reset();
      return;
    }
    const drift = 1 - this.zoom / zoom;
    this.zoom = zoom;
    this.pan((this.width / 2 - x) * drift, (this.height / 2 - y) * drift);
  }

  /** @param {number} item */
  sees(item) {
    return this.x[item] >= 0 && this.x[item] <= this.width && this.y[item] >= 0 && this.y[item] <= this.height;
  }

  /**
   * The item nearest to a pixel, if one is within reach.
   * @param {number} x
   * @param {number} y
   * @param {number} reach
   */
  nearest(x, y, reach) {
    return cheapest(this.inView, reach, (item) => Math.hypot(this.x[item] - x, this.y[item] - y));
  }

  /**
   * The next item in a direction. One that lies straight ahead is preferred.
   * @param {number} from
   * @param {number} right -1, 0 or 1.
   * @param {number} down -1, 0 or 1.
   */
  next(from, right, down) {
    return cheapest(this.placed, Infinity, (item) => {
      const [dx, dy] = [this.x[item] - this.x[from], this.y[item] - this.y[from]];
      // Items at one place follow each other in the order of their ids.
      const ahead = dx || dy ? dx * right + dy * down : (item - from) * (right + down) * 1e-9;
      return ahead > 0 ? ahead + 2 * Math.abs(dx * down + dy * right) : Infinity;
    });
  }

  #project() {
    const { items, width, height, ranges } = this;
    const [xRange, yRange] = ranges;
    const margin = Math.min(width, height) * (items.hasPictures ? 0.12 : 0.07);
    const fit = Math.max(
      (xRange[1] - xRange[0]) / (width - 2 * margin),
      (yRange[1] - yRange[0]) / (height - 2 * margin),
    );
    this.scale = this.zoom / (fit || 1);
    this.centre = ranges.map(([low, high], axis) => Math.min(Math.max(this.centre[axis], low), high));
    const { scale, x, y } = this;
    const [left, top] = [width / 2 - this.centre[0] * scale, height / 2 + this.centre[1] * scale];
    this.inView = [];
    for (const item of this.placed) {
      x[item] = left + items.x[item] * scale;
      y[item] = top - items.y[item] * scale;
      if (this.sees(item)) this.inView.push(item);
    }
    this.origin = [left, top];
    this.shown = items.listed ? this.inView.filter((item) => items.isListed[item]) : this.inView;
  }
}

/**
 * @param {number[]} candidates
 * @param {number} limit
 * @param {(item: number) => number} cost
 */
function cheapest(candidates, limit, cost) {
  let [best, least] = [NONE, limit];
  for (const item of candidates) {
    const price = cost(item);
    if (price < least) [best, least] = [item, price];
  }
  return best;
}
