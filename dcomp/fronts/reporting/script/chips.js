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
  const name = html("bdi", {}, items.labels[item]);
  return html("button", { type: "button", class: "chip", "data-item": item }, picture(items, item), name);
}

/**
 * Give the template's own chips their pictures and its groups their markers, and let all chips select.
 * @param {Items} items
 */
export function startChips(items) {
  const chips = findAll(".chip[data-item]");
  for (const button of chips) button.prepend(picture(items, Number(button.dataset.item)) ?? "");
  for (const heading of findAll("[data-group]")) heading.prepend(swatch(items, Number(heading.dataset.group)));
  document.addEventListener("click", ({ target }) => {
    const clicked = target instanceof Element && target.closest("[data-item]");
    if (clicked) items.select(Number(clicked.getAttribute("data-item")));
  });
  items.onSelect(() => {
    for (const button of chips) button.classList.toggle("selected", button.dataset.item === `${items.selected}`);
  });
}
