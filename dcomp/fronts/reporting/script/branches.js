/** Which branches of the tree are open, and the rows that this gives. A row is an item or a closed branch. */

import { NONE } from "./items.js";

const MOST_ALL_OPEN = 120;
const FIRST_ROWS = 24;
const MOST_FIRST_ROWS = 60;

export class Branches {
  /** @type {number[]} Those that were opened only to show the selected item. */
  #revealed = [];
  /** @type {number[]} The nodes that are rows, from the top. */
  rows = [];
  /** @type {number[]} The open branches that are not inside a closed one, each after the branch that holds it. */
  forks = [];

  /**
   * @param {import("./data.js").TreeData} tree
   * @param {Int32Array} itemGroups
   */
  constructor(tree, itemGroups) {
    this.tree = tree;
    this.leaves = itemGroups.length;
    const nodes = this.leaves + tree.left.length;
    this.root = nodes - 1;
    this.parent = new Int32Array(nodes).fill(NONE);
    this.size = new Int32Array(nodes).fill(1);
    /** The group that has two thirds of a branch's items. */
    this.group = new Int32Array(nodes);
    /** An item that stands for a branch. */
    this.example = new Int32Array(nodes).map((_, node) => node);
    /** Whether all of a branch's items are in one group. */
    this.isPure = new Uint8Array(nodes).fill(1);
    /** Whether all of a branch's items are listed. */
    this.isListed = new Uint8Array(nodes);
    this.isOpen = new Uint8Array(nodes);
    /** A node's place down the figure, in rows, and the most forks between it and a row. */
    this.place = new Float64Array(nodes);
    this.level = new Int32Array(nodes);
    this.#summarise(itemGroups);
    this.reset();
  }

  /** @param {number} node */
  children(node) {
    return [this.tree.left[node - this.leaves], this.tree.right[node - this.leaves]];
  }

  /** @param {number} node */
  support(node) {
    return node === this.root ? null : (this.tree.support?.[node - this.leaves] ?? null);
  }

  /**
   * A branch's items, in rising order.
   * @param {number} branch
   */
  members(branch) {
    const found = [];
    for (const waiting = [branch]; waiting.length; ) {
      const node = Number(waiting.pop());
      if (node < this.leaves) found.push(node);
      else waiting.push(...this.children(node));
    }
    return found.sort((one, other) => one - other);
  }

  /**
   * @param {number[]} members
   * @returns {number} The branch that holds exactly these items, or NONE.
   */
  mark(members) {
    const { isListed, leaves, tree } = this;
    isListed.fill(0);
    for (const item of members) isListed[item] = 1;
    for (let merge = 0; merge < tree.left.length; merge++) {
      isListed[leaves + merge] = isListed[tree.left[merge]] & isListed[tree.right[merge]];
    }
    return isListed.findIndex((is, node) => is > 0 && this.size[node] === members.length);
  }

  /** Open all of a small tree. Of any other, open the branches that hold several groups, and then the largest. */
  reset() {
    const wanted = this.size[this.root] <= MOST_ALL_OPEN ? this.size[this.root] : FIRST_ROWS;
    const { size, isPure } = this;
    // Groups that are no branches would leave nearly every branch mixed.
    const nGroups = new Set(this.group.subarray(0, this.leaves)).size;
    const byGroups = nGroups <= MOST_FIRST_ROWS && isPure.filter((is) => !is).length < 2 * nGroups;
    this.isOpen.fill(0);
    /** @param {number} node */
    const urgency = (node) => (byGroups && !isPure[node] ? size[node] + this.leaves : size[node]);
    for (const closed = [this.root]; ; ) {
      const largest = Number(closed.sort((one, other) => urgency(one) - urgency(other)).pop());
      if (closed.length + 1 >= wanted && urgency(largest) <= this.leaves) break;
      this.isOpen[largest] = 1;
      closed.push(...this.children(largest));
    }
    this.#settle();
  }

  openAll() {
    this.isOpen.fill(1, this.leaves);
    this.#settle();
  }

  /** @param {number} branch */
  toggle(branch) {
    this.isOpen[branch] ^= 1;
    this.#settle();
  }

  /**
   * Open the way to an item, and close the way to the last one.
   * @param {number} item
   * @returns {number} Its row, or NONE if the tree lacks it.
   */
  reveal(item) {
    if (item === NONE || this.parent[item] === NONE) return NONE;
    if (this.rows[this.place[item]] !== item) {
      for (const node of this.#revealed) this.isOpen[node] = 0;
      this.#revealed = [];
      for (let node = this.parent[item]; node !== NONE; node = this.parent[node]) {
        if (!this.isOpen[node]) this.#revealed.push(node);
        this.isOpen[node] = 1;
      }
      this.#layOut();
    }
    return this.place[item];
  }

  #settle() {
    this.#revealed = [];
    this.#layOut();
  }

  #layOut() {
    const { place, level, leaves } = this;
    const { left, right } = this.tree;
    this.rows = [];
    this.forks = [];
    // A tree can be as deep as it has items, which rules out recursion.
    for (const waiting = [this.root]; waiting.length; ) {
      const node = Number(waiting.pop());
      if (this.isOpen[node]) {
        this.forks.push(node);
        waiting.push(right[node - leaves], left[node - leaves]);
      } else {
        place[node] = this.rows.push(node) - 1;
        level[node] = 0;
      }
    }
    for (let at = this.forks.length - 1; at >= 0; at--) {
      const merge = this.forks[at] - leaves;
      place[merge + leaves] = (place[left[merge]] + place[right[merge]]) / 2;
      level[merge + leaves] = Math.max(level[left[merge]], level[right[merge]]) + 1;
    }
  }

  /** @param {Int32Array} itemGroups */
  #summarise(itemGroups) {
    const { size, example } = this;
    // At least this many of a branch's items share its example's group.
    const alike = new Int32Array(size.length).fill(1);
    this.group.set(itemGroups);
    for (let node = this.leaves; node <= this.root; node++) {
      const [more, fewer] = this.children(node).sort((one, other) => alike[other] - alike[one]);
      const group = itemGroups[example[more]];
      this.parent[more] = this.parent[fewer] = node;
      size[node] = size[more] + size[fewer];
      example[node] = example[more];
      this.isPure[node] = this.isPure[more] & this.isPure[fewer] & Number(itemGroups[example[fewer]] === group);
      alike[node] = alike[more] + (itemGroups[example[fewer]] === group ? alike[fewer] : 0);
      this.group[node] = 3 * alike[node] >= 2 * size[node] ? group : NONE;
    }
  }
}
