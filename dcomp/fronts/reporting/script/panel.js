/** The panel that describes the selected item, group or branch. */

import { chip, picture } from "./chips.js";
import { column } from "./data.js";
import { find, html, onActions } from "./dom.js";
import { NONE } from "./items.js";
import { swatch } from "./marks.js";
import { formatted, whole } from "./wording.js";

/** @typedef {import("./items.js").Items} Items */

const MEMBERS_SHOWN = 30;
const CLEARANCE = 12;
// As in page.css.
const PANEL_BELOW = matchMedia("screen and (width < 1100px)");
// What stands for the selection in a section, the most exact first.
const MARKS = [".scroll [aria-current]", ".plane .ring", ".scroll .listed", ".scroll .marked", ".plane", ".scroll"];

/**
 * @param {HTMLElement} panel
 * @param {Items} items
 */
export function startPanel(panel, items) {
  const details = find(".details", HTMLElement, panel);
  /** @type {Element | null} What the reader last used on the page. */
  let used = null;
  let waiting = 0;
  for (const kind of ["pointerdown", "keydown", "input"]) {
    const note = (/** @type {Event} */ { target }) => {
      used = target instanceof Element ? target.closest("main button, main section") : null;
    };
    document.addEventListener(kind, note, { capture: true });
  }
  const update = () => {
    const hadFocus = details.contains(document.activeElement);
    const hasItem = items.selected !== NONE;
    panel.classList.toggle("empty", !hasItem && !items.listed);
    details.replaceChildren(...(hasItem ? described(items, items.selected) : someMembers(items)));
    if (hadFocus) details.focus({ preventScroll: true });
    cancelAnimationFrame(waiting);
    waiting = requestAnimationFrame(() => used && uncover(used));
  };
  items.onSelect(update);
  items.onList(update);
  onActions(panel, { close: () => items.clear() });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && items.clear());
}

/**
 * In a narrow window the panel lies over the foot of the page. Scroll this button, or this section's mark of the
 * selection, out from under it.
 * @param {Element} part
 */
export function uncover(part) {
  if (!PANEL_BELOW.matches) return;
  const mark = part.matches("button") ? part : MARKS.map((each) => part.querySelector(each)).find(Boolean);
  const panel = find("#selected", HTMLElement).getBoundingClientRect();
  if (!mark || !panel.height) return;
  const { top, bottom } = mark.getBoundingClientRect();
  const hidden = Math.min(bottom + CLEARANCE - panel.top, top - CLEARANCE);
  if (hidden > 0) scrollBy(0, hidden);
}

/** @param {Items} items */
function someMembers(items) {
  if (!items.listed) return [];
  const { members } = items.listed;
  const chips = members.slice(0, MEMBERS_SHOWN).map((item) => chip(items, item));
  const more = members.length - chips.length;
  const rest = more ? [html("p", { class: "note" }, `And ${whole(more)} more. The table lists them all.`)] : [];
  return [html("div", { class: "some" }, html("div", { class: "chips" }, ...chips), ...rest)];
}

/**
 * @param {Items} items
 * @param {number} item
 */
function described(items, item) {
  const similar = items.similar?.[item] ?? [];
  const id = items.ids[item] === items.names[item] ? [] : [term("id", html("bdi", {}, items.ids[item]))];
  const parts = [
    html("h2", {}, html("bdi", {}, items.names[item])),
    picture(items, item),
    html("dl", {}, ...id, ...items.sheet.shown.flatMap((shown) => fact(items, item, shown))),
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
  if (format === "group") {
    const look = { type: "button", "data-members": value, title: "List the group's items" };
    return [term(heading, html("button", look, swatch(items, items.group[item]), formatted(value, format)))];
  }
  const ends = low ? html("small", {}, ` (${low} to ${high})`) : null;
  return [term(heading, formatted(value, format), ends)];
}

/**
 * @param {string} heading
 * @param {import("./dom.js").Child[]} value
 */
function term(heading, ...value) {
  return html("div", {}, html("dt", {}, heading), html("dd", {}, ...value));
}
