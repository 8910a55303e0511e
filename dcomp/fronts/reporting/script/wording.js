/** Numbers as the page writes them. */

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {number} value */
export function whole(value) {
  return WHOLE.format(value);
}

/** @param {number} share */
export function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {import("./data.js").Cell} value
 * @param {import("./data.js").Format} format
 */
export function formatted(value, format) {
  if (typeof value !== "number") return value ?? "";
  if (format === "flag") return value ? "yes" : "";
  if (format === "percent") return percent(value);
  return format === "decimal" ? value.toFixed(3) : whole(value);
}
