/** Buttons that name an item, and select it. */

import { findAll, html } from "./dom.js";
import { swatch } from "./marks.js";

/** @typedef {import("./items.js").Items} Items */

/**
 * @param {Items} items
 * @param {number} item
 */
export function picture(items, item) {
  const src = items.pictures[item];
  return src ? html("img", { src, alt: "" }) : null;
}

/**
 * @param {Items} items
 * @param {number} item
 */
export function chip(items, item) {
  const name = html("bdi", {}, ...breakable(items.labels[item]));
  return html("button", { type: "button", class: "chip", "data-item": item }, picture(items, item), name);
}

/**
 * A name that takes a new line after an underscore, and not in the middle of a word.
 * @param {string} label
 */
function breakable(label) {
  return label.split(/(?<=_)/).flatMap((piece, at) => (at ? [html("wbr"), piece] : [piece]));
}

/**
 * Give the template's own chips their pictures and its groups their markers, and let all chips select.
 * @param {Items} items
 */
export function startChips(items) {
  const chips = findAll(".chip[data-item]");
  for (const button of chips) {
    const item = Number(button.dataset.item);
    button.querySelector("bdi")?.replaceChildren(...breakable(items.labels[item]));
    button.prepend(picture(items, item) ?? "");
  }
  for (const heading of findAll("[data-group]")) heading.prepend(swatch(items, Number(heading.dataset.group)));
  document.addEventListener("click", ({ target }) => {
    const clicked = target instanceof Element && target.closest("[data-item]");
    if (clicked) items.select(Number(clicked.getAttribute("data-item")));
  });
  items.onSelect(() => {
    for (const button of chips) button.classList.toggle("selected", button.dataset.item === `${items.selected}`);
  });
}
