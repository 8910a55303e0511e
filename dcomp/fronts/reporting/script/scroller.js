/** A scrolling list of equally tall rows, of which only those in view need to exist. */

// So few rows are all drawn, which lets the browser's own search find them.
const FEW_ROWS = 120;
// Scrolling by hand draws ahead. A jump draws only what is in view, to be quick.
const SPARE_ROWS = 10;
// A list that is off the screen is drawn later, so that it does not hold up what the reader sees.
const WAIT_MS = 50;

export class Scroller {
  count = 0;
  first = 0;
  last = 0;
  #isOnScreen = true;
  #waiting = 0;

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
      if (element.ariaBusy || Math.abs(element.scrollTop - this.top) < 1) return;
      this.top = element.scrollTop;
      this.#drawAhead();
    });
    new IntersectionObserver((changes) => {
      this.#isOnScreen = changes[changes.length - 1].isIntersecting;
    }).observe(element);
    new ResizeObserver(() => {
      this.height = element.clientHeight - header;
      this.#drawAhead();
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
    [this.first, this.last] = this.#window(0);
    clearTimeout(this.#waiting);
    this.element.ariaBusy = "true";
    if (this.#isOnScreen) this.#catchUp();
    else this.#waiting = setTimeout(() => this.#catchUp(), WAIT_MS);
  }

  #catchUp() {
    this.draw();
    // Scrolling makes the browser lay the page out, which can wait until the other parts have changed too.
    queueMicrotask(() => {
      this.element.scrollTop = this.top;
      this.element.ariaBusy = null;
    });
  }

  #drawAhead() {
    const [first, last] = this.#window(SPARE_ROWS / 2);
    if (this.first <= first && last <= this.last) return;
    [this.first, this.last] = this.#window(SPARE_ROWS);
    this.draw();
  }

  /** @param {number} spare Rows beyond each end of the view. */
  #window(spare) {
    const { top, height, pitch, count } = this;
    if (count <= FEW_ROWS) return [0, count];
    return [Math.max(Math.floor(top / pitch) - spare, 0), Math.min(Math.ceil((top + height) / pitch) + spare, count)];
  }
}
