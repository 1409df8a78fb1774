// The map of a folder: its pipelines and subfolders, their triggers, and the closest cards from outside.

import { buildClusterUrl, createAnchor, createPipelineAnchor, createTriggerAnchor } from "report/anchors.js";
import { getActivityAccesses, getPipelineActivities, isTriggerStopped, report } from "report/data.js";
import { createElement } from "report/dom.js";
import { createFilterBar, isShown } from "report/filters.js";
import { formatCount, formatNumber } from "report/format.js";
import { buildBundles, convertBundleToEdge } from "report/graph/bundles.js";
import { createMapCard } from "report/graph/cards.js";
import { createDrawing } from "report/graph/drawing.js";
import { describeSelectedEdge } from "report/graph/selection.js";
import { createEmptyGraph, createViewport } from "report/graph/viewport.js";
import {
  clusterNodes,
  getMatchedHandoffs,
  getShownLinks,
  isTriggerShown,
  isUtilityLink,
  pipelineNodes,
  triggerNodes,
} from "report/links.js";
import { createBadge, createFigures, createHeading, createNote, createSection, createTitleBar } from "report/panel.js";
import { getRoute, requireIndex } from "report/route.js";
import { isAssetShown } from "report/steps.js";

/**
 * @import { Bundle } from "report/graph/bundles.js"
 * @import { Link, MapNode } from "report/links.js"
 */

const MAX_EDGES = 100;
const MAX_TRIGGERS = 40;
const MAX_EXTERNAL_CARDS = 6;
const MAX_EDGES_WITH_EXTERNAL_CARDS = 40;

/** Return the clusters from the root down to `cluster`. @param {number | null} cluster @returns {MapNode[]} */
export function getClusterPath(cluster) {
  return cluster === null ? [] : [...getClusterPath(report.clusters[cluster].parent), clusterNodes[cluster]];
}

/** @param {MapNode[]} path */
export function createClusterAnchors(path) {
  return path.map(({ index }) => createAnchor(buildClusterUrl(index), report.clusters[index].name));
}

/** Return, for each pipeline, the card that represents it on the map of `cluster`, and whether it is inside.
 * @param {number} cluster */
function locatePipelines(cluster) {
  const viewPath = getClusterPath(cluster);
  return report.pipelines.map((pipeline, index) => {
    const path = [...getClusterPath(pipeline.cluster), pipelineNodes[index]];
    const depth = path.findIndex((node, level) => node !== viewPath[level]);
    return { card: path[depth], isInside: depth === viewPath.length };
  });
}

/** Return the number of edges of each card, in descending order. @param {Bundle[]} bundles */
function countEdges(bundles) {
  const ends = bundles.flatMap(({ source, target }) => [source, target]);
  const groups = [...Map.groupBy(ends, (node) => node)].sort(([, left], [, right]) => right.length - left.length);
  return new Map(groups.map(([node, group]) => [node, group.length]));
}

/** Choose the triggers and external cards to draw, those with the most edges first.
 * @param {Set<MapNode>} cards @param {Bundle[]} bundles */
function selectAdjacentCards(cards, bundles) {
  const candidates = [...countEdges(bundles)].filter(([node]) => !cards.has(node));
  const triggers = candidates.map(([node]) => node).filter(({ kind }) => kind === "trigger");
  let edgeCount = bundles.filter(({ source, target }) => cards.has(source) && cards.has(target)).length;
  /** @type {MapNode[]} */
  const external = [];
  for (const [node, degree] of candidates) {
    if (node.kind === "trigger" || external.length === MAX_EXTERNAL_CARDS) continue;
    if (edgeCount + degree > MAX_EDGES_WITH_EXTERNAL_CARDS) continue;
    external.push(node);
    edgeCount += degree;
  }
  return { triggers: triggers.slice(0, MAX_TRIGGERS), external };
}

/** @param {Bundle} bundle */
function getBundleRank({ links }) {
  return ["start", "call", "event", "data"].indexOf(links[0].kind);
}

/** @param {number[]} pipelines @param {Link[]} links @param {number} triggerCount @returns {[string, string][]} */
function computeFigures(pipelines, links, triggerCount) {
  const indexes = pipelines.flatMap(getPipelineActivities);
  const activities = indexes.map((index) => report.activities[index]);
  const assets = new Set(indexes.flatMap(getActivityAccesses).map((access) => access.asset));
  const dataActivityCount = activities.filter(({ touchesData }) => touchesData).length;
  const knownCount = dataActivityCount - activities.filter(({ blindSpotCount }) => blindSpotCount > 0).length;
  /** @param {Link["kind"]} linkKind */
  const countLinks = (linkKind) => formatNumber(links.filter(({ kind }) => kind === linkKind).length);
  return [
    ["pipelines", formatNumber(pipelines.length)],
    ["activities", formatNumber(activities.length)],
    ["triggers", formatNumber(triggerCount)],
    ["calls", countLinks("call")],
    ["hand-offs", countLinks("data")],
    [
      "assets",
      formatNumber([...assets].filter((asset) => report.assets[asset].isListed && isAssetShown(asset)).length),
    ],
    ["coverage", dataActivityCount > 0 ? `${Math.round((1000 * knownCount) / dataActivityCount) / 10}%` : "n/a"],
  ];
}

