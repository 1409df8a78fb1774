// The pipelines and triggers around one node, to a bounded size.

import { buildBundles, convertBundleToEdge } from "report/graph/bundles.js";
import { createMapCard } from "report/graph/cards.js";
import { createDrawing } from "report/graph/drawing.js";
import { describeSelectedEdge } from "report/graph/selection.js";
import { createViewport } from "report/graph/viewport.js";
import { createNote } from "report/panel.js";

/** @import { Link, MapNode } from "report/links.js" */

const MAX_CARDS = 50;
const MAX_EDGES = 100;

/** Draw `links`, the earlier ones first if they do not all fit. Return the graph and the selected edge's panel.
 * @param {MapNode} subject @param {Link[]} links @param {string} label @param {string} [mode] The view of a clicked pipeline. */
export function renderNeighborhood(subject, links, label, mode) {
  const bundles = buildBundles(links);
  const candidates = [...new Set([subject, ...bundles.flatMap(({ source, target }) => [source, target])])];
  const cards = new Set(candidates.slice(0, MAX_CARDS));
  const drawn = bundles.filter(({ source, target }) => cards.has(source) && cards.has(target)).slice(0, MAX_EDGES);
  const edges = drawn.map(convertBundleToEdge);
  const nodes = [...cards].map((node) => createMapCard(node, { className: node === subject && "subject", mode }));
  const content = createViewport(createDrawing(nodes, edges, "LR"), label);
  if (drawn.length < bundles.length) {
    content.append(
      createNote(`${drawn.length} of ${bundles.length} arrows are drawn. The lists beside the graph are complete.`),
    );
  }
  return { content, selection: describeSelectedEdge(edges) };
}

/** Return the links that `getLinks` reaches from `start`, breadth first.
 * @param {MapNode} start @param {(node: MapNode) => Link[]} getLinks */
export function collectReachableLinks(start, getLinks) {
  const nodes = new Set([start]);
  /** @type {Link[]} */
  const links = [];
  for (const node of nodes) {
    for (const link of getLinks(node)) {
      links.push(link);
      nodes.add(link.source).add(link.target);
    }
  }
  return links;
}

/** @param {Link} link */
export function isInvocation({ kind }) {
  return kind === "call" || kind === "start";
}
