// Text formatting and ordering.

const collator = new Intl.Collator("en", { numeric: true });
const numberFormat = new Intl.NumberFormat("en");

export const compareText = collator.compare;

/** @type {Record<AccessKind, string>} */
export const ACCESS_VERBS = {
  read: "reads",
  write: "writes",
  metadata: "checks",
  delete: "deletes",
  clear: "clears",
};

/** @param {number} value */
export function formatNumber(value) {
  return numberFormat.format(value);
}

/** @param {number} count @param {string} noun @param {string} plural */
export function formatCount(count, noun, plural = `${noun}s`) {
  return `${formatNumber(count)} ${count === 1 ? noun : plural}`;
}

/** @param {string} text */
export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Return the lower-case words of a search or filter query. @param {string} query */
export function splitQuery(query) {
  return query.toLowerCase().split(/\s+/).filter(Boolean);
}
