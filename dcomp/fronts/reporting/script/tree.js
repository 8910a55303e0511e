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
  /** A branch that is being selected here, and so is in view already. */
  #clicked = NONE;
  /** The row's node that the keys act on. */
  #cursor = NONE;
  /** The branch whose items are listed. */
  #listed = NONE;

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
    items.onList(() => {
      this.#listed = this.branches.mark(items.listed?.members ?? []);
      const { rows, isListed } = this.branches;
      const first = rows.findIndex((node) => isListed[node]);
      this.#cursor = rows.includes(this.#clicked) ? this.#clicked : NONE;
      this.scroller.show(rows.length, this.#clicked === NONE ? first : NONE);
    });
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
      ArrowRight: () => this.#toggle(this.#cursor),
      Enter: () => this.#select(this.#cursor),
      ArrowLeft: () => this.#toggle(this.branches.parent[this.#cursor] ?? NONE),
    });
  }

  /** All rows, as they are opened now. */
  whole() {
    return drawTree(this.branches, this.items, { width: 800, first: 0, last: this.branches.rows.length });
  }

  #draw() {
    const { first, last, count, pitch } = this.scroller;
    const stretch = { width: this.#width, first, last, marked: this.#cursor, listed: this.#listed, live: true };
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
   * A click selects, and opens a closed branch. A second one closes it.
   * @param {number} node
   */
  #activate(node) {
    const wasListed = node === this.#listed;
    this.#select(node);
    if (node >= this.branches.leaves && (wasListed || !this.branches.isOpen[node])) this.#toggle(node);
  }

  /** @param {number} node */
  #select(node) {
    const { branches, items } = this;
    if (node < branches.leaves) {
      if (node !== NONE) items.select(node);
      return;
    }
    const [members, own] = [branches.members(node), branches.group[node]];
    const isGroup = own !== NONE && branches.isPure[node] && items.membersOf(own).length === members.length;
    const title = isGroup ? `Group ${own}` : `The branch with ${items.labels[branches.example[node]]}`;
    this.#clicked = node;
    items.list({ title, members, group: isGroup ? own : NONE });
    this.#clicked = NONE;
  }

  /**
   * Open or close a branch, or select an item.
   * @param {number} node
   */
  #toggle(node) {
    const { branches } = this;
    if (node < branches.leaves) {
      this.#select(node);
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
