/** Light or dark. The page follows the system until the reader chooses. */

import { onActions } from "./dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();

export function startTheme() {
  const { dataset } = document.documentElement;
  const announce = () => changes.dispatchEvent(new Event("change"));
  system.addEventListener("change", announce);
  onActions(document, {
    theme: () => {
      const isDark = dataset.theme ? dataset.theme === "dark" : system.matches;
      dataset.theme = isDark ? "light" : "dark";
      announce();
    },
  });
}

/** @param {() => void} listener */
export function onTheme(listener) {
  changes.addEventListener("change", listener);
}
