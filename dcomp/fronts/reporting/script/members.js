/** The items of the selected group or branch: the lines that describe them, and their file. */

import { toCsv } from "./csv.js";
import { find, findAll, onActions } from "./dom.js";
import { counted, whole } from "./wording.js";

/** @typedef {import("./items.js").Items} Items */

/**
 * Let each button with `data-members` select that group, and keep the descriptions up to date.
 * @param {Items} items
 */
export function startMembers(items) {
  document.addEventListener("click", ({ target }) => {
    const clicked = target instanceof Element && target.closest("[data-members]");
    if (!clicked) return;
    const group = Number(clicked.getAttribute("data-members"));
    if (clicked.ariaPressed === "true") items.list(null);
    else items.listGroup(group);
  });
  onActions(document, { "show-all": () => items.list(null) });
  const update = () => {
    const { listed } = items;
    for (const button of findAll("main [data-members]")) {
      button.ariaPressed = `${button.dataset.members === `${listed?.group}`}`;
    }
    for (const box of findAll(".members")) {
      box.hidden = !listed;
      if (!listed) continue;
      find("strong", HTMLElement, box).textContent = listed.title;
      find("strong ~ span", HTMLElement, box).textContent = sizeInWords(items, listed);
      find("[data-file]", HTMLElement, box).dataset.saveAs =
        listed.group < 0 ? "branch.csv" : `group-${listed.group}.csv`;
    }
  };
  items.onList(update);
  update();
}

/**
 * @param {Items} items
 * @param {import("./items.js").Listed} listed
 */
function sizeInWords(items, { members, group }) {
  const size = items.groups.find(({ label }) => label === group)?.size ?? members.length;
  const words = counted(size, "item");
  return size > members.length ? `${words}, of which this page holds ${whole(members.length)}` : words;
}

/**
 * Their rows of the items' table.
 * @param {Items} items
 */
export function membersCsv({ sheet, listed }) {
  const rows = listed?.members ?? [];
  const columns = sheet.columns.map(({ name, values }) => ({ name, values: rows.map((row) => values[row]) }));
  return toCsv({ columns, shown: [] });
}
