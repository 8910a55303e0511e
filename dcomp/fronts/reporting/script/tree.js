/** The tree on the page: its branches open and close, and it follows the selection. */

import { Branches } from "./branches.js";
import { find, html, onActions, onKeys } from "./dom.js";
import { NONE } from "./items.js";
import { Scroller } from "./scroller.js";
import { describeNode, drawTree, rowPitch } from "./tree_drawing.js";

const PAPER_WIDTH = 680;
// A drawing cannot be split over two sheets, so paper gets many short ones.
const ROWS_A_STRIP = 4;

export class TreeView {
  #sheet = html("div");
  #width = 0;
  /** The row's node that the keys act on. */
  #cursor = NONE;

  /**
   * @param {HTMLElement} figure
   * @param {import("./data.js").TreeData} tree
   * @param {import("./items.js").Items} items
   */
  constructor(figure, tree, items) {
    this.items = items;
    this.branches = new Branches(tree, items.group);
    this.status = find("[role=status]", HTMLElement, figure);
    const frame = find(".scroll", HTMLElement, figure);
    frame.append(this.#sheet);
    this.scroller = new Scroller(frame, rowPitch(items), 0, () => this.#draw());
    new ResizeObserver(() => {
      this.#width = frame.clientWidth;
      this.#draw();
    }).observe(frame);
    this.#show(NONE);
    this.#print(find(".printed", HTMLElement, figure));

    items.onSelect(() => this.#show(this.branches.reveal(items.selected)));
    this.#sheet.addEventListener("click", (event) => this.#activate(this.#nodeUnder(event)));
    onActions(figure, {
      "open-all": () => this.#after(() => this.branches.openAll()),
      reset: () => this.#after(() => this.branches.reset()),
    });
    onKeys(frame, {
      ArrowDown: () => this.#step(1),
      ArrowUp: () => this.#step(-1),
      Home: () => this.#step(-Infinity),
      End: () => this.#step(Infinity),
      ArrowRight: () => this.#activate(this.#cursor),
      Enter: () => this.#activate(this.#cursor),
      ArrowLeft: () => this.#activate(this.branches.parent[this.#cursor] ?? NONE),
    });
  }

  /** All rows, as they are opened now. */
  whole() {
    return drawTree(this.branches, this.items, { width: 800, first: 0, last: this.branches.rows.length });
  }

  #draw() {
    const { first, last, count, pitch } = this.scroller;
    const stretch = { width: this.#width, first, last, marked: this.#cursor, live: true };
    this.#sheet.style.cssText = `height:${count * pitch}px;padding-top:${first * pitch}px`;
    if (this.#width) this.#sheet.replaceChildren(drawTree(this.branches, this.items, stretch));
  }

  /** @param {MouseEvent} event */
  #nodeUnder({ target, clientY }) {
    if (target instanceof SVGElement && target.dataset.fork) return Number(target.dataset.fork);
    const row = Math.floor((clientY - this.#sheet.getBoundingClientRect().top) / this.scroller.pitch);
    return this.branches.rows[row] ?? NONE;
  }

  /** @param {number} row Where to put the cursor, or NONE. */
  #show(row) {
    this.#cursor = this.branches.rows[row] ?? NONE;
    this.status.textContent = row === NONE ? "" : describeNode(this.branches, this.items, this.#cursor);
    this.scroller.show(this.branches.rows.length, row);
  }

  /** @param {() => void} change */
  #after(change) {
    change();
    this.#show(this.branches.rows.indexOf(this.items.selected));
  }

  /**
   * Select an item, or open or close a branch.
   * @param {number} node
   */
  #activate(node) {
    const { branches } = this;
    if (node === NONE) return;
    if (node < branches.leaves) {
      this.items.select(node);
      return;
    }
    branches.toggle(node);
    let top = node;
    while (branches.isOpen[top]) [top] = branches.children(top);
    this.#show(branches.place[top]);
  }

  /** @param {number} by */
  #step(by) {
    const { rows, place, leaves } = this.branches;
    const row = Math.min(Math.max((place[this.#cursor] ?? NONE) + by, 0), rows.length - 1);
    if (rows[row] < leaves) this.items.select(rows[row]);
    else this.#show(row);
  }

  /** @param {HTMLElement} paper */
  #print(paper) {
    const count = this.branches.rows.length;
    for (let first = 0; first < count; first += ROWS_A_STRIP) {
      const last = Math.min(first + ROWS_A_STRIP, count);
      paper.append(drawTree(this.branches, this.items, { width: PAPER_WIDTH, first, last }));
    }
  }
}
