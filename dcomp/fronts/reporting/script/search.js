/** Finding rows by name. */

/**
 * The rows whose name holds `wanted`: those that equal it, then those that start with it, and then the others.
 * @param {string[]} names In lower case.
 * @param {number[]} order The rows, in the order that holds within each of the three parts.
 * @param {string} wanted In lower case.
 */
export function matches(names, order, wanted) {
  /** @type {number[][]} */
  const parts = [[], [], []];
  for (const row of order) {
    const at = names[row].indexOf(wanted);
    if (at > 0) parts[2].push(row);
    else if (at === 0) parts[names[row] === wanted ? 0 : 1].push(row);
  }
  return parts.flat();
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
