/** Finding rows by name. */

/** @type {Record<string, string>} Letters that Unicode does not take apart into a plain letter and a mark. */
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i", ς: "σ", "’": "'" };
const OTHER_LETTERS = new RegExp(`[${Object.keys(PLAIN_LETTERS).join("")}]`, "g");

/**
 * A text without capitals and accents, and with one space wherever words part.
 * @param {string} text
 */
function folded(text) {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, "")
    .replace(OTHER_LETTERS, (letter) => PLAIN_LETTERS[letter])
    .replace(/[\s_\p{Pd}]+/gu, " ");
}

export class Search {
  /** @type {string[][] | null} */
  #folded = null;

  /** @param {string[][]} texts Lists that each have a text for every row, such as the names and the ids. */
  constructor(texts) {
    this.texts = texts;
  }

  /**
   * How well a row matches: 0 as typed, 1 once folded, 2 at its start, 3 further on, and 4 not at all.
   * @param {string} typed
   * @returns {(row: number) => number}
   */
  ranks(typed) {
    this.#folded ??= this.texts.map((list) => list.map(folded));
    const [lists, wanted] = [this.#folded, folded(typed)];
    return (row) =>
      lists.reduce((best, list, which) => {
        const at = list[row].indexOf(wanted);
        if (at !== 0) return Math.min(best, at < 0 ? 4 : 3);
        return Math.min(best, this.texts[which][row] === typed ? 0 : list[row] === wanted ? 1 : 2);
      }, 4);
  }

  /**
   * The rows that match, the best first, and whether the first is a whole name.
   * @param {number[]} order The rows, in the order that holds among equal matches.
   * @param {string} typed
   */
  find(order, typed) {
    /** @type {number[][]} */
    const parts = [[], [], [], [], []];
    const rank = this.ranks(typed);
    for (const row of order) parts[rank(row)].push(row);
    return { rows: parts.slice(0, 4).flat(), isExact: parts[0].length + parts[1].length > 0 };
  }
}

/**
 * The rows in the order of their values, with the empty ones last.
 * @param {import("./data.js").Cell[]} values
 * @param {number} direction 1 or -1.
 */
export function sortedRows(values, direction) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  return [...values.keys()].sort((one, other) => {
    const [first, second] = [values[one] ?? "", values[other] ?? ""];
    if (first === "" || second === "") return Number(first === "") - Number(second === "");
    return direction * (typeof first === "number" ? first - Number(second) : compare(first, `${second}`));
  });
}
