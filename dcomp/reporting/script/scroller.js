/** A scrolling list of equally tall rows, of which only those in view need to exist. */

// So few rows are all drawn, which lets the browser's own search find them.
const FEW_ROWS = 120;
const SPARE_ROWS = 4;

export class Scroller {
  count = 0;
  first = 0;
  last = 0;

  /**
   * @param {HTMLElement} element
   * @param {number} pitch The height of a row.
   * @param {number} header The height of whatever sticks to the top.
   * @param {() => void} draw Draws the rows from `first` up to `last`.
   */
  constructor(element, pitch, header, draw) {
    this.element = element;
    this.pitch = pitch;
    this.header = header;
    this.draw = draw;
    // Kept here, because asking the element would make the browser lay the page out each time.
    this.top = 0;
    this.height = 0;
    element.addEventListener("scroll", () => {
      this.top = element.scrollTop;
      if (this.#moveWindow()) draw();
    });
    new ResizeObserver(() => {
      this.height = element.clientHeight - header;
      if (this.#moveWindow()) draw();
    }).observe(element);
  }

  get rowsInView() {
    return Math.max(Math.floor(this.height / this.pitch), 1);
  }

  /**
   * Draw a list of `count` rows, and scroll as little as puts `row` in view, or to its middle from afar.
   * @param {number} count
   * @param {number} row Negative to stay in place.
   */
  show(count, row) {
    const { pitch, height, top: before } = this;
    const [highest, lowest] = [row * pitch, (row + 1) * pitch - height];
    let top = row < 0 ? before : Math.min(Math.max(before, lowest), highest);
    if (Math.abs(top - before) > 2 * pitch) top = (highest + lowest) / 2;
    this.top = Math.max(Math.min(top, count * pitch - height), 0);
    this.count = count;
    this.#moveWindow();
    this.draw();
    if (this.top !== before) this.element.scrollTop = this.top;
  }

  /** Whether other rows are now needed. */
  #moveWindow() {
    const { first, last, count } = this;
    const row = Math.floor(this.top / this.pitch);
    this.first = count <= FEW_ROWS ? 0 : Math.max(row - SPARE_ROWS, 0);
    this.last = count <= FEW_ROWS ? count : Math.min(row + this.rowsInView + 1 + SPARE_ROWS, count);
    return this.first !== first || this.last !== last;
  }
}
