/** The map on the page: it zooms, names what is pointed at, and follows the selection. */

import { Camera } from "./camera.js";
import { find, html, onActions, onKeys, svg } from "./dom.js";
import { onGestures } from "./gestures.js";
import { NONE } from "./items.js";
import {
  drawBoxes,
  drawCallout,
  drawDots,
  drawGroupNumbers,
  drawNames,
  drawPictures,
  drawSelection,
  MOST_SHAPES,
  paintDots,
} from "./map_drawing.js";
import { drawing } from "./marks.js";
import { nameTags, pictureTags, tagUnder } from "./tags.js";
import { onTheme } from "./theme.js";
import { counted, whole } from "./wording.js";

/** @typedef {import("./tags.js").Tag} Tag */

const PAPER_SIDE = 680;
const REACH = 16;
const KEY_PAN = 60;
/** @type {Record<string, {place: (camera: Camera) => Tag[], draw: typeof drawNames}>} */
const MODES = {
  pictures: { place: pictureTags, draw: drawPictures },
  names: { place: nameTags, draw: drawNames },
  dots: { place: () => [], draw: drawNames },
};

export class MapView {
  #canvas = html("canvas");
  /** The selection has a layer of its own, so that the others need no drawing when it changes. */
  #layers = { base: html("div"), marks: html("div", { class: "marks" }) };
  /** @type {Tag[]} */
  #tags = [];
  #pointedAt = NONE;
  #ink = getComputedStyle(document.body).color;

