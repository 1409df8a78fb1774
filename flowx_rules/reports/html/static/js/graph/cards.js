// The cards of graph nodes. Names wrap and are never shortened, so different nodes never look alike.

import { buildClusterUrl, buildPipelineUrl, buildTriggerUrl } from "report/anchors.js";
import { getPipelineActivities, isTriggerStopped, report } from "report/data.js";
import { createElement, insertBreakOpportunities, joinClassNames } from "report/dom.js";
import { formatCount } from "report/format.js";
import { createBadge } from "report/panel.js";

/** @import { MapNode } from "report/links.js" */

/** @param {{ key: string, url: string, title: string, subtitle: Content, className: string }} header
 * @param {Content[]} body Content below the header, outside its link. */
export function createCard({ key, url, title, subtitle, className }, ...body) {
  const header = createElement(
    "a",
    { class: "card-header", href: url, "data-focus": key },
    createElement("b", {}, insertBreakOpportunities(title)),
    " ",
    createElement("small", {}, subtitle),
  );
  return createElement("div", { class: `card ${className}` }, header, body);
}

/** @param {number[]} activities */
export function createBlindSpotBadge(activities) {
  const count = activities.reduce((sum, activity) => sum + report.activities[activity].blindSpotCount, 0);
  return count > 0 && [" ", createBadge(formatCount(count, "blind spot"), "blind")];
}

/** @param {number} pipeline @param {string} [mode] */
function buildPipelineHeader(pipeline, mode) {
  const { name, cluster, isUtility, runSummary } = report.pipelines[pipeline];
  const activities = getPipelineActivities(pipeline);
  const summary = cluster === null ? "Not in the export" : formatCount(activities.length, "activity", "activities");
  return {
    url: buildPipelineUrl(pipeline, mode),
    title: name,
    subtitle: [
      summary,
      isUtility && [" ", createBadge("Shared helper")],
      createBlindSpotBadge(activities),
      runSummary && [createElement("br"), runSummary],
    ],
    className: joinClassNames("pipeline", cluster === null && "disabled"),
  };
}

/** @param {number} trigger */
function buildTriggerHeader(trigger) {
  const { name, schedule } = report.triggers[trigger];
  const isStopped = isTriggerStopped(trigger);
  return {
    url: buildTriggerUrl(trigger),
    title: name,
    subtitle: [isStopped && [createBadge("Stopped"), " "], schedule],
    className: joinClassNames("trigger", isStopped && "disabled"),
  };
}

/** @param {number} cluster */
function buildClusterHeader(cluster) {
  const { kind, name, pipelineCount } = report.clusters[cluster];
  return {
    url: buildClusterUrl(cluster),
    title: name,
    subtitle: `${kind === "folder" ? "Folder" : "Group"} of ${formatCount(pipelineCount, "pipeline")}`,
    className: "cluster",
  };
}

const HEADER_BUILDERS = {
  pipeline: buildPipelineHeader,
  trigger: buildTriggerHeader,
  cluster: buildClusterHeader,
};

/** @param {MapNode} node @param {{ className?: string | false, mode?: string }} options */
export function createMapCard({ kind, index, key }, { className, mode } = {}) {
  const header = HEADER_BUILDERS[kind](index, mode);
  // With several factories, a name starts with its factory's, which moves to the subtitle.
  const titleStart = kind === "cluster" ? 0 : header.title.lastIndexOf("/") + 1;
  const card = createCard({
    key,
    url: header.url,
    title: header.title.slice(titleStart),
    subtitle: [titleStart > 0 && [header.title.slice(0, titleStart - 1), createElement("br")], header.subtitle],
    className: joinClassNames(header.className, className),
  });
  return { key, card };
}

/** @param {MapNode} node */
export function getNodeName({ kind, index }) {
  return {
    pipeline: report.pipelines,
    trigger: report.triggers,
    cluster: report.clusters,
  }[kind][index].name;
}
