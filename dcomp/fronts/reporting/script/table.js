/** A table that sorts, searches and scrolls. That of the items also follows the selection and the listed items. */

import { column, range, rowCount } from "./data.js";
import { find, html, onKeys } from "./dom.js";
import { Scroller } from "./scroller.js";
import { Search, sortedRows } from "./search.js";
import { TableRows } from "./table_rows.js";
import { counted, whole } from "./wording.js";

const HEADER = 36;

export class Table {
  #body = html("tbody");
  /** @type {import("./table_rows.js").Line[]} */
  #lines = [];
  #wanted = "";

  /**
   * @param {HTMLElement} element
   * @param {import("./data.js").Sheet} sheet
   * @param {import("./items.js").Items} items
   */
  constructor(element, sheet, items) {
    this.sheet = sheet;
    this.items = items;
    this.rows = new TableRows(sheet, items);
    this.search = new Search(
      this.rows.ofItems ? [...new Set([items.names, items.ids])] : [sheet.columns[0].values.map(String)],
    );
    this.status = find("[role=status]", HTMLElement, element);
    const places = column(sheet, "place");
    this.sorted = places.length ? sortedRows(places, 1) : range(rowCount(sheet));
    /** The rows that the search and the list let through. */
    this.order = this.sorted;

    const frame = find(".scroll", HTMLElement, element);
    const pitch = this.rows.ofItems && items.hasPictures ? 44 : 34;
    this.head = this.rows.head((shown) => this.#sortButton(shown));
    this.table = html("table", { style: `--pitch:${pitch}px` }, this.head, this.#body);
    this.sheetOfRows = html("div", {}, this.table);
    frame.append(this.sheetOfRows);
    this.scroller = new Scroller(frame, pitch, HEADER, () => this.#draw());
    this.scroller.show(this.order.length, 0);
    find(".printed", HTMLElement, element).append(this.rows.printed(this.sorted));

    this.#startSearch(find("input", HTMLInputElement, element));
    if (this.rows.ofItems) this.#followSelection(frame);
  }

  #draw() {
    const { first, last, pitch, count } = this.scroller;
    const lines = this.#lines;
    for (const { element } of lines.splice(last - first)) element.remove();
    while (lines.length < last - first) {
      const line = this.rows.line();
      lines.push(line);
      this.#body.append(line.element);
    }
    lines.forEach(({ element, fill }, at) => {
      const row = this.order[first + at];
      fill(row);
      element.ariaRowIndex = `${first + at + 2}`;
      element.ariaCurrent = this.rows.ofItems && row === this.items.selected ? "true" : null;
    });
    this.table.ariaRowCount = `${count + 1}`;
    this.sheetOfRows.style.cssText = `height:${HEADER + count * pitch}px;padding-top:${first * pitch}px`;
  }

  /** @returns {boolean} Whether the first row is the one that was searched for. */
  #filter() {
    const { listed, isListed } = this.items;
    const some = this.rows.ofItems && listed ? this.sorted.filter((row) => isListed[row]) : this.sorted;
    const { rows, isExact } = this.#wanted ? this.search.find(some, this.#wanted) : { rows: some, isExact: false };
    this.order = rows;
    this.status.textContent = this.#wanted && `${whole(rows.length)} of ${counted(some.length, "row")}`;
    this.scroller.show(rows.length, 0);
    return isExact || (this.#wanted !== "" && rows.length === 1);
  }

  /** @param {import("./data.js").Shown} shown */
  #sortButton({ heading, name, format }) {
    const button = html("button", { type: "button" }, heading);
    button.addEventListener("click", () => {
      const cell = button.closest("th");
      const direction = cell?.ariaSort === "ascending" ? -1 : 1;
      for (const other of this.head.querySelectorAll("th")) other.ariaSort = null;
      if (cell) cell.ariaSort = direction > 0 ? "ascending" : "descending";
      const { ids, names, count } = this.items;
      // Items are stored in the order of their ids.
      const ofItems = names === ids ? range(count) : names;
      this.sorted = sortedRows(format === "item" ? ofItems : column(this.sheet, name), direction);
      this.#filter();
    });
    return button;
  }

  /** @param {HTMLInputElement} input */
  #startSearch(input) {
    const { items } = this;
    const selectFirst = () => this.rows.ofItems && this.order.length > 0 && items.select(this.order[0]);
    const forget = () => {
      input.value = this.#wanted = "";
      this.#filter();
    };
    input.addEventListener("input", () => {
      this.#wanted = input.value.trim();
      if (this.#filter()) selectFirst();
    });
    input.addEventListener("keydown", ({ key }) => key === "Enter" && selectFirst());
    if (!this.rows.ofItems) return;
    items.onList(forget);
    // An item that was selected elsewhere must be in the table too.
    items.onSelect(() => this.#wanted && items.selected >= 0 && !this.order.includes(items.selected) && forget());
  }

  /** @param {HTMLElement} frame */
  #followSelection(frame) {
    const { items, scroller } = this;
    items.onSelect(() => scroller.show(this.order.length, this.order.indexOf(items.selected)));
    /** @param {number} rows */
    const step = (rows) => {
      const wanted = this.order.indexOf(items.selected) + rows;
      if (this.order.length) items.select(this.order[Math.min(Math.max(wanted, 0), this.order.length - 1)]);
    };
    onKeys(frame, {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      PageDown: () => step(scroller.rowsInView),
      PageUp: () => step(-scroller.rowsInView),
      Home: () => step(-Infinity),
      End: () => step(Infinity),
    });
  }
}
