/** Making and finding elements. Strings become text nodes, so no name is ever read as markup. */

/**
 * @typedef {Record<string, string | number | null>} Attributes Those that are null are left out.
 * @typedef {Node | string | null} Child
 */

/**
 * @template {Element} Kind
 * @param {Kind} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const name in attributes) {
    const value = attributes[name];
    if (value !== null) element.setAttribute(name, typeof value === "number" ? `${tenths(value)}` : value);
  }
  for (const child of children) {
    if (child !== null) element.append(child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * The element that the template must hold.
 * @template {Element} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 * @param {ParentNode} within
 */
export function find(selector, kind, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof kind)) throw new Error(`The page lacks ${selector}.`);
  return element;
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
export function findAll(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
}

/**
 * Make each button with a `data-action` do what `actions` has under that name.
 * @param {ParentNode} within
 * @param {Record<string, () => void>} actions
 */
export function onActions(within, actions) {
  for (const [name, action] of Object.entries(actions)) {
    for (const button of findAll(`[data-action="${name}"]`, within)) button.addEventListener("click", action);
  }
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, (event: KeyboardEvent) => void>} keys What each key does while the element has the focus.
 */
export function onKeys(element, keys) {
  element.addEventListener("keydown", (event) => {
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (event.target !== element || modified || !Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key](event);
  });
}

/** @param {number} value */
export function tenths(value) {
  return Math.round(10 * value) / 10;
}
