/** What Python packed into the page. content.py and sheets.py write these shapes. */

import { find } from "./dom.js";

/**
 * @typedef {string | number | null} Cell
 * @typedef {{name: string, values: Cell[]}} Column
 * @typedef {"item" | "group" | "text" | "flag" | "count" | "percent" | "decimal"} Format
 *
 * @typedef {object} Shown A column of a table on the page.
 * @property {string} heading
 * @property {string} name
 * @property {Format} format
 * @property {[string, string] | null} interval The names of the columns with its two ends.
 * @property {boolean} minor Whether a phone leaves it out.
 *
 * @typedef {object} Sheet All its columns go into the CSV.
 * @property {Column[]} columns
 * @property {Shown[]} shown
 *
 * @typedef {object} TreeData Node i is item i. With n items, merge t makes node n + t, and the last is the root.
 * @property {number[]} left
 * @property {number[]} right
 * @property {(number | null)[] | null} support
 * @property {string} newick
 *
 * @typedef {{questions: number, accuracy: number, low: number, high: number}} Measured
 * @typedef {object} CurveData
 * @property {Measured[]} measured
 * @property {[number, number, number, number][]} forecast Questions, accuracy, and the ends of its range.
 * @property {number} chance
 * @property {[number, number] | null} ceiling
 *
 * @typedef {object} Data Items are known by their row in the sheet "items".
 * @property {string} title
 * @property {Record<string, Sheet>} sheets
 * @property {(string | null)[]} labels Short names, where they differ from the whole ones.
 * @property {number[]} featured The items that are named first on a crowded map.
 * @property {number[][] | null} similar
 * @property {{label: number, size: number, medoid: number | null}[]} groups
 * @property {[number, number, number][]} boxes The left, bottom and side of each unconnected part of the map.
 * @property {string[]} colours
 * @property {TreeData | null} tree
 * @property {CurveData | null} curve
 *
 * @typedef {object} Album
 * @property {Record<number, string>} addresses Data URLs, by item.
 * @property {[number, number]} box The width and height that hold any picture, if each one's longer side is 1.
 */

/** @returns {Promise<Data>} */
export function unpackData() {
  const packed = atob(find("#packed-data", HTMLElement).textContent);
  const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** @returns {Album} */
export function unpackPictures() {
  return JSON.parse(find("#packed-pictures", HTMLElement).textContent);
}

/**
 * @param {Sheet} sheet
 * @param {string} name
 * @returns {Cell[]} Empty if the sheet lacks that column.
 */
export function column(sheet, name) {
  return sheet.columns.find((each) => each.name === name)?.values ?? [];
}

/** @param {Sheet} sheet */
export function rowCount(sheet) {
  return sheet.columns[0].values.length;
}

/** @param {number} count */
export function range(count) {
  return Array.from({ length: count }, (_, at) => at);
}
