// The panel for the edge that the URL's `select` parameter names.

import { createElement } from "report/dom.js";
import { getRoute } from "report/route.js";

/** @import { GraphEdge } from "report/graph/drawing.js" */

/** Return `content` below a link that clears the selection. @param {Content} content @returns {Content} */
export function wrapSelection(content) {
  const href = getRoute().buildChangedUrl({
    select: null,
    activity: null,
    all: null,
  });
  return [createElement("a", { class: "close", href, "aria-label": "Clear selection" }, "×"), content];
}

/** Return the panel's content, or null if none of `edges` is selected. @param {GraphEdge[]} edges */
export function describeSelectedEdge(edges) {
  const key = getRoute().getValue("select");
  const edge = edges.find((candidate) => candidate.key === key);
  return edge ? wrapSelection(edge.describe()) : null;
}
