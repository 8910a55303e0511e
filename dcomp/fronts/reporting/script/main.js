/** Brings to life each part that the template holds. */

import { startChips } from "./chips.js";
import { similarSheet, toCsv } from "./csv.js";
import { CurveView } from "./curve.js";
import { unpackData, unpackPictures } from "./data.js";
import { find, findAll } from "./dom.js";
import { standalone, startDownloads } from "./downloads.js";
import { Items } from "./items.js";
import { MapView } from "./map.js";
import { fillLegend } from "./marks.js";
import { membersCsv, startMembers } from "./members.js";
import { startPanel, uncover } from "./panel.js";
import { Table } from "./table.js";
import { startTheme } from "./theme.js";
import { TreeView } from "./tree.js";

/**
 * @param {import("./data.js").Data} data
 * @param {Items} items
 */
function start({ title, sheets, tree, curve }, items) {
  startChips(items);
  startPanel(find("#selected", HTMLElement), items);
  for (const legend of findAll(".legend")) fillLegend(legend, items);
  startMembers(items);
  for (const table of findAll("[data-sheet]")) new Table(table, sheets[`${table.dataset.sheet}`], items);

  /** @type {Record<string, () => string>} */
  const files = {
    "similar.csv": () => toCsv(similarSheet(items)),
    "members.csv": () => membersCsv(items),
    "tree.nwk": () => `${tree?.newick}\n`,
  };
  for (const [name, sheet] of Object.entries(sheets)) files[`${name}.csv`] = () => toCsv(sheet);
  /**
   * @param {string} name
   * @param {(figure: HTMLElement) => {whole: () => SVGSVGElement}} startView
   */
  const startFigure = (name, startView) => {
    for (const figure of findAll(`[data-figure="${name}"]`)) {
      const view = startView(figure);
      files[`${name}.svg`] = () => standalone(view.whole(), figure, `${title}: ${name}`, items);
    }
  };
  if (curve) startFigure("accuracy", (figure) => new CurveView(figure, curve));
  if (tree) startFigure("tree", (figure) => new TreeView(figure, tree, items));
  startFigure("map", (figure) => new MapView(figure, items));
  startDownloads(files);
}

/** Inside a notebook's frame, a link to "#map" would load the notebook's own address. */
function startLinks() {
  for (const link of findAll('a[href^="#"]')) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const target = find(`${link.getAttribute("href")}`, HTMLElement);
      target.tabIndex = -1;
      target.focus({ preventScroll: true });
      target.scrollIntoView();
      if (link.closest("aside")) uncover(target);
    });
  }
}

startTheme();
startLinks();
unpackData().then((data) => {
  start(data, new Items(data, unpackPictures()));
  document.body.classList.add("ready");
});
