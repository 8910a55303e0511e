/** The rows of a sheet as elements, for the screen and for paper. */

import { column } from "./data.js";
import { html } from "./dom.js";
import { swatchStyle } from "./marks.js";
import { counted, formatted } from "./wording.js";

/**
 * @typedef {import("./data.js").Shown} Shown
 * @typedef {{element: HTMLElement, fill: (row: number) => void}} Line
 */

const MOST_PRINTED = 120;
const PRINTED_AN_END = 20;

export class TableRows {
  /**
   * @param {import("./data.js").Sheet} sheet
   * @param {import("./items.js").Items} items
   */
  constructor(sheet, items) {
    this.sheet = sheet;
    this.items = items;
    this.ofItems = sheet === items.sheet;
    /** The range that the bars of each column's intervals span. */
    this.spans = sheet.shown.map(({ interval }) => {
      const ends = (interval ?? []).flatMap((end) => column(sheet, end)).filter((end) => typeof end === "number");
      return [ends.reduce((a, b) => Math.min(a, b), Infinity), ends.reduce((a, b) => Math.max(a, b), -Infinity)];
    });
  }

  /** @param {(shown: Shown) => Node | string} content */
  head(content) {
    const cells = this.sheet.shown.map((shown) => html("th", { scope: "col", class: classes(shown) }, content(shown)));
    return html("thead", {}, html("tr", {}, ...cells));
  }

  /**
   * A row's element, and the function that fills it. Filling one again is much quicker than making another.
   * @returns {Line}
   */
  line() {
    const cells = this.sheet.shown.map((shown, at) => this.#cell(shown, this.spans[at]));
    const element = html("tr", {}, ...cells.map((cell) => cell.element));
    /** @param {number} row */
    const fill = (row) => {
      if (this.ofItems) element.dataset.item = `${row}`;
      for (const cell of cells) cell.fill(row);
    };
    return { element, fill };
  }

  /**
   * A whole table, or the two ends of a long one.
   * @param {number[]} order
   */
  printed(order) {
    const isLong = order.length > MOST_PRINTED;
    const rows = isLong ? [...order.slice(0, PRINTED_AN_END), ...order.slice(-PRINTED_AN_END)] : order;
    const body = html("tbody");
    for (const row of rows) {
      const { element, fill } = this.line();
      fill(row);
      body.append(element);
    }
    if (isLong) {
      const words = `${counted(order.length - rows.length, "more row")}, which the page and its CSV file have`;
      const gap = html("td", { colspan: this.sheet.shown.length, class: "note" }, words);
      body.rows[PRINTED_AN_END].before(html("tr", {}, gap));
    }
    return html(
      "table",
      {},
      this.head(({ heading }) => heading),
      body,
    );
  }

  /**
   * @param {Shown} shown
   * @param {number[]} span
   * @returns {Line}
   */
  #cell(shown, [least, most]) {
    const { items, sheet } = this;
    const { format, interval } = shown;
    const [values, lows, highs] = [shown.name, ...(interval ?? [])].map((name) => column(sheet, name));
    const words = new Text();
    const image = format === "item" && items.hasPictures ? html("img", { alt: "" }) : null;
    const mark = format === "group" ? html("span", { class: "swatch" }) : null;
    const [ends, bar] = [new Text(), html("span", { class: "bar" })];
    const wraps = format === "item" || format === "text";
    const content = wraps ? [html("div", {}, image, html("span", {}, words))] : [mark, words];
    const element = html("td", { class: classes(shown) }, ...content);
    if (interval) element.append(html("small", {}, ends), bar);

    /** @param {number} row */
    const fill = (row) => {
      const value = values[row];
      words.data = format === "item" ? items.labels[row] : formatted(value, format);
      if (typeof value === "string") element.title = format === "item" ? items.names[row] : value;
      if (image) image.hidden = !(row in items.pictures);
      if (image && !image.hidden) image.src = items.pictures[row];
      if (mark) mark.style.cssText = value === null ? "" : swatchStyle(items, Number(value));
      if (!interval) return;
      bar.hidden = lows[row] === null;
      ends.data = bar.hidden ? "" : ` ${formatted(lows[row], format)} to ${formatted(highs[row], format)}`;
      const [from, to] = [lows, highs].map((all) => (100 * (Number(all[row]) - least)) / (most - least || 1));
      bar.style.cssText = `--low:${from}%;--high:${to}%`;
    };
    return { element, fill };
  }
}

/** @param {Shown} shown */
function classes({ format, interval, minor }) {
  return `${format}${interval ? " interval" : ""}${minor ? " minor" : ""}`;
}
