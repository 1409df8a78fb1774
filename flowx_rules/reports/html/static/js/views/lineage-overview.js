// The lineage of the whole factory. When there are too many assets to draw, each schema or container is one card.

import { createAssetAnchor } from "report/anchors.js";
import { report } from "report/data.js";
import { describeStep } from "report/details.js";
import { createElement } from "report/dom.js";
import { createFilterBar, getHighestConfidence } from "report/filters.js";
import { formatCount, formatNumber } from "report/format.js";
import { createCard } from "report/graph/cards.js";
import { createDrawing } from "report/graph/drawing.js";
import { describeSelectedEdge, wrapSelection } from "report/graph/selection.js";
import { createEmptyGraph, createViewport } from "report/graph/viewport.js";
import {
  createFigures,
  createHeading,
  createNote,
  createProperties,
  createSection,
  createTitleBar,
} from "report/panel.js";
import { getRoute } from "report/route.js";
import { getStepConfidence, getSteps, listAllSteps } from "report/steps.js";
import { collectLineage, isStepShown, renderLineage } from "report/views/lineage.js";

/**
 * @import { GraphEdge } from "report/graph/drawing.js"
 * @import { Step } from "report/steps.js"
 */

const MAX_ASSETS = 60;
const MAX_GROUP_EDGES = 60;

/** Return the schema or container of `asset`, or "" if its name has none. @param {number} asset */
function getGroupName(asset) {
  const { path, shape } = report.assets[asset];
  if (shape === "url") return "";
  return shape === "table" ? path.split(".").slice(0, -1).join(".") : path.split("/")[0];
}

/** @param {number} asset */
function getGroupKey(asset) {
  return `${getGroupName(asset)}@${report.assets[asset].store}`;
}

/** @param {number} asset */
function formatGroupTitle(asset) {
  return getGroupName(asset) || report.assets[asset].storeLabel;
}

/** Return `assets` with the numbers of their neighbours, the best connected first. @param {Iterable<number>} assets */
function rankAssets(assets) {
  const { upstream, downstream } = getSteps();
  const ranked = [...assets].map((asset) => ({
    asset,
    sourceCount: new Set(
      upstream(asset)
        .filter(isStepShown)
        .map((step) => step.source),
    ).size,
    targetCount: new Set(
      downstream(asset)
        .filter(isStepShown)
        .map((step) => step.sink),
    ).size,
  }));
  return ranked.sort((left, right) => right.sourceCount + right.targetCount - left.sourceCount - left.targetCount);
}

/** @param {string} title @param {Iterable<number>} assets */
function createAssetSection(title, assets) {
  return createSection(title, rankAssets(assets), ({ asset, sourceCount, targetCount }) => [
    createAssetAnchor(asset),
    createElement("small", {}, `${formatCount(sourceCount, "source")}, ${formatCount(targetCount, "target")}`),
  ]);
}

/** @param {Step[]} steps All join the same two groups. @returns {GraphEdge} */
function buildGroupEdge(steps) {
  const { source, sink } = steps[0];
  const ends = `${formatGroupTitle(source)} to ${formatGroupTitle(sink)}`;
  return {
    source: getGroupKey(source),
    target: getGroupKey(sink),
    key: `${getGroupKey(source)} to ${getGroupKey(sink)}`,
    label: `${ends}: ${formatCount(steps.length, "transfer")}`,
    className: `data ${getHighestConfidence(steps.map(getStepConfidence))}`,
    count: steps.length,
    describe: () => [createHeading("Arrow", ends), createSection("Transfers", steps, describeStep)],
  };
}

/** @param {Step[]} steps @param {Set<number>} assets */
function renderGroups(steps, assets) {
  const route = getRoute();
  const groupKeys = new Map([...assets].map((asset) => [asset, getGroupKey(asset)]));
  const groups = Map.groupBy(assets, (asset) => groupKeys.get(asset) ?? "");
  const crossingSteps = steps.filter(({ source, sink }) => groupKeys.get(source) !== groupKeys.get(sink));
  const bundles = [
    ...Map.groupBy(crossingSteps, ({ source, sink }) => `${groupKeys.get(source)} ${groupKeys.get(sink)}`).values(),
  ];
  const edges = bundles
    .sort((left, right) => right.length - left.length)
    .slice(0, MAX_GROUP_EDGES)
    .map(buildGroupEdge);
  const connectedKeys = new Set(edges.flatMap(({ source, target }) => [target, source]));
  const unconnectedKeys = [...groups.keys()].filter((key) => !connectedKeys.has(key));
  const drawnKeys = [...connectedKeys, ...unconnectedKeys.slice(0, Math.max(MAX_ASSETS - connectedKeys.size, 0))];
  const nodes = drawnKeys.map((key) => {
    const members = groups.get(key) ?? [];
    const { storeLabel } = report.assets[members[0]];
    const header = {
      key,
      url: route.buildChangedUrl({ select: key, all: null }),
      title: formatGroupTitle(members[0]),
      subtitle: [formatCount(members.length, "asset"), getGroupName(members[0]) && ` in ${storeLabel}`],
      className: route.getValue("select") === key ? "asset cluster selected" : "asset cluster",
    };
    return { key, card: createCard(header) };
  });
  const content = createViewport(createDrawing(nodes, edges, "LR"), "Lineage between schemas and containers");
  if (bundles.length > edges.length) {
    content.append(createNote(`The ${edges.length} heaviest of ${formatNumber(bundles.length)} arrows are drawn.`));
  }
  const selected = groups.get(route.getValue("select"));
  if (!selected) return { content, selection: describeSelectedEdge(edges) };
  const selection = wrapSelection([
    createHeading("Schema or container", formatGroupTitle(selected[0])),
    createProperties([["Store", report.assets[selected[0]].store]]),
    createAssetSection("Assets", selected),
  ]);
  return { content, selection };
}

/** Draw `allSteps`, without the hidden operational ones.
 * @param {Step[]} allSteps @param {string} label @param {number[]} otherAssets Assets to draw even if no step has them. */
export function renderSteps(allSteps, label, otherAssets = []) {
  const steps = allSteps.filter(isStepShown);
  const lineage = collectLineage(steps, otherAssets);
  if (lineage.assets.size === 0) {
    const hiddenMessage = "All transfers involve operational assets. Select Operational assets to see them.";
    return {
      content: createEmptyGraph(allSteps.length > 0 ? hiddenMessage : "No known transfer of data."),
      selection: null,
    };
  }
  return lineage.assets.size > MAX_ASSETS ? renderGroups(steps, lineage.assets) : renderLineage(lineage, label);
}

/** @returns {View} */
export function renderLineageOverview() {
  const allSteps = listAllSteps();
  const steps = allSteps.filter(isStepShown);
  const { assets } = collectLineage(steps);
  const { content, selection } = renderSteps(allSteps, "Lineage of all assets");
  return {
    title: "Lineage",
    tab: "lineage",
    toolbar: [createTitleBar([], "Lineage"), createFilterBar()],
    content,
    panel: selection ?? [
      createHeading("Data lineage", report.title),
      createFigures([
        ["connected assets", formatNumber(assets.size)],
        ["transfers", formatNumber(steps.length)],
      ]),
      createNote(
        "Data flows from left to right. Select a card or an arrow for details, or search for a table, file or column.",
      ),
      allSteps.length > steps.length &&
        createNote(`Hidden: ${formatCount(allSteps.length - steps.length, "operational transfer")}.`),
      createAssetSection("Most connected", assets),
    ],
  };
}
