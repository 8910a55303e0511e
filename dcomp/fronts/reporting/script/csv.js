/** Sheets as CSV text. */

import { range, rowCount } from "./data.js";

// The rule of io/formulas.py: text that a spreadsheet would run as a formula gets a leading apostrophe.
const FORMULA_START = /^[\s']*[=+\-@]|^'*[\t\r]/;
const SIGNED_NUMBER = /^'*[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$/;
const NEEDS_QUOTES = /[",;\t\r\n]/;

/** @param {import("./data.js").Cell} cell */
function field(cell) {
  if (typeof cell !== "string") return cell ?? "";
  const safe = FORMULA_START.test(cell) && !SIGNED_NUMBER.test(cell) ? `'${cell}` : cell;
  return NEEDS_QUOTES.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** @param {import("./data.js").Sheet} sheet */
export function toCsv(sheet) {
  const rows = range(rowCount(sheet)).map((row) => sheet.columns.map(({ values }) => field(values[row])));
  const lines = [sheet.columns.map(({ name }) => field(name)), ...rows].map((cells) => `${cells.join(",")}\n`);
  // Without this mark, Excel does not take the file for UTF-8.
  return `\ufeff${lines.join("")}`;
}

/**
 * Each item's most similar items, with a row for each pair.
 * @param {import("./items.js").Items} items
 * @returns {import("./data.js").Sheet}
 */
export function similarSheet({ ids, similar }) {
  const lists = similar ?? [];
  const columns = [
    { name: "item", values: lists.flatMap((others, item) => others.map(() => ids[item])) },
    { name: "rank", values: lists.flatMap((others) => others.map((_, at) => at + 1)) },
    { name: "neighbor", values: lists.flatMap((others) => others.map((other) => ids[other])) },
  ];
  return { columns, shown: [] };
}
