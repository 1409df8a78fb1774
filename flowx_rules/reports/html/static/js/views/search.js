// All results of a search, and the page for a link that names something unknown.

import { createAnchor } from "report/anchors.js";
import { createElement } from "report/dom.js";
import { formatCount } from "report/format.js";
import { createNote, createSection } from "report/panel.js";
import { getRoute } from "report/route.js";
import { describeResult } from "report/search-box.js";
import { findResults } from "report/search-index.js";

/** @param {string} title @param {string} query @param {Content} message @returns {View} */
function renderResults(title, query, message) {
  const results = findResults(query);
  const sections = [...Map.groupBy(results, (result) => result.kind)].map(([kind, group]) =>
    createSection(kind, group, (result) => createAnchor(result.buildUrl(), describeResult(result))),
  );
  const attributes = {
    class: "list results",
    "data-scroll": "list",
    tabindex: 0,
    role: "group",
    "aria-label": "Results",
  };
  return {
    title,
    tab: "",
    toolbar: [
      createElement("h2", {}, title),
      createNote(message, `${formatCount(results.length, "result")} for "${query}".`),
    ],
    content: createElement("div", attributes, sections),
  };
}

export function renderSearchView() {
  return renderResults("Search", getRoute().getValue("query"), null);
}

/** @param {import("report/route.js").NotFoundError} error */
export function renderNotFoundView({ message, query }) {
  return renderResults("Not found", query, `${message} `);
}
