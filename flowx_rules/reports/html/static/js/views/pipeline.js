// One pipeline: its activity graph, its connections to other pipelines, or the lineage of its data.

import { buildPipelineUrl, createActivityAnchor } from "report/anchors.js";
import { getActivityAccesses, getPipelineActivities, removeDuplicates, report } from "report/data.js";
import { describeAccessedAsset, describeActivity, isModification } from "report/details.js";
import { createElement } from "report/dom.js";
import { createFilterBar } from "report/filters.js";
import { createActivityDrawing } from "report/graph/activities.js";
import { createLinkSection } from "report/graph/bundles.js";
import { collectReachableLinks, isInvocation, renderNeighborhood } from "report/graph/neighborhood.js";
import { describeSelectedEdge, wrapSelection } from "report/graph/selection.js";
import { createEmptyGraph, createViewport } from "report/graph/viewport.js";
import { getShownLinks, pipelineNodes } from "report/links.js";
import {
  createBadge,
  createHeading,
  createNote,
  createProperties,
  createSection,
  createSwitch,
  createTitleBar,
} from "report/panel.js";
import { getRoute, requireIndex } from "report/route.js";
import { isAssetShown, listAllSteps } from "report/steps.js";
import { createAnnotations } from "report/tables.js";
import { renderSteps } from "report/views/lineage-overview.js";
import { createClusterAnchors, describeTrigger, getClusterPath } from "report/views/map.js";

const MODES = {
  activities: "Activities",
  connections: "Connections",
  data: "Data",
};

/** @param {number} pipeline */
function renderActivities(pipeline) {
  const { name } = report.pipelines[pipeline];
  const activities = getPipelineActivities(pipeline);
  const selectedName = getRoute().getValue("activity");
  /** @param {number} activity */
  const isSelected = (activity) => report.activities[activity].name === selectedName;
  const selected = selectedName ? activities[requireIndex(activities, isSelected, "activity", selectedName)] : null;
  if (activities.length === 0)
    return {
      content: createEmptyGraph("The pipeline has no activities."),
      selection: null,
    };
  const { drawing, edges } = createActivityDrawing(pipeline);
  return {
    content: createViewport(drawing, `Activities of ${name}`),
    selection: selected === null ? describeSelectedEdge(edges) : wrapSelection(describeActivity(selected)),
  };
}

/** Return the calls and trigger starts that lead to `pipeline`, transitively. @param {number} pipeline */
function collectInvocations(pipeline) {
  const { getIncoming } = getShownLinks();
  return collectReachableLinks(pipelineNodes[pipeline], (node) => getIncoming(node).filter(isInvocation));
}

/** @param {number} pipeline */
function renderConnections(pipeline) {
  const node = pipelineNodes[pipeline];
  const { getIncoming, getOutgoing } = getShownLinks();
  // Alternate the two directions, so that both are drawn when the cards do not all fit.
  const sides = [getIncoming(node), getOutgoing(node)].map((links) =>
    Map.groupBy(links, (link) => link.source.key + link.target.key),
  );
  const ranked = sides.flatMap((groups) => [...groups.values()].map((links, rank) => ({ links, rank })));
  const adjacent = ranked.sort((left, right) => left.rank - right.rank).flatMap(({ links }) => links);
  const links = [...new Set([...adjacent, ...collectInvocations(pipeline)])];
  return renderNeighborhood(node, links, `Connections of ${report.pipelines[pipeline].name}`, "connections");
}

/** @param {number} pipeline */
function renderData(pipeline) {
  const steps = listAllSteps().filter((step) => report.activities[step.activity].pipeline === pipeline);
  const assets = getPipelineActivities(pipeline)
    .flatMap(getActivityAccesses)
    .map((access) => access.asset)
    .filter((asset) => report.assets[asset].isListed && isAssetShown(asset));
  return renderSteps(steps, `Data of ${report.pipelines[pipeline].name}`, assets);
}

/** @param {number} pipeline */
function describePipeline(pipeline) {
  const { name, cluster, isUtility, properties } = report.pipelines[pipeline];
  const links = getShownLinks();
  const incoming = Map.groupBy(links.getIncoming(pipelineNodes[pipeline]), (link) => link.kind);
  const outgoing = Map.groupBy(links.getOutgoing(pipelineNodes[pipeline]), (link) => link.kind);
  const triggers = collectInvocations(pipeline)
    .filter((link) => link.kind === "start")
    .map((link) => link.source.index);
  const activities = getPipelineActivities(pipeline);
  const accesses = removeDuplicates(activities.flatMap(getActivityAccesses), ({ asset, kind }) => `${asset} ${kind}`);
  const reads = accesses.filter((access) => !isModification(access));
  const closed = { open: false };
  return [
    createHeading("Pipeline", name, isUtility && createBadge("Shared helper")),
    cluster === null && createNote("This pipeline is referenced, but it is not in the report."),
    createProperties(properties),
    createSection("Started by", [...new Set(triggers)], describeTrigger),
    createLinkSection("Called by", incoming.get("call") ?? []),
    createLinkSection("Calls", outgoing.get("call") ?? [], closed),
    createSection("Reads", reads, describeAccessedAsset),
    createSection("Writes", accesses.filter(isModification), describeAccessedAsset),
    createLinkSection("Fed by", incoming.get("data") ?? [], closed),
    createLinkSection("Feeds", outgoing.get("data") ?? [], closed),
    createLinkSection("Fires", outgoing.get("event") ?? []),
    createAnnotations(name),
    createSection("Activities", activities, createActivityAnchor, closed),
  ];
}

function createDependencyLegend() {
  const entries = ["Succeeded", "Failed", "Completed", "Skipped"].map((condition) =>
    createElement(
      "span",
      {},
      createElement("span", {
        class: `swatch dependency ${condition.toLowerCase()}`,
      }),
      condition,
    ),
  );
  return createElement("div", {}, createElement("b", {}, "Runs after"), entries);
}

/** @returns {View} */
export function renderPipelineView() {
  const route = getRoute();
  const name = route.getValue("name");
  const pipeline = requireIndex(report.pipelines, (candidate) => candidate.name === name, "pipeline", name);
  const { cluster } = report.pipelines[pipeline];
  const defaultMode = cluster === null ? "connections" : "activities";
  const mode = Object.hasOwn(MODES, route.getValue("mode")) ? route.getValue("mode") : defaultMode;
  const render = { connections: renderConnections, data: renderData }[mode] ?? renderActivities;
  const { content, selection } = render(pipeline);
  const modeOptions = Object.entries(MODES).map(([id, title]) => ({
    title,
    url: buildPipelineUrl(pipeline, id === defaultMode ? undefined : id),
    isCurrent: id === mode,
  }));
  const filterBar = createFilterBar({ controlLinks: mode === "connections" });
  if (mode === "activities") filterBar.prepend(createDependencyLegend());
  return {
    title: [name, route.getValue("activity")].filter(Boolean).join("/"),
    tab: "map",
    toolbar: [
      createTitleBar(createClusterAnchors(getClusterPath(cluster)), name, createSwitch("Views", modeOptions)),
      filterBar,
    ],
    content,
    panel: selection ?? describePipeline(pipeline),
  };
}
