/** The rows of a sheet as elements, for the screen and for paper. */

import { picture } from "./chips.js";
import { column } from "./data.js";
import { html } from "./dom.js";
import { swatch } from "./marks.js";
import { counted, formatted } from "./wording.js";

/** @typedef {import("./data.js").Shown} Shown */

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

  /** @param {number} row */
  row(row) {
    const cells = this.sheet.shown.map((shown, at) => this.#cell(row, shown, this.spans[at]));
    return html("tr", { "data-item": this.ofItems ? row : null }, ...cells);
  }

  /**
   * A whole table, or the two ends of a long one.
   * @param {number[]} order
   */
  printed(order) {
    const isLong = order.length > MOST_PRINTED;
    const rows = isLong ? [...order.slice(0, PRINTED_AN_END), ...order.slice(-PRINTED_AN_END)] : order;
    const body = html("tbody", {}, ...rows.map((row) => this.row(row)));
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
   * @param {number} row
   * @param {Shown} shown
   * @param {number[]} span
   */
  #cell(row, shown, span) {
    const { items, sheet } = this;
    const value = column(sheet, shown.name)[row];
    const cell = html("td", { class: classes(shown) });
    if (value === null) return cell;
    const words = shown.format === "item" ? items.labels[row] : formatted(value, shown.format);
    if (typeof value === "string") cell.title = value;
    if (shown.format === "item") cell.append(picture(items, row) ?? "");
    if (shown.format === "group") cell.append(swatch(items, Number(value)));
    cell.append(html("bdi", {}, words));
    const [low, high] = (shown.interval ?? []).map((end) => column(sheet, end)[row]);
    if (typeof low === "number" && typeof high === "number") {
      const [from, to] = [low, high].map((end) => ((100 * (end - span[0])) / (span[1] - span[0] || 1)).toFixed(1));
      cell.append(
        html("small", {}, ` ${formatted(low, shown.format)} to ${formatted(high, shown.format)}`),
        html("span", { class: "bar", style: `--low:${from}%;--high:${to}%` }),
      );
    }
    return cell;
  }
}

/** @param {Shown} shown */
function classes({ format, interval, minor }) {
  return `${format}${interval ? " interval" : ""}${minor ? " minor" : ""}`;
}