/** @param {number} trigger */
export function describeTrigger(trigger) {
  const stoppedBadge = isTriggerStopped(trigger) && [" ", createBadge("Stopped")];
  return [createTriggerAnchor(trigger), stoppedBadge, createElement("small", {}, report.triggers[trigger].schedule)];
}

function describeHiddenHandoffs() {
  const count = getMatchedHandoffs().filter(({ asset }) => !isAssetShown(asset)).length;
  return count > 0 && createNote(`Hidden: ${formatCount(count, "operational hand-off")}.`);
}

/** @returns {View} */
export function renderMapView() {
  const route = getRoute();
  const path = route.getValue("name");
  const cluster = requireIndex(report.clusters, (candidate) => candidate.path === path, "folder", path);
  const { kind, name } = report.clusters[cluster];
  const locations = locatePipelines(cluster);
  const pipelines = [...locations.keys()].filter((pipeline) => locations[pipeline].isInside);
  /** @param {MapNode} node */
  const isInside = (node) => node.kind === "pipeline" && locations[node.index].isInside;
  /** @param {MapNode} node */
  const getCard = (node) => (node.kind === "pipeline" ? locations[node.index].card : node);

  const links = getShownLinks().all.filter(
    ({ source, target }) => cluster === 0 || isInside(source) || isInside(target),
  );
  const utilityLinks = isShown("utilities") ? [] : links.filter(isUtilityLink);
  const bundles = buildBundles(
    utilityLinks.length > 0 ? links.filter((link) => !isUtilityLink(link)) : links,
    ({ source, target }) => [getCard(source), getCard(target)],
  );
  const insideCards = new Set(pipelines.map((pipeline) => locations[pipeline].card));
  const adjacent = selectAdjacentCards(insideCards, bundles);
  // The viewport initially shows the first card.
  const busiestCard = [...countEdges(bundles).keys()].filter((node) => insideCards.has(node)).slice(0, 1);
  const cards = new Set([...busiestCard, ...adjacent.triggers, ...insideCards, ...adjacent.external]);
  const drawn = bundles
    .filter(({ source, target }) => cards.has(source) && cards.has(target))
    .sort(
      (left, right) =>
        Math.sign(getBundleRank(left)) - Math.sign(getBundleRank(right)) || right.links.length - left.links.length,
    )
    .slice(0, MAX_EDGES)
    .sort((left, right) => getBundleRank(left) - getBundleRank(right)); // Callers stay ahead of callees in a cycle.
  const edges = drawn.map(convertBundleToEdge);
  const drawnBundles = new Set(drawn);
  const undrawnEdges = bundles.filter((bundle) => !drawnBundles.has(bundle)).map(convertBundleToEdge);
  const nodes = [...cards].map((node) =>
    createMapCard(node, {
      className: adjacent.external.includes(node) && "external",
    }),
  );
  const triggers = triggerNodes
    .map(({ index }) => index)
    .filter((trigger) => isTriggerShown(trigger))
    .filter(
      (trigger) => cluster === 0 || report.triggers[trigger].pipelines.some((index) => locations[index].isInside),
    );

  return {
    title: cluster === 0 ? "Overview" : name,
    tab: "map",
    toolbar: [
      createTitleBar(createClusterAnchors(getClusterPath(cluster).slice(0, -1)), name),
      createFilterBar({ controlLinks: true, utilities: true }),
    ],
    content:
      nodes.length > 0
        ? createViewport(createDrawing(nodes, edges), `Map of ${name}`)
        : createEmptyGraph("The report contains no pipelines."),
    panel: describeSelectedEdge([...edges, ...undrawnEdges]) ?? [
      createHeading(cluster === 0 ? "Overview" : kind, name),
      createFigures(computeFigures(pipelines, links, triggers.length)),
      createNote(
        "The counts follow the filters. Coverage is the share of activities that access data and have no blind spot.",
      ),
      cluster === 0 && describeHiddenHandoffs(),
      cluster === 0 && report.notes.map((note) => createNote(note)),
      createSection("Shared helpers", [...Map.groupBy(utilityLinks, (link) => link.target)], ([{ index }, hidden]) => [
        createPipelineAnchor(index),
        createElement("small", {}, `${formatCount(hidden.length, "link")} to it, not drawn`),
      ]),
      createSection(
        "Arrows not drawn",
        undrawnEdges,
        (edge) => createAnchor(route.buildChangedUrl({ select: edge.key }), edge.label),
        {
          open: false,
        },
      ),
      createSection("Triggers", triggers, describeTrigger, { open: false }),
      createSection("Pipelines", pipelines, createPipelineAnchor, {
        open: false,
      }),
    ],
  };
}
