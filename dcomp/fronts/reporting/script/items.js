/** What the page knows of each item, and which one is selected. */

import { column } from "./data.js";

/** Stands for no item, no group and no node. */
export const NONE = -1;

export class Items {
  /** @type {(() => void)[]} */
  #listeners = [];
  selected = NONE;

  /**
   * @param {import("./data.js").Data} data
   * @param {import("./data.js").Album} album
   */
  constructor(data, album) {
    this.sheet = data.sheets.items;
    this.names = column(this.sheet, "item").map(String);
    this.count = this.names.length;
    this.labels = this.names.map((name, item) => data.labels[item] ?? name);
    this.longestLabel = this.labels.reduce((most, label) => Math.max(most, label.length), 0);
    this.pictures = album.addresses;
    this.pictureBox = album.box;
    this.hasPictures = Object.keys(this.pictures).length > 0;
    this.featured = data.featured;
    this.similar = data.similar;
    this.groups = data.groups;
    this.group = Int32Array.from(this.#numbers("group"), (label) => (Number.isNaN(label) ? NONE : label));
    this.fewAnswers = this.#numbers("few_answers");
    this.x = this.#numbers("map_x");
    this.y = this.#numbers("map_y");
    this.xDeviation = this.#numbers("map_x_deviation");
    this.yDeviation = this.#numbers("map_y_deviation");
    // The palette's black must turn white in the dark theme.
    this.colours = data.colours.map((colour) => (colour === "#000000" ? "currentColor" : colour));
  }

  /** @param {number} item */
  select(item) {
    this.selected = item;
    for (const listener of this.#listeners) listener();
  }

  /** @param {() => void} listener */
  onSelect(listener) {
    this.#listeners.push(listener);
  }

  /** @param {number} group */
  colourOf(group) {
    if (group !== NONE) return this.colours[group % this.colours.length];
    return this.groups.length ? "#888888" : this.colours[0];
  }

  /** @param {string} name */
  #numbers(name) {
    const values = column(this.sheet, name);
    return new Float64Array(this.count).map((_, item) => Number(values[item] ?? Number.NaN));
  }
}