  /**
   * @param {HTMLElement} figure
   * @param {import("./items.js").Items} items
   */
  constructor(figure, items) {
    this.items = items;
    this.frame = find(".plane", HTMLElement, figure);
    this.status = find("[role=status]", HTMLElement, figure);
    this.mode = find("select", HTMLSelectElement, figure);
    this.camera = new Camera(items, PAPER_SIDE, PAPER_SIDE);
    this.frame.append(this.#canvas, ...Object.values(this.#layers));
    find(".printed", HTMLElement, figure).append(this.#drawing(this.#placeTags(), drawDots(this.camera)));

    new ResizeObserver(() => {
      const { clientWidth, clientHeight } = this.frame;
      if (clientWidth) this.#after(() => this.camera.resize(clientWidth, clientHeight));
    }).observe(this.frame);
    this.mode.addEventListener("change", () => this.#draw());
    onTheme(() => {
      this.#ink = getComputedStyle(document.body).color;
      this.#draw();
    });
    items.onSelect(() => this.#followSelection());
    items.onList(() => this.#after(() => (items.listed ? this.camera.reset() : this.camera.pan(0, 0))));
    this.#listen(figure);
  }

  /** What is in view now. */
  whole() {
    const all = this.#drawing(this.#tags, drawDots(this.camera));
    all.append(drawSelection(this.camera, this.#tags));
    return all;
  }

  #placeTags() {
    return MODES[this.mode.value].place(this.camera);
  }

  /**
   * @param {Tag[]} tags
   * @param {SVGElement | null} dots
   */
  #drawing(tags, dots) {
    const { camera } = this;
    return drawing(
      camera.width,
      camera.height,
      drawBoxes(camera),
      dots,
      MODES[this.mode.value].draw(camera, tags),
      drawGroupNumbers(camera),
    );
  }

  #draw() {
    const { camera } = this;
    const painted = camera.inView.length > MOST_SHAPES;
    this.#tags = this.#placeTags();
    this.#pointedAt = NONE;
    this.#canvas.hidden = !painted;
    if (painted) paintDots(camera, this.#canvas, this.#ink);
    this.#layers.base.replaceChildren(this.#drawing(this.#tags, painted ? null : drawDots(camera)));
    this.frame.classList.toggle("zoomed", camera.zoom > 1);
    const some = this.mode.value !== "dots" && this.#tags.length < camera.shown.length;
    const tagged = some ? `, ${whole(this.#tags.length)} with ${this.mode.value}. Zoom in for others` : "";
    const listed = this.items.listed ? `, ${whole(camera.shown.length)} of them marked` : "";
    this.status.textContent = `${counted(camera.inView.length, "item")} in view${listed}${tagged}.`;
    this.#drawMarks();
  }

  #drawMarks() {
    const { camera } = this;
    const item = this.#pointedAt;
    const marks = drawing(camera.width, camera.height, drawSelection(camera, this.#tags));
    if (item !== NONE) {
      const ring = svg("circle", {
        cx: camera.x[item],
        cy: camera.y[item],
        r: 7,
        fill: "none",
        stroke: "currentColor",
      });
      marks.append(svg("g", { class: "pointed" }, ring, drawCallout(camera, item)));
    }
    this.#layers.marks.replaceChildren(marks);
  }

  /** @param {() => void} move */
  #after(move) {
    move();
    this.#draw();
  }

  #selectionIsPlaced() {
    return this.items.selected !== NONE && !Number.isNaN(this.items.x[this.items.selected]);
  }

  #followSelection() {
    const { camera } = this;
    const item = this.items.selected;
    if (this.#selectionIsPlaced() && !camera.sees(item)) {
      this.#after(() => camera.pan(camera.width / 2 - camera.x[item], camera.height / 2 - camera.y[item]));
    } else {
      this.#drawMarks();
    }
  }

  /**
   * Zoom on the selected item if it is in view, and otherwise on the middle.
   * @param {number} factor
   */
  #zoom(factor) {
    const { camera } = this;
    const item = this.items.selected;
    const [x, y] = camera.sees(item) ? [camera.x[item], camera.y[item]] : [camera.width / 2, camera.height / 2];
    this.#after(() => camera.zoomAt(factor, x, y));
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #itemAt(x, y) {
    return tagUnder(this.#tags, x, y)?.item ?? this.camera.nearest(x, y, REACH);
  }

  /** @param {number} item */
  #pointAt(item) {
    if (item === this.#pointedAt) return;
    this.#pointedAt = item;
    this.#drawMarks();
  }

  /**
   * An arrow key selects the next item that way, or with Shift moves the map.
   * @param {number} right
   * @param {number} down
   * @returns {(event: KeyboardEvent) => void}
   */
  #arrow(right, down) {
    const { camera, items } = this;
    return ({ shiftKey }) => {
      if (shiftKey) return this.#after(() => camera.pan(-right * KEY_PAN, -down * KEY_PAN));
      const next = this.#selectionIsPlaced()
        ? camera.next(items.selected, right, down)
        : camera.nearest(camera.width / 2, camera.height / 2, Infinity);
      if (next !== NONE) items.select(next);
    };
  }

  /** @param {HTMLElement} figure */
  #listen(figure) {
    const { camera } = this;
    const [zoomIn, zoomOut] = [() => this.#zoom(2), () => this.#zoom(0.5)];
    const reset = () => this.#after(() => camera.reset());
    onActions(figure, { "zoom-in": zoomIn, "zoom-out": zoomOut, reset });
    onKeys(this.frame, {
      ArrowLeft: this.#arrow(-1, 0),
      ArrowRight: this.#arrow(1, 0),
      ArrowUp: this.#arrow(0, -1),
      ArrowDown: this.#arrow(0, 1),
      "+": zoomIn,
      "=": zoomIn,
      "-": zoomOut,
      0: reset,
    });
    onGestures(this.frame, {
      point: (x, y) => this.#pointAt(this.#itemAt(x, y)),
      leave: () => this.#pointAt(NONE),
      tap: (x, y) => this.#itemAt(x, y) !== NONE && this.items.select(this.#itemAt(x, y)),
      drag: (right, down) => camera.zoom > 1 && this.#after(() => camera.pan(right, down)),
      zoom: (factor, x, y) => this.#after(() => camera.zoomAt(factor, x, y)),
    });
  }
}
