// One edge for all the links of one kind between two cards.

import { getHighestConfidence } from "report/filters.js";
import { formatCount } from "report/format.js";
import { getNodeName } from "report/graph/cards.js";
import { createHeading, createSection } from "report/panel.js";

/**
 * @import { GraphEdge } from "report/graph/drawing.js"
 * @import { Link, MapNode } from "report/links.js"
 * @typedef {{ source: MapNode, target: MapNode, links: Link[] }} Bundle
 */

const LINK_NOUNS = {
  call: "call",
  start: "trigger start",
  event: "storage event",
  data: "hand-off",
};

/** Group `links` by kind and by the cards that `getEnds` gives. Links within one card are dropped.
 * @param {Link[]} links @param {(link: Link) => [MapNode, MapNode] | null} getEnds */
export function buildBundles(links, getEnds = (link) => [link.source, link.target]) {
  /** @type {Map<string, Bundle>} */
  const bundles = new Map();
  for (const link of links) {
    const ends = getEnds(link);
    if (!ends || ends[0] === ends[1]) continue;
    const key = formatBundleKey(link.kind, ...ends);
    const bundle = bundles.get(key) ?? {
      source: ends[0],
      target: ends[1],
      links: [],
    };
    bundle.links.push(link);
    bundles.set(key, bundle);
  }
  return [...bundles.values()];
}

/** @param {string} kind @param {MapNode} source @param {MapNode} target */
function formatBundleKey(kind, source, target) {
  return `${kind} ${source.key} to ${target.key}`;
}

/** @param {Bundle} bundle @returns {GraphEdge} */
export function convertBundleToEdge({ source, target, links }) {
  const { kind, style } = links[0];
  const ends = `${getNodeName(source)} to ${getNodeName(target)}`;
  return {
    source: source.key,
    target: target.key,
    key: formatBundleKey(kind, source, target),
    label: `${ends}: ${formatCount(links.length, LINK_NOUNS[kind])}`,
    className: `${kind} ${kind === "data" ? getHighestConfidence(links.map((link) => link.style)) : style}`,
    count: links.length,
    describe: () => [createHeading("Arrow", ends), createLinkSection("Links", links)],
  };
}

/** @param {string} title @param {Link[]} links @param {{ open?: boolean }} [options] */
export function createLinkSection(title, links, options) {
  return createSection(title, links, (link) => link.describe(), options);
}
