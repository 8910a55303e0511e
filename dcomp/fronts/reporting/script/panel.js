/** The panel that describes the selected item. */

import { chip, picture } from "./chips.js";
import { column } from "./data.js";
import { find, html, onActions } from "./dom.js";
import { NONE } from "./items.js";
import { swatch } from "./marks.js";
import { formatted } from "./wording.js";

/** @typedef {import("./items.js").Items} Items */

/**
 * @param {HTMLElement} panel
 * @param {Items} items
 */
export function startPanel(panel, items) {
  const details = find(".details", HTMLElement, panel);
  items.onSelect(() => {
    const hadFocus = details.contains(document.activeElement);
    panel.classList.toggle("empty", items.selected === NONE);
    details.replaceChildren(...(items.selected === NONE ? [] : described(items, items.selected)));
    if (hadFocus) details.focus({ preventScroll: true });
  });
  onActions(panel, { close: () => items.select(NONE) });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && items.select(NONE));
}

/**
 * @param {Items} items
 * @param {number} item
 */
function described(items, item) {
  const similar = items.similar?.[item] ?? [];
  const parts = [
    html("h2", {}, html("bdi", {}, items.names[item])),
    picture(items, item),
    html("dl", {}, ...items.sheet.shown.flatMap((shown) => fact(items, item, shown))),
    items.fewAnswers[item]
      ? html("p", { class: "caution" }, "This item has few answers, so little is known about it.")
      : null,
    similar.length ? html("h3", {}, "Most similar") : null,
    html("div", { class: "chips" }, ...similar.map((other) => chip(items, other))),
  ];
  return parts.filter((part) => part !== null);
}

/**
 * One of the table's columns, as a term and its value.
 * @param {Items} items
 * @param {number} item
 * @param {import("./data.js").Shown} shown
 */
function fact(items, item, { heading, name, format, interval }) {
  const value = column(items.sheet, name)[item];
  if (format === "item" || value === null) return [];
  const [low, high] = (interval ?? []).map((end) => formatted(column(items.sheet, end)[item], format));
  const mark = format === "group" ? swatch(items, items.group[item]) : null;
  const ends = low ? html("small", {}, ` (${low} to ${high})`) : null;
  return [html("div", {}, html("dt", {}, heading), html("dd", {}, mark, formatted(value, format), ends))];
}
