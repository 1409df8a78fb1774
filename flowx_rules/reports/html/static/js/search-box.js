// The search box, as an ARIA combobox: focus stays in the input while arrow keys move through the options.

import { createElement, getElement, replaceContent } from "report/dom.js";
import { formatNumber } from "report/format.js";
import { createBadge } from "report/panel.js";
import { getRoute, navigateTo } from "report/route.js";
import { findResults, prepareSearchIndex } from "report/search-index.js";

/** @import { SearchResult } from "report/search-index.js" */

const MAX_OPTIONS = 8;

const input = /** @type {HTMLInputElement} */ (getElement("search"));
const listbox = getElement("search-results");
let activeIndex = 0;

/** @param {SearchResult} result */
export function describeResult({ kind, name, context }) {
  return [createElement("b", {}, name), " ", createBadge(kind, "count"), " ", createElement("small", {}, context)];
}

function closeResults() {
  listbox.hidden = true;
  input.ariaExpanded = "false";
  input.removeAttribute("aria-activedescendant");
}

/** @param {number} index */
function activateOption(index) {
  const options = [...listbox.children];
  activeIndex = (index + options.length) % options.length;
  for (const option of options) option.ariaSelected = String(option === options[activeIndex]);
  input.setAttribute("aria-activedescendant", options[activeIndex].id);
  options[activeIndex].scrollIntoView({ block: "nearest" });
}

function openResults() {
  const query = input.value;
  if (!query.trim()) return closeResults();
  const results = findResults(query);
  const options = results.slice(0, MAX_OPTIONS).map((result) => ({
    url: result.buildUrl(),
    content: describeResult(result),
  }));
  if (results.length === 0 || results.length > MAX_OPTIONS) {
    const label = results.length > 0 ? `Show all ${formatNumber(results.length)} results` : "Nothing matches";
    options.push({
      url: getRoute().buildUrl("search", { query }),
      content: [label],
    });
  }
  replaceContent(
    listbox,
    options.map(({ url, content }, index) =>
      createElement("li", { id: `option-${index}`, role: "option", "data-url": url }, content),
    ),
  );
  listbox.hidden = false;
  input.ariaExpanded = "true";
  activateOption(0);
}

/** @param {Element | null} option */
function chooseOption(option) {
  const url = option?.getAttribute("data-url");
  if (!url) return;
  closeResults();
  input.value = "";
  navigateTo(url);
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    if (listbox.hidden) openResults();
    else activateOption(activeIndex + (event.key === "ArrowDown" ? 1 : -1));
  } else if (event.key === "Enter" && !listbox.hidden) {
    chooseOption(listbox.children[activeIndex]);
  } else if (event.key === "Escape" && !listbox.hidden) {
    closeResults();
  } else {
    return;
  }
  event.preventDefault();
}

export function enableSearch() {
  prepareSearchIndex();
  input.addEventListener("input", openResults);
  input.addEventListener("click", openResults);
  input.addEventListener("keydown", handleKey);
  input.addEventListener("blur", closeResults);
  // Without this, the input loses focus and the list closes before the click arrives.
  listbox.addEventListener("mousedown", (event) => event.preventDefault());
  listbox.addEventListener("click", ({ target }) =>
    chooseOption(target instanceof Element ? target.closest("li") : null),
  );
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    input.focus();
  });
}
