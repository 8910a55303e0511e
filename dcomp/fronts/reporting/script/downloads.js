/** The buttons that save a table, the tree or a figure as a file. */

import { findAll, html, svg } from "./dom.js";
import { NONE } from "./items.js";
import { drawing, legendEntries, marker, text, widthOf } from "./marks.js";

const PADDING = 16;
const LINE = 18;
/** @type {Record<string, string>} */
const TYPES = { csv: "text/csv", svg: "image/svg+xml", nwk: "text/plain" };

/** @param {Record<string, () => string>} files What makes each file, by the name in a button's `data-file`. */
export function startDownloads(files) {
  for (const button of findAll("[data-file]")) {
    const name = `${button.dataset.file}`;
    button.addEventListener("click", () => {
      const href = URL.createObjectURL(new Blob([files[name]()], { type: TYPES[name.slice(-3)] }));
      html("a", { href, download: button.dataset.saveAs ?? name }).click();
      // Some browsers read the address only once the reader has chosen a folder.
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  }
}

/**
 * A figure as an SVG file on white, with the title, legend, caption and cautions that it has on the page.
 * @param {SVGSVGElement} picture
 * @param {HTMLElement} figure
 * @param {string} title
 * @param {import("./items.js").Items} items
 */
export function standalone(picture, figure, title, items) {
  const width = picture.width.baseVal.value;
  const content = svg("g", { transform: `translate(${PADDING} ${PADDING})` });
  let y = 0;
  /**
   * @param {string} words
   * @param {number} size
   */
  const write = (words, size) => {
    for (const line of wrapped(words, width, size)) {
      content.append(text(line, 0, y + LINE / 2, { "font-size": size }));
      y += LINE;
    }
    y += 6;
  };

  write(title, 16);
  picture.setAttribute("y", `${y}`);
  content.append(picture);
  y += picture.height.baseVal.value + 8;
  let x = 0;
  for (const { group, words } of figure.querySelector(".legend") ? legendEntries(items) : []) {
    const room = widthOf(words, 12) + 32;
    if (x + room > width) [x, y] = [0, y + LINE];
    if (group !== NONE) content.append(marker(items, group, x + 6, y + LINE / 2));
    content.append(text(words, x + 16, y + LINE / 2, { "font-size": 12 }));
    x += room;
  }
  if (x) y += LINE + 6;
  for (const note of findAll(".caption, .caution", figure.closest("section") ?? figure)) write(note.textContent, 12);

  const paper = svg("rect", { width: "100%", height: "100%", fill: "#ffffff" });
  const file = drawing(width + 2 * PADDING, y + 2 * PADDING, svg("title", {}, title), paper, content);
  file.setAttribute("color", "#1c2430");
  return new XMLSerializer().serializeToString(file);
}

/**
 * @param {string} words
 * @param {number} width
 * @param {number} size
 */
function wrapped(words, width, size) {
  const lines = [];
  let line = "";
  // XML cannot hold control characters.
  for (const word of words.split(/[\s\p{Cc}\p{Cs}\uFFFE\uFFFF]+/u).filter(Boolean)) {
    if (line && widthOf(`${line} ${word}`, size) > width) {
      lines.push(line);
      line = "";
    }
    line = line ? `${line} ${word}` : word;
  }
  return [...lines, line];
}
