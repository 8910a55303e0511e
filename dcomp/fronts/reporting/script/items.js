/** What the page knows of each item, which one is selected, and which group or branch is listed. */

import { column } from "./data.js";

/** Stands for no item, no group and no node. */
export const NONE = -1;

/**
 * @typedef {object} Listed A group or a branch that the reader has selected.
 * @property {string} title
 * @property {number[]} members In rising order.
 * @property {number} group NONE unless they are exactly one group.
 */

export class Items {
  /** @type {(() => void)[]} */
  #listListeners = [];
  /** @type {Listed | null} */
  listed = null;
  /** @type {(() => void)[]} */
  #listeners = [];
  selected = NONE;

  /**
   * @param {import("./data.js").Data} data
   * @param {import("./data.js").Album} album
   */
  constructor(data, album) {
    this.sheet = data.sheets.items;
    this.ids = column(this.sheet, "item").map(String);
    const names = column(this.sheet, "name");
    this.names = names.length ? names.map(String) : this.ids;
    this.count = this.ids.length;
    this.labels = this.names.map((name, item) => data.labels[item] ?? name);
    /** Whether each item is among those listed. With none listed, all are. */
    this.isListed = new Uint8Array(this.count).fill(1);
    this.boxes = data.boxes;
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
    if (item !== NONE && !this.isListed[item]) this.list(null);
    this.selected = item;
    for (const listener of this.#listeners) listener();
  }

  /** @param {Listed | null} listed */
  list(listed) {
    if (!listed && !this.listed) return;
    this.listed = listed;
    this.isListed.fill(listed ? 0 : 1);
    for (const item of listed?.members ?? []) this.isListed[item] = 1;
    if (listed && this.selected !== NONE) this.select(NONE);
    for (const listener of this.#listListeners) listener();
  }

  /** @param {number} group */
  listGroup(group) {
    this.list({ title: `Group ${group}`, members: this.membersOf(group), group });
  }

  /** @param {number} group */
  membersOf(group) {
    return [...this.group.keys()].filter((item) => this.group[item] === group);
  }

  clear() {
    this.select(NONE);
    this.list(null);
  }

  /** @param {() => void} listener */
  onList(listener) {
    this.#listListeners.push(listener);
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
